/* Channels on a real engine, without Kafka, so that races can be scripted step by step. */
#include "channels/channels.h"
#include "connector/formats/formats.h"
#include "sink/local.h"
#include "tests/support/harness.h"

typedef struct {
    Sink *sink;
    Channels *channels;
    Channel channel;
} Writer;

typedef struct {
    Log log;
    Config *config;
    Formats *formats;
    Engine *engine;
    Session *session;
    Buffer result;
    Arena arena;
    Error error;
} Rig;

static void require(Rig *rig, bool ok) {
    if (!ok)
        fail_test("%s", rig->error.message);
}

static int set_up(void **state) {
    Rig *rig = memory_zeroed(sizeof *rig);
    rig->log.level = LEVEL_ERROR;
    EngineOptions options = {
        .database = "MAIN", .schema = "PUBLIC", .memory_limit = 256 * MIB, .log = &rig->log};
    rig->engine = engine_open(&options, &rig->error);
    require(rig, rig->engine);
    rig->session = session_open(rig->engine, ACCESS_FULL, &rig->error);
    require(rig, rig->session);
    rig->config = config_load(&(ConfigSource){0}, &rig->error);
    require(rig, rig->config);
    rig->formats = formats_new(rig->config);
    *state = rig;
    return 0;
}

static int tear_down(void **state) {
    Rig *rig = *state;
    session_close(rig->session);
    engine_close(rig->engine);
    formats_free(rig->formats);
    config_free(rig->config);
    arena_free(&rig->arena);
    free(rig);
    return 0;
}

static bool add_columns(void *out, const ResultColumn *columns, size_t count, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s %s;", columns[i].name, type_kind_name(columns[i].type.kind));
    return true;
}

static bool add_row(void *out, const Text *cells, size_t count, Error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++) {
        buffer_append_char(out, i ? '|' : ' ');
        buffer_append(out, cells[i].data ? cells[i] : text_of("NULL"));
    }
    return true;
}

static void add_notice(void *out, const char *message) {
    buffer_append_string(out, message);
}

static const char *ask(Rig *rig, const char *sql) {
    ResultWriter writer = {add_columns, add_row, add_notice, &rig->result};
    require(rig, session_execute(rig->session, &(StatementRequest){.sql = text_of(sql)}, &writer,
                                 &rig->error));
    return buffer_finish(&rig->result, &rig->arena);
}

static void reopen(Rig *rig, Writer *writer) {
    Channel *channel = &writer->channel;
    require(rig, channels_open(writer->channels, &channel, 1, &rig->error));
}

static Writer *open_writer(Rig *rig, const char *table) {
    Writer *writer = ARENA_NEW(&rig->arena, Writer);
    writer->sink = local_sink_new(rig->engine, &rig->error);
    require(rig, writer->sink);
    writer->channels = channels_new(writer->sink, (FlushPolicy){HOUR, SIZE_MAX, SIZE_MAX});
    writer->channel =
        (Channel){.table_name = table,
                  .topic = "in",
                  .rules = {topic_format_rules(formats_topic(rig->formats, "in")).decoder, true,
                            true, SIZE_MAX}};
    reopen(rig, writer);
    return writer;
}

static void close_writer(Writer *writer) {
    channels_free(writer->channels);
    channel_free(&writer->channel);
    writer->sink->destroy(writer->sink);
}

static void put(Writer *writer, int64_t offset, const char *json) {
    Record record = {.origin.offset = offset, .value = text_of(json)};
    channels_accept(writer->channels, &writer->channel, &record);
}

static void put_numbers(Rig *rig, Writer *writer, int first, int end) {
    for (int n = first; n < end; n++)
        put(writer, n, arena_printf(&rig->arena, "{\"n\":%d}", n));
}

static void drain(Rig *rig, Writer *writer) {
    assert_true(channels_drain(writer->channels, clock_steady() + PATIENCE));
    require(rig, writer->sink->check(writer->sink, &rig->error));
}

static void assert_totals(Rig *rig, const char *expected) {
    assert_string_equal(strrchr(ask(rig, "SELECT COUNT(*), SUM(n), (SELECT MAX(offset_token) FROM "
                                         "penstock.monitor.channels) FROM t"),
                                ' ') +
                            1,
                        expected);
}

static void a_stale_owner_cannot_commit(void **state) {
    Rig *rig = *state;
    Writer *stale = open_writer(rig, "T");
    put_numbers(rig, stale, 0, 10);
    Writer *owner = open_writer(rig, "T");
    put_numbers(rig, owner, 0, 15);
    drain(rig, stale);
    drain(rig, owner);
    put_numbers(rig, stale, 15, 20);
    drain(rig, stale);
    assert_totals(rig, "15|105|14");
    Token token;
    assert_int_equal(
        stale->sink->committed(stale->sink, "T", &stale->channel.token, &token, &rig->arena),
        CLAIM_FENCED);
    close_writer(stale);
    close_writer(owner);
}

/* The frozen commit comes from another writer, and then from an earlier claim of the same one. */
static void a_commit_that_comes_late_is_refused(void **state) {
    Rig *rig = *state;
    for (int is_same_worker = 0; is_same_worker <= 1; is_same_worker++) {
        Writer *frozen = open_writer(rig, "T");
        put_numbers(rig, frozen, 0, 10);
        Writer *owner = open_writer(rig, "T");
        put_numbers(rig, owner, 0, 15);
        drain(rig, owner);
        if (is_same_worker)
            reopen(rig, frozen);
        drain(rig, frozen);
        assert_totals(rig, "15|105|14");
        close_writer(frozen);
        close_writer(owner);
        ask(rig, "DROP TABLE t");
    }
}

static void reopening_fences_what_was_buffered(void **state) {
    Rig *rig = *state;
    Writer *writer = open_writer(rig, "T");
    put_numbers(rig, writer, 0, 10);
    reopen(rig, writer);
    assert_int_equal(writer->channel.token.next, 0);
    put_numbers(rig, writer, 0, 4);
    drain(rig, writer);
    assert_totals(rig, "4|6|3");
    close_writer(writer);
}

static void a_batch_after_a_lost_one_leaves_no_gap(void **state) {
    Rig *rig = *state;
    Writer *writer = open_writer(rig, "T");
    put_numbers(rig, writer, 0, 3);
    drain(rig, writer);
    put_numbers(rig, writer, 3, 6);
    channels_free(writer->channels);
    writer->channels = channels_new(writer->sink, (FlushPolicy){HOUR, SIZE_MAX, SIZE_MAX});
    put_numbers(rig, writer, 6, 9);
    drain(rig, writer);
    assert_totals(rig, "3|3|2");
    close_writer(writer);
}

static void rows_decoded_before_an_alter_are_decoded_again(void **state) {
    Rig *rig = *state;
    ask(rig, "CREATE TABLE t (old INT, n INT)");
    Writer *writer = open_writer(rig, "T");
    put(writer, 0, "{\"old\":1,\"n\":2,\"new\":3}");
    put(writer, 5, "{\"n\":4}");
    ask(rig, "ALTER TABLE t DROP COLUMN old");
    ask(rig, "ALTER TABLE t ADD COLUMN new VARCHAR");
    drain(rig, writer);
    assert_string_equal(ask(rig, "SELECT * FROM t ORDER BY n"), "N NUMBER;NEW VARCHAR; 2|3 4|NULL");
    assert_totals(rig, "2|6|5");
    close_writer(writer);
}

static const char *random_record(Rig *rig, uint64_t dice) {
    static const char *const keys[] = {"a", "A", "b", "c", "\\\"c\\\"", "d", "e", "f"};
    static const char *const values[] = {
        "1",    "-7",   "2",  "3",     "2.5", "4.0", "9007199254740993",
        "null", "true", "[]", "\"x\"", "{}",  "1e2"};
    Buffer json = {0};
    buffer_append_char(&json, '{');
    for (uint64_t count = dice % 4; count > 0; count--) {
        dice /= 128;
        buffer_printf(&json, "\"%s\":%s%s", keys[dice % COUNT_OF(keys)],
                      values[dice / COUNT_OF(keys) % COUNT_OF(values)], count > 1 ? "," : "");
    }
    buffer_append_char(&json, '}');
    return buffer_finish(&json, &rig->arena);
}

/* Loads the seed's records, flushing after about one in `period`, and describes the outcome. */
static const char *load_random(Rig *rig, uint64_t seed, uint64_t period) {
    const char *table = arena_printf(&rig->arena, "T%d_%d", (int)seed, (int)period);
    Writer *writer = open_writer(rig, table);
    for (uint64_t offset = 0; offset < 24; offset++) {
        uint64_t dice = text_hash(text_of("batches"), seed * 100 + offset);
        put(writer, (int64_t)offset, random_record(rig, dice));
        if ((dice >> 40) % period == 0)
            drain(rig, writer);
    }
    drain(rig, writer);
    close_writer(writer);
    const char *rows = ask(rig, arena_printf(&rig->arena,
                                             "SELECT record_metadata:offset::INT AS o, * EXCLUDE "
                                             "record_metadata FROM %s ORDER BY 1",
                                             table));
    const char *letters =
        ask(rig, arena_printf(&rig->arena,
                              "SELECT \"OFFSET\" FROM penstock.monitor.dead_letters "
                              "WHERE table_name = '%s' ORDER BY 1",
                              table));
    return arena_printf(&rig->arena, "%s\n%s", rows, letters);
}

static void the_outcome_never_depends_on_where_a_batch_ends(void **state) {
    Rig *rig = *state;
    const char *seeds = getenv("PENSTOCK_TEST_ROUNDS");
    for (uint64_t seed = 0; seed < (seeds ? strtoull(seeds, NULL, 10) : 25); seed++) {
        const char *whole = load_random(rig, seed, 1000000);
        assert_string_equal(load_random(rig, seed, 1), whole);
        assert_string_equal(load_random(rig, seed, 4), whole);
    }
}

static int64_t rows_until_full(Rig *rig, const char *table, size_t bytes) {
    Writer *writer = open_writer(rig, table);
    channels_free(writer->channels);
    writer->channels = channels_new(writer->sink, (FlushPolicy){HOUR, SIZE_MAX, bytes});
    reopen(rig, writer);
    int64_t rows = 0;
    while (!channels_are_full(writer->channels))
        put(writer, rows++, "{\"n\":1}");
    close_writer(writer);
    return rows;
}

/* A row takes about 200 bytes here. */
static void a_buffer_fills_at_a_row_group_or_an_even_part_of_one(void **state) {
    Rig *rig = *state;
    ask(rig, "CREATE TABLE t (n INT)");
    assert_int_equal(rows_until_full(rig, "T", 64 * MIB), ENGINE_BEST_ROW_COUNT);
    assert_int_equal(rows_until_full(rig, "T", 18 * MIB), ENGINE_BEST_ROW_COUNT / 2);
    assert_int_equal(rows_until_full(rig, "T", 9 * MIB), ENGINE_BEST_ROW_COUNT / 4);
}

static void metadata_numbers_are_the_same_whoever_wrote_the_row(void **state) {
    Rig *rig = *state;
    Writer *writer = open_writer(rig, "T");
    put_numbers(rig, writer, 0, 3);
    drain(rig, writer);
    close_writer(writer);
    ask(rig, "UPDATE t SET record_metadata = PARSE_JSON('{\"offset\":\"70\"}') WHERE n = 1");
    ask(rig, "UPDATE t SET record_metadata = NULL WHERE n = 2");
    assert_string_equal(ask(rig, "SELECT record_metadata:offset AS o, record_metadata:partition::"
                                 "NUMBER(3,1) AS p, record_metadata:CreateTime::VARCHAR AS c, "
                                 "record_metadata:LogAppendTime::INT AS l FROM t ORDER BY n"),
                        "O VARIANT;P NUMBER;C VARCHAR;L NUMBER; 0|0.0|0|NULL "
                        "\"70\"|NULL|NULL|NULL NULL|NULL|NULL|NULL");
    assert_string_equal(ask(rig, "SELECT b.record_metadata:offset::INT AS o FROM t a LEFT JOIN t b "
                                 "ON a.n = b.n + 1 ORDER BY a.n"),
                        "O NUMBER; NULL 0 70");
    assert_string_equal(ask(rig, "SELECT SUM(m:offset::INT) AS o FROM "
                                 "(SELECT DISTINCT record_metadata AS m FROM t)"),
                        "O NUMBER; 70");
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_stale_owner_cannot_commit),
        RIG_TEST(a_commit_that_comes_late_is_refused),
        RIG_TEST(reopening_fences_what_was_buffered),
        RIG_TEST(a_batch_after_a_lost_one_leaves_no_gap),
        RIG_TEST(rows_decoded_before_an_alter_are_decoded_again),
        RIG_TEST(the_outcome_never_depends_on_where_a_batch_ends),
        RIG_TEST(a_buffer_fills_at_a_row_group_or_an_even_part_of_one),
        RIG_TEST(metadata_numbers_are_the_same_whoever_wrote_the_row),
    };
    return RUN_TESTS(tests);
}
