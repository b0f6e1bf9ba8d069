/* An error as a line of a reply, and as its HTTP status. */
#include "base/json_write.h"
#include "connector/server/route.h"

static const struct {
    const char *name;
    int status;
} error_kinds[] = {
    [ERROR_NONE] = {"none", 500},         [ERROR_USAGE] = {"usage", 400},
    [ERROR_SQL] = {"sql", 400},           [ERROR_DATA] = {"data", 400},
    [ERROR_CONFLICT] = {"conflict", 409}, [ERROR_CANCELLED] = {"cancelled", 409},
    [ERROR_RETRY] = {"retry", 503},       [ERROR_FATAL] = {"fatal", 500},
};

int error_http_status(ErrorKind kind) {
    return error_kinds[kind].status;
}

void error_line_write(Buffer *out, const Error *error) {
    buffer_printf(out, "{\"error\":{\"kind\":\"%s\",\"message\":", error_kinds[error->kind].name);
    json_write_string(out, text_of(error->message));
    buffer_append_string(out, "}}\n");
}

bool error_line_read(Text line, Error *error) {
    if (!text_starts_with(line, "{\"error\":{"))
        return false;
    json_t *tree = json_loadb(line.data, line.size, 0, NULL);
    const char *kind = "";
    const char *message = "the server failed";
    (void)json_unpack(tree, "{s{s?ss?s}}", "error", "kind", &kind, "message", &message);
    error_format(error, ERROR_FATAL, "%s", message);
    for (size_t i = ERROR_USAGE; i < COUNT_OF(error_kinds); i++) {
        if (strcmp(error_kinds[i].name, kind) == 0)
            error->kind = (ErrorKind)i;
    }
    json_decref(tree);
    return true;
}
