/*
 * Allocation that never returns NULL. Every commit is atomic, so the safest answer to a failed
 * malloc is to end the process; memory.limit is what keeps it from happening. Release with free().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* For the whole process. Call it once, before it has more than a few threads. */
void memory_limit_heaps(size_t memory_limit);

void *memory_zeroed(size_t size) __attribute__((returns_nonnull, malloc));
void *memory_resize(void *block, size_t size) __attribute__((returns_nonnull));

/* A NULL string gives NULL. */
char *memory_copy_string(const char *string);

/* Frees `*owned` for a copy of `string`. Either may be NULL. False if they were equal already. */
bool memory_replace_string(char **owned, const char *string);

/*
 * A growable array, empty when zeroed. LIST_PUSH grows it on the heap, to be released with
 * free(list.items); ARENA_PUSH (base/arena.h) grows it in an arena. Never mix the two on one
 * list. Both move the items, and evaluate `list` more than once.
 */
#define LIST(Item)                                                                                 \
    struct {                                                                                       \
        Item *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define LIST_PUSH(list, ...)                                                                       \
    ((list)->items =                                                                               \
         memory_make_room((list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items), \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

void *memory_grow(void *items, size_t *capacity, size_t item_size) __attribute__((returns_nonnull));

static inline void *memory_make_room(void *items, size_t count, size_t *capacity,
                                     size_t item_size) {
    return items && count < *capacity ? items : memory_grow(items, capacity, item_size);
}
