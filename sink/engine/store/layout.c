#include "sink/engine/store/layout.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "sink/rows/decimal.h"

#include <inttypes.h>

void layout_write_type(Buffer *out, SqlType type) {
    static const char *const names[] = {
        [TYPE_NULL] = "VARCHAR",
        [TYPE_BOOLEAN] = "BOOLEAN",
        [TYPE_FLOAT] = "DOUBLE",
        [TYPE_VARCHAR] = "VARCHAR",
        [TYPE_BINARY] = "BLOB",
        [TYPE_DATE] = "DATE",
        [TYPE_TIME] = "TIME",
        [TYPE_TIMESTAMP_NTZ] = "TIMESTAMP",
        [TYPE_TIMESTAMP_LTZ] = "TIMESTAMP",
        [TYPE_TIMESTAMP_TZ] = "HUGEINT",
        [TYPE_VARIANT] = "VARCHAR",
        [TYPE_OBJECT] = "VARCHAR",
        [TYPE_ARRAY] = "VARCHAR",
    };
    if (type.kind == TYPE_NUMBER)
        buffer_printf(out, "DECIMAL(%d,%d)", type.precision, type.scale);
    else
        buffer_append_string(out, names[type.kind]);
}

static void write_bytes(Buffer *out, Text bytes) {
    buffer_append_string(out, "from_hex('");
    hex_encode(bytes, out);
    buffer_append_string(out, "')");
}

void layout_write_string(Buffer *out, Text text) {
    /* DuckDB's parser rewrites Unicode spaces, so only printable ASCII is trusted to it. */
    for (size_t i = 0; i < text.size; i++) {
        if ((signed char)text.data[i] < ' ') {
            buffer_append_string(out, "decode(");
            write_bytes(out, text);
            buffer_append_char(out, ')');
            return;
        }
    }
    buffer_append_char(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_append_char(out, '\'');
        buffer_append_char(out, text.data[i]);
    }
    buffer_append_char(out, '\'');
}

static void write_decimal(Buffer *out, Int128 number, int scale) {
    buffer_append_char(out, '\'');
    decimal_write(out, number, scale);
    buffer_append_char(out, '\'');
}

static void write_untyped(Buffer *out, Value value, SqlType type) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        buffer_append_string(out, value.boolean ? "true" : "false");
        break;
    case TYPE_NUMBER:
        write_decimal(out, value.number, type.scale);
        break;
    case TYPE_FLOAT:
        buffer_printf(out, "'%.17g'", value.real);
        break;
    case TYPE_BINARY:
        write_bytes(out, value.text);
        break;
    case TYPE_DATE:
        buffer_printf(out, "DATE '1970-01-01' + (%" PRId32 ")", value.days);
        break;
    case TYPE_TIME:
    case TYPE_TIMESTAMP_NTZ:
    case TYPE_TIMESTAMP_LTZ:
        buffer_printf(out, "make_timestamp('%" PRId64 "'::BIGINT)", value.micros);
        break;
    case TYPE_TIMESTAMP_TZ:
        write_decimal(
            out, value.micros * ((Int128)1 << 64) + value.offset_minutes + LAYOUT_OFFSET_BIAS, 0);
        break;
    default:
        layout_write_string(out, value.text);
    }
}

void layout_write_literal(Buffer *out, Value value, SqlType type) {
    buffer_append_string(out, "CAST(");
    if (value.is_null || type.kind == TYPE_NULL)
        buffer_append_string(out, "NULL");
    else
        write_untyped(out, value, type);
    buffer_append_string(out, " AS ");
    layout_write_type(out, type);
    buffer_append_char(out, ')');
}

void layout_write_column(Buffer *out, const Column *column) {
    buffer_printf(out, "c%" PRId64, column->id);
}

/* Each @ is the column. Kafka allows no character in a topic's name that JSON would escape. */
static const char UNPACK[] =
    "coalesce(@, '{\"topic\":\"' || @_topic || concat('\",\"partition\":', @_partition, "
    "',\"offset\":', @_offset, "
    "CASE WHEN @_is_log_append_time THEN ',\"LogAppendTime\":' ELSE ',\"CreateTime\":' END "
    "|| @_time, ',\"SnowflakeConnectorPushTime\":', @_pushed, "
    "',\"key\":' || @_key, ',\"headers\":' || @_headers, '}'))";

/* The members of that object that are whole numbers, each NULL where it would be absent. */
static const struct {
    const char *key;
    const char *sql;
} PACKED_NUMBERS[LAYOUT_PACKED_NUMBERS] = {
    {"partition", "@_partition"},
    {"offset", "@_offset"},
    {"CreateTime", "CASE WHEN NOT @_is_log_append_time THEN @_time END"},
    {"LogAppendTime", "CASE WHEN @_is_log_append_time THEN @_time END"},
    {"SnowflakeConnectorPushTime", "@_pushed"},
};

static void write_template(Buffer *out, const char *template, const Column *column) {
    for (const char *at = template; *at; at++) {
        if (*at == '@')
            layout_write_column(out, column);
        else
            buffer_append_char(out, *at);
    }
}

void layout_write_value(Buffer *out, const Column *column) {
    write_template(out, column->packed ? UNPACK : "@", column);
}

bool layout_find_packed_number(Text key, size_t *number) {
    for (*number = 0; *number < COUNT_OF(PACKED_NUMBERS); ++*number) {
        if (text_is(key, PACKED_NUMBERS[*number].key))
            return true;
    }
    return false;
}

void layout_write_packed_number(Buffer *out, const Column *column, size_t number) {
    write_template(out, PACKED_NUMBERS[number].sql, column);
}

static void write_select(Buffer *out, const char *list, const Object *table, char prefix) {
    buffer_printf(out, "SELECT %s FROM %c%" PRId64, list, prefix, table->id);
}

static void write_written_between(Buffer *out, int64_t after, int64_t up_to) {
    if (up_to == SCAN_NOW)
        buffer_printf(out, " WHERE version > %" PRId64, after);
    else if (after == 0)
        buffer_printf(out, " WHERE version <= %" PRId64, up_to);
    else
        buffer_printf(out, " WHERE version > %" PRId64 " AND version <= %" PRId64, after, up_to);
}

void layout_write_select(Buffer *out, const char *list, const Object *table, Scan scan) {
    int64_t after = scan.kind == SCAN_AS_OF || scan.kind == SCAN_KEPT ? 0 : scan.from;
    int64_t up_to = scan.kind == SCAN_KEPT ? scan.from : scan.to;
    write_select(out, list, table, scan.kind == SCAN_REMOVED ? 'r' : 't');
    switch (scan.kind) {
    case SCAN_LIVE:
        break;
    case SCAN_WRITTEN:
        if (scan.to == SCAN_THIS_COMMIT)
            buffer_append_string(out, " WHERE version = $1 AND is_first");
        else
            buffer_printf(out, " WHERE version = %" PRId64 " AND is_first", scan.to);
        break;
    case SCAN_REMOVED:
        buffer_printf(
            out, " WHERE version <= %" PRId64 " AND retired > %" PRId64 " AND retired <= %" PRId64,
            scan.from, scan.from, scan.to);
        break;
    case SCAN_AS_OF:
    case SCAN_ADDED:
    case SCAN_KEPT:
        write_written_between(out, after, up_to);
        if (scan.to == SCAN_NOW)
            break;
        buffer_append_string(out, " UNION ALL ");
        write_select(out, list, table, 'r');
        write_written_between(out, after, up_to);
        buffer_printf(out, " AND retired > %" PRId64, scan.to);
        break;
    case SCAN_INSERTED:
        write_written_between(out, after, scan.to);
        buffer_append_string(out, " AND is_first UNION ALL ");
        write_select(out, list, table, 'r');
        write_written_between(out, after, scan.to);
        buffer_append_string(out, " AND is_first");
        break;
    }
}

void layout_write_scan(Buffer *out, const Object *table, Scan scan) {
    Buffer list = {0};
    buffer_append_string(&list, "row_id");
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        buffer_append_string(&list, ", ");
        layout_write_value(&list, column);
        write_template(&list, column->packed ? " AS @" : "", column);
    }
    buffer_append_char(out, '(');
    layout_write_select(out, buffer_string(&list), table, scan);
    buffer_append_char(out, ')');
    buffer_free(&list);
}

void layout_write_count(Buffer *out, const Object *owner, const Column *column) {
    buffer_printf(out, "nextval('q%" PRId64 "_%" PRId64 "')", owner->id, column ? column->id : 0);
}

void layout_write_next_count(Buffer *out, const Object *owner, const Column *column) {
    buffer_printf(out,
                  "(SELECT coalesce(last_value + 1, start_value) FROM duckdb_sequences() "
                  "WHERE sequence_name = 'q%" PRId64 "_%" PRId64 "')",
                  owner->id, column ? column->id : 0);
}
