#include "sink/engine/catalog/constraints.h"

#include "sink/engine/session/environment.h"
#include "sink/engine/sql/printer.h"
#include "sink/engine/sql/writer.h"

#define PROPERTY_PREFIX "CONSTRAINT "

static const char *const kind_names[] = {"PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"};

const char *constraint_kind_name(ConstraintKind kind) {
    return kind_names[kind];
}

static const char *parse_reference(Parser *parser) {
    parser_expect(parser, "REFERENCES");
    Position start = parser_position(parser);
    parse_name(parser);
    if (parser_at(parser, "("))
        parse_identifier_list(parser);
    return parser_copy_since(parser, start);
}

/* Snowflake accepts these for the sake of other databases' scripts, and acts on none. */
static void skip_key_options(Parser *parser) {
    static const char *const options[] = {
        "ENFORCED",
        "NOT ENFORCED",
        "DEFERRABLE",
        "NOT DEFERRABLE",
        "INITIALLY DEFERRED",
        "INITIALLY IMMEDIATE",
        "ENABLE",
        "DISABLE",
        "VALIDATE",
        "NOVALIDATE",
        "RELY",
        "NORELY",
        "MATCH FULL",
        "MATCH SIMPLE",
        "MATCH PARTIAL",
        "ON DELETE",
        "ON UPDATE",
        "CASCADE",
        "RESTRICT",
        "SET NULL",
        "SET DEFAULT",
        "NO ACTION",
    };
    for (size_t i = 0; i < COUNT_OF(options);)
        i = parser_accept(parser, options[i]) ? 0 : i + 1;
}

static bool accept_kind(Parser *parser, const char *column, ConstraintKind *kind) {
    *kind = CONSTRAINT_FOREIGN_KEY;
    if (column && parser_at(parser, "REFERENCES"))
        return true;
    for (*kind = 0; *kind < COUNT_OF(kind_names); (*kind)++)
        if (parser_accept(parser, kind_names[*kind]))
            return true;
    return false;
}

bool constraint_accept(Parser *parser, const char *column, ConstraintList *constraints) {
    Constraint constraint = {.position = parser_position(parser)};
    if (parser_accept(parser, "CONSTRAINT"))
        constraint.name = parse_identifier(parser);
    if (!accept_kind(parser, column, &constraint.kind)) {
        if (constraint.name)
            parser_fail_expected(parser, "PRIMARY KEY, UNIQUE, FOREIGN KEY or CHECK");
        return false;
    }
    if (constraint.kind == CONSTRAINT_CHECK) {
        parser_expect(parser, "(");
        Position start = parser_position(parser);
        parse_expr(parser);
        constraint.text = parser_copy_since(parser, start);
        parser_expect(parser, ")");
        parser_accept(parser, "ENABLE VALIDATE");
    } else {
        if (column)
            ARENA_PUSH(parser->arena, &constraint.columns, column);
        else
            constraint.columns = parse_identifier_list(parser);
        if (constraint.kind == CONSTRAINT_FOREIGN_KEY)
            constraint.text = parse_reference(parser);
        skip_key_options(parser);
    }
    ARENA_PUSH(parser->arena, constraints, constraint);
    return true;
}

ConstraintList constraints_of(const Object *table, Arena *arena) {
    ConstraintList constraints = {0};
    for (size_t i = 0; i < table->properties.count; i++) {
        const Property *property = &table->properties.items[i];
        if (!text_starts_with(text_of(property->name), PROPERTY_PREFIX))
            continue;
        Parser parser;
        Error impossible;
        parser_start(&parser, (Source){.text = text_of(property->value)}, arena, &impossible);
        if (constraint_accept(&parser, NULL, &constraints))
            constraints.items[constraints.count - 1].name =
                property->name + strlen(PROPERTY_PREFIX);
    }
    return constraints;
}

bool constraint_has_column(const Constraint *constraint, const char *column) {
    for (size_t i = 0; i < constraint->columns.count; i++)
        if (strcmp(constraint->columns.items[i], column) == 0)
            return true;
    return false;
}

static const char *property_name(const char *name, Arena *arena) {
    return arena_printf(arena, PROPERTY_PREFIX "%s", name);
}

const char *constraint_sql(const Constraint *constraint, Arena *arena) {
    Buffer sql = {0};
    buffer_printf(&sql, "%s (%s", kind_names[constraint->kind],
                  constraint->kind == CONSTRAINT_CHECK ? constraint->text : "");
    for (size_t i = 0; i < constraint->columns.count; i++) {
        buffer_append_string(&sql, i ? ", " : "");
        print_identifier(&sql, constraint->columns.items[i]);
    }
    buffer_append_char(&sql, ')');
    if (constraint->kind == CONSTRAINT_FOREIGN_KEY)
        buffer_printf(&sql, " REFERENCES %s", constraint->text);
    return buffer_finish(&sql, arena);
}

static void put(Object *table, const Constraint *constraint, Arena *arena) {
    object_set_property(table, arena, property_name(constraint->name, arena),
                        constraint_sql(constraint, arena));
}

void constraint_remove(Object *table, const char *name, Arena *arena) {
    object_set_property(table, arena, property_name(name, arena), NULL);
}

static const char *unused_name(const Object *table, Arena *arena) {
    for (size_t number = 1;; number++) {
        const char *name = arena_printf(arena, "SYS_CONSTRAINT_%zu", number);
        if (!object_property(table, property_name(name, arena)))
            return name;
    }
}

bool constraint_add(Object *table, Constraint constraint, Arena *arena, Error *error) {
    if (!constraint.name)
        constraint.name = unused_name(table, arena);
    ConstraintList others = constraints_of(table, arena);
    for (size_t i = 0; i < others.count; i++) {
        if (strcmp(others.items[i].name, constraint.name) == 0)
            return error_at(error, constraint.position, "%s already has a constraint %s",
                            table->name, constraint.name);
        if (constraint.kind == CONSTRAINT_PRIMARY_KEY && others.items[i].kind == constraint.kind)
            return error_at(error, constraint.position, "%s already has a primary key",
                            table->name);
    }
    for (size_t i = 0; i < constraint.columns.count; i++)
        if (!names_require_column(table, constraint.columns.items[i], constraint.position, error))
            return false;
    put(table, &constraint, arena);
    return true;
}

void constraints_rename_column(Object *table, const char *from, const char *to, Arena *arena) {
    ConstraintList constraints = constraints_of(table, arena);
    for (size_t i = 0; i < constraints.count; i++) {
        Constraint *key = &constraints.items[i];
        if (!constraint_has_column(key, from))
            continue;
        for (size_t j = 0; to && j < key->columns.count; j++)
            if (strcmp(key->columns.items[j], from) == 0)
                key->columns.items[j] = to;
        if (to)
            put(table, key, arena);
        else
            constraint_remove(table, key->name, arena);
    }
}

/* The rows for which the condition is false; NULL counts as met. */
static const Plan *bind_violations(Binder *binder, const Plan *rows, const Constraint *check) {
    Parser parser;
    Source source = {.text = text_of(check->text),
                     .label = arena_printf(binder->arena, "CHECK constraint %s", check->name)};
    parser_start(&parser, source, binder->arena, binder->error);
    Expr *violated = expr_operator(binder->arena, "NOT", parse_expr(&parser), NULL);
    const Scalar *condition =
        parser_finish(&parser) ? bind_expr(binder, violated, rows, binder->within->name) : NULL;
    if (!condition)
        return NULL;
    if (condition->traits & (TRAITS_NOT_DETERMINISTIC | TRAIT_SUBQUERY | TRAIT_USER_FUNCTION)) {
        error_format(binder->error, ERROR_SQL,
                     "CHECK (%s) is not supported: a condition may use only its own row and "
                     "deterministic built-in functions",
                     check->text);
        return NULL;
    }
    return plan_filter(binder, rows, condition);
}

static bool check_one(Connection *connection, Binder *binder, const Constraint *check,
                      const char *rows) {
    Plan *scan = plan_scan(binder, binder->within, (Scan){.kind = SCAN_LIVE});
    scan->sql = rows;
    const Plan *violations = bind_violations(binder, scan, check);
    if (!violations || !rows)
        return violations != NULL;
    Buffer sql = {0};
    buffer_append_string(&sql, "SELECT count(*) FROM (");
    write_plan(&sql, binder, violations, NULL);
    buffer_append_char(&sql, ')');
    int64_t count = 0;
    return store_query_number(connection, buffer_finish(&sql, binder->arena), &count,
                              binder->error) &&
           (count == 0 ||
            error_set(binder->error, ERROR_DATA, "a row of %s violates CHECK constraint %s: %s",
                      binder->within->name, check->name, check->text));
}

bool constraints_check(Connection *connection, const Catalog *catalog, const Object *table,
                       const char *rows, Error *error) {
    Arena arena = {0};
    ConstraintList constraints = constraints_of(table, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < constraints.count; i++)
        if (constraints.items[i].kind == CONSTRAINT_CHECK)
            ok = check_one(connection, environment_stored_binder(catalog, table, 0, &arena, error),
                           &constraints.items[i], rows);
    arena_free(&arena);
    return ok;
}

bool constraints_check_written(Commit *commit, const Object *table, Error *error) {
    Buffer rows = {0};
    layout_write_scan(&rows, table, (Scan){.kind = SCAN_WRITTEN, .to = commit_version(commit)});
    bool ok = constraints_check(commit_connection(commit), commit_catalog(commit), table,
                                buffer_string(&rows), error);
    buffer_free(&rows);
    return ok;
}
