#include "connector/server/body_memory.h"

#include "base/memory.h"

enum { SMALL_BODY = 64 * KIB };

bool body_memory_reserve(Reservation *reservation, size_t size, Error *error) {
    if (size <= SMALL_BODY)
        return true;
    if (!reservation->budget)
        return error_set(error, ERROR_USAGE, "the body is past a worker's limit of %zu KiB",
                         SMALL_BODY / KIB);
    return reservation_raise(reservation, size, error);
}
