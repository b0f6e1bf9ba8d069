/* What the routes do on a worker, which has a desk in place of an engine. */
#include "base/clock.h"
#include "connector/kafka/client.h"
#include "connector/server/console.h"
#include "connector/server/status.h"

#include <inttypes.h>

static int compare_channels(const void *left, const void *right) {
    const Token *a = &((const ChannelReport *)left)->token;
    const Token *b = &((const ChannelReport *)right)->token;
    int order = strcmp(a->topic, b->topic);
    return order ? order : (int)(a->partition - b->partition);
}

static json_t *number_or_null(int64_t number) {
    return number < 0 ? json_null() : json_integer(number);
}

/* As the engine shows a TIMESTAMP_LTZ. */
static json_t *time_or_null(int64_t wall) {
    if (wall <= 0)
        return json_null();
    return json_sprintf("%s.%03d +0000", clock_format(wall, "%F %T").text,
                        (int)(wall % SECOND / MILLISECOND));
}

/* A message may quote a warehouse's reply, or a record, which need not be UTF-8. */
static json_t *message_or_null(const char *message, Arena *arena) {
    json_t *exact = message ? json_string(message) : json_null();
    if (exact || !message)
        return exact;
    char *plain = arena_alloc(arena, strlen(message) + 1);
    for (size_t i = 0; message[i]; i++)
        plain[i] = (char)((unsigned char)message[i] > '~' ? '?' : message[i]);
    return json_string(plain);
}

/* It has the fields of a row of PENSTOCK.MONITOR.CHANNELS. */
static json_t *describe_channel(Desk *desk, const ChannelReport *report, Arena *arena) {
    const Token *token = &report->token;
    const char *wait_cause = report->activity.wait_cause;
    const char *state = wait_cause ? "WAITING" : "RUNNING";
    int64_t end = report->activity.end_offset;
    int64_t lag = end > token->next ? end - token->next : 0;
    return json_pack(
        "{ss+ ss ss sI so so ss so sI sI sI so sn sn so}", "channel_name",
        token->name_prefix ? token->name_prefix : "", token->channel, "table_name",
        desk_table_name(desk, token->table_id, arena), "topic", token->topic, "partition",
        (json_int_t)token->partition, "offset_token", number_or_null(token->next - 1), "lag",
        number_or_null(end == NO_OFFSET ? -1 : lag), "state", token->stop_cause ? "STOPPED" : state,
        "error", message_or_null(token->stop_cause ? token->stop_cause : wait_cause, arena),
        "rows_inserted", (json_int_t)token->rows_inserted, "dead_letters",
        (json_int_t)token->dead_letters, "ignored_fields", (json_int_t)token->ignored_fields,
        "last_commit_time", time_or_null(token->committed_at), "pipe_name", "client_offset_token",
        "last_rejection", message_or_null(token->last_error, arena));
}

static json_t *describe_channels(Desk *desk, Arena *arena) {
    ChannelReports reports = desk_channels(desk, arena);
    if (reports.count)
        qsort(reports.items, reports.count, sizeof *reports.items, compare_channels);
    json_t *channels = json_array();
    for (size_t i = 0; i < reports.count; i++)
        json_array_append_new(channels, describe_channel(desk, &reports.items[i], arena));
    return channels;
}

static const char *text_field(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

json_t *status_of_worker(const Service *service) {
    const Config *config = service->config;
    Arena arena = {0};
    json_t *channels = describe_channels(service->desk, &arena);
    json_t *problems = json_array();
    for (size_t i = 0; i < json_array_size(channels); i++) {
        const json_t *channel = json_array_get(channels, i);
        if (strcmp(text_field(channel, "state"), "STOPPED") == 0)
            json_array_append_new(problems, json_sprintf("channel %s has stopped: %s",
                                                         text_field(channel, "channel_name"),
                                                         text_field(channel, "error")));
    }
    json_t *worker =
        json_pack("{ss ss ss so}", "sink", config_sink_name(config), "url", config->target.url,
                  "group", kafka_group_name(config, &arena), "absence",
                  message_or_null(desk_absence(service->desk, &arena), &arena));
    json_t *reply = json_pack("{sb so so so s[] s[] s[] s[]}", "healthy",
                              !json_array_size(problems), "problems", problems, "worker", worker,
                              "channels", channels, "pipes", "tasks", "streams", "dynamic_tables");
    arena_free(&arena);
    return reply;
}

static json_t *cell_of(json_t *value) {
    return json_is_integer(value) ? json_sprintf("%lld", json_integer_value(value))
                                  : json_incref(value);
}

static bool is_asked_for(const Call *call, const json_t *row) {
    static const char *const filters[] = {"topic", "partition", "table"};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const char *wanted = call_parameter(call, filters[i]);
        Text cell = text_of(json_string_value(json_array_get(row, i)));
        if (wanted && !(i == 0 ? text_is(cell, wanted) : text_is_ignoring_case(cell, wanted)))
            return false;
    }
    return true;
}

bool route_worker_offsets(Call *call, Error *error) {
    static const char *const columns[][3] = {{"topic", "TOPIC", "VARCHAR"},
                                             {"partition", "PARTITION", "NUMBER(38,0)"},
                                             {"table_name", "TABLE_NAME", "VARCHAR"},
                                             {"offset_token", "OFFSET_TOKEN", "NUMBER(38,0)"},
                                             {"lag", "LAG", "NUMBER(38,0)"},
                                             {"state", "STATE", "VARCHAR"},
                                             {"error", "ERROR", "VARCHAR"}};
    if (!call->service->desk)
        return error_set(error, ERROR_USAGE, "this is no worker; query PENSTOCK.MONITOR.CHANNELS");
    json_t *heading = json_array();
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        json_array_append_new(heading,
                              json_pack("{ss ss}", "name", columns[i][1], "type", columns[i][2]));
    bool ok = call_reply_json(call, json_pack("{so}", "columns", heading), error);
    Arena arena = {0};
    json_t *channels = describe_channels(call->service->desk, &arena);
    for (size_t i = 0; ok && i < json_array_size(channels); i++) {
        json_t *row = json_array();
        for (size_t at = 0; at < COUNT_OF(columns); at++)
            json_array_append_new(
                row, cell_of(json_object_get(json_array_get(channels, i), columns[at][0])));
        ok = !is_asked_for(call, row) || call_reply_json(call, json_incref(row), error);
        json_decref(row);
    }
    json_decref(channels);
    arena_free(&arena);
    return ok;
}

/* Any other route needs the engine. */
static RouteHandler *const WORKER_HANDLERS[] = {
    route_health, route_ready, route_metrics, route_about,
    route_status, route_graph, route_offsets, route_worker_offsets,
};

bool route_run(const Route *route, Call *call, Error *error) {
    if (!call->service->desk || console_route_find(route->path))
        return route->handler(call, error);
    for (size_t i = 0; i < COUNT_OF(WORKER_HANDLERS); i++)
        if (WORKER_HANDLERS[i] == route->handler)
            return route->handler(call, error);
    return error_set(error, ERROR_DATA, WORKER_HAS_NO_ENGINE);
}
