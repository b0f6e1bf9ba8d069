#include "connector/server/client.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/http_client.h"
#include "connector/keystores/keystore.h"
#include "connector/server/console.h"
#include "connector/server/directory.h"
#include "connector/server/sessions.h"

#include <sys/stat.h>
#include <unistd.h>

#define RETRY_INTERVAL (20 * MILLISECOND)
#define COMMAND_PATIENCE (10 * SECOND) /* for another command that has the directory open */
#define SERVER_PATIENCE (60 * SECOND)  /* for a server that is starting or stopping */
#define ASIDE_TIMEOUT (10 * SECOND)

enum { HTTP_OK = 200, HTTP_UNAUTHORIZED = 401 };

struct Client {
    Arena arena;

    /* Over HTTP. */
    Endpoint endpoint;
    Buffer authorities; /* to trust in place of the system's, if any */
    HttpClient *http;

    /* In this process. */
    Service service;
    Config *own_config;
};

/* ---- Opening ---- */

/* Ours, and those that OpenSSL's and curl's own tools heed. */
static bool read_authorities(Client *client, Error *error) {
    static const char *const variables[] = {"PENSTOCK_CA_FILE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"};
    Keystore store = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(variables); i++) {
        const char *path = getenv(variables[i]);
        ok = !path || !*path || keystore_read_file(&store, path, (StorePasswords){0}, error) ||
             error_wrap(error, "%s: ", variables[i]);
    }
    keystore_write_certificates(&store, &client->authorities);
    keystore_free(&store);
    return ok;
}

static bool use_url(Client *client, const char *url, Error *error) {
    Text base = text_of(url);
    while (base.size && base.data[base.size - 1] == '/')
        base.size--;
    if (!text_starts_with(base, "http://") && !text_starts_with(base, "https://"))
        return error_set(error, ERROR_USAGE, "--url takes a URL such as http://127.0.0.1:8470");
    if (strpbrk(url, "@?#"))
        return error_set(error, ERROR_USAGE,
                         "--url takes no user or query; the token goes in PENSTOCK_TOKEN");
    const char *variable = getenv("PENSTOCK_TOKEN");
    Text token = text_trim(text_of(variable ? variable : ""));
    if (!token.size)
        return error_set(error, ERROR_USAGE,
                         "--url needs the server's token in PENSTOCK_TOKEN; it is in server.json "
                         "in the server's data directory");
    client->endpoint = (Endpoint){.url = arena_copy(&client->arena, base).data,
                                  .token = arena_copy(&client->arena, token).data};
    client->http = http_client_new();
    return text_starts_with(base, "http://") || read_authorities(client, error);
}

static bool use_server(Client *client, const char *folder, Error *error) {
    if (!directory_read_endpoint(folder, &client->arena, &client->endpoint, error))
        return false;
    client->http = http_client_new();
    return true;
}

/* It is no error, since root in a container often works on a folder of the host's user. */
static void warn_of_root(const Config *config, const char *folder) {
    struct stat status;
    if (geteuid() == 0 && stat(folder, &status) == 0 && status.st_uid != 0)
        log_warning(
            &config->log,
            "%s belongs to user %u, who may be unable to use what root writes there or in a "
            "backup; run this with sudo -u '#%u', or chown those files afterwards",
            folder, status.st_uid, status.st_uid);
}

static bool use_engine(Client *client, const ClientTarget *target, const char *folder,
                       Error *error) {
    bool is_missing = !engine_exists(folder);
    if (is_missing && target->if_missing == IF_MISSING_FAIL)
        return error_set(error, ERROR_DATA, "%s %s", folder,
                         file_exists(folder) ? "is not a Penstock data directory"
                                             : "does not exist");
    if (!target->config && !client->own_config &&
        !(client->own_config = directory_load_defaults(folder, error)))
        return false;
    const Config *config = target->config ? target->config : client->own_config;
    EngineOptions options = {
        .data_dir = is_missing && target->if_missing == IF_MISSING_USE_MEMORY ? NULL : folder,
        .database = config->database,
        .schema = config->schema,
        .memory_limit = config->memory_limit,
        .log = &config->log,
        .stage_roots = config->stage_roots.items,
        .stage_root_count = config->stage_roots.count,
    };
    Engine *engine = engine_open(&options, error);
    if (engine && is_missing && options.data_dir)
        log_warning(&config->log, "%s was not a data directory, so an empty one was made", folder);
    if (!engine)
        return false;
    if (!is_missing)
        warn_of_root(config, folder);
    client->service = (Service){.engine = engine, .config = config, .sessions = sessions_new()};
    return true;
}

/* Whoever has the directory may be just about to serve it or to let it go, so this waits. */
static bool use_directory(Client *client, const ClientTarget *target, Error *error) {
    const char *folder = target->config ? target->config->data_dir : target->data_dir;
    for (int64_t start = clock_steady();; clock_sleep(RETRY_INTERVAL)) {
        ServerState state = directory_server_state(folder);
        if (state == SERVER_STARTING_OR_STOPPING) {
            if (clock_steady() - start < SERVER_PATIENCE)
                continue;
            return error_set(error, ERROR_CONFLICT,
                             "the server on %s is still starting or stopping; see its log", folder);
        }
        if (state == SERVER_LISTENING ? use_server(client, folder, error)
                                      : use_engine(client, target, folder, error))
            return true;
        if (error->kind != ERROR_CONFLICT)
            return false;
        if (clock_steady() - start > COMMAND_PATIENCE)
            return state == SERVER_ABSENT &&
                   error_set(error, ERROR_CONFLICT,
                             "another command has %s open; to share it, run `penstock serve`",
                             folder);
    }
}

Client *client_open(const ClientTarget *target, Error *error) {
    Client *client = memory_zeroed(sizeof *client);
    if (target->url ? use_url(client, target->url, error) : use_directory(client, target, error))
        return client;
    client_close(client);
    return NULL;
}

void client_close(Client *client) {
    if (!client)
        return;
    http_client_free(client->http);
    buffer_free(&client->authorities);
    sessions_free(client->service.sessions);
    if (client->service.engine)
        engine_close(client->service.engine);
    config_free(client->own_config);
    arena_free(&client->arena);
    free(client);
}

bool client_is_remote(const Client *client) {
    return client->http != NULL;
}

void client_write_console_link(const Client *client, Buffer *out) {
    console_write_link(out, client->endpoint.url, client->endpoint.token);
}

/* ---- Replies ---- */

typedef struct {
    Call call; /* first, so that a Call is also its Delivery; unused over HTTP */
    const ReplyReader *reader;
    Buffer partial;  /* the start of a line whose end has not come */
    bool has_failed; /* the error is the handler's or the reader's, not the network's */
    Error failure;
} Delivery;

/* An error's line is read like any other: breaking off would close a bound session's connection. */
static bool deliver_line(Delivery *delivery, Text line, Error *error) {
    if (delivery->has_failed || (delivery->has_failed = error_line_read(line, &delivery->failure)))
        return true;
    delivery->has_failed = !delivery->reader->read(delivery->reader->context, line, error);
    if (delivery->has_failed)
        delivery->failure = *error;
    return !delivery->has_failed;
}

static bool deliver(void *context, Text bytes, Error *error) {
    Delivery *delivery = context;
    Text line;
    while (text_next_part(&bytes, '\n', &line)) {
        if (delivery->partial.size || !bytes.data) {
            buffer_append(&delivery->partial, line);
            line = buffer_text(&delivery->partial);
        }
        if (!bytes.data)
            break;
        if (!deliver_line(delivery, line, error))
            return false;
        buffer_truncate(&delivery->partial, 0);
    }
    return true;
}

/* ---- In this process ---- */

static bool send_directly(Call *call, Error *error) {
    bool ok = deliver(call, buffer_text(&call->reply), error);
    buffer_truncate(&call->reply, 0);
    return ok;
}

/* The client cannot go without taking this process with it. */
static void guard_nothing(Call *call, Session *session) {
    (void)call;
    (void)session;
}

static bool call_directly(Client *client, const Route *route, const Request *request,
                          Delivery *delivery, Error *error) {
    Call *call = &delivery->call;
    *call = (Call){.service = &client->service,
                   .request = request,
                   .access = ACCESS_FULL,
                   .send = send_directly,
                   .guard = guard_nothing};
    bool ok = route->handler(call, error) && send_directly(call, error);
    buffer_free(&call->reply);
    return ok;
}

/* ---- Over HTTP ---- */

static void build_url(Buffer *url, const char *base, const Request *request) {
    buffer_printf(url, "%s%s", base, request->path);
    char joint = '?';
    for (size_t i = 0; i < REQUEST_MAX_PARAMETERS; i++) {
        const Parameter *parameter = &request->parameters[i];
        if (parameter->name) {
            buffer_printf(url, "%c%s=", joint, parameter->name);
            http_escape(url, parameter->value);
            joint = '&';
        }
    }
}

/* libcurl's causes reach us only as text. */
static const char *advice_on(const char *url, const char *cause) {
    if (strstr(cause, "SSL certificate problem"))
        return "; PENSTOCK_CA_FILE names a certificate to trust";
    if (strstr(cause, "wrong version number"))
        return "; if the server has no TLS, use http://";
    bool has_hung_up =
        strstr(cause, "Empty reply") || strstr(cause, "reset by peer") || strstr(cause, "HTTP/0.9");
    return has_hung_up && text_starts_with(text_of(url), "http://")
               ? "; if the server has TLS, use https://"
               : "";
}

static bool call_over_http(const Client *client, HttpClient *http, const Route *route,
                           const Request *request, Delivery *delivery, Error *error) {
    const char *base = client->endpoint.url;
    Buffer url = {0};
    build_url(&url, base, request);
    HttpRequest sent = {.method = route->method,
                        .url = url.data,
                        .bearer_token = client->endpoint.token,
                        .tls = {.authorities = buffer_text(&client->authorities)},
                        .pin = client->endpoint.pin,
                        .body = request->body,
                        .timeout = http == client->http ? 0 : ASIDE_TIMEOUT,
                        .read = deliver,
                        .context = delivery};
    int status = 0;
    bool ok = http_client_send(http, &sent, &status, error);
    buffer_free(&url);
    if (status == HTTP_UNAUTHORIZED)
        return error_set(error, ERROR_FATAL, "the server at %s refused the token", base);
    if (delivery->has_failed) {
        *error = delivery->failure;
        return false;
    }
    if (!ok)
        return error_set(error, ERROR_FATAL, "no answer from %s: %s%s", base, error->message,
                         advice_on(base, error->message));
    if (status != HTTP_OK || delivery->partial.size)
        return error_set(error, ERROR_FATAL, "%s does not answer as Penstock does (HTTP status %d)",
                         base, status);
    return true;
}

/* ---- Calls ---- */

static bool call_with(Client *client, HttpClient *http, const Request *request,
                      const ReplyReader *reader, Error *error) {
    const Route *route = route_find(request->path);
    if (!route)
        return error_set(error, ERROR_FATAL, "there is no route %s", request->path);
    Delivery delivery = {.reader = reader};
    bool ok = client_is_remote(client)
                  ? call_over_http(client, http, route, request, &delivery, error)
                  : call_directly(client, route, request, &delivery, error);
    buffer_free(&delivery.partial);
    return ok;
}

bool client_call(Client *client, const Request *request, const ReplyReader *reader, Error *error) {
    return call_with(client, client->http, request, reader, error);
}

json_t *client_fetch_json(Client *client, const Request *request, Error *error) {
    Buffer text = {0};
    json_t *reply = NULL;
    if (client_call(client, request, &(ReplyReader){http_collect, &text}, error) &&
        !(reply = json_loadb(buffer_string(&text), text.size, JSON_ALLOW_NUL, NULL)))
        (void)client_refuse_reply(error);
    buffer_free(&text);
    return reply;
}

json_t *client_call_json(Client *client, const char *path, const json_t *body, Error *error) {
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    Request request = {.path = path, .body = text_of(text ? text : "")};
    json_t *reply = client_fetch_json(client, &request, error);
    free(text);
    return reply;
}

bool client_call_aside(Client *client, const Request *request, Error *error) {
    HttpClient *http = http_client_new();
    Buffer dropped = {0};
    bool ok = call_with(client, http, request, &(ReplyReader){http_collect, &dropped}, error);
    buffer_free(&dropped);
    http_client_free(http);
    return ok;
}
