/* The Snowpipe Streaming REST API: its paths, limits and error codes. */
#include "base/json_write.h"
#include "connector/config/names.h"
#include "connector/server/snowflake/streaming.h"

#include <microhttpd.h>

#define PREFIX "/v2/streaming/"
#define TOKEN_PATH "/oauth/token"
#define TELEMETRY_PATH "/telemetry/send/sessionless"
#define PIPE "databases/*/schemas/*/pipes/*"

enum { LONGEST_CHANNEL_NAME = 1024 };

/* docs/streaming.md describes each. The stars are the database, schema, pipe and channel. */
static const ApiRoute ROUTES[] = {
    {"GET", PREFIX "hostname", NEEDS_READ_TOKEN, 64 * KIB, API_TEXT, streaming_hostname},
    {"POST", TOKEN_PATH, NEEDS_NO_TOKEN, 64 * KIB, API_TEXT, streaming_token},
    {"PUT", PREFIX PIPE "/channels/*", NEEDS_FULL_TOKEN, 64 * KIB, API_JSON, streaming_open},
    {"DELETE", PREFIX PIPE "/channels/*", NEEDS_FULL_TOKEN, 64 * KIB, API_JSON, streaming_drop},
    {"POST", PREFIX "data/" PIPE "/channels/*/rows", NEEDS_FULL_TOKEN, 64 * MIB, API_JSON,
     streaming_append},
    {"POST", PREFIX PIPE ":bulk-channel-status", NEEDS_READ_TOKEN, MIB, API_JSON, streaming_status},
    {"POST", PREFIX PIPE ":pipe-info", NEEDS_FULL_TOKEN, 64 * KIB, API_JSON, streaming_pipe_info},
    {"POST", TELEMETRY_PATH, NEEDS_FULL_TOKEN, MIB, API_JSON, streaming_telemetry},
    {0},
};

static const struct {
    int status;
    const char *code;
} FAULTS[] = {
    [PIPE_FAULT_NO_PIPE] = {404, "ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"},
    [PIPE_FAULT_NO_TABLE] = {404, "ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED"},
    [PIPE_FAULT_NO_CHANNEL] = {409, "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED"},
    [PIPE_FAULT_PAUSED] = {503, "ERR_PIPE_PAUSED"},
    [PIPE_FAULT_INVALID] = {400, "ERR_PIPE_IN_INVALID_STATE"},
    [PIPE_FAULT_TOO_MANY_CHANNELS] = {400, "ERR_CHANNEL_LIMIT_EXCEEDED"},
    [PIPE_FAULT_STALE] = {400, "STALE_CONTINUATION_TOKEN_SEQUENCER"},
    [PIPE_FAULT_GAP] = {409, "ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP"},
    [PIPE_FAULT_UNCOMMITTED] = {409, "ERR_CHANNEL_HAS_UNCOMMITTED_DATA"},
    [PIPE_FAULT_BUSY] = {429, "ERR_GENERAL_EXCEPTION_RETRY_REQUEST"},
    [PIPE_FAULT_TOO_LARGE] = {413, "REQUEST_BODY_TOO_LARGE"},
};

static bool take_names(ApiCall *call, Error *error) {
    const Text *names = call->names;
    const char **parts[] = {&call->address.database, &call->address.schema, &call->address.pipe};
    for (size_t i = 0; i < COUNT_OF(parts) && names[i].data; i++)
        *parts[i] = arena_copy(&call->arena, names[i]).data;
    Text channel = names[COUNT_OF(parts)];
    if (channel.size > LONGEST_CHANNEL_NAME)
        return error_set(error, ERROR_USAGE, "a channel's name may have %d bytes",
                         LONGEST_CHANNEL_NAME);
    call->channel = names_upper(channel, &call->arena);
    return strcmp(call->channel, "ELASTIC") != 0 ||
           error_set(error, ERROR_USAGE,
                     "the ELASTIC channel is not supported; open a channel of another name");
}

/* Turning a request away now saves reading it only to find no room for its rows. */
static bool admit(ApiCall *call, Error *error) {
    return take_names(call, error) &&
           (call->route->handler != streaming_append ||
            appends_expect(&call->reservation, (size_t)call->head.content_length,
                           &call->address.fault, error));
}

static const char *code_of_status(int status) {
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "ERR_NOT_AUTHENTICATED";
    case MHD_HTTP_FORBIDDEN:
        return "ERR_NOT_AUTHORIZED";
    case MHD_HTTP_CONTENT_TOO_LARGE:
        return FAULTS[PIPE_FAULT_TOO_LARGE].code;
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return FAULTS[PIPE_FAULT_BUSY].code;
    default:
        return status < 500 ? "ERR_INVALID_REQUEST" : "ERR_GENERAL_EXCEPTION_RETRY_REQUEST";
    }
}

static void write_failure(ApiCall *call) {
    ErrorKind kind = call->error.kind;
    PipeFault fault = call->address.fault;
    if (!call->status && fault != PIPE_FAULT_OTHER)
        api_fail(call, FAULTS[fault].status, FAULTS[fault].code);
    if (!call->status && (kind == ERROR_USAGE || kind == ERROR_DATA))
        call->status = MHD_HTTP_BAD_REQUEST;
    if (!call->status)
        call->status = kind == ERROR_FATAL || kind == ERROR_SQL ? 500 : 503;
    if (!call->route && call->status == MHD_HTTP_NOT_FOUND && strstr(call->head.path, "/tables/"))
        error_format(&call->error, ERROR_USAGE,
                     "appending to a table without a channel is not supported; open a channel on "
                     "the pipe <TABLE>" DEFAULT_PIPE_SUFFIX);
    /* Snowflake's documents call it `code`, and its clients read `error_code`. */
    const char *code = call->failure_code ? call->failure_code : code_of_status(call->status);
    buffer_printf(&call->reply, "{\"code\":\"%s\",\"error_code\":\"%s\",\"message\":", code, code);
    json_write_string(&call->reply, text_of(call->error.message));
    buffer_append_string(&call->reply, "}\n");
}

static const char *const PREFIXES[] = {PREFIX, TOKEN_PATH, TELEMETRY_PATH, NULL};

const Protocol streaming_protocol = {
    .prefixes = PREFIXES,
    .routes = ROUTES,
    .authenticate = api_authenticate_bearer,
    .admit = admit,
    .write_failure = write_failure,
};
