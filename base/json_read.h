/*
 * Walks JSON that json_scan has accepted, such as a stored VARIANT, without checking it again.
 * On other text the answers are meaningless, but no read leaves the text. Values borrow from the
 * text. Any thread may call.
 */
#pragma once

#include "base/buffer.h"
#include "base/json_scan.h"

/* The value that `text` holds. Takes constant time, except for a string or a number. */
JsonValue json_read(Text text);

typedef struct {
    const char *at;
    const char *end;
    bool is_object;
} JsonCursor;

/* Iterates over an object's members or an array's elements. Any other value has none. */
JsonCursor json_enter(JsonValue container);
bool json_next(JsonCursor *cursor, JsonMember *member);

/* False if there is no such member or element. Of duplicate keys, the last one counts. */
bool json_find_member(JsonValue object, Text key, JsonValue *found);
bool json_find_element(JsonValue array, size_t index, JsonValue *found);

/* The same member, or a null if there is none. */
JsonValue json_member(JsonValue object, const char *key);

typedef struct {
    Text key; /* unquoted */
    JsonValue value;
} JsonEntry;

typedef LIST(JsonEntry) JsonEntries;

/* Appends the members in order of key, the last of duplicates only. Escaped keys go to `arena`. */
void json_list_entries(JsonValue object, JsonEntries *entries, Arena *arena);

/* What a string says: a slice of it, or, if it has escapes, the new contents of `scratch`. */
Text json_unquote(JsonValue string, Buffer *scratch);

/* The same, as a copy that ends in NUL. */
Text json_unquote_copy(JsonValue string, Arena *arena);

/*
 * An upper bound on the values that a parser can find in `text`, at any depth. It holds for text
 * that was never scanned too, so it can refuse that before a tree is built.
 */
size_t json_most_values(Text text);

/* Whether it is a number such as 1e3. */
bool json_has_exponent(JsonValue value);

/* "a string", "an object" and so on, for errors. */
const char *json_kind_name(JsonKind kind);

/* The size of the escape that `text` starts with, a surrogate pair being one; 0 if invalid. */
size_t json_read_escape(Text text, uint32_t *code_point);

static inline const char *json_skip_space(const char *at, const char *end) {
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}
