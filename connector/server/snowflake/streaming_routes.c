/* The handlers of the streaming API. */
#include "base/clock.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "connector/config/names.h"
#include "connector/server/secret.h"
#include "connector/server/snowflake/streaming.h"

#include <inttypes.h>
#include <microhttpd.h>

#define JWT_GRANT "urn:ietf:params:oauth:grant-type:jwt-bearer"

enum { LONGEST_OFFSET_TOKEN = 16 * KIB };

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

static json_t *json_body(const ApiCall *call, Error *error) {
    return call_json_body(
        &(Call){.request = &(Request){.body = text_trim(buffer_text(&call->body))}}, error);
}

/* ---- Signing in ---- */

/* The same server takes the rows, so it is whatever the client has just reached. */
bool streaming_hostname(ApiCall *call, Error *error) {
    const char *header = api_header(call, MHD_HTTP_HEADER_HOST);
    if (!header)
        return refuse(error, "the request has no Host header");
    Text host = text_of(header);
    const char *colon = strrchr(host.data, ':');
    /* The SDK adds the port itself. */
    if (streaming_is_sdk(call) && colon && !strchr(colon, ']'))
        host.size = (size_t)(colon - host.data);
    buffer_append(&call->reply, host);
    return true;
}

static const char *form_field(ApiCall *call, const char *name) {
    Text rest = text_trim(buffer_text(&call->body));
    Text key;
    for (Text pair; text_next_part(&rest, '&', &pair);) {
        if (!text_next_part(&pair, '=', &key) || !text_is(key, name) || !pair.data)
            continue;
        char *value = (char *)arena_copy(&call->arena, pair).data;
        MHD_http_unescape(value);
        return value;
    }
    return api_parameter(call, name);
}

bool streaming_token(ApiCall *call, Error *error) {
    const char *assertion = form_field(call, "assertion");
    Text credential = assertion ? text_of(assertion) : call->head.credential;
    if (call->head.granted == NEEDS_READ_TOKEN) {
        error_format(error, ERROR_USAGE, "the read token may only query and watch");
        return api_fail(call, MHD_HTTP_FORBIDDEN, "ERR_NOT_AUTHORIZED");
    }
    if (!secret_matches(call->head.server_token, credential) &&
        !(sign_in(&call->authority, credential, &call->identity, error) &&
          (!call->identity.is_scoped || refuse(error, "a scoped token cannot renew itself"))))
        return api_fail(call, MHD_HTTP_UNAUTHORIZED, "ERR_NOT_AUTHENTICATED");
    const char *grant = form_field(call, "grant_type");
    if (!grant || strcmp(grant, JWT_GRANT) != 0)
        return refuse(error, "the grant_type must be " JWT_GRANT);
    buffer_append_string(&call->reply, sign_in_scoped_token(&call->authority, &call->identity));
    return true;
}

/* ---- Channels ---- */

static const char *continuation_text(Continuation continuation, Arena *arena) {
    return arena_printf(arena, "%" PRId64 "_%" PRId64, continuation.epoch, continuation.next);
}

static json_t *time_text(int64_t wall) {
    if (!wall)
        return json_null();
    return json_sprintf("%s.%03dZ", clock_format(wall, "%FT%T").text,
                        (int)(wall % SECOND / MILLISECOND));
}

static json_t *describe_channel(const ApiCall *call, const Token *token) {
    const PipeAddress *address = &call->address;
    int64_t latency = appends_latency(call->head.service->appends);
    /* clang-format off */
    return json_pack("{ss ss ss ss ss ss? sI sI sI sI sI ss? ss? so so sI}",
        "database_name", address->database,
        "schema_name", address->schema,
        "pipe_name", address->pipe,
        "channel_name", token->topic,
        "channel_status_code", "SUCCESS",
        "last_committed_offset_token", token->offset_token,
        "created_on_ms", (json_int_t)(token->created_at / MILLISECOND),
        "rows_inserted", (json_int_t)token->rows_inserted,
        "rows_parsed", (json_int_t)token->rows_inserted + token->dead_letters,
        "rows_error_count", (json_int_t)token->dead_letters,
        "rows_errors", (json_int_t)token->dead_letters,
        "last_error_offset_upper_bound", token->last_error_token,
        "last_error_message", token->last_error,
        "last_error_timestamp", time_text(token->last_error_at),
        "last_error_timestamp_ms",
            token->last_error ? json_integer(token->last_error_at / MILLISECOND) : json_null(),
        "snowflake_avg_processing_latency_ms", (json_int_t)(latency / MILLISECOND));
    /* clang-format on */
}

static bool check_offset_token(const char *token, Error *error) {
    return !token || (strlen(token) <= LONGEST_OFFSET_TOKEN && utf8_is_valid(text_of(token))) ||
           refuse(error, "an offset token must be UTF-8, of at most %d bytes",
                  LONGEST_OFFSET_TOKEN);
}

static bool check_uncommitted(ApiCall *call, const json_t *body, Error *error) {
    static const char key[] = "fail_on_uncommitted_rows";
    const json_t *flag = json_object_get(body, key);
    const char *in_query = api_parameter(call, key);
    if (flag && !json_is_boolean(flag) && !json_is_null(flag))
        return refuse(error, "%s must be true or false", key);
    if (!json_is_true(flag) && !(in_query && text_is_ignoring_case(text_of(in_query), "true")))
        return true;
    const Service *service = call->head.service;
    PipeAddress address = call->address;
    Token token;
    if (!engine_find_pipe(service->engine, &address, PIPE_TO_WATCH, &call->arena, error) ||
        !engine_get_pipe_channel(service->engine, &address, call->channel, &token, &call->arena,
                                 error) ||
        !appends_are_pending(service->appends, &token))
        return true;
    call->address.fault = PIPE_FAULT_UNCOMMITTED;
    return error_set(error, ERROR_CONFLICT, "an append to the channel %s is being committed",
                     call->channel);
}

bool streaming_open(ApiCall *call, Error *error) {
    json_t *body = json_body(call, error);
    const json_t *offset = json_object_get(body, "offset_token");
    Token token;
    bool ok = body &&
              (!offset || json_is_null(offset) || json_is_string(offset) ||
               refuse(error, "offset_token must be a string")) &&
              check_offset_token(json_string_value(offset), error) &&
              check_uncommitted(call, body, error) &&
              engine_open_pipe_channel(call->head.service->engine, &call->address, call->channel,
                                       json_string_value(offset), &token, &call->arena, error) &&
              api_reply_json(call,
                             json_pack("{ss so}", "next_continuation_token",
                                       continuation_text((Continuation){token.epoch, token.next},
                                                         &call->arena),
                                       "channel_status", describe_channel(call, &token)),
                             error);
    json_decref(body);
    return ok;
}

bool streaming_drop(ApiCall *call, Error *error) {
    json_t *body = json_body(call, error);
    Token token;
    bool ok =
        body && check_uncommitted(call, body, error) &&
        engine_drop_pipe_channel(call->head.service->engine, &call->address, call->channel, &token,
                                 &call->arena, error) &&
        api_reply_json(call, json_pack("{ss?}", "last_committed_offset_token", token.offset_token),
                       error);
    json_decref(body);
    return ok;
}

bool streaming_status(ApiCall *call, Error *error) {
    Engine *engine = call->head.service->engine;
    json_t *body = json_body(call, error);
    const json_t *names = json_object_get(body, "channel_names");
    json_t *statuses = json_object();
    bool ok =
        body &&
        (json_is_array(names) || refuse(error, "channel_names must be an array of strings")) &&
        engine_find_pipe(engine, &call->address, PIPE_TO_WATCH, &call->arena, error);
    for (size_t i = 0; ok && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        ok = name || refuse(error, "channel_names must be an array of strings");
        PipeAddress address = call->address;
        Token token;
        Error unknown;
        /* The SDK looks for its own spelling of the name. */
        if (name &&
            engine_get_pipe_channel(engine, &address, names_upper(text_of(name), &call->arena),
                                    &token, &call->arena, &unknown))
            json_object_set_new(statuses, streaming_is_sdk(call) ? name : token.topic,
                                describe_channel(call, &token));
    }
    ok = ok && api_reply_json(call, json_pack("{sO}", "channel_statuses", statuses), error);
    json_decref(statuses);
    json_decref(body);
    return ok;
}

/* ---- Appending ---- */

static bool read_continuation(const ApiCall *call, Continuation *continuation, Error *error) {
    const char *token = api_parameter(call, "continuationToken");
    Text rest = text_of(token ? token : "");
    Text epoch;
    return (text_next_part(&rest, '_', &epoch) && text_to_int64(epoch, &continuation->epoch) &&
            text_to_int64(rest, &continuation->next)) ||
           refuse(error, "continuationToken must be the next_continuation_token of the last open "
                         "or append");
}

/* An offset token that went unnoticed would make the client send these rows again one day. */
static bool read_offset_token(const ApiCall *call, const char **token, Error *error) {
    static const char *const names[] = {"startOffsetToken", "offsetToken", "endOffsetToken"};
    for (size_t i = 0; i < call->parameters.count; i++) {
        const char *name = call->parameters.items[i].name;
        bool is_known = !strcasestr(name, "offset");
        for (size_t j = 0; j < COUNT_OF(names); j++)
            is_known |= strcmp(name, names[j]) == 0;
        if (!is_known)
            return refuse(error, "the parameter for the offset token is endOffsetToken");
    }
    *token = api_parameter(call, "endOffsetToken");
    if (!*token)
        *token = api_parameter(call, "offsetToken");
    return (*token || !api_parameter(call, "startOffsetToken") ||
            refuse(error, "startOffsetToken needs an endOffsetToken, which is the one stored")) &&
           check_offset_token(*token, error);
}

/* Otherwise every line of such a body would become a dead letter. */
static bool check_encoding(Text body, Error *error) {
    if (text_starts_with(body, "\x1F\x8B") || text_starts_with(body, "\x28\xB5\x2F\xFD"))
        return refuse(error, "the body is compressed; name the method in Content-Encoding");
    if (text_starts_with(body, "\xFF\xFE") || text_starts_with(body, "\xFE\xFF"))
        return refuse(error, "the body is UTF-16, and must be UTF-8");
    return true;
}

bool streaming_append(ApiCall *call, Error *error) {
    Append append = {.address = &call->address,
                     .channel = call->channel,
                     .lines = buffer_text(&call->body),
                     .reservation = &call->reservation,
                     .arena = &call->arena};
    if (!read_continuation(call, &append.continuation, error) ||
        !read_offset_token(call, &append.offset_token, error) ||
        !check_encoding(append.lines, error) ||
        !appends_commit(call->head.service->appends, &append, error))
        return false;
    Buffer *reply = &call->reply;
    buffer_printf(reply,
                  "{\"next_continuation_token\":\"%s\",\"rows_inserted\":%zu,"
                  "\"rejected_rows\":[",
                  continuation_text(append.continuation, &call->arena),
                  append.row_count - append.rejections.count);
    for (size_t i = 0; i < append.rejections.count; i++) {
        const Rejection *rejection = &append.rejections.items[i];
        buffer_printf(reply, "%s{\"index\":%zu,\"cause\":", i ? "," : "", rejection->index);
        json_write_string(reply, text_of(rejection->cause));
        buffer_append_char(reply, '}');
    }
    buffer_append_string(reply, "]}\n");
    return true;
}
