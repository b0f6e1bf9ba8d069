/*
 * The demo's pipeline under steady traffic of every kind at once: 20 minutes in the long run, after
 * which nothing that the process holds may still be growing.
 */
#include "tests/support/fault_run.h"
#include "tests/support/kafka.h"
#include "tests/support/streaming.h"
#include "tests/support/wire.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define BEAT SECOND

enum { BRIEF_BEATS = 4, FULL_BEATS = 1200, BEATS_PER_MINUTE = 60 };
enum { PARTITIONS = 3, ORDERS_PER_BEAT = 300, CLICKS_PER_BEAT = 100, CUSTOMERS = 6 };

typedef enum { MEMORY, DESCRIPTORS, THREADS, STORE_LOG, OWN_LOG, GAUGE_COUNT } Gauge;

/* By how much the last quarter's peak may pass that of the time before. */
static const struct {
    const char *name;
    size_t slack;
} GAUGES[] = {
    [MEMORY] = {"memory (KiB)", 8 * KIB},
    [DESCRIPTORS] = {"descriptors", 8},
    [THREADS] = {"threads", 8},
    [STORE_LOG] = {"write-ahead log (KiB)", KIB},
    [OWN_LOG] = {"log output (bytes a minute)", KIB},
};

typedef struct {
    size_t of[GAUGE_COUNT];
    size_t log_size;
} Reading;

typedef struct {
    Kafka *kafka;
    Process *process;
    Api api;
    ApiChannel clicks;
    const char *topic;
    int64_t orders;
    int64_t large_orders;
    int64_t revenue;
} Traffic;

static void send_orders(Traffic *traffic) {
    Buffer order = {0};
    for (int i = 0; i < ORDERS_PER_BEAT; i++) {
        int64_t id = traffic->orders++;
        int64_t quantity = id % 7 + 1;
        int64_t price = id % 50 + 1;
        traffic->revenue += quantity * price;
        traffic->large_orders += quantity * price >= 100;
        buffer_truncate(&order, 0);
        buffer_printf(&order,
                      "{\"order_id\":%" PRId64 ",\"customer_id\":%d,\"product\":\"p%d\","
                      "\"quantity\":%" PRId64 ",\"price\":%" PRId64 ","
                      "\"ordered_at\":\"2026-01-%02dT12:00:00\","
                      "\"shipping\":{\"method\":\"sea\",\"weight_kg\":2.5}}",
                      id, i % CUSTOMERS + 1, i % 20, quantity, price, i % 28 + 1);
        kafka_queue(traffic->kafka,
                    (Message){traffic->topic, i % PARTITIONS, .value = buffer_text(&order)});
    }
    buffer_free(&order);
    kafka_send(traffic->kafka, traffic->topic, "not JSON");
}

static void append_clicks(Traffic *traffic) {
    Buffer lines = {0};
    for (int n = 0; n < CLICKS_PER_BEAT; n++)
        buffer_printf(&lines, "{\"n\":%d}\n", n);
    assert_reply(api_append_bytes(&traffic->clicks, NULL, buffer_text(&lines)), 200, "");
    buffer_free(&lines);
}

/* All are sent before any is read, so that they overlap each other, the commits and the append. */
static void ask_and_append(Traffic *traffic, int64_t beat) {
    static const char *const reports[] = {"/metrics", "/v1/status", "/v1/graph", "/readyz"};
    Fixture *fixture = traffic->api.fixture;
    ServerAddress server = traffic->api.server;
    int wires[] = {
        wire_connect(server.url),
        wire_post(fixture, server, "/v1/sql", "SELECT * FROM daily_totals"),
        wire_post(fixture, server, "/api/v2/statements",
                  "{\"statement\":\"SELECT * FROM sales_by_product\"}"),
        wire_post(fixture, server, "/v1/session/open?bound=true", ""),
    };
    const char *report = reports[(size_t)beat % COUNT_OF(reports)];
    assert_true(wire_send(wires[0], wire_head(fixture, server, "GET", report, 0)));
    append_clicks(traffic);
    for (size_t i = 0; i < COUNT_OF(wires); i++) {
        assert_contains(wire_receive(fixture, wires[i], "\r\n"), "HTTP/1.1 20");
        close(wires[i]);
    }
}

/* Clients that go before their request is whole, before the reply, and in the middle of it. */
static void come_and_go(Traffic *traffic, int64_t beat) {
    Fixture *fixture = traffic->api.fixture;
    ServerAddress server = traffic->api.server;
    int wire = wire_connect(server.url);
    const char *path = beat % 2 ? "/v1/sql" : api_rows_path(&traffic->clicks, NULL);
    assert_true(wire_send(wire, wire_head(fixture, server, "POST", path, MIB)));
    close(wire);
    if (beat % 10 == 1)
        close(wire_post(fixture, server, "/v1/sql", ENDLESS_QUERY));
    if (beat % 10 == 2) {
        wire = wire_post(fixture, server, "/v1/sql",
                         "SELECT SEQ8() FROM TABLE(GENERATOR(ROWCOUNT => 100000000))");
        assert_contains(wire_receive(fixture, wire, "\r\n"), "HTTP/1.1 200");
        close(wire);
    }
}

static Reading read_gauges(const Traffic *traffic, const Reading *minute_ago) {
    size_t log_size = strlen(process_log(traffic->process));
    struct stat log = {0};
    (void)stat(fixture_path(traffic->api.fixture, "data/tables.duckdb.wal"), &log);
    return (Reading){{[MEMORY] = process_figure(traffic->process, "VmRSS"),
                      [DESCRIPTORS] = process_descriptors(traffic->process),
                      [THREADS] = process_figure(traffic->process, "Threads"),
                      [STORE_LOG] = (size_t)log.st_size / KIB,
                      [OWN_LOG] = log_size - minute_ago->log_size},
                     log_size};
}

static size_t peak(const Reading *readings, int64_t from, int64_t to, Gauge gauge) {
    size_t highest = 0;
    for (int64_t i = from; i < to; i++)
        highest = readings[i].of[gauge] > highest ? readings[i].of[gauge] : highest;
    return highest;
}

static void print_peaks(const Reading *readings, int64_t beats) {
    print_message("minute %2" PRId64, beats / BEATS_PER_MINUTE);
    for (Gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        print_message(", %s %zu", GAUGES[gauge].name,
                      peak(readings, beats - BEATS_PER_MINUTE, beats, gauge));
    print_message("\n");
}

static void assert_level(const Reading *readings, int64_t beats) {
    for (Gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        size_t before = peak(readings, 0, beats * 3 / 4, gauge);
        size_t after = peak(readings, beats * 3 / 4, beats, gauge);
        if (after > before + GAUGES[gauge].slack)
            fail_test("%s is still growing: from %zu to %zu", GAUGES[gauge].name, before, after);
    }
}

static void assert_totals(const Traffic *traffic, int64_t beats) {
    Fixture *fixture = traffic->api.fixture;
    int64_t orders = traffic->orders;
    const struct {
        const char *sql;
        int64_t total;
    } expected[] = {
        {"SELECT COUNT(*) FROM orders", orders},
        {"SELECT SUM(order_id) FROM orders", orders * (orders - 1) / 2},
        {"SELECT SUM(revenue)::INT FROM sales_by_product", traffic->revenue},
        {"SELECT SUM(order_id) FROM shipments", orders * (orders - 1) / 2},
        {"SELECT SUM(orders) FROM daily_totals", traffic->large_orders},
        {"SELECT COUNT(*) FROM clicks", beats * CLICKS_PER_BEAT},
        {"SELECT COUNT(*) FROM penstock.monitor.dead_letters", beats},
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_eventually(fixture, expected[i].sql,
                          fixture_printf(fixture, "%" PRId64, expected[i].total));
}

static void start(Traffic *traffic) {
    Fixture *fixture = traffic->kafka->fixture;
    traffic->topic = kafka_create_topic(traffic->kafka, "in", PARTITIONS);
    kafka_configure(traffic->kafka, NULL,
                    fixture_printf(fixture,
                                   "topics=%s\ntopic2table.map=%s:orders\nerrors.tolerance=all\n"
                                   "memory.limit=160MB\n"
                                   "sql.files=" PENSTOCK_SOURCE "/docker/pipeline.sql",
                                   traffic->topic, traffic->topic));
    traffic->process = kafka_run(traffic->kafka);
    traffic->api = (Api){fixture, server_await(fixture, traffic->process, fixture->data), NULL};
    execute(fixture, "CREATE TABLE clicks (n INT)");
    traffic->clicks = api_open(&traffic->api, "CLICKS-STREAMING", "C");
    eventually(api_send(&traffic->api, "GET", "/readyz", (Text){0}).status == 200);
}

static void a_busy_pipeline_levels_off(void **state) {
    Traffic traffic = {.kafka = *state};
    int64_t beats = fault_run_size(BRIEF_BEATS, FULL_BEATS);
    Reading *readings = ARENA_ARRAY(&traffic.kafka->fixture->arena, Reading, (size_t)beats);
    start(&traffic);
    for (int64_t beat = 0; beat < beats; beat++) {
        int64_t next_beat = clock_steady() + BEAT;
        send_orders(&traffic);
        ask_and_append(&traffic, beat);
        come_and_go(&traffic, beat);
        if (next_beat > clock_steady())
            clock_sleep(next_beat - clock_steady());
        readings[beat] =
            read_gauges(&traffic, &readings[beat < BEATS_PER_MINUTE ? 0 : beat - BEATS_PER_MINUTE]);
        if ((beat + 1) % BEATS_PER_MINUTE == 0)
            print_peaks(readings, beat + 1);
    }
    assert_totals(&traffic, beats);
    /* A shorter run ends while the engine's cache is still filling. */
    if (beats >= FULL_BEATS)
        assert_level(readings, beats);
    assert_status(process_stop(traffic.process), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {KAFKA_TEST(a_busy_pipeline_levels_off)};
    return RUN_TESTS(tests);
}
