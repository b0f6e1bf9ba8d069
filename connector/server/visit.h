/*
 * Serves each request that libmicrohttpd has read: checks its token and its limits, hands it to a
 * route or to Snowflake's protocols, and sends the reply. These are that library's callbacks, and
 * its threads call them. Their context is a Site, which must outlive every connection.
 */
#pragma once

#include "connector/server/route.h"
#include "connector/server/seats.h"

#include <microhttpd.h>

/* For a connection that has not shown a token yet. */
enum { STRANGER_TIMEOUT_SECONDS = 30 };

/* What all requests to one server share. */
typedef struct {
    const Service *service;
    const char *token;
    Seats *seats;
    bool is_secure;
} Site;

/* Called as a connection opens, and as it closes. */
void visit_on_connection(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_ConnectionNotificationCode event);

/* Called once with the headers, once for each part of the body, and once more at its end. */
enum MHD_Result visit_on_request(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *part,
                                 size_t *part_size, void **state);

/* Called after each request, however it ended. */
void visit_on_request_end(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode why);
