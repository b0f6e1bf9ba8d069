/*
 * DuckDB and librdkafka order their threads partly with atomics, which ThreadSanitizer cannot see.
 * It does see their calls of memcpy, free and the like, and takes some for races. A rule cannot
 * tell these from ours, since it matches any frame, and our kernels and callbacks have the
 * libraries below them. So this asks who made each of the two accesses.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

/* It runs inside the sanitizer, which holds its own locks. */
#define UNWATCHED __attribute__((no_sanitize("thread")))

/* GCC ships no header for these. */
int report_access(void *report, unsigned long index, int *thread, void **address, int *size,
                  int *is_write, int *is_atomic, void **stack,
                  unsigned long stack_size) __asm__("__tsan_get_report_mop");
int report_summary(void *report, const char **kind, int *count, int *stacks, int *accesses,
                   int *places, int *locks, int *threads, int *thread_ids, void **sleep_stack,
                   unsigned long stack_size) __asm__("__tsan_get_report_data");
bool should_drop(void *report,
                 bool is_suppressed) __asm__("_ZN6__tsan8OnReportEPKNS_10ReportDescEb");

typedef enum { MADE_BY_LIBRARY, MADE_ELSEWHERE, MAKER_FORGOTTEN } Maker;

/* The first frame outside the sanitizer's own stand-ins for the C library. */
UNWATCHED static Maker find_maker(void *report, int index) {
    enum { DEPTH = 8 };
    void *stack[DEPTH] = {0};
    void *address;
    int unused;
    report_access(report, index, &unused, &address, &unused, &unused, &unused, stack, DEPTH);
    for (size_t i = 0; i < DEPTH && stack[i]; i++) {
        struct dl_find_object found; /* unlike dladdr, it takes no lock */
        const char *path = _dl_find_object(stack[i], &found) ? "" : found.dlfo_link_map->l_name;
        const char *name = strrchr(path, '/') ? strrchr(path, '/') : "";
        if (!strstr(name, "/libtsan"))
            return strstr(name, "/libduckdb") || strstr(name, "/librdkafka") ? MADE_BY_LIBRARY
                                                                             : MADE_ELSEWHERE;
    }
    return MAKER_FORGOTTEN;
}

/* The second access is the earlier, whose stack may have left the sanitizer's history. */
UNWATCHED bool should_drop(void *report, bool is_suppressed) {
    const char *kind;
    int accesses;
    int unused;
    void *sleep_stack[1];
    report_summary(report, &kind, &unused, &unused, &accesses, &unused, &unused, &unused, &unused,
                   sleep_stack, 1);
    return is_suppressed || (accesses == 2 && find_maker(report, 0) == MADE_BY_LIBRARY &&
                             find_maker(report, 1) != MADE_ELSEWHERE);
}
