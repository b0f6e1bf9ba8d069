#include "base/encoding.h"

static const char BASE64_DIGITS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int hex_digit_value(char c) {
    if (ascii_is_digit(c))
        return c - '0';
    c = ascii_upper(c);
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

void hex_encode(Text bytes, Buffer *out) {
    static const char digits[] = "0123456789ABCDEF";
    char *next = buffer_extend(out, bytes.size * 2);
    for (size_t i = 0; i < bytes.size; i++) {
        *next++ = digits[(unsigned char)bytes.data[i] >> 4];
        *next++ = digits[bytes.data[i] & 0xF];
    }
}

bool hex_decode(Text text, Buffer *out) {
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        int high = hex_digit_value(text.data[i]);
        int low = hex_digit_value(text.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        buffer_append_char(out, (char)(high << 4 | low));
    }
    return text.size % 2 == 0;
}

void base64_encode(Text bytes, Buffer *out) {
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t size = bytes.size - i < 3 ? bytes.size - i : 3;
        uint32_t bits = 0;
        for (size_t j = 0; j < size; j++)
            bits |= (uint32_t)(unsigned char)bytes.data[i + j] << (16 - 8 * j);
        char *next = buffer_extend(out, 4);
        for (size_t j = 0; j < 4; j++)
            next[j] = (char)(j <= size ? BASE64_DIGITS[bits >> (18 - 6 * j) & 0x3F] : '=');
    }
}

bool base64_decode(Text text, Buffer *out) {
    for (int padding = 0; padding < 2 && text.size && text.data[text.size - 1] == '='; padding++)
        text.size--;
    uint32_t bits = 0;
    int held = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(BASE64_DIGITS, text.data[i], sizeof BASE64_DIGITS - 1);
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - BASE64_DIGITS);
        held += 6;
        if (held >= 8) {
            held -= 8;
            buffer_append_char(out, (char)(bits >> held));
        }
    }
    return text.size % 4 != 1;
}

void base64url_encode(Text bytes, Buffer *out) {
    size_t start = out->size;
    base64_encode(bytes, out);
    buffer_truncate(out, start + strcspn(buffer_string(out) + start, "="));
    for (size_t i = start; i < out->size; i++) {
        char c = out->data[i];
        out->data[i] = (char)(c == '+' ? '-' : c == '/' ? '_' : c);
    }
}

bool base64url_decode(Text text, Buffer *out) {
    Buffer standard = {0};
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        buffer_append_char(&standard, (char)(c == '-' ? '+' : c == '_' ? '/' : c));
    }
    bool ok = base64_decode(buffer_text(&standard), out);
    buffer_free(&standard);
    return ok;
}
