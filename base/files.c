#include "base/files.h"

#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(const char *path, size_t limit, Buffer *contents, Error *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_from_errno(error, ERROR_RETRY, "cannot read %s", path);
    bool ok = true;
    size_t total = 0;
    char block[16 * KIB];
    for (ssize_t size = 1; ok && size != 0;) {
        size = read(file, block, sizeof block);
        if (size < 0 && errno != EINTR)
            ok = error_from_errno(error, ERROR_RETRY, "cannot read %s", path);
        if (size <= 0)
            continue;
        total += (size_t)size;
        if (total > limit)
            ok = error_set(error, ERROR_DATA, "%s is longer than %zu bytes", path, limit);
        else
            buffer_append(contents, (Text){block, (size_t)size});
    }
    close(file);
    return ok;
}

bool file_write_all(int file, Text contents) {
    while (contents.size) {
        ssize_t written = write(file, contents.data, contents.size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            contents = text_from(contents, (size_t)written);
    }
    return true;
}

static bool sync_parent(const char *path) {
    char *copy = memory_copy_string(path);
    bool ok = disk_sync_at(AT_FDCWD, dirname(copy));
    free(copy);
    return ok;
}

bool file_replace(const char *path, Text contents, Error *error) {
    Buffer draft = {0};
    buffer_printf(&draft, "%s.new", path);
    int file = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = file >= 0 && file_write_all(file, contents) && fsync(file) == 0 &&
              rename(draft.data, path) == 0 && sync_parent(path);
    if (!ok) {
        error_format_errno(error, ERROR_RETRY, "cannot write %s", path);
        unlink(draft.data);
    }
    if (file >= 0)
        close(file);
    buffer_free(&draft);
    return ok;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool make_folder(const char *path, mode_t mode) {
    return mkdir(path, mode) == 0 ? sync_parent(path) : errno == EEXIST;
}

bool folder_create(const char *path, Error *error) {
    char *parent = memory_copy_string(path);
    bool ok = true;
    for (char *at = parent; ok && *at; at++) {
        if (*at == '/' && at > parent && at[1]) {
            *at = '\0';
            ok = make_folder(parent, 0777);
            *at = '/';
        }
    }
    if (!ok || !make_folder(path, 0700))
        ok = error_from_errno(error, ERROR_RETRY, "cannot create the folder %s", path);
    free(parent);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

bool folder_remove(const char *path, Error *error) {
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return error_from_errno(error, ERROR_RETRY, "cannot remove %s", path);
    return true;
}
