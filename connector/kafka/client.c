#include "connector/kafka/client.h"

#include "connector/kafka/overrides.h"

#include <stdio.h>

/* librdkafka counts only payloads against its byte limit, and a record costs about this beside. */
enum { BYTES_PER_QUEUED_RECORD = 400 };

typedef struct {
    const char *key;
    const char *value;
} Preset;

static const Preset COMMON[] = {
    /* Half of this is also the least time between two first connections, which a start waits for.
     */
    {"reconnect.backoff.ms", "20"},
    {"reconnect.backoff.max.ms", "2000"},
    {"topic.metadata.refresh.interval.ms", "30000"},
    {"socket.keepalive.enable", "true"},
    {"socket.nagle.disable", "true"},
    {"enable.metrics.push", "false"},
    {0},
};

static const Preset PRODUCER[] = {
    {"acks", "all"},
    {"max.in.flight", "1"},
    {"linger.ms", "2"},
    {"partitioner", "murmur2_random"},
    /* The topic's own limit decides what is too large. */
    {"message.max.bytes", "1000000000"},
    /* Failures come back soon, to be shown; the letters are then sent again. */
    {"retries", "2"},
    {"message.timeout.ms", "30000"},
    {"topic.metadata.propagation.max.ms", "2000"},
    {0},
};

static const Preset CONSUMER[] = {
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "error"},
    {"isolation.level", "read_committed"},
    {"allow.auto.create.topics", "false"},
    /* The end-of-partition event is how a position passes transaction markers. */
    {"enable.partition.eof", "true"},
    {"check.crcs", "true"},
    {"fetch.wait.max.ms", "200"},
    {"fetch.error.backoff.ms", "100"},
    /* Only these lines tell of a fetch that failed and was retried; see events.c. */
    {"debug", "topic"},
    {0},
};

static const Preset MEMBER[] = {
    {"group.protocol", "classic"},
    {"partition.assignment.strategy", "cooperative-sticky"},
    /* A dead worker's partitions wait this long. A false alarm costs only a reopening. */
    {"session.timeout.ms", "10000"},
    {"heartbeat.interval.ms", "1000"},
    /* How soon the group's leader sees new partitions. */
    {"topic.metadata.refresh.interval.ms", "5000"},
    /* Only these lines tell that a rebalance has begun; see member_may_commit. */
    {"debug", "cgrp"},
    {0},
};

const char *kafka_group_name(const Config *config, Arena *arena) {
    /* Kafka Connect's groups are connect-NAME, and their offsets are not ours to move. */
    bool looks_like_connect = text_starts_with(text_of(config->name), "connect-");
    return arena_printf(arena, "%s%s", looks_like_connect ? "penstock-" : "", config->name);
}

DeadLetterTopicList kafka_dead_letter_topics(const Config *config, Arena *arena) {
    DeadLetterTopicList list = {0};
    for (size_t i = 0; i <= config->topic_overrides.count; i++) {
        DeadLetterSettings found = i == 0
                                       ? config->topic_defaults.dead_letters
                                       : config->topic_overrides.items[i - 1].settings.dead_letters;
        for (size_t at = 0; found.topic && at < list.count; at++) {
            if (strcmp(list.items[at].topic, found.topic) == 0)
                found.topic = NULL;
        }
        if (found.topic)
            ARENA_PUSH(arena, &list, found);
    }
    return list;
}

size_t kafka_queue_records(size_t queue_bytes) {
    enum { MOST = 10000000 };
    size_t records = queue_bytes / BYTES_PER_QUEUED_RECORD + 1;
    return records < MOST ? records : MOST;
}

/* A library too old for a setting does without it. */
static void set(rd_kafka_conf_t *conf, const char *key, const char *value) {
    (void)rd_kafka_conf_set(conf, key, value, NULL, 0);
}

static void set_size(rd_kafka_conf_t *conf, const char *key, size_t size, size_t least,
                     size_t most) {
    char text[24];
    if (size < least)
        size = least;
    (void)snprintf(text, sizeof text, "%zu", size < most ? size : most);
    set(conf, key, text);
}

static rd_kafka_conf_t *start_conf(const Config *config, const Preset *presets) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (const Preset *preset = COMMON; preset->key; preset++)
        set(conf, preset->key, preset->value);
    for (const Preset *preset = presets; preset->key; preset++)
        set(conf, preset->key, preset->value);
    set(conf, "bootstrap.servers", config->bootstrap_servers);
    set(conf, "client.id", config->name);
    return conf;
}

static rd_kafka_conf_t *finish_conf(const Config *config, rd_kafka_type_t type,
                                    rd_kafka_conf_t *conf, Error *error) {
    if (overrides_apply(config, type, conf, error))
        return conf;
    rd_kafka_conf_destroy(conf);
    return NULL;
}

static rd_kafka_conf_t *consumer_conf(const Config *config, ConsumerPlan plan, Error *error) {
    rd_kafka_conf_t *conf = start_conf(config, CONSUMER);
    Arena arena = {0};
    set(conf, "group.id", plan.group ? plan.group : kafka_group_name(config, &arena));
    set(conf, "fetch.queue.backoff.ms", "10");
    set_size(conf, "queued.max.messages.kbytes", plan.queue_bytes / KIB, 1, MIB);
    set_size(conf, "queued.min.messages", kafka_queue_records(plan.queue_bytes), 1, SIZE_MAX);
    /* A whole fetch joins the queue however full that is, and may be compressed or tiny records. */
    set_size(conf, "fetch.max.bytes", plan.queue_bytes / 16, MIB, 8 * MIB);
    /* A record far past our own limit must still arrive, to become a dead letter. */
    set(conf, "receive.message.max.bytes", "1000000000");
    /* Destroying a client waits out a commit in flight, and so does a stop while a broker hangs. */
    if (!plan.queue_bytes)
        set(conf, "socket.timeout.ms", "10000");
    arena_free(&arena);
    if (!plan.on_rebalance)
        return finish_conf(config, RD_KAFKA_CONSUMER, conf, error);
    for (const Preset *preset = MEMBER; preset->key; preset++)
        set(conf, preset->key, preset->value);
    rd_kafka_conf_set_rebalance_cb(conf, plan.on_rebalance);
    if (overrides_apply_to_member(config, conf, error))
        return finish_conf(config, RD_KAFKA_CONSUMER, conf, error);
    rd_kafka_conf_destroy(conf);
    return NULL;
}

static rd_kafka_conf_t *producer_conf(const Config *config, Error *error) {
    return finish_conf(config, RD_KAFKA_PRODUCER, start_conf(config, PRODUCER), error);
}

static bool discard(rd_kafka_conf_t *conf) {
    if (conf)
        rd_kafka_conf_destroy(conf);
    return conf != NULL;
}

static bool check_member_overrides(const Config *config, Error *error) {
    rd_kafka_conf_t *conf = start_conf(config, MEMBER);
    bool ok = overrides_apply_to_member(config, conf, error);
    rd_kafka_conf_destroy(conf);
    return ok;
}

bool kafka_check_overrides(const Config *config, Error *error) {
    Arena arena = {0};
    bool produces = kafka_dead_letter_topics(config, &arena).count > 0;
    arena_free(&arena);
    if (!discard(consumer_conf(config, (ConsumerPlan){0}, error)) ||
        (config_is_remote(config) && !check_member_overrides(config, error)) ||
        (produces && !discard(producer_conf(config, error))))
        return false;
    overrides_log_notices(config);
    return true;
}

/* Takes `conf`, which is NULL if it could not be made. */
static rd_kafka_t *new_client(rd_kafka_type_t type, rd_kafka_conf_t *conf, ClientEvents *events,
                              Error *error) {
    if (!conf)
        return NULL;
    client_events_attach(events, conf);
    char cause[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, cause, sizeof cause);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        error_format(error, ERROR_USAGE, "the Kafka settings do not work: %s", cause);
    }
    return client;
}

rd_kafka_t *kafka_consumer_new(const Config *config, ConsumerPlan plan, ClientEvents *events,
                               Error *error) {
    return new_client(RD_KAFKA_CONSUMER, consumer_conf(config, plan, error), events, error);
}

rd_kafka_t *kafka_producer_new(const Config *config, DeliveryReport *on_delivery,
                               ClientEvents *events, Error *error) {
    rd_kafka_conf_t *conf = producer_conf(config, error);
    if (conf)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    return new_client(RD_KAFKA_PRODUCER, conf, events, error);
}

void kafka_producer_destroy(rd_kafka_t *producer) {
    if (!producer)
        return;
    (void)rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(producer, 0);
    rd_kafka_destroy(producer);
}

void kafka_consumer_destroy(rd_kafka_t *consumer) {
    /* With no group left to leave, closing would only wait for a coordinator that may be down. */
    if (consumer)
        rd_kafka_destroy_flags(consumer, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}
