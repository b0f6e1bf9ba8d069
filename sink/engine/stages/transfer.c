/*
 * LIST, REMOVE, PUT and GET. The local side of PUT and GET is the engine's own file system, inside
 * stage.roots, since a statement may come from any client that has the token.
 */
#include "base/clock.h"
#include "sink/engine/stages/readers/text_source.h"
#include "sink/engine/stages/stage_statements.h"

#include <fnmatch.h>
#include <zlib.h>

enum { STEP = 256 * KIB, GZIP_WINDOW = 16 + MAX_WBITS, ZLIB_MEMORY_LEVEL = 8 };

typedef struct {
    StageLocation stage;
    const char *local_url;
    const char *pattern;
    bool auto_compress;
    bool overwrite;
} Transfer;

/* ---- Parsing ---- */

static const char *parse_local_url(Parser *parser) {
    if (location_is_next(parser) && !text_starts_with(parser_peek(parser, 0).text, "@")) {
        StageLocation location = location_parse(parser);
        if (location.kind == LOCATION_URL)
            return location.path;
    }
    parser_fail_expected(parser, "a local path, such as file:///data/orders.csv");
    return "";
}

static bool read_flag(Parser *parser, const Setting *setting) {
    bool is_true = text_is_ignoring_case(text_of(setting->value), "TRUE");
    if (!is_true && !text_is_ignoring_case(text_of(setting->value), "FALSE"))
        parser_fail(parser, setting->position, "%s takes TRUE or FALSE", setting->name);
    return is_true;
}

static void parse_options(Parser *parser, const Statement *statement, const char *allowed) {
    Transfer *transfer = statement->details;
    Settings settings = {0};
    while (setting_accept(parser, &settings)) {
        const Setting *setting = &settings.items[settings.count - 1];
        if (!lexer_token_is_any((SqlToken){TOKEN_WORD, text_of(setting->name)}, allowed))
            parser_fail(parser, setting->position, "%s is not an option of %s, which has %s",
                        setting->name, statement->form->keywords, allowed);
        else if (strcmp(setting->name, "PATTERN") == 0)
            transfer->pattern = setting->value;
        else if (strcmp(setting->name, "AUTO_COMPRESS") == 0)
            transfer->auto_compress = read_flag(parser, setting);
        else if (strcmp(setting->name, "OVERWRITE") == 0)
            transfer->overwrite = read_flag(parser, setting);
    }
}

static Transfer *start(Parser *parser, Statement *statement) {
    return statement->details = ARENA_NEW(parser->arena, Transfer);
}

static void parse_list(Parser *parser, Statement *statement) {
    start(parser, statement)->stage = location_parse(parser);
    parse_options(parser, statement, "PATTERN");
}

/* A file's first bytes say how it is compressed, so SOURCE_COMPRESSION has nothing to add. */
static void parse_put(Parser *parser, Statement *statement) {
    Transfer *transfer = start(parser, statement);
    transfer->auto_compress = true;
    transfer->local_url = parse_local_url(parser);
    transfer->stage = location_parse(parser);
    parse_options(parser, statement, "AUTO_COMPRESS OVERWRITE PARALLEL SOURCE_COMPRESSION");
}

static void parse_get(Parser *parser, Statement *statement) {
    Transfer *transfer = start(parser, statement);
    transfer->stage = location_parse(parser);
    transfer->local_url = parse_local_url(parser);
    parse_options(parser, statement, "PATTERN PARALLEL");
}

/* ---- LIST and REMOVE ---- */

static bool find_stage(Run *run, Stage *stage, Error *error) {
    const Transfer *transfer = run->statement->details;
    NameScope scope = run_scope(run);
    return stage_resolve(&run->engine->options, &scope, &transfer->stage, stage, error);
}

static bool find_files(Run *run, Stage *stage, StoredFiles *files, Error *error) {
    const Transfer *transfer = run->statement->details;
    return find_stage(run, stage, error) &&
           stage_list(stage, transfer->pattern, run->arena, files, error);
}

static RowSet *start_result(Run *run, const ColumnSpec *columns, size_t count) {
    RowSet *rows = run_new_rows(run);
    row_set_add_columns(rows, columns, count);
    run_set_result(run, rows);
    return rows;
}

/* An engine without a directory is a dry run, which must leave all files alone. */
static bool is_dry_run(const Run *run) {
    return !run->engine->options.data_dir;
}

static void add_http_date(RowSet *rows, int64_t time) {
    row_set_add_string(rows, clock_format(time, "%a, %d %b %Y %H:%M:%S GMT").text);
}

static bool run_list(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    static const ColumnSpec columns[] = {{"name", TYPE_VARCHAR},
                                         {"size", TYPE_NUMBER},
                                         {"md5", TYPE_VARCHAR},
                                         {"last_modified", TYPE_VARCHAR}};
    Stage stage;
    StoredFiles files;
    run_read_end(run);
    if (!find_files(run, &stage, &files, error))
        return false;
    RowSet *rows = start_result(run, columns, COUNT_OF(columns));
    for (const StoredFile *file = files.items; file < files.items + files.count; file++) {
        char md5[MD5_TEXT_SIZE];
        Error unreadable;
        if (!run_check_stop(run, error))
            return false;
        row_set_add_string(rows, arena_printf(run->arena, "%s%s", stage.label, file->path));
        row_set_add_number(rows, file->size);
        row_set_add_string(rows,
                           stage_file_md5(&stage.store, file->path, md5, &unreadable) ? md5 : NULL);
        add_http_date(rows, file->modified_at);
    }
    return true;
}

static bool run_remove(Run *run, const Statement *statement, Error *error) {
    (void)statement;
    static const ColumnSpec columns[] = {{"name", TYPE_VARCHAR}, {"result", TYPE_VARCHAR}};
    Stage stage;
    StoredFiles files;
    if (!find_files(run, &stage, &files, error))
        return false;
    RowSet *rows = start_result(run, columns, COUNT_OF(columns));
    for (size_t i = 0; !is_dry_run(run) && i < files.count; i++) {
        if (!run_check_stop(run, error) ||
            !file_store_remove(&stage.store, files.items[i].path, error))
            return false;
        row_set_add_string(rows,
                           arena_printf(run->arena, "%s%s", stage.label, files.items[i].path));
        row_set_add_string(rows, "removed");
    }
    return true;
}

/* ---- Copying one file ---- */

typedef struct {
    const FileStore *store;
    const char *path;
} Place;

/* With no bytes, it ends the stream. */
static bool write_compressed(z_stream *zlib, Text bytes, char *room, FileOutput *output,
                             Error *error) {
    zlib->next_in = (Bytef *)bytes.data;
    zlib->avail_in = (uInt)bytes.size;
    do {
        zlib->next_out = (Bytef *)room;
        zlib->avail_out = STEP;
        (void)deflate(zlib, bytes.size ? Z_NO_FLUSH : Z_FINISH);
        if (!file_output_write(output, (Text){room, STEP - zlib->avail_out}, error))
            return false;
    } while (zlib->avail_out == 0);
    return true;
}

typedef enum { AS_IT_IS, THROUGH_GZIP } Treatment;

static bool copy_file(const Run *run, Place from, Place to, Treatment treatment, Error *error) {
    z_stream zlib = {0};
    if (deflateInit2(&zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, ERROR_RETRY, "cannot start compressing");
    FileInput *input = file_store_open(from.store, from.path, error);
    FileOutput *output = input ? file_store_create(to.store, to.path, error) : NULL;
    char *bytes = memory_resize(NULL, 2 * (size_t)STEP);
    bool ok = output != NULL;
    for (size_t size = STEP; ok && size;) {
        size = STEP;
        ok = run_check_stop(run, error) && file_input_read(input, bytes, &size, error) &&
             (treatment == THROUGH_GZIP
                  ? write_compressed(&zlib, (Text){bytes, size}, bytes + STEP, output, error)
                  : file_output_write(output, (Text){bytes, size}, error));
    }
    free(bytes);
    deflateEnd(&zlib);
    file_input_close(input);
    return output && file_output_finish(output, ok, error);
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int compare_base_names(const void *left, const void *right) {
    return strcmp(base_name(((const StoredFile *)left)->path),
                  base_name(((const StoredFile *)right)->path));
}

/* Both PUT and GET leave the folders behind, so two files could meet under one name. */
static bool check_names_differ(StoredFiles *files, Error *error) {
    qsort(files->items, files->count, sizeof *files->items, compare_base_names);
    for (size_t i = 1; i < files->count; i++)
        if (compare_base_names(&files->items[i - 1], &files->items[i]) == 0)
            return error_set(error, ERROR_SQL,
                             "%s and %s would get the same name; take one folder at a time",
                             files->items[i - 1].path, files->items[i].path);
    return true;
}

/* ---- PUT ---- */

static bool find_local_files(Run *run, const char *url, FileStore *store, StoredFiles *files,
                             Error *error) {
    const char *slash = memrchr(url, '/', strcspn(url, "*?"));
    const char *wildcards = slash ? slash + 1 : url;
    const char *folder = arena_copy(run->arena, (Text){url, (size_t)(wildcards - url)}).data;
    const char *prefix = arena_copy(run->arena, (Text){wildcards, strcspn(wildcards, "*?")}).data;
    if (!file_store_at_url(&run->engine->options, folder, run->arena, store, error) ||
        !file_store_list(store, prefix, run->arena, files, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(wildcards, files->items[i].path) == 0 ||
            fnmatch(wildcards, files->items[i].path, FNM_PATHNAME | FNM_PERIOD) == 0)
            files->items[kept++] = files->items[i];
    files->count = kept;
    return kept ? check_names_differ(files, error)
                : error_set(error, ERROR_SQL, "no file inside stage.roots matches %s", url);
}

static bool detect_compression(Place file, const char **compression, Error *error) {
    char start[16];
    size_t size = sizeof start;
    FileInput *input = file_store_open(file.store, file.path, error);
    bool ok = input && file_input_read(input, start, &size, error);
    file_input_close(input);
    Text first = {start, ok ? size : 0};
    *compression = text_starts_with(first, "PAR1") ? "PARQUET" : compression_detect(first);
    return ok;
}

static bool put_file(Run *run, const FileStore *local, const StoredFile *file, const Stage *stage,
                     RowSet *rows, Error *error) {
    const Transfer *transfer = run->statement->details;
    Place from = {local, file->path};
    const char *compression;
    if (!detect_compression(from, &compression, error))
        return false;
    bool compresses = transfer->auto_compress && strcmp(compression, "NONE") == 0;
    const char *name =
        arena_printf(run->arena, "%s%s", base_name(file->path), compresses ? ".gz" : "");
    Place to = {&stage->store, stage_path_of(stage, name, run->arena)};
    StoredFile target;
    if (!file_store_find(to.store, to.path, &target, error))
        return false;
    bool skips = target.path && !transfer->overwrite;
    if (!skips && (!copy_file(run, from, to, compresses ? THROUGH_GZIP : AS_IT_IS, error) ||
                   !file_store_find(to.store, to.path, &target, error)))
        return false;
    row_set_add_string(rows, base_name(file->path));
    row_set_add_string(rows, name);
    row_set_add_number(rows, file->size);
    row_set_add_number(rows, skips ? 0 : target.size);
    const char *const cells[] = {
        compression, compresses ? "GZIP" : compression, skips ? "SKIPPED" : "UPLOADED",
        skips ? "The stage has a file of that name; OVERWRITE = TRUE replaces it" : ""};
    row_set_add_strings(rows, cells, COUNT_OF(cells));
    return true;
}

static bool run_put(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec columns[] = {
        {"source", TYPE_VARCHAR},
        {"target", TYPE_VARCHAR},
        {"source_size", TYPE_NUMBER},
        {"target_size", TYPE_NUMBER},
        {"source_compression", TYPE_VARCHAR},
        {"target_compression", TYPE_VARCHAR},
        {"status", TYPE_VARCHAR},
        {"message", TYPE_VARCHAR},
    };
    const Transfer *transfer = statement->details;
    Stage stage;
    FileStore local;
    StoredFiles files;
    if (!find_stage(run, &stage, error) ||
        !find_local_files(run, transfer->local_url, &local, &files, error))
        return false;
    RowSet *rows = start_result(run, columns, COUNT_OF(columns));
    for (size_t i = 0; !is_dry_run(run) && i < files.count; i++)
        if (!put_file(run, &local, &files.items[i], &stage, rows, error))
            return false;
    return true;
}

/* ---- GET ---- */

static bool run_get(Run *run, const Statement *statement, Error *error) {
    static const ColumnSpec columns[] = {{"file", TYPE_VARCHAR},
                                         {"size", TYPE_NUMBER},
                                         {"status", TYPE_VARCHAR},
                                         {"message", TYPE_VARCHAR}};
    const Transfer *transfer = statement->details;
    Stage stage;
    FileStore local;
    StoredFiles files;
    if (!file_store_at_url(&run->engine->options, transfer->local_url, run->arena, &local, error) ||
        !find_files(run, &stage, &files, error) ||
        (files.count && !check_names_differ(&files, error)))
        return false;
    RowSet *rows = start_result(run, columns, COUNT_OF(columns));
    for (size_t i = 0; !is_dry_run(run) && i < files.count; i++) {
        const char *path = files.items[i].path;
        if (!copy_file(run, (Place){&stage.store, path}, (Place){&local, base_name(path)}, AS_IT_IS,
                       error))
            return false;
        row_set_add_string(rows, base_name(path));
        row_set_add_number(rows, files.items[i].size);
        row_set_add_string(rows, "DOWNLOADED");
        row_set_add_string(rows, "");
    }
    return true;
}

const StatementForm transfer_forms[] = {
    {.keywords = "LIST", .class = CLASS_QUERY, .parse = parse_list, .run = run_list},
    {.keywords = "LS", .class = CLASS_QUERY, .parse = parse_list, .run = run_list},
    {.keywords = "REMOVE", .class = CLASS_ACTION, .parse = parse_list, .run = run_remove},
    {.keywords = "RM", .class = CLASS_ACTION, .parse = parse_list, .run = run_remove},
    {.keywords = "PUT", .class = CLASS_ACTION, .parse = parse_put, .run = run_put},
    {.keywords = "GET", .class = CLASS_ACTION, .parse = parse_get, .run = run_get},
    {0},
};
