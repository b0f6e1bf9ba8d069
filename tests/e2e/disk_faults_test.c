/*
 * Each call that changes the disk fails in turn: the first, then the second, until a run meets no
 * fault. Then the power is cut at each in turn. The short run takes a seeded few of each.
 */
#include "tests/support/ambush.h"
#include "tests/support/disk_turns.h"
#include "tests/support/fault_run.h"

#include <errno.h>
#include <inttypes.h>

/* Work for a trap to strike in. It ends its processes, and returns all that they said. */
typedef struct {
    const char *name;
    void (*prepare)(Victim *victim);
    const char *(*run)(Victim *victim);
    int64_t least_calls;
} Scene;

static const char *stop(Workload *workload) {
    return fixture_printf(workload->fixture, "%s%s", workload->refusals,
                          process_stop(workload->process).err);
}

static const char *create(Victim *victim) {
    workload_launch(&victim->workload);
    (void)workload_await_listening(&victim->workload);
    return stop(&victim->workload);
}

static void leave_torn_log(Victim *victim) {
    workload_start(&victim->workload);
    /* These dice mean halfway through the commit's first write. */
    ambush(victim, PHASE_COPY, (uint64_t)MOMENT_HALFWAY << 16);
}

static const char *recover_and_work(Victim *victim) {
    Workload *workload = &victim->workload;
    workload_launch(workload);
    workload_add_field(workload);
    if (workload_await_listening(workload))
        (void)workload_step(workload);
    return stop(workload);
}

static const char *compact(Victim *victim) {
    Launch launch = {.arguments = WORDS("compact", "--data", "data"),
                     .environment = victim->disk.environment};
    return process_wait(process_start(victim->workload.fixture, launch)).err;
}

static void start(Victim *victim) {
    workload_start(&victim->workload);
}

static const char *transact(Victim *victim) {
    (void)workload_transact(&victim->workload);
    return stop(&victim->workload);
}

static const Scene SHORT_WORK = {"a transaction and a stop", start, transact, 0};
static const Scene CREATION = {"creation", NULL, create, 60};
static const Scene WORK = {"recovery, work and a stop", leave_torn_log, recover_and_work, 50};
static const Scene COMPACTION = {"compaction", leave_torn_log, compact, 25};

/*
 * A failed sync can leave bytes that read well but are not on the disk. So what the next process
 * acknowledges has to outlast a power cut too.
 */
static void check_after_failure(Victim *victim, const char *said, int error) {
    const char *struck = victim->disk.control->struck;
    /* A file that is left over harms nothing. */
    if (!strstr(said, strerror(error)) && !text_starts_with(text_of(struck), "remove"))
        fail_test("\"%s\" failed with \"%s\", but it said only\n%s", struck, strerror(error), said);
    if (text_starts_with(text_of(struck), "sync")) {
        assert_lacks(said, "the transaction was rolled back:");
        victim_restart(victim);
        oracle_check(&victim->workload);
        assert_true(workload_transact(&victim->workload));
        process_kill(victim->workload.process);
        faulty_disk_cut_power(&victim->disk, CUT_DROPS_ALL, 0);
    }
}

static bool strike(Kafka *kafka, const void *context, DiskTrap trap) {
    const Scene *scene = context;
    Victim victim = victim_new(kafka, DISK_MAY_LOSE_POWER);
    if (scene->prepare)
        scene->prepare(&victim);
    faulty_disk_arm(&victim.disk, trap);
    const char *said = scene->run(&victim);
    DiskControl *control = victim.disk.control;
    control->is_armed = false;
    bool has_struck = control->has_struck;
    if (has_struck)
        faulty_disk_print_strike(&victim.disk, scene->name);
    uint64_t dice = fault_run_dice((uint64_t)trap.call);
    if (!trap.error)
        faulty_disk_cut_power(&victim.disk, (CutKind)((dice >> 8) % CUT_KIND_COUNT), dice);
    else if (has_struck)
        check_after_failure(&victim, said, trap.error);
    victim_restart(&victim);
    oracle_check(&victim.workload);
    victim_finish(&victim);
    return has_struck;
}

static void strike_in_turn(Kafka *kafka, const Scene *scene, Blow blow) {
    disk_strike_in_turn(kafka, strike, scene, scene->least_calls, blow);
}

static void each_call_of_creation_fails(void **state) {
    strike_in_turn(*state, &CREATION, BY_FAILURE);
}

static void each_call_of_work_fails(void **state) {
    strike_in_turn(*state, &WORK, BY_FAILURE);
}

static void each_call_of_compaction_fails(void **state) {
    strike_in_turn(*state, &COMPACTION, BY_FAILURE);
}

static void power_is_cut_at_each_call(void **state) {
    strike_in_turn(*state, &COMPACTION, BY_POWER_CUT);
    if (fault_run_is_long()) {
        strike_in_turn(*state, &CREATION, BY_POWER_CUT);
        strike_in_turn(*state, &WORK, BY_POWER_CUT);
    }
}

static void the_sync_of_a_commit_fails(void **state) {
    assert_true(
        strike(*state, &SHORT_WORK, (DiskTrap){".wal", MARK_TRANSACTION, .sync = 1, .error = EIO}));
}

static void the_sync_of_a_checkpoints_header_fails(void **state) {
    assert_true(strike(*state, &SHORT_WORK, (DiskTrap){".duckdb", .sync = 2, .error = EIO}));
}

/* With disk.min.free at 0, so that nothing pauses first. kafka_disk_test.c has the pause. */
static void fill_and_free(Victim *victim, uint64_t dice) {
    Workload *workload = &victim->workload;
    DiskControl *control = victim->disk.control;
    control->room = (int64_t)(dice % (24 * KIB));
    control->has_refused = false;
    control->is_limited = true;
    eventually(!workload_step(workload));
    assert_true(control->has_refused);
    assert_contains(assert_status(process_wait(workload->process), 1).err, strerror(ENOSPC));

    /* A supervisor starts it again before anyone has made room. */
    control->room = 0;
    workload_launch(workload);
    assert_contains(assert_status(process_wait(workload->process), 1).err, strerror(ENOSPC));

    control->is_limited = false;
    victim_restart(victim);
    oracle_check(workload);
}

static void the_disk_fills_and_is_freed(void **state) {
    Victim victim = victim_new(*state, DISK_KEEPS_POWER);
    workload_start(&victim.workload);
    int64_t rounds = fault_run_size(1, 30);
    for (int64_t round = 0; round < rounds; round++)
        fill_and_free(&victim, fault_run_dice((uint64_t)round));
    victim_finish(&victim);
    print_message("%" PRId64 " full disks\n", rounds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KAFKA_TEST(the_sync_of_a_commit_fails),
        KAFKA_TEST(the_sync_of_a_checkpoints_header_fails),
        KAFKA_TEST(each_call_of_work_fails),
        KAFKA_TEST(each_call_of_creation_fails),
        KAFKA_TEST(each_call_of_compaction_fails),
        KAFKA_TEST(power_is_cut_at_each_call),
        KAFKA_TEST(the_disk_fills_and_is_freed),
    };
    return RUN_TESTS(tests);
}
