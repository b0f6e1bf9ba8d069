/*
 * Gives memory back to the system once a load is over. DuckDB keeps the blocks that it wrote, and
 * malloc keeps what the buffers held, for as long as nothing asks them.
 */
#pragma once

#include "sink/engine/engine_state.h"

/* Zero it before the first call. It belongs to one thread. */
typedef struct {
    int64_t looked_at;
    int64_t cpu;     /* of the process, at that look */
    int64_t version; /* these two are as of the last release */
    int64_t resident;
} Slack;

/* Call it about once a second. It mostly does nothing, and may wait for a commit's turn. */
MUST_CHECK bool slack_release(Slack *slack, Engine *engine, Connection *connection, Error *error);
