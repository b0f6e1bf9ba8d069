/*
 * Inserts decoded rows through a table function that fills DuckDB's vectors straight from them. An
 * appender would copy them all once more, and then wait for its insert by spinning.
 */
#include "sink/engine/store/internal.h"
#include "sink/rows/rows.h"

#include <inttypes.h>
#include <stdio.h>

#define FUNCTION_NAME "decoded_rows"

enum { HIDDEN_COLUMNS = 3 };

/* The records were written a whole buffer ago, so each is fetched this many rows before its turn.
 */
enum { LOOK_AHEAD = 16 };

struct RowSource {
    const Rows *rows;
    const RowsColumn **columns; /* in physical order */
    int64_t first_row_id;
    int64_t version;
    size_t next_row;
    size_t text_size;
};

static void *data_of(duckdb_data_chunk chunk, idx_t index) {
    return duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, index));
}

typedef struct {
    uint64_t words[ROWS_PER_BLOCK / 64];
} Validity;

static bool are_all_set(const uint64_t *bits, size_t count) {
    for (size_t i = 0; i < count / 64; i++) {
        if (bits[i] != UINT64_MAX)
            return false;
    }
    return count % 64 == 0 || ~bits[count / 64] << (64 - count % 64) == 0;
}

/* A vector without a mask takes DuckDB's quicker loops, so it gets one only if it has a NULL. */
static void set_validity(duckdb_data_chunk chunk, idx_t index, const uint64_t *bits, size_t count) {
    if (are_all_set(bits, count))
        return;
    duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, index);
    duckdb_vector_ensure_validity_writable(vector);
    memcpy(duckdb_vector_get_validity(vector), bits, sizeof(Validity));
}

/* The text outlives the statement, so the vector may point at it. */
static inline void borrow(duckdb_string_t *string, Text text) {
    *string = (duckdb_string_t){.value.inlined.length = (uint32_t)text.size};
    char *inlined = string->value.inlined.inlined;
    /* Copies of a fixed size compile to single moves; where they overlap, they agree. */
    if (text.size > sizeof string->value.inlined.inlined) {
        memcpy(string->value.pointer.prefix, text.data, 4);
        string->value.pointer.ptr = (char *)text.data;
    } else if (text.size >= 4) {
        size_t middle = text.size / 2 - 2;
        memcpy(inlined, text.data, 4);
        memcpy(inlined + middle, text.data + middle, 4);
        memcpy(inlined + text.size - 4, text.data + text.size - 4, 4);
    } else {
        for (size_t i = 0; i < text.size; i++)
            inlined[i] = text.data[i];
    }
}

/* Returns the size of the text. */
static size_t fill_text(const CellBlock *block, duckdb_string_t *strings, size_t count) {
    size_t size = 0;
    for (size_t row = 0; row < count; row++) {
        Text text = {0};
        if (row + LOOK_AHEAD < count && rows_bit(block->valid, row + LOOK_AHEAD)) {
            memcpy(&text, &block->cells[row + LOOK_AHEAD], sizeof text);
            __builtin_prefetch(text.data);
            text = (Text){0};
        }
        if (rows_bit(block->valid, row))
            memcpy(&text, &block->cells[row], sizeof text);
        borrow(&strings[row], text);
        size += text.size;
    }
    return size;
}

static bool fill_column(RowSource *input, const RowsColumn *source, duckdb_data_chunk chunk,
                        idx_t index, size_t count, Error *error) {
    size_t first = input->next_row;
    const CellBlock *block = rows_block(source, first);
    set_validity(chunk, index, block ? block->valid : (Validity){0}.words, count);
    if (!block)
        return true;
    DuckColumn column;
    if (!duck_column_open(&column, duckdb_data_chunk_get_vector(chunk, index), source->column.type,
                          error))
        return false;
    if (type_holds_text(source->column.type)) {
        input->text_size += fill_text(block, column.data, count);
    } else if (column.kind == TYPE_NUMBER && column.storage == DUCKDB_TYPE_HUGEINT &&
               __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
        memcpy(column.data, block->cells, count * sizeof(Cell));
    } else {
        for (size_t row = 0; row < count; row++)
            duck_column_write(&column, row, rows_get(source, first + row));
    }
    return true;
}

static void fill_parts(const Rows *rows, duckdb_data_chunk chunk, idx_t index, size_t first,
                       size_t count) {
    duckdb_string_t *topics = data_of(chunk, index + PART_TOPIC);
    int32_t *partitions = data_of(chunk, index + PART_PARTITION);
    int64_t *offsets = data_of(chunk, index + PART_OFFSET);
    int64_t *times = data_of(chunk, index + PART_TIME);
    bool *time_kinds = data_of(chunk, index + PART_IS_LOG_APPEND_TIME);
    int64_t *pushed = data_of(chunk, index + PART_PUSHED);
    duckdb_string_t *keys = data_of(chunk, index + PART_KEY);
    duckdb_string_t *headers = data_of(chunk, index + PART_HEADERS);
    /* Without any parts, the column reads as NULL. */
    Validity has_parts = {0};
    Validity has_time = {0};
    Validity has_key = {0};
    Validity has_headers = {0};
    Text topic = {0};
    for (size_t row = 0; row < count; row++) {
        if (row + LOOK_AHEAD < count) {
            const char *later = (const char *)rows->origins.items[first + row + LOOK_AHEAD];
            __builtin_prefetch(later);
            __builtin_prefetch(later + sizeof(Origin) - 1);
        }
        if (row + LOOK_AHEAD / 2 < count)
            __builtin_prefetch(rows->origins.items[first + row + LOOK_AHEAD / 2]->key.data);
        const Origin *origin = rows->origins.items[first + row];
        if (origin->topic != topic.data)
            topic = text_of(origin->topic);
        borrow(&topics[row], topic);
        partitions[row] = origin->partition;
        offsets[row] = origin->offset;
        times[row] = origin->time;
        time_kinds[row] = origin->is_log_append_time;
        pushed[row] = rows->pushed_at;
        borrow(&keys[row], origin->key);
        borrow(&headers[row], origin->headers);
        uint64_t bit = (uint64_t) !(origin->omitted & OMIT_ALL) << row % 64;
        has_parts.words[row / 64] |= bit;
        has_time.words[row / 64] |= origin->time >= 0 ? bit : 0;
        has_key.words[row / 64] |= origin->key.data ? bit : 0;
        has_headers.words[row / 64] |= origin->headers.data ? bit : 0;
    }
    const Validity *own[PART_COUNT] = {
        [PART_TIME] = &has_time, [PART_KEY] = &has_key, [PART_HEADERS] = &has_headers};
    for (size_t part = 0; part < PART_COUNT; part++)
        set_validity(chunk, index + part, (own[part] ? own[part] : &has_parts)->words, count);
}

static bool fill_rows(RowSource *input, duckdb_data_chunk chunk, size_t count, Error *error) {
    size_t first = input->next_row;
    int64_t *row_ids = data_of(chunk, 0);
    int64_t *versions = data_of(chunk, 1);
    for (size_t row = 0; row < count; row++) {
        row_ids[row] = input->first_row_id + (int64_t)(first + row);
        versions[row] = input->version;
    }
    bool *firsts = memset(data_of(chunk, 2), true, count);
    for (size_t row = 0; input->rows->identities && row < count; row++) {
        row_ids[row] = input->rows->identities[first + row].row_id;
        firsts[row] = input->rows->identities[first + row].is_first;
    }
    idx_t index = HIDDEN_COLUMNS;
    for (size_t i = 0; i < input->rows->columns.count; i++) {
        if (!fill_column(input, input->columns[i], chunk, index++, count, error))
            return false;
        if (input->columns[i]->column.packed) {
            fill_parts(input->rows, chunk, index, first, count);
            index += PART_COUNT;
        }
    }
    return true;
}

static void declare_column(duckdb_bind_info info, size_t *count, duckdb_logical_type type) {
    char name[24];
    (void)snprintf(name, sizeof name, "c%zu", ++*count);
    duckdb_bind_add_result_column(info, name, type);
    duckdb_destroy_logical_type(&type);
}

static void bind_scan(duckdb_bind_info info) {
    static const duckdb_type hidden[HIDDEN_COLUMNS] = {DUCKDB_TYPE_BIGINT, DUCKDB_TYPE_BIGINT,
                                                       DUCKDB_TYPE_BOOLEAN};
    const RowSource *source = ((Store *)duckdb_bind_get_extra_info(info))->row_source;
    size_t count = 0;
    for (size_t i = 0; i < HIDDEN_COLUMNS; i++)
        declare_column(info, &count, duckdb_create_logical_type(hidden[i]));
    for (size_t i = 0; i < source->rows->columns.count; i++) {
        const Column *column = &source->columns[i]->column;
        declare_column(info, &count, duck_logical_type(column->type));
        for (size_t part = 0; column->packed && part < PART_COUNT; part++)
            declare_column(info, &count, duckdb_create_logical_type(PACKED_PARTS[part].type));
    }
}

static void start_scan(duckdb_init_info info) {
    duckdb_init_set_max_threads(info, 1);
}

static void scan(duckdb_function_info info, duckdb_data_chunk chunk) {
    RowSource *source = ((Store *)duckdb_function_get_extra_info(info))->row_source;
    size_t left = source->rows->count - source->next_row;
    size_t count = left < ROWS_PER_BLOCK ? left : ROWS_PER_BLOCK;
    Error error;
    if (count && !fill_rows(source, chunk, count, &error))
        duckdb_function_set_error(info, error.message);
    source->next_row += count;
    duckdb_data_chunk_set_size(chunk, count);
}

bool decoded_rows_register(Connection *connection, Error *error) {
    duckdb_table_function function = duckdb_create_table_function();
    duckdb_table_function_set_name(function, FUNCTION_NAME);
    duckdb_table_function_set_extra_info(function, connection->store, NULL);
    duckdb_table_function_set_bind(function, bind_scan);
    duckdb_table_function_set_init(function, start_scan);
    duckdb_table_function_set_function(function, scan);
    bool ok = duckdb_vector_size() == ROWS_PER_BLOCK &&
              duckdb_register_table_function(connection->handle, function) == DuckDBSuccess;
    duckdb_destroy_table_function(&function);
    return ok || error_set(error, ERROR_FATAL, "this build of DuckDB cannot take decoded rows");
}

static int compare_ids(const void *left, const void *right) {
    int64_t a = (*(const RowsColumn *const *)left)->column.id;
    int64_t b = (*(const RowsColumn *const *)right)->column.id;
    return (a > b) - (a < b);
}

static bool has_shape_of(const Rows *rows, const Object *table) {
    bool same = rows->columns.count == table->columns.count;
    for (size_t i = 0; same && i < table->columns.count; i++) {
        const Column *decoded = &rows->columns.items[i].column;
        const Column *stored = &table->columns.items[i];
        same = decoded->id == stored->id && type_equal(decoded->type, stored->type) &&
               decoded->packed == stored->packed &&
               (!stored->packed || rows->origins.count == rows->count);
    }
    return same;
}

bool decoded_rows_insert(Commit *commit, const Object *table, const Rows *rows, Error *error) {
    if (!has_shape_of(rows, table))
        return error_set(error, ERROR_CONFLICT, "the columns of %s have changed", table->name);
    /* Upserts read rows here and there, which zstd would make slow. */
    if (!rows->identities && !physical_suit_to_rows(commit->connection, table, rows, error))
        return false;
    /* Ids rise as columns are added, so their order is the physical one. */
    size_t count = rows->columns.count;
    const RowsColumn **columns = ARENA_ARRAY(&commit->arena, const RowsColumn *, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = &rows->columns.items[i];
    qsort((void *)columns, count, sizeof(void *), compare_ids);
    RowSource source = {rows, columns, commit->counters.last_row_id + 1, commit->counters.version,
                        0,    0};
    if (!rows->identities) {
        commit->counters.last_row_id += (int64_t)rows->count;
        checkpoints_note_append(commit, table->id, rows->count);
    }
    Store *store = commit->connection->store;
    store->row_source = &source;
    const char *sql = arena_printf(&commit->arena,
                                   "INSERT INTO t%" PRId64 " FROM " FUNCTION_NAME "()", table->id);
    bool ok = connection_await(commit->connection, sql, error);
    store->row_source = NULL;
    return ok && large_rows_count(store, table->id, rows->count, source.text_size, error);
}
