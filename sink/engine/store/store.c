#include "base/clock.h"
#include "offsets/token_book.h"
#include "sink/engine/store/internal.h"
#include "sink/engine/store/row_feed.h"

Store *store_open(const StoreOptions *options, Error *error) {
    Store *store = memory_zeroed(sizeof *store);
    store->options = *options;
    store->tokens = token_book_new();
    store->cpu_shares = cpu_shares_new();
    store->logs_sql = getenv("PENSTOCK_DEBUG_SQL") != NULL;
    pthread_mutex_init(&store->turn_lock, NULL);
    pthread_cond_init(&store->turn_changed, NULL);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->committed, NULL);
    pthread_rwlockattr_t writers_first;
    pthread_rwlockattr_init(&writers_first);
    pthread_rwlockattr_setkind_np(&writers_first, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&store->gate, &writers_first);
    pthread_rwlockattr_destroy(&writers_first);

    Connection *connection = directory_open(store, error) ? store_connect(store, error) : NULL;
    bool ok = connection && large_rows_open(store, error) &&
              decoded_rows_register(connection, error) && row_feed_register(connection, error) &&
              state_load(connection, error);
    store_disconnect(connection);
    if (ok)
        return store;
    store_close(store);
    return NULL;
}

void store_close(Store *store) {
    if (!store)
        return;
    directory_close(store);
    catalog_release(store->catalog);
    token_book_destroy(store->tokens);
    cpu_shares_free(store->cpu_shares);
    free(store->changes.items);
    free(store->pins.items);
    free(store->recent_text.items);
    pthread_rwlock_destroy(&store->gate);
    pthread_cond_destroy(&store->committed);
    pthread_mutex_destroy(&store->lock);
    pthread_cond_destroy(&store->turn_changed);
    pthread_mutex_destroy(&store->turn_lock);
    free(store);
}

void store_break(Store *store, const Error *cause) {
    /* Large rows that SQL wrote show only as a checkpoint out of memory. A restart gets past it. */
    Error error;
    if (strstr(cause->message, "checkpoint") && connection_lacked_memory(cause) &&
        !large_rows_mark(store, &error))
        log_error(store->options.log, "%s", error.message);
    pthread_mutex_lock(&store->lock);
    if (store->fault.kind == ERROR_NONE)
        store->fault = *cause;
    pthread_mutex_unlock(&store->lock);
}

bool store_is_broken(Store *store, Error *cause) {
    pthread_mutex_lock(&store->lock);
    bool is_broken = store->fault.kind != ERROR_NONE;
    if (is_broken)
        *cause = store->fault;
    pthread_mutex_unlock(&store->lock);
    return is_broken;
}

int64_t store_version(Store *store) {
    pthread_mutex_lock(&store->lock);
    int64_t version = store->counters.version;
    pthread_mutex_unlock(&store->lock);
    return version;
}

const Catalog *store_catalog(Store *store) {
    pthread_mutex_lock(&store->lock);
    const Catalog *catalog = catalog_retain(store->catalog);
    pthread_mutex_unlock(&store->lock);
    return catalog;
}

int64_t store_last_change(Store *store, int64_t table_id) {
    pthread_mutex_lock(&store->lock);
    int64_t version = store->opened_version;
    for (size_t i = 0; i < store->changes.count; i++) {
        if (store->changes.items[i].table_id == table_id)
            version = store->changes.items[i].version;
    }
    pthread_mutex_unlock(&store->lock);
    return version;
}

int64_t store_wait_for_commit(Store *store, int64_t version, int64_t deadline) {
    pthread_mutex_lock(&store->lock);
    while (store->counters.version <= version && !store->is_woken &&
           clock_wait_until(&store->committed, &store->lock, deadline)) {
    }
    version = store->counters.version;
    store->is_woken = false;
    pthread_mutex_unlock(&store->lock);
    return version;
}

void store_wake(Store *store) {
    pthread_mutex_lock(&store->lock);
    store->is_woken = true;
    pthread_cond_broadcast(&store->committed);
    pthread_mutex_unlock(&store->lock);
}

TokenBook *store_tokens(Store *store) {
    return store->tokens;
}

void store_pin(Store *store, int64_t version) {
    pthread_mutex_lock(&store->lock);
    LIST_PUSH(&store->pins, version);
    pthread_mutex_unlock(&store->lock);
}

void store_unpin(Store *store, int64_t version) {
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->pins.count; i++) {
        if (store->pins.items[i] == version) {
            store->pins.items[i] = store->pins.items[--store->pins.count];
            break;
        }
    }
    pthread_mutex_unlock(&store->lock);
}
