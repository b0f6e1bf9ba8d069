/* The clauses that DML shares, and the pieces of syntax from which it builds its queries. */
#include "sink/engine/statements/dml.h"

/* One outside any subquery, which would turn the statement's own query into a grouping. */
static const Expr *find_aggregate(const Expr *expr) {
    const Function *function =
        expr->kind == EXPR_CALL ? function_find(name_last(&expr->name)) : NULL;
    if (function && function_kind(function) == FUNCTION_AGGREGATE &&
        !(expr->call && expr->call->over))
        return expr;
    const Expr *found = NULL;
    for (size_t i = 0; !found && i < expr->args.count; i++)
        found = expr->args.items[i] ? find_aggregate(expr->args.items[i]) : NULL;
    return found;
}

static Expr *parse_value(Parser *parser) {
    Position position = parser_position(parser);
    if (parser_accept(parser, "DEFAULT"))
        return expr_new(parser->arena, EXPR_DEFAULT, position);
    Expr *value = parse_expr(parser);
    const Expr *aggregate = parser->failed ? NULL : find_aggregate(value);
    if (aggregate)
        parser_fail(parser, aggregate->position,
                    "an aggregate function is allowed here only inside a subquery");
    return value;
}

ExprList dml_parse_values(Parser *parser) {
    ExprList values = {0};
    parser_expect(parser, "(");
    do {
        Expr *value = parse_value(parser);
        ARENA_PUSH(parser->arena, &values, value);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return values;
}

Assignments dml_parse_assignments(Parser *parser, const TableRef *target) {
    const char *table = name_last(&target->name);
    Assignments assignments = {0};
    parser_expect(parser, "SET");
    do {
        QualifiedName name = parse_name(parser);
        Assignment assignment = {name_last(&name), name.position, NULL};
        const char *qualifier = name.count > 1 ? name.parts[name.count - 2] : table;
        if (strcmp(qualifier, table) != 0 &&
            (!target->alias || strcmp(qualifier, target->alias) != 0))
            parser_fail(parser, name.position, "only columns of %s can be set, not those of %s",
                        table, qualifier);
        parser_expect(parser, "=");
        assignment.value = parse_value(parser);
        ARENA_PUSH(parser->arena, &assignments, assignment);
    } while (parser_accept(parser, ","));
    return assignments;
}

TableRef *dml_parse_target(Parser *parser, Statement *statement) {
    TableRef *table = ARENA_NEW(parser->arena, TableRef);
    table->kind = FROM_NAME;
    table->position = parser_position(parser);
    table->name = statement->name = parse_name(parser);
    table->alias = parse_alias(parser);
    return table;
}

static Expr *name_target(Arena *arena, ExprKind kind, const TableRef *table) {
    Expr *expr = expr_new(arena, kind, table->position);
    expr->name = table->alias ? (QualifiedName){{table->alias}, 1, table->position} : table->name;
    return expr;
}

Expr *dml_target_column(Arena *arena, const TableRef *table, const char *column) {
    Expr *expr = name_target(arena, EXPR_NAME, table);
    expr->name.parts[expr->name.count++] = column;
    return expr;
}

Expr *dml_target_row_id(Arena *arena, const TableRef *table) {
    return name_target(arena, EXPR_ROW_ID, table);
}

void dml_select(Arena *arena, Query *query, Expr *value) {
    ARENA_PUSH(arena, &query->select.items, (SelectItem){value, NULL, text_of("?")});
}
