/* Each statement of sql.files runs once, whatever edits, failures and kills come in between. */
#include "tests/support/harness.h"

#include <string.h>

#define CONFIG "pipeline.properties"

#define TABLES                                                                                     \
    "CREATE OR REPLACE TABLE t (n INT, doc VARIANT);\n"                                            \
    "CREATE STREAM s ON TABLE t;\n"                                                                \
    "INSERT INTO t SELECT 1, PARSE_JSON('{\"a\":1,\n\"A\":2}');\n"

static void write_files(Fixture *fixture, const char *sql) {
    fixture_write(
        fixture, CONFIG,
        "bootstrap.servers=127.0.0.1:9\ntopics=orders,order\ndata.dir=data\nsql.files=p.sql\n");
    fixture_write(fixture, "p.sql", sql);
}

static Outcome apply(Fixture *fixture, const char *sql, int status) {
    write_files(fixture, sql);
    return assert_status(penstock(fixture, "apply", CONFIG), status);
}

static void assert_nothing_pending(Fixture *fixture, const char *sql) {
    assert_string_equal(apply(fixture, sql, 0).out, "Nothing is pending.\n");
}

static void layout_is_no_edit_and_a_repeat_is_new(void **state) {
    Fixture *fixture = *state;
    assert_contains(apply(fixture, TABLES, 0).out, "p.sql:2: CREATE STREAM S");
    assert_nothing_pending(fixture,
                           "-- The tables\r\ncreate stream s on table T;;\r\n"
                           "CREATE OR REPLACE TABLE t (\r\n\tn int, /* raw */ doc VARIANT\r\n);\r\n"
                           "INSERT INTO t SELECT 1,PARSE_JSON('{\"a\":1,\r\n\"A\":2}') // the end");
    apply(fixture, TABLES "INSERT INTO t (n) VALUES (2); INSERT INTO t (n) VALUES (2);", 0);
    assert_query(fixture, "SELECT n FROM s ORDER BY n", "1\n2\n2");
}

static void a_failed_statement_stays_pending(void **state) {
    Fixture *fixture = *state;
    const char *sql = TABLES "\nBEGIN;\nINSERT INTO t (n) VALUES (2);\n"
                             "INSERT INTO t (n)\n  SELECT n FROM later;\nCOMMIT;\n";
    const char *message = apply(fixture, sql, 1).err;
    assert_contains(message, "p.sql:8: ");
    assert_contains(message, "line 9");
    assert_query(fixture, "SELECT n FROM t", "1");
    execute(fixture, "CREATE TABLE later AS SELECT 3 AS n");
    apply(fixture, sql, 0);
    assert_nothing_pending(fixture, sql);
    assert_query(fixture, "SELECT n FROM t ORDER BY n", "1\n2\n3");
    assert_contains(apply(fixture, "BEGIN; DELETE FROM t;", 1).err, "add a COMMIT");
    assert_query(fixture, "SELECT COUNT(*) FROM t", "3");
}

static void the_session_is_set_up_on_every_pass(void **state) {
    Fixture *fixture = *state;
    const char *start = "SET size = 7; CREATE SCHEMA a; CREATE TABLE t (n INT);\n"
                        "CREATE SCHEMA b; CREATE TABLE t (n INT);\n";
    const char *insert = "INSERT INTO t VALUES ($size);";
    apply(fixture, start, 0);
    apply(fixture, fixture_printf(fixture, "%s%s USE SCHEMA a; %s", start, insert, insert), 0);
    assert_query(fixture, "SELECT * FROM a.t x, b.t y", "7|7");
}

static void an_edited_view_is_applied_again_and_keeps_its_stream(void **state) {
    Fixture *fixture = *state;
    const char *format = TABLES "CREATE VIEW IF NOT EXISTS v AS SELECT doc:%s AS x FROM t;\n"
                                "CREATE STREAM vs ON VIEW v SHOW_INITIAL_ROWS = TRUE;";
    const char *const keys[][2] = {{"a", "1"}, {"A", "2"}, {"a", "1"}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        apply(fixture, fixture_printf(fixture, format, keys[i][0]), 0);
        assert_query(fixture, "SELECT x FROM vs", keys[i][1]);
    }
}

static void an_edited_task_keeps_its_state(void **state) {
    Fixture *fixture = *state;
    serve(fixture, NULL);
    const char *format = "CREATE TABLE log (n INT);\n"
                         "CREATE TASK head SCHEDULE = '1 SECOND' AS INSERT INTO log VALUES (%d);\n"
                         "CREATE TASK child AFTER head AS INSERT INTO log VALUES (%d);\n"
                         "ALTER TASK child RESUME; ALTER TASK head RESUME;";
    apply(fixture, fixture_printf(fixture, format, 1, 2), 0);
    apply(fixture, fixture_printf(fixture, format, 3, 4), 0);
    assert_eventually(fixture, "SELECT DISTINCT n FROM log WHERE n > 2 ORDER BY n", "3\n4");
    execute(fixture, "ALTER TASK head SUSPEND");
    apply(fixture, fixture_printf(fixture, format, 5, 4), 0);
    assert_query(fixture,
                 "SHOW TASKS; SELECT \"name\", \"state\" FROM TABLE(RESULT_SCAN(-1)) ORDER BY 1",
                 "CHILD|started\nHEAD|suspended");
}

static void an_edit_never_replaces_a_table_or_a_stream(void **state) {
    Fixture *fixture = *state;
    apply(fixture, TABLES, 0);
    const char *message = apply(fixture, "\nCREATE OR REPLACE TABLE t (n INT);", 1).err;
    assert_contains(message, "p.sql:2: ");
    assert_contains(message, "ALTER TABLE");
    assert_contains(apply(fixture, "CREATE OR REPLACE STREAM s ON TABLE t;", 1).err,
                    "DROP STREAM MAIN.PUBLIC.S");
    assert_query(fixture, "SELECT n FROM s", "1");
    assert_nothing_pending(fixture, TABLES);
    apply(fixture, "DROP STREAM MAIN.PUBLIC.S; CREATE OR REPLACE STREAM s ON TABLE t;", 0);
    assert_query(fixture, "SELECT COUNT(*) FROM s", "0");
}

static void a_topics_missing_table_gets_a_starter_that_works(void **state) {
    Fixture *fixture = *state;
    assert_lacks(apply(fixture, "CREATE STREAM s ON TABLE other;", 1).err, "CREATE TABLE");
    const char *sql = "CREATE STREAM s ON TABLE orders;";
    const char *starter = strstr(apply(fixture, sql, 1).err, "CREATE TABLE IF NOT EXISTS ORDERS");
    assert_non_null(starter);
    assert_contains(apply(fixture, "CREATE STREAM s ON TABLE \"ORDER\";", 1).err,
                    "CREATE TABLE IF NOT EXISTS \"ORDER\" (");
    apply(fixture, fixture_printf(fixture, "%s\n%s", starter, sql), 0);
    assert_query(fixture, "SELECT COUNT(record_metadata) FROM s", "0");
}

static void a_dry_run_checks_what_is_pending_and_changes_nothing(void **state) {
    Fixture *fixture = *state;
    serve(fixture, NULL);
    apply(fixture, TABLES, 0);
    write_files(fixture, TABLES "CREATE STREAM late ON TABLE t;\n"
                                "CREATE TABLE copy AS SELECT n FROM s UNION SELECT n FROM late;\n"
                                "SELECT missing FROM copy;");
    Outcome outcome = assert_status(penstock(fixture, "apply", CONFIG, "--dry-run"), 1);
    assert_lacks(outcome.out, "p.sql:1:");
    assert_contains(outcome.out, "p.sql:6: CREATE TABLE COPY");
    assert_contains(outcome.err, "p.sql:7: ");
    assert_query(fixture, "SELECT n FROM s", "1");
    assert_contains(query(fixture, "SELECT * FROM copy"), "does not exist");
}

/* Each kill comes as soon as the server has logged some more statements, so in mid-file. */
static void kills_never_repeat_or_lose_a_statement(void **state) {
    enum { INSERTS = 200, KILLS = 5, STRIDE = 30 };
    Fixture *fixture = *state;
    Buffer text = {0};
    buffer_append_string(&text, "CREATE OR REPLACE TABLE t (n INT);\n");
    for (int n = 1; n <= INSERTS; n++)
        buffer_printf(&text, "INSERT INTO t VALUES (%d);\n", n);
    write_files(fixture, buffer_finish(&text, &fixture->arena));
    for (int kill = 0; kill < KILLS; kill++) {
        Process *server = serve(fixture, NULL);
        Process *command = penstock_start(fixture, "apply", CONFIG);
        const char *progress = fixture_printf(fixture, "p.sql:%d:", (kill + 1) * STRIDE);
        eventually(strstr(process_log(server), progress) || !process_is_running(command));
        process_kill(server);
        process_wait(command);
    }
    serve(fixture, NULL);
    Process *rival = penstock_start(fixture, "apply", CONFIG);
    assert_status(penstock(fixture, "apply", CONFIG), 0);
    assert_status(process_wait(rival), 0);
    assert_query(fixture, "SELECT COUNT(*), COUNT(DISTINCT n) FROM t", "200|200");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(layout_is_no_edit_and_a_repeat_is_new),
        FIXTURE_TEST(a_failed_statement_stays_pending),
        FIXTURE_TEST(the_session_is_set_up_on_every_pass),
        FIXTURE_TEST(an_edited_view_is_applied_again_and_keeps_its_stream),
        FIXTURE_TEST(an_edited_task_keeps_its_state),
        FIXTURE_TEST(an_edit_never_replaces_a_table_or_a_stream),
        FIXTURE_TEST(a_topics_missing_table_gets_a_starter_that_works),
        FIXTURE_TEST(a_dry_run_checks_what_is_pending_and_changes_nothing),
        FIXTURE_TEST(kills_never_repeat_or_lose_a_statement),
    };
    return RUN_TESTS(tests);
}
