#include "sink/engine/stages/inference.h"

#include "sink/rows/moment.h"

/* By JSON's rules, under which 007 and +49 are no numbers: those are codes. */
static SqlType number_type(Text text) {
    JsonValue json;
    Error ignored;
    if ((text.data[0] != '-' && !ascii_is_digit(text.data[0])) ||
        !json_scan(text, &json, NULL, &ignored))
        return type_of(TYPE_NULL);
    if (json.kind == JSON_KIND_FRACTION)
        return type_of(TYPE_FLOAT);
    return type_of(text.size <= NUMBER_MAX_PRECISION ? TYPE_NUMBER : TYPE_VARCHAR);
}

static bool fits_model(Text text, const char *model) {
    Moment moment;
    return model && moment_parse_as(text, text_of(model), &moment);
}

/* The type that a field of a CSV looks like. */
static SqlType infer_text_type(const FileFormat *format, Text text) {
    enum { DATE_SIZE = 10 };
    if (text.size == 0)
        return type_of(TYPE_NULL);
    if (fits_model(text, format->date_format))
        return type_of(TYPE_DATE);
    if (fits_model(text, format->timestamp_format))
        return type_of(TYPE_TIMESTAMP_NTZ);
    if (text_is_ignoring_case(text, "true") || text_is_ignoring_case(text, "false"))
        return type_of(TYPE_BOOLEAN);
    /* Only ISO 8601: 01/02/2024 could be either of two days. */
    Moment moment;
    if (text.size >= DATE_SIZE && text.data[4] == '-' && text.data[7] == '-' &&
        moment_parse(text, &moment))
        return type_of(text.size == DATE_SIZE ? TYPE_DATE
                       : moment.has_offset    ? TYPE_TIMESTAMP_TZ
                                              : TYPE_TIMESTAMP_NTZ);
    return type_or_varchar(number_type(text));
}

static bool is_numeric(SqlType type) {
    return type.kind == TYPE_NUMBER || type.kind == TYPE_FLOAT;
}

static SqlType common_type(SqlType a, SqlType b) {
    if (a.kind == TYPE_NULL || b.kind == TYPE_NULL || type_equal(a, b))
        return a.kind == TYPE_NULL ? b : a;
    if (a.kind == TYPE_NUMBER && b.kind == TYPE_NUMBER)
        return type_number(NUMBER_MAX_PRECISION, a.scale > b.scale ? a.scale : b.scale);
    if (is_numeric(a) && is_numeric(b))
        return type_of(TYPE_FLOAT);
    if ((a.kind == TYPE_DATE || type_is_timestamp(a)) &&
        (b.kind == TYPE_DATE || type_is_timestamp(b)))
        return a.kind > b.kind ? a : b;
    return type_of(type_is_json(a) || type_is_json(b) ? TYPE_VARIANT : TYPE_VARCHAR);
}

static SqlType field_type(const FileFormat *format, const RecordField *field) {
    if (format->type == FILE_CSV)
        return field->value.is_null ? type_of(TYPE_NULL)
                                    : infer_text_type(format, field->value.text);
    return field_column_type(field);
}

/* The index tells names apart by case only if they are in quotes. */
static Text key_of(Inference *inference, Text name, Buffer *quoted) {
    if (!inference->keeps_case)
        return name;
    buffer_printf(quoted, "\"%.*s\"", TEXT_ARGS(name));
    return buffer_text(quoted);
}

void inference_add(Inference *inference, const FileFormat *format, FieldList fields) {
    Rows *rows = &inference->rows;
    Buffer quoted = {0};
    for (size_t i = 0; i < fields.count; i++) {
        buffer_truncate(&quoted, 0);
        Text key = key_of(inference, fields.items[i].name, &quoted);
        int position = column_index_find(&inference->index, rows, i, key);
        if (position == NO_COLUMN && rows->columns.count > TABLE_MAX_COLUMNS)
            continue;
        if (position == NO_COLUMN) {
            position = (int)rows->columns.count;
            /* Its comment is the field's name as the file first spelt it. */
            rows_add_column(
                rows, &(Column){.name = column_index_name_for(&inference->index, key).data,
                                .comment = arena_copy(&rows->arena, fields.items[i].name).data});
        }
        Column *column = &rows->columns.items[position].column;
        if (column->type.kind != TYPE_VARCHAR || format->type != FILE_CSV)
            column->type = common_type(column->type, field_type(format, &fields.items[i]));
    }
    buffer_free(&quoted);
}

SqlType inference_type(Inference *inference, Text name) {
    Buffer quoted = {0};
    int position = column_index_search(&inference->index, &inference->rows, TABLE_MAX_COLUMNS,
                                       key_of(inference, name, &quoted));
    buffer_free(&quoted);
    return position == NO_COLUMN ? type_of(TYPE_NULL)
                                 : inference->rows.columns.items[position].column.type;
}

void inference_free(Inference *inference) {
    column_index_clear(&inference->index);
    rows_free(&inference->rows);
}
