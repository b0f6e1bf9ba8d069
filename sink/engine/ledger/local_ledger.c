#include "sink/engine/ledger/local_ledger.h"

#include "base/clock.h"
#include "sink/engine/ledger/ledger.h"
#include "sink/engine/session/locks.h"
#include "sink/engine/sql/printer.h"

/* The lock of no object, which keeps two applications of the files apart. */
#define LEDGER_LOCK_ID 0
#define LEDGER_LOCK_PATIENCE (10 * MINUTE)

typedef struct {
    Ledger ledger;
    Session *session;
} LocalLedger;

static Session *session_of(Ledger *ledger) {
    return ((LocalLedger *)ledger)->session;
}

static NameScope scope_of(Ledger *ledger) {
    const Session *session = session_of(ledger);
    return (NameScope){
        .database = session->database, .schema = session->schema, .arena = &ledger->arena};
}

static bool look_up_variable(void *ledger, const Expr *expr, Text *text, Error *error) {
    const Variable *variable =
        expr->kind == EXPR_VARIABLE ? session_variable(session_of(ledger), expr->word) : NULL;
    if (!variable || variable->type.kind != TYPE_VARCHAR || variable->value.is_null)
        return error_set(error, ERROR_SQL, "a name must be a variable that is set to a string");
    *text = variable->value.text;
    return true;
}

static bool target_exists(Ledger *ledger, const LedgerStep *step, bool *exists, Error *error) {
    (void)error;
    NameScope scope = scope_of(ledger);
    scope.catalog = store_catalog(session_of(ledger)->engine->store);
    *exists = names_lookup(&scope, &step->statement->name, step->statement->form->kind) != NULL;
    catalog_release(scope.catalog);
    return true;
}

/* A statement that commits nothing leaves its entry attached to the session. */
static bool flush_entries(Session *session, Error *error) {
    if (session->transaction.is_open || session->riders.count == 0)
        return true;
    Commit *commit = commit_begin(session->connection, error);
    return commit && session_commit_end(session, commit, true, error);
}

static void warn(void *ledger, const char *message) {
    ledger_warn(ledger, message);
}

static bool execute(Ledger *ledger, const LedgerStep *step, Error *error) {
    if (ledger->request->mode == PIPELINE_DRY_RUN && step->statement->form->class == CLASS_ACTION)
        return true;
    StatementRequest request = {.sql = step->sql, .first_line = ledger->current->line};
    return session_run(session_of(ledger), &request,
                       &(ValueWriter){.notice = warn, .context = ledger}, error);
}

static bool run_always(Ledger *ledger, const LedgerStep *step, Error *error) {
    return execute(ledger, step, error) && flush_entries(session_of(ledger), error);
}

static bool run_pending(Ledger *ledger, const LedgerStep *step, Error *error) {
    Session *session = session_of(ledger);
    StatementClass class = step->statement->form->class;
    /* DDL would commit an open transaction itself, but with this statement's entry in it. */
    if (class == CLASS_DDL && !transaction_commit(session, error))
        return false;
    for (size_t i = 0; i < step->superseded.count; i++)
        session_attach_state(session, LEDGER_SPACE, step->superseded.items[i], NULL);
    /* A block may commit many times, and has run only when it ends. */
    if (class != CLASS_CONTROL)
        session_attach_state(session, LEDGER_SPACE, step->key, step->summary);
    if (!execute(ledger, step, error))
        return false;
    if (class == CLASS_CONTROL)
        session_attach_state(session, LEDGER_SPACE, step->key, step->summary);
    if (!flush_entries(session, error))
        return false;
    ledger_report(ledger, ledger->current, step->summary);
    return true;
}

static void enter_container(Ledger *ledger, const LedgerStep *step) {
    if (ledger_schema_entered(step))
        session_use(session_of(ledger), step->target.parts[0], ledger_schema_entered(step));
}

static bool finish(Ledger *ledger, Error *error) {
    return !session_of(ledger)->transaction.is_open || ledger_refuse_open_transaction(error);
}

static const LedgerVenue VENUE = {look_up_variable, scope_of,        target_exists, run_always,
                                  run_pending,      enter_container, finish};

static void suggest_table(Ledger *ledger, Error *error) {
    const PipelineRequest *request = ledger->request;
    const EngineOptions *options = &session_of(ledger)->engine->options;
    const char *missing = session_of(ledger)->missing_table;
    const char *home = arena_printf(&ledger->arena, "%s.%s.", options->database, options->schema);
    if (!missing || !request->is_topic_table || !text_starts_with(text_of(missing), home) ||
        !request->is_topic_table(request->context, missing + strlen(home)))
        return;
    Buffer name = {0};
    print_identifier(&name, missing + strlen(home));
    Error cause = *error;
    error_format(error, cause.kind,
                 "%s\nA topic loads into this table, but the files run before any record does, so "
                 "they must create it. Start with:\n\nCREATE TABLE IF NOT EXISTS %s (\n%s",
                 cause.message, buffer_string(&name),
                 request->topics_are_schematized
                     ? "    -- a column for each field that the files use, such as: AMOUNT "
                       "NUMBER(10,2),\n    " METADATA_COLUMN
                       " VARIANT\n) " PROPERTY_SCHEMA_EVOLUTION " = TRUE;"
                     : "    " METADATA_COLUMN " VARIANT,\n    " CONTENT_COLUMN " VARIANT\n);");
    buffer_free(&name);
}

static bool note_key(void *context, Text key, Text body, Error *error) {
    (void)body, (void)error;
    Ledger *ledger = context;
    ARENA_PUSH(&ledger->arena, &ledger->recorded, arena_copy(&ledger->arena, key).data);
    return true;
}

static bool apply_script(Ledger *ledger, Error *error) {
    if (!store_read_state(session_of(ledger)->connection, LEDGER_SPACE, note_key, ledger, error))
        return false;
    if (ledger_apply(ledger, error))
        return true;
    suggest_table(ledger, error);
    return false;
}

bool local_ledger_apply(Engine *engine, const PipelineRequest *request, Error *error) {
    Session *session = session_open(engine, ACCESS_FULL, error);
    if (!session)
        return false;
    session->applies_pipeline = true;
    if (request->database)
        session_use(session, request->database, request->schema);
    LocalLedger local = {{.venue = &VENUE, .request = request, .log = engine->options.log},
                         session};
    /* The session's own locks go at the end of each statement, so this one has another owner. */
    int64_t owner = -session->id;
    bool ok = locks_acquire(engine->locks, owner, LEDGER_LOCK_ID,
                            clock_steady() + LEDGER_LOCK_PATIENCE, &session->stop) == LOCK_TAKEN
                  ? apply_script(&local.ledger, error)
                  : error_set(error, ERROR_RETRY, "another command is still applying the files");
    session_detach_state(session);
    session_close(session);
    locks_release_all(engine->locks, owner);
    arena_free(&local.ledger.arena);
    return ok;
}
