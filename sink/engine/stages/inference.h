/* The columns that would hold the records of some files. One thread at a time. */
#pragma once

#include "sink/engine/stages/readers/file_reader.h"
#include "sink/rows/column_index.h"

/* Zero it, and release it with inference_free. */
typedef struct {
    Rows rows; /* only its columns; one that has only been NULL is of TYPE_NULL */
    ColumnIndex index;
    bool keeps_case;
} Inference;

/* Widens the columns to hold a record that was read by name. */
void inference_add(Inference *inference, const FileFormat *format, FieldList fields);

/* TYPE_NULL if nothing is known of that field. */
SqlType inference_type(Inference *inference, Text name);
void inference_free(Inference *inference);
