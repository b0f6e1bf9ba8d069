/* What a channel's status means for its outlet: where to resume, what is committed, what was lost.
 */
#include "base/clock.h"
#include "base/json_read.h"
#include "sink/snowflake/outlet.h"

#include <inttypes.h>

#define LONGEST_COMMIT_POLL SECOND
#define IDLE_POLL (10 * SECOND)

enum { POLLS_A_WAIT = 4, LONGEST_QUOTED_TOKEN = 100 };

static int64_t error_count_of(JsonValue status) {
    return reply_integer(status, "rows_error_count", reply_integer(status, "rows_errors", 0));
}

static bool read_stored_next(JsonValue status, int64_t *next, Arena *arena, Error *error) {
    const char *token = reply_string(status, "last_committed_offset_token", arena);
    int64_t offset;
    *next = NO_OFFSET;
    if (!token || !*token)
        return true;
    if (!text_to_int64(text_of(token), &offset) || offset < -1 || offset == INT64_MAX) {
        return error_set(error, ERROR_DATA,
                         "its offset token '%.*s' is not a Kafka offset, so another program has "
                         "written to it; `penstock offsets set` replaces the token",
                         TEXT_ARGS(text_prefix(text_of(token), LONGEST_QUOTED_TOKEN)));
    }
    *next = offset + 1;
    return true;
}

static const char *describe_errors(const Outlet *outlet, JsonValue status, int64_t count,
                                   const char *when, Arena *arena) {
    const char *bound = reply_string(status, "last_error_offset_upper_bound", arena);
    const char *message = reply_string(status, "last_error_message", arena);
    return arena_printf(arena,
                        "topic %s, partition %" PRId64 ": the server rejected %" PRId64
                        " row%s%s, the last at or before offset %s: %s. Such rows are not in the "
                        "dead-letter topic; see Snowflake's ERROR_TABLE, or a Penstock server's "
                        "dead letters",
                        outlet_held(outlet)->topic, outlet_held(outlet)->partition, count,
                        count == 1 ? "" : "s", when, bound ? bound : "unknown",
                        message ? message : "no cause given");
}

static void report_errors(const Outlet *outlet, const char *cause, int64_t count) {
    Progress progress = {
        .next = NO_OFFSET, .witness.offset = NO_OFFSET, .dead_letters = count, .last_error = cause};
    log_warning(outlet->context->log, "%s", cause);
    remote_book_commit(outlet->context->book, outlet_held(outlet), &progress);
}

/* Before the token is reported, lest a catch-up end well although rows were lost. */
static void follow_error_count(Outlet *outlet, JsonValue status, Arena *arena) {
    int64_t rise = error_count_of(status) - outlet->error_count;
    if (rise <= 0)
        return;
    outlet->error_count += rise;
    outlet->rejected += rise;
    const char *cause = describe_errors(outlet, status, rise, "", arena);
    report_errors(outlet, cause, rise);
    if (!outlet->tolerates_errors) {
        remote_book_end(outlet->context->book, outlet_held(outlet), CLAIM_STOPPED,
                        arena_printf(arena, "%s. `penstock offsets resume` goes on", cause));
    }
}

static void start_flowing(Outlet *outlet, JsonValue status, Arena *arena) {
    ChannelClaim *claim = &outlet->order.claim;
    if (outlet->stored_next != NO_OFFSET)
        claim->token.next = outlet->stored_next;
    remote_book_answer(outlet->context->book, claim);
    outlet->state = OUTLET_FLOWING;
    outlet->failures = 0;
    outlet->acknowledged_next = outlet->sent_next = outlet->stored_next;
    outlet->polled_at = clock_steady();

    /* The last writer may have died before it saw them, and nothing says whether it did. */
    int64_t count = error_count_of(status);
    if (outlet->was_lost && count > outlet->error_count)
        follow_error_count(outlet, status, arena);
    else if (count > outlet->error_count)
        report_errors(outlet, describe_errors(outlet, status, count, " earlier", arena), 0);
    outlet->error_count = count;
    outlet->rejected = 0;
    outlet->was_lost = false;
}

void outlet_take_open_reply(Outlet *outlet) {
    Arena arena = {0};
    Error cause;
    JsonValue reply = reply_json(&outlet->call.reply);
    JsonValue status;
    const char *continuation = reply_string(reply, "next_continuation_token", &arena);
    if (!continuation || !json_find_member(reply, text_of("channel_status"), &status) ||
        status.kind != JSON_KIND_OBJECT) {
        outlet_lose(outlet, "the reply to an open has no continuation token, or no status");
    } else if (!read_stored_next(status, &outlet->stored_next, &arena, &cause)) {
        outlet_lose(outlet, cause.message);
    } else {
        const char *name = reply_string(status, "channel_name", &outlet->arena);
        outlet->name = name ? name : outlet->name;
        memory_replace_string(&outlet->continuation, continuation);
        start_flowing(outlet, status, &arena);
    }
    arena_free(&arena);
}

void outlet_retire_committed(Outlet *outlet) {
    OutletContext *context = outlet->context;
    while (outlet->oldest && outlet->oldest != outlet->unsent) {
        Parcel *parcel = outlet->oldest;
        Progress progress = parcel->progress;
        if (parcel->row_count && progress.next > outlet->stored_next)
            return;
        int64_t stored =
            outlet->stored_next == NO_OFFSET ? outlet_held(outlet)->next : outlet->stored_next;
        progress.unstored = progress.next > stored ? progress.next - stored : 0;
        int64_t rejected = outlet->rejected < progress.rows ? outlet->rejected : progress.rows;
        progress.rows -= rejected;
        outlet->rejected -= rejected;
        remote_book_commit(context->book, outlet_held(outlet), &progress);
        outlet->oldest = parcel->next;
        if (!outlet->oldest)
            outlet->newest = NULL;
        outlet->uncommitted_bytes -= parcel->size;
        outbox_retire(context->outbox, parcel);
    }
}

int64_t outlet_poll_time(const Outlet *outlet) {
    if (outlet->state != OUTLET_FLOWING && outlet->state != OUTLET_SETTLING)
        return INT64_MAX;
    if (!outlet_awaits_commit(outlet))
        return outlet->polled_at + IDLE_POLL;
    int64_t since = outlet->oldest ? outlet->oldest->acknowledged_at : outlet->moved_at;
    /* Penstock commits at once and Snowflake after seconds, so the pauses grow with the wait. */
    int64_t pause = (outlet->polled_at - since) / POLLS_A_WAIT;
    return outlet->polled_at + (pause < LONGEST_COMMIT_POLL ? pause : LONGEST_COMMIT_POLL);
}

static void follow_status(Outlet *outlet, JsonValue status, Arena *arena) {
    Error cause;
    int64_t next;
    if (!read_stored_next(status, &next, arena, &cause) || next > outlet->sent_next) {
        outlet_end(outlet, CLAIM_FENCED, "another writer has moved its token");
        return;
    }
    follow_error_count(outlet, status, arena);
    /* A token that lags may be a stale read. If it really went back, an append is refused. */
    if (next > outlet->stored_next) {
        outlet->stored_next = next;
        outlet->moved_at = clock_steady();
        outlet->stalls = 0;
        outlet_retire_committed(outlet);
        outbox_forget_oversize(outlet->context->outbox, outlet_held(outlet), next);
    }
    const char *code = reply_string(status, "channel_status_code", arena);
    if (code && strcmp(code, "SUCCESS") != 0 && strcmp(code, "ACTIVE") != 0 &&
        verdict_of_code(code, VERDICT_REOPEN) != VERDICT_RETRY)
        outlet_lose(outlet, arena_printf(arena, "its status is %s", code));
}

void outlet_take_status(Outlet *outlet, JsonValue status) {
    Arena arena = {0};
    outlet->polled_at = clock_steady();
    if (status.kind == JSON_KIND_OBJECT)
        follow_status(outlet, status, &arena);
    else
        outlet_lose(outlet, "the server no longer has it");
    arena_free(&arena);
}
