#include "sink/engine/statements/alter_table.h"

static Step column_step(Parser *parser, StepKind kind) {
    Step step = {.kind = kind, .definition.position = parser_position(parser)};
    step.definition.column.name = parse_identifier(parser);
    return step;
}

static void parse_add(Parser *parser, AlterTable *alter) {
    bool in_parentheses = parser_accept(parser, "(") || parser_accept(parser, "COLUMN (");
    do {
        if (constraint_accept(parser, NULL, &alter->constraints))
            continue;
        parser_accept(parser, "COLUMN");
        Step step = {.kind = STEP_ADD_COLUMN,
                     .is_optional = parser_accept(parser, "IF NOT EXISTS")};
        step.definition = table_parse_column(parser, &step.constraints);
        ARENA_PUSH(parser->arena, &alter->steps, step);
    } while (parser_accept(parser, ","));
    if (in_parentheses)
        parser_expect(parser, ")");
}

/* CONSTRAINT name, PRIMARY KEY, UNIQUE (...) or FOREIGN KEY (...) */
static bool accept_constraint_step(Parser *parser, Step *step) {
    Constraint constraint = {.position = parser_position(parser)};
    if (parser_accept(parser, "CONSTRAINT")) {
        constraint.name = parse_identifier(parser);
    } else if (parser_at(parser, "UNIQUE") || parser_at(parser, "FOREIGN KEY")) {
        constraint.kind = parser_at(parser, "UNIQUE") ? CONSTRAINT_UNIQUE : CONSTRAINT_FOREIGN_KEY;
        parser_accept(parser, constraint_kind_name(constraint.kind));
        constraint.columns = parse_identifier_list(parser);
    } else if (!parser_accept(parser, "PRIMARY KEY")) {
        return false;
    }
    ARENA_PUSH(parser->arena, &step->constraints, constraint);
    return true;
}

static void parse_drop(Parser *parser, AlterTable *alter) {
    Step step = {.kind = STEP_DROP_CONSTRAINT};
    if (accept_constraint_step(parser, &step)) {
        if (!parser_accept(parser, "CASCADE"))
            parser_accept(parser, "RESTRICT");
        ARENA_PUSH(parser->arena, &alter->steps, step);
        return;
    }
    parser_accept(parser, "COLUMN");
    bool is_optional = parser_accept(parser, "IF EXISTS");
    do {
        parser_accept(parser, "COLUMN");
        step = column_step(parser, STEP_DROP_COLUMN);
        step.is_optional = is_optional;
        ARENA_PUSH(parser->arena, &alter->steps, step);
    } while (parser_accept(parser, ","));
}

static void parse_rename(Parser *parser, AlterTable *alter) {
    Step step = {.kind = STEP_RENAME_CONSTRAINT};
    if (!parser_at(parser, "CONSTRAINT") || !accept_constraint_step(parser, &step)) {
        parser_accept(parser, "COLUMN");
        step = column_step(parser, STEP_RENAME_COLUMN);
    }
    parser_expect(parser, "TO");
    step.new_name = parse_identifier(parser);
    ARENA_PUSH(parser->arena, &alter->steps, step);
}

static void parse_column_change(Parser *parser, const Statement *statement, Step *step) {
    Column *column = &step->definition.column;
    if (parser_accept(parser, "SET NOT NULL") || parser_accept(parser, "NOT NULL")) {
        step->kind = STEP_SET_NOT_NULL;
        column->not_null = true;
    } else if (parser_accept(parser, "DROP NOT NULL")) {
        step->kind = STEP_SET_NOT_NULL;
    } else if (parser_accept(parser, "SET DEFAULT")) {
        step->kind = STEP_SET_DEFAULT;
        column->default_sql = parse_expr_as_written(parser);
    } else if (parser_accept(parser, "DROP DEFAULT")) {
        step->kind = STEP_SET_DEFAULT;
    } else if (parser_accept(parser, "COMMENT")) {
        step->kind = STEP_SET_COMMENT;
        column->comment = parse_string(parser).data;
    } else if (parser_accept(parser, "UNSET COMMENT")) {
        step->kind = STEP_SET_COMMENT;
    } else {
        if (!parser_accept(parser, "SET DATA TYPE") && !parser_accept(parser, "TYPE") &&
            (parser_at(parser, "SET") || parser_at(parser, "UNSET")))
            ddl_refuse_action(parser, statement);
        column->type = parse_type(parser);
    }
}

static void parse_modify(Parser *parser, const Statement *statement, AlterTable *alter) {
    bool in_parentheses = parser_accept(parser, "(");
    do {
        parser_accept(parser, "COLUMN");
        Step step = column_step(parser, STEP_SET_TYPE);
        if (ddl_accept_tag_change(parser))
            continue;
        parse_column_change(parser, statement, &step);
        ARENA_PUSH(parser->arena, &alter->steps, step);
    } while (parser_accept(parser, ","));
    if (in_parentheses)
        parser_expect(parser, ")");
}

static bool accept_tuning(Parser *parser) {
    static const char *const actions[] = {
        "DROP CLUSTERING KEY",     "RECLUSTER",
        "SUSPEND RECLUSTER",       "RESUME RECLUSTER",
        "ADD SEARCH OPTIMIZATION", "DROP SEARCH OPTIMIZATION",
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (!parser_accept(parser, actions[i]))
            continue;
        while (!parser_at_end(parser))
            parser_take(parser);
        return true;
    }
    return table_accept_clustering(parser);
}

void alter_table_parse(Parser *parser, Statement *statement) {
    AlterTable *alter = statement->details = ARENA_NEW(parser->arena, AlterTable);
    ddl_parse_name(parser, statement);
    if (parser_at(parser, "ADD ROW") || parser_at(parser, "DROP ROW") ||
        parser_at(parser, "DROP ALL"))
        parser_refuse(parser, "ROW ACCESS POLICY");
    alter->has_no_effect = accept_tuning(parser);
    if (alter->has_no_effect || ddl_accept_common_alter(parser, &alter->common))
        return;
    if (parser_accept(parser, "SWAP WITH"))
        alter->swap_with = parse_name(parser);
    else if (parser_accept(parser, "ADD"))
        parse_add(parser, alter);
    else if (parser_accept(parser, "DROP"))
        parse_drop(parser, alter);
    else if (parser_accept(parser, "RENAME"))
        parse_rename(parser, alter);
    else if (parser_accept(parser, "ALTER") || parser_accept(parser, "MODIFY"))
        parse_modify(parser, statement, alter);
    else
        ddl_refuse_action(parser, statement);
}
