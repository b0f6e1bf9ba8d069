/*
 * What DuckDB leaves undone for its write-ahead log to outlast a power cut or a failing disk.
 * The store's own; after opening, only the thread that has the commit lock may call.
 */
#pragma once

#include "base/log.h"

#include <stddef.h>

typedef struct WriteAhead WriteAhead;

/* For the database file at the absolute path `database`, in `folder`. */
WriteAhead *write_ahead_new(const char *folder, const char *database);
void write_ahead_free(WriteAhead *log);

/* Whether there are commits that no checkpoint has taken in. */
bool write_ahead_exists(const WriteAhead *log);
size_t write_ahead_size(const WriteAhead *log);

/* Whether a process has left a log behind, be it only the one beside a checkpoint. */
bool write_ahead_was_left(const WriteAhead *log);

/* After an unclean end, before DuckDB opens the database: makes what it will read sound and
 * durable. */
MUST_CHECK bool write_ahead_secure(WriteAhead *log, const Log *messages, Error *error);

/*
 * After DuckDB has refused to open it with `error`: cuts off a last commit that a power cut left
 * with holes. False if that is not what is wrong, and `error` then stands, or says more.
 */
MUST_CHECK bool write_ahead_mend(WriteAhead *log, const Log *messages, Error *error);

/* Once DuckDB has replayed the log: makes it durable that an unfinished last commit is gone. */
MUST_CHECK bool write_ahead_trim(WriteAhead *log, Error *error);

/* After opening, and after each commit: makes it durable that the log was created or removed. */
MUST_CHECK bool write_ahead_sync_name(WriteAhead *log, Error *error);
