/*
 * The pipeline's files on Snowflake, with the ledger in a table there.
 *
 * A session of the SQL API lasts for one request. So statements are queued, each followed by the
 * INSERT of its entry, and sent as one request, which runs on even if this process dies. The queue
 * goes early when the next step depends on its effects, and the next one then starts with the USEs
 * and SETs so far. After a failure, the ledger tells how far a request came.
 */
#include "sink/engine/ledger/ledger.h"
#include "sink/engine/ledger/variables.h"
#include "sink/engine/sql/printer.h"

#define LEDGER_TABLE "PENSTOCK_LEDGER"

/* Snowflake advises against more than 1 MB of SQL in a request. */
enum { FULL_QUEUE_SIZE = 256 * 1024 };

typedef struct {
    const ScriptStatement *source;
    const char *key;
    const char *summary;
    bool is_in_transaction;
} Entry;

typedef struct {
    ObjectKind kind;
    const char *name; /* in full, as SQL */
} NamedObject;

typedef struct {
    Ledger ledger;
    const RemoteSql *sql;
    const char *table; /* the ledger's name, as SQL */
    bool has_table;

    /* The session, as it is after all that has been queued. */
    const char *database;
    const char *schema;
    NameList context; /* the statements that make it so */
    KnownVariables variables;
    bool is_in_transaction;

    NameList queue;
    size_t queue_size;
    LIST(Entry) entries; /* of the queue */

    LIST(QualifiedName) tasks; /* that the files have defined so far */
    LIST(NamedObject) dropped; /* by a dry run */
} Remote;

/* ---- Writing SQL ---- */

static const char *quote_name(Remote *remote, const QualifiedName *name, size_t count) {
    QualifiedName leading = *name;
    leading.count = count;
    Buffer sql = {0};
    print_name(&sql, &leading);
    return buffer_finish(&sql, &remote->ledger.arena);
}

static const char *quote_string(Remote *remote, Text text) {
    Buffer sql = {0};
    print_string(&sql, text);
    return buffer_finish(&sql, &remote->ledger.arena);
}

#define sql_printf(remote, ...) arena_printf(&(remote)->ledger.arena, __VA_ARGS__)

/* Without its last semicolon. A block goes in a string, so that the server counts it as one. */
static const char *as_one_statement(Remote *remote, Text sql) {
    Text bare = {sql.data, 0};
    bool has_passed_semicolon = false;
    bool is_block = false;
    Text rest = sql;
    for (SqlToken token = lexer_next(&rest); token.kind != TOKEN_END; token = lexer_next(&rest)) {
        if (lexer_token_is(token, text_of(";"))) {
            has_passed_semicolon = true;
        } else {
            is_block = has_passed_semicolon;
            bare.size = sql.size - rest.size;
        }
    }
    return is_block ? sql_printf(remote, "EXECUTE IMMEDIATE %s", quote_string(remote, bare))
                    : arena_copy(&remote->ledger.arena, bare).data;
}

static bool is_form(const LedgerStep *step, const char *keywords) {
    return strcmp(step->statement->form->keywords, keywords) == 0;
}

static bool has_verb(const LedgerStep *step, const char *verb) {
    return text_starts_with(text_of(step->statement->form->keywords), verb);
}

/* ---- Asking ---- */

/* `columns` ends in NULL, and picks those of the last statement's result. */
static bool ask(Remote *remote, const NameList *statements, const char *last,
                const char *const *columns, RemoteRows *rows, Error *error) {
    Buffer text = {0};
    for (size_t i = 0; i < statements->count; i++)
        buffer_printf(&text, "%s%s", i ? ";\n" : "", statements->items[i]);
    if (last)
        buffer_printf(&text, "%s%s", statements->count ? ";\n" : "", last);
    RemoteQuery query = {buffer_string(&text), statements->count + (last != NULL), columns};
    *rows = (RemoteRows){0};
    bool ok = remote->sql->run(remote->sql->context, &query, rows, &remote->ledger.arena, error);
    buffer_free(&text);
    return ok;
}

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool send_all(Remote *remote, const NameList *statements, Error *error) {
    RemoteRows rows;
    return ask(remote, statements, NULL, (const char *const[]){NULL}, &rows, error);
}

/* The rows of a SHOW for the objects of that kind beside `name`. */
static bool show(Remote *remote, const NameList *context, ObjectKind kind,
                 const QualifiedName *name, const char *const *columns, RemoteRows *rows,
                 Error *error) {
    const char *place =
        name->count == 1 ? ""
                         : sql_printf(remote, " IN %s %s", name->count == 2 ? "DATABASE" : "SCHEMA",
                                      quote_name(remote, name, name->count - 1));
    /* A schema may have more tables than a SHOW gives. In a pattern, _ stands for anything. */
    char *pattern = (char *)arena_copy_string(&remote->ledger.arena, name_last(name));
    for (char *backslash; (backslash = strchr(pattern, '\\'));)
        *backslash = '_';
    const char *sql =
        sql_printf(remote, "SHOW %sS LIKE %s%s", object_kind_name(kind),
                   quote_string(remote, text_of(kind == OBJECT_TASK ? "%" : pattern)), place);
    return ask(remote, context, sql, columns, rows, error);
}

/* The row whose first cell is the name, or NULL. */
static const char *const *find_row(const RemoteRows *rows, const QualifiedName *name) {
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i][0] && strcmp(rows->items[i][0], name_last(name)) == 0)
            return rows->items[i];
    }
    return NULL;
}

static bool read_entries(Remote *remote, Error *error) {
    RemoteRows rows;
    if (!ask(remote, &(NameList){0}, sql_printf(remote, "SELECT ENTRY FROM %s", remote->table),
             COLUMNS("ENTRY"), &rows, error))
        return false;
    remote->ledger.recorded.count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i][0])
            ARENA_PUSH(&remote->ledger.arena, &remote->ledger.recorded, rows.items[i][0]);
    }
    return true;
}

/* ---- The queue ---- */

static void enqueue(Remote *remote, const char *sql) {
    ARENA_PUSH(&remote->ledger.arena, &remote->queue, sql);
    remote->queue_size += strlen(sql);
}

static void enqueue_context(Remote *remote, const char *sql) {
    enqueue(remote, sql);
    ARENA_PUSH(&remote->ledger.arena, &remote->context, sql);
}

static bool create_table(Remote *remote, Error *error) {
    const char *sql =
        sql_printf(remote,
                   "CREATE TABLE IF NOT EXISTS %s (ENTRY VARCHAR, SUMMARY VARCHAR, "
                   "APPLIED_AT TIMESTAMP_LTZ) COMMENT = 'What penstock apply has run'",
                   remote->table);
    remote->has_table = remote->has_table || send_all(remote, &(NameList){&sql, 1, 1}, error);
    return remote->has_table || error_wrap(error, "cannot create the ledger %s: ", remote->table);
}

/* Reports those that ran, and puts the error down to the first that did not. */
static void locate_failure(Remote *remote, Error *error) {
    Ledger *ledger = &remote->ledger;
    Error unread;
    ledger->current = remote->entries.items[0].source;
    if (!remote->has_table)
        return;
    if (!read_entries(remote, &unread)) {
        error_prepend(error, "here or later (`penstock apply --dry-run` shows where): ");
        return;
    }
    for (size_t i = 0; i < remote->entries.count; i++) {
        const Entry *entry = &remote->entries.items[i];
        ledger->current = entry->source;
        if (!ledger_has(ledger, entry->key)) {
            error_prepend(error, "%s", entry->is_in_transaction ? "in this transaction: " : "");
            return;
        }
        ledger_report(ledger, entry->source, entry->summary);
    }
    error_prepend(error, "after this statement: ");
}

/* It ends an open transaction, so it is for where the next statement would too. */
static bool flush(Remote *remote, Error *error) {
    if (remote->is_in_transaction)
        enqueue(remote, "COMMIT");
    remote->is_in_transaction = false;
    if (remote->entries.count > 0 && remote->ledger.request->mode == PIPELINE_APPLY &&
        !(create_table(remote, error) && send_all(remote, &remote->queue, error))) {
        locate_failure(remote, error);
        return false;
    }
    for (size_t i = 0; i < remote->entries.count; i++)
        ledger_report(&remote->ledger, remote->entries.items[i].source,
                      remote->entries.items[i].summary);
    remote->entries.count = remote->queue.count = remote->queue_size = 0;
    for (size_t i = 0; i < remote->context.count; i++)
        enqueue(remote, remote->context.items[i]);
    return true;
}

/* A change of rows commits with its entry. DDL cannot, since it commits by itself. */
static void enqueue_step(Remote *remote, const LedgerStep *step, Text sql) {
    StatementClass class = step->statement->form->class;
    bool needs_transaction = class == CLASS_DML && !remote->is_in_transaction;
    remote->is_in_transaction &= class != CLASS_DDL;
    if (needs_transaction)
        enqueue(remote, "BEGIN TRANSACTION");
    enqueue(remote, as_one_statement(remote, sql));
    enqueue(remote,
            sql_printf(remote, "INSERT INTO %s SELECT '%s', %s, CURRENT_TIMESTAMP()", remote->table,
                       step->key, quote_string(remote, text_of(step->summary))));
    for (size_t i = 0; i < step->superseded.count; i++)
        enqueue(remote, sql_printf(remote, "DELETE FROM %s WHERE ENTRY = %s", remote->table,
                                   quote_string(remote, text_of(step->superseded.items[i]))));
    if (needs_transaction)
        enqueue(remote, "COMMIT");
    ARENA_PUSH(
        &remote->ledger.arena, &remote->entries,
        (Entry){remote->ledger.current, step->key, step->summary, remote->is_in_transaction});
}

/* ---- Tasks ---- */

static bool is_suspension(const LedgerStep *step) {
    Text rest = step->statement->text;
    SqlToken last = {0};
    for (SqlToken token = lexer_next(&rest); token.kind != TOKEN_END; token = lexer_next(&rest))
        last = token;
    return is_form(step, "ALTER TASK") && lexer_token_is(last, text_of("SUSPEND"));
}

/*
 * The started ones among the step's own task and the files' other tasks in its schema that follow
 * none. Those are the roots, and then their finalizers, which the files must define later.
 */
static bool find_tasks_to_pause(Remote *remote, const LedgerStep *step, NameList *names,
                                Error *error) {
    RemoteRows rows;
    if (!show(remote, &remote->context, OBJECT_TASK, &step->target,
              COLUMNS("name", "state", "predecessors"), &rows, error))
        return false;
    const char *own = quote_name(remote, &step->target, step->target.count);
    const char *schema = quote_name(remote, &step->target, 2);
    bool has_met_own = false;
    for (size_t i = 0; i < remote->tasks.count + !has_met_own; i++) {
        const QualifiedName *task =
            i < remote->tasks.count ? &remote->tasks.items[i] : &step->target;
        const char *name = quote_name(remote, task, task->count);
        const char *const *row = find_row(&rows, task);
        bool is_own = strcmp(name, own) == 0;
        has_met_own |= is_own;
        if (!row || !row[1] || strcmp(row[1], "started") != 0 ||
            strcmp(quote_name(remote, task, 2), schema) != 0)
            continue;
        if (is_own ? !is_suspension(step) : !row[2] || !strchr(row[2], '"'))
            ARENA_PUSH(&remote->ledger.arena, names, name);
    }
    return true;
}

/* Snowflake changes a graph only while its root is suspended. CREATE OR ALTER keeps the links. */
static bool run_on_task(Remote *remote, const LedgerStep *step, Error *error) {
    Arena *arena = &remote->ledger.arena;
    NameList paused = {0};
    if (!flush(remote, error) || !find_tasks_to_pause(remote, step, &paused, error))
        return false;
    NameList resumption = {0};
    for (size_t i = 0; i < remote->context.count; i++)
        ARENA_PUSH(arena, &resumption, remote->context.items[i]);
    for (size_t i = 0; i < paused.count; i++) {
        enqueue(remote, sql_printf(remote, "ALTER TASK %s SUSPEND", paused.items[i]));
        ARENA_PUSH(arena, &resumption,
                   sql_printf(remote, "ALTER TASK IF EXISTS %s RESUME",
                              paused.items[paused.count - 1 - i]));
    }
    enqueue_step(remote, step, step->is_edit ? script_as_alteration(step->sql, arena) : step->sql);
    for (size_t i = remote->context.count; i < resumption.count; i++)
        enqueue(remote, resumption.items[i]);
    if (paused.count == 0 || flush(remote, error))
        return true;
    Error failure;
    if (!send_all(remote, &resumption, &failure))
        ledger_warn(&remote->ledger, sql_printf(remote, "%s may have been left suspended: %s",
                                                paused.items[0], failure.message));
    return false;
}

/* ---- The venue ---- */

static NameScope scope_of(Ledger *ledger) {
    const Remote *remote = (Remote *)ledger;
    return (NameScope){
        .database = remote->database, .schema = remote->schema, .arena = &ledger->arena};
}

static bool look_up_variable(void *context, const Expr *expr, Text *text, Error *error) {
    Remote *remote = context;
    const char *value = variables_find(&remote->variables, expr);
    if (!value && expr->kind == EXPR_VARIABLE) {
        RemoteRows rows;
        if ((!remote->is_in_transaction && !flush(remote, error)) ||
            !ask(remote, &remote->context, sql_printf(remote, "SELECT $%s AS V", expr->word),
                 COLUMNS("V"), &rows, error))
            return false;
        value = rows.count == 1 ? rows.items[0][0] : NULL;
    }
    if (!value)
        return error_set(error, ERROR_SQL, "a name must be a variable that is set to a string");
    *text = text_of(value);
    return true;
}

static NamedObject target_of(Remote *remote, const LedgerStep *step) {
    return (NamedObject){step->statement->form->kind,
                         quote_name(remote, &step->target, step->target.count)};
}

/* Whether it is `outer`, or lies in it. A user, a stage and the like only share their names. */
static bool is_within(NamedObject object, NamedObject outer) {
    size_t size = strlen(outer.name);
    if (strncmp(object.name, outer.name, size) != 0)
        return false;
    if (object.name[size] == '\0')
        return object.kind == outer.kind;
    return object.name[size] == '.' &&
           (outer.kind == OBJECT_DATABASE || outer.kind == OBJECT_SCHEMA);
}

static bool target_exists(Ledger *ledger, const LedgerStep *step, bool *exists, Error *error) {
    Remote *remote = (Remote *)ledger;
    ObjectKind kind = step->statement->form->kind;
    *exists = false;
    for (size_t i = 0; i < remote->dropped.count; i++) {
        if (is_within(target_of(remote, step), remote->dropped.items[i]))
            return true;
    }
    /* For the others, OR REPLACE is right either way. */
    *exists = true;
    if (!ledger_loss_of(kind) && kind != OBJECT_STAGE)
        return true;
    /* The USEs of a dry run may name what it has not made. */
    const NameList *context =
        ledger->request->mode == PIPELINE_APPLY ? &remote->context : &(NameList){0};
    RemoteRows rows;
    if (!flush(remote, error) ||
        !show(remote, context, kind, &step->target, COLUMNS("name"), &rows, error))
        return false;
    *exists = find_row(&rows, &step->target) != NULL;
    return true;
}

static void follow_use(Remote *remote, const LedgerStep *step) {
    const QualifiedName *name = &step->statement->name;
    if (name->count > 1 || !is_form(step, "USE SCHEMA"))
        remote->database = name->parts[0];
    remote->schema = name->count > 1 || is_form(step, "USE SCHEMA") ? name_last(name) : "PUBLIC";
}

static bool run_always(Ledger *ledger, const LedgerStep *step, Error *error) {
    (void)error;
    Remote *remote = (Remote *)ledger;
    const char *sql = as_one_statement(remote, step->sql);
    bool begins = is_form(step, "BEGIN") || is_form(step, "START TRANSACTION");
    if (begins || is_form(step, "COMMIT") || is_form(step, "ROLLBACK")) {
        remote->is_in_transaction = begins;
        enqueue(remote, begins ? "BEGIN TRANSACTION" : sql);
        return true;
    }
    if (has_verb(step, "USE") && step->statement->name.count > 0)
        follow_use(remote, step);
    variables_follow(&remote->variables, step->statement, &ledger->arena);
    enqueue_context(remote, sql);
    return true;
}

/* What Penstock's own engine keeps through an edit, but CREATE OR REPLACE does not. */
static bool check_edit(Remote *remote, const LedgerStep *step, Error *error) {
    ObjectKind kind = step->statement->form->kind;
    if (kind == OBJECT_STAGE)
        return ledger_refuse_edit(&remote->ledger, step, "any files in it", error);
    if (kind == OBJECT_VIEW || kind == OBJECT_DYNAMIC_TABLE || kind == OBJECT_PIPE)
        ledger_warn(&remote->ledger,
                    sql_printf(remote, "%s was edited, and is replaced; %s",
                               name_text(&step->target, &remote->ledger.arena),
                               kind == OBJECT_PIPE ? "it forgets what it has loaded"
                                                   : "any stream on it becomes stale"));
    return true;
}

static bool run_pending(Ledger *ledger, const LedgerStep *step, Error *error) {
    Remote *remote = (Remote *)ledger;
    const Statement *statement = step->statement;
    NamedObject target = target_of(remote, step);
    bool is_dry = ledger->request->mode == PIPELINE_DRY_RUN;
    if (*target.name && (has_verb(step, "DROP ") || statement->or_replace) &&
        is_within((NamedObject){OBJECT_TABLE, remote->table}, target))
        return error_set(error, ERROR_SQL,
                         "this would remove the ledger %s, and then everything would run again",
                         remote->table);
    if (step->is_edit && !check_edit(remote, step, error))
        return false;
    if (is_dry && *target.name && has_verb(step, "DROP "))
        ARENA_PUSH(&ledger->arena, &remote->dropped, target);
    if (!is_dry && *target.name && statement->form->kind == OBJECT_TASK &&
        statement->form->class == CLASS_DDL)
        return run_on_task(remote, step, error);
    enqueue_step(remote, step, step->sql);
    return remote->is_in_transaction || remote->queue_size < FULL_QUEUE_SIZE ||
           flush(remote, error);
}

static void pass_definition(Ledger *ledger, const LedgerStep *step) {
    Remote *remote = (Remote *)ledger;
    if (step->statement->form->kind == OBJECT_TASK)
        ARENA_PUSH(&ledger->arena, &remote->tasks, step->target);
    if (!ledger_schema_entered(step))
        return;
    remote->database = step->target.parts[0];
    remote->schema = ledger_schema_entered(step);
    /* A database need not have a PUBLIC. */
    enqueue_context(remote,
                    sql_printf(remote, "USE %s %s", object_kind_name(step->statement->form->kind),
                               quote_name(remote, &step->target, step->target.count)));
}

static bool finish(Ledger *ledger, Error *error) {
    Remote *remote = (Remote *)ledger;
    return remote->is_in_transaction ? ledger_refuse_open_transaction(error) : flush(remote, error);
}

static const LedgerVenue VENUE = {look_up_variable, scope_of,        target_exists, run_always,
                                  run_pending,      pass_definition, finish};

static bool open_ledger(Remote *remote, Error *error) {
    QualifiedName name = {{remote->database, remote->schema, LEDGER_TABLE}, .count = 3};
    remote->table = quote_name(remote, &name, name.count);
    RemoteRows rows;
    bool ok = show(remote, &remote->context, OBJECT_TABLE, &name, COLUMNS("name"), &rows, error);
    remote->has_table = ok && find_row(&rows, &name);
    return (ok && (!remote->has_table || read_entries(remote, error))) ||
           error_wrap(error, "cannot read the ledger %s: ", remote->table);
}

bool engine_apply_pipeline_remotely(const RemoteSql *sql, const PipelineRequest *request,
                                    Error *error) {
    Remote remote = {.ledger = {.venue = &VENUE, .request = request, .log = sql->log},
                     .sql = sql,
                     .database = request->database,
                     .schema = request->schema};
    bool ok = open_ledger(&remote, error) && ledger_apply(&remote.ledger, error);
    arena_free(&remote.ledger.arena);
    return ok;
}
