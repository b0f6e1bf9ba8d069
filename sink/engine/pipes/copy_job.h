/*
 * One COPY while it runs, for the copy_*.c files.
 *
 * A pass reads the files on one thread and turns them into batches, which another thread writes
 * into one commit. So memory does not grow with the files, and nothing can be taken back alone once
 * it is written. Two things would need that: a file that turns out to be skipped after some of its
 * rows have gone, and a change to the table's columns. Both are rare, so the first pass just stops.
 * A survey then reads everything without writing, and settles which files are skipped and what the
 * table becomes; and a last pass loads the rest. A load that a view or a CHECK refuses is done
 * again too, after a pass that finds the records to blame.
 */
#pragma once

#include "sink/engine/pipes/copy.h"
#include "sink/engine/session/environment.h"
#include "sink/engine/stages/file_metadata.h"
#include "sink/engine/stages/inference.h"
#include "sink/rows/mapper.h"

typedef struct Transform Transform;

/* A record that a view or a CHECK refuses. */
typedef struct {
    int64_t position; /* among its file's records, from 1 */
    const char *message;
} Culprit;

typedef struct {
    LoadRecord record;
    LIST(Culprit) culprits; /* in order */
    bool is_settled;        /* it has failed, and no later pass reads it */
    bool is_unreadable;     /* as a whole, rather than in some of its records */
    const char *doubt;
} CopyFile;

typedef struct {
    Text column; /* as a field that names it exactly */
    MetadataKind kind;
} IncludedMetadata;

typedef struct {
    Run *run;
    CopyInto copy; /* with the stage's options, and ON_ERROR set */
    const Object *table;
    Stage stage;
    FileFormat format;
    ReadRequest request;
    FileDemand demand;
    const TimeZone *zone;
    LIST(size_t) targets; /* the position of each value's column; empty when matching by name */
    Transform *transform; /* or NULL */
    LIST(IncludedMetadata) included;
    bool evolves;
    const PipeLoad *pipe; /* or NULL */
    int64_t seen_version; /* of the history that chose the files */

    /* A pass owns these while it runs, apart from the files' names. */
    LIST(CopyFile) files;
    ColumnList columns; /* the table's, as the survey has left them */
    bool has_new_shape;
    bool is_surveyed;
    bool needs_survey; /* why the pass failed */
    bool notes_places;
    NameList ignored_names;
    Arena notes;
} CopyJob;

typedef struct {
    size_t file;
    int64_t number;
    int64_t line;
    int64_t character;
    const char *column; /* or NULL */
    const char *message;
    Text raw;
} Rejection;

typedef struct {
    size_t file;
    int64_t position;
} RecordPlace;

/* All that it points to is in its rows' arena. */
typedef struct {
    Mapper mapper;
    LIST(Rejection) rejections;
    LIST(RecordPlace) places; /* of each row, if the job notes them */
    size_t text_size;
} CopyBatch;

void copy_batch_free(CopyBatch *batch);

/* ---- copy_pass.c ---- */

/* Takes the batch over, whatever it returns. */
typedef bool (*BatchSink)(void *context, CopyBatch *batch, Error *error);

/* Reads the files that are not settled, and fills in their records. It may run on any thread. */
MUST_CHECK bool copy_pass(CopyJob *job, BatchSink sink, void *context, Error *error);

/* The same with the authority to change job->columns. On the session's thread, inside its read. */
MUST_CHECK bool copy_survey(CopyJob *job, BatchSink sink, void *context, Error *error);

/* ---- copy_rows.c: one record as one row ---- */

typedef struct {
    const CopyJob *job;
    CopyBatch *batch;
    const Value *metadata;
    Inference *inference; /* of the CSV at hand, in a survey; or NULL */
    ColumnIndex index;
    Arena scratch;
    bool prepares_fields;
    bool is_first_record;
    const char *failed_column; /* set with an error, if one is to blame */
} RowMaker;

/* Call it with each new batch. */
void row_maker_start(RowMaker *maker, CopyBatch *batch);
void row_maker_free(RowMaker *maker);

/* The record's own values or fields, or what the transformation made of them. */
MUST_CHECK MapResult row_maker_add(RowMaker *maker, const FileRecord *record, Error *error);

/* ---- copy_transform.c: the SELECT ---- */

typedef struct {
    SqlType type;
    SqlType cast; /* a last cast that is left to the caller; TYPE_NULL for none */
} TransformOutput;

MUST_CHECK bool transform_bind(CopyJob *job, Binder *binder);
const TransformOutput *transform_outputs(const Transform *transform);

/* Copies the record. True if it is time for transform_flush. */
bool transform_add(Transform *transform, const FileRecord *record, const Value *metadata);

/* Visits the records in order, each with its outputs as its values or with a fault; then is empty.
 */
typedef bool (*RecordVisitor)(void *context, const FileRecord *record, Error *error);
MUST_CHECK bool transform_flush(Transform *transform, RecordVisitor visit, void *context,
                                Error *error);
void transform_clear(Transform *transform);

/* Freeing NULL does nothing. */
void transform_free(Transform *transform);

/* ---- copy_write.c, copy_culprits.c and copy_validate.c ---- */

/* Loads the job's files: into the open transaction if there is one, and otherwise in one commit. */
MUST_CHECK bool copy_write(CopyJob *job, Error *error);

/* Adds the rows in a commit that is taken back. */
MUST_CHECK bool copy_try_rows(CopyJob *job, Rows *rows, Error *error);

/* After a load has failed with `error`, which stays if no record fails by itself. */
MUST_CHECK bool copy_find_culprits(CopyJob *job, Error *error);

/* VALIDATION_MODE. */
MUST_CHECK bool copy_validate(CopyJob *job, Error *error);

static inline const char *copy_file_label(const CopyJob *job, size_t file, Arena *arena) {
    return arena_printf(arena, "%s%s", job->stage.label, job->files.items[file].record.file_name);
}
