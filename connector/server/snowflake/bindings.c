#include "connector/server/snowflake/bindings.h"

#include "base/json_read.h"
#include "connector/server/snowflake/submission.h"
#include "sink/rows/bound_time.h"
#include "sink/rows/cast.h"
#include "sink/rows/decimal.h"

/* Each takes about 64 bytes, however short it was in the request. */
enum { MOST_VALUES = 4000000 };

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

static bool read_kind(const char *name, TypeKind *kind, Error *error) {
    static const struct {
        const char *name;
        TypeKind kind;
    } KINDS[] = {
        {"FIXED", TYPE_NUMBER},
        {"REAL", TYPE_FLOAT},
        {"TEXT", TYPE_VARCHAR},
        {"ANY", TYPE_VARCHAR},
        {"BOOLEAN", TYPE_BOOLEAN},
        {"BINARY", TYPE_BINARY},
        {"DATE", TYPE_DATE},
        {"TIME", TYPE_TIME},
        {"TIMESTAMP", TYPE_TIMESTAMP_NTZ},
        {"TIMESTAMP_NTZ", TYPE_TIMESTAMP_NTZ},
        {"TIMESTAMP_LTZ", TYPE_TIMESTAMP_LTZ},
        {"TIMESTAMP_TZ", TYPE_TIMESTAMP_TZ},
        {"VARIANT", TYPE_VARIANT},
        {"OBJECT", TYPE_OBJECT},
        {"ARRAY", TYPE_ARRAY},
    };
    for (size_t i = 0; name && i < COUNT_OF(KINDS); i++) {
        *kind = KINDS[i].kind;
        if (text_is_ignoring_case(text_of(name), KINDS[i].name))
            return true;
    }
    return name ? refuse(error, "the type '%.40s' is not supported", name)
                : refuse(error, "it has no 'type'");
}

static bool convert(Text text, SqlType type, Arena *arena, Value *value, Error *error) {
    CastContext context = {.arena = arena};
    JsonValue json;
    if (type_is_json(type))
        return json_scan(text, &json, NULL, error) && cast_json(&context, json, type, value, error);
    if (type_is_temporal(type))
        return bound_time_read(text, type.kind, value) ||
               error_set(error, ERROR_DATA, "'%.*s' is not a %s, which is bound as %s since %s",
                         TEXT_ARGS(text_prefix(text, 60)), type_kind_name(type.kind),
                         type.kind == TYPE_DATE ? "milliseconds" : "nanoseconds",
                         type.kind == TYPE_TIME ? "midnight" : "1970");
    return cast_value(&context, (Value){.text = text}, type_of(TYPE_VARCHAR), type, value, error);
}

/* One parameter's values, which lie `stride` apart. */
typedef struct {
    Binding *first;
    size_t stride;
    size_t count;
} Column;

static Binding *column_at(Column column, size_t row) {
    return column.first + row * column.stride;
}

/* The smallest that holds all of the texts, as a literal's type would. */
static SqlType number_type(Column column) {
    int64_t whole = 1;
    int64_t scale = 0;
    for (size_t row = 0; row < column.count; row++) {
        Value text = column_at(column, row)->value;
        Numeral numeral;
        if (text.is_null || !numeral_read(text_trim(text.text), &numeral))
            continue;
        int64_t before = (int64_t)numeral.whole.size + numeral.exponent;
        int64_t after = (int64_t)numeral.fraction.size - numeral.exponent;
        whole = before > whole ? before : whole;
        scale = after > scale ? after : scale;
    }
    whole = whole < NUMBER_MAX_PRECISION ? whole : NUMBER_MAX_PRECISION;
    scale = whole + scale <= NUMBER_MAX_PRECISION ? scale : NUMBER_MAX_PRECISION - whole;
    return type_number((int)(whole + scale), (int)scale);
}

static Value text_value(JsonValue json, Arena *arena) {
    if (json.kind == JSON_KIND_NULL)
        return (Value){.is_null = true};
    return (Value){.text = json.kind == JSON_KIND_STRING ? json_unquote_copy(json, arena)
                                                         : arena_copy(arena, json.text)};
}

static size_t count_items(JsonValue container) {
    size_t count = 0;
    JsonMember member;
    for (JsonCursor cursor = json_enter(container); json_next(&cursor, &member);)
        count++;
    return count;
}

static size_t count_rows(JsonValue binding) {
    JsonValue value = json_member(binding, "value");
    return value.kind == JSON_KIND_ARRAY ? count_items(value) : 1;
}

static bool read_column(JsonValue binding, const char *name, Column column, Arena *arena,
                        Error *error) {
    const char *kind_name;
    TypeKind kind = TYPE_NULL;
    if (!body_string(binding, "type", arena, &kind_name, error) ||
        !read_kind(kind_name, &kind, error))
        return false;
    if (count_rows(binding) != column.count)
        return refuse(error, "it has %zu values, but the first has %zu", count_rows(binding),
                      column.count);
    JsonMember member = {.value = json_member(binding, "value")};
    bool is_array = member.value.kind == JSON_KIND_ARRAY;
    JsonCursor cursor = json_enter(member.value);
    bool is_all_null = true;
    for (size_t row = 0; row < column.count && (!is_array || json_next(&cursor, &member)); row++) {
        column_at(column, row)->value = text_value(member.value, arena);
        is_all_null &= member.value.kind == JSON_KIND_NULL;
    }
    /* Clients call a NULL text for want of a type, and it must fit a column of any. */
    SqlType type = kind == TYPE_NUMBER
                       ? number_type(column)
                       : type_of(is_all_null && kind == TYPE_VARCHAR ? TYPE_NULL : kind);
    for (size_t row = 0; row < column.count; row++) {
        Binding *cell = column_at(column, row);
        *cell = (Binding){name, type, cell->value};
        if (!cell->value.is_null && !convert(cell->value.text, type, arena, &cell->value, error))
            return false;
    }
    return true;
}

bool bindings_read(JsonValue object, size_t memory_limit, Arena *arena, StatementRequest *request,
                   Error *error) {
    if (object.kind != JSON_KIND_NULL && object.kind != JSON_KIND_OBJECT)
        return refuse(error, "'bindings' must be an object, not %s", json_kind_name(object.kind));
    JsonCursor cursor = json_enter(object);
    JsonMember member;
    if (!json_next(&cursor, &member))
        return true;
    size_t count = count_items(object);
    size_t rows = count_rows(member.value);
    if (rows == 0 || count > MOST_VALUES / rows)
        return refuse(error, "the bindings must have from 1 to %d values in all", MOST_VALUES);
    size_t room = memory_limit / 4 / sizeof(Binding);
    if (count * rows > room)
        return refuse(error, "memory.limit has room for %zu bind values; send fewer at a time",
                      room);
    Binding *bindings = ARENA_ARRAY(arena, Binding, count * rows);
    bool *is_taken = ARENA_ARRAY(arena, bool, count);
    /* The numbered come first, in order, and the named fill the places from the end. */
    size_t numbered = count;
    for (cursor = json_enter(object); json_next(&cursor, &member);) {
        const char *key = json_unquote_copy(member.key, arena).data;
        int64_t number = 0;
        bool is_named = !text_to_int64(text_of(key), &number);
        size_t place = is_named ? --numbered : (size_t)number - 1;
        if (place >= count || is_taken[place])
            return refuse(error,
                          "the bindings must be numbered from 1, with none left out or repeated");
        is_taken[place] = true;
        if (!read_column(member.value, is_named ? key : NULL,
                         (Column){bindings + place, count, rows}, arena, error))
            return error_wrap(error, "the binding '%.40s': ", key);
    }
    request->bindings = bindings;
    request->binding_count = count;
    request->binding_rows = rows;
    return true;
}
