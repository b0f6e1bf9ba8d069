#include "base/utf8.h"
#include "connector/server/body_memory.h"
#include "connector/server/snowflake/protocol.h"

#include <microhttpd.h>

/* The first with a prefix of the path answers. */
static const Protocol *const PROTOCOLS[] = {&streaming_protocol, &sql_api_protocol,
                                            &driver_protocol};

const ApiRoute *api_route_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(PROTOCOLS); i++)
        for (const ApiRoute *route = PROTOCOLS[i]->routes; route->method; route++)
            if (index-- == 0)
                return route;
    return NULL;
}

static const Protocol *find_protocol(const char *path) {
    for (size_t i = 0; i < COUNT_OF(PROTOCOLS); i++)
        for (const char *const *prefix = PROTOCOLS[i]->prefixes; *prefix; prefix++)
            if (text_starts_with(text_of(path), *prefix))
                return PROTOCOLS[i];
    return NULL;
}

bool api_serves(const char *path) {
    return find_protocol(path) != NULL;
}

/* ---- For handlers ---- */

const char *api_header(const ApiCall *call, const char *name) {
    return call->head.header(call->head.context, name);
}

const char *api_parameter(const ApiCall *call, const char *name) {
    for (size_t i = 0; i < call->parameters.count; i++)
        if (strcmp(call->parameters.items[i].name, name) == 0)
            return call->parameters.items[i].value;
    return NULL;
}

Conversations *api_conversations(const ApiCall *call) {
    return call->head.service->conversations;
}

Jobs *api_jobs(const ApiCall *call) {
    return conversations_jobs(api_conversations(call));
}

SessionAccess api_access(const ApiCall *call) {
    return call->head.granted == NEEDS_FULL_TOKEN ? ACCESS_FULL : ACCESS_READ_ONLY;
}

int64_t api_patience(const ApiCall *call) {
    return call->head.service->config->http_statement_wait;
}

bool api_authenticate_bearer(ApiCall *call, Error *error) {
    if (call->head.granted != NEEDS_NO_TOKEN)
        return true;
    if (!sign_in(&call->authority, call->head.credential, &call->identity, error))
        return api_fail(call, MHD_HTTP_UNAUTHORIZED, NULL);
    call->head.granted = NEEDS_FULL_TOKEN;
    return true;
}

bool api_fail(ApiCall *call, int status, const char *code) {
    call->status = status;
    call->failure_code = code;
    return false;
}

bool api_reply_json(ApiCall *call, json_t *value, Error *error) {
    Call plain = {.reply = call->reply};
    bool ok = call_reply_json(&plain, value, error);
    call->reply = plain.reply;
    return ok;
}

/* ---- The head ---- */

/* It gives its memory back at once. */
static void note_failure(ApiCall *call) {
    call->has_failed = true;
    buffer_free(&call->body);
    reservation_lower(&call->reservation, 0);
}

bool api_has_failed(const ApiCall *call) {
    return call->has_failed;
}

bool api_is_signed_in(const ApiCall *call) {
    return call->is_signed_in;
}

/* A star takes one or more characters, up to the words after it; the last, up to their end. */
static bool match_path(const char *pattern, const char *path, Text *names) {
    size_t size = strcspn(pattern, "*");
    if (strncmp(pattern, path, size) != 0 || !pattern[size])
        return strcmp(pattern, path) == 0 && !pattern[size];
    pattern += size + 1;
    path += size;
    size_t words = strcspn(pattern, "*");
    size_t left = strlen(path);
    if (left <= words)
        return false;
    const char *end =
        pattern[words] ? memmem(path + 1, left - 1, pattern, words) : path + left - words;
    if (!end)
        return false;
    *names = (Text){path, (size_t)(end - path)};
    return match_path(pattern, end, names + 1);
}

/* Whether any route has the path, whatever its method. */
static bool find_route(ApiCall *call) {
    bool knows_path = false;
    for (const ApiRoute *route = call->protocol->routes; route->method && !call->route; route++) {
        memset(call->names, 0, sizeof call->names);
        if (!match_path(route->pattern, call->head.path, call->names))
            continue;
        knows_path = true;
        if (strcmp(route->method, call->head.method) == 0)
            call->route = route;
    }
    return knows_path;
}

static bool make_room(ApiCall *call, size_t body_size, size_t memory) {
    size_t limit = call->route->largest_body;
    if (body_size > limit)
        return api_refuse(call, MHD_HTTP_CONTENT_TOO_LARGE,
                          "the body is past the limit of %zu %s, which holds after decompression",
                          limit >= MIB ? limit / MIB : limit / KIB, limit >= MIB ? "MiB" : "KiB");
    return body_memory_reserve(&call->reservation, memory, &call->error) ||
           api_fail(call,
                    call->error.kind == ERROR_RETRY ? MHD_HTTP_TOO_MANY_REQUESTS
                                                    : MHD_HTTP_CONTENT_TOO_LARGE,
                    NULL);
}

/* A stranger is not told which routes there are. */
static bool admit(ApiCall *call) {
    const Protocol *protocol = call->protocol;
    bool knows_path = find_route(call);
    if (!call->route || call->route->needs != NEEDS_NO_TOKEN) {
        call->is_signed_in = protocol->authenticate(call, &call->error);
        if (!call->is_signed_in)
            return false;
    }
    if (!utf8_is_valid(text_of(call->head.path)))
        return api_refuse(call, MHD_HTTP_BAD_REQUEST, "the path is not valid UTF-8");
    if (!knows_path)
        return api_refuse(call, MHD_HTTP_NOT_FOUND, "there is no such route");
    if (!call->route)
        return api_refuse(call, MHD_HTTP_METHOD_NOT_ALLOWED, "the route does not take this method");
    if (call->head.granted < call->route->needs)
        return api_refuse(call, MHD_HTTP_FORBIDDEN, "the read token may only query and watch");
    if (!encoding_read(api_header(call, MHD_HTTP_HEADER_CONTENT_ENCODING), &call->encoding))
        return api_refuse(call, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                          "this Content-Encoding is not supported; gzip and zstd are");
    return make_room(call, (size_t)call->head.content_length, 0) &&
           (!protocol->admit || protocol->admit(call, &call->error));
}

ApiCall *api_begin(const ApiHead *head) {
    ApiCall *call = memory_zeroed(sizeof *call);
    call->head = *head;
    call->protocol = find_protocol(head->path);
    call->authority = (Authority){head->service->engine, head->server_token, &call->arena};
    call->reservation.budget = head->service->request_budget;
    if (!admit(call))
        note_failure(call);
    return call;
}

void api_add_parameter(ApiCall *call, Parameter parameter) {
    ARENA_PUSH(&call->arena, &call->parameters, parameter);
}

/* ---- The body, and the reply ---- */

void api_add_body(ApiCall *call, Text piece) {
    if (call->has_failed)
        return;
    size_t size = call->body.size + piece.size;
    if (make_room(call, size, size))
        buffer_append(&call->body, piece);
    else
        note_failure(call);
}

/* zstd keeps a window on what it has written, which is at most as large. */
static bool guard_inflation(void *context, size_t size, Error *error) {
    (void)error;
    ApiCall *call = context;
    return make_room(call, size,
                     call->body.size + size * (call->encoding == ENCODING_ZSTD ? 2 : 1));
}

static bool decompress(ApiCall *call) {
    if (call->encoding == ENCODING_IDENTITY || call->body.size == 0)
        return true;
    Buffer plain = {0};
    bool ok = inflate_body(call->encoding, buffer_text(&call->body), &plain, guard_inflation, call,
                           &call->error);
    buffer_free(&call->body);
    call->body = plain;
    return ok;
}

ApiReply api_answer(ApiCall *call) {
    if (!call->has_failed && decompress(call) && call->route->handler(call, &call->error))
        return (ApiReply){call->status ? call->status : MHD_HTTP_OK, call->route->content_type,
                          call->reply_encoding, call->reply_link, buffer_text(&call->reply)};
    note_failure(call);
    buffer_truncate(&call->reply, 0);
    call->protocol->write_failure(call);
    return (ApiReply){
        .status = call->status, .content_type = API_JSON, .body = buffer_text(&call->reply)};
}

void api_end(ApiCall *call) {
    buffer_free(&call->body);
    buffer_free(&call->reply);
    arena_free(&call->arena);
    reservation_lower(&call->reservation, 0);
    free(call);
}
