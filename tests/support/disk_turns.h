/* Strikes at the first call that changes the disk, then the second, until a run meets no fault. */
#pragma once

#include "tests/shim/disk_protocol.h"
#include "tests/support/kafka.h"

typedef enum { BY_FAILURE, BY_POWER_CUT } Blow;

/* Plays the scene with this trap, and judges it. False if the scene ends before the trap strikes.
 */
typedef bool Strike(Kafka *kafka, const void *scene, DiskTrap trap);

/*
 * The scene must make at least `least_calls`, of which the short run takes a seeded one. For a
 * power cut, the trap has no error.
 */
void disk_strike_in_turn(Kafka *kafka, Strike *strike, const void *scene, int64_t least_calls,
                         Blow blow);
