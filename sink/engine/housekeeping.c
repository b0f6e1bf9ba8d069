#include "sink/engine/housekeeping.h"

#include "base/clock.h"
#include "sink/engine/changes/stream.h"
#include "sink/engine/pipes/load_history.h"
#include "sink/engine/session/time_travel.h"
#include "sink/engine/session/watchdog.h"
#include "sink/engine/stages/file_store.h"
#include "sink/engine/store/history.h"
#include "sink/engine/upkeep/expiry.h"
#include "sink/engine/upkeep/slack.h"

#define SWEEP_INTERVAL (30 * SECOND)
#define TICK (500 * MILLISECOND)

/* Trimming is itself a commit, so without a threshold an idle engine would never be done. */
enum { COMMITS_WORTH_TRIMMING = 1000 };

struct Housekeeper {
    Engine *engine;
    Connection *connection;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_stopping;
};

typedef struct {
    Engine *engine;
    Connection *connection;
    int64_t now;
} Sweep;

static bool is_garbage(const Sweep *sweep, const Catalog *catalog, const Object *object) {
    if (object->session_id && !watchdog_knows(sweep->engine->watchdog, object->session_id))
        return true;
    for (; object; object = catalog_get(catalog, object->parent_id))
        if (object->dropped_at &&
            object->dropped_at + time_travel_retention_days(catalog, object) * DAY <= sweep->now)
            return true;
    return false;
}

typedef LIST(int64_t) Ids;

static Ids find_garbage(const Sweep *sweep, const Catalog *catalog) {
    Ids ids = {0};
    for (size_t i = 0; i < catalog_count(catalog); i++)
        if (is_garbage(sweep, catalog, catalog_at(catalog, i)))
            LIST_PUSH(&ids, catalog_at(catalog, i)->id);
    return ids;
}

static bool purge(const Sweep *sweep, Error *error) {
    const Catalog *catalog = store_catalog(sweep->engine->store);
    Ids ids = find_garbage(sweep, catalog);
    catalog_release(catalog);
    free(ids.items);
    if (ids.count == 0)
        return true;
    Commit *commit = commit_begin(sweep->connection, error);
    if (!commit)
        return false;
    /* Again, since an UNDROP may have come in between. */
    ids = find_garbage(sweep, commit_catalog(commit));
    bool ok = true;
    for (size_t i = 0; ok && i < ids.count; i++)
        ok = commit_purge_object(commit, ids.items[i], error);
    free(ids.items);
    return commit_end(commit, ok, error);
}

bool housekeeping_purge_temporary(Engine *engine, Connection *connection, Error *error) {
    return purge(&(Sweep){engine, connection, 0}, error);
}

/* The last version whose retired rows nothing needs; 0 if there are none. */
static bool find_trimmable(const Sweep *sweep, const Catalog *catalog, int64_t table_id,
                           int64_t *last, Error *error) {
    const Object *table = catalog_get_live(catalog, table_id);
    *last = 0;
    if (!table || !object_has_rows(table))
        return true;
    int64_t window = sweep->now - time_travel_retention_days(catalog, table) * DAY;
    int64_t version = 0;
    if (!store_version_at(sweep->connection, window, &version, error))
        return false;
    int64_t purged = object_number(table, PROPERTY_PURGED_TO, 0);
    version = purged > version ? purged : version;
    int64_t needed = stream_history_floor(catalog, table_id);
    version = needed < version ? needed : version;
    return version == 0 || store_last_trimmable(sweep->connection, table_id, version, last, error);
}

/* The table records how far it was trimmed, as its retention may be raised later. */
static bool trim_table(const Sweep *sweep, int64_t table_id, Error *error) {
    Commit *commit = commit_begin(sweep->connection, error);
    if (!commit)
        return false;
    int64_t last = 0;
    bool ok = find_trimmable(sweep, commit_catalog(commit), table_id, &last, error);
    if (!ok || last == 0) {
        commit_abort(commit);
        return ok;
    }
    Arena arena = {0};
    Object *table = object_edit(catalog_get(commit_catalog(commit), table_id), &arena);
    if (last > object_number(table, PROPERTY_TRIMMED_TO, 0))
        object_set_number(table, &arena, PROPERTY_TRIMMED_TO, last);
    ok = commit_put_object(commit, table, error) &&
         commit_trim_history(commit, table_id, last, error);
    arena_free(&arena);
    return commit_end(commit, ok, error);
}

static bool trim_tables(const Sweep *sweep, const Catalog *catalog, Error *error) {
    for (size_t i = 0; i < catalog_count(catalog); i++) {
        int64_t id = catalog_at(catalog, i)->id;
        int64_t last = 0;
        Snapshot snapshot;
        if (!object_has_rows(catalog_at(catalog, i)))
            continue;
        if (!store_read_begin(sweep->connection, &snapshot, error))
            return false;
        bool ok = find_trimmable(sweep, snapshot.catalog, id, &last, error);
        store_read_end(sweep->connection, &snapshot);
        if (!ok || (last && !trim_table(sweep, id, error)))
            return false;
    }
    return true;
}

static bool trim_commits(const Sweep *sweep, const Catalog *catalog, Error *error) {
    int64_t days = 1;
    for (size_t i = 0; i < catalog_count(catalog); i++) {
        int64_t own = object_number(catalog_at(catalog, i), PROPERTY_RETENTION_DAYS, 0);
        days = own > days ? own : days;
    }
    int64_t version = 0;
    int64_t count = 0;
    if (!store_version_at(sweep->connection, sweep->now - days * DAY, &version, error) ||
        !store_count_commits_before(sweep->connection, version, &count, error))
        return false;
    if (count < COMMITS_WORTH_TRIMMING)
        return true;
    Commit *commit = commit_begin(sweep->connection, error);
    return commit && commit_end(commit,
                                expiry_keep_hours(commit, version, error) &&
                                    commit_trim_state(commit, version, error),
                                error);
}

/* By the newest catalog, since a folder may have been made after any older one. */
static bool is_gone(void *store, int64_t id) {
    const Catalog *catalog = store_catalog(store);
    bool exists = catalog_get(catalog, id) != NULL;
    catalog_release(catalog);
    return !exists;
}

bool housekeeping_sweep(Engine *engine, Connection *connection, int64_t now, Error *error) {
    Sweep sweep = {engine, connection, now};
    if (!purge(&sweep, error) || !streams_age(engine, connection, now, error))
        return false;
    const Catalog *catalog = store_catalog(engine->store);
    bool ok = trim_tables(&sweep, catalog, error) && trim_commits(&sweep, catalog, error);
    catalog_release(catalog);
    return ok && load_history_trim(connection, now, error) &&
           file_store_sweep(&engine->options, is_gone, engine->store, error) &&
           expiry_sweep(engine, connection, now, error);
}

/* False once it is time to stop. */
static bool rest(Housekeeper *housekeeper) {
    int64_t deadline = clock_steady() + TICK;
    pthread_mutex_lock(&housekeeper->mutex);
    while (!housekeeper->is_stopping &&
           clock_wait_until(&housekeeper->changed, &housekeeper->mutex, deadline)) {
    }
    bool goes_on = !housekeeper->is_stopping;
    pthread_mutex_unlock(&housekeeper->mutex);
    return goes_on;
}

static void *keep_house(void *context) {
    Housekeeper *housekeeper = context;
    Engine *engine = housekeeper->engine;
    int64_t next_sweep = 0;
    int64_t expired_at = 0;
    Slack slack = {0};
    do {
        Error error;
        if (!slack_release(&slack, engine, housekeeper->connection, &error))
            log_debug(engine->options.log, "no memory was given back: %s", error.message);
        /* A short ROW_EXPIRY does not wait for the whole sweep. */
        bool is_whole = clock_steady() >= next_sweep;
        if (!is_whole && clock_steady() < expired_at + expiry_interval(engine, SWEEP_INTERVAL))
            continue;
        if (!(is_whole ? housekeeping_sweep : expiry_sweep)(engine, housekeeper->connection,
                                                            clock_wall(), &error) &&
            error.kind != ERROR_CANCELLED)
            log_warning(engine->options.log, "housekeeping will try again: %s", error.message);
        expired_at = clock_steady();
        if (is_whole)
            next_sweep = expired_at + SWEEP_INTERVAL;
    } while (rest(housekeeper));
    return NULL;
}

static void housekeeper_free(Housekeeper *housekeeper) {
    store_disconnect(housekeeper->connection);
    pthread_cond_destroy(&housekeeper->changed);
    pthread_mutex_destroy(&housekeeper->mutex);
    free(housekeeper);
}

Housekeeper *housekeeper_start(Engine *engine, Error *error) {
    Connection *connection = store_connect(engine->store, error);
    if (!connection)
        return NULL;
    Housekeeper *housekeeper = memory_zeroed(sizeof *housekeeper);
    housekeeper->engine = engine;
    housekeeper->connection = connection;
    pthread_mutex_init(&housekeeper->mutex, NULL);
    pthread_cond_init(&housekeeper->changed, NULL);
    if (pthread_create(&housekeeper->thread, NULL, keep_house, housekeeper) == 0)
        return housekeeper;
    housekeeper_free(housekeeper);
    error_format(error, ERROR_RETRY, "cannot start the housekeeping thread");
    return NULL;
}

void housekeeper_stop(Housekeeper *housekeeper) {
    if (!housekeeper)
        return;
    pthread_mutex_lock(&housekeeper->mutex);
    housekeeper->is_stopping = true;
    pthread_cond_signal(&housekeeper->changed);
    pthread_mutex_unlock(&housekeeper->mutex);
    store_interrupt(housekeeper->connection);
    pthread_join(housekeeper->thread, NULL);
    housekeeper_free(housekeeper);
}
