#include "base/json_scan.h"

#include "base/buffer.h"
#include "base/json_read.h"
#include "base/utf8.h"

#include <math.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/*
 * Each scan_ function takes the position of a value's first byte and returns the position after
 * it, or NULL once it has recorded a fault. Passing the position by value keeps it in a register.
 */
typedef struct {
    const char *end;
    const char *fault_at;
    const char *fault;
} Scanner;

/* Shorter numbers without an exponent cannot overflow a double. */
enum { ALWAYS_FINITE_DIGITS = 300 };

static const char *fail(Scanner *scanner, const char *at, const char *fault) {
    scanner->fault_at = at;
    scanner->fault = fault;
    return NULL;
}

static inline bool is_at(const Scanner *scanner, const char *at, char c) {
    return at < scanner->end && *at == c;
}

static inline const char *skip_digits(const char *at, const char *end) {
    while (at < end && ascii_is_digit(*at))
        at++;
    return at;
}

typedef enum { ASCII_ONLY, ANY_CHARACTER } Plainness;

static inline bool is_plain(char c, Plainness plainness) {
    return (plainness == ASCII_ONLY ? (signed char)c : (unsigned char)c) >= ' ' && c != '"' &&
           c != '\\';
}

/* Skips, many at a time, the bytes that are no quote, backslash or control character. */
static inline const char *skip_plain(const char *at, const char *end, Plainness plainness) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i low = plainness == ASCII_ONLY
                          ? _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))
                          : _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        unsigned special = (unsigned)_mm_movemask_epi8(_mm_or_si128(low, marks));
        if (special)
            return at + __builtin_ctz(special);
    }
#endif
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        /* A borrow can only mark bytes after the first true match, which is all we read. */
        uint64_t special =
            ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        special = (plainness == ASCII_ONLY ? special | word : special & ~word) & ones * 0x80;
        if (special)
            return at + __builtin_ctzll(special) / 8;
    }
#endif
    while (at < end && is_plain(*at, plainness))
        at++;
    return at;
}

static const char *scan_unusual_character(Scanner *scanner, const char *at, JsonValue *string) {
    Text rest = {at, (size_t)(scanner->end - at)};
    uint32_t code_point;
    if (rest.size == 0)
        return fail(scanner, at, "a string is not closed");
    if (*at == '\\') {
        string->has_escapes = true;
        size_t size = json_read_escape(rest, &code_point);
        return size ? at + size : fail(scanner, at, "invalid escape or unpaired surrogate");
    }
    if ((unsigned char)*at < ' ')
        return fail(scanner, at, "a control character in a string is not escaped");
    /* One such character seldom comes alone. */
    rest.size = (size_t)(skip_plain(at, scanner->end, ANY_CHARACTER) - at);
    size_t size = utf8_valid_prefix(rest);
    return size ? at + size : fail(scanner, at, "invalid UTF-8");
}

static inline const char *scan_string(Scanner *scanner, const char *start, JsonValue *string) {
    string->kind = JSON_KIND_STRING;
    string->has_escapes = false;
    const char *at = start + 1;
    while (at) {
        at = skip_plain(at, scanner->end, ASCII_ONLY);
        if (is_at(scanner, at, '"')) {
            string->text = (Text){start, (size_t)(at + 1 - start)};
            return at + 1;
        }
        at = scan_unusual_character(scanner, at, string);
    }
    return NULL;
}

static bool is_finite(Text number) {
    Buffer copy = {0};
    buffer_append(&copy, number);
    bool finite = isfinite(strtod(buffer_string(&copy), NULL));
    buffer_free(&copy);
    return finite;
}

static inline const char *scan_number(Scanner *scanner, const char *start, JsonValue *number) {
    const char *digits = start + (*start == '-');
    const char *at = is_at(scanner, digits, '0') ? digits + 1 : skip_digits(digits, scanner->end);
    if (at == digits)
        return fail(scanner, at, at == start ? "expected a value" : "expected a digit");
    number->kind = JSON_KIND_INTEGER;
    bool may_overflow = at - digits > ALWAYS_FINITE_DIGITS;
    if (is_at(scanner, at, '.')) {
        number->kind = JSON_KIND_FRACTION;
        digits = at + 1;
        at = skip_digits(digits, scanner->end);
    }
    if (at > digits && (is_at(scanner, at, 'e') || is_at(scanner, at, 'E'))) {
        number->kind = JSON_KIND_FRACTION;
        may_overflow = true;
        digits = at + 1 + (is_at(scanner, at + 1, '+') || is_at(scanner, at + 1, '-'));
        at = skip_digits(digits, scanner->end);
    }
    if (at == digits)
        return fail(scanner, at, "expected a digit");
    if (may_overflow && !is_finite((Text){start, (size_t)(at - start)}))
        return fail(scanner, start, "a number is out of range");
    return at;
}

static const char *scan_word(Scanner *scanner, const char *at, const char *word) {
    if (!text_starts_with((Text){at, (size_t)(scanner->end - at)}, word))
        return fail(scanner, at, "expected a value");
    return at + strlen(word);
}

static const char *scan_container(Scanner *scanner, const char *at, int depth,
                                  JsonMembers *members);

static inline const char *scan_value(Scanner *scanner, const char *start, int depth,
                                     JsonValue *value, JsonMembers *members) {
    if (start == scanner->end)
        return fail(scanner, start, "expected a value");
    const char *at;
    value->has_escapes = false;
    switch (*start) {
    case '"':
        return scan_string(scanner, start, value);
    case '{':
    case '[':
        value->kind = *start == '{' ? JSON_KIND_OBJECT : JSON_KIND_ARRAY;
        at = scan_container(scanner, start, depth + 1, *start == '{' ? members : NULL);
        break;
    case 't':
    case 'f':
        value->kind = JSON_KIND_BOOLEAN;
        at = scan_word(scanner, start, *start == 't' ? "true" : "false");
        break;
    case 'n':
        value->kind = JSON_KIND_NULL;
        at = scan_word(scanner, start, "null");
        break;
    default:
        at = scan_number(scanner, start, value);
    }
    if (at)
        value->text = (Text){start, (size_t)(at - start)};
    return at;
}

/* A key and its colon. */
static inline const char *scan_key(Scanner *scanner, const char *at, JsonValue *key) {
    if (!is_at(scanner, at, '"'))
        return fail(scanner, at, "expected a key in double quotes");
    at = scan_string(scanner, at, key);
    if (!at)
        return NULL;
    at = json_skip_space(at, scanner->end);
    if (!is_at(scanner, at, ':'))
        return fail(scanner, at, "expected ':'");
    return json_skip_space(at + 1, scanner->end);
}

static const char *scan_container(Scanner *scanner, const char *at, int depth,
                                  JsonMembers *members) {
    _Static_assert(JSON_MAX_DEPTH == 256, "the message below states the limit");
    if (depth > JSON_MAX_DEPTH)
        return fail(scanner, at, "nested deeper than the limit of 256 levels");
    bool is_object = *at == '{';
    char closer = is_object ? '}' : ']';
    at = json_skip_space(at + 1, scanner->end);
    if (is_at(scanner, at, closer))
        return at + 1;
    for (;;) {
        JsonMember unlisted;
        JsonMember *member = &unlisted;
        if (members) {
            members->items = memory_make_room(members->items, members->count, &members->capacity,
                                              sizeof *member);
            member = &members->items[members->count++];
        }
        if (is_object)
            at = scan_key(scanner, at, &member->key);
        if (at)
            at = scan_value(scanner, at, depth, &member->value, NULL);
        if (!at)
            return NULL;
        at = json_skip_space(at, scanner->end);
        if (is_at(scanner, at, closer))
            return at + 1;
        if (!is_at(scanner, at, ','))
            return fail(scanner, at, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
        at = json_skip_space(at + 1, scanner->end);
    }
}

bool json_scan(Text text, JsonValue *value, JsonMembers *members, Error *error) {
    if (members)
        members->count = 0;
    if (text.size == 0)
        return error_set(error, ERROR_DATA, "invalid JSON: the text is empty");
    Scanner scanner = {.end = text.data + text.size};
    const char *at = json_skip_space(text.data, scanner.end);
    at = scan_value(&scanner, at, 0, value, members);
    if (at) {
        at = json_skip_space(at, scanner.end);
        if (at == scanner.end)
            return true;
        fail(&scanner, at, "more text follows the value");
    }
    return error_set(error, ERROR_DATA, "invalid JSON at byte %td: %s%s",
                     scanner.fault_at - text.data + 1, scanner.fault,
                     scanner.fault_at == scanner.end ? ", but the text ends" : "");
}
