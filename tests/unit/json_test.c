/* The JSON scanner, reader and writer, with jansson as the oracle on seeded mutations. */
#include "base/json_read.h"
#include "base/json_write.h"
#include "tests/support/harness.h"

#include <jansson.h>

enum { ORACLE_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL };

static const char *const SEEDS[] = {
    "{\"id\":17,\"name\":\"a long enough plain string\",\"ok\":true,\"gone\":null}",
    " [ -0.5e+10 , 1E2 , 0 , [ ] , { } , false ] ",
    "{\"k\\u00e9y\":{\"b\":[\"\\ud83d\\ude00\\n\\\\\\/\",\"é€😀\"],\"a\":1,\"a\":2}}",
    "\"\\u0001 ends in a backslash \\\\\"",
};

static const char *const PIECES[] = {
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "0",
    "-",
    ".",
    "e",
    "e999",
    " ",
    "\t",
    "\x01",
    "\x7F",
    "\x80",
    "\xC0\xAF",
    "\xED\xA0\x80",
    "\xF4\x90\x80\x80",
    "\xEF\xBF\xBF",
    "\\ud800",
    "\\udc00",
    "null",
    "tru",
};

static void mutate(Buffer *text, uint64_t dice) {
    Buffer changed = {0};
    size_t at = (dice >> 8) % (text->size + 1);
    size_t cut = (dice >> 24) % 3;
    buffer_append(&changed, (Text){buffer_string(text), at});
    if (dice & 3)
        buffer_append_string(&changed, PIECES[(dice >> 32) % COUNT_OF(PIECES)]);
    if (at + cut <= text->size)
        buffer_append(&changed, text_from(buffer_text(text), at + cut));
    buffer_free(text);
    *text = changed;
}

/* Returns whether the text is valid. */
static bool compare_with_oracle(Text text, JsonMembers *members) {
    json_error_t cause;
    json_t *expected = json_loadb(text.data, text.size, ORACLE_FLAGS, &cause);
    if (!expected && json_error_code(&cause) == json_error_null_byte_in_key)
        return false;
    JsonValue value;
    Error error;
    if (json_scan(text, &value, members, &error) != (expected != NULL))
        fail_test("%.*s: %s", TEXT_ARGS(text), expected ? error.message : cause.text);
    if (!expected)
        return false;
    Buffer canonical = {0};
    json_write_canonical(&canonical, json_read(text));
    json_t *actual = json_loadb(canonical.data, canonical.size, ORACLE_FLAGS, &cause);
    if (!json_equal(actual, expected))
        fail_test("%.*s became %s", TEXT_ARGS(text), canonical.data);
    assert_true(members->count >= json_object_size(expected));
    for (size_t i = 0; i < members->count; i++)
        assert_int_equal(members->items[i].value.kind,
                         json_read(members->items[i].value.text).kind);
    json_decref(actual);
    json_decref(expected);
    buffer_free(&canonical);
    return true;
}

static void it_agrees_with_jansson(void **state) {
    (void)state;
    enum { ROUNDS = 60000 };
    JsonMembers members = {0};
    size_t valid = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        Buffer text = {0};
        buffer_append_string(&text, SEEDS[round % COUNT_OF(SEEDS)]);
        for (uint64_t step = 0; step <= round % 3; step++)
            mutate(&text, text_hash(text_of("json"), round * 3 + step));
        /* An exact copy, so that a sanitizer sees any read past the end. */
        char *exact = memcpy(memory_resize(NULL, text.size), buffer_string(&text), text.size);
        valid += compare_with_oracle((Text){exact, text.size}, &members);
        free(exact);
        buffer_free(&text);
    }
    free(members.items);
    assert_in_range(valid, ROUNDS / 20, ROUNDS / 2);
}

/* Bytes from the ends of UTF-8's ranges, four at a time, at each place in the scanner's blocks. */
static void it_agrees_with_jansson_on_utf8(void **state) {
    (void)state;
    static const char EDGES[] = "\x1F \"\\\x7F\x80\x8F\x90\x9F\xA0\xBF\xC1\xC2\xDF\xE0\xE1\xEC\xED"
                                "\xEE\xEF\xF0\xF1\xF3\xF4\xF5";
    const size_t kinds = sizeof EDGES - 1;
    JsonMembers members = {0};
    Buffer text = {0};
    size_t valid = 0;
    for (size_t round = 0; round < kinds * kinds * kinds * kinds; round++) {
        uint64_t dice = text_hash(text_of("utf8"), round);
        buffer_truncate(&text, 0);
        buffer_printf(&text, "\"%s%*s", dice & 1 ? "é" : "", (int)(dice >> 8 & 31), "");
        for (size_t i = 0, rest = round; i < 4; i++, rest /= kinds)
            buffer_append_char(&text, EDGES[rest % kinds]);
        buffer_printf(&text, "%*s\"", (int)(dice >> 16 & 31), "");
        valid += compare_with_oracle(buffer_text(&text), &members);
    }
    assert_in_range(valid, 1000, 5000);
    buffer_free(&text);
    free(members.items);
}

static void canonical_text_sorts_keys_and_keeps_digits(void **state) {
    (void)state;
    Buffer out = {0};
    json_write_canonical(
        &out,
        json_read(text_of("{\"b\": [1.10, 1E400], \"\\u0061\": 1, \"a\": \"\\u00e9\\/\\u001f\"}")));
    assert_string_equal(out.data, "{\"a\":\"é/\\u001f\",\"b\":[1.10,1E400]}");
    buffer_free(&out);
}

static void errors_give_the_byte_and_the_cause(void **state) {
    (void)state;
    JsonValue value;
    Error error;
    assert_false(json_scan(text_of("{\"a\":1"), &value, NULL, &error));
    assert_string_equal(error.message,
                        "invalid JSON at byte 7: expected ',' or '}', but the text ends");
    assert_false(json_scan((Text){"1\0", 2}, &value, NULL, &error));
    assert_string_equal(error.message, "invalid JSON at byte 2: more text follows the value");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_jansson),
        cmocka_unit_test(it_agrees_with_jansson_on_utf8),
        cmocka_unit_test(canonical_text_sorts_keys_and_keeps_digits),
        cmocka_unit_test(errors_give_the_byte_and_the_cause),
    };
    return RUN_TESTS(tests);
}
