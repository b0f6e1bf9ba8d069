/* Snowflake's SQL API, version 2. docs/drivers.md describes it. */
#include "base/clock.h"
#include "base/json_read.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "connector/server/snowflake/conversations.h"
#include "connector/server/snowflake/protocol.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <zlib.h>

#define STATEMENTS "/api/v2/statements"
#define CODE_SUCCESS "090001"

enum { LONGEST_REQUEST_ID = 128 };

static Requester requester_of(const ApiCall *call) {
    return (Requester){DIALECT_SQL_API, api_access(call)};
}

/* ---- Replies ---- */

/* It leaves the object open. */
static void write_status(ApiCall *call, const char *handle, SqlCode code, const char *message) {
    Buffer *out = &call->reply;
    buffer_printf(out, "{\"code\":\"%s\",\"message\":", code.code);
    json_write_string(out, text_of(message));
    if (code.sql_state)
        buffer_printf(out, ",\"sqlState\":\"%s\"", code.sql_state);
    const char *request_id = api_parameter(call, "requestId");
    if (request_id && utf8_is_valid(text_of(request_id))) {
        json_write_key(out, "requestId");
        json_write_string(out, text_of(request_id));
    }
    if (!handle)
        return;
    buffer_printf(out, ",\"statementHandle\":\"%s\",\"statementStatusUrl\":\"" STATEMENTS "/%s",
                  handle, handle);
    /* As in Snowflake, the URL that comes with a result has a query already. */
    bool is_uuid = request_id && !request_id[strspn(request_id, "0123456789abcdefABCDEF-")];
    if (strcmp(code.code, CODE_SUCCESS) == 0)
        buffer_printf(out, "?requestId=%s", is_uuid ? request_id : handle);
    buffer_append_char(out, '"');
}

static bool reply_status(ApiCall *call, int status, const char *handle, SqlCode code,
                         const char *message) {
    call->status = status;
    write_status(call, handle, code, message);
    buffer_append_string(&call->reply, "}\n");
    return true;
}

static void write_link(ApiCall *call, const Job *job, size_t partition) {
    size_t last = job->outcome->result.partitions.count - 1;
    const struct {
        const char *relation;
        size_t partition;
    } links[] = {{"first", 0}, {"prev", partition - 1}, {"next", partition + 1}, {"last", last}};
    Buffer header = {0};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (links[i].partition <= last)
            buffer_printf(&header, "%s<" STATEMENTS "/%s?partition=%zu>; rel=\"%s\"", i ? "," : "",
                          job->id.text, links[i].partition, links[i].relation);
    call->reply_link = buffer_finish(&header, &call->arena);
}

static bool write_data(Buffer *out, const ResultSpool *result, size_t partition, Error *error) {
    json_write_key(out, "data");
    buffer_append_char(out, '[');
    bool ok = result_spool_read(result, result->partitions.items[partition], out, error);
    buffer_append_string(out, "]}\n");
    return ok;
}

static bool write_metadata(Buffer *out, const ResultSpool *result, Error *error) {
    buffer_printf(out,
                  ",\"resultSetMetaData\":{\"numRows\":%" PRId64
                  ",\"format\":\"jsonv2\",\"partitionInfo\":[",
                  result->row_count);
    for (size_t i = 0; i < result->partitions.count; i++)
        buffer_printf(out, "%s{\"rowCount\":%" PRId64 ",\"uncompressedSize\":%zu}", i ? "," : "",
                      result->partitions.items[i].row_count, result->partitions.items[i].size);
    buffer_append_string(out, "],\"rowType\":");
    bool ok = result_spool_read(result, result->columns, out, error);
    buffer_append_char(out, '}');
    return ok;
}

static bool reply_result(ApiCall *call, const Job *job, Error *error) {
    const Outcome *outcome = job->outcome;
    Buffer *out = &call->reply;
    write_status(call, job->id.text, (SqlCode){CODE_SUCCESS, "00000"},
                 "Statement executed successfully.");
    buffer_printf(out, ",\"createdOn\":%" PRId64, job->created_at / MILLISECOND);
    if (statement_type_is_dml(outcome->statement_type))
        buffer_printf(out,
                      ",\"stats\":{\"numRowsInserted\":%" PRId64 ",\"numRowsUpdated\":%" PRId64
                      ",\"numRowsDeleted\":%" PRId64 ",\"numDuplicateRowsUpdated\":0}",
                      outcome->inserted, outcome->updated, outcome->deleted);
    if (outcome->part_ids.size) {
        const char *before = ",\"statementHandles\":[";
        Text rest = buffer_text(&outcome->part_ids);
        for (Text id; text_next_part(&rest, ',', &id); before = ",")
            buffer_printf(out, "%s\"%.*s\"", before, TEXT_ARGS(id));
        buffer_append_char(out, ']');
    }
    return write_metadata(out, &outcome->result, error) &&
           write_data(out, &outcome->result, 0, error);
}

static bool compress_reply(ApiCall *call, Error *error) {
    enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)call->reply.data, .avail_in = (uInt)call->reply.size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, ERROR_RETRY, "cannot compress the partition");
    Buffer packed = {0};
    stream.avail_out = (uInt)deflateBound(&stream, call->reply.size);
    stream.next_out = (Bytef *)buffer_extend(&packed, stream.avail_out);
    bool ok = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    buffer_truncate(&packed, stream.total_out);
    deflateEnd(&stream);
    buffer_free(&call->reply);
    call->reply = packed;
    call->reply_encoding = "gzip";
    return ok || error_set(error, ERROR_RETRY, "cannot compress the partition");
}

static bool reply_partition(ApiCall *call, const Job *job, Error *error) {
    const ResultSpool *result = &job->outcome->result;
    const char *asked = api_parameter(call, "partition");
    int64_t partition = 0;
    if (asked && (!text_to_int64(text_of(asked), &partition) ||
                  (uint64_t)partition >= result->partitions.count))
        return api_refuse(call, MHD_HTTP_BAD_REQUEST, "'partition' must be from 0 to %zu",
                          result->partitions.count - 1);
    write_link(call, job, (size_t)partition);
    if (partition == 0)
        return reply_result(call, job, error);
    buffer_append_char(&call->reply, '{');
    return write_data(&call->reply, result, (size_t)partition, error) &&
           compress_reply(call, error);
}

static bool reply_running(ApiCall *call, const Job *job) {
    return reply_status(call, MHD_HTTP_ACCEPTED, job->id.text, (SqlCode){"333334", NULL},
                        "Asynchronous execution in progress. Use provided query id to perform "
                        "query monitoring and management.");
}

static bool reply_job(ApiCall *call, Job *job, int64_t patience, Error *error) {
    JobState state = jobs_await(api_jobs(call), job, patience);
    if (state == JOB_RUNNING)
        return reply_running(call, job);
    if (state == JOB_SUCCEEDED)
        return reply_partition(call, job, error);
    SqlCode code = job->outcome->code;
    bool is_timed_out = strcmp(code.code, SQL_CODE_TIMED_OUT.code) == 0;
    return reply_status(call,
                        is_timed_out ? MHD_HTTP_REQUEST_TIMEOUT : MHD_HTTP_UNPROCESSABLE_CONTENT,
                        job->id.text, code, buffer_string(&job->outcome->message));
}

/* ---- Submitting ---- */

static bool read_flag(ApiCall *call, const char *name, bool *flag) {
    const char *value = api_parameter(call, name);
    if (!value)
        return true;
    *flag = text_is_ignoring_case(text_of(value), "true");
    return *flag || text_is_ignoring_case(text_of(value), "false") ||
           api_refuse(call, MHD_HTTP_BAD_REQUEST, "'%s' takes true or false", name);
}

/* A different statement is no retry, whatever id it comes with. */
static bool read_request_key(ApiCall *call, JsonValue body, const char **key) {
    const char *id = api_parameter(call, "requestId");
    if (!id || !*id)
        return true;
    if (strlen(id) > LONGEST_REQUEST_ID)
        return api_refuse(call, MHD_HTTP_BAD_REQUEST, "'requestId' may have %d bytes",
                          LONGEST_REQUEST_ID);
    Buffer what = {0};
    static const char *const MEMBERS[] = {"statement", "bindings", "database", "schema"};
    for (size_t i = 0; i < COUNT_OF(MEMBERS); i++)
        json_write_canonical(&what, json_member(body, MEMBERS[i]));
    *key = arena_printf(&call->arena, "%s %016" PRIx64, id, text_hash(buffer_text(&what), 0));
    buffer_free(&what);
    return true;
}

/* There are no warehouses or roles, so those two fields have no effect. */
static bool open_conversation(ApiCall *call, JsonValue body, Buffer *key, Error *error) {
    const char *database;
    const char *schema;
    if (!body_string(body, "database", &call->arena, &database, error) ||
        !body_string(body, "schema", &call->arena, &schema, error))
        return false;
    Session *session = session_open(call->head.service->engine, api_access(call), error);
    if (!session)
        return false;
    session_start_in(session, database, schema);
    return conversation_open(api_conversations(call), session, requester_of(call), key, error) ||
           api_fail(call, MHD_HTTP_TOO_MANY_REQUESTS, NULL);
}

static Job *submit(ApiCall *call, JsonValue body, const char *request_key, Error *error) {
    bool is_nullable = true;
    Submission *submission =
        submission_read(body, DIALECT_SQL_API, call->head.service->config, error);
    if (!submission)
        return NULL;
    Job *job = NULL;
    Buffer key = {0};
    if (read_flag(call, "nullable", &is_nullable) && open_conversation(call, body, &key, error)) {
        submission->style.quotes_null = !is_nullable;
        job = conversation_submit(api_conversations(call), buffer_string(&key), submission,
                                  request_key, error);
    } else {
        submission_free(submission);
    }
    buffer_free(&key);
    return job;
}

static bool post_statement(ApiCall *call, Error *error) {
    JsonValue body;
    bool is_async = false;
    const char *request_key = NULL;
    if (!body_scan(buffer_text(&call->body), &body, error) ||
        !read_flag(call, "async", &is_async) || !read_request_key(call, body, &request_key))
        return false;
    Job *job = jobs_find_request(api_jobs(call), requester_of(call), request_key);
    if (!job && !(job = submit(call, body, request_key, error)))
        return false;
    buffer_free(&call->body);
    bool ok = is_async ? reply_running(call, job) : reply_job(call, job, api_patience(call), error);
    jobs_release(api_jobs(call), job);
    return ok;
}

/* ---- By handle ---- */

static Job *find_job(ApiCall *call, Error *error) {
    Job *job = jobs_find(api_jobs(call), requester_of(call), call->names[0]);
    if (!job) {
        error_format(error, ERROR_USAGE, "Statement %.*s not found",
                     TEXT_ARGS(text_prefix(call->names[0], 64)));
        api_fail(call, MHD_HTTP_NOT_FOUND, SQL_CODE_NO_STATEMENT.code);
    }
    return job;
}

static bool get_statement(ApiCall *call, Error *error) {
    Job *job = find_job(call, error);
    if (!job)
        return false;
    bool ok = reply_job(call, job, 0, error);
    jobs_release(api_jobs(call), job);
    return ok;
}

/* It waits for the end, since a statement may still commit as it is being cancelled. */
static bool cancel_statement(ApiCall *call, Error *error) {
    Job *job = find_job(call, error);
    if (!job)
        return false;
    conversations_cancel(api_conversations(call), job);
    JobState state = jobs_await(api_jobs(call), job, api_patience(call));
    if (state == JOB_RUNNING ||
        (state == JOB_FAILED && strcmp(job->outcome->code.code, SQL_CODE_CANCELLED.code) == 0))
        reply_status(call, MHD_HTTP_OK, job->id.text, SQL_CODE_CANCELLED, "SQL execution canceled");
    else
        reply_status(call, MHD_HTTP_OK, job->id.text, (SqlCode){"000605", "57014"},
                     "the statement had already ended");
    jobs_release(api_jobs(call), job);
    return true;
}

/* ---- The protocol ---- */

static void write_failure(ApiCall *call) {
    ErrorKind kind = call->error.kind;
    SqlCode code = {call->failure_code, NULL};
    if (!call->status && kind == ERROR_DATA) {
        call->status = MHD_HTTP_UNPROCESSABLE_CONTENT;
        code = sql_code_of(&call->error);
    }
    int status = call->status ? call->status : error_http_status(kind);
    if (!code.code)
        code.code = status == MHD_HTTP_UNAUTHORIZED  ? "390303"
                    : status == MHD_HTTP_BAD_REQUEST ? "390142"
                                                     : arena_printf(&call->arena, "390%d", status);
    reply_status(call, status, NULL, code, call->error.message);
}

static const ApiRoute ROUTES[] = {
    {"POST", STATEMENTS, NEEDS_READ_TOKEN, 64 * MIB, API_JSON, post_statement},
    {"POST", STATEMENTS "/*/cancel", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, cancel_statement},
    {"GET", STATEMENTS "/*", NEEDS_READ_TOKEN, 64 * KIB, API_JSON, get_statement},
    {0},
};

static const char *const PREFIXES[] = {"/api/", NULL};

const Protocol sql_api_protocol = {
    .prefixes = PREFIXES,
    .routes = ROUTES,
    .authenticate = api_authenticate_bearer,
    .write_failure = write_failure,
};
