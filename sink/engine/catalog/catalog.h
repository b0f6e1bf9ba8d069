/*
 * Every object, as of one commit. A published Catalog never changes, so any thread may read one
 * that it holds a reference to. Objects are borrowed from it.
 */
#pragma once

#include "sink/engine/catalog/object.h"

typedef struct Catalog Catalog;

/* The objects that every data directory has: PENSTOCK.MONITOR.DEAD_LETTERS and its parents. */
enum { SYSTEM_DATABASE_ID = 1, MONITOR_SCHEMA_ID, DEAD_LETTERS_ID, FIRST_USER_OBJECT_ID = 100 };

const Catalog *catalog_retain(const Catalog *catalog);
void catalog_release(const Catalog *catalog);

/* All objects, dropped ones too, in order of id. */
size_t catalog_count(const Catalog *catalog);
const Object *catalog_at(const Catalog *catalog, size_t index);

/* Finds dropped objects too. NULL if there is none. */
const Object *catalog_get(const Catalog *catalog, int64_t id);

/* NULL also if it, its schema or its database is dropped. */
const Object *catalog_get_live(const Catalog *catalog, int64_t id);

/*
 * The live object with that exact name that an object of `kind` would clash with: tables, views
 * and streams share their names, so check the kind of what comes back. The session's temporary
 * object hides a permanent one.
 */
const Object *catalog_find(const Catalog *catalog, int64_t parent_id, ObjectKind kind,
                           const char *name, int64_t session_id);

/* DATABASE.SCHEMA.NAME, for messages and reports. Each part is as catalog_write_name has it. */
const char *catalog_full_name(const Catalog *catalog, const Object *object, Arena *arena);

/* The same for text that will be parsed as SQL, where a reserved word needs quotes too. */
const char *catalog_sql_name(const Catalog *catalog, const Object *object, Arena *arena);

/* Appends one name, quoted only if its letters need it. For SQL, use print_identifier. */
void catalog_write_name(Buffer *out, const char *name);

/* For the store, which builds each catalog from the last one before it publishes it. */
Catalog *catalog_draft(const Catalog *base);
const Object *catalog_put(Catalog *draft, const Object *object);
void catalog_remove(Catalog *draft, int64_t id);
