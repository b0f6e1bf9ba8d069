/* CREATE, ALTER, DROP and SHOW MATERIALIZED VIEW, and what such a view may not do. */
#include "sink/engine/catalog/show.h"
#include "sink/engine/changes/obstacle.h"
#include "sink/engine/dynamic/dynamic.h"
#include "sink/engine/session/environment.h"
#include "sink/engine/statements/ddl.h"
#include "sink/engine/views/insert_view.h"
#include "sink/engine/views/maintenance.h"
#include "sink/engine/views/view_plan.h"

#define PROPERTY_TEXT_AS_WRITTEN "TEXT"

typedef struct {
    NameList columns;
    Settings settings;
    const Query *query;
    Text definition;
    bool is_insert_only;
} NewView;

static void parse_create(Parser *parser, Statement *statement) {
    NewView *details = statement->details = ARENA_NEW(parser->arena, NewView);
    ddl_parse_new_name(parser, statement);
    for (bool more = true; more;) {
        if (parser_accept(parser, "REFRESH USING INSERT ONLY"))
            details->is_insert_only = true;
        else if (details->columns.count == 0 && parser_at(parser, "("))
            details->columns = parse_identifier_list(parser);
        else if (parser_accept(parser, "CLUSTER BY"))
            parser_skip_parentheses(parser);
        else
            more = parser_accept(parser, "COPY GRANTS") || ddl_accept_tags(parser) ||
                   setting_accept(parser, &details->settings);
    }
    ddl_refuse_policies(parser);
    if (parser_at(parser, "ENABLE QUERY REWRITE"))
        parser_refuse(parser, "automatic rewriting of queries onto views");
    parser_expect(parser, "AS");
    Position start = parser_position(parser);
    details->query = parse_query(parser);
    details->definition = parser_text_since(parser, start);
}

/* ---- What is forbidden. Each gives the name of the first such thing, or NULL. ---- */

/* One table, perhaps with FLATTENs of it. */
static const char *forbidden_in_from(const TableRef *from) {
    for (; from && from->kind == FROM_JOIN; from = from->left)
        if (from->right->kind != FROM_FUNCTION)
            return "a join";
    if (!from)
        return "a query without a table";
    if (from->kind == FROM_QUERY && from->query->is_sample)
        return "SAMPLE";
    if (from->kind != FROM_NAME)
        return from->kind == FROM_QUERY ? "a subquery" : "a table function, PIVOT or UNPIVOT";
    return from->at.kind || from->changes != CHANGES_NONE ? "AT, BEFORE or CHANGES" : NULL;
}

static const char *forbidden_in_syntax(const Query *query) {
    const Select *select = &query->select;
    if (query->with.count > 0)
        return "WITH";
    if (query->order.count > 0)
        return "ORDER BY";
    if (query->limit || query->offset)
        return "LIMIT or TOP";
    if (query->kind == QUERY_NESTED)
        return forbidden_in_syntax(query->operands.items[0]);
    if (query->kind != QUERY_SELECT)
        return query->kind == QUERY_SET ? "UNION, INTERSECT or EXCEPT" : "VALUES";
    if (select->having || select->qualify)
        return select->having ? "HAVING" : "QUALIFY";
    return select->distinct ? "SELECT DISTINCT; GROUP BY does the same"
                            : forbidden_in_from(select->from);
}

static const char *forbidden_in_plan(Binder *binder, const Plan *plan, const Object **table) {
    if (plan->traits & TRAIT_SUBQUERY)
        return "a subquery";
    if (plan->traits & TRAIT_USER_FUNCTION)
        return "a user-defined function";
    for (; plan->kind != PLAN_SCAN || plan->object->kind != OBJECT_TABLE;
         plan = plan->inputs.items[0]) {
        if (plan->object)
            return arena_printf(binder->arena, "the %s %s, only a table",
                                names_kind_word(plan->object->kind, binder->arena),
                                plan->object->name);
        if (plan->kind == PLAN_WINDOW)
            return "a window function";
        if (plan->grouping_sets.count > 0)
            return "ROLLUP, CUBE or GROUPING SETS";
        if (plan->inputs.count != 1)
            return plan->inputs.count ? "a join" : "a stream or a system view, only a table";
    }
    *table = plan->object;
    return NULL;
}

static const Object *find_table(Run *run, const Query *query, Error *error) {
    const Object *table = NULL;
    const char *forbidden = forbidden_in_syntax(query);
    if (!forbidden) {
        Binder *binder = environment_binder(run, error);
        const Plan *plan = binder ? bind_query(binder, query) : NULL;
        if (!plan)
            return NULL;
        forbidden = forbidden_in_plan(binder, plan, &table);
        if (!forbidden)
            forbidden = obstacle_to_determinism(binder, plan);
    }
    if (!forbidden)
        return table;
    source_format_error(error, query->position, NULL, "an insert-triggered view cannot use %s",
                        forbidden);
    return NULL;
}

/* ---- Statements ---- */

static bool put_view(Run *run, Commit *commit, const Object *table, const Object *draft,
                     Error *error) {
    const Object *current = catalog_get_live(run->catalog, table->id);
    if (!current || current->changed_version != table->changed_version)
        return run_restart(run, table, error);
    const Object *created = NULL;
    return ddl_put_new(run, commit, draft, &created, error) &&
           (!created || insert_view_seed(commit, created, error));
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    const NewView *details = statement->details;
    Object *draft = NULL;
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    draft->definition = arena_copy(run->arena, details->definition).data;
    object_set_property(draft, run->arena, PROPERTY_TEXT_AS_WRITTEN,
                        arena_copy(run->arena, statement->text).data);
    if (!settings_apply(run, &details->settings, NULL, draft, error))
        return false;
    if (!details->is_insert_only)
        return dynamic_create_view(run, draft, details->query, &details->columns, error);
    const Object *table = find_table(run, details->query, error);
    if (!table)
        return false;
    if (table->session_id)
        return error_set(error, ERROR_SQL, "a materialized view cannot read a TEMPORARY table");
    if (!view_plan_define(draft, table, &details->columns, run->session->parameters.zone,
                          run->arena, error))
        return false;
    Commit *commit = run_commit_begin(run, error);
    return commit && run_commit_end(run, commit, put_view(run, commit, table, draft, error), error);
}

bool insert_view_is_created_by(const Statement *statement) {
    return statement->form->run == run_create && ((NewView *)statement->details)->is_insert_only;
}

static const ColumnSpec SHOW_COLUMNS[] = {
    {"source_database_name", TYPE_VARCHAR},
    {"source_schema_name", TYPE_VARCHAR},
    {"source_table_name", TYPE_VARCHAR},
    {"owner", TYPE_VARCHAR},
    {"invalid", TYPE_VARCHAR},
    {"invalid_reason", TYPE_VARCHAR},
    {"comment", TYPE_VARCHAR},
    {"text", TYPE_VARCHAR},
    {"refresh_mode", TYPE_VARCHAR},
};

static bool add_row(Run *run, const Object *view, RowSet *rows, Error *error) {
    (void)error;
    const Object *table =
        view->sources.count ? catalog_get_live(run->catalog, view->sources.items[0]) : NULL;
    bool is_plain = dynamic_is_refreshed(view);
    Error cause = {.message = "its table was dropped or replaced"};
    bool is_valid = is_plain ? dynamic_check_view(run, view, &cause) : table != NULL;
    const char *comment = object_property(view, PROPERTY_COMMENT);
    NameScope home = table ? names_inside(run->catalog, table, run->arena) : (NameScope){0};
    row_set_add_string(rows, home.database);
    row_set_add_string(rows, home.schema);
    row_set_add_string(rows, table ? table->name : NULL);
    row_set_add_string(rows, "PUBLIC");
    row_set_add_string(rows, is_valid ? "false" : "true");
    row_set_add_string(rows, is_valid ? NULL : cause.message);
    row_set_add_string(rows, comment ? comment : "");
    row_set_add_string(rows, object_property(view, PROPERTY_TEXT_AS_WRITTEN));
    row_set_add_string(rows, is_plain ? "INCREMENTAL" : "INSERT ONLY");
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return show_emit(run, SHOW_COLUMNS, COUNT_OF(SHOW_COLUMNS), add_row, error);
}

const StatementForm insert_view_forms[] = {
    DDL_FORM("CREATE MATERIALIZED VIEW", OBJECT_MATERIALIZED_VIEW, parse_create, run_create),
    DDL_FORM("ALTER MATERIALIZED VIEW", OBJECT_MATERIALIZED_VIEW, ddl_parse_alter, ddl_run_alter),
    DDL_FORM("DROP MATERIALIZED VIEW", OBJECT_MATERIALIZED_VIEW, ddl_parse_drop, ddl_run_drop),
    {"SHOW MATERIALIZED VIEWS", CLASS_QUERY, show_parse, run_show, OBJECT_MATERIALIZED_VIEW, NULL},
    {0},
};
