#include "sink/engine/upkeep/slack.h"

#include "base/clock.h"
#include "sink/engine/store/commit.h"
#include "sink/engine/store/write_cache.h"

#include <malloc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LOOK_INTERVAL (5 * SECOND)
#define GROWTH_WORTH_RELEASING ((int64_t)(16 * MIB))

/* Quiet is told by CPU time, since an idle pipeline still looks at its tables. */
enum { QUIET_PERCENT_OF_A_CORE = 3 };

/* 0 if the system does not tell. */
static int64_t resident_size(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return 0;
    const char *pages = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    (void)fclose(file);
    return pages ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static bool has_been_quiet(Slack *slack) {
    int64_t now = clock_steady();
    if (now < slack->looked_at + LOOK_INTERVAL)
        return false;
    int64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    bool is_quiet = slack->looked_at &&
                    (cpu - slack->cpu) * 100 < (now - slack->looked_at) * QUIET_PERCENT_OF_A_CORE;
    slack->looked_at = now;
    slack->cpu = cpu;
    return is_quiet;
}

bool slack_release(Slack *slack, Engine *engine, Connection *connection, Error *error) {
    Store *store = engine->store;
    if (!slack->looked_at)
        *slack = (Slack){.version = store_version(store), .resident = resident_size()};
    /* What only queries have cached is likely to be read again. */
    if (!has_been_quiet(slack) || store_version(store) == slack->version ||
        resident_size() < slack->resident + GROWTH_WORTH_RELEASING)
        return true;
    Error no_room;
    if (engine_check_disk(engine, &no_room) && !commit_checkpoint(connection, error))
        return false;
    Commit *commit = commit_begin(connection, error);
    if (!commit)
        return false;
    bool ok = commit_empty_cache(commit, error);
    commit_abort(commit);
    malloc_trim(0);
    slack->version = store_version(store);
    slack->resident = resident_size();
    return ok;
}
