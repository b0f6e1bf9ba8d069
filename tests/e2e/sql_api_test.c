/* Snowflake's SQL API, and what no real driver can be made to send, through the binary. */
#include "base/files.h"
#include "base/json_write.h"
#include "tests/support/streaming.h"

#include <jansson.h>

#define STATEMENTS "/api/v2/statements"

/* `more` is further members of the body, each after a comma. */
static ApiReply post_with(const Api *api, const char *query, const char *sql, const char *more) {
    Buffer body = {0};
    buffer_append_string(&body, "{\"statement\":");
    json_write_string(&body, text_of(sql));
    buffer_printf(&body, "%s}", more);
    return api_send(api, "POST", fixture_printf(api->fixture, STATEMENTS "%s", query),
                    text_of(buffer_finish(&body, &api->fixture->arena)));
}

static ApiReply post(const Api *api, const char *sql) {
    return post_with(api, "", sql, "");
}

static ApiReply get(const Api *api, const char *path) {
    return api_send(api, "GET", path, text_of(""));
}

static void assert_data(const Api *api, ApiReply reply, const char *data) {
    assert_reply(reply, 200, "\"code\":\"090001\"");
    assert_string_equal(api_member(api, reply, "data"), data);
}

static void values_have_snowflakes_forms(void **state) {
    Api api = api_serve(*state, NULL, "SELECT 1");
    const char *sql = "SELECT 12.50 AS n, 1.5::FLOAT, TRUE, 'é', 'AB'::BINARY, '2020-01-01'::DATE, "
                      "'23:01:59'::TIME, '1969-12-31 23:59:58.5'::TIMESTAMP_NTZ(3), "
                      "'2021-03-19 09:06:59 -08:00'::TIMESTAMP_TZ, [1], NULL";
    ApiReply reply = post(&api, sql);
    assert_data(&api, reply,
                "[[\"12.50\",\"1.5\",\"true\",\"é\",\"AB\",\"18262\",\"82919.000000000\","
                "\"-1.500000000\",\"1616173619.000000000 960\",\"[1]\",null]]");
    assert_contains(
        api_member(&api, reply, "resultSetMetaData.rowType"),
        "{\"name\":\"N\",\"type\":\"fixed\",\"nullable\":true,\"precision\":4,\"scale\":2,");
    assert_data(
        &api,
        post_with(&api, "?nullable=false", sql,
                  ",\"parameters\":{\"date_output_format\":\"DD.MM.YYYY\","
                  "\"binary_output_format\":\"base64\",\"timestamp_output_format\":\"YYYY\","
                  "\"timestamp_tz_output_format\":\"HH24 TZH\"}"),
        "[[\"12.50\",\"1.5\",\"true\",\"é\",\"qw==\",\"01.01.2020\",\"82919.000000000\","
        "\"1969\",\"09 -08\",\"[1]\",\"null\"]]");
    assert_data(&api,
                post_with(&api, "", "SELECT ?, ?::VARCHAR, ?::VARCHAR, ?, :who",
                          ",\"bindings\":{\"2\":{\"type\":\"DATE\",\"value\":\"-86400000\"},"
                          "\"who\":{\"type\":\"TEXT\",\"value\":\"it's\"},"
                          "\"1\":{\"type\":\"FIXED\",\"value\":\"-1.50\"},"
                          "\"3\":{\"type\":\"TIMESTAMP_TZ\",\"value\":\"1616173619000000000 960\"},"
                          "\"4\":{\"type\":\"BOOLEAN\",\"value\":null}}"),
                "[[\"-1.50\",\"1969-12-31\",\"2021-03-19 09:06:59.000 -0800\",null,\"it's\"]]");
}

static void a_request_has_its_own_context(void **state) {
    Api api = api_serve(*state, NULL, "CREATE DATABASE shop; CREATE TABLE shop.public.t (n INT)");
    ApiReply reply = post_with(&api, "", "INSERT INTO t VALUES (?)",
                               ",\"database\":\"SHOP\",\"warehouse\":\"ANY\",\"role\":\"ANY\","
                               "\"bindings\":{\"1\":{\"type\":\"FIXED\",\"value\":[\"1\",\"2\"]}}");
    assert_string_equal(api_member(&api, reply, "stats.numRowsInserted"), "2");
    reply = post(&api, "DELETE FROM shop.public.t WHERE n = 1");
    assert_string_equal(api_member(&api, reply, "stats.numRowsDeleted"), "1");
    assert_reply(post_with(&api, "", "SELECT * FROM t", ",\"database\":\"shop\""), 422,
                 "does not exist");
    assert_data(&api,
                post_with(&api, "",
                          "SELECT HOUR('2025-01-01 00:00 +00:00'::TIMESTAMP_LTZ), CURRENT_SCHEMA()",
                          ",\"schema\":\"PUBLIC\",\"parameters\":{\"timezone\":\"Asia/Tokyo\"}"),
                "[[\"9\",\"PUBLIC\"]]");
}

static void errors_have_snowflakes_codes(void **state) {
    Api api = api_serve(
        *state, NULL,
        "CREATE TABLE t (n NUMBER(2) NOT NULL, s VARCHAR(1)); INSERT INTO t VALUES (1, 'a')");
    static const char *const CASES[][2] = {
        {"SELECT (", "001003 42000"},
        {"SELECT nope", "000904 42000"},
        {"SELECT n FROM t a, t b", "002028 42601"},
        {"SELECT NOPE()", "002140 42601"},
        {"SELECT ?", "002049 42601"},
        {"SELECT * FROM nope -- syntax error", "002003 42S02"},
        {"CREATE TABLE t (n INT)", "002002 42710"},
        {"INSERT INTO t VALUES (1)", "002020 21S01"},
        {"SAVEPOINT here", "000002 0A000"},
        {"BEGIN", "000002 0A000"},
        {"SELECT n / 0 FROM t", "100051 22012"},
        {"SELECT s::INT FROM t", "100038 22018"},
        {"SELECT s::BOOLEAN FROM t", "100037 22018"},
        {"SELECT s::TIMESTAMP FROM t", "100035 22007"},
        {"SELECT s::DATE FROM t", "100040 22007"},
        {"SELECT s::TIME FROM t", "100108 22007"},
        {"SELECT 'x'::INT", "100038 22018"},
        {"INSERT INTO t VALUES (NULL, 'a')", "100072 22000"},
        {"INSERT INTO t VALUES (1, 'ab')", "100078 22000"},
        {"INSERT INTO t VALUES (100, 'a')", "100046 22003"},
        {"MERGE INTO t USING (VALUES (1), (2)) ON TRUE WHEN MATCHED THEN UPDATE SET n = column1",
         "100090 42P18"},
        {"SELECT PARSE_JSON(s) FROM t", "100069 22P02"},
        {"SELECT 1; SELECT 2", "000008 0A000"},
        {" -- nothing", "000900 42000"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        ApiReply reply = post(&api, CASES[i][0]);
        assert_reply(reply, 422, "statementHandle");
        const char *found = fixture_printf(api.fixture, "%s %s", api_member(&api, reply, "code"),
                                           api_member(&api, reply, "sqlState"));
        if (strcmp(found, CASES[i][1]) != 0)
            fail_test("%s: expected %s in %s", CASES[i][0], CASES[i][1], reply.body);
    }
}

static void bad_requests_are_refused_by_name(void **state) {
    Api api = api_serve(*state, NULL, "SELECT 1");
    assert_reply(api_send(&api, "POST", STATEMENTS, text_of("{")), 400, "JSON object");
    assert_reply(api_send(&api, "POST", STATEMENTS, text_of("{}")), 400, "needs 'statement'");
    assert_reply(post_with(&api, "?async=maybe", "SELECT 1", ""), 400, "true or false");
    static const struct {
        const char *more;
        int status;
        const char *message;
    } CASES[] = {
        {",\"timeout\":-1", 400, "timeout takes"},
        {",\"database\":5", 400, "must be a string"},
        {",\"parameters\":{\"timezon\":\"UTC\"}", 422, "did you mean TIMEZONE"},
        {",\"bindings\":[]", 400, "must be an object"},
        {",\"bindings\":{\"2\":{\"type\":\"TEXT\",\"value\":\"a\"}}", 400, "numbered from 1"},
        {",\"bindings\":{\"1\":{\"type\":\"BLOB\",\"value\":\"a\"}}", 400, "'BLOB'"},
        {",\"bindings\":{\"1\":{\"type\":\"FIXED\",\"value\":\"a\"}}", 422, "100038"},
        {",\"bindings\":{\"1\":{\"type\":\"FIXED\",\"value\":\"1e99\"}}", 422, "out of range"},
        {",\"bindings\":{\"1\":{\"type\":\"DATE\",\"value\":\"1e30\"}}", 422, "milliseconds"},
        {",\"bindings\":{\"1\":{\"type\":\"TEXT\",\"value\":[\"a\",\"b\"]}}", 422, "in SELECT"},
        {",\"bindings\":{\"1\":{\"type\":\"TEXT\",\"value\":[\"a\",\"b\"]},\"2\":{\"type\":"
         "\"TEXT\",\"value\":[\"a\"]}}",
         400, "the first has 2"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_reply(post_with(&api, "", "SELECT ?", CASES[i].more), CASES[i].status,
                     CASES[i].message);
    assert_reply(get(&api, STATEMENTS "/00000000-0000-0000-0000-000000000000"), 404, "000709");
    assert_reply(get(&api, STATEMENTS), 405, "method");
}

static void the_read_token_only_reads_its_own(void **state) {
    Api api = api_serve(*state, WORDS("http.read.token=only-for-reading"),
                        "CREATE TABLE t AS SELECT 1 AS n");
    ApiReply others = post_with(&api, "?async=true", ENDLESS_QUERY, "");
    const char *url = api_member(&api, others, "statementStatusUrl");
    Api reader = api;
    reader.server.token = "only-for-reading";
    assert_data(&api, post(&reader, "SELECT * FROM t"), "[[\"1\"]]");
    assert_reply(post(&reader, "DELETE FROM t"), 422, "003001");
    assert_reply(get(&reader, url), 404, "not found");
    assert_reply(
        api_send(&reader, "POST", fixture_printf(api.fixture, "%s/cancel", url), text_of("")), 404,
        "not found");
    reader.server.token = "wrong";
    assert_reply(post(&reader, "SELECT 1"), 401, "missing or wrong");
    /* It is still running when the server is stopped. */
    assert_reply(get(&api, url), 202, "333334");
}

static void a_key_pair_signs_in(void **state) {
    Fixture *fixture = *state;
    Api api = api_serve(fixture, NULL,
                        fixture_printf(fixture, "CREATE USER ada RSA_PUBLIC_KEY = '%s'",
                                       make_key_pair(fixture, "ada")));
    api.server.token = make_jwt(fixture, "ADA", "ada", "ada", 0, 3000);
    assert_reply(post(&api, "CREATE TABLE t (n INT)"), 200, "successfully created");
    api.server.token = make_jwt(fixture, "ADA", "ada", "ada", 600, 60);
    assert_reply(post(&api, "DROP TABLE t"), 401, "expired");
}

static void statements_are_polled_cancelled_and_timed_out(void **state) {
    Fixture *fixture = *state;
    Api api = api_serve(fixture, WORDS("http.statement.wait=1ms"), "SELECT 1");
    ApiReply slow = post(&api, "CALL SYSTEM$WAIT(1)");
    ApiReply limited = post_with(&api, "?async=true", ENDLESS_QUERY, ",\"timeout\":1");
    ApiReply endless = post(&api, ENDLESS_QUERY);
    assert_reply(endless, 202, "333334");
    const char *url = api_member(&api, endless, "statementStatusUrl");
    assert_reply(api_send(&api, "POST", fixture_printf(fixture, "%s/cancel", url), text_of("")),
                 200, "000604");
    eventually(get(&api, url).status != 202);
    assert_reply(get(&api, url), 422, "000604");

    url = api_member(&api, limited, "statementStatusUrl");
    eventually(get(&api, url).status != 202);
    assert_reply(get(&api, url), 408, "000630");

    url = api_member(&api, slow, "statementStatusUrl");
    eventually(get(&api, url).status != 202);
    assert_reply(api_send(&api, "POST", fixture_printf(fixture, "%s/cancel", url), text_of("")),
                 200, "already ended");
    assert_data(&api, get(&api, url), "[[\"waited 1 seconds\"]]");
}

static void several_statements_share_a_session(void **state) {
    Fixture *fixture = *state;
    Api api = api_serve(fixture, NULL, "CREATE TABLE t (n INT)");
    const char *any = ",\"parameters\":{\"MULTI_STATEMENT_COUNT\":\"0\"}";
    ApiReply reply =
        post_with(&api, "", "BEGIN; INSERT INTO t VALUES (1); COMMIT; SELECT n, ';' FROM t;", any);
    assert_data(&api, reply, "[[\"Multiple statements executed successfully.\"]]");
    const char *last = strrchr(api_member(&api, reply, "statementHandles"), ',') + 2;
    assert_data(&api, get(&api, fixture_printf(fixture, STATEMENTS "/%.36s", last)),
                "[[\"1\",\";\"]]");

    assert_reply(
        post_with(&api, "", "INSERT INTO t VALUES (2); BEGIN; DELETE FROM t; SELECT nope", any),
        422, "statement 4 of 4");
    assert_reply(post_with(&api, "", "BEGIN; DELETE FROM t", any), 422, "rolled back");
    assert_query(fixture, "SELECT SUM(n) FROM t", "3");
}

static void a_retry_never_runs_again(void **state) {
    Fixture *fixture = *state;
    Api api = api_serve(fixture, NULL, "CREATE TABLE t AS SELECT 0::INT AS n");
    const char *update = "UPDATE t SET n = n + 1";
    Process *holder = sql_start(fixture);
    sql_ask(fixture, holder, "BEGIN");
    sql_ask(fixture, holder, "UPDATE t SET n = 10");
    const char *handle =
        api_member(&api, post_with(&api, "?requestId=a&async=true", update, ""), "statementHandle");
    assert_reply(post_with(&api, "?requestId=a&retry=true&async=true", update, ""), 202, handle);
    sql_ask(fixture, holder, "COMMIT");
    assert_reply(post_with(&api, "?requestId=a&retry=true", update, ""), 200, handle);
    assert_data(&api, post_with(&api, "?requestId=a", "SELECT n FROM t", ""), "[[\"11\"]]");

    /* More than the memory for results holds. */
    Buffer script = {0};
    for (int i = 0; i < 600; i++)
        buffer_append_string(&script, "SELECT REPEAT('x', 60000);");
    ApiReply flood = post_with(&api, "", buffer_finish(&script, &fixture->arena),
                               ",\"parameters\":{\"multi_statement_count\":600}");
    assert_reply(flood, 200, "Multiple");
    assert_reply(post_with(&api, "?requestId=a&retry=true", update, ""), 422, "succeeded, but");
    assert_query(fixture, "SELECT n FROM t", "11");
}

/* With curl, which undoes the gzip. */
static json_t *fetch_partition(const Api *api, const char *url, size_t partition) {
    const char *body =
        run_shell(api->fixture, fixture_printf(api->fixture,
                                               "curl -sSf --noproxy '*' --compressed -D headers -H "
                                               "'Authorization: Bearer %s' '%s%s&partition=%zu'",
                                               api->server.token, api->server.url, url, partition));
    return json_loads(body, 0, NULL);
}

static void a_large_result_comes_in_partitions_from_disk(void **state) {
    Fixture *fixture = *state;
    Process *server = serve(fixture, NULL);
    Api api = {fixture, server_await(fixture, server, fixture->data), NULL};
    ApiReply reply = post(
        &api,
        "SELECT SEQ8() AS n, REPEAT('x', 100) FROM TABLE(GENERATOR(ROWCOUNT => 30000)) ORDER BY n");
    assert_string_equal(api_member(&api, reply, "resultSetMetaData.numRows"), "30000");
    const char *url = api_member(&api, reply, "statementStatusUrl");
    json_t *partitions =
        json_loads(api_member(&api, reply, "resultSetMetaData.partitionInfo"), 0, NULL);
    size_t count = json_array_size(partitions);
    assert_true(count > 2);
    int next = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *partition = fetch_partition(&api, url, i);
        json_t *rows = json_object_get(partition, "data");
        assert_int_equal(json_array_size(rows), json_integer_value(json_object_get(
                                                    json_array_get(partitions, i), "rowCount")));
        for (size_t j = 0; j < json_array_size(rows); j++)
            assert_string_equal(json_string_value(json_array_get(json_array_get(rows, j), 0)),
                                fixture_printf(fixture, "%d", next++));
        json_decref(partition);
    }
    json_decref(partitions);
    assert_int_equal(next, 30000);
    assert_contains(fixture_read(fixture, "headers"), "rel=\"prev\"");
    assert_lacks(fixture_read(fixture, "headers"), "rel=\"next\"");
    assert_reply(get(&api, fixture_printf(fixture, "%s&partition=%zu", url, count)), 400,
                 "from 0 to");

    const char *file = fixture_printf(fixture, "%s/results/%s", fixture->data,
                                      api_member(&api, reply, "statementHandle"));
    process_kill(server);
    assert_true(file_exists(file));
    serve(fixture, NULL);
    assert_false(file_exists(file));
}

static void a_result_is_not_held_in_memory(void **state) {
    require_true_memory();
    Fixture *fixture = *state;
    Launch launch = {.arguments = WORDS("serve", "--data=data", "--set=memory.limit=64MB",
                                        "--set=http.listen=127.0.0.1:0"),
                     .environment = WORDS("ASAN_OPTIONS=quarantine_size_mb=1")};
    Process *server = process_start(fixture, launch);
    Api api = {fixture, server_await(fixture, server, fixture->data), NULL};
    size_t before = process_peak_memory(server);
    ApiReply reply =
        post_with(&api, "?async=true",
                  "SELECT SEQ8(), REPEAT('x', 1000) FROM TABLE(GENERATOR(ROWCOUNT => 200000))", "");
    const char *url = api_member(&api, reply, "statementStatusUrl");
    eventually((reply = get(&api, url)).status != 202);
    assert_string_equal(api_member(&api, reply, "resultSetMetaData.numRows"), "200000");
    assert_in_range(process_peak_memory(server), 0, before + 100 * MIB);
}

static void a_result_does_not_fill_the_disk(void **state) {
    Api api = api_serve(*state, NULL, "SELECT 1");
    process_stop(api.fixture->processes.items[0]);
    api = api_serve(*state, WORDS("disk.min.free=1000000GB"), "SELECT 1");
    assert_reply(post(&api, "SELECT REPEAT('x', 100000)"), 422, "too large to keep");
    assert_data(&api, post(&api, "SELECT 1"), "[[\"1\"]]");
}

static const char *driver_header(const Api *api, ApiReply login, const char *member) {
    return fixture_printf(api->fixture, "Authorization: Snowflake Token=\"%s\"",
                          api_member(api, login, member));
}

static void a_drivers_tickets_are_good_for_one_thing_each(void **state) {
    Fixture *fixture = *state;
    Api api = api_serve(fixture, NULL, "SELECT 1");
    const char *body =
        fixture_printf(fixture, "{\"data\":{\"PASSWORD\":\"%s\"}}", api.server.token);
    api.server.token = NULL;
    assert_reply(api_send(&api, "POST", "/session/v1/login-request", text_of("{\"data\":{}}")), 200,
                 "390100");
    ApiReply login = api_send(&api, "POST", "/session/v1/login-request", text_of(body));
    Text query = text_of("{\"sqlText\":\"SELECT TRUE\"}");

    api.header = driver_header(&api, login, "data.masterToken");
    assert_reply(api_send(&api, "POST", "/queries/v1/query-request", query), 401, "390104");
    ApiReply renewal = api_send(&api, "POST", "/session/token-request", text_of("{}"));
    api.header = driver_header(&api, renewal, "data.sessionToken");
    assert_reply(api_send(&api, "POST", "/session/token-request", text_of("{}")), 401, "390104");
    ApiReply result = api_send(&api, "POST", "/queries/v1/query-request", query);
    assert_string_equal(api_member(&api, result, "data.rowset"), "[[\"1\"]]");
    assert_reply(get(&api, fixture_printf(fixture, "/queries/%s/chunks/0",
                                          api_member(&api, result, "data.queryId"))),
                 401, "390104");

    const char *genuine = api.header;
    char *forged = (char *)arena_copy_string(&fixture->arena, genuine);
    char *signature = strrchr(forged, '.') + 1;
    *signature = *signature == 'A' ? 'B' : 'A';
    api.header = forged;
    assert_reply(api_send(&api, "POST", "/queries/v1/query-request", query), 200,
                 "\"success\":false");
    api.header = genuine;
    assert_reply(api_send(&api, "POST", "/session?delete=true", text_of("")), 200,
                 "\"success\":true");
    assert_reply(api_send(&api, "POST", "/queries/v1/query-request", query), 200, "390111");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(values_have_snowflakes_forms),
        FIXTURE_TEST(a_request_has_its_own_context),
        FIXTURE_TEST(errors_have_snowflakes_codes),
        FIXTURE_TEST(bad_requests_are_refused_by_name),
        FIXTURE_TEST(the_read_token_only_reads_its_own),
        FIXTURE_TEST(a_key_pair_signs_in),
        FIXTURE_TEST(statements_are_polled_cancelled_and_timed_out),
        FIXTURE_TEST(several_statements_share_a_session),
        FIXTURE_TEST(a_retry_never_runs_again),
        FIXTURE_TEST(a_large_result_comes_in_partitions_from_disk),
        FIXTURE_TEST(a_result_is_not_held_in_memory),
        FIXTURE_TEST(a_result_does_not_fill_the_disk),
        FIXTURE_TEST(a_drivers_tickets_are_good_for_one_thing_each),
    };
    return RUN_TESTS(tests);
}
