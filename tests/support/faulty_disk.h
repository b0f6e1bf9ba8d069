/* The test's end of tests/shim/disk_shim.c. */
#pragma once

#include "tests/shim/disk_protocol.h"
#include "tests/support/disk_model.h"

typedef struct {
    Fixture *fixture;
    DiskControl *control;
    DiskModel *model;               /* NULL on a disk that never loses power */
    const char *const *environment; /* for the processes that are to use it, one at a time */
} FaultyDisk;

typedef enum { DISK_KEEPS_POWER, DISK_MAY_LOSE_POWER } DiskPower;

/* The data directory must not exist yet. */
FaultyDisk faulty_disk_open(Fixture *fixture, DiskPower power);
void faulty_disk_close(FaultyDisk *disk);

/* The last trap must have struck, or its process ended. */
void faulty_disk_arm(FaultyDisk *disk, DiskTrap trap);

/* Says in the test's output where the trap struck. */
void faulty_disk_print_strike(const FaultyDisk *disk, const char *scene);

/* Each needs the last process to have ended: by itself or by a trap, for the first. */
void faulty_disk_assert_faithful(FaultyDisk *disk);
void faulty_disk_cut_power(FaultyDisk *disk, CutKind kind, uint64_t dice);
