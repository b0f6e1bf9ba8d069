#include "sink/engine/store/write_ahead.h"

#include "base/disk.h"
#include "base/files.h"
#include "sink/engine/store/torn_blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECTOR = 512, HEADERS_SIZE = 3 * 4096 };

/* The entry that ends each commit in DuckDB's log: its size, its checksum and its body. */
static const char COMMIT_END[] = "\x05\0\0\0\0\0\0\0"
                                 "\xe7\xfe\x7d\x72\x2f\xed\x3d\x5e"
                                 "\x64\0\x64\xff\xff";

struct WriteAhead {
    Arena arena;
    const char *folder;
    const char *database;
    const char *path;
    const char *side_path; /* takes the commits that are made during a checkpoint */
    bool is_name_synced;
    int named; /* the file that `path` was then, or -1; held so that its inode is not reused */
};

WriteAhead *write_ahead_new(const char *folder, const char *database) {
    WriteAhead *log = memory_zeroed(sizeof *log);
    log->folder = arena_copy_string(&log->arena, folder);
    log->database = arena_copy_string(&log->arena, database);
    log->path = arena_printf(&log->arena, "%s.wal", database);
    log->side_path = arena_printf(&log->arena, "%s.wal.checkpoint", database);
    log->named = -1;
    return log;
}

void write_ahead_free(WriteAhead *log) {
    if (!log)
        return;
    if (log->named >= 0)
        close(log->named);
    arena_free(&log->arena);
    free(log);
}

bool write_ahead_exists(const WriteAhead *log) {
    return file_exists(log->path);
}

size_t write_ahead_size(const WriteAhead *log) {
    return (size_t)disk_file_bytes(log->path);
}

/* ---- Its name ---- */

static bool has_same_name(const WriteAhead *log) {
    struct stat now;
    struct stat then;
    if (!log->is_name_synced || file_exists(log->side_path))
        return false;
    if (stat(log->path, &now) != 0)
        return errno == ENOENT && log->named < 0;
    return log->named >= 0 && fstat(log->named, &then) == 0 && now.st_ino == then.st_ino;
}

/* Each checkpoint removes the log, and the next commit creates one. DuckDB syncs neither. */
bool write_ahead_sync_name(WriteAhead *log, Error *error) {
    if (has_same_name(log))
        return true;
    if (log->named >= 0)
        close(log->named);
    log->named = open(log->path, O_PATH | O_CLOEXEC);
    log->is_name_synced = disk_sync(log->folder, error);
    return log->is_name_synced;
}

/* ---- What the last process left ---- */

/*
 * A killed process leaves writes that only the cache has. After a failed sync Linux even takes
 * them for written, and syncs them only if they are written again.
 */
static bool write_again(int file, off_t limit) {
    char block[64 * KIB];
    for (off_t at = 0; at < limit;) {
        size_t wanted = limit - at < (off_t)sizeof block ? (size_t)(limit - at) : sizeof block;
        ssize_t size = TEMP_FAILURE_RETRY(pread(file, block, wanted, at));
        if (size == 0)
            break;
        if (size < 0 || (size = TEMP_FAILURE_RETRY(pwrite(file, block, (size_t)size, at))) < 0)
            return false;
        at += size;
    }
    return fdatasync(file) == 0;
}

static bool secure_file(const char *path, Error *error) {
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return true;
    bool ok = (file >= 0 && write_again(file, INT64_MAX)) ||
              error_from_errno(error, ERROR_FATAL, "cannot write %s", path);
    if (file >= 0)
        close(file);
    return ok;
}

bool write_ahead_was_left(const WriteAhead *log) {
    return write_ahead_exists(log) || file_exists(log->side_path);
}

/* Of the database only what is overwritten in place is in doubt: the rest was synced before it. */
bool write_ahead_secure(WriteAhead *log, const Log *messages, Error *error) {
    int database = open(log->database, O_RDWR | O_CLOEXEC);
    if (database < 0)
        return error_from_errno(error, ERROR_FATAL, "cannot write %s", log->database);
    /* If another DuckDB has the file, it is not ours to write, and ours will say so. */
    bool is_taken = fcntl(database, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
                    (errno == EAGAIN || errno == EACCES);
    bool ok =
        is_taken || (((torn_blocks_mend(database, log->database, messages) &&
                       write_again(database, HEADERS_SIZE)) ||
                      error_from_errno(error, ERROR_FATAL, "cannot write %s", log->database)) &&
                     secure_file(log->path, error) && secure_file(log->side_path, error) &&
                     disk_sync(log->folder, error));
    close(database);
    return ok;
}

/* ---- A torn commit ---- */

static bool is_zeros(Text bytes) {
    return !bytes.size || (!bytes.data[0] && !memcmp(bytes.data, bytes.data + 1, bytes.size - 1));
}

/* A sector that never arrived reads as zeros. */
static bool has_hole(Text contents, size_t from) {
    for (size_t start = from, end; start < contents.size; start = end) {
        end = start - start % SECTOR + SECTOR;
        if (is_zeros(
                (Text){contents.data + start, (end < contents.size ? end : contents.size) - start}))
            return true;
    }
    return false;
}

/* A commit that anything follows had been synced, so damage to it is not a power cut's. */
static bool is_in_last_commit(Text contents, size_t at) {
    Text rest = text_from(contents, at);
    const char *end = memmem(rest.data, rest.size, COMMIT_END, sizeof COMMIT_END - 1);
    return !end || end + sizeof COMMIT_END - 1 == rest.data + rest.size;
}

static bool cut_at(const WriteAhead *log, off_t size, Error *error) {
    int file = open(log->path, O_WRONLY | O_CLOEXEC);
    bool ok = (file >= 0 && ftruncate(file, size) == 0 && fsync(file) == 0) ||
              error_from_errno(error, ERROR_FATAL, "cannot write %s", log->path);
    if (file >= 0)
        close(file);
    return ok;
}

/* DuckDB passes over a log that ends too soon, but refuses one whose sectors came out of order. */
bool write_ahead_mend(WriteAhead *log, const Log *messages, Error *error) {
    const char *complaint = strstr(error->message, ".wal\": Corrupt WAL file: entry at byte");
    size_t at = 0;
    Buffer contents = {0};
    bool is_torn = complaint && sscanf(complaint, "%*[^0-9]%zu", &at) == 1 &&
                   file_read(log->path, SIZE_MAX, &contents, error) && at < contents.size &&
                   has_hole(buffer_text(&contents), at) &&
                   is_in_last_commit(buffer_text(&contents), at);
    size_t size = contents.size;
    buffer_free(&contents);
    if (!is_torn)
        return false;
    bool ok = cut_at(log, (off_t)at, error);
    if (ok)
        log_warning(messages,
                    "the last commit in %s was only partly written, as in a power cut: "
                    "it is dropped (%zu bytes)",
                    log->path, size - at);
    return ok;
}

/* Moves `end` back to that of the last whole commit, or to 0. */
static bool find_last_commit(int file, off_t *end) {
    enum { MARK = sizeof COMMIT_END - 1 };
    char window[64 * KIB];
    while (*end >= MARK) {
        size_t size = *end < (off_t)sizeof window ? (size_t)*end : sizeof window;
        if (TEMP_FAILURE_RETRY(pread(file, window, size, *end - (off_t)size)) != (ssize_t)size)
            return false;
        for (; size >= MARK; size--, --*end) {
            if (memcmp(window + size - MARK, COMMIT_END, MARK) == 0)
                return true;
        }
    }
    *end = 0;
    return true;
}

/*
 * DuckDB would cut it off along with the next commit, and sync only then. A power cut could mix the
 * two, which would not look like a tear.
 */
bool write_ahead_trim(WriteAhead *log, Error *error) {
    off_t size = (off_t)write_ahead_size(log);
    if (size == 0)
        return true;
    off_t end = size;
    int file = open(log->path, O_RDONLY | O_CLOEXEC);
    bool ok = (file >= 0 && find_last_commit(file, &end)) ||
              error_from_errno(error, ERROR_FATAL, "cannot read %s", log->path);
    if (file >= 0)
        close(file);
    return ok && (end == size || cut_at(log, end, error));
}
