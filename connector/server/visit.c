#include "connector/server/visit.h"

#include "base/clock.h"
#include "connector/server/body_memory.h"
#include "connector/server/exchange.h"
#include "connector/server/secret.h"
#include "connector/server/sessions.h"
#include "connector/server/snowflake/api.h"

enum {
    BODY_MAX_SIZE = 64 * MIB,
    STREAM_BLOCK_SIZE = 64 * KIB,
    LONGEST_TIMEOUT_SECONDS = 24 * 24 * 60 * 60,
};

/* The console may load and call only this server, and no script may turn a string into markup. */
static const char CONTENT_POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

/* One request, from its headers to the end of its reply. */
typedef struct {
    const Site *site;
    struct MHD_Connection *connection;
    Seat *seat;
    const Route *route;
    Request request;
    Call call;
    size_t parameter_count;
    Buffer body;
    size_t body_size; /* so far, kept or not */
    Reservation reservation;
    Error body_fault; /* why the rest of the body is thrown away; or ERROR_NONE */
    Exchange *exchange;
    ApiCall *api; /* in place of a route */
    Piece piece;  /* what is left of the one being sent */
} Visit;

static const char *header(const Visit *visit, const char *name) {
    return MHD_lookup_connection_value(visit->connection, MHD_HEADER_KIND, name);
}

static int socket_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static Seat *seat_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* ---- Replies ---- */

static enum MHD_Result queue(Visit *visit, int status, const char *content_type,
                             struct MHD_Response *response) {
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    if (text_starts_with(text_of(content_type), "text/html"))
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    /* The client will try again, and by then the memory of stalled bodies is free. */
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || visit->body_fault.kind == ERROR_RETRY)
        seats_drop_stalled_senders(visit->site->seats);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED && visit->route)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, visit->route->method);
    enum MHD_Result result = MHD_queue_response(visit->connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *response_of(Text bytes) {
    return MHD_create_response_from_buffer(bytes.size, (void *)bytes.data, MHD_RESPMEM_MUST_COPY);
}

static enum MHD_Result refuse(Visit *visit, int status, const char *message) {
    Error error;
    error_format(&error, status == MHD_HTTP_SERVICE_UNAVAILABLE ? ERROR_RETRY : ERROR_FATAL, "%s",
                 message);
    Buffer line = {0};
    error_line_write(&line, &error);
    struct MHD_Response *response = response_of(buffer_text(&line));
    buffer_free(&line);
    return queue(visit, status, "application/json", response);
}

static enum MHD_Result refuse_large_body(Visit *visit) {
    return refuse(visit, MHD_HTTP_CONTENT_TOO_LARGE, "the body is past the limit of 64 MiB");
}

static bool is_stranger(const Visit *visit) {
    return visit->api ? !api_is_signed_in(visit->api) : visit->route->needs == NEEDS_NO_TOKEN;
}

/*
 * The connection's time-out is off while the handler works, since that is no fault of the client.
 * Afterwards, one that has shown a token may idle for as long as a session bound to it.
 */
static void stop_timeout(const Visit *visit) {
    seat_set_state(visit->seat, SEAT_KEPT);
    MHD_set_connection_option(visit->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}

static void start_timeout(const Visit *visit) {
    int64_t seconds = visit->site->service->config->http_session_timeout / SECOND + 1;
    seat_set_state(visit->seat, is_stranger(visit) ? SEAT_IDLE : SEAT_READING);
    if (is_stranger(visit))
        seconds = STRANGER_TIMEOUT_SECONDS;
    if (seconds > LONGEST_TIMEOUT_SECONDS)
        seconds = LONGEST_TIMEOUT_SECONDS;
    MHD_set_connection_option(visit->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)seconds);
}

static bool await_piece(Visit *visit) {
    stop_timeout(visit);
    bool ok = exchange_next(visit->exchange, &visit->piece);
    start_timeout(visit);
    return ok;
}

static ssize_t stream_reply(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    Visit *visit = context;
    Text *bytes = &visit->piece.bytes;
    while (!bytes->size) {
        if (visit->piece.is_last)
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (!await_piece(visit))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = bytes->size < room ? bytes->size : room;
    memcpy(out, bytes->data, size);
    *bytes = text_from(*bytes, size);
    return (ssize_t)size;
}

static enum MHD_Result answer(Visit *visit) {
    if (visit->body_size > BODY_MAX_SIZE)
        return refuse_large_body(visit);
    const Error *fault = &visit->body_fault;
    if (fault->kind != ERROR_NONE)
        return refuse(visit,
                      fault->kind == ERROR_RETRY ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                 : MHD_HTTP_CONTENT_TOO_LARGE,
                      fault->message);
    Error error;
    int socket = socket_of(visit->connection);
    visit->request.body = buffer_text(&visit->body);
    visit->exchange = exchange_start(visit->route, &visit->call, socket, &error);
    if (!visit->exchange)
        return refuse(visit, MHD_HTTP_SERVICE_UNAVAILABLE, error.message);
    if (!await_piece(visit))
        return MHD_NO;
    struct MHD_Response *response =
        visit->piece.is_last ? response_of(visit->piece.bytes)
                             : MHD_create_response_from_callback(
                                   MHD_SIZE_UNKNOWN, STREAM_BLOCK_SIZE, stream_reply, visit, NULL);
    return queue(visit, visit->piece.status, visit->route->content_type, response);
}

/* ---- Requests ---- */

static Text bearer_token(const Visit *visit) {
    const char *authorization = header(visit, MHD_HTTP_HEADER_AUTHORIZATION);
    Text token = text_of(authorization ? authorization : "");
    Text scheme;
    if (!text_next_part(&token, ' ', &scheme) || !text_is_ignoring_case(scheme, "Bearer"))
        return text_of("");
    return text_trim(token);
}

/* The most that the request's token may do. */
static RouteNeeds authenticate(const Visit *visit) {
    Text token = bearer_token(visit);
    if (token.size == 0)
        return NEEDS_NO_TOKEN;
    if (secret_matches(visit->site->token, token))
        return NEEDS_FULL_TOKEN;
    bool may_read = secret_matches(visit->site->service->config->http_read_token, token);
    return may_read ? NEEDS_READ_TOKEN : NEEDS_NO_TOKEN;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    Visit *visit = context;
    if (visit->api)
        api_add_parameter(visit->api, (Parameter){name, value ? value : ""});
    else if (visit->parameter_count < REQUEST_MAX_PARAMETERS)
        visit->request.parameters[visit->parameter_count] = (Parameter){name, value ? value : ""};
    visit->parameter_count++;
    return MHD_YES;
}

static enum MHD_Result await_body(const Visit *visit) {
    if (!is_stranger(visit))
        seat_set_state(visit->seat, SEAT_SENDING);
    MHD_set_connection_option(visit->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)STRANGER_TIMEOUT_SECONDS);
    return MHD_YES;
}

/* Everything that can be refused from the headers alone is, before any of the body is read. */
static enum MHD_Result admit(Visit *visit, const char *method) {
    const Route *route = visit->route;
    RouteNeeds granted = authenticate(visit);
    if (granted == NEEDS_NO_TOKEN && (!route || route->needs != NEEDS_NO_TOKEN))
        return refuse(visit, MHD_HTTP_UNAUTHORIZED,
                      "the token is missing or wrong; send the one in server.json as "
                      "'Authorization: Bearer TOKEN'");
    if (!route)
        return refuse(visit, MHD_HTTP_NOT_FOUND,
                      api_serves(visit->request.path) ? WORKER_HAS_NO_ENGINE
                                                      : "there is no such route");
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, route->method) != 0)
        return refuse(visit, MHD_HTTP_METHOD_NOT_ALLOWED, "the route does not take this method");
    if (granted < route->needs)
        return refuse(visit, MHD_HTTP_FORBIDDEN, "the read token may only query and watch");
    visit->call.access = granted == NEEDS_FULL_TOKEN ? ACCESS_FULL : ACCESS_READ_ONLY;

    const char *length = header(visit, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t size = 0;
    if (length && (!text_to_int64(text_of(length), &size) || size > BODY_MAX_SIZE))
        return refuse_large_body(visit);
    const char *encoding = header(visit, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && !text_is_ignoring_case(text_of(encoding), "identity"))
        return refuse(visit, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "a body cannot be compressed");
    MHD_get_connection_values(visit->connection, MHD_GET_ARGUMENT_KIND, add_parameter, visit);
    if (visit->parameter_count > REQUEST_MAX_PARAMETERS)
        return refuse(visit, MHD_HTTP_BAD_REQUEST, "there are too many parameters");
    return await_body(visit);
}

/* A GET, which is all that a stranger may send, has no use for a body and keeps none. */
static void take_body(Visit *visit, Text part) {
    visit->body_size += part.size;
    if (strcmp(visit->route->method, "GET") != 0 && visit->body_size <= BODY_MAX_SIZE &&
        visit->body_fault.kind == ERROR_NONE &&
        body_memory_reserve(&visit->reservation, visit->body_size, &visit->body_fault)) {
        buffer_append(&visit->body, part);
        return;
    }
    buffer_free(&visit->body);
    reservation_lower(&visit->reservation, 0);
}

static enum MHD_Result answer_api(Visit *visit) {
    stop_timeout(visit);
    ApiReply reply = api_answer(visit->api);
    start_timeout(visit);
    struct MHD_Response *response = response_of(reply.body);
    if (response && reply.content_encoding)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, reply.content_encoding);
    if (response && reply.link)
        MHD_add_response_header(response, MHD_HTTP_HEADER_LINK, reply.link);
    return queue(visit, reply.status, reply.content_type, response);
}

static const char *header_for_api(void *visit, const char *name) {
    return header(visit, name);
}

/*
 * A client acts on the status of a refusal, and many read it only once they have sent the whole
 * body. So that is read and thrown away, unless the client asks first or it is far too long.
 */
static enum MHD_Result admit_api(Visit *visit, const char *method) {
    ApiHead head = {.service = visit->site->service,
                    .server_token = visit->site->token,
                    .granted = authenticate(visit),
                    .credential = bearer_token(visit),
                    .method = method,
                    .path = visit->request.path,
                    .is_secure = visit->site->is_secure,
                    .header = header_for_api,
                    .context = visit};
    const char *length = header(visit, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (length && !text_to_int64(text_of(length), &head.content_length))
        head.content_length = INT64_MAX;
    visit->api = api_begin(&head);
    MHD_get_connection_values(visit->connection, MHD_GET_ARGUMENT_KIND, add_parameter, visit);
    if (api_has_failed(visit->api) &&
        (header(visit, MHD_HTTP_HEADER_EXPECT) || head.content_length / 2 > BODY_MAX_SIZE))
        return answer_api(visit);
    return await_body(visit);
}

enum MHD_Result visit_on_request(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *part,
                                 size_t *part_size, void **state) {
    (void)version;
    Visit *visit = *state;
    if (!visit) {
        const Site *site = context;
        visit = *state = memory_zeroed(sizeof *visit);
        *visit = (Visit){
            .site = site,
            .connection = connection,
            .seat = seat_of(connection),
            .route = route_find(path),
            .reservation = {.budget = site->service->request_budget},
            .request = {.path = path},
            .call = {.service = site->service, .request = &visit->request, .peer = connection},
        };
        return site->service->engine && api_serves(path) ? admit_api(visit, method)
                                                         : admit(visit, method);
    }
    if (!*part_size)
        return visit->api ? answer_api(visit) : answer(visit);
    seat_note_progress(visit->seat, *part_size);
    if (visit->api)
        api_add_body(visit->api, (Text){part, *part_size});
    else
        take_body(visit, (Text){part, *part_size});
    *part_size = 0;
    return MHD_YES;
}

void visit_on_request_end(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode why) {
    (void)why;
    const Site *site = context;
    Visit *visit = *state;
    if (!visit)
        return;
    if (visit->exchange)
        exchange_end(visit->exchange);
    if (visit->api)
        api_end(visit->api);
    buffer_free(&visit->body);
    reservation_lower(&visit->reservation, 0);
    bool holds_session = sessions_are_bound_to(site->service->sessions, connection);
    seat_set_state(visit->seat, holds_session ? SEAT_KEPT : SEAT_IDLE);
    free(visit);
    *state = NULL;
}

void visit_on_connection(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_ConnectionNotificationCode event) {
    const Site *site = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = seat_take(site->seats, socket_of(connection));
        return;
    }
    seat_leave(*state);
    sessions_lose_peer(site->service->sessions, connection);
}
