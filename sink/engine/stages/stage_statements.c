/* CREATE, ALTER, DROP, SHOW and DESCRIBE STAGE. */
#include "sink/engine/stages/stage_statements.h"

#include "sink/engine/catalog/show.h"
#include "sink/engine/external/directory_table.h"
#include "sink/engine/external/file_register.h"
#include "sink/engine/pipes/copy.h"
#include "sink/engine/statements/ddl.h"

static const PropertyRule RULES[] = {
    {PROPERTY_URL, PROPERTY_TEXT, 0},          {PROPERTY_FILE_FORMAT, PROPERTY_TEXT, 0},
    {PROPERTY_COPY_OPTIONS, PROPERTY_TEXT, 0}, {PROPERTY_DIRECTORY, PROPERTY_TEXT, 0},
    {"ENCRYPTION", PROPERTY_IGNORED, 0},       {0},
};

static bool accept_property(Parser *parser, Settings *settings) {
    Setting format = {.name = PROPERTY_FILE_FORMAT, .position = parser_position(parser)};
    if (!parser_accept(parser, "FILE_FORMAT ="))
        return ddl_accept_tags(parser) || setting_accept(parser, settings);
    Position start = parser_position(parser);
    format_clause_parse(parser);
    format.value = parser_copy_since(parser, start);
    ARENA_PUSH(parser->arena, settings, format);
    parser_accept(parser, ",");
    return true;
}

static void parse_create(Parser *parser, Statement *statement) {
    CommonAlter *details = statement->details = ARENA_NEW(parser->arena, CommonAlter);
    ddl_parse_new_name(parser, statement);
    while (accept_property(parser, &details->settings)) {
    }
}

static void parse_alter(Parser *parser, Statement *statement) {
    CommonAlter *details = statement->details = ARENA_NEW(parser->arena, CommonAlter);
    ddl_parse_name(parser, statement);
    if (!parser_at(parser, "SET TAG") && parser_accept(parser, "SET")) {
        if (!accept_property(parser, &details->settings))
            parser_fail_expected(parser, "a property and its value, such as URL = '...'");
        while (accept_property(parser, &details->settings)) {
        }
    } else if (!ddl_accept_common_alter(parser, details)) {
        ddl_refuse_action(parser, statement);
    }
}

static bool parse_copy_options(const char *text, Arena *arena, Settings *options, Error *error) {
    Parser parser;
    parser_start(&parser, (Source){text_of(text), 0, PROPERTY_COPY_OPTIONS}, arena, error);
    parser_expect(&parser, "(");
    while (setting_accept(&parser, options)) {
    }
    parser_expect(&parser, ")");
    return parser_finish(&parser);
}

void stage_copy_options(const Object *stage, Arena *arena, Settings *options) {
    const char *text = stage ? object_property(stage, PROPERTY_COPY_OPTIONS) : NULL;
    Error checked_before;
    if (text)
        parse_copy_options(text, arena, options, &checked_before);
}

static bool check_copy_options(Run *run, const Object *stage, Error *error) {
    const char *text = object_property(stage, PROPERTY_COPY_OPTIONS);
    Settings options = {0};
    if (text && !parse_copy_options(text, run->arena, &options, error))
        return false;
    for (size_t i = 0; i < options.count; i++)
        if (copy_option_is_clause(options.items[i].name))
            return error_at(error, options.items[i].position, "%s belongs in the COPY statement",
                            options.items[i].name);
    return copy_apply_options(&(CopyInto){0}, &options, error);
}

/* A format's name means what it does in the session now, wherever the stage lies. */
static bool settle_format(Run *run, const char *text, Object *stage, Error *error) {
    Parser parser;
    parser_start(&parser, (Source){text_of(text), 0, PROPERTY_FILE_FORMAT}, run->arena, error);
    FormatClause clause = format_clause_parse(&parser);
    NameScope scope = run_scope(run);
    const Object *named =
        clause.name.count ? names_lookup(&scope, &clause.name, OBJECT_FILE_FORMAT) : NULL;
    if (named && named->parent_id != stage->parent_id && clause.options.count == 0)
        object_set_property(stage, run->arena, PROPERTY_FILE_FORMAT,
                            catalog_sql_name(run->catalog, named, run->arena));
    FileFormat format;
    return parser_finish(&parser) && file_format_resolve(&scope, NULL, stage, &format, error);
}

/* The URL comes first, so that an object store is refused by name rather than its CREDENTIALS. */
static bool apply_properties(Run *run, const Settings *settings, Object *stage, Error *error) {
    const Setting *format = NULL;
    for (const Setting *setting = settings->items; setting < settings->items + settings->count;
         setting++) {
        FileStore store;
        if (strcmp(setting->name, PROPERTY_FILE_FORMAT) == 0 && setting->value)
            format = setting;
        if (strcmp(setting->name, PROPERTY_URL) != 0)
            continue;
        if (stage->id && (!setting->value || !object_property(stage, PROPERTY_URL)))
            return error_at(error, setting->position,
                            "a stage cannot change between internal and external");
        if (!file_store_at_url(&run->engine->options, setting->value, run->arena, &store, error))
            return false;
    }
    return settings_apply(run, settings, RULES, stage, error) &&
           check_copy_options(run, stage, error) && directory_table_configure(run, stage, error) &&
           (!format || settle_format(run, format->value, stage, error));
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    const CommonAlter *details = statement->details;
    Object *draft;
    if (!ddl_draft(run, &draft, error))
        return false;
    return !draft || (apply_properties(run, &details->settings, draft, error) &&
                      file_register_create(run, draft, error));
}

static bool edit_stage(Run *run, Commit *commit, Object *copy, Error *error) {
    (void)commit;
    return ddl_rename_or_apply(run, run->statement->details, apply_properties, copy, error);
}

static bool run_alter(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_stage, error);
}

static bool add_stage_row(Run *run, const Object *stage, RowSet *rows, Error *error) {
    (void)run, (void)error;
    const char *url = object_property(stage, PROPERTY_URL);
    const char *comment = object_property(stage, PROPERTY_COMMENT);
    const char *type = stage->session_id ? (url ? "EXTERNAL TEMPORARY" : "INTERNAL TEMPORARY")
                                         : (url ? "EXTERNAL" : "INTERNAL");
    const char *const cells[] = {
        url ? url : "",         "N",  "N",
        comment ? comment : "", type, object_flag(stage, PROPERTY_DIRECTORY_ENABLED) ? "Y" : "N"};
    row_set_add_strings(rows, cells, COUNT_OF(cells));
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    static const ColumnSpec columns[] = {
        {"url", TYPE_VARCHAR},
        {"has_credentials", TYPE_VARCHAR},
        {"has_encryption_key", TYPE_VARCHAR},
        {"comment", TYPE_VARCHAR},
        {"type", TYPE_VARCHAR},
        {"directory_enabled", TYPE_VARCHAR},
    };
    return show_emit(run, columns, COUNT_OF(columns), add_stage_row, error);
}

static void add_property_row(RowSet *rows, const char *parent, FormatOption option) {
    const char *const cells[] = {parent, option.name, option.kind, option.value, option.fallback};
    if (option.value)
        row_set_add_strings(rows, cells, COUNT_OF(cells));
}

static bool run_describe(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec columns[] = {
        {"parent_property", TYPE_VARCHAR},  {"property", TYPE_VARCHAR},
        {"property_type", TYPE_VARCHAR},    {"property_value", TYPE_VARCHAR},
        {"property_default", TYPE_VARCHAR},
    };
    NameScope scope = run_scope(run);
    const Object *stage = names_require_kind(&scope, &statement->name, OBJECT_STAGE, error);
    Settings options;
    FileFormat format;
    if (!stage || !file_format_gather(&scope, NULL, stage, &options, error) ||
        !file_format_from_settings(&options, run->arena, &format, error))
        return false;
    RowSet *rows = run_new_rows(run);
    row_set_add_columns(rows, columns, COUNT_OF(columns));
    FormatOptions described = file_format_describe(format.type, &options, run->arena);
    for (size_t i = 0; i < described.count; i++)
        add_property_row(rows, "STAGE_FILE_FORMAT", described.items[i]);
    options = (Settings){0};
    stage_copy_options(stage, run->arena, &options);
    for (size_t i = 0; i < options.count; i++)
        add_property_row(
            rows, "STAGE_COPY_OPTIONS",
            (FormatOption){options.items[i].name, "String", options.items[i].value, ""});
    add_property_row(rows, "STAGE_LOCATION",
                     (FormatOption){"URL", "String", object_property(stage, PROPERTY_URL), ""});
    static const char *const flags[][2] = {{"ENABLE", PROPERTY_DIRECTORY_ENABLED},
                                           {PROPERTY_AUTO_REFRESH, PROPERTY_AUTO_REFRESH}};
    for (size_t i = 0; object_has_rows(stage) && i < COUNT_OF(flags); i++)
        add_property_row(rows, PROPERTY_DIRECTORY,
                         (FormatOption){flags[i][0], "Boolean",
                                        object_flag(stage, flags[i][1]) ? "true" : "false",
                                        "false"});
    run_set_result(run, rows);
    return true;
}

const StatementForm stage_forms[] = {
    DDL_FORM("CREATE STAGE", OBJECT_STAGE, parse_create, run_create),
    DDL_FORM("ALTER STAGE", OBJECT_STAGE, parse_alter, run_alter),
    DDL_FORM("DROP STAGE", OBJECT_STAGE, ddl_parse_drop, ddl_run_drop),
    {"SHOW STAGES", CLASS_QUERY, show_parse, run_show, OBJECT_STAGE, NULL},
    {"DESCRIBE STAGE", CLASS_QUERY, ddl_parse_name, run_describe, OBJECT_STAGE, NULL},
    {0},
};
