/* Recovery mends what a power cut tore, but never takes other damage for that. */
#include "base/disk.h"
#include "base/files.h"
#include "tests/support/harness.h"

#include <fcntl.h>
#include <unistd.h>

#define LOG "data/tables.duckdb.wal"
#define TABLES "data/tables.duckdb"
#define LONG_INSERT "INSERT INTO t SELECT UUID_STRING() FROM TABLE(GENERATOR(ROWCOUNT => 100))"

enum { SECTOR = 512, FIRST_BLOCK_AT = 3 * 4096, BLOCK_SIZE = 256 * 1024 };

/* Overwrites bytes of a file, and leaves what was there in their place. */
static void swap_bytes(Fixture *fixture, const char *name, off_t at, char *bytes, size_t size) {
    char old[SECTOR];
    int file = open(fixture_path(fixture, name), O_RDWR | O_CLOEXEC);
    assert_int_equal(pread(file, old, size, at), size);
    assert_int_equal(pwrite(file, bytes, size, at), size);
    memcpy(bytes, old, size);
    close(file);
}

/* Returns where a sector starts that lies among the commit's strings. */
static off_t commit_rows(Fixture *fixture) {
    execute(fixture, LONG_INSERT);
    return (disk_file_bytes(fixture_path(fixture, LOG)) / SECTOR - 4) * SECTOR;
}

static void assert_refused(Fixture *fixture, off_t at, char filler, size_t size) {
    char bytes[SECTOR];
    memset(bytes, filler, size);
    int64_t log_size = disk_file_bytes(fixture_path(fixture, LOG));
    swap_bytes(fixture, LOG, at, bytes, size);
    assert_contains(query(fixture, "SELECT 1"), "Corrupt WAL file");
    assert_int_equal(disk_file_bytes(fixture_path(fixture, LOG)), log_size);
    swap_bytes(fixture, LOG, at, bytes, size);
}

static void only_a_hole_in_the_last_commit_is_mended(void **state) {
    Fixture *fixture = *state;
    Process *server = serve(fixture, NULL);
    execute(fixture, "CREATE TABLE t (s STRING)");
    off_t in_first = commit_rows(fixture);
    off_t in_last = commit_rows(fixture);
    process_kill(server);

    assert_refused(fixture, in_first, 0, SECTOR);
    assert_refused(fixture, in_last, '!', 8);

    swap_bytes(fixture, LOG, in_last, (char[SECTOR]){0}, SECTOR);
    server = serve(fixture, NULL);
    assert_contains(process_log(server), "was only partly written");
    execute(fixture, "INSERT INTO t VALUES ('after')");
    process_kill(server);
    assert_query(fixture, "SELECT COUNT(*), COUNT_IF(s = 'after') FROM t", "101|1");
}

/* If it were still there at the next commit, a power cut could leave a mix of the two. */
static void an_unfinished_commit_is_cut_off_at_the_start(void **state) {
    Fixture *fixture = *state;
    const char *log = fixture_path(fixture, LOG);
    execute(fixture, "CREATE TABLE t (s STRING)");
    for (int whole_commits = 0; whole_commits < 2; whole_commits++) {
        Process *session = sql_start(fixture);
        if (whole_commits)
            sql_ask(fixture, session, LONG_INSERT);
        int64_t whole = disk_file_bytes(log);
        sql_ask(fixture, session,
                "INSERT INTO t SELECT UUID_STRING() FROM TABLE(GENERATOR(ROWCOUNT => 5000))");
        process_kill(session);
        assert_int_equal(truncate(log, disk_file_bytes(log) - 1), 0);

        session = sql_start(fixture);
        assert_string_equal(sql_ask(fixture, session, "SELECT COUNT(*) FROM t"),
                            whole_commits ? "100" : "0");
        assert_int_equal(disk_file_bytes(log), whole);
        process_kill(session);
    }
    execute(fixture, LONG_INSERT);
    assert_query(fixture, "SELECT COUNT(*) FROM t", "200");
}

/* The end of a small database's block holds nothing. Doing this twice undoes it. */
static void flip_end_of_each_block(Fixture *fixture) {
    off_t size = disk_file_bytes(fixture_path(fixture, TABLES));
    for (off_t at = FIRST_BLOCK_AT + BLOCK_SIZE - SECTOR; at < size; at += BLOCK_SIZE) {
        char byte = 0;
        swap_bytes(fixture, TABLES, at, &byte, 1);
        byte ^= 1;
        swap_bytes(fixture, TABLES, at, &byte, 1);
    }
}

static void damage_after_a_clean_end_is_refused(void **state) {
    Fixture *fixture = *state;
    execute(fixture, "CREATE TABLE t (s STRING); " LONG_INSERT);
    flip_end_of_each_block(fixture);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_contains(query(fixture, "SELECT 1"), "Corrupt database file");
    flip_end_of_each_block(fixture);
    assert_query(fixture, "SELECT COUNT(DISTINCT s) FROM t", "100");
}

static Text read_tables(Fixture *fixture) {
    Buffer contents = {0};
    Error error;
    if (!file_read(fixture_path(fixture, TABLES), SIZE_MAX, &contents, &error))
        fail_test("%s", error.message);
    size_t size = contents.size;
    return (Text){buffer_finish(&contents, &fixture->arena), size};
}

/* Leaves a checkpoint that had no log, of which every other sector arrived, but not its header. */
static void tear_a_checkpoint(Fixture *fixture) {
    Process *session = sql_start(fixture);
    sql_ask(fixture, session, "SELECT 1");
    process_kill(session);
    assert_int_equal(disk_file_bytes(fixture_path(fixture, LOG)), 0);
    const char *lock = fixture_path(fixture, "data/lock");
    int64_t lock_size = disk_file_bytes(lock);
    Text before = read_tables(fixture);

    execute(fixture, "INSERT INTO t0 VALUES (1000)");
    Text after = read_tables(fixture);
    for (size_t at = FIRST_BLOCK_AT; at < before.size && at < after.size; at += (size_t)2 * SECTOR)
        memcpy((char *)before.data + at, after.data + at, SECTOR);
    fixture_write_bytes(fixture, TABLES, before);
    assert_int_equal(truncate(lock, lock_size), 0);
}

/* Not every checkpoint overwrites a block that is in use, so several are torn. */
static void a_torn_checkpoint_is_mended(void **state) {
    enum { TABLE_COUNT = 100, ROUNDS = 4 };
    Fixture *fixture = *state;
    Buffer creates = {0};
    Buffer sum = {0};
    for (int i = 0; i < TABLE_COUNT; i++) {
        buffer_printf(&creates, "CREATE TABLE t%d (n INT) AS SELECT 1;", i);
        buffer_printf(&sum, "%s(SELECT SUM(n) FROM t%d)", i ? " + " : "SELECT ", i);
    }
    execute(fixture, buffer_finish(&creates, &fixture->arena));
    const char *total = buffer_finish(&sum, &fixture->arena);
    int mended = 0;
    for (int round = 0; round < ROUNDS; round++) {
        tear_a_checkpoint(fixture);
        Outcome outcome = assert_status(penstock(fixture, "verify", "--data", fixture->data), 0);
        mended += strstr(outcome.err, "was only partly overwritten") != NULL;
        assert_int_equal(query_number(fixture, total), TABLE_COUNT + round);
        execute(fixture, fixture_printf(fixture, "INSERT INTO t%d VALUES (1)", round * 30));
    }
    assert_true(mended > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(only_a_hole_in_the_last_commit_is_mended),
        FIXTURE_TEST(an_unfinished_commit_is_cut_off_at_the_start),
        FIXTURE_TEST(damage_after_a_clean_end_is_refused),
        FIXTURE_TEST(a_torn_checkpoint_is_mended),
    };
    return RUN_TESTS(tests);
}
