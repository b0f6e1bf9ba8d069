/*
 * The libraries count references with atomics, which ThreadSanitizer cannot see. So it takes the
 * freeing of memory that we have read and given back for a race with that read. No function named
 * here ever has our code above it on a stack, so a rule never hides a race between two of our
 * accesses. "race:libduckdb.so" would, and "called_from_lib:" would lose the order of their locks.
 */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_options(void);

const char *__tsan_default_suppressions(void) {
    return "race:^operator new\n" /* only DuckDB is C++ */
           "race:^operator delete\n"
           "race:^duckdb_je_\n"
           "race:^rd_buf_destroy$\n"; /* a fetch, which its records share */
}

/* Or a dropped report would hide every later one at its address, which malloc may hand to us. */
const char *__tsan_default_options(void) {
    return "suppress_equal_addresses=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
