/*
 * DuckDB keeps each block that it writes in its cache until the memory limit is reached, and has no
 * call to drop any. Lowering the limit does drop them, so it is lowered and at once put back. No
 * query must meet the low limit, so that happens only while no snapshot is open or can be taken.
 */
#include "sink/engine/store/write_cache.h"

#include "sink/engine/store/internal.h"

#include <inttypes.h>

/* Cached blocks that stay, so that whatever runs outside a snapshot has some to push out. */
#define KEPT_SIZE ((int64_t)(16 * MIB))
#define KEPT_WHEN_QUIET ((int64_t)(4 * MIB))

static bool is_read_by_nobody(Store *store) {
    pthread_mutex_lock(&store->lock);
    bool is_unread = store->pins.count == 0;
    pthread_mutex_unlock(&store->lock);
    return is_unread;
}

static bool set_limit(Connection *connection, int64_t limit, Error *error) {
    Buffer sql = {0};
    buffer_printf(&sql, "SET GLOBAL memory_limit = '%" PRId64 "B'", limit);
    return connection_run(connection, &sql, NULL, error);
}

static bool shed(Connection *connection, CacheMark *mark, int64_t kept, Error *error) {
    static const char USAGE[] = "SELECT sum(memory_usage_bytes)::BIGINT FROM duckdb_memory()";
    static const char CACHED[] = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = "
                                 "'BASE_TABLE'";
    Store *store = connection->store;
    int64_t used = 0;
    int64_t cached = 0;
    if (!store_query_number(connection, CACHED, &cached, error))
        return false;
    if (!mark->is_known)
        *mark = (CacheMark){true, cached};
    int64_t excess = cached - mark->size - kept;
    if (excess <= 0)
        return true;
    if (!store_query_number(connection, USAGE, &used, error))
        return false;
    Error could_not_drop;
    pthread_rwlock_wrlock(&store->gate);
    bool ok = !is_read_by_nobody(store) || !set_limit(connection, used - excess, &could_not_drop) ||
              set_limit(connection, (int64_t)store->options.memory_limit, error);
    pthread_rwlock_unlock(&store->gate);
    if (!ok) {
        error->kind = ERROR_FATAL;
        store_break(store, error);
    }
    return ok;
}

static bool shed_beside(Commit *commit, CacheMark *mark, int64_t kept, Error *error) {
    Store *store = commit->connection->store;
    if (!store->options.memory_limit)
        return true;
    /* On the commit's own connection, a failure or an interrupt would end the commit. */
    Connection *connection = store_connect(store, error);
    bool ok = connection && shed(connection, mark, kept, error);
    store_disconnect(connection);
    return ok;
}

bool commit_shed_cache(Commit *commit, CacheMark *mark, Error *error) {
    return shed_beside(commit, mark, KEPT_SIZE, error);
}

bool commit_empty_cache(Commit *commit, Error *error) {
    return shed_beside(commit, &(CacheMark){.is_known = true}, KEPT_WHEN_QUIET, error);
}

bool commit_lower_memory(Commit *commit, size_t limit, Error *error) {
    Store *store = commit->connection->store;
    if (store->options.memory_limit <= limit)
        return true;
    Connection *connection = store_connect(store, error);
    bool ok = connection && set_limit(connection, (int64_t)limit, error);
    store_disconnect(connection);
    if (ok)
        store->options.memory_limit = limit;
    return ok;
}
