/*
 * VALUES and long IN lists. DuckDB spends about 100 microseconds on each constant that it reads as
 * SQL, so many of them are packed into one string, which it takes apart as data.
 */
#include "sink/engine/sql/writing.h"

#include "base/encoding.h"
#include "base/json_write.h"

enum { PACKED_VALUES_ROWS = 32, PACKED_IN_ITEMS = 256 };

static bool can_pack(const Plan *plan) {
    bool can = plan->row_count >= PACKED_VALUES_ROWS;
    for (size_t i = 0; can && i < plan->values.count; i++)
        can = plan->values.items[i]->kind == SCALAR_CONSTANT;
    return can;
}

/* The text from which `unpacking` gets the same value back. */
static void pack_value(Buffer *out, Value value, SqlType type) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
    case TYPE_NUMBER:
        value_display(out, value, type, NULL);
        break;
    case TYPE_FLOAT:
        buffer_printf(out, "%.17g", value.real);
        break;
    case TYPE_BINARY:
        hex_encode(value.text, out);
        break;
    case TYPE_DATE:
        buffer_append_int(out, value.days);
        break;
    case TYPE_TIMESTAMP_TZ:
        value.number =
            (Int128)value.micros * ((Int128)1 << 64) + value.offset_minutes + LAYOUT_OFFSET_BIAS;
        value_display(out, value, type_of(TYPE_NUMBER), NULL);
        break;
    default:
        if (type_holds_text(type))
            buffer_append(out, value.text);
        else
            buffer_append_int(out, value.micros);
    }
}

/* What goes around that text, before the cast to the column's type. */
static const char *const *unpacking(SqlType type) {
    static const char *const FORMS[][2] = {
        {"", ""},
        {"unhex(", ")"},
        {"DATE '1970-01-01' + CAST(", " AS INTEGER)"},
        {"make_timestamp(CAST(", " AS BIGINT))"},
    };
    if (type.kind == TYPE_BINARY || type.kind == TYPE_DATE)
        return FORMS[type.kind == TYPE_BINARY ? 1 : 2];
    return FORMS[type.kind >= TYPE_TIME && type.kind <= TYPE_TIMESTAMP_LTZ ? 3 : 0];
}

/* Adds a value to a JSON array of such texts, which emit_unpacked closes. */
static void pack(Buffer *list, Value value, SqlType type) {
    put(list, list->size == 0 ? "[" : ",");
    if (value.is_null) {
        put(list, "null");
        return;
    }
    Buffer text = {0};
    pack_value(&text, value, type);
    json_write_string(list, buffer_text(&text));
    buffer_free(&text);
}

/* A select item that gives a row for each value in the list, which it frees. */
static void emit_unpacked(Buffer *out, Buffer *list, SqlType type) {
    put(list, "]");
    buffer_printf(out, "CAST(%sunnest(from_json(", unpacking(type)[0]);
    layout_write_string(out, buffer_text(list));
    buffer_printf(out, ", '[\"VARCHAR\"]'))%s AS ", unpacking(type)[1]);
    layout_write_type(out, type.kind == TYPE_NULL ? type_of(TYPE_VARCHAR) : type);
    put(out, ")");
    buffer_free(list);
}

bool emit_long_in_list(Writer *writer, Buffer *out, const Scalar *call) {
    if (call->args.count < PACKED_IN_ITEMS || !scalar_calls(call, "IN"))
        return false;
    SqlType type = call->call.parameters[0];
    Buffer list = {0};
    for (size_t i = 1; i < call->args.count; i++) {
        Value value;
        SqlType own = call->call.parameters[i];
        if (type.kind == TYPE_NULL || type_needs_key(type) || own.kind != type.kind ||
            own.scale != type.scale ||
            !scalar_fold_cast(writer->functions, call->args.items[i], type, &value)) {
            buffer_free(&list);
            return false;
        }
        pack(&list, value, type);
    }
    put(out, "(");
    emit_cast(writer, out, call->args.items[0], type, CAST_IMPLICIT, NULL);
    put(out, " IN (SELECT ");
    emit_unpacked(out, &list, type);
    put(out, "))");
    return true;
}

void emit_values(Writer *writer, Buffer *out, const Plan *plan) {
    size_t width = plan->columns.count;
    if (width == 0) {
        buffer_printf(out, "SELECT 1 FROM range(%zu)", plan->row_count);
        return;
    }
    if (can_pack(plan)) {
        for (size_t i = 0; i < width; i++) {
            Buffer list = {0};
            for (size_t cell = i; cell < plan->values.count; cell += width)
                pack(&list, plan->values.items[cell]->value, plan->columns.items[i].type);
            put(out, i > 0 ? ", " : "SELECT ");
            emit_unpacked(out, &list, plan->columns.items[i].type);
        }
        return;
    }
    for (size_t i = 0; i < plan->values.count; i++) {
        put(out, i == 0 ? "VALUES (" : "");
        put(out, i > 0 && i % width == 0 ? "), (" : "");
        put(out, i % width > 0 ? ", " : "");
        emit_scalar(writer, out, plan->values.items[i]);
    }
    put(out, ")");
}
