#include "connector/cli/sql_session.h"

#include "connector/cli/terminal.h"

bool sql_session_open(SqlSession *session, Error *error) {
    Request request = {.path = "/v1/session/open", .parameters = {{"bound", "true"}}};
    json_t *reply = client_fetch_json(session->client, &request, error);
    session->id = memory_copy_string(json_string_value(json_object_get(reply, "session")));
    bool ok = reply && (session->id || client_refuse_reply(error));
    json_decref(reply);
    return ok;
}

/* If this fails, the session is already gone or goes with the connection. */
void sql_session_close(SqlSession *session) {
    if (!session->id)
        return;
    Request request = {.path = "/v1/session/close", .parameters = {{"session", session->id}}};
    Error ignored;
    json_t *reply = client_fetch_json(session->client, &request, &ignored);
    if (json_is_true(json_object_get(reply, "rolled_back")))
        terminal_print(stderr, "notice: ", "a transaction was still open, and was rolled back");
    json_decref(reply);
    free(session->id);
    session->id = NULL;
}

/* An error that has no position of its own gets that of its statement. */
static void name_script(const SqlSession *session, int first_line, Error *error) {
    if (text_starts_with(text_of(error->message), "line "))
        error_prepend(error, "%s, ", session->script_name);
    else
        error_prepend(error, "%s, line %d: ", session->script_name, first_line);
}

bool sql_session_run(SqlSession *session, Text statement, int first_line, Error *error) {
    char line[16];
    (void)snprintf(line, sizeof line, "%d", first_line);
    Request request = {
        .path = "/v1/sql",
        .parameters = {{"session", session->id},
                       {"line", line},
                       {session->bindings ? "bindings" : NULL, session->bindings}},
        .body = statement,
    };
    ResultPrinter *printer = result_printer_new(session->format);
    bool ok =
        client_call(session->client, &request, &(ReplyReader){result_printer_read, printer}, error);
    if (!ok && session->script_name)
        name_script(session, first_line, error);
    session->row_count = result_printer_finish(printer, ok ? NULL : error);
    if (!ok) {
        (void)fflush(stdout);
    } else if (!output_flush(error)) {
        terminal_print(stderr, "error: ", error->message);
        return false;
    }
    return ok;
}

bool sql_session_show(Client *client, const char *format, const char *query, const json_t *values,
                      Error *error) {
    char *bindings = json_dumps(values, JSON_COMPACT);
    SqlSession session = {.client = client,
                          .format = format_find(format ? format : "table", error),
                          .bindings = bindings};
    bool ok = session.format && sql_session_open(&session, error);
    if (ok) {
        ok = sql_session_run(&session, text_of(query), 1, error) ||
             error_set(error, error->kind, "%s", "");
        sql_session_close(&session);
    }
    free(bindings);
    return ok;
}

void sql_session_cancel(const SqlSession *session) {
    Request request = {.path = "/v1/session/cancel", .parameters = {{"session", session->id}}};
    Error error;
    if (!client_call_aside(session->client, &request, &error))
        terminal_print(stderr, "cannot cancel: ", error.message);
}
