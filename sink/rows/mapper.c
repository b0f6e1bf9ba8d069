#include "sink/rows/mapper.h"

#include "base/json_write.h"
#include "base/utf8.h"
#include "sink/rows/decimal.h"

enum { LONGEST_NAME = 255, QUOTED_BYTES = 60 };

/* A row writes to more places than the processor follows by itself, so each is fetched ahead. */
enum { CELLS_AHEAD = 8 };

void mapper_init(Mapper *mapper, const TableShape *shape, const SchemaAuthority *authority) {
    *mapper =
        (Mapper){.evolves = shape->evolves, .authority = authority, .metadata_column = NO_COLUMN};
    for (size_t i = 0; i < shape->column_count; i++) {
        const Column *column = &shape->columns[i];
        rows_add_column(&mapper->rows, column);
        if (column->packed || strcmp(column->name, METADATA_COLUMN) == 0)
            mapper->metadata_column = (int)i;
        mapper->has_required_columns |= column->not_null;
    }
}

void mapper_free(Mapper *mapper) {
    column_index_clear(&mapper->index);
    buffer_free(&mapper->fitter.scratch);
    rows_free(&mapper->rows);
    *mapper = (Mapper){0};
}

static const char *obstacle_to_widening(Mapper *mapper, int position, SqlType wider) {
    for (size_t i = 0; i < mapper->refused.count; i++) {
        const Widening *refused = &mapper->refused.items[i];
        if (refused->column == position && type_equal(refused->type, wider))
            return refused->obstacle;
    }
    const RowsColumn *column = &mapper->rows.columns.items[position];
    SqlType type = column->column.type;
    const SchemaAuthority *authority = mapper->authority;
    const char *obstacle = mapper->evolves ? NULL : "schema evolution is off";
    if (!obstacle && column->column.id)
        obstacle = authority->obstacle_to_widening(authority->context, &column->column, wider);
    for (size_t row = 0; !obstacle && type.kind == TYPE_NUMBER && row < mapper->rows.count; row++) {
        Int128 number = rows_get(column, row).number;
        if (wider.kind == TYPE_FLOAT
                ? !is_exact_as_float(number)
                : !decimal_fits(number, wider.precision - wider.scale + type.scale))
            obstacle = OBSTACLE_STORED_VALUE;
    }
    if (obstacle) {
        Arena *arena = &mapper->rows.arena;
        ARENA_PUSH(arena, &mapper->refused,
                   (Widening){position, wider, arena_copy_string(arena, obstacle)});
    }
    return obstacle;
}

static void widen(Mapper *mapper, RowsColumn *column, SqlType wider) {
    SqlType type = column->column.type;
    if (type.kind == TYPE_FLOAT || wider.scale < type.scale)
        return;
    for (size_t row = 0; type.kind == TYPE_NUMBER && row < mapper->rows.count; row++) {
        Value value = rows_get(column, row);
        if (value.is_null)
            continue;
        if (wider.kind == TYPE_FLOAT)
            value = (Value){.real = (double)value.number};
        else
            value.number *= decimal_power(wider.scale - type.scale);
        rows_set(&mapper->rows, column, row, &value);
    }
    column->column.type = wider;
    mapper->changed_shape = true;
}

static MapResult fit(Mapper *mapper, int position, const RecordField *field, Value *value,
                     Error *error) {
    const Column *column = &mapper->rows.columns.items[position].column;
    Fitter *fitter = &mapper->fitter;
    fitter->arena = &mapper->rows.arena;
    FitResult result = fit_field(fitter, column, field, value, error);
    if (result == FIT_WIDER) {
        if (mapper->evolves && !mapper->authority)
            return MAP_NEEDS_AUTHORITY;
        const char *obstacle = obstacle_to_widening(mapper, position, fitter->wider);
        /* The column widens only once the whole record is known to fit. */
        if (obstacle)
            result = fit_narrowly(fitter, column, field, obstacle, value, error);
        else
            ARENA_PUSH(fitter->arena, &mapper->to_widen, (Widening){position, fitter->wider, NULL});
    }
    return result == FIT_REFUSED ? MAP_REFUSED : MAP_DONE;
}

static void note_ignored(Mapper *mapper, Text key) {
    if (mapper->ignored_names.count == MAPPER_MAX_IGNORED_NAMES)
        return;
    Buffer *name = &mapper->fitter.scratch;
    buffer_truncate(name, 0);
    json_write_string(name, text_prefix(key, LONGEST_NAME));
    for (size_t i = 0; i < mapper->ignored_names.count; i++) {
        if (text_is(buffer_text(name), mapper->ignored_names.items[i]))
            return;
    }
    Arena *arena = &mapper->rows.arena;
    ARENA_PUSH(arena, &mapper->ignored_names, arena_copy(arena, buffer_text(name)).data);
}

static MapResult add_column(Mapper *mapper, Text key, SqlType type, Error *error) {
    Text name = column_index_name_for(&mapper->index, key);
    Text shown = text_prefix(key, QUOTED_BYTES);
    if (memchr(name.data, '\0', name.size) || utf8_length(name) > LONGEST_NAME) {
        error_format(
            error, ERROR_DATA,
            "the field \"%.*s\" cannot name a column: the limit is %d characters, and no NUL",
            TEXT_ARGS(shown), LONGEST_NAME);
        return MAP_REFUSED;
    }
    if (mapper->rows.columns.count >= TABLE_MAX_COLUMNS) {
        error_format(error, ERROR_DATA,
                     "the field \"%.*s\" would pass the limit of %d columns a table",
                     TEXT_ARGS(shown), TABLE_MAX_COLUMNS);
        return MAP_REFUSED;
    }
    if (!mapper->authority)
        return MAP_NEEDS_AUTHORITY;
    rows_add_column(&mapper->rows, &(Column){.name = name.data, .type = type, .inferred = true});
    return MAP_DONE;
}

static inline int find_column(Mapper *mapper, size_t place, Text name) {
    if (mapper->takes_metadata && mapper->metadata_column != NO_COLUMN &&
        name.size == strlen(METADATA_COLUMN) && text_is_ignoring_case(name, METADATA_COLUMN))
        return mapper->metadata_column;
    return column_index_find(&mapper->index, &mapper->rows, place, name);
}

/* A key that is repeated replaces its value, as in any JSON reader; two keys may not share. */
static MapResult check_repeat(Mapper *mapper, const RecordField *fields, size_t last, int position,
                              Error *error) {
    size_t earlier = last - 1;
    while (earlier > 0 && find_column(mapper, earlier, fields[earlier].name) != position)
        earlier--;
    if (text_equal(fields[earlier].name, fields[last].name))
        return MAP_DONE;
    error_format(error, ERROR_DATA, "the fields \"%.*s\" and \"%.*s\" both belong to the column %s",
                 TEXT_ARGS(text_prefix(fields[earlier].name, QUOTED_BYTES)),
                 TEXT_ARGS(text_prefix(fields[last].name, QUOTED_BYTES)),
                 mapper->rows.columns.items[position].column.name);
    return MAP_REFUSED;
}

/* It looks only so far ahead, so that a record of repeats cannot take quadratic time. */
static bool is_replaced(const RecordField *field, const RecordField *end) {
    for (const RecordField *later = field + 1; later < end && later - field <= TABLE_MAX_COLUMNS;
         later++) {
        if (text_equal(later->name, field->name))
            return true;
    }
    return false;
}

/*
 * Nearly every field stands where it did in the last record, and is of its column's own type. This
 * takes such fields from `first` on, and returns the position of the first that is not.
 */
static size_t map_familiar(Mapper *mapper, const RecordField *fields, size_t first, size_t count) {
    const Rows *rows = &mapper->rows;
    const ColumnIndex *index = &mapper->index;
    if (index->column_count != rows->columns.count || mapper->takes_metadata)
        return first;
    const RememberedKey *recent = index->recent.items;
    const RowsColumn *columns = rows->columns.items;
    size_t end = count < index->remembered ? count : index->remembered;
    size_t row = rows->count;
    size_t at = row % ROWS_PER_BLOCK;
    uint64_t bit = UINT64_C(1) << at % 64;
    size_t i = first;
    for (; i < end; i++) {
        int position = recent[i].column;
        if (position == NO_COLUMN || position == mapper->metadata_column ||
            !column_index_same_key(&recent[i].key, fields[i].name))
            break;
        CellBlock *block = rows_block(&columns[position], row);
        Value value = {0};
        if (!block || block->given[at / 64] & bit ||
            !fit_quickly(columns[position].column.type, &fields[i], &value))
            break;
        block->given[at / 64] |= bit;
        block->valid[at / 64] |= value.is_null ? 0 : bit;
        __builtin_prefetch(block->cells + at + CELLS_AHEAD, 1);
        Int128 bits = value.number;
        memcpy(&block->cells[at], &bits, sizeof(Cell));
    }
    return i;
}

static MapResult map_fields(Mapper *mapper, const RecordField *fields, size_t count,
                            int64_t *ignored, Error *error) {
    Rows *rows = &mapper->rows;
    MapResult result = MAP_DONE;
    *ignored = 0;
    for (size_t i = 0; i < count && result == MAP_DONE; i++) {
        i = map_familiar(mapper, fields, i, count);
        if (i == count)
            break;
        const RecordField *field = &fields[i];
        int position = find_column(mapper, i, field->name);
        if (position == NO_COLUMN ||
            (position == mapper->metadata_column && !mapper->takes_metadata)) {
            SqlType type = field_column_type(field);
            bool gets_column = mapper->evolves && position == NO_COLUMN && type.kind != TYPE_NULL;
            if (!gets_column && field_is_null(field))
                continue;
            if (!gets_column) {
                note_ignored(mapper, field->name);
                ++*ignored;
                continue;
            }
            position = (int)rows->columns.count;
            result = add_column(mapper, field->name, type, error);
            if (result != MAP_DONE)
                break;
        }
        RowsColumn *column = &rows->columns.items[position];
        if (rows_is_given(column, rows->count)) {
            /* A null loses nothing by giving way, and before the column existed it always did. */
            if (!rows_get(column, rows->count).is_null)
                result = check_repeat(mapper, fields, i, position, error);
            if (result != MAP_DONE && field_is_null(field)) {
                result = MAP_DONE;
                continue;
            }
        }
        Value value = {0};
        if (result == MAP_DONE && !fit_quickly(column->column.type, field, &value)) {
            result = fit(mapper, position, field, &value, error);
            if (result == MAP_REFUSED && is_replaced(field, fields + count))
                result = MAP_DONE;
        }
        rows_set(rows, column, rows->count, &value);
    }
    return result;
}

static MapResult check_required(Mapper *mapper, const Origin *origin, Error *error) {
    const Rows *rows = &mapper->rows;
    for (size_t i = 0; i < rows->columns.count; i++) {
        RowsColumn *column = &rows->columns.items[i];
        bool gets_default =
            column_has_default(&column->column) && !rows_is_given(column, rows->count);
        bool gets_origin = (int)i == mapper->metadata_column && !(origin->omitted & OMIT_ALL);
        if (!column->column.not_null || gets_origin || gets_default ||
            !rows_get(column, rows->count).is_null)
            continue;
        if (!mapper->evolves || !mapper->drops_not_null) {
            error_format(error, ERROR_DATA, "it has no value for the NOT NULL column %s",
                         column->column.name);
            return MAP_REFUSED;
        }
        if (!mapper->authority)
            return MAP_NEEDS_AUTHORITY;
        column->column.not_null = false;
        mapper->changed_shape = true;
    }
    return MAP_DONE;
}

/* For a RECORD_METADATA that was declared as something other than VARIANT, or lacks parts. */
static MapResult set_metadata_text(Mapper *mapper, const Origin *origin, Error *error) {
    Rows *rows = &mapper->rows;
    Buffer text = {0};
    origin_write_json(&text, origin, rows->pushed_at);
    JsonValue json = {text_of(buffer_finish(&text, &rows->arena)), JSON_KIND_OBJECT, false};
    RecordField field = field_of_json(text_of(METADATA_COLUMN), json);
    Value value = {0};
    MapResult result = fit(mapper, mapper->metadata_column, &field, &value, error);
    rows_set(rows, &rows->columns.items[mapper->metadata_column], rows->count, &value);
    return result;
}

/* Keeps the row being built, or takes back all that it did. */
static MapResult finish_row(Mapper *mapper, MapResult result, size_t column_count,
                            const Origin *origin, Error *error) {
    Rows *rows = &mapper->rows;
    bool has_metadata = mapper->metadata_column != NO_COLUMN;
    bool is_packed = has_metadata && rows->columns.items[mapper->metadata_column].column.packed;
    if (result == MAP_DONE && has_metadata && (!is_packed || origin->omitted) &&
        !(origin->omitted & OMIT_ALL) &&
        !rows_is_given(&rows->columns.items[mapper->metadata_column], rows->count))
        result = set_metadata_text(mapper, origin, error);
    if (result == MAP_DONE && mapper->has_required_columns)
        result = check_required(mapper, origin, error);
    if (result != MAP_DONE) {
        if (rows->columns.count > column_count)
            column_index_clear(&mapper->index);
        rows_discard_row(rows, column_count);
        return result;
    }
    if (is_packed)
        LIST_PUSH(&rows->origins, origin);
    mapper->changed_shape |= rows->columns.count > column_count;
    rows->count++;
    return MAP_DONE;
}

MapResult mapper_add_row(Mapper *mapper, FieldList fields, const Origin *origin, int64_t *ignored,
                         Error *error) {
    Rows *rows = &mapper->rows;
    size_t column_count = rows->columns.count;
    mapper->to_widen.count = 0;
    MapResult result = map_fields(mapper, fields.items, fields.count, ignored, error);
    if (result == MAP_DONE && mapper->to_widen.count)
        result = check_required(mapper, origin, error);
    if (result == MAP_DONE && mapper->to_widen.count) {
        for (size_t i = 0; i < mapper->to_widen.count; i++) {
            const Widening *widening = &mapper->to_widen.items[i];
            widen(mapper, &rows->columns.items[widening->column], widening->type);
        }
        rows_discard_row(rows, rows->columns.count);
        result = map_fields(mapper, fields.items, fields.count, ignored, error);
    }
    return finish_row(mapper, result, column_count, origin, error);
}

MapResult mapper_add_content(Mapper *mapper, const RecordField *content, const Origin *origin,
                             Error *error) {
    Text key = text_of(CONTENT_COLUMN);
    Rows *rows = &mapper->rows;
    size_t column_count = rows->columns.count;
    int position = column_index_find(&mapper->index, rows, 0, key);
    MapResult result = MAP_DONE;
    if (position == NO_COLUMN && mapper->evolves) {
        position = (int)column_count;
        result = add_column(mapper, key, type_of(TYPE_VARIANT), error);
    } else if (position == NO_COLUMN) {
        error_format(error, ERROR_DATA,
                     "the table has no %s column, which enable.schematization=false needs",
                     CONTENT_COLUMN);
        result = MAP_REFUSED;
    }
    if (result == MAP_DONE && content) {
        RowsColumn *column = &rows->columns.items[position];
        Column declared = column->column;
        declared.inferred = false;
        RecordField json =
            field_of_json(key, field_json(content, &mapper->fitter.scratch, &rows->arena));
        Value value = {0};
        mapper->fitter.arena = &rows->arena;
        if (fit_field(&mapper->fitter, &declared, &json, &value, error) != FIT_DONE)
            result = MAP_REFUSED;
        rows_set(rows, column, rows->count, &value);
    }
    return finish_row(mapper, result, column_count, origin, error);
}
