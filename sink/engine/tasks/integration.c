/* A webhook's URL and headers often hold a secret, so nothing shows more of them than the host. */
#include "sink/engine/tasks/integration.h"

#include "sink/engine/catalog/show.h"
#include "sink/engine/statements/ddl.h"
#include "sink/engine/tasks/tasks.h"

#define INTEGRATION_TYPE "TYPE"
#define INTEGRATION_ENABLED "ENABLED"

static const PropertyRule RULES[] = {
    {INTEGRATION_TYPE, PROPERTY_TEXT, 0}, {INTEGRATION_ENABLED, PROPERTY_FLAG, 0},
    {WEBHOOK_URL, PROPERTY_TEXT, 0},      {WEBHOOK_TEMPLATE, PROPERTY_TEXT, 0},
    {WEBHOOK_HEADERS, PROPERTY_TEXT, 0},  {0},
};

bool integration_is_enabled(const Object *integration) {
    return !object_property(integration, INTEGRATION_ENABLED) ||
           object_flag(integration, INTEGRATION_ENABLED);
}

bool integration_read_headers(const Object *integration, Arena *arena, NameList *lines) {
    const char *list = object_property(integration, WEBHOOK_HEADERS);
    Error error;
    Parser parser;
    parser_start(&parser, (Source){.text = text_of(list ? list : "()")}, arena, &error);
    bool has_type = false;
    bool is_clean = true;
    for (parser_expect(&parser, "("); parser_peek(&parser, 0).kind == TOKEN_STRING;
         parser_accept(&parser, ",")) {
        Text name = parse_string(&parser);
        parser_expect(&parser, "=");
        const char *line = arena_printf(arena, "%s: %s", name.data, parse_string(&parser).data);
        has_type |= text_is_ignoring_case(name, "Content-Type");
        is_clean &= !strpbrk(line, "\r\n");
        ARENA_PUSH(arena, lines, line);
    }
    parser_expect(&parser, ")");
    if (!has_type)
        ARENA_PUSH(arena, lines, "Content-Type: application/json");
    return parser_finish(&parser) && is_clean;
}

static bool check_integration(Run *run, const Object *integration, Error *error) {
    const char *type = object_property(integration, INTEGRATION_TYPE);
    const char *url = object_property(integration, WEBHOOK_URL);
    NameList headers = {0};
    if (!type || !text_is_ignoring_case(text_of(type), "WEBHOOK"))
        return error_set(error, ERROR_SQL, "a notification integration needs TYPE = WEBHOOK");
    if (!url ||
        !(text_starts_with(text_of(url), "https://") || text_starts_with(text_of(url), "http://")))
        return error_set(error, ERROR_SQL, "WEBHOOK_URL must start with https:// or http://");
    return integration_read_headers(integration, run->arena, &headers) ||
           error_set(error, ERROR_SQL,
                     "WEBHOOK_HEADERS takes ('name' = 'value', ...), without "
                     "line breaks");
}

static void parse_create(Parser *parser, Statement *statement) {
    Settings *settings = statement->details = ARENA_NEW(parser->arena, Settings);
    ddl_parse_new_name(parser, statement);
    settings_parse_set(parser, settings);
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = &settings->items[i];
        if (strcmp(setting->name, INTEGRATION_TYPE) == 0 &&
            !text_is_ignoring_case(text_of(setting->value), "WEBHOOK"))
            parser_fail(parser, setting->position,
                        "notifications of TYPE = %s are not supported; only WEBHOOK is",
                        setting->value);
    }
}

/* An error without a position quotes no line of the statement. */
static bool apply_settings(Run *run, const Settings *settings, Object *integration, Error *error) {
    for (size_t i = 0; i < settings->count; i++)
        settings->items[i].position = (Position){0};
    return settings_apply(run, settings, RULES, integration, error) &&
           check_integration(run, integration, error);
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    Object *draft = NULL;
    return ddl_draft(run, &draft, error) &&
           (!draft || (apply_settings(run, statement->details, draft, error) &&
                       ddl_create(run, draft, error)));
}

static void parse_alter(Parser *parser, Statement *statement) {
    Settings *settings = statement->details = ARENA_NEW(parser->arena, Settings);
    ddl_parse_name(parser, statement);
    if (parser_accept(parser, "UNSET"))
        settings_parse_unset(parser, settings);
    else if (parser_expect(parser, "SET"))
        settings_parse_set(parser, settings);
}

static bool edit_integration(Run *run, Commit *commit, Object *copy, Error *error) {
    (void)commit;
    return apply_settings(run, run->statement->details, copy, error);
}

static bool run_alter(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    return ddl_alter(run, edit_integration, error);
}

static const char *host_of(const char *url, Arena *arena) {
    const char *start = strstr(url, "://") + strlen("://");
    size_t size = strcspn(start, "/?#");
    const char *credentials_end = memrchr(start, '@', size);
    const char *host = credentials_end ? credentials_end + 1 : start;
    return arena_copy(arena, (Text){host, (size_t)(start + size - host)}).data;
}

static bool add_row(Run *run, const Object *integration, RowSet *rows, Error *error) {
    (void)error;
    row_set_add_string(rows, "WEBHOOK");
    row_set_add_string(rows, "NOTIFICATION");
    row_set_add_string(rows, integration_is_enabled(integration) ? "true" : "false");
    row_set_add_string(rows, host_of(object_property(integration, WEBHOOK_URL), run->arena));
    row_set_add_string(rows, object_property(integration, PROPERTY_COMMENT));
    return true;
}

static bool run_show(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec COLUMNS[] = {
        {"type", TYPE_VARCHAR}, {"category", TYPE_VARCHAR}, {"enabled", TYPE_VARCHAR},
        {"host", TYPE_VARCHAR}, {"comment", TYPE_VARCHAR},
    };
    (void)statement;
    return show_emit(run, COLUMNS, COUNT_OF(COLUMNS), add_row, error);
}

const StatementForm integration_forms[] = {
    DDL_FORM("CREATE NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, parse_create, run_create),
    DDL_FORM("ALTER NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, parse_alter, run_alter),
    DDL_FORM("ALTER INTEGRATION", OBJECT_INTEGRATION, parse_alter, run_alter),
    DDL_FORM("DROP NOTIFICATION INTEGRATION", OBJECT_INTEGRATION, ddl_parse_drop, ddl_run_drop),
    DDL_FORM("DROP INTEGRATION", OBJECT_INTEGRATION, ddl_parse_drop, ddl_run_drop),
    {"SHOW NOTIFICATION INTEGRATIONS", CLASS_QUERY, show_parse, run_show, OBJECT_INTEGRATION, NULL},
    {"SHOW INTEGRATIONS", CLASS_QUERY, show_parse, run_show, OBJECT_INTEGRATION, NULL},
    {"DESCRIBE NOTIFICATION INTEGRATION", CLASS_QUERY, show_parse_one, run_show, OBJECT_INTEGRATION,
     NULL},
    {"DESCRIBE INTEGRATION", CLASS_QUERY, show_parse_one, run_show, OBJECT_INTEGRATION, NULL},
    {0},
};
