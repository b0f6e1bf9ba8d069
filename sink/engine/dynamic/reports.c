/* SHOW DYNAMIC TABLES, DYNAMIC_TABLE_REFRESH_HISTORY, GET_DDL and `penstock status`. */
#include "base/clock.h"
#include "sink/engine/catalog/presentation.h"
#include "sink/engine/catalog/show.h"
#include "sink/engine/changes/stream.h"
#include "sink/engine/dynamic/graph.h"
#include "sink/engine/dynamic/refresher.h"
#include "sink/engine/dynamic/table.h"
#include "sink/engine/sql/printer.h"
#include "sink/engine/statements/definitions.h"

#include <inttypes.h>

enum { DEFAULT_RESULT_LIMIT = 100, MAX_RESULT_LIMIT = 10000 };

static const char *suspension_reason(const GraphNode *node) {
    if (!node->suspended_by)
        return NULL;
    return node->suspended_by == node->table ? object_property(node->table, DYNAMIC_SUSPENDED)
                                             : "UPSTREAM_SUSPENDED";
}

/* Whether its data is too old now, or was when it was last refreshed. */
static bool misses_lag(Engine *engine, const GraphNode *node, Pace pace) {
    int64_t lag = dynamic_lag(node->table);
    int64_t started_at = refresher_started_at(engine->refresher);
    int64_t since = pace.data_at > started_at ? pace.data_at : started_at;
    return lag > 0 && started_at && pace.data_at && !node->suspended_by &&
           (pace.missed_lag || clock_wall() - since > lag);
}

/* ---- SHOW ---- */

static const ColumnSpec SHOW_COLUMNS[] = {
    {"rows", TYPE_NUMBER},
    {"bytes", TYPE_NUMBER},
    {"owner", TYPE_VARCHAR},
    {"target_lag", TYPE_VARCHAR},
    {"refresh_mode", TYPE_VARCHAR},
    {"refresh_mode_reason", TYPE_VARCHAR},
    {"warehouse", TYPE_VARCHAR},
    {"comment", TYPE_VARCHAR},
    {"text", TYPE_VARCHAR},
    {"scheduling_state", TYPE_VARCHAR},
    {"last_suspended_on", TYPE_TIMESTAMP_LTZ},
    {"data_timestamp", TYPE_TIMESTAMP_LTZ},
    {"scheduler", TYPE_VARCHAR},
    {"configured_refresh_mode", TYPE_VARCHAR},
    {"refresh_mode_detail", TYPE_VARCHAR},
    {"suspended_reason", TYPE_VARCHAR},
    {"missed_lag", TYPE_BOOLEAN},
};

/* The size of its values, uncompressed. Tables share one file, so none has a size on disk. */
static bool add_bytes(Run *run, const Object *table, RowSet *rows, Error *error) {
    Buffer sql = {0};
    buffer_append_string(&sql, "SELECT (0");
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        if (column->is_hidden)
            continue;
        if (type_holds_text(column->type))
            buffer_printf(&sql, " + coalesce(sum(%s(c%" PRId64 ")), 0)",
                          column->type.kind == TYPE_BINARY ? "octet_length" : "strlen", column->id);
        else
            buffer_append_string(&sql, " + 8 * count(*)");
    }
    buffer_printf(&sql, ")::BIGINT FROM t%" PRId64, table->id);
    int64_t bytes = 0;
    bool ok = store_query_number(run->session->connection, buffer_finish(&sql, run->arena), &bytes,
                                 error);
    row_set_add_number(rows, bytes);
    return ok;
}

static bool add_row(Run *run, const Object *table, RowSet *rows, Error *error) {
    if (!show_add_row_count(run, table, rows, error) || !add_bytes(run, table, rows, error))
        return false;
    Arena arena = {0};
    Graph graph = graph_of(run->catalog, &arena);
    const GraphNode *node = graph_find(&graph, table->id);
    Pace pace = journal_pace(refresher_journal(run->engine->refresher), table);
    const Object *suspended = node ? node->suspended_by : table;
    row_set_add_string(rows, "PUBLIC");
    present_property(rows, table, DYNAMIC_LAG, NULL);
    present_property(rows, table, DYNAMIC_MODE, NULL);
    present_property(rows, table, DYNAMIC_MODE_REASON, NULL);
    present_property(rows, table, DYNAMIC_WAREHOUSE, NULL);
    present_property(rows, table, PROPERTY_COMMENT, "");
    present_property(rows, table, PROPERTY_STATEMENT, NULL);
    row_set_add_string(rows, suspended ? "SUSPENDED" : "RUNNING");
    row_set_add_time(rows, suspended ? object_number(suspended, DYNAMIC_SUSPENDED_AT, 0) : 0);
    row_set_add_time(rows, pace.data_at);
    present_property(rows, table, DYNAMIC_SCHEDULER, "ENABLE");
    present_property(rows, table, DYNAMIC_ASKED_MODE, "AUTO");
    present_property(rows, table, DYNAMIC_MODE_DETAIL, NULL);
    row_set_add_string(rows, node ? suspension_reason(node) : NULL);
    row_set_add(rows, (Value){.boolean = node && misses_lag(run->engine, node, pace)});
    arena_free(&arena);
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return show_emit(run, SHOW_COLUMNS, COUNT_OF(SHOW_COLUMNS), add_row, error);
}

const StatementForm dynamic_report_forms[] = {
    {"SHOW DYNAMIC TABLES", CLASS_QUERY, show_parse, run_show, OBJECT_DYNAMIC_TABLE, NULL},
    {0},
};

/* ---- DYNAMIC_TABLE_REFRESH_HISTORY ---- */

typedef enum { BY_START, BY_END, BY_LIMIT, BY_NAME, BY_PREFIX, BY_ERROR, BY_COUNT } Criterion;

static const char *const HISTORY_PARAMETERS[] = {
    [BY_START] = "DATA_TIMESTAMP_START",
    [BY_END] = "DATA_TIMESTAMP_END",
    [BY_LIMIT] = "RESULT_LIMIT",
    [BY_NAME] = "NAME",
    [BY_PREFIX] = "NAME_PREFIX",
    [BY_ERROR] = "ERROR_ONLY",
    NULL,
};

static const ColumnSpec HISTORY_COLUMNS[] = {
    {"NAME", TYPE_VARCHAR},
    {"SCHEMA_NAME", TYPE_VARCHAR},
    {"DATABASE_NAME", TYPE_VARCHAR},
    {"QUALIFIED_NAME", TYPE_VARCHAR},
    {"STATE", TYPE_VARCHAR},
    {"STATE_CODE", TYPE_VARCHAR},
    {"STATE_MESSAGE", TYPE_VARCHAR},
    {"QUERY_ID", TYPE_VARCHAR},
    {"DATA_TIMESTAMP", TYPE_TIMESTAMP_LTZ},
    {"REFRESH_START_TIME", TYPE_TIMESTAMP_LTZ},
    {"REFRESH_END_TIME", TYPE_TIMESTAMP_LTZ},
    {"STATISTICS", TYPE_OBJECT},
    {"REFRESH_ACTION", TYPE_VARCHAR},
    {"REINIT_REASON", TYPE_VARCHAR},
    {"REFRESH_TRIGGER", TYPE_VARCHAR},
    {"TARGET_LAG_SEC", TYPE_NUMBER},
    {"LAG_SEC", TYPE_FLOAT},
    {"MISSED_LAG", TYPE_BOOLEAN},
};

typedef struct {
    const Object *table;
    RefreshRecord record;
} HistoryRow;

static bool is_error(const RefreshRecord *record) {
    return strcmp(record->state, REFRESH_SUCCEEDED) != 0 &&
           strcmp(record->state, REFRESH_EXECUTING) != 0;
}

static void add_history_row(const Run *run, const HistoryRow *row, RowSet *rows) {
    const RefreshRecord *record = &row->record;
    NameScope place = names_inside(run->catalog, row->table, run->arena);
    const char *code = record->missed_lag ? "TARGET_LAG_MISSED" : "SUCCESS";
    const char *names[] = {
        row->table->name, place.schema,
        place.database,   catalog_full_name(run->catalog, row->table, run->arena),
        record->state,    strcmp(record->state, REFRESH_SUCCEEDED) == 0 ? code : record->state,
        record->message,  record->query_id};
    row_set_add_strings(rows, names, COUNT_OF(names));
    row_set_add_time(rows, record->data_at);
    row_set_add_time(rows, record->started_at);
    row_set_add_time(rows, record->ended_at);
    row_set_add_string(rows, arena_printf(run->arena,
                                          "{\"numCopiedRows\":0,\"numDeletedRows\":%" PRId64
                                          ",\"numInsertedRows\":%" PRId64 "}",
                                          record->deleted, record->inserted));
    row_set_add_string(rows, record->action);
    row_set_add_string(rows, record->reinit_reason);
    row_set_add_string(rows, record->trigger);
    row_set_add(rows,
                (Value){.number = record->target_lag / SECOND, .is_null = !record->target_lag});
    row_set_add(rows,
                (Value){.real = (double)record->lag / (double)SECOND, .is_null = !record->lag});
    row_set_add(rows, (Value){.boolean = record->missed_lag});
}

static bool read_criteria(const SystemCall *call, Value *criteria, Error *error) {
    static const TypeKind TYPES[BY_COUNT] = {TYPE_TIMESTAMP_LTZ, TYPE_TIMESTAMP_LTZ, TYPE_NUMBER,
                                             TYPE_VARCHAR,       TYPE_VARCHAR,       TYPE_BOOLEAN};
    for (size_t i = 0; i < BY_COUNT; i++)
        if (!system_call_argument(call, HISTORY_PARAMETERS[i], type_of(TYPES[i]), &criteria[i],
                                  error))
            return false;
    Value *limit = &criteria[BY_LIMIT];
    if (limit->is_null)
        *limit = (Value){.number = DEFAULT_RESULT_LIMIT};
    return (limit->number >= 1 && limit->number <= MAX_RESULT_LIMIT) ||
           error_set(error, ERROR_SQL, "RESULT_LIMIT takes a number from 1 to %d",
                     MAX_RESULT_LIMIT);
}

/* A name with fewer than three parts matches in every schema or database. */
static bool has_name(const Run *run, const Object *table, const Value *criteria) {
    const char *full = catalog_full_name(run->catalog, table, run->arena);
    Text prefix = criteria[BY_PREFIX].text;
    if (!criteria[BY_PREFIX].is_null &&
        !text_equal_ignoring_case(text_prefix(text_of(full), prefix.size), prefix))
        return false;
    QualifiedName name;
    if (criteria[BY_NAME].is_null || !parse_name_text(criteria[BY_NAME].text, run->arena, &name))
        return criteria[BY_NAME].is_null;
    for (size_t end = name.count; end > 0; end--) {
        if (!table || strcmp(table->name, name.parts[end - 1]) != 0)
            return false;
        table = catalog_get(run->catalog, table->parent_id);
    }
    return true;
}

static bool passes(const RefreshRecord *record, const Value *criteria) {
    return (criteria[BY_START].is_null || record->data_at >= criteria[BY_START].micros) &&
           (criteria[BY_END].is_null || record->data_at <= criteria[BY_END].micros) &&
           (criteria[BY_ERROR].is_null || !criteria[BY_ERROR].boolean || is_error(record));
}

static int newest_first(const void *left, const void *right) {
    int64_t a = ((const HistoryRow *)left)->record.serial;
    int64_t b = ((const HistoryRow *)right)->record.serial;
    return (a < b) - (a > b);
}

static bool fill_history(const SystemCall *call, RowSet *rows, Error *error) {
    Run *run = call->run;
    Value criteria[BY_COUNT];
    if (!read_criteria(call, criteria, error))
        return false;
    LIST(HistoryRow) found = {0};
    ObjectList tables = show_list(run, KIND_BIT(OBJECT_DYNAMIC_TABLE), NULL);
    for (size_t i = 0; i < tables.count; i++) {
        const Object *table = tables.items[i];
        if (!has_name(run, table, criteria))
            continue;
        RefreshRecords records = journal_read(refresher_journal(run->engine->refresher), table->id,
                                              SIZE_MAX, run->arena);
        for (size_t j = 0; j < records.count; j++)
            if (passes(&records.items[j], criteria))
                ARENA_PUSH(run->arena, &found, (HistoryRow){table, records.items[j]});
    }
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, newest_first);
    for (size_t i = 0; i < found.count && i < (size_t)criteria[BY_LIMIT].number; i++)
        add_history_row(run, &found.items[i], rows);
    return true;
}

const SystemRelation refresh_history_relation = {
    .schema = INFORMATION_SCHEMA,
    .name = "DYNAMIC_TABLE_REFRESH_HISTORY",
    .is_function = true,
    .parameters = HISTORY_PARAMETERS,
    .columns = HISTORY_COLUMNS,
    .column_count = COUNT_OF(HISTORY_COLUMNS),
    .fill = fill_history,
};

/* ---- GET_DDL ---- */

void dynamic_write_settings(Buffer *out, const Object *table) {
    for (const PropertyRule *rule = dynamic_rules; rule->name; rule++) {
        const char *value = object_property(table, rule->name);
        if (!value)
            continue;
        buffer_printf(out, " %s = ", rule->name);
        if (strcmp(rule->name, DYNAMIC_LAG) == 0 && dynamic_lag(table) > 0)
            print_string(out, text_of(value));
        else if (strstr(rule->name, DYNAMIC_WAREHOUSE))
            print_identifier(out, value);
        else
            buffer_append_string(out, value);
    }
}

/* ---- Status ---- */

void dynamic_report(Engine *engine, Arena *arena, PipelineStatus *status) {
    Journal *journal = refresher_journal(engine->refresher);
    const Catalog *catalog = store_catalog(engine->store);
    Graph graph = graph_of(catalog, arena);
    for (size_t i = 0; i < graph.nodes.count; i++) {
        const GraphNode *node = graph.nodes.items[i];
        const Object *table = node->table;
        if (table->kind != OBJECT_DYNAMIC_TABLE)
            continue;
        Pace pace = journal_pace(journal, table);
        const char *reason = suspension_reason(node);
        DynamicTableStatus entry = {
            .name = catalog_full_name(catalog, table, arena),
            .state = reason ? "suspended" : "running",
            .suspended_itself = reason && strcmp(reason, SUSPENDED_BY_ERRORS) == 0,
            .refresh_mode = dynamic_mode_name(dynamic_mode(table, DYNAMIC_MODE)),
            .target_lag = arena_copy_string(arena, object_property(table, DYNAMIC_LAG)),
            .data_at = pace.data_at,
            .missed_lag = misses_lag(engine, node, pace),
        };
        RefreshRecords last = journal_read(journal, table->id, 2, arena);
        const RefreshRecord *ended = NULL;
        for (size_t end = last.count; end > 0; end--)
            ended = last.items[end - 1].ended_at ? &last.items[end - 1] : ended;
        entry.last_error = ended && is_error(ended) ? ended->message : NULL;
        ARENA_PUSH(arena, &status->dynamic_tables, entry);
    }
    catalog_release(catalog);
}
