/*
 * The bound, typed form of a query: a tree of relational operators over numbered columns. Nodes
 * live in the binder's arena and may be shared, so change one only while it is still yours alone.
 *
 * Scalars name columns by id, and see the columns of their node's inputs and of enclosing queries.
 * One id may occur in many branches, but never on both sides of a join: plan_renumber a side first.
 */
#pragma once

#include "sink/engine/sql/functions/function.h"
#include "sink/engine/sql/syntax.h"
#include "sink/engine/store/layout.h"

typedef struct Binder Binder;
typedef struct Plan Plan;
typedef struct Scalar Scalar;

typedef uint32_t ColumnId; /* from 1, and unique within one Binder */
typedef LIST(const Scalar *) ScalarList;

/* What a scalar or a plan holds anywhere below it. */
typedef enum {
    TRAIT_VOLATILE = 1 << 0,    /* differs from row to row: RANDOM, NEXTVAL */
    TRAIT_READS_CLOCK = 1 << 1, /* CURRENT_TIMESTAMP */
    TRAIT_SESSION = 1 << 2,     /* a variable, a parameter or a context function */
    TRAIT_SUBQUERY = 1 << 3,    /* outside FROM */
    TRAIT_USER_FUNCTION = 1 << 4,
    TRAIT_AGGREGATE = 1 << 5, /* these two are only ever set on scalars */
    TRAIT_WINDOW = 1 << 6,
    TRAITS_NOT_DETERMINISTIC = TRAIT_VOLATILE | TRAIT_READS_CLOCK | TRAIT_SESSION,
} Trait;

typedef struct {
    const Scalar *value;
    bool descending;
    bool nulls_first;
} SortKey;

typedef LIST(SortKey) SortList;

typedef struct {
    EdgeKind kind;
    const Scalar *offset; /* a constant */
    const char *unit;     /* for an INTERVAL, DuckDB's name of its unit; otherwise NULL */
} PlanEdge;

/* What an aggregate or window call has beside its arguments. */
typedef struct {
    bool distinct;
    bool ignore_nulls;
    bool descending; /* see FUNCTION_ORDER_IS_ARGUMENT */
    SortList within_group;
    bool windowed;
    ScalarList partition;
    SortList order;
    FrameUnit unit;
    PlanEdge start;
    PlanEdge end;
} Aggregation;

typedef enum {
    SCALAR_CONSTANT,   /* value */
    SCALAR_COLUMN,     /* column */
    SCALAR_CALL,       /* call, args (not yet cast to call.parameters), aggregation or NULL */
    SCALAR_CAST,       /* args[0], mode */
    SCALAR_PATH,       /* args[0], steps; includes the cast to its type */
    SCALAR_SUBQUERY,   /* plan, of one column */
    SCALAR_EXISTS,     /* plan */
    SCALAR_QUANTIFIED, /* (args) comparison ANY or ALL (plan); both sides have the same types */
    SCALAR_GROUPING,   /* GROUPING(args), each equal to a key of its PLAN_AGGREGATE */
    SCALAR_SQL,        /* sql: DuckDB's, in which each \1 stands for the next of args */
} ScalarKind;

struct Scalar {
    ScalarKind kind;
    SqlType type;
    unsigned traits;
    uint32_t depth;
    uint32_t weight; /* nodes, counting shared ones each time */
    Position position;
    ScalarList args;
    union {
        Value value;
        ColumnId column;
        CastMode mode;
        const char *sql;
        struct {
            Call call;
            const Aggregation *aggregation;
        };
        struct {
            const PathStep *steps;
            size_t step_count;
        };
        struct {
            const Plan *plan;
            const char *comparison;
            bool is_all;

            /* If set: in one SELECT, subqueries that are written alike are equal. */
            const Expr *syntax;
            const void *select;
        };
    };
};

static inline bool scalar_has_plan(const Scalar *scalar) {
    return scalar->kind >= SCALAR_SUBQUERY && scalar->kind <= SCALAR_QUANTIFIED;
}

typedef enum {
    COLUMN_VISIBLE,
    COLUMN_NAMED_ONLY, /* left out of `*` */
    COLUMN_ROW_ID,     /* found only by EXPR_ROW_ID; a NUMBER, physically the store's row_id */
    COLUMN_INTERNAL,   /* not found at all */
} ColumnRole;

typedef struct {
    ColumnId id;
    const char *name;
    SqlType type;
    ColumnRole role;
} PlanColumn;

typedef LIST(PlanColumn) PlanColumnList;

typedef enum {
    PLAN_SCAN,      /* columns: those of `object` in order, then its row id */
    PLAN_SQL,       /* a ready-made query, whose columns are taken by position */
    PLAN_VALUES,    /* values: row after row, already cast; also one row of no columns */
    PLAN_GENERATOR, /* values[0] rows of no columns */
    PLAN_FILTER,    /* values[0] is the condition */
    PLAN_PROJECT,   /* values: one for each column */
    PLAN_JOIN,      /* values[0], if any, is the condition; columns: the left's, then the right's */
    PLAN_AGGREGATE, /* values: one for each column; key_count keys, then aggregate calls */
    PLAN_WINDOW,    /* columns: the input's, then one for each of values, which are window calls */
    PLAN_DISTINCT,
    PLAN_SET,       /* two or more inputs, whose columns match by position and type */
    PLAN_FLATTEN,   /* values: the arguments, NULL if left out; columns: see plan_flatten */
    PLAN_SORT,      /* order, limit and offset, any of which may be absent */
    PLAN_CTE,       /* inputs[0], which other PLAN_CTEs share, with new ids by position */
    PLAN_RECURSIVE, /* inputs[0], UNION ALL inputs[1] again and again */
    PLAN_PREVIOUS,  /* inside that inputs[1]: the rows of the round before */
} PlanKind;

typedef LIST(size_t) GroupingSet; /* indexes of keys */

/* A clause that is bound to plainer nodes, one of which remembers it. */
typedef enum { ORIGIN_PLAIN, ORIGIN_SAMPLE, ORIGIN_UNPIVOT, ORIGIN_OPEN_PIVOT } PlanOrigin;

struct Plan {
    PlanKind kind;
    PlanOrigin origin;
    unsigned traits;
    uint32_t depth;
    Position position;
    PlanColumnList columns;
    LIST(const Plan *) inputs;
    ScalarList values;

    /* What a name in FROM stood for: on a PLAN_SCAN, and on the PLAN_PROJECT that tops a view. */
    const Object *object;
    Scan scan;
    const char *sql; /* PLAN_SQL; on a PLAN_SCAN, if set, it stands in for layout_write_scan */

    size_t row_count; /* PLAN_VALUES */
    JoinKind join;
    bool as_of; /* a JOIN_LEFT to only the nearest row, by the one inequality in its condition */
    bool correlated; /* PLAN_JOIN: the right reads the left. PLAN_CTE: it reads an outer query */
    size_t key_count;
    LIST(GroupingSet) grouping_sets; /* empty for a plain GROUP BY */
    SetKind set;
    const TableFunction *function; /* PLAN_FLATTEN */
    SortList order;
    const Scalar *limit;
    const Scalar *offset;
    ColumnId recursion; /* pairs a PLAN_RECURSIVE with its PLAN_PREVIOUS */
};

/* ---- Scalars. Those that can fail give NULL and fill the binder's error; NULL in, NULL out. ----
 */

Scalar *scalar_constant(Binder *binder, SqlType type, Value value);
Scalar *scalar_null(Binder *binder, SqlType type);
Scalar *scalar_boolean(Binder *binder, bool value);
Scalar *scalar_integer(Binder *binder, int64_t value);
Scalar *scalar_string(Binder *binder, const char *value); /* NULL gives SQL NULL */
Scalar *scalar_column(Binder *binder, const PlanColumn *column);

/* `sql` must delimit itself, and have the physical form of `type`. */
Scalar *scalar_sql(Binder *binder, SqlType type, const char *sql, const Scalar *const *args,
                   size_t count);
#define SCALAR_TEMPLATE(binder, type, sql, ...)                                                    \
    scalar_sql(binder, type, sql, (const Scalar *[]){__VA_ARGS__},                                 \
               COUNT_OF(((const Scalar *[]){__VA_ARGS__})))

/* Any function or operator of functions/function.h, aggregates too. */
MUST_CHECK const Scalar *scalar_call(Binder *binder, const char *function,
                                     const Scalar *const *args, size_t count);
#define SCALAR_CALL_OF(binder, function, ...)                                                      \
    scalar_call(binder, function, (const Scalar *[]){__VA_ARGS__},                                 \
                COUNT_OF(((const Scalar *[]){__VA_ARGS__})))

MUST_CHECK const Scalar *scalar_cast(Binder *binder, const Scalar *value, SqlType to,
                                     CastMode mode);

/* Casts a constant now. False for any other scalar, and for a failure, which is left to run time.
 */
bool scalar_fold_cast(const FunctionContext *functions, const Scalar *scalar, SqlType to,
                      Value *value);

/* Works out traits, depth and weight again, after a change to the scalar's parts. */
Scalar *scalar_measure(Scalar *scalar);

/* Whether it is a call of the function or operator with that name. */
bool scalar_calls(const Scalar *scalar, const char *function);

bool scalar_equal(const Scalar *a, const Scalar *b);

/*
 * Rebuilds a scalar from the top down, subqueries included. `rewrite` returns a replacement, which
 * is not entered, or NULL to keep the node and go on into its parts. So it also serves as a walk.
 */
typedef const Scalar *(*ScalarRewrite)(void *context, const Scalar *scalar);
const Scalar *scalar_rewrite(Binder *binder, const Scalar *scalar, ScalarRewrite rewrite,
                             void *context);

/* ---- Plans ---- */

/* With a fresh id. */
PlanColumn plan_column(Binder *binder, const char *name, SqlType type);

Plan *plan_scan(Binder *binder, const Object *table, Scan scan);

/* `sql` is a DuckDB query, with or without parentheses. Add its columns with plan_add_column. */
Plan *plan_sql(Binder *binder, const char *sql);

/* Adds a column with a fresh id. The result is valid until the next one is added. */
PlanColumn *plan_add_column(Binder *binder, Plan *plan, const char *name, SqlType type);

/* One row of no columns. */
Plan *plan_one_row(Binder *binder);

Plan *plan_filter(Binder *binder, const Plan *input, const Scalar *condition);

/* These start with no columns of their own: add them with plan_add_value, keys first. */
Plan *plan_project(Binder *binder, const Plan *input);
Plan *plan_aggregate(Binder *binder, const Plan *input, size_t key_count);
Plan *plan_window(Binder *binder, const Plan *input);
PlanColumn *plan_add_value(Binder *binder, Plan *plan, const char *name, const Scalar *value);

/* Passes one of the input's columns through a PLAN_PROJECT, under the same id. */
void plan_keep_column(Binder *binder, Plan *project, const PlanColumn *column);

/* `condition` may be NULL. */
Plan *plan_join(Binder *binder, JoinKind kind, const Plan *left, const Plan *right,
                const Scalar *condition);
Plan *plan_distinct(Binder *binder, const Plan *input);

/* The columns are those of the first input, with fresh ids. */
Plan *plan_set(Binder *binder, SetKind kind, const Plan *const *inputs, size_t count);

/* Columns: the input's, SEQ, the function's, and an internal one for the position in the list. */
Plan *plan_flatten(Binder *binder, const Plan *input, const TableFunction *function,
                   const Scalar *const *arguments);

/* The same rows under fresh ids. */
Plan *plan_renumber(Binder *binder, const Plan *input);

/*
 * A copy of the node over other inputs, which must offer the columns that it reads. A node that
 * passes columns through passes those of the new inputs, so added columns flow upwards.
 */
Plan *plan_with_inputs(Binder *binder, const Plan *plan, const Plan *const *inputs);

/* Works out traits and depth again, after a change to the node's inputs or scalars. */
Plan *plan_measure(Plan *plan);

/* NULL if it has none. */
const PlanColumn *plan_row_id(const Plan *plan);

/* Visits each node, parents first, subqueries too, a shared CTE once. False stops the walk. */
typedef bool (*PlanVisitor)(void *context, const Plan *plan);
bool plan_walk(Binder *binder, const Plan *plan, PlanVisitor visit, void *context);

/* Like scalar_rewrite, for nodes: to swap a scan, return another with the same columns. */
typedef const Plan *(*PlanRewrite)(void *context, const Plan *plan);
const Plan *plan_rewrite(Binder *binder, const Plan *plan, PlanRewrite rewrite, void *context);
