#include "connector/server/http_server.h"

#include "connector/server/visit.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

enum { CONNECTION_MEMORY = 256 * KIB };

/* In GnuTLS's notation. */
static const char TLS_VERSIONS[] = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";

struct HttpServer {
    Site site;
    struct MHD_Daemon *daemon;
    Buffer url;
};

/* The socket is made here, not by the library, so that a failure can say why. -1 if it fails. */
static int listen_on(ListenAddress address, Error *error) {
    char port[8];
    (void)snprintf(port, sizeof port, "%u", address.port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    if (getaddrinfo(address.host, port, &hints, &found) != 0) {
        error_format(error, ERROR_USAGE, "http.listen: %s is not an address", address.host);
        return -1;
    }
    int on = 1;
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(listener, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        error_format_errno(error, ERROR_RETRY, "cannot listen on %s port %s (http.listen)",
                           address.host, port);
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}

static void describe_url(Buffer *url, const char *scheme, const char *host, int listener) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "";
    if (getsockname(listener, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    if (strchr(host, ':'))
        buffer_printf(url, "%s://[%s]:%s", scheme, strcmp(host, "::") == 0 ? "::1" : host, port);
    else
        buffer_printf(url, "%s://%s:%s", scheme, strcmp(host, "0.0.0.0") == 0 ? "127.0.0.1" : host,
                      port);
}

HttpServer *http_server_start(const Service *service, const char *token, const ServerTls *tls,
                              Error *error) {
    int listener = listen_on(service->config->http_listen, error);
    if (listener < 0)
        return NULL;
    HttpServer *server = memory_zeroed(sizeof *server);
    bool is_secure = server_tls_is_on(tls);
    server->site =
        (Site){.service = service, .token = token, .seats = seats_new(), .is_secure = is_secure};
    struct MHD_OptionItem tls_options[] = {
        {is_secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls->certificates.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_VERSIONS},
        {MHD_OPTION_END, 0, NULL},
    };
    describe_url(&server->url, is_secure ? "https" : "http", service->config->http_listen.host,
                 listener);
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            (is_secure ? MHD_USE_TLS : 0),
        0, NULL, NULL, visit_on_request, &server->site,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(SEAT_COUNT + SPARE_SEAT_COUNT),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)STRANGER_TIMEOUT_SECONDS,
        MHD_OPTION_NOTIFY_COMPLETED, visit_on_request_end, &server->site,
        MHD_OPTION_NOTIFY_CONNECTION, visit_on_connection, &server->site,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    /* clang-format on */
    if (server->daemon)
        return server;
    if (is_secure)
        error_format(error, ERROR_RETRY, "cannot start the HTTP server with TLS: %s",
                     MHD_is_feature_supported(MHD_FEATURE_TLS) == MHD_YES
                         ? "the key in http.tls.key may be of a kind that GnuTLS lacks"
                         : "this libmicrohttpd was built without it");
    else
        error_format_errno(error, ERROR_RETRY, "cannot start the HTTP server");
    http_server_stop(server);
    return NULL;
}

const char *http_server_url(const HttpServer *server) {
    return buffer_string(&server->url);
}

void http_server_stop(HttpServer *server) {
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    seats_free(server->site.seats);
    buffer_free(&server->url);
    free(server);
}
