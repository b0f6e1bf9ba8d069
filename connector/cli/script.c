#include "connector/cli/script.h"

#include "sink/engine/engine.h"

void script_append(Script *script, Text more) {
    Buffer *text = &script->text;
    if (script->done) {
        memmove(text->data, text->data + script->done, text->size - script->done);
        buffer_truncate(text, text->size - script->done);
        script->done = 0;
    }
    buffer_append(text, more);
}

Text script_rest(const Script *script) {
    return text_from(buffer_text(&script->text), script->done);
}

static Text take(Script *script, size_t size) {
    Text taken = {script_rest(script).data, size};
    for (size_t i = 0; i < size; i++)
        script->lines_done += taken.data[i] == '\n';
    script->done += size;
    return taken;
}

/* So that a statement's first line is the one that its text starts on, and keeps its columns. */
static void skip_blank_lines(Script *script) {
    Text rest = script_rest(script);
    size_t blank = strspn(rest.data, " \t\r\n");
    const char *last_break = memrchr(rest.data, '\n', blank);
    if (last_break)
        take(script, (size_t)(last_break - rest.data) + 1);
}

bool script_next(Script *script, bool is_complete, Text *statement, int *first_line) {
    do {
        skip_blank_lines(script);
        size_t size = engine_statement_size(script_rest(script));
        if (!size && is_complete)
            size = script_rest(script).size;
        if (!size)
            return false;
        *first_line = script->lines_done + 1;
        *statement = take(script, size);
    } while (engine_statement_is_blank(*statement));
    return true;
}
