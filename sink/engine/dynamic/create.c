/* CREATE DYNAMIC TABLE, and CREATE MATERIALIZED VIEW without REFRESH USING INSERT ONLY. */
#include "sink/engine/dynamic/create.h"

#include "base/clock.h"
#include "sink/engine/changes/obstacle.h"
#include "sink/engine/dynamic/refresher.h"
#include "sink/engine/dynamic/table.h"
#include "sink/engine/statements/definitions.h"
#include "sink/engine/upkeep/expiry_warnings.h"
#include "sink/engine/views/derived_rows.h"

/* ---- Syntax ---- */

static void parse_columns(Parser *parser, NewDynamicTable *create) {
    do {
        if (constraint_accept(parser, NULL, &create->constraints))
            continue;
        ColumnDefinition definition = {.position = parser_position(parser)};
        if (lexer_token_is(parser_peek(parser, 1), text_of("COMMENT"))) {
            definition.column.name = parse_identifier(parser);
            parser_take(parser);
            definition.column.comment = parse_string(parser).data;
        } else {
            definition = table_parse_column(parser, &create->constraints);
        }
        ARENA_PUSH(parser->arena, &create->columns, definition);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static bool accept_option(Parser *parser, NewDynamicTable *create) {
    static const char *const REFUSED[] = {"CLONE",        "IMMUTABLE WHERE",    "FROZEN WHERE",
                                          "REQUIRE USER", "INSERT ONLY INPUTS", "EXECUTE AS"};
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++)
        if (parser_at(parser, REFUSED[i]))
            parser_refuse(parser, arena_printf(parser->arena, "%s on a dynamic table", REFUSED[i]));
    if (create->columns.count == 0 && parser_accept(parser, "("))
        parse_columns(parser, create);
    else if (table_accept_clustering(parser))
        create->is_clustered = true;
    else if (parser_accept(parser, "BACKFILL FROM"))
        create->backfill = parse_name(parser);
    else if (parser_at(parser, "START AT (") && parser_accept(parser, "START"))
        create->start = parse_time_point(parser);
    else
        return parser_accept(parser, "COPY GRANTS") || ddl_accept_tags(parser) ||
               setting_accept(parser, &create->settings);
    return true;
}

static void parse_refresh_using(Parser *parser, NewDynamicTable *create) {
    parser_expect(parser, "(");
    Position start = parser_position(parser);
    if (!parser_at(parser, "MERGE INTO SELF") && !parser_at(parser, "INSERT INTO SELF"))
        parser_fail_expected(parser, "MERGE INTO SELF or INSERT INTO SELF");
    const Statement *dml = statement_parse(parser);
    if (dml->name.count > 1)
        parser_fail(parser, dml->name.position, "REFRESH USING can write only SELF");
    create->definition = parser_copy_since(parser, start);
    parser_expect(parser, ")");
}

static void parse_create(Parser *parser, Statement *statement) {
    NewDynamicTable *create = statement->details = ARENA_NEW(parser->arena, NewDynamicTable);
    ddl_parse_new_name(parser, statement);
    while (accept_option(parser, create)) {
    }
    ddl_refuse_policies(parser);
    if (parser_accept(parser, "REFRESH USING")) {
        parse_refresh_using(parser, create);
        return;
    }
    if (create->backfill.count || create->start.kind)
        parser_refuse(parser, "BACKFILL FROM or START AT without REFRESH USING");
    if (!parser_accept(parser, "AS"))
        parser_fail_expected(parser, "AS or REFRESH USING");
    Position start = parser_position(parser);
    create->query = parse_query(parser);
    create->definition = parser_copy_since(parser, start);
}

/* ---- The draft ---- */

static void note_origin(Run *run, const Statement *statement, Object *draft) {
    const TimeZone *zone = run->session->parameters.zone;
    object_set_property(draft, run->arena, DYNAMIC_ZONE, zone ? time_zone_name(zone) : NULL);
    object_set_number(draft, run->arena, DYNAMIC_HOME, draft->parent_id);
    object_set_property(draft, run->arena, PROPERTY_STATEMENT,
                        arena_copy(run->arena, statement->text).data);
}

static void list_column(Run *run, Object *draft, Column column) {
    const char *typed = object_property(draft, DYNAMIC_TYPED_COLUMNS);
    object_set_property(draft, run->arena, DYNAMIC_TYPED_COLUMNS,
                        arena_printf(run->arena, "%s%c", typed ? typed : "",
                                     column.type.kind == TYPE_NULL ? 'N' : 'Y'));
    ARENA_PUSH(run->arena, &draft->columns, column);
}

static bool add_columns(Run *run, const NewDynamicTable *create, Object *draft, Error *error) {
    for (size_t i = 0; i < create->columns.count; i++) {
        const ColumnDefinition *definition = &create->columns.items[i];
        if (!create->query && !table_add_column(run, draft, definition, error))
            return false;
        if (create->query && column_has_default(&definition->column))
            return error_at(error, definition->position,
                            "column %s gets its values from the query, so it can have no default",
                            definition->column.name);
        if (create->query)
            list_column(run, draft, definition->column);
    }
    return table_add_constraints(run, draft, &create->constraints, error);
}

bool create_describe(Run *run, const Statement *statement, Object *draft, Error *error) {
    const NewDynamicTable *create = statement->details;
    draft->definition = create->definition;
    note_origin(run, statement, draft);
    if (create->is_clustered)
        table_notice_clustering(run);
    if (!dynamic_apply_settings(run, &create->settings, draft, error) ||
        !add_columns(run, create, draft, error))
        return false;
    DynamicMode asked = dynamic_mode(draft, DYNAMIC_ASKED_MODE);
    if (create->query)
        return asked != MODE_CUSTOM ||
               error_set(
                   error, ERROR_SQL,
                   "REFRESH_MODE = CUSTOM_INCREMENTAL needs REFRESH USING (...), not a query");
    if (asked != MODE_AUTO && asked != MODE_CUSTOM)
        return error_set(error, ERROR_SQL, "REFRESH USING cannot go with REFRESH_MODE = %s",
                         dynamic_mode_name(asked));
    object_set_property(draft, run->arena, DYNAMIC_MODE, dynamic_mode_name(MODE_CUSTOM));
    return create->columns.count > 0 ||
           error_set(error, ERROR_SQL, "REFRESH USING needs a list of columns with their types");
}

/* NULL if the query can be refreshed incrementally. */
static const char *find_obstacle(const Step *step, const char **code) {
    Arena *arena = step->binder->arena;
    const char *construct = refresh_obstacle(step->binder, step->query);
    *code = "QUERY_NOT_SUPPORTED_FOR_INCREMENTAL";
    if (construct)
        return arena_printf(arena, "it uses %s", construct);
    *code = "UPSTREAM_USES_FULL_REFRESH";
    for (size_t i = 0; i < step->reading.sources.count; i++) {
        const Object *source = step->reading.sources.items[i];
        if (dynamic_mode(source, DYNAMIC_MODE) == MODE_FULL &&
            !object_flag(source, DYNAMIC_HAS_KEY))
            return arena_printf(arena, "it reads %s, which is refreshed in FULL and has no key",
                                source->name);
    }
    return NULL;
}

static bool settle_mode(const Step *step, Error *error) {
    Object *draft = step->reading.table;
    Arena *arena = step->binder->arena;
    bool is_view = draft->kind == OBJECT_MATERIALIZED_VIEW;
    const char *chance = is_view ? obstacle_to_determinism(step->binder, step->query) : NULL;
    if (chance)
        return error_set(error, ERROR_SQL, "a materialized view cannot use %s", chance);
    DynamicMode mode = dynamic_mode(draft, DYNAMIC_ASKED_MODE);
    const char *code = "USER_SPECIFIED_FULL_REFRESH";
    const char *obstacle = mode == MODE_FULL ? NULL : find_obstacle(step, &code);
    const char *why =
        obstacle ? arena_printf(arena, "the query cannot be refreshed incrementally: %s", obstacle)
                 : NULL;
    if (why && (mode != MODE_AUTO || is_view))
        return error_set(error, ERROR_SQL, "%s", why);
    if (mode == MODE_AUTO)
        mode = why ? MODE_FULL : MODE_ADAPTIVE;
    object_set_property(draft, arena, DYNAMIC_MODE, dynamic_mode_name(mode));
    object_set_property(draft, arena, DYNAMIC_MODE_REASON, mode == MODE_FULL ? code : NULL);
    object_set_property(draft, arena, DYNAMIC_MODE_DETAIL, why);
    const char *bottleneck =
        mode == MODE_FULL ? NULL : refresh_bottleneck(step->binder, step->query);
    if (bottleneck)
        run_notice(step->reading.run,
                   "%s uses %s, so each refresh reads all the rows of that step, not only the "
                   "changed ones",
                   draft->name, bottleneck);
    if (refresh_derives_key(step->binder, step->query))
        object_set_property(draft, arena, DYNAMIC_HAS_KEY, "TRUE");
    return true;
}

bool create_settle(Step *step, const Query *query, Error *error) {
    bool ok = reading_begin(&step->reading, error) && step_bind_query(step, query, error) &&
              settle_mode(step, error);
    if (ok) {
        reading_record(&step->reading, SOURCES_UNREAD);
        expiry_warn_of_query(step);
    }
    reading_end(&step->reading);
    return ok;
}

/* ---- Editing one that exists ---- */

const Object *create_find_old(const Run *run, const Object *draft) {
    return catalog_find(run->catalog, draft->parent_id, draft->kind, draft->name, 0);
}

bool create_is_edit(const Run *run, const Object *old) {
    return old && old->kind == OBJECT_DYNAMIC_TABLE &&
           (run->statement->or_alter || run->session->applies_pipeline);
}

Object *create_edit(Run *run, const Object *old, const Object *draft) {
    Object *table = object_edit(old, run->arena);
    const Object *copy = object_edit(draft, run->arena);
    table->definition = copy->definition;
    table->columns = copy->columns;
    for (size_t i = 0; i < table->columns.count; i++) {
        Column *column = &table->columns.items[i];
        const Column *before = object_column(old, column->name);
        column->id = before && derived_rows_keep_type(before->type, column->type) ? before->id : 0;
    }
    for (size_t i = 0; i < old->columns.count; i++)
        if (old->columns.items[i].is_hidden)
            ARENA_PUSH(run->arena, &table->columns,
                       column_copy(&old->columns.items[i], run->arena));
    dynamic_take_definition(table, run->arena, draft);
    object_set_number(table, run->arena, DYNAMIC_ALTERED_AT, run->started_at);
    return table;
}

/* ---- Creating ---- */

bool create_fills_now(const Object *table) {
    const char *moment = object_property(table, DYNAMIC_INITIALIZE);
    return !moment || strcmp(moment, "ON_CREATE") == 0 || dynamic_is_initialized(table);
}

bool create_refresh_upstream(Round *round, const Object *table, const Object *old, Error *error) {
    Run *run = round->run;
    Graph graph = graph_of(run->catalog, run->arena);
    GraphNodes inputs = graph_inputs(&graph, table);
    GraphNodes upstream = graph_closure(&graph, &inputs);
    for (size_t i = 0; old && i < upstream.count; i++)
        if (upstream.items[i]->table->id == old->id)
            return error_set(error, ERROR_SQL,
                             "%s would read itself, through the dynamic tables downstream of it",
                             table->name);
    if (!create_fills_now(table))
        inputs.count = 0;
    return graph_check_lag(&graph, table, error) && round_begin(round, &graph, &inputs, error) &&
           round_run(round, error);
}

static bool put_table(Run *run, Commit *commit, Object *table, Error *error) {
    const Object *old = create_find_old(run, table);
    const char *title = table->kind == OBJECT_DYNAMIC_TABLE ? "Dynamic table" : "Materialized view";
    bool is_edit = old && old->id == table->id;
    const Object *stored = NULL;
    if (!is_edit && !ddl_put_new(run, commit, table, &stored, error))
        return false;
    if (!is_edit && !stored)
        return run_restart(run, old, error);
    if (stored)
        *table = *object_edit(stored, run->arena);
    const char *why = object_property(table, DYNAMIC_MODE_DETAIL);
    run_set_status(
        run, "%s %s successfully %s.%s%s%s", title, table->name, is_edit ? "altered" : "created",
        why ? " FULL refresh mode was selected because " : "", why ? why : "", why ? "." : "");
    /* The statements of sql.files show no result. */
    if (why && run->session->applies_pipeline)
        run_notice(run, "%s is refreshed in FULL, because %s", table->name, why);
    return true;
}

bool create_commit(Run *run, Object *table, Step *step, Error *error) {
    Journal *journal = refresher_journal(run->engine->refresher);
    Commit *commit = run_commit_begin(run, error);
    if (!commit)
        return false;
    bool ok = put_table(run, commit, table, error) &&
              (step ? step_apply(step, commit, error) : ddl_put(run, commit, table, error) != NULL);
    bool is_recorded = ok && step && table->kind == OBJECT_DYNAMIC_TABLE;
    if (is_recorded) {
        step->record->table_id = table->id;
        step->record->serial = journal_new_serial(journal);
        step->record->state = REFRESH_SUCCEEDED;
        step->record->ended_at = clock_wall();
        journal_store(journal, commit, step->record);
    }
    if (!run_commit_end(run, commit, ok, error))
        return false;
    if (is_recorded)
        journal_end(journal, step->record, RECORD_STORED);
    if (step)
        step_charge(step);
    refresher_wake(run->engine->refresher);
    return true;
}

static bool create_from_query(Run *run, Object *draft, const Query *query, Error *error) {
    if (!create_settle(&(Step){.reading = {run, draft, run->started_at}}, query, error))
        return false;
    const Object *old = create_find_old(run, draft);
    Object *table = draft;
    if (create_is_edit(run, old) && !dynamic_is_custom(old))
        table = create_edit(run, old, draft);
    else if (old && run->statement->or_alter)
        return error_set(error, ERROR_SQL,
                         "%s uses REFRESH USING, and a query would replace its rows; use CREATE OR "
                         "REPLACE",
                         old->name);
    Round round = {.run = run, .trigger = TRIGGER_CREATION};
    if (!create_refresh_upstream(&round, table, old, error))
        return false;
    if (!create_fills_now(table))
        return create_commit(run, table, NULL, error);
    RefreshRecord record;
    Step step = round_step(&round, table, &record);
    object_set_property(table, run->arena, DYNAMIC_SHOWN, NULL);
    return step_prepare(&step, error) && create_commit(run, table, &step, error);
}

static bool run_create(Run *run, const Statement *statement, Error *error) {
    const NewDynamicTable *create = statement->details;
    Object *draft = NULL;
    if (statement->or_replace || statement->or_alter)
        refresher_make_way(run, &statement->name);
    if (!ddl_draft(run, &draft, error))
        return false;
    if (!draft)
        return true;
    if (!create_describe(run, statement, draft, error))
        return false;
    return create->query ? create_from_query(run, draft, create->query, error)
                         : create_custom(run, draft, error);
}

bool dynamic_create_view(Run *run, Object *draft, const Query *query, const NameList *names,
                         Error *error) {
    note_origin(run, run->statement, draft);
    for (size_t i = 0; i < names->count; i++)
        list_column(run, draft, (Column){.name = names->items[i]});
    return create_from_query(run, draft, query, error);
}

const StatementForm dynamic_create_forms[] = {
    DDL_FORM("CREATE DYNAMIC TABLE", OBJECT_DYNAMIC_TABLE, parse_create, run_create),
    {0},
};
