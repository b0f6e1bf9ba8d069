/* Tokens and failures: what every part of the grammar is built from. */
#include "sink/engine/sql/grammar.h"

#include "base/utf8.h"

/* The statement, its query and its outermost expression do not count as nesting. */
enum { OUTER_LEVELS = 3, SHOWN_TOKEN_SIZE = 40 };

static Position position_of(const Parser *parser, SqlToken token) {
    return (Position){parser->source, (uint32_t)(token.text.data - parser->source->text.data)};
}

static void fail_on_bad_token(Parser *parser, SqlToken token) {
    Position position = position_of(parser, token);
    char first = token.text.data[0];
    uint32_t code_point = 0;
    if (token.kind == TOKEN_UNCLOSED) {
        const char *what = first == '"' ? "quoted name" : "string";
        parser_fail(parser, position, "syntax error: this %s is never closed",
                    first == '/' ? "comment" : what);
    } else if (first == '.' || ascii_is_digit(first)) {
        parser_fail(parser, position, "syntax error: '%.*s' is neither a number nor a name",
                    TEXT_ARGS(text_prefix(token.text, SHOWN_TOKEN_SIZE)));
    } else if (utf8_decode(token.text, &code_point) > 0) {
        parser_fail(parser, position,
                    "syntax error: the character U+%04X is allowed only inside quotes", code_point);
    }
}

static void read_tokens(Parser *parser) {
    Text text = parser->source->text;
    size_t valid = utf8_valid_prefix(text);
    if (text.size > SQL_MAX_STATEMENT_SIZE) {
        parser_fail(parser, (Position){0}, "the statement has %zu bytes; the limit is 1 MiB",
                    text.size);
    } else if (valid < text.size) {
        parser_fail(parser, (Position){parser->source, (uint32_t)valid},
                    "the statement is not valid UTF-8");
    }
    const char *end = text.data;
    for (SqlToken token; !parser->failed && (token = lexer_next(&text)).kind != TOKEN_END;) {
        if (token.kind == TOKEN_UNCLOSED || token.kind == TOKEN_INVALID) {
            fail_on_bad_token(parser, token);
        }
        ARENA_PUSH(parser->arena, &parser->tokens, token);
        end = text.data;
    }
    ARENA_PUSH(parser->arena, &parser->tokens, (SqlToken){TOKEN_END, {end, 0}});
}

/* While a parenthesis is open, its entry links to the one around it. */
static void pair_parentheses(Parser *parser) {
    uint32_t end = (uint32_t)parser->tokens.count - 1;
    uint32_t open = end;
    parser->partners = ARENA_ARRAY(parser->arena, uint32_t, parser->tokens.count);
    for (uint32_t i = 0; i <= end; i++) {
        SqlToken token = parser->tokens.items[i];
        if (lexer_token_is(token, text_of("("))) {
            parser->partners[i] = open;
            open = i;
        }
        for (bool closes = lexer_token_is(token, text_of(")")); open != end && (closes || i == end);
             closes = false) {
            uint32_t outer = parser->partners[open];
            parser->partners[open] = i;
            open = outer;
        }
    }
}

void parser_start(Parser *parser, Source source, Arena *arena, Error *error) {
    Source *copy = ARENA_NEW(arena, Source);
    *copy = source;
    if (!copy->text.data) {
        copy->text = text_of("");
    }
    *parser = (Parser){.arena = arena, .error = error, .source = copy};
    read_tokens(parser);
    pair_parentheses(parser);
}

bool parser_finish(Parser *parser) {
    bool closed = false;
    while (parser_accept(parser, ";")) {
        closed = true;
    }
    if (parser_peek(parser, 0).kind != TOKEN_END) {
        parser_fail_expected(parser, closed ? "only one statement" : "the end of the statement");
    }
    return !parser->failed;
}

SqlToken parser_peek(const Parser *parser, size_t ahead) {
    size_t last = parser->tokens.count - 1;
    size_t index = parser->next + ahead;
    return parser->tokens.items[parser->failed || index > last ? last : index];
}

SqlToken parser_take(Parser *parser) {
    SqlToken token = parser_peek(parser, 0);
    parser->next += token.kind != TOKEN_END;
    return token;
}

/* How many tokens `words` covers; 0 if they are not next. */
static size_t match(const Parser *parser, const char *words) {
    for (size_t count = 0;; count++) {
        SqlToken token = parser_peek(parser, count);
        if (token.kind == TOKEN_END || ascii_upper(token.text.data[0]) != words[0]) {
            return 0;
        }
        Text word = {words, strcspn(words, " ")};
        if (!lexer_token_is(token, word)) {
            return 0;
        }
        if (words[word.size] == '\0') {
            return count + 1;
        }
        words += word.size + 1;
    }
}

bool parser_at(const Parser *parser, const char *words) {
    return match(parser, words) > 0;
}

bool parser_accept(Parser *parser, const char *words) {
    size_t count = match(parser, words);
    parser->next += count;
    return count > 0;
}

bool parser_expect(Parser *parser, const char *words) {
    if (parser_accept(parser, words)) {
        return true;
    }
    /* Point at the first word that is wrong, not at the start of the phrase. */
    Text rest = text_of(words);
    Text word = rest;
    while (text_next_part(&rest, ' ', &word) && lexer_token_is(parser_peek(parser, 0), word)) {
        parser_take(parser);
    }
    const char *quote = word.data[0] >= 'A' && word.data[0] <= 'Z' ? "" : "'";
    parser_fail_expected(parser,
                         arena_printf(parser->arena, "%s%.*s%s", quote, TEXT_ARGS(word), quote));
    return false;
}

bool parser_peek_any(const Parser *parser, size_t ahead, const char *words) {
    return lexer_token_is_any(parser_peek(parser, ahead), words);
}

bool parser_at_end(const Parser *parser) {
    return parser_peek(parser, 0).kind == TOKEN_END || parser_at(parser, ";") ||
           (parser->stop && parser->next == parser->stop);
}

bool parser_at_identifier(const Parser *parser) {
    SqlToken token = parser_peek(parser, 0);
    return token.kind == TOKEN_QUOTED ||
           (token.kind == TOKEN_WORD && !lexer_is_reserved(token.text));
}

/* No more than could parse, so that a long run of them is not counted again and again. */
static size_t count_opening_parentheses(const Parser *parser) {
    size_t count = 0;
    while (count <= SQL_MAX_DEPTH && parser_peek_any(parser, count, "(")) {
        count++;
    }
    return count;
}

bool parser_at_query(const Parser *parser) {
    size_t count = count_opening_parentheses(parser);
    return count > SQL_MAX_DEPTH || parser_peek_any(parser, count, "SELECT WITH");
}

bool parser_at_subquery(const Parser *parser) {
    size_t count = count_opening_parentheses(parser);
    if (count == 0 || !parser_peek_any(parser, count, "SELECT WITH VALUES")) {
        return false;
    }
    for (size_t i = 1; i < count; i++) {
        size_t after = parser->partners[parser->next + i] + 1 - parser->next;
        if (!parser_peek_any(parser, after,
                             ") UNION INTERSECT EXCEPT MINUS ORDER LIMIT OFFSET FETCH")) {
            return false;
        }
    }
    return true;
}

Position parser_position(const Parser *parser) {
    return position_of(parser, parser_peek(parser, 0));
}

Text parser_text_since(const Parser *parser, Position start) {
    const char *from = parser->source->text.data + start.offset;
    if (parser->next == 0) {
        return (Text){from, 0};
    }
    Text last = parser->tokens.items[parser->next - 1].text;
    const char *end = last.data + last.size;
    return (Text){from, end > from ? (size_t)(end - from) : 0};
}

const char *parser_copy_since(const Parser *parser, Position start) {
    return arena_copy(parser->arena, parser_text_since(parser, start)).data;
}

void parser_skip_parentheses(Parser *parser) {
    if (parser_expect(parser, "(")) {
        parser->next = parser->partners[parser->next - 1];
        parser_expect(parser, ")");
    }
}

void parser_fail(Parser *parser, Position position, const char *format, ...) {
    if (parser->failed) {
        return;
    }
    parser->failed = true;
    va_list arguments;
    va_start(arguments, format);
    error_format_list(parser->error, ERROR_SQL, format, arguments);
    va_end(arguments);
    source_locate(parser->error, position);
}

void parser_fail_expected(Parser *parser, const char *what) {
    SqlToken token = parser_peek(parser, 0);
    Position position = parser_position(parser);
    if (token.kind == TOKEN_END) {
        parser_fail(parser, position, "syntax error: expected %s, but the statement ends", what);
    } else if (token.kind == TOKEN_STRING) {
        parser_fail(parser, position, "syntax error: expected %s, found a string", what);
    } else {
        parser_fail(parser, position, "syntax error: expected %s, found '%.*s'", what,
                    TEXT_ARGS(text_prefix(token.text, SHOWN_TOKEN_SIZE)));
    }
}

void parser_refuse(Parser *parser, const char *what) {
    parser_fail(parser, parser_position(parser), "%s is not supported", what);
}

void parser_check_depth(Parser *parser, int depth, Position position) {
    if (depth > SQL_MAX_DEPTH) {
        parser_fail(parser, position,
                    "the statement is nested too deeply; the limit is 1,000 levels");
    }
}

bool parser_enter(Parser *parser) {
    parser_check_depth(parser, parser->depth + 1 - OUTER_LEVELS, parser_position(parser));
    parser->depth += !parser->failed;
    return !parser->failed;
}

void parser_leave(Parser *parser) {
    parser->depth--;
}

void parser_note(Parser *parser, Landmark landmark) {
    if (parser->outline)
        ARENA_PUSH(parser->arena, &parser->outline->landmarks, landmark);
}

bool parser_accept_clause(Parser *parser, const char *words) {
    Position position = parser_position(parser);
    if (!parser_accept(parser, words))
        return false;
    parser_note(parser, (Landmark){LANDMARK_CLAUSE, position, .word = words});
    return true;
}

Text parse_string(Parser *parser) {
    if (parser_peek(parser, 0).kind != TOKEN_STRING) {
        parser_fail_expected(parser, "a string");
        return text_of("");
    }
    return lexer_token_value(parser_take(parser), parser->arena);
}

int64_t parse_integer(Parser *parser) {
    bool negative = !parser_accept(parser, "+") && parser_accept(parser, "-");
    SqlToken token = parser_peek(parser, 0);
    int64_t number = 0;
    if (token.kind != TOKEN_NUMBER || !text_to_int64(token.text, &number)) {
        parser_fail_expected(parser, "a whole number of up to 18 digits");
        return 0;
    }
    parser_take(parser);
    return negative ? -number : number;
}
