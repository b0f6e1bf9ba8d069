/* Other ways to say the same thing, for shapes that DuckDB handles badly when written plainly. */
#include "sink/engine/sql/writing.h"

/* DuckDB's optimizer takes time in the square of an expression's depth. */
enum { LAYER_DEPTH = 24 };

/* The column of the node's input that passes through it as `id`; 0 if none does. */
static ColumnId source_column(const Plan *plan, ColumnId id) {
    for (size_t i = 0; i < plan->columns.count; i++) {
        if (plan->columns.items[i].id != id)
            continue;
        if (plan->kind == PLAN_FILTER || (plan->kind == PLAN_CTE && !plan->correlated))
            return plan->inputs.items[0]->columns.items[i].id;
        if (plan->kind == PLAN_PROJECT && plan->values.items[i]->kind == SCALAR_COLUMN)
            return plan->values.items[i]->column;
    }
    return 0;
}

/* The PLAN_WINDOW whose only value, a ROW_NUMBER, reaches the top of `plan` as that column. */
static const Plan *find_numbering(const Plan *plan, ColumnId id) {
    for (ColumnId source; (source = source_column(plan, id)) != 0; plan = plan->inputs.items[0])
        id = source;
    bool found = plan->kind == PLAN_WINDOW && plan->values.count == 1 &&
                 plan->columns.items[plan->columns.count - 1].id == id &&
                 scalar_calls(plan->values.items[0], "ROW_NUMBER");
    return found ? plan : NULL;
}

static void note_condition(Writer *writer, const Plan *input, const Scalar *condition) {
    for (size_t i = 0; scalar_calls(condition, "AND") && i < condition->args.count; i++)
        note_condition(writer, input, condition->args.items[i]);
    if (!scalar_calls(condition, "=") && !scalar_calls(condition, "<=") &&
        !scalar_calls(condition, "<"))
        return;
    const Scalar *rank = condition->args.items[0];
    const Scalar *bound = condition->args.items[1];
    if (rank->kind != SCALAR_COLUMN || bound->kind != SCALAR_CONSTANT || bound->value.is_null ||
        bound->type.kind != TYPE_NUMBER || bound->type.scale > 0 || bound->value.number < 1 ||
        bound->value.number > INT16_MAX)
        return;
    const Plan *window = find_numbering(input, rank->column);
    if (window)
        writer->rank_limit = (RankLimit){window, (int64_t)bound->value.number};
}

void note_rank_limit(Writer *writer, const Plan *filter) {
    note_condition(writer, filter->inputs.items[0], filter->values.items[0]);
}

RankLimit take_rank_limit(Writer *writer) {
    RankLimit limit = writer->rank_limit;
    writer->rank_limit = (RankLimit){0};
    return limit;
}

/* The rest of a coalesce() that turns NULL into more than any value of the type; NULL if none. */
static const char *beyond_all_values(SqlType type) {
    if (type.kind == TYPE_NUMBER && type.scale == 0)
        return "::HUGEINT, 170141183460469231731687303715884105727";
    bool has_infinity = type.kind == TYPE_DATE || type.kind == TYPE_TIMESTAMP_NTZ ||
                        type.kind == TYPE_TIMESTAMP_LTZ;
    return has_infinity ? ", 'infinity'" : NULL;
}

/* The same order with no NULLS FIRST, if it is one descending key. */
static void emit_ranking(Writer *writer, Buffer *out, const Aggregation *window, Buffer *extras) {
    const SortKey *key = window->order.count == 1 ? &window->order.items[0] : NULL;
    if (!key || !key->descending || !key->nulls_first || key->value->type.kind == TYPE_NULL) {
        emit_over(writer, out, window, extras);
        return;
    }
    emit_over(writer, out, &(Aggregation){.partition = window->partition}, extras);
    const char *largest = beyond_all_values(key->value->type);
    /* Inside a struct, NULL is the largest value, but comparing costs half as much again. */
    put(out, largest ? " ORDER BY coalesce((" : " ORDER BY struct_pack(v := (");
    emit_key(writer, out, key->value, extras);
    buffer_printf(out, ")%s) DESC", largest ? largest : "");
}

/*
 * DuckDB keeps the first rows of each partition without sorting, but only if it sees a filter on
 * the bare row_number(), and no NULLS FIRST.
 */
bool emit_top_ranks(Writer *writer, Buffer *out, const Plan *plan) {
    RankLimit limit = take_rank_limit(writer);
    if (limit.window != plan)
        return false;
    const PlanColumn *column = &plan->columns.items[plan->columns.count - 1];
    unsigned name = ++writer->last_name;
    Buffer extras = {0};
    buffer_printf(out, "SELECT *, CAST(x%u AS ", name);
    layout_write_type(out, column->type);
    buffer_printf(out, ") AS k%u FROM (SELECT *, row_number() OVER (", column->id);
    emit_ranking(writer, out, plan->values.items[0]->aggregation, &extras);
    buffer_printf(out, ") AS x%u", name);
    emit_source(writer, out, plan->inputs.items[0], &extras);
    buffer_printf(out, ") WHERE x%u <= %lld", name, (long long)limit.most);
    return true;
}

/* A first argument is evaluated whatever the others are, so it can safely be evaluated earlier. */
static const Scalar *find_cut(const Scalar *scalar) {
    for (int level = 0; level < LAYER_DEPTH; level++) {
        if (scalar->args.count == 0 || scalar->kind == SCALAR_SQL)
            return NULL;
        scalar = scalar->args.items[0];
    }
    return scalar->args.count > 0 && scalar->type.kind != TYPE_NULL ? scalar : NULL;
}

void emit_layered(Writer *writer, Buffer *out, const Scalar *value, Layers *layers) {
    Cut outer = writer->cut;
    for (size_t level = 0; value; level++) {
        unsigned name = writer->cut.name;
        Cut cut = {find_cut(value), 0};
        cut.name = cut.scalar ? ++writer->last_name : 0;
        writer->cut = cut;
        if (level > layers->count)
            LIST_PUSH(layers, (Buffer){0});
        if (level == 0) {
            emit_scalar(writer, out, value);
        } else {
            put(&layers->items[level - 1], ", ");
            emit_scalar(writer, &layers->items[level - 1], value);
            buffer_printf(&layers->items[level - 1], " AS x%u", name);
        }
        value = cut.scalar;
    }
    writer->cut = outer;
}

void emit_layered_source(Writer *writer, Buffer *out, const Plan *plan, Layers *layers) {
    for (size_t i = 0; i < layers->count; i++) {
        put(out, " FROM (SELECT *");
        put_buffer(out, &layers->items[i]);
    }
    emit_source(writer, out, plan, NULL);
    for (size_t i = 0; i < layers->count; i++)
        put(out, ")");
    free(layers->items);
}
