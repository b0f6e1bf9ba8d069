#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

/*
 * DuckDB leaves small, long-lived pieces in whichever of glibc's heaps its caller has, and each
 * heap then holds on to all that it ever needed. With fewer heaps, threads wait for each other
 * more.
 */
void memory_limit_heaps(size_t memory_limit) {
    enum { FEWEST = 2, MOST = 256 };
    size_t heaps = memory_limit / (64 * MIB);
    if (!getenv("MALLOC_ARENA_MAX"))
        (void)mallopt(M_ARENA_MAX, heaps < FEWEST ? FEWEST : heaps > MOST ? MOST : (int)heaps);
}

static void *require(void *block, size_t size) {
    if (!block) {
        (void)fprintf(stderr, "penstock: out of memory (%zu bytes wanted)\n", size);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t size) {
    return require(calloc(1, size ? size : 1), size);
}

void *memory_resize(void *block, size_t size) {
    return require(realloc(block, size ? size : 1), size);
}

char *memory_copy_string(const char *string) {
    return string ? require(strdup(string), strlen(string)) : NULL;
}

bool memory_replace_string(char **owned, const char *string) {
    if (string ? *owned && strcmp(*owned, string) == 0 : !*owned)
        return false;
    char *copy = memory_copy_string(string);
    free(*owned);
    *owned = copy;
    return true;
}

void *memory_grow(void *items, size_t *capacity, size_t item_size) {
    *capacity = *capacity ? *capacity * 2 : 8;
    return memory_resize(items, *capacity * item_size);
}
