#include "base/clock.h"
#include "sink/engine/store/internal.h"

#include <errno.h>
#include <stdio.h>

Connection *store_connect(Store *store, Error *error) {
    Connection *connection = memory_zeroed(sizeof *connection);
    connection->store = store;
    pthread_mutex_init(&connection->lock, NULL);
    cpu_shares_join(store->cpu_shares, &connection->cpu_share);
    if (duckdb_connect(store->database, &connection->handle) == DuckDBSuccess)
        return connection;
    store_disconnect(connection);
    error_format(error, ERROR_RETRY, "cannot connect to the table store");
    return NULL;
}

void store_disconnect(Connection *connection) {
    if (!connection)
        return;
    recurring_forget_all(connection);
    free(connection->recurring.items);
    duckdb_disconnect(&connection->handle);
    cpu_shares_leave(connection->store->cpu_shares, &connection->cpu_share);
    pthread_mutex_destroy(&connection->lock);
    free(connection);
}

void store_set_author(Connection *connection, void *author) {
    connection->author = author;
}

void *store_author(const Connection *connection) {
    return connection->author;
}

int64_t store_cpu_time(Connection *connection) {
    return clock_thread_cpu() +
           cpu_share_read(connection->store->cpu_shares, &connection->cpu_share);
}

void store_add_cpu_time(Connection *connection, int64_t cpu) {
    cpu_share_add(connection->store->cpu_shares, &connection->cpu_share, cpu);
}

duckdb_connection duck_handle(Connection *connection) {
    return connection->handle;
}

void store_interrupt(Connection *connection) {
    pthread_mutex_lock(&connection->lock);
    atomic_store(&connection->is_interrupted, true);
    if (connection->is_querying)
        duckdb_interrupt(connection->handle);
    pthread_mutex_unlock(&connection->lock);
}

void store_clear_interrupt(Connection *connection) {
    atomic_store(&connection->is_interrupted, false);
}

bool connection_enter(Connection *connection, const char *sql, Error *error) {
    if (sql && connection->store->logs_sql)
        log_error(connection->store->options.log, "store: %s", sql);
    pthread_mutex_lock(&connection->lock);
    bool may_run = !atomic_load(&connection->is_interrupted);
    connection->is_querying = may_run;
    pthread_mutex_unlock(&connection->lock);
    if (may_run)
        cpu_share_start(connection->store->cpu_shares, &connection->cpu_share);
    return may_run || connection_fail(connection, DUCKDB_ERROR_INTERRUPT, "", error);
}

void connection_leave(Connection *connection) {
    cpu_share_stop(connection->store->cpu_shares, &connection->cpu_share);
    pthread_mutex_lock(&connection->lock);
    connection->is_querying = false;
    pthread_mutex_unlock(&connection->lock);
}

/* Without the "Conversion Error: " in front, or the SQL and column names that may follow. */
static Text cause_of(const char *message) {
    static const char *const tails[] = {"\n\nLINE ", " when casting from source column",
                                        "\n\nStack Trace", "\n\nPossible solutions"};
    const char *label = strstr(message, " Error: ");
    Text cause = text_of(label ? label + strlen(" Error: ") : message);
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        const char *tail = memmem(cause.data, cause.size, tails[i], strlen(tails[i]));
        if (tail)
            cause.size = (size_t)(tail - cause.data);
    }
    return cause;
}

/* DuckDB's words for a number that does not fit name its own type. */
static bool describe_overflow(Text cause, Error *error) {
    char value[64];
    char size[8];
    if (text_starts_with(cause, "Overflow in ")) {
        error_format(error, ERROR_DATA,
                     "The result of the arithmetic is out of range for its NUMBER");
        return true;
    }
    if (sscanf(cause.data, "Casting value \"%63[^\"]\" to type DECIMAL%7[(0-9,)]", value, size) !=
            2 &&
        sscanf(cause.data, "Could not cast value %63s to DECIMAL%7[(0-9,)]", value, size) != 2)
        return false;
    error_format(error, ERROR_DATA, "Numeric value '%s' is out of range for NUMBER%s", value, size);
    return true;
}

static void describe(duckdb_error_type type, Text cause, Error *error) {
    if (describe_overflow(cause, error))
        return;
    if (text_starts_with(cause, "Division by zero"))
        type = DUCKDB_ERROR_DIVIDE_BY_ZERO;
    if (text_starts_with(cause, "Like pattern must not end"))
        type = DUCKDB_ERROR_INVALID_INPUT;
    if (text_starts_with(cause, "More than one row returned by a subquery"))
        cause = text_of("Single-row subquery returns more than one row");
    switch (type) {
    case DUCKDB_ERROR_INVALID_INPUT:
    case DUCKDB_ERROR_CONVERSION:
    case DUCKDB_ERROR_CONSTRAINT:
    case DUCKDB_ERROR_SEQUENCE:
        error_format(error, ERROR_DATA, "%.*s", TEXT_ARGS(cause));
        break;
    case DUCKDB_ERROR_OUT_OF_RANGE:
    case DUCKDB_ERROR_DECIMAL:
        error_format(error, ERROR_DATA, "Value out of range: %.*s", TEXT_ARGS(cause));
        break;
    case DUCKDB_ERROR_DIVIDE_BY_ZERO:
        error_format(error, ERROR_DATA, "Division by zero");
        break;
    case DUCKDB_ERROR_INTERRUPT:
        error_format(error, ERROR_CANCELLED, "The statement was cancelled");
        break;
    case DUCKDB_ERROR_OUT_OF_MEMORY:
        error_format(error, ERROR_RETRY, "this needs more memory than memory.limit allows: %.*s",
                     TEXT_ARGS(cause));
        break;
    case DUCKDB_ERROR_IO:
    case DUCKDB_ERROR_TRANSACTION:
    case DUCKDB_ERROR_FATAL:
    case DUCKDB_ERROR_SERIALIZATION:
    case DUCKDB_ERROR_DATA_CORRUPTION:
        error_format(error, type == DUCKDB_ERROR_FATAL ? ERROR_FATAL : ERROR_RETRY,
                     "the table store failed: %.*s", TEXT_ARGS(cause));
        break;
    default:
        error_format(error, ERROR_SQL,
                     "Penstock cannot run this form of the statement. Please report it, with the "
                     "log that PENSTOCK_DEBUG_SQL=1 gives");
    }
}

bool connection_lacked_memory(const Error *error) {
    return strstr(error->message, "B used)") != NULL;
}

void connection_name_cause(Error *error) {
    /* DuckDB says this for EIO alone. */
    if (!strstr(error->message, "fsync failed!"))
        return;
    Error cause = *error;
    error_format(error, cause.kind, "%s (%s)", cause.message, strerror(EIO));
}

bool connection_fail(Connection *connection, duckdb_error_type type, const char *message,
                     Error *error) {
    if (!message)
        message = "no cause given";
    if (connection->store->logs_sql)
        log_error(connection->store->options.log, "store: %s", message);
    connection->has_failed = true;
    describe(type, cause_of(message), error);
    connection_name_cause(error);
    if (error->kind == ERROR_FATAL)
        store_break(connection->store, error);
    return false;
}

/* A prepared statement's error has no type, only this label in its text. */
static duckdb_error_type type_from_label(const char *message) {
    static const struct {
        const char *label;
        duckdb_error_type type;
    } labels[] = {
        {"Invalid Input Error", DUCKDB_ERROR_INVALID_INPUT},
        {"Conversion Error", DUCKDB_ERROR_CONVERSION},
        {"Out of Range Error", DUCKDB_ERROR_OUT_OF_RANGE},
        {"Out of Memory Error", DUCKDB_ERROR_OUT_OF_MEMORY},
        {"INTERRUPT Error", DUCKDB_ERROR_INTERRUPT},
        {"IO Error", DUCKDB_ERROR_IO},
        {"FATAL Error", DUCKDB_ERROR_FATAL},
    };
    for (size_t i = 0; message && i < COUNT_OF(labels); i++) {
        if (text_starts_with(text_of(message), labels[i].label))
            return labels[i].type;
    }
    return DUCKDB_ERROR_INVALID;
}

/*
 * DuckDB 2.0 waits for its worker threads by spinning, which takes a whole core from ingest. So we
 * drive the statement ourselves, and sleep for a small share of the time that it has taken so far.
 */
static void await_result(Connection *connection, duckdb_pending_result pending) {
    enum { SHARE = 32, LEAST_SLEEP = 30, MOST_SLEEP = 1000 };
    int64_t started = clock_steady();
    for (;;) {
        /* DuckDB forgets an interrupt that came before the statement started. */
        if (connection->is_querying && atomic_load(&connection->is_interrupted))
            duckdb_interrupt(connection->handle);
        duckdb_pending_state state = duckdb_pending_execute_task(pending);
        if (state == DUCKDB_PENDING_RESULT_READY || state == DUCKDB_PENDING_ERROR)
            return;
        int64_t rest = (clock_steady() - started) / SHARE;
        if (state == DUCKDB_PENDING_NO_TASKS_AVAILABLE && rest >= LEAST_SLEEP)
            clock_sleep(rest < MOST_SLEEP ? rest : MOST_SLEEP);
    }
}

bool connection_prepare(Connection *connection, const char *sql,
                        duckdb_prepared_statement *statement, Error *error) {
    (void)duckdb_prepare(connection->handle, sql, statement);
    const char *message = duckdb_prepare_error(*statement);
    return !message || connection_fail(connection, type_from_label(message), message, error);
}

bool connection_drive(Connection *connection, duckdb_prepared_statement statement, ResultMode mode,
                      Outcome *outcome, Error *error) {
    duckdb_pending_result pending = NULL;
    if ((mode == RESULT_STREAMED ? duckdb_pending_prepared_streaming(statement, &pending)
                                 : duckdb_pending_prepared(statement, &pending)) == DuckDBSuccess)
        await_result(connection, pending);
    bool ok = duckdb_execute_pending(pending, &outcome->result) == DuckDBSuccess ||
              connection_fail_from(connection, outcome, error);
    duckdb_destroy_pending(&pending);
    return ok;
}

bool connection_fail_from(Connection *connection, Outcome *outcome, Error *error) {
    return connection_fail(connection, duckdb_result_error_type(&outcome->result),
                           duckdb_result_error(&outcome->result), error);
}

bool connection_execute(Connection *connection, const char *sql, ResultMode mode, Outcome *outcome,
                        Error *error) {
    if (mode != RESULT_AT_ONCE)
        return connection_prepare(connection, sql, &outcome->statement, error) &&
               connection_drive(connection, outcome->statement, mode, outcome, error);
    return duckdb_query(connection->handle, sql, &outcome->result) == DuckDBSuccess ||
           connection_fail_from(connection, outcome, error);
}

void outcome_free(Outcome *outcome) {
    duckdb_destroy_result(&outcome->result);
    duckdb_destroy_prepare(&outcome->statement);
}

static bool run(Connection *connection, const char *sql, ResultMode mode, int64_t *changed,
                Error *error) {
    Outcome outcome = {0};
    bool ok = connection_execute(connection, sql, mode, &outcome, error);
    if (ok && changed)
        *changed = (int64_t)duckdb_rows_changed(&outcome.result);
    outcome_free(&outcome);
    return ok;
}

bool connection_control(Connection *connection, const char *sql, Error *error) {
    connection->has_failed = false;
    return run(connection, sql, RESULT_AT_ONCE, NULL, error);
}

bool connection_commit(Connection *connection, Error *error) {
    cpu_share_start(connection->store->cpu_shares, &connection->cpu_share);
    bool ok = run(connection, "COMMIT", RESULT_AWAITED, NULL, error);
    cpu_share_stop(connection->store->cpu_shares, &connection->cpu_share);
    return ok;
}

void connection_roll_back(Connection *connection) {
    /* It fails only when DuckDB has already ended the transaction. */
    Error ignored;
    (void)run(connection, "ROLLBACK", RESULT_AT_ONCE, NULL, &ignored);
}

static bool run_interruptibly(Connection *connection, const char *sql, ResultMode mode,
                              int64_t *changed, Error *error) {
    if (!connection_enter(connection, sql, error))
        return false;
    bool ok = run(connection, sql, mode, changed, error);
    connection_leave(connection);
    return ok;
}

bool store_execute(Connection *connection, const char *sql, int64_t *changed, Error *error) {
    return run_interruptibly(connection, sql, RESULT_AT_ONCE, changed, error);
}

bool connection_await(Connection *connection, const char *sql, Error *error) {
    return run_interruptibly(connection, sql, RESULT_AWAITED, NULL, error);
}

bool connection_run(Connection *connection, Buffer *sql, int64_t *changed, Error *error) {
    bool ok = store_execute(connection, buffer_string(sql), changed, error);
    buffer_free(sql);
    return ok;
}

bool store_read_begin(Connection *connection, Snapshot *snapshot, Error *error) {
    Store *store = connection->store;
    pthread_rwlock_rdlock(&store->gate);
    /* DuckDB takes its snapshot at the first read, not at BEGIN. */
    bool ok = connection_control(connection, "BEGIN; FROM commits LIMIT 0", error);
    if (ok) {
        *snapshot = (Snapshot){store_catalog(store), store_version(store)};
        store_pin(store, snapshot->version);
    }
    pthread_rwlock_unlock(&store->gate);
    if (!ok)
        connection_roll_back(connection);
    return ok;
}

void store_read_end(Connection *connection, Snapshot *snapshot) {
    /* If temporary rows cannot be kept, the next query that needs them says so. */
    Error ignored;
    if (connection->has_failed || !connection_control(connection, "COMMIT", &ignored))
        connection_roll_back(connection);
    store_unpin(connection->store, snapshot->version);
    catalog_release(snapshot->catalog);
    *snapshot = (Snapshot){0};
}

void store_read_undo(Connection *connection, Snapshot *snapshot) {
    connection->has_failed = true;
    store_read_end(connection, snapshot);
}
