#include "base/json_read.h"

#include "base/encoding.h"
#include "base/utf8.h"

enum { SHORT_TEXT_SIZE = 32, FEW_ENTRIES = 12 };

static inline const char *skip_string(const char *at, const char *end, bool *has_escapes) {
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && at + 1 < end) {
            *has_escapes = true;
            at++;
        }
    }
    return end;
}

static const char *skip_container(const char *at, const char *end) {
    size_t depth = 0;
    while (at < end) {
        if (*at == '"') {
            bool has_escapes;
            at = skip_string(at, end, &has_escapes);
            continue;
        }
        char c = *at++;
        if (c == '{' || c == '[')
            depth++;
        else if ((c == '}' || c == ']') && --depth == 0)
            break;
    }
    return at;
}

static inline const char *skip_bare_value(const char *at, const char *end, JsonKind *kind) {
    *kind = JSON_KIND_INTEGER;
    if (*at == 'n')
        *kind = JSON_KIND_NULL;
    else if (*at == 't' || *at == 'f')
        *kind = JSON_KIND_BOOLEAN;
    for (at++; at<end && * at> ' ' && *at != ',' && *at != '}' && *at != ']'; at++) {
        if (*kind == JSON_KIND_INTEGER && !ascii_is_digit(*at))
            *kind = JSON_KIND_FRACTION;
    }
    return at;
}

/* Returned from a real call, a JsonValue costs more to copy than a short value does to read. */
__attribute__((always_inline)) static inline JsonValue read_value(const char *start,
                                                                  const char *end) {
    JsonValue value = {.text = {start, 0}};
    if (start >= end)
        return value;
    const char *after;
    if (*start == '"') {
        value.kind = JSON_KIND_STRING;
        after = skip_string(start, end, &value.has_escapes);
    } else if (*start == '{' || *start == '[') {
        value.kind = *start == '{' ? JSON_KIND_OBJECT : JSON_KIND_ARRAY;
        after = skip_container(start, end);
    } else {
        after = skip_bare_value(start, end, &value.kind);
    }
    value.text.size = (size_t)(after - start);
    return value;
}

JsonValue json_read(Text text) {
    if (text.size && (text.data[0] <= ' ' || text.data[text.size - 1] <= ' '))
        text = text_trim(text);
    if (text.size == 0)
        return (JsonValue){.text = text};
    if (text.data[0] == '{' || text.data[0] == '[')
        return (JsonValue){text, text.data[0] == '{' ? JSON_KIND_OBJECT : JSON_KIND_ARRAY, false};
    return read_value(text.data, text.data + text.size);
}

JsonCursor json_enter(JsonValue container) {
    if (container.kind < JSON_KIND_ARRAY || container.text.size < 2)
        return (JsonCursor){container.text.data, container.text.data, false};
    return (JsonCursor){container.text.data + 1, container.text.data + container.text.size - 1,
                        container.kind == JSON_KIND_OBJECT};
}

/* Reads a value, and steps over the colon or comma that follows it. */
__attribute__((always_inline)) static inline JsonValue take_value(JsonCursor *cursor) {
    JsonValue value = read_value(json_skip_space(cursor->at, cursor->end), cursor->end);
    cursor->at = json_skip_space(value.text.data + value.text.size, cursor->end);
    if (cursor->at < cursor->end)
        cursor->at++;
    return value;
}

bool json_next(JsonCursor *cursor, JsonMember *member) {
    cursor->at = json_skip_space(cursor->at, cursor->end);
    if (cursor->at == cursor->end)
        return false;
    member->key = cursor->is_object ? take_value(cursor) : (JsonValue){0};
    member->value = take_value(cursor);
    return true;
}

/* In all but a short text, ruling out a duplicate of a key this way is faster than walking on. */
static bool may_spell(Text text, JsonValue key) {
    return text.size < SHORT_TEXT_SIZE || key.has_escapes || memchr(text.data, '\\', text.size) ||
           memmem(text.data, text.size, key.text.data, key.text.size);
}

static bool escaped_key_is(JsonValue name, Text key) {
    Buffer scratch = {0};
    bool is_equal = text_equal(json_unquote(name, &scratch), key);
    buffer_free(&scratch);
    return is_equal;
}

bool json_find_member(JsonValue object, Text key, JsonValue *found) {
    if (object.kind != JSON_KIND_OBJECT)
        return false;
    bool exists = false;
    for (JsonCursor cursor = json_enter(object); cursor.at < cursor.end;) {
        JsonValue name = take_value(&cursor);
        JsonValue value = take_value(&cursor);
        if (name.has_escapes ? escaped_key_is(name, key)
                             : name.text.size == key.size + 2 &&
                                   text_equal((Text){name.text.data + 1, key.size}, key)) {
            *found = value;
            exists = true;
            if (!may_spell((Text){cursor.at, (size_t)(cursor.end - cursor.at)}, name))
                break;
        }
    }
    return exists;
}

JsonValue json_member(JsonValue object, const char *key) {
    JsonValue found;
    return json_find_member(object, text_of(key), &found) ? found : json_read(text_of("null"));
}

bool json_find_element(JsonValue array, size_t index, JsonValue *found) {
    if (array.kind != JSON_KIND_ARRAY)
        return false;
    JsonMember element;
    for (JsonCursor cursor = json_enter(array); json_next(&cursor, &element); index--) {
        if (index == 0) {
            *found = element.value;
            return true;
        }
    }
    return false;
}

/* Equal keys keep the order in which they were written. */
static int compare_entries(const void *left, const void *right) {
    const JsonEntry *a = left;
    const JsonEntry *b = right;
    int order = text_compare(a->key, b->key);
    if (order)
        return order;
    return a->value.text.data < b->value.text.data ? -1 : 1;
}

static void sort_entries(JsonEntry *entries, size_t count) {
    if (count > FEW_ENTRIES) {
        qsort(entries, count, sizeof *entries, compare_entries);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        JsonEntry entry = entries[i];
        size_t place = i;
        for (; place > 0 && compare_entries(&entries[place - 1], &entry) > 0; place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

void json_list_entries(JsonValue object, JsonEntries *entries, Arena *arena) {
    size_t first = entries->count;
    JsonMember member;
    for (JsonCursor cursor = json_enter(object); json_next(&cursor, &member);) {
        Text key = member.key.has_escapes ? json_unquote_copy(member.key, arena)
                                          : json_unquote(member.key, NULL);
        LIST_PUSH(entries, (JsonEntry){key, member.value});
    }
    size_t end = entries->count;
    if (end - first < 2)
        return;
    JsonEntry *items = entries->items;
    sort_entries(items + first, end - first);
    entries->count = first;
    for (size_t i = first; i < end; i++) {
        if (i + 1 == end || !text_equal(items[i].key, items[i + 1].key))
            items[entries->count++] = items[i];
    }
}

static bool read_code_unit(Text text, uint32_t *unit) {
    if (text.size < 6 || !text_starts_with(text, "\\u"))
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        int digit = hex_digit_value(text.data[i]);
        if (digit < 0)
            return false;
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return true;
}

size_t json_read_escape(Text text, uint32_t *code_point) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = text.size < 2 ? NULL : memchr(letters, text.data[1], sizeof letters - 1);
    if (letter) {
        *code_point = (unsigned char)meanings[letter - letters];
        return 2;
    }
    if (!read_code_unit(text, code_point))
        return 0;
    if (*code_point < 0xD800 || *code_point > 0xDFFF)
        return 6;
    uint32_t low;
    if (*code_point > 0xDBFF || !read_code_unit(text_from(text, 6), &low) || low < 0xDC00 ||
        low > 0xDFFF)
        return 0;
    *code_point = 0x10000 + ((*code_point - 0xD800) << 10) + (low - 0xDC00);
    return 12;
}

Text json_unquote(JsonValue string, Buffer *scratch) {
    if (string.text.size < 2)
        return text_of("");
    Text rest = {string.text.data + 1, string.text.size - 2};
    if (!string.has_escapes)
        return rest;
    buffer_truncate(scratch, 0);
    for (const char *escape; (escape = memchr(rest.data, '\\', rest.size));) {
        size_t plain = (size_t)(escape - rest.data);
        buffer_append(scratch, (Text){rest.data, plain});
        rest = text_from(rest, plain);
        uint32_t code_point;
        size_t size = json_read_escape(rest, &code_point);
        if (size == 0)
            break;
        char encoded[UTF8_MAX_SIZE];
        buffer_append(scratch, (Text){encoded, utf8_encode(code_point, encoded)});
        rest = text_from(rest, size);
    }
    buffer_append(scratch, rest);
    return buffer_text(scratch);
}

Text json_unquote_copy(JsonValue string, Arena *arena) {
    Buffer scratch = {0};
    Text copy = arena_copy(arena, json_unquote(string, &scratch));
    buffer_free(&scratch);
    return copy;
}

const char *json_kind_name(JsonKind kind) {
    static const char *const names[] = {
        [JSON_KIND_NULL] = "null",          [JSON_KIND_BOOLEAN] = "a boolean",
        [JSON_KIND_INTEGER] = "an integer", [JSON_KIND_FRACTION] = "a fraction",
        [JSON_KIND_STRING] = "a string",    [JSON_KIND_ARRAY] = "an array",
        [JSON_KIND_OBJECT] = "an object",
    };
    return names[kind];
}

bool json_has_exponent(JsonValue value) {
    return value.kind == JSON_KIND_FRACTION && (memchr(value.text.data, 'e', value.text.size) ||
                                                memchr(value.text.data, 'E', value.text.size));
}

size_t json_most_values(Text text) {
    size_t count = 1;
    bool is_quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        is_quoted ^= c == '"';
        count += !is_quoted && (c == ',' || c == '[' || c == '{');
        i += c == '\\';
    }
    return count;
}
