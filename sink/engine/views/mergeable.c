#include "sink/engine/views/mergeable.h"

typedef struct Mergeable Mergeable;

/* `merge` may ignore that a side can be NULL: the other side is then taken as it is. */
typedef struct {
    void (*start)(Binder *binder, const Scalar *call, AggregateState *state);
    const Scalar *(*merge)(Binder *binder, const Mergeable *rule, const Scalar *const *a,
                           const Scalar *const *b, size_t part);
    const Scalar *(*finish)(Binder *binder, const Mergeable *rule, const Scalar *const *parts,
                            SqlType type);
} Method;

struct Mergeable {
    const char *name;
    const Method *method;
    const char *combine;  /* the function that merges two parts, for the methods that need one */
    bool ignores_repeats; /* so DISTINCT changes nothing */
    bool is_sample;       /* these two are for the variance family */
    bool is_root;
};

static const Scalar *argument_as(Binder *binder, const Scalar *call, SqlType type) {
    return scalar_cast(binder, call->args.items[0], type, CAST_EXPLICIT);
}

/* ---- The result is its own state: COUNT, SUM, MIN and the like ---- */

static void start_plain(Binder *binder, const Scalar *call, AggregateState *state) {
    (void)binder;
    *state = (AggregateState){{call}, 1};
}

static const Scalar *merge_by_function(Binder *binder, const Mergeable *rule,
                                       const Scalar *const *a, const Scalar *const *b,
                                       size_t part) {
    return SCALAR_CALL_OF(binder, rule->combine, a[part], b[part]);
}

static const Scalar *finish_plain(Binder *binder, const Mergeable *rule, const Scalar *const *parts,
                                  SqlType type) {
    (void)binder, (void)rule, (void)type;
    return parts[0];
}

/* ---- AVG: a sum and a count ---- */

static void start_average(Binder *binder, const Scalar *call, AggregateState *state) {
    const Scalar *value = argument_as(binder, call, call->call.parameters[0]);
    *state = (AggregateState){
        {SCALAR_CALL_OF(binder, "SUM", value), SCALAR_CALL_OF(binder, "COUNT", value)}, 2};
}

static const Scalar *finish_average(Binder *binder, const Mergeable *rule,
                                    const Scalar *const *parts, SqlType type) {
    (void)rule;
    const Scalar *count = SCALAR_CALL_OF(binder, "NULLIF", parts[1], scalar_integer(binder, 0));
    const Scalar *quotient = SCALAR_CALL_OF(binder, "/", parts[0], count);
    /* Division stops adding digits sooner than AVG does, so widen the sum rather than lose them. */
    if (quotient && quotient->type.scale < type.scale) {
        const Scalar *sum = scalar_cast(binder, parts[0], type, CAST_EXPLICIT);
        return SCALAR_CALL_OF(binder, "/", sum, count);
    }
    return quotient;
}

/*
 * ---- Variance: a count, a mean and a population variance, merged by Chan's formula ----
 *
 * A sum of squares would be simpler, but loses every digit when the mean dwarfs the spread.
 */

enum { PART_COUNT, PART_MEAN, PART_VARIANCE };

static void start_variance(Binder *binder, const Scalar *call, AggregateState *state) {
    const Scalar *value = argument_as(binder, call, type_of(TYPE_FLOAT));
    *state = (AggregateState){{SCALAR_CALL_OF(binder, "COUNT", value),
                               SCALAR_CALL_OF(binder, "AVG", value),
                               SCALAR_CALL_OF(binder, "VAR_POP", value)},
                              3};
}

static const Scalar *merge_variance(Binder *binder, const Mergeable *rule, const Scalar *const *a,
                                    const Scalar *const *b, size_t part) {
    (void)rule;
    SqlType real = type_of(TYPE_FLOAT);
    const Scalar *count = SCALAR_CALL_OF(binder, "+", a[PART_COUNT], b[PART_COUNT]);
    if (part == PART_COUNT || !count)
        return count;
    const Scalar *share =
        SCALAR_TEMPLATE(binder, real, "(\1::DOUBLE / nullif(\1, 0)::DOUBLE)", b[PART_COUNT], count);
    const Scalar *weighted =
        SCALAR_TEMPLATE(binder, real, "(\1 + (\1 - \1) * \1)", a[part], b[part], a[part], share);
    if (part == PART_MEAN)
        return weighted;
    return SCALAR_TEMPLATE(binder, real, "(\1 + pow(\1 - \1, 2) * \1 * (1 - \1))", weighted,
                           b[PART_MEAN], a[PART_MEAN], share, share);
}

static const Scalar *finish_variance(Binder *binder, const Mergeable *rule,
                                     const Scalar *const *parts, SqlType type) {
    (void)type;
    SqlType real = type_of(TYPE_FLOAT);
    const Scalar *result = parts[PART_VARIANCE];
    if (rule->is_sample) {
        result = SCALAR_TEMPLATE(binder, real, "(\1 * \1::DOUBLE / nullif(\1::DOUBLE - 1, 0))",
                                 result, parts[PART_COUNT], parts[PART_COUNT]);
    }
    return rule->is_root ? SCALAR_CALL_OF(binder, "SQRT", result) : result;
}

/* ---- APPROX_COUNT_DISTINCT: a sketch (sql/functions/sketches.c) ---- */

static void start_sketch(Binder *binder, const Scalar *call, AggregateState *state) {
    const Scalar *entry = scalar_call(binder, "SKETCH OF", call->args.items, call->args.count);
    *state = (AggregateState){{SCALAR_CALL_OF(binder, "LISTAGG", entry)}, 1};
}

static const Scalar *merge_sketches(Binder *binder, const Mergeable *rule, const Scalar *const *a,
                                    const Scalar *const *b, size_t part) {
    (void)rule;
    const Scalar *both = SCALAR_TEMPLATE(binder, b[part]->type, "concat(\1, \1)", a[part], b[part]);
    return SCALAR_CALL_OF(binder, "SKETCH COMPACT", both);
}

static const Scalar *finish_sketch(Binder *binder, const Mergeable *rule,
                                   const Scalar *const *parts, SqlType type) {
    (void)rule, (void)type;
    return SCALAR_CALL_OF(binder, "SKETCH ESTIMATE", parts[0]);
}

static const Method SKETCH = {start_sketch, merge_sketches, finish_sketch};
static const Method PLAIN = {start_plain, merge_by_function, finish_plain};
static const Method AVERAGE = {start_average, merge_by_function, finish_average};
static const Method VARIANCE = {start_variance, merge_variance, finish_variance};

static const Mergeable MERGEABLES[] = {
    {"COUNT", &PLAIN, .combine = "+"},
    {"COUNT_IF", &PLAIN, .combine = "+"},
    {"SUM", &PLAIN, .combine = "+"},
    {"MIN", &PLAIN, .combine = "LEAST", .ignores_repeats = true},
    {"MAX", &PLAIN, .combine = "GREATEST", .ignores_repeats = true},
    {"BOOLAND_AGG", &PLAIN, .combine = "AND"},
    {"BOOLOR_AGG", &PLAIN, .combine = "OR"},
    {"BITAND_AGG", &PLAIN, .combine = "BITAND"},
    {"BITOR_AGG", &PLAIN, .combine = "BITOR"},
    {"BITXOR_AGG", &PLAIN, .combine = "BITXOR"},
    {"AVG", &AVERAGE, .combine = "+"},
    {"APPROX_COUNT_DISTINCT", &SKETCH, .ignores_repeats = true},
    {"VAR_POP", &VARIANCE, .is_sample = false},
    {"VAR_SAMP", &VARIANCE, .is_sample = true},
    {"STDDEV_POP", &VARIANCE, .is_root = true},
    {"STDDEV_SAMP", &VARIANCE, .is_sample = true, .is_root = true},
};

static const Mergeable *find_rule(const Scalar *call) {
    for (size_t i = 0; i < COUNT_OF(MERGEABLES); i++)
        if (strcmp(MERGEABLES[i].name, function_name(call->call.function)) == 0)
            return &MERGEABLES[i];
    return NULL;
}

static bool is_complete(const AggregateState *state) {
    for (size_t i = 0; i < state->count; i++)
        if (!state->parts[i])
            return false;
    return true;
}

bool mergeable_start(Binder *binder, const Scalar *call, AggregateState *state) {
    bool is_call = call->kind == SCALAR_CALL;
    bool is_distinct = is_call && call->aggregation && call->aggregation->distinct;
    const Mergeable *rule = is_call ? find_rule(call) : NULL;
    if (!rule || (is_distinct && !rule->ignores_repeats)) {
        return error_at(binder->error, call->position,
                        "an insert-triggered view cannot use %s%s, which needs the earlier rows",
                        is_call ? function_name(call->call.function) : "GROUPING",
                        is_distinct ? "(DISTINCT ...)" : "");
    }
    rule->method->start(binder, call, state);
    return is_complete(state);
}

bool mergeable_merge(Binder *binder, const Scalar *call, const AggregateState *earlier,
                     const AggregateState *later, AggregateState *merged) {
    const Mergeable *rule = find_rule(call);
    merged->count = later->count;
    for (size_t i = 0; i < later->count; i++) {
        SqlType type = later->parts[i]->type;
        const Scalar *both = rule->method->merge(binder, rule, earlier->parts, later->parts, i);
        both = scalar_cast(binder, both, type, CAST_EXPLICIT);
        merged->parts[i] = both ? SCALAR_TEMPLATE(binder, type, "coalesce(\1, \1, \1)", both,
                                                  earlier->parts[i], later->parts[i])
                                : NULL;
    }
    return is_complete(merged);
}

const Scalar *mergeable_finish(Binder *binder, const Scalar *call, const AggregateState *state) {
    const Mergeable *rule = find_rule(call);
    const Scalar *result = rule->method->finish(binder, rule, state->parts, call->type);
    return scalar_cast(binder, result, call->type, CAST_EXPLICIT);
}
