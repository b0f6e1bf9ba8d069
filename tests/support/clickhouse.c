#include "tests/support/clickhouse.h"

#include "base/http_client.h"

#include <unistd.h>

#define PYTHON PENSTOCK_SOURCE "/build/chdb/bin/python"
#define FRONT PENSTOCK_SOURCE "/tests/support/clickhouse_front.py"

static void launch(ClickHouse *house, const char *port) {
    Fixture *fixture = house->fixture;
    if (access(PYTHON, X_OK) != 0)
        fail_test("chdb is not installed; run `make build/chdb/installed`");
    const char *front = FRONT;
    house->process = process_start(
        fixture, (Launch){.program = PYTHON,
                          .arguments = WORDS("-B", front, fixture_path(fixture, "clickhouse"),
                                             CLICKHOUSE_PASSWORD, port),
                          .connection = CONNECT_PIPES});
    Text line = text_trim(text_of(process_expect(house->process, "\n")));
    house->url = arena_copy(&fixture->arena, line).data;
}

ClickHouse clickhouse_start(Fixture *fixture) {
    ClickHouse house = {.fixture = fixture};
    launch(&house, NULL);
    house.sink = fixture_printf(
        fixture, "sink=clickhouse\nurl.name=%s\ntoken=" CLICKHOUSE_PASSWORD "\ndatabase.name=D",
        house.url);
    return house;
}

void clickhouse_end(ClickHouse *house, bool is_abrupt) {
    (void)(is_abrupt ? process_kill : process_stop)(house->process);
}

void clickhouse_start_again(ClickHouse *house) {
    launch(house, strrchr(house->url, ':') + 1);
}

/* A GET if there is no body. */
static const char *call(ClickHouse *house, const char *path, const char *body) {
    Fixture *fixture = house->fixture;
    Buffer reply = {0};
    HttpRequest request = {.method = body ? "POST" : "GET",
                           .url = fixture_printf(fixture, "%s%s", house->url, path),
                           .headers = WORDS("X-ClickHouse-Key: " CLICKHOUSE_PASSWORD),
                           .header_count = 1,
                           .body = text_of(body ? body : ""),
                           .timeout = PATIENCE,
                           .read = http_collect,
                           .context = &reply};
    HttpClient *client = http_client_new();
    int status = 0;
    Error error;
    bool ok = http_client_send(client, &request, &status, &error);
    http_client_free(client);
    for (size_t i = 0; i < reply.size; i++)
        reply.data[i] = (char)(reply.data[i] == '\t' ? '|' : reply.data[i]);
    if (reply.size && reply.data[reply.size - 1] == '\n')
        buffer_truncate(&reply, reply.size - 1);
    const char *text = buffer_finish(&reply, &fixture->arena);
    if (!ok)
        fail_test("%s: %s\n%s", request.url, error.message, process_log(house->process));
    return status == 200 ? text : fixture_printf(fixture, "ERROR: %s", text);
}

const char *clickhouse_query(ClickHouse *house, const char *sql) {
    if (text_starts_with(text_of(sql), "SELECT"))
        sql = fixture_printf(house->fixture, "%s FORMAT TabSeparatedRaw", sql);
    return call(house, "/?format_tsv_null_representation=NULL&mutations_sync=1&async_insert=0",
                sql);
}

void clickhouse_execute(ClickHouse *house, const char *sql) {
    assert_lacks(clickhouse_query(house, sql), "ERROR: ");
}

void clickhouse_assert(ClickHouse *house, const char *sql, const char *rows) {
    assert_string_equal(clickhouse_query(house, sql), rows);
}

void clickhouse_await(ClickHouse *house, const char *sql, const char *rows) {
    int64_t deadline = clock_steady() + PATIENCE;
    for (const char *found; strcmp(found = clickhouse_query(house, sql), rows) != 0;) {
        if (clock_steady() > deadline)
            fail_test("%s\ngives:\n%s\nand not:\n%s", sql, found, rows);
        clock_sleep(200 * MILLISECOND);
    }
}

void clickhouse_add_fault(ClickHouse *house, const char *kind, int count, const char *text) {
    const char *path = fixture_printf(house->fixture, "/fault?kind=%s&count=%d", kind, count);
    assert_string_equal(call(house, path, text), "");
}

void clickhouse_release(ClickHouse *house) {
    assert_string_equal(call(house, "/release", ""), "");
}

int64_t clickhouse_count(ClickHouse *house, const char *name) {
    return strtoll(call(house, fixture_printf(house->fixture, "/count?of=%s", name), NULL), NULL,
                   10);
}

void clickhouse_create_numbers(ClickHouse *house) {
    clickhouse_execute(house, "CREATE DATABASE D");
    clickhouse_execute(house, "CREATE TABLE D.T (N Int64) ENGINE = MergeTree ORDER BY N SETTINGS "
                              "non_replicated_deduplication_window = 1000, "
                              "enable_block_number_column = 1 COMMENT 'ENABLE_SCHEMA_EVOLUTION'");
}

/* Each insert gets the next block number, which stays with its rows through merges. */
const char *clickhouse_numbers(void *house) {
    return clickhouse_query(house, "SELECT N FROM D.T ORDER BY _block_number, _kafka_offset");
}
