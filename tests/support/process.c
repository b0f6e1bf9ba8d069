#include "tests/support/harness.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS = 128, CANNOT_RUN_STATUS = 127, READ_SIZE = 64 * KIB };

#define EXIT_POLL_INTERVAL (2 * MILLISECOND)

struct Process {
    Fixture *fixture;
    const char *description;
    ProcessConnection connection;
    pid_t id;
    bool has_ended;
    int status;
    const char *out_path;
    const char *err_path;
    int input;  /* our end, or -1 */
    int output; /* the same */
    Buffer received;
    size_t consumed; /* how much of that process_expect has returned */
};

/* ---- Starting ---- */

static int open_or_fail(const char *path, int flags) {
    int file = open(path, flags | O_CLOEXEC, 0600);
    if (file < 0)
        fail_test("cannot open %s: %s", path, strerror(errno));
    return file;
}

/* Fills the three files that the child will have as its standard ones. */
static void connect_streams(Process *process, const Launch *launch, int streams[3]) {
    int ends[2][2];
    streams[2] = open_or_fail(process->err_path, O_WRONLY | O_CREAT | O_APPEND);
    if (launch->connection == CONNECT_FILES) {
        const char *name = fixture_printf(process->fixture, "%s.in", process->out_path);
        streams[0] = open_or_fail(
            launch->input ? fixture_write(process->fixture, name, launch->input) : "/dev/null",
            O_RDONLY);
        streams[1] = open_or_fail(process->out_path, O_WRONLY | O_CREAT);
    } else if (launch->connection == CONNECT_PIPES) {
        if (pipe2(ends[0], O_CLOEXEC) != 0 || pipe2(ends[1], O_CLOEXEC) != 0)
            fail_test("cannot make a pipe: %s", strerror(errno));
        streams[0] = ends[0][0];
        process->input = ends[0][1];
        process->output = ends[1][0];
        streams[1] = ends[1][1];
    } else {
        struct winsize window = {.ws_row = 24, .ws_col = 120};
        if (openpty(&process->output, &streams[0], NULL, NULL, &window) != 0)
            fail_test("cannot make a terminal: %s", strerror(errno));
        (void)fcntl(process->output, F_SETFD, FD_CLOEXEC);
        (void)fcntl(streams[0], F_SETFD, FD_CLOEXEC);
        process->input = fcntl(process->output, F_DUPFD_CLOEXEC, 0);
        streams[1] = fcntl(streams[0], F_DUPFD_CLOEXEC, 0);
        (void)dup3(streams[0], streams[2], O_CLOEXEC);
    }
}

/* One list that ends in NULL. Of two variables with one name, the first counts. */
static char *const *join(Fixture *fixture, const char *const *first, const char *const *second) {
    LIST(const char *) words = {0};
    for (; first && *first; first++)
        ARENA_PUSH(&fixture->arena, &words, *first);
    for (; second && *second; second++)
        ARENA_PUSH(&fixture->arena, &words, *second);
    ARENA_PUSH(&fixture->arena, &words, NULL);
    return (char *const *)words.items;
}

/* The test may have other threads, so this neither allocates nor takes a lock. */
static _Noreturn void become(const Process *process, const int streams[3], char *const *arguments,
                             char *const *environment) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGINT, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < 3; i++)
        dup2(streams[i], i);
    if (process->connection == CONNECT_TERMINAL && setsid() >= 0)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    if (chdir(process->fixture->folder) == 0)
        execvpe(arguments[0], arguments, environment);
    _exit(CANNOT_RUN_STATUS);
}

Process *process_start(Fixture *fixture, Launch launch) {
    const char *program = launch.program ? launch.program : PENSTOCK_BINARY;
    size_t number = fixture->processes.count + 1;
    Process *process = ARENA_NEW(&fixture->arena, Process);
    *process = (Process){
        .fixture = fixture,
        .description = fixture_printf(fixture, "%s %s (process %zu)", program,
                                      launch.arguments[0] ? launch.arguments[0] : "", number),
        .connection = launch.connection,
        .out_path = fixture_printf(fixture, "%s/process-%zu.out", fixture->folder, number),
        .err_path = fixture_printf(fixture, "%s/process-%zu.err", fixture->folder, number),
        .input = -1,
        .output = -1,
    };
    char *const *arguments = join(fixture, WORDS(program), launch.arguments);
    char *const *environment = join(fixture, launch.environment, (const char *const *)environ);
    int streams[3];
    connect_streams(process, &launch, streams);
    process->id = fork();
    if (process->id == 0)
        become(process, streams, arguments, environment);
    for (int i = 0; i < 3; i++)
        close(streams[i]);
    if (process->id < 0)
        fail_test("cannot start %s: %s", program, strerror(errno));
    ARENA_PUSH(&fixture->arena, &fixture->processes, process);
    return process;
}

/* ---- Talking ---- */

const char *process_log(Process *process) {
    return fixture_read(process->fixture, process->err_path);
}

size_t process_figure(Process *process, const char *name) {
    Fixture *fixture = process->fixture;
    const char *status =
        fixture_read(fixture, fixture_printf(fixture, "/proc/%d/status", process->id));
    const char *line = strstr(status, fixture_printf(fixture, "\n%s:", name));
    if (!line)
        fail_test("%s is not running", process->description);
    return strtoul(line + strlen(name) + strlen("\n:"), NULL, 10);
}

void require_true_memory(void) {
#ifdef __SANITIZE_THREAD__
    skip();
#endif
}

size_t process_peak_memory(Process *process) {
    return process_figure(process, "VmHWM") * KIB;
}

size_t process_descriptors(Process *process) {
    DIR *folder = opendir(fixture_printf(process->fixture, "/proc/%d/fd", process->id));
    if (!folder)
        fail_test("%s is not running", process->description);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void process_send(Process *process, const char *text) {
    for (Text rest = text_of(text); rest.size;) {
        ssize_t written = write(process->input, rest.data, rest.size);
        if (written < 0)
            fail_test("%s takes no input:\n%s", process->description, process_log(process));
        rest = text_from(rest, (size_t)written);
    }
}

/* False at the end of the output, and at the deadline. */
static bool receive(Process *process, int64_t deadline) {
    struct pollfd watched = {.fd = process->output, .events = POLLIN};
    int64_t left = deadline - clock_steady();
    if (process->output < 0 || left < 0 || poll(&watched, 1, (int)(left / MILLISECOND)) <= 0)
        return false;
    char block[READ_SIZE];
    ssize_t size = read(process->output, block, sizeof block);
    buffer_append(&process->received, (Text){block, size > 0 ? (size_t)size : 0});
    return size > 0;
}

static Text unread(const Process *process) {
    return text_from(buffer_text(&process->received), process->consumed);
}

const char *process_expect(Process *process, const char *text) {
    int64_t deadline = clock_steady() + PATIENCE;
    const char *found = NULL;
    while (!(found = memmem(unread(process).data, unread(process).size, text, strlen(text)))) {
        if (!receive(process, deadline))
            fail_test("%s never printed\n%s\nbut\n%s\n%s", process->description, text,
                      unread(process).data, process_log(process));
    }
    Text passed = {unread(process).data, (size_t)(found - unread(process).data) + strlen(text)};
    process->consumed += passed.size;
    return arena_copy(&process->fixture->arena, passed).data;
}

void process_skip_lines(Process *process, size_t count) {
    while (count) {
        const char *end = memchr(unread(process).data, '\n', unread(process).size);
        if (end) {
            process->consumed += (size_t)(end - unread(process).data) + 1;
            count--;
            continue;
        }
        buffer_truncate(&process->received, 0);
        process->consumed = 0;
        if (!receive(process, clock_steady() + PATIENCE))
            fail_test("%s printed %zu lines too few:\n%s", process->description, count,
                      process_log(process));
    }
}

/* ---- Ending ---- */

bool process_is_running(Process *process) {
    int status = 0;
    if (!process->has_ended && waitpid(process->id, &status, WNOHANG) == process->id) {
        process->has_ended = true;
        process->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status);
    }
    return !process->has_ended;
}

void process_signal(Process *process, int signal) {
    if (process_is_running(process))
        kill(process->id, signal);
}

static void close_once(int *file) {
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static bool await_end(Process *process) {
    int64_t deadline = clock_steady() + PATIENCE;
    close_once(&process->input);
    while (receive(process, deadline))
        continue;
    while (process_is_running(process) && clock_steady() < deadline)
        clock_sleep(EXIT_POLL_INTERVAL);
    close_once(&process->output);
    return process->has_ended;
}

Outcome process_wait(Process *process) {
    if (!await_end(process))
        fail_test("%s did not end:\n%s", process->description, process_log(process));
    Fixture *fixture = process->fixture;
    const char *out = process->connection == CONNECT_FILES
                          ? fixture_read(fixture, process->out_path)
                          : arena_copy(&fixture->arena, unread(process)).data;
    return (Outcome){process->status, out, process_log(process)};
}

Outcome process_stop(Process *process) {
    process_signal(process, SIGTERM);
    process_signal(process, SIGCONT);
    return process_wait(process);
}

Outcome process_kill(Process *process) {
    process_signal(process, SIGKILL);
    return process_wait(process);
}

Outcome assert_status(Outcome outcome, int status) {
    if (outcome.status != status)
        fail_test("expected exit status %d, got %d\n--- output\n%s\n--- errors\n%s", status,
                  outcome.status, outcome.out, outcome.err);
    return outcome;
}

static bool has_report(const char *text) {
    return strstr(text, "Sanitizer") || strstr(text, ": runtime error: ");
}

static bool has_crashed(const Process *process) {
    int signal = process->status - SIGNAL_STATUS;
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
           signal == SIGILL;
}

/* Each is let end cleanly, since that is when the leak check runs. */
bool process_release(Process *process) {
    if (process->connection != CONNECT_PIPES)
        process_signal(process, SIGTERM);
    process_signal(process, SIGCONT);
    bool has_ended = await_end(process);
    if (!has_ended) {
        process_signal(process, SIGKILL);
        waitpid(process->id, NULL, 0);
    }
    const char *log = process->connection == CONNECT_TERMINAL ? buffer_string(&process->received)
                                                              : process_log(process);
    bool ok = has_ended && !has_crashed(process) && !has_report(log);
    if (!ok)
        (void)fprintf(stderr, "%s %s:\n%s\n", process->description,
                      has_ended ? "crashed or broke a sanitizer's rule" : "would not stop", log);
    buffer_free(&process->received);
    return ok;
}
