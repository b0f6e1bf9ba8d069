/* Bytes as text and back. Everything appends to `out`. Any thread may call. */
#pragma once

#include "base/buffer.h"

/* -1 for a character that is no hex digit. */
int hex_digit_value(char c);

/* Encodes in upper case, and decodes either case. */
void hex_encode(Text bytes, Buffer *out);
MUST_CHECK bool hex_decode(Text text, Buffer *out);

/* The standard alphabet. Encodes with padding, and decodes with or without. */
void base64_encode(Text bytes, Buffer *out);
MUST_CHECK bool base64_decode(Text text, Buffer *out);

/* The alphabet of URLs and JWTs. Encodes without padding, and decodes either alphabet. */
void base64url_encode(Text bytes, Buffer *out);
MUST_CHECK bool base64url_decode(Text text, Buffer *out);
