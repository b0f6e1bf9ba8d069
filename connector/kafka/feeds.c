#include "connector/kafka/feeds.h"

#include "base/clock.h"

#define REFUSAL_DELAY (5 * SECOND)

/* A broker that is only starting may hang up too, so that is no verdict at once. */
#define HANG_UP_PATIENCE (4 * SECOND)

/* On a miss, `*at` is where the feed belongs. */
static Feed *search(const Feeds *feeds, const char *topic, int32_t partition, size_t *at) {
    size_t high = feeds->list.count;
    for (*at = 0; *at < high;) {
        size_t middle = *at + (high - *at) / 2;
        const Channel *channel = &feeds->list.items[middle]->channel;
        int order = strcmp(channel->topic, topic);
        if (order == 0)
            order = channel->partition - partition;
        if (order == 0)
            return feeds->list.items[middle];
        if (order < 0)
            *at = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

Feed *feeds_find(const Feeds *feeds, const char *topic, int32_t partition) {
    size_t at;
    return search(feeds, topic, partition, &at);
}

static Feed *find_or_add(Feeds *feeds, const SurveyedPartition *seen) {
    size_t at;
    Feed *feed = search(feeds, seen->topic, seen->partition, &at);
    if (feed)
        return feed;
    const Config *config = feeds->context.config;
    feed = feed_new(&feeds->context, seen->topic, seen->partition);
    feed->is_new = feeds->is_surveyed;
    LIST_PUSH(&feeds->list, feed);
    for (size_t i = feeds->list.count - 1; i > at; i--)
        feeds->list.items[i] = feeds->list.items[i - 1];
    feeds->list.items[at] = feed;
    if (seen->partition == 0)
        log_info(&config->log, "topic %s goes to the table %s", seen->topic,
                 feed->channel.table_name);
    return feed;
}

void feeds_close_all(Feeds *feeds) {
    for (size_t i = 0; i < feeds->list.count; i++) {
        if (feeds->list.items[i]->state == FEED_READING)
            feed_close(&feeds->context, feeds->list.items[i], 0);
    }
}

void feeds_free(Feeds *feeds) {
    for (size_t i = 0; i < feeds->list.count; i++)
        feed_free(&feeds->context, feeds->list.items[i]);
    free((void *)feeds->list.items);
    free(feeds->trouble);
    free(feeds->absence);
    preparation_free(&feeds->context.preparation);
    buffer_free(&feeds->context.headers);
}

static void note_trouble(Feeds *feeds, const Survey *survey) {
    const Log *log = &feeds->context.config->log;
    const char *cause = survey->failure.kind == ERROR_NONE ? NULL : survey->failure.message;
    /* At the start a verdict is the caller's to report, and a slow one may outlast one survey. */
    bool stays_silent = survey->contact == CONTACT_NONE && feeds->trouble;
    bool is_news = cause && (!feeds->is_trouble_logged || survey->contact > feeds->contact) &&
                   (feeds->is_surveyed || stays_silent || feeds->only_hangs_up);
    if (is_news)
        log_warning(log, "%s; waiting for it", cause);
    else if (!cause && feeds->is_trouble_logged)
        log_info(log, "Kafka answers again");
    feeds->is_trouble_logged = cause && (is_news || feeds->is_trouble_logged);
    if (survey->contact != feeds->contact)
        feeds->contact_since = survey->started_at;
    feeds->contact = survey->contact;
    feeds->only_hangs_up = !feeds->is_surveyed && feeds->contact == CONTACT_HUNG_UP &&
                           clock_steady() - feeds->contact_since > HANG_UP_PATIENCE;
    for (size_t i = 0; (cause || feeds->trouble) && i < feeds->list.count; i++)
        feed_set_wait_cause(feeds->list.items[i], cause);
    memory_replace_string(&feeds->trouble, cause);
}

static void note_absences(Feeds *feeds, const Survey *survey) {
    Buffer causes = {0};
    for (size_t i = 0; i < survey->absent_topics.count; i++)
        buffer_printf(&causes, "%s%s", i ? "; " : "", survey->absent_topics.items[i].cause);
    if (causes.size == 0 && survey->partitions.count == 0)
        buffer_append_string(&causes, "no topic matches topics.regex");
    if (causes.size && (!feeds->absence || !text_is(buffer_text(&causes), feeds->absence)))
        log_warning(&feeds->context.config->log, "%s; watching for it", causes.data);
    free(feeds->absence);
    feeds->absence = causes.data;
}

typedef struct {
    LIST(Channel *) channels;
    LIST(const SurveyedPartition *) seen;
} Due;

static void follow(Feeds *feeds, Feed *feed, const SurveyedPartition *seen, const Survey *survey,
                   Due *due) {
    if (!seen) {
        feed_set_wait_cause(feed, "the partition is not in Kafka");
        if (feed->state == FEED_READING)
            feed_close(&feeds->context, feed, 0);
        return;
    }
    if (seen->fault) {
        feed_set_wait_cause(feed, seen->fault);
        return;
    }
    /* A log never shrinks, unless it is a new one. */
    if (feed->state == FEED_READING && seen->bounds.end < feed->surveyed_end)
        feed_close(&feeds->context, feed, 0);
    if (feed->state == FEED_READING)
        feed_set_wait_cause(feed, NULL);
    feed->bounds = seen->bounds;
    feed->surveyed_end = seen->bounds.end;
    if (feed->goal == NO_OFFSET)
        feed->goal = seen->bounds.end;
    tenure_note_mark(feed, seen->mark);
    if (feed_may_open(feed) && survey->started_at > feed->closed_at) {
        LIST_PUSH(&due->channels, &feed->channel);
        LIST_PUSH(&due->seen, seen);
    }
}

static bool advance_due(Feeds *feeds, const Due *due, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < due->seen.count; i++) {
        const SurveyedPartition *seen = due->seen.items[i];
        ok = tenure_follow_survey(&feeds->context, feeds_find(feeds, seen->topic, seen->partition),
                                  seen, error);
    }
    return ok;
}

static bool open_due(Feeds *feeds, const Due *due, Error *error) {
    FeedContext *context = &feeds->context;
    for (size_t i = 0; i < due->channels.count; i++) {
        const SurveyedPartition *seen = due->seen.items[i];
        feed_plan_start(context->config, feeds_find(feeds, seen->topic, seen->partition), seen);
        /* The table may be another one now, and the old token must not look busy for ever. */
        const Token *token = &due->channels.items[i]->token;
        if (token->table_id)
            context->sink->report(context->sink, token, (ChannelActivity){.end_offset = NO_OFFSET});
    }
    bool ok = channels_open(context->channels, due->channels.items, due->channels.count, error);
    for (size_t i = 0; ok && i < due->channels.count; i++) {
        const SurveyedPartition *seen = due->seen.items[i];
        Feed *feed = feeds_find(feeds, seen->topic, seen->partition);
        const char *refusal = feed->channel.refusal;
        if (!refusal) {
            ok = feed_start(context, feed, seen, error);
            continue;
        }
        if (feed_set_wait_cause(feed, refusal) && seen->partition == 0)
            log_error(&context->config->log, "topic %s cannot be loaded: %s", seen->topic, refusal);
        feed_close(context, feed, REFUSAL_DELAY);
    }
    return ok;
}

void feeds_note_ends(Feeds *feeds, const Survey *survey) {
    for (size_t i = 0; i < survey->partitions.count; i++) {
        const SurveyedPartition *seen = &survey->partitions.items[i];
        Feed *feed = feeds_find(feeds, seen->topic, seen->partition);
        if (feed && !seen->fault && seen->bounds.end > feed->bounds.end)
            feed->bounds.end = seen->bounds.end;
    }
}

bool feeds_apply_survey(Feeds *feeds, const Survey *survey, Error *error) {
    note_trouble(feeds, survey);
    if (!feeds->is_surveyed && feeds->contact == CONTACT_REFUSED)
        return error_set(error, ERROR_FATAL, "%s", feeds->trouble);
    if (feeds->trouble)
        return true;
    note_absences(feeds, survey);
    for (size_t i = 0; i < survey->partitions.count; i++)
        find_or_add(feeds, &survey->partitions.items[i]);
    feeds->is_surveyed = true;

    /* Both lists have one order, and every surveyed partition has a feed. */
    Due due = {0};
    size_t next = 0;
    for (size_t i = 0; i < feeds->list.count; i++) {
        Feed *feed = feeds->list.items[i];
        const SurveyedPartition *seen =
            next < survey->partitions.count ? &survey->partitions.items[next] : NULL;
        if (seen && (seen->partition != feed->channel.partition ||
                     strcmp(seen->topic, feed->channel.topic) != 0))
            seen = NULL;
        next += seen != NULL;
        feed->is_missing = !seen;
        follow(feeds, feed, seen, survey, &due);
    }
    bool ok = due.channels.count == 0 ||
              (feeds->context.desk ? advance_due : open_due)(feeds, &due, error);
    free((void *)due.channels.items);
    free((void *)due.seen.items);
    return ok;
}
