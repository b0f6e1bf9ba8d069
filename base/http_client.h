/*
 * HTTP requests over one connection that is kept alive between them. Loopback is never reached
 * through a proxy, and redirects are not followed. One thread at a time.
 */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

typedef struct HttpClient HttpClient;

/* Each is PEM, or empty. */
typedef struct {
    Text authorities;  /* to trust in place of the system's */
    Text certificates; /* the client's own, and then its chain */
    Text key;          /* not encrypted */
} HttpTls;

typedef struct {
    const char *method;
    const char *url;
    const char *bearer_token;      /* or NULL */
    const char *user_and_password; /* for basic authentication, or NULL */
    HttpTls tls;
    const char *pin; /* or NULL; "sha256//BASE64" of the only public key to trust, under any name */
    const char *const *headers; /* each "Name: value" */
    size_t header_count;
    Text body;
    bool accepts_compression; /* of the reply, which `read` then gets decompressed */
    bool is_sent_once;        /* even if a kept connection closes without a reply; not in a pool */
    int64_t timeout;          /* for the whole request, in microseconds; 0 for none */
    const atomic_bool *is_cancelled; /* or NULL; another thread sets it to end the request */

    /* Gets the reply's body as it arrives. Returning false ends the request with that error. */
    bool (*read)(void *context, Text piece, Error *error);
    void *context;
} HttpRequest;

/* A `read` that appends to the Buffer that is its context. */
bool http_collect(void *buffer, Text piece, Error *error);

HttpClient *http_client_new(void);
void http_client_free(HttpClient *client);

/* Succeeds when a whole reply came, whatever its status. A network failure is ERROR_RETRY. */
MUST_CHECK bool http_client_send(HttpClient *client, const HttpRequest *request, int *status,
                                 Error *error);

/* Many requests in flight at once, over connections that they share. */
typedef struct HttpPool HttpPool;

typedef struct {
    void *context; /* the request's */
    int status;    /* 0 unless a whole reply came */
    Error error;   /* why none did */

    /* libcurl sends a request again by itself if a connection that it has reused closes. */
    bool was_repeated;
} HttpOutcome;

MUST_CHECK HttpPool *http_pool_new(Error *error);

/* Abandons the requests in flight. */
void http_pool_free(HttpPool *pool);

/* Copies the request, except for its body and context, which must last until its outcome. */
MUST_CHECK bool http_pool_start(HttpPool *pool, const HttpRequest *request, Error *error);

/* Waits for the network, a wake or a steady deadline, whichever is first. True if a request ended.
 */
bool http_pool_wait(HttpPool *pool, int64_t deadline, HttpOutcome *outcome);

/* Ends the wait in progress, or else the next. Any thread may call. */
void http_pool_wake(HttpPool *pool);

/* Appends text as one part of a path or a query string. */
void http_escape(Buffer *out, const char *text);
