/*
 * The local table engine. This is its only public header. Any thread may call a function that
 * takes the Engine; a Session is for one thread at a time, except where it says so.
 */
#pragma once

#include "base/buffer.h"
#include "base/histogram.h"
#include "base/log.h"
#include "offsets/token_book.h"
#include "sink/claim.h"
#include "sink/rows/types.h"

typedef struct Engine Engine;
typedef struct Session Session;

/* The strings and the log must outlive the engine. */
typedef struct {
    const char *data_dir; /* NULL keeps everything in memory, for a dry run */
    const char *database; /* exact names, created if missing; where each session starts */
    const char *schema;
    size_t memory_limit; /* the engine's share of memory.limit */
    const Log *log;
    const char *const *stage_roots; /* the only folders in which SQL may touch files */
    size_t stage_root_count;
    size_t min_free;       /* ingest pauses while the disk has less; 0 if it never does */
    struct Intake *intake; /* what the Kafka consumer reports (sink/intake.h); or NULL */
} EngineOptions;

/* ERROR_CONFLICT means that another process holds the directory. */
MUST_CHECK Engine *engine_open(const EngineOptions *options, Error *error);

/* Whether the folder is a data directory. It opens and creates nothing. */
bool engine_exists(const char *data_dir);

/* Starts tasks and housekeeping. An engine that is only opened runs statements and no more. */
MUST_CHECK bool engine_start(Engine *engine, Error *error);

/* Close every session first. */
void engine_close(Engine *engine);

/* Has the engine keep to at most this much memory from now on. It may fail while that is in use. */
MUST_CHECK bool engine_lower_memory(Engine *engine, size_t limit, Error *error);

/* True, with the cause, once the engine can no longer write; the process should then end. */
bool engine_is_broken(Engine *engine, Error *cause);

/* False, with the cause, while ingest is paused by `min_free`. It is cheap. */
bool engine_check_disk(Engine *engine, Error *cause);

typedef struct {
    int64_t free_bytes; /* negative if the file system does not say */
    int64_t min_free;
    int64_t data_bytes; /* of the tables and their log */
} DiskUse;

DiskUse engine_disk_use(Engine *engine);

/* ---- Statements ---- */

typedef enum { ACCESS_FULL, ACCESS_READ_ONLY } SessionAccess;

MUST_CHECK Session *session_open(Engine *engine, SessionAccess access, Error *error);

/* Rolls back an open transaction, and drops the session's temporary objects. */
void session_close(Session *session);

typedef struct {
    const char *name;
    SqlType type;
} ResultColumn;

/*
 * Receives one result: `columns` once, then `row` for each row, with each cell as its display text
 * and NULL as a Text without data. A notice may come at any time. All is borrowed for the call.
 * Returning false ends the statement with that error. A statement can still fail after some rows.
 */
typedef struct {
    bool (*columns)(void *context, const ResultColumn *columns, size_t count, Error *error);
    bool (*row)(void *context, const Text *cells, size_t count, Error *error);
    void (*notice)(void *context, const char *message);
    void *context;
} ResultWriter;

/* For `?` and `:1`, in order; or, with a name, for `:name`. */
typedef struct {
    const char *name;
    SqlType type;
    Value value;
} Binding;

enum { QUERY_ID_SIZE = 37 };

typedef struct {
    char text[QUERY_ID_SIZE];
} QueryId;

typedef struct {
    Text sql; /* one statement, with or without its semicolon */
    const Binding *bindings;
    size_t binding_count;
    int first_line; /* where the text starts in its script, for errors; 0 counts as 1 */

    /* Above 1, `bindings` has that many rows, and the DML runs for each of them or for none. */
    size_t binding_rows;
    bool describes_only;     /* nothing runs, and the result has its columns but no rows */
    const QueryId *query_id; /* from session_new_query_id; NULL to have one made */
} StatementRequest;

/* Every statement has a result; that of DDL is one row of status. */
MUST_CHECK bool session_execute(Session *session, const StatementRequest *request,
                                const ResultWriter *writer, Error *error);

/* A ResultWriter with typed cells. Any callback may be NULL. */
typedef struct {
    bool (*columns)(void *context, const ResultColumn *columns, size_t count, Error *error);
    bool (*row)(void *context, const Value *cells, size_t count, Error *error);
    void (*notice)(void *context, const char *message);
    void *context;
} ValueWriter;

/*
 * session_execute with typed values; `writer` may be NULL. A CLASS_CONTROL statement, such as a
 * scripting block, may call it for its own session, but not from inside a writer's callback. Inner
 * statements share the outer one's time-out and cancellation.
 */
MUST_CHECK bool session_run(Session *session, const StatementRequest *request,
                            const ValueWriter *writer, Error *error);

/* From 1, and never used again while the engine is open. */
int64_t session_number(const Session *session);

/* For a statement that is still to run. Any thread may call. */
QueryId session_new_query_id(Session *session);

/* What the last statement that succeeded was: "SELECT", "CREATE TABLE"; "DECLARE" for any block. */
const char *session_last_keywords(const Session *session);

/* Exact names, which need not exist. NULL keeps the default, or is PUBLIC in another database. */
void session_start_in(Session *session, const char *database, const char *schema);

/* Either may be NULL. Like a parameter's value, they are valid until the session next changes. */
const char *session_database(const Session *session);
const char *session_schema(const Session *session);

typedef struct {
    const char *value; /* NULL if there is no such parameter */
    bool is_set;       /* rather than left at its default */
} SessionParameter;

/* Names are in upper case. A NULL value restores the default. */
SessionParameter session_parameter(const Session *session, const char *name);
MUST_CHECK bool session_set_parameter(Session *session, const char *name, const char *value,
                                      Error *error);

/* Whether a transaction is open between statements, which closing would roll back. */
bool session_in_transaction(Session *session);

/* Cancels the statement that is running, if any. Any thread may call. */
void session_cancel(Session *session);

/*
 * The size of the first statement in `script`, up to and including its semicolon; 0 if that has
 * not arrived yet. It knows strings, comments and scripting blocks, and needs no engine.
 */
size_t engine_statement_size(Text script);

/* How many question marks the statement has for bindings. */
size_t engine_statement_marks(Text statement);

/* Whether the text holds only white space, comments and semicolons. */
bool engine_statement_is_blank(Text text);

/* ---- The pipeline's SQL files ---- */

typedef struct {
    const char *name; /* as errors should show it; the ledger does not depend on it */
    Text text;
} PipelineFile;

typedef enum { PIPELINE_APPLY, PIPELINE_DRY_RUN } PipelineMode;

/* Either callback may be NULL. What they are given is borrowed for the call. */
typedef struct {
    const PipelineFile *files;
    size_t file_count;
    PipelineMode mode;
    const char *database; /* exact names of where the files start; both NULL for the engine's own */
    const char *schema;

    /* Whether a topic would load into the table of this exact name, which does not exist. */
    bool (*is_topic_table)(void *context, const char *name);
    bool topics_are_schematized; /* enable.schematization, for the starter CREATE TABLE */

    /* Each pending statement, once it has run. `summary` is its first words, on one line. */
    void (*on_applied)(void *context, const char *file, int line, const char *summary);
    void *context;
} PipelineRequest;

/*
 * Runs the statements that the ledger does not have yet, in order, and stops at the first that
 * fails; the error names its file and line. A dry run does the same to an empty copy of the
 * engine's objects, so it writes nothing, and the engine may be live.
 */
MUST_CHECK bool engine_apply_pipeline(Engine *engine, const PipelineRequest *request, Error *error);

/* ---- The same files for Snowflake. These need no engine. ---- */

typedef struct {
    const char *file;
    int line;
    const char *reason;
} PipelineFinding;

typedef LIST(PipelineFinding) PipelineFindings;

/* Finds what Snowflake would refuse, into `arena`. It fails on a statement that does not parse. */
MUST_CHECK bool engine_review_pipeline(const PipelineFile *files, size_t count, Arena *arena,
                                       PipelineFindings *findings, Error *error);

typedef struct {
    const char *text;
    size_t statement_count;
    const char *const *columns; /* wanted from the last statement's result; ends in NULL */
} RemoteQuery;

/* Each row has a cell for each wanted column: its text, or NULL. */
typedef LIST(const char *const *) RemoteRows;

typedef struct {
    /* In a new session, which starts in the request's schema. The rows go in `arena`. */
    bool (*run)(void *context, const RemoteQuery *query, RemoteRows *rows, Arena *arena,
                Error *error);
    void *context;
    const Log *log;
} RemoteSql;

/* The request must name its database and schema. A dry run only lists what is pending. */
MUST_CHECK bool engine_apply_pipeline_remotely(const RemoteSql *sql, const PipelineRequest *request,
                                               Error *error);

/* ---- The state of dynamic tables, tasks and streams ---- */

typedef struct {
    const char *name;       /* DATABASE.SCHEMA.NAME */
    const char *state;      /* "started" or "suspended" */
    bool suspended_itself;  /* after too many failures in a row */
    const char *last_state; /* of its last run, as in TASK_HISTORY; NULL if it has never run */
    int64_t last_run_at;    /* by the wall clock; 0 if it has never run */
    const char *last_error; /* NULL unless that run failed */
} TaskStatus;

typedef struct {
    const char *name; /* DATABASE.SCHEMA.NAME */
    bool has_data;
    bool is_stale;
    bool is_nearly_stale; /* it has unread changes, and under a tenth of its time is left */
    int64_t stale_after;  /* by the wall clock */
} StreamStatus;

typedef struct {
    const char *name;      /* DATABASE.SCHEMA.NAME */
    const char *state;     /* "running" or "suspended" */
    bool suspended_itself; /* after too many failures in a row */
    const char *refresh_mode;
    const char *target_lag; /* NULL if it is not scheduled */
    int64_t data_at;        /* by the wall clock; 0 until its first refresh */
    bool missed_lag;        /* now, or at its last refresh */
    const char *last_error; /* NULL unless its last refresh failed */
} DynamicTableStatus;

typedef struct {
    LIST(DynamicTableStatus) dynamic_tables;
    LIST(TaskStatus) tasks;
    LIST(StreamStatus) streams;
} PipelineStatus;

/* Everything in `status` lives in `arena`. */
MUST_CHECK bool engine_pipeline_status(Engine *engine, Arena *arena, PipelineStatus *status,
                                       Error *error);

/* From sink/flow.h. */
struct Flow;

/* The whole pipeline, with each node's freshness and counts. The flow has only its arena. */
MUST_CHECK bool engine_survey(Engine *engine, struct Flow *flow, Error *error);

/* How long each commit since the engine opened has held the commit lock. */
Histogram engine_commit_durations(Engine *engine);

/* ---- Channels. These mean what their namesakes in sink/sink.h do. ---- */

/* From sink/rows/batch.h, which most users of the engine have no need of. */
struct Batch;
struct TableShape;

MUST_CHECK bool engine_open_channels(Engine *engine, ChannelClaim *claims, size_t count,
                                     Arena *arena, Error *error);
struct TableShape engine_describe_table(Engine *engine, int64_t table_id, Arena *arena);
ClaimState engine_check_claim(Engine *engine, const char *table_name, const Token *held,
                              Token *token, Arena *arena);
MUST_CHECK bool engine_stop_channel(Engine *engine, const Token *held, const char *cause,
                                    Error *error);
void engine_report_activity(Engine *engine, const Token *held, ChannelActivity activity);

/*
 * One of DuckDB's row groups. A commit of exactly one is compressed once and never logged; smaller
 * ones are logged, and compressed by a checkpoint.
 */
enum { ENGINE_BEST_ROW_COUNT = 122880 };

/* Commits batches. It is for one thread at a time, except for ingest_cancel. */
typedef struct Ingest Ingest;

MUST_CHECK Ingest *ingest_new(Engine *engine, Error *error);
void ingest_free(Ingest *ingest);

/*
 * One commit, unless it takes several to find a record that a view fails on. Bad records and fenced
 * lanes are no failure. After one, the tokens say how much landed. The batches stay the caller's.
 */
MUST_CHECK bool ingest_commit(Ingest *ingest, struct Batch *const *batches, size_t count,
                              Error *error);

/* Makes the running ingest_commit, and all later ones, give up early. */
void ingest_cancel(Ingest *ingest);

/* ---- Channels that clients open on a pipe. What comes back is in `arena`. ---- */

/* From sink/pipe_address.h. A call that fails sets its `fault`, if it has a name for the cause. */
struct PipeAddress;

typedef enum { PIPE_TO_WATCH, PIPE_TO_WRITE } PipeUse;

MUST_CHECK bool engine_find_pipe(Engine *engine, struct PipeAddress *address, PipeUse use,
                                 Arena *arena, Error *error);

/* For a pipe that has been found. */
MUST_CHECK bool engine_get_pipe_channel(Engine *engine, struct PipeAddress *address,
                                        const char *channel, Token *token, Arena *arena,
                                        Error *error);

/* These find the pipe themselves. Opening fences the last writer; `offset_token` may be NULL. */
MUST_CHECK bool engine_open_pipe_channel(Engine *engine, struct PipeAddress *address,
                                         const char *channel, const char *offset_token,
                                         Token *token, Arena *arena, Error *error);
MUST_CHECK bool engine_drop_pipe_channel(Engine *engine, struct PipeAddress *address,
                                         const char *channel, Token *token, Arena *arena,
                                         Error *error);

enum { USER_KEY_COUNT = 2 };

/* The public keys that a user may sign in with. Each may be NULL. */
typedef struct {
    const char *keys[USER_KEY_COUNT];
} UserKeys;

UserKeys engine_user_keys(Engine *engine, Text login_name, Arena *arena);

/* ---- Backup, compaction and verification ---- */

/* From sink/upkeep.h. */
struct Backup;
struct Compaction;
struct Verification;

/* These two take no lock, and session_cancel ends them. A failed backup leaves files behind. */
MUST_CHECK bool session_back_up(Session *session, struct Backup *backup, Error *error);
MUST_CHECK bool session_verify(Session *session, struct Verification *verification, Error *error);

/* It opens and closes the engine itself, and holds the directory throughout. */
MUST_CHECK bool engine_compact(const EngineOptions *options, struct Compaction *compaction,
                               Error *error);

/* ---- An operator's commands on offsets ---- */

typedef enum {
    OFFSETS_RESUME, /* try a stopped partition again */
    OFFSETS_SKIP,   /* the same, but its bad record may become a dead letter */
    OFFSETS_SET,    /* read on from `next` */
} OffsetsAction;

enum { ANY_PARTITION = -1 };

typedef struct {
    OffsetsAction action;
    const char *topic; /* NULL for any */
    const char *table; /* the same */
    int64_t partition;
    int64_t next;
} OffsetsCommand;

/* Appends a line to `report` for each channel that it changed. It fails if there is none. */
MUST_CHECK bool engine_change_offsets(Engine *engine, const OffsetsCommand *command, Buffer *report,
                                      Error *error);

/* ---- An operator's commands on dead letters ---- */

/* From sink/letters.h. */
struct LettersCommand;
struct LettersReport;

/* It commits as it goes, so the report also counts what was done before a failure. */
MUST_CHECK bool engine_change_letters(Engine *engine, const struct LettersCommand *command,
                                      struct LettersReport *report, Error *error);

/* One text, which the engine only keeps. The second appends it, or nothing if there is none. */
MUST_CHECK bool engine_keep_topic_settings(Engine *engine, const char *settings, Error *error);
MUST_CHECK bool engine_topic_settings(Engine *engine, Buffer *settings, Error *error);
