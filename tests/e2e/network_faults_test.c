/*
 * A broker that hangs, connections that fall silent for good, and a broker or registry whose
 * replies break off. kafka_outage_test.c takes the broker down, and kafka_formats_test.c has the
 * registry down, hanging and failing.
 */
#include "tests/support/fault_run.h"
#include "tests/support/kafka.h"
#include "tests/support/registry.h"
#include "tests/support/relay.h"

enum { PARTITIONS = 2, RECORDS_PER_SEND = 500 };

typedef struct {
    Kafka *kafka;
    Relay *relay;
    const char *topic;
    int sent;
} Scene;

static const char *address_of(Fixture *fixture, const Relay *relay) {
    return fixture_printf(fixture, "127.0.0.1:%d", relay_port(relay));
}

static Scene set_scene(Kafka *kafka, const char *settings) {
    Fixture *fixture = kafka->fixture;
    Scene scene = {kafka, relay_start(kafka->address), kafka_create_topic(kafka, "in", PARTITIONS),
                   0};
    Kafka relayed = {.fixture = fixture, .address = address_of(fixture, scene.relay)};
    kafka_configure(&relayed, scene.topic, settings);
    return scene;
}

static void send_more(Scene *scene) {
    for (int partition = 0; partition < PARTITIONS; partition++) {
        kafka_send_numbers(scene->kafka, scene->topic, partition, scene->sent,
                           scene->sent + RECORDS_PER_SEND);
        scene->sent += RECORDS_PER_SEND;
    }
}

static void assert_each_once(const Scene *scene) {
    Fixture *fixture = scene->kafka->fixture;
    assert_eventually(fixture, "SELECT COUNT(*), COUNT(DISTINCT n), MAX(n) + 1 FROM t",
                      fixture_printf(fixture, "%d|%d|%d", scene->sent, scene->sent, scene->sent));
}

static void assert_waits_for(Fixture *fixture, const char *cause) {
    assert_eventually(fixture,
                      fixture_printf(fixture,
                                     "SELECT DISTINCT state, IFF(error ILIKE '%%%s%%', 'named', "
                                     "error) FROM penstock.monitor.channels",
                                     cause),
                      "WAITING|named");
}

static void a_broker_that_hangs_is_named_and_outlasted(void **state) {
    Scene scene = set_scene(*state, "");
    Fixture *fixture = scene.kafka->fixture;
    send_more(&scene);
    Process *process = kafka_run(scene.kafka);
    assert_each_once(&scene);

    relay_fail(scene.relay, RELAY_FROZEN, NULL);
    send_more(&scene);
    assert_waits_for(fixture, "cannot reach Kafka");
    relay_fail(scene.relay, RELAY_SOUND, NULL);
    assert_each_once(&scene);

    relay_fail(scene.relay, RELAY_FROZEN, NULL);
    send_more(&scene);
    assert_status(process_stop(process), 0);
    process = kafka_run(scene.kafka);
    eventually(strstr(process_log(process), "no broker answers in time"));
    assert_status(process_stop(process), 0);

    relay_fail(scene.relay, RELAY_SOUND, NULL);
    kafka_catch_up(scene.kafka, 0);
    assert_each_once(&scene);
    relay_free(scene.relay);
}

/* The group's offsets show that the scout, which has connections of its own, works too. */
static void assert_caught_up(const Scene *scene, const char *group) {
    assert_each_once(scene);
    eventually(kafka_group_offset(scene->kafka, group, scene->topic, 0) ==
               scene->sent / PARTITIONS);
}

static void outlast_silence(Kafka *kafka, const char *settings, int64_t rounds,
                            int64_t least_wait) {
    Scene scene = set_scene(
        kafka, fixture_printf(kafka->fixture, "name=%sreader\n%s", kafka->prefix, settings));
    const char *group = fixture_printf(kafka->fixture, "%sreader", kafka->prefix);
    send_more(&scene);
    Process *process = kafka_run(kafka);
    assert_caught_up(&scene, group);
    for (int64_t round = 0; round < rounds; round++) {
        relay_forget_connections(scene.relay);
        send_more(&scene);
        clock_sleep(least_wait);
        assert_caught_up(&scene, group);
    }
    assert_status(process_stop(process), 0);
    relay_free(scene.relay);
}

static void connections_that_stay_silent_are_replaced(void **state) {
    outlast_silence(*state, "consumer.override.request.timeout.ms=2000", fault_run_size(1, 10), 0);
}

/* librdkafka gives a fetch a minute, which is all of a test's patience. */
static void silence_is_outlasted_with_the_default_time_outs(void **state) {
    if (!fault_run_is_long())
        skip();
    outlast_silence(*state, "", 1, PATIENCE / 2);
}

static void fetches_that_break_off_lose_and_double_nothing(void **state) {
    Scene scene = set_scene(*state, "");
    send_more(&scene);
    Process *process = kafka_run(scene.kafka);
    assert_each_once(&scene);
    for (int64_t round = 0; round < fault_run_size(2, 100); round++) {
        int drops = relay_drops(scene.relay);
        relay_fail(scene.relay, RELAY_CUTS_LONG_REPLIES, NULL);
        send_more(&scene);
        eventually(relay_drops(scene.relay) > drops);
        relay_fail(scene.relay, RELAY_SOUND, NULL);
        assert_each_once(&scene);
    }

    relay_fail(scene.relay, RELAY_DROPS_REPLIES, NULL);
    send_more(&scene);
    assert_waits_for(scene.kafka->fixture, "cannot reach Kafka");
    assert_status(process_stop(process), 0);
    relay_fail(scene.relay, RELAY_SOUND, NULL);
    kafka_catch_up(scene.kafka, 0);
    assert_each_once(&scene);
    relay_free(scene.relay);
}

static void a_schema_that_breaks_off_makes_no_record_bad(void **state) {
    Kafka *kafka = *state;
    Fixture *fixture = kafka->fixture;
    TestRegistry *registry = test_registry_start(fixture);
    test_registry_add(
        registry, 1, "AVRO",
        fixture_printf(fixture,
                       "{'type':'record','name':'r','fields':[{'name':'n','type':'int'}]%4000s}",
                       ""));
    Relay *relay = relay_start(test_registry_url(registry));
    const char *topic = kafka_create_topic(kafka, "in", 1);
    for (const char *const *hex = WORDS("02", "04"); *hex; hex++)
        kafka_queue(kafka, (Message){topic, .value = framed_hex(fixture, 1, *hex)});
    kafka_flush(kafka);
    kafka_configure(kafka, topic,
                    fixture_printf(fixture,
                                   "errors.tolerance=all\nvalue.converter=avro\n"
                                   "value.converter.schema.registry.url=http://%s",
                                   address_of(fixture, relay)));
    relay_fail(relay, RELAY_CUTS_LONG_REPLIES, NULL);
    Process *process = kafka_run(kafka);
    static const RelayFault faults[] = {RELAY_CUTS_LONG_REPLIES, RELAY_DROPS_REPLIES,
                                        RELAY_DROPS_REQUESTS};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        relay_fail(relay, faults[i], NULL);
        int drops = relay_drops(relay);
        eventually(relay_drops(relay) > drops + 1);
        assert_waits_for(fixture, "the Schema Registry at http://127.0.0.1");
    }
    relay_fail(relay, RELAY_SOUND, NULL);
    assert_eventually(fixture, "SELECT n FROM t ORDER BY n", "1\n2");
    assert_query(fixture, "SELECT COUNT(*) FROM penstock.monitor.dead_letters", "0");
    assert_status(process_stop(process), 0);
    relay_free(relay);
    test_registry_stop(registry);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KAFKA_TEST(a_broker_that_hangs_is_named_and_outlasted),
        KAFKA_TEST(connections_that_stay_silent_are_replaced),
        KAFKA_TEST(silence_is_outlasted_with_the_default_time_outs),
        KAFKA_TEST(fetches_that_break_off_lose_and_double_nothing),
        KAFKA_TEST(a_schema_that_breaks_off_makes_no_record_bad),
    };
    return RUN_TESTS(tests);
}
