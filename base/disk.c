#include "base/disk.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

int64_t disk_free_bytes(const char *path) {
    struct statvfs system;
    /* Some network and FUSE file systems report no size at all. */
    if (statvfs(path, &system) != 0 || system.f_blocks == 0)
        return -1;
    return (int64_t)(system.f_bavail * system.f_frsize);
}

int64_t disk_file_bytes(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

bool disk_sync_at(int folder, const char *path) {
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool ok = fsync(file) == 0;
    int cause = errno;
    close(file);
    errno = cause;
    return ok;
}

bool disk_sync(const char *path, Error *error) {
    return disk_sync_at(AT_FDCWD, path) ||
           error_from_errno(error, ERROR_RETRY, "cannot write %s", path);
}

SizeText size_text(int64_t bytes) {
    static const char *const UNITS[] = {"B", "KB", "MB", "GB", "TB"};
    double count = (double)bytes;
    size_t unit = 0;
    for (; count >= (double)KIB && unit + 1 < COUNT_OF(UNITS); unit++)
        count /= (double)KIB;
    SizeText size;
    (void)snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, count, UNITS[unit]);
    return size;
}
