#include "sink/clickhouse/client.h"

#include "base/clock.h"
#include "sink/remote/silence.h"

#include <zstd.h>

/* An error must come as the status, and a read must see every write that was acknowledged. */
#define COMMON_SETTINGS                                                                            \
    "wait_end_of_query=1&async_insert=0&select_sequential_consistency=1"                           \
    "&output_format_json_quote_64bit_integers=0&http_write_exception_in_output_format=0"

enum { SMALLEST_COMPRESSED = 4096, COMPRESSION_LEVEL = 1, QUOTED_REPLY_BYTES = 900 };

/* The codes that ClickHouse's own connector retries, a cancelled query, and a full disk. */
static const int PASSING_CODES[] = {3,   107, 159, 164, 202, 203, 209, 210, 241,
                                    242, 243, 252, 285, 319, 394, 425, 999};

/* A value that cannot be parsed or converted, or that fails a constraint or an expression. */
static const int DATA_CODES[] = {6,   25,  26,  27,  36,  38,  41,  44,  53,  69,
                                 70,  72,  117, 130, 131, 153, 190, 306, 321, 349,
                                 376, 395, 407, 441, 467, 469, 632, 675, 676, 691};

struct ChClient {
    const SinkTarget *target;
    const atomic_bool *is_cancelled;
    HttpClient *http;
    ZSTD_CCtx *compressor;
};

ChClient *ch_client_new(const SinkTarget *target, const atomic_bool *is_cancelled) {
    ChClient *client = memory_zeroed(sizeof *client);
    *client = (ChClient){target, is_cancelled, http_client_new(), ZSTD_createCCtx()};
    return client;
}

void ch_client_free(ChClient *client) {
    http_client_free(client->http);
    ZSTD_freeCCtx(client->compressor);
    free(client);
}

const SinkTarget *ch_target(const ChClient *client) {
    return client->target;
}

static bool is_among(int code, const int *codes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (codes[i] == code)
            return true;
    }
    return false;
}

/* Takes "Code: 27. DB::Exception: " off the text, as often as it is there. 0 if it is not. */
static int take_code(Text *text) {
    static const char sign[] = "Exception: ";
    int code = 0;
    while (text_starts_with(*text, "Code: ")) {
        const char *end = memmem(text->data, text->size, sign, strlen(sign));
        if (!end)
            break;
        code = (int)strtol(text->data + strlen("Code: "), NULL, 10);
        *text = text_from(*text, (size_t)(end - text->data) + strlen(sign));
    }
    return code;
}

static bool fail_with_reply(int status, const Buffer *reply, Error *error) {
    Text text = text_trim(buffer_text(reply));
    int code = take_code(&text);
    const char *version = memmem(text.data, text.size, " (version ", strlen(" (version "));
    if (version)
        text.size = (size_t)(version - text.data);
    text = text_prefix(text, QUOTED_REPLY_BYTES);
    if (code == 0) {
        bool may_pass = status >= 500 || status == 408 || status == 429;
        return error_set(error, may_pass ? ERROR_RETRY : ERROR_SQL,
                         "url.name answered with HTTP %d, and not as ClickHouse does: %.*s", status,
                         TEXT_ARGS(text));
    }
    ErrorKind kind = is_among(code, PASSING_CODES, COUNT_OF(PASSING_CODES)) ? ERROR_RETRY
                     : is_among(code, DATA_CODES, COUNT_OF(DATA_CODES))     ? ERROR_DATA
                                                                            : ERROR_SQL;
    return error_set(error, kind, "ClickHouse error %d: %.*s", code, TEXT_ARGS(text));
}

/* False leaves the body as it is. */
static bool compress_body(ChClient *client, Text *body, Arena *arena) {
    if (body->size < SMALLEST_COMPRESSED || !client->compressor)
        return false;
    size_t room = ZSTD_compressBound(body->size);
    char *packed = arena_bytes(arena, room);
    size_t size = ZSTD_compressCCtx(client->compressor, packed, room, body->data, body->size,
                                    COMPRESSION_LEVEL);
    if (!ZSTD_isError(size))
        *body = (Text){packed, size};
    return !ZSTD_isError(size);
}

static const char *url_of(const SinkTarget *target, const char *settings, Arena *arena) {
    Buffer url = {0};
    buffer_printf(&url, "%s/?" COMMON_SETTINGS "%s", target->url, settings ? settings : "");
    if (target->role) {
        buffer_append_string(&url, "&role=");
        http_escape(&url, target->role);
    }
    return buffer_finish(&url, arena);
}

static int64_t timeout_of(const SinkTarget *target, const ChRequest *request) {
    if (!request->deadline)
        return target->timeout;
    int64_t left = request->deadline - clock_steady();
    return left < 4 * target->timeout ? left : 4 * target->timeout;
}

static bool exchange(ChClient *client, const HttpRequest *request, int *status, Error *error) {
    if (request->timeout < MILLISECOND)
        return error_set(error, ERROR_RETRY, "the time for a request to ClickHouse ran out");
    silence_begin_request(client->target->silence);
    bool ok = http_client_send(client->http, request, status, error);
    silence_end_request(client->target->silence, ok);
    return ok || error_wrap(error, "no answer from ClickHouse: ");
}

bool ch_send(ChClient *client, const ChRequest *request, Error *error) {
    const SinkTarget *target = client->target;
    Arena arena = {0};
    Buffer own_reply = {0};
    Buffer *reply = request->reply ? request->reply : &own_reply;
    const char *headers[4] = {"Expect:",
                              arena_printf(&arena, "X-ClickHouse-User: %s", target->user)};
    HttpRequest http = {.method = "POST",
                        .url = url_of(target, request->settings, &arena),
                        .headers = headers,
                        .header_count = 2,
                        .body = request->statement,
                        .is_sent_once = request->is_sent_once,
                        .timeout = timeout_of(target, request),
                        .is_cancelled = client->is_cancelled,
                        .read = http_collect,
                        .context = reply};
    if (target->token)
        headers[http.header_count++] = arena_printf(&arena, "X-ClickHouse-Key: %s", target->token);
    if (compress_body(client, &http.body, &arena))
        headers[http.header_count++] = "Content-Encoding: zstd";

    int status = 0;
    bool ok = exchange(client, &http, &status, error) &&
              (status == 200 || fail_with_reply(status, reply, error));
    buffer_free(&own_reply);
    arena_free(&arena);
    return ok;
}

bool ch_execute(ChClient *client, Buffer *sql, Error *error) {
    bool ok = ch_send(client, &(ChRequest){.statement = buffer_text(sql)}, error);
    buffer_free(sql);
    return ok;
}

static json_t *read_rows(Text reply, Error *error) {
    json_t *rows = json_array();
    for (Text line; text_next_part(&reply, '\n', &line);) {
        if (line.size == 0)
            continue;
        json_t *row = json_loadb(line.data, line.size, JSON_ALLOW_NUL, NULL);
        json_array_append_new(rows, row);
        if (!json_is_object(row) || json_object_get(row, "exception")) {
            json_decref(rows);
            error_format(error, ERROR_SQL, "url.name did not answer as ClickHouse does: %.*s",
                         TEXT_ARGS(text_prefix(line, QUOTED_REPLY_BYTES)));
            return NULL;
        }
    }
    return rows;
}

json_t *ch_select(ChClient *client, Buffer *sql, Error *error) {
    Buffer reply = {0};
    buffer_append_string(sql, " FORMAT JSONEachRow");
    bool ok = ch_send(client, &(ChRequest){.statement = buffer_text(sql), .reply = &reply}, error);
    json_t *rows = ok ? read_rows(buffer_text(&reply), error) : NULL;
    buffer_free(&reply);
    buffer_free(sql);
    return rows;
}

const char *ch_text(const json_t *row, const char *name) {
    const char *text = json_string_value(json_object_get(row, name));
    return text ? text : "";
}

int64_t ch_number(const json_t *row, const char *name) {
    const json_t *cell = json_object_get(row, name);
    return json_is_string(cell) ? strtoll(json_string_value(cell), NULL, 10)
                                : json_integer_value(cell);
}

static void write_quoted(Buffer *sql, const char *before, const char *text, char quote) {
    buffer_append_string(sql, before);
    buffer_append_char(sql, quote);
    for (; *text; text++) {
        if (*text == quote || *text == '\\' || (unsigned char)*text < ' ')
            buffer_printf(sql, "\\x%02X", (unsigned char)*text);
        else
            buffer_append_char(sql, *text);
    }
    buffer_append_char(sql, quote);
}

void ch_write_string(Buffer *sql, const char *before, const char *text) {
    write_quoted(sql, before, text, '\'');
}

void ch_write_name(Buffer *sql, const char *before, const char *name) {
    write_quoted(sql, before, name, '`');
}

void ch_write_table(const ChClient *client, Buffer *sql, const char *before, const char *name) {
    ch_write_name(sql, before, client->target->database);
    ch_write_name(sql, ".", name);
}
