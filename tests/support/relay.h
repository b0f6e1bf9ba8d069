/*
 * A TCP relay on loopback that stands between a client and its server, and fails as a network does.
 * It runs on a thread of the test program. Only the test's own thread may call these.
 */
#pragma once

#include "tests/support/harness.h"

typedef struct Relay Relay;

typedef enum {
    RELAY_SOUND,
    RELAY_DOWN,              /* it resets every connection, and refuses new ones */
    RELAY_DROPS_REQUESTS,    /* it resets the connection in place of passing a request on */
    RELAY_DROPS_REPLIES,     /* the server gets the request, and the client half of the reply */
    RELAY_SILENT_REQUESTS,   /* it passes nothing on, and such a connection stays silent for good */
    RELAY_SILENT_REPLIES,    /* the same, but the server gets the request */
    RELAY_CUTS_LONG_REPLIES, /* as RELAY_DROPS_REPLIES, but only for those over 1 KiB */
    RELAY_FROZEN, /* all waits until the fault ends, as with a server that has had SIGSTOP */
} RelayFault;

/*
 * `server` ends in ":PORT". Where a Kafka broker's reply gives that address, the relay puts its
 * own. The relay ends with the test program, if not before.
 */
Relay *relay_start(const char *server);
void relay_free(Relay *relay);

int relay_port(const Relay *relay);

/*
 * The fault begins with the first request that holds `trigger`, or at once if that is NULL, and
 * lasts until the next call. It borrows the trigger.
 */
void relay_fail(Relay *relay, RelayFault fault, const char *trigger);

/*
 * Every connection that is open now stays open, and silent for good, as when a firewall has
 * forgotten it. New ones work.
 */
void relay_forget_connections(Relay *relay);

/* Whether the last relay_fail's fault has begun. */
bool relay_has_failed(Relay *relay);

/* How many requests and replies it has dropped or cut. */
int relay_drops(Relay *relay);
