/*
 * The crash argument. Rows, objects, tokens and state entries are all rows of one DuckDB
 * transaction, and DuckDB syncs its log before COMMIT returns (write_ahead.h does the rest). What
 * we hold in memory (catalog, token book, counters) changes only after that, and is rebuilt from
 * those rows at start. If COMMIT itself fails we cannot know what reached the disk, so the store
 * refuses all later writes until it has been opened again.
 */
#include "base/clock.h"
#include "offsets/token_book.h"
#include "sink/engine/store/internal.h"
#include "sink/engine/store/layout.h"

#include <inttypes.h>

static void take_turn(Store *store) {
    pthread_mutex_lock(&store->turn_lock);
    uint64_t ticket = store->next_ticket++;
    while (store->serving != ticket)
        pthread_cond_wait(&store->turn_changed, &store->turn_lock);
    pthread_mutex_unlock(&store->turn_lock);
}

static void release(Commit *commit) {
    Store *store = commit->connection->store;
    pthread_mutex_lock(&store->turn_lock);
    store->serving++;
    pthread_cond_broadcast(&store->turn_changed);
    pthread_mutex_unlock(&store->turn_lock);
    catalog_release(commit->catalog);
    arena_free(&commit->arena);
    free(commit);
}

Commit *commit_begin(Connection *connection, Error *error) {
    Store *store = connection->store;
    take_turn(store);
    Commit *commit = memory_zeroed(sizeof *commit);
    commit->connection = connection;
    commit->began_at = clock_steady();
    commit->catalog = store_catalog(store);
    commit->counters = store->counters;
    commit->counters.version++;
    /* Times rise with versions even if the clock is set back, so that AT finds one answer. */
    int64_t now = clock_wall();
    commit->counters.time = now > store->counters.time ? now : store->counters.time + 1;
    if (!store_is_broken(store, error) && connection_control(connection, "BEGIN", error))
        return commit;
    release(commit);
    return NULL;
}

static void note_change(Store *store, int64_t table_id, int64_t version) {
    size_t at = 0;
    while (at < store->changes.count && store->changes.items[at].table_id != table_id)
        at++;
    if (at == store->changes.count)
        LIST_PUSH(&store->changes, (TableChange){table_id, version});
    store->changes.items[at].version = version;
}

static void forget_changes(Store *store, int64_t table_id) {
    for (size_t i = 0; i < store->changes.count; i++) {
        if (store->changes.items[i].table_id == table_id)
            store->changes.items[i] = store->changes.items[--store->changes.count];
    }
}

static void announce(const Commit *commit) {
    Store *store = commit->connection->store;
    CommitNews news = {.version = commit->counters.version,
                       .time = commit->counters.time,
                       .duration = clock_steady() - commit->began_at,
                       .before = store->catalog,
                       .after = commit->catalog,
                       .writes = commit->writes.items,
                       .write_count = commit->writes.count,
                       .tokens = commit->tokens.items,
                       .token_count = commit->tokens.count,
                       .tokens_before = store->tokens,
                       .author = commit->connection->author};
    if (store->options.on_commit)
        store->options.on_commit(store->options.hook_context, &news);
}

static void publish(Commit *commit) {
    Store *store = commit->connection->store;
    announce(commit);
    for (size_t i = 0; i < commit->tokens.count; i++)
        token_book_put(store->tokens, &commit->tokens.items[i]);
    for (size_t i = 0; i < commit->purged_tables.count; i++)
        token_book_remove_table(store->tokens, commit->purged_tables.items[i]);
    pthread_mutex_lock(&store->lock);
    const Catalog *previous = store->catalog;
    store->catalog = commit->catalog;
    commit->catalog = previous;
    store->counters = commit->counters;
    for (size_t i = 0; i < commit->written_tables.count; i++)
        note_change(store, commit->written_tables.items[i], commit->counters.version);
    for (size_t i = 0; i < commit->purged_tables.count; i++)
        forget_changes(store, commit->purged_tables.items[i]);
    pthread_cond_broadcast(&store->committed);
    pthread_mutex_unlock(&store->lock);
}

bool commit_finish(Commit *commit, Error *error) {
    Store *store = commit->connection->store;
    /* DuckDB answers COMMIT of a failed transaction by rolling back, with no error. */
    bool ok = !commit->connection->has_failed ||
              error_set(error, ERROR_SQL, "internal error: a commit went on after a failure");
    if (!ok || !state_write(commit, error) || !checkpoints_before_commit(commit, error)) {
        commit_abort(commit);
        return false;
    }
    pthread_rwlock_wrlock(&store->gate);
    ok = connection_commit(commit->connection, error) &&
         (!store->write_ahead || write_ahead_sync_name(store->write_ahead, error));
    if (ok) {
        publish(commit);
        checkpoints_after_commit(store);
    } else {
        error->kind = ERROR_FATAL;
        store_break(store, error);
        error_prepend(error, "only a restart will show whether this was committed: ");
    }
    pthread_rwlock_unlock(&store->gate);
    release(commit);
    return ok;
}

void commit_abort(Commit *commit) {
    connection_roll_back(commit->connection);
    release(commit);
}

bool commit_end(Commit *commit, bool ok, Error *error) {
    if (ok)
        return commit_finish(commit, error);
    commit_abort(commit);
    return false;
}

Connection *commit_connection(const Commit *commit) {
    return commit->connection;
}

int64_t commit_version(const Commit *commit) {
    return commit->counters.version;
}

int64_t commit_time(const Commit *commit) {
    return commit->counters.time;
}

const Catalog *commit_catalog(const Commit *commit) {
    return commit->catalog;
}

static Catalog *draft_of(Commit *commit) {
    if (!commit->draft) {
        commit->draft = catalog_draft(commit->catalog);
        /* The store's own reference keeps the old catalog's objects alive while we have the turn.
         */
        catalog_release(commit->catalog);
        commit->catalog = commit->draft;
    }
    return commit->draft;
}

static const char *object_key(Commit *commit, int64_t id) {
    return arena_printf(&commit->arena, "%" PRId64, id);
}

/* A new table numbers its columns in order, which decoded_rows.c relies on. */
static void number_columns(Object *object, const Object *before) {
    object->last_column_id = before ? before->last_column_id : 0;
    for (size_t i = 0; i < object->columns.count; i++) {
        Column *column = &object->columns.items[i];
        if (before && column->id)
            continue;
        column->id = ++object->last_column_id;
        column->packed = object->kind == OBJECT_TABLE && column->type.kind == TYPE_VARIANT &&
                         strcmp(column->name, METADATA_COLUMN) == 0;
    }
}

const Object *commit_store_object(Commit *commit, const Object *before, const Object *after,
                                  Error *error) {
    if (!physical_reshape(commit->connection, before, after, error))
        return NULL;
    Buffer body = {0};
    object_write_json(after, &body);
    commit_put_state(commit, OBJECT_SPACE, object_key(commit, after->id), buffer_string(&body));
    buffer_free(&body);
    return catalog_put(draft_of(commit), after);
}

const Object *commit_put_object(Commit *commit, const Object *object, Error *error) {
    const Object *before = catalog_get(commit->catalog, object->id);
    if (object->id >= FIRST_USER_OBJECT_ID && !before) {
        error_format(error, ERROR_CONFLICT, "%s has been dropped", object->name);
        return NULL;
    }
    if (object->columns.count > TABLE_MAX_COLUMNS) {
        error_format(error, ERROR_SQL, "%s would pass the limit of %d columns", object->name,
                     TABLE_MAX_COLUMNS);
        return NULL;
    }
    Object *after = object_edit(object, &commit->arena);
    if (!after->id)
        after->id = ++commit->counters.last_object_id;
    if (!before) {
        after->created_at = commit->counters.time;
        after->created_version = commit->counters.version;
        object_set_property(after, &commit->arena, PROPERTY_STATE_TABLES, NULL);
    }
    after->changed_version = commit->counters.version;
    number_columns(after, before);
    return commit_store_object(commit, before, after, error);
}

bool commit_copy_object(Commit *commit, const Object *object, Error *error) {
    if (object->id > commit->counters.last_object_id)
        commit->counters.last_object_id = object->id;
    /* The versions that the object remembers must lie in this store's past. */
    if (object->changed_version > commit->counters.version)
        commit->counters.version = object->changed_version;
    Object *copy = object_edit(object, &commit->arena);
    object_set_property(copy, &commit->arena, PROPERTY_STATE_TABLES, NULL);
    return commit_store_object(commit, catalog_get(commit->catalog, copy->id), copy, error) != NULL;
}

bool commit_purge_object(Commit *commit, int64_t id, Error *error) {
    const Object *object = catalog_get(commit->catalog, id);
    if (!object)
        return true;
    if (!physical_reshape(commit->connection, object, NULL, error))
        return false;
    if (object_has_rows(object)) {
        ChannelReports reports = token_book_list(commit->connection->store->tokens, &commit->arena);
        for (size_t i = 0; i < reports.count; i++) {
            const Token *token = &reports.items[i].token;
            if (token->table_id == id)
                commit_put_state(commit, TOKEN_SPACE, state_token_key(token, &commit->arena), NULL);
        }
        ARENA_PUSH(&commit->arena, &commit->purged_tables, id);
    }
    commit_put_state(commit, OBJECT_SPACE, object_key(commit, id), NULL);
    catalog_remove(draft_of(commit), id);
    return true;
}

void commit_put_state(Commit *commit, const char *space, const char *key, const char *body) {
    Arena *arena = &commit->arena;
    ARENA_PUSH(arena, &commit->state,
               (StateEntry){arena_copy_string(arena, space), arena_copy_string(arena, key),
                            arena_copy_string(arena, body)});
}

void commit_put_token(Commit *commit, const Token *token) {
    Buffer body = {0};
    token_write_json(token, &body);
    commit_put_state(commit, TOKEN_SPACE, state_token_key(token, &commit->arena),
                     token->is_dropped ? NULL : buffer_string(&body));
    buffer_free(&body);
    ARENA_PUSH(&commit->arena, &commit->tokens, token_copy(token, &commit->arena));
}
