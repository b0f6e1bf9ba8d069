#include "connector/server/route.h"

#include "connector/server/console.h"
#include "connector/server/exposition.h"

#define JSON "application/json"
#define JSON_LINES "application/x-ndjson"

/* docs/http.md describes each. */
static const Route routes[] = {
    {"GET", "/healthz", NEEDS_NO_TOKEN, JSON, route_health},
    {"GET", "/readyz", NEEDS_READ_TOKEN, JSON, route_ready},
    {"GET", "/metrics", NEEDS_READ_TOKEN, EXPOSITION_CONTENT_TYPE, route_metrics},
    {"GET", "/v1/about", NEEDS_READ_TOKEN, JSON, route_about},
    {"GET", "/v1/status", NEEDS_READ_TOKEN, JSON, route_status},
    {"GET", "/v1/graph", NEEDS_READ_TOKEN, JSON, route_graph},
    {"POST", "/v1/sql", NEEDS_READ_TOKEN, JSON_LINES, route_sql},
    {"POST", "/v1/sql/split", NEEDS_READ_TOKEN, JSON, route_sql_split},
    {"POST", "/v1/session/open", NEEDS_READ_TOKEN, JSON, route_session_open},
    {"POST", "/v1/session/cancel", NEEDS_READ_TOKEN, JSON, route_session_cancel},
    {"POST", "/v1/session/close", NEEDS_READ_TOKEN, JSON, route_session_close},
    {"POST", "/v1/apply", NEEDS_FULL_TOKEN, JSON_LINES, route_apply},
    {"POST", "/v1/offsets", NEEDS_FULL_TOKEN, JSON, route_offsets},
    {"GET", "/v1/worker/offsets", NEEDS_READ_TOKEN, JSON_LINES, route_worker_offsets},
    {"POST", "/v1/dead-letters", NEEDS_FULL_TOKEN, JSON, route_dead_letters},
    {"POST", "/v1/backup", NEEDS_FULL_TOKEN, JSON, route_backup},
    {"POST", "/v1/verify", NEEDS_READ_TOKEN, JSON, route_verify},
};

const Route *route_at(size_t index) {
    return index < COUNT_OF(routes) ? &routes[index] : NULL;
}

const Route *route_find(const char *path) {
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    }
    return console_route_find(path);
}

/* It needs no token, so it says nothing about the cause. */
bool route_health(Call *call, Error *error) {
    if (call->service->engine && engine_is_broken(call->service->engine, error))
        return error_set(error, ERROR_RETRY, "the engine has stopped");
    return call_reply_json(call, json_pack("{sb}", "ok", true), error);
}
