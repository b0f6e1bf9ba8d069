#include "channels/channels.h"

#include "base/clock.h"

/*
 * Records behind one that changes the table are decoded under the commit lock, into columns whose
 * number is not known yet. Keeping them few bounds both the wait and the memory.
 */
enum { MAX_UNDECODED_RECORDS = 4096 };

#define PAUSE_POLL (50 * MILLISECOND)

struct Channels {
    Sink *sink;
    FlushPolicy policy;

    /* The buffer. Channels into one table share a batch, so many small ones still fill vectors. */
    uint64_t buffer_number;
    LIST(Batch *) batches;
    size_t records;
    size_t undecoded_records;
    size_t bytes;
    bool has_best_batch;
    int64_t due_time;
};

static void start_buffer(Channels *channels) {
    channels->buffer_number++;
    channels->batches.count = 0;
    channels->records = 0;
    channels->undecoded_records = 0;
    channels->bytes = 0;
    channels->has_best_batch = false;
    channels->due_time = INT64_MAX;
}

Channels *channels_new(Sink *sink, FlushPolicy policy) {
    Channels *channels = memory_zeroed(sizeof *channels);
    channels->sink = sink;
    channels->policy = policy;
    start_buffer(channels);
    return channels;
}

void channels_free(Channels *channels) {
    for (size_t i = 0; i < channels->batches.count; i++)
        batch_free(channels->batches.items[i]);
    free((void *)channels->batches.items);
    free(channels);
}

void channel_free(Channel *channel) {
    arena_free(&channel->arena);
}

bool channels_open(Channels *channels, Channel *const *list, size_t count, Error *error) {
    Arena arena = {0};
    ChannelClaim *claims = ARENA_ARRAY(&arena, ChannelClaim, count);
    for (size_t i = 0; i < count; i++) {
        claims[i] = (ChannelClaim){.table_name = list[i]->table_name,
                                   .topic = list[i]->topic,
                                   .partition = list[i]->partition,
                                   .schematized = list[i]->rules.schematized,
                                   .has_keys = list[i]->rules.keys != NULL,
                                   .if_missing = list[i]->if_missing,
                                   .name_prefix = list[i]->name_prefix,
                                   .first_start = list[i]->first_start,
                                   .later_start = list[i]->later_start,
                                   .moves = list[i]->moves,
                                   .move_to = list[i]->move_to,
                                   .skips = list[i]->skips,
                                   .skip_offset = list[i]->skip_offset};
    }
    bool ok = channels->sink->open(channels->sink, claims, count, &arena, error);
    for (size_t i = 0; ok && i < count; i++) {
        Channel *channel = list[i];
        Token token = claims[i].is_pending ? token_copy(&channel->token, &arena) : claims[i].token;
        arena_free(&channel->arena);
        channel->token = token_copy(&token, &channel->arena);
        channel->is_pending = claims[i].is_pending;
        channel->refusal = arena_copy_string(&channel->arena, claims[i].refusal);
        channel->buffer_number = 0;
        if (!channel->is_pending && !channel->refusal)
            backlog_open(&channel->backlog, &token, channel->later_start, clock_wall());
    }
    arena_free(&arena);
    return ok;
}

static Batch *batch_for(Channels *channels, int64_t table_id) {
    for (size_t i = 0; i < channels->batches.count; i++) {
        if (channels->batches.items[i]->table_id == table_id)
            return channels->batches.items[i];
    }
    Arena arena = {0};
    TableShape shape = channels->sink->describe(channels->sink, table_id, &arena);
    Batch *batch = batch_new(table_id, &shape);
    arena_free(&arena);
    if (channels->batches.count == 0)
        channels->due_time = clock_steady() + channels->policy.time;
    LIST_PUSH(&channels->batches, batch);
    return batch;
}

/* If the sink's best count will not fit, its half or quarter lets later commits complete it. */
static bool has_best_size(const Channels *channels, const Batch *batch) {
    size_t best = channels->sink->best_row_count;
    size_t rows = batch->decoding.mapper.rows.count;
    bool may_double = 2 * channels->bytes <= channels->policy.bytes;
    return best && (rows >= best || (!may_double && (rows == best / 2 || rows == best / 4)));
}

void channels_accept(Channels *channels, Channel *channel, Record *record) {
    if (channel->buffer_number != channels->buffer_number) {
        channel->token.arrived_at = backlog_start_run(&channel->backlog, channel->token.next,
                                                      record->origin.time, clock_wall());
        Lane lane = {
            .table_name = channel->table_name, .token = channel->token, .rules = channel->rules};
        channel->buffer_number = channels->buffer_number;
        channel->batch = batch_for(channels, channel->token.table_id);
        channel->lane = batch_add_lane(channel->batch, &lane);
    }
    Batch *batch = channel->batch;
    size_t size = batch_size(batch);
    record->lane = channel->lane;
    record->origin.partition = channel->partition;
    batch_add_record(batch, record);
    batch_decode(batch, batch->records.count);
    channel->token.next = record->origin.offset + 1;
    channels->records += record->kind != RECORD_POSITION;
    channel->records_taken += record->kind != RECORD_POSITION;
    channel->bytes_taken += (int64_t)(record->key.size + record->value.size);
    channels->undecoded_records += batch->decoding.is_stalled;
    channels->bytes += batch_size(batch) - size;
    /* Repeated keys would leave upserts short of it, and their scan is better spread over more. */
    channels->has_best_batch |= !channel->rules.keys && has_best_size(channels, batch);
}

void channels_pass(Channels *channels, Channel *channel, int64_t next) {
    Record position = {.kind = RECORD_POSITION, .origin.offset = next - 1};
    if (next > channel->token.next)
        channels_accept(channels, channel, &position);
}

bool channels_are_full(const Channels *channels) {
    return channels->has_best_batch || channels->records >= channels->policy.records ||
           channels->bytes >= channels->policy.bytes ||
           channels->undecoded_records >= MAX_UNDECODED_RECORDS;
}

int64_t channels_due_time(const Channels *channels) {
    return channels_are_full(channels) ? 0 : channels->due_time;
}

/* The buffer then fills, and the usual back-pressure leaves the rest in Kafka. */
static bool wait_out_pause(Channels *channels, int64_t deadline) {
    int64_t now = clock_steady();
    channels->due_time = now + PAUSE_POLL;
    if (deadline > now)
        clock_sleep(deadline - now < PAUSE_POLL ? deadline - now : PAUSE_POLL);
    return false;
}

bool channels_flush(Channels *channels, int64_t deadline) {
    Sink *sink = channels->sink;
    if (channels->batches.count == 0)
        return true;
    if (sink->is_paused && sink->is_paused(sink))
        return wait_out_pause(channels, deadline);
    if (!sink->wait_until_ready(sink, deadline))
        return false;
    sink->append(sink, channels->batches.items, channels->batches.count);
    start_buffer(channels);
    return true;
}

bool channels_drain(Channels *channels, int64_t deadline) {
    Sink *sink = channels->sink;
    return channels_flush(channels, deadline) &&
           (sink->wait_until_committed ? sink->wait_until_committed(sink, deadline)
                                       : sink->wait_until_ready(sink, deadline));
}
