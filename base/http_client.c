#include "base/http_client.h"

#include "base/clock.h"

#include <curl/curl.h>

enum { CONNECT_TIMEOUT_MS = 10000, MOST_IDLE_CONNECTIONS = 128 };

struct HttpClient {
    CURL *curl; /* made by the first request */
};

typedef struct {
    CURL *curl;
    HttpRequest request;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];
    Error refusal; /* by the request's reader */
    bool refused;
    int attempts;
    bool was_sent;
} Transfer;

struct HttpPool {
    CURLM *multi;
    LIST(Transfer *) transfers;
};

HttpClient *http_client_new(void) {
    return memory_zeroed(sizeof(HttpClient));
}

void http_client_free(HttpClient *client) {
    if (client && client->curl)
        curl_easy_cleanup(client->curl);
    free(client);
}

bool http_collect(void *buffer, Text piece, Error *error) {
    (void)error;
    buffer_append(buffer, piece);
    return true;
}

void http_escape(Buffer *out, const char *text) {
    for (; *text; text++) {
        char upper = ascii_upper(*text);
        if ((upper >= 'A' && upper <= 'Z') || ascii_is_digit(upper) || strchr("-._~", upper))
            buffer_append_char(out, *text);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

/* Whether the URL's host is this machine, by name or by address. */
static bool http_is_loopback(const char *url) {
    CURLU *parts = curl_url();
    char *host = NULL;
    bool found = curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 (text_is_ignoring_case(text_of(host), "localhost") || strcmp(host, "[::1]") == 0 ||
                  (text_starts_with(text_of(host), "127.") && !host[strspn(host, "0123456789.")]));
    curl_free(host);
    curl_url_cleanup(parts);
    return found;
}

static size_t receive(char *data, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    const HttpRequest *request = &transfer->request;
    transfer->refused =
        !request->read(request->context, (Text){data, size * count}, &transfer->refusal);
    return transfer->refused ? 0 : size * count;
}

static int check_cancelled(void *request, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                           curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return atomic_load(((const HttpRequest *)request)->is_cancelled);
}

static void set_pem(CURL *curl, CURLoption option, Text pem) {
    struct curl_blob blob = {(void *)pem.data, pem.size, CURL_BLOB_COPY};
    curl_easy_setopt(curl, option, &blob);
}

static void describe_tls(CURL *curl, const HttpTls *tls) {
    if (tls->authorities.size) {
        set_pem(curl, CURLOPT_CAINFO_BLOB, tls->authorities);
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (tls->certificates.size) {
        set_pem(curl, CURLOPT_SSLCERT_BLOB, tls->certificates);
        set_pem(curl, CURLOPT_SSLKEY_BLOB, tls->key);
    }
}

static void describe_request(CURL *curl, const HttpRequest *request) {
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    /* A server may tie state to the connection, so it is reused however long it has been idle. */
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, (long)INT32_MAX);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout / MILLISECOND));
    if (http_is_loopback(request->url))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    describe_tls(curl, &request->tls);
    if (request->pin && curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, request->pin) == CURLE_OK) {
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (request->is_cancelled) {
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, request);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    }
    if (request->accepts_compression)
        curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (request->user_and_password)
        curl_easy_setopt(curl, CURLOPT_USERPWD, request->user_and_password);
    if (request->bearer_token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->bearer_token);
    }
    if (strcmp(request->method, "GET") != 0) {
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data ? request->body.data : "");
    }
}

/* libcurl asks before each send, also before the one that it repeats by itself. */
// NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's
static int allow_one_send(void *context, char *peer, char *own, int peer_port, int own_port) {
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    Transfer *transfer = context;
    if (transfer->was_sent) {
        transfer->refused = true;
        error_format(&transfer->refusal, ERROR_RETRY, "the connection closed without a reply");
    }
    transfer->was_sent = true;
    return transfer->refused ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static int count_attempt(void *context, char *peer, char *own, int peer_port, int own_port) {
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    ((Transfer *)context)->attempts++;
    return CURL_PREREQFUNC_OK;
}

static void begin_transfer(Transfer *transfer) {
    CURL *curl = transfer->curl;
    const HttpRequest *request = &transfer->request;
    transfer->headers = curl_slist_append(NULL, "Content-Type:");
    for (size_t i = 0; i < request->header_count; i++)
        transfer->headers = curl_slist_append(transfer->headers, request->headers[i]);
    describe_request(curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (request->is_sent_once) {
        curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, allow_one_send);
        curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    }
}

static bool judge_transfer(const Transfer *transfer, CURLcode code, int *status, Error *error) {
    long response_code = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response_code);
    *status = (int)response_code;
    if (transfer->refused) {
        *error = transfer->refusal;
        return false;
    }
    return code == CURLE_OK ||
           error_set(error, ERROR_RETRY, "%s",
                     *transfer->detail ? transfer->detail : curl_easy_strerror(code));
}

bool http_client_send(HttpClient *client, const HttpRequest *request, int *status, Error *error) {
    if (!client->curl && !(client->curl = curl_easy_init()))
        return error_set(error, ERROR_FATAL, "cannot start libcurl");
    Transfer transfer = {.curl = client->curl, .request = *request};
    begin_transfer(&transfer);
    bool ok = judge_transfer(&transfer, curl_easy_perform(client->curl), status, error);
    curl_easy_reset(client->curl);
    curl_slist_free_all(transfer.headers);
    return ok;
}

HttpPool *http_pool_new(Error *error) {
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!multi) {
        error_format(error, ERROR_FATAL, "cannot start libcurl");
        return NULL;
    }
    /* By default it keeps four for each request in flight, and so closes most in every lull. */
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_IDLE_CONNECTIONS);
    HttpPool *pool = memory_zeroed(sizeof *pool);
    pool->multi = multi;
    return pool;
}

static void remove_transfer(HttpPool *pool, size_t index) {
    Transfer *transfer = pool->transfers.items[index];
    pool->transfers.items[index] = pool->transfers.items[--pool->transfers.count];
    curl_multi_remove_handle(pool->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    free(transfer);
}

void http_pool_free(HttpPool *pool) {
    if (!pool)
        return;
    while (pool->transfers.count)
        remove_transfer(pool, 0);
    curl_multi_cleanup(pool->multi);
    free((void *)pool->transfers.items);
    free(pool);
}

bool http_pool_start(HttpPool *pool, const HttpRequest *request, Error *error) {
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(error, ERROR_FATAL, "cannot start libcurl");
    Transfer *transfer = memory_zeroed(sizeof *transfer);
    transfer->curl = curl;
    transfer->request = *request;
    begin_transfer(transfer);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, count_attempt);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    LIST_PUSH(&pool->transfers, transfer);
    CURLMcode code = curl_multi_add_handle(pool->multi, curl);
    if (code == CURLM_OK)
        return true;
    remove_transfer(pool, pool->transfers.count - 1);
    return error_set(error, ERROR_FATAL, "libcurl: %s", curl_multi_strerror(code));
}

static bool take_outcome(HttpPool *pool, HttpOutcome *outcome) {
    int left;
    const CURLMsg *message = curl_multi_info_read(pool->multi, &left);
    for (size_t i = 0; message && i < pool->transfers.count; i++) {
        const Transfer *transfer = pool->transfers.items[i];
        if (transfer->curl != message->easy_handle)
            continue;
        outcome->context = transfer->request.context;
        outcome->was_repeated = transfer->attempts > 1;
        if (!judge_transfer(transfer, message->data.result, &outcome->status, &outcome->error))
            outcome->status = 0;
        remove_transfer(pool, i);
        return true;
    }
    return false;
}

bool http_pool_wait(HttpPool *pool, int64_t deadline, HttpOutcome *outcome) {
    if (take_outcome(pool, outcome))
        return true;
    int64_t now = clock_steady();
    int64_t wait = deadline <= now ? 0 : deadline - now < MINUTE ? deadline - now : MINUTE;
    int running;
    curl_multi_poll(pool->multi, NULL, 0, (int)((wait + MILLISECOND - 1) / MILLISECOND), NULL);
    curl_multi_perform(pool->multi, &running);
    return take_outcome(pool, outcome);
}

void http_pool_wake(HttpPool *pool) {
    curl_multi_wakeup(pool->multi);
}
