#include "sink/engine/statements/dml.h"

#include "sink/engine/catalog/constraints.h"
#include "sink/engine/monitor/footprint.h"
#include "sink/engine/session/defaults.h"
#include "sink/engine/session/overlay.h"
#include "sink/engine/sql/writer.h"
#include "sink/engine/statements/ddl.h"

#include <inttypes.h>

bool dml_open(Run *run, const QualifiedName *name, Target *target, Error *error) {
    target->run = run;
    if (!target->binder)
        target->binder = environment_binder(run, error);
    if (!target->binder)
        return false;
    NameScope scope = run_scope(run);
    target->table =
        run->stand_in ? run->stand_in->self : names_require_kind(&scope, name, OBJECT_TABLE, error);
    if (target->table)
        recording_note_target(run, target->table);
    return target->table && ddl_check_writable(run, target->table, name->position, error);
}

static const char *stage_query(Binder *binder, const char *query, int64_t *count) {
    Run *run = environment_run(binder);
    const char *table = run_scratch_table(run);
    const char *sql = arena_printf(run->arena, "CREATE TEMP TABLE %s AS %s", table, query);
    return store_execute(run->session->connection, sql, count, binder->error) ? table : NULL;
}

const char *dml_stage(Binder *binder, const Plan *plan, const char *const *names, int64_t *count) {
    Buffer sql = {0};
    write_plan(&sql, binder, plan, names);
    return stage_query(binder, buffer_finish(&sql, binder->arena), count);
}

const Plan *dml_freeze(Binder *binder, const Plan *plan) {
    const char *staged = dml_stage(binder, plan, NULL, NULL);
    if (!staged)
        return NULL;
    Plan *frozen = plan_sql(binder, arena_printf(binder->arena, "SELECT * FROM %s", staged));
    for (size_t i = 0; i < plan->columns.count; i++)
        plan_add_column(binder, frozen, plan->columns.items[i].name, plan->columns.items[i].type);
    return frozen;
}

void dml_add_count(RowSet *result, const char *name, int64_t count) {
    for (size_t i = 0; i < result->columns.count; i++) {
        if (strcmp(result->columns.items[i].name, name) == 0) {
            result->cells.items[i].number += count;
            return;
        }
    }
    row_set_add_column(result, name, type_number(19, 0));
    row_set_add_number(result, count);
}

bool dml_find_columns(const Target *target, const NameList *names, Position position,
                      TargetColumns *columns) {
    const Object *table = target->table;
    Error *error = target->binder->error;
    *columns = (TargetColumns){0};
    for (size_t i = 0; names->count == 0 && i < table->columns.count; i++)
        ARENA_PUSH(target->run->arena, columns, &table->columns.items[i]);
    for (size_t i = 0; i < names->count; i++) {
        const Column *column = names_require_column(table, names->items[i], position, error);
        if (!column)
            return false;
        for (size_t j = 0; j < i; j++)
            if (columns->items[j] == column)
                return error_at(error, position, "column %s is named twice", column->name);
        ARENA_PUSH(target->run->arena, columns, column);
    }
    return true;
}

Expr *dml_resolve_default(const Target *target, const Column *column, Expr *value) {
    if (value->kind != EXPR_DEFAULT)
        return value;
    const Scalar *fallback = defaults_bind(target->binder, target->table, column);
    return fallback ? environment_embed(target->binder, fallback) : NULL;
}

const Scalar *dml_cast(Binder *binder, const Scalar *value, const Column *column) {
    if (cast_check(value->type, column->type, CAST_IMPLICIT, binder->error))
        return scalar_cast(binder, value, column->type, CAST_IMPLICIT);
    error_prepend(binder->error, "column %s: ", column->name);
    source_locate(binder->error, value->position);
    return NULL;
}

/* `leading` names, and then the physical name of each column. */
static const char *const *physical_names(const Target *target, const char *const *leading,
                                         size_t leading_count) {
    const Object *table = target->table;
    Arena *arena = target->run->arena;
    const char **names = ARENA_ARRAY(arena, const char *, leading_count + table->columns.count);
    for (size_t i = 0; i < leading_count; i++)
        names[i] = leading[i];
    for (size_t i = 0; i < table->columns.count; i++)
        names[leading_count + i] = arena_printf(arena, "c%" PRId64, table->columns.items[i].id);
    return names;
}

/* The commit would refuse a NULL too, but in a transaction that is too late to fail only this. */
static bool write_checked(const Target *target, const char *retire, const char *add) {
    Run *run = target->run;
    Connection *connection = run->session->connection;
    Error *error = target->binder->error;
    if (add) {
        const char *rows = arena_printf(run->arena, "(%s)", add);
        if ((run->session->transaction.is_open &&
             !store_check_not_null(connection, target->table, rows, error)) ||
            !constraints_check(connection, run->catalog, target->table, rows, error))
            return false;
    }
    return overlay_write(run, target->table, retire, add, error);
}

bool dml_insert(const Target *target, const TargetColumns *columns, const Plan *plan,
                int64_t *count) {
    Binder *binder = target->binder;
    const Object *table = target->table;
    const Scalar **values = ARENA_ARRAY(binder->arena, const Scalar *, table->columns.count);
    for (size_t i = 0; i < columns->count; i++)
        values[columns->items[i] - table->columns.items] =
            scalar_column(binder, &plan->columns.items[i]);
    Plan *rows = plan_project(binder, plan);
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        const Scalar *value = values[i] ? values[i] : defaults_bind(binder, table, column);
        if (!value)
            return false;
        plan_add_value(binder, rows, column->name, value);
    }
    const char *staged = dml_stage(binder, rows, physical_names(target, NULL, 0), count);
    if (!staged || *count == 0)
        return staged != NULL;
    return write_checked(
        target, NULL,
        arena_printf(binder->arena, "SELECT NULL::BIGINT AS row_id, * FROM %s", staged));
}

bool dml_delete_all(const Target *target) {
    Binder *binder = target->binder;
    if (!run_lock(target->run, target->table, binder->error))
        return false;
    Plan *scan = plan_scan(binder, target->table, (Scan){.kind = SCAN_LIVE});
    if (!overlay_read(target->run, target->table, &scan->sql, binder->error))
        return false;
    Plan *plan = plan_project(binder, scan);
    plan_keep_column(binder, plan, plan_row_id(scan));
    plan_add_value(binder, plan, "ACTION", scalar_integer(binder, ACTION_DELETE));
    ChangeCounts counts;
    return dml_change(target, plan, REPEATS_IMPOSSIBLE, NULL, &counts);
}

Expr **dml_match_assignments(const Target *target, const Assignments *assignments) {
    const Object *table = target->table;
    Error *error = target->binder->error;
    Expr **values = ARENA_ARRAY(target->run->arena, Expr *, table->columns.count);
    for (size_t i = 0; i < assignments->count; i++) {
        const Assignment *assignment = &assignments->items[i];
        const Column *column =
            names_require_column(table, assignment->column, assignment->position, error);
        if (!column)
            return NULL;
        Expr **value = &values[column - table->columns.items];
        if (*value) {
            source_format_error(error, assignment->position, NULL, "column %s is named twice",
                                column->name);
            return NULL;
        }
        *value = dml_resolve_default(target, column, assignment->value);
        if (!*value)
            return NULL;
    }
    return values;
}

static bool query_number(const Target *target, const char *sql, int64_t *number) {
    return store_query_number(target->run->session->connection, sql, number, target->binder->error);
}

/* Leaves one change for each row. */
static const char *settle_repeats(const Target *target, const char *staged, Repeats repeats,
                                  const char *parameter, ChangeCounts *counts) {
    Arena *arena = target->run->arena;
    const char *repeated = arena_printf(arena,
                                        "FROM (SELECT min(action) AS weakest FROM %s WHERE id IS "
                                        "NOT NULL GROUP BY id HAVING count(*) > 1)",
                                        staged);
    if (!query_number(target, arena_printf(arena, "SELECT count(*) %s", repeated),
                      &counts->repeated))
        return NULL;
    if (counts->repeated == 0)
        return staged;
    int64_t weakest = ACTION_DELETE;
    if (repeats == REPEATS_REFUSED &&
        !query_number(target, arena_printf(arena, "SELECT min(weakest)::BIGINT %s", repeated),
                      &weakest))
        return NULL;
    if (weakest != ACTION_DELETE) {
        error_format(target->binder->error, ERROR_DATA,
                     "Duplicate row detected during DML action: more than one source row would "
                     "change the same row of %s; make the source unique, or set %s = FALSE",
                     target->table->name, parameter);
        return NULL;
    }
    return stage_query(target->binder,
                       arena_printf(arena,
                                    "FROM %s QUALIFY id IS NULL OR row_number() OVER (PARTITION BY "
                                    "id ORDER BY action DESC) = 1",
                                    staged),
                       NULL);
}

static bool count_actions(const Target *target, const char *staged, ChangeCounts *counts) {
    static const SqlType types[] = {{.kind = TYPE_NUMBER, .precision = NUMBER_MAX_PRECISION},
                                    {.kind = TYPE_NUMBER, .precision = NUMBER_MAX_PRECISION}};
    Error *error = target->binder->error;
    const char *sql = arena_printf(target->run->arena,
                                   "SELECT action::BIGINT, count(*) FROM %s GROUP BY 1", staged);
    Cursor *cursor =
        store_query(target->run->session->connection, sql, types, COUNT_OF(types), error);
    const Value *row = NULL;
    bool ok = cursor && cursor_next(cursor, &row, error);
    for (; ok && row; ok = cursor_next(cursor, &row, error))
        counts->of[(size_t)row[0].number] = (int64_t)row[1].number;
    cursor_close(cursor);
    return ok;
}

bool dml_change(const Target *target, const Plan *plan, Repeats repeats, const char *parameter,
                ChangeCounts *counts) {
    static const char *const leading[] = {"id", "action"};
    *counts = (ChangeCounts){0};
    const char *staged =
        dml_stage(target->binder, plan, physical_names(target, leading, COUNT_OF(leading)), NULL);
    if (staged && repeats != REPEATS_IMPOSSIBLE)
        staged = settle_repeats(target, staged, repeats, parameter, counts);
    if (!staged || !count_actions(target, staged, counts))
        return false;
    Arena *arena = target->run->arena;
    const char *retire = NULL;
    const char *add = NULL;
    if (counts->of[ACTION_UPDATE] + counts->of[ACTION_DELETE] > 0)
        retire = arena_printf(arena, "SELECT id::BIGINT AS row_id FROM %s WHERE action <> %d",
                              staged, ACTION_INSERT);
    if (counts->of[ACTION_UPDATE] + counts->of[ACTION_INSERT] > 0)
        add = arena_printf(
            arena, "SELECT id::BIGINT AS row_id, * EXCLUDE (id, action) FROM %s WHERE action <> %d",
            staged, ACTION_DELETE);
    return write_checked(target, retire, add);
}
