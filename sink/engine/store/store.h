/*
 * The data directory, and reading from it. Writing is in commit.h, and the names of physical
 * tables in layout.h. SQL here is DuckDB's, and always written by us.
 *
 * Any thread may call a function that takes the Store. A Connection, with its cursors and its
 * temporary tables, is for one thread at a time; only store_interrupt may come from another.
 */
#pragma once

#include "base/log.h"
#include "sink/engine/catalog/catalog.h"

typedef struct Store Store;
typedef struct Connection Connection;
typedef struct Cursor Cursor;
typedef struct Commit Commit;
typedef struct TokenBook TokenBook;

enum { STORE_ROW_GROUP_SIZE = 122880 }; /* DuckDB's */

/* Runs inside a commit, after commit_apply has added rows to `table`. */
typedef bool (*InsertHook)(void *context, Commit *commit, const Object *table, Error *error);

typedef struct {
    int64_t table_id;
    int64_t added;
    int64_t removed; /* an update is one of each */
} TableWrite;

/* A commit that is durable, just before anybody can see it. All is borrowed for the call. */
typedef struct {
    int64_t version;
    int64_t time;
    int64_t duration; /* since it took the lock */
    const Catalog *before;
    const Catalog *after;
    const TableWrite *writes;
    size_t write_count;
    const struct Token *tokens;
    size_t token_count;
    TokenBook *tokens_before;
    void *author; /* see store_set_author */
} CommitNews;

/* Every reader waits for it, so it must be quick, and may not call the store. */
typedef void (*CommitHook)(void *context, const CommitNews *news);

typedef struct {
    const char *path;    /* NULL keeps everything in memory, for a dry run */
    size_t memory_limit; /* past it, queries spill to disk */
    const Log *log;
    InsertHook on_insert;
    CommitHook on_commit;
    void *hook_context;
} StoreOptions;

/* Creates the directory if need be. ERROR_CONFLICT means that another process holds it. */
MUST_CHECK Store *store_open(const StoreOptions *options, Error *error);

/* Whether the folder is a data directory. */
bool store_exists(const char *path);

/* The size of its tables and their log. */
int64_t store_bytes(const char *path);

/* Close every connection first. */
void store_close(Store *store);

/* True, with the cause, once a fault has left the store unable to write until it is reopened. */
bool store_is_broken(Store *store, Error *cause);

/* The last commit, and its catalog, which the caller releases. */
int64_t store_version(Store *store);
const Catalog *store_catalog(Store *store);

/* The last commit that changed the table's rows, or a later one. It never reads the disk. */
int64_t store_last_change(Store *store, int64_t table_id);

/*
 * Returns the version once it is past `version`, or at the steady deadline, or if store_wake has
 * been called since the last return. For one waiter, the scheduler.
 */
int64_t store_wait_for_commit(Store *store, int64_t version, int64_t deadline);
void store_wake(Store *store);

/* The committed offset tokens (offsets/token_book.h). */
TokenBook *store_tokens(Store *store);

/* Keeps history after `version` from being trimmed. Each pin needs one unpin. */
void store_pin(Store *store, int64_t version);
void store_unpin(Store *store, int64_t version);

MUST_CHECK Connection *store_connect(Store *store, Error *error);
void store_disconnect(Connection *connection);

/* What the CommitHook is told of the connection's commits from now on; NULL at first. */
void store_set_author(Connection *connection, void *author);
void *store_author(const Connection *connection);

/*
 * The calling thread's CPU time, and what other threads have used for the connection (see
 * cpu_share.h). Only the difference of two readings by one thread means anything.
 */
int64_t store_cpu_time(Connection *connection);

/* Counts a helper thread's CPU time as the connection's. Any thread may call. */
void store_add_cpu_time(Connection *connection, int64_t cpu);

/*
 * While set, the running query and all later ones fail with ERROR_CANCELLED. A query that was just
 * starting may miss it, so whoever must end a long one calls again.
 */
void store_interrupt(Connection *connection);
void store_clear_interrupt(Connection *connection);

typedef struct {
    const Catalog *catalog; /* matches the physical tables that the connection sees */
    int64_t version;        /* pinned; the connection sees this commit and no later one */
} Snapshot;

/*
 * Until store_read_end, the connection's queries all see one state, and may write only temporary
 * tables. If a query failed, store_read_end undoes what they wrote. It must come before
 * commit_begin on the same connection.
 */
MUST_CHECK bool store_read_begin(Connection *connection, Snapshot *snapshot, Error *error);
void store_read_end(Connection *connection, Snapshot *snapshot);

/* Ends the read, and undoes what its queries wrote even though none failed. */
void store_read_undo(Connection *connection, Snapshot *snapshot);

/*
 * DuckDB's errors come back without its SQL or physical names: ERROR_DATA for a bad value, and for
 * a kernel's or error()'s own message. PENSTOCK_DEBUG_SQL=1 in the environment logs both in full.
 * `changed` gets the rows that a single statement wrote, and may be NULL.
 */
MUST_CHECK bool store_execute(Connection *connection, const char *sql, int64_t *changed,
                              Error *error);

/* The first cell of the result, which is an integer or a boolean; 0 if it is NULL or missing. */
MUST_CHECK bool store_query_number(Connection *connection, const char *sql, int64_t *number,
                                   Error *error);

/* The same for the first `count` cells of its first row. */
MUST_CHECK bool store_query_numbers(Connection *connection, const char *sql, int64_t *numbers,
                                    size_t count, Error *error);

/*
 * Streams a result whose columns have the physical form of `types`; a NUMBER of scale 0 may come
 * as any integer. `types` is borrowed. Run nothing else on the connection until cursor_close.
 * A query that draws from a sequence must be read to its end, or its transaction is lost.
 */
MUST_CHECK Cursor *store_query(Connection *connection, const char *sql, const SqlType *types,
                               size_t count, Error *error);

/* `*row` is valid until the next call, and NULL at the end. */
MUST_CHECK bool cursor_next(Cursor *cursor, const Value **row, Error *error);
void cursor_close(Cursor *cursor);

/*
 * Creates or replaces a temporary table with the columns c1, c2, ... and fills it from `cells`,
 * row after row. This is how rows made in C reach a query.
 */
MUST_CHECK bool store_load_values(Connection *connection, const char *name, const SqlType *types,
                                  size_t column_count, const Value *cells, size_t row_count,
                                  Error *error);

/* An ERROR_DATA if `rows`, which is SQL to follow FROM, has a NULL in a NOT NULL column. */
MUST_CHECK bool store_check_not_null(Connection *connection, const Object *table, const char *rows,
                                     Error *error);

/* The last commit at or before a wall-clock time; 0 if none is remembered. */
MUST_CHECK bool store_version_at(Connection *connection, int64_t time, int64_t *version,
                                 Error *error);

/* Visits the entries of one space (see commit_put_state) in order of key. It may not query. */
typedef bool (*StateVisitor)(void *context, Text key, Text body, Error *error);
MUST_CHECK bool store_read_state(Connection *connection, const char *space, StateVisitor visit,
                                 void *context, Error *error);

/* The same for the stored tokens, whose keys start with their table's id and a slash. */
MUST_CHECK bool store_read_tokens(Connection *connection, StateVisitor visit, void *context,
                                  Error *error);
