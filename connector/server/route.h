/*
 * What a route is. Its handler does not know whether it was called over HTTP or by a command that
 * opened the data directory itself. Handlers run on many threads at once.
 *
 * To add a route, write its handler, declare it below, and give it a row in routes.c.
 */
#pragma once

#include "channels/request_budget.h"
#include "connector/config/config.h"
#include "connector/desk.h"
#include "sink/engine/engine.h"
#include "sink/intake.h"

#include <jansson.h>

typedef struct Appends Appends;
typedef struct Conversations Conversations;
typedef struct SessionTable SessionTable;

/* What routes work on. */
typedef struct {
    Engine *engine; /* NULL on a worker */
    Desk *desk;     /* NULL except on a worker */
    const Config *config;
    SessionTable *sessions;
    Appends *appends;              /* NULL without an HTTP server */
    Conversations *conversations;  /* the same */
    RequestBudget *request_budget; /* the same, and on a worker */
    Intake *intake;                /* NULL without an HTTP server */
    int64_t started_at;            /* by the wall clock; 0 without one */
} Service;

enum { REQUEST_MAX_PARAMETERS = 4 };

typedef struct {
    const char *name; /* NULL when the slot is unused */
    const char *value;
} Parameter;

typedef struct {
    const char *path;
    Parameter parameters[REQUEST_MAX_PARAMETERS]; /* the query string */
    Text body;
} Request;

/* One request, and its reply in the making. */
typedef struct Call Call;
struct Call {
    const Service *service;
    const Request *request;
    SessionAccess access; /* which token came with it */
    const void *peer;     /* the same for all calls over one connection */

    /*
     * The handler appends its reply here, in whole lines. If it fails, what it has not sent is
     * replaced by a line that starts with {"error":, as no other line may.
     */
    Buffer reply;
    int failure_status; /* the HTTP status of a failure; 0 leaves it to the error's kind */

    /* Sends and empties `reply` early. It waits for a slow client, and fails if that has gone. */
    bool (*send)(Call *call, Error *error);

    /* Names the session to cancel if the client goes; NULL for none. */
    void (*guard)(Call *call, Session *session);
};

typedef bool RouteHandler(Call *call, Error *error);

typedef enum { NEEDS_NO_TOKEN, NEEDS_READ_TOKEN, NEEDS_FULL_TOKEN } RouteNeeds;

typedef struct {
    const char *method;
    const char *path;
    RouteNeeds needs;
    const char *content_type;
    RouteHandler *handler;
} Route;

/* NULL if there is none. No two routes share a path. */
const Route *route_find(const char *path);

/* The routes in turn, then NULL. The console's files are not among them; see console.h. */
const Route *route_at(size_t index);

/* Calls its handler, or on a worker whatever stands in for that; see worker_routes.c. */
MUST_CHECK bool route_run(const Route *route, Call *call, Error *error);

#define WORKER_HAS_NO_ENGINE                                                                       \
    "this is a worker for a remote sink, so it has no engine and no tables; ask the warehouse"

/* ---- For handlers ---- */

/* NULL if the request has none of that name. */
const char *call_parameter(const Call *call, const char *name);

/* The body, which must be a JSON object. The caller releases it. */
MUST_CHECK json_t *call_json_body(const Call *call, Error *error);

/* Writes 0.1 as 0.1, and not with the digits of its nearest double. */
#define JSON_SHORT_REALS JSON_REAL_PRECISION(15)

/* Appends `value` as one line, and releases it. NULL, as from a json_pack that failed, fails. */
MUST_CHECK bool call_reply_json(Call *call, json_t *value, Error *error);

/* ---- An error as a line of a reply ---- */

void error_line_write(Buffer *out, const Error *error);

/* True, and fills `error`, if the line is one. */
bool error_line_read(Text line, Error *error);

int error_http_status(ErrorKind kind);

/* ---- The handlers ---- */

RouteHandler route_health;
RouteHandler route_ready;
RouteHandler route_metrics;
RouteHandler route_graph;
RouteHandler route_about;
RouteHandler route_sql;
RouteHandler route_sql_split;
RouteHandler route_session_open;
RouteHandler route_session_cancel;
RouteHandler route_session_close;
RouteHandler route_status;
RouteHandler route_apply;
RouteHandler route_offsets;
RouteHandler route_worker_offsets;
RouteHandler route_dead_letters;
RouteHandler route_backup;
RouteHandler route_verify;
