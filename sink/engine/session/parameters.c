#include "sink/engine/session/parameters.h"

#include "base/nearest.h"
#include "sink/rows/time_zone.h"

enum { LONGEST_TIMEOUT = 604800 };

typedef enum {
    KIND_SECONDS,
    KIND_COUNT,
    KIND_FLAG,
    KIND_ZONE,
    KIND_TEXT,    /* only kept, for SHOW PARAMETERS */
    KIND_IGNORED, /* the same, with a notice */
    KIND_FIXED,   /* changes answers in Snowflake, and only its default is implemented */
} ParameterKind;

typedef struct {
    const char *name;
    ParameterKind kind;
    const char *fallback;
    size_t offset;
    const char *description;
} Parameter;

#define FIELD(name) offsetof(Parameters, name)

static const Parameter parameter_table[] = {
    {"AUTOCOMMIT", KIND_FLAG, "true", FIELD(autocommit),
     "Whether DML outside BEGIN commits by itself"},
    {"ERROR_ON_NONDETERMINISTIC_MERGE", KIND_FLAG, "true", FIELD(strict_merge),
     "Whether MERGE fails when several source rows would change one row"},
    {"ERROR_ON_NONDETERMINISTIC_UPDATE", KIND_FLAG, "false", FIELD(strict_update),
     "Whether UPDATE fails when a row joins several source rows"},
    {"IDLE_TRANSACTION_TIMEOUT_IN_SECONDS", KIND_SECONDS, "900", FIELD(idle_timeout),
     "A transaction that is idle for this long is rolled back; 0 is never"},
    {"JS_TREAT_INTEGER_AS_BIGINT", KIND_FLAG, "false", FIELD(integers_as_bigint),
     "Whether the Node.js driver gives whole numbers as big integers"},
    {"LOCK_TIMEOUT", KIND_SECONDS, "43200", FIELD(lock_timeout),
     "How long a statement waits for a lock; 0 is not at all"},
    {"MULTI_STATEMENT_COUNT", KIND_COUNT, "1", 0,
     "How many statements each request of a driver holds; 0 is any number"},
    {"QUERY_TAG", KIND_TEXT, "", 0, "A label of your own"},
    {"STATEMENT_TIMEOUT_IN_SECONDS", KIND_SECONDS, "172800", FIELD(statement_timeout),
     "A statement that runs for this long is cancelled; 0 is never"},
    {"TIMEZONE", KIND_ZONE, "UTC", 0, "The session's time zone"},
    {"TRANSACTION_ABORT_ON_ERROR", KIND_FLAG, "false", FIELD(abort_on_error),
     "Whether a failed statement rolls back its whole transaction"},

    {"BINARY_INPUT_FORMAT", KIND_FIXED, "HEX", 0, NULL},
    {"BINARY_OUTPUT_FORMAT", KIND_FIXED, "HEX", 0, NULL},
    {"DATE_INPUT_FORMAT", KIND_FIXED, "AUTO", 0, NULL},
    {"DATE_OUTPUT_FORMAT", KIND_FIXED, "YYYY-MM-DD", 0, NULL},
    {"DEFAULT_NULL_ORDERING", KIND_FIXED, "LAST", 0, NULL},
    {"QUOTED_IDENTIFIERS_IGNORE_CASE", KIND_FIXED, "false", 0, NULL},
    {"STRICT_JSON_OUTPUT", KIND_FIXED, "false", 0, NULL},
    {"TIMESTAMP_DAY_IS_ALWAYS_24H", KIND_FIXED, "false", 0, NULL},
    {"TIMESTAMP_INPUT_FORMAT", KIND_FIXED, "AUTO", 0, NULL},
    {"TIMESTAMP_OUTPUT_FORMAT", KIND_FIXED, "YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM", 0, NULL},
    {"TIMESTAMP_NTZ_OUTPUT_FORMAT", KIND_FIXED, "YYYY-MM-DD HH24:MI:SS.FF3", 0, NULL},
    {"TIMESTAMP_TYPE_MAPPING", KIND_FIXED, "TIMESTAMP_NTZ", 0, NULL},
    {"TIME_INPUT_FORMAT", KIND_FIXED, "AUTO", 0, NULL},
    {"TIME_OUTPUT_FORMAT", KIND_FIXED, "HH24:MI:SS", 0, NULL},
    {"TRANSACTION_DEFAULT_ISOLATION_LEVEL", KIND_FIXED, "READ COMMITTED", 0, NULL},
    {"TWO_DIGIT_CENTURY_START", KIND_FIXED, "1970", 0, NULL},
    {"WEEK_OF_YEAR_POLICY", KIND_FIXED, "0", 0, NULL},
    {"WEEK_START", KIND_FIXED, "0", 0, NULL},

    {"ABORT_DETACHED_QUERY", KIND_IGNORED, "false", 0, NULL},
    {"CLIENT_PREFETCH_THREADS", KIND_IGNORED, "4", 0, NULL},
    {"CLIENT_RESULT_CHUNK_SIZE", KIND_IGNORED, "160", 0, NULL},
    {"CLIENT_SESSION_KEEP_ALIVE", KIND_IGNORED, "false", 0, NULL},
    {"CLIENT_TELEMETRY_ENABLED", KIND_IGNORED, "false", 0, NULL},
    {"JSON_INDENT", KIND_IGNORED, "0", 0, NULL},
    {"LOG_LEVEL", KIND_IGNORED, "OFF", 0, NULL},
    {"NOORDER_SEQUENCE_AS_DEFAULT", KIND_IGNORED, "true", 0, NULL},
    {"PYTHON_CONNECTOR_QUERY_RESULT_FORMAT", KIND_IGNORED, "JSON", 0, NULL},
    {"QUERY_RESULT_FORMAT", KIND_IGNORED, "JSON", 0, NULL},
    {"STATEMENT_QUEUED_TIMEOUT_IN_SECONDS", KIND_IGNORED, "0", 0, NULL},
    {"TRACE_LEVEL", KIND_IGNORED, "OFF", 0, NULL},
    {"USE_CACHED_RESULT", KIND_IGNORED, "true", 0, NULL},
};

static bool store_seconds(int64_t *field, const char *name, const char *value, Error *error) {
    int64_t seconds = 0;
    if (!text_to_int64(text_of(value), &seconds) || seconds < 0 || seconds > LONGEST_TIMEOUT)
        return error_set(error, ERROR_SQL, "%s takes a number of seconds from 0 to %d, not '%s'",
                         name, LONGEST_TIMEOUT, value);
    *field = seconds;
    return true;
}

static bool check_count(const char *name, const char *value, Error *error) {
    int64_t count = 0;
    return (text_to_int64(text_of(value), &count) && count >= 0) ||
           error_set(error, ERROR_SQL, "%s takes a whole number, not '%s'", name, value);
}

static bool store_flag(bool *field, const char *name, const char *value, Error *error) {
    bool is_true = text_is_ignoring_case(text_of(value), "TRUE");
    if (!is_true && !text_is_ignoring_case(text_of(value), "FALSE"))
        return error_set(error, ERROR_SQL, "%s takes TRUE or FALSE, not '%s'", name, value);
    *field = is_true;
    return true;
}

static bool store_zone(Parameters *parameters, const char *value, Error *error) {
    TimeZone *zone = NULL;
    if (!text_is_ignoring_case(text_of(value), "UTC")) {
        zone = time_zone_open(text_of(value), error);
        if (!zone)
            return false;
    }
    time_zone_close(parameters->zone);
    parameters->zone = zone;
    return true;
}

static bool store(Parameters *parameters, const Parameter *parameter, const char *value,
                  Error *error) {
    void *field = (char *)parameters + parameter->offset;
    switch (parameter->kind) {
    case KIND_SECONDS:
        return store_seconds(field, parameter->name, value, error);
    case KIND_COUNT:
        return check_count(parameter->name, value, error);
    case KIND_FLAG:
        return store_flag(field, parameter->name, value, error);
    case KIND_ZONE:
        return store_zone(parameters, value, error);
    case KIND_FIXED:
        return text_is_ignoring_case(text_of(value), parameter->fallback) ||
               error_set(error, ERROR_SQL, "%s = '%s' is not supported; only '%s' is",
                         parameter->name, value, parameter->fallback);
    default:
        return true;
    }
}

void parameters_init(Parameters *parameters) {
    *parameters = (Parameters){.texts = memory_zeroed(COUNT_OF(parameter_table) * sizeof(char *))};
    Error impossible;
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++)
        store(parameters, &parameter_table[i], parameter_table[i].fallback, &impossible);
}

void parameters_free(Parameters *parameters) {
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++)
        free(parameters->texts[i]);
    free(parameters->texts);
    time_zone_close(parameters->zone);
}

bool parameters_set(Parameters *parameters, const char *name, const char *value, bool *has_effect,
                    Error *error) {
    Nearest nearest = {.wanted = text_of(name)};
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        const Parameter *parameter = &parameter_table[i];
        nearest_offer(&nearest, parameter->name);
        if (strcmp(parameter->name, name) != 0)
            continue;
        if (!store(parameters, parameter, value ? value : parameter->fallback, error))
            return false;
        if (value && parameter->kind == KIND_FLAG)
            value = ascii_upper(value[0]) == 'T' ? "true" : "false";
        memory_replace_string(&parameters->texts[i], value);
        *has_effect = parameter->kind != KIND_IGNORED;
        return true;
    }
    if (nearest.best)
        return error_set(error, ERROR_SQL, "there is no session parameter %s; did you mean %s?",
                         name, nearest.best);
    return error_set(error, ERROR_SQL, "the session parameter %s is not supported", name);
}

SessionParameter parameters_get(const Parameters *parameters, const char *name) {
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        const char *text = parameters->texts[i];
        if (strcmp(parameter_table[i].name, name) == 0)
            return (SessionParameter){text ? text : parameter_table[i].fallback, text != NULL};
    }
    return (SessionParameter){0};
}

static const char *describe(const Parameter *parameter) {
    if (parameter->description)
        return parameter->description;
    return parameter->kind == KIND_FIXED ? "Only the default is supported" : "Has no effect";
}

void parameters_list(const Parameters *parameters, RowSet *rows) {
    static const ColumnSpec columns[] = {
        {"key", TYPE_VARCHAR},   {"value", TYPE_VARCHAR},       {"default", TYPE_VARCHAR},
        {"level", TYPE_VARCHAR}, {"description", TYPE_VARCHAR},
    };
    row_set_add_columns(rows, columns, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        const Parameter *parameter = &parameter_table[i];
        const char *text = parameters->texts[i];
        row_set_add_string(rows, parameter->name);
        row_set_add_string(rows, text ? text : parameter->fallback);
        row_set_add_string(rows, parameter->fallback);
        row_set_add_string(rows, text ? "SESSION" : "");
        row_set_add_string(rows, describe(parameter));
    }
}
