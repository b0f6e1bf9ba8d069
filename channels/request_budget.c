#include "channels/request_budget.h"

#include "base/memory.h"

enum { BUDGETS_IN_LIMIT = 4 };

size_t request_budget_size(size_t memory_limit) {
    return memory_limit / BUDGETS_IN_LIMIT;
}

bool reservation_raise(Reservation *reservation, size_t size, Error *error) {
    RequestBudget *budget = reservation->budget;
    if (size <= reservation->size)
        return true;
    if (size > budget->size)
        return error_set(error, ERROR_USAGE,
                         "the request needs more than the %zu MiB of memory.limit that requests "
                         "may use; send less at a time",
                         budget->size / MIB);
    size_t more = size - reservation->size;
    size_t reserved = budget->reserved;
    do {
        if (reserved + more > budget->size)
            return error_set(error, ERROR_RETRY,
                             "other requests fill their share of memory.limit; send it again soon");
    } while (!atomic_compare_exchange_weak(&budget->reserved, &reserved, reserved + more));
    reservation->size = size;
    return true;
}

void reservation_lower(Reservation *reservation, size_t size) {
    if (size >= reservation->size)
        return;
    reservation->budget->reserved -= reservation->size - size;
    reservation->size = size;
}
