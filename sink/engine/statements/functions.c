/* Functions written in SQL. Their statements name an overload by its signature. */
#include "sink/engine/catalog/user_functions.h"
#include "sink/engine/statements/definitions.h"
#include "sink/engine/statements/table_parts.h"

/* Stands for the function while its body is checked. No user can spell it. */
#define TRIAL_NAME ""

typedef struct {
    UserFunction function;
    const char *returns;
    Settings settings;
} CreateFunction;

static void parse_parameters(Parser *parser, UserFunction *function) {
    parser_expect(parser, "(");
    if (parser_accept(parser, ")"))
        return;
    do {
        Position position = parser_position(parser);
        Field parameter = {.name = parse_identifier(parser)};
        parameter.type = parse_type(parser);
        if (parser_accept(parser, "DEFAULT"))
            ARENA_PUSH(parser->arena, &function->defaults, parse_expr_as_written(parser));
        else if (function->defaults.count > 0)
            parser_fail(parser, position,
                        "parameter %s needs a DEFAULT, since one before it has one",
                        parameter.name);
        for (size_t i = 0; i < function->parameters.count; i++)
            if (strcmp(function->parameters.items[i].name, parameter.name) == 0)
                parser_fail(parser, position, "parameter %s is named twice", parameter.name);
        ARENA_PUSH(parser->arena, &function->parameters, parameter);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static bool accept_option(Parser *parser, CreateFunction *create) {
    static const char *const hints[] = {
        "LANGUAGE SQL",        "NOT NULL", "NULL", "VOLATILE", "IMMUTABLE", "MEMOIZABLE",
        "CALLED ON NULL INPUT"};
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (parser_accept(parser, hints[i]))
            return true;
    if (parser_at(parser, "LANGUAGE"))
        parser_refuse(parser,
                      arena_printf(parser->arena, "LANGUAGE %s",
                                   lexer_token_value(parser_peek(parser, 1), parser->arena).data));
    if (parser_at(parser, "STRICT") || parser_at(parser, "RETURNS NULL"))
        parser_refuse(parser, "RETURNS NULL ON NULL INPUT");
    return setting_accept(parser, &create->settings);
}

static void parse_create_function(Parser *parser, Statement *statement) {
    CreateFunction *create = statement->details = ARENA_NEW(parser->arena, CreateFunction);
    ddl_parse_new_name(parser, statement);
    parse_parameters(parser, &create->function);
    user_function_sign(&statement->name, &create->function, parser->arena);
    parser_accept(parser, "COPY GRANTS");
    parser_expect(parser, "RETURNS");
    Position start = parser_position(parser);
    user_function_parse_result(parser, &create->function);
    create->returns = parser_copy_since(parser, start);
    while (accept_option(parser, create)) {
    }
    parser_expect(parser, "AS");
    create->function.body = parse_string(parser).data;
}

static bool choose_on_trial(Binder *binder, const CallRequest *request,
                            const UserFunction **function, Nearest *nearest) {
    NameScope scope = environment_scope(binder);
    if (strcmp(name_last(&request->name), TRIAL_NAME) != 0)
        return user_function_choose(&scope, request, function, nearest, binder->error);
    *function = user_function_read(binder->within, binder->arena, binder->error);
    return *function != NULL;
}

/* Binds a call of the new function with NULLs, and with its DEFAULTs. */
static bool try_body(Binder *binder, const UserFunction *function) {
    Arena *arena = binder->arena;
    Position nowhere = {0};
    Expr *call = expr_call(arena, nowhere, TRIAL_NAME);
    for (size_t i = 0; i < function->parameters.count - function->defaults.count; i++)
        expr_add(arena, call,
                 expr_literal(arena, nowhere, function->parameters.items[i].type,
                              (Value){.is_null = true}));
    binder->environment.user_function = choose_on_trial;
    if (function->columns.count == 0)
        return bind_expr(binder, call, NULL, NULL) != NULL;
    Query query = {.kind = QUERY_SELECT};
    query.select.from = &(TableRef){.kind = FROM_FUNCTION, .call = call};
    ARENA_PUSH(arena, &query.select.items,
               (SelectItem){.expr = expr_new(arena, EXPR_STAR, nowhere)});
    return bind_query(binder, &query) != NULL;
}

static bool run_create_function(Run *run, const Statement *statement, Error *error) {
    const CreateFunction *create = statement->details;
    Object *draft;
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    const char *name = user_function_name(draft, run->arena);
    if (function_find(name))
        run_notice(run, "%s is also a built-in function; call yours with its schema in front",
                   name);
    draft->definition = create->function.body;
    user_function_store(&create->function, create->returns, draft, run->arena);
    Binder *binder = definition_binder(run, draft, error);
    return binder && settings_apply(run, &create->settings, NULL, draft, error) &&
           try_body(binder, &create->function) && definition_create(run, binder, draft, error);
}

static void parse_drop_function(Parser *parser, Statement *statement) {
    ddl_parse_name(parser, statement);
    UserFunction function = user_function_parse_types(parser);
    user_function_sign(&statement->name, &function, parser->arena);
}

static void parse_alter_function(Parser *parser, Statement *statement) {
    CommonAlter *alter = statement->details = ARENA_NEW(parser->arena, CommonAlter);
    ddl_parse_name(parser, statement);
    UserFunction function = user_function_parse_types(parser);
    user_function_sign(&statement->name, &function, parser->arena);
    if (!ddl_accept_common_alter(parser, alter))
        ddl_refuse_action(parser, statement);
    if (alter->new_name.count)
        user_function_sign(&alter->new_name, &function, parser->arena);
}

const StatementForm function_forms[] = {
    DDL_FORM("CREATE FUNCTION", OBJECT_FUNCTION, parse_create_function, run_create_function),
    DDL_FORM("ALTER FUNCTION", OBJECT_FUNCTION, parse_alter_function, ddl_run_alter),
    DDL_FORM("ALTER PROCEDURE", OBJECT_PROCEDURE, parse_alter_function, ddl_run_alter),
    DDL_FORM("DROP PROCEDURE", OBJECT_PROCEDURE, parse_drop_function, ddl_run_drop),
    DDL_FORM("DROP FUNCTION", OBJECT_FUNCTION, parse_drop_function, ddl_run_drop),
    {0},
};
