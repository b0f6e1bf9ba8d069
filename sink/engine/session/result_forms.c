/* A statement's typed rows in the two other forms that callers want: a RowSet, and text. */
#include "sink/engine/session/row_set.h"
#include "sink/engine/session/session.h"

static bool collect_columns(void *context, const ResultColumn *columns, size_t count,
                            Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        row_set_add_column(context, columns[i].name, columns[i].type);
    return true;
}

static bool collect_row(void *context, const Value *cells, size_t count, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        row_set_add(context, cells[i]);
    return true;
}

bool session_collect(Session *session, const StatementRequest *request, RowSet *rows,
                     Error *error) {
    ValueWriter writer = {collect_columns, collect_row, NULL, rows};
    return session_run(session, request, &writer, error);
}

/* Turns typed rows into display text. */
typedef struct {
    const Session *session;
    const ResultWriter *writer;
    SqlType *types;
    Text *cells;
    Buffer text;
} Display;

static bool display_columns(void *context, const ResultColumn *columns, size_t count,
                            Error *error) {
    Display *display = context;
    display->types = memory_zeroed((count + 1) * sizeof(SqlType));
    display->cells = memory_zeroed((count + 1) * sizeof(Text));
    for (size_t i = 0; i < count; i++)
        display->types[i] = columns[i].type;
    return display->writer->columns(display->writer->context, columns, count, error);
}

static bool display_row(void *context, const Value *cells, size_t count, Error *error) {
    Display *display = context;
    buffer_truncate(&display->text, 0);
    for (size_t i = 0; i < count; i++) {
        size_t start = display->text.size;
        if (!cells[i].is_null)
            value_display(&display->text, cells[i], display->types[i],
                          display->session->parameters.zone);
        display->cells[i].size = display->text.size - start;
    }
    /* The buffer moves as it grows, so the cells can point into it only now. */
    const char *at = buffer_string(&display->text);
    for (size_t i = 0; i < count; i++) {
        display->cells[i].data = cells[i].is_null ? NULL : at;
        at += display->cells[i].size;
    }
    return display->writer->row(display->writer->context, display->cells, count, error);
}

static void display_notice(void *context, const char *message) {
    const ResultWriter *writer = ((Display *)context)->writer;
    if (writer->notice)
        writer->notice(writer->context, message);
}

bool session_execute(Session *session, const StatementRequest *request, const ResultWriter *writer,
                     Error *error) {
    Display display = {.session = session, .writer = writer};
    ValueWriter typed = {display_columns, display_row, display_notice, &display};
    bool ok = session_run(session, request, &typed, error);
    free(display.types);
    free(display.cells);
    buffer_free(&display.text);
    return ok;
}
