#include "base/utf8.h"

size_t utf8_decode(Text text, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (text.size == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t size = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    if (size > text.size)
        return 0;
    uint32_t point = bytes[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    if (point < smallest[size] || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF))
        return 0;
    *code_point = point;
    return size;
}

size_t utf8_encode(uint32_t code_point, char out[UTF8_MAX_SIZE]) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--) {
        out[i] = (char)(0x80 | (code_point & 0x3F));
        code_point >>= 6;
    }
    out[0] = (char)(lead[size] | code_point);
    return size;
}

/*
 * A machine that takes a byte in one shift, and so never mispredicts. Each state is the place of
 * six bits in a byte's word, which hold the state that the byte leads to from there.
 */
enum {
    BAD = 0,
    WHOLE = 6,
    NEEDS_1 = 12,
    NEEDS_2 = 18,
    NEEDS_3 = 24,
    /* After these first bytes, the second has a narrower range. */
    AFTER_E0 = 30,
    AFTER_ED = 36,
    AFTER_F0 = 42,
    AFTER_F4 = 48,
    STATE_MASK = 63,
};

#define STEP(from, to) ((uint64_t)(to) << (from))
#define CONTINUES (STEP(NEEDS_1, WHOLE) | STEP(NEEDS_2, NEEDS_1) | STEP(NEEDS_3, NEEDS_2))

static const uint64_t STEPS[256] = {
    [0x00 ... 0x7F] = STEP(WHOLE, WHOLE),
    [0x80 ... 0x8F] = CONTINUES | STEP(AFTER_ED, NEEDS_1) | STEP(AFTER_F4, NEEDS_2),
    [0x90 ... 0x9F] = CONTINUES | STEP(AFTER_ED, NEEDS_1) | STEP(AFTER_F0, NEEDS_2),
    [0xA0 ... 0xBF] = CONTINUES | STEP(AFTER_E0, NEEDS_1) | STEP(AFTER_F0, NEEDS_2),
    [0xC2 ... 0xDF] = STEP(WHOLE, NEEDS_1),
    [0xE0] = STEP(WHOLE, AFTER_E0),
    [0xE1 ... 0xEC] = STEP(WHOLE, NEEDS_2),
    [0xED] = STEP(WHOLE, AFTER_ED),
    [0xEE ... 0xEF] = STEP(WHOLE, NEEDS_2),
    [0xF0] = STEP(WHOLE, AFTER_F0),
    [0xF1 ... 0xF3] = STEP(WHOLE, NEEDS_3),
    [0xF4] = STEP(WHOLE, AFTER_F4),
};

static bool is_all_valid(const unsigned char *bytes, size_t size) {
    uint64_t state = WHOLE;
    size_t at = 0;
    for (uint64_t words[2]; size - at >= sizeof words; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        if ((state & STATE_MASK) == WHOLE &&
            !((words[0] | words[1]) & UINT64_C(0x8080808080808080)))
            continue;
#pragma GCC unroll 16
        for (size_t i = 0; i < sizeof words; i++)
            state = STEPS[bytes[at + i]] >> (state & STATE_MASK);
        if ((state & STATE_MASK) == BAD)
            return false;
    }
    for (; at < size; at++)
        state = STEPS[bytes[at]] >> (state & STATE_MASK);
    return (state & STATE_MASK) == WHOLE;
}

size_t utf8_valid_prefix(Text text) {
    if (is_all_valid((const unsigned char *)text.data, text.size))
        return text.size;
    size_t at = 0;
    uint32_t code_point;
    for (size_t size; (size = utf8_decode(text_from(text, at), &code_point));)
        at += size;
    return at;
}

size_t utf8_length(Text text) {
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++)
        length += ((unsigned char)text.data[i] & 0xC0) != 0x80;
    return length;
}
