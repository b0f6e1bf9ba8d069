/* A row is its size, and then each Value as it is in memory, followed by any text that it has. */
#include "sink/engine/scripting/spool.h"

#include "base/files.h"

#include <stdio.h>
#include <unistd.h>

#define MEMORY_SIZE (256 * KIB)
#define WINDOW_SIZE (64 * KIB)

struct Spool {
    size_t references;
    const char *folder;
    Arena arena;
    RowSet shape;
    size_t row_count;
    int file; /* negative until it is needed */
    size_t file_size;
    Buffer tail; /* the rows after those in the file */
};

Spool *spool_new(const char *folder) {
    Spool *spool = memory_zeroed(sizeof *spool);
    *spool = (Spool){.references = 1, .folder = folder ? folder : P_tmpdir, .file = -1};
    spool->shape.arena = &spool->arena;
    return spool;
}

void spool_release(Spool *spool) {
    if (!spool || --spool->references > 0)
        return;
    if (spool->file >= 0)
        close(spool->file);
    buffer_free(&spool->tail);
    arena_free(&spool->arena);
    free(spool);
}

const ResultColumn *spool_columns(const Spool *spool, size_t *count) {
    *count = spool->shape.columns.count;
    return spool->shape.columns.items;
}

size_t spool_row_count(const Spool *spool) {
    return spool->row_count;
}

static bool spill(Spool *spool, Error *error) {
    if (spool->file < 0) {
        char *path = (char *)arena_printf(&spool->arena, "%s/cursor-XXXXXX", spool->folder);
        spool->file = mkstemp(path);
        if (spool->file < 0 || unlink(path) != 0)
            return error_from_errno(error, ERROR_RETRY, "cannot make a file in %s", spool->folder);
    }
    if (!file_write_all(spool->file, buffer_text(&spool->tail)))
        return error_from_errno(error, ERROR_RETRY, "cannot write the rows of a cursor");
    spool->file_size += spool->tail.size;
    buffer_truncate(&spool->tail, 0);
    return true;
}

static bool has_text(const Spool *spool, const Value *row, size_t index) {
    return !row[index].is_null && type_holds_text(spool->shape.columns.items[index].type);
}

static bool add_columns(void *context, const ResultColumn *columns, size_t count, Error *error) {
    (void)error;
    Spool *spool = context;
    for (size_t i = 0; i < count; i++)
        row_set_add_column(&spool->shape, columns[i].name, columns[i].type);
    return true;
}

static bool add_row(void *context, const Value *cells, size_t count, Error *error) {
    Spool *spool = context;
    size_t size = count * sizeof(Value);
    for (size_t i = 0; i < count; i++)
        size += has_text(spool, cells, i) ? cells[i].text.size : 0;
    buffer_append(&spool->tail, (Text){(const char *)&size, sizeof size});
    buffer_append(&spool->tail, (Text){(const char *)cells, count * sizeof(Value)});
    for (size_t i = 0; i < count; i++)
        if (has_text(spool, cells, i))
            buffer_append(&spool->tail, cells[i].text);
    spool->row_count++;
    return spool->tail.size < MEMORY_SIZE || spill(spool, error);
}

ValueWriter spool_writer(Spool *spool) {
    return (ValueWriter){.columns = add_columns, .row = add_row, .context = spool};
}

void spool_open(SpoolReader *reader, Spool *spool) {
    spool->references++;
    spool_close(reader);
    reader->spool = spool;
    reader->row = memory_zeroed((spool->shape.columns.count + 1) * sizeof(Value));
}

void spool_close(SpoolReader *reader) {
    spool_release(reader->spool);
    free(reader->row);
    buffer_free(&reader->window);
    *reader = (SpoolReader){0};
}

/* The next bytes. A row lies wholly in the file or wholly in the tail. */
static const char *take(SpoolReader *reader, size_t size, Error *error) {
    const Spool *spool = reader->spool;
    size_t start = reader->offset;
    reader->offset += size;
    if (start >= spool->file_size)
        return spool->tail.data + (start - spool->file_size);
    if (start + size > reader->window_start + reader->window.size) {
        size_t wanted = size > WINDOW_SIZE ? size : WINDOW_SIZE;
        buffer_truncate(&reader->window, 0);
        ssize_t got =
            pread(spool->file, buffer_extend(&reader->window, wanted), wanted, (off_t)start);
        buffer_truncate(&reader->window, got > 0 ? (size_t)got : 0);
        reader->window_start = start;
        if (reader->window.size < size) {
            reader->offset = spool->file_size + spool->tail.size;
            error_format_errno(error, ERROR_RETRY, "cannot read the rows of a cursor");
            return NULL;
        }
    }
    return reader->window.data + (start - reader->window_start);
}

bool spool_next(SpoolReader *reader, const Value **row, Error *error) {
    const Spool *spool = reader->spool;
    *row = NULL;
    if (reader->offset == spool->file_size + spool->tail.size)
        return true;
    size_t size;
    const char *bytes = take(reader, sizeof size, error);
    if (!bytes)
        return false;
    memcpy(&size, bytes, sizeof size);
    bytes = take(reader, size, error);
    if (!bytes)
        return false;
    size_t count = spool->shape.columns.count;
    memcpy(reader->row, bytes, count * sizeof(Value));
    bytes += count * sizeof(Value);
    for (size_t i = 0; i < count; i++) {
        if (has_text(spool, reader->row, i)) {
            reader->row[i].text.data = bytes;
            bytes += reader->row[i].text.size;
        }
    }
    *row = reader->row;
    return true;
}
