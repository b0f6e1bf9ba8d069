/* Counts the bodies of requests against their budget. Any thread may call. */
#pragma once

#include "channels/request_budget.h"

/*
 * Raises the reservation to `size`. A small body counts for nothing, so that status and short
 * statements get through an overload. ERROR_RETRY if others hold the memory, and ERROR_USAGE if it
 * could never fit. A worker has no budget, and takes only small bodies.
 */
MUST_CHECK bool body_memory_reserve(Reservation *reservation, size_t size, Error *error);
