#include "connector/cli/table.h"

enum {
    PAGE_ROWS = 1000,
    PAGE_SIZE_LIMIT = 4 * MIB,
    WIDEST_COLUMN = 200, /* a longer cell is shown whole, but the others are not padded to it */
};

typedef struct {
    Text text; /* escaped */
    size_t width;
} Cell;

typedef struct {
    Cell heading;
    Alignment alignment;
    size_t width;
} TableColumn;

struct TablePrinter {
    FILE *out;
    Arena headings;
    LIST(TableColumn) columns;
    Arena page;
    LIST(Cell) cells; /* of the page */
    bool needs_header;
    Buffer scratch;
};

TablePrinter *table_printer_new(FILE *out) {
    TablePrinter *table = memory_zeroed(sizeof *table);
    *table = (TablePrinter){.out = out, .needs_header = true};
    return table;
}

static Cell make_cell(TablePrinter *table, Text text, Arena *arena) {
    buffer_truncate(&table->scratch, 0);
    size_t width = terminal_escape(&table->scratch, text);
    return (Cell){arena_copy(arena, buffer_text(&table->scratch)), width};
}

void table_printer_add_column(TablePrinter *table, const char *name, Alignment alignment) {
    Cell heading = make_cell(table, text_of(name), &table->headings);
    LIST_PUSH(&table->columns, (TableColumn){heading, alignment, heading.width});
}

static void append_run(Buffer *line, char c, size_t count) {
    memset(buffer_extend(line, count), c, count);
}

static void append_cell(TablePrinter *table, size_t index, Cell cell) {
    const TableColumn *column = &table->columns.items[index];
    Buffer *line = &table->scratch;
    bool is_last = index + 1 == table->columns.count;
    size_t padding = column->width > cell.width ? column->width - cell.width : 0;
    if (index)
        buffer_append_string(line, is_last && !cell.text.size ? " |" : " | ");
    if (column->alignment == ALIGN_RIGHT && (cell.text.size || !is_last))
        append_run(line, ' ', padding);
    buffer_append(line, cell.text);
    if (is_last)
        buffer_append_char(line, '\n');
    else if (column->alignment == ALIGN_LEFT)
        append_run(line, ' ', padding);
}

static void append_header(TablePrinter *table) {
    for (size_t i = 0; i < table->columns.count; i++)
        append_cell(table, i, table->columns.items[i].heading);
    for (size_t i = 0; i < table->columns.count; i++) {
        append_run(&table->scratch, '-', table->columns.items[i].width);
        buffer_append_string(&table->scratch, i + 1 < table->columns.count ? "-+-" : "\n");
    }
}

static void print_page(TablePrinter *table) {
    buffer_truncate(&table->scratch, 0);
    if (table->needs_header)
        append_header(table);
    for (size_t i = 0; i < table->cells.count; i++)
        append_cell(table, i % table->columns.count, table->cells.items[i]);
    (void)fwrite(buffer_string(&table->scratch), 1, table->scratch.size, table->out);
    table->needs_header = false;
    table->cells.count = 0;
    arena_free(&table->page);
}

void table_printer_add_cell(TablePrinter *table, Text text) {
    size_t column_count = table->columns.count;
    TableColumn *column = &table->columns.items[table->cells.count % column_count];
    Cell cell = make_cell(table, text.data ? text : text_of("NULL"), &table->page);
    size_t width = cell.width < WIDEST_COLUMN ? cell.width : WIDEST_COLUMN;
    if (width > column->width) {
        column->width = width;
        table->needs_header = true;
    }
    LIST_PUSH(&table->cells, cell);
    if (table->cells.count % column_count == 0 &&
        (table->cells.count / column_count >= PAGE_ROWS || table->page.size >= PAGE_SIZE_LIMIT))
        print_page(table);
}

void table_printer_finish(TablePrinter *table) {
    if (table->columns.count)
        print_page(table);
    arena_free(&table->headings);
    buffer_free(&table->scratch);
    free(table->columns.items);
    free(table->cells.items);
    free(table);
}
