/*
 * The life of a statement: parse, admit, attempt (again, if it lost a race), commit, deliver.
 */
#include "base/clock.h"
#include "sink/engine/session/environment.h"
#include "sink/engine/session/recent_results.h"
#include "sink/engine/session/time_travel.h"
#include "sink/engine/session/watchdog.h"
#include "sink/engine/statements/array_binds.h"
#include "sink/engine/watch/watcher.h"

/* Each new lock can cost one attempt, so this is also about the most streams a statement reads. */
enum { MAX_ATTEMPTS = 100, MAX_NESTING = 64 };

static bool parse(Run *run, Error *error) {
    const StatementRequest *request = run->request;
    if (run->part) {
        run->statement = run->part->parse(run, error);
        return run->statement != NULL;
    }
    Parser parser;
    parser_start(&parser, (Source){request->sql, request->first_line, NULL}, run->arena, error);
    parser.lookup = environment_identifier;
    parser.lookup_context = run;
    run->statement = statement_parse(&parser);
    return parser_finish(&parser);
}

static bool bounds_transaction(const StatementForm *form) {
    Text keywords = text_of(form->keywords);
    return form->class == CLASS_DDL ||
           (form->class == CLASS_SESSION &&
            lexer_token_is_any(lexer_next(&keywords), "BEGIN START COMMIT ROLLBACK"));
}

static bool admit(Run *run, Error *error) {
    Session *session = run->session;
    StatementClass class = run->statement->form->class;
    size_t depth = 0;
    bool is_guarded = false;
    for (const Run *outer = run->outer; outer; outer = outer->outer, depth++)
        is_guarded |= outer->guards_transaction;
    if (is_guarded && bounds_transaction(run->statement->form))
        return error_at(error, run->statement->position,
                        "%s is not supported in a procedure that was called inside a transaction",
                        run->statement->form->keywords);
    if (depth > MAX_NESTING)
        return error_set(error, ERROR_SQL, "statements are nested more than %d deep", MAX_NESTING);
    bool writes = class == CLASS_DML || class == CLASS_DDL || class == CLASS_ACTION;
    if (writes && session->access == ACCESS_READ_ONLY)
        return error_at(error, run->statement->position,
                        "%s is not allowed: this session is read-only",
                        run->statement->form->keywords);
    if (class != CLASS_SESSION && !transaction_check_alive(session, error))
        return false;
    if (class == CLASS_DML && !session->parameters.autocommit)
        transaction_begin(session);
    return class != CLASS_DDL || transaction_commit(session, error);
}

static bool run_form(Run *run, Error *error) {
    if (run->request->binding_rows > 1 && !run->request->describes_only)
        return array_binds_run(run, error);
    return run->statement->form->run(run, run->statement, error);
}

static bool attempt(Run *run, Error *error) {
    Session *session = run->session;
    const StatementForm *form = run->statement->form;
    Savepoint savepoint = transaction_save(&session->transaction, run->arena);
    run_attempt_begin(run);
    run->consumes_streams = form->class == CLASS_DML;
    bool ok = run_check_stop(run, error) &&
              (form->class != CLASS_QUERY || run_read_begin(run, error)) && run_form(run, error);
    if (ok && run->statement->ignored)
        run_notice(run, "%s has no effect in Penstock", run->statement->ignored);
    if (ok)
        run_read_end(run);
    else
        run_read_undo(run);

    if (ok && form->class == CLASS_DML) {
        transaction_note_statement(run);
        if (!session->transaction.is_open) {
            ok = transaction_commit(session, error);
            run->must_restart = !ok && error->kind == ERROR_CONFLICT;
        }
    } else if (!ok && (form->class == CLASS_DML || form->class == CLASS_DDL)) {
        transaction_restore(&session->transaction, &savepoint);
    }
    run_attempt_end(run);
    return ok;
}

static bool attempt_until_settled(Run *run, Error *error) {
    for (int attempts = 1; !attempt(run, error); attempts++)
        if (!run->must_restart || run->has_result || attempts == MAX_ATTEMPTS)
            return false;
    return true;
}

/* Each row of bindings must see what those before it did, which takes an open transaction. */
static bool perform(Run *run, Error *error) {
    Session *session = run->session;
    if (run->request->binding_rows <= 1 || session->transaction.is_open)
        return attempt_until_settled(run, error);
    transaction_begin(session);
    bool ok = attempt_until_settled(run, error) && transaction_commit(session, error);
    transaction_rollback(session);
    return ok;
}

static bool deliver(Run *run, Error *error) {
    const ValueWriter *writer = run->writer;
    for (size_t i = 0; writer && writer->notice && i < run->notices.count; i++)
        writer->notice(writer->context, run->notices.items[i]);
    if (run->has_result)
        return true;
    if (!run->held_result)
        run_set_status(run, "Statement executed successfully.");
    const RowSet *rows = run->held_result;
    bool ok = run_emit_columns(run, rows->columns.items, rows->columns.count, error);
    for (size_t i = 0; ok && i < row_set_count(rows); i++)
        ok = run_emit_row(run, row_set_row(rows, i), error);
    return ok;
}

static int64_t count_affected_rows(const RowSet *result) {
    int64_t count = 0;
    for (size_t i = 0; result && i < result->columns.count; i++)
        if (text_starts_with(text_of(result->columns.items[i].name), "number of rows"))
            count += (int64_t)result->cells.items[i].number;
    return count;
}

/* Without running it, only a query's columns can be known. Those of SHOW cost little to fetch. */
static bool describe(Run *run, Error *error) {
    const StatementForm *form = run->statement->form;
    if (form->class == CLASS_QUERY && strcmp(form->keywords, "CALL") != 0) {
        run->is_describing = form == &query_forms[0];
        return attempt_until_settled(run, error);
    }
    return true;
}

/* A block may start with BEGIN, as a transaction does. */
static const char *keywords_of(const StatementForm *form) {
    bool is_block = form->class == CLASS_CONTROL && strcmp(form->keywords, "BEGIN") == 0;
    return is_block ? "DECLARE" : form->keywords;
}

static bool run_statement(Run *run, Error *error) {
    Session *session = run->session;
    bool describes_only = run->request->describes_only;
    bool ok = parse(run, error) &&
              (describes_only ? describe(run, error) : admit(run, error) && perform(run, error));
    if (ok)
        session->last_keywords = keywords_of(run->statement->form);
    if (ok && run->statement->form->class == CLASS_DML)
        session->affected_rows = count_affected_rows(run->held_result);
    if (ok && run->statement->form->class == CLASS_DDL)
        watcher_wake(run->engine->watcher);
    if (!ok && error->kind == ERROR_CANCELLED)
        (void)!run_check_stop(run, error);
    if (session->transaction.is_open && !ok && session->parameters.abort_on_error)
        transaction_abort(session, "a statement failed, and TRANSACTION_ABORT_ON_ERROR is set");
    /* Without a transaction, this lets go of the statement's locks. */
    if (!session->transaction.is_open && !session->transaction.abort_cause)
        transaction_rollback(session);
    return ok && deliver(run, error);
}

bool session_run(Session *session, const StatementRequest *request, const ValueWriter *writer,
                 Error *error) {
    return session_run_part(session, request, NULL, writer, error);
}

bool session_run_part(Session *session, const StatementRequest *request, const StatementPart *part,
                      const ValueWriter *writer, Error *error) {
    bool is_expression = part && part->is_expression;
    Arena arena = {0};
    Run run = {
        .session = session,
        .engine = session->engine,
        .outer = session->run,
        .arena = &arena,
        .request = request,
        .part = part,
        .started_at = clock_wall(),
        .writer = writer,
    };
    if (run.outer) {
        run_read_end(run.outer);
    } else {
        pthread_mutex_lock(&session->in_use);
        watchdog_statement_begins(run.engine->watchdog, session);
        free(session->missing_table);
        session->missing_table = NULL;
    }
    run.id = request->query_id && !run.outer
                 ? *request->query_id
                 : query_id_make(run.started_at, session->id, ++session->statement_count);
    run.record = recent_result_new(run.id);
    session->run = &run;
    if (!is_expression)
        session->affected_rows = -1;

    bool ok = run_statement(&run, error);

    session->run = run.outer;
    if (is_expression)
        recent_result_free(run.record);
    else
        recent_results_add(session->results, run.record, ok);
    if (!run.outer) {
        watchdog_statement_ends(run.engine->watchdog, session);
        session_sweep_tables(session);
        pthread_mutex_unlock(&session->in_use);
    }
    arena_free(&arena);
    return ok;
}
