/*
 * The share of memory.limit that the requests in progress may hold between them: their bodies, and
 * the rows of appends. Any thread may call, but only one at a time for each reservation.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stddef.h>

typedef struct {
    size_t size;
    atomic_size_t reserved;
} RequestBudget;

/* `memory_limit` is that of the whole process. */
size_t request_budget_size(size_t memory_limit);

/* One request's part of a budget. It starts with a size of 0, and must be lowered to 0 at its end.
 */
typedef struct {
    RequestBudget *budget;
    size_t size;
} Reservation;

/* Makes it at least `size`. ERROR_RETRY if others hold the memory; ERROR_USAGE if it can never fit.
 */
MUST_CHECK bool reservation_raise(Reservation *reservation, size_t size, Error *error);

/* Makes it at most `size`. */
void reservation_lower(Reservation *reservation, size_t size);
