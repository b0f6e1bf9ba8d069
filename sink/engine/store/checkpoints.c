/*
 * When DuckDB checkpoints. By itself it does so at every 16 MB of log, which cuts a steady flow of
 * rows into small row groups. It merges those at later checkpoints, and rewrites up to two full
 * groups with them: each row is compressed three times or more, while all commits wait. So while
 * decoded rows are appended, the checkpoint is put off until they fill a row group.
 */
#include "sink/engine/store/internal.h"

#define USUAL_LOG_SIZE (16 * MIB)
#define LARGEST_LOG_SIZE (128 * MIB)

/* A smaller log is not worth a checkpoint that nothing else calls for. */
#define SMALLEST_LOG_SIZE MIB

/* A start replays the log commit by commit. */
enum { MOST_PUT_OFF_COMMITS = 2048 };

/* Rows stay in memory until their checkpoint. */
static size_t within_memory(size_t log_size, size_t memory_limit) {
    return memory_limit && memory_limit / 4 < log_size ? memory_limit / 4 : log_size;
}

size_t checkpoints_usual_log_size(size_t memory_limit) {
    return within_memory(USUAL_LOG_SIZE, memory_limit);
}

void checkpoints_note_append(Commit *commit, int64_t table_id, size_t rows) {
    if (rows > commit->largest_append.rows)
        commit->largest_append = (TableRows){table_id, rows};
}

static size_t rows_added(const Commit *commit, int64_t table_id) {
    size_t rows = 0;
    for (size_t i = 0; i < commit->writes.count; i++) {
        if (commit->writes.items[i].table_id == table_id)
            rows += (size_t)commit->writes.items[i].added;
    }
    return rows;
}

/* Follows the busiest table. True if another such commit would overflow its row group. */
static bool fills_row_group(const Commit *commit, TableRows *filling) {
    if (commit->largest_append.rows > filling->rows &&
        commit->largest_append.table_id != filling->table_id)
        *filling = (TableRows){commit->largest_append.table_id, 0};
    size_t added = rows_added(commit, filling->table_id);
    /* That many are written as row groups of their own, and not to the log. */
    if (added >= STORE_ROW_GROUP_SIZE) {
        filling->rows = 0;
        return false;
    }
    filling->rows += added;
    return added > 0 && filling->rows + added > STORE_ROW_GROUP_SIZE;
}

static size_t choose_log_size(const Commit *commit, Checkpoints *checkpoints) {
    const Store *store = commit->connection->store;
    size_t memory_limit = store->options.memory_limit;
    size_t logged = checkpoints->logged;
    if (fills_row_group(commit, &checkpoints->filling) || commit->wants_checkpoint)
        return logged > SMALLEST_LOG_SIZE ? logged : SMALLEST_LOG_SIZE;
    /* Large rows are not merged, and only small row groups of them fit in memory. */
    if (checkpoints->filling.rows && !store->has_large_rows &&
        checkpoints->commits < MOST_PUT_OFF_COMMITS)
        return within_memory(LARGEST_LOG_SIZE, memory_limit);
    return checkpoints_usual_log_size(memory_limit);
}

bool checkpoints_before_commit(Commit *commit, Error *error) {
    Store *store = commit->connection->store;
    Checkpoints *checkpoints = &store->checkpoints;
    if (!store->write_ahead)
        return true;
    size_t log_size = choose_log_size(commit, checkpoints);
    if (log_size == checkpoints->log_size)
        return true;
    const char *sql =
        arena_printf(&commit->arena, "SET GLOBAL checkpoint_threshold = '%zuB'", log_size);
    if (!connection_control(commit->connection, sql, error))
        return false;
    checkpoints->log_size = log_size;
    return true;
}

void checkpoints_after_commit(Store *store) {
    Checkpoints *checkpoints = &store->checkpoints;
    size_t logged = store->write_ahead ? write_ahead_size(store->write_ahead) : 0;
    /* Only a checkpoint keeps a commit from growing the log. */
    if (logged > checkpoints->logged)
        checkpoints->commits++;
    else
        *checkpoints = (Checkpoints){.log_size = checkpoints->log_size};
    checkpoints->logged = logged;
}

bool commit_checkpoint(Connection *connection, Error *error) {
    Commit *commit = commit_begin(connection, error);
    if (!commit)
        return false;
    commit->wants_checkpoint = connection->store->checkpoints.logged >= SMALLEST_LOG_SIZE;
    if (commit->wants_checkpoint)
        return commit_finish(commit, error);
    commit_abort(commit);
    return true;
}
