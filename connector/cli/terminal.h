/* Output that data cannot use to move the cursor. Any thread may call. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* Appends text as a terminal may safely show it, and returns its width in cells. */
size_t terminal_escape(Buffer *out, Text text);

/* Prints a message the same way, but keeps its line breaks, and ends it with one. */
void terminal_print(FILE *out, const char *prefix, const char *message);

/* Flushes standard output. Fails if anything written to it so far was lost. */
MUST_CHECK bool output_flush(Error *error);
