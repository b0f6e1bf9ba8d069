/* The protocol of Snowflake's drivers: statements and their results. */
#include "base/clock.h"
#include "base/json_read.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "connector/server/snowflake/driver.h"

#include <inttypes.h>
#include <microhttpd.h>

enum { LONGEST_REQUEST_ID = 128, STATEMENT_TYPE_SELECT = 0x1000 };

static const char *request_key(ApiCall *call, const char *id) {
    return id && *id && strlen(id) <= LONGEST_REQUEST_ID
               ? arena_printf(&call->arena, "%s %s", call->ticket.subject, id)
               : NULL;
}

static Requester requester_of(const ApiCall *call) {
    return (Requester){DIALECT_DRIVER, api_access(call)};
}

/* ---- Replies ---- */

static bool reply_running(ApiCall *call, const Job *job, bool is_async) {
    driver_reply_begin(call, true, is_async ? "333334" : "333333", "Query execution in progress.");
    buffer_printf(&call->reply, "{\"queryId\":\"%s\",\"getResultUrl\":\"/queries/%s/result\"}",
                  job->id.text, job->id.text);
    driver_reply_end(call);
    return true;
}

static bool reply_failure(ApiCall *call, const char *id, SqlCode code, const char *message) {
    driver_reply_begin(call, false, code.code, message);
    buffer_printf(&call->reply, "{\"internalError\":false,\"errorCode\":\"%s\",\"sqlState\":\"%s\"",
                  code.code, code.sql_state);
    if (id)
        buffer_printf(&call->reply, ",\"queryId\":\"%s\"", id);
    buffer_append_char(&call->reply, '}');
    driver_reply_end(call);
    return true;
}

static bool reply_not_found(ApiCall *call) {
    return reply_failure(call, NULL, SQL_CODE_NO_STATEMENT,
                         "the statement is not found, or its result is no longer kept");
}

/* As the client reached the server, which may be through a proxy that ends TLS. */
static const char *base_url(ApiCall *call) {
    const char *forwarded = api_header(call, "X-Forwarded-Proto");
    const char *host = api_header(call, MHD_HTTP_HEADER_HOST);
    bool is_secure = call->head.is_secure || (forwarded && strcmp(forwarded, "https") == 0);
    return arena_printf(&call->arena, "http%s://%s", is_secure ? "s" : "",
                        host && utf8_is_valid(text_of(host)) ? host : "");
}

/* Their ticket is for this result alone, since a client may read on after its session has closed.
 */
static void write_chunks(ApiCall *call, const Job *job) {
    const ResultSpool *result = &job->outcome->result;
    Buffer *out = &call->reply;
    const char *base = base_url(call);
    buffer_printf(
        out, ",\"chunkHeaders\":{\"Authorization\":\"Snowflake Token=\\\"%s\\\"\"},\"chunks\":[",
        driver_ticket(call, TICKET_RESULT, job->id.text));
    for (size_t i = 1; i < result->partitions.count; i++) {
        Extent chunk = result->partitions.items[i];
        buffer_printf(out,
                      "%s{\"rowCount\":%" PRId64
                      ",\"uncompressedSize\":%zu,\"compressedSize\":%zu,\"url\":",
                      i > 1 ? "," : "", chunk.row_count, chunk.size, chunk.size);
        cell_write_string(
            out, arena_printf(&call->arena, "%s/queries/%s/chunks/%zu", base, job->id.text, i));
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, ']');
}

static bool reply_result(ApiCall *call, const Job *job, int statement_type, Error *error) {
    const Outcome *outcome = job->outcome;
    const ResultSpool *result = &outcome->result;
    Buffer *out = &call->reply;
    driver_reply_begin(call, true, NULL, NULL);
    buffer_printf(
        out,
        "{\"queryId\":\"%s\",\"queryResultFormat\":\"json\",\"version\":1,\"statementTypeId\":%d,"
        "\"total\":%" PRId64 ",\"returned\":%" PRId64 ",%s",
        job->id.text, statement_type, result->row_count, result->row_count,
        buffer_string(&outcome->session_state));
    buffer_printf(out, ",\"arrayBindSupported\":%s",
                  statement_type_is_dml(statement_type) ? "true" : "false");
    if (statement_type_is_dml(statement_type))
        buffer_printf(out,
                      ",\"stats\":{\"numRowsInserted\":%" PRId64 ",\"numRowsUpdated\":%" PRId64
                      ",\"numRowsDeleted\":%" PRId64 ",\"numDmlDuplicates\":0}",
                      outcome->inserted, outcome->updated, outcome->deleted);
    if (statement_type == STATEMENT_TYPE_MULTIPLE)
        buffer_printf(out, ",\"resultIds\":\"%s\",\"resultTypes\":\"%s\"",
                      buffer_string(&outcome->part_ids), buffer_string(&outcome->part_types));
    if (result->partitions.count > 1)
        write_chunks(call, job);
    json_write_key(out, "rowtype");
    bool ok = result_spool_read(result, result->columns, out, error);
    buffer_append_string(out, ",\"rowset\":[");
    ok = ok && result_spool_read(result, result->partitions.items[0], out, error);
    buffer_append_string(out, "]}");
    driver_reply_end(call);
    return ok;
}

typedef enum {
    REPLY_AT_ONCE, /* only that it has been taken */
    REPLY_IN_FULL,
    REPLY_AS_QUERY, /* in full, as if a SELECT had made the rows */
} ReplyKind;

/* It releases the job. */
static bool reply_job(ApiCall *call, Job *job, ReplyKind kind, Error *error) {
    JobState state =
        kind == REPLY_AT_ONCE ? JOB_RUNNING : jobs_await(api_jobs(call), job, api_patience(call));
    bool ok;
    if (state == JOB_RUNNING)
        ok = reply_running(call, job, kind == REPLY_AT_ONCE);
    else if (state == JOB_FAILED)
        ok = reply_failure(call, job->id.text, job->outcome->code,
                           buffer_string(&job->outcome->message));
    else
        ok = reply_result(
            call, job,
            kind == REPLY_AS_QUERY ? STATEMENT_TYPE_SELECT : job->outcome->statement_type, error);
    jobs_release(api_jobs(call), job);
    return ok;
}

/* ---- Two statements that are about other statements ---- */

/* The job whose id is all that `sql` has between two texts, which are in upper case and unspaced.
 */
static Job *find_named_job(ApiCall *call, Text sql, const char *before, const char *after) {
    char packed[128];
    size_t size = 0;
    for (size_t i = 0; i < sql.size; i++) {
        if (size == sizeof packed)
            return NULL;
        if (!strchr(" \t\r\n", sql.data[i]))
            packed[size++] = ascii_upper(sql.data[i]);
    }
    Text rest = {packed, size - (size && packed[size - 1] == ';')};
    size_t id_size = QUERY_ID_SIZE - 1;
    if (rest.size < strlen(before) + id_size || !text_starts_with(rest, before))
        return NULL;
    rest = text_from(rest, strlen(before));
    return text_is(text_from(rest, id_size), after)
               ? jobs_find(api_jobs(call), requester_of(call), (Text){rest.data, id_size})
               : NULL;
}

/*
 * This is how drivers fetch the result of a statement that ran asynchronously. The engine could
 * answer only for a small result of the same session.
 */
static Job *find_scanned_job(ApiCall *call, const Submission *submission) {
    return submission->request.describes_only
               ? NULL
               : find_named_job(call, submission->request.sql, "SELECT*FROMTABLE(RESULT_SCAN('",
                                "'))");
}

/* It cannot wait its turn, since that may come after the statement which it is to cancel. */
static void cancel_if_asked(ApiCall *call, Submission *submission) {
    Job *job =
        submission->request.describes_only
            ? NULL
            : find_named_job(call, submission->request.sql, "SELECTSYSTEM$CANCEL_QUERY('", "')");
    if (!job)
        return;
    const char *answer = conversations_cancel(api_conversations(call), job)
                             ? arena_printf(&call->arena, "query [%s] terminated.", job->id.text)
                             : "Identified SQL statement is not currently executing.";
    submission->request.sql =
        text_of(arena_printf(&submission->arena, "SELECT '%s' AS \"SYSTEM$CANCEL_QUERY\"", answer));
    jobs_release(api_jobs(call), job);
}

/* ---- The handlers ---- */

bool driver_query(ApiCall *call, Error *error) {
    JsonValue body;
    if (!body_scan(buffer_text(&call->body), &body, error))
        return false;
    ReplyKind kind =
        text_is(json_member(body, "asyncExec").text, "true") ? REPLY_AT_ONCE : REPLY_IN_FULL;
    Submission *submission =
        submission_read(body, DIALECT_DRIVER, call->head.service->config, error);
    buffer_free(&call->body);
    if (!submission)
        return false;
    Job *job = find_scanned_job(call, submission);
    if (job) {
        submission_free(submission);
        return reply_job(call, job, kind == REPLY_IN_FULL ? REPLY_AS_QUERY : kind, error);
    }
    cancel_if_asked(call, submission);
    job = conversation_submit(api_conversations(call), call->ticket.subject, submission,
                              request_key(call, api_parameter(call, "requestId")), error);
    return job && reply_job(call, job, kind, error);
}

bool driver_result(ApiCall *call, Error *error) {
    Job *job = jobs_find(api_jobs(call), requester_of(call), call->names[0]);
    return job ? reply_job(call, job, REPLY_IN_FULL, error) : reply_not_found(call);
}

/* Rows with no brackets around them, which the driver adds. So they are not JSON. */
bool driver_chunk(ApiCall *call, Error *error) {
    if (!text_is(call->names[0], call->ticket.subject))
        return api_refuse(call, MHD_HTTP_UNAUTHORIZED, "the token is for another result");
    Job *job = jobs_find(api_jobs(call), requester_of(call), call->names[0]);
    const ResultSpool *result =
        job && jobs_await(api_jobs(call), job, 0) == JOB_SUCCEEDED ? &job->outcome->result : NULL;
    int64_t index = 0;
    bool ok =
        result && text_to_int64(call->names[1], &index) &&
                (uint64_t)index < result->partitions.count
            ? result_spool_read(result, result->partitions.items[index], &call->reply, error) ||
                  api_fail(call, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL)
            : api_refuse(call, MHD_HTTP_NOT_FOUND,
                         "there is no such chunk, or its result is no longer kept");
    if (job)
        jobs_release(api_jobs(call), job);
    return ok;
}

static void write_state(ApiCall *call, Job *job) {
    Buffer *out = &call->reply;
    JobState state = jobs_await(api_jobs(call), job, 0);
    static const char *const NAMES[] = {
        [JOB_RUNNING] = "RUNNING", [JOB_FAILED] = "FAILED_WITH_ERROR", [JOB_SUCCEEDED] = "SUCCESS"};
    buffer_printf(out, "{\"id\":\"%s\",\"status\":\"%s\",\"startTime\":%" PRId64, job->id.text,
                  NAMES[state], job->created_at / MILLISECOND);
    if (state == JOB_FAILED) {
        buffer_printf(out, ",\"errorCode\":\"%s\",\"errorMessage\":", job->outcome->code.code);
        json_write_string(out, buffer_text(&job->outcome->message));
    }
    buffer_append_string(out, "}]");
    if (state == JOB_FAILED)
        buffer_printf(out, ",\"sqlState\":\"%s\"", job->outcome->code.sql_state);
}

bool driver_monitor(ApiCall *call, Error *error) {
    (void)error;
    /* Version 5 of the Python driver doubles the slash before the id. */
    Text id = text_from(call->names[0], text_starts_with(call->names[0], "/"));
    Job *job = jobs_find(api_jobs(call), requester_of(call), id);
    driver_reply_begin(call, true, NULL, NULL);
    buffer_append_string(&call->reply, job ? "{\"queries\":[" : "{\"queries\":[]");
    if (job) {
        write_state(call, job);
        jobs_release(api_jobs(call), job);
    }
    buffer_append_char(&call->reply, '}');
    driver_reply_end(call);
    return true;
}

static bool abort_job(ApiCall *call, Job *job) {
    if (!job)
        return reply_not_found(call);
    conversations_cancel(api_conversations(call), job);
    jobs_release(api_jobs(call), job);
    return driver_reply_done(call);
}

bool driver_abort_query(ApiCall *call, Error *error) {
    (void)error;
    return abort_job(call, jobs_find(api_jobs(call), requester_of(call), call->names[0]));
}

bool driver_abort_request(ApiCall *call, Error *error) {
    JsonValue body;
    const char *id;
    if (!body_scan(call->body.size ? buffer_text(&call->body) : text_of("{}"), &body, error) ||
        !body_string(body, "requestId", &call->arena, &id, error))
        return false;
    Job *job = jobs_find_request(api_jobs(call), requester_of(call), request_key(call, id));
    return job ? abort_job(call, job) : driver_reply_done(call);
}
