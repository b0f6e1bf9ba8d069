#include "connector/kafka/demo_broker.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <inttypes.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

enum { PARTITIONS = 6, CUSTOMERS = 6, FIRST_WITH_COUPON = 30000, BROKEN_EVERY = 45000 };

static const struct {
    const char *name;
    int cents;
    int tenths_of_kg;
} PRODUCTS[] = {
    {"gate valve", 8450, 42},   {"flow meter", 21900, 11}, {"pipe section", 3275, 185},
    {"trash rack", 56000, 640}, {"seal kit", 1199, 3},
};

struct DemoBroker {
    rd_kafka_t *producer;
    const char *topic;
    Buffer value;
};

DemoBroker *demo_broker_start(const char *topic, Error *error) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    (void)rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", NULL, 0);
    (void)rd_kafka_conf_set(conf, "log_level", "3", NULL, 0);
    char cause[512];
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof cause);
    if (!producer) {
        rd_kafka_conf_destroy(conf);
        error_format(error, ERROR_FATAL, "cannot start the embedded broker: %s", cause);
        return NULL;
    }
    rd_kafka_mock_topic_create(rd_kafka_handle_mock_cluster(producer), topic, PARTITIONS, 1);
    DemoBroker *broker = memory_zeroed(sizeof *broker);
    broker->producer = producer;
    broker->topic = topic;
    return broker;
}

void demo_broker_stop(DemoBroker *broker) {
    if (!broker)
        return;
    rd_kafka_destroy(broker->producer);
    buffer_free(&broker->value);
    free(broker);
}

const char *demo_broker_address(const DemoBroker *broker) {
    return rd_kafka_mock_cluster_bootstraps(rd_kafka_handle_mock_cluster(broker->producer));
}

static void write_order(Buffer *out, int64_t number, uint64_t dice) {
    size_t product = dice % COUNT_OF(PRODUCTS);
    int quantity = 1 + (int)(dice >> 8 & 3);
    int weight = quantity * PRODUCTS[product].tenths_of_kg;
    TimeText now = clock_format(clock_wall(), "%Y-%m-%dT%H:%M:%S");
    buffer_printf(out,
                  "{\"order_id\":%" PRId64 ",\"customer_id\":%d,\"product\":\"%s\",\"quantity\":%d,"
                  "\"price\":%d.%02d,\"ordered_at\":\"%s\","
                  "\"shipping\":{\"method\":\"%s\",\"weight_kg\":%d.%d}",
                  number, 1 + (int)((dice >> 16) % CUSTOMERS), PRODUCTS[product].name, quantity,
                  PRODUCTS[product].cents / 100, PRODUCTS[product].cents % 100, now.text,
                  dice >> 32 & 3 ? "freight" : "express", weight / 10, weight % 10);
    if (number >= FIRST_WITH_COUPON && (dice >> 40 & 7) == 0)
        buffer_append_string(out, ",\"coupon\":\"SPRING\"");
    if (number % BROKEN_EVERY != 0)
        buffer_append_char(out, '}');
}

bool demo_broker_send_order(DemoBroker *broker, int64_t number, Error *error) {
    buffer_truncate(&broker->value, 0);
    buffer_append_int(&broker->value, number);
    size_t key_size = broker->value.size;
    write_order(&broker->value, number, text_hash(buffer_text(&broker->value), 0));
    rd_kafka_resp_err_t code = rd_kafka_producev(
        broker->producer, RD_KAFKA_V_TOPIC(broker->topic),
        RD_KAFKA_V_KEY(broker->value.data, key_size),
        RD_KAFKA_V_VALUE(broker->value.data + key_size, broker->value.size - key_size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
    return !code || error_set(error, ERROR_RETRY, "cannot produce: %s", rd_kafka_err2str(code));
}
