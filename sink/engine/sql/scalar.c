#include "sink/engine/sql/binding.h"

#include "sink/engine/sql/printer.h"

/* A long constant weighs as much as the nodes that would make as much SQL. */
enum { BYTES_PER_NODE = 32 };

Scalar *scalar_new(Binder *binder, ScalarKind kind, SqlType type) {
    Scalar *scalar = ARENA_NEW(binder->arena, Scalar);
    scalar->kind = kind;
    scalar->type = type;
    scalar->weight = 1;
    return scalar;
}

Scalar *scalar_copy(Binder *binder, const Scalar *scalar) {
    Scalar *copy = ARENA_NEW(binder->arena, Scalar);
    *copy = *scalar;
    copy->args.capacity = copy->args.count;
    return copy;
}

const Scalar *scalar_with_traits(Binder *binder, const Scalar *scalar, unsigned traits) {
    Scalar *copy = scalar_copy(binder, scalar);
    copy->traits |= traits;
    return copy;
}

static void absorb(Scalar *scalar, const Scalar *part) {
    scalar->traits |= part->traits;
    scalar->depth = part->depth >= scalar->depth ? part->depth + 1 : scalar->depth;
    uint64_t weight = (uint64_t)scalar->weight + part->weight;
    scalar->weight = weight < UINT32_MAX ? (uint32_t)weight : UINT32_MAX;
}

static void absorb_keys(Scalar *scalar, const SortList *keys) {
    for (size_t i = 0; i < keys->count; i++)
        absorb(scalar, keys->items[i].value);
}

Scalar *scalar_measure(Scalar *scalar) {
    if (scalar_has_plan(scalar)) {
        scalar->traits |= scalar->plan->traits | TRAIT_SUBQUERY;
        scalar->depth = scalar->plan->depth + 1;
    } else if (scalar->args.count > 0) {
        scalar->weight = 1;
    }
    for (size_t i = 0; i < scalar->args.count; i++)
        absorb(scalar, scalar->args.items[i]);
    const Aggregation *aggregation = scalar->kind == SCALAR_CALL ? scalar->aggregation : NULL;
    if (aggregation) {
        for (size_t i = 0; i < aggregation->partition.count; i++)
            absorb(scalar, aggregation->partition.items[i]);
        absorb_keys(scalar, &aggregation->within_group);
        absorb_keys(scalar, &aggregation->order);
    }
    return scalar;
}

static ScalarList list_of(Binder *binder, const Scalar *const *items, size_t count) {
    ScalarList list = {ARENA_ARRAY(binder->arena, const Scalar *, count), count, count};
    for (size_t i = 0; i < count; i++)
        list.items[i] = items[i];
    return list;
}

Scalar *scalar_constant(Binder *binder, SqlType type, Value value) {
    Scalar *scalar = scalar_new(binder, SCALAR_CONSTANT, type);
    scalar->value = value;
    if (!value.is_null && type_holds_text(type))
        scalar->weight += (uint32_t)(value.text.size / BYTES_PER_NODE);
    return scalar;
}

Scalar *scalar_null(Binder *binder, SqlType type) {
    return scalar_constant(binder, type, (Value){.is_null = true});
}

Scalar *scalar_boolean(Binder *binder, bool value) {
    return scalar_constant(binder, type_of(TYPE_BOOLEAN), (Value){.boolean = value});
}

Scalar *scalar_integer(Binder *binder, int64_t value) {
    return scalar_constant(binder, literal_number_type(value, 0), (Value){.number = value});
}

Scalar *scalar_string(Binder *binder, const char *value) {
    if (!value)
        return scalar_null(binder, type_of(TYPE_VARCHAR));
    Text text = arena_copy(binder->arena, text_of(value));
    return scalar_constant(binder, type_of(TYPE_VARCHAR), (Value){.text = text});
}

Scalar *scalar_column(Binder *binder, const PlanColumn *column) {
    Scalar *scalar = scalar_new(binder, SCALAR_COLUMN, column->type);
    scalar->column = column->id;
    return scalar;
}

Scalar *scalar_sql(Binder *binder, SqlType type, const char *sql, const Scalar *const *args,
                   size_t count) {
    Scalar *scalar = scalar_new(binder, SCALAR_SQL, type);
    scalar->sql = sql;
    scalar->args = list_of(binder, args, count);
    return scalar_measure(scalar);
}

const Scalar *scalar_resolve(Binder *binder, const Function *function, ScalarList args,
                             const Aggregation *aggregation) {
    Argument *arguments = ARENA_ARRAY(binder->arena, Argument, args.count);
    for (size_t i = 0; i < args.count; i++) {
        const Scalar *arg = args.items[i];
        if (!arg)
            return NULL;
        arguments[i] = (Argument){arg->type, arg->kind == SCALAR_CONSTANT ? &arg->value : NULL};
    }
    Call call;
    if (!function_resolve(&binder->functions, function, arguments, args.count,
                          aggregation && aggregation->windowed, &call, binder->error))
        return NULL;
    Scalar *scalar = scalar_new(binder, SCALAR_CALL, call.type);
    scalar->call = call;
    scalar->aggregation = aggregation;
    scalar->args = args;
    scalar->traits |= function_has(function, FUNCTION_VOLATILE) ? TRAIT_VOLATILE : 0;
    scalar->traits |= function_has(function, FUNCTION_READS_CLOCK) ? TRAIT_READS_CLOCK : 0;
    return scalar_measure(scalar);
}

const Scalar *scalar_call(Binder *binder, const char *function, const Scalar *const *args,
                          size_t count) {
    const Function *found = function_find(function);
    if (!found) {
        error_format(binder->error, ERROR_SQL, "unknown function '%s'", function);
        return NULL;
    }
    bool aggregates = function_kind(found) != FUNCTION_SCALAR;
    return scalar_resolve(binder, found, list_of(binder, args, count),
                          aggregates ? ARENA_NEW(binder->arena, Aggregation) : NULL);
}

bool scalar_calls(const Scalar *scalar, const char *function) {
    return scalar->kind == SCALAR_CALL &&
           strcmp(function_name(scalar->call.function), function) == 0;
}

bool scalar_fold_cast(const FunctionContext *functions, const Scalar *scalar, SqlType to,
                      Value *value) {
    if (scalar->kind != SCALAR_CONSTANT)
        return false;
    CastContext context = {.zone = functions->zone, .arena = functions->arena};
    Error ignored;
    *value = scalar->value;
    return value->is_null || cast_value(&context, scalar->value, scalar->type, to, value, &ignored);
}

const Scalar *scalar_cast(Binder *binder, const Scalar *value, SqlType to, CastMode mode) {
    if (!value || type_equal(value->type, to))
        return value;
    if (!cast_check(value->type, to, mode, binder->error))
        return NULL;
    Scalar *cast = NULL;
    Value folded;
    if (scalar_fold_cast(&binder->functions, value, to, &folded)) {
        cast = scalar_constant(binder, to, folded);
        cast->traits = value->traits;
    } else if (value->kind == SCALAR_PATH && value->type.kind == TYPE_VARIANT && mode != CAST_TRY) {
        cast = scalar_copy(binder, value);
        cast->type = to;
    } else {
        cast = scalar_new(binder, SCALAR_CAST, to);
        cast->mode = mode;
        cast->args = list_of(binder, &value, 1);
    }
    cast->position = value->position;
    return scalar_measure(cast);
}

Scalar *scalar_path(Binder *binder, const Scalar *base, const PathStep *steps, size_t count) {
    bool extends = base->kind == SCALAR_PATH && base->type.kind == TYPE_VARIANT;
    size_t before = extends ? base->step_count : 0;
    PathStep *all = ARENA_ARRAY(binder->arena, PathStep, before + count);
    for (size_t i = 0; i < before + count; i++)
        all[i] = i < before ? base->steps[i] : steps[i - before];
    Scalar *path = scalar_new(binder, SCALAR_PATH, type_of(TYPE_VARIANT));
    path->traits = base->traits;
    path->args = extends ? base->args : list_of(binder, &base, 1);
    path->steps = all;
    path->step_count = before + count;
    return scalar_measure(path);
}

bool path_steps_equal(const PathStep *a, const PathStep *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool equal = a[i].key.data && b[i].key.data
                         ? text_equal(a[i].key, b[i].key)
                         : a[i].key.data == b[i].key.data && a[i].index == b[i].index;
        if (!equal)
            return false;
    }
    return true;
}

static bool values_equal(Value a, Value b, SqlType type) {
    if (a.is_null || b.is_null)
        return a.is_null == b.is_null;
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return a.boolean == b.boolean;
    case TYPE_NUMBER:
        return a.number == b.number;
    case TYPE_FLOAT:
        return a.real == b.real;
    case TYPE_DATE:
        return a.days == b.days;
    case TYPE_TIMESTAMP_TZ:
        return a.micros == b.micros && a.offset_minutes == b.offset_minutes;
    default:
        return type_holds_text(type) ? text_equal(a.text, b.text) : a.micros == b.micros;
    }
}

static bool lists_equal(const ScalarList *a, const ScalarList *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = scalar_equal(a->items[i], b->items[i]);
    return equal;
}

static bool keys_equal(const SortList *a, const SortList *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        equal = a->items[i].descending == b->items[i].descending &&
                a->items[i].nulls_first == b->items[i].nulls_first &&
                scalar_equal(a->items[i].value, b->items[i].value);
    }
    return equal;
}

static bool edges_equal(PlanEdge a, PlanEdge b) {
    return a.kind == b.kind && a.unit == b.unit && scalar_equal(a.offset, b.offset);
}

static bool aggregations_equal(const Aggregation *a, const Aggregation *b) {
    if (!a || !b)
        return a == b;
    return a->distinct == b->distinct && a->ignore_nulls == b->ignore_nulls &&
           a->descending == b->descending && a->windowed == b->windowed && a->unit == b->unit &&
           edges_equal(a->start, b->start) && edges_equal(a->end, b->end) &&
           keys_equal(&a->within_group, &b->within_group) && keys_equal(&a->order, &b->order) &&
           lists_equal(&a->partition, &b->partition);
}

static bool subqueries_equal(const Scalar *a, const Scalar *b) {
    if (!a->select || a->select != b->select || a->weight != b->weight)
        return false;
    Buffer first = {0};
    Buffer second = {0};
    print_expr(&first, a->syntax);
    print_expr(&second, b->syntax);
    bool equal = text_equal(buffer_text(&first), buffer_text(&second));
    buffer_free(&first);
    buffer_free(&second);
    return equal;
}

/* A date part has many spellings, so the option that it became is compared instead. */
static bool calls_equal(const Scalar *a, const Scalar *b) {
    if (a->call.option != b->call.option)
        return false;
    if (call_is_extraction(&a->call) && call_is_extraction(&b->call))
        return scalar_equal(a->args.items[a->args.count - 1], b->args.items[b->args.count - 1]);
    bool equal = a->call.function == b->call.function && a->args.count == b->args.count &&
                 aggregations_equal(a->aggregation, b->aggregation);
    for (size_t i = 0; equal && i < a->args.count; i++)
        equal = function_takes_date_part(a->call.function, i) ||
                scalar_equal(a->args.items[i], b->args.items[i]);
    return equal;
}

static bool is_plain_cast(const Scalar *scalar) {
    return scalar->kind == SCALAR_CAST ? scalar->mode != CAST_TRY
                                       : scalar->kind == SCALAR_CALL && call_is_cast(&scalar->call);
}

static bool details_equal(const Scalar *a, const Scalar *b) {
    switch (a->kind) {
    case SCALAR_CONSTANT:
        return values_equal(a->value, b->value, a->type);
    case SCALAR_COLUMN:
        return a->column == b->column;
    case SCALAR_CAST:
        return (a->mode == CAST_TRY) == (b->mode == CAST_TRY);
    case SCALAR_PATH:
        return a->step_count == b->step_count &&
               path_steps_equal(a->steps, b->steps, a->step_count);
    case SCALAR_GROUPING:
        return true;
    case SCALAR_SQL:
        return strcmp(a->sql, b->sql) == 0;
    default:
        return a->plan == b->plan || subqueries_equal(a, b);
    }
}

bool scalar_equal(const Scalar *a, const Scalar *b) {
    if (a == b || !a || !b)
        return a == b;
    if (!type_equal(a->type, b->type))
        return false;
    if (is_plain_cast(a) && is_plain_cast(b))
        return lists_equal(&a->args, &b->args);
    if (a->kind != b->kind)
        return false;
    return a->kind == SCALAR_CALL ? calls_equal(a, b)
                                  : details_equal(a, b) && lists_equal(&a->args, &b->args);
}
