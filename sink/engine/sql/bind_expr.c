/* Expressions other than names and calls. Each operator becomes a call of a function. */
#include "sink/engine/sql/binding.h"

enum { LONG_DISJUNCTION = 32 };

static bool is_word(const Expr *expr, const char *word) {
    return strcmp(expr->word, word) == 0;
}

static const Scalar *call_list(Binder *binder, const char *function, const ScalarList *args,
                               const Expr *expr) {
    return bind_located(binder, scalar_call(binder, function, args->items, args->count),
                        expr->position);
}

/* AND or OR of one or more conditions. */
static const Scalar *combine(Binder *binder, const char *word, const ScalarList *conditions,
                             const Expr *expr) {
    return conditions->count == 1 ? conditions->items[0]
                                  : call_list(binder, word, conditions, expr);
}

bool bind_values(Binder *binder, Scope *scope, const ExprList *exprs, ScalarList *values) {
    for (size_t i = 0; i < exprs->count; i++) {
        if (exprs->items[i]) {
            const Scalar *value = bind_value(binder, scope, exprs->items[i]);
            if (!value)
                return false;
            ARENA_PUSH(binder->arena, values, value);
        }
    }
    return true;
}

bool bind_row(Binder *binder, Scope *scope, Expr *expr, ScalarList *values) {
    return bind_values(binder, scope,
                       expr->kind == EXPR_ROW ? &expr->args : &(ExprList){&expr, 1, 1}, values);
}

static const Scalar *bind_operands(Binder *binder, Scope *scope, const char *function,
                                   const Expr *expr) {
    ScalarList args = {0};
    return bind_values(binder, scope, &expr->args, &args) ? call_list(binder, function, &args, expr)
                                                          : NULL;
}

static const Scalar *bind_interval_sum(Binder *binder, Scope *scope, const Expr *expr) {
    size_t side = expr->args.items[1]->kind == EXPR_INTERVAL;
    const ExprList *parts = &expr->args.items[side]->args;
    const Scalar *value = bind_value(binder, scope, expr->args.items[!side]);
    for (size_t i = 0; value && i < parts->count; i += 2) {
        Int128 count =
            is_word(expr, "-") ? -parts->items[i]->value.number : parts->items[i]->value.number;
        const Scalar *unit = scalar_string(binder, parts->items[i + 1]->value.text.data);
        const Scalar *amount =
            scalar_constant(binder, parts->items[i]->type, (Value){.number = count});
        value = bind_located(binder, SCALAR_CALL_OF(binder, "DATEADD", unit, amount, value),
                             expr->args.items[side]->position);
        value = binder_check_scalar(binder, value, expr->position);
    }
    return value;
}

/* A negative number is a constant, since some functions need one. */
static const Scalar *bind_negation(Binder *binder, Scope *scope, const Expr *expr) {
    const Scalar *operand = bind_value(binder, scope, expr->args.items[0]);
    if (!operand || operand->kind != SCALAR_CONSTANT || operand->type.kind != TYPE_NUMBER ||
        operand->value.is_null)
        return bind_located(binder, SCALAR_CALL_OF(binder, "-", operand), expr->position);
    Scalar *negated = scalar_copy(binder, operand);
    negated->value.number = -negated->value.number;
    return negated;
}

static const Scalar *compare_rows(Binder *binder, const Expr *expr, const ScalarList *left,
                                  const ScalarList *right) {
    if (left->count != right->count) {
        return bind_fail(binder, expr->position,
                         "cannot compare a row of %zu values with one of %zu", left->count,
                         right->count);
    }
    const char *word = is_word(expr, "IN") ? "=" : expr->word;
    ScalarList pairs = {0};
    for (size_t i = 0; i < left->count; i++) {
        if (!binder_copy(binder, left->items[i]->weight - 1, expr->position))
            return NULL;
        const Scalar *pair = SCALAR_CALL_OF(binder, word, left->items[i], right->items[i]);
        ARENA_PUSH(binder->arena, &pairs, pair);
    }
    return bind_located(binder, combine(binder, word[0] == '=' ? "AND" : "OR", &pairs, expr),
                        expr->position);
}

/* (a, b) = (c, d), its opposites, and (a, b) IN ((c, d), ...). */
static const Scalar *bind_row_comparison(Binder *binder, Scope *scope, const Expr *expr) {
    ScalarList left = {0};
    ScalarList matches = {0};
    if (!bind_row(binder, scope, expr->args.items[0], &left))
        return NULL;
    for (size_t i = 1; i < expr->args.count; i++) {
        ScalarList right = {0};
        const Scalar *match = NULL;
        if (!bind_row(binder, scope, expr->args.items[i], &right) ||
            !(match = compare_rows(binder, expr, &left, &right)))
            return NULL;
        ARENA_PUSH(binder->arena, &matches, match);
    }
    return combine(binder, "OR", &matches, expr);
}

/* LIKE ANY and its kin. */
static const Scalar *bind_pattern_list(Binder *binder, Scope *scope, const Expr *expr) {
    bool has_escape = expr->args.count > 2;
    const Scalar *args[3] = {bind_value(binder, scope, expr->args.items[0])};
    ScalarList matches = {0};
    if (!args[0] || !bind_row(binder, scope, expr->args.items[1], &matches) ||
        (has_escape && !(args[2] = bind_value(binder, scope, expr->args.items[2]))))
        return NULL;
    size_t weight = args[0]->weight - 1 + (has_escape ? args[2]->weight - 1 : 0);
    for (size_t i = 0; i < matches.count; i++) {
        args[1] = matches.items[i];
        matches.items[i] =
            scalar_call(binder, expr->word[0] == 'I' ? "ILIKE" : "LIKE", args, has_escape ? 3 : 2);
        if (!matches.items[i] || !binder_copy(binder, weight, expr->position))
            return bind_locate(binder, expr->position);
    }
    return combine(binder, strstr(expr->word, "ANY") ? "OR" : "AND", &matches, expr);
}

static bool is_equality_with_constant(const Scalar *scalar) {
    return scalar_calls(scalar, "=") && scalar->args.items[1]->kind == SCALAR_CONSTANT &&
           !(scalar->traits & TRAIT_VOLATILE);
}

/* x = 1 OR x = 2 ... becomes an IN list, since DuckDB's time grows with the square of a long OR. */
static const Scalar *bind_disjunction(Binder *binder, Scope *scope, const Expr *expr) {
    ScalarList terms = {0};
    if (!bind_values(binder, scope, &expr->args, &terms))
        return NULL;
    ScalarList list = {0};
    for (size_t i = 0; terms.count >= LONG_DISJUNCTION && i < terms.count; i++) {
        if (!is_equality_with_constant(terms.items[i]))
            break;
        const Scalar *const *first = terms.items[0]->args.items;
        const Scalar *const *sides = terms.items[i]->args.items;
        if (!scalar_equal(sides[0], first[0]) || sides[1]->type.kind != first[1]->type.kind)
            break;
        if (i == 0)
            ARENA_PUSH(binder->arena, &list, sides[0]);
        ARENA_PUSH(binder->arena, &list, sides[1]);
    }
    return list.count > terms.count ? call_list(binder, "IN", &list, expr)
                                    : call_list(binder, "OR", &terms, expr);
}

static const Scalar *bind_truth_test(Binder *binder, Scope *scope, const Expr *expr) {
    const Scalar *value = bind_value_as(binder, scope, expr->args.items[0], type_of(TYPE_BOOLEAN));
    return SCALAR_CALL_OF(binder, "IS NOT DISTINCT FROM", value,
                          scalar_boolean(binder, is_word(expr, "IS TRUE")));
}

static const Scalar *bind_operator(Binder *binder, Scope *scope, const Expr *expr) {
    const Expr *first = expr->args.items[0];
    const Expr *second = expr->args.count > 1 ? expr->args.items[1] : NULL;
    if (second && ((is_word(expr, "+") && first->kind == EXPR_INTERVAL) ||
                   ((is_word(expr, "+") || is_word(expr, "-")) && second->kind == EXPR_INTERVAL)))
        return bind_interval_sum(binder, scope, expr);
    if (!second && is_word(expr, "-"))
        return bind_negation(binder, scope, expr);
    if (first->kind == EXPR_ROW && (is_word(expr, "=") || is_word(expr, "<>") ||
                                    is_word(expr, "IN") || is_word(expr, "IS DISTINCT FROM")))
        return bind_row_comparison(binder, scope, expr);
    if (is_word(expr, "OR"))
        return bind_disjunction(binder, scope, expr);
    if (strstr(expr->word, "LIKE A"))
        return bind_pattern_list(binder, scope, expr);
    if (is_word(expr, "IS TRUE") || is_word(expr, "IS FALSE"))
        return bind_truth_test(binder, scope, expr);
    /* Said directly, these two can drive a hash join or prune a scan. */
    if (is_word(expr, "NOT") && first->kind == EXPR_OPERATOR &&
        first->args.items[0]->kind != EXPR_ROW) {
        if (is_word(first, "IS DISTINCT FROM"))
            return bind_operands(binder, scope, "IS NOT DISTINCT FROM", first);
        if (is_word(first, "IS NULL"))
            return bind_operands(binder, scope, "IS NOT NULL", first);
    }
    return bind_operands(binder, scope, expr->word, expr);
}

/* False if only GET can follow this key. */
static bool constant_step(const Scalar *key, PathStep *step) {
    if (key->kind != SCALAR_CONSTANT || key->value.is_null || key->traits != 0)
        return false;
    if (key->type.kind == TYPE_VARCHAR) {
        *step = (PathStep){.key = key->value.text.data ? key->value.text : text_of("")};
        return true;
    }
    *step = (PathStep){.index = (int64_t)key->value.number};
    return key->type.kind == TYPE_NUMBER && key->type.scale == 0 && key->value.number >= 0 &&
           key->value.number <= INT32_MAX;
}

static const Scalar *bind_element(Binder *binder, Scope *scope, const Expr *expr) {
    const Scalar *base = bind_value(binder, scope, expr->args.items[0]);
    const Scalar *key = base ? bind_value(binder, scope, expr->args.items[1]) : NULL;
    if (!key)
        return NULL;
    if (!type_is_json(base->type) && base->type.kind != TYPE_NULL) {
        return bind_fail(binder, key->position, "a path needs a VARIANT, OBJECT or ARRAY, not %s%s",
                         type_name(base->type).text,
                         base->type.kind == TYPE_VARCHAR ? "; use PARSE_JSON first" : "");
    }
    PathStep step;
    if (type_is_json(base->type) && constant_step(key, &step))
        return scalar_path(binder, base, &step, 1);
    return bind_located(binder, SCALAR_CALL_OF(binder, "GET", base, key), expr->position);
}

static const Scalar *bind_cast(Binder *binder, Scope *scope, const Expr *expr) {
    const Scalar *value = bind_value(binder, scope, expr->args.items[0]);
    CastMode mode = is_word(expr, "TRY_CAST") ? CAST_TRY : CAST_EXPLICIT;
    return bind_located(binder, scalar_cast(binder, value, expr->type, mode), expr->position);
}

static const Scalar *fail_misplaced(Binder *binder, const Expr *expr) {
    static const char *const MESSAGES[] = {
        [EXPR_STAR] = "* is allowed only as a select item or a function's argument",
        [EXPR_NAMED] = "this function takes no named arguments",
        [EXPR_ROW] = "a row of values is allowed only with =, <> and IN",
        [EXPR_INTERVAL] = "an INTERVAL can only be added to or subtracted from a date or time",
        [EXPR_LAMBDA] = "a lambda expression is allowed only in FILTER and TRANSFORM",
        [EXPR_DEFAULT] = "DEFAULT is allowed only as a value to insert",
    };
    return bind_fail(binder, expr->position, "%s", MESSAGES[expr->kind]);
}

static const Scalar *bind_node(Binder *binder, Scope *scope, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_LITERAL:
        return scalar_constant(binder, expr->type, expr->value);
    case EXPR_NAME:
    case EXPR_ORDINAL:
    case EXPR_ROW_ID:
        return bind_name(binder, scope, expr);
    case EXPR_PARAMETER:
    case EXPR_VARIABLE:
        return bind_variable(binder, expr);
    case EXPR_OPERATOR:
        return bind_operator(binder, scope, expr);
    case EXPR_CALL:
        return bind_call(binder, scope, expr);
    case EXPR_CAST:
        return bind_cast(binder, scope, expr);
    case EXPR_CASE:
        return bind_operands(binder, scope, expr->args.items[0] ? "CASE OF" : "CASE", expr);
    case EXPR_ELEMENT:
        return bind_element(binder, scope, expr);
    case EXPR_ARRAY:
        return bind_builtin(binder, scope, "ARRAY_CONSTRUCT", expr);
    case EXPR_OBJECT:
        return bind_builtin(binder, scope, "OBJECT_CONSTRUCT", expr);
    case EXPR_SUBQUERY:
    case EXPR_EXISTS:
    case EXPR_QUANTIFIED:
        return bind_subquery(binder, scope, expr);
    default:
        return fail_misplaced(binder, expr);
    }
}

const Scalar *bind_value(Binder *binder, Scope *scope, const Expr *expr) {
    if (!binder_enter(binder, expr->position))
        return NULL;
    const Scalar *value = bind_node(binder, scope, expr);
    binder_leave(binder);
    if (value && !value->position.source) {
        /* Whatever has no position yet was made just now, and is not shared. */
        ((Scalar *)value)->position = expr->position;
    }
    return binder_check_scalar(binder, value, expr->position);
}

const Scalar *bind_value_as(Binder *binder, Scope *scope, const Expr *expr, SqlType type) {
    const Scalar *value = bind_value(binder, scope, expr);
    return bind_located(binder, scalar_cast(binder, value, type, CAST_IMPLICIT), expr->position);
}

const Scalar *bind_forbid(Binder *binder, const Scalar *value, unsigned traits, const char *place) {
    if (!value || !(value->traits & traits))
        return value;
    for (size_t i = 0; i < value->args.count; i++)
        if (!bind_forbid(binder, value->args.items[i], traits, place))
            return NULL;
    bool is_window = value->traits & traits & TRAIT_WINDOW;
    return bind_fail(binder, value->position, "%s function is not allowed in %s",
                     is_window ? "a window" : "an aggregate", place);
}
