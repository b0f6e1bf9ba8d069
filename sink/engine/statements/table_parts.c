#include "sink/engine/statements/table_parts.h"

#include "sink/engine/changes/stream.h"
#include "sink/engine/session/defaults.h"
#include "sink/engine/session/time_travel.h"
#include "sink/engine/sql/writer.h"
#include "sink/engine/upkeep/expiry.h"

const PropertyRule table_rules[] = {
    {PROPERTY_RETENTION_DAYS, PROPERTY_COUNT, RETENTION_MAX_DAYS},
    {PROPERTY_EXTENSION_DAYS, PROPERTY_COUNT, RETENTION_MAX_DAYS},
    {PROPERTY_CHANGE_TRACKING, PROPERTY_FLAG, 0},
    {PROPERTY_SCHEMA_EVOLUTION, PROPERTY_FLAG, 0},
    {PROPERTY_ROW_EXPIRY, PROPERTY_DURATION, 0},
    {"ERROR_LOGGING", PROPERTY_IGNORED, 0}, /* rejected rows are always kept, as dead letters */
    {0},
};

static void parse_identity(Parser *parser, Column *column) {
    Position position = parser_position(parser);
    column->identity_start = column->identity_step = 1;
    if (parser_accept(parser, "(")) {
        column->identity_start = parse_integer(parser);
        parser_expect(parser, ",");
        column->identity_step = parse_integer(parser);
        parser_expect(parser, ")");
    }
    while (ddl_accept_counting(parser, &column->identity_start, &column->identity_step)) {
    }
    if (column->identity_step == 0)
        parser_fail(parser, position, "the increment cannot be 0");
    if (column->type.kind != TYPE_NUMBER && column->type.kind != TYPE_FLOAT)
        parser_fail(parser, position, "AUTOINCREMENT needs a numeric column");
}

static bool accept_option(Parser *parser, Column *column, ConstraintList *constraints) {
    static const char *const refused[][2] = {
        {"COLLATE", "COLLATE"},
        {"AS", "a virtual column"},
        {"GENERATED", "GENERATED"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (parser_at(parser, refused[i][0]))
            parser_refuse(parser, refused[i][1]);
    ddl_refuse_policies(parser);
    if (ddl_accept_tags(parser))
        return true;
    if (parser_accept(parser, "NOT NULL"))
        column->not_null = true;
    else if (parser_accept(parser, "DEFAULT"))
        column->default_sql = parse_expr_as_written(parser);
    else if (parser_accept(parser, "AUTOINCREMENT") || parser_accept(parser, "IDENTITY"))
        parse_identity(parser, column);
    else if (parser_accept(parser, "COMMENT"))
        column->comment = parse_string(parser).data;
    else
        return parser_accept(parser, "NULL") ||
               constraint_accept(parser, column->name, constraints);
    return true;
}

ColumnDefinition table_parse_column(Parser *parser, ConstraintList *constraints) {
    ColumnDefinition definition = {.position = parser_position(parser)};
    Column *column = &definition.column;
    column->name = parse_identifier(parser);
    if (!parser_at(parser, ",") && !parser_at(parser, ")"))
        column->type = parse_type(parser);
    while (accept_option(parser, column, constraints)) {
    }
    if (column->default_sql && column->identity_step)
        parser_fail(parser, definition.position, "%s cannot have both DEFAULT and AUTOINCREMENT",
                    column->name);
    return definition;
}

bool table_accept_clustering(Parser *parser) {
    if (!parser_accept(parser, "CLUSTER BY"))
        return false;
    parser_accept(parser, "LINEAR");
    parser_skip_parentheses(parser);
    return true;
}

void table_notice_clustering(Run *run) {
    run_notice(run, "clustering and search optimization have no effect in Penstock");
}

bool table_check_default(Run *run, const Object *table, const Column *column, Error *error) {
    if (!column->default_sql)
        return true;
    Binder *binder =
        environment_stored_binder(run->catalog, table, run->started_at, run->arena, error);
    const Scalar *value = defaults_bind(binder, table, column);
    if (!value)
        return false;
    if (value->traits & TRAIT_SUBQUERY)
        return error_set(error, ERROR_SQL, "the default of %s cannot hold a subquery",
                         column->name);
    if (value->traits & TRAIT_VOLATILE)
        return true;
    Buffer sql = {0};
    buffer_append_string(&sql, "SELECT ");
    write_scalar(&sql, binder, value);
    return store_execute(run->session->connection, buffer_finish(&sql, run->arena), NULL, error) ||
           error_wrap(error, "the default of %s does not fit it: ", column->name);
}

bool table_add_column(Run *run, Object *table, const ColumnDefinition *definition, Error *error) {
    const Column *column = &definition->column;
    if (column->type.kind == TYPE_NULL)
        return error_at(error, definition->position, "column %s needs a type", column->name);
    if (object_column(table, column->name))
        return error_at(error, definition->position, "%s already has a column %s", table->name,
                        column->name);
    if (table->columns.count == TABLE_MAX_COLUMNS)
        return error_at(error, definition->position, "%s would pass the limit of %d columns",
                        table->name, TABLE_MAX_COLUMNS);
    ARENA_PUSH(run->arena, &table->columns, *column);
    return table_check_default(run, table, column, error);
}

bool table_add_constraints(Run *run, Object *table, const ConstraintList *constraints,
                           Error *error) {
    for (size_t i = 0; i < constraints->count; i++)
        if (!constraint_add(table, constraints->items[i], run->arena, error))
            return false;
    return constraints_check(NULL, run->catalog, table, NULL, error);
}
