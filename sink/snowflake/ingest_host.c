#include "sink/snowflake/ingest_host.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/json_read.h"
#include "sink/remote/silence.h"

/* Half of the shortest lifetime that has been reported. */
#define TOKEN_RENEWAL_PERIOD (5 * MINUTE)

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void ingest_host_free(IngestHost *host) {
    free(host->name);
    free(host->url);
    free(host->scoped_token);
    buffer_free(&host->reply.body);
    buffer_free(&host->form);
}

/* A programmatic access token works on the ingest host as it is. */
static bool needs_scoped_token(const IngestHost *host) {
    return account_target(host->account)->private_key;
}

bool ingest_host_is_ready(const IngestHost *host) {
    return host->url && (host->scoped_token || !needs_scoped_token(host));
}

static void back_off(IngestHost *host) {
    host->due_time = clock_steady() + call_backoff(++host->failures);
}

static bool start_request(IngestHost *host, const HttpRequest *request, Error *error) {
    if (!http_pool_start(host->pool, request, error))
        return false;
    silence_begin_request(account_target(host->account)->silence);
    return true;
}

int64_t ingest_host_advance(IngestHost *host) {
    if (host->is_asking || clock_steady() < host->due_time)
        return host->is_asking ? INT64_MAX : host->due_time;
    Arena arena = {0};
    const char *base = account_target(host->account)->url;
    Call call = {.method = "GET",
                 .url = arena_printf(&arena, "%s/v2/streaming/hostname", base),
                 .timeout = account_target(host->account)->timeout};
    if (host->url) {
        buffer_truncate(&host->form, 0);
        buffer_append_string(&host->form,
                             "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&scope=");
        http_escape(&host->form, host->name);
        call.method = "POST";
        call.url = arena_printf(&arena, "%s/oauth/token", base);
        call.content_type = "application/x-www-form-urlencoded";
        call.body = buffer_text(&host->form);
    }
    if (account_sign_in(host->account, &call.credential, &arena, &host->failure)) {
        HttpRequest request = call_request(&call, &host->reply, &arena);
        host->is_asking = start_request(host, &request, &host->failure);
    }
    arena_free(&arena);
    if (host->is_asking)
        return INT64_MAX;
    back_off(host);
    return host->due_time;
}

/* The documents promise an object with this member, and the service sends the bare text. */
static const char *read_either_form(const Reply *reply, const char *key, Arena *arena) {
    JsonValue body = reply_json(reply);
    if (body.kind == JSON_KIND_OBJECT)
        return reply_string(body, key, arena);
    if (body.kind == JSON_KIND_STRING)
        return json_unquote_copy(body, arena).data;
    return arena_copy(arena, text_trim(buffer_text(&reply->body))).data;
}

const char *ingest_host_url(const char *account_url, const char *name, Arena *arena) {
    if (!name || !*name || name[strspn(name, ALPHANUMERICS "-_.:[]")])
        return NULL;
    const char *own = strstr(account_url, "://") + strlen("://");
    /* A Penstock server names itself, and the way to it may have a path or an underscore. */
    if (text_is_ignoring_case((Text){own, strcspn(own, "/")}, name))
        return account_url;
    /* Snowflake's certificates cover only the spelling with dashes. */
    Buffer url = {0};
    buffer_append(&url, (Text){account_url, (size_t)(own - account_url)});
    for (; *name; name++)
        buffer_append_char(&url, (char)(*name == '_' ? '-' : *name));
    return buffer_finish(&url, arena);
}

static bool take_name(IngestHost *host, Arena *arena) {
    const char *name = read_either_form(&host->reply, "hostname", arena);
    const char *url = ingest_host_url(account_target(host->account)->url, name, arena);
    if (!url)
        return false;
    const char *authority = strstr(url, "://") + strlen("://");
    memory_replace_string(&host->url, url);
    memory_replace_string(&host->name,
                          arena_copy(arena, (Text){authority, strcspn(authority, "/")}).data);
    host->due_time = needs_scoped_token(host) ? 0 : INT64_MAX;
    return true;
}

/* A token that is a JWT says when it ends, and may do so sooner than we expect. */
static int64_t renewal_period(const char *token) {
    Reply claims = {0};
    const char *dot = strchr(token, '.');
    Text encoded = dot ? (Text){dot + 1, strcspn(dot + 1, ".")} : text_of("");
    int64_t expiry =
        base64url_decode(encoded, &claims.body) ? reply_integer(reply_json(&claims), "exp", 0) : 0;
    buffer_free(&claims.body);
    int64_t now = clock_wall() / SECOND;
    bool is_sooner = expiry > now && expiry - now < 2 * TOKEN_RENEWAL_PERIOD / SECOND;
    return is_sooner ? (expiry - now) * SECOND / 2 : TOKEN_RENEWAL_PERIOD;
}

static bool take_token(IngestHost *host, Arena *arena) {
    const char *token = read_either_form(&host->reply, "token", arena);
    if (!token)
        token = read_either_form(&host->reply, "access_token", arena);
    if (!token || !*token || token[strspn(token, ALPHANUMERICS "-_.:~+/=")])
        return false;
    memory_replace_string(&host->scoped_token, token);
    host->generation++;
    host->due_time = clock_steady() + renewal_period(token);
    return true;
}

static bool take_reply(IngestHost *host, const HttpOutcome *outcome, Arena *arena, Error *error) {
    const char *url = account_target(host->account)->url;
    const char *wanted = host->url ? "a scoped token" : "its ingest host";
    host->reply.status = outcome->status;
    if (outcome->status == 0)
        return error_set(error, ERROR_RETRY, "cannot reach %s: %s", url, outcome->error.message);
    if (outcome->status == HTTP_OK) {
        return (host->url ? take_token(host, arena) : take_name(host, arena)) ||
               error_set(error, ERROR_USAGE, "%s does not answer with %s", url, wanted);
    }
    bool is_refusal = outcome->status == 401 || outcome->status == 403;
    return error_set(error, reply_is_passing(&host->reply) ? ERROR_RETRY : ERROR_USAGE,
                     "%s does not give %s (%s)%s%s", url, wanted,
                     reply_fault(&host->reply, arena).summary, is_refusal ? "; " : "",
                     is_refusal ? account_sign_in_advice(host->account) : "");
}

void ingest_host_take_outcome(IngestHost *host, const HttpOutcome *outcome) {
    Arena arena = {0};
    host->is_asking = false;
    if (take_reply(host, outcome, &arena, &host->failure)) {
        host->failure.kind = ERROR_NONE;
        host->failures = 0;
    } else {
        back_off(host);
    }
    arena_free(&arena);
}

bool ingest_host_start(IngestHost *host, IngestCall *slot, Call call, Error *error) {
    Arena arena = {0};
    call.url = arena_printf(&arena, "%s%s", host->url, call.url);
    call.credential = (Credential){host->scoped_token, NULL};
    if (needs_scoped_token(host) ||
        account_sign_in(host->account, &call.credential, &arena, error)) {
        HttpRequest request = call_request(&call, &slot->reply, &arena);
        slot->is_in_flight = start_request(host, &request, error);
        slot->generation = host->generation;
    }
    arena_free(&arena);
    return slot->is_in_flight;
}

/* Many calls fail at once for one token, and only the first of them should cost a new one. */
static void drop_token(IngestHost *host, const IngestCall *slot) {
    if (slot->generation != host->generation || !host->scoped_token)
        return;
    memory_replace_string(&host->scoped_token, NULL);
    host->due_time = 0;
}

static void drop_host(IngestHost *host, const IngestCall *slot) {
    /* The reply that is on its way would be taken for the other kind. The next 410 gets here. */
    if (slot->generation != host->generation || host->is_asking)
        return;
    memory_replace_string(&host->scoped_token, NULL);
    memory_replace_string(&host->url, NULL);
    host->generation++;
    host->due_time = 0;
}

Verdict verdict_of_code(const char *code, Verdict otherwise) {
    static const struct {
        const char *prefix;
        Verdict verdict;
    } verdicts[] = {
        {"STALE_CONTINUATION_TOKEN_SEQUENCER", VERDICT_STALE},
        {"ERR_CHANNEL_MUST_BE_REOPENED", VERDICT_REOPEN},
        {"ERR_CHANNEL_HAS_INVALID_", VERDICT_REOPEN},
        {"ERR_CHANNEL_DOES_NOT_EXIST", VERDICT_REOPEN},
        {"STALE_PIPE_CACHE", VERDICT_REOPEN},
        {"ERR_CHANNEL_HAS_UNCOMMITTED_DATA", VERDICT_REOPEN},
        {"ERR_OPEN_CHANNEL_IN_PROGRESS", VERDICT_REOPEN},
        {"ERR_PIPE_DOES_NOT_EXIST", VERDICT_OPERATOR},
        {"ERR_TABLE_DOES_NOT_EXIST", VERDICT_OPERATOR},
        {"ERR_CHANNEL_SCHEMA_EVOLUTION_", VERDICT_OPERATOR},
        {"REQUEST_BODY_TOO_LARGE", VERDICT_SPLIT},
        {"ERR_GENERAL_EXCEPTION_RETRY_REQUEST", VERDICT_RETRY},
    };
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        if (text_starts_with(text_of(code), verdicts[i].prefix))
            return verdicts[i].verdict;
    }
    return otherwise;
}

static Verdict verdict_of_refusal(IngestHost *host, const IngestCall *slot, const char *code) {
    switch (slot->reply.status) {
    case 401:
    case 403:
        drop_token(host, slot);
        return VERDICT_RETRY;
    case 409:
        return verdict_of_code(code, VERDICT_REOPEN);
    case 410:
        drop_host(host, slot);
        return VERDICT_REOPEN;
    case 413:
        return VERDICT_SPLIT;
    default:
        return verdict_of_code(code,
                               reply_is_passing(&slot->reply) ? VERDICT_RETRY : VERDICT_OPERATOR);
    }
}

Verdict ingest_host_judge(IngestHost *host, IngestCall *slot, const HttpOutcome *outcome,
                          Error *cause) {
    slot->is_in_flight = false;
    slot->reply.status = outcome->status;
    if (outcome->status == HTTP_OK)
        return VERDICT_DONE;
    if (outcome->status == 0) {
        error_format(cause, ERROR_RETRY, "no reply: %s", outcome->error.message);
        return VERDICT_DOUBT;
    }
    Arena arena = {0};
    ReplyFault fault = reply_fault(&slot->reply, &arena);
    error_format(cause, ERROR_RETRY, "%s", fault.summary);
    Verdict verdict = verdict_of_refusal(host, slot, fault.code);
    arena_free(&arena);
    return verdict;
}

void ingest_host_write_pipe(const IngestHost *host, const char *pipe, Buffer *path) {
    const SinkTarget *target = account_target(host->account);
    buffer_append_string(path, "databases/");
    http_escape(path, target->database);
    buffer_append_string(path, "/schemas/");
    http_escape(path, target->schema);
    buffer_append_string(path, "/pipes/");
    http_escape(path, pipe);
}
