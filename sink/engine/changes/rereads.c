/*
 * A stage without keys has one group or partition, so computing that again reads all of its input.
 * Such a refresh must not be called incremental.
 */
#include "sink/engine/changes/deriving.h"
#include "sink/engine/sql/writer.h"

#include <inttypes.h>

static bool ask_number(Deriver *deriver, Buffer *sql, int64_t *number) {
    Binder *binder = deriver->binder;
    deriver->failed = !store_query_number(deriver->span->state->run->session->connection,
                                          buffer_finish(sql, binder->arena), number, binder->error);
    return !deriver->failed;
}

/* Up to one row group is what reading any single key costs too. */
static bool has_large_input(Deriver *deriver, const Operator *stage) {
    OperatorList scans = operator_ungrouped_scans(stage, deriver->binder->arena);
    if (scans.count == 0)
        return false;
    Buffer sql = {0};
    for (size_t i = 0; i < scans.count; i++)
        buffer_printf(&sql, "%s (SELECT count(*) FROM t%" PRId64 ")", i ? " +" : "SELECT",
                      scans.items[i]->plan->object->id);
    int64_t rows = 0;
    return ask_number(deriver, &sql, &rows) && rows > STORE_ROW_GROUP_SIZE;
}

static bool has_rows(Deriver *deriver, const Plan *plan) {
    Binder *binder = deriver->binder;
    Plan *marks = plan_project(binder, plan);
    plan_add_value(binder, marks, "", scalar_boolean(binder, true));
    Buffer sql = {0};
    write_plan(&sql, binder, marks, NULL);
    int64_t is_marked = 0;
    return ask_number(deriver, &sql, &is_marked) && is_marked;
}

void derive_note_reread(Deriver *deriver, const Operator *stage, const Plan *causes) {
    size_t key_count =
        stage->kind == OPERATOR_WINDOW ? operator_partition(stage)->count : stage->plan->key_count;
    if (key_count == 0 && !deriver->failed && !deriver->rereads_all)
        deriver->rereads_all =
            has_large_input(deriver, stage) && (!causes || has_rows(deriver, causes));
}
