/*
 * Each call of a backup, and of an unload, fails in turn; then the power is cut at each. What was
 * reported as done must outlast a power cut, and whatever has its final name must be whole.
 */
#include "base/files.h"
#include "tests/support/disk_turns.h"
#include "tests/support/fault_run.h"
#include "tests/support/victim.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>

#define STAGE "internal-stages/*"

typedef struct {
    const char *name;
    /* Returns the failure that its user is shown, or NULL. */
    const char *(*run)(Victim *victim);
    /* Checks what a failure left. False if there is nothing to try again. */
    bool (*check_remains)(Victim *victim);
    /* With no process running. */
    void (*judge)(Victim *victim, bool is_done);
    int64_t least_calls;
} Export;

typedef LIST(const char *) Paths;

/* Hidden names, such as those of a stage's drafts, do not match. */
static Paths find_paths(Fixture *fixture, const char *pattern) {
    Paths paths = {0};
    glob_t found = {0};
    (void)glob(fixture_path(fixture, pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ARENA_PUSH(&fixture->arena, &paths, arena_copy_string(&fixture->arena, found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

/* ---- Unloading ---- */

enum { UNLOADED_FILES = 3 };

/* Two files that we write, and one that DuckDB does. */
static const char *unload_into(Workload *workload, const char *folder) {
    workload->refusals = "";
    for (const char *const *format =
             WORDS("CSV COMPRESSION = NONE) MAX_FILE_SIZE = 50", "PARQUET)");
         *format; format++) {
        const char *sql = fixture_printf(workload->fixture,
                                         "COPY INTO @outbox/%s/ FROM (SELECT n FROM t ORDER BY n) "
                                         "OVERWRITE = TRUE FILE_FORMAT = (TYPE = %s",
                                         folder, *format);
        if (!workload_ask(workload, sql))
            return workload->refusals;
    }
    return NULL;
}

/* Returns how many files match. Each must equal its namesake that was unloaded without a fault. */
static size_t compare_with_models(Fixture *fixture, const char *pattern) {
    Paths paths = find_paths(fixture, pattern);
    for (size_t i = 0; i < paths.count; i++) {
        const char *name = strrchr(paths.items[i], '/') + 1;
        Paths models =
            find_paths(fixture, fixture_printf(fixture, "data/" STAGE "/model/%s", name));
        Buffer model = {0};
        Buffer file = {0};
        Error error;
        bool is_whole = models.count == 1 && file_read(models.items[0], MIB, &model, &error) &&
                        file_read(paths.items[i], MIB, &file, &error) && file.size &&
                        text_equal(buffer_text(&file), buffer_text(&model));
        buffer_free(&model);
        buffer_free(&file);
        if (!is_whole)
            fail_test("%s is not whole", paths.items[i]);
    }
    return paths.count;
}

static const char *unload(Victim *victim) {
    return unload_into(&victim->workload, "new/folder");
}

static void judge_unload(Victim *victim, bool is_done) {
    size_t count = compare_with_models(victim->workload.fixture, "data/" STAGE "/new/folder/*");
    if (is_done)
        assert_int_equal(count, UNLOADED_FILES);
}

static bool check_unload_remains(Victim *victim) {
    judge_unload(victim, false);
    assert_int_equal(
        find_paths(victim->workload.fixture, "data/" STAGE "/new/folder/.penstock-*").count, 0);
    return true;
}

/* ---- Backup ---- */

#define COPY "new/parent/copy"

/* The server's calls and the command's never overlap, so they can share the disk. */
static const char *back_up(Victim *victim) {
    Launch launch = {.arguments = WORDS("backup", "--data", "data", COPY),
                     .environment = victim->disk.environment};
    Outcome outcome = process_wait(process_start(victim->workload.fixture, launch));
    return outcome.status ? outcome.err : NULL;
}

/* Only the last call, which syncs the copy's name, can fail once the copy has it. */
static bool check_backup_remains(Victim *victim) {
    Fixture *fixture = victim->workload.fixture;
    assert_int_equal(find_paths(fixture, COPY ".partial-*").count, 0);
    if (!find_paths(fixture, COPY).count)
        return true;
    assert_string_equal(victim->disk.control->struck, "sync parent");
    return false;
}

/* Restores it as the manual says, behind the shim's back, and then puts the original back. */
static void judge_backup(Victim *victim, bool is_done) {
    Fixture *fixture = victim->workload.fixture;
    if (!is_done && !find_paths(fixture, COPY).count)
        return;
    assert_int_equal(compare_with_models(fixture, COPY "/" STAGE "/model/*"), UNLOADED_FILES);
    assert_string_equal(fixture_read(fixture, COPY "/format"),
                        fixture_read(fixture, "data/format"));
    assert_string_equal(fixture_read(fixture, COPY "/token"), fixture_read(fixture, "data/token"));
    const char *aside = fixture_path(fixture, "original");
    assert_int_equal(rename(fixture->data, aside), 0);
    Launch restore = {.program = "cp", .arguments = WORDS("-a", COPY, "data")};
    assert_status(process_wait(process_start(fixture, restore)), 0);
    Workload restored = victim->workload;
    restored.environment = NULL;
    workload_start(&restored);
    oracle_check(&restored);
    process_kill(restored.process);
    Error error;
    if (!folder_remove(fixture->data, &error))
        fail_test("%s", error.message);
    assert_int_equal(rename(aside, fixture->data), 0);
}

/* ---- The blows ---- */

static const Export UNLOAD = {"unloading", unload, check_unload_remains, judge_unload, 20};
static const Export BACKUP = {"backup", back_up, check_backup_remains, judge_backup, 40};

static void remove_copies(Fixture *fixture) {
    Paths paths = find_paths(fixture, "new");
    Error error;
    for (size_t i = 0; i < paths.count; i++) {
        if (!folder_remove(paths.items[i], &error))
            fail_test("%s", error.message);
    }
}

static void prepare(Workload *workload) {
    remove_copies(workload->fixture);
    workload_start(workload);
    if (!workload_step(workload) || !workload_ask(workload, "CREATE STAGE outbox") ||
        unload_into(workload, "model"))
        fail_test("%s", workload->refusals);
}

/* The pipeline commits by itself too. disk_faults_test.c judges the failures of those calls. */
static bool has_hit_a_commit(const DiskControl *control) {
    return strstr(control->struck, " tables.duckdb.wal") ||
           strcmp(control->struck, "sync data") == 0;
}

/* The server must outlive the failure, and a second try succeed. Says whether one was made. */
static bool try_again(Victim *victim, const Export *export, const char *failure, int error) {
    assert_contains(failure, strerror(error));
    if (!export->check_remains(victim))
        return false;
    failure = export->run(victim);
    if (failure)
        fail_test("the second try failed too: %s", failure);
    return true;
}

static bool strike(Kafka *kafka, const void *scene, DiskTrap trap) {
    const Export *export = scene;
    Victim victim = victim_new(kafka, DISK_MAY_LOSE_POWER);
    prepare(&victim.workload);
    faulty_disk_arm(&victim.disk, trap);
    const char *failure = export->run(&victim);
    DiskControl *control = victim.disk.control;
    control->is_armed = false;
    bool has_struck = control->has_struck;
    if (has_struck)
        faulty_disk_print_strike(&victim.disk, export->name);
    else if (failure)
        fail_test("it failed without a fault: %s", failure);
    bool is_done = !failure;
    if (failure && trap.error && !has_hit_a_commit(control))
        is_done = try_again(&victim, export, failure, trap.error);

    /* A clean stop could sync what the export should have. */
    process_kill(victim.workload.process);
    uint64_t dice = fault_run_dice((uint64_t)trap.call);
    faulty_disk_cut_power(&victim.disk,
                          is_done ? CUT_DROPS_ALL : (CutKind)((dice >> 8) % CUT_KIND_COUNT), dice);
    export->judge(&victim, is_done);
    victim_restart(&victim);
    oracle_check(&victim.workload);
    victim_finish(&victim);
    return has_struck;
}

static void strike_in_turn(Kafka *kafka, const Export *export) {
    disk_strike_in_turn(kafka, strike, export, export->least_calls, BY_FAILURE);
    if (fault_run_is_long())
        disk_strike_in_turn(kafka, strike, export, export->least_calls, BY_POWER_CUT);
}

/* The second try finds the folder there, and must not take its name for synced. */
static void the_sync_of_a_new_folder_fails(void **state) {
    assert_true(strike(*state, &UNLOAD, (DiskTrap){"new", .sync = 1, .error = EIO}));
    assert_true(strike(*state, &BACKUP, (DiskTrap){"new", .sync = 1, .error = EIO}));
}

static void each_call_of_an_unload_is_struck(void **state) {
    strike_in_turn(*state, &UNLOAD);
}

static void each_call_of_a_backup_is_struck(void **state) {
    strike_in_turn(*state, &BACKUP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KAFKA_TEST(the_sync_of_a_new_folder_fails),
        KAFKA_TEST(each_call_of_an_unload_is_struck),
        KAFKA_TEST(each_call_of_a_backup_is_struck),
    };
    return RUN_TESTS(tests);
}
