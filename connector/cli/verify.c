#include "connector/cli/command.h"
#include "connector/cli/terminal.h"

static const char *field(const json_t *check, const char *key) {
    const char *text = json_string_value(json_object_get(check, key));
    return text ? text : "";
}

static size_t count_results(const json_t *checks, const char *result) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        count += strcmp(field(json_array_get(checks, i), "result"), result) == 0;
    return count;
}

static void print_text(const json_t *checks) {
    Arena arena = {0};
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        terminal_print(stdout, arena_printf(&arena, "%-10s ", field(check, "result")),
                       arena_printf(&arena, "%-8s %s: %s", field(check, "check"),
                                    field(check, "table"), field(check, "message")));
    }
    arena_free(&arena);
    if (json_array_size(checks))
        printf("\n%zu ok, %zu unchecked, %zu failed.\n", count_results(checks, "ok"),
               count_results(checks, "unchecked"),
               count_results(checks, "fault") + count_results(checks, "error"));
    else
        printf("Nothing to verify: no topic loads a table, and none is derived from a query.\n");
}

static bool run(const Arguments *arguments, Error *error) {
    Client *client = arguments_open_client(arguments, IF_MISSING_FAIL, error);
    json_t *reply = client ? client_call_json(client, "/v1/verify", NULL, error) : NULL;
    bool ok = reply != NULL;
    if (ok && arguments_has(arguments, "--json")) {
        (void)json_dumpf(reply, stdout, JSON_COMPACT);
        putchar('\n');
    } else if (ok) {
        print_text(json_object_get(reply, "checks"));
    }
    if (ok && !json_is_true(json_object_get(reply, "ok")))
        ok = error_set(error, ERROR_DATA, "%s", "");
    json_decref(reply);
    client_close(client);
    return ok;
}

const Command verify_command = {
    .name = "verify",
    .usage = "(--data DIR | --url URL) [--json]",
    .summary = "Audit the offsets, and every dynamic table against its query",
    .details =
        "It looks for a Kafka offset that a table holds twice or past its token, and compares\n"
        "each dynamic table and materialized view with its query as of its last refresh.\n"
        "It says what it could not check and why, and exits with 1 if it finds a fault.\n",
    .flags = {FLAG_DATA, FLAG_URL, {.name = "--json", .help = "Print one JSON object"}},
    .run = run,
};
