#include "sink/engine/stages/local_path.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

const char *local_path_resolve(const char *path, Arena *arena) {
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return arena_copy_string(arena, resolved);
    if ((errno != ENOENT && errno != ENOTDIR) || strcmp(path, ".") == 0)
        return NULL;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *parent = slash ? arena_copy(arena, (Text){path, (size_t)(slash - path)}).data : ".";
    if (strcmp(name, "..") == 0 || !(parent = local_path_resolve(*parent ? parent : "/", arena))) {
        errno = ENOENT;
        return NULL;
    }
    if (!*name || strcmp(name, ".") == 0)
        return parent;
    return arena_printf(arena, "%s/%s", parent[1] ? parent : "", name);
}

static bool is_within(const char *path, const char *folder) {
    size_t size = strlen(folder);
    return size == 1 || (strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/'));
}

Fence fence_of(const FileStore *store, Arena *arena) {
    const EngineOptions *options = store->options;
    Fence fence = {.is_internal = store->is_internal};
    const char *const *roots = store->is_internal ? &store->folder : options->stage_roots;
    for (size_t i = 0; i < (store->is_internal ? 1 : options->stage_root_count); i++) {
        const char *root = local_path_resolve(roots[i], arena);
        if (root)
            ARENA_PUSH(arena, &fence.roots, root);
    }
    if (options->data_dir)
        fence.data_dir = local_path_resolve(options->data_dir, arena);
    return fence;
}

/* A root above the data directory must not open its token and its tables to SQL. */
static bool is_private(const Fence *fence, const char *root, const char *resolved) {
    return fence->data_dir && is_within(resolved, fence->data_dir) &&
           is_within(fence->data_dir, root) &&
           !(strlen(resolved) > strlen(fence->data_dir) &&
             is_within(resolved + strlen(fence->data_dir), "/stages"));
}

bool fence_admits(const Fence *fence, const char *resolved) {
    for (size_t i = 0; i < fence->roots.count; i++) {
        const char *root = fence->roots.items[i];
        if (is_within(resolved, root) && !is_private(fence, root, resolved))
            return true;
    }
    return false;
}

static bool climbs(const char *path) {
    Text rest = text_of(path);
    for (Text part; text_next_part(&rest, '/', &part);)
        if (text_is(part, ".."))
            return true;
    return false;
}

/* It says the same whether or not the path exists, so that it tells nothing of what is outside. */
static void refuse(const Fence *fence, const char *path, Error *error) {
    if (fence->is_internal) {
        error_format(error, ERROR_SQL, "that path leads out of its stage");
        return;
    }
    Buffer roots = {0};
    for (size_t i = 0; i < fence->roots.count; i++)
        buffer_printf(&roots, "%s%s", i ? ", " : "", fence->roots.items[i]);
    error_format(error, ERROR_SQL,
                 "%s is outside stage.roots (%s) once links are resolved, or is part of the data "
                 "directory; move the files there, or add their folder to stage.roots",
                 path, buffer_string(&roots));
    buffer_free(&roots);
}

const char *local_path_admit(const FileStore *store, const char *path, Arena *arena, Error *error) {
    const char *full = *path ? arena_printf(arena, "%s/%s", store->folder, path) : store->folder;
    if (climbs(path)) {
        error_format(error, ERROR_SQL, "a path in a stage cannot have '..' in it: %s", path);
        return NULL;
    }
    if (strlen(full) >= PATH_MAX) {
        error_format(error, ERROR_SQL, "the path is past the limit of %d bytes", PATH_MAX);
        return NULL;
    }
    Fence fence = fence_of(store, arena);
    const char *resolved = local_path_resolve(*full ? full : "/", arena);
    if (resolved && fence_admits(&fence, resolved))
        return resolved;
    if (!resolved && errno != ENOENT && fence_admits(&fence, full))
        error_format_errno(error, ERROR_RETRY, "cannot reach %s", full);
    else
        refuse(&fence, full, error);
    return NULL;
}

const char *local_path_admit_entry(const FileStore *store, const char *path, Arena *arena,
                                   Error *error) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *parent = arena_copy(arena, (Text){path, slash ? (size_t)(slash - path) : 0}).data;
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
        error_format(error, ERROR_SQL, "'%s' is not the name of a file", path);
        return NULL;
    }
    parent = local_path_admit(store, parent, arena, error);
    return parent ? arena_printf(arena, "%s/%s", parent[1] ? parent : "", name) : NULL;
}

int local_path_open_parent(const char *resolved, FolderMode mode) {
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    int folder = open("/", FLAGS);
    const char *at = resolved + 1;
    for (const char *end; folder >= 0 && (end = strchr(at, '/')); at = end + 1) {
        char *name = memory_copy_string(at);
        name[end - at] = '\0';
        bool is_ready = mode != FOLDER_MAY_BE_MADE || folder_make_at(folder, name, 0777);
        int next = is_ready ? openat(folder, name, FLAGS) : -1;
        int cause = errno;
        free(name);
        close(folder);
        errno = cause;
        folder = next;
    }
    return folder;
}
