#include "tests/support/streaming.h"

#include "base/http_client.h"

#include <jansson.h>

#define PIPES "databases/main/schemas/public/pipes/"

Api api_serve(Fixture *fixture, const char *const *settings, const char *sql) {
    Api api = {fixture, server_await(fixture, serve(fixture, settings), fixture->data), NULL};
    execute(fixture, sql);
    return api;
}

ApiReply api_try(const Api *api, const char *method, const char *path, Text body) {
    Buffer received = {0};
    HttpRequest request = {.method = method,
                           .url = fixture_printf(api->fixture, "%s%s", api->server.url, path),
                           .bearer_token = api->server.token,
                           .headers = &api->header,
                           .header_count = api->header != NULL,
                           .body = body,
                           .timeout = PATIENCE,
                           .read = http_collect,
                           .context = &received};
    HttpClient *client = http_client_new();
    ApiReply reply = {0};
    Error error;
    bool ok = http_client_send(client, &request, &reply.status, &error);
    http_client_free(client);
    reply.body = buffer_finish(&received, &api->fixture->arena);
    return ok ? reply : (ApiReply){0, fixture_printf(api->fixture, "%s", error.message)};
}

ApiReply api_send(const Api *api, const char *method, const char *path, Text body) {
    ApiReply reply = api_try(api, method, path, body);
    if (!reply.status)
        fail_test("%s %s: %s", method, path, reply.body);
    return reply;
}

const char *api_member(const Api *api, ApiReply reply, const char *path) {
    Arena *arena = &api->fixture->arena;
    json_t *whole = json_loads(reply.body, 0, NULL);
    json_t *value = whole;
    Text key;
    for (Text rest = text_of(path); text_next_part(&rest, '.', &key);)
        value = json_object_getn(value, key.data, key.size);
    char *json = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    const char *member =
        arena_copy_string(arena, json_is_string(value) ? json_string_value(value) : json);
    free(json);
    json_decref(whole);
    if (!member)
        fail_test("there is no %s in the reply %d %s", path, reply.status, reply.body);
    return member;
}

void assert_reply(ApiReply reply, int status, const char *part) {
    if (reply.status != status || !strstr(reply.body, part))
        fail_test("wanted %d with %s, but got %d %.2000s", status, part, reply.status, reply.body);
}

const char *api_channel_path(const ApiChannel *channel) {
    return fixture_printf(channel->api->fixture, "/v2/streaming/" PIPES "%s/channels/%s",
                          channel->pipe, channel->name);
}

const char *api_rows_path(const ApiChannel *channel, const char *offset_token) {
    return fixture_printf(channel->api->fixture,
                          "/v2/streaming/data/" PIPES
                          "%s/channels/%s/rows?continuationToken=%s%s%s",
                          channel->pipe, channel->name, channel->continuation,
                          offset_token ? "&endOffsetToken=" : "", offset_token ? offset_token : "");
}

static ApiReply follow(ApiChannel *channel, ApiReply reply) {
    if (reply.status == 200)
        channel->continuation = api_member(channel->api, reply, "next_continuation_token");
    return reply;
}

ApiReply api_reopen(ApiChannel *channel, const char *body) {
    return follow(channel, api_send(channel->api, "PUT", api_channel_path(channel), text_of(body)));
}

ApiChannel api_open(const Api *api, const char *pipe, const char *name) {
    ApiChannel channel = {api, pipe, name, NULL};
    assert_reply(api_reopen(&channel, "{}"), 200, "");
    return channel;
}

ApiReply api_append_bytes(ApiChannel *channel, const char *offset_token, Text body) {
    return follow(channel,
                  api_send(channel->api, "POST", api_rows_path(channel, offset_token), body));
}

ApiReply api_append(ApiChannel *channel, const char *offset_token, const char *lines) {
    return api_append_bytes(channel, offset_token, text_of(lines));
}

const char *api_status(const ApiChannel *channel, const char *field) {
    Fixture *fixture = channel->api->fixture;
    ApiReply reply = api_send(
        channel->api, "POST",
        fixture_printf(fixture, "/v2/streaming/" PIPES "%s:bulk-channel-status", channel->pipe),
        text_of(fixture_printf(fixture, "{\"channel_names\":[\"%s\"]}", channel->name)));
    return api_member(channel->api, reply,
                      fixture_printf(fixture, "channel_statuses.%s.%s", channel->name, field));
}

const char *run_shell(Fixture *fixture, const char *script) {
    Launch launch = {.program = "sh", .arguments = WORDS("-ec", script)};
    return assert_status(process_wait(process_start(fixture, launch)), 0).out;
}

const char *make_key_pair(Fixture *fixture, const char *name) {
    return run_shell(fixture, fixture_printf(fixture,
                                             "openssl genpkey -algorithm RSA -out %s.key; "
                                             "openssl pkey -in %s.key -pubout",
                                             name, name));
}

const char *make_jwt(Fixture *fixture, const char *user, const char *named_key,
                     const char *signing_key, int age, int lifetime) {
    return run_shell(
        fixture,
        fixture_printf(
            fixture,
            "url() { openssl base64 -A | tr +/ -_ | tr -d =; }; at=$(($(date +%%s) - %d));"
            "key=$(openssl pkey -in %s.key -pubout -outform DER | openssl sha256 -binary | base64);"
            "text=$(printf '{\"alg\":\"RS256\"}' | url).$(printf '{\"iss\":\"A.%s.SHA256:%%s\","
            "\"sub\":\"A.%s\",\"iat\":%%d,\"exp\":%%d}' $key $at $((at + %d)) | url);"
            "printf %%s.%%s $text $(printf %%s $text | openssl sha256 -sign %s.key | url)",
            age, named_key, user, user, lifetime, signing_key));
}
