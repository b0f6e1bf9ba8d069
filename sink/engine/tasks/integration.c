/* A webhook's URL and headers often hold a secret, so nothing shows more of them than the host. */
#include "sink/engine/tasks/integration.h"

#include "base/clock.h"
#include "base/http_client.h"
#include "base/json_write.h"
#include "sink/engine/statements/ddl.h"
#include "sink/engine/tasks/task.h"
#include "sink/engine/tasks/tasks.h"

#include <inttypes.h>

#define WEBHOOK_URL "WEBHOOK_URL"
#define WEBHOOK_TEMPLATE "WEBHOOK_BODY_TEMPLATE"
#define WEBHOOK_HEADERS "WEBHOOK_HEADERS"
#define INTEGRATION_TYPE "TYPE"
#define INTEGRATION_ENABLED "ENABLED"

#define MESSAGE_PLACEHOLDER "SNOWFLAKE_WEBHOOK_MESSAGE"
#define WEBHOOK_TIMEOUT (5 * SECOND)

static const PropertyRule RULES[] = {
    {INTEGRATION_TYPE, PROPERTY_TEXT, 0}, {INTEGRATION_ENABLED, PROPERTY_FLAG, 0},
    {WEBHOOK_URL, PROPERTY_TEXT, 0},      {WEBHOOK_TEMPLATE, PROPERTY_TEXT, 0},
    {WEBHOOK_HEADERS, PROPERTY_TEXT, 0},  {0},
};

static bool is_enabled(const Object *integration) {
    return !object_property(integration, INTEGRATION_ENABLED) ||
           object_flag(integration, INTEGRATION_ENABLED);
}

/* ('Name' = 'value', ...) as header lines, with a Content-Type. False if it is anything else. */
static bool read_headers(const Object *integration, Arena *arena, NameList *lines) {
    const char *list = object_property(integration, WEBHOOK_HEADERS);
    Error error;
    Parser parser;
    parser_start(&parser, (Source){.text = text_of(list ? list : "()")}, arena, &error);
    bool has_type = false;
    bool is_clean = true;
    for (parser_expect(&parser, "("); parser_peek(&parser, 0).kind == TOKEN_STRING;
         parser_accept(&parser, ",")) {
        Text name = parse_string(&parser);
        parser_expect(&parser, "=");
        const char *line = arena_printf(arena, "%s: %s", name.data, parse_string(&parser).data);
        has_type |= text_is_ignoring_case(name, "Content-Type");
        is_clean &= !strpbrk(line, "\r\n");
        ARENA_PUSH(arena, lines, line);
    }
    parser_expect(&parser, ")");
    if (!has_type)
        ARENA_PUSH(arena, lines, "Content-Type: application/json");
    return parser_finish(&parser) && is_clean;
}

/* ---- Sending ---- */

static void write_member(Buffer *json, const char *name, const char *value) {
    if (!value)
        return;
    buffer_printf(json, "%s\"%s\":", json->data[json->size - 1] == '{' ? "" : ",", name);
    json_write_string(json, text_of(value));
}

static void write_time(Buffer *json, const char *name, int64_t time) {
    if (time)
        write_member(json, name, clock_format(time, "%FT%TZ").text);
}

/* The members are those of Snowflake's task notifications, so a receiver can serve both. */
static const char *write_message(TaskJob *job) {
    const TaskRun *run = &job->record;
    Arena *arena = &job->arena;
    Buffer json = {0};
    buffer_append_char(&json, '{');
    write_member(&json, "version", "1.0");
    write_member(&json, "messageId",
                 arena_printf(arena, "%s-%" PRId64, run->group_id, run->serial));
    write_member(&json, "messageType", run->error_code ? "USER_TASK_FAILED" : "GRAPH_SUCCEEDED");
    write_time(&json, "timestamp", clock_wall());
    write_member(&json, "taskName", catalog_full_name(job->catalog, job->task, arena));
    write_member(&json, "taskId", arena_printf(arena, "%" PRId64, job->task->id));
    write_member(&json, "rootTaskName", catalog_full_name(job->catalog, job->root, arena));
    write_member(&json, "rootTaskId", arena_printf(arena, "%" PRId64, job->root->id));
    buffer_append_string(&json, ",\"messages\":[{");
    write_member(&json, "runId", arena_printf(arena, "%" PRId64, run->run_id));
    write_time(&json, "scheduledTime", run->scheduled_at);
    write_time(&json, "queryStartTime", run->started_at);
    write_time(&json, "completedTime", run->completed_at);
    write_member(&json, "queryId", run->query_id);
    write_member(&json, "errorCode", run->error_code);
    write_member(&json, "errorMessage", run->error_message);
    buffer_append_string(&json, "}]}");
    return buffer_finish(&json, arena);
}

/* The placeholder stands inside a JSON string, so the message goes in escaped. */
static const char *fill_template(const char *template, const char *message, Arena *arena) {
    Buffer quoted = {0};
    json_write_string(&quoted, text_of(message));
    Buffer body = {0};
    for (const char *at; (at = strstr(template, MESSAGE_PLACEHOLDER));
         template = at + strlen(MESSAGE_PLACEHOLDER)) {
        buffer_append(&body, (Text){template, (size_t)(at - template)});
        buffer_append(&body, (Text){quoted.data + 1, quoted.size - 2});
    }
    buffer_append_string(&body, template);
    buffer_free(&quoted);
    return buffer_finish(&body, arena);
}

static bool ignore_reply(void *context, Text piece, Error *error) {
    (void)context, (void)piece, (void)error;
    return true;
}

static bool post(const Object *integration, const char *message, Arena *arena, Error *error) {
    const char *template = object_property(integration, WEBHOOK_TEMPLATE);
    NameList headers = {0};
    read_headers(integration, arena, &headers);
    HttpRequest request = {
        .method = "POST",
        .url = object_property(integration, WEBHOOK_URL),
        .headers = headers.items,
        .header_count = headers.count,
        .body = text_of(template ? fill_template(template, message, arena) : message),
        .timeout = WEBHOOK_TIMEOUT,
        .read = ignore_reply,
    };
    HttpClient *client = http_client_new();
    int status = 0;
    bool ok = http_client_send(client, &request, &status, error);
    http_client_free(client);
    return ok &&
           (status / 100 == 2 || error_set(error, ERROR_RETRY, "it answered HTTP %d", status));
}

void integration_notify(TaskJob *job, const char *property, const Log *log) {
    const char *name = object_property(job->task, property);
    if (!name)
        name = object_property(job->root, property);
    if (!name)
        return;
    const Object *integration = catalog_find(job->catalog, 0, OBJECT_INTEGRATION, name, 0);
    Error error;
    bool ok = integration ? !is_enabled(integration) ||
                                post(integration, write_message(job), &job->arena, &error)
                          : error_set(&error, ERROR_SQL, "it no longer exists");
    if (!ok)
        log_warning(log, "task %s could not notify %s: %s", job->task->name, name, error.message);
}

/* ---- Statements ---- */

static bool check_integration(Run *run, const Object *integration, Error *error) {
    const char *type = object_property(integration, INTEGRATION_TYPE);
    const char *url = object_property(integration, WEBHOOK_URL);
    NameList headers = {0};
    if (!type || !text_is_ignoring_case(text_of(type), "WEBHOOK"))
        return error_set(error, ERROR_SQL, "a notification integration needs TYPE = WEBHOOK");
    if (!url ||
        !(text_starts_with(text_of(url), "https://") || text_starts_with(text_of(url), "http://")))
        return error_set(error, ERROR_SQL, "WEBHOOK_URL must start with https:// or http://");
    return read_headers(integration, run->arena, &headers) ||
           error_set(error, ERROR_SQL,
                     "WEBHOOK_HEADERS takes ('name' = 'value', ...), without "
                     "line breaks");
}

static void parse_create(Parser *parser, Statement *statement) {
    Settings *settings = statement->details = ARENA_NEW(parser->arena, Settings);
    ddl_parse_new_name(parser, statement);
    settings_parse_set(parser, settings);
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = &settings->items[i];
        if (strcmp(setting->name, INTEGRATION_TYPE) == 0 &&
            !text_is_ignoring_case(text_of(setting->value), "WEBHOOK"))
            parser_fail(parser, setting->position,
                        "notifications of TYPE = %s are not supported; only WEBHOOK is",
                        setting->value);
    }
}

/* An error without a position quotes no line of the statement. */
static bool apply_settings(Run *run, const Settings *settings, Object *integration, Error *error) {
    for (size_t i = 0; i < settings->count; i++)
        settings->items[i].position = (Position){0};
    return settings_apply(run, settings, RULES, integration, error) &&
           check_integration(run, integration, error);
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    Object *draft = NULL;
    return ddl_draft(run, &draft, error) &&
           (!draft || (apply_settings(run, statement->details, draft, error) &&
                       ddl_create(run, draft, error)));
}

static void parse_alter(Parser *parser, Statement *statement) {
    Settings *settings = statement->details = ARENA_NEW(parser->arena, Settings);
    ddl_parse_name(parser, statement);
    if (parser_accept(parser, "UNSET"))
        settings_parse_unset(parser, settings);
    else if (parser_expect(parser, "SET"))
        settings_parse_set(parser, settings);
}

static bool edit_integration(Run *run, Commit *commit, Object *copy, Error *error) {
    (void)commit;
    return apply_settings(run, run->statement->details, copy, error);
}

static bool run_alter(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_integration, error);
}

static const char *host_of(const char *url, Arena *arena) {
    const char *start = strstr(url, "://") + strlen("://");
    size_t size = strcspn(start, "/?#");
    const char *credentials_end = memrchr(start, '@', size);
    const char *host = credentials_end ? credentials_end + 1 : start;
    return arena_copy(arena, (Text){host, (size_t)(start + size - host)}).data;
}

static bool add_row(Run *run, const Object *integration, RowSet *rows, Error *error) {
    (void)error;
    row_set_add_string(rows, "WEBHOOK");
    row_set_add_string(rows, "NOTIFICATION");
    row_set_add_string(rows, is_enabled(integration) ? "true" : "false");
    row_set_add_string(rows, host_of(object_property(integration, WEBHOOK_URL), run->arena));
    row_set_add_string(rows, object_property(integration, PROPERTY_COMMENT));
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec COLUMNS[] = {
        {"type", TYPE_VARCHAR}, {"category", TYPE_VARCHAR}, {"enabled", TYPE_VARCHAR},
        {"host", TYPE_VARCHAR}, {"comment", TYPE_VARCHAR},
    };
    (void)statement;
    return show_emit(run, COLUMNS, COUNT_OF(COLUMNS), add_row, error);
}

const StatementForm integration_forms[] = {
    DDL_FORM("CREATE NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, parse_create, run_create),
    DDL_FORM("ALTER NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, parse_alter, run_alter),
    DDL_FORM("ALTER INTEGRATION", OBJECT_INTEGRATION, parse_alter, run_alter),
    DDL_FORM("DROP NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, ddl_parse_drop, ddl_run_drop),
    DDL_FORM("DROP INTEGRATION", OBJECT_INTEGRATION, ddl_parse_drop, ddl_run_drop),
    {"SHOW NOTIFICATION INTEGRATIONS", CLASS_QUERY, show_parse, run_show, OBJECT_INTEGRATION, NULL},
    {"SHOW INTEGRATIONS", CLASS_QUERY, show_parse, run_show, OBJECT_INTEGRATION, NULL},
    {"DESCRIBE NOTIFICATION INTEGRATION", CLASS_QUERY, show_parse_one, run_show, OBJECT_INTEGRATION,
     NULL},
    {"DESCRIBE INTEGRATION", CLASS_QUERY, show_parse_one, run_show, OBJECT_INTEGRATION, NULL},
    {0},
};
