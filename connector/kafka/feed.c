#include "connector/kafka/feed.h"

#include "base/clock.h"
#include "connector/formats/metadata.h"
#include "connector/kafka/letter.h"

#include <inttypes.h>

#define ERROR_DELAY (500 * MILLISECOND)

/* How long a catch-up waits for a dead letter that is refused, and for one that gets no answer. */
#define REFUSED_LETTER_PATIENCE (3 * SECOND)
#define LETTER_PATIENCE (30 * SECOND)

/* Where Snowflake's connector treats a table otherwise than Penstock does. */
static void follow_connector(const Config *config, Feed *feed) {
    Channel *channel = &feed->channel;
    channel->name_prefix = config_channel_prefix(config, &feed->names);
    if (config->autocreate == AUTOCREATE_NOTHING)
        channel->if_missing = MISSING_REFUSE;
    else if (config->connector == CONNECTOR_V3 && !feed->settings.schematized &&
             !channel->rules.keys)
        channel->if_missing = MISSING_CREATE_FIXED;
}

Feed *feed_new(const FeedContext *context, const char *topic, int32_t partition) {
    const Config *config = context->config;
    Feed *feed = memory_zeroed(sizeof *feed);
    feed->settings = config_topic_settings(config, topic);
    feed->format = formats_topic(context->formats, topic);
    feed->channel = (Channel){
        .table_name = config_table_name(config, topic, &feed->names),
        .topic = arena_copy_string(&feed->names, topic),
        .partition = partition,
        .rules = topic_format_rules(feed->format),
    };
    feed->channel.rules.largest_record = context->largest_record;
    follow_connector(config, feed);
    if (feed->settings.dead_letters.topic)
        feed->channel.rules.courier = dead_letter_topics_courier(context->letters);
    feed->bounds.end = NO_OFFSET;
    feed->goal = NO_OFFSET;
    feed->awaiting.offset = NO_OFFSET;
    feed->committed = NO_OFFSET;
    feed->tenure = (Tenure){.stage = context->desk ? TENURE_FOREIGN : TENURE_OWNED,
                            .seen.witness.offset = NO_OFFSET};
    return feed;
}

static void report(FeedContext *context, const Feed *feed, ChannelActivity activity) {
    if (context->desk)
        tenure_report(context, feed, activity);
    else if (feed->channel.token.table_id)
        context->sink->report(context->sink, &feed->channel.token, activity);
}

void feed_free(FeedContext *context, Feed *feed) {
    report(context, feed, (ChannelActivity){.end_offset = NO_OFFSET});
    channel_free(&feed->channel);
    arena_free(&feed->names);
    free(feed->wait_cause);
    free(feed->stop_cause);
    free(feed->tenure.last_error);
    free(feed);
}

bool feed_set_wait_cause(Feed *feed, const char *cause) {
    return (cause || !feed->is_parked) && memory_replace_string(&feed->wait_cause, cause);
}

static void assign(FeedContext *context, const Feed *feed, int64_t offset) {
    assignment_add(&context->assignment, feed->channel.topic, feed->channel.partition, offset);
}

static void unassign(FeedContext *context, const Feed *feed) {
    assignment_remove(&context->assignment, feed->channel.topic, feed->channel.partition);
}

static void change_state(FeedContext *context, Feed *feed, FeedState state) {
    if (feed->state == FEED_READING && !feed->is_parked)
        unassign(context, feed);
    if (state != FEED_STOPPED)
        memory_replace_string(&feed->stop_cause, NULL);
    feed->state = state;
    feed->is_parked = false;
    feed->awaiting.offset = NO_OFFSET;
    feed->newest.offset = NO_OFFSET;
    feed->at_hand = NULL;
}

void feed_close(FeedContext *context, Feed *feed, int64_t delay) {
    change_state(context, feed, FEED_CLOSED);
    feed->closed_at = clock_steady() + delay;
}

bool feed_stop(FeedContext *context, Feed *feed, const char *cause, Error *error) {
    if (!context->sink->stop(context->sink, &feed->channel.token, cause, error))
        return false;
    feed->tenure.is_suspect = true;
    feed_follow_sink(context, feed);
    return true;
}

void feed_plan_start(const Config *config, Feed *feed, const SurveyedPartition *seen) {
    Channel *channel = &feed->channel;
    channel->later_start = seen->bounds.first;
    channel->first_start = seen->bounds.first;
    if (seen->group_offset != NO_OFFSET)
        channel->first_start = seen->group_offset;
    else if (config->start_from.kind == START_FROM_LATEST && !feed->is_new)
        channel->first_start = seen->bounds.end;
}

static void note_unverified(const FeedContext *context, const Feed *feed) {
    if (feed->channel.token.witness.offset == NO_OFFSET)
        return;
    log_warning(&context->config->log,
                "topic %s, partition %" PRId32 ": the last record loaded (offset %" PRId64
                ") is no longer in Kafka, so the topic's identity is unverified; going on",
                feed->channel.topic, feed->channel.partition, feed->channel.token.witness.offset);
}

bool feed_start(FeedContext *context, Feed *feed, const SurveyedPartition *seen, Error *error) {
    Channel *channel = &feed->channel;
    channel->token.end_offset = seen->bounds.end;
    feed->committed = channel->token.next;
    feed->latest = channel->token.witness;
    int64_t offset = seen->bounds.first;
    Error mismatch;
    bool matches = resume_from(&channel->token, seen->bounds, &offset, &mismatch);
    assign(context, feed, offset);
    change_state(context, feed, FEED_READING);
    if (!matches)
        return feed_stop(context, feed, mismatch.message, error);
    feed->start_offset = offset;
    feed->awaits_witness = offset < channel->token.next;
    if (!feed->awaits_witness)
        note_unverified(context, feed);
    return true;
}

void feed_end_run(Feed *feed) {
    if (!feed->at_hand)
        return;
    Record record = feed_record_of(feed->at_hand);
    feed->newest = record_witness(&record);
    feed->at_hand = NULL;
}

void feed_check_again(FeedContext *context, Feed *feed) {
    if (feed->state != FEED_READING || feed->is_parked)
        return;
    if (feed->awaiting.offset == NO_OFFSET && feed->newest.offset >= feed->bounds.first)
        feed->awaiting = feed->newest;
    int64_t offset = feed->awaits_witness ? feed->start_offset : feed->channel.token.next;
    if (feed->awaiting.offset != NO_OFFSET)
        offset = feed->awaiting.offset;
    unassign(context, feed);
    assign(context, feed, offset);
}

/* The log goes on at `next` without the witness. The feed may be closed or stopped afterwards. */
static bool miss_witness(FeedContext *context, Feed *feed, int64_t next, Error *error) {
    const Token *token = &feed->channel.token;
    feed->awaits_witness = false;
    if (token->witness.offset == NO_OFFSET)
        return true;
    /* A new leader may not show all of the log yet. */
    if (next <= token->witness.offset) {
        feed_close(context, feed, ERROR_DELAY);
        return true;
    }
    if (feed->policy_state != POLICY_ANSWERED) {
        feed->policy_state = POLICY_WANTED;
        feed_close(context, feed, 0);
        return true;
    }
    feed->policy_state = POLICY_UNASKED;
    if (feed->policy != CLEANUP_DELETE) {
        note_unverified(context, feed);
        return true;
    }
    Error mismatch;
    resume_explain_missing_witness(token, &mismatch);
    return feed_stop(context, feed, mismatch.message, error);
}

Record feed_record_of(const rd_kafka_message_t *message) {
    rd_kafka_timestamp_type_t time_type;
    int64_t time = rd_kafka_message_timestamp(message, &time_type);
    return (Record){
        .origin = {.offset = message->offset,
                   .time = time,
                   .is_log_append_time = time_type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME},
        .key = {message->key, message->key_len},
        .value = {message->payload, message->len},
    };
}

/* The record borrows the context's scratch. */
static void add_metadata(FeedContext *context, const Feed *feed, const rd_kafka_message_t *message,
                         Record *record) {
    record->origin.omitted = metadata_omitted(context->config);
    rd_kafka_headers_t *headers;
    if (rd_kafka_message_headers(message, &headers) || rd_kafka_header_cnt(headers) == 0)
        return;
    Buffer *out = &context->headers;
    buffer_truncate(out, 0);
    buffer_append_char(out, '{');
    const char *name;
    const void *value;
    size_t size;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        metadata_write_header(context->config, text_of(name), (Text){value, size}, out);
    buffer_append_char(out, '}');
    size_t json_size = out->size;
    if (feed->channel.rules.courier) {
        letter_pack_headers(headers, out);
        record->raw_headers = text_from(buffer_text(out), json_size);
    }
    record->origin.headers = (Text){out->data, json_size};
}

static void note_registry_wait(const FeedContext *context, Feed *feed, const Error *cause) {
    /* The cause changes with each attempt's timings, so only some of its changes are news. */
    enum { STEADY_BYTES = 120 };
    bool is_news =
        !feed->wait_cause || strncmp(feed->wait_cause, cause->message, STEADY_BYTES) != 0;
    if (feed_set_wait_cause(feed, cause->message) && is_news) {
        log_warning(&context->config->log, "topic %s, partition %" PRId32 ": %s",
                    feed->channel.topic, feed->channel.partition, cause->message);
    }
}

static void park(FeedContext *context, Feed *feed, const Record *record) {
    feed->is_parked = true;
    feed->awaited = context->preparation.awaited;
    feed->awaiting = record_witness(record);
    note_registry_wait(context, feed, &context->preparation.error);
    unassign(context, feed);
}

void feed_follow_registry(FeedContext *context, Feed *feed) {
    Error cause;
    if (!feed->is_parked)
        return;
    if (!awaited_schema_is_settled(&feed->awaited, &cause)) {
        note_registry_wait(context, feed, &cause);
        return;
    }
    feed->is_parked = false;
    feed_set_wait_cause(feed, NULL);
    assign(context, feed, feed->awaiting.offset);
}

/* The log may have changed during the wait. If so, opening the channel again finds out how. */
static bool reads_on(FeedContext *context, Feed *feed, const Record *record) {
    Witness found = record_witness(record);
    bool is_same = memcmp(&found, &feed->awaiting, sizeof found) == 0;
    feed->awaiting.offset = NO_OFFSET;
    if (!is_same)
        feed_close(context, feed, 0);
    return is_same;
}

static void accept_record(FeedContext *context, Feed *feed, const rd_kafka_message_t *message,
                          Record *record) {
    if (!record->value.data && feed->settings.tombstones == TOMBSTONES_IGNORE)
        record->kind = RECORD_IGNORED;
    if (record->kind == RECORD_DATA) {
        add_metadata(context, feed, message, record);
        if (!topic_format_prepare(feed->format, record, &context->preparation)) {
            park(context, feed, record);
            return;
        }
    }
    channels_accept(context->channels, &feed->channel, record);
}

static bool take_end(FeedContext *context, Feed *feed, int64_t end, Error *error) {
    if (feed->awaiting.offset != NO_OFFSET)
        feed_close(context, feed, 0);
    else if (feed->awaits_witness && !miss_witness(context, feed, end, error))
        return false;
    if (feed->state != FEED_READING)
        return true;
    feed_set_wait_cause(feed, NULL);
    feed->error_count = 0;
    channels_pass(context->channels, &feed->channel, end);
    return true;
}

static void take_error(FeedContext *context, Feed *feed, const rd_kafka_message_t *message) {
    /* Opening it again shows whether this was retention, a new topic, or nothing. */
    const char *cause = rd_kafka_message_errstr(message);
    if (feed_set_wait_cause(feed, cause)) {
        log_warning(&context->config->log, "topic %s, partition %" PRId32 ": %s",
                    feed->channel.topic, feed->channel.partition, cause);
    }
    feed->error_count++;
    feed_close(context, feed, ERROR_DELAY);
}

bool feed_take(FeedContext *context, Feed *feed, const rd_kafka_message_t *message, Error *error) {
    if (feed->state != FEED_READING || feed->is_parked)
        return true;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return take_end(context, feed, message->offset, error);
    if (message->err) {
        take_error(context, feed, message);
        return true;
    }
    if (feed->wait_cause)
        feed_set_wait_cause(feed, NULL);
    Token *token = &feed->channel.token;
    Record record = feed_record_of(message);
    if (feed->awaiting.offset != NO_OFFSET && !reads_on(context, feed, &record))
        return true;
    if (feed->awaits_witness && message->offset >= token->witness.offset) {
        feed->awaits_witness = false;
        Error mismatch;
        if (message->offset == token->witness.offset &&
            !resume_check_witness(token, token->witness, record_witness(&record), &mismatch))
            return feed_stop(context, feed, mismatch.message, error);
        if (message->offset > token->witness.offset &&
            !miss_witness(context, feed, message->offset, error))
            return false;
        if (feed->state != FEED_READING)
            return true;
        /* A token that was chosen, not earned, takes the record before it as its witness. */
        if (token->witness.offset == NO_OFFSET && message->offset == token->next - 1)
            record.kind = RECORD_IGNORED;
    }
    feed->at_hand = message;
    if (message->offset < token->next && record.kind != RECORD_IGNORED)
        return true;
    if (token->anchor.offset == NO_OFFSET)
        token->anchor = record_witness(&record);
    feed->error_count = 0;
    accept_record(context, feed, message, &record);
    return true;
}

static void enter_stopped(FeedContext *context, Feed *feed, const Token *token) {
    change_state(context, feed, FEED_STOPPED);
    if (!memory_replace_string(&feed->stop_cause, token->stop_cause))
        return;
    log_error(
        &context->config->log, "stopped %s%s", token->stop_cause,
        token->stop_offset == NO_OFFSET
            ? ""
            : ". All before it is committed. Fix the table and run `penstock offsets resume`, "
              "or make it a dead letter with `penstock offsets skip`");
}

static void follow_letters(FeedContext *context, Feed *feed) {
    const Channel *channel = &feed->channel;
    Arena arena = {0};
    Token stored;
    /* Even a claim that is fenced learns where the token is. */
    ClaimState state = context->sink->committed(context->sink, channel->table_name, &channel->token,
                                                &stored, &arena);
    bool is_stored = state != CLAIM_FENCED || stored.epoch != channel->token.epoch;
    int64_t committed = is_stored ? stored.next : INT64_MAX;
    /* While a remote sink opens the channel again, it does not know. */
    if (state == CLAIM_LOST && stored.epoch == channel->token.epoch)
        committed = 0;
    LetterWait wait =
        dead_letter_topics_follow(context->letters, &channel->token, committed, &arena);
    feed->awaits_letter = wait.is_waiting && feed->state == FEED_CLOSED;
    feed->letter_is_stuck =
        feed->awaits_letter && wait.trouble &&
        wait.waited > (wait.is_refused ? REFUSED_LETTER_PATIENCE : LETTER_PATIENCE);
    if (feed->awaits_letter && wait.trouble && feed_set_wait_cause(feed, wait.trouble)) {
        log_warning(&context->config->log, "topic %s, partition %" PRId32 " waits: %s",
                    channel->topic, channel->partition, wait.trouble);
    }
    arena_free(&arena);
}

void feed_follow_sink(FeedContext *context, Feed *feed) {
    Channel *channel = &feed->channel;
    if (feed->tenure.stage == TENURE_FOREIGN)
        return;
    if (feed->state != FEED_CLOSED) {
        Arena arena = {0};
        Token token;
        ClaimState state = context->sink->committed(context->sink, channel->table_name,
                                                    &channel->token, &token, &arena);
        int64_t delay = context->desk ? tenure_follow_sink(context, feed, state, &token) : 0;
        if (state == CLAIM_FENCED || state == CLAIM_LOST) {
            feed_close(context, feed, delay);
            feed->committed = NO_OFFSET;
        } else {
            feed->committed = token.next;
            feed->latest = token.witness;
            feed->rows = token.rows_inserted;
            feed->dead_letters = token.dead_letters;
            feed->committed_at = token.committed_at;
        }
        if (state == CLAIM_STOPPED)
            enter_stopped(context, feed, &token);
        arena_free(&arena);
    }
    if (channel->rules.courier && channel->token.table_id)
        follow_letters(context, feed);
    if (feed->state == FEED_READING && channel->token.next > feed->bounds.end)
        feed->bounds.end = channel->token.next;
    channel->token.end_offset = feed->bounds.end;
    report(context, feed, (ChannelActivity){true, feed->bounds.end, feed->wait_cause});
}

bool feed_may_open(const Feed *feed) {
    TenureStage stage = feed->tenure.stage;
    return feed->state == FEED_CLOSED && !feed->awaits_letter &&
           feed->policy_state != POLICY_WANTED && (stage == TENURE_OWNED || stage == TENURE_OPENED);
}

const char *feed_obstacle(const Feed *feed) {
    if (feed->state == FEED_STOPPED)
        return feed->stop_cause;
    if ((feed->error_count >= FAILURES_THAT_END_A_CATCH_UP || feed->letter_is_stuck) &&
        feed->wait_cause)
        return feed->wait_cause;
    if (feed->is_missing)
        return "a partition was deleted while it was read";
    return feed->channel.is_pending ? NULL : feed->channel.refusal;
}

bool feed_reaches_goal(const Feed *feed, int64_t next) {
    return feed->state == FEED_READING && !feed->awaits_witness && feed->goal != NO_OFFSET &&
           next >= feed->goal;
}
