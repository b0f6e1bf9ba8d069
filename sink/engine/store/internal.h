/* The store's own state, shared by its files and by nothing else. */
#pragma once

#include "offsets/token.h"
#include "sink/engine/store/commit.h"
#include "sink/engine/store/cpu_share.h"
#include "sink/engine/store/duck.h"
#include "sink/engine/store/write_ahead.h"

#include <pthread.h>
#include <stdatomic.h>

#define OBJECT_SPACE "object"
#define TOKEN_SPACE "token"
#define LABEL_SPACE "label"

/* Stored with every commit. */
typedef struct {
    int64_t version;
    int64_t time;
    int64_t last_row_id; /* state entries take their order from it too */
    int64_t last_object_id;
} Counters;

typedef struct {
    int64_t table_id;
    int64_t version;
} TableChange;

/* How much text a table's last rows hold. */
typedef struct {
    int64_t table_id;
    size_t rows;
    size_t size;
} RecentText;

typedef struct {
    int64_t table_id;
    size_t rows;
} TableRows;

typedef struct {
    size_t log_size; /* at which DuckDB was last told to checkpoint; 0 before the first commit */

    /* Since the last checkpoint. */
    size_t logged;
    size_t commits;
    TableRows filling;
} Checkpoints;

typedef struct RowSource RowSource;

/* Locks are taken in the order in which they stand here. */
struct Store {
    StoreOptions options;
    int directory_lock;
    duckdb_database database;
    WriteAhead *write_ahead; /* NULL in memory */
    TokenBook *tokens;
    CpuShares *cpu_shares;
    bool logs_sql;

    /* A ticket lock, so that back-to-back ingest commits cannot starve a statement. */
    pthread_mutex_t turn_lock;
    pthread_cond_t turn_changed;
    uint64_t next_ticket;
    uint64_t serving;
    size_t state_since_trim;      /* belongs to whoever has the turn */
    RowSource *row_source;        /* the same */
    LIST(RecentText) recent_text; /* the same */
    bool has_large_rows;          /* the same */
    Checkpoints checkpoints;      /* the same */

    /* Written while a commit becomes visible, and read while a snapshot is taken. */
    pthread_rwlock_t gate;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t committed;
    bool is_woken;
    Counters counters;
    const Catalog *catalog;
    int64_t opened_version;
    LIST(TableChange) changes;
    LIST(int64_t) pins;
    Error fault;
};

typedef struct {
    char *sql;
    duckdb_prepared_statement statement;
} Recurring;

struct Connection {
    Store *store;
    duckdb_connection handle;
    bool has_failed; /* a query in the open transaction did */
    void *author;
    CpuShare cpu_share;
    LIST(Recurring) recurring;

    pthread_mutex_t lock; /* keeps an interrupt away from BEGIN, COMMIT and ROLLBACK */
    bool is_querying;
    atomic_bool is_interrupted;
};

typedef struct {
    const char *space;
    const char *key;
    const char *body;
} StateEntry;

struct Commit {
    Connection *connection;
    Arena arena;
    Counters counters;
    const Catalog *catalog;
    Catalog *draft; /* the same as `catalog`, once an object has changed */
    LIST(StateEntry) state;
    LIST(Token) tokens;
    LIST(int64_t) written_tables;
    LIST(TableWrite) writes; /* by commit_apply */
    int64_t began_at;        /* steady */
    LIST(int64_t) purged_tables;
    TableRows largest_append;
    bool wants_checkpoint;
};

/* connection.c */

/* Fills `error` from DuckDB's, and notes a fault that breaks the store. Always false. */
bool connection_fail(Connection *connection, duckdb_error_type type, const char *message,
                     Error *error);

/* Adds the system's words for a failure that DuckDB has reported without them. */
void connection_name_cause(Error *error);

/* Also at a commit or a checkpoint, where DuckDB reports it under another type. */
bool connection_lacked_memory(const Error *error);

/* For transaction control: it cannot be interrupted. */
MUST_CHECK bool connection_control(Connection *connection, const char *sql, Error *error);
MUST_CHECK bool connection_commit(Connection *connection, Error *error);
void connection_roll_back(Connection *connection);

/* Runs `sql`, and empties it. */
MUST_CHECK bool connection_run(Connection *connection, Buffer *sql, int64_t *changed, Error *error);

/* For one long statement that a single thread works on; see RESULT_AWAITED. */
MUST_CHECK bool connection_await(Connection *connection, const char *sql, Error *error);

typedef enum {
    RESULT_AT_ONCE,  /* DuckDB plans it once, but spins while its workers run */
    RESULT_AWAITED,  /* we sleep meanwhile, but DuckDB plans it twice; one statement only */
    RESULT_STREAMED, /* the same, and the rows come as they are fetched */
} ResultMode;

typedef struct {
    duckdb_prepared_statement statement;
    duckdb_result result;
} Outcome;

/* `outcome` starts zeroed, and is freed by the caller whatever happens. */
MUST_CHECK bool connection_execute(Connection *connection, const char *sql, ResultMode mode,
                                   Outcome *outcome, Error *error);

/* Its two steps for the modes that we drive. The caller destroys `statement` whatever happens. */
MUST_CHECK bool connection_prepare(Connection *connection, const char *sql,
                                   duckdb_prepared_statement *statement, Error *error);
MUST_CHECK bool connection_drive(Connection *connection, duckdb_prepared_statement statement,
                                 ResultMode mode, Outcome *outcome, Error *error);
bool connection_fail_from(Connection *connection, Outcome *outcome, Error *error);
void outcome_free(Outcome *outcome);

/* Brackets a call into DuckDB that store_interrupt may end. */
MUST_CHECK bool connection_enter(Connection *connection, const char *sql, Error *error);
void connection_leave(Connection *connection);

/* recurring.c */

/* In `sql`, $1 is the commit's version, and $2 the last row id that was given out. */
MUST_CHECK bool recurring_run(Commit *commit, const char *sql, int64_t *changed, Error *error);
void recurring_forget_all(Connection *connection);

/* commit.c */

/* The last step of commit_put_object: it stores `after` exactly as it is. */
MUST_CHECK const Object *commit_store_object(Commit *commit, const Object *before,
                                             const Object *after, Error *error);

/* checkpoints.c */

size_t checkpoints_usual_log_size(size_t memory_limit);
void checkpoints_note_append(Commit *commit, int64_t table_id, size_t rows);
MUST_CHECK bool checkpoints_before_commit(Commit *commit, Error *error);
void checkpoints_after_commit(Store *store);

/* store.c */

void store_break(Store *store, const Error *cause);

/* append.c */

MUST_CHECK bool append_values(Connection *connection, const char *table, const SqlType *types,
                              size_t column_count, const Value *cells, size_t row_count,
                              Error *error);

/* decoded_rows.c */

MUST_CHECK bool decoded_rows_register(Connection *connection, Error *error);
MUST_CHECK bool decoded_rows_insert(Commit *commit, const Object *table, const Rows *rows,
                                    Error *error);

/* distinct_text.c */

enum { SAMPLE_FEWEST_ROWS = 2048 };

/* The sample has that column; for the keys, it has a packed one. */
bool distinct_text_in_column(const Rows *sample, int64_t column_id);
bool distinct_text_in_keys(const Rows *sample);

/* physical.c */

/* Brings the physical tables from `before` to `after`. Either may be NULL. */
MUST_CHECK bool physical_reshape(Connection *connection, const Object *before, const Object *after,
                                 Error *error);

/* If the table is empty and these rows are many, makes it anew with the compression for them. */
MUST_CHECK bool physical_suit_to_rows(Connection *connection, const Object *table,
                                      const Rows *sample, Error *error);

/* The typed parts of a packed column, in their physical order. */
typedef enum {
    PART_TOPIC,
    PART_PARTITION,
    PART_OFFSET,
    PART_TIME,
    PART_IS_LOG_APPEND_TIME,
    PART_PUSHED,
    PART_KEY,
    PART_HEADERS,
    PART_COUNT,
} PackedPart;

typedef struct {
    const char *suffix;
    const char *physical_type;
    duckdb_type type;
} PartLayout;

extern const PartLayout PACKED_PARTS[PART_COUNT];

/* large_rows.c */

MUST_CHECK bool large_rows_open(Store *store, Error *error);

/* Takes effect at the next open. */
MUST_CHECK bool large_rows_mark(const Store *store, Error *error);

/* Marks the copy in `folder` if the store is marked. */
MUST_CHECK bool large_rows_pass_on(const Store *store, const char *folder, Error *error);

/* Notes rows that a commit has added, and stops merging if they are too large for it. */
MUST_CHECK bool large_rows_count(Store *store, int64_t table_id, size_t rows, size_t text_size,
                                 Error *error);

/* directory.c */

/* Locks the directory, checks its format, and opens or creates its database. */
MUST_CHECK bool directory_open(Store *store, Error *error);
void directory_close(Store *store);

/* Creates the folder's draft (copy.h) as a database of its own, which the caller closes. */
MUST_CHECK bool directory_open_draft(const char *folder, size_t memory_limit,
                                     duckdb_database *database, Error *error);

/* state.c */

/* Reads the counters, the catalog and the tokens, and adds the system objects if they are new. */
MUST_CHECK bool state_load(Connection *connection, Error *error);

/* Appends the commit's state entries, and its own row. */
MUST_CHECK bool state_write(Commit *commit, Error *error);
const char *state_token_key(const Token *token, Arena *arena);
