/*
 * Aggregates. The change is aggregated by key and weight, and merged with the stored partials
 * (partials.h). A group whose partials cannot be merged is stale, and is computed again.
 */
#include "sink/engine/changes/deriving.h"
#include "sink/engine/changes/partials.h"

/* So that each part of a digest fits a NUMBER(18,0). */
enum { DIGEST_PART_DIGITS = 14 };

static const Scalar *column_at(Binder *binder, const Operator *op, size_t position) {
    return scalar_column(binder, &op->plan->columns.items[position]);
}

/* Each key is written after its length, so different keys never give the same text. */
static const Scalar *const *group_identity(Binder *binder, const Operator *op) {
    const Scalar **identity = ARENA_ARRAY(binder->arena, const Scalar *, op->width);
    identity[0] = flow_integer(binder, "(1::BIGINT)");
    Buffer text = {0};
    ScalarList keys = {0};
    for (size_t i = 0; i < op->plan->key_count; i++) {
        const Scalar *key = column_at(binder, op, i);
        const char *form = key_template(binder, key->type);
        buffer_printf(&text, "%sstrlen(%s::VARCHAR), ':', %s", i ? ", " : "", form, form);
        ARENA_PUSH(binder->arena, &keys, key);
        ARENA_PUSH(binder->arena, &keys, key);
    }
    for (size_t i = 0; keys.count > 0 && i < op->width; i++) {
        const char *sql =
            arena_printf(binder->arena, "(('0x' || substr(sha256(concat(%s)), %zu, %d))::BIGINT)",
                         buffer_string(&text), 1 + i * DIGEST_PART_DIGITS, DIGEST_PART_DIGITS);
        identity[i] = scalar_sql(binder, type_of(TYPE_NUMBER), sql, keys.items, keys.count);
    }
    buffer_free(&text);
    return identity;
}

static void add_stored(Binder *binder, const Operator *op, Plan *plan, size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        if (op->stored[i])
            *plan_add_value(binder, plan, "", op->plan->values.items[i]) =
                op->plan->columns.items[i];
}

/* Packed, since a constant identity would survive an outer join. */
const Flow *aggregate_of(Deriver *deriver, const Operator *op, const Flow *input) {
    Binder *binder = deriver->binder;
    Plan *groups = plan_aggregate(binder, input->plan, op->plan->key_count);
    add_stored(binder, op, groups, 0, op->plan->columns.count);
    return flow_pack(binder, STORED(op), flow_new(binder, groups, group_identity(binder, op)));
}

/* ---- Merging ---- */

/* The partials of the rows that came, and those of the rows that went. They have no identity. */
static const Flow *partials_of_change(Binder *binder, const Operator *op, const Flow *change) {
    size_t key_count = op->plan->key_count;
    Plan *groups = plan_aggregate(binder, change->plan, key_count + 1);
    add_stored(binder, op, groups, 0, key_count);
    const Scalar *weight =
        scalar_column(binder, plan_add_value(binder, groups, "weight", change->weight));
    add_stored(binder, op, groups, key_count, op->plan->columns.count);
    const Scalar **identity = ARENA_ARRAY(binder->arena, const Scalar *, op->width);
    for (size_t i = 0; i < op->width; i++)
        identity[i] = flow_integer(binder, "(0::BIGINT)");
    Flow *flow = flow_new(binder, plan_share(binder, groups), identity);
    flow->weight = weight;
    return flow;
}

typedef struct {
    Binder *binder;
    const Operator *op;
    const Scalar *weight;
    bool has_expired_rows;
} Merge;

/* A sum of FLOATs had better lose its last digits than its expired rows. */
static PartialKind kind_to_merge(const Merge *merge, size_t position) {
    PartialKind kind = partials_kind(merge->op->plan, position);
    return kind == PARTIAL_ROUNDS && merge->has_expired_rows ? PARTIAL_ADDS : kind;
}

static const Scalar *partial_if(const Merge *merge, size_t position, char sign) {
    Binder *binder = merge->binder;
    const Scalar *partial = column_at(binder, merge->op, position);
    return SCALAR_TEMPLATE(binder, partial->type,
                           arena_printf(binder->arena, "(CASE WHEN \1 %c 0 THEN \1 END)", sign),
                           merge->weight, partial);
}

static const char *function_at_position(const Merge *merge, size_t position) {
    return function_name(merge->op->plan->values.items[position]->call.function);
}

static const Scalar *merged_partial(const Merge *merge, size_t position) {
    Binder *binder = merge->binder;
    const Plan *plan = merge->op->plan;
    const Scalar *partial = column_at(binder, merge->op, position);
    switch (kind_to_merge(merge, position)) {
    case PARTIAL_ADDS: {
        Buffer sql = {0};
        buffer_append_string(&sql, "CAST(sum(CASE WHEN \1 > 0 THEN \1 ELSE -\1 END) AS ");
        layout_write_type(&sql, partial->type);
        buffer_append_char(&sql, ')');
        return SCALAR_TEMPLATE(binder, partial->type, buffer_finish(&sql, binder->arena),
                               merge->weight, partial, partial);
    }
    case PARTIAL_SPELLING:
        return SCALAR_CALL_OF(binder, (position - plan->key_count) % 2 ? "MIN" : "MAX", partial);
    case PARTIAL_CHOSEN:
        return SCALAR_CALL_OF(binder, function_at_position(merge, position), partial,
                              partial_if(merge, partials_companion(binder, plan, position), '>'));
    default:
        return SCALAR_CALL_OF(binder, function_at_position(merge, position),
                              partial_if(merge, position, '>'));
    }
}

/* NULL if that partial never makes its group stale. */
static const Scalar *staleness(const Merge *merge, size_t position) {
    Binder *binder = merge->binder;
    SqlType truth = type_of(TYPE_BOOLEAN);
    const Scalar *partial = column_at(binder, merge->op, position);
    switch (kind_to_merge(merge, position)) {
    case PARTIAL_EXTREME: {
        const char *key = key_template(binder, partial->type);
        const Scalar *gone = SCALAR_CALL_OF(binder, function_at_position(merge, position),
                                            partial_if(merge, position, '<'));
        return SCALAR_TEMPLATE(binder, truth, arena_printf(binder->arena, "(%s = %s)", key, key),
                               gone, merged_partial(merge, position));
    }
    case PARTIAL_GROWS:
    case PARTIAL_ROUNDS:
        return SCALAR_TEMPLATE(binder, truth, "(min(\1) < 0)", merge->weight);
    case PARTIAL_SPELLING:
        return SCALAR_TEMPLATE(binder, truth, "(min(\1) < 0 AND min(\1) <> max(\1))", merge->weight,
                               partial, partial);
    default:
        return NULL;
    }
}

/* `*is_stale` is a column of the result, or NULL if no group can be. */
static const Plan *merge_partials(const Deriver *deriver, const Operator *op, const Flow *partials,
                                  bool has_removals, const Scalar **is_stale) {
    Binder *binder = deriver->binder;
    const Plan *plan = op->plan;
    Merge merge = {binder, op, partials->weight, deriver->span->has_expired_rows};
    Plan *groups = plan_aggregate(binder, partials->plan, plan->key_count);
    Buffer test = {0};
    ScalarList reasons = {0};
    for (size_t i = 0; i < plan->columns.count; i++) {
        if (!op->stored[i])
            continue;
        bool is_key = i < plan->key_count;
        const Scalar *value = is_key ? column_at(binder, op, i) : merged_partial(&merge, i);
        *plan_add_value(binder, groups, "", value) = plan->columns.items[i];
        const Scalar *reason = !is_key && has_removals ? staleness(&merge, i) : NULL;
        if (reason) {
            buffer_append_string(&test, reasons.count ? " OR \1" : "coalesce(\1");
            ARENA_PUSH(binder->arena, &reasons, reason);
        }
    }
    buffer_append_string(&test, ", false)");
    const Scalar *any =
        scalar_sql(binder, type_of(TYPE_BOOLEAN), buffer_finish(&test, binder->arena),
                   reasons.items, reasons.count);
    *is_stale =
        reasons.count ? scalar_column(binder, plan_add_value(binder, groups, "stale", any)) : NULL;
    return reasons.count ? plan_share(binder, groups) : groups;
}

/* ---- The update ---- */

static const Scalar *const *key_columns(Binder *binder, const Operator *op) {
    const Scalar **columns = ARENA_ARRAY(binder->arena, const Scalar *, op->plan->key_count + 1);
    for (size_t i = 0; i < op->plan->key_count; i++)
        columns[i] = column_at(binder, op, i);
    return columns;
}

/* The groups whose `keys` are in `from`, from the input's rows. */
static const Flow *recomputed(Deriver *deriver, const Operator *op, const Plan *from,
                              const Scalar *const *keys) {
    Binder *binder = deriver->binder;
    const Focus *wanted =
        focus_new(binder, from, keys, op->plan->values.items, op->plan->key_count);
    const Flow *groups =
        aggregate_of(deriver, op, derive_rows_with_keys(deriver, op->inputs.items[0], wanted));
    /* Without keys there is a group even if none is wanted. */
    return op->plan->key_count > 0 ? groups : flow_sift_by_keys(binder, groups, JOIN_SEMI, wanted);
}

static const Flow *update_by_recomputing(Deriver *deriver, const Operator *op) {
    Binder *binder = deriver->binder;
    const Scalar *const *keys = op->plan->values.items;
    const Plan *change = derive_shared_change(deriver, op->inputs.items[0])->plan;
    const Focus *touched =
        focus_new(binder, change, keys, key_columns(binder, op), op->plan->key_count);
    derive_note_reread(deriver, op, NULL);
    return FLOW_UNION(binder, STORED(op), stage_old_rows(deriver, op, touched),
                      recomputed(deriver, op, change, keys));
}

static const Flow *update_by_merging(Deriver *deriver, const Operator *op) {
    Binder *binder = deriver->binder;
    SqlType truth = type_of(TYPE_BOOLEAN);
    size_t key_count = op->plan->key_count;
    const Scalar *const *keys = key_columns(binder, op);
    const Flow *change = derive_change(deriver, op->inputs.items[0]);
    const Flow *partials = partials_of_change(binder, op, change);
    const Flow *old =
        stage_old_rows(deriver, op, focus_new(binder, partials->plan, keys, keys, key_count));
    old = flow_share(binder, STORED(op), old);
    const Scalar *is_stale = NULL;
    const Plan *merged = merge_partials(
        deriver, op, FLOW_UNION(binder, STORED(op), flow_weighted(binder, old, "1"), partials),
        change->has_removals, &is_stale);

    /* A group lives while it has rows. Without keys, the count is NULL if nothing was touched. */
    merged = plan_filter(binder, merged,
                         SCALAR_TEMPLATE(binder, truth, key_count > 0 ? "(\1 > 0)" : "(\1 >= 0)",
                                         column_at(binder, op, key_count)));
    const Flow *fresh = flow_new(binder, merged, group_identity(binder, op));
    if (!is_stale)
        return FLOW_UNION(binder, STORED(op), old, fresh);
    const Plan *stale = plan_filter(binder, merged, is_stale);
    derive_note_reread(deriver, op, stale);
    return FLOW_UNION(
        binder, STORED(op), old,
        flow_where(binder, fresh, SCALAR_TEMPLATE(binder, truth, "(NOT \1)", is_stale)),
        recomputed(deriver, op, stale, keys));
}

static bool stores(const Operator *op, PartialKind kind) {
    for (size_t i = op->own_count; i < op->plan->columns.count; i++)
        if (op->stored[i] && partials_kind(op->plan, i) == kind)
            return true;
    return false;
}

/*
 * DuckDB adds up one row group in order, so a sum of FLOATs that is computed again has the query's
 * last digit. Over more rows the query's own last digit varies, and merging loses nothing.
 */
static bool has_one_order(Deriver *deriver, const Operator *op) {
    int64_t rows = 0;
    deriver->failed =
        deriver->failed || !state_tables_sum(deriver->span->state, op->stage, op->plan->key_count,
                                             &rows, deriver->binder->error);
    return rows <= STORE_ROW_GROUP_SIZE;
}

const Flow *aggregate_update(Deriver *deriver, const Operator *op) {
    if (stores(op, PARTIAL_OPAQUE) ||
        (stores(op, PARTIAL_ROUNDS) && !deriver->span->has_expired_rows &&
         has_one_order(deriver, op)))
        return update_by_recomputing(deriver, op);
    return update_by_merging(deriver, op);
}
