/* CREATE, ALTER, DROP, SHOW and DESCRIBE PIPE, for both kinds of pipe. */
#include "sink/engine/catalog/show.h"
#include "sink/engine/pipes/file_pipe.h"
#include "sink/engine/pipes/streaming_pipe.h"
#include "sink/engine/sql/printer.h"

typedef struct {
    Settings settings;
    const char *definition;
    QualifiedName table;
    const Statement *file_copy; /* one of these two is NULL */
    const StreamingCopy *streaming_copy;
} NewPipe;

static const PropertyRule CREATE_RULES[] = {
    {PIPE_AUTO_INGEST, PROPERTY_FLAG, 0},       {PIPE_PAUSED, PROPERTY_FLAG, 0},
    {"AWS_SNS_TOPIC", PROPERTY_IGNORED, 0},     {"INTEGRATION", PROPERTY_IGNORED, 0},
    {"ERROR_INTEGRATION", PROPERTY_IGNORED, 0}, {0},
};

static const PropertyRule ALTER_RULES[] = {
    {PIPE_PAUSED, PROPERTY_FLAG, 0},
    {"ERROR_INTEGRATION", PROPERTY_IGNORED, 0},
    {"LOG_LEVEL", PROPERTY_IGNORED, 0},
    {0},
};

static void parse_body(Parser *parser, NewPipe *details) {
    size_t first = parser->next;
    Position start = parser_position(parser);
    parser_expect(parser, "COPY INTO");
    if (!parser_at_identifier(parser))
        parser_fail_expected(parser, "the table that the pipe loads");
    details->table = parse_name(parser);
    if (parser->failed)
        return;
    parser->next = first;
    if (streaming_copy_is_next(parser))
        details->streaming_copy = streaming_copy_parse(parser);
    else
        details->file_copy = statement_parse(parser);
    details->definition = parser_copy_since(parser, start);
}

static void parse_create(Parser *parser, Statement *statement) {
    NewPipe *details = statement->details = ARENA_NEW(parser->arena, NewPipe);
    ddl_parse_new_name(parser, statement);
    while (ddl_accept_tags(parser) || setting_accept(parser, &details->settings)) {
    }
    parser_expect(parser, "AS");
    bool is_enclosed = parser_accept(parser, "(");
    parse_body(parser, details);
    if (is_enclosed)
        parser_expect(parser, ")");
}

static const char *name_as_sql(const QualifiedName *name, Arena *arena) {
    Buffer sql = {0};
    print_name(&sql, name);
    return buffer_finish(&sql, arena);
}

static bool define(Run *run, const NewPipe *details, Object *draft, const FilePipeDraft **files,
                   Error *error) {
    draft->definition = details->definition;
    if (!settings_apply(run, &details->settings, CREATE_RULES, draft, error) ||
        !run_read_begin(run, error))
        return false;
    NameScope scope = names_inside(run->catalog, draft, run->arena);
    scope.missing_table = run_scope(run).missing_table;
    const Object *table = names_require_kind(&scope, &details->table, OBJECT_TABLE, error);
    if (!table || !ddl_check_writable(run, table, details->table.position, error))
        return false;
    object_set_property(draft, run->arena, PIPE_TABLE, name_as_sql(&details->table, run->arena));
    if (details->streaming_copy)
        return streaming_pipe_define(run, details->streaming_copy, draft, error);
    *files = file_pipe_define(run, details->file_copy, draft, error);
    return *files != NULL;
}

static bool put_pipe(Run *run, Commit *commit, Object *draft, const FilePipeDraft *files,
                     Error *error) {
    const Object *old = catalog_find(run->catalog, draft->parent_id, OBJECT_PIPE, draft->name, 0);
    if (old && run->session->applies_pipeline && !object_property(draft, PIPE_PAUSED))
        object_set_property(draft, run->arena, PIPE_PAUSED, object_property(old, PIPE_PAUSED));
    const Object *pipe = NULL;
    return ddl_put_new(run, commit, draft, &pipe, error) &&
           (!pipe || !files || file_pipe_created(files, commit, pipe, error));
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    Object *draft = NULL;
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    const FilePipeDraft *files = NULL;
    Commit *commit =
        define(run, statement->details, draft, &files, error) ? run_commit_begin(run, error) : NULL;
    return commit && run_commit_end(run, commit, put_pipe(run, commit, draft, files, error), error);
}

static void parse_alter(Parser *parser, Statement *statement) {
    ddl_parse_name(parser, statement);
    statement->details = ARENA_NEW(parser->arena, CommonAlter);
    if (parser_at(parser, "RENAME") || !ddl_accept_common_alter(parser, statement->details))
        ddl_refuse_action(parser, statement);
}

static bool edit_pipe(Run *run, Commit *commit, Object *copy, Error *error) {
    (void)commit;
    return ddl_apply_common_alter(run, run->statement->details, ALTER_RULES, copy, error);
}

static bool run_alter(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_pipe, error);
}

static bool add_row(Run *run, const Object *pipe, RowSet *rows, Error *error) {
    (void)error;
    Error cause;
    bool has_table = pipe_table(run->catalog, pipe, run->arena, &cause) != NULL;
    const char *comment = object_property(pipe, PROPERTY_COMMENT);
    const char *const cells[] = {
        pipe->definition,
        "PUBLIC",
        NULL,
        comment ? comment : "",
        object_property(pipe, "INTEGRATION"),
        object_property(pipe, PIPE_PATTERN),
        object_property(pipe, "ERROR_INTEGRATION"),
        "ROLE",
        has_table ? NULL : cause.message,
        pipe_is_streaming(pipe) ? "STREAMING" : "STAGE",
        object_flag(pipe, PIPE_MANAGED) ? "true" : "false",
    };
    row_set_add_strings(rows, cells, COUNT_OF(cells));
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec COLUMNS[] = {
        {"definition", TYPE_VARCHAR},           {"owner", TYPE_VARCHAR},
        {"notification_channel", TYPE_VARCHAR}, {"comment", TYPE_VARCHAR},
        {"integration", TYPE_VARCHAR},          {"pattern", TYPE_VARCHAR},
        {"error_integration", TYPE_VARCHAR},    {"owner_role_type", TYPE_VARCHAR},
        {"invalid_reason", TYPE_VARCHAR},       {"kind", TYPE_VARCHAR},
        {"is_snowflake_managed", TYPE_VARCHAR},
    };
    (void)statement;
    return show_emit(run, COLUMNS, COUNT_OF(COLUMNS), add_row, error);
}

const StatementForm pipe_forms[] = {
    DDL_FORM("CREATE PIPE", OBJECT_PIPE, parse_create, run_create),
    DDL_FORM("ALTER PIPE", OBJECT_PIPE, parse_alter, run_alter),
    DDL_FORM("DROP PIPE", OBJECT_PIPE, ddl_parse_drop, ddl_run_drop),
    {"SHOW PIPES", CLASS_QUERY, show_parse, run_show, OBJECT_PIPE, NULL},
    {"DESCRIBE PIPE", CLASS_QUERY, show_parse_one, run_show, OBJECT_PIPE, NULL},
    {0},
};
