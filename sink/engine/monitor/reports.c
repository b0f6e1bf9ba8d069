/* PENSTOCK.MONITOR.FRESHNESS and STEPS, and the same flow for callers outside the engine. */
#include "base/clock.h"
#include "sink/engine/monitor/monitor.h"
#include "sink/engine/monitor/tracker.h"
#include "sink/engine/session/errand.h"

/* In upper case and with spaces, as SHOW has such words. */
static void add_word(RowSet *rows, const char *name) {
    char *word = arena_alloc(rows->arena, strlen(name) + 1);
    for (size_t i = 0; name[i]; i++)
        word[i] = (char)(name[i] == '_' ? ' ' : ascii_upper(name[i]));
    row_set_add_string(rows, word);
}

static void add_seconds(RowSet *rows, int64_t duration) {
    int64_t milliseconds = duration / MILLISECOND;
    row_set_add(rows,
                (Value){.real = (double)milliseconds / 1000, .is_null = duration == NOT_COUNTED});
}

static void add_count(RowSet *rows, int64_t count) {
    row_set_add(rows, (Value){.number = count, .is_null = count == NOT_COUNTED});
}

static void add_identity(RowSet *rows, const FlowNode *node) {
    const char *names[] = {node->short_name, node->database, node->schema};
    row_set_add_strings(rows, names, COUNT_OF(names));
    add_word(rows, node_kind_name(node->kind));
}

static const ColumnSpec FRESHNESS_COLUMNS[] = {
    {"TABLE_NAME", TYPE_VARCHAR},
    {"DATABASE_NAME", TYPE_VARCHAR},
    {"SCHEMA_NAME", TYPE_VARCHAR},
    {"KIND", TYPE_VARCHAR},
    {"ORIGIN", TYPE_VARCHAR},
    {"LAG_SECONDS", TYPE_FLOAT},
    {"SLOWEST_STEP", TYPE_VARCHAR},
    {"SLOWEST_STEP_KIND", TYPE_VARCHAR},
    {"SLOWEST_STEP_SECONDS", TYPE_FLOAT},
    {"REASON", TYPE_VARCHAR},
    {"LAST_DELAY_SECONDS", TYPE_FLOAT},
    {"CPU_SECONDS", TYPE_FLOAT},
};

static bool fill_freshness(const SystemCall *call, RowSet *rows, Error *error) {
    Flow flow = {.arena = rows->arena};
    if (!monitor_survey(call->run, &flow, error))
        return false;
    for (size_t i = 0; i < flow.nodes.count; i++) {
        const FlowNode *node = flow.nodes.items[i];
        if (!node_is_readable(node))
            continue;
        add_identity(rows, node);
        add_word(rows, node_origin_name(node->origin));
        add_seconds(rows, node->behind);
        row_set_add_string(rows, node->slowest ? node->slowest->short_name : NULL);
        if (node->slowest)
            add_word(rows, node_kind_name(node->slowest->kind));
        else
            row_set_add_null(rows);
        add_seconds(rows, node->slowest ? node->slowest_wait : NOT_COUNTED);
        row_set_add_string(rows, node->reason);
        add_seconds(rows, node->last_delay);
        add_seconds(rows, flow_cost_of(&flow, node));
    }
    return true;
}

const SystemRelation freshness_relation = {
    .database = "PENSTOCK",
    .schema = "MONITOR",
    .name = "FRESHNESS",
    .columns = FRESHNESS_COLUMNS,
    .column_count = COUNT_OF(FRESHNESS_COLUMNS),
    .fill = fill_freshness,
};

static const ColumnSpec STEP_COLUMNS[] = {
    {"NAME", TYPE_VARCHAR},
    {"DATABASE_NAME", TYPE_VARCHAR},
    {"SCHEMA_NAME", TYPE_VARCHAR},
    {"KIND", TYPE_VARCHAR},
    {"STATE", TYPE_VARCHAR},
    {"ERROR", TYPE_VARCHAR},
    {"WAIT_SECONDS", TYPE_FLOAT},
    {"CPU_SECONDS", TYPE_FLOAT},
    {"RUNS", TYPE_NUMBER},
    {"FAILURES", TYPE_NUMBER},
    {"ROWS_ADDED", TYPE_NUMBER},
    {"ROWS_REMOVED", TYPE_NUMBER},
    {"LAST_RUN_TIME", TYPE_TIMESTAMP_LTZ},
};

static bool fill_steps(const SystemCall *call, RowSet *rows, Error *error) {
    Flow flow = {.arena = rows->arena};
    if (!monitor_survey(call->run, &flow, error))
        return false;
    for (size_t i = 0; i < flow.nodes.count; i++) {
        const FlowNode *node = flow.nodes.items[i];
        if (!node_is_step(node))
            continue;
        add_identity(rows, node);
        add_word(rows, node_state_name(node->state));
        row_set_add_string(rows, node->error);
        add_seconds(rows, node->own_wait);
        add_seconds(rows, node->counts.cpu);
        add_count(rows, node->counts.runs);
        add_count(rows, node->counts.failures);
        add_count(rows, node->counts.rows_added);
        add_count(rows, node->counts.rows_removed);
        row_set_add_time(rows, node->last_run_at);
    }
    return true;
}

const SystemRelation steps_relation = {
    .database = "PENSTOCK",
    .schema = "MONITOR",
    .name = "STEPS",
    .columns = STEP_COLUMNS,
    .column_count = COUNT_OF(STEP_COLUMNS),
    .fill = fill_steps,
};

/* ---- For engine.h ---- */

static bool run_survey(Run *run, void *context, Error *error) {
    Flow *flow = context;
    *flow = (Flow){.arena = flow->arena};
    return monitor_survey(run, flow, error);
}

bool engine_survey(Engine *engine, Flow *flow, Error *error) {
    Session *session = session_open(engine, ACCESS_READ_ONLY, error);
    if (!session)
        return false;
    bool ok = session_run_errand(session, CLASS_QUERY, run_survey, flow, error);
    session_close(session);
    return ok;
}

Histogram engine_commit_durations(Engine *engine) {
    return tracker_commit_durations(engine->tracker);
}
