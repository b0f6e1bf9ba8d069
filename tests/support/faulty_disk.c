#include "tests/support/faulty_disk.h"

#include "base/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define JOURNAL "disk-journal"

FaultyDisk faulty_disk_open(Fixture *fixture, DiskPower power) {
    const DiskControl idle = {0};
    const char *path =
        fixture_write_bytes(fixture, "disk-control", (Text){(const char *)&idle, sizeof idle});
    int file = open(path, O_RDWR | O_CLOEXEC);
    FaultyDisk disk = {
        fixture, .control = mmap(NULL, sizeof idle, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    assert_ptr_not_equal(disk.control, MAP_FAILED);
    close(file);

    const char *asan = getenv("ASAN_OPTIONS");
    const char **variables = ARENA_ARRAY(&fixture->arena, const char *, 5);
    variables[0] = "LD_PRELOAD=" PENSTOCK_DISK_SHIM;
    /* ASan wants to be loaded first for the sake of malloc, which the shim leaves alone. */
    variables[1] =
        fixture_printf(fixture, "ASAN_OPTIONS=%s:verify_asan_link_order=0", asan ? asan : "");
    variables[2] = fixture_printf(fixture, DISK_CONTROL_VARIABLE "=%s", path);
    if (power == DISK_MAY_LOSE_POWER) {
        variables[3] = fixture_printf(fixture, DISK_JOURNAL_VARIABLE "=%s",
                                      fixture_write(fixture, JOURNAL, ""));
        disk.model = disk_model_new(fixture);
    }
    disk.environment = variables;
    return disk;
}

void faulty_disk_close(FaultyDisk *disk) {
    munmap(disk->control, sizeof *disk->control);
    if (disk->model)
        disk_model_free(disk->model);
}

void faulty_disk_arm(FaultyDisk *disk, DiskTrap trap) {
    DiskControl *control = disk->control;
    control->is_armed = false;
    control->has_struck = false;
    control->trap = trap;
    control->calls = control->syncs = 0;
    control->is_armed = true;
}

void faulty_disk_print_strike(const FaultyDisk *disk, const char *scene) {
    const DiskControl *control = disk->control;
    print_message("%s, call %" PRId64 ": %s: %s\n", scene, control->calls, control->struck,
                  control->trap.error ? strerror(control->trap.error) : "power cut");
}

static void follow_journal(FaultyDisk *disk) {
    const char *path = fixture_path(disk->fixture, JOURNAL);
    Buffer journal = {0};
    Error error;
    if (!file_read(path, SIZE_MAX, &journal, &error))
        fail_test("%s", error.message);
    disk_model_follow(disk->model, buffer_text(&journal));
    buffer_free(&journal);
    assert_int_equal(truncate(path, 0), 0);
}

void faulty_disk_assert_faithful(FaultyDisk *disk) {
    follow_journal(disk);
    disk_model_assert_faithful(disk->model);
}

void faulty_disk_cut_power(FaultyDisk *disk, CutKind kind, uint64_t dice) {
    follow_journal(disk);
    disk_model_cut(disk->model, kind, dice);
}
