/* CREATE, ALTER and DROP TASK. */
#include "sink/engine/catalog/names.h"
#include "sink/engine/statements/ddl.h"
#include "sink/engine/tasks/task.h"
#include "sink/engine/tasks/task_settings.h"
#include "sink/engine/tasks/tasks.h"

typedef LIST(QualifiedName) QualifiedNames;

/* What CREATE or ALTER asks for. What is zero stays as it is. */
typedef struct {
    Settings settings;
    QualifiedName new_name;
    QualifiedName original; /* to CLONE */
    QualifiedNames added;
    QualifiedNames removed;
    QualifiedName finalized;
    bool stops_finalizing;
    const char *condition;
    bool removes_condition;
    const char *body;
    bool resumes;
    bool suspends;
} TaskEdit;

/* ---- Parsing ---- */

static void parse_names(Parser *parser, QualifiedNames *names) {
    do {
        ARENA_PUSH(parser->arena, names, parse_name(parser));
    } while (parser_accept(parser, ","));
}

/* FINALIZE takes a task's name, which a plain setting would not keep exactly. */
static bool accept_setting(Parser *parser, TaskEdit *edit) {
    if (!parser_accept_clause(parser, "FINALIZE ="))
        return setting_accept(parser, &edit->settings);
    Position position = parser_position(parser);
    if (parser_peek(parser, 0).kind != TOKEN_STRING)
        edit->finalized = parse_name(parser);
    else if (!parse_name_text(parse_string(parser), parser->arena, &edit->finalized))
        parser_fail(parser, position, "FINALIZE takes the name of a root task");
    parser_accept(parser, ",");
    return true;
}

/* Only its syntax is checked now. Its names are looked up each time that it runs. */
static const char *parse_body(Parser *parser) {
    Position start = parser_position(parser);
    IdentifierLookup lookup = parser->lookup;
    parser->lookup = NULL;
    if (parser_enter(parser)) {
        statement_parse(parser);
        parser_leave(parser);
    }
    parser->lookup = lookup;
    return parser_copy_since(parser, start);
}

static void parse_create(Parser *parser, Statement *statement) {
    TaskEdit *edit = statement->details = ARENA_NEW(parser->arena, TaskEdit);
    ddl_parse_new_name(parser, statement);
    if (parser_accept(parser, "CLONE"))
        edit->original = parse_name(parser);
    for (bool more = true; more;) {
        if (parser_accept_clause(parser, "AFTER"))
            parse_names(parser, &edit->added);
        else if (!edit->condition && parser_accept_clause(parser, "WHEN"))
            edit->condition = parse_expr_as_written(parser);
        else
            more = parser_accept(parser, "COPY GRANTS") || ddl_accept_tags(parser) ||
                   accept_setting(parser, edit);
    }
    ddl_refuse_policies(parser);
    if (edit->original.count == 0 && parser_expect(parser, "AS"))
        edit->body = parse_body(parser);
}

static void parse_set(Parser *parser, TaskEdit *edit) {
    if (!accept_setting(parser, edit))
        parser_fail_expected(parser, "a property and its value, such as SCHEDULE = '5 MINUTES'");
    while (accept_setting(parser, edit)) {
    }
}

static void parse_alter(Parser *parser, Statement *statement) {
    TaskEdit *edit = statement->details = ARENA_NEW(parser->arena, TaskEdit);
    ddl_parse_name(parser, statement);
    if (ddl_accept_tag_change(parser))
        return;
    if (parser_accept(parser, "RESUME"))
        edit->resumes = true;
    else if (parser_accept(parser, "SUSPEND"))
        edit->suspends = true;
    else if (parser_accept(parser, "ADD AFTER"))
        parse_names(parser, &edit->added);
    else if (parser_accept(parser, "REMOVE AFTER"))
        parse_names(parser, &edit->removed);
    else if (parser_accept(parser, "MODIFY AS"))
        edit->body = parse_body(parser);
    else if (parser_accept(parser, "MODIFY WHEN"))
        edit->condition = parse_expr_as_written(parser);
    else if (parser_accept(parser, "REMOVE WHEN"))
        edit->removes_condition = true;
    else if (parser_accept(parser, "RENAME TO"))
        edit->new_name = parse_name(parser);
    else if (parser_accept(parser, "UNSET FINALIZE"))
        edit->stops_finalizing = true;
    else if (parser_accept(parser, "UNSET"))
        settings_parse_unset(parser, &edit->settings);
    else if (parser_accept(parser, "SET"))
        parse_set(parser, edit);
    else
        parser_fail_expected(parser, "RESUME, SUSPEND, SET, UNSET, MODIFY, ADD AFTER or REMOVE");
}

/* ---- Links ---- */

/* A bare name is looked for beside the task, since a graph lies in one schema. */
static const Object *find_relative(Run *run, const Object *task, const QualifiedName *name,
                                   Error *error) {
    NameScope scope =
        name->count == 1 ? names_inside(run->catalog, task, run->arena) : run_scope(run);
    return names_require_kind(&scope, name, OBJECT_TASK, error);
}

static void unlink_from(Object *task, int64_t id) {
    size_t kept = 0;
    for (size_t i = 0; i < task->sources.count; i++)
        if (task->sources.items[i] != id)
            task->sources.items[kept++] = task->sources.items[i];
    task->sources.count = kept;
}

static bool link_to(Run *run, Object *task, const QualifiedName *name, Error *error) {
    const Object *above = find_relative(run, task, name, error);
    if (above && !object_has_source(task, above->id))
        ARENA_PUSH(run->arena, &task->sources, above->id);
    return above != NULL;
}

static bool edit_finalize(Run *run, const TaskEdit *edit, Object *task, Error *error) {
    bool is_finalizer = object_flag(task, TASK_IS_FINALIZER);
    if (is_finalizer && (edit->stops_finalizing || edit->finalized.count > 0))
        task->sources.count = 0;
    if (edit->finalized.count > 0 ? task->sources.count + edit->added.count > 0
                                  : is_finalizer && edit->added.count > 0)
        return error_set(error, ERROR_SQL, "a task cannot have both FINALIZE and AFTER");
    if (edit->finalized.count == 0)
        return true;
    object_set_property(task, run->arena, TASK_IS_FINALIZER, "TRUE");
    return link_to(run, task, &edit->finalized, error);
}

static bool edit_links(Run *run, Commit *commit, const TaskEdit *edit, Object *task, Error *error) {
    bool was_linked = task->sources.count > 0;
    for (size_t end = task->sources.count; end > 0; end--)
        if (!catalog_get_live(run->catalog, task->sources.items[end - 1]))
            unlink_from(task, task->sources.items[end - 1]);
    for (size_t i = 0; i < edit->removed.count; i++) {
        const Object *above = find_relative(run, task, &edit->removed.items[i], error);
        if (!above)
            return false;
        if (!object_has_source(task, above->id))
            return error_set(error, ERROR_SQL, "%s does not run after %s", task->name, above->name);
        unlink_from(task, above->id);
    }
    if (!edit_finalize(run, edit, task, error))
        return false;
    if (was_linked && task->sources.count == 0) {
        object_set_property(task, run->arena, TASK_IS_FINALIZER, NULL);
        if (object_property(task, TASK_RESUMED_AT))
            task_suspend(task, SUSPENDED_BY_USER, commit_time(commit), run->arena);
    }
    for (size_t i = 0; i < edit->added.count; i++)
        if (!link_to(run, task, &edit->added.items[i], error))
            return false;
    return true;
}

/* ---- CREATE and ALTER ---- */

/* The pipeline's files are exempt: a run goes by the graph as it was when it began. */
static bool check_graph_is_suspended(const Run *run, const Object *task, Error *error) {
    const Object *root = task_root(run->catalog, task);
    return run->session->applies_pipeline || !task_is_started(run->catalog, root) ||
           error_set(
               error, ERROR_SQL,
               "task %s cannot be changed while %s is started; run ALTER TASK %s SUSPEND first",
               task->name, root->id == task->id ? "it" : "its root task",
               catalog_full_name(run->catalog, root, run->arena));
}

static bool apply_edit(Run *run, Commit *commit, const TaskEdit *edit, Object *task, Error *error) {
    Arena *arena = run->arena;
    for (size_t i = 0; i < edit->settings.count; i++)
        if (!task_apply_setting(run, edit->settings.items[i], task, error))
            return false;
    if (!edit_links(run, commit, edit, task, error) ||
        (task->sources.count > 0 && !check_graph_is_suspended(run, task, error)))
        return false;
    if (edit->body)
        task->definition = edit->body;
    if (edit->condition || edit->removes_condition)
        object_set_property(task, arena, TASK_CONDITION, edit->condition);

    bool is_started = object_property(task, TASK_RESUMED_AT) != NULL;
    if (edit->suspends)
        task_suspend(task, SUSPENDED_BY_USER, commit_time(commit), arena);
    else if (edit->resumes != is_started)
        task_resume(task, commit_time(commit), arena);
    if (!edit->suspends && !edit->resumes)
        object_set_number(task, arena, TASK_EDITS, object_number(task, TASK_EDITS, 0) + 1);
    return true;
}

static bool put_task(Run *run, Commit *commit, const Object *task, Error *error) {
    const Object *stored = ddl_put(run, commit, task, error);
    return stored && task_check(commit_catalog(commit), stored, run->arena, error);
}

static bool edit_task(Run *run, Commit *commit, Object *task, Error *error) {
    const TaskEdit *edit = run->statement->details;
    bool only_sets_state = edit->resumes || edit->suspends;
    if (!only_sets_state && !check_graph_is_suspended(run, task, error))
        return false;
    if (edit->new_name.count > 0 && !ddl_rename(run, task, &edit->new_name, error))
        return false;
    return apply_edit(run, commit, edit, task, error) && put_task(run, commit, task, error);
}

static bool run_alter(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_task, error);
}

static bool copy_original(Run *run, const QualifiedName *name, Object *draft, Error *error) {
    static const char *const STATE[] = {TASK_RESUMED_AT, TASK_SUSPENDED_AT, TASK_SUSPENDED_REASON,
                                        TASK_FAILURES, TASK_EDITS};
    NameScope scope = run_scope(run);
    const Object *original = names_require_kind(&scope, name, OBJECT_TASK, error);
    if (!original)
        return false;
    const Object *copy = object_edit(original, run->arena);
    draft->definition = copy->definition;
    draft->properties = copy->properties;
    draft->sources = copy->sources;
    for (size_t i = 0; i < COUNT_OF(STATE); i++)
        object_set_property(draft, run->arena, STATE[i], NULL);
    return true;
}

/* A task is replaced in place, so it keeps its followers and its history, and never runs twice. */
static bool take_place_of(Run *run, const Object *old, Object *draft, Error *error) {
    static const char *const STATE[] = {TASK_RESUMED_AT, TASK_SUSPENDED_AT, TASK_SUSPENDED_REASON};
    draft->id = old->id;
    draft->created_at = run->started_at;
    draft->created_version = old->created_version;
    object_set_property(draft, run->arena, TASK_EDITS, object_property(old, TASK_EDITS));
    for (size_t i = 0; run->session->applies_pipeline && i < COUNT_OF(STATE); i++)
        object_set_property(draft, run->arena, STATE[i], object_property(old, STATE[i]));
    run_set_status(run, "Task %s successfully created.", draft->name);
    return (task_is_root(run->catalog, old) && !run->statement->or_alter) ||
           check_graph_is_suspended(run, old, error);
}

static bool create_task(Run *run, Commit *commit, Object *draft, Error *error) {
    const TaskEdit *edit = run->statement->details;
    const Object *old = run->statement->or_replace ? catalog_find(run->catalog, draft->parent_id,
                                                                  OBJECT_TASK, draft->name, 0)
                                                   : NULL;
    if ((edit->original.count > 0 && !copy_original(run, &edit->original, draft, error)) ||
        (old && !take_place_of(run, old, draft, error)) ||
        !apply_edit(run, commit, edit, draft, error))
        return false;
    if (old)
        return put_task(run, commit, draft, error);
    const Object *created = NULL;
    return ddl_put_new(run, commit, draft, &created, error) &&
           (!created || task_check(commit_catalog(commit), created, run->arena, error));
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    Object *draft = NULL;
    (void)statement;
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    Commit *commit = run_commit_begin(run, error);
    return commit && run_commit_end(run, commit, create_task(run, commit, draft, error), error);
}

static bool run_drop(Run *run, const Statement *statement, Error *error) {
    const Object *task = NULL;
    if (!ddl_find(run, &task, error))
        return false;
    return !task ||
           ((task_is_root(run->catalog, task) || check_graph_is_suspended(run, task, error)) &&
            ddl_run_drop(run, statement, error));
}

const StatementForm task_forms[] = {
    {"CREATE TASK", CLASS_DDL, parse_create, run_create, OBJECT_TASK, NULL},
    {"ALTER TASK", CLASS_DDL, parse_alter, run_alter, OBJECT_TASK, NULL},
    {"DROP TASK", CLASS_DDL, ddl_parse_drop, run_drop, OBJECT_TASK, NULL},
    {0},
};
