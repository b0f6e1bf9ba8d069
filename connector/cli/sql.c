#include "base/text_file.h"
#include "connector/cli/command.h"
#include "connector/cli/script.h"
#include "connector/cli/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 * KIB,
    ENCODING_MARK_SIZE = 3,
    MORE_INPUT_WAIT_MS = 100,
    /* Well past the engine's limit, so that it is the engine that refuses a long statement. */
    UNFINISHED_MAX_SIZE = 16 * MIB,
    UTF16_MAX_SIZE = 256 * MIB,
};

typedef struct {
    SqlSession session;
    Script script;
    bool keeps_going;
    bool has_failed;
    bool has_stopped;
} Batch;

static void run_statements(Batch *batch, bool is_complete) {
    Text statement;
    int line = 0;
    while (!batch->has_stopped && script_next(&batch->script, is_complete, &statement, &line)) {
        Error error;
        if (!sql_session_run(&batch->session, statement, line, &error)) {
            batch->has_failed = true;
            batch->has_stopped = !batch->keeps_going || error.kind == ERROR_FATAL;
        }
    }
}

/* ---- Scripts ---- */

typedef struct {
    int file;
    const char *name;
    Buffer bytes; /* read, and not yet in the script */
    bool has_ended;
} Input;

static bool read_more(Input *input, Error *error) {
    size_t before = input->bytes.size;
    char *room = buffer_extend(&input->bytes, READ_SIZE);
    ssize_t size = TEMP_FAILURE_RETRY(read(input->file, room, READ_SIZE));
    if (size < 0)
        return error_from_errno(error, ERROR_USAGE, "cannot read %s", input->name);
    buffer_truncate(&input->bytes, before + (size_t)size);
    input->has_ended = size == 0;
    return true;
}

/* Leaves UTF-8 in input->bytes. UTF-16 is read to its end first; nobody types it into a pipe. */
static bool read_start(Input *input, Error *error) {
    while (!input->has_ended && (input->bytes.size < ENCODING_MARK_SIZE ||
                                 text_file_is_utf16(buffer_text(&input->bytes)))) {
        if (input->bytes.size > UTF16_MAX_SIZE)
            return error_set(error, ERROR_DATA, "%s is past the limit of 256 MiB for UTF-16",
                             input->name);
        if (!read_more(input, error))
            return false;
    }
    Buffer decoded = {0};
    bool ok = text_file_decode(buffer_text(&input->bytes), &decoded, error);
    buffer_free(&input->bytes);
    input->bytes = decoded;
    return ok || error_wrap(error, "%s: ", input->name);
}

/* Each search for a statement's end starts at its beginning, so a long one is searched seldom. */
static bool should_read_on(const Batch *batch, const Input *input) {
    size_t size = script_rest(&batch->script).size;
    struct pollfd watched = {.fd = input->file, .events = POLLIN};
    return size > input->bytes.size + READ_SIZE && size <= UNFINISHED_MAX_SIZE &&
           poll(&watched, 1, MORE_INPUT_WAIT_MS) > 0;
}

static bool run_input(Batch *batch, Input *input, Error *error) {
    if (!read_start(input, error))
        return false;
    for (;;) {
        script_append(&batch->script, buffer_text(&input->bytes));
        if (input->has_ended || !should_read_on(batch, input))
            run_statements(batch, input->has_ended);
        if (input->has_ended || batch->has_stopped)
            return true;
        if (script_rest(&batch->script).size > UNFINISHED_MAX_SIZE)
            return error_set(error, ERROR_SQL,
                             "%s:%d: the statement is past the limit of 1 MiB, or lacks its end",
                             input->name, batch->script.lines_done + 1);
        buffer_truncate(&input->bytes, 0);
        if (!read_more(input, error))
            return false;
    }
}

/* ---- The command ---- */

static bool is_interactive(const Arguments *arguments) {
    return !arguments_has(arguments, "--command") && !arguments_has(arguments, "--file") &&
           isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static bool run_session(const Arguments *arguments, Batch *batch, Input *input, Error *error) {
    const char *text = arguments_value(arguments, "--command");
    if (text) {
        script_append(&batch->script, text_without_bom(text_of(text)));
        run_statements(batch, true);
        return true;
    }
    if (is_interactive(arguments))
        return shell_run(&batch->session, error);
    return run_input(batch, input, error);
}

static bool open_input(const Arguments *arguments, Batch *batch, Input *input, Error *error) {
    const char *path = arguments_value(arguments, "--file");
    if (path && arguments_has(arguments, "--command"))
        return error_set(error, ERROR_USAGE, "give -c or -f, not both");
    if (!path || strcmp(path, "-") == 0)
        return true;
    input->name = batch->session.script_name = path;
    input->file = open(path, O_RDONLY | O_CLOEXEC);
    return input->file >= 0 || error_from_errno(error, ERROR_USAGE, "cannot read %s", path);
}

static bool run(const Arguments *arguments, Error *error) {
    const char *format = arguments_value(arguments, "--format");
    Batch batch = {.session = {.bindings = arguments_value(arguments, "--bind")},
                   .keeps_going = arguments_has(arguments, "--keep-going")};
    SqlSession *session = &batch.session;
    Input input = {.file = STDIN_FILENO, .name = "standard input"};
    if (is_interactive(arguments))
        shell_prepare();
    bool ok = (session->format = format_find(format ? format : "table", error)) &&
              open_input(arguments, &batch, &input, error) &&
              (session->client = arguments_open_client(arguments, IF_MISSING_CREATE, error)) &&
              sql_session_open(session, error) && run_session(arguments, &batch, &input, error);
    sql_session_close(session);
    client_close(session->client);
    if (input.file > STDIN_FILENO)
        close(input.file);
    buffer_free(&input.bytes);
    buffer_free(&batch.script.text);
    return ok && (!batch.has_failed || error_set(error, ERROR_SQL, "%s", ""));
}

const Command sql_command = {
    .name = "sql",
    .usage = "(--data DIR | --url URL) [-c SQL | -f FILE] [OPTION]...",
    .summary = "Run SQL: a statement, a script, or an interactive shell",
    .details =
        "Without -c or -f it reads standard input, and runs each statement as its ; arrives.\n"
        "On a terminal that is a shell, with history and completion. All is one session.\n",
    .flags =
        {FLAG_DATA,
         FLAG_URL,
         {.name = "--command", .short_name = "-c", .value = "SQL", .help = "Run these statements"},
         {.name = "--file", .short_name = "-f", .value = "FILE", .help = "Run this script"},
         {.name = "--format",
          .value = "FORMAT",
          .help = "table (the default), csv, ndjson or json"},
         {.name = "--keep-going", .help = "Go on after a statement fails, but still exit with 1"},
         {.name = "--bind",
          .value = "JSON",
          .help = "An array for ? and :1, or an object for :name"}},
    .run = run,
};
