#include "connector/cli/terminal.h"

#include "base/utf8.h"

#include <wchar.h>

/* These reorder the text around them, so one cell could disguise the next. */
static bool is_direction_control(uint32_t code_point) {
    return (code_point >= 0x202A && code_point <= 0x202E) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

static void append_escape(Buffer *out, uint32_t code_point) {
    static const char controls[] = "\n\r\t";
    const char *named = code_point && code_point < ' ' ? strchr(controls, (int)code_point) : NULL;
    if (named)
        buffer_printf(out, "\\%c", "nrt"[named - controls]);
    else if (code_point <= 0xFF)
        buffer_printf(out, "\\x%02X", code_point);
    else
        buffer_printf(out, "\\u%04X", code_point);
}

size_t terminal_escape(Buffer *out, Text text) {
    /* Most text is plain ASCII throughout, and needs no decoding. */
    size_t width = 0;
    while (width < text.size && text.data[width] >= ' ' && text.data[width] <= '~')
        width++;
    buffer_append(out, (Text){text.data, width});
    text = width ? text_from(text, width) : text;
    while (text.size) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text, &code_point);
        int cells = size && code_point ? wcwidth((wchar_t)code_point) : -1;
        size_t before = out->size;
        if (cells >= 0 && !is_direction_control(code_point)) {
            buffer_append(out, (Text){text.data, size});
            width += (size_t)cells;
        } else {
            append_escape(out, size ? code_point : (unsigned char)text.data[0]);
            width += out->size - before;
        }
        text = text_from(text, size ? size : 1);
    }
    return width;
}

void terminal_print(FILE *out, const char *prefix, const char *message) {
    Buffer shown = {0};
    buffer_append_string(&shown, prefix);
    Text line;
    for (Text rest = text_of(message); text_next_part(&rest, '\n', &line);) {
        terminal_escape(&shown, line);
        buffer_append_char(&shown, '\n');
    }
    (void)fflush(stdout);
    (void)fputs(buffer_string(&shown), out);
    buffer_free(&shown);
}

bool output_flush(Error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_from_errno(error, ERROR_FATAL, "cannot write to standard output");
}
