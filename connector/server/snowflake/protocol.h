/* What a protocol is, and what api.c gives its handlers. */
#pragma once

#include "channels/appends.h"
#include "connector/server/inflate.h"
#include "connector/server/snowflake/api.h"
#include "connector/server/snowflake/conversations.h"
#include "connector/server/snowflake/sign_in.h"

#define API_JSON "application/json"
#define API_TEXT "text/plain"

enum { API_MAX_NAMES = 4 };

typedef struct {
    const char *const *prefixes; /* of the paths that it answers for; ends in NULL */
    const ApiRoute *routes;      /* ends in {0} */

    /* Raises head.granted, or fails. It is asked about every request that needs a token. */
    ApiHandler *authenticate;

    /* Optional. It ends the checks of the head. */
    ApiHandler *admit;

    /* Writes `error` as the reply, and gives it a status if it has none yet. */
    void (*write_failure)(ApiCall *call);
} Protocol;

extern const Protocol streaming_protocol;
extern const Protocol sql_api_protocol;
extern const Protocol driver_protocol;

struct ApiCall {
    ApiHead head;
    const ApiRoute *route;     /* NULL if there is none */
    Text names[API_MAX_NAMES]; /* what the stars of its pattern matched */
    Arena arena;
    LIST(Parameter) parameters;
    Buffer body; /* decompressed by the time that a handler runs */
    Reservation reservation;
    Authority authority;
    Identity identity;

    /* The handler's to fill. A status of 0 is 200. */
    Buffer reply;
    int status;
    const char *reply_encoding;
    const char *reply_link;
    const char *failure_code;
    Error error;

    /* The streaming API's. */
    PipeAddress address; /* from the path; its fault picks the code of a failure */
    const char *channel; /* from the path, in upper case */

    Ticket ticket; /* a driver's */

    /* The rest is api.c's. */
    const Protocol *protocol;
    Encoding encoding;
    bool is_signed_in;
    bool has_failed;
};

/* Both give NULL if the request has none of that name. */
const char *api_header(const ApiCall *call, const char *name);
const char *api_parameter(const ApiCall *call, const char *name);

Conversations *api_conversations(const ApiCall *call);
Jobs *api_jobs(const ApiCall *call);

/* What the client's token lets its SQL do. */
SessionAccess api_access(const ApiCall *call);

/* How long a request waits for its statement before the client is told to poll. */
int64_t api_patience(const ApiCall *call);

/* Takes the server's own tokens, a key-pair JWT or a scoped token as the Bearer. */
ApiHandler api_authenticate_bearer;

/* Gives the failure, whose message is in `error`, a status and a code. Always false. */
bool api_fail(ApiCall *call, int status, const char *code);

/* The same with a message, and the code that the protocol has for the status. */
#define api_refuse(call, status, ...)                                                              \
    (error_format(&(call)->error, ERROR_USAGE, __VA_ARGS__), api_fail(call, status, NULL),         \
     error_failed())

/* Makes `value` the reply, and releases it. */
MUST_CHECK bool api_reply_json(ApiCall *call, json_t *value, Error *error);
