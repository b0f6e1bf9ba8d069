#include "connector/server/snowflake/submission.h"

#include "base/json_read.h"
#include "connector/server/snowflake/bindings.h"

enum { LONGEST_TIMEOUT = 604800, MOST_SETTINGS = 1000 };

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

bool body_scan(Text text, JsonValue *body, Error *error) {
    Error cause;
    if (!json_scan(text, body, NULL, &cause))
        return refuse(error, "the body must be a JSON object: %s", cause.message);
    return body->kind == JSON_KIND_OBJECT || refuse(error, "the body must be a JSON object");
}

bool body_string(JsonValue object, const char *key, Arena *arena, const char **string,
                 Error *error) {
    JsonValue value = json_member(object, key);
    *string = NULL;
    if (value.kind == JSON_KIND_NULL)
        return true;
    if (value.kind != JSON_KIND_STRING)
        return refuse(error, "'%s' must be a string, not %s", key, json_kind_name(value.kind));
    Text text = json_unquote_copy(value, arena);
    *string = text.size ? text.data : NULL;
    return strlen(text.data) == text.size || refuse(error, "'%s' holds a NUL character", key);
}

static const char *scalar_text(JsonValue value, Arena *arena) {
    return (value.kind == JSON_KIND_STRING ? json_unquote_copy(value, arena)
                                           : arena_copy(arena, value.text))
        .data;
}

bool settings_read(JsonValue object, Arena *arena, Settings *settings, Error *error) {
    if (object.kind != JSON_KIND_NULL && object.kind != JSON_KIND_OBJECT)
        return refuse(error, "the parameters must be an object, not %s",
                      json_kind_name(object.kind));
    JsonMember member;
    size_t count = 0;
    for (JsonCursor cursor = json_enter(object); json_next(&cursor, &member);) {
        if (++count > MOST_SETTINGS)
            return refuse(error, "there may be %d parameters at most", MOST_SETTINGS);
        char *name = (char *)json_unquote_copy(member.key, arena).data;
        for (char *at = name; *at; at++)
            *at = ascii_upper(*at);
        if (member.value.kind != JSON_KIND_NULL)
            ARENA_PUSH(arena, settings, (Parameter){name, scalar_text(member.value, arena)});
    }
    return true;
}

bool setting_is_for_client(const char *name) {
    static const char *const PREFIXES[] = {"CLIENT_", "PYTHON_", "JDBC_",     "ODBC_",
                                           "GO_",     "GCS_",    "SNOWPARK_", "_"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (text_starts_with(text_of(name), PREFIXES[i]))
            return true;
    return false;
}

static bool read_count(Parameter setting, int64_t most, int64_t *count, Error *error) {
    return (text_to_int64(text_of(setting.value), count) && *count >= 0 && *count <= most) ||
           refuse(error, "%s takes a whole number from 0 to %lld, not '%.40s'", setting.name,
                  (long long)most, setting.value);
}

static const struct {
    const char *name;
    TypeKind first, last;
} FORMAT_SETTINGS[] = {
    /* The later of two that cover a type counts. */
    {"DATE_OUTPUT_FORMAT", TYPE_DATE, TYPE_DATE},
    {"TIME_OUTPUT_FORMAT", TYPE_TIME, TYPE_TIME},
    {"TIMESTAMP_OUTPUT_FORMAT", TYPE_TIMESTAMP_NTZ, TYPE_TIMESTAMP_TZ},
    {"TIMESTAMP_NTZ_OUTPUT_FORMAT", TYPE_TIMESTAMP_NTZ, TYPE_TIMESTAMP_NTZ},
    {"TIMESTAMP_LTZ_OUTPUT_FORMAT", TYPE_TIMESTAMP_LTZ, TYPE_TIMESTAMP_LTZ},
    {"TIMESTAMP_TZ_OUTPUT_FORMAT", TYPE_TIMESTAMP_TZ, TYPE_TIMESTAMP_TZ},
};

/* Takes it out of the list. Its value is NULL if it was not there. */
static Parameter take(Settings *settings, const char *name) {
    Parameter found = {name, NULL};
    size_t kept = 0;
    for (size_t i = 0; i < settings->count; i++) {
        if (strcmp(settings->items[i].name, name) == 0)
            found = settings->items[i];
        else
            settings->items[kept++] = settings->items[i];
    }
    settings->count = kept;
    return found;
}

/* In the SQL API they shape the cells. A driver formats values itself. */
static bool take_formats(Settings *settings, CellStyle *style, Error *error) {
    for (size_t i = 0; i < COUNT_OF(FORMAT_SETTINGS); i++) {
        Parameter format = take(settings, FORMAT_SETTINGS[i].name);
        for (TypeKind kind = FORMAT_SETTINGS[i].first;
             format.value && *format.value && kind <= FORMAT_SETTINGS[i].last; kind++) {
            moment_format_close(style->formats[kind]);
            if (!(style->formats[kind] = moment_format_open(text_of(format.value), error)))
                return error_wrap(error, "%s: ", format.name);
        }
    }
    Parameter binary = take(settings, "BINARY_OUTPUT_FORMAT");
    if (!binary.value || text_is_ignoring_case(text_of(binary.value), "HEX"))
        return true;
    style->binary_in_base64 = true;
    return text_is_ignoring_case(text_of(binary.value), "BASE64") ||
           refuse(error, "%s takes HEX or BASE64", binary.name);
}

static bool read_parameters(JsonValue body, Submission *submission, Error *error) {
    Settings *settings = &submission->settings;
    if (!settings_read(json_member(body, "parameters"), &submission->arena, settings, error))
        return false;
    Parameter count = take(settings, "MULTI_STATEMENT_COUNT");
    Parameter rows = take(settings, "ROWS_PER_RESULTSET");
    JsonValue seconds = json_member(body, "timeout");
    Parameter timeout = {"timeout", scalar_text(seconds, &submission->arena)};
    return (!count.value || read_count(count, INT32_MAX, &submission->statement_count, error)) &&
           (!rows.value || read_count(rows, INT64_MAX, &submission->row_limit, error)) &&
           (seconds.kind == JSON_KIND_NULL ||
            read_count(timeout, LONGEST_TIMEOUT, &submission->timeout, error)) &&
           (submission->style.dialect == DIALECT_DRIVER ||
            take_formats(settings, &submission->style, error));
}

static bool read_statement(JsonValue body, const Config *config, Submission *submission,
                           Error *error) {
    const char *key = submission->style.dialect == DIALECT_DRIVER ? "sqlText" : "statement";
    JsonValue sql = json_member(body, key);
    if (sql.kind != JSON_KIND_STRING)
        return refuse(error, "the body needs '%s', a string of SQL", key);
    if (json_member(body, "bindStage").kind != JSON_KIND_NULL)
        return refuse(error, "values cannot be bound from a stage; send them with the statement");
    submission->request.sql = json_unquote_copy(sql, &submission->arena);
    submission->request.describes_only = text_is(json_member(body, "describeOnly").text, "true");
    return bindings_read(json_member(body, "bindings"), config->memory_limit, &submission->arena,
                         &submission->request, error);
}

Submission *submission_read(JsonValue body, Dialect dialect, const Config *config, Error *error) {
    Submission *submission = memory_zeroed(sizeof *submission);
    submission->style.dialect = dialect;
    submission->statement_count = SESSION_STATEMENT_COUNT;
    if (read_statement(body, config, submission, error) && read_parameters(body, submission, error))
        return submission;
    submission_free(submission);
    return NULL;
}

void submission_free(Submission *submission) {
    cell_style_free(&submission->style);
    arena_free(&submission->arena);
    free(submission);
}
