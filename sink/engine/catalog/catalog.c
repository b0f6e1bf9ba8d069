#include "sink/engine/catalog/catalog.h"

#include "sink/engine/sql/printer.h"

#include <stdatomic.h>

/* Catalogs share the objects that did not change between them. */
typedef struct {
    atomic_size_t references;
    Arena arena;
    Object *object;
} Entry;

struct Catalog {
    atomic_size_t references;
    LIST(Entry *) entries;  /* in order of id */
    LIST(Entry *) replaced; /* while it was a draft; the commit may still be reading them */
};

static void release_entries(Entry **entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (atomic_fetch_sub(&entries[i]->references, 1) == 1) {
            arena_free(&entries[i]->arena);
            free(entries[i]);
        }
    }
    free((void *)entries);
}

const Catalog *catalog_retain(const Catalog *catalog) {
    atomic_fetch_add(&((Catalog *)catalog)->references, 1);
    return catalog;
}

void catalog_release(const Catalog *catalog) {
    Catalog *owned = (Catalog *)catalog;
    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    release_entries(owned->entries.items, owned->entries.count);
    release_entries(owned->replaced.items, owned->replaced.count);
    free(owned);
}

size_t catalog_count(const Catalog *catalog) {
    return catalog->entries.count;
}

const Object *catalog_at(const Catalog *catalog, size_t index) {
    return catalog->entries.items[index]->object;
}

/* Where the id is, or where it belongs. */
static size_t position_of(const Catalog *catalog, int64_t id) {
    size_t low = 0;
    size_t high = catalog->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (catalog_at(catalog, middle)->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Object *catalog_get(const Catalog *catalog, int64_t id) {
    size_t at = position_of(catalog, id);
    if (at == catalog->entries.count || catalog_at(catalog, at)->id != id)
        return NULL;
    return catalog_at(catalog, at);
}

const Object *catalog_get_live(const Catalog *catalog, int64_t id) {
    const Object *object = catalog_get(catalog, id);
    if (!object || object->dropped_at)
        return NULL;
    return !object->parent_id || catalog_get_live(catalog, object->parent_id) ? object : NULL;
}

static ObjectKind name_space(ObjectKind kind) {
    return kind >= OBJECT_TABLE && kind <= OBJECT_STREAM ? OBJECT_TABLE : kind;
}

const Object *catalog_find(const Catalog *catalog, int64_t parent_id, ObjectKind kind,
                           const char *name, int64_t session_id) {
    const Object *permanent = NULL;
    for (size_t i = 0; i < catalog->entries.count; i++) {
        const Object *object = catalog_at(catalog, i);
        if (object->parent_id != parent_id || object->dropped_at ||
            name_space(object->kind) != name_space(kind) || strcmp(object->name, name) != 0)
            continue;
        if (object->session_id == session_id)
            return object;
        if (!object->session_id)
            permanent = object;
    }
    return permanent;
}

void catalog_write_name(Buffer *out, const char *name) {
    size_t plain = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789$");
    if (plain && !name[plain] && !ascii_is_digit(name[0]) && name[0] != '$') {
        buffer_append_string(out, name);
        return;
    }
    buffer_append_char(out, '"');
    for (const char *at = name; *at; at++) {
        if (*at == '"')
            buffer_append_char(out, '"');
        buffer_append_char(out, *at);
    }
    buffer_append_char(out, '"');
}

typedef void NameWriter(Buffer *out, const char *name);

static void write_full_name(Buffer *out, const Catalog *catalog, const Object *object,
                            NameWriter *write_part) {
    const Object *parent = catalog_get(catalog, object->parent_id);
    if (parent) {
        write_full_name(out, catalog, parent, write_part);
        buffer_append_char(out, '.');
    }
    write_part(out, object->name);
}

const char *catalog_full_name(const Catalog *catalog, const Object *object, Arena *arena) {
    Buffer name = {0};
    write_full_name(&name, catalog, object, catalog_write_name);
    return buffer_finish(&name, arena);
}

const char *catalog_sql_name(const Catalog *catalog, const Object *object, Arena *arena) {
    Buffer name = {0};
    write_full_name(&name, catalog, object, print_identifier);
    return buffer_finish(&name, arena);
}

Catalog *catalog_draft(const Catalog *base) {
    Catalog *draft = memory_zeroed(sizeof *draft);
    atomic_init(&draft->references, 1);
    for (size_t i = 0; base && i < base->entries.count; i++) {
        atomic_fetch_add(&base->entries.items[i]->references, 1);
        LIST_PUSH(&draft->entries, base->entries.items[i]);
    }
    return draft;
}

const Object *catalog_put(Catalog *draft, const Object *object) {
    Entry *entry = memory_zeroed(sizeof *entry);
    atomic_init(&entry->references, 1);
    entry->object = object_edit(object, &entry->arena);
    catalog_remove(draft, object->id);
    size_t at = position_of(draft, object->id);
    LIST_PUSH(&draft->entries, entry);
    for (size_t i = draft->entries.count - 1; i > at; i--)
        draft->entries.items[i] = draft->entries.items[i - 1];
    draft->entries.items[at] = entry;
    return entry->object;
}

void catalog_remove(Catalog *draft, int64_t id) {
    if (!catalog_get(draft, id))
        return;
    size_t at = position_of(draft, id);
    LIST_PUSH(&draft->replaced, draft->entries.items[at]);
    draft->entries.count--;
    for (size_t i = at; i < draft->entries.count; i++)
        draft->entries.items[i] = draft->entries.items[i + 1];
}
