#include "base/log.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json_write.h"

#include <stdio.h>

static void append_time(Buffer *line) {
    int64_t now = clock_wall();
    buffer_printf(line, "%s.%03dZ", clock_format(now, "%FT%T").text,
                  (int)(now % SECOND / MILLISECOND));
}

static void append_text(Buffer *line, const char *level, const char *message) {
    append_time(line);
    buffer_printf(line, " %s: ", level);
    for (const char *at = message; *at; at++) {
        if (*at == '\n')
            buffer_append_string(line, "\\n");
        else if ((unsigned char)*at < ' ' || *at == 0x7F)
            buffer_printf(line, "\\x%02x", (unsigned)*at);
        else
            buffer_append_char(line, *at);
    }
}

static void append_json(Buffer *line, const char *level, const char *message) {
    buffer_append_string(line, "{\"time\":\"");
    append_time(line);
    buffer_printf(line, "\",\"level\":\"%s\",\"message\":", level);
    json_write_string(line, text_of(message));
    buffer_append_char(line, '}');
}

void log_write(const Log *log, LogLevel level, const char *format, ...) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < log->level)
        return;
    Error event;
    va_list arguments;
    va_start(arguments, format);
    error_format_list(&event, ERROR_NONE, format, arguments);
    va_end(arguments);

    Buffer line = {0};
    if (log->erases_line)
        buffer_append_string(&line, LOG_ERASE_LINE);
    if (log->format == LOG_FORMAT_JSON)
        append_json(&line, names[level - LEVEL_DEBUG], event.message);
    else
        append_text(&line, names[level - LEVEL_DEBUG], event.message);
    buffer_append_char(&line, '\n');
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}
