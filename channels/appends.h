/*
 * Appends to the channels that clients have opened on pipes. Each returns once it is durable, whole
 * or not at all. Those that arrive during a commit share the next one, which one of their own
 * threads makes. Their memory counts against the requests' budget. Any thread may call.
 */
#pragma once

#include "channels/request_budget.h"
#include "sink/engine/engine.h"
#include "sink/pipe_address.h"
#include "sink/rows/record.h"

typedef struct Appends Appends;

/* `memory_limit` is that of the whole process. */
MUST_CHECK Appends *appends_new(Engine *engine, size_t memory_limit, Error *error);

/* Makes the appends in progress, and all later ones, give up early. */
void appends_cancel(Appends *appends);
void appends_free(Appends *appends);

/*
 * Reserves memory for a body of which only the size is known yet, and for its likely rows. The
 * fault says whether that could ever succeed.
 */
MUST_CHECK bool appends_expect(Reservation *reservation, size_t body_size, PipeFault *fault,
                               Error *error);

/* Where an append follows on. Its text is the continuation token. */
typedef struct {
    int64_t epoch;
    int64_t next;
} Continuation;

typedef struct {
    size_t index; /* among the append's rows, from 0 */
    const char *cause;
} Rejection;

typedef struct {
    PipeAddress *address; /* gets the fault of a failure */
    const char *channel;
    Continuation continuation; /* moves on if the append succeeds */
    const char *offset_token;  /* of its last row; NULL keeps the channel's */
    Text lines;                /* a JSON object each; blank ones are no rows */
    Reservation *reservation;  /* raised by what the rows need */
    Arena *arena;

    /* The answer. */
    size_t row_count;
    LIST(Rejection) rejections;
} Append;

MUST_CHECK bool appends_commit(Appends *appends, Append *append, Error *error);

/* Whether the channel of that token has an append in progress. */
bool appends_are_pending(Appends *appends, const Token *token);

/* How long recent appends took to become durable. */
int64_t appends_latency(Appends *appends);

/* Reads one row of an append. */
const Decoder *appends_row_decoder(void);
