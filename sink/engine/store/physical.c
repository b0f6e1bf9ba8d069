/*
 * Keeps a table's two physical tables in step with its object. Both always have the same columns
 * in the same order, after the retired table's extra first one.
 */
#include "sink/engine/store/internal.h"
#include "sink/engine/store/layout.h"
#include "sink/rows/rows.h"

#include <inttypes.h>

const PartLayout PACKED_PARTS[PART_COUNT] = {
    [PART_TOPIC] = {"topic", "VARCHAR", DUCKDB_TYPE_VARCHAR},
    [PART_PARTITION] = {"partition", "INTEGER", DUCKDB_TYPE_INTEGER},
    [PART_OFFSET] = {"offset", "BIGINT", DUCKDB_TYPE_BIGINT},
    [PART_TIME] = {"time", "BIGINT", DUCKDB_TYPE_BIGINT},
    [PART_IS_LOG_APPEND_TIME] = {"is_log_append_time", "BOOLEAN", DUCKDB_TYPE_BOOLEAN},
    [PART_PUSHED] = {"pushed", "BIGINT", DUCKDB_TYPE_BIGINT},
    [PART_KEY] = {"key", "VARCHAR", DUCKDB_TYPE_VARCHAR},
    [PART_HEADERS] = {"headers", "VARCHAR", DUCKDB_TYPE_VARCHAR},
};

/*
 * Compression is DuckDB's choice, but for two cases. It need not try each method on a column that
 * has one value a commit. And it makes a dictionary of all text, which for short texts that never
 * repeat takes up to twice as long as zstd, and helps no query.
 */
#define IN_RUNS " USING COMPRESSION rle"
#define IN_FRAMES " USING COMPRESSION zstd"

static const char *compression_of_part(PackedPart part, const Rows *sample) {
    if (part == PART_PUSHED || part == PART_IS_LOG_APPEND_TIME)
        return IN_RUNS;
    return part == PART_KEY && sample && distinct_text_in_keys(sample) ? IN_FRAMES : "";
}

/* Writes `lead` and a definition, for the column and for each of its packed parts. */
static void write_definitions(Buffer *sql, const char *lead, const Column *column,
                              const Rows *sample) {
    buffer_printf(sql, "%s c%" PRId64 " ", lead, column->id);
    layout_write_type(sql, column->type);
    if (sample && distinct_text_in_column(sample, column->id))
        buffer_append_string(sql, IN_FRAMES);
    for (PackedPart part = 0; column->packed && part < PART_COUNT; part++) {
        buffer_printf(sql, "%s c%" PRId64 "_%s %s%s", lead, column->id, PACKED_PARTS[part].suffix,
                      PACKED_PARTS[part].physical_type, compression_of_part(part, sample));
    }
}

static void write_names(Buffer *sql, const char *lead, const Column *column) {
    buffer_printf(sql, "%s c%" PRId64, lead, column->id);
    for (size_t i = 0; column->packed && i < PART_COUNT; i++)
        buffer_printf(sql, "%s c%" PRId64 "_%s", lead, column->id, PACKED_PARTS[i].suffix);
}

static bool is_stored_alike(SqlType a, SqlType b) {
    Buffer first = {0};
    Buffer second = {0};
    layout_write_type(&first, a);
    layout_write_type(&second, b);
    bool alike = text_equal(buffer_text(&first), buffer_text(&second));
    buffer_free(&first);
    buffer_free(&second);
    return alike;
}

static int compare_ids(const void *left, const void *right) {
    int64_t a = ((const Column *)left)->id;
    int64_t b = ((const Column *)right)->id;
    return (a > b) - (a < b);
}

/* In the order of their ids, which is the one that adding them one by one would have given. */
static void write_columns(Buffer *sql, const Object *table, const Rows *sample) {
    size_t count = table->columns.count;
    Column *columns = memory_zeroed(count * sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = table->columns.items[i];
    qsort(columns, count, sizeof *columns, compare_ids);
    for (size_t i = 0; i < count; i++)
        write_definitions(sql, ",", &columns[i], sample);
    free(columns);
}

static void write_create(Buffer *sql, char prefix, const Object *table, const Rows *sample) {
    buffer_printf(sql, "; CREATE TABLE %c%" PRId64 " (%srow_id BIGINT, version BIGINT%s, ", prefix,
                  table->id, prefix == 'r' ? "retired BIGINT, " : "", prefix == 'r' ? "" : IN_RUNS);
    buffer_append_string(sql, "is_first BOOLEAN");
    write_columns(sql, table, sample);
    buffer_append_char(sql, ')');
}

static void write_alter(Buffer *sql, char prefix, const Object *before, const Object *after) {
    Arena arena = {0};
    const char *alter = arena_printf(&arena, "; ALTER TABLE %c%" PRId64, prefix, after->id);
    const char *add = arena_printf(&arena, "%s ADD COLUMN", alter);
    const char *drop = arena_printf(&arena, "%s DROP COLUMN", alter);
    for (size_t i = 0; i < before->columns.count; i++) {
        if (!object_column_with_id(after, before->columns.items[i].id))
            write_names(sql, drop, &before->columns.items[i]);
    }
    for (size_t i = 0; i < after->columns.count; i++) {
        const Column *column = &after->columns.items[i];
        const Column *old = object_column_with_id(before, column->id);
        if (!old) {
            write_definitions(sql, add, column, NULL);
        } else if (!is_stored_alike(old->type, column->type)) {
            buffer_printf(sql, "%s ALTER COLUMN c%" PRId64 " TYPE ", alter, column->id);
            layout_write_type(sql, column->type);
        }
    }
    arena_free(&arena);
}

static bool has_counter(const Object *object, int64_t column_id) {
    if (!object || column_id == 0)
        return object && object->kind == OBJECT_SEQUENCE;
    const Column *column = object_column_with_id(object, column_id);
    return column && column->identity_step != 0;
}

/* Writes `verb` for each counter that `object` has and `other` lacks. */
static void write_counters(Buffer *sql, const char *verb, const char *options, const Object *object,
                           const Object *other) {
    for (size_t i = 0; object && i <= object->columns.count; i++) {
        int64_t id = i ? object->columns.items[i - 1].id : 0;
        bool counts = i ? object->columns.items[i - 1].identity_step != 0 : has_counter(object, 0);
        if (counts && !has_counter(other, id))
            buffer_printf(sql, "; %s SEQUENCE q%" PRId64 "_%" PRId64 "%s", verb, object->id, id,
                          options);
    }
}

/*
 * DuckDB adds one column a statement, and keeps a copy of the whole definition for each until the
 * commit. A first record with 2,000 fields would take gigabytes that way.
 */
static bool is_cheaper_to_rebuild(const Object *before, const Object *after) {
    enum { MOST_COPIED_COLUMNS = 40000 };
    size_t added = (size_t)(after->last_column_id - before->last_column_id);
    return added * after->columns.count > MOST_COPIED_COLUMNS &&
           after->columns.count == before->columns.count + added;
}

static void write_rebuild(Buffer *sql, char prefix, const Object *after) {
    buffer_printf(sql, "; ALTER TABLE %c%" PRId64 " RENAME TO old_%c%" PRId64, prefix, after->id,
                  prefix, after->id);
    write_create(sql, prefix, after, NULL);
    buffer_printf(sql,
                  "; INSERT INTO %c%" PRId64 " BY NAME FROM old_%c%" PRId64
                  "; DROP TABLE old_%c%" PRId64,
                  prefix, after->id, prefix, after->id, prefix, after->id);
}

bool physical_reshape(Connection *connection, const Object *before, const Object *after,
                      Error *error) {
    Buffer sql = {0};
    write_counters(&sql, "DROP", "", before, after);
    write_counters(&sql, "CREATE", " MINVALUE 0 START 0", after, before);
    bool has_rows = object_has_rows(after ? after : before);
    /* A stage has none until it is given a directory table. */
    if (before && !object_has_rows(before))
        before = NULL;
    for (const char *prefix = "tr"; has_rows && *prefix; prefix++) {
        if (before && after && is_cheaper_to_rebuild(before, after))
            write_rebuild(&sql, *prefix, after);
        else if (before && after)
            write_alter(&sql, *prefix, before, after);
        else if (after)
            write_create(&sql, *prefix, after, NULL);
        else if (before)
            buffer_printf(&sql, "; DROP TABLE %c%" PRId64, *prefix, before->id);
    }
    int64_t kept = after ? object_number(after, PROPERTY_STATE_TABLES, 0) : 0;
    for (int64_t i = kept; before && i < object_number(before, PROPERTY_STATE_TABLES, 0); i++)
        buffer_printf(&sql, "; DROP TABLE IF EXISTS s%" PRId64 "_%" PRId64, before->id, i);
    /* Past the first statement's leading separator. */
    bool ok = sql.size == 0 || store_execute(connection, sql.data + 1, NULL, error);
    buffer_free(&sql);
    return ok;
}

bool physical_suit_to_rows(Connection *connection, const Object *table, const Rows *sample,
                           Error *error) {
    Store *store = connection->store;
    /* The last test spares all but a table's first commit the query. */
    if (sample->count < SAMPLE_FEWEST_ROWS || table->is_system ||
        store_last_change(store, table->id) != store->opened_version)
        return true;
    Buffer sql = {0};
    buffer_printf(&sql, "SELECT count(*) FROM (FROM t%" PRId64 " LIMIT 1)", table->id);
    int64_t has_rows = 0;
    bool ok = store_query_number(connection, buffer_string(&sql), &has_rows, error);
    buffer_free(&sql);
    if (!ok || has_rows)
        return ok;
    buffer_printf(&sql, "DROP TABLE t%" PRId64, table->id);
    write_create(&sql, 't', table, sample);
    return connection_run(connection, &sql, NULL, error);
}
