/* Tells from a sample of rows whether a column's texts are short and seldom repeat. */
#include "sink/engine/store/internal.h"
#include "sink/rows/rows.h"

enum { MOST_ROWS = 4096 };

typedef struct {
    size_t distinct_percent;
    size_t
        average_size; /* a dictionary costs by the text and zstd by the byte, so it loses above */
} Bounds;

/* With 99% of such a sample distinct, there are more values than a row group has rows. */
static const Bounds PLAIN_TEXT = {99, 128};

/* Queries make no use of a dictionary of JSON, and its keys make it quick for zstd. */
static const Bounds JSON_TEXT = {75, KIB};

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

static bool is_distinct(const Rows *rows, const RowsColumn *column, Bounds bounds) {
    size_t count = rows->count < MOST_ROWS ? rows->count : MOST_ROWS;
    uint64_t hashes[MOST_ROWS];
    size_t size = 0;
    for (size_t row = 0; row < count; row++) {
        Text text = text_at(rows, column, row);
        hashes[row] = text_hash(text, 0);
        size += text.size;
    }
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++)
        distinct += hashes[i] != hashes[i - 1];
    return distinct * 100 >= count * bounds.distinct_percent && size <= count * bounds.average_size;
}

bool distinct_text_in_column(const Rows *sample, int64_t column_id) {
    const RowsColumn *column = sample->columns.items;
    while (column->column.id != column_id)
        column++;
    SqlType type = column->column.type;
    return type_holds_text(type) &&
           is_distinct(sample, column, type_is_json(type) ? JSON_TEXT : PLAIN_TEXT);
}

bool distinct_text_in_keys(const Rows *sample) {
    return is_distinct(sample, NULL, PLAIN_TEXT);
}
