#include "connector/kafka/tenure.h"

#include "base/clock.h"
#include "connector/kafka/feed.h"

#include <inttypes.h>

/* Two groups that write one channel would both be confirmed for ever, so they take long turns. */
#define FIRST_FENCE_DELAY (250 * MILLISECOND)
#define CALM_TIME (15 * SECOND)
enum { MOST_DOUBLINGS = 5 };

void tenure_begin(FeedContext *context, Feed *feed) {
    feed->tenure.stage = TENURE_OWNED;
    feed->tenure.fence_count = 0;
    feed->tenure.has_position = false;
    feed_set_wait_cause(feed, NULL);
    feed_close(context, feed, 0);
}

void tenure_end(FeedContext *context, Feed *feed) {
    Channel *channel = &feed->channel;
    feed_close(context, feed, 0);
    context->sink->release(context->sink, channel->topic, channel->partition);
    if (channel->rules.courier && channel->token.table_id) {
        Arena arena = {0};
        (void)dead_letter_topics_follow(context->letters, &channel->token, INT64_MAX, &arena);
        arena_free(&arena);
    }
    if (channel->moves)
        log_warning(&context->config->log,
                    "topic %s, partition %" PRId32
                    " has left this worker, perhaps before its token was moved; see `penstock "
                    "offsets show` on its next owner",
                    channel->topic, channel->partition);
    channel->moves = channel->skips = channel->is_pending = false;
    channel->refusal = NULL;
    feed->committed = NO_OFFSET;
    feed->error_count = 0;
    feed->awaits_letter = feed->letter_is_stuck = false;
    feed->tenure.is_forgiven = false;
    feed->tenure.stage = TENURE_FOREIGN;
    tenure_report(context, feed, (ChannelActivity){0});
}

void tenure_restart(FeedContext *context, Feed *feed, int64_t delay) {
    if (feed->tenure.stage == TENURE_OPENING)
        context->sink->release(context->sink, feed->channel.topic, feed->channel.partition);
    feed->tenure.stage = TENURE_OWNED;
    feed_close(context, feed, delay);
}

void tenure_note_mark(Feed *feed, Mark mark) {
    Tenure *tenure = &feed->tenure;
    tenure->mark = mark;
    if (mark.state != MARK_BLOCKED && mark.state != MARK_SUSPECT)
        tenure->blocked_since = 0;
    else if (!tenure->blocked_since)
        tenure->blocked_since = clock_steady();
}

/* The end of the log is another for each owner, so the first one's choice is kept in the group. */
static void plan(const Config *config, Feed *feed, const SurveyedPartition *seen) {
    feed_plan_start(config, feed, seen);
    if (config->start_from.kind == START_FROM_LATEST && seen->mark.state != MARK_NONE)
        feed->channel.first_start = seen->mark.next;
    feed->tenure.stage = TENURE_PLANNED;
}

static bool stop_as_suspect(FeedContext *context, Feed *feed, Error *error) {
    const Channel *channel = &feed->channel;
    Error cause;
    error_format(&cause, ERROR_DATA,
                 "topic %s, partition %" PRId32 ": an earlier owner found that the topic has been "
                 "re-created or truncated. To load all that it holds now, run `penstock offsets "
                 "set --topic %s --partition %" PRId32 " --next %" PRId64 "`",
                 channel->topic, channel->partition, channel->topic, channel->partition,
                 feed->bounds.first);
    return feed_stop(context, feed, cause.message, error);
}

static bool start(FeedContext *context, Feed *feed, const SurveyedPartition *seen, Error *error) {
    Tenure *tenure = &feed->tenure;
    Channel *channel = &feed->channel;
    int64_t stored = channel->token.next;
    bool is_behind_log = stored < seen->bounds.first;
    tenure->stage = TENURE_OWNED;
    /* With no token, this is only where the log began before a slow open. */
    if (is_behind_log && stored == channel->first_start && stored == channel->later_start) {
        feed_close(context, feed, 0);
        return true;
    }
    bool is_marked = seen->mark.state != MARK_NONE && seen->mark.stored == stored;
    bool is_suspect = is_marked && seen->mark.state == MARK_SUSPECT && !tenure->is_forgiven;
    /* Retention that has removed only markers and skipped records has lost nothing. */
    tenure->passed = is_marked && is_behind_log ? seen->mark.next : stored;
    tenure->is_suspect = tenure->is_forgiven = false;
    channels_pass(context->channels, channel, tenure->passed);
    if (!feed_start(context, feed, seen, error))
        return false;
    return !is_suspect || feed->state != FEED_READING || stop_as_suspect(context, feed, error);
}

bool tenure_follow_survey(FeedContext *context, Feed *feed, const SurveyedPartition *seen,
                          Error *error) {
    if (feed->tenure.stage == TENURE_OPENED)
        return start(context, feed, seen, error);
    plan(context->config, feed, seen);
    return true;
}

void tenure_note_grant(FeedContext *context, Feed *feed) {
    Tenure *tenure = &feed->tenure;
    Token *token = &feed->channel.token;
    /* The warehouse keeps no witness, but ours still holds if no other writer has moved on. */
    if (!feed->channel.moves && token->witness.offset == NO_OFFSET &&
        token->next <= tenure->seen.next && tenure->seen.witness.offset < token->next)
        token->witness = tenure->seen.witness;
    feed->channel.moves = false;
    tenure->earlier.rows += tenure->seen.rows_inserted;
    tenure->earlier.dead_letters += tenure->seen.dead_letters;
    tenure->earlier.ignored_fields += tenure->seen.ignored_fields;
    tenure->seen = (Token){.next = token->next,
                           .witness = token->witness,
                           .stop_offset = NO_OFFSET,
                           .committed_at = tenure->seen.committed_at};
    tenure->has_position = true;
    tenure->opened_at = clock_steady();
    tenure->stage = TENURE_OPENED;
    feed_set_wait_cause(feed, NULL);
    /* The last owner may have committed records that are newer than our last survey. */
    feed_close(context, feed, 0);
}

static void note_token(Feed *feed, const Token *token) {
    Tenure *tenure = &feed->tenure;
    Token *seen = &tenure->seen;
    seen->next = token->next;
    seen->unstored = token->unstored;
    seen->stop_offset = token->stop_offset;
    seen->rows_inserted = token->rows_inserted;
    seen->dead_letters = token->dead_letters;
    seen->ignored_fields = token->ignored_fields;
    if (token->witness.offset != NO_OFFSET)
        seen->witness = token->witness;
    if (token->committed_at)
        seen->committed_at = token->committed_at;
    if (token->last_error && token->last_error_at != seen->last_error_at) {
        memory_replace_string(&tenure->last_error, token->last_error);
        seen->last_error_at = token->last_error_at;
    }
    feed->channel.skips &= token->next <= feed->channel.skip_offset;
}

static int64_t note_fence(const FeedContext *context, Feed *feed) {
    Tenure *tenure = &feed->tenure;
    if (clock_steady() - tenure->opened_at > CALM_TIME)
        tenure->fence_count = 0;
    bool is_contested = tenure->fence_count == MOST_DOUBLINGS;
    const char *cause =
        is_contested ? "another writer keeps opening its channel; is a group of another `name` "
                       "loading this topic into the same table?"
                     : "another writer has opened its channel, so it is fenced; it is opened again "
                       "only if the group confirms that it is still ours";
    log_write(&context->config->log, is_contested ? LEVEL_WARNING : LEVEL_INFO,
              "topic %s, partition %" PRId32 ": %s", feed->channel.topic, feed->channel.partition,
              cause);
    feed_set_wait_cause(feed, cause);
    int64_t delay = FIRST_FENCE_DELAY << tenure->fence_count;
    tenure->fence_count += !is_contested;
    return delay;
}

int64_t tenure_follow_sink(FeedContext *context, Feed *feed, ClaimState state, const Token *token) {
    /* Of a channel that it has forgotten, a sink only hands back what it was given. */
    if (state == CLAIM_HELD || token->epoch != feed->channel.token.epoch || state == CLAIM_STOPPED)
        note_token(feed, token);
    if (state == CLAIM_LOST) {
        Arena arena = {0};
        feed_set_wait_cause(feed,
                            context->sink->trouble(context->sink, &feed->channel.token, &arena));
        arena_free(&arena);
    }
    return state == CLAIM_FENCED ? note_fence(context, feed) : 0;
}

Mark tenure_opening_mark(const Feed *feed) {
    Mark mark = feed->tenure.mark;
    if (mark.state == MARK_NONE)
        return (Mark){MARK_RUNNING, feed->channel.first_start, feed->channel.first_start};
    if (mark.state == MARK_BLOCKED && !feed_obstacle(feed))
        mark.state = MARK_RUNNING;
    return mark;
}

Mark tenure_current_mark(const Feed *feed) {
    const Tenure *tenure = &feed->tenure;
    if (tenure->stage == TENURE_FOREIGN || feed->is_missing)
        return (Mark){0};
    if (feed->state == FEED_CLOSED || tenure->seen.next < tenure->passed) {
        Mark mark = tenure->mark;
        mark.state = mark.state == MARK_RUNNING && feed_obstacle(feed) ? MARK_BLOCKED : MARK_NONE;
        return mark;
    }
    Mark mark = {MARK_RUNNING, tenure->seen.next, tenure->seen.next - tenure->seen.unstored};
    if (feed_obstacle(feed))
        mark.state = tenure->is_suspect ? MARK_SUSPECT : MARK_BLOCKED;
    return mark;
}

void tenure_report(FeedContext *context, const Feed *feed, ChannelActivity activity) {
    const Tenure *tenure = &feed->tenure;
    const Channel *channel = &feed->channel;
    Arena arena = {0};
    Token token = token_first(0, channel->topic, channel->partition, &arena);
    token.is_dropped = tenure->stage == TENURE_FOREIGN;
    token.name_prefix = channel->name_prefix;
    token.next = tenure->has_position ? tenure->seen.next : 0;
    if (!tenure->has_position && tenure->mark.state != MARK_NONE)
        token.next = tenure->mark.next;
    token.witness = tenure->seen.witness;
    token.stop_cause = feed->stop_cause;
    token.rows_inserted = tenure->earlier.rows + tenure->seen.rows_inserted;
    token.dead_letters = tenure->earlier.dead_letters + tenure->seen.dead_letters;
    token.ignored_fields = tenure->earlier.ignored_fields + tenure->seen.ignored_fields;
    token.committed_at = tenure->seen.committed_at;
    token.last_error = tenure->last_error;
    token.last_error_at = tenure->seen.last_error_at;
    if (!activity.wait_cause && feed->state == FEED_READING)
        activity.wait_cause = context->sink->trouble(context->sink, &channel->token, &arena);
    if (!activity.wait_cause && feed->state == FEED_CLOSED)
        activity.wait_cause = "its channel is being opened";
    desk_put_channel(context->desk, channel->table_name, &token, activity);
    arena_free(&arena);
}
