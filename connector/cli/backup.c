#include "base/disk.h"
#include "connector/cli/command.h"
#include "connector/cli/terminal.h"
#include "connector/server/backup_draft.h"

static json_t *fill(Client *client, const BackupDraft *draft, Error *error) {
    json_t *request = json_pack("{ss}", "folder", draft->folder);
    if (!request)
        error_format(error, ERROR_USAGE, "the target's path is not UTF-8");
    json_t *reply = request ? client_call_json(client, "/v1/backup", request, error) : NULL;
    json_decref(request);
    return reply;
}

static void print_summary(const char *target, const json_t *reply, Arena *arena) {
    json_int_t bytes = json_integer_value(json_object_get(reply, "bytes"));
    json_int_t files = json_integer_value(json_object_get(reply, "staged_files"));
    terminal_print(stdout, "Backed up to ",
                   arena_printf(arena, "%s: %s, with %lld staged file%s.", target,
                                size_text(bytes).text, files, files == 1 ? "" : "s"));
}

static bool run(const Arguments *arguments, Error *error) {
    const char *data_dir = arguments_value(arguments, "--data");
    const char *target = arguments->operands.items[0];
    if (!data_dir || !*target)
        return error_set(error, ERROR_USAGE, "backup needs --data DIR and a TARGET");
    Client *client = arguments_open_client(arguments, IF_MISSING_FAIL, error);
    Arena arena = {0};
    BackupDraft draft;
    json_t *reply = NULL;
    bool ok = client && backup_draft_begin(&draft, data_dir, target, &arena, error);
    if (ok) {
        reply = fill(client, &draft, error);
        ok = backup_draft_end(&draft, reply != NULL, error);
    }
    if (ok)
        print_summary(target, reply, &arena);
    json_decref(reply);
    arena_free(&arena);
    client_close(client);
    return ok;
}

const Command backup_command = {
    .name = "backup",
    .usage = "--data DIR TARGET",
    .summary = "Make a consistent copy of a data directory, also while it is in use",
    .details = "TARGET is a new or empty folder, and appears only once the copy is whole. It is a\n"
               "data directory: run Penstock on it, and ingest resumes from its own tokens.\n"
               "DuckDB's tools open TARGET/tables.duckdb, with a view for each table.\n",
    .min_operands = 1,
    .max_operands = 1,
    .flags = {FLAG_DATA},
    .run = run,
};
