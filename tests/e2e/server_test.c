/* The HTTP server: tokens, limits, sessions, and how it shares a data directory. */
#include "base/files.h"
#include "base/http_client.h"
#include "connector/server/route.h"
#include "tests/support/harness.h"

#include <sys/stat.h>

#define READ_TOKEN "only-reads"

typedef struct {
    int status;
    const char *body;
} Reply;

static Reply send_bytes(Fixture *fixture, ServerAddress server, const char *method,
                        const char *path, Text body) {
    Buffer received = {0};
    HttpRequest request = {.method = method,
                           .url = fixture_printf(fixture, "%s%s", server.url, path),
                           .bearer_token = server.token,
                           .body = body,
                           .timeout = PATIENCE,
                           .read = http_collect,
                           .context = &received};
    HttpClient *client = http_client_new();
    Reply reply = {0};
    Error error;
    bool ok = http_client_send(client, &request, &reply.status, &error);
    http_client_free(client);
    reply.body = buffer_finish(&received, &fixture->arena);
    if (!ok)
        fail_test("%s %s: %s", method, path, error.message);
    return reply;
}

static Reply post(Fixture *fixture, ServerAddress server, const char *path, const char *body) {
    return send_bytes(fixture, server, "POST", path, text_of(body));
}

static ServerAddress start(Fixture *fixture, const char *const *settings) {
    return server_await(fixture, serve(fixture, settings), fixture->data);
}

/* Returns "?session=ID". */
static const char *open_session(Fixture *fixture, ServerAddress server) {
    Reply reply = post(fixture, server, "/v1/session/open", "");
    assert_int_equal(reply.status, 200);
    const char *id = reply.body + strlen("{\"session\":\"");
    return fixture_printf(fixture, "?session=%.*s", (int)strcspn(id, "\""), id);
}

static Reply post_in(Fixture *fixture, ServerAddress server, const char *path, const char *session,
                     const char *body) {
    return post(fixture, server, fixture_printf(fixture, "%s%s", path, session), body);
}

static void the_read_token_only_reads(void **state) {
    Fixture *fixture = *state;
    ServerAddress writer = start(fixture, WORDS("http.read.token=" READ_TOKEN));
    ServerAddress reader = {writer.url, READ_TOKEN};
    execute(fixture, "CREATE TABLE t AS SELECT 7 AS n");
    assert_contains(post(fixture, reader, "/v1/sql", "SELECT n FROM t").body, "\n[\"7\"]\n");
    assert_int_equal(send_bytes(fixture, reader, "GET", "/v1/status", text_of("")).status, 200);
    const char *own = open_session(fixture, reader);
    assert_int_equal(post(fixture, reader, "/v1/sql", "DELETE FROM t").status, 400);
    assert_int_equal(post_in(fixture, reader, "/v1/sql", own, "DROP TABLE t").status, 400);
    const char *foreign = open_session(fixture, writer);
    assert_int_equal(post_in(fixture, reader, "/v1/sql", foreign, "DROP TABLE t").status, 404);
    for (size_t i = 0; route_at(i); i++) {
        const Route *route = route_at(i);
        if (route->needs == NEEDS_FULL_TOKEN)
            assert_int_equal(
                send_bytes(fixture, reader, route->method, route->path, text_of("{}")).status, 403);
    }
    assert_query(fixture, "SELECT n FROM t", "7");
}

static void refuses_what_is_too_large_or_malformed(void **state) {
    Fixture *fixture = *state;
    ServerAddress server = start(fixture, NULL);
    char *spaces = arena_bytes(&fixture->arena, 64 * MIB + 1);
    memset(spaces, ' ', 64 * MIB + 1);
    Reply reply = send_bytes(fixture, server, "POST", "/v1/sql", (Text){spaces, 64 * MIB + 1});
    assert_int_equal(reply.status, 413);
    assert_contains(reply.body, "64 MiB");
    reply = send_bytes(fixture, server, "POST", "/v1/sql", (Text){spaces, 64 * MIB});
    assert_int_equal(reply.status, 400);
    assert_contains(reply.body, "1 MiB");

    static const char *const malformed[][2] = {
        {"/v1/sql", ""},
        {"/v1/sql", "SELECT '\xFF'"},
        {"/v1/sql?line=x", "SELECT 1"},
        {"/v1/sql?bindings=7", "SELECT ?"},
        {"/v1/apply", "[]"},
        {"/v1/apply", "{\"files\":[1]}"},
        {"/v1/session/close", ""},
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        reply = post(fixture, server, malformed[i][0], malformed[i][1]);
        assert_int_equal(reply.status, 400);
        assert_contains(reply.body, "{\"error\":{");
    }
}

static void a_session_holds_a_transaction_across_connections(void **state) {
    Fixture *fixture = *state;
    ServerAddress server = start(fixture, NULL);
    execute(fixture, "CREATE TABLE t (n INT)");
    const char *session = open_session(fixture, server);
    static const char *const script[] = {"BEGIN", "INSERT INTO t VALUES (1)", "COMMIT", "BEGIN",
                                         "INSERT INTO t VALUES (2)"};
    for (size_t i = 0; i < COUNT_OF(script); i++)
        assert_int_equal(post_in(fixture, server, "/v1/sql", session, script[i]).status, 200);
    assert_query(fixture, "SELECT n FROM t", "1");
    assert_contains(post_in(fixture, server, "/v1/session/close", session, "").body,
                    "\"rolled_back\":true");
    assert_int_equal(post_in(fixture, server, "/v1/sql", session, "COMMIT").status, 404);
    assert_query(fixture, "SELECT n FROM t", "1");
}

/* The session that this returns has the table locked, so a second UPDATE shows when it has ended.
 */
static Process *start_update(Fixture *fixture) {
    Process *session = sql_start(fixture);
    sql_ask(fixture, session, "CREATE OR REPLACE TABLE t AS SELECT 1::INT AS n");
    sql_ask(fixture, session, "BEGIN");
    assert_lacks(sql_ask(fixture, session, "UPDATE t SET n = 100"), "ERROR");
    return session;
}

static void assert_update_was_undone(Fixture *fixture) {
    assert_query(fixture, "UPDATE t SET n = n + 1; SELECT n FROM t", "2");
}

static void a_dead_client_loses_its_session(void **state) {
    Fixture *fixture = *state;
    serve(fixture, NULL);
    process_kill(start_update(fixture));
    assert_update_was_undone(fixture);

    Process *busy = start_update(fixture);
    process_send(busy, "SELECT 1;" ENDLESS_QUERY ";");
    sql_receive(fixture, busy);
    clock_sleep(200 * MILLISECOND);
    process_kill(busy);
    assert_update_was_undone(fixture);
}

static void an_idle_session_ends_but_a_busy_one_does_not(void **state) {
    Fixture *fixture = *state;
    serve(fixture, WORDS("http.session.timeout=2"));
    Process *busy = sql_start(fixture);
    sql_send(busy, "ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = 4;" ENDLESS_QUERY ";SELECT 5");
    sql_receive(fixture, busy);
    assert_contains(sql_receive(fixture, busy), "ERROR");
    assert_string_equal(sql_receive(fixture, busy), "5");

    Process *idle = start_update(fixture);
    assert_update_was_undone(fixture);
    assert_contains(sql_ask(fixture, idle, "COMMIT"), "the session has ended");
    assert_status(process_wait(idle), 1);
}

static void stopping_cancels_running_statements(void **state) {
    Fixture *fixture = *state;
    Process *server = serve(fixture, NULL);
    Process *busy = start_update(fixture);
    sql_send(busy, ENDLESS_QUERY);
    clock_sleep(200 * MILLISECOND);
    assert_status(process_stop(server), 0);
    assert_false(file_exists(fixture_path(fixture, "data/server.json")));
    assert_status(process_wait(busy), 1);
    assert_update_was_undone(fixture);
}

static void the_token_is_private_and_kept(void **state) {
    Fixture *fixture = *state;
    Process *first = serve(fixture, NULL);
    const char *token = server_await(fixture, first, "data").token;
    for (const char *const *name = WORDS("data/server.json", "data/token"); *name; name++) {
        struct stat status;
        assert_int_equal(stat(fixture_path(fixture, *name), &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
    assert_lacks(process_kill(first).err, token);
    assert_string_equal(start(fixture, NULL).token, token);
}

static void url_takes_its_token_from_the_environment_and_no_proxy(void **state) {
    Fixture *fixture = *state;
    ServerAddress server = start(fixture, WORDS("http.token=chosen"));
    Launch launch = {.arguments =
                         WORDS("sql", "--url", server.url, "--format=csv", "-c", "SELECT 7"),
                     .environment = WORDS("PENSTOCK_TOKEN=chosen", "no_proxy=", "NO_PROXY=",
                                          fixture_printf(fixture, "http_proxy=%s", server.url))};
    assert_contains(assert_status(process_wait(process_start(fixture, launch)), 0).out, "\n7\n");
    launch.environment = WORDS("PENSTOCK_TOKEN=other");
    assert_contains(assert_status(process_wait(process_start(fixture, launch)), 1).err,
                    "refused the token");
    launch.environment = WORDS("PENSTOCK_TOKEN=");
    assert_contains(assert_status(process_wait(process_start(fixture, launch)), 2).err,
                    "PENSTOCK_TOKEN");
}

/* The worst case: another server has since taken the same port, with the same token. */
static void a_stale_server_json_misleads_nobody(void **state) {
    Fixture *fixture = *state;
    Process *first = serve(fixture, WORDS("http.token=same", "schema.name=\"My Schema\""));
    const char *address = server_await(fixture, first, "data").url + strlen("http://");
    execute(fixture, "CREATE TABLE t AS SELECT 'mine' AS s");
    process_kill(first);
    Process *other = penstock_start(fixture, "serve", "--data=other", "--set=http.token=same",
                                    fixture_printf(fixture, "--set=http.listen=%s", address));
    server_await(fixture, other, "other");
    assert_true(file_exists(fixture_path(fixture, "data/server.json")));
    assert_query(fixture, "SELECT s, CURRENT_SCHEMA() FROM t", "mine|My Schema");
    assert_contains(assert_status(penstock(fixture, "status", "--data=data"), 0).out,
                    "No server is running");
}

static void a_second_server_is_refused_and_harms_nothing(void **state) {
    Fixture *fixture = *state;
    const char *address = start(fixture, NULL).url + strlen("http://");
    Outcome same_folder =
        penstock(fixture, "serve", "--data=data", "--set=http.listen=127.0.0.1:0");
    assert_contains(assert_status(same_folder, 1).err, "in use by another running Penstock");
    Outcome same_port = penstock(fixture, "serve", "--data=other",
                                 fixture_printf(fixture, "--set=http.listen=%s", address));
    assert_contains(assert_status(same_port, 1).err, "Address already in use");
    assert_contains(penstock(fixture, "status", "--data=data", "--json").out, "\"running\":true");
}

static Process *start_export(Fixture *fixture, size_t rows) {
    const char *sql = fixture_printf(
        fixture, "SELECT SEQ8(), REPEAT('x', 1000) FROM TABLE(GENERATOR(ROWCOUNT => %zu))", rows);
    Launch launch = {.arguments = WORDS("sql", "--data=data"),
                     .environment = WORDS("ASAN_OPTIONS=quarantine_size_mb=1"),
                     .connection = CONNECT_PIPES};
    Process *client = process_start(fixture, launch);
    sql_send(client, sql);
    return client;
}

/* The sanitizer's own store of freed memory is turned down, or it would look like growth. */
static void a_huge_result_streams_in_flat_memory(void **state) {
    require_true_memory();
    Fixture *fixture = *state;
    enum { ROWS = 400000, ALLOWED_GROWTH = 100 * MIB };
    Launch launch = {.arguments = WORDS("serve", "--data=data", "--set=memory.limit=64MB",
                                        "--set=http.listen=127.0.0.1:0"),
                     .environment = WORDS("ASAN_OPTIONS=quarantine_size_mb=1")};
    Process *server = process_start(fixture, launch);
    server_await(fixture, server, "data");
    size_t server_before = process_peak_memory(server);

    Process *client = start_export(fixture, ROWS);
    process_expect(client, "xxx\n");
    size_t client_before = process_peak_memory(client);
    clock_sleep(2 * SECOND); /* time in which a server without back-pressure would run ahead */
    process_skip_lines(client, ROWS - 2);
    assert_in_range(process_peak_memory(client), 0, client_before + ALLOWED_GROWTH);
    assert_in_range(process_peak_memory(server), 0, server_before + ALLOWED_GROWTH);
    assert_contains(assert_status(process_wait(client), 0).out, "399999 | xxx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_read_token_only_reads),
        FIXTURE_TEST(refuses_what_is_too_large_or_malformed),
        FIXTURE_TEST(a_session_holds_a_transaction_across_connections),
        FIXTURE_TEST(a_dead_client_loses_its_session),
        FIXTURE_TEST(an_idle_session_ends_but_a_busy_one_does_not),
        FIXTURE_TEST(stopping_cancels_running_statements),
        FIXTURE_TEST(the_token_is_private_and_kept),
        FIXTURE_TEST(url_takes_its_token_from_the_environment_and_no_proxy),
        FIXTURE_TEST(a_stale_server_json_misleads_nobody),
        FIXTURE_TEST(a_second_server_is_refused_and_harms_nothing),
        FIXTURE_TEST(a_huge_result_streams_in_flat_memory),
    };
    return RUN_TESTS(tests);
}
