/* Reading and writing the files of a FileStore. */
#include "sink/engine/stages/file_io.h"

#include "base/clock.h"
#include "base/files.h"
#include "sink/engine/stages/local_path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct FileInput {
    Arena arena;
    int descriptor;
    const char *alias;
    StoredFile file;
};

struct FileOutput {
    Arena arena;
    int folder;
    int descriptor;
    const char *path;
    const char *name;
    const char *draft;
    const char *alias;
    bool has_draft_name;
    unsigned rename_flags;
};

StoredFile stored_file_of(const char *path, const struct stat *status) {
    const int64_t marks[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    return (StoredFile){
        .path = path,
        .size = status->st_size,
        .modified_at = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec / 1000,
        .stamp = (int64_t)(text_hash((Text){(const char *)marks, sizeof marks}, 0) >> 1),
    };
}

static bool open_input(FileInput *input, const FileStore *store, const char *path, Error *error) {
    const char *resolved = local_path_admit(store, path, &input->arena, error);
    if (!resolved)
        return false;
    int folder = local_path_open_parent(resolved, FOLDER_MUST_EXIST);
    /* Opening a FIFO would otherwise wait for its writer. */
    if (folder >= 0)
        input->descriptor = openat(folder, local_path_name(resolved),
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool ok = (input->descriptor >= 0 && fstat(input->descriptor, &status) == 0) ||
              error_from_errno(error, errno == ENOENT ? ERROR_SQL : ERROR_RETRY,
                               "cannot open the file %s", path);
    if (folder >= 0)
        close(folder);
    if (!ok)
        return false;
    input->file = stored_file_of(arena_copy_string(&input->arena, path), &status);
    input->alias = arena_printf(&input->arena, "/proc/self/fd/%d", input->descriptor);
    return S_ISREG(status.st_mode) || error_set(error, ERROR_SQL, "%s is not a file", path);
}

FileInput *file_store_open(const FileStore *store, const char *path, Error *error) {
    FileInput *input = memory_zeroed(sizeof *input);
    input->descriptor = -1;
    if (open_input(input, store, path, error))
        return input;
    file_input_close(input);
    return NULL;
}

bool file_input_read(FileInput *input, char *bytes, size_t *size, Error *error) {
    ssize_t got = TEMP_FAILURE_RETRY(read(input->descriptor, bytes, *size));
    struct stat status;
    if (got < 0 || (got == 0 && fstat(input->descriptor, &status) != 0))
        return error_from_errno(error, ERROR_RETRY, "cannot read the file %s", input->file.path);
    *size = (size_t)got;
    if (got > 0)
        return true;
    /* Not by its stamp: a file that is only renamed or replaced meanwhile has been read whole. */
    StoredFile now = stored_file_of(NULL, &status);
    return (now.size == input->file.size && now.modified_at == input->file.modified_at) ||
           error_set(error, ERROR_RETRY,
                     "the file %s changed while it was being read; try again once it is complete",
                     input->file.path);
}

const StoredFile *file_input_file(const FileInput *input) {
    return &input->file;
}

const char *file_input_alias(const FileInput *input) {
    return input->alias;
}

void file_input_close(FileInput *input) {
    if (!input)
        return;
    if (input->descriptor >= 0)
        close(input->descriptor);
    arena_free(&input->arena);
    free(input);
}

static bool create_draft(FileOutput *output, const FileStore *store, Error *error) {
    Arena *arena = &output->arena;
    const char *entry = local_path_admit_entry(store, output->path, arena, error);
    if (!entry)
        return false;
    int parent = local_path_open_parent(entry, FOLDER_MAY_BE_MADE);
    if (parent >= 0) {
        output->folder = openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        close(parent);
    }
    output->name = local_path_name(entry);
    output->draft = arena_printf(arena, DRAFT_PREFIX "%d-%" PRId64, (int)gettid(), clock_steady());
    /* A file without a name leaves nothing behind after a crash, but not every disk has them. */
    if (output->folder >= 0)
        output->descriptor = openat(output->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    output->has_draft_name = output->folder >= 0 && output->descriptor < 0;
    if (output->has_draft_name)
        output->descriptor =
            openat(output->folder, output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    output->alias = arena_printf(arena, "/proc/self/fd/%d", output->descriptor);
    return output->descriptor >= 0 ||
           error_from_errno(error, ERROR_RETRY, "cannot create the file %s", output->path);
}

FileOutput *file_store_create(const FileStore *store, const char *path, Error *error) {
    FileOutput *output = memory_zeroed(sizeof *output);
    output->folder = output->descriptor = -1;
    output->path = arena_copy_string(&output->arena, path);
    if (create_draft(output, store, error))
        return output;
    (void)!file_output_finish(output, false, error);
    return NULL;
}

bool file_output_write(FileOutput *output, Text bytes, Error *error) {
    return file_write_all(output->descriptor, bytes) ||
           error_from_errno(error, ERROR_RETRY, "cannot write the file %s", output->path);
}

const char *file_output_alias(const FileOutput *output) {
    return output->alias;
}

void file_output_keep_other(FileOutput *output) {
    output->rename_flags = RENAME_NOREPLACE;
}

static bool put_in_place(FileOutput *output) {
    int folder = output->folder;
    if (!output->has_draft_name &&
        linkat(AT_FDCWD, output->alias, folder, output->draft, AT_SYMLINK_FOLLOW) != 0)
        return false;
    /* EINVAL is from a file system that knows no flags. */
    return renameat2(folder, output->draft, folder, output->name, output->rename_flags) == 0 ||
           (errno == EINVAL && renameat(folder, output->draft, folder, output->name) == 0);
}

bool file_output_finish(FileOutput *output, bool ok, Error *error) {
    ok = ok &&
         ((fsync(output->descriptor) == 0 && put_in_place(output) && fsync(output->folder) == 0) ||
          error_from_errno(error, ERROR_RETRY, "cannot write the file %s", output->path));
    if (!ok && output->descriptor >= 0)
        (void)unlinkat(output->folder, output->draft, 0);
    if (output->descriptor >= 0)
        close(output->descriptor);
    if (output->folder >= 0)
        close(output->folder);
    arena_free(&output->arena);
    free(output);
    return ok;
}
