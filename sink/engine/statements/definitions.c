#include "sink/engine/statements/definitions.h"

Binder *definition_binder(Run *run, const Object *draft, Error *error) {
    Binder *binder = environment_binder(run, error);
    if (binder)
        binder->within = draft;
    run->is_describing = true;
    return binder;
}

bool definition_create(Run *run, const Binder *binder, Object *draft, Error *error) {
    const Object *namesake =
        catalog_find(run->catalog, draft->parent_id, draft->kind, draft->name, run->session->id);
    for (size_t i = 0; i < binder->reads.count; i++) {
        const ObjectRead *read = &binder->reads.items[i];
        if (namesake && read->object->id == namesake->id)
            return error_at(error, run->statement->name.position, "%s %s would read itself",
                            names_kind_word(draft->kind, run->arena), draft->name);
        if (read->within == draft && read->object != draft &&
            !object_has_source(draft, read->object->id))
            ARENA_PUSH(run->arena, &draft->sources, read->object->id);
    }
    return ddl_create(run, draft, error);
}
