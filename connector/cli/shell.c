/*
 * Ctrl-C is read from a descriptor rather than caught by a handler. At the prompt, the function
 * that reads keys watches it; while a statement runs, a second thread does, and cancels.
 */
#include "connector/cli/shell.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "connector/cli/completion.h"
#include "connector/cli/script.h"
#include "connector/cli/terminal.h"

#include <errno.h>
#include <histedit.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <wchar.h>

enum { HISTORY_SIZE = 2000, CANCEL_REPEAT_MS = 200, CHOICES_SHOWN = 100, DEFAULT_WIDTH = 80 };

typedef struct {
    SqlSession *session;
    EditLine *editor;
    History *history;
    Buffer history_path;
    Completer *completer;
    Script script;
    Buffer typed;   /* the lines since the last full prompt, for the history */
    int interrupts; /* a signalfd */
    int finished;   /* an eventfd, which tells the watching thread that the statement has ended */
    bool was_interrupted;
    bool has_ended;
} Shell;

static sigset_t interrupt_signal(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    return signals;
}

void shell_prepare(void) {
    sigset_t signals = interrupt_signal();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

typedef enum { WOKEN_BY_FILE, WOKEN_BY_INTERRUPT, WOKEN_BY_TIME } Waking;

static Waking wait_for(const Shell *shell, int file, int timeout_ms) {
    struct pollfd watched[] = {{shell->interrupts, POLLIN, 0}, {file, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout_ms)) == 0)
        return WOKEN_BY_TIME;
    struct signalfd_siginfo signal;
    bool is_interrupted = watched[0].revents && read(shell->interrupts, &signal, sizeof signal) > 0;
    return is_interrupted ? WOKEN_BY_INTERRUPT : WOKEN_BY_FILE;
}

/* ---- Running statements ---- */

/* It keeps cancelling, since the first request may arrive before the statement does. */
static void *cancel_on_interrupt(void *argument) {
    Shell *shell = argument;
    while (wait_for(shell, shell->finished, shell->was_interrupted ? CANCEL_REPEAT_MS : -1) !=
           WOKEN_BY_FILE) {
        if (!shell->was_interrupted)
            (void)fputc('\n', stderr); /* after the ^C that the terminal has echoed */
        shell->was_interrupted = true;
        sql_session_cancel(shell->session);
    }
    return NULL;
}

static bool run_statement(Shell *shell, Text statement, int line, Error *error) {
    pthread_t watcher;
    bool is_watched = pthread_create(&watcher, NULL, cancel_on_interrupt, shell) == 0;
    int64_t start = clock_steady();
    bool ok = sql_session_run(shell->session, statement, line, error);
    double seconds = (double)(clock_steady() - start) / SECOND;
    if (is_watched) {
        eventfd_t count = 0;
        eventfd_write(shell->finished, 1);
        pthread_join(watcher, NULL);
        eventfd_read(shell->finished, &count);
    }
    size_t rows = shell->session->row_count;
    if (ok)
        printf("(%zu row%s in %.3f s)\n", rows, rows == 1 ? "" : "s", seconds);
    printf("\n");
    completer_forget(shell->completer);
    return ok;
}

static void drop_input(Shell *shell) {
    buffer_free(&shell->script.text);
    shell->script = (Script){0};
    buffer_truncate(&shell->typed, 0);
}

static void remember(Shell *shell) {
    static const char *const sensitive[] = {"password", "secret", "credentials"};
    Text typed = text_trim(buffer_text(&shell->typed));
    if (!typed.size || shell->has_ended)
        return;
    buffer_truncate(&shell->typed, (size_t)(typed.data - shell->typed.data) + typed.size);
    for (size_t i = 0; i < COUNT_OF(sensitive); i++) {
        if (strcasestr(typed.data, sensitive[i]))
            return;
    }
    HistEvent event;
    history(shell->history, &event, H_ENTER, typed.data);
    if (shell->history_path.size)
        history(shell->history, &event, H_SAVE, shell->history_path.data);
}

/* Ctrl-C also drops the statements that follow on the same line. */
static bool run_complete_statements(Shell *shell, Error *error) {
    Text statement;
    int line = 0;
    while (!shell->was_interrupted && script_next(&shell->script, false, &statement, &line)) {
        if (!run_statement(shell, statement, line, error) && error->kind == ERROR_FATAL)
            return error_set(error, ERROR_FATAL, "%s", "");
    }
    Text rest = script_rest(&shell->script);
    if (shell->was_interrupted || engine_statement_is_blank(rest)) {
        remember(shell);
        drop_input(shell);
    }
    return true;
}

/* ---- The shell's own commands ---- */

static void leave(Shell *shell, Text argument) {
    (void)argument;
    shell->has_ended = true;
}

static void show_help(Shell *shell, Text argument) {
    (void)shell;
    (void)argument;
    printf("End a statement with a semicolon. Tab completes keywords and names, and Ctrl-R\n"
           "searches the history. Ctrl-C drops the input or cancels the running statement.\n\n"
           "  \\d              List tables and views\n"
           "  \\d NAME         Describe one\n"
           "  \\format FORMAT  Print results as table, csv, ndjson or json\n"
           "  \\q              Leave, as do exit and Ctrl-D\n\n");
}

static void describe(Shell *shell, Text name) {
    static const char list[] =
        "SELECT table_schema, table_name, table_type FROM information_schema.tables "
        "WHERE table_schema <> 'INFORMATION_SCHEMA' ORDER BY 1, 2";
    script_append(&shell->script, text_of(name.size ? "DESCRIBE TABLE " : list));
    script_append(&shell->script, name);
    script_append(&shell->script, text_of(";"));
}

static void set_format(Shell *shell, Text name) {
    Arena arena = {0};
    Error error;
    const Format *format = format_find(arena_copy(&arena, name).data, &error);
    if (format)
        shell->session->format = format;
    else
        terminal_print(stderr, "error: ", error.message);
    arena_free(&arena);
}

static const struct {
    const char *name;
    void (*run)(Shell *shell, Text argument);
} shell_commands[] = {
    {"\\q", leave},     {"quit", leave},     {"exit", leave},   {"\\h", show_help},
    {"\\?", show_help}, {"help", show_help}, {"\\d", describe}, {"\\format", set_format},
};

/* False if the line is SQL. */
static bool run_shell_command(Shell *shell, Text line) {
    Text argument = text_trim(line);
    if (argument.size && argument.data[argument.size - 1] == ';')
        argument.size--;
    Text name = {0};
    (void)text_next_part(&argument, ' ', &name);
    bool has_backslash = text_starts_with(name, "\\");
    for (size_t i = 0; i < COUNT_OF(shell_commands); i++) {
        if (text_is_ignoring_case(name, shell_commands[i].name) &&
            (has_backslash || !argument.size)) {
            shell_commands[i].run(shell, text_trim(argument));
            return true;
        }
    }
    if (has_backslash)
        terminal_print(stderr, "error: ", "there is no such command; type help");
    return has_backslash;
}

/* ---- Editing ---- */

static Shell *shell_of(EditLine *editor) {
    void *shell = NULL;
    el_get(editor, EL_CLIENTDATA, &shell);
    return shell;
}

static const char *prompt(EditLine *editor) {
    return shell_of(editor)->typed.size ? "       -> " : "penstock> ";
}

/* 1 for a key, 0 at the end of the input, -1 on Ctrl-C. Invalid UTF-8 is dropped. */
static int read_key(EditLine *editor, wchar_t *key) {
    Shell *shell = shell_of(editor);
    char bytes[UTF8_MAX_SIZE];
    uint32_t code_point = 0;
    for (size_t size = 0; !utf8_decode((Text){bytes, size}, &code_point); size++) {
        char byte = 0;
        if (wait_for(shell, STDIN_FILENO, -1) == WOKEN_BY_INTERRUPT) {
            shell->was_interrupted = true;
            errno = EINTR;
            return -1;
        }
        if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) <= 0)
            return 0;
        if (size == sizeof bytes || ((unsigned char)byte & 0xC0) != 0x80)
            size = 0;
        bytes[size] = byte;
    }
    *key = (wchar_t)code_point;
    return 1;
}

static void list_choices(const StringList *choices) {
    struct winsize window = {0};
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col;
    size_t room = is_known ? window.ws_col : DEFAULT_WIDTH;
    size_t used = room;
    for (size_t i = 0; i < choices->count && i < CHOICES_SHOWN; i++) {
        Buffer shown = {0};
        size_t width = terminal_escape(&shown, text_of(choices->items[i])) + 2;
        if (used + width > room) {
            printf("\n");
            used = 0;
        }
        printf("%s  ", buffer_string(&shown));
        used += width;
        buffer_free(&shown);
    }
    printf(choices->count > CHOICES_SHOWN ? "...\n" : "\n");
}

static unsigned char complete(EditLine *editor, wint_t key) {
    (void)key;
    const LineInfo *line = el_line(editor);
    Arena arena = {0};
    Completion completion =
        completer_complete(shell_of(editor)->completer,
                           (Text){line->buffer, (size_t)(line->cursor - line->buffer)}, &arena);
    unsigned char outcome = CC_REFRESH;
    if (!completion.word.size && !completion.choices.count) {
        el_insertstr(editor, "    "); /* as when indented text is pasted */
    } else if (!completion.choices.count) {
        outcome = CC_ERROR;
    } else if (completion.choices.count == 1 || completion.common.size > completion.word.size) {
        el_deletestr(editor, (int)utf8_length(completion.word));
        el_insertstr(editor, completion.common.data);
    } else {
        list_choices(&completion.choices);
        outcome = CC_REDISPLAY;
    }
    arena_free(&arena);
    return outcome;
}

static void load_history(Shell *shell) {
    const char *chosen = getenv("PENSTOCK_HISTORY");
    const char *home = getenv("HOME");
    if (chosen)
        buffer_append_string(&shell->history_path, chosen);
    else if (home)
        buffer_printf(&shell->history_path, "%s/.penstock_history", home);
    HistEvent event;
    history(shell->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(shell->history, &event, H_SETUNIQUE, 1);
    if (shell->history_path.size)
        history(shell->history, &event, H_LOAD, shell->history_path.data);
}

static void set_up_editor(Shell *shell) {
    static const char *const keys[][2] = {
        {"^I", "complete"},
        {"^R", "em-inc-search-prev"},
        {"^W", "ed-delete-prev-word"},
        {"\\e[3~", "ed-delete-next-char"},
        {"\\e[1~", "ed-move-to-beg"},
        {"\\e[4~", "ed-move-to-end"},
        {"\\e[1;5D", "ed-prev-word"},
        {"\\e[1;5C", "em-next-word"},
    };
    EditLine *editor = shell->editor;
    el_set(editor, EL_CLIENTDATA, shell);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_HIST, history, shell->history);
    el_wset(editor, EL_GETCFN, read_key);
    el_wset(editor, EL_ADDFN, L"complete", L"Complete a keyword or a name", complete);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        el_set(editor, EL_BIND, keys[i][0], keys[i][1], NULL);
    el_source(editor, NULL);
}

static bool converse(Shell *shell, Error *error) {
    printf("Type SQL and end it with a semicolon, or type help.\n");
    while (!shell->has_ended) {
        int size = 0;
        shell->was_interrupted = false;
        /* libedit would do this only after the prompt, and lose a Ctrl-D typed in between. */
        el_set(shell->editor, EL_PREP_TERM, 1);
        const char *line = el_gets(shell->editor, &size);
        if (shell->was_interrupted || !line) {
            printf(shell->was_interrupted ? "^C\n" : "\n");
            shell->has_ended = !shell->was_interrupted;
            drop_input(shell);
            continue;
        }
        bool is_first = !shell->typed.size;
        buffer_append_string(&shell->typed, line);
        if (!is_first || !run_shell_command(shell, text_of(line)))
            script_append(&shell->script, text_of(line));
        if (!run_complete_statements(shell, error))
            return false;
    }
    return true;
}

bool shell_run(SqlSession *session, Error *error) {
    sigset_t signals = interrupt_signal();
    Shell shell = {.session = session,
                   .editor = el_init("penstock", stdin, stdout, stderr),
                   .history = history_init(),
                   .completer = completer_new(session->client),
                   .interrupts = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                   .finished = eventfd(0, EFD_CLOEXEC)};
    bool ok = (shell.editor && shell.history && shell.interrupts >= 0 && shell.finished >= 0) ||
              error_from_errno(error, ERROR_FATAL, "cannot start the shell");
    if (ok) {
        load_history(&shell);
        set_up_editor(&shell);
        ok = converse(&shell, error);
    }
    if (shell.editor)
        el_end(shell.editor);
    if (shell.history)
        history_end(shell.history);
    completer_free(shell.completer);
    close(shell.interrupts);
    close(shell.finished);
    buffer_free(&shell.history_path);
    buffer_free(&shell.script.text);
    buffer_free(&shell.typed);
    return ok;
}
