#include "base/files.h"

#include "base/disk.h"

#include <dirent.h>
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

static bool sync_parent(int at, const char *path) {
    char *copy = memory_copy_string(path);
    bool ok = disk_sync_at(at, dirname(copy));
    free(copy);
    return ok;
}

bool file_replace(const char *path, Text contents, Error *error) {
    Buffer draft = {0};
    buffer_printf(&draft, "%s.new", path);
    int file = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = file >= 0 && file_write_all(file, contents) && fsync(file) == 0 &&
              rename(draft.data, path) == 0 && sync_parent(AT_FDCWD, path);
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

static bool is_empty_folder(int at, const char *path) {
    int readable = openat(at, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = readable < 0 ? NULL : fdopendir(readable);
    bool is_empty = folder != NULL;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder));)
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    if (folder)
        closedir(folder);
    else if (readable >= 0)
        close(readable);
    return is_empty;
}

/*
 * Nothing goes into a folder until its name is synced. So one that is still empty may be from a try
 * that failed or was killed before that, and is synced again.
 */
bool folder_make_at(int at, const char *path, mode_t mode) {
    struct stat status;
    if (fstatat(at, path, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!is_empty_folder(at, path))
            return true;
    } else if (errno != ENOENT || (mkdirat(at, path, mode) != 0 && errno != EEXIST)) {
        return false;
    }
    /* A folder that we may not list cannot be synced, and nor can one on some read-only disks. */
    return sync_parent(at, path) || errno == EACCES || errno == EROFS || errno == EINVAL;
}

bool folder_create(const char *path, Error *error) {
    char *parent = memory_copy_string(path);
    bool ok = true;
    for (char *at = parent; ok && *at; at++) {
        if (*at == '/' && at > parent && at[1]) {
            *at = '\0';
            ok = folder_make_at(AT_FDCWD, parent, 0777);
            *at = '/';
        }
    }
    if (!ok || !folder_make_at(AT_FDCWD, path, 0700))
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
