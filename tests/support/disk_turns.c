#include "tests/support/disk_turns.h"

#include "tests/support/fault_run.h"

#include <errno.h>

static DiskTrap trap_at(int64_t call, Blow blow) {
    uint64_t dice = fault_run_dice((uint64_t)call);
    int error = dice % 2 ? EIO : ENOSPC;
    return (DiskTrap){.call = call,
                      .error = blow == BY_FAILURE ? error : 0,
                      .moment = (DiskMoment)((dice >> 16) % MOMENT_COUNT)};
}

void disk_strike_in_turn(Kafka *kafka, Strike *strike, const void *scene, int64_t least_calls,
                         Blow blow) {
    uint64_t dice = fault_run_dice((uint64_t)least_calls + blow);
    if (!fault_run_is_long()) {
        assert_true(strike(kafka, scene, trap_at(1 + (int64_t)(dice % least_calls), blow)));
        return;
    }
    int64_t percent = fault_run_size(1, 100);
    int64_t stride = percent < 100 ? 100 / percent : 1;
    int64_t call = 1 + (int64_t)(dice % stride);
    while (strike(kafka, scene, trap_at(call, blow)))
        call += stride;
    assert_true(call > least_calls);
}
