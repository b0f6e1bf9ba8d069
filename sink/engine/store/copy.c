/*
 * The copy is written by a DuckDB of its own. Attached to the store's, it would share its memory
 * with ingest, and a checkpoint that failed on the copy's disk could invalidate both.
 */
#include "sink/engine/store/copy.h"

#include "base/disk.h"
#include "sink/engine/store/internal.h"

/* A copy gives up rather than take the last of a disk, which the store itself may be on. */
#define RESERVE ((int64_t)(16 * MIB))

/* DuckDB fills whatever it is given with written blocks, so the copy first tries with a little. */
#define LEAST_MEMORY (32 * MIB)
enum { MEMORY_DIVISOR = 4 };

static const char LIST_CONTENTS[] =
    "SELECT table_name, sql FROM duckdb_tables() WHERE NOT temporary AND NOT internal UNION ALL "
    "SELECT NULL, concat('CREATE SEQUENCE ', sequence_name, ' MINVALUE 0 START ', "
    "coalesce(last_value + 1, start_value), ';') FROM duckdb_sequences() WHERE NOT temporary";

typedef struct {
    Connection *source;
    duckdb_connection target;
    const char *folder;
    Arena arena;
    LIST(const char *) tables;
    Buffer schema;
    int64_t rows;
} Copy;

/* Counters are outside transactions, so they are at least where the snapshot's rows left them. */
static bool list_contents(Copy *copy, Error *error) {
    const SqlType types[] = {type_of(TYPE_VARCHAR), type_of(TYPE_VARCHAR)};
    Cursor *cursor = store_query(copy->source, LIST_CONTENTS, types, COUNT_OF(types), error);
    const Value *row = NULL;
    bool ok = cursor && cursor_next(cursor, &row, error);
    for (; ok && row; ok = cursor_next(cursor, &row, error)) {
        if (!row[0].is_null)
            ARENA_PUSH(&copy->arena, &copy->tables, arena_copy(&copy->arena, row[0].text).data);
        buffer_append(&copy->schema, row[1].text);
    }
    cursor_close(cursor);
    return ok;
}

/* Whatever befalls the copy, the store can go on. */
static bool fail_target(const char *message, Error *error) {
    message = message ? message : "no cause given";
    error_format(error, ERROR_RETRY, "cannot write the copy of the tables: %.*s",
                 (int)strcspn(message, "\n"), message);
    connection_name_cause(error);
    return false;
}

static bool fail_appender(duckdb_appender appender, Error *error) {
    duckdb_error_data data = duckdb_appender_error_data(appender);
    fail_target(duckdb_error_data_message(data), error);
    duckdb_destroy_error_data(&data);
    return false;
}

static bool run_in_target(const Copy *copy, const char *sql, Error *error) {
    duckdb_result result;
    bool ok = duckdb_query(copy->target, sql, &result) == DuckDBSuccess ||
              fail_target(duckdb_result_error(&result), error);
    duckdb_destroy_result(&result);
    return ok;
}

static bool check_room(const Copy *copy, Error *error) {
    int64_t room = disk_free_bytes(copy->folder);
    return room < 0 || room >= RESERVE ||
           error_set(error, ERROR_RETRY,
                     "the disk has too little room for a copy of the tables: %s was left after "
                     "writing %s",
                     size_text(room).text, size_text(store_draft_bytes(copy->folder)).text);
}

/* Flushed each time, since an appender's own buffer counts rows and not bytes. */
static bool append_chunk(Copy *copy, duckdb_appender appender, duckdb_data_chunk chunk,
                         Error *error) {
    copy->rows += (int64_t)duckdb_data_chunk_get_size(chunk);
    return (duckdb_append_data_chunk(appender, chunk) == DuckDBSuccess &&
            duckdb_appender_flush(appender) == DuckDBSuccess) ||
           fail_appender(appender, error);
}

static bool pour(Copy *copy, Outcome *rows, duckdb_appender appender, Error *error) {
    while (check_room(copy, error) && connection_enter(copy->source, NULL, error)) {
        duckdb_data_chunk chunk = duckdb_fetch_chunk(rows->result);
        connection_leave(copy->source);
        if (!chunk)
            return !duckdb_result_error(&rows->result) ||
                   connection_fail_from(copy->source, rows, error);
        bool ok = append_chunk(copy, appender, chunk, error);
        duckdb_destroy_data_chunk(&chunk);
        if (!ok)
            break;
    }
    return false;
}

/* Rows keep their order, by which scans of recent versions skip the older row groups. */
static bool copy_table(Copy *copy, const char *name, Error *error) {
    Outcome rows = {0};
    duckdb_appender appender = NULL;
    bool ok = run_in_target(copy, "BEGIN", error) &&
              connection_execute(copy->source, arena_printf(&copy->arena, "FROM %s", name),
                                 RESULT_STREAMED, &rows, error) &&
              (duckdb_appender_create(copy->target, NULL, name, &appender) == DuckDBSuccess ||
               fail_appender(appender, error)) &&
              pour(copy, &rows, appender, error);
    outcome_free(&rows);
    if (appender)
        duckdb_appender_clear(appender);
    duckdb_appender_destroy(&appender);
    return ok && run_in_target(copy, "COMMIT", error);
}

static bool run_as_one(Copy *copy, const char *sql, Error *error) {
    return run_in_target(copy, arena_printf(&copy->arena, "BEGIN; %s; COMMIT", sql), error);
}

/* One thread leaves the other cores to ingest. Its row groups are full, so none need merging. */
static bool write_copy(Copy *copy, size_t memory, const char *epilogue, Error *error) {
    duckdb_database database = NULL;
    copy->rows = 0;
    bool ok =
        store_remove_draft(copy->folder, error) && check_room(copy, error) &&
        directory_open_draft(copy->folder, memory, &database, error) &&
        (duckdb_connect(database, &copy->target) == DuckDBSuccess || fail_target(NULL, error)) &&
        run_in_target(copy, "SET threads = 1; SET max_vacuum_tasks = 0", error) &&
        run_as_one(copy, buffer_string(&copy->schema), error);
    for (size_t i = 0; ok && i < copy->tables.count; i++)
        ok = copy_table(copy, copy->tables.items[i], error);
    ok = ok && run_as_one(copy, epilogue, error) && run_in_target(copy, "CHECKPOINT", error);
    duckdb_disconnect(&copy->target);
    duckdb_close(&database);
    return ok;
}

bool store_write_draft(Connection *connection, const char *folder, const char *epilogue,
                       int64_t *rows, Error *error) {
    Copy copy = {.source = connection, .folder = folder};
    size_t most = connection->store->options.memory_limit;
    size_t little = most / MEMORY_DIVISOR > LEAST_MEMORY ? most / MEMORY_DIVISOR : LEAST_MEMORY;
    bool ok = list_contents(&copy, error) &&
              (write_copy(&copy, little, epilogue, error) ||
               (connection_lacked_memory(error) && !connection->has_failed &&
                write_copy(&copy, most, epilogue, error)));
    Error ignored;
    if (!ok)
        (void)!store_remove_draft(folder, &ignored);
    *rows = copy.rows;
    buffer_free(&copy.schema);
    arena_free(&copy.arena);
    return ok;
}
