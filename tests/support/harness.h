/*
 * Drives the real binary from a cmocka test:
 *
 *     static void keeps_rows(void **state) {
 *         Fixture *fixture = *state;
 *         Process *server = serve(fixture, NULL);
 *         execute(fixture, "CREATE TABLE t AS SELECT 1 AS n");
 *         process_kill(server);
 *         assert_query(fixture, "SELECT * FROM t", "1");
 *     }
 *
 * A helper that cannot do its job fails the test. All that the helpers return lives until the test
 * ends. Then the processes that are left are stopped, and the test fails if any of its processes
 * crashed or printed a sanitizer's report. Only the test's own thread may call.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

#include <setjmp.h>

#include <cmocka.h>

/* How long any wait lasts before the test fails. */
#define PATIENCE (60 * SECOND)

typedef struct Process Process;

typedef struct {
    Arena arena;
    const char *folder; /* new, empty, and the working directory of every process */
    const char *data;   /* FOLDER/data, which the query helpers use */
    LIST(Process *) processes;
} Fixture;

int fixture_set_up(void **state);

/* PENSTOCK_TEST_KEEP=1 keeps the folder, with the output of each process. */
int fixture_tear_down(void **state);

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

/* For main. PENSTOCK_TEST_FILTER='*name*' runs only the tests that match. */
#define RUN_TESTS(tests)                                                                           \
    (cmocka_set_test_filter(getenv("PENSTOCK_TEST_FILTER")),                                       \
     cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL))

/* fail_msg, but compilers and analysers know that it does not return. */
_Noreturn void fail_test(const char *format, ...) PRINTF_LIKE(1, 2);

#define fixture_printf(fixture, ...) arena_printf(&(fixture)->arena, __VA_ARGS__)

/* Names start at the fixture's folder. Writing creates folders, and returns the whole path. */
const char *fixture_path(Fixture *fixture, const char *name);
const char *fixture_write(Fixture *fixture, const char *name, const char *contents);
const char *fixture_write_bytes(Fixture *fixture, const char *name, Text contents);
const char *fixture_read(Fixture *fixture, const char *name);

void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);

/* Tries the condition until it holds. */
#define eventually(condition)                                                                      \
    for (int64_t give_up_at = clock_steady() + PATIENCE; !(condition);)                            \
    pause_before_retry(give_up_at, #condition)

void pause_before_retry(int64_t deadline, const char *awaited);

/* ---- Processes ---- */

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum {
    CONNECT_FILES,    /* its input is given at the start, and its output is read at the end */
    CONNECT_PIPES,    /* see process_send and process_expect */
    CONNECT_TERMINAL, /* the same, through a pseudo-terminal that gets standard error too */
} ProcessConnection;

typedef struct {
    const char *program;            /* NULL for penstock; otherwise looked up in PATH */
    const char *const *arguments;   /* ends in NULL */
    const char *const *environment; /* NAME=VALUE, over the test's own; or NULL */
    ProcessConnection connection;
    const char *input; /* for CONNECT_FILES; NULL for none */
} Launch;

typedef struct {
    int status; /* 128 plus the signal, if one ended it */
    const char *out;
    const char *err;
} Outcome;

/* It dies with the test program, however that ends. */
Process *process_start(Fixture *fixture, Launch launch);

/* Closes its input, and waits for it to end: by itself, after SIGTERM, or after SIGKILL. */
Outcome process_wait(Process *process);
Outcome process_stop(Process *process);
Outcome process_kill(Process *process);

void process_signal(Process *process, int signal);
bool process_is_running(Process *process);

/* Its standard error so far. */
const char *process_log(Process *process);

/* The most memory that a running process has had resident, in bytes. */
size_t process_peak_memory(Process *process);

/* Skips the test under ThreadSanitizer, whose shadow memory would count as the process's. */
void require_true_memory(void);

/* A number in a running process's /proc/ID/status, such as that of "Threads". */
size_t process_figure(Process *process, const char *name);

size_t process_descriptors(Process *process);

void process_send(Process *process, const char *text);

/* Reads until `text` has appeared, and returns all that was read, `text` included. */
const char *process_expect(Process *process, const char *text);

/* Reads that many lines without keeping them. */
void process_skip_lines(Process *process, size_t count);

#define penstock_start(fixture, ...)                                                               \
    process_start(fixture, (Launch){.arguments = WORDS(__VA_ARGS__)})
#define penstock(fixture, ...) process_wait(penstock_start(fixture, __VA_ARGS__))

/* Shows the output if the status is another. Returns the outcome. */
Outcome assert_status(Outcome outcome, int status);

/* For the fixture's own use. False if the process crashed or printed a sanitizer's report. */
bool process_release(Process *process);

/* ---- Servers and SQL ---- */

typedef struct {
    const char *url;
    const char *token;
} ServerAddress;

/* Waits until the process listens and has written a server.json of its own in `data`. */
ServerAddress server_await(Fixture *fixture, Process *process, const char *data);

/* Starts `serve` on fixture->data and a free port, and awaits it. `settings` is KEY=VALUEs or NULL.
 */
Process *serve(Fixture *fixture, const char *const *settings);

/*
 * Runs a script with `penstock sql --data`, and returns the last result as lines of a|b|c with no
 * line break at the end. NULL is NULL and an empty string is (empty). A failure is "ERROR: ...".
 */
const char *query(Fixture *fixture, const char *sql);

int64_t query_number(Fixture *fixture, const char *sql);
void execute(Fixture *fixture, const char *sql);
void assert_query(Fixture *fixture, const char *sql, const char *rows);

/*
 * An error counts as "not yet", so the table need not exist. While the answer keeps changing, as in
 * a long load on a slow machine, it waits several times PATIENCE.
 */
void assert_eventually(Fixture *fixture, const char *sql, const char *rows);

/* One session that stays open: a `penstock sql` process, fed a statement at a time. */
Process *sql_start(Fixture *fixture);
const char *sql_ask(Fixture *fixture, Process *session, const char *sql);

/* sql_ask in two halves, for a statement that is meant to wait. */
void sql_send(Process *session, const char *sql);
const char *sql_receive(Fixture *fixture, Process *session);

/* A query that runs for hours, sends nothing meanwhile, and needs next to no memory. */
#define ENDLESS_QUERY "SELECT MAX(SEQ8() % 7) FROM TABLE(GENERATOR(ROWCOUNT => 1000000000000000))"
