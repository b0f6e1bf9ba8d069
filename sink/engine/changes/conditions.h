/* Taking conditions apart, to see what they say about a join or a ranking. */
#pragma once

#include "sink/engine/sql/binder.h"

/* The position of the column with that id; SIZE_MAX if there is none. */
size_t column_position(const PlanColumnList *columns, ColumnId id);

/* Appends the operands of nested ANDs. `condition` may be NULL. */
void condition_split(Binder *binder, const Scalar *condition, ScalarList *conjuncts);

/* Their AND; NULL if there are none. */
const Scalar *condition_all(Binder *binder, const ScalarList *conjuncts);

typedef enum { SIDE_NONE, SIDE_LEFT, SIDE_RIGHT, SIDE_BOTH, SIDE_ELSEWHERE } Sides;

/* Which inputs of a join the scalar reads, as a set of bits. */
unsigned condition_sides(Binder *binder, const Scalar *scalar, const Plan *join);

/* Whether it says that a value of the left input equals one of the right, which go in `operands`.
 */
bool condition_equates(Binder *binder, const Scalar *conjunct, const Plan *join,
                       const Scalar *operands[2]);

/* A bound such as `n <= 3` or `n = 1`: the column, and the most that it allows. Else 0. */
ColumnId condition_upper_bound(const Scalar *conjunct, int64_t *most);
