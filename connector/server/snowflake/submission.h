/* What a client asks to have run, read from a request of either dialect. One thread at a time. */
#pragma once

#include "connector/config/config.h"
#include "connector/server/route.h"
#include "connector/server/snowflake/cells.h"

#include <stdatomic.h>

enum { ANY_STATEMENT_COUNT = 0, SESSION_STATEMENT_COUNT = -1 };

typedef LIST(Parameter) Settings;

typedef struct {
    Arena arena;
    StatementRequest request; /* its text may hold several statements */
    int64_t statement_count;  /* how many it must hold */
    int64_t timeout;          /* for all of them, in seconds; 0 leaves it to the session */
    int64_t row_limit;        /* 0 for none */
    Settings settings;        /* session parameters for this request alone */
    CellStyle style;

    atomic_bool is_cancelled; /* any thread may set these */
    atomic_bool is_timed_out;
} Submission;

/* From the request's body, a scanned object. It copies what it needs. */
MUST_CHECK Submission *submission_read(JsonValue body, Dialect dialect, const Config *config,
                                       Error *error);
void submission_free(Submission *submission);

/* ---- Parts of a request ---- */

/* A body must be one JSON object. */
MUST_CHECK bool body_scan(Text text, JsonValue *body, Error *error);

/* Leaves `string` NULL for a member that is absent, null or empty. */
MUST_CHECK bool body_string(JsonValue object, const char *key, Arena *arena, const char **string,
                            Error *error);

/* An object of parameters, or null. Names come in upper case, and values as text. */
MUST_CHECK bool settings_read(JsonValue object, Arena *arena, Settings *settings, Error *error);

/* Whether the parameter only tunes a client, so that a server has nothing to do for it. */
bool setting_is_for_client(const char *name);
