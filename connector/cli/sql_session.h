/* The session of one `penstock sql`. One thread at a time, except for sql_session_cancel. */
#pragma once

#include "connector/cli/result.h"
#include "connector/server/client.h"

/* Set the fields above `id`, then open it. */
typedef struct {
    Client *client;
    const Format *format;
    const char *bindings;    /* JSON, or NULL */
    const char *script_name; /* to start errors with, or NULL */

    char *id;
    size_t row_count; /* of the last result */
} SqlSession;

/* On a server, the session ends with this process, however that ends. */
MUST_CHECK bool sql_session_open(SqlSession *session, Error *error);
void sql_session_close(SqlSession *session);

/*
 * Runs one statement, and prints its result or its error. After ERROR_FATAL the session is gone.
 */
MUST_CHECK bool sql_session_run(SqlSession *session, Text statement, int first_line, Error *error);

/* Runs one query with these bindings in a session of its own, and prints it. `format` may be NULL.
 */
MUST_CHECK bool sql_session_show(Client *client, const char *format, const char *query,
                                 const json_t *values, Error *error);

/* Cancels the running statement, if any. */
void sql_session_cancel(const SqlSession *session);
