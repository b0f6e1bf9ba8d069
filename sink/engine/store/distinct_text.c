/* Tells from a sample of rows whether a column's texts seldom repeat. */
#include "sink/engine/store/internal.h"
#include "sink/rows/rows.h"

enum { MOST_ROWS = 4096 };

/*
 * With 99% of such a sample distinct, there are more values than a row group has rows. Queries make
 * no use of a dictionary of JSON, so less will do there.
 */
enum { DISTINCT_PERCENT = 99, DISTINCT_JSON_PERCENT = 75 };

static int compare_hashes(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Of the column, or of the records' keys if that is NULL. No data for a NULL. */
static Text text_at(const Rows *rows, const RowsColumn *column, size_t row) {
    if (!column)
        return rows->origins.items[row]->key;
    Value value = rows_get(column, row);
    return value.is_null ? (Text){0} : value.text;
}

static bool is_distinct(const Rows *rows, const RowsColumn *column, size_t percent) {
    size_t count = rows->count < MOST_ROWS ? rows->count : MOST_ROWS;
    uint64_t hashes[MOST_ROWS];
    for (size_t row = 0; row < count; row++)
        hashes[row] = text_hash(text_at(rows, column, row), 0);
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++)
        distinct += hashes[i] != hashes[i - 1];
    return distinct * 100 >= count * percent;
}

bool distinct_text_in_column(const Rows *sample, int64_t column_id) {
    const RowsColumn *column = sample->columns.items;
    while (column->column.id != column_id)
        column++;
    SqlType type = column->column.type;
    return type_holds_text(type) &&
           is_distinct(sample, column,
                       type_is_json(type) ? DISTINCT_JSON_PERCENT : DISTINCT_PERCENT);
}

bool distinct_text_in_keys(const Rows *sample) {
    return is_distinct(sample, NULL, DISTINCT_PERCENT);
}
