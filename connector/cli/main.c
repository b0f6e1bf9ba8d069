#include "base/nearest.h"
#include "base/version.h"
#include "connector/cli/command.h"
#include "connector/cli/manual.h"
#include "connector/cli/terminal.h"
#include "connector/config/options.h"

#include <locale.h>

enum { EXIT_USAGE = 2 };

static void print_overview(FILE *out) {
    (void)fputs("Penstock loads Kafka topics into tables exactly once, and runs SQL on them.\n\n"
                "Usage: penstock COMMAND [ARGUMENT]...\n\nCommands:\n",
                out);
    for (size_t i = 0; command_at(i); i++)
        (void)fprintf(out, "  %-13s %s\n", command_at(i)->name, command_at(i)->summary);
    (void)fputs("\n`penstock help COMMAND` describes one, and `penstock help config` lists the "
                "config keys.\nExit status: 0 done, 1 failed, 2 bad usage or config.\n",
                out);
}

static void print_command_help(const Command *command) {
    printf("Usage: penstock %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s", command->details);
    printf("\nOptions:\n");
    for (const Flag *flag = command->flags; flag->name; flag++) {
        char spelling[64];
        (void)snprintf(spelling, sizeof spelling, "%s%s%s %s",
                       flag->short_name ? flag->short_name : "", flag->short_name ? ", " : "",
                       flag->name, flag->value ? flag->value : "");
        printf("  %-20s %s\n", spelling, flag->help);
    }
    printf("  %-20s %s\n", "-h, --help", "Show this help");
}

static void print_config_help(void) {
    printf("A config is a Java .properties file or Kafka Connect's JSON. Its keys and their "
           "defaults:\n\n");
    for (size_t i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        printf("%s=%s\n    %s\n", option->key, option->fallback ? option->fallback : "",
               option->help);
    }
    printf("consumer.override.KEY=\n    A setting of the Kafka client.\n"
           "topic.NAME.KEY=\n    A converter, schematization, null, error, write or transform key, "
           "for one topic.\n");
}

static const Command *find_command(const char *name, Error *error) {
    Nearest nearest = {.wanted = text_of(name)};
    for (size_t i = 0; command_at(i); i++) {
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
        nearest_offer(&nearest, command_at(i)->name);
    }
    if (nearest.best)
        error_format(error, ERROR_USAGE, "unknown command '%s'; did you mean '%s'?", name,
                     nearest.best);
    else
        error_format(error, ERROR_USAGE, "unknown command '%s'; `penstock help` lists them", name);
    return NULL;
}

static bool run_help(const char *topic, Error *error) {
    const Command *command = NULL;
    if (!topic)
        print_overview(stdout);
    else if (strcmp(topic, "config") == 0)
        print_config_help();
    else if (strcmp(topic, "manual") == 0)
        manual_print();
    else if ((command = find_command(topic, error)))
        print_command_help(command);
    else
        return false;
    return true;
}

static bool invoke(const Command *command, char *const *words, Log *log, Error *error) {
    Arena arena = {0};
    Arguments arguments = {.error_format = &log->format};
    bool ok = arguments_parse(command, words, &arena, &arguments, error);
    if (!ok)
        error_format(error, ERROR_USAGE, "%s\nUsage: penstock %s %s", error->message, command->name,
                     command->usage);
    else if (arguments.wants_help)
        print_command_help(command);
    else
        ok = command->run(&arguments, error);
    arena_free(&arena);
    return ok;
}

static bool run(char *const *words, Log *log, Error *error) {
    Text first = text_of(words[0]);
    if (text_is(first, "help") || text_is(first, "--help") || text_is(first, "-h"))
        return run_help(words[1], error);
    if (text_is(first, "version") || text_is(first, "--version")) {
        printf("penstock %s\n", PENSTOCK_VERSION);
        return true;
    }
    const Command *command = find_command(words[0], error);
    return command && invoke(command, words + 1, log, error);
}

int main(int count, char **words) {
    /* All our text is UTF-8, whatever the user's locale. This tells wcwidth and libedit so. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    Error error = {0};
    Log log = {0};
    if (run(words + 1, &log, &error) && output_flush(&error))
        return EXIT_SUCCESS;
    if (error.message[0] && log.format == LOG_FORMAT_JSON)
        log_error(&log, "%s", error.message);
    else if (error.message[0])
        terminal_print(stderr, "error: ", error.message);
    return error.kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
