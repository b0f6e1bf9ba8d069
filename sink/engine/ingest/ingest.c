/*
 * Gets batches committed. When a commit fails, it is halved and each half committed in turn, until
 * the record that a view cannot take stands alone and can be treated as bad. Every half carries its
 * own tokens, so a crash between two of them loses nothing. A client's append has one token for all
 * its rows, so there the halves are only tried, and the batch commits whole.
 */
#include "sink/engine/ingest/ingest.h"

#include "base/clock.h"
#include "sink/engine/ingest/pipe_lanes.h"
#include "sink/engine/monitor/monitor.h"
#include "sink/engine/session/locks.h"
#include "sink/rows/forward.h"
#include "sink/rows/notices.h"

#include <inttypes.h>
#include <stdatomic.h>

/* How long one table may spend on records that fail its views before the others get a turn. */
#define HALVING_TIME (3 * SECOND)

/* How long upserts wait for their table's lock. All other tables wait as long, so it is short. */
#define LOCK_PATIENCE (200 * MILLISECOND)

_Static_assert((int)ENGINE_BEST_ROW_COUNT == (int)STORE_ROW_GROUP_SIZE, "engine.h says why");

struct Ingest {
    Engine *engine;
    Connection *connection;
    atomic_bool is_cancelled;
    Notices notices;
    int64_t halving_deadline; /* set when a batch's first such record is found */
};

Ingest *ingest_new(Engine *engine, Error *error) {
    Connection *connection = store_connect(engine->store, error);
    if (!connection)
        return NULL;
    Ingest *ingest = memory_zeroed(sizeof *ingest);
    ingest->engine = engine;
    ingest->connection = connection;
    ingest->notices = (Notices){.log = engine->options.log,
                                .evolution_advice = "set ENABLE_SCHEMA_EVOLUTION = TRUE",
                                .letters_place = "PENSTOCK.MONITOR.DEAD_LETTERS"};
    return ingest;
}

void ingest_free(Ingest *ingest) {
    notices_finish(&ingest->notices);
    store_disconnect(ingest->connection);
    free(ingest);
}

void ingest_cancel(Ingest *ingest) {
    atomic_store(&ingest->is_cancelled, true);
}

static void note_committed(Ingest *ingest, Batch *batch) {
    const Decoding *decoding = &batch->decoding;
    for (size_t i = 0; i < batch->lanes.count; i++) {
        if (decoding->outcomes.items[i].next != NO_OFFSET)
            batch->lanes.items[i].token.next = decoding->outcomes.items[i].next;
    }
    notices_log_ignored_fields(&ingest->notices, batch);
    if (!batch->replay) {
        notices_log_dead_letters(&ingest->notices, batch);
        return;
    }
    batch->replay->settled = decoding->end;
    batch->replay->failed += decoding->dead_letters.count;
    batch->replay->superseded += decoding->keyed.superseded_letters;
}

static bool commit_slices(Ingest *ingest, const Slice *slices, size_t count, Error *error) {
    if (atomic_load(&ingest->is_cancelled))
        return error_set(error, ERROR_CANCELLED, "ingest is stopping");
    for (bool is_done = false; !is_done;) {
        Commit *commit = commit_begin(ingest->connection, error);
        if (!commit)
            return false;
        bool ok = load_slices(ingest->engine, commit, slices, count, error);
        is_done = !ok || forward_letters(slices, count);
        if (!is_done)
            commit_abort(commit);
        else if (!commit_end(commit, ok, error))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        note_committed(ingest, slices[i].batch);
    return true;
}

/* A smaller commit may leave out the bad value, or fit in memory. */
static bool halving_may_help(const Error *error) {
    return error->kind == ERROR_DATA || error->kind == ERROR_RETRY;
}

static bool is_all_fenced(const Batch *batch) {
    for (size_t i = 0; i < batch->lanes.count; i++) {
        if (!batch->lanes.items[i].is_fenced)
            return false;
    }
    return true;
}

static bool commit_or_halve(Ingest *ingest, Slice slice, Error *error) {
    if (clock_steady() > ingest->halving_deadline)
        return error_set(error, ERROR_RETRY,
                         "many of its records fail a view or a CHECK, which is slow");
    if (is_all_fenced(slice.batch) || commit_slices(ingest, &slice, 1, error))
        return true;
    log_debug(ingest->engine->options.log, "a commit of %zu records failed: %s",
              slice.end - slice.begin, error->message);
    if (slice.end - slice.begin > 1) {
        size_t middle = slice.begin + (slice.end - slice.begin) / 2;
        return halving_may_help(error) &&
               commit_or_halve(ingest, (Slice){slice.batch, slice.begin, middle}, error) &&
               commit_or_halve(ingest, (Slice){slice.batch, middle, slice.end}, error);
    }
    if (error->kind != ERROR_DATA)
        return false;
    if (ingest->halving_deadline == INT64_MAX)
        ingest->halving_deadline = clock_steady() + HALVING_TIME;
    Record *culprit = slice.batch->records.items[slice.begin];
    culprit->fault = arena_copy_string(&slice.batch->arena, error->message);
    culprit->fault_stage = STAGE_LOAD;
    return commit_slices(ingest, &slice, 1, error);
}

/* Loads the slice, and takes it back. */
static bool try_slice(Ingest *ingest, Slice slice, Error *error) {
    if (atomic_load(&ingest->is_cancelled))
        return error_set(error, ERROR_CANCELLED, "ingest is stopping");
    Commit *commit = commit_begin(ingest->connection, error);
    if (!commit)
        return false;
    bool ok = load_slices(ingest->engine, commit, &slice, 1, error);
    commit_abort(commit);
    return ok;
}

/* Gives the record the fault, unless it has one: then something else is wrong. */
static bool blame(Batch *batch, size_t index, const Error *error) {
    Record *culprit = batch->records.items[index];
    if (culprit->fault || error->kind != ERROR_DATA)
        return false;
    culprit->fault = arena_copy_string(&batch->arena, error->message);
    culprit->fault_stage = STAGE_LOAD;
    return true;
}

/* Blames each record that fails by itself, in a slice that has just failed with `error`. */
static bool blame_loners(Ingest *ingest, Slice slice, Error *error) {
    if (error->kind != ERROR_DATA || slice.end - slice.begin == 1)
        return blame(slice.batch, slice.begin, error);
    size_t middle = slice.begin + (slice.end - slice.begin) / 2;
    Slice first = {slice.batch, slice.begin, middle};
    Slice second = {slice.batch, middle, slice.end};
    return (try_slice(ingest, first, error) || blame_loners(ingest, first, error)) &&
           (try_slice(ingest, second, error) || blame_loners(ingest, second, error));
}

/* Blames the first record that fails after those before it, as when a sum overflows. */
static bool blame_last_straw(Ingest *ingest, Slice slice, Error *error) {
    size_t good = 0;
    while (error->kind == ERROR_DATA && slice.end - good > 1) {
        size_t middle = good + (slice.end - good) / 2;
        Error cause;
        if (try_slice(ingest, (Slice){slice.batch, 0, middle}, &cause)) {
            good = middle;
        } else {
            slice.end = middle;
            *error = cause;
        }
    }
    return blame(slice.batch, good, error);
}

static bool commit_whole(Ingest *ingest, Slice slice, Error *error) {
    for (bool is_first = true; !commit_slices(ingest, &slice, 1, error); is_first = false) {
        if (!(is_first ? blame_loners : blame_last_straw)(ingest, slice, error))
            return false;
    }
    return true;
}

static bool commit_alone(Ingest *ingest, Slice slice, Error *error) {
    ingest->halving_deadline = INT64_MAX;
    return slice.batch->lanes.items[0].token.partition == NO_PARTITION && !slice.batch->replay
               ? commit_whole(ingest, slice, error)
               : commit_or_halve(ingest, slice, error);
}

int64_t ingest_lock_owner(const Ingest *ingest) {
    return (int64_t)(intptr_t)ingest;
}

static bool lock_table(Ingest *ingest, const Batch *batch, int64_t patience) {
    static const atomic_int never;
    return !batch_has_keys(batch) ||
           locks_acquire(ingest->engine->locks, ingest_lock_owner(ingest), batch->table_id,
                         clock_steady() + patience, &never) != LOCK_BUSY;
}

/* False for a batch that follows one which was given up. */
static bool follows_tokens(Ingest *ingest, const Batch *batch) {
    Arena arena = {0};
    bool follows = false;
    for (size_t i = 0; !follows && i < batch->lanes.count; i++) {
        const Token *held = &batch->lanes.items[i].token;
        Token token;
        follows = token_book_get(store_tokens(ingest->engine->store), held->table_id, held->channel,
                                 &token, &arena) &&
                  token.next == held->next;
    }
    arena_free(&arena);
    return follows;
}

/* Keeping the batch would hold up the buffers of all tables, so its writer must read it again. */
static bool commit_when_unlocked(Ingest *ingest, Slice slice, Error *error) {
    bool ok =
        lock_table(ingest, slice.batch, follows_tokens(ingest, slice.batch) ? LOCK_PATIENCE : 0)
            ? commit_alone(ingest, slice, error)
            : error_set(error, ERROR_CONFLICT, "a transaction has locked it against upserts");
    locks_release_all(ingest->engine->locks, ingest_lock_owner(ingest));
    return ok;
}

static bool fail_table(const Batch *batch, const Error *cause, Error *error) {
    return error_set(error, cause->kind, "cannot load the table %s: %s",
                     batch->lanes.items[0].table_name, cause->message);
}

/* One table's fault must not keep the rows of the others from landing. */
bool ingest_commit(Ingest *ingest, Batch *const *batches, size_t count, Error *error) {
    int64_t cpu = store_cpu_time(ingest->connection);
    Slice *slices = memory_zeroed(count * sizeof *slices);
    /* Those that are ready come first, and those whose table is locked last. */
    size_t ready = 0;
    size_t first_locked = count;
    bool ok = true;
    Error cause;
    for (size_t i = 0; i < count; i++) {
        if (pipe_lanes_prepare(ingest->engine->store, ingest->connection, batches[i], &cause))
            slices[lock_table(ingest, batches[i], 0) ? ready++ : --first_locked] =
                (Slice){batches[i], 0, batches[i]->records.count};
        else if (ok)
            ok = fail_table(batches[i], &cause, error);
    }
    bool is_done = ready > 1 && commit_slices(ingest, slices, ready, &cause);
    for (size_t i = 0; !is_done && i < ready; i++) {
        if (!commit_alone(ingest, slices[i], &cause) && ok)
            ok = fail_table(slices[i].batch, &cause, error);
    }
    locks_release_all(ingest->engine->locks, ingest_lock_owner(ingest));
    for (size_t i = first_locked; i < count; i++) {
        if (!commit_when_unlocked(ingest, slices[i], &cause) && ok)
            ok = fail_table(slices[i].batch, &cause, error);
    }
    free(slices);
    monitor_charge_ingest(ingest->engine, batches, count, store_cpu_time(ingest->connection) - cpu);
    return ok;
}
