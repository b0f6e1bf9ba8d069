#include "sink/engine/dynamic/refresher.h"

#include "base/clock.h"
#include "sink/engine/dynamic/round.h"
#include "sink/engine/dynamic/table.h"
#include "sink/engine/session/errand.h"
#include "sink/engine/session/locks.h"

#define LONGEST_REST SECOND
#define TIME_TO_FINISH (2 * SECOND)
#define RETRY_DELAY (50 * MILLISECOND)

enum { WORKER_COUNT = 4 };

typedef LIST(int64_t) Ids;

typedef struct {
    Refresher *refresher;
    pthread_t thread;
    bool is_started;
    Ids targets; /* the worker's own */

    /* Under the mutex. */
    Session *session; /* NULL until it first has work */
    Ids claims;       /* the tables of its round, which other workers leave alone */
} Worker;

struct Refresher {
    Engine *engine;
    Journal *journal;
    _Atomic int64_t started_at;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_closing;
    Worker workers[WORKER_COUNT];
};

Journal *refresher_journal(const Refresher *refresher) {
    return refresher->journal;
}

int64_t refresher_started_at(const Refresher *refresher) {
    return refresher->started_at;
}

void refresher_wake(Refresher *refresher) {
    pthread_mutex_lock(&refresher->mutex);
    pthread_cond_broadcast(&refresher->changed);
    pthread_mutex_unlock(&refresher->mutex);
}

static bool has_claim(const Worker *worker, int64_t table_id) {
    for (size_t i = 0; i < worker->claims.count; i++)
        if (worker->claims.items[i] == table_id)
            return true;
    return false;
}

void refresher_make_way(Run *run, const QualifiedName *name) {
    Session *session = run->session;
    NameScope scope = run_scope(run);
    const Object *table = names_lookup(&scope, name, OBJECT_TABLE);
    if (!table || table->kind != OBJECT_DYNAMIC_TABLE || session->parameters.lock_timeout == 0)
        return;
    Locks *locks = run->engine->locks;
    int64_t deadline = clock_steady() + TIME_TO_FINISH;
    LockOutcome outcome = locks_acquire(locks, session->id, table->id, deadline, &session->stop);
    /* run_lock must take it itself, to see whether the table has changed. */
    if (outcome == LOCK_TAKEN)
        locks_release(locks, session->id, table->id);
    if (outcome != LOCK_BUSY)
        return;
    Refresher *refresher = run->engine->refresher;
    pthread_mutex_lock(&refresher->mutex);
    for (const Worker *worker = refresher->workers; worker < refresher->workers + WORKER_COUNT;
         worker++)
        if (worker->session && has_claim(worker, table->id))
            session_cancel(worker->session);
    pthread_mutex_unlock(&refresher->mutex);
}

/* ---- Choosing a round, under the mutex ---- */

static int64_t at_most(int64_t value, int64_t most) {
    return value < most ? value : most;
}

/*
 * The data is oldest just as the next refresh ends, so that must start early by the time it will
 * take. A table that cannot meet its lag still rests in between, to leave time for ingest.
 */
static int64_t due_time(const Refresher *refresher, const Object *table, int64_t now) {
    int64_t lag = dynamic_lag(table);
    Pace pace = journal_pace(refresher->journal, table);
    int64_t last = pace.tried_at ? pace.tried_at : table->created_at;
    bool was_cut_short = object_property(table, DYNAMIC_SHOWN) && last < refresher->started_at;
    if (was_cut_short || last > now || pace.ended_at > now)
        return now;
    bool was_working = !pace.was_idle && pace.tried_at == pace.data_at;
    int64_t margin = at_most(lag / 4 + 2 * pace.took, was_working ? lag : lag / 2);
    int64_t rested_at = pace.ended_at + lag / 10;
    return last + lag - margin > rested_at ? last + lag - margin : rested_at;
}

static bool is_claimed(const Refresher *refresher, int64_t table_id) {
    for (size_t i = 0; i < WORKER_COUNT; i++)
        if (has_claim(&refresher->workers[i], table_id))
            return true;
    return false;
}

/*
 * The nodes with a lag of their own that a new round could refresh now. One that is free must
 * still wait for the claimed tables that it would take along, or it would get ahead of them.
 */
static GraphNodes list_candidates(const Refresher *refresher, const Graph *graph) {
    GraphNodes candidates = {0};
    bool *is_busy = ARENA_ARRAY(graph->arena, bool, graph->nodes.count + 1);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const GraphNode *node = graph->nodes.items[i];
        if (!is_claimed(refresher, node->table->id))
            continue;
        for (size_t j = 0; j < graph->nodes.count; j++)
            is_busy[j] |= graph->nodes.items[j]->pipeline == node->pipeline &&
                          graph->nodes.items[j]->lag >= node->lag;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        GraphNode *node = graph->nodes.items[i];
        for (size_t j = 0; j < node->upstream.count; j++)
            is_busy[i] |= is_busy[node->upstream.items[j]->position];
        if (!is_busy[i] && !node->suspended_by && dynamic_lag(node->table) > 0)
            ARENA_PUSH(graph->arena, &candidates, node);
    }
    return candidates;
}

/*
 * The table that is due first takes along all of its pipeline that is as fresh as it, or as any
 * that is also due. So tables with one lag stay on one data timestamp.
 */
static GraphNodes choose_targets(const Refresher *refresher, const Graph *graph, int64_t *wait) {
    int64_t now = clock_wall();
    GraphNodes candidates = list_candidates(refresher, graph);
    int64_t *due_at = ARENA_ARRAY(graph->arena, int64_t, candidates.count + 1);
    size_t first = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        due_at[i] = due_time(refresher, candidates.items[i]->table, now);
        first = due_at[i] < due_at[first] ? i : first;
    }
    *wait = candidates.count ? at_most(due_at[first] - now, LONGEST_REST) : LONGEST_REST;
    GraphNodes targets = {0};
    if (candidates.count == 0 || *wait > 0)
        return targets;
    size_t pipeline = candidates.items[first]->pipeline;
    int64_t longest = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        const GraphNode *node = candidates.items[i];
        if (node->pipeline == pipeline && due_at[i] <= now && dynamic_lag(node->table) > longest)
            longest = dynamic_lag(node->table);
    }
    for (size_t i = 0; i < candidates.count; i++) {
        GraphNode *node = candidates.items[i];
        if (node->pipeline == pipeline && dynamic_lag(node->table) <= longest)
            ARENA_PUSH(graph->arena, &targets, node);
    }
    return targets;
}

/* False, with how long to wait, if nothing is due. */
static bool claim_round(Worker *worker, int64_t *wait) {
    Arena arena = {0};
    const Catalog *catalog = store_catalog(worker->refresher->engine->store);
    Graph graph = graph_of(catalog, &arena);
    GraphNodes targets = choose_targets(worker->refresher, &graph, wait);
    GraphNodes members = graph_closure(&graph, &targets);
    worker->targets.count = 0;
    for (size_t i = 0; i < targets.count; i++)
        LIST_PUSH(&worker->targets, targets.items[i]->table->id);
    for (size_t i = 0; i < members.count; i++)
        LIST_PUSH(&worker->claims, members.items[i]->table->id);
    catalog_release(catalog);
    arena_free(&arena);
    return targets.count > 0;
}

/* ---- Running it, as a statement of the worker's session ---- */

static void release_claim(void *context, int64_t table_id) {
    Worker *worker = context;
    pthread_mutex_lock(&worker->refresher->mutex);
    for (size_t i = 0; i < worker->claims.count; i++)
        if (worker->claims.items[i] == table_id)
            worker->claims.items[i] = worker->claims.items[--worker->claims.count];
    pthread_cond_broadcast(&worker->refresher->changed);
    pthread_mutex_unlock(&worker->refresher->mutex);
}

static bool run_round(Run *run, void *context, Error *error) {
    Worker *worker = context;
    Graph graph = graph_of(run->catalog, run->arena);
    GraphNodes targets = {0};
    for (size_t i = 0; i < worker->targets.count; i++) {
        GraphNode *node = graph_find(&graph, worker->targets.items[i]);
        if (node && !node->suspended_by)
            ARENA_PUSH(run->arena, &targets, node);
    }
    Round round = {
        .run = run, .trigger = TRIGGER_SCHEDULED, .on_release = release_claim, .context = worker};
    return round_begin(&round, &graph, &targets, error) && round_run(&round, error);
}

/* A failure is in the journal. One that is not, such as a lock that a user holds, passes. */
static bool work(Worker *worker) {
    Refresher *refresher = worker->refresher;
    Error error;
    if (!worker->session) {
        Session *session = session_open(refresher->engine, ACCESS_FULL, &error);
        if (!session)
            return false;
        /* Since it never waits with a lock in hand, no user's statement can deadlock with it. */
        session->parameters.lock_timeout = 0;
        pthread_mutex_lock(&refresher->mutex);
        worker->session = session;
        pthread_mutex_unlock(&refresher->mutex);
    }
    return session_run_errand(worker->session, CLASS_ACTION, run_round, worker, &error);
}

static void *worker_main(void *context) {
    Worker *worker = context;
    Refresher *refresher = worker->refresher;
    pthread_mutex_lock(&refresher->mutex);
    while (!refresher->is_closing) {
        int64_t wait = 0;
        if (!claim_round(worker, &wait)) {
            clock_wait_until(&refresher->changed, &refresher->mutex, clock_steady() + wait);
            continue;
        }
        pthread_mutex_unlock(&refresher->mutex);
        if (!work(worker))
            clock_sleep(RETRY_DELAY);
        pthread_mutex_lock(&refresher->mutex);
        worker->claims.count = 0;
        pthread_cond_broadcast(&refresher->changed);
    }
    pthread_mutex_unlock(&refresher->mutex);
    return NULL;
}

/* ---- Opening and closing ---- */

Refresher *refresher_open(Engine *engine, Error *error) {
    Connection *connection = store_connect(engine->store, error);
    Journal *journal = connection ? journal_load(connection, error) : NULL;
    store_disconnect(connection);
    if (!journal)
        return NULL;
    Refresher *refresher = memory_zeroed(sizeof *refresher);
    refresher->engine = engine;
    refresher->journal = journal;
    pthread_mutex_init(&refresher->mutex, NULL);
    pthread_cond_init(&refresher->changed, NULL);
    return refresher;
}

bool refresher_start(Refresher *refresher, Error *error) {
    refresher->started_at = clock_wall();
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        Worker *worker = &refresher->workers[i];
        worker->refresher = refresher;
        worker->is_started = pthread_create(&worker->thread, NULL, worker_main, worker) == 0;
        if (!worker->is_started)
            return error_set(error, ERROR_RETRY, "cannot start a thread for dynamic tables");
    }
    return true;
}

/* A cancellation that comes before the statement has begun is lost, so it is repeated. */
static void stop_worker(Refresher *refresher, Worker *worker) {
    pthread_mutex_lock(&refresher->mutex);
    refresher->is_closing = true;
    pthread_cond_broadcast(&refresher->changed);
    while (worker->claims.count > 0) {
        if (worker->session)
            session_cancel(worker->session);
        clock_wait_until(&refresher->changed, &refresher->mutex, clock_steady() + RETRY_DELAY);
    }
    pthread_mutex_unlock(&refresher->mutex);
    if (worker->is_started)
        pthread_join(worker->thread, NULL);
    session_close(worker->session);
    free(worker->targets.items);
}

void refresher_close(Refresher *refresher) {
    if (!refresher)
        return;
    for (size_t i = 0; i < WORKER_COUNT; i++)
        stop_worker(refresher, &refresher->workers[i]);
    for (size_t i = 0; i < WORKER_COUNT; i++)
        free(refresher->workers[i].claims.items);
    journal_free(refresher->journal);
    pthread_cond_destroy(&refresher->changed);
    pthread_mutex_destroy(&refresher->mutex);
    free(refresher);
}
