#include "sink/snowflake/outlet.h"

#include "base/clock.h"

#include <inttypes.h>

/* Snowflake's limits for a channel. */
#define REQUEST_SPACING (100 * MILLISECOND)
#define BYTES_A_SECOND INT64_C(20000000)

/* Enough for the full rate when a round trip takes 400 ms. */
#define LARGEST_PORTION (8 * MIB)

/* What a reopen would have to send again: 13 seconds at the full rate. */
#define MOST_UNCOMMITTED (256 * MIB)

/* A channel that fails for longer gives up its rows, whose memory the others need. */
#define RETRY_PATIENCE (30 * SECOND)
#define SETTLING_PATIENCE (10 * SECOND)

/* A new pipe takes some 19 seconds. It doubles with each stall, lest reopening starve a slow one.
 */
#define STALL_PATIENCE (30 * SECOND)

enum { MOST_STALL_DOUBLINGS = 4, QUIET_FAILURES = 2, PORTION_GROWTH_DIVISOR = 32 };

static void reset(Outlet *outlet) {
    while (outlet->oldest) {
        Parcel *parcel = outlet->oldest;
        outlet->oldest = parcel->next;
        outbox_retire(outlet->context->outbox, parcel);
    }
    outlet->unsent = outlet->newest = NULL;
    outlet->state = OUTLET_IDLE;
    outlet->portion = (Portion){0};
    outlet->uncommitted_bytes = 0;
    outlet->failures = 0;
    outlet->rejected = 0;
    if (!outlet->call.is_in_flight)
        buffer_free(&outlet->body);
}

void outlet_free(Outlet *outlet) {
    reset(outlet);
    buffer_free(&outlet->body);
    buffer_free(&outlet->path);
    buffer_free(&outlet->call.reply.body);
    arena_free(&outlet->arena);
    free(outlet->continuation);
    free(outlet->loss);
    free(outlet);
}

void outlet_take_order(Outlet *outlet, const OpenOrder *order) {
    reset(outlet);
    if (outlet->order.pipe && strcmp(outlet->order.pipe, order->pipe) != 0)
        outlet->was_lost = false;
    arena_free(&outlet->arena);
    Arena *arena = &outlet->arena;
    const ChannelClaim *claim = &order->claim;
    outlet->order =
        (OpenOrder){remote_claim_copy(claim, arena), arena_copy_string(arena, order->pipe)};
    outlet->name = arena_printf(arena, "%s%s", claim->name_prefix ? claim->name_prefix : "",
                                token_channel_name(claim->topic, claim->partition, arena));
    outlet->portion_size = LARGEST_PORTION;
    outlet->state = OUTLET_OPENING;
}

void outlet_take_parcel(Outlet *outlet, Parcel *parcel) {
    if (outlet->state != OUTLET_FLOWING || parcel->held.epoch != outlet_held(outlet)->epoch) {
        outbox_retire(outlet->context->outbox, parcel);
        return;
    }
    parcel->next = NULL;
    *(outlet->newest ? &outlet->newest->next : &outlet->oldest) = parcel;
    outlet->newest = parcel;
    if (!outlet->unsent && parcel->row_count)
        outlet->unsent = parcel;
    outlet->tolerates_errors = parcel->tolerates_errors;
    outlet_retire_committed(outlet);
}

static const char *describe(const Outlet *outlet, const char *cause, Arena *arena) {
    return arena_printf(arena, "channel %s of the pipe %s: %s", outlet->name, outlet->order.pipe,
                        cause);
}

void outlet_end(Outlet *outlet, ClaimState state, const char *cause) {
    Arena arena = {0};
    RemoteBook *book = outlet->context->book;
    if (outlet->state == OUTLET_OPENING) {
        ChannelClaim claim = outlet->order.claim;
        claim.refusal = describe(outlet, cause, &arena);
        remote_book_answer(book, &claim);
    } else {
        remote_book_end(book, outlet_held(outlet), state, describe(outlet, cause, &arena));
        outlet->was_lost = state == CLAIM_LOST;
    }
    arena_free(&arena);
    reset(outlet);
}

void outlet_lose(Outlet *outlet, const char *cause) {
    if (outlet->state != OUTLET_OPENING) {
        log_warning(outlet->context->log,
                    "channel %s of the pipe %s: %s; it will resume from its committed token",
                    outlet->name, outlet->order.pipe, cause);
        /* An open may succeed each time although no append does. */
        outlet->due_time = clock_steady() + call_backoff(++outlet->losses);
    }
    outlet_end(outlet, CLAIM_LOST, cause);
}

/* A reopen discards what is not committed, so doing it at once might never let anything commit. */
static void settle(Outlet *outlet, const char *cause) {
    memory_replace_string(&outlet->loss, cause);
    outlet->state = OUTLET_SETTLING;
    outlet->settle_by = clock_steady() + SETTLING_PATIENCE;
}

int64_t outlet_review(Outlet *outlet) {
    if (outlet->state != OUTLET_IDLE &&
        !remote_book_is_current(outlet->context->book, outlet_held(outlet)))
        reset(outlet);
    int64_t now = clock_steady();
    if (outlet->state == OUTLET_SETTLING && outlet_awaits_commit(outlet) && now < outlet->settle_by)
        return outlet->settle_by;
    if (outlet->state == OUTLET_SETTLING)
        outlet_lose(outlet, outlet->loss);
    if (outlet->state != OUTLET_FLOWING || !outlet_awaits_commit(outlet))
        return INT64_MAX;
    int64_t patience = STALL_PATIENCE << outlet->stalls;
    if (now < outlet->moved_at + patience)
        return outlet->moved_at + patience;
    Error cause;
    error_format(&cause, ERROR_RETRY,
                 "rows up to offset %" PRId64 " were acknowledged, but its token has not moved "
                 "for %" PRId64 " seconds",
                 outlet->acknowledged_next - 1, patience / SECOND);
    outlet->stalls += outlet->stalls < MOST_STALL_DOUBLINGS;
    outlet_lose(outlet, cause.message);
    return INT64_MAX;
}

int64_t outlet_send_time(const Outlet *outlet) {
    bool has_rows = outlet->state == OUTLET_FLOWING && outlet->unsent &&
                    (outlet->uncommitted_bytes < MOST_UNCOMMITTED || !outlet_awaits_commit(outlet));
    bool is_wanted = has_rows || outlet->state == OUTLET_OPENING;
    return is_wanted && !outlet->call.is_in_flight ? outlet->due_time : INT64_MAX;
}

static void write_path(Outlet *outlet, const char *start, const char *end) {
    Arena arena = {0};
    Buffer *path = &outlet->path;
    buffer_truncate(path, 0);
    buffer_append_string(path, start);
    ingest_host_write_pipe(&outlet->context->host, outlet->order.pipe, path);
    buffer_append_string(path, "/channels/");
    http_escape(path, outlet->name);
    buffer_printf(path, "%s?requestId=%s", end, call_new_request_id(&arena));
    arena_free(&arena);
}

static int64_t usual_timeout(const Outlet *outlet) {
    return account_target(outlet->context->host.account)->timeout;
}

static Call prepare_open(Outlet *outlet) {
    const ChannelClaim *claim = &outlet->order.claim;
    write_path(outlet, "/v2/streaming/", "");
    buffer_truncate(&outlet->body, 0);
    if (claim->moves)
        buffer_printf(&outlet->body, "{\"offset_token\":\"%" PRId64 "\"}", claim->move_to - 1);
    else
        buffer_append_string(&outlet->body, "{}");
    return (Call){.method = "PUT", .timeout = usual_timeout(outlet)};
}

static void take_portion(Outlet *outlet) {
    Portion *portion = &outlet->portion;
    for (;;) {
        *portion = portion_take(outlet->unsent, outlet->portion_size);
        portion_compress(outlet->unsent, portion, outlet->context->compressor, &outlet->body);
        if (outlet->body.size <= LARGEST_APPEND || portion->row_count == 1)
            break;
        outlet->portion_size = portion->size / 2;
    }
    write_path(outlet, "/v2/streaming/data/", "/rows");
    buffer_printf(&outlet->path,
                  "&startOffsetToken=%" PRId64 "&endOffsetToken=%" PRId64 "&continuationToken=",
                  portion->first_offset, portion->end_offset);
    http_escape(&outlet->path, outlet->continuation);
    outlet->may_have_arrived = false;
    if (outlet->sent_next <= portion->end_offset)
        outlet->sent_next = portion->end_offset + 1;
}

static Call prepare_append(Outlet *outlet) {
    if (outlet->portion.row_count == 0)
        take_portion(outlet);
    return (Call){.method = "POST",
                  .content_type = "application/x-ndjson",
                  .content_encoding = "zstd",
                  .timeout = 2 * usual_timeout(outlet)};
}

bool outlet_send(Outlet *outlet, Error *error) {
    Call call = outlet->state == OUTLET_OPENING ? prepare_open(outlet) : prepare_append(outlet);
    call.url = buffer_string(&outlet->path);
    call.body = buffer_text(&outlet->body);
    int64_t spacing = (int64_t)outlet->portion.size * SECOND / BYTES_A_SECOND;
    outlet->due_time = clock_steady() + (spacing > REQUEST_SPACING ? spacing : REQUEST_SPACING);
    outlet->call_epoch = outlet_held(outlet)->epoch;
    return ingest_host_start(&outlet->context->host, &outlet->call, call, error);
}

static void back_off(Outlet *outlet, const char *cause) {
    int64_t now = clock_steady();
    if (outlet->failures++ == 0)
        outlet->failing_since = now;
    int64_t due_time = now + call_backoff(outlet->failures);
    if (due_time > outlet->due_time)
        outlet->due_time = due_time;
    if (outlet->failures <= QUIET_FAILURES)
        return;
    Arena arena = {0};
    const char *trouble = describe(outlet, cause, &arena);
    remote_book_set_trouble(outlet->context->book, outlet_held(outlet), trouble);
    if (outlet->failures == QUIET_FAILURES + 1)
        log_warning(outlet->context->log, "%s; trying again", trouble);
    arena_free(&arena);
}

static void follow_open(Outlet *outlet, Verdict verdict, const Error *cause) {
    int status = outlet->call.reply.status;
    bool is_shut_out = (status == 401 || status == 403) && outlet->failures > QUIET_FAILURES;
    if (verdict == VERDICT_DONE)
        outlet_take_open_reply(outlet);
    else if (verdict == VERDICT_OPERATOR || is_shut_out)
        outlet_lose(outlet, cause->message);
    else
        back_off(outlet, cause->message);
}

static void acknowledge(Outlet *outlet) {
    const Portion *portion = &outlet->portion;
    int64_t now = clock_steady();
    for (bool is_last = false; !is_last;) {
        Parcel *parcel = outlet->unsent;
        is_last = parcel == portion->last;
        parcel->acknowledged = is_last ? portion->last_rows : parcel->row_count;
        if (!parcel->acknowledged_at)
            parcel->acknowledged_at = now;
        if (parcel->acknowledged < parcel->row_count)
            break;
        outlet->uncommitted_bytes += parcel->size;
        outbox_lighten(outlet->context->outbox, parcel);
        outlet->unsent = parcel->next;
    }
    while (outlet->unsent && outlet->unsent->row_count == 0)
        outlet->unsent = outlet->unsent->next;
    if (!outlet_awaits_commit(outlet))
        outlet->moved_at = now;
    outlet->acknowledged_next = portion->end_offset + 1;
    outlet->losses = 0;
    outlet->portion = (Portion){0};
    if (outlet->portion_size < LARGEST_PORTION)
        outlet->portion_size += outlet->portion_size / PORTION_GROWTH_DIVISOR + 1;
    /* A status may have overtaken this reply. */
    outlet_retire_committed(outlet);
}

static void take_append_reply(Outlet *outlet) {
    Arena arena = {0};
    const char *continuation =
        reply_string(reply_json(&outlet->call.reply), "next_continuation_token", &arena);
    if (continuation) {
        memory_replace_string(&outlet->continuation, continuation);
        if (outlet->failures)
            remote_book_set_trouble(outlet->context->book, outlet_held(outlet), NULL);
        outlet->failures = 0;
        acknowledge(outlet);
    } else {
        settle(outlet, "the reply to an append has no continuation token");
    }
    arena_free(&arena);
}

static void split(Outlet *outlet, const Error *cause) {
    const Portion *portion = &outlet->portion;
    if (portion->row_count == 1)
        outbox_note_oversize(outlet->context->outbox, outlet_held(outlet), portion->first_offset);
    if (portion->row_count == 1 || outlet->may_have_arrived)
        settle(outlet, cause->message);
    else
        outlet->portion_size = portion->size / 2;
    outlet->portion = (Portion){0};
}

static void follow_append(Outlet *outlet, Verdict verdict, const Error *cause) {
    int status = outlet->call.reply.status;
    switch (verdict) {
    case VERDICT_DONE:
        take_append_reply(outlet);
        break;
    case VERDICT_RETRY:
        outlet->may_have_arrived |= status != 401 && status != 403 && status != 429;
        back_off(outlet, cause->message);
        if (clock_steady() - outlet->failing_since > RETRY_PATIENCE)
            outlet_lose(outlet, cause->message);
        break;
    case VERDICT_DOUBT:
        settle(outlet, cause->message);
        break;
    case VERDICT_SPLIT:
        split(outlet, cause);
        break;
    case VERDICT_STALE:
        if (outlet->may_have_arrived)
            settle(outlet, "an append that failed may have arrived after all");
        else
            outlet_end(outlet, CLAIM_FENCED, "another writer has opened it");
        break;
    case VERDICT_REOPEN:
    case VERDICT_OPERATOR:
        outlet_lose(outlet, cause->message);
        break;
    }
}

void outlet_take_outcome(Outlet *outlet, const HttpOutcome *outcome) {
    Error cause;
    Verdict verdict = ingest_host_judge(&outlet->context->host, &outlet->call, outcome, &cause);
    outlet->may_have_arrived |= outcome->was_repeated;
    bool is_current = outlet->call_epoch == outlet_held(outlet)->epoch;
    if (is_current && outlet->state == OUTLET_OPENING)
        follow_open(outlet, verdict, &cause);
    else if (is_current && outlet->state == OUTLET_FLOWING)
        follow_append(outlet, verdict, &cause);
    if (outlet->portion.row_count == 0)
        buffer_free(&outlet->body);
}
