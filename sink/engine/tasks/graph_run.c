#include "sink/engine/tasks/graph_run.h"

#include "base/clock.h"
#include "sink/engine/catalog/names.h"
#include "sink/engine/session/time_travel.h"
#include "sink/engine/tasks/notification.h"
#include "sink/engine/tasks/task.h"
#include "sink/engine/tasks/task_run.h"

/* A cancellation that lands between two statements is lost, so it is sent again this often. */
#define CANCEL_AGAIN (20 * MILLISECOND)

enum { DEFAULT_TIMEOUT_MILLIS = 3600000, DEFAULT_FAILURE_LIMIT = 10, KEPT_QUERY_SIZE = 8192 };

typedef enum { NODE_WAITING, NODE_RUNNING, NODE_RETURNED, NODE_ENDED } NodeState;

typedef struct {
    TaskJob job;
    GraphRun *run;
    NodeState state; /* under the run's mutex */
    Session *session;
    pthread_t thread;
    int64_t deadline;
} Node;

struct GraphRun {
    GraphStart start;
    Arena arena;
    Node *nodes; /* the root, then the started tasks that follow it */
    size_t node_count;
    TaskRun shared; /* what the rows of this attempt have in common */
    GraphOutcome outcome;

    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_cancelled;
    atomic_int phase;
};

static const char *const ORIGIN_NAMES[] = {
    [ORIGIN_SCHEDULE] = "SCHEDULE",
    [ORIGIN_TRIGGER] = "TRIGGER",
    [ORIGIN_EXECUTE] = "EXECUTE_TASK",
    [ORIGIN_RETRY] = "MANUAL RETRY",
};

static bool is_finalizer(const Node *node) {
    return node != node->run->nodes && object_flag(node->job.task, TASK_IS_FINALIZER);
}

static void set_phase(GraphRun *run, GraphPhase phase) {
    run->phase = (int)phase;
    store_wake(run->start.engine->store);
}

/* ---- One task ---- */

static void *node_main(void *context) {
    Node *node = context;
    task_job_run(&node->job, node->session);
    pthread_mutex_lock(&node->run->mutex);
    node->state = NODE_RETURNED;
    pthread_cond_signal(&node->run->changed);
    pthread_mutex_unlock(&node->run->mutex);
    return NULL;
}

static void prepare_job(GraphRun *run, TaskJob *job) {
    job->record = run->shared;
    TaskRun *record = &job->record;
    record->serial = history_new_serial(job->history);
    record->task_id = job->task->id;
    record->name = job->task->name;
    record->condition = object_property(job->task, TASK_CONDITION);
    record->query_text =
        arena_copy(&job->arena, text_prefix(text_of(job->task->definition), KEPT_QUERY_SIZE)).data;
    if (job->task != job->root)
        record->scheduled_at = clock_wall();
    job->stop = STOP_NONE;
    job->hides_skip = job->task == job->root && run->start.origin == ORIGIN_TRIGGER;
    job->timeout_millis = object_number(
        job->task, TASK_TIMEOUT, object_number(job->root, TASK_TIMEOUT, DEFAULT_TIMEOUT_MILLIS));
}

static void node_start(Node *node) {
    GraphRun *run = node->run;
    prepare_job(run, &node->job);
    int64_t timeout = node->job.timeout_millis;
    node->deadline = timeout > 0 ? clock_steady() + timeout * MILLISECOND : INT64_MAX;
    node->state = NODE_RUNNING;
    Error error;
    node->session = session_open(run->start.engine, ACCESS_FULL, &error);
    if (node->session && pthread_create(&node->thread, NULL, node_main, node) == 0)
        return;
    if (node->session)
        error_format(&error, ERROR_RETRY, "cannot start a thread for the task");
    session_close(node->session);
    task_job_fail(&node->job, &error);
    node->state = NODE_ENDED;
}

/* Closing a session may commit, which the scheduler must not wait for to cancel a run. */
static void node_reap(Node *node) {
    GraphRun *run = node->run;
    pthread_mutex_unlock(&run->mutex);
    pthread_join(node->thread, NULL);
    session_close(node->session);
    if (node == run->nodes && run->node_count > 1)
        set_phase(run, GRAPH_RUNNING);
    pthread_mutex_lock(&run->mutex);
    node->state = NODE_ENDED;
}

/* Stops the task if it must, and says when to look at it again. */
static int64_t node_supervise(Node *node) {
    int64_t now = clock_steady();
    if (!node->run->is_cancelled && now < node->deadline)
        return node->deadline;
    if (node->job.stop == STOP_NONE)
        node->job.stop = node->run->is_cancelled ? STOP_CANCELLED : STOP_TIMED_OUT;
    session_cancel(node->session);
    return now + CANCEL_AGAIN;
}

/* ---- The order of tasks ---- */

/* A job is the first member of its node. */
static const Node *node_of(const TaskJob *job) {
    return (const Node *)job;
}

static bool is_ready(const Node *node, bool is_finalizing) {
    if (node->state != NODE_WAITING || node->run->is_cancelled)
        return false;
    if (is_finalizing || is_finalizer(node))
        return is_finalizing && is_finalizer(node);
    for (size_t i = 0; i < node->job.predecessors.count; i++) {
        const TaskJob *above = node->job.predecessors.items[i];
        if (node_of(above)->state != NODE_ENDED || !task_job_is(above, RUN_SUCCEEDED))
            return false;
    }
    return node == node->run->nodes || node->job.predecessors.count > 0;
}

/* Until no task is running, and none can start. */
static void run_tasks(GraphRun *run, bool is_finalizing) {
    pthread_mutex_lock(&run->mutex);
    for (bool is_busy = true; is_busy;) {
        is_busy = false;
        int64_t wake_at = clock_steady() + HOUR;
        for (Node *node = run->nodes; node < run->nodes + run->node_count; node++) {
            if (is_ready(node, is_finalizing))
                node_start(node);
            if (node->state != NODE_RUNNING && node->state != NODE_RETURNED)
                continue;
            is_busy = true;
            int64_t due = node->state == NODE_RUNNING ? node_supervise(node) : 0;
            wake_at = due < wake_at ? due : wake_at;
            if (node->state == NODE_RETURNED)
                node_reap(node);
        }
        if (is_busy && wake_at > 0)
            clock_wait_until(&run->changed, &run->mutex, wake_at);
    }
    pthread_mutex_unlock(&run->mutex);
}

static Node *first_in_state(GraphRun *run, const char *state) {
    for (size_t i = 0; i < run->node_count; i++)
        if (task_job_is(&run->nodes[i].job, state))
            return &run->nodes[i];
    return NULL;
}

static bool is_cancelled(GraphRun *run) {
    pthread_mutex_lock(&run->mutex);
    bool is_cancelled = run->is_cancelled;
    pthread_mutex_unlock(&run->mutex);
    return is_cancelled;
}

static void run_with_retries(GraphRun *run) {
    run_tasks(run, false);
    int64_t retries = object_number(run->start.root, TASK_RETRIES, 0);
    for (; retries > 0 && first_in_state(run, RUN_FAILED) && !is_cancelled(run); retries--) {
        for (size_t i = 0; i < run->node_count; i++)
            if (task_job_is(&run->nodes[i].job, RUN_FAILED))
                run->nodes[i].state = NODE_WAITING;
        run->shared.attempt++;
        run->shared.origin = "AUTOMATIC RETRY";
        run->shared.scheduled_at = clock_wall();
        run_tasks(run, false);
    }
}

/* ---- After the last task ---- */

/* Counts the failure on the root, or starts the count again. True if that suspended it. */
static bool count_outcome(GraphRun *run, Commit *commit, Object **copy) {
    const Object *root = catalog_get_live(commit_catalog(commit), run->start.root->id);
    int64_t resumed_at = object_number(run->start.root, TASK_RESUMED_AT, 0);
    if (!root || object_number(root, TASK_RESUMED_AT, 0) != resumed_at)
        return false;
    *copy = object_edit(root, &run->arena);
    int64_t failures = run->outcome == GRAPH_FAILED ? object_number(root, TASK_FAILURES, 0) + 1 : 0;
    int64_t limit = object_number(root, TASK_FAILURE_LIMIT, DEFAULT_FAILURE_LIMIT);
    object_set_number(*copy, &run->arena, TASK_FAILURES, failures);
    if (limit == 0 || failures < limit)
        return false;
    task_suspend(*copy, SUSPENDED_BY_ERRORS, commit_time(commit), &run->arena);
    return true;
}

static bool store_outcome(GraphRun *run, Connection *connection, Error *error) {
    Commit *commit = commit_begin(connection, error);
    if (!commit)
        return false;
    Object *root = NULL;
    const Node *failed = first_in_state(run, RUN_FAILED);
    bool suspends = count_outcome(run, commit, &root) && failed;
    TaskRun record = {0};
    if (suspends) {
        record = failed->job.record;
        record.state = RUN_AUTO_SUSPENDED;
        commit_put_state(commit, HISTORY_SPACE, history_key(&record, &run->arena),
                         history_body(&record, &run->arena));
    }
    if (!commit_end(commit, !root || commit_put_object(commit, root, error), error))
        return false;
    if (root && suspends) {
        history_show(run->start.history, &record, true);
        log_error(run->start.engine->options.log,
                  "task %s has suspended itself after too many failures in a row; "
                  "ALTER TASK ... RESUME starts it again",
                  root->name);
    }
    return true;
}

static void keep_count_of_failures(GraphRun *run) {
    const Object *root = run->start.root;
    bool ends_streak = run->outcome == GRAPH_SUCCEEDED && object_number(root, TASK_FAILURES, 0) > 0;
    if (!task_is_started(run->start.catalog, root) ||
        (run->outcome != GRAPH_FAILED && !ends_streak))
        return;
    Error error;
    Connection *connection = store_connect(run->start.engine->store, &error);
    if (!connection || !store_outcome(run, connection, &error))
        log_warning(run->start.engine->options.log, "cannot count the failures of task %s: %s",
                    root->name, error.message);
    if (connection)
        store_disconnect(connection);
}

static void notify(GraphRun *run) {
    const Log *log = run->start.engine->options.log;
    if (run->outcome == GRAPH_SUCCEEDED)
        notification_send(&run->nodes[0].job, TASK_ON_SUCCESS, log);
    for (size_t i = 0; i < run->node_count && !is_cancelled(run); i++)
        if (task_job_is(&run->nodes[i].job, RUN_FAILED))
            notification_send(&run->nodes[i].job, TASK_ON_ERROR, log);
}

static void *graph_main(void *context) {
    GraphRun *run = context;
    run_with_retries(run);
    bool is_skipped = task_job_is(&run->nodes[0].job, RUN_SKIPPED);
    if (!is_skipped)
        run_tasks(run, true);
    run->outcome = is_skipped                        ? GRAPH_SKIPPED
                   : first_in_state(run, RUN_FAILED) ? GRAPH_FAILED
                   : is_cancelled(run)               ? GRAPH_CANCELLED
                                                     : GRAPH_SUCCEEDED;
    keep_count_of_failures(run);
    notify(run);
    set_phase(run, GRAPH_ENDED);
    return NULL;
}

/* ---- Starting and ending ---- */

/* A suspended task gets no node, so its followers wait only for their other predecessors. */
static void make_nodes(GraphRun *run) {
    const GraphStart *start = &run->start;
    ObjectList tasks = task_descendants(start->catalog, start->root, &run->arena);
    run->nodes = ARENA_ARRAY(&run->arena, Node, tasks.count);
    for (size_t i = 0; i < tasks.count; i++) {
        run->shared.graph_version += object_number(tasks.items[i], TASK_EDITS, 0);
        if (i > 0 && !task_is_started(start->catalog, tasks.items[i]))
            continue;
        Node *node = &run->nodes[run->node_count++];
        node->run = run;
        node->job.catalog = start->catalog;
        node->job.task = tasks.items[i];
        node->job.root = start->root;
        node->job.history = start->history;
    }
    for (Node *node = run->nodes; node < run->nodes + run->node_count; node++)
        for (size_t i = 0; i < run->node_count; i++)
            if (object_has_source(node->job.task, run->nodes[i].job.task->id))
                ARENA_PUSH(&run->arena, &node->job.predecessors, &run->nodes[i].job);
}

static bool is_in_group(const void *group_id, const TaskRun *row) {
    return strcmp(row->group_id, group_id) == 0;
}

TaskRunList graph_run_last(History *history, int64_t root_id, Arena *arena) {
    HistoryFilter filter = {.root_id = root_id, .without_skips = true, .limit = 1};
    TaskRunList last = history_read(history, &filter, arena);
    if (last.count == 0)
        return last;
    filter = (HistoryFilter){.root_id = root_id,
                             .limit = SIZE_MAX,
                             .accepts = is_in_group,
                             .context = last.items[0].group_id};
    return history_read(history, &filter, arena);
}

bool graph_run_has_failure(const TaskRunList *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        size_t latest = 0;
        while (rows->items[latest].task_id != rows->items[i].task_id)
            latest++;
        if (rows->items[latest].error_code)
            return true;
    }
    return false;
}

const TaskRun *graph_run_last_success(History *history, int64_t root_id, Arena *arena) {
    HistoryFilter filter = {.root_id = root_id, .without_skips = true, .limit = SIZE_MAX};
    TaskRunList all = history_read(history, &filter, arena);
    TaskRunList group = {0};
    for (const TaskRun *row = all.items; row && row < all.items + all.count; row++) {
        if (row->task_id != root_id)
            continue;
        bool has_ended = true;
        group.count = 0;
        for (size_t i = 0; i < all.count; i++) {
            if (is_in_group(row->group_id, &all.items[i])) {
                ARENA_PUSH(arena, &group, all.items[i]);
                has_ended &= strcmp(all.items[i].state, RUN_EXECUTING) != 0;
            }
        }
        if (has_ended && !graph_run_has_failure(&group))
            return row;
    }
    return NULL;
}

static void take_up_last_run(GraphRun *run) {
    TaskRunList rows = graph_run_last(run->start.history, run->start.root->id, &run->arena);
    for (size_t i = 0; i < rows.count; i++) {
        const TaskRun *row = &rows.items[i];
        run->shared.group_id = row->group_id;
        run->shared.run_id = row->run_id;
        if (row->attempt >= run->shared.attempt)
            run->shared.attempt = row->attempt + 1;
        for (Node *node = run->nodes; node < run->nodes + run->node_count; node++) {
            if (node->job.task->id == row->task_id && !row->error_code && !is_finalizer(node)) {
                node->job.record = *row;
                node->state = NODE_ENDED;
            }
        }
    }
}

static void graph_run_free(GraphRun *run) {
    for (size_t i = 0; i < run->node_count; i++)
        arena_free(&run->nodes[i].job.arena);
    pthread_cond_destroy(&run->changed);
    pthread_mutex_destroy(&run->mutex);
    catalog_release(run->start.catalog);
    arena_free(&run->arena);
    free(run);
}

GraphRun *graph_run_start(const GraphStart *start, Error *error) {
    GraphRun *run = memory_zeroed(sizeof *run);
    run->start = *start;
    run->start.catalog = catalog_retain(start->catalog);
    pthread_mutex_init(&run->mutex, NULL);
    pthread_cond_init(&run->changed, NULL);
    const Object *root = start->root;
    QueryId group = query_id_make(clock_wall(), root->id, history_new_serial(start->history));
    run->shared = (TaskRun){
        .root_id = root->id,
        .run_id = start->scheduled_at / MILLISECOND,
        .attempt = 1,
        .scheduled_at = start->scheduled_at,
        .next_scheduled_at = start->next_scheduled_at,
        .database = names_ancestor(start->catalog, root, OBJECT_DATABASE)->name,
        .schema = names_ancestor(start->catalog, root, OBJECT_SCHEMA)->name,
        .origin = ORIGIN_NAMES[start->origin],
        .group_id = arena_copy_string(&run->arena, group.text),
        .config = object_property(root, TASK_CONFIG),
    };
    make_nodes(run);
    if (start->origin == ORIGIN_RETRY)
        take_up_last_run(run);
    if (pthread_create(&run->thread, NULL, graph_main, run) == 0)
        return run;
    graph_run_free(run);
    error_format(error, ERROR_RETRY, "cannot start a thread for task %s", root->name);
    return NULL;
}

GraphPhase graph_run_phase(const GraphRun *run) {
    return (GraphPhase)run->phase;
}

void graph_run_cancel(GraphRun *run) {
    pthread_mutex_lock(&run->mutex);
    run->is_cancelled = true;
    pthread_cond_signal(&run->changed);
    pthread_mutex_unlock(&run->mutex);
}

GraphOutcome graph_run_join(GraphRun *run, Error *failure) {
    pthread_join(run->thread, NULL);
    GraphOutcome outcome = run->outcome;
    const Node *failed = first_in_state(run, RUN_FAILED);
    if (failed)
        error_format(failure, ERROR_SQL, "task %s failed: %s", failed->job.task->name,
                     failed->job.record.error_message);
    graph_run_free(run);
    return outcome;
}
