/* GET /v1/status: channels, what runs downstream of them, and what among them needs a person. */
#include "base/clock.h"
#include "connector/server/flow_report.h"
#include "connector/server/route.h"
#include "connector/server/status.h"

#include <ctype.h>

typedef struct {
    Arena arena;
    const char **names; /* of the columns being read, in lower case */
    bool *is_number;
    json_t *channels;
    json_t *pipes;
    json_t *problems;
} Report;

static bool take_columns(void *context, const ResultColumn *columns, size_t count, Error *error) {
    (void)error;
    Report *report = context;
    report->names = ARENA_ARRAY(&report->arena, const char *, count);
    report->is_number = ARENA_ARRAY(&report->arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        char *name = arena_alloc(&report->arena, strlen(columns[i].name) + 1);
        for (size_t at = 0; columns[i].name[at]; at++)
            name[at] = (char)tolower((unsigned char)columns[i].name[at]);
        report->names[i] = name;
        report->is_number[i] = columns[i].type.kind == TYPE_NUMBER;
    }
    return true;
}

static const char *text_field(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_t *object_of(const Report *report, const Text *cells, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        int64_t number = 0;
        json_t *value = json_null();
        if (cells[i].data && report->is_number[i] && text_to_int64(cells[i], &number))
            value = json_integer(number);
        else if (cells[i].data)
            value = json_stringn(cells[i].data, cells[i].size);
        json_object_set_new(object, report->names[i], value);
    }
    return object;
}

static bool take_pipe(void *context, const Text *cells, size_t count, Error *error) {
    (void)error;
    Report *report = context;
    json_t *pipe = object_of(report, cells, count);
    if (*text_field(pipe, "error"))
        json_array_append_new(report->problems,
                              json_sprintf("pipe %s is %s: %s", text_field(pipe, "name"),
                                           text_field(pipe, "state"), text_field(pipe, "error")));
    json_array_append_new(report->pipes, pipe);
    return true;
}

static bool take_channel(void *context, const Text *cells, size_t count, Error *error) {
    (void)error;
    Report *report = context;
    json_t *channel = object_of(report, cells, count);
    if (strcmp(text_field(channel, "state"), "STOPPED") == 0)
        json_array_append_new(report->problems, json_sprintf("channel %s has stopped: %s",
                                                             text_field(channel, "channel_name"),
                                                             text_field(channel, "error")));
    json_array_append_new(report->channels, channel);
    return true;
}

static void drop_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

static bool read_monitors(Engine *engine, Report *report, Error *error) {
    Session *session = session_open(engine, ACCESS_READ_ONLY, error);
    if (!session)
        return false;
    StatementRequest request = {
        .sql = text_of("SELECT * FROM PENSTOCK.MONITOR.CHANNELS "
                       "ORDER BY \"TOPIC\", \"PARTITION\", CHANNEL_NAME, TABLE_NAME")};
    ResultWriter writer = {take_columns, take_channel, drop_notice, report};
    bool ok = session_execute(session, &request, &writer, error);
    request.sql =
        text_of("SELECT * FROM PENSTOCK.MONITOR.PIPES WHERE KIND = 'STAGE' ORDER BY NAME");
    writer.row = take_pipe;
    ok = ok && session_execute(session, &request, &writer, error);
    session_close(session);
    return ok;
}

static json_t *time_or_null(int64_t wall) {
    return wall > 0 ? json_string(clock_format(wall, "%FT%TZ").text) : json_null();
}

static json_t *describe_tasks(const PipelineStatus *status, json_t *problems) {
    json_t *tasks = json_array();
    for (size_t i = 0; i < status->tasks.count; i++) {
        const TaskStatus *task = &status->tasks.items[i];
        json_array_append_new(
            tasks, json_pack("{ss ss sb ss? so ss?}", "name", task->name, "state", task->state,
                             "suspended_itself", task->suspended_itself, "last_state",
                             task->last_state, "last_run_time", time_or_null(task->last_run_at),
                             "last_error", task->last_error));
        if (task->suspended_itself)
            json_array_append_new(
                problems,
                json_sprintf("task %s has suspended itself: %s", task->name,
                             task->last_error ? task->last_error : "too many runs failed"));
    }
    return tasks;
}

static json_t *describe_dynamic_tables(const PipelineStatus *status, json_t *problems) {
    json_t *tables = json_array();
    for (size_t i = 0; i < status->dynamic_tables.count; i++) {
        const DynamicTableStatus *table = &status->dynamic_tables.items[i];
        json_t *lag =
            table->data_at ? json_integer((clock_wall() - table->data_at) / SECOND) : json_null();
        json_array_append_new(
            tables, json_pack("{ss ss sb ss ss? so so sb ss?}", "name", table->name, "state",
                              table->state, "suspended_itself", table->suspended_itself,
                              "refresh_mode", table->refresh_mode, "target_lag", table->target_lag,
                              "data_timestamp", time_or_null(table->data_at), "lag_seconds", lag,
                              "missed_lag", table->missed_lag, "last_error", table->last_error));
        if (table->suspended_itself)
            json_array_append_new(
                problems,
                json_sprintf("dynamic table %s has suspended itself: %s", table->name,
                             table->last_error ? table->last_error : "too many refreshes failed"));
    }
    return tables;
}

static json_t *describe_streams(const PipelineStatus *status, json_t *problems) {
    json_t *streams = json_array();
    for (size_t i = 0; i < status->streams.count; i++) {
        const StreamStatus *stream = &status->streams.items[i];
        json_array_append_new(streams,
                              json_pack("{ss sb sb sb so}", "name", stream->name, "has_data",
                                        stream->has_data, "stale", stream->is_stale, "nearly_stale",
                                        stream->is_nearly_stale, "stale_after",
                                        time_or_null(stream->stale_after)));
        if (stream->is_stale || stream->is_nearly_stale)
            json_array_append_new(problems,
                                  json_sprintf("stream %s is %s", stream->name,
                                               stream->is_stale ? "stale: create it again"
                                                                : "nearly stale: consume it soon"));
    }
    return streams;
}

static json_t *describe_disk(Engine *engine, json_t *problems) {
    Error pause;
    bool is_paused = !engine_check_disk(engine, &pause);
    if (is_paused)
        json_array_append_new(problems, json_string(pause.message));
    DiskUse use = engine_disk_use(engine);
    return json_pack("{sI so sI sb}", "data_bytes", (json_int_t)use.data_bytes, "free_bytes",
                     use.free_bytes < 0 ? json_null() : json_integer(use.free_bytes),
                     "min_free_bytes", (json_int_t)use.min_free, "paused", is_paused);
}

static json_t *read_engine(Engine *engine, Error *error) {
    json_t *reply = NULL;
    Report report = {.channels = json_array(), .pipes = json_array(), .problems = json_array()};
    PipelineStatus pipeline = {0};
    bool ok = read_monitors(engine, &report, error) &&
              engine_pipeline_status(engine, &report.arena, &pipeline, error);
    if (ok) {
        json_t *tables = describe_dynamic_tables(&pipeline, report.problems);
        json_t *tasks = describe_tasks(&pipeline, report.problems);
        json_t *streams = describe_streams(&pipeline, report.problems);
        json_t *disk = describe_disk(engine, report.problems);
        reply = json_pack("{sb sO sO sO so so so so}", "healthy", !json_array_size(report.problems),
                          "problems", report.problems, "channels", report.channels, "pipes",
                          report.pipes, "tasks", tasks, "streams", streams, "dynamic_tables",
                          tables, "disk", disk);
        if (!reply)
            error_format(error, ERROR_DATA, "the status holds text that is not valid UTF-8");
    }
    json_decref(report.channels);
    json_decref(report.pipes);
    json_decref(report.problems);
    arena_free(&report.arena);
    return reply;
}

json_t *status_read(const Service *service, Error *error) {
    return service->desk ? status_of_worker(service) : read_engine(service->engine, error);
}

bool route_status(Call *call, Error *error) {
    Arena arena = {0};
    Flow flow = {.arena = &arena};
    json_t *status =
        flow_report_survey(call->service, &flow, error) ? status_read(call->service, error) : NULL;
    if (status)
        flow_report_add_to_status(&flow, status);
    arena_free(&arena);
    return status && call_reply_json(call, status, error);
}
