/* What the derivative's files share. */
#pragma once

#include "sink/engine/changes/conditions.h"
#include "sink/engine/changes/derivative.h"

/*
 * Rows of an operator. The plan offers the operator's needed columns under their own ids, so that a
 * reader's scalars apply unchanged. A NULL Flow has no rows, which is how quiet tables drop out.
 */
typedef struct {
    const Plan *plan;
    const Scalar *const *identity; /* each is 0 or NULL where the plan's columns are all NULL */
    const Scalar *weight;
    bool has_removals;
} Flow;

typedef enum {
    MOMENT_AFTER, /* the rows there at the end of the span */
    MOMENT_KEPT,  /* those that are not in the operator's change */
} Moment;

typedef struct {
    const Scalar *column; /* of the operator */
    const Scalar *key;    /* of Focus.keys */
    bool matches_null;
} FocusPair;

/* Says that only the rows that match one of `keys` matter. An operator may give others too. */
typedef struct {
    const Plan *keys;
    LIST(FocusPair) pairs;
} Focus;

typedef struct {
    bool is_derived;
    const Flow *change;
    const Flow *whole;        /* with is_from_empty */
    const StageUpdate *stage; /* once a stage has been worked out */
} Derived;

typedef struct {
    int64_t table_id;
    TableChange change;
} Probed;

typedef struct {
    Binder *binder;
    const ChangeSpan *span;
    LIST(Probed) probed;
    Derived *derived; /* by Operator.number */
    size_t steps;
    bool rereads_all;
    bool failed;
} Deriver;

/* ---- derivative.c ---- */

const Flow *derive_change(Deriver *deriver, const Operator *op);

/* The same, for a rule that reads it more than once. */
const Flow *derive_shared_change(Deriver *deriver, const Operator *op);

/* Never NULL. `focus` may be. */
const Flow *derive_rows(Deriver *deriver, const Operator *op, Moment moment, const Focus *focus);

/* Exactly the rows at MOMENT_AFTER that match `keys`, whose columns may be any scalars. */
const Flow *derive_rows_with_keys(Deriver *deriver, const Operator *op, const Focus *keys);

/* ---- derive_join.c, derive_filter.c, derive_stage.c, derive_aggregate.c and derive_window.c ----
 */

const Flow *join_change(Deriver *deriver, const Operator *op);
const Flow *join_rows(Deriver *deriver, const Operator *op, Moment moment, const Focus *focus);

const Flow *filter_change(Deriver *deriver, const Operator *op);
const Flow *filter_rows(Deriver *deriver, const Operator *op, Moment moment, const Focus *focus);

const Flow *stage_change(Deriver *deriver, const Operator *op);
const Flow *stage_rows(Deriver *deriver, const Operator *op, Moment moment);

/* The stored rows whose `keys`, which are columns of the stage, match. Their weight is -1. */
const Flow *stage_old_rows(Deriver *deriver, const Operator *op, const Focus *keys);

/*
 * Both give the stage's stored columns. The first computes them from rows of its input. The second
 * gives the old and the new rows of each group or partition that the input's change touches.
 */
const Flow *aggregate_of(Deriver *deriver, const Operator *op, const Flow *input);
const Flow *aggregate_update(Deriver *deriver, const Operator *op);
const Flow *window_of(Deriver *deriver, const Operator *op, const Flow *input);
const Flow *window_update(Deriver *deriver, const Operator *op);

/* ---- rereads.c ---- */

/* The stage computes its touched keys again: always, or only if `causes` has rows. */
void derive_note_reread(Deriver *deriver, const Operator *stage, const Plan *causes);

/* ---- flow.c ---- */

/* DuckDB's SQL for an integer that reads no column. */
const Scalar *flow_integer(Binder *binder, const char *sql);

Flow *flow_new(Binder *binder, const Plan *plan, const Scalar *const *identity);

/* A copy over another plan, which passes the columns of the flow's own. */
Flow *flow_over(Binder *binder, const Flow *flow, const Plan *plan);
const Flow *flow_where(Binder *binder, const Flow *flow, const Scalar *condition);
const Flow *flow_weighted(Binder *binder, const Flow *flow, const char *weight);

/* Adds the flow's identity and weight to a projection over its plan, as the last columns. */
const Flow *flow_finish(Binder *binder, const Flow *flow, Plan *project, size_t width);

/* For a plan whose last columns are those. */
Flow *flow_of_packed(Binder *binder, const Plan *plan, size_t width);

/* Which of an operator's columns a flow carries. */
typedef struct {
    const Operator *op;
    const bool *columns;
} Shape;

#define NEEDED(op) ((Shape){op, (op)->needed})
#define STORED(op) ((Shape){op, (op)->stored})

/* Just the shape's columns, the identity and the weight. */
const Flow *flow_pack(Binder *binder, Shape shape, const Flow *flow);

/* Packed, and computed once however often it is read. */
const Flow *flow_share(Binder *binder, Shape shape, const Flow *flow);

/* UNION ALL of the flows that are not NULL. */
const Flow *flow_unite(Binder *binder, Shape shape, const Flow *const *flows, size_t count);
#define FLOW_UNION(binder, shape, ...)                                                             \
    flow_unite(binder, shape, (const Flow *[]){__VA_ARGS__},                                       \
               COUNT_OF(((const Flow *[]){__VA_ARGS__})))

/* `kind` is JOIN_SEMI or JOIN_ANTI. `condition` may be NULL. */
const Flow *flow_sift(Binder *binder, const Flow *flow, JoinKind kind, const Plan *other,
                      const Scalar *condition);
const Flow *flow_sift_by_keys(Binder *binder, const Flow *flow, JoinKind kind, const Focus *keys);

const Plan *plan_share(Binder *binder, const Plan *plan);

/* A template with one \1, for the form in which a value of that type is compared. */
const char *key_template(Binder *binder, SqlType type);

/* Pairs each of `columns` with what the scalar at its place in `keys` gives in the rows of `from`.
 */
Focus *focus_new(Binder *binder, const Plan *from, const Scalar *const *keys,
                 const Scalar *const *columns, size_t count);

/* The pairs that name one of the operator's columns; NULL if there are none. */
const Focus *focus_within(Binder *binder, const Focus *focus, const Operator *op);
