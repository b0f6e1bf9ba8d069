#include "sink/engine/stages/infer_schema.h"

#include "sink/engine/session/environment.h"
#include "sink/engine/stages/inference.h"
#include "sink/engine/stages/stage_query.h"

static const char *const PARAMETERS[] = {"LOCATION",    "FILE_FORMAT",    "FILES",
                                         "IGNORE_CASE", "MAX_FILE_COUNT", "MAX_RECORDS_PER_FILE"};

typedef struct {
    Binder *binder;
    Stage stage;
    FileFormat format;
    StoredFiles files;
    int64_t most_records;
    Inference inference;
    NameList first_files; /* for each column, the first file that has it */
} Survey;

static bool check_parameters(const CallRequest *request, Error *error) {
    for (size_t i = 0; i < request->count; i++) {
        const char *name = request->argument_names ? request->argument_names[i] : NULL;
        Nearest nearest = {.wanted = text_of(name ? name : "")};
        bool is_known = false;
        for (size_t j = 0; name && j < COUNT_OF(PARAMETERS); j++) {
            is_known |= strcmp(name, PARAMETERS[j]) == 0;
            nearest_offer(&nearest, PARAMETERS[j]);
        }
        if (!is_known)
            return error_suggest(error, (Position){0}, &nearest,
                                 "INFER_SCHEMA takes named arguments, such as LOCATION => '@stage' "
                                 "and FILE_FORMAT => 'name'");
    }
    return true;
}

static bool read_limit(Binder *binder, const CallRequest *request, const char *name,
                       int64_t *limit) {
    const char *text;
    *limit = INT64_MAX;
    return stage_call_text(binder, request, name, &text) &&
           (!text || (text_to_int64(text_of(text), limit) && *limit > 0) ||
            error_set(binder->error, ERROR_SQL, "%s takes a count", name));
}

static bool read_arguments(Survey *survey, const CallRequest *request) {
    Binder *binder = survey->binder;
    const char *location;
    const char *file;
    const char *ignores_case;
    int64_t most_files;
    if (!check_parameters(request, binder->error) ||
        !stage_call_text(binder, request, "LOCATION", &location) ||
        !stage_call_text(binder, request, "FILES", &file) ||
        !stage_call_text(binder, request, "IGNORE_CASE", &ignores_case) ||
        !read_limit(binder, request, "MAX_FILE_COUNT", &most_files) ||
        !read_limit(binder, request, "MAX_RECORDS_PER_FILE", &survey->most_records) ||
        !stage_call_resolve(binder, request, location, &survey->stage, &survey->format))
        return false;
    survey->inference.keeps_case =
        !ignores_case || !text_is_ignoring_case(text_of(ignores_case), "true");
    if (file)
        ARENA_PUSH(binder->arena, &survey->files,
                   (StoredFile){.path = stage_path_of(&survey->stage, file, binder->arena)});
    else if (!stage_list(&survey->stage, NULL, binder->arena, &survey->files, binder->error))
        return false;
    if ((int64_t)survey->files.count > most_files)
        survey->files.count = (size_t)most_files;
    return true;
}

static FieldList number_fields(const FileRecord *record, Arena *arena) {
    FieldList fields = {fields_new(arena, record->count), record->count};
    for (size_t i = 0; i < record->count; i++)
        fields.items[i] = field_of_value(text_of(arena_printf(arena, "c%zu", i + 1)),
                                         type_of(TYPE_VARCHAR), record->values[i]);
    return fields;
}

static bool survey_file(Survey *survey, const char *path, Error *error) {
    const FileFormat *format = &survey->format;
    bool has_names = format->type != FILE_CSV || format->parse_header;
    ReadRequest request = {.format = format,
                           .mode = has_names ? READ_BY_NAME : READ_ANYHOW,
                           .memory_limit = survey->stage.store.options->memory_limit};
    FileReader *reader = file_reader_open(&survey->stage.store, path, &request, error);
    int64_t most = format->type == FILE_PARQUET ? 1 : survey->most_records;
    FileRecord *record = NULL;
    Arena scratch = {0};
    bool ok = reader != NULL;
    for (int64_t i = 0; ok && i < most && (i == 0 || record); i++) {
        ok = run_check_stop(environment_run(survey->binder), error) &&
             file_reader_next_sound(reader, &record, error);
        arena_reset(&scratch);
        if (ok && record)
            inference_add(&survey->inference, format,
                          has_names ? record->fields : number_fields(record, &scratch));
    }
    arena_free(&scratch);
    file_reader_close(reader);
    while (survey->first_files.count < survey->inference.rows.columns.count)
        ARENA_PUSH(survey->binder->arena, &survey->first_files, path);
    return ok;
}

static void add_row(const Survey *survey, size_t position, RowSet *rows) {
    const Column *column = &survey->inference.rows.columns.items[position].column;
    SqlType type = type_or_varchar(column->type);
    const char *name = type.kind == TYPE_VARCHAR ? "TEXT"
                       : type.kind == TYPE_FLOAT ? "REAL"
                       : type.kind == TYPE_NUMBER
                           ? arena_printf(rows->arena, "NUMBER(%d, %d)", type.precision, type.scale)
                           : type_kind_name(type.kind);
    Buffer expression = {0};
    if (survey->format.type == FILE_CSV) {
        buffer_printf(&expression, "$%zu", position + 1);
    } else {
        buffer_append_string(&expression, "$1:");
        catalog_write_name(&expression, column->comment);
    }
    buffer_printf(&expression, "::%s", name);
    row_set_add_string(rows, column->name);
    row_set_add_string(rows, name);
    row_set_add(rows, (Value){.boolean = true});
    row_set_add_string(rows, buffer_finish(&expression, rows->arena));
    row_set_add_string(rows, survey->first_files.items[position]);
    row_set_add_number(rows, (int64_t)position);
}

const Plan *infer_schema_bind(Binder *binder, const CallRequest *request) {
    static const ColumnSpec columns[] = {
        {"COLUMN_NAME", TYPE_VARCHAR}, {"TYPE", TYPE_VARCHAR},      {"NULLABLE", TYPE_BOOLEAN},
        {"EXPRESSION", TYPE_VARCHAR},  {"FILENAMES", TYPE_VARCHAR}, {"ORDER_ID", TYPE_NUMBER},
    };
    Survey survey = {.binder = binder};
    RowSet rows = {.arena = binder->arena};
    row_set_add_columns(&rows, columns, COUNT_OF(columns));
    bool ok = read_arguments(&survey, request);
    for (size_t i = 0; ok && i < survey.files.count; i++)
        ok = survey_file(&survey, survey.files.items[i].path, binder->error);
    size_t count = survey.inference.rows.columns.count;
    if (ok && count > TABLE_MAX_COLUMNS)
        ok = error_set(binder->error, ERROR_DATA, "the files pass the limit of %d columns a table",
                       TABLE_MAX_COLUMNS);
    for (size_t i = 0; ok && i < count; i++)
        add_row(&survey, i, &rows);
    inference_free(&survey.inference);
    return ok ? relation_of_rows(binder, &rows) : NULL;
}
