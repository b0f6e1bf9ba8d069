/* Syntax trees as Snowflake SQL that parses to the same tree. Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "sink/engine/sql/syntax.h"

void print_query(Buffer *out, const Query *query);
void print_expr(Buffer *out, const Expr *expr);

/* Quoted only if it has to be. */
void print_identifier(Buffer *out, const char *name);
void print_name(Buffer *out, const QualifiedName *name);

/* As a string literal. */
void print_string(Buffer *out, Text text);
