/*
 * A library for LD_PRELOAD that stands between a process and its files. It fails or kills at the
 * call that the test picks, and keeps the journal from which tests/support/disk_model.c works out
 * what a power cut leaves. It makes no real sync, since the model decides what is durable.
 *
 * The calls take turns under one lock, so the journal has them in the order of their effects.
 */
#include "tests/shim/disk_protocol.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Time for other threads to send any answer that they wrongly think is safe. */
enum { LINGER_MICROSECONDS = 20000 };

enum { TEXT_SIZE = sizeof((DiskTrap){0}).text };

/* The C library's calls have no context to hold this. */
static struct {
    DiskControl *control;
    int journal;
    pthread_mutex_t lock;
    bool is_doomed;             /* the process dies when the call under way returns */
    char last_bytes[TEXT_SIZE]; /* of the last write, since the trap's text may span two */
} shim = {.journal = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

static int real_open(int folder, const char *path, int flags, mode_t mode) {
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}

__attribute__((constructor)) static void attach(void) {
    const char *control = getenv(DISK_CONTROL_VARIABLE);
    const char *journal = getenv(DISK_JOURNAL_VARIABLE);
    int file = control ? real_open(AT_FDCWD, control, O_RDWR, 0) : -1;
    shim.control = mmap(NULL, sizeof *shim.control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (journal)
        shim.journal = real_open(AT_FDCWD, journal, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
    if (shim.control == MAP_FAILED || (journal && shim.journal < 0))
        abort();
    close(file);
}

/* ---- The journal ---- */

static void record(DiskEvent event, const void *bytes) {
    struct iovec parts[] = {{&event, sizeof event}, {(void *)bytes, event.size}};
    if (shim.journal >= 0 && writev(shim.journal, parts, 2) != (ssize_t)(sizeof event + event.size))
        abort();
}

static uint64_t inode_at(int folder, const char *path) {
    struct stat status;
    return fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) ? 0 : status.st_ino;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static uint64_t parent_of(int folder, const char *path) {
    char parent[PATH_MAX];
    (void)snprintf(parent, sizeof parent, "%.*s.", (int)(name_of(path) - path), path);
    return inode_at(folder, parent);
}

/* Either path may be NULL. */
static void record_names(int folder, const char *removed, const char *added) {
    DiskEvent event = {.kind = EVENT_NAMES,
                       .inode = parent_of(folder, added ? added : removed),
                       .target = added ? inode_at(folder, added) : 0};
    (void)snprintf(event.removed, sizeof event.removed, "%s", removed ? name_of(removed) : "");
    (void)snprintf(event.added, sizeof event.added, "%s", added ? name_of(added) : "");
    record(event, NULL);
}

/* ---- The trap ---- */

typedef struct {
    const char *verb;
    const char *path; /* NULL if it is that of `file` */
    int file;
    const void *bytes;
    size_t size;
} Call;

static bool writes_text(Call call, const char *text) {
    if (!call.bytes)
        return false;
    size_t edge = call.size < TEXT_SIZE ? call.size : TEXT_SIZE;
    char seam[2 * TEXT_SIZE] = {0};
    memcpy(seam, shim.last_bytes, TEXT_SIZE);
    memcpy(seam + TEXT_SIZE, call.bytes, edge);
    memcpy(shim.last_bytes + TEXT_SIZE - edge, (const char *)call.bytes + call.size - edge, edge);
    return memmem(seam, sizeof seam, text, strlen(text)) ||
           memmem(call.bytes, call.size, text, strlen(text));
}

static bool is_struck(Call call) {
    DiskControl *control = shim.control;
    if (!control || !control->is_armed)
        return false;
    const DiskTrap *trap = &control->trap;
    char path[PATH_MAX] = "";
    if (!call.path) {
        char link[32];
        (void)snprintf(link, sizeof link, "/proc/self/fd/%d", call.file);
        (void)!readlink(link, path, sizeof path - 1);
    }
    const char *name = name_of(call.path ? call.path : path);
    size_t suffix_size = strlen(trap->suffix);
    if (strlen(name) < suffix_size || strcmp(name + strlen(name) - suffix_size, trap->suffix) != 0)
        return false;
    if (!control->calls && *trap->text && !writes_text(call, trap->text))
        return false;
    bool is_last_sync = strcmp(call.verb, "sync") == 0 && ++control->syncs == trap->sync;
    if (++control->calls != trap->call && !is_last_sync)
        return false;
    (void)snprintf(control->struck, sizeof control->struck, "%s %.*s", call.verb, NAME_MAX, name);
    control->is_armed = false;
    control->has_struck = true;
    return true;
}

static void die(void) {
    usleep(LINGER_MICROSECONDS);
    kill(getpid(), SIGKILL);
    for (;;)
        pause();
}

/* Takes the lock, and says whether the call may go on. If not, errno is set. */
static bool enter(Call call) {
    pthread_mutex_lock(&shim.lock);
    if (!is_struck(call))
        return true;
    const DiskTrap *trap = &shim.control->trap;
    shim.is_doomed = !trap->error;
    errno = trap->error;
    return shim.is_doomed && trap->moment == MOMENT_AFTER;
}

static long leave(long result) {
    if (shim.is_doomed)
        die();
    pthread_mutex_unlock(&shim.lock);
    return result;
}

/* ---- Contents ---- */

static bool is_watched(int file, struct stat *status) {
    return shim.control && file > STDERR_FILENO && fstat(file, status) == 0 &&
           (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode));
}

/* How many bytes of a write the disk has room for. */
static size_t claim_room(off_t end_of_file, off_t offset, size_t size) {
    DiskControl *control = shim.control;
    int64_t inside = end_of_file > offset ? end_of_file - offset : 0;
    int64_t growth = (int64_t)size - inside;
    if (!control->is_limited || growth <= 0)
        return size;
    int64_t granted = growth < control->room ? growth : control->room;
    control->room -= granted;
    return (size_t)(inside + granted);
}

/* A negative offset stands for the file's own position. */
static ssize_t write_watched(int file, const void *bytes, size_t size, off_t offset) {
    bool is_allowed = enter((Call){"write", .file = file, .bytes = bytes, .size = size});
    int refusal = errno;
    if (!is_allowed)
        size = shim.control->trap.moment == MOMENT_HALFWAY ? size / 2 : 0;
    struct stat status;
    (void)fstat(file, &status);
    off_t start = fcntl(file, F_GETFL) & O_APPEND ? status.st_size
                  : offset < 0                    ? lseek(file, 0, SEEK_CUR)
                                                  : offset;
    size_t fitting = claim_room(status.st_size, start, size);
    if (size && !fitting) {
        shim.control->has_refused = true;
        is_allowed = false;
        refusal = ENOSPC;
    }
    long written = offset < 0 ? syscall(SYS_write, file, bytes, fitting)
                              : syscall(SYS_pwrite64, file, bytes, fitting, offset);
    if (written > 0)
        record((DiskEvent){EVENT_WRITE, status.st_ino, .offset = start, .size = written}, bytes);
    if (!is_allowed)
        errno = refusal;
    return leave(is_allowed ? written : -1);
}

ssize_t write(int fd, const void *buf, size_t n) {
    struct stat status;
    if (is_watched(fd, &status))
        return write_watched(fd, buf, n, -1);
    /* The sanitizers learn from writes to pipes how threads are ordered. */
    ssize_t (*next)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    return next(fd, buf, n);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    struct stat status;
    return is_watched(fd, &status) ? write_watched(fd, buf, n, offset)
                                   : syscall(SYS_pwrite64, fd, buf, n, offset);
}

/* It may send less than it was asked to, so a block at a time is within its rights. */
ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count) {
    struct stat status;
    if (offset || !is_watched(out_fd, &status))
        return syscall(SYS_sendfile, out_fd, in_fd, offset, count);
    char block[BUFSIZ];
    ssize_t size = read(in_fd, block, count < sizeof block ? count : sizeof block);
    ssize_t written = size > 0 ? write_watched(out_fd, block, (size_t)size, -1) : size;
    if (written > 0)
        (void)lseek(in_fd, written - size, SEEK_CUR);
    return written;
}

int ftruncate(int fd, off_t length) {
    long result = enter((Call){"truncate", .file = fd}) ? syscall(SYS_ftruncate, fd, length) : -1;
    if (result == 0)
        record((DiskEvent){EVENT_RESIZE, inode_at(fd, ""), .offset = length}, NULL);
    return (int)leave(result);
}

int fsync(int fd) {
    struct stat status;
    if (!is_watched(fd, &status))
        return (int)syscall(SYS_fsync, fd);
    bool ok = enter((Call){"sync", .file = fd});
    bool is_ignored = S_ISDIR(status.st_mode) ? shim.control->ignores_folder_syncs
                                              : shim.control->ignores_file_syncs;
    if (!is_ignored && (ok || !shim.is_doomed))
        record((DiskEvent){ok ? EVENT_SYNC : EVENT_FAILED_SYNC, .inode = status.st_ino}, NULL);
    return (int)leave(ok ? 0 : -1);
}

int fdatasync(int fildes) {
    return fsync(fildes);
}

/* ---- Names ---- */

static int open_with(int folder, const char *path, int flags, va_list rest) {
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    bool is_new = is_unnamed || (flags & O_CREAT && !inode_at(folder, path));
    if (!shim.control || (!is_new && !(flags & O_TRUNC)))
        return real_open(folder, path, flags, mode);
    int file = enter((Call){"create", .path = path}) ? real_open(folder, path, flags, mode) : -1;
    if (file >= 0)
        record((DiskEvent){is_new ? EVENT_NEW_FILE : EVENT_RESIZE, .inode = inode_at(file, "")},
               NULL);
    if (file >= 0 && is_new && !is_unnamed)
        record_names(folder, NULL, path);
    return (int)leave(file);
}

int openat(int fd, const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    int result = open_with(fd, file, oflag, rest);
    va_end(rest);
    return result;
}

int open(const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    int result = open_with(AT_FDCWD, file, oflag, rest);
    va_end(rest);
    return result;
}

int mkdirat(int fd, const char *path, mode_t mode) {
    if (inode_at(fd, path))
        return (int)syscall(SYS_mkdirat, fd, path, mode);
    long result = enter((Call){"create", .path = path}) ? syscall(SYS_mkdirat, fd, path, mode) : -1;
    if (result == 0) {
        record((DiskEvent){EVENT_NEW_FOLDER, .inode = inode_at(fd, path)}, NULL);
        record_names(fd, NULL, path);
    }
    return (int)leave(result);
}

int mkdir(const char *path, mode_t mode) {
    return mkdirat(AT_FDCWD, path, mode);
}

/* The C library's own would not come through mkdir. */
char *mkdtemp(char *template) {
    enum { DIGITS = 6 };
    char *digits = template + strlen(template) - DIGITS;
    for (unsigned number = 0;; number++) {
        (void)snprintf(digits, DIGITS + 1, "%0*u", DIGITS, number % 1000000);
        if (mkdir(template, 0700) == 0)
            return template;
        if (errno != EEXIST)
            return NULL;
    }
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags) {
    long result =
        enter((Call){"link", .path = to}) ? syscall(SYS_linkat, fromfd, from, tofd, to, flags) : -1;
    if (result == 0)
        record_names(tofd, NULL, to);
    return (int)leave(result);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags) {
    long result = enter((Call){"rename", .path = new})
                      ? syscall(SYS_renameat2, oldfd, old, newfd, new, flags)
                      : -1;
    if (result == 0 && parent_of(oldfd, old) != parent_of(newfd, new))
        abort(); /* the journal has no event for a move between folders */
    if (result == 0)
        record_names(newfd, old, new);
    return (int)leave(result);
}

int rename(const char *old, const char *new) {
    return renameat2(AT_FDCWD, old, AT_FDCWD, new, 0);
}

int unlinkat(int fd, const char *name, int flag) {
    if (!inode_at(fd, name))
        return -1;
    long result =
        enter((Call){"remove", .path = name}) ? syscall(SYS_unlinkat, fd, name, flag) : -1;
    if (result == 0)
        record_names(fd, name, NULL);
    return (int)leave(result);
}

int unlink(const char *name) {
    return unlinkat(AT_FDCWD, name, 0);
}

int rmdir(const char *path) {
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

int remove(const char *filename) {
    struct stat status;
    return lstat(filename, &status) == 0 && S_ISDIR(status.st_mode) ? rmdir(filename)
                                                                    : unlink(filename);
}
