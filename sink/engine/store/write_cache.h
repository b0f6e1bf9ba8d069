/* Keeps a long commit from filling memory with the blocks that it has already written. */
#pragma once

#include "sink/engine/store/store.h"

/* Zero it before the commit's first call. */
typedef struct {
    bool is_known;
    int64_t size; /* of the cache at the first call */
} CacheMark;

/* Call it every few row groups. It does nothing while a query runs. */
MUST_CHECK bool commit_shed_cache(Commit *commit, CacheMark *mark, Error *error);

/* For a store that has gone quiet: drops nearly all. It too does nothing while a query runs. */
MUST_CHECK bool commit_empty_cache(Commit *commit, Error *error);

/* Lowers the store's memory limit for good. It fails if what cannot be dropped is above it. */
MUST_CHECK bool commit_lower_memory(Commit *commit, size_t limit, Error *error);
