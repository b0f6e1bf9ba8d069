/*
 * Prints rows as an aligned table. Wide characters take two cells, and control characters are
 * escaped, so data cannot move the cursor. Rows are held back only a page at a time: the columns
 * of a long result widen where they must, under a repeated header. One thread at a time.
 */
#pragma once

#include "connector/cli/terminal.h"

typedef struct TablePrinter TablePrinter;

typedef enum { ALIGN_LEFT, ALIGN_RIGHT } Alignment;

TablePrinter *table_printer_new(FILE *out);

/* All columns come before the first cell. */
void table_printer_add_column(TablePrinter *table, const char *name, Alignment alignment);

/* Cells fill rows from left to right. A Text without data shows as NULL. */
void table_printer_add_cell(TablePrinter *table, Text text);

/* Prints what is left, and frees the printer. */
void table_printer_finish(TablePrinter *table);
