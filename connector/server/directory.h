/*
 * The server's own files in a data directory:
 *
 *   server.lock    two locks: one held while a server has the directory, one while it listens
 *   server.json    its URL and token, and with TLS the hash of its public key
 *   token          the token, made once and kept
 *   defaults.json  its database, schema, memory limit and stage roots, for commands without it
 *
 * Only the locks say whether a server is alive. The kernel drops them when the process dies, so a
 * server.json that kill -9 left behind is never believed.
 */
#pragma once

#include "connector/config/config.h"

/* ---- For the server ---- */

typedef struct Claim Claim;

/* Creates the directory if it is missing. Fails if another server has it. */
MUST_CHECK Claim *directory_claim(const Config *config, Error *error);

/* http.token, or else the one that is kept. */
const char *claim_token(const Claim *claim);

/* Writes server.json and defaults.json, and sends commands to the URL from now on.
 * `pin` is NULL without TLS. */
MUST_CHECK bool claim_publish(Claim *claim, const char *url, const char *pin, Error *error);

/* Removes server.json. Commands now wait for the claim to end. */
void claim_withdraw(Claim *claim);

void claim_release(Claim *claim);

/* ---- For commands ---- */

typedef enum { SERVER_ABSENT, SERVER_STARTING_OR_STOPPING, SERVER_LISTENING } ServerState;

ServerState directory_server_state(const char *folder);

typedef struct {
    const char *url;
    const char *token;
    const char *pin; /* or NULL; see ServerTls */
} Endpoint;

MUST_CHECK bool directory_read_endpoint(const char *folder, Arena *arena, Endpoint *endpoint,
                                        Error *error);

/* A config with what the last server used, and otherwise the defaults. */
MUST_CHECK Config *directory_load_defaults(const char *folder, Error *error);
