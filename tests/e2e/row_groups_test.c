/* How appended rows come to lie in DuckDB's file, and that they read back the same. */
#include "base/disk.h"
#include "sink/engine/store/store.h"
#include "tests/support/streaming.h"

#define LOG "data/tables.duckdb.wal"
#define TABLE "CREATE TABLE t (n INT, serial STRING, kind STRING, doc VARIANT)"

/* What write_rows puts there, in SQL. */
#define WRONG_ROWS                                                                                 \
    "SELECT COUNT(*), COUNT(DISTINCT n), COUNT_IF("                                                \
    "serial IS DISTINCT FROM CASE n % 1000 WHEN 1 THEN NULL WHEN 2 THEN '' "                       \
    "ELSE 'é' || n || IFF(n % 50000 = 5003, REPEAT('0', 300000), '') END OR "                     \
    "kind IS DISTINCT FROM LPAD(n % 7, 120, '0') OR doc:n::INT IS DISTINCT FROM n) FROM t"

static const char *write_rows(Fixture *fixture, int first, int count) {
    Buffer out = {0};
    for (int n = first; n < first + count; n++) {
        buffer_printf(&out, "{\"n\":%d,\"kind\":\"%0120d\",\"doc\":{\"n\":%d}", n, n % 7, n);
        if (n % 1000 == 2)
            buffer_append_string(&out, ",\"serial\":\"\"");
        else if (n % 1000 != 1)
            buffer_printf(&out, ",\"serial\":\"é%d%.*d\"", n, n % 50000 == 5003 ? 300000 : 0, 0);
        buffer_append_string(&out, "}\n");
    }
    return buffer_finish(&out, &fixture->arena);
}

/* Of the table t, whose process has ended: `aggregate` over its segments of values. */
static const char *ask_storage(Fixture *fixture, const char *aggregate) {
    Log log = {0};
    Error error;
    Store *store = store_open(&(StoreOptions){.path = fixture->data, .log = &log}, &error);
    Connection *connection = store ? store_connect(store, &error) : NULL;
    int64_t id = 0;
    if (!connection ||
        !store_query_number(connection,
                            "SELECT max(try_cast(table_name[2:] AS BIGINT)) FROM duckdb_tables()",
                            &id, &error))
        fail_test("%s", error.message);
    SqlType text = type_of(TYPE_VARCHAR);
    const char *sql = fixture_printf(fixture,
                                     "WITH segments AS (FROM pragma_storage_info('t%d') "
                                     "WHERE segment_type <> 'VALIDITY') %s",
                                     (int)id, aggregate);
    Cursor *cursor = store_query(connection, sql, &text, 1, &error);
    const Value *row = NULL;
    if (!cursor || !cursor_next(cursor, &row, &error) || !row)
        fail_test("%s", error.message);
    const char *answer = arena_copy(&fixture->arena, row->text).data;
    cursor_close(cursor);
    store_disconnect(connection);
    store_close(store);
    return answer;
}

static const char *zstd_columns(Fixture *fixture) {
    return ask_storage(fixture, "SELECT list_sort(list(DISTINCT column_name) "
                                "FILTER (compression = 'ZSTD'))::VARCHAR FROM segments");
}

static void a_flow_of_rows_is_checkpointed_as_it_fills_a_row_group(void **state) {
    enum { APPENDS = 15, ROWS = STORE_ROW_GROUP_SIZE / APPENDS };
    Fixture *fixture = *state;
    Process *server = serve(fixture, NULL);
    execute(fixture, TABLE);
    Api api = {fixture, server_await(fixture, server, fixture->data), NULL};
    ApiChannel channel = api_open(&api, "t-streaming", "c");
    int64_t logged = 0;
    for (int i = 0; i < APPENDS; i++) {
        int64_t now = disk_file_bytes(fixture_path(fixture, LOG));
        assert_true(now > logged);
        logged = now;
        assert_reply(api_append(&channel, NULL, write_rows(fixture, i * ROWS, ROWS)), 200, "");
    }
    assert_true(logged > (int64_t)(16 * MIB));
    assert_true(disk_file_bytes(fixture_path(fixture, LOG)) < (int64_t)MIB);
    assert_reply(api_append(&channel, NULL, write_rows(fixture, APPENDS * ROWS, 10)), 200, "");
    process_kill(server);

    assert_query(fixture, WRONG_ROWS, "122890|122890|0");
    assert_string_equal(ask_storage(fixture, "SELECT list(n ORDER BY id)::VARCHAR FROM (SELECT "
                                             "row_group_id AS id, sum(count) AS n FROM segments "
                                             "WHERE column_name = 'row_id' GROUP BY id)"),
                        "[122880, 10]");
}

static void copy_rows(Fixture *fixture, int first, int count) {
    fixture_write(fixture, fixture_printf(fixture, "data/stages/%d.json", first),
                  write_rows(fixture, first, count));
    execute(fixture, "COPY INTO t FROM @s FILE_FORMAT = (TYPE = JSON) "
                     "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE");
}

/* The log only points at such a row group, so recovery must find all of its blocks. */
static void a_first_large_load_chooses_zstd_for_texts_that_do_not_repeat(void **state) {
    Fixture *fixture = *state;
    Process *server = serve(fixture, NULL);
    execute(fixture, TABLE "; CREATE STAGE s URL = 'file://.'");
    copy_rows(fixture, 0, 125000);
    process_kill(server);

    server = serve(fixture, NULL);
    copy_rows(fixture, 125000, 125000);
    execute(fixture, "DELETE FROM t WHERE n % 5 = 4");
    process_kill(server);
    assert_query(fixture, WRONG_ROWS, "200000|200000|0");
    assert_query(fixture, WRONG_ROWS " WHERE n = 205003", "1|1|0");
    assert_string_equal(zstd_columns(fixture), "[c2, c4]");
}

static void a_table_that_has_rows_keeps_them_and_its_compression(void **state) {
    Fixture *fixture = *state;
    execute(fixture, TABLE "; CREATE STAGE s URL = 'file://.'");
    copy_rows(fixture, 4, 1);
    copy_rows(fixture, 5, 5000);
    assert_query(fixture, WRONG_ROWS, "5001|5001|0");
    assert_string_equal(ask_storage(fixture, "SELECT (count_if(compression = 'ZSTD'))::VARCHAR "
                                             "FROM segments"),
                        "0");
}

static void an_emptied_table_keeps_its_past(void **state) {
    Fixture *fixture = *state;
    execute(fixture, TABLE "; CREATE STAGE s URL = 'file://.'");
    copy_rows(fixture, 4, 1);
    execute(fixture, "CREATE STREAM changes ON TABLE t; DELETE FROM t");
    copy_rows(fixture, 5, 5000);
    assert_query(fixture,
                 "SELECT METADATA$ACTION, COUNT(*), MIN(serial) FROM changes GROUP BY 1 ORDER BY 1",
                 "DELETE|1|é4\nINSERT|5000|(empty)");
    assert_string_equal(zstd_columns(fixture), "[c2, c4]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_flow_of_rows_is_checkpointed_as_it_fills_a_row_group),
        FIXTURE_TEST(a_first_large_load_chooses_zstd_for_texts_that_do_not_repeat),
        FIXTURE_TEST(a_table_that_has_rows_keeps_them_and_its_compression),
        FIXTURE_TEST(an_emptied_table_keeps_its_past),
    };
    return RUN_TESTS(tests);
}
