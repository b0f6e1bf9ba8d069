#include "sink/snowflake/sql_client.h"

#include "base/clock.h"
#include "base/json_read.h"
#include "base/json_write.h"
#include "sink/remote/silence.h"
#include "sink/snowflake/call.h"

#define CANCEL_TIMEOUT (2 * SECOND)
#define LONGEST_POLL_PAUSE SECOND
#define CANCEL_CHECK_PERIOD (50 * MILLISECOND)

struct SqlClient {
    const Account *account;
    int64_t patience;
    const atomic_bool *is_cancelled;
    HttpClient *http;
    Reply reply;
    Arena scratch; /* lasts for one statement */
};

SqlClient *sql_client_new(const Account *account, int64_t patience,
                          const atomic_bool *is_cancelled) {
    SqlClient *client = memory_zeroed(sizeof *client);
    client->account = account;
    client->patience = patience;
    client->is_cancelled = is_cancelled;
    client->http = http_client_new();
    return client;
}

void sql_client_free(SqlClient *client) {
    if (!client)
        return;
    http_client_free(client->http);
    free(client);
}

static bool pause_for(const SqlClient *client, int64_t duration, Error *error) {
    int64_t end = clock_steady() + duration;
    while (!client->is_cancelled || !atomic_load(client->is_cancelled)) {
        int64_t left = end - clock_steady();
        if (left <= 0)
            return true;
        clock_sleep(left < CANCEL_CHECK_PERIOD ? left : CANCEL_CHECK_PERIOD);
    }
    return error_set(error, ERROR_CANCELLED, "the statement was cancelled");
}

static const char *url_of(SqlClient *client, const char *handle, const char *rest) {
    Buffer url = {0};
    buffer_printf(&url, "%s/api/v2/statements", account_target(client->account)->url);
    if (handle) {
        buffer_append_char(&url, '/');
        http_escape(&url, handle);
    }
    buffer_append_string(&url, rest);
    return buffer_finish(&url, &client->scratch);
}

static bool send_once(SqlClient *client, Call call, const atomic_bool *is_cancelled, Error *error) {
    Arena arena = {0};
    bool ok = account_sign_in(client->account, &call.credential, &arena, error);
    HttpRequest request = call_request(&call, &client->reply, &arena);
    request.is_cancelled = is_cancelled;
    Silence *silence = account_target(client->account)->silence;
    silence_begin_request(silence);
    ok = ok && http_client_send(client->http, &request, &client->reply.status, error);
    silence_end_request(silence, ok);
    if (!ok)
        client->reply.status = 0;
    arena_free(&arena);
    return ok;
}

/* A 408 with a handle says that the statement ran out of time, which another try would too. */
static bool is_statement_fault(SqlClient *client) {
    const Reply *reply = &client->reply;
    return reply->status == 422 ||
           (reply->status == 408 &&
            reply_string(reply_json(reply), "statementHandle", &client->scratch));
}

static bool explain_refusal(SqlClient *client, Error *error) {
    const Reply *reply = &client->reply;
    const char *url = account_target(client->account)->url;
    if (reply->status == 0)
        return error_wrap(error, "cannot reach %s: ", url);
    const char *summary = reply_fault(reply, &client->scratch).summary;
    if (reply->status == 401 || reply->status == 403) {
        return error_set(error, ERROR_USAGE, "%s refuses to sign us in (%s); %s", url, summary,
                         account_sign_in_advice(client->account));
    }
    return error_set(error, reply_is_passing(reply) ? ERROR_RETRY : ERROR_USAGE,
                     "the SQL API of %s answers %s", url, summary);
}

/* Leaves a reply about the statement in the client: its result, its failure, or "not yet". */
static bool send_until_answered(SqlClient *client, Call call, const char *url_for_retry,
                                Error *error) {
    int64_t first_failure = 0;
    /* The server takes up to 45 seconds to say that a statement is still running. */
    call.timeout = 3 * account_target(client->account)->timeout;
    for (int failures = 1;; failures++) {
        int status =
            send_once(client, call, client->is_cancelled, error) ? client->reply.status : 0;
        if (status == HTTP_OK || status == HTTP_ACCEPTED || is_statement_fault(client))
            return true;
        if (!pause_for(client, 0, error))
            return false;
        if (failures == 1)
            first_failure = clock_steady();
        bool may_pass =
            reply_is_passing(&client->reply) && clock_steady() - first_failure < client->patience;
        if (!may_pass && !(status == 401 && failures == 1))
            return explain_refusal(client, error);
        if (!pause_for(client, call_backoff(failures), error))
            return false;
        call.url = url_for_retry;
    }
}

static bool fetch(SqlClient *client, const char *handle, const char *query, Error *error) {
    const char *url = url_of(client, handle, query);
    return send_until_answered(client, (Call){.method = "GET", .url = url}, url, error);
}

static void write_context(Buffer *body, const char *key, const char *given, const char *usual) {
    const char *name = given ? given : usual;
    if (!name || !*name)
        return;
    json_write_key(body, key);
    json_write_string(body, text_of(name));
}

static Text write_body(SqlClient *client, const SqlRequest *request) {
    const SinkTarget *target = account_target(client->account);
    Buffer body = {0};
    buffer_append_string(&body, "{\"statement\":");
    json_write_string(&body, text_of(request->text));
    write_context(&body, "database", request->database, target->database);
    write_context(&body, "schema", request->schema, target->schema);
    write_context(&body, "warehouse", request->warehouse, target->warehouse);
    write_context(&body, "role", request->role, target->role);
    for (size_t i = 0; i < request->binding_count; i++) {
        buffer_printf(&body, "%s\"%zu\":{\"type\":\"TEXT\",\"value\":", i ? "," : ",\"bindings\":{",
                      i + 1);
        if (request->bindings[i])
            json_write_string(&body, text_of(request->bindings[i]));
        else
            buffer_append_string(&body, "null");
        buffer_append_string(&body, i + 1 < request->binding_count ? "}" : "}}");
    }
    if (request->statement_count > 1) {
        buffer_printf(&body, ",\"parameters\":{\"multi_statement_count\":\"%zu\"}",
                      request->statement_count);
    }
    buffer_append_char(&body, '}');
    return text_of(buffer_finish(&body, &client->scratch));
}

static bool fail_malformed(const SqlClient *client, Error *error) {
    return error_set(error, ERROR_RETRY, "%s does not answer as Snowflake's SQL API does",
                     account_target(client->account)->url);
}

static bool await_end(SqlClient *client, Error *error) {
    if (client->reply.status != HTTP_ACCEPTED)
        return true;
    const char *handle =
        reply_string(reply_json(&client->reply), "statementHandle", &client->scratch);
    if (!handle)
        return fail_malformed(client, error);
    bool ok = true;
    for (int polls = 1; ok && client->reply.status == HTTP_ACCEPTED; polls++) {
        int64_t pause = call_backoff(polls);
        ok = pause_for(client, pause < LONGEST_POLL_PAUSE ? pause : LONGEST_POLL_PAUSE, error) &&
             fetch(client, handle, "", error);
    }
    if (!ok && error->kind == ERROR_CANCELLED) {
        /* If this fails too, the statement merely runs to its end. */
        Error ignored;
        Call call = {
            .method = "POST", .url = url_of(client, handle, "/cancel"), .timeout = CANCEL_TIMEOUT};
        send_once(client, call, NULL, &ignored);
    }
    return ok;
}

static bool check_success(SqlClient *client, SqlReply *reply, Arena *arena, Error *error) {
    JsonValue body = reply_json(&client->reply);
    const char *code = reply_string(body, "code", arena);
    reply->code = code ? code : "";
    if (client->reply.status == HTTP_OK)
        return true;
    const char *message = reply_string(body, "message", &client->scratch);
    return error_set(error, ERROR_SQL, "%s",
                     message ? message : reply_fault(&client->reply, &client->scratch).summary);
}

static bool read_columns(JsonValue row_type, SqlReply *reply, Arena *arena) {
    JsonCursor cursor = json_enter(row_type);
    for (JsonMember entry; json_next(&cursor, &entry);) {
        SqlReplyColumn column = {
            .name = reply_string(entry.value, "name", arena),
            .type = reply_string(entry.value, "type", arena),
            .scale = reply_integer(entry.value, "scale", 0),
        };
        if (!column.name || !column.type)
            return false;
        ARENA_PUSH(arena, &reply->columns, column);
    }
    return row_type.kind == JSON_KIND_ARRAY;
}

static bool read_rows(JsonValue body, SqlReply *reply, Arena *arena) {
    JsonCursor rows = json_enter(json_member(body, "data"));
    for (JsonMember row; json_next(&rows, &row);) {
        const char **cells = ARENA_ARRAY(arena, const char *, reply->columns.count);
        JsonCursor cursor = json_enter(row.value);
        JsonMember cell;
        for (size_t i = 0; i < reply->columns.count; i++) {
            if (!json_next(&cursor, &cell))
                return false;
            if (cell.value.kind == JSON_KIND_STRING)
                cells[i] = json_unquote_copy(cell.value, arena).data;
            else if (cell.value.kind != JSON_KIND_NULL)
                cells[i] = arena_copy(arena, cell.value.text).data;
        }
        ARENA_PUSH(arena, &reply->rows, cells);
    }
    return true;
}

static bool read_result(SqlClient *client, SqlReply *reply, Arena *arena, Error *error) {
    JsonValue body = reply_json(&client->reply);
    JsonValue description = json_member(body, "resultSetMetaData");
    if (!read_columns(json_member(description, "rowType"), reply, arena) ||
        !read_rows(body, reply, arena))
        return fail_malformed(client, error);
    const char *handle = reply_string(body, "statementHandle", &client->scratch);
    int64_t row_count = reply_integer(description, "numRows", 0);
    size_t partition_count = 0;
    JsonCursor partitions = json_enter(json_member(description, "partitionInfo"));
    for (JsonMember partition; json_next(&partitions, &partition);)
        partition_count++;
    for (size_t i = 1; handle && i < partition_count; i++) {
        if (!fetch(client, handle, arena_printf(&client->scratch, "?partition=%zu", i), error))
            return false;
        if (!read_rows(reply_json(&client->reply), reply, arena))
            return fail_malformed(client, error);
    }
    return (int64_t)reply->rows.count >= row_count || fail_malformed(client, error);
}

/* The reply to several statements holds only their handles. */
static bool turn_to_last_statement(SqlClient *client, Error *error) {
    JsonCursor handles = json_enter(json_member(reply_json(&client->reply), "statementHandles"));
    const char *last = NULL;
    for (JsonMember handle; json_next(&handles, &handle) && handle.value.kind == JSON_KIND_STRING;)
        last = json_unquote_copy(handle.value, &client->scratch).data;
    return !last || fetch(client, last, "", error);
}

bool sql_client_run(SqlClient *client, const SqlRequest *request, SqlReply *reply, Arena *arena,
                    Error *error) {
    Arena *scratch = &client->scratch;
    *reply = (SqlReply){.code = ""};
    const char *query = arena_printf(scratch, "?requestId=%s", call_new_request_id(scratch));
    Call call = {
        .method = "POST", .url = url_of(client, NULL, query), .body = write_body(client, request)};
    bool ok = send_until_answered(client, call, arena_printf(scratch, "%s&retry=true", call.url),
                                  error) &&
              await_end(client, error) && check_success(client, reply, arena, error) &&
              turn_to_last_statement(client, error) && read_result(client, reply, arena, error);
    buffer_free(&client->reply.body);
    arena_free(scratch);
    return ok;
}

const char *sql_reply_cell(const SqlReply *reply, size_t row, const char *column) {
    for (size_t i = 0; i < reply->columns.count; i++) {
        if (text_is_ignoring_case(text_of(reply->columns.items[i].name), column))
            return reply->rows.items[row][i];
    }
    return NULL;
}

static void write_quoted(Buffer *out, const char *text, const char *doubled) {
    buffer_append_char(out, doubled[0]);
    for (; *text; text++) {
        if (strchr(doubled, *text))
            buffer_append_char(out, *text);
        buffer_append_char(out, *text);
    }
    buffer_append_char(out, doubled[0]);
}

void sql_client_write_name(Buffer *out, const char *name) {
    write_quoted(out, name, "\"");
}

void sql_client_write_string(Buffer *out, const char *string) {
    write_quoted(out, string, "'\\");
}
