#include "sink/engine/changes/conditions.h"

size_t column_position(const PlanColumnList *columns, ColumnId id) {
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].id == id)
            return i;
    return SIZE_MAX;
}

void condition_split(Binder *binder, const Scalar *condition, ScalarList *conjuncts) {
    if (condition && !scalar_calls(condition, "AND")) {
        ARENA_PUSH(binder->arena, conjuncts, condition);
        return;
    }
    for (size_t i = 0; condition && i < condition->args.count; i++) {
        const Scalar *operand = condition->args.items[i];
        if (operand->type.kind != TYPE_BOOLEAN)
            operand = scalar_cast(binder, operand, type_of(TYPE_BOOLEAN), CAST_IMPLICIT);
        condition_split(binder, operand, conjuncts);
    }
}

const Scalar *condition_all(Binder *binder, const ScalarList *conjuncts) {
    if (conjuncts->count < 2)
        return conjuncts->count > 0 ? conjuncts->items[0] : NULL;
    Buffer sql = {0};
    for (size_t i = 0; i < conjuncts->count; i++)
        buffer_append_string(&sql, i > 0 ? " AND \1" : "(\1");
    buffer_append_char(&sql, ')');
    return scalar_sql(binder, type_of(TYPE_BOOLEAN), buffer_finish(&sql, binder->arena),
                      conjuncts->items, conjuncts->count);
}

typedef struct {
    const Plan *join;
    unsigned sides;
} SideSearch;

static const Scalar *note_side(void *context, const Scalar *scalar) {
    SideSearch *search = context;
    if (scalar->kind != SCALAR_COLUMN)
        return NULL;
    size_t position = column_position(&search->join->columns, scalar->column);
    if (position < search->join->inputs.items[0]->columns.count)
        search->sides |= SIDE_LEFT;
    else
        search->sides |= position == SIZE_MAX ? SIDE_ELSEWHERE : SIDE_RIGHT;
    return NULL;
}

unsigned condition_sides(Binder *binder, const Scalar *scalar, const Plan *join) {
    SideSearch search = {join, SIDE_NONE};
    scalar_rewrite(binder, scalar, note_side, &search);
    return search.sides;
}

bool condition_equates(Binder *binder, const Scalar *conjunct, const Plan *join,
                       const Scalar *operands[2]) {
    if (!scalar_calls(conjunct, "=") && !scalar_calls(conjunct, "IS NOT DISTINCT FROM") &&
        !scalar_calls(conjunct, "EQUAL_NULL"))
        return false;
    unsigned first = condition_sides(binder, conjunct->args.items[0], join);
    unsigned second = condition_sides(binder, conjunct->args.items[1], join);
    bool is_swapped = first == SIDE_RIGHT && second == SIDE_LEFT;
    operands[0] = conjunct->args.items[is_swapped];
    operands[1] = conjunct->args.items[!is_swapped];
    return is_swapped || (first == SIDE_LEFT && second == SIDE_RIGHT);
}

ColumnId condition_upper_bound(const Scalar *conjunct, int64_t *most) {
    if (conjunct->kind != SCALAR_CALL || conjunct->args.count != 2)
        return 0;
    bool is_swapped = conjunct->args.items[0]->kind == SCALAR_CONSTANT;
    const Scalar *column = conjunct->args.items[is_swapped];
    const Scalar *bound = conjunct->args.items[!is_swapped];
    bool is_strict = scalar_calls(conjunct, is_swapped ? ">" : "<");
    if (!is_strict && !scalar_calls(conjunct, is_swapped ? ">=" : "<=") &&
        !scalar_calls(conjunct, "="))
        return 0;
    if (column->kind != SCALAR_COLUMN || bound->kind != SCALAR_CONSTANT || bound->value.is_null ||
        bound->type.kind != TYPE_NUMBER || bound->type.scale > 0 ||
        bound->value.number - is_strict < 1 || bound->value.number > INT16_MAX)
        return 0;
    *most = (int64_t)bound->value.number - is_strict;
    return column->column;
}
