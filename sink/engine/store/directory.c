/*
 * The files of a data directory:
 *
 *   lock            held with flock by the one process that has the directory open; it is empty
 *                   only after a clean end
 *   format          the format's number, as text
 *   new.duckdb      a draft of tables.duckdb, while it is being created, compacted or backed up
 *   large-rows      see large_rows.c
 *   tables.duckdb   everything else, with DuckDB's .wal beside it, and .tmp while a query spills
 */
#include "base/disk.h"
#include "base/files.h"
#include "sink/engine/store/copy.h"
#include "sink/engine/store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CURRENT_FORMAT = 1 };

#define TABLES "tables.duckdb"
#define DRAFT "new.duckdb"

static const char SCHEMA[] =
    "CREATE TABLE commits (version BIGINT, made_at BIGINT, last_row_id BIGINT, "
    "last_object_id BIGINT);"
    "CREATE TABLE state (serial BIGINT, space VARCHAR, name VARCHAR, body VARCHAR)";

static const struct {
    const char *name;
    const char *value;
} SETTINGS[] = {
    {"autoinstall_known_extensions", "false"},
    {"autoload_known_extensions", "false"},
    {"allow_community_extensions", "false"},
    /* The file's form must change with our format, never with the library's version. */
    {"storage_compatibility_version", "v2.0.0"},
    /* Ours is the limit that users meet: one of their levels can be several of DuckDB's. */
    {"max_expression_depth", "20000"},
    /* A long commit would otherwise hold five row groups before it compresses any. */
    {"write_buffer_row_group_count", "1"},
    /* As in Snowflake, 1e0 / 0 and SQRT(-1) are errors, rather than infinity and NaN. */
    {"ieee_floating_point_ops", "false"},
};

static bool set_size(duckdb_config config, const char *name, size_t size) {
    char text[32];
    (void)snprintf(text, sizeof text, "%zuB", size);
    return duckdb_set_config(config, name, text) == DuckDBSuccess;
}

static bool limit_memory(duckdb_config config, size_t limit) {
    return set_size(config, "memory_limit", limit) &&
           set_size(config, "checkpoint_threshold", checkpoints_usual_log_size(limit));
}

static bool open_file(const char *path, size_t memory_limit, duckdb_database *database,
                      Error *error) {
    duckdb_config config;
    if (duckdb_create_config(&config) != DuckDBSuccess)
        return error_set(error, ERROR_FATAL, "cannot configure the table store");
    bool ok = !memory_limit || limit_memory(config, memory_limit);
    for (size_t i = 0; ok && i < COUNT_OF(SETTINGS); i++)
        ok = duckdb_set_config(config, SETTINGS[i].name, SETTINGS[i].value) == DuckDBSuccess;
    char *cause = NULL;
    if (!ok || duckdb_open_ext(path, database, config, &cause) != DuckDBSuccess) {
        ok = error_set(error, ERROR_FATAL, "cannot open the table store %s: %s",
                       path ? path : "in memory", cause ? cause : "this needs DuckDB 2.0");
        connection_name_cause(error);
    }
    duckdb_free(cause);
    duckdb_destroy_config(&config);
    return ok;
}

static bool open_database(Store *store, const char *path, Error *error) {
    cpu_shares_expect_workers(store->cpu_shares);
    bool ok = open_file(path, store->options.memory_limit, &store->database, error);
    cpu_shares_find_workers(store->cpu_shares);
    return ok;
}

static bool create_database(Store *store, const char *path, Error *error) {
    if (!open_database(store, path, error))
        return false;
    Connection *connection = store_connect(store, error);
    bool ok = connection && store_execute(connection, SCHEMA, NULL, error) &&
              store_execute(connection, "CHECKPOINT", NULL, error);
    store_disconnect(connection);
    return ok;
}

static bool take_lock(Store *store, const char *path, Error *error) {
    store->directory_lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->directory_lock >= 0 && flock(store->directory_lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK) {
        return error_set(error, ERROR_CONFLICT, "another process has the data directory %s open",
                         store->options.path);
    }
    return error_from_errno(error, ERROR_FATAL, "cannot lock %s", path);
}

static bool check_format(const char *path, Error *error) {
    Buffer contents = {0};
    int64_t format = 0;
    bool ok = file_read(path, KIB, &contents, error);
    if (ok && (!text_to_int64(text_trim(buffer_text(&contents)), &format) || format < 1))
        ok = error_set(error, ERROR_FATAL, "%s does not hold a format number", path);
    if (ok && format > CURRENT_FORMAT) {
        ok = error_set(error, ERROR_FATAL,
                       "%s says format %" PRId64 ", and this Penstock reads up to format %d: "
                       "use the newer Penstock that wrote it",
                       path, format, CURRENT_FORMAT);
    }
    buffer_free(&contents);
    return ok;
}

static bool write_format(const char *folder, Arena *arena, Error *error) {
    return file_replace(arena_printf(arena, "%s/format", folder),
                        text_of(arena_printf(arena, "%d\n", CURRENT_FORMAT)), error);
}

/* ---- Drafts ---- */

bool directory_open_draft(const char *folder, size_t memory_limit, duckdb_database *database,
                          Error *error) {
    Arena arena = {0};
    bool ok = open_file(arena_printf(&arena, "%s/" DRAFT, folder), memory_limit, database, error);
    arena_free(&arena);
    if (!ok)
        error->kind = ERROR_RETRY;
    return ok;
}

static int64_t database_bytes(const char *folder, const char *name) {
    Arena arena = {0};
    int64_t bytes = disk_file_bytes(arena_printf(&arena, "%s/%s", folder, name)) +
                    disk_file_bytes(arena_printf(&arena, "%s/%s.wal", folder, name));
    arena_free(&arena);
    return bytes;
}

int64_t store_draft_bytes(const char *folder) {
    return database_bytes(folder, DRAFT);
}

bool store_remove_draft(const char *folder, Error *error) {
    static const char *const ENDINGS[] = {".wal", ".tmp", ""};
    Arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(ENDINGS); i++)
        ok = folder_remove(arena_printf(&arena, "%s/" DRAFT "%s", folder, ENDINGS[i]), error);
    arena_free(&arena);
    return ok;
}

/* DuckDB would replay the old file's log onto the new one, and never find the draft's own. */
bool store_adopt_draft(const char *folder, Error *error) {
    Arena arena = {0};
    const char *draft = arena_printf(&arena, "%s/" DRAFT, folder);
    const char *tables = arena_printf(&arena, "%s/" TABLES, folder);
    bool has_log = file_exists(arena_printf(&arena, "%s.wal", draft)) ||
                   file_exists(arena_printf(&arena, "%s.wal", tables));
    struct stat old;
    /* Under sudo, the new file must not become root's. */
    bool ok = (!has_log || error_set(error, ERROR_RETRY, "cannot checkpoint %s", tables)) &&
              (stat(tables, &old) != 0 ||
               ((geteuid() != 0 || chown(draft, old.st_uid, old.st_gid) == 0) &&
                chmod(draft, old.st_mode & 0777) == 0) ||
               error_from_errno(error, ERROR_RETRY, "cannot write %s", draft)) &&
              disk_sync(draft, error) && disk_sync(folder, error) &&
              (rename(draft, tables) == 0 ||
               error_from_errno(error, ERROR_FATAL, "cannot create %s", tables)) &&
              disk_sync(folder, error);
    arena_free(&arena);
    return ok;
}

bool store_seal_draft(const Store *store, const char *folder, Error *error) {
    Arena arena = {0};
    bool ok = large_rows_pass_on(store, folder, error) && store_adopt_draft(folder, error) &&
              write_format(folder, &arena, error);
    arena_free(&arena);
    return ok;
}

int store_keep_lock(const Store *store, Error *error) {
    int lock = fcntl(store->directory_lock, F_DUPFD_CLOEXEC, 0);
    if (lock < 0)
        error_format_errno(error, ERROR_RETRY, "cannot lock %s", store->options.path);
    return lock;
}

/* ---- Opening ---- */

/* Builds the database as a draft, so that a crash cannot leave half of one in place. */
static bool create_files(Store *store, const char *folder, Arena *arena, Error *error) {
    bool ok = create_database(store, arena_printf(arena, "%s/" DRAFT, folder), error);
    duckdb_close(&store->database);
    /* The process that made the folder may have ended before it could sync its name. */
    const char *parent = arena_printf(arena, "%s/..", folder);
    return ok && (access(parent, R_OK | W_OK) != 0 || disk_sync(parent, error)) &&
           store_adopt_draft(folder, error);
}

/* A checkpoint can run without a log, so the lack of one does not show that the end was clean. */
static bool has_ended_cleanly(const Store *store) {
    struct stat lock;
    return fstat(store->directory_lock, &lock) == 0 && lock.st_size == 0 &&
           !write_ahead_was_left(store->write_ahead);
}

/* A length takes no room on a full disk. */
static bool mark_as_open(const Store *store, Error *error) {
    return (ftruncate(store->directory_lock, 1) == 0 && fsync(store->directory_lock) == 0) ||
           error_from_errno(error, ERROR_FATAL, "cannot write %s/lock", store->options.path);
}

/* The mark comes last, or damage that one start has refused would pass for a tear at the next. */
static bool recover(Store *store, const char *folder, const char *database, Error *error) {
    WriteAhead *log = store->write_ahead = write_ahead_new(folder, database);
    return (has_ended_cleanly(store) || write_ahead_secure(log, store->options.log, error)) &&
           (open_database(store, database, error) ||
            (write_ahead_mend(log, store->options.log, error) &&
             open_database(store, database, error))) &&
           write_ahead_trim(log, error) && mark_as_open(store, error) &&
           write_ahead_sync_name(log, error);
}

static bool open_files(Store *store, Arena *arena, Error *error) {
    const char *folder = store->options.path;
    if (!folder_create(folder, error) ||
        !take_lock(store, arena_printf(arena, "%s/lock", folder), error))
        return false;
    /* DuckDB reads a relative name such as "md:x" or "~/x" as something else than a file. */
    char *absolute = realpath(folder, NULL);
    const char *home = arena_copy_string(arena, absolute ? absolute : folder);
    free(absolute);
    const char *database = arena_printf(arena, "%s/" TABLES, home);
    const char *format = arena_printf(arena, "%s/format", folder);
    if (file_exists(format)) {
        if (!check_format(format, error))
            return false;
        if (!file_exists(database))
            return error_set(error, ERROR_FATAL,
                             "%s is missing: restore it, or remove %s to start "
                             "again with no tables",
                             database, folder);
    }
    if (!store_remove_draft(home, error) ||
        (!file_exists(database) && !create_files(store, home, arena, error)) ||
        (!file_exists(format) && !write_format(folder, arena, error)))
        return false;
    return folder_remove(arena_printf(arena, "%s.tmp", database), error) &&
           recover(store, home, database, error);
}

bool store_exists(const char *path) {
    Arena arena = {0};
    bool exists = file_exists(arena_printf(&arena, "%s/format", path));
    arena_free(&arena);
    return exists;
}

int64_t store_bytes(const char *path) {
    return database_bytes(path, TABLES);
}

bool directory_open(Store *store, Error *error) {
    store->directory_lock = -1;
    if (!store->options.path)
        return create_database(store, NULL, error);
    Arena arena = {0};
    bool ok = open_files(store, &arena, error);
    arena_free(&arena);
    return ok;
}

/* Closing would make this checkpoint too, but keep a failure to itself. */
static void empty_log(Store *store) {
    Error error;
    if (!store->database || !store->write_ahead || !write_ahead_exists(store->write_ahead) ||
        store_is_broken(store, &error))
        return;
    Connection *connection = store_connect(store, &error);
    if (!connection || !connection_await(connection, "CHECKPOINT", &error))
        log_warning(store->options.log, "the next start will replay the log, since %s",
                    error.message);
    store_disconnect(connection);
}

void directory_close(Store *store) {
    empty_log(store);
    Error fault;
    bool was_sound = store->database && store->write_ahead && !store_is_broken(store, &fault);
    duckdb_close(&store->database);
    if (was_sound && !write_ahead_was_left(store->write_ahead) &&
        ftruncate(store->directory_lock, 0) != 0)
        log_warning(store->options.log, "the next start will not know that this end was clean: %s",
                    strerror(errno));
    write_ahead_free(store->write_ahead);
    if (store->directory_lock >= 0)
        close(store->directory_lock);
}
