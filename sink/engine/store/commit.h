/*
 * The only way to write. A Commit holds the one commit lock and one DuckDB transaction, so all that
 * is done through it becomes durable together, under one version, or not at all. Work out a delta
 * first, into temporary tables, and check inside the commit that its schema still holds.
 *
 * A Commit belongs to the thread that began it, and ends with exactly one of commit_finish and
 * commit_abort. After any call fails, only commit_abort may follow.
 */
#pragma once

#include "sink/engine/store/store.h"

typedef struct Rows Rows;
typedef struct Token Token;

/* Rows that are too many to hold come in pieces. Views see them all at once, after the last. */
typedef enum { DELTA_WHOLE, DELTA_PIECE, DELTA_LAST_PIECE } DeltaPart;

typedef struct {
    int64_t table_id;
    DeltaPart part;

    /* A query for the `row_id`s to retire, each once; or NULL. */
    const char *retire;

    /*
     * A query for the rows to add; or NULL. It gives `row_id`, and columns under their layout.h
     * names; one that is left out is NULL. A new row has a NULL id, and an updated one keeps the id
     * that `retire` names. It runs after `retire` has been applied.
     */
    const char *add;

    /*
     * A query like `add` for new rows that their own transaction went on to update or delete, as
     * they were inserted; or NULL. Each has a negative id of its own, under which `add` gives what
     * became of it, if anything.
     */
    const char *superseded;

    /*
     * For a materialized view, in place of `retire`: each row of `add` that has an id replaces the
     * row with that id, and `add` may read the rows that it replaces.
     */
    bool replaces_by_id;

    /* Later commits will have the same text in `add`, which may therefore scan SCAN_THIS_COMMIT. */
    bool recurs;

    /* Decoded rows to add (sink/rows/rows.h); or NULL. */
    const Rows *rows;
} Delta;

/* Waits for the lock. */
MUST_CHECK Commit *commit_begin(Connection *connection, Error *error);

/* Frees the commit, whatever the outcome. */
MUST_CHECK bool commit_finish(Commit *commit, Error *error);
void commit_abort(Commit *commit);

/* Finishes if `ok`, and otherwise aborts. True only if it committed. */
MUST_CHECK bool commit_end(Commit *commit, bool ok, Error *error);

/* A commit of its own, which moves the rows of the log out of memory. None if they are few. */
MUST_CHECK bool commit_checkpoint(Connection *connection, Error *error);

/* Queries on it see the commit's own writes. */
Connection *commit_connection(const Commit *commit);
int64_t commit_version(const Commit *commit);
int64_t commit_time(const Commit *commit);

/* With this commit's changes. Objects taken from it stay valid until the commit ends. */
const Catalog *commit_catalog(const Commit *commit);

/*
 * Applies one delta, then the table's insert-triggered views. Retiring a row that is gone is an
 * ERROR_CONFLICT, and a NULL in a NOT NULL column an ERROR_DATA. Apply one delta a table in each
 * commit, since a row's history cannot tell two writes of one version apart.
 */
MUST_CHECK bool commit_apply(Commit *commit, const Delta *delta, Error *error);

/*
 * Adds the object if its id is 0, and otherwise replaces it; new columns get their ids. Physical
 * tables follow: they are created, gain and lose columns, and change a column's type (by DuckDB's
 * own cast, so only where no value can change). Do this before applying a delta to the table.
 * Returns the catalog's copy.
 */
MUST_CHECK const Object *commit_put_object(Commit *commit, const Object *object, Error *error);

/* Adds another store's object with the ids that it has there, and no rows. For a dry run. */
MUST_CHECK bool commit_copy_object(Commit *commit, const Object *object, Error *error);

/* Removes an object for good, with its rows, its history and its tokens. */
MUST_CHECK bool commit_purge_object(Commit *commit, int64_t id, Error *error);

/*
 * Small durable facts, such as a ledger entry or a task's run: the last body put under a key of a
 * space is the one read back. A NULL body removes the key.
 */
void commit_put_state(Commit *commit, const char *space, const char *key, const char *body);

/* The token book shows it once the commit is durable. */
void commit_put_token(Commit *commit, const Token *token);

/*
 * Forgets the table's rows that were retired at or before `version`, or before the oldest pin if
 * that is earlier.
 */
MUST_CHECK bool commit_trim_history(Commit *commit, int64_t table_id, int64_t version,
                                    Error *error);

/* Forgets superseded state, and the times of commits before `version`. */
MUST_CHECK bool commit_trim_state(Commit *commit, int64_t version, Error *error);
