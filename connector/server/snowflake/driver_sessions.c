/*
 * The protocol of Snowflake's drivers: its routes, its envelope, and a session from login to
 * logout. Drivers act on a code in the envelope, so most failures have the status 200.
 */
#include "base/clock.h"
#include "base/json_read.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "base/version.h"
#include "connector/server/secret.h"
#include "connector/server/snowflake/driver.h"
#include "connector/server/snowflake/execution.h"

#include <inttypes.h>
#include <microhttpd.h>

#define CODE_WRONG_PASSWORD "390100"
#define CODE_WRONG_TOKEN "390104"
#define CODE_SESSION_GONE "390111"
#define CODE_MUST_RENEW "390112"
#define CODE_WRONG_JWT "390144"

/* ---- The envelope ---- */

void driver_reply_begin(ApiCall *call, bool is_success, const char *code, const char *message) {
    Buffer *out = &call->reply;
    buffer_printf(out, "{\"success\":%s,\"code\":", is_success ? "true" : "false");
    buffer_printf(out, code ? "\"%s\"" : "%s", code ? code : "null");
    json_write_key(out, "message");
    cell_write_string(out, message);
    json_write_key(out, "data");
}

void driver_reply_end(ApiCall *call) {
    buffer_append_string(&call->reply, "}\n");
}

bool driver_reply_done(ApiCall *call) {
    driver_reply_begin(call, true, NULL, NULL);
    buffer_append_string(&call->reply, "null");
    driver_reply_end(call);
    return true;
}

/* A driver would send the request again on most statuses, and show none of the message. */
static void write_failure(ApiCall *call) {
    SqlCode code = sql_code_of(&call->error);
    if (call->failure_code)
        code = (SqlCode){call->failure_code, "08001"};
    if (!call->status)
        call->status = MHD_HTTP_OK;
    driver_reply_begin(call, false, code.code, call->error.message);
    buffer_printf(&call->reply, "{\"sqlState\":\"%s\",\"errorCode\":\"%s\"}", code.sql_state,
                  code.code);
    driver_reply_end(call);
}

/* ---- Tickets ---- */

/* Tickets die with the process, as its sessions and results do. */
static Authority ticket_authority(ApiCall *call) {
    Authority authority = call->authority;
    authority.secret = conversations_secret(api_conversations(call));
    return authority;
}

static int64_t session_ticket_lifetime(const ApiCall *call) {
    int64_t share = call->head.service->config->http_session_timeout / 4;
    return share < HOUR ? share : HOUR;
}

const char *driver_ticket(ApiCall *call, TicketKind kind, const char *subject) {
    Authority authority = ticket_authority(call);
    Ticket ticket = {kind, subject, api_access(call), call->identity,
                     kind == TICKET_SESSION ? clock_wall() + session_ticket_lifetime(call) : 0};
    return sign_in_write_ticket(&authority, &ticket);
}

/* From: Snowflake Token="..." */
static Text offered_ticket(const ApiCall *call) {
    const char *header = api_header(call, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *start =
        header && text_starts_with(text_of(header), "Snowflake ") ? strchr(header, '"') : NULL;
    return start ? (Text){start + 1, strcspn(start + 1, "\"")} : text_of("");
}

static ApiHandler renew;

static TicketKind ticket_wanted(const ApiRoute *route) {
    if (route && route->handler == driver_chunk)
        return TICKET_RESULT;
    return route && route->handler == renew ? TICKET_MASTER : TICKET_SESSION;
}

static bool authenticate(ApiCall *call, Error *error) {
    Authority authority = ticket_authority(call);
    Ticket *ticket = &call->ticket;
    TicketKind wanted = ticket_wanted(call->route);
    TicketCheck check = sign_in_read_ticket(&authority, offered_ticket(call), ticket);
    if (check == TICKET_MALFORMED ||
        (check == TICKET_VALID ? ticket->kind != wanted : wanted == TICKET_RESULT)) {
        error_format(error, ERROR_USAGE, "the session token is missing or wrong; log in first");
        return api_fail(call, MHD_HTTP_UNAUTHORIZED, CODE_WRONG_TOKEN);
    }
    if (check == TICKET_VOID || (wanted != TICKET_RESULT &&
                                 !conversation_touch(api_conversations(call), ticket->subject))) {
        error_format(
            error, ERROR_USAGE,
            "Session no longer exists. It was closed or idle past http.session.timeout, the "
            "server restarted, or the user lost its key. Any open transaction was rolled "
            "back; log in again.");
        return api_fail(call, MHD_HTTP_OK, CODE_SESSION_GONE);
    }
    if (ticket->expires_at && ticket->expires_at <= clock_wall()) {
        error_format(error, ERROR_USAGE, "the session token has expired; renew it");
        return api_fail(call, MHD_HTTP_OK, CODE_MUST_RENEW);
    }
    call->identity = ticket->identity;
    call->head.granted = ticket->access == ACCESS_FULL ? NEEDS_FULL_TOKEN : NEEDS_READ_TOKEN;
    return true;
}

/* ---- Logging in ---- */

static bool check_credentials(ApiCall *call, JsonValue data, Error *error) {
    const char *authenticator;
    const char *password;
    const char *token;
    if (!body_string(data, "AUTHENTICATOR", &call->arena, &authenticator, error) ||
        !body_string(data, "PASSWORD", &call->arena, &password, error) ||
        !body_string(data, "TOKEN", &call->arena, &token, error))
        return false;
    Text offered = text_of(token ? token : password ? password : "");
    call->head.granted = NEEDS_FULL_TOKEN;
    if (authenticator && text_is_ignoring_case(text_of(authenticator), "SNOWFLAKE_JWT"))
        return sign_in(&call->authority, offered, &call->identity, error) ||
               api_fail(call, MHD_HTTP_OK, CODE_WRONG_JWT);
    if (offered.size && secret_matches(call->head.server_token, offered))
        return true;
    call->head.granted = NEEDS_READ_TOKEN;
    if (offered.size && secret_matches(call->head.service->config->http_read_token, offered))
        return true;
    error_format(
        error, ERROR_USAGE,
        "Incorrect username or password was specified. The password is the server's token, "
        "from server.json.");
    return api_fail(call, MHD_HTTP_OK, CODE_WRONG_PASSWORD);
}

/* As in SQL, it is in upper case unless it is quoted. `name` is NULL if there is none. */
static bool read_name(ApiCall *call, const char *parameter, const char **name, Error *error) {
    const char *given = api_parameter(call, parameter);
    Text text = text_trim(text_of(given ? given : ""));
    bool is_quoted = text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"';
    Buffer exact = {0};
    for (size_t i = is_quoted; i < text.size - is_quoted;
         i += 1 + (is_quoted && text.data[i] == '"'))
        buffer_append_char(&exact, (char)(is_quoted ? text.data[i] : ascii_upper(text.data[i])));
    *name = exact.size ? buffer_finish(&exact, &call->arena) : NULL;
    return !*name || utf8_is_valid(text_of(*name)) ||
           error_set(error, ERROR_USAGE, "%s is not valid UTF-8", parameter);
}

static bool set_up_session(ApiCall *call, JsonValue data, Session *session, Error *error) {
    Settings settings = {0};
    const char *database;
    const char *schema;
    if (!read_name(call, "databaseName", &database, error) ||
        !read_name(call, "schemaName", &schema, error) ||
        !settings_read(json_member(data, "SESSION_PARAMETERS"), &call->arena, &settings, error))
        return false;
    session_start_in(session, database, schema);
    for (size_t i = 0; i < settings.count; i++) {
        Parameter setting = settings.items[i];
        if (setting_is_for_client(setting.name))
            continue;
        /* A driver passes on any option that it does not know itself. */
        if (!session_parameter(session, setting.name).value)
            log_info(&call->head.service->config->log,
                     "a driver's session parameter %s has no effect",
                     arena_copy(&call->arena, text_prefix(text_of(setting.name), 80)).data);
        else if (!session_set_parameter(session, setting.name, setting.value, error))
            return false;
    }
    return true;
}

/* The driver's own settings, as they are for every session. */
static void write_client_parameters(ApiCall *call) {
    int64_t heartbeat = session_ticket_lifetime(call) / SECOND;
    buffer_printf(&call->reply,
                  ",{\"name\":\"CLIENT_SESSION_KEEP_ALIVE_HEARTBEAT_FREQUENCY\",\"value\":%" PRId64
                  "}"
                  ",{\"name\":\"CLIENT_TELEMETRY_ENABLED\",\"value\":false}"
                  ",{\"name\":\"CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED\",\"value\":false}"
                  ",{\"name\":\"CLIENT_PREFETCH_THREADS\",\"value\":4}"
                  /* Past this many values, a driver would upload them to a cloud's storage. */
                  ",{\"name\":\"CLIENT_STAGE_ARRAY_BINDING_THRESHOLD\",\"value\":%" PRId32 "}",
                  heartbeat > 0 ? heartbeat : 1, INT32_MAX);
}

static void write_session_info(ApiCall *call, const Session *session) {
    Buffer *out = &call->reply;
    buffer_append_string(out, "{\"serverVersion\":\"" PENSTOCK_VERSION "\",\"parameters\":[");
    session_write_parameters(out, session);
    write_client_parameters(call);
    buffer_append_string(
        out, "],\"sessionInfo\":{\"warehouseName\":null,\"roleName\":null,\"databaseName\":");
    cell_write_string(out, session_database(session));
    json_write_key(out, "schemaName");
    cell_write_string(out, session_schema(session));
    buffer_printf(out, "},\"sessionId\":%" PRId64, session_number(session));
}

/* A login and a renewal have different names for these four. */
static void write_tickets(ApiCall *call, const char *key, const char *const names[4]) {
    int64_t lifetime = session_ticket_lifetime(call);
    const char *values[] = {
        arena_printf(&call->arena, "\"%s\"", driver_ticket(call, TICKET_SESSION, key)),
        arena_printf(&call->arena, "%" PRId64, (lifetime + SECOND - 1) / SECOND),
        arena_printf(&call->arena, "\"%s\"", driver_ticket(call, TICKET_MASTER, key)),
        arena_printf(&call->arena, "%" PRId64,
                     call->head.service->config->http_session_timeout / SECOND)};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        json_write_key(&call->reply, names[i]);
        buffer_append_string(&call->reply, values[i]);
    }
    buffer_append_char(&call->reply, '}');
    driver_reply_end(call);
}

static bool log_in(ApiCall *call, Error *error) {
    static const char *const NAMES[] = {"token", "validityInSeconds", "masterToken",
                                        "masterValidityInSeconds"};
    JsonValue body;
    if (!body_scan(buffer_text(&call->body), &body, error))
        return api_fail(call, MHD_HTTP_BAD_REQUEST, NULL);
    JsonValue data = json_member(body, "data");
    if (!check_credentials(call, data, error))
        return false;
    Session *session = session_open(call->head.service->engine, api_access(call), error);
    if (!session || !set_up_session(call, data, session, error)) {
        session_close(session);
        return false;
    }
    driver_reply_begin(call, true, NULL, NULL);
    write_session_info(call, session);
    Buffer key = {0};
    bool ok = conversation_open(api_conversations(call), session,
                                (Requester){DIALECT_DRIVER, api_access(call)}, &key, error);
    if (ok)
        write_tickets(call, buffer_string(&key), NAMES);
    buffer_free(&key);
    return ok;
}

static bool renew(ApiCall *call, Error *error) {
    (void)error;
    static const char *const NAMES[] = {"sessionToken", "validityInSecondsST", "masterToken",
                                        "validityInSecondsMT"};
    driver_reply_begin(call, true, NULL, NULL);
    buffer_append_string(&call->reply, "{\"sessionId\":0");
    write_tickets(call, call->ticket.subject, NAMES);
    return true;
}

static bool log_out(ApiCall *call, Error *error) {
    const char *deletes = api_parameter(call, "delete");
    if (!deletes || strcmp(deletes, "true") != 0)
        return error_set(error, ERROR_USAGE, "this route needs delete=true");
    conversation_close(api_conversations(call), call->ticket.subject);
    return driver_reply_done(call);
}

/* Signing in has kept the session alive, and telemetry is thrown away. */
static bool acknowledge(ApiCall *call, Error *error) {
    (void)error;
    return driver_reply_done(call);
}

static const ApiRoute ROUTES[] = {
    {"POST", "/session/v1/login-request", NEEDS_NO_TOKEN, 64 * KIB, API_JSON, log_in},
    {"POST", "/session/token-request", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, renew},
    {"POST", "/session/heartbeat", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, acknowledge},
    {"POST", "/session", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, log_out},
    {"POST", "/telemetry/send", NEEDS_READ_TOKEN, MIB, API_JSON, acknowledge},
    {"POST", "/queries/v1/query-request", NEEDS_READ_TOKEN, 64 * MIB, API_JSON, driver_query},
    {"POST", "/queries/v1/abort-request", NEEDS_READ_TOKEN, 64 * MIB, API_JSON,
     driver_abort_request},
    {"POST", "/queries/*/abort-request", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, driver_abort_query},
    {"GET", "/queries/*/result", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, driver_result},
    {"GET", "/queries/*/chunks/*", NEEDS_READ_TOKEN, 64 * KIB, API_TEXT, driver_chunk},
    {"GET", "/monitoring/queries/*", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, driver_monitor},
    {0},
};

static const char *const PREFIXES[] = {"/session", "/telemetry/", "/queries/", "/monitoring/",
                                       NULL};

const Protocol driver_protocol = {
    .prefixes = PREFIXES,
    .routes = ROUTES,
    .authenticate = authenticate,
    .write_failure = write_failure,
};
