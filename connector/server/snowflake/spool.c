#include "connector/server/snowflake/spool.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LARGEST_IN_MEMORY = 64 * KIB, WRITE_SIZE = 256 * KIB };

void result_spool_start(ResultSpool *spool, const SpoolFolder *folder, const char *name,
                        size_t partition_size) {
    *spool = (ResultSpool){.folder = folder, .partition_size = partition_size};
    buffer_printf(&spool->path, "%s/%s", folder->path, name);
}

void result_spool_free(ResultSpool *spool) {
    if (spool->file_size)
        unlink(buffer_string(&spool->path));
    free(spool->partitions.items);
    buffer_free(&spool->pending);
    buffer_free(&spool->path);
    *spool = (ResultSpool){0};
}

static size_t end_of(const ResultSpool *spool) {
    return spool->file_size + spool->pending.size;
}

static Extent *last_partition(const ResultSpool *spool) {
    return &spool->partitions.items[spool->partitions.count - 1];
}

static bool check_room(const SpoolFolder *folder, Error *error) {
    struct statvfs disk;
    return statvfs(folder->path, &disk) != 0 ||
           disk.f_bavail * disk.f_frsize > folder->least_free ||
           error_set(
               error, ERROR_RETRY,
               "the result is too large to keep: it would leave under %zu MiB of the disk free",
               folder->least_free / MIB);
}

/* The file is opened for each write, so that results being made hold no descriptors. */
static bool flush(ResultSpool *spool, Error *error) {
    if ((!spool->file_size && !folder_create(spool->folder->path, error)) ||
        !check_room(spool->folder, error))
        return false;
    const char *path = buffer_string(&spool->path);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool ok = file >= 0 && file_write_all(file, buffer_text(&spool->pending));
    if (!ok)
        error_format_errno(error, ERROR_RETRY, "cannot write the result to %s", path);
    if (file >= 0)
        close(file);
    spool->file_size += spool->pending.size;
    buffer_truncate(&spool->pending, 0);
    return ok;
}

void result_spool_end_columns(ResultSpool *spool) {
    spool->columns.size = end_of(spool);
    LIST_PUSH(&spool->partitions, (Extent){.offset = end_of(spool)});
}

void result_spool_begin_row(ResultSpool *spool) {
    if (last_partition(spool)->size >= spool->partition_size)
        LIST_PUSH(&spool->partitions, (Extent){.offset = end_of(spool)});
    else if (last_partition(spool)->row_count)
        buffer_append_char(&spool->pending, ',');
}

bool result_spool_end_row(ResultSpool *spool, Error *error) {
    Extent *partition = last_partition(spool);
    partition->size = end_of(spool) - partition->offset;
    partition->row_count++;
    spool->row_count++;
    return spool->pending.size < WRITE_SIZE || flush(spool, error);
}

bool result_spool_finish(ResultSpool *spool, Error *error) {
    if (end_of(spool) <= LARGEST_IN_MEMORY)
        return true;
    bool ok = flush(spool, error);
    buffer_free(&spool->pending);
    return ok;
}

bool result_spool_read(const ResultSpool *spool, Extent extent, Buffer *out, Error *error) {
    if (!spool->file_size) {
        buffer_append(out, (Text){spool->pending.data + extent.offset, extent.size});
        return true;
    }
    const char *path = buffer_string(&spool->path);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && pread(file, buffer_extend(out, extent.size), extent.size,
                                 (off_t)extent.offset) == (ssize_t)extent.size;
    if (!ok)
        error_format_errno(error, ERROR_FATAL, "cannot read the result from %s", path);
    if (file >= 0)
        close(file);
    return ok;
}
