#include "sink/engine/watch/follower.h"
#include "sink/engine/watch/pipe_ledger.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Rescans take a thousandth of the time within these bounds, or a tenth while folders keep coming.
 */
#define LEAST_RESCAN_INTERVAL (5 * SECOND)
#define MOST_RESCAN_INTERVAL (10 * MINUTE)
#define MOST_RETRY_DELAY MINUTE

/* Lets a burst of events gather, so that a fast writer does not wake us for each write. */
#define EVENT_DELAY (20 * MILLISECOND)

enum { RESCAN_SHARE = 1000, EVENT_RESCAN_SHARE = 10, UNWATCHED_SPEED_UP = 5 };

static const FollowerKind *const KINDS[] = {&pipe_follower_kind, &refresh_follower_kind};

typedef struct {
    int64_t object_id;
    Error cause;
} Trouble;

struct Watcher {
    Engine *engine;
    int bell; /* an eventfd */
    pthread_t thread;
    atomic_bool is_stopping;
    pthread_mutex_t mutex; /* guards `troubles` */
    LIST(Trouble) troubles;

    /* The thread's own. */
    Session *session; /* NULL until it starts */
    FolderEvents *events;
    LIST(Follower *) followers;
};

/* ---- Troubles ---- */

static Trouble *find_trouble(const Watcher *watcher, int64_t object_id) {
    for (size_t i = 0; i < watcher->troubles.count; i++)
        if (watcher->troubles.items[i].object_id == object_id)
            return &watcher->troubles.items[i];
    return NULL;
}

/* A NULL cause ends it. True if that is news. */
static bool set_trouble(Watcher *watcher, int64_t object_id, const Error *cause) {
    pthread_mutex_lock(&watcher->mutex);
    Trouble *old = find_trouble(watcher, object_id);
    bool is_news = cause && (!old || strcmp(old->cause.message, cause->message) != 0);
    if (old)
        *old = watcher->troubles.items[--watcher->troubles.count];
    if (cause)
        LIST_PUSH(&watcher->troubles, (Trouble){object_id, *cause});
    pthread_mutex_unlock(&watcher->mutex);
    return is_news;
}

bool watcher_finds_trouble(Watcher *watcher, int64_t object_id, Error *cause) {
    pthread_mutex_lock(&watcher->mutex);
    const Trouble *trouble = find_trouble(watcher, object_id);
    if (trouble)
        *cause = trouble->cause;
    pthread_mutex_unlock(&watcher->mutex);
    return trouble != NULL;
}

static void note_failure(Watcher *watcher, Follower *follower, const Error *cause) {
    int64_t delay = SECOND << (follower->failure_count < 8 ? follower->failure_count : 8);
    follower->failure_count++;
    follower->held_until = clock_steady() + (delay < MOST_RETRY_DELAY ? delay : MOST_RETRY_DELAY);
    follower->is_settled = false;
    follower->rescan_at = 0;
    if (cause->kind == ERROR_CANCELLED || !set_trouble(watcher, follower->object_id, cause))
        return;
    Arena arena = {0};
    const Catalog *catalog = store_catalog(watcher->engine->store);
    const Object *object = catalog_get_live(catalog, follower->object_id);
    if (object)
        log_warning(follower->log, "%s %s is held up, and will try again: %s",
                    names_kind_word(object->kind, &arena),
                    catalog_full_name(catalog, object, &arena), cause->message);
    catalog_release(catalog);
    arena_free(&arena);
}

/* ---- Keeping up with the catalog ---- */

/* Followers may share folders, so the way to stop watching one is to start afresh. */
static void watch_afresh(Watcher *watcher) {
    folder_events_clear(watcher->events);
    for (size_t i = 0; i < watcher->followers.count; i++) {
        watcher->followers.items[i]->is_watched = false;
        watcher->followers.items[i]->rescan_at = 0;
    }
}

static void follower_free(Follower *follower) {
    if (follower->kind->release)
        follower->kind->release(follower);
    free(follower->folder);
    free(follower);
}

/* True if there were any. */
static bool drop_followers(Watcher *watcher, const Catalog *catalog) {
    size_t before = watcher->followers.count;
    bool has_stale_watches = false;
    watcher->followers.count = 0;
    for (size_t i = 0; i < before; i++) {
        Follower *follower = watcher->followers.items[i];
        const Object *object = catalog_get_live(catalog, follower->object_id);
        if (object && follower->kind->follows(object)) {
            watcher->followers.items[watcher->followers.count++] = follower;
            continue;
        }
        has_stale_watches |= follower->folder != NULL;
        set_trouble(watcher, follower->object_id, NULL);
        follower_free(follower);
    }
    if (has_stale_watches)
        watch_afresh(watcher);
    return watcher->followers.count < before;
}

static Follower *follower_of(Watcher *watcher, const Object *object, const FollowerKind *kind) {
    for (size_t i = 0; i < watcher->followers.count; i++)
        if (watcher->followers.items[i]->object_id == object->id)
            return watcher->followers.items[i];
    Follower *follower = memory_zeroed(kind->size);
    *follower =
        (Follower){kind,       watcher,         watcher->session, watcher->engine->options.log,
                   object->id, .work_at = NEVER};
    LIST_PUSH(&watcher->followers, follower);
    return follower;
}

static void sweep_ledgers(Watcher *watcher) {
    Error error;
    if (!pipe_ledgers_sweep(watcher->session->connection, &error) && !watcher->is_stopping)
        log_warning(watcher->engine->options.log, "cannot forget the files of dropped pipes: %s",
                    error.message);
}

static void follow_catalog(Watcher *watcher) {
    const Catalog *catalog = store_catalog(watcher->engine->store);
    if (drop_followers(watcher, catalog))
        sweep_ledgers(watcher);
    for (size_t i = 0; i < catalog_count(catalog); i++) {
        const Object *object = catalog_at(catalog, i);
        for (size_t k = 0; k < COUNT_OF(KINDS); k++) {
            if (KINDS[k]->follows(object) && catalog_get_live(catalog, object->id)) {
                Follower *follower = follower_of(watcher, object, KINDS[k]);
                follower->is_settled = false;
                follower->held_until = 0;
            }
        }
    }
    catalog_release(catalog);
}

static bool reconsider(Run *run, const Object *object, void *context, Error *error) {
    Follower *follower = context;
    const char *folder = NULL;
    bool is_changed = false;
    if (!follower->kind->reconsider(follower, run, object, &folder, &is_changed, error))
        return false;
    if (strcmp(folder ? folder : "", follower->folder ? follower->folder : "") != 0) {
        if (follower->folder)
            watch_afresh(follower->watcher);
        memory_replace_string(&follower->folder, folder);
        is_changed = true;
    }
    if (is_changed)
        follower->rescan_at = 0;
    follower->is_settled = true;
    return true;
}

/* ---- Following folders ---- */

static void pass_on(void *context, FolderChange change, const char *path) {
    Watcher *watcher = context;
    for (size_t i = 0; i < watcher->followers.count; i++) {
        Follower *follower = watcher->followers.items[i];
        if (!follower->folder)
            continue;
        bool is_inside = folder_holds(follower->folder, path);
        bool needs_rescan =
            change == FOLDER_EVENTS_LOST ||
            (change == FOLDER_RESHAPED && (is_inside || folder_holds(path, follower->folder)));
        if (needs_rescan && follower->rested_at < follower->rescan_at)
            follower->rescan_at = follower->rested_at;
        if (change == FOLDER_EVENTS_LOST || (change != FOLDER_RESHAPED && is_inside))
            follower->kind->notice(follower, change, path);
    }
}

/* The watches are set before the scan, so that no file can come unseen between the two. */
static bool rescan(Watcher *watcher, Follower *follower, Error *error) {
    Error cause;
    follower->is_watched =
        follower->folder && folder_events_watch(watcher->events, follower->folder, &cause);
    if (follower->folder && !follower->is_watched && !follower->has_warned &&
        access(follower->folder, F_OK) == 0) {
        follower->has_warned = true;
        log_warning(follower->log, "%s; only rescans will find its new files", cause.message);
    }
    int64_t started = clock_steady();
    if (!follower->kind->rescan(follower, error))
        return false;
    int64_t duration = clock_steady() - started;
    follower->rested_at = started + duration * EVENT_RESCAN_SHARE;
    int64_t interval = duration * RESCAN_SHARE;
    interval = interval < LEAST_RESCAN_INTERVAL ? LEAST_RESCAN_INTERVAL : interval;
    interval = interval > MOST_RESCAN_INTERVAL ? MOST_RESCAN_INTERVAL : interval;
    interval /= follower->is_watched ? 1 : UNWATCHED_SPEED_UP;
    follower->rescan_at = follower->folder ? clock_steady() + interval : NEVER;
    return true;
}

static int64_t next_turn(const Follower *follower) {
    int64_t due = follower->work_at < follower->rescan_at ? follower->work_at : follower->rescan_at;
    return !follower->is_settled || due < follower->held_until ? follower->held_until : due;
}

static void give_turn(Watcher *watcher, Follower *follower) {
    Error error;
    bool ok = (follower->is_settled ||
               follower_run(follower, CLASS_SESSION, reconsider, follower, &error)) &&
              (follower->rescan_at > clock_steady() || rescan(watcher, follower, &error));
    if (ok && follower->work_at <= clock_steady()) {
        follower->work_at = NEVER;
        ok = follower->kind->work(follower, &error);
    }
    if (!ok) {
        note_failure(watcher, follower, &error);
        return;
    }
    follower->failure_count = 0;
    if (!follower->has_setbacks)
        set_trouble(watcher, follower->object_id, NULL);
}

/* True if the bell was rung. */
static bool rest(Watcher *watcher) {
    int64_t deadline = NEVER;
    for (size_t i = 0; i < watcher->followers.count; i++) {
        int64_t turn = next_turn(watcher->followers.items[i]);
        deadline = turn < deadline ? turn : deadline;
    }
    int64_t left = deadline - clock_steady();
    int timeout = deadline == NEVER ? -1 : left > 0 ? (int)(left / MILLISECOND) + 1 : 0;
    struct pollfd sources[] = {{watcher->bell, POLLIN, 0},
                               {folder_events_descriptor(watcher->events), POLLIN, 0}};
    if (poll(sources, COUNT_OF(sources), timeout) > 0 && sources[1].revents && timeout != 0)
        clock_sleep(EVENT_DELAY);
    eventfd_t rings = 0;
    return eventfd_read(watcher->bell, &rings) == 0;
}

static void *watch(void *context) {
    Watcher *watcher = context;
    sweep_ledgers(watcher);
    for (bool is_rung = true; !watcher->is_stopping; is_rung = rest(watcher)) {
        if (is_rung)
            follow_catalog(watcher);
        folder_events_read(watcher->events, pass_on, watcher);
        for (size_t i = 0; i < watcher->followers.count && !watcher->is_stopping; i++) {
            if (next_turn(watcher->followers.items[i]) > clock_steady())
                continue;
            give_turn(watcher, watcher->followers.items[i]);
            folder_events_read(watcher->events, pass_on, watcher);
        }
    }
    return NULL;
}

/* ---- Its life ---- */

Watcher *watcher_open(Engine *engine, Error *error) {
    int bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0) {
        error_format_errno(error, ERROR_RETRY, "cannot set up the folder watcher");
        return NULL;
    }
    Watcher *watcher = memory_zeroed(sizeof *watcher);
    watcher->engine = engine;
    watcher->bell = bell;
    watcher->events = folder_events_new();
    pthread_mutex_init(&watcher->mutex, NULL);
    return watcher;
}

bool watcher_start(Watcher *watcher, Error *error) {
    watcher->session = session_open(watcher->engine, ACCESS_FULL, error);
    if (!watcher->session)
        return false;
    if (pthread_create(&watcher->thread, NULL, watch, watcher) == 0)
        return true;
    session_close(watcher->session);
    watcher->session = NULL;
    return error_set(error, ERROR_RETRY, "cannot start the thread that watches folders");
}

bool watcher_is_stopping(const Watcher *watcher) {
    return watcher->is_stopping;
}

void watcher_wake(Watcher *watcher) {
    (void)eventfd_write(watcher->bell, 1);
}

void watcher_close(Watcher *watcher) {
    if (!watcher)
        return;
    if (watcher->session) {
        watcher->is_stopping = true;
        session_cancel(watcher->session);
        watcher_wake(watcher);
        pthread_join(watcher->thread, NULL);
        session_close(watcher->session);
    }
    for (size_t i = 0; i < watcher->followers.count; i++)
        follower_free(watcher->followers.items[i]);
    free((void *)watcher->followers.items);
    free(watcher->troubles.items);
    folder_events_free(watcher->events);
    pthread_mutex_destroy(&watcher->mutex);
    close(watcher->bell);
    free(watcher);
}
