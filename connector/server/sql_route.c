/* POST /v1/sql: one statement in, and its result out as lines, sent while it is still running. */
#include "base/json_read.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "connector/server/sessions.h"
#include "sink/rows/cast.h"

#include <limits.h>

/* A result up to this size goes out whole, so that a failure can still set the HTTP status. */
enum { SEND_SIZE = 64 * KIB };

enum { LARGEST_SPLIT_SCRIPT = 2 * MIB };

static bool write_columns(void *context, const ResultColumn *columns, size_t count, Error *error) {
    (void)error;
    Buffer *out = &((Call *)context)->reply;
    buffer_append_string(out, "{\"columns\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(out, i ? ",{\"name\":" : "{\"name\":");
        json_write_string(out, text_of(columns[i].name));
        buffer_printf(out, ",\"type\":\"%s\"}", type_name(columns[i].type).text);
    }
    buffer_append_string(out, "]}\n");
    return true;
}

static bool write_row(void *context, const Text *cells, size_t count, Error *error) {
    Call *call = context;
    buffer_append_char(&call->reply, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_append_char(&call->reply, ',');
        if (cells[i].data)
            json_write_string(&call->reply, cells[i]);
        else
            buffer_append_string(&call->reply, "null");
    }
    buffer_append_string(&call->reply, "]\n");
    return call->reply.size < SEND_SIZE || call->send(call, error);
}

static void write_notice(void *context, const char *message) {
    Buffer *out = &((Call *)context)->reply;
    buffer_append_string(out, "{\"notice\":");
    json_write_string(out, text_of(message));
    buffer_append_string(out, "}\n");
}

static bool read_binding(JsonValue json, Arena *arena, Binding *binding, Error *error) {
    static const TypeKind kinds[] = {
        [JSON_KIND_NULL] = TYPE_NULL,      [JSON_KIND_BOOLEAN] = TYPE_BOOLEAN,
        [JSON_KIND_INTEGER] = TYPE_NUMBER, [JSON_KIND_FRACTION] = TYPE_FLOAT,
        [JSON_KIND_STRING] = TYPE_VARCHAR, [JSON_KIND_ARRAY] = TYPE_ARRAY,
        [JSON_KIND_OBJECT] = TYPE_OBJECT,
    };
    binding->type = type_of(kinds[json.kind]);
    binding->value.is_null = json.kind == JSON_KIND_NULL;
    return binding->value.is_null ||
           cast_json(&(CastContext){.arena = arena}, json, binding->type, &binding->value, error);
}

/* An array binds by position, and an object by name. */
static bool read_bindings(const char *text, Arena *arena, StatementRequest *request, Error *error) {
    JsonValue all;
    if (!json_scan(text_of(text), &all, NULL, error))
        return false;
    if (all.kind != JSON_KIND_ARRAY && all.kind != JSON_KIND_OBJECT)
        return error_set(error, ERROR_USAGE, "expected a JSON array or object");
    LIST(Binding) bindings = {0};
    bool ok = true;
    JsonMember member;
    for (JsonCursor cursor = json_enter(all); ok && json_next(&cursor, &member);) {
        Binding binding = {0};
        if (all.kind == JSON_KIND_OBJECT)
            binding.name = json_unquote_copy(member.key, arena).data;
        ok = read_binding(member.value, arena, &binding, error);
        ARENA_PUSH(arena, &bindings, binding);
    }
    request->bindings = bindings.items;
    request->binding_count = bindings.count;
    return ok;
}

static bool read_request(const Call *call, Arena *arena, StatementRequest *request, Error *error) {
    const char *line = call_parameter(call, "line");
    int64_t first_line = 1;
    if (line &&
        (!text_to_int64(text_of(line), &first_line) || first_line < 1 || first_line > INT_MAX / 2))
        return error_set(error, ERROR_USAGE, "the parameter 'line' must be a line number");
    Text sql = call->request->body.data ? text_without_bom(call->request->body) : text_of("");
    *request = (StatementRequest){.sql = sql, .first_line = (int)first_line};
    const char *bindings = call_parameter(call, "bindings");
    return !bindings || read_bindings(bindings, arena, request, error) ||
           error_wrap(error, "in the bindings: ");
}

static bool run(Call *call, const StatementRequest *request, Error *error) {
    bool is_kept = call_parameter(call, "session") != NULL;
    Session *session = is_kept ? sessions_borrow(call, error)
                               : session_open(call->service->engine, call->access, error);
    if (!session)
        return false;
    ResultWriter writer = {write_columns, write_row, write_notice, call};
    call->guard(call, session);
    bool ok = session_execute(session, request, &writer, error);
    call->guard(call, NULL);
    if (is_kept)
        sessions_return(call->service->sessions, session);
    else
        session_close(session);
    return ok;
}

bool route_sql(Call *call, Error *error) {
    Arena arena = {0};
    StatementRequest request;
    bool ok = read_request(call, &arena, &request, error) && run(call, &request, error);
    arena_free(&arena);
    return ok;
}

/* The pieces add up to the whole script, so that an editor can tell where each one lies. */
bool route_sql_split(Call *call, Error *error) {
    if (!utf8_is_valid(call->request->body))
        return error_set(error, ERROR_USAGE, "the script is not valid UTF-8");
    if (call->request->body.size > LARGEST_SPLIT_SCRIPT)
        return error_set(error, ERROR_USAGE,
                         "the script is past the limit of 2 MiB; run it with `penstock sql -f`");
    buffer_append_string(&call->reply, "{\"pieces\":[");
    for (Text rest = call->request->body; rest.size;) {
        size_t size = engine_statement_size(rest);
        Text piece = {rest.data, size ? size : rest.size};
        rest = text_from(rest, piece.size);
        buffer_append_string(&call->reply, "{\"text\":");
        json_write_string(&call->reply, piece);
        buffer_printf(&call->reply, ",\"is_blank\":%s}%s",
                      engine_statement_is_blank(piece) ? "true" : "false", rest.size ? "," : "");
    }
    buffer_append_string(&call->reply, "]}\n");
    return true;
}
