#include "sink/engine/tasks/notification.h"

#include "base/clock.h"
#include "base/http_client.h"
#include "base/json_write.h"
#include "sink/engine/tasks/integration.h"
#include "sink/engine/tasks/task.h"

#include <inttypes.h>

#define MESSAGE_PLACEHOLDER "SNOWFLAKE_WEBHOOK_MESSAGE"
#define WEBHOOK_TIMEOUT (5 * SECOND)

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
    integration_read_headers(integration, arena, &headers);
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

void notification_send(TaskJob *job, const char *property, const Log *log) {
    const char *name = object_property(job->task, property);
    if (!name)
        name = object_property(job->root, property);
    if (!name)
        return;
    const Object *integration = catalog_find(job->catalog, 0, OBJECT_INTEGRATION, name, 0);
    Error error;
    bool ok = integration ? !integration_is_enabled(integration) ||
                                post(integration, write_message(job), &job->arena, &error)
                          : error_set(&error, ERROR_SQL, "it no longer exists");
    if (!ok)
        log_warning(log, "task %s could not notify %s: %s", job->task->name, name, error.message);
}
