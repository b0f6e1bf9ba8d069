/* Operators by precedence, and the operands that are not calls. */
#include "sink/engine/sql/grammar.h"

typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
} Level;

typedef struct {
    const char *token;
    const char *word;
    Level level;
} Infix;

static const Infix INFIXES[] = {
    {"OR", "OR", LEVEL_OR},         {"AND", "AND", LEVEL_AND},      {"=", "=", LEVEL_COMPARISON},
    {"<>", "<>", LEVEL_COMPARISON}, {"!=", "<>", LEVEL_COMPARISON}, {"<", "<", LEVEL_COMPARISON},
    {"<=", "<=", LEVEL_COMPARISON}, {">", ">", LEVEL_COMPARISON},   {">=", ">=", LEVEL_COMPARISON},
    {"+", "+", LEVEL_SUM},          {"-", "-", LEVEL_SUM},          {"||", "||", LEVEL_SUM},
    {"*", "*", LEVEL_PRODUCT},      {"/", "/", LEVEL_PRODUCT},      {"%", "%", LEVEL_PRODUCT},
};

/* Each is both the tokens and the operator's word. */
static const char *const PATTERN_LISTS[] = {"LIKE ANY", "LIKE ALL", "ILIKE ANY", "ILIKE ALL"};

static const char PREDICATE_WORDS[] = "IN BETWEEN LIKE ILIKE RLIKE REGEXP";

static Expr *parse_level(Parser *parser, Level level);

static Expr *null_literal(Parser *parser, Position position) {
    return expr_literal(parser->arena, position, type_of(TYPE_NULL), (Value){.is_null = true});
}

static Expr *operator_at(Parser *parser, Position position, const char *word, Expr *operand) {
    Expr *expr = expr_operator(parser->arena, word, operand, NULL);
    expr->position = position;
    return expr;
}

static void add_expr_list(Parser *parser, Expr *parent) {
    do {
        expr_add(parser->arena, parent, parse_expr(parser));
    } while (parser_accept(parser, ","));
}

/* (a, b, c) as an EXPR_ROW. */
static Expr *parse_row(Parser *parser) {
    Expr *row = expr_new(parser->arena, EXPR_ROW, parser_position(parser));
    parser_expect(parser, "(");
    add_expr_list(parser, row);
    parser_expect(parser, ")");
    return row;
}

Expr *parse_column(Parser *parser) {
    Position position = parser_position(parser);
    return expr_column(parser->arena, position, NULL, parse_identifier(parser));
}

Expr *parser_name_value(Parser *parser, const char *name, Expr *value) {
    Expr *named = expr_new(parser->arena, EXPR_NAMED, value->position);
    named->word = name;
    expr_add(parser->arena, named, value);
    return named;
}

Expr *parse_subquery(Parser *parser, ExprKind kind) {
    Expr *expr = expr_new(parser->arena, kind, parser_position(parser));
    parser_expect(parser, "(");
    expr->query = parse_query(parser);
    expr->depth = expr->query->depth;
    parser_expect(parser, ")");
    return expr;
}

static Expr *parse_case(Parser *parser, Position position) {
    Expr *expr = expr_new(parser->arena, EXPR_CASE, position);
    expr_add(parser->arena, expr, parser_at(parser, "WHEN") ? NULL : parse_expr(parser));
    parser_expect(parser, "WHEN");
    do {
        expr_add(parser->arena, expr, parse_expr(parser));
        parser_expect(parser, "THEN");
        expr_add(parser->arena, expr, parse_expr(parser));
    } while (parser_accept(parser, "WHEN"));
    expr_add(parser->arena, expr, parser_accept(parser, "ELSE") ? parse_expr(parser) : NULL);
    parser_expect(parser, "END");
    return expr;
}

static Expr *parse_array(Parser *parser, Position position) {
    Expr *array = expr_new(parser->arena, EXPR_ARRAY, position);
    if (!parser_at(parser, "]"))
        add_expr_list(parser, array);
    parser_expect(parser, "]");
    return array;
}

static Expr *parse_object(Parser *parser, Position position) {
    Expr *object = expr_new(parser->arena, EXPR_OBJECT, position);
    if (parser_at(parser, "*") || parser_peek_any(parser, 1, ".")) {
        expr_add(parser->arena, object, parse_expr(parser));
        if (object->args.items[0]->kind != EXPR_STAR)
            parser_fail(parser, position, "the keys of an object literal must be strings");
    } else if (!parser_at(parser, "}")) {
        do {
            Position key = parser_position(parser);
            expr_add(parser->arena, object, expr_string(parser->arena, key, parse_string(parser)));
            parser_expect(parser, ":");
            expr_add(parser->arena, object, parse_expr(parser));
        } while (parser_accept(parser, ","));
    }
    parser_expect(parser, "}");
    return object;
}

static Expr *parse_replacement(Parser *parser) {
    Expr *value = parse_expr(parser);
    parser_expect(parser, "AS");
    return parser_name_value(parser, parse_identifier(parser), value);
}

static Expr *parse_renaming(Parser *parser) {
    Expr *column = parse_column(parser);
    parser_accept(parser, "AS");
    return parser_name_value(parser, parse_identifier(parser), column);
}

/* One item, or several in parentheses. */
static ExprList parse_star_items(Parser *parser, Expr *(*parse_item)(Parser *)) {
    ExprList items = {0};
    bool several = parser_accept(parser, "(");
    do {
        Expr *item = parse_item(parser);
        ARENA_PUSH(parser->arena, &items, item);
    } while (several && parser_accept(parser, ","));
    if (several)
        parser_expect(parser, ")");
    return items;
}

static Expr *parse_star(Parser *parser, Expr *star) {
    star->kind = EXPR_STAR;
    if (!parser_peek_any(parser, 0, "ILIKE EXCLUDE REPLACE RENAME"))
        return star;
    StarOptions *options = star->star = ARENA_NEW(parser->arena, StarOptions);
    if (parser_accept(parser, "ILIKE")) {
        Position position = parser_position(parser);
        options->ilike = expr_string(parser->arena, position, parse_string(parser));
    }
    if (parser_accept(parser, "EXCLUDE"))
        options->exclude = parse_star_items(parser, parse_column);
    if (parser_accept(parser, "REPLACE"))
        options->replace = parse_star_items(parser, parse_replacement);
    if (parser_accept(parser, "RENAME"))
        options->rename = parse_star_items(parser, parse_renaming);
    return star;
}

/* $1, :1, $name or :name, from the token that holds the number or the name. */
static Expr *parse_numbered_or_named(Parser *parser, Expr *expr, ExprKind numbered,
                                     ExprKind named) {
    Text text = lexer_token_value(parser_take(parser), parser->arena);
    if (!ascii_is_digit(text.data[0])) {
        expr->kind = named;
        expr->word = text.data;
        return expr;
    }
    expr->kind = numbered;
    if (!text_to_int64(text, &expr->number) || expr->number < 1) {
        parser_fail(parser, expr->position, "'%.20s' is not a position; they count from 1",
                    text.data);
    }
    return expr;
}

static Expr *parse_parameter(Parser *parser, Position position) {
    Expr *expr = expr_new(parser->arena, EXPR_PARAMETER, position);
    SqlTokenKind kind = parser_peek(parser, 0).kind;
    if (kind != TOKEN_NUMBER && kind != TOKEN_WORD && kind != TOKEN_QUOTED) {
        parser_fail_expected(parser, "the number or name of a parameter");
        return expr;
    }
    return parse_numbered_or_named(parser, expr, EXPR_PARAMETER, EXPR_PARAMETER);
}

static Expr *parse_named(Parser *parser) {
    Expr *expr = expr_new(parser->arena, EXPR_NAME, parser_position(parser));
    expr->name = parser_at_identifier(parser) ? parse_name(parser) : parse_dotted_name(parser);
    if (parser_at(parser, "( + )")) {
        parser_refuse(parser, "the outer join operator (+)");
    } else if (parser_at(parser, "(")) {
        return parse_call(parser, expr->name);
    } else if (parser_accept(parser, ". *")) {
        return parse_star(parser, expr);
    } else if (parser_at(parser, ".") && parser_peek(parser, 1).kind == TOKEN_DOLLAR) {
        parser_take(parser);
        if (parse_numbered_or_named(parser, expr, EXPR_ORDINAL, EXPR_NAME)->kind == EXPR_NAME)
            parser_fail(parser, expr->position, "syntax error: a variable cannot be qualified");
    }
    return expr;
}

static Expr *parse_word(Parser *parser, Position position) {
    if (parser_accept(parser, "NULL"))
        return null_literal(parser, position);
    if (parser_peek_any(parser, 0, "TRUE FALSE")) {
        Value value = {.boolean = parser_at(parser, "TRUE")};
        parser_take(parser);
        return expr_literal(parser->arena, position, type_of(TYPE_BOOLEAN), value);
    }
    if (parser_accept(parser, "CASE"))
        return parse_case(parser, position);
    if (parser_accept(parser, "EXISTS"))
        return parse_subquery(parser, EXPR_EXISTS);
    if (parser_peek(parser, 1).kind == TOKEN_STRING) {
        if (parser_accept(parser, "INTERVAL"))
            return parse_interval(parser, position);
        if (parser_peek_any(parser, 0,
                            "DATE TIME TIMESTAMP TIMESTAMP_NTZ TIMESTAMP_LTZ TIMESTAMP_TZ")) {
            SqlType type = parse_type(parser);
            Expr *text = expr_string(parser->arena, position, parse_string(parser));
            return expr_cast(parser->arena, text, type);
        }
    }
    if (parser_at_identifier(parser) ||
        (parser_peek_any(parser, 1, "(") &&
         parser_peek_any(parser, 0, "INSERT LIKE ILIKE RLIKE REGEXP")))
        return parse_named(parser);
    parser_fail_expected(parser, "an expression");
    return null_literal(parser, position);
}

static Expr *parse_symbol(Parser *parser, Position position) {
    if (parser_at_subquery(parser))
        return parse_subquery(parser, EXPR_SUBQUERY);
    if (parser_at(parser, "(")) {
        Expr *row = parse_row(parser);
        return row->args.count == 1 ? row->args.items[0] : row;
    }
    if (parser_accept(parser, "["))
        return parse_array(parser, position);
    if (parser_accept(parser, "{"))
        return parse_object(parser, position);
    if (parser_accept(parser, "*"))
        return parse_star(parser, expr_new(parser->arena, EXPR_STAR, position));
    if (parser_accept(parser, ":"))
        return parse_parameter(parser, position);
    if (parser_accept(parser, "?")) {
        Expr *parameter = expr_new(parser->arena, EXPR_PARAMETER, position);
        parameter->number = ++parser->parameter_count;
        return parameter;
    }
    parser_fail_expected(parser, "an expression");
    return null_literal(parser, position);
}

Expr *parse_primary(Parser *parser) {
    Position position = parser_position(parser);
    switch (parser_peek(parser, 0).kind) {
    case TOKEN_NUMBER:
        return parse_number(parser);
    case TOKEN_STRING:
        return expr_string(parser->arena, position, parse_string(parser));
    case TOKEN_BINARY:
        return parse_binary_literal(parser);
    case TOKEN_DOLLAR:
        return parse_numbered_or_named(parser, expr_new(parser->arena, EXPR_VARIABLE, position),
                                       EXPR_ORDINAL, EXPR_VARIABLE);
    case TOKEN_WORD:
    case TOKEN_QUOTED:
        return parse_word(parser, position);
    default:
        return parse_symbol(parser, position);
    }
}

/* A key keeps its case, quoted or not. */
static Expr *parse_path_key(Parser *parser) {
    Position position = parser_position(parser);
    SqlToken token = parser_peek(parser, 0);
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_QUOTED) {
        parser_fail_expected(parser, "a key");
        return null_literal(parser, position);
    }
    parser_take(parser);
    return expr_string(parser->arena, position,
                       token.kind == TOKEN_WORD ? arena_copy(parser->arena, token.text)
                                                : lexer_token_value(token, parser->arena));
}

static Expr *element_of(Parser *parser, Expr *container, Expr *key) {
    Expr *element = expr_new(parser->arena, EXPR_ELEMENT, container->position);
    expr_add(parser->arena, element, container);
    expr_add(parser->arena, element, key);
    return element;
}

static Expr *parse_postfix(Parser *parser) {
    Expr *expr = parse_primary(parser);
    for (;; parser_check_depth(parser, expr->depth, expr->position)) {
        if (parser_accept(parser, "::")) {
            expr = expr_cast(parser->arena, expr, parse_type(parser));
        } else if (parser_accept(parser, "[") || parser_accept(parser, ": [")) {
            expr = element_of(parser, expr, parse_expr(parser));
            parser_expect(parser, "]");
        } else if (parser_accept(parser, ":") ||
                   (expr->kind == EXPR_ELEMENT && parser_accept(parser, "."))) {
            expr = element_of(parser, expr, parse_path_key(parser));
        } else {
            break;
        }
    }
    if (parser_at(parser, "COLLATE"))
        parser_refuse(parser, "COLLATE");
    else if (parser_at(parser, "AT TIME ZONE"))
        parser_refuse(parser, "AT TIME ZONE (use CONVERT_TIMEZONE)");
    return expr;
}

static Expr *parse_prefixed(Parser *parser) {
    Position position = parser_position(parser);
    const char *word = parser_at(parser, "NOT") ? "NOT" : NULL;
    word = parser_at(parser, "-") ? "-" : word;
    word = parser_at(parser, "+") ? "+" : word;
    if (!word || !parser_enter(parser))
        return parse_postfix(parser);
    parser_take(parser);
    Expr *operand = parse_level(parser, word[0] == 'N' ? LEVEL_NOT : LEVEL_SIGN);
    parser_leave(parser);
    return operator_at(parser, position, word, operand);
}

static Expr *parse_quantified(Parser *parser, Position position, const char *word, Expr *left) {
    Expr *expr = parse_subquery(parser, EXPR_QUANTIFIED);
    expr->position = position;
    expr->word = word;
    expr_add(parser->arena, expr, left);
    return expr;
}

static Expr *parse_is(Parser *parser, Position position, Expr *left) {
    static const char *const TESTS[] = {"IS NULL", "IS TRUE", "IS FALSE", "IS DISTINCT FROM"};
    for (size_t i = 0; i < COUNT_OF(TESTS); i++) {
        if (parser_accept(parser, TESTS[i] + strlen("IS "))) {
            Expr *expr = operator_at(parser, position, TESTS[i], left);
            if (i == COUNT_OF(TESTS) - 1)
                expr_add(parser->arena, expr, parse_arithmetic(parser));
            return expr;
        }
    }
    parser_fail_expected(parser, "NULL, TRUE, FALSE or DISTINCT FROM");
    return left;
}

static Expr *parse_like(Parser *parser, Position position, Expr *left) {
    Expr *expr = operator_at(parser, position, parser_at(parser, "LIKE") ? "LIKE" : "ILIKE", left);
    for (size_t i = 0; i < COUNT_OF(PATTERN_LISTS) && expr->args.count == 1; i++) {
        if (parser_accept(parser, PATTERN_LISTS[i])) {
            expr->word = PATTERN_LISTS[i];
            if (parser_at_subquery(parser))
                parser_refuse(parser, "a subquery of patterns");
            expr_add(parser->arena, expr, parse_row(parser));
        }
    }
    if (expr->args.count == 1) {
        parser_take(parser);
        expr_add(parser->arena, expr, parse_arithmetic(parser));
    }
    if (parser_accept(parser, "ESCAPE"))
        expr_add(parser->arena, expr, parse_arithmetic(parser));
    return expr;
}

/* From one of PREDICATE_WORDS. */
static Expr *parse_predicate(Parser *parser, Position position, Expr *left) {
    if (parser_peek_any(parser, 0, "LIKE ILIKE"))
        return parse_like(parser, position, left);
    Expr *expr = operator_at(parser, position, "RLIKE", left);
    if (parser_accept(parser, "IN")) {
        if (parser_at_subquery(parser))
            return parse_quantified(parser, position, "=", left);
        expr->word = "IN";
        parser_expect(parser, "(");
        add_expr_list(parser, expr);
        parser_expect(parser, ")");
        return expr;
    }
    if (parser_accept(parser, "BETWEEN")) {
        expr->word = "BETWEEN";
        expr_add(parser->arena, expr, parse_arithmetic(parser));
        parser_expect(parser, "AND");
    } else {
        parser_take(parser);
    }
    expr_add(parser->arena, expr, parse_arithmetic(parser));
    return expr;
}

/* NULL if no IS, IN, BETWEEN or pattern match follows `left`. */
static Expr *parse_worded_comparison(Parser *parser, Expr *left) {
    Position position = parser_position(parser);
    bool is_test = parser_accept(parser, "IS");
    if (!is_test && !parser_peek_any(parser, parser_at(parser, "NOT"), PREDICATE_WORDS))
        return NULL;
    bool negated = parser_accept(parser, "NOT");
    Expr *expr =
        is_test ? parse_is(parser, position, left) : parse_predicate(parser, position, left);
    return negated ? operator_at(parser, position, "NOT", expr) : expr;
}

static Expr *parse_infix(Parser *parser, const Infix *infix, Expr *left) {
    Position position = parser_position(parser);
    parser_take(parser);
    if (infix->level == LEVEL_COMPARISON && parser_peek_any(parser, 0, "ANY SOME ALL")) {
        bool is_all = parser_at(parser, "ALL");
        parser_take(parser);
        Expr *expr = parse_quantified(parser, position, infix->word, left);
        expr->is_all = is_all;
        return expr;
    }
    /* A run of ANDs or ORs is one node, so that its length is not depth. */
    Expr *expr = operator_at(parser, position, infix->word, left);
    do {
        expr_add(parser->arena, expr, parse_level(parser, infix->level + 1));
    } while (infix->level <= LEVEL_AND && parser_accept(parser, infix->token));
    return expr;
}

static const Infix *find_infix(const Parser *parser, Level level) {
    for (size_t i = 0; i < COUNT_OF(INFIXES); i++)
        if (INFIXES[i].level >= level && parser_at(parser, INFIXES[i].token))
            return &INFIXES[i];
    return NULL;
}

static Expr *parse_level(Parser *parser, Level level) {
    Expr *left = parse_prefixed(parser);
    for (;;) {
        parser_check_depth(parser, left->depth, left->position);
        const Infix *infix = find_infix(parser, level);
        Expr *longer = NULL;
        if (infix)
            longer = parse_infix(parser, infix, left);
        else if (level <= LEVEL_COMPARISON && parser_peek(parser, 0).kind == TOKEN_WORD)
            longer = parse_worded_comparison(parser, left);
        if (!longer)
            return left;
        left = longer;
    }
}

static Expr *parse_nested(Parser *parser, Level level) {
    if (!parser_enter(parser))
        return null_literal(parser, parser_position(parser));
    Expr *expr = parse_level(parser, level);
    parser_leave(parser);
    if (expr->depth > parser->deepest)
        parser->deepest = expr->depth;
    return expr;
}

Expr *parse_arithmetic(Parser *parser) {
    return parse_nested(parser, LEVEL_SUM);
}

Expr *parse_expr(Parser *parser) {
    return parse_nested(parser, LEVEL_OR);
}

const char *parse_expr_as_written(Parser *parser) {
    Position start = parser_position(parser);
    parse_expr(parser);
    return parser_copy_since(parser, start);
}

ExprList parse_expr_list(Parser *parser) {
    Expr list = {0};
    add_expr_list(parser, &list);
    return list.args;
}
