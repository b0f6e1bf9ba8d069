/* Every operator is printed inside parentheses, so precedence never comes into it. */
#include "sink/engine/sql/printer.h"

#include "base/encoding.h"
#include "sink/engine/sql/lexer.h"

/* Not reserved, but read as syntax in some of the places where a name may stand. */
static const char CONTEXT_WORDS[] =
    "BOTH DEFAULT GROUPS IDENTIFIER LATERAL LEADING PARTITION RANGE "
    "RECURSIVE ROWS TOP TRAILING UNBOUNDED";

static void print_table(Buffer *out, const TableRef *table);

static void put(Buffer *out, const char *text) {
    buffer_append_string(out, text);
}

static void print_quoted(Buffer *out, Text text, char quote) {
    buffer_append_char(out, quote);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (quote == '\'' && (unsigned char)c < ' ') {
            buffer_printf(out, "\\x%02X", c);
            continue;
        }
        if (c == quote || (c == '\\' && quote == '\''))
            buffer_append_char(out, c);
        buffer_append_char(out, c);
    }
    buffer_append_char(out, quote);
}

void print_string(Buffer *out, Text text) {
    print_quoted(out, text, '\'');
}

void print_identifier(Buffer *out, const char *name) {
    Text text = text_of(name);
    Text rest = text;
    SqlToken token = lexer_next(&rest);
    if (token.kind == TOKEN_WORD && token.text.size == text.size &&
        !strpbrk(name, "abcdefghijklmnopqrstuvwxyz") && !lexer_is_reserved(text) &&
        !lexer_token_is_any(token, CONTEXT_WORDS))
        put(out, name);
    else
        print_quoted(out, text, '"');
}

void print_name(Buffer *out, const QualifiedName *name) {
    for (size_t i = 0; i < name->count; i++) {
        put(out, i > 0 ? "." : "");
        print_identifier(out, name->parts[i]);
    }
}

static void print_names(Buffer *out, const NameList *names) {
    for (size_t i = 0; i < names->count; i++) {
        put(out, i > 0 ? ", " : " (");
        print_identifier(out, names->items[i]);
    }
    put(out, names->count > 0 ? ")" : "");
}

static void print_list(Buffer *out, const ExprList *list, size_t start, const char *separator) {
    for (size_t i = start; i < list->count; i++) {
        put(out, i > start ? separator : "");
        print_expr(out, list->items[i]);
    }
}

static void print_enclosed(Buffer *out, const char *open, const ExprList *list, const char *close) {
    put(out, open);
    print_list(out, list, 0, ", ");
    put(out, close);
}

/* Prints nothing without `expr`. */
static void print_clause(Buffer *out, const char *words, const Expr *expr) {
    if (expr) {
        put(out, words);
        print_expr(out, expr);
    }
}

static void print_alias(Buffer *out, const char *alias) {
    if (alias) {
        put(out, " AS ");
        print_identifier(out, alias);
    }
}

/* (a AS b, c), in which an EXPR_NAMED gives the alias. Prints nothing for an empty list. */
static void print_aliased(Buffer *out, const char *words, const ExprList *list) {
    for (size_t i = 0; i < list->count; i++) {
        const Expr *item = list->items[i];
        buffer_printf(out, "%s%s", i > 0 ? "," : words, i > 0 ? " " : " (");
        print_expr(out, item->kind == EXPR_NAMED ? item->args.items[0] : item);
        print_alias(out, item->kind == EXPR_NAMED ? item->word : NULL);
    }
    put(out, list->count > 0 ? ")" : "");
}

static void print_digits(Buffer *out, Int128 number, int scale) {
    if (number / 10 != 0 || scale > 0)
        print_digits(out, number / 10, scale - 1);
    buffer_append_char(out, (char)('0' + abs((int)(number % 10))));
}

static void print_number(Buffer *out, Int128 number, size_t scale) {
    put(out, number < 0 ? "(-" : "");
    print_digits(out, number, (int)scale);
    if (scale > 0) {
        char *fraction = buffer_extend(out, 1) - scale;
        memmove(fraction + 1, fraction, scale);
        *fraction = '.';
    }
    put(out, number < 0 ? ")" : "");
}

static void print_literal(Buffer *out, const Expr *expr) {
    Value value = expr->value;
    if (value.is_null) {
        put(out, "NULL");
    } else if (expr->type.kind == TYPE_BOOLEAN) {
        put(out, value.boolean ? "TRUE" : "FALSE");
    } else if (expr->type.kind == TYPE_NUMBER) {
        print_number(out, value.number, expr->type.scale);
    } else if (expr->type.kind == TYPE_FLOAT) {
        /* More digits than a NUMBER holds, so that it reads back as a FLOAT. */
        buffer_printf(out, "%.*e", NUMBER_MAX_PRECISION, value.real);
    } else if (expr->type.kind == TYPE_BINARY) {
        put(out, "X'");
        hex_encode(value.text, out);
        put(out, "'");
    } else {
        print_string(out, value.text);
    }
}

static void print_order(Buffer *out, const char *words, const OrderList *order) {
    static const char *const NULLS[] = {"", " NULLS FIRST", " NULLS LAST"};
    for (size_t i = 0; i < order->count; i++) {
        const OrderItem *item = &order->items[i];
        put(out, i > 0 ? ", " : words);
        if (item->expr->kind == EXPR_STAR)
            put(out, "ALL");
        else
            print_expr(out, item->expr);
        buffer_printf(out, "%s%s", item->descending ? " DESC" : "", NULLS[item->nulls]);
    }
}

static void print_edge(Buffer *out, FrameEdge edge) {
    static const char *const WORDS[] = {"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW",
                                        " FOLLOWING", "UNBOUNDED FOLLOWING"};
    print_clause(out, "", edge.offset);
    put(out, WORDS[edge.kind]);
}

static void print_window(Buffer *out, const Window *window) {
    put(out, "(");
    if (window->base)
        print_identifier(out, window->base);
    if (window->partition.count > 0)
        print_enclosed(out, " PARTITION BY ", &window->partition, "");
    print_order(out, " ORDER BY ", &window->order);
    if (window->unit != FRAME_NONE) {
        put(out, window->unit == FRAME_ROWS ? " ROWS BETWEEN " : " RANGE BETWEEN ");
        print_edge(out, window->start);
        put(out, " AND ");
        print_edge(out, window->end);
    }
    put(out, ")");
}

static void print_call(Buffer *out, const Expr *expr) {
    CallOptions options = expr->call ? *expr->call : (CallOptions){0};
    if (expr->name.count == 1 && strcmp(expr->name.parts[0], "GROUPING SETS") == 0)
        put(out, "GROUPING SETS");
    else
        print_name(out, &expr->name);
    print_enclosed(out, options.distinct ? "(DISTINCT " : "(", &expr->args, ")");
    put(out, options.from_last ? " FROM LAST" : "");
    put(out, options.ignore_nulls ? " IGNORE NULLS" : "");
    print_order(out, " WITHIN GROUP (ORDER BY ", &options.within_group);
    put(out, options.within_group.count > 0 ? ")" : "");
    if (options.over) {
        put(out, " OVER ");
        print_window(out, options.over);
    }
}

static void print_operator(Buffer *out, const Expr *expr) {
    const ExprList *args = &expr->args;
    bool is_prefix = args->count == 1 && !text_starts_with(text_of(expr->word), "IS ");
    put(out, "(");
    if (!is_prefix) {
        print_expr(out, args->items[0]);
        put(out, " ");
    }
    buffer_printf(out, "%s%s", expr->word, is_prefix || args->count > 1 ? " " : "");
    if (strcmp(expr->word, "IN") == 0) {
        put(out, "(");
        print_list(out, args, 1, ", ");
        put(out, ")");
    } else if (strstr(expr->word, "LIKE")) {
        print_list(out, args, 1, " ESCAPE ");
    } else {
        print_list(out, args, !is_prefix, strcmp(expr->word, "OR") == 0 ? " OR " : " AND ");
    }
    put(out, ")");
}

static void print_case(Buffer *out, const ExprList *args) {
    put(out, "CASE");
    print_clause(out, " ", args->items[0]);
    for (size_t i = 1; i + 1 < args->count; i++)
        print_clause(out, i % 2 == 1 ? " WHEN " : " THEN ", args->items[i]);
    print_clause(out, " ELSE ", args->items[args->count - 1]);
    put(out, " END");
}

static void print_object(Buffer *out, const ExprList *args) {
    put(out, "{");
    for (size_t i = 0; i < args->count; i++) {
        put(out, i % 2 == 1 ? ": " : "");
        print_clause(out, i % 2 == 0 && i > 0 ? ", " : "", args->items[i]);
    }
    put(out, "}");
}

static void print_interval(Buffer *out, const ExprList *args) {
    put(out, "INTERVAL '");
    for (size_t i = 0; i < args->count; i += 2) {
        put(out, i > 0 ? ", " : "");
        buffer_append_int(out, (int64_t)args->items[i]->value.number);
        buffer_printf(out, " %.*s", TEXT_ARGS(args->items[i + 1]->value.text));
    }
    put(out, "'");
}

static void print_star(Buffer *out, const Expr *expr) {
    print_name(out, &expr->name);
    put(out, expr->name.count > 0 ? ".*" : "*");
    if (expr->star) {
        print_clause(out, " ILIKE ", expr->star->ilike);
        print_aliased(out, " EXCLUDE", &expr->star->exclude);
        print_aliased(out, " REPLACE", &expr->star->replace);
        print_aliased(out, " RENAME", &expr->star->rename);
    }
}

static void print_subquery(Buffer *out, const char *before, const Query *query) {
    buffer_printf(out, "%s(", before);
    print_query(out, query);
    put(out, ")");
}

/* The kinds that hold no other expression. */
static void print_leaf(Buffer *out, const Expr *expr) {
    if (expr->kind == EXPR_LITERAL) {
        print_literal(out, expr);
    } else if (expr->kind == EXPR_NAME) {
        print_name(out, &expr->name);
    } else if (expr->kind == EXPR_ORDINAL) {
        print_name(out, &expr->name);
        put(out, expr->name.count > 0 ? ".$" : "$");
        buffer_append_int(out, expr->number);
    } else if (expr->kind == EXPR_VARIABLE) {
        buffer_printf(out, "$%s", expr->word);
    } else if (expr->kind == EXPR_PARAMETER && expr->word) {
        put(out, ":");
        print_identifier(out, expr->word);
    } else if (expr->kind == EXPR_PARAMETER) {
        put(out, ":");
        buffer_append_int(out, expr->number);
    } else {
        put(out, expr->kind == EXPR_DEFAULT ? "DEFAULT" : "<row id>");
    }
}

void print_expr(Buffer *out, const Expr *expr) {
    const ExprList *args = &expr->args;
    switch (expr->kind) {
    case EXPR_STAR:
        print_star(out, expr);
        break;
    case EXPR_OPERATOR:
        print_operator(out, expr);
        break;
    case EXPR_CALL:
        print_call(out, expr);
        break;
    case EXPR_NAMED:
        print_identifier(out, expr->word);
        print_clause(out, " => ", args->items[0]);
        break;
    case EXPR_LAMBDA:
        print_identifier(out, expr->word);
        if (expr->type.kind != TYPE_NULL)
            buffer_printf(out, " %s", type_name(expr->type).text);
        print_clause(out, " -> ", args->items[0]);
        break;
    case EXPR_CAST:
        put(out, expr->word);
        print_clause(out, "(", args->items[0]);
        buffer_printf(out, " AS %s)", type_name(expr->type).text);
        break;
    case EXPR_CASE:
        print_case(out, args);
        break;
    case EXPR_ELEMENT:
        print_list(out, args, 0, "[");
        put(out, "]");
        break;
    case EXPR_ARRAY:
        print_enclosed(out, "[", args, "]");
        break;
    case EXPR_OBJECT:
        print_object(out, args);
        break;
    case EXPR_ROW:
        print_enclosed(out, "(", args, ")");
        break;
    case EXPR_INTERVAL:
        print_interval(out, args);
        break;
    case EXPR_SUBQUERY:
    case EXPR_EXISTS:
        print_subquery(out, expr->kind == EXPR_EXISTS ? "EXISTS " : "", expr->query);
        break;
    case EXPR_QUANTIFIED:
        print_clause(out, "(", args->items[0]);
        buffer_printf(out, " %s", expr->word);
        print_subquery(out, expr->is_all ? " ALL " : " ANY ", expr->query);
        put(out, ")");
        break;
    default:
        print_leaf(out, expr);
    }
}

static void print_time_point(Buffer *out, const char *word, TimePoint point) {
    if (point.kind) {
        buffer_printf(out, " %s(%s", point.before ? "BEFORE" : word, point.kind);
        print_clause(out, " => ", point.value);
        put(out, ")");
    }
}

/* One side of a join, in parentheses if it would otherwise join differently. */
static void print_side(Buffer *out, const TableRef *side, bool may_join, bool may_list) {
    bool bare = side->kind != FROM_JOIN || side->alias || (side->comma ? may_list : may_join);
    put(out, bare ? "" : "(");
    print_table(out, side);
    put(out, bare ? "" : ")");
}

static void print_join(Buffer *out, const TableRef *join) {
    static const char *const WORDS[] = {" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "};
    put(out, join->alias ? "(" : "");
    print_side(out, join->left, true, join->comma);
    put(out, join->natural ? " NATURAL" : "");
    if (join->match)
        put(out, " ASOF JOIN ");
    else
        put(out, join->comma ? ", " : WORDS[join->join]);
    print_side(out, join->right, join->comma, false);
    print_clause(out, " MATCH_CONDITION (", join->match);
    put(out, join->match ? ")" : "");
    print_clause(out, " ON ", join->on);
    print_aliased(out, " USING", &join->using);
    put(out, join->alias ? ")" : "");
}

static void print_pivot(Buffer *out, const TableRef *pivot) {
    print_side(out, pivot->left, false, false);
    if (pivot->kind == FROM_PIVOT) {
        print_clause(out, " PIVOT (", pivot->call);
    } else {
        put(out, pivot->include_nulls ? " UNPIVOT INCLUDE NULLS (" : " UNPIVOT (");
        print_identifier(out, pivot->unpivot_value);
    }
    print_clause(out, " FOR ", pivot->pivot_column);
    print_aliased(out, " IN", &pivot->pivot_values);
    if (pivot->pivot_query) {
        print_subquery(out, " IN ", pivot->pivot_query);
    } else if (pivot->pivot_values.count == 0) {
        put(out, " IN (ANY");
        print_order(out, " ORDER BY ", &pivot->pivot_order);
        put(out, ")");
    }
    print_clause(out, " DEFAULT ON NULL (", pivot->pivot_default);
    put(out, pivot->pivot_default ? "))" : ")");
}

static void print_table(Buffer *out, const TableRef *table) {
    static const char *const CHANGES[] = {"", " CHANGES(INFORMATION => DEFAULT)",
                                          " CHANGES(INFORMATION => APPEND_ONLY)"};
    put(out, table->lateral && table->kind != FROM_JOIN ? "LATERAL " : "");
    if (table->kind == FROM_NAME) {
        print_name(out, &table->name);
        put(out, CHANGES[table->changes]);
        print_time_point(out, "AT", table->at);
        print_time_point(out, "END", table->end);
    } else if (table->kind == FROM_QUERY) {
        print_subquery(out, "", table->query);
    } else if (table->kind == FROM_FUNCTION) {
        print_clause(out, "TABLE(", table->call);
        put(out, ")");
    } else if (table->kind == FROM_JOIN) {
        print_join(out, table);
    } else {
        print_pivot(out, table);
    }
    print_alias(out, table->alias);
    print_names(out, &table->column_aliases);
}

static void print_select(Buffer *out, const Select *select) {
    put(out, select->distinct ? "SELECT DISTINCT" : "SELECT");
    for (size_t i = 0; i < select->items.count; i++) {
        print_clause(out, i > 0 ? ", " : " ", select->items.items[i].expr);
        print_alias(out, select->items.items[i].alias);
    }
    if (select->from) {
        put(out, " FROM ");
        print_table(out, select->from);
    }
    print_clause(out, " WHERE ", select->where);
    if (select->group_all || select->group_by.count > 0)
        print_enclosed(out, " GROUP BY ", &select->group_by, select->group_all ? "ALL" : "");
    print_clause(out, " HAVING ", select->having);
    for (size_t i = 0; i < select->windows.count; i++) {
        put(out, i > 0 ? ", " : " WINDOW ");
        print_identifier(out, select->window_names.items[i]);
        put(out, " AS ");
        print_window(out, select->windows.items[i]);
    }
    print_clause(out, " QUALIFY ", select->qualify);
}

void print_query(Buffer *out, const Query *query) {
    static const char *const SETS[] = {" UNION ALL ", " UNION ", " INTERSECT ", " EXCEPT "};
    put(out, query->with.count > 0 ? "WITH " : "");
    put(out, query->recursive ? "RECURSIVE " : "");
    for (size_t i = 0; i < query->with.count; i++) {
        const CommonTable *table = &query->with.items[i];
        print_identifier(out, table->name);
        print_names(out, &table->columns);
        print_subquery(out, " AS ", table->query);
        put(out, i + 1 < query->with.count ? ", " : " ");
    }
    if (query->kind == QUERY_SELECT)
        print_select(out, &query->select);
    else if (query->kind == QUERY_VALUES)
        print_enclosed(out, "VALUES ", &query->rows, "");
    for (size_t i = 0; i < query->operands.count; i++) {
        put(out, i > 0 ? SETS[query->set] : "");
        print_subquery(out, i > 0 && query->by_name ? "BY NAME " : "", query->operands.items[i]);
    }
    print_order(out, " ORDER BY ", &query->order);
    print_clause(out, " LIMIT ", query->limit);
    print_clause(out, " OFFSET ", query->offset);
}
