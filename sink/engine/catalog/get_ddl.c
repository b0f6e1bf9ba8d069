#include "sink/engine/catalog/get_ddl.h"

#include "sink/engine/catalog/presentation.h"
#include "sink/engine/catalog/sequences.h"
#include "sink/engine/changes/stream_state.h"
#include "sink/engine/dynamic/dynamic.h"
#include "sink/engine/external/external_table.h"
#include "sink/engine/pipes/pipe.h"
#include "sink/engine/sql/printer.h"
#include "sink/engine/statements/table_parts.h"
#include "sink/engine/tasks/tasks.h"

#include <inttypes.h>

static void write_comment(Buffer *out, const char *lead, const char *comment) {
    if (!comment)
        return;
    buffer_append_string(out, lead);
    print_string(out, text_of(comment));
}

static void write_column(Buffer *out, const Column *column, Arena *arena) {
    print_identifier(out, column->name);
    buffer_printf(out, " %s%s", type_name(column->type).text, column->not_null ? " NOT NULL" : "");
    if (column_has_default(column))
        buffer_printf(out, " %s%s", column->default_sql ? "DEFAULT " : "",
                      present_default(column, arena));
    write_comment(out, " COMMENT ", column->comment);
}

static void write_elements(Buffer *out, const Object *table, Arena *arena) {
    for (size_t i = 0; i < table->columns.count && !table->columns.items[i].is_hidden; i++) {
        buffer_append_string(out, i ? ",\n  " : " (\n  ");
        write_column(out, &table->columns.items[i], arena);
    }
    ConstraintList constraints = constraints_of(table, arena);
    for (size_t i = 0; i < constraints.count; i++) {
        buffer_append_string(out, ",\n  CONSTRAINT ");
        print_identifier(out, constraints.items[i].name);
        buffer_printf(out, " %s", constraint_sql(&constraints.items[i], arena));
    }
    buffer_append_string(out, "\n)");
}

static void write_dynamic_table(Buffer *out, const Object *table, const NameScope *scope) {
    write_elements(out, table, scope->arena);
    dynamic_write_settings(out, table);
}

static void write_table(Buffer *out, const Object *table, const NameScope *scope) {
    write_elements(out, table, scope->arena);
    for (const PropertyRule *rule = table_rules; rule->name; rule++)
        if (object_property(table, rule->name))
            buffer_printf(out, rule->kind == PROPERTY_DURATION ? " %s = '%s'" : " %s = %s",
                          rule->name, object_property(table, rule->name));
}

static void write_view(Buffer *out, const Object *view, const NameScope *scope) {
    (void)scope;
    for (size_t i = 0; i < view->columns.count && !view->columns.items[i].is_hidden; i++) {
        buffer_append_string(out, i ? ", " : " (");
        print_identifier(out, view->columns.items[i].name);
        write_comment(out, " COMMENT ", view->columns.items[i].comment);
    }
    buffer_append_string(out, view->columns.count ? ")" : "");
    if (view->kind == OBJECT_MATERIALIZED_VIEW && !dynamic_is_refreshed(view))
        buffer_append_string(out, " REFRESH USING INSERT ONLY");
}

static void write_sequence(Buffer *out, const Object *sequence, const NameScope *scope) {
    (void)scope;
    buffer_printf(out, " START %" PRId64 " INCREMENT %" PRId64,
                  object_number(sequence, PROPERTY_START, 1),
                  object_number(sequence, PROPERTY_INCREMENT, 1));
}

static void write_stream(Buffer *out, const Object *stream, const NameScope *scope) {
    const Object *source = catalog_get(scope->catalog, stream->sources.items[0]);
    if (source)
        buffer_printf(out, " ON %s %s", object_kind_name(source->kind),
                      catalog_sql_name(scope->catalog, source, scope->arena));
    if (object_flag(stream, STREAM_APPEND_ONLY))
        buffer_append_string(out, " " STREAM_APPEND_ONLY " = TRUE");
    if (object_flag(stream, STREAM_INSERT_ONLY))
        buffer_append_string(out, " " STREAM_INSERT_ONLY " = TRUE");
    if (object_flag(stream, STREAM_INITIAL_ROWS))
        buffer_append_string(out, " " STREAM_INITIAL_ROWS " = TRUE");
}

typedef struct {
    ObjectKind kind;
    void (*write)(Buffer *out, const Object *object, const NameScope *scope);
} KindWriter;

static const KindWriter writers[] = {{OBJECT_TABLE, write_table},
                                     {OBJECT_DYNAMIC_TABLE, write_dynamic_table},
                                     {OBJECT_EXTERNAL_TABLE, external_table_write_clauses},
                                     {OBJECT_MATERIALIZED_VIEW, write_view},
                                     {OBJECT_VIEW, write_view},
                                     {OBJECT_SEQUENCE, write_sequence},
                                     {OBJECT_STREAM, write_stream},
                                     {OBJECT_PIPE, pipe_write_clauses},
                                     {OBJECT_TASK, task_write_clauses}};

/* As in Snowflake, 'TABLE' also finds a dynamic or external table, and 'VIEW' a materialized one.
 */
static const KindWriter *refine(const KindWriter *writer, const Object *found) {
    bool is_special =
        found && ((writer->kind == OBJECT_TABLE && found->kind == OBJECT_DYNAMIC_TABLE) ||
                  (writer->kind == OBJECT_TABLE && found->kind == OBJECT_EXTERNAL_TABLE) ||
                  (writer->kind == OBJECT_VIEW && found->kind == OBJECT_MATERIALIZED_VIEW));
    for (size_t i = 0; is_special && i < COUNT_OF(writers); i++)
        if (writers[i].kind == found->kind)
            return &writers[i];
    return writer;
}

static const char *write_create(const Object *object, const KindWriter *writer,
                                const NameScope *scope) {
    Buffer out = {0};
    buffer_printf(&out, "CREATE OR REPLACE %s%s%s ",
                  object->session_id && object->kind != OBJECT_STREAM ? "TEMPORARY " : "",
                  object_flag(object, PROPERTY_TRANSIENT) ? "TRANSIENT " : "",
                  object_kind_name(object->kind));
    print_identifier(&out, object->name);
    writer->write(&out, object, scope);
    write_comment(&out, " COMMENT = ", object_property(object, PROPERTY_COMMENT));
    if (object->definition)
        buffer_printf(&out, dynamic_is_custom(object) ? " REFRESH USING (%s)" : " AS %s",
                      object->definition);
    buffer_append_char(&out, ';');
    return buffer_finish(&out, scope->arena);
}

const char *get_ddl(const NameScope *scope, Text kind, Text name, Error *error) {
    QualifiedName parsed;
    if (!parse_name_text(name, scope->arena, &parsed)) {
        error_format(error, ERROR_SQL, "'%.*s' is not a name", TEXT_ARGS(text_prefix(name, 80)));
        return NULL;
    }
    parsed = names_unplaced(&parsed);
    if (text_is_ignoring_case(kind, "DYNAMIC_TABLE"))
        kind = text_of("DYNAMIC TABLE");
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        if (!text_is_ignoring_case(kind, object_kind_name(writers[i].kind)))
            continue;
        const KindWriter *writer = refine(&writers[i], names_lookup(scope, &parsed, OBJECT_TABLE));
        const Object *object = names_require_kind(scope, &parsed, writer->kind, error);
        return object ? write_create(object, writer, scope) : NULL;
    }
    error_format(error, ERROR_SQL, "GET_DDL of a %.*s is not supported",
                 TEXT_ARGS(text_prefix(kind, 80)));
    return NULL;
}
