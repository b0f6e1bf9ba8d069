/* Splits SQL into statements as it arrives. One thread at a time. */
#pragma once

#include "base/buffer.h"

/* A zeroed Script is empty; free its `text`. */
typedef struct {
    Buffer text;
    size_t done;    /* how much of it has been handed out */
    int lines_done; /* and how many line breaks that had */
} Script;

void script_append(Script *script, Text more);

/* What has not been handed out. */
Text script_rest(const Script *script);

/*
 * The next whole statement, valid until the script grows. With `is_complete`, the last needs no
 * semicolon. Blank ones are skipped.
 */
bool script_next(Script *script, bool is_complete, Text *statement, int *first_line);
