/* `apply` and `check` with a remote sink: to another Penstock, and to one that passes for
 * Snowflake. */
#include "base/files.h"
#include "tests/support/kafka.h"
#include "tests/support/snowflake_disguise.h"

#define ONLY_PENSTOCK                                                                              \
    "CREATE TABLE t (n INT);\n"                                                                    \
    "CREATE DYNAMIC TABLE d WAREHOUSE = w\n"                                                       \
    "  TARGET_LAG = '1 second' AS SELECT n FROM t;\n"

#define TABLES "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'PUBLIC'"

typedef struct {
    Kafka *kafka;
    Fixture *fixture;
    Disguise *disguise; /* NULL if the warehouse is openly a Penstock */
} Site;

static int set_up(void **state, bool is_disguised) {
    kafka_set_up(state);
    Kafka *kafka = *state;
    Fixture *fixture = kafka->fixture;
    ServerAddress server = server_await(fixture, serve(fixture, NULL), fixture->data);
    Site *site = *state = ARENA_NEW(&fixture->arena, Site);
    *site = (Site){kafka, fixture, is_disguised ? disguise_start(fixture, server) : NULL};
    const char *topic = kafka_create_topic(kafka, "orders", 1);
    fixture_write(fixture, "remote.properties",
                  fixture_printf(fixture,
                                 "bootstrap.servers=%s\ntopics=%s\ntopic2table.map=%s:orders\n"
                                 "sink=snowflake\nurl.name=%s\ntoken=%s\ndata.dir=worker\n"
                                 "sql.files=p.sql\n",
                                 kafka->address, topic, topic,
                                 is_disguised ? disguise_url(site->disguise) : server.url,
                                 server.token));
    return 0;
}

static int set_up_penstock(void **state) {
    return set_up(state, false);
}

static int set_up_snowflake(void **state) {
    return set_up(state, true);
}

static int tear_down(void **state) {
    Site *site = *state;
    disguise_stop(site->disguise);
    *state = site->kafka;
    return kafka_tear_down(state);
}

static Outcome apply(const Site *site, const char *sql, int status) {
    fixture_write(site->fixture, "p.sql", sql);
    return assert_status(penstock(site->fixture, "apply", "remote.properties"), status);
}

static Outcome check(const Site *site, const char *sql, int status) {
    fixture_write(site->fixture, "p.sql", sql);
    return assert_status(penstock(site->fixture, "check", "remote.properties"), status);
}

/* ---- The same for both ---- */

static void each_statement_runs_once_in_its_schema(void **state) {
    Site *site = *state;
    const char *sql = "SET name = 't';\nSET copy = 'u' || 'v';\n"
                      "CREATE SCHEMA s;\n"
                      "CREATE OR REPLACE TABLE IDENTIFIER($name) (n INT); -- a comment\n"
                      "INSERT INTO t VALUES (1);\n"
                      "BEGIN;\nINSERT INTO t VALUES (1);\nCOMMIT;\n"
                      "BEGIN\n  INSERT INTO t SELECT LENGTH('it''s \\\\;');\nEND;\n"
                      "USE SCHEMA public;\n"
                      "CREATE TABLE IDENTIFIER($copy) AS SELECT * FROM s.t -- no semicolon";
    const char *said = apply(site, sql, 0).out;
    assert_contains(said, "p.sql:3: CREATE SCHEMA S\n");
    assert_contains(said, "p.sql:13: CREATE TABLE UV\n");
    assert_string_equal(apply(site, sql, 0).out, "Nothing is pending.\n");
    apply(site, fixture_printf(site->fixture, "%s\n;INSERT INTO uv SELECT LENGTH($name)", sql), 0);
    assert_query(site->fixture, "SELECT (SELECT SUM(n) FROM s.t), SUM(n) FROM uv", "9|10");
}

static void a_failed_statement_stays_pending(void **state) {
    Site *site = *state;
    const char *sql = "CREATE TABLE a (n INT);\nINSERT INTO a VALUES (1);\n"
                      "CREATE TABLE taken (n INT);\nINSERT INTO a VALUES (2);\n";
    execute(site->fixture, "CREATE TABLE taken (n INT)");
    Outcome outcome = apply(site, sql, 1);
    assert_contains(outcome.out, "p.sql:2: INSERT INTO A");
    assert_lacks(outcome.out, "p.sql:3");
    assert_contains(outcome.err, "p.sql:3: ");
    assert_contains(outcome.err, "already exists");
    execute(site->fixture, "DROP TABLE taken");
    apply(site, sql, 0);
    assert_query(site->fixture, "SELECT n FROM a ORDER BY n", "1\n2");
}

static const char *graph(const Site *site, int root, int child, const char *more) {
    return fixture_printf(site->fixture,
                          "CREATE TABLE t (n INT);\nCREATE VIEW v AS SELECT %d AS n;\n"
                          "CREATE TASK root SCHEDULE = '8 hours' AS SELECT %d;\n"
                          "CREATE TASK child AFTER root AS BEGIN SELECT %d; END;\n"
                          "ALTER TASK child RESUME;\nALTER TASK root RESUME;\n%s",
                          root, root, child, more);
}

static void assert_tasks(const Site *site, const char *rows) {
    assert_query(site->fixture,
                 "SHOW TASKS; SELECT \"name\", \"state\", REGEXP_SUBSTR(\"definition\", '[0-9]'), "
                 "ARRAY_SIZE(\"predecessors\") FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1",
                 rows);
}

static void an_edited_task_keeps_its_state_and_its_links(void **state) {
    Site *site = *state;
    apply(site, graph(site, 1, 1, ""), 0);
    apply(site, graph(site, 2, 3, "CREATE TASK late AFTER root AS SELECT 4;"), 0);
    assert_tasks(site, "CHILD|started|3|1\nLATE|suspended|4|1\nROOT|started|2|0");
    assert_query(site->fixture, "SELECT n FROM v", "2");
    execute(site->fixture, "CREATE TASK taken AS SELECT 5");
    apply(site, graph(site, 2, 3, "CREATE TASK taken AFTER root AS SELECT 6;"), 1);
    assert_contains(query(site->fixture, "DESCRIBE TASK root"), "started");
    apply(site, graph(site, 1, 3, "DROP TASK IF EXISTS taken; ALTER TASK root SUSPEND;"), 0);
    assert_tasks(site, "CHILD|started|3|1\nLATE|suspended|4|1\nROOT|suspended|1|0");
}

static void an_edit_never_replaces_a_table(void **state) {
    Site *site = *state;
    apply(site, "CREATE OR REPLACE TABLE t AS SELECT 1 AS n;", 0);
    assert_contains(apply(site, "CREATE OR REPLACE TABLE t AS SELECT 2 AS n;", 1).err,
                    "lose its rows");
    assert_query(site->fixture, "SELECT n FROM t", "1");
    const char *afresh = "DROP TABLE IF EXISTS t;\nCREATE OR REPLACE TABLE t AS SELECT 2 AS n;";
    assert_contains(check(site, afresh, 0).out, "statements pending: 2");
    apply(site, afresh, 0);
    assert_query(site->fixture, "SELECT n FROM t", "2");
}

static void a_topic_without_its_table_gets_a_starter(void **state) {
    assert_contains(apply(*state, "CREATE VIEW v AS SELECT * FROM orders;", 1).err,
                    "CREATE TABLE IF NOT EXISTS ORDERS");
}

static void check_writes_nothing(void **state) {
    Site *site = *state;
    assert_contains(check(site, "CREATE TABLE t (n INT);", 0).out, "p.sql:1: CREATE TABLE T");
    assert_contains(check(site, "CREATE TABLE t (n INT);\nINSERT INTO t (m) VALUES (1);", 1).err,
                    "p.sql:2: ");
    assert_query(site->fixture, TABLES, "0");
    assert_false(file_exists(fixture_path(site->fixture, "worker")));
}

static void the_config_says_where_the_files_start(void **state) {
    Site *site = *state;
    execute(site->fixture, "CREATE DATABASE other; CREATE SCHEMA other.raw");
    fixture_write(site->fixture, "p.sql", "CREATE TABLE t AS SELECT 7 AS n;");
    assert_status(penstock(site->fixture, "apply", "remote.properties", "--set",
                           "database.name=other", "--set", "schema.name=raw"),
                  0);
    assert_query(site->fixture, "SELECT n FROM other.raw.t", "7");
    assert_contains(assert_status(penstock(site->fixture, "apply", "remote.properties", "--set",
                                           "database.name=absent"),
                                  1)
                        .err,
                    "ABSENT");
}

/* ---- For one of them ---- */

static void snowflake_gets_nothing_of_what_it_would_refuse(void **state) {
    Site *site = *state;
    assert_contains(check(site, ONLY_PENSTOCK, 1).out, "p.sql:3: TARGET_LAG = '1 second'");
    assert_contains(apply(site, ONLY_PENSTOCK, 1).out, "p.sql:3: TARGET_LAG = '1 second'");
    assert_query(site->fixture, TABLES, "0");
    assert_status(penstock(site->fixture, "apply", "remote.properties", "--force"), 0);
    assert_query(site->fixture, "SELECT COUNT(*) FROM penstock_ledger", "2");
}

static void the_files_cannot_remove_the_ledger(void **state) {
    assert_contains(apply(*state, "CREATE OR REPLACE SCHEMA public;", 1).err, "remove the ledger");
}

static void a_user_may_have_the_name_of_the_ledgers_database(void **state) {
    assert_contains(apply(*state, "CREATE OR REPLACE USER main;\nDROP USER main;", 0).out,
                    "p.sql:2: DROP USER MAIN");
}

static void another_penstock_takes_it_all_into_its_own_ledger(void **state) {
    Site *site = *state;
    const char *said = check(site, ONLY_PENSTOCK, 0).out;
    assert_contains(said, "p.sql:3: TARGET_LAG = '1 second'");
    assert_contains(said, "The warehouse is a Penstock");
    apply(site, ONLY_PENSTOCK, 0);
    fixture_write(site->fixture, "local.properties", "data.dir=data\nsql.files=p.sql\n");
    assert_string_equal(assert_status(penstock(site->fixture, "apply", "local.properties"), 0).out,
                        "Nothing is pending.\n");
    assert_contains(apply(site, "CALL SYSTEM$APPLY_PIPELINE('APPLY', 'f', 'SELECT 1');", 1).err,
                    "inside the files");
}

static void clickhouse_runs_no_files(void **state) {
    Fixture *fixture = *state;
    fixture_write(fixture, "p.sql", "SELECT 1;");
    fixture_write(fixture, "c.properties",
                  "sink=clickhouse\nurl.name=http://127.0.0.1:1\nsql.files=p.sql\n");
    assert_contains(assert_status(penstock(fixture, "apply", "c.properties"), 2).err,
                    "ClickHouse's own client");
}

#define ON_PENSTOCK(test)                                                                          \
    { #test " on Penstock", test, set_up_penstock, tear_down, NULL }
#define ON_SNOWFLAKE(test)                                                                         \
    { #test " on Snowflake", test, set_up_snowflake, tear_down, NULL }
#define ON_BOTH(test) ON_PENSTOCK(test), ON_SNOWFLAKE(test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(each_statement_runs_once_in_its_schema),
        ON_BOTH(a_failed_statement_stays_pending),
        ON_BOTH(an_edited_task_keeps_its_state_and_its_links),
        ON_BOTH(an_edit_never_replaces_a_table),
        ON_BOTH(a_topic_without_its_table_gets_a_starter),
        ON_BOTH(check_writes_nothing),
        ON_BOTH(the_config_says_where_the_files_start),
        ON_SNOWFLAKE(snowflake_gets_nothing_of_what_it_would_refuse),
        ON_SNOWFLAKE(the_files_cannot_remove_the_ledger),
        ON_SNOWFLAKE(a_user_may_have_the_name_of_the_ledgers_database),
        ON_PENSTOCK(another_penstock_takes_it_all_into_its_own_ledger),
        FIXTURE_TEST(clickhouse_runs_no_files),
    };
    return RUN_TESTS(tests);
}
