#include "tests/support/snowflake_disguise.h"

#include "base/http_client.h"

#include <arpa/inet.h>
#include <microhttpd.h>

#define QUESTION "CURRENT_REGION()"
#define ANSWER "'AWS_US_WEST_2' "

struct Disguise {
    struct MHD_Daemon *daemon;
    ServerAddress server;
    const char *url;
};

static enum MHD_Result forward(const Disguise *disguise, struct MHD_Connection *connection,
                               const char *method, const char *path, Buffer *body) {
    char *question = body->size ? strstr(body->data, QUESTION) : NULL;
    if (question)
        memcpy(question, ANSWER, sizeof QUESTION - 1);
    Buffer url = {0};
    Buffer reply = {0};
    buffer_printf(&url, "%s%s", disguise->server.url, path);
    HttpRequest request = {.method = method,
                           .url = buffer_string(&url),
                           .bearer_token = disguise->server.token,
                           .headers = WORDS("Content-Type: application/json"),
                           .header_count = 1,
                           .body = buffer_text(body),
                           .read = http_collect,
                           .context = &reply};
    HttpClient *client = http_client_new();
    int status = 0;
    Error error;
    if (!http_client_send(client, &request, &status, &error))
        status = MHD_HTTP_BAD_GATEWAY;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.size, reply.data, MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)status, response);
    MHD_destroy_response(response);
    http_client_free(client);
    buffer_free(&reply);
    buffer_free(&url);
    return result;
}

static enum MHD_Result answer(void *disguise, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **body) {
    (void)version;
    if (!*body) {
        *body = memory_zeroed(sizeof(Buffer));
        return MHD_YES;
    }
    if (*size > 0) {
        buffer_append(*body, (Text){data, *size});
        *size = 0;
        return MHD_YES;
    }
    enum MHD_Result result = forward(disguise, connection, method, path, *body);
    buffer_free(*body);
    free(*body);
    *body = NULL;
    return result;
}

Disguise *disguise_start(Fixture *fixture, ServerAddress server) {
    Disguise *disguise = ARENA_NEW(&fixture->arena, Disguise);
    disguise->server = server;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    disguise->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
                         disguise, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    if (!disguise->daemon)
        fail_test("cannot start a proxy");
    disguise->url =
        fixture_printf(fixture, "http://127.0.0.1:%d",
                       MHD_get_daemon_info(disguise->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    return disguise;
}

void disguise_stop(Disguise *disguise) {
    if (disguise)
        MHD_stop_daemon(disguise->daemon);
}

const char *disguise_url(const Disguise *disguise) {
    return disguise->url;
}
