/*
 * The parser of queries and expressions, and the pieces that statement parsers are made of.
 *
 * Failure is sticky. The first one fills the Error; from then on the input seems to have ended, and
 * every call returns a harmless placeholder, never NULL. So parse straight through, make each loop
 * depend on accepting something, and check `failed` or parser_finish before using the result.
 *
 * `words` is one or more upper-case keywords or symbols with single spaces between them, such as
 * "IF NOT EXISTS" or "= (". It matches as a whole or not at all. One thread at a time.
 */
#pragma once

#include "sink/engine/sql/lexer.h"
#include "sink/engine/sql/outline.h"

/* Gives the text of an EXPR_VARIABLE or EXPR_PARAMETER inside IDENTIFIER() or TABLE(). */
typedef bool (*IdentifierLookup)(void *context, const Expr *expr, Text *text, Error *error);

typedef struct {
    Arena *arena;
    Error *error;
    const Source *source;
    LIST(SqlToken) tokens; /* the last is TOKEN_END */
    uint32_t *partners;    /* for each opening parenthesis, the index of its partner or the end */
    size_t next;           /* may be saved and restored, to back up */
    bool failed;
    int depth;
    int deepest;             /* of the trees in the query being parsed */
    const char *ignored;     /* a clause of the statement that was taken, but has no effect */
    int64_t parameter_count; /* the `?` so far */

    /* Optional. Without it, such a name is a placeholder: enough to check syntax. */
    IdentifierLookup lookup;
    void *lookup_context;

    Outline *outline; /* optional: gets what parser_note is given */

    /* For a statement inside a scripting block. The rest are indexes of tokens, or 0 for none. */
    bool in_block;
    size_t stop;       /* where it ends, if not at a semicolon */
    size_t into_start; /* its INTO clause, which is the block's to read */
    size_t into_end;
} Parser;

/* The source is copied into the arena, but not its text, which must outlive the tree. */
void parser_start(Parser *parser, Source source, Arena *arena, Error *error);

/* Allows semicolons, and then expects the end. False if anything has failed. */
MUST_CHECK bool parser_finish(Parser *parser);

/* ---- Tokens ---- */

SqlToken parser_peek(const Parser *parser, size_t ahead);
SqlToken parser_take(Parser *parser);
bool parser_at(const Parser *parser, const char *words);
bool parser_accept(Parser *parser, const char *words);
bool parser_expect(Parser *parser, const char *words);

/* Whether the token `ahead` is any one of `words`. */
bool parser_peek_any(const Parser *parser, size_t ahead, const char *words);

/* At a semicolon or the end of the text. */
bool parser_at_end(const Parser *parser);

/* At a quoted name, or a word that is not reserved. */
bool parser_at_identifier(const Parser *parser);

/* At SELECT or WITH, after any number of opening parentheses. */
bool parser_at_query(const Parser *parser);

/* Of the next token. */
Position parser_position(const Parser *parser);

/* The source from `start` to the end of the last token taken. */
Text parser_text_since(const Parser *parser, Position start);

/* The same as a string, in the parser's arena. */
const char *parser_copy_since(const Parser *parser, Position start);

/* Takes an opening parenthesis and all up to its partner. */
void parser_skip_parentheses(Parser *parser);

void parser_note(Parser *parser, Landmark landmark);

/* parser_accept, which also notes the words as a LANDMARK_CLAUSE. */
bool parser_accept_clause(Parser *parser, const char *words);

/* ---- Failing ---- */

void parser_fail(Parser *parser, Position position, const char *format, ...) PRINTF_LIKE(3, 4);

/* "syntax error: expected <what>, found <the next token>". */
void parser_fail_expected(Parser *parser, const char *what);

/* "<what> is not supported", at the next token. */
void parser_refuse(Parser *parser, const char *what);

/* Bracket anything recursive. parser_enter fails, and needs no leave, past SQL_MAX_DEPTH. */
bool parser_enter(Parser *parser);
void parser_leave(Parser *parser);

/* ---- Pieces ---- */

const char *parse_identifier(Parser *parser);

/* (a, b, c) */
NameList parse_identifier_list(Parser *parser);

/* a.b.c or IDENTIFIER('a.b.c'). It has at least one part. */
QualifiedName parse_name(Parser *parser);

/* A name held in a string, such as 'db.s."t"'. False if it is not one. */
MUST_CHECK bool parse_name_text(Text text, Arena *arena, QualifiedName *name);

/* Ends in a NUL. */
Text parse_string(Parser *parser);

/* With an optional sign. */
int64_t parse_integer(Parser *parser);

SqlType parse_type(Parser *parser);
Expr *parse_expr(Parser *parser);
const char *parse_expr_as_written(Parser *parser);

/* a, b, c */
ExprList parse_expr_list(Parser *parser);

/* A parenthesised argument list, in which `name => value` is an EXPR_NAMED. */
ExprList parse_arguments(Parser *parser);

/* [WITH ...] SELECT ..., VALUES ..., or either in parentheses. */
Query *parse_query(Parser *parser);

/* One table, subquery or table function, with its alias. */
TableRef *parse_table(Parser *parser);

/* All that may follow FROM: tables, commas and joins. */
TableRef *parse_from(Parser *parser);

/* [AS] alias, or NULL. Words that start a clause, such as SET, USING and WHEN, are no aliases. */
const char *parse_alias(Parser *parser);

/* AT(...) or BEFORE(...), if one is next. */
TimePoint parse_time_point(Parser *parser);
