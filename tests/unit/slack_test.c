/* Giving memory back after a load. Each look is set up, rather than waited for. */
#include "base/disk.h"
#include "sink/engine/housekeeping.h"
#include "sink/engine/upkeep/slack.h"
#include "tests/support/in_process.h"

/* 40 MB of blocks, since hashes do not compress. */
#define FILL_CACHE                                                                                 \
    "CREATE TABLE filler AS SELECT hash(i) AS n FROM range(5000000) r(i); CHECKPOINT; "            \
    "SELECT sum(n) FROM filler"

static int64_t number_of(Rig *rig, const char *sql) {
    int64_t number = 0;
    Error error;
    if (!store_query_number(rig->connection, sql, &number, &error))
        fail_test("%s", error.message);
    return number;
}

static int64_t cached_after_look(Rig *rig, Slack slack) {
    Error error;
    if (!slack_release(&slack, rig->engine, rig->connection, &error))
        fail_test("%s", error.message);
    return number_of(rig,
                     "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'BASE_TABLE'");
}

static void the_cache_goes_only_when_a_load_has_gone_quiet(void **state) {
    Rig *rig = *state;
    Error error;
    if (!store_execute(rig->connection, FILL_CACHE, NULL, &error))
        fail_test("%s", error.message);
    int64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    int64_t version = store_version(rig->engine->store);
    Slack quiet = {.looked_at = clock_steady() - 10 * SECOND, .cpu = cpu + HOUR};
    Slack busy = {.looked_at = quiet.looked_at, .cpu = cpu - HOUR};
    Slack only_read = {.looked_at = quiet.looked_at, .cpu = quiet.cpu, .version = version};

    assert_true(cached_after_look(rig, busy) > (int64_t)(32 * MIB));
    assert_true(cached_after_look(rig, only_read) > (int64_t)(32 * MIB));
    Snapshot snapshot;
    Connection *reader = store_connect(rig->engine->store, &error);
    assert_true(reader && store_read_begin(reader, &snapshot, &error));
    assert_true(cached_after_look(rig, quiet) > (int64_t)(32 * MIB));
    store_read_end(reader, &snapshot);
    store_disconnect(reader);

    assert_true(cached_after_look(rig, quiet) < (int64_t)(8 * MIB));
    assert_int_equal(store_version(rig->engine->store), version);
    assert_true(number_of(rig, "SELECT (current_setting('memory_limit') = '256.0 MiB')::BIGINT"));
}

static void rows_that_wait_for_a_checkpoint_get_it(void **state) {
    Rig *rig = *state;
    must_run(rig->a, "CREATE TABLE t AS SELECT UUID_STRING() AS s "
                     "FROM TABLE(GENERATOR(ROWCOUNT => 50000))");
    const char *log = fixture_path(rig->fixture, "data/tables.duckdb.wal");
    assert_true(disk_file_bytes(log) > (int64_t)MIB);
    cached_after_look(rig, (Slack){.looked_at = clock_steady() - 10 * SECOND,
                                   .cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) + HOUR});
    assert_int_equal(disk_file_bytes(log), 0);
    expect_rows(rig->a, "SELECT COUNT(DISTINCT s) FROM t", "50000");
}

int main(void) {
    const struct CMUnitTest tests[] = {RIG_TEST(the_cache_goes_only_when_a_load_has_gone_quiet),
                                       RIG_TEST(rows_that_wait_for_a_checkpoint_get_it)};
    return RUN_TESTS(tests);
}
