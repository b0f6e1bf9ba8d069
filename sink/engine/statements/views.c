/*
 * Views. One stores columns only if its CREATE named them, so a `SELECT *` follows a table that
 * gains columns from ingest.
 */
#include "sink/engine/changes/stream.h"
#include "sink/engine/sql/printer.h"
#include "sink/engine/statements/definitions.h"

static const PropertyRule view_rules[] = {{PROPERTY_CHANGE_TRACKING, PROPERTY_FLAG, 0}, {0}};

typedef struct {
    ColumnList columns;
    Settings settings;
    Query *query;
    const char *definition;
} CreateView;

static void parse_columns(Parser *parser, CreateView *create) {
    do {
        Column column = {.name = parse_identifier(parser)};
        ddl_refuse_policies(parser);
        ddl_accept_tags(parser);
        if (parser_accept(parser, "COMMENT"))
            column.comment = parse_string(parser).data;
        ARENA_PUSH(parser->arena, &create->columns, column);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static void parse_create_view(Parser *parser, Statement *statement) {
    CreateView *create = statement->details = ARENA_NEW(parser->arena, CreateView);
    ddl_parse_new_name(parser, statement);
    if (parser_accept(parser, "("))
        parse_columns(parser, create);
    while (parser_accept(parser, "COPY GRANTS") || ddl_accept_tags(parser) ||
           setting_accept(parser, &create->settings)) {
    }
    ddl_refuse_policies(parser);
    parser_expect(parser, "AS");
    Position start = parser_position(parser);
    create->query = parse_query(parser);
    create->definition = parser_copy_since(parser, start);
}

/* It is short for a view of one recursive CTE with the same name. */
static void parse_create_recursive_view(Parser *parser, Statement *statement) {
    parse_create_view(parser, statement);
    CreateView *create = statement->details;
    Buffer sql = {0};
    buffer_append_string(&sql, "WITH RECURSIVE ");
    print_identifier(&sql, name_last(&statement->name));
    for (size_t i = 0; i < create->columns.count; i++) {
        buffer_append_string(&sql, i ? ", " : " (");
        print_identifier(&sql, create->columns.items[i].name);
    }
    buffer_printf(&sql, "%s AS (%s) SELECT * FROM ", create->columns.count ? ")" : "",
                  create->definition);
    print_identifier(&sql, name_last(&statement->name));
    create->definition = buffer_finish(&sql, parser->arena);
    create->query = NULL;
}

static bool name_columns(Run *run, const CreateView *create, const Plan *plan, Object *draft,
                         Error *error) {
    Position position = run->statement->name.position;
    if (create->columns.count && create->columns.count != plan->columns.count)
        return error_at(error, position, "the view names %zu columns, but its query gives %zu",
                        create->columns.count, plan->columns.count);
    for (size_t i = 0; i < plan->columns.count; i++) {
        Column column = create->columns.count ? create->columns.items[i]
                                              : (Column){.name = plan->columns.items[i].name};
        column.type = type_or_varchar(plan->columns.items[i].type);
        if (object_column(draft, column.name))
            return error_at(error, position, "the view has two columns named %s", column.name);
        ARENA_PUSH(run->arena, &draft->columns, column);
    }
    draft->columns.count = create->columns.count;
    return true;
}

static bool run_create_view(Run *run, const Statement *statement, Error *error) {
    const CreateView *create = statement->details;
    Object *draft;
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    draft->definition = create->definition;
    object_set_property(draft, run->arena, PROPERTY_STATEMENT,
                        arena_copy(run->arena, statement->text).data);
    Binder *binder = definition_binder(run, draft, error);
    if (!binder || !settings_apply(run, &create->settings, view_rules, draft, error))
        return false;
    /* The statement's own tree gives errors their place in the user's script. */
    const Plan *plan =
        create->query ? bind_query(binder, create->query) : bind_view(binder, draft, NULL);
    return plan && name_columns(run, create, plan, draft, error) &&
           definition_create(run, binder, draft, error);
}

static void parse_alter_view(Parser *parser, Statement *statement) {
    ddl_parse_name(parser, statement);
    statement->details = ARENA_NEW(parser->arena, CommonAlter);
    if (!parser_accept(parser, "SET SECURE") && !parser_accept(parser, "UNSET SECURE") &&
        !ddl_accept_common_alter(parser, statement->details))
        ddl_refuse_action(parser, statement);
}

static bool edit_view(Run *run, Commit *commit, Object *copy, Error *error) {
    (void)commit;
    return ddl_apply_common_alter(run, run->statement->details, view_rules, copy, error);
}

static bool run_alter_view(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_view, error);
}

const StatementForm view_forms[] = {
    DDL_FORM("CREATE VIEW", OBJECT_VIEW, parse_create_view, run_create_view),
    DDL_FORM("CREATE RECURSIVE VIEW", OBJECT_VIEW, parse_create_recursive_view, run_create_view),
    DDL_FORM("ALTER VIEW", OBJECT_VIEW, parse_alter_view, run_alter_view),
    DDL_FORM("DROP VIEW", OBJECT_VIEW, ddl_parse_drop, ddl_run_drop),
    {0},
};
