#include "sink/engine/catalog/names.h"

#include "sink/engine/sql/parser.h"
#include "sink/engine/sql/printer.h"

static size_t depth_of(ObjectKind kind) {
    if (kind == OBJECT_DATABASE || kind == OBJECT_INTEGRATION || kind == OBJECT_USER)
        return 1;
    return kind == OBJECT_SCHEMA ? 2 : 3;
}

const char *names_kind_word(ObjectKind kind, Arena *arena) {
    const char *upper = object_kind_name(kind);
    size_t size = strlen(upper);
    char *word = arena_alloc(arena, size + 1);
    for (size_t i = 0; i < size; i++)
        word[i] = (char)(upper[i] == ' ' ? ' ' : upper[i] - 'A' + 'a');
    return word;
}

const Object *names_ancestor(const Catalog *catalog, const Object *object, ObjectKind kind) {
    while (object && object->kind != kind)
        object = catalog_get(catalog, object->parent_id);
    return object;
}

NameScope names_inside(const Catalog *catalog, const Object *object, Arena *arena) {
    const Object *database = names_ancestor(catalog, object, OBJECT_DATABASE);
    const Object *schema = names_ancestor(catalog, object, OBJECT_SCHEMA);
    return (NameScope){catalog,
                       database ? database->name : NULL,
                       schema ? schema->name : NULL,
                       object->session_id,
                       arena,
                       NULL};
}

const Object *names_require_text(const NameScope *scope, Text text, ObjectKind kind, Error *error) {
    QualifiedName name;
    if (!parse_name_text(text, scope->arena, &name)) {
        error_format(error, ERROR_SQL, "'%.*s' is not the name of a %s",
                     TEXT_ARGS(text_prefix(text, NAME_MAX_LENGTH)),
                     names_kind_word(kind, scope->arena));
        return NULL;
    }
    name = names_unplaced(&name);
    return names_require_kind(scope, &name, kind, error);
}

bool names_is_visible(const NameScope *scope, const Object *object) {
    return (object->session_id == 0 || object->session_id == scope->session_id) &&
           catalog_get_live(scope->catalog, object->id);
}

bool names_qualify(const NameScope *scope, const QualifiedName *name, ObjectKind kind,
                   QualifiedName *full, Error *error) {
    size_t depth = depth_of(kind);
    if (name->count > depth)
        return error_at(error, name->position, "%s has too many parts to name a %s",
                        name_text(name, scope->arena), names_kind_word(kind, scope->arena));
    size_t missing = depth - name->count;
    *full = (QualifiedName){{scope->database, scope->schema}, depth, name->position};
    for (size_t i = 0; i < name->count; i++)
        full->parts[missing + i] = name->parts[i];
    for (size_t i = 0; i < missing; i++)
        if (!full->parts[i])
            return error_at(error, name->position,
                            "the session has no current %s; qualify %s, or run USE",
                            i == 0 ? "database" : "schema", name_text(name, scope->arena));
    return true;
}

static bool fail_missing(const NameScope *scope, QualifiedName name, int64_t parent_id,
                         ObjectKind kind, Error *error) {
    Nearest nearest = {.wanted = text_of(name_last(&name))};
    for (size_t i = 0; i < catalog_count(scope->catalog); i++) {
        const Object *other = catalog_at(scope->catalog, i);
        if (other->parent_id == parent_id &&
            catalog_find(scope->catalog, parent_id, kind, other->name, scope->session_id) == other)
            nearest_offer(&nearest, other->name);
    }
    if (nearest.best) {
        Buffer spelling = {0};
        print_identifier(&spelling, nearest.best);
        nearest.best = buffer_finish(&spelling, scope->arena);
    }
    return error_suggest(error, name.position, &nearest, "%s %s does not exist",
                         names_kind_word(kind, scope->arena), name_text(&name, scope->arena));
}

/* Follows the first `count` parts of a full name. */
static const Object *follow(const NameScope *scope, const QualifiedName *full, size_t count,
                            ObjectKind kind, Error *error) {
    const Object *object = NULL;
    for (size_t i = 0; i < count; i++) {
        ObjectKind container = i == 0 ? OBJECT_DATABASE : OBJECT_SCHEMA;
        ObjectKind step = i + 1 == full->count ? kind : container;
        int64_t parent_id = object ? object->id : 0;
        object = catalog_find(scope->catalog, parent_id, step, full->parts[i], scope->session_id);
        if (!object) {
            QualifiedName prefix = *full;
            prefix.count = i + 1;
            if (error)
                fail_missing(scope, prefix, parent_id, step, error);
            return NULL;
        }
    }
    return object;
}

bool names_find_parent(const NameScope *scope, const QualifiedName *name, ObjectKind kind,
                       int64_t *parent_id, Error *error) {
    QualifiedName full;
    if (!names_qualify(scope, name, kind, &full, error))
        return false;
    const Object *parent = follow(scope, &full, full.count - 1, kind, error);
    *parent_id = parent ? parent->id : 0;
    return parent || full.count == 1;
}

const Object *names_lookup(const NameScope *scope, const QualifiedName *name, ObjectKind kind) {
    QualifiedName full;
    Error ignored;
    if (!names_qualify(scope, name, kind, &full, &ignored))
        return NULL;
    return follow(scope, &full, full.count, kind, NULL);
}

const Object *names_require(const NameScope *scope, const QualifiedName *name, ObjectKind kind,
                            Error *error) {
    QualifiedName full;
    if (!names_qualify(scope, name, kind, &full, error))
        return NULL;
    const Object *object = follow(scope, &full, full.count, kind, error);
    if (!object && kind == OBJECT_TABLE && scope->missing_table)
        memory_replace_string(scope->missing_table, name_text(&full, scope->arena));
    return object;
}

const Object *names_require_kind(const NameScope *scope, const QualifiedName *name, ObjectKind kind,
                                 Error *error) {
    const Object *object = names_require(scope, name, kind, error);
    if (!object || object->kind == kind)
        return object;
    source_format_error(error, name->position, NULL, "%s is %s, not %s",
                        catalog_full_name(scope->catalog, object, scope->arena),
                        names_kind_with_article(object->kind, scope->arena),
                        names_kind_with_article(kind, scope->arena));
    return NULL;
}

const Column *names_require_column(const Object *table, const char *name, Position position,
                                   Error *error) {
    const Column *column = object_column(table, name);
    if (column)
        return column;
    Nearest nearest = {.wanted = text_of(name)};
    for (size_t i = 0; i < table->columns.count; i++)
        nearest_offer(&nearest, table->columns.items[i].name);
    source_format_error(error, position, &nearest, "%s has no column %s", table->name, name);
    return NULL;
}

const char *names_kind_with_article(ObjectKind kind, Arena *arena) {
    const char *word = names_kind_word(kind, arena);
    return arena_printf(arena, "%s %s", strchr("aeio", word[0]) ? "an" : "a", word);
}
