#include "sink/engine/statements/properties.h"

#include "base/clock.h"
#include "sink/engine/session/run.h"

#include <inttypes.h>

#define LONGEST_DURATION (3650 * DAY)

/* $name, :name or ?. Where only the syntax is being checked, there is nothing to look it up in. */
static const char *parse_variable(Parser *parser) {
    Position start = parser_position(parser);
    size_t end = parser->next + (parser_at(parser, ":") ? 2 : 1);
    const Expr *variable = parse_expr(parser);
    if (parser->next > end)
        parser_fail(parser, start, "a property takes a value or a variable, not an expression");
    Text text = text_of("");
    if (!parser->failed && parser->lookup &&
        !parser->lookup(parser->lookup_context, variable, &text, parser->error))
        parser->failed = true;
    return text.data;
}

static const char *parse_value(Parser *parser) {
    Position start = parser_position(parser);
    SqlToken token = parser_peek(parser, 0);
    SqlToken after = parser_peek(parser, 1);
    if (token.kind == TOKEN_STRING)
        return parse_string(parser).data;
    if (token.text.size > 0 && strchr("$:?", token.text.data[0]))
        return parse_variable(parser);
    if (parser_at(parser, "(")) {
        parser_skip_parentheses(parser);
    } else if (token.kind == TOKEN_NUMBER) {
        parser_take(parser);
    } else if (parser_at(parser, "-") && after.kind == TOKEN_NUMBER) {
        parse_integer(parser);
    } else if (token.kind == TOKEN_WORD && !parser_at(parser, "IDENTIFIER (") &&
               !lexer_token_is(after, text_of("."))) {
        return lexer_token_value(parser_take(parser), parser->arena).data;
    } else if (token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED) {
        QualifiedName name = parse_name(parser);
        return name_text(&name, parser->arena);
    } else {
        parser_fail_expected(parser, "a value");
        return "";
    }
    return parser_copy_since(parser, start);
}

bool setting_accept(Parser *parser, Settings *settings) {
    if (parser_peek(parser, 0).kind != TOKEN_WORD ||
        !lexer_token_is(parser_peek(parser, 1), text_of("=")))
        return false;
    Setting setting = {.position = parser_position(parser)};
    setting.name = lexer_token_value(parser_take(parser), parser->arena).data;
    parser_take(parser);
    setting.value = parse_value(parser);
    parser_note(parser, (Landmark){LANDMARK_SETTING, setting.position, setting.name,
                                   .value = setting.value});
    ARENA_PUSH(parser->arena, settings, setting);
    parser_accept(parser, ",");
    return true;
}

void settings_parse_set(Parser *parser, Settings *settings) {
    if (!setting_accept(parser, settings))
        parser_fail_expected(parser, "a property and its value, such as COMMENT = '...'");
    while (setting_accept(parser, settings)) {
    }
}

void settings_parse_unset(Parser *parser, Settings *settings) {
    do {
        Setting setting = {.position = parser_position(parser)};
        setting.name = parse_identifier(parser);
        ARENA_PUSH(parser->arena, settings, setting);
    } while (parser_accept(parser, ","));
}

int64_t property_duration(Text text) {
    static const struct {
        const char *spellings[4];
        int64_t length;
    } UNITS[] = {{{"SECONDS", "SECOND", "SECS", "SEC"}, SECOND},
                 {{"MINUTES", "MINUTE", "MINS", "MIN"}, MINUTE},
                 {{"HOURS", "HOUR", "HRS", "HR"}, HOUR},
                 {{"DAYS", "DAY"}, DAY}};
    text = text_trim(text);
    size_t digits = 0;
    while (digits < text.size && ascii_is_digit(text.data[digits]))
        digits++;
    int64_t count = 0;
    if (!text_to_int64((Text){text.data, digits}, &count))
        return 0;
    Text unit = text_trim(text_from(text, digits));
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        for (size_t j = 0; j < COUNT_OF(UNITS[i].spellings) && UNITS[i].spellings[j]; j++)
            if (text_is_ignoring_case(unit, UNITS[i].spellings[j]))
                return count <= LONGEST_DURATION / UNITS[i].length ? count * UNITS[i].length : 0;
    return 0;
}

static const PropertyRule *find_rule(const Run *run, const Setting *setting,
                                     const PropertyRule *rules, ObjectKind kind, Error *error) {
    static const PropertyRule comment = {PROPERTY_COMMENT, PROPERTY_TEXT, 0};
    if (strcmp(setting->name, comment.name) == 0)
        return &comment;
    Nearest nearest = {.wanted = text_of(setting->name)};
    nearest_offer(&nearest, comment.name);
    for (const PropertyRule *rule = rules; rule && rule->name; rule++) {
        if (strcmp(setting->name, rule->name) == 0)
            return rule;
        nearest_offer(&nearest, rule->name);
    }
    source_format_error(error, setting->position, &nearest,
                        "the property %s is not supported for %s", setting->name,
                        names_kind_with_article(kind, run->arena));
    return NULL;
}

/* The form in which the value is stored; NULL if it does not fit the rule. */
static const char *check_value(const Setting *setting, const PropertyRule *rule, Error *error) {
    Text text = text_of(setting->value);
    int64_t count = 0;
    if (rule->kind == PROPERTY_FLAG) {
        if (text_is_ignoring_case(text, "TRUE"))
            return "TRUE";
        if (text_is_ignoring_case(text, "FALSE"))
            return "FALSE";
        source_format_error(error, setting->position, NULL, "%s takes TRUE or FALSE, not '%s'",
                            setting->name, setting->value);
        return NULL;
    }
    if (rule->kind == PROPERTY_COUNT &&
        (!text_to_int64(text, &count) || count < 0 || count > rule->most)) {
        source_format_error(error, setting->position, NULL,
                            "%s takes a whole number from 0 to %" PRId64 ", not '%s'",
                            setting->name, rule->most, setting->value);
        return NULL;
    }
    if (rule->kind == PROPERTY_DURATION && property_duration(text) == 0) {
        source_format_error(error, setting->position, NULL,
                            "%s takes a whole number of seconds, minutes, hours or days from "
                            "'1 second' to '3650 days', not '%s'",
                            setting->name, setting->value);
        return NULL;
    }
    return setting->value;
}

bool settings_apply(Run *run, const Settings *settings, const PropertyRule *rules, Object *object,
                    Error *error) {
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = &settings->items[i];
        const PropertyRule *rule = find_rule(run, setting, rules, object->kind, error);
        if (!rule)
            return false;
        const char *value = setting->value ? check_value(setting, rule, error) : NULL;
        if (setting->value && !value)
            return false;
        if (rule->kind == PROPERTY_IGNORED && value)
            run_notice(run, "%s has no effect in Penstock", setting->name);
        object_set_property(object, run->arena, setting->name, value);
    }
    return true;
}
