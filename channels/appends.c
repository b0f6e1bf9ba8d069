#include "channels/appends.h"

#include "base/clock.h"
#include "sink/rows/batch.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>

/* Code, stacks and an idle engine; and the least that an engine can commit with. */
#define FIXED_MEMORY (64 * MIB)
#define LEAST_ENGINE_MEMORY (48 * MIB)

/* A group of this size is the sign of a load that needs its share of the memory. */
#define HEAVY_GROUP (4 * MIB)

enum {
    /* Memory for a row beside its text and cells, and for a rejected one's cause and letter. */
    ROW_COST = sizeof(Record) + 4 * sizeof(void *),
    REJECTION_COST = 768,
    UNDECODED_ROW_COST = 256, /* it may yet be rejected, or bring new columns */

    USUAL_GROWTH = 3,     /* from a body to all that its append needs */
    DECODING_STEP = 4096, /* rows between two looks at the budget */
    GROUPS_IN_BUDGET = 4,
    LARGEST_ROWS_IN_BUDGET = 4, /* the engine holds several copies of a row as it commits */
    LATENCY_SAMPLES = 8,
};

/* An append that has joined a group. Whoever commits the group fills in the outcome. */
typedef struct {
    Append *append;
    Token token;
    size_t size; /* the memory that it is known to need */
    Record *records;
    size_t record_count;
    Batch *batch;
    uint32_t lane;
    size_t first_record;
    bool is_done;
    bool has_landed;
    Error failure; /* of the group's commit, if any */
} Member;

typedef struct {
    LIST(Member *) members;
    LIST(Batch *) batches; /* one a table, since a commit takes one delta for each */
    size_t size;
} Group;

struct Appends {
    Engine *engine;
    Ingest *ingest; /* of the thread that is committing */
    size_t budget;
    size_t engine_memory; /* what the engine must come down to under load; 0 once it has */
    _Atomic int64_t latency;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    Group filling;
    Group committing; /* it has no members between commits */
};

Appends *appends_new(Engine *engine, size_t memory_limit, Error *error) {
    Ingest *ingest = ingest_new(engine, error);
    if (!ingest)
        return NULL;
    Appends *appends = memory_zeroed(sizeof *appends);
    appends->engine = engine;
    appends->ingest = ingest;
    appends->budget = request_budget_size(memory_limit);
    /* DuckDB does not count about a third of what it uses. */
    size_t rest = memory_limit - appends->budget;
    appends->engine_memory = rest > FIXED_MEMORY + LEAST_ENGINE_MEMORY * 3 / 2
                                 ? (rest - FIXED_MEMORY) / 3 * 2
                                 : LEAST_ENGINE_MEMORY;
    pthread_mutex_init(&appends->lock, NULL);
    pthread_cond_init(&appends->changed, NULL);
    return appends;
}

void appends_cancel(Appends *appends) {
    ingest_cancel(appends->ingest);
}

static void clear_group(Group *group) {
    free((void *)group->members.items);
    free((void *)group->batches.items);
    *group = (Group){0};
}

void appends_free(Appends *appends) {
    ingest_free(appends->ingest);
    clear_group(&appends->filling);
    pthread_cond_destroy(&appends->changed);
    pthread_mutex_destroy(&appends->lock);
    free(appends);
}

int64_t appends_latency(Appends *appends) {
    return appends->latency;
}

/* ---- Memory ---- */

static bool reserve(Reservation *reservation, size_t size, PipeFault *fault, Error *error) {
    if (reservation_raise(reservation, size, error))
        return true;
    *fault = error->kind == ERROR_RETRY ? PIPE_FAULT_BUSY : PIPE_FAULT_TOO_LARGE;
    return false;
}

bool appends_expect(Reservation *reservation, size_t body_size, PipeFault *fault, Error *error) {
    size_t budget = reservation->budget->size;
    size_t likely = body_size * USUAL_GROWTH < budget ? body_size * USUAL_GROWTH : budget;
    return reserve(reservation, body_size > likely ? body_size : likely, fault, error);
}

static bool reserve_more(Member *member, size_t more, Error *error) {
    member->size += more;
    return reserve(member->append->reservation, member->size, &member->append->address->fault,
                   error);
}

/* ---- Rows ---- */

static bool decode_row(const Decoder *decoder, const Record *record, DecodeSpace *space,
                       Decoded *decoded, Error *error) {
    (void)decoder;
    JsonValue json;
    if (!json_scan(record->value, &json, &space->members, error))
        return false;
    decoded->value = field_of_json((Text){0}, json);
    if (json.kind != JSON_KIND_OBJECT)
        return error_set(error, ERROR_DATA, "the row is %s, and each line must be a JSON object",
                         field_kind_name(&decoded->value).text);
    decoded->value = field_of_record(
        (Text){0}, fields_of_members(space->members.items, space->members.count, &space->scratch));
    return true;
}

static bool decode_no_key(const Decoder *decoder, const Record *record, DecodeSpace *space,
                          RecordField *key, Error *error) {
    (void)decoder, (void)record, (void)space, (void)error;
    *key = field_of_value((Text){0}, type_of(TYPE_NULL), (Value){.is_null = true});
    return true;
}

const Decoder *appends_row_decoder(void) {
    static const Decoder decoder = {.decode = decode_row, .decode_key = decode_no_key};
    return &decoder;
}

static bool next_row(Text *rest, Text *row) {
    while (text_next_part(rest, '\n', row)) {
        row->size -= row->size && row->data[row->size - 1] == '\r';
        if (text_trim(*row).size)
            return true;
    }
    return false;
}

/* The records borrow the lines. An append of no rows still moves the channel on. */
static bool split_rows(const Appends *appends, Member *member, Error *error) {
    Append *append = member->append;
    Text lines = text_without_bom(append->lines);
    Text row;
    for (Text rest = lines; next_row(&rest, &row); append->row_count++) {
        if (row.size > appends->budget / LARGEST_ROWS_IN_BUDGET) {
            append->address->fault = PIPE_FAULT_TOO_LARGE;
            return error_set(
                error, ERROR_USAGE,
                "the row at index %zu has %zu bytes, which needs a higher memory.limit",
                append->row_count, row.size);
        }
    }
    size_t row_cost = ROW_COST + append->address->column_count * sizeof(Cell);
    if (!reserve_more(member, lines.size + append->row_count * row_cost, error))
        return false;
    member->record_count = append->row_count ? append->row_count : 1;
    member->records = ARENA_ARRAY(append->arena, Record, member->record_count);
    for (size_t i = 0; i < member->record_count; i++) {
        Record *record = &member->records[i];
        record->kind = next_row(&lines, &record->value) ? RECORD_DATA : RECORD_POSITION;
        record->origin = (Origin){.topic = member->token.topic,
                                  .offset = member->token.next + (int64_t)i,
                                  .time = -1,
                                  .partition = NO_PARTITION,
                                  .omitted = OMIT_ALL};
    }
    return true;
}

/* ---- Whose turn it is ---- */

static bool fail_stale(const Append *append, const char *why, Error *error) {
    append->address->fault = PIPE_FAULT_STALE;
    return error_set(error, ERROR_CONFLICT,
                     "the continuation token is stale: %s. Open the channel %s again, and go on "
                     "after the offset token that it returns",
                     why, append->channel);
}

/* The commit checks all this again, under its lock. */
static bool check_turn(Engine *engine, const Append *append, Token *token, Error *error) {
    if (!engine_find_pipe(engine, append->address, PIPE_TO_WRITE, append->arena, error) ||
        !engine_get_pipe_channel(engine, append->address, append->channel, token, append->arena,
                                 error))
        return false;
    if (token->epoch != append->continuation.epoch)
        return fail_stale(append, "the channel has been opened since", error);
    if (token->next > append->continuation.next)
        return fail_stale(append, "an append with it has been committed", error);
    if (token->next == append->continuation.next)
        return true;
    append->address->fault = PIPE_FAULT_GAP;
    return error_set(error, ERROR_CONFLICT,
                     "the continuation token is ahead of the channel %s; open that again",
                     append->channel);
}

static bool has_member(const Group *group, const Token *token) {
    for (size_t i = 0; i < group->members.count; i++) {
        const Token *other = &group->members.items[i]->token;
        if (other->table_id == token->table_id && other->epoch == token->epoch &&
            strcmp(other->channel, token->channel) == 0)
            return true;
    }
    return false;
}

bool appends_are_pending(Appends *appends, const Token *token) {
    pthread_mutex_lock(&appends->lock);
    bool found = has_member(&appends->filling, token) || has_member(&appends->committing, token);
    pthread_mutex_unlock(&appends->lock);
    return found;
}

/* ---- Groups. These run with the lock held. ---- */

static Batch *find_batch(const Group *group, int64_t table_id) {
    for (size_t i = 0; i < group->batches.count; i++)
        if (group->batches.items[i]->table_id == table_id)
            return group->batches.items[i];
    return NULL;
}

/* In steps, since only decoding shows how many rows are bad, and each of those needs memory. */
static bool decode_within_budget(Member *member, Error *error) {
    Batch *batch = member->batch;
    const Decoding *decoding = &batch->decoding;
    for (size_t end = member->first_record; end < batch->records.count;) {
        size_t letters = decoding->dead_letters.count;
        size_t left = batch->records.count - end;
        size_t step = left < DECODING_STEP ? left : DECODING_STEP;
        end += step;
        batch_decode(batch, end);
        size_t cost = (decoding->dead_letters.count - letters) * REJECTION_COST +
                      (decoding->end < end ? step * UNDECODED_ROW_COST : 0);
        if (!reserve_more(member, cost, error))
            return false;
    }
    return true;
}

static bool join_group(Appends *appends, Member *member, Error *error) {
    Group *group = &appends->filling;
    Append *append = member->append;
    /* Two lanes that start at one position would both pass the commit's check. */
    if (has_member(group, &member->token))
        return fail_stale(append, "an append with it is being committed", error);
    TableShape shape =
        engine_describe_table(appends->engine, member->token.table_id, append->arena);
    Batch *shared = find_batch(group, member->token.table_id);
    Batch *batch = member->batch = shared ? shared : batch_new(member->token.table_id, &shape);
    Lane lane = {.table_name = append->address->table_name,
                 .token = member->token,
                 .rules = {.decoder = appends_row_decoder(),
                           .schematized = true,
                           .tolerates_errors = true,
                           .largest_record = SIZE_MAX}};
    if (append->offset_token)
        lane.token.offset_token = append->offset_token;
    member->lane = batch_add_lane(batch, &lane);
    member->first_record = batch->records.count;
    for (size_t i = 0; i < member->record_count; i++) {
        member->records[i].lane = member->lane;
        LIST_PUSH(&batch->records, &member->records[i]);
    }
    int64_t cpu = clock_thread_cpu();
    if (!decode_within_budget(member, error)) {
        batch->records.count = member->first_record;
        batch->lanes.count--;
        batch_restart(batch, 0, &shape, NULL);
        batch_decode(batch, batch->records.count);
        if (!shared)
            batch_free(batch);
        return false;
    }
    batch->lanes.items[member->lane].decoding_cpu = clock_thread_cpu() - cpu;
    if (!shared)
        LIST_PUSH(&group->batches, batch);
    LIST_PUSH(&group->members, member);
    group->size += member->size;
    reservation_lower(append->reservation, member->size);
    return true;
}

static void note_outcome(Member *member) {
    Append *append = member->append;
    const Decoding *decoding = &member->batch->decoding;
    member->has_landed = member->batch->lanes.items[member->lane].token.next > member->token.next;
    for (size_t i = 0; member->has_landed && i < decoding->dead_letters.count; i++) {
        const DeadLetter *letter = &decoding->dead_letters.items[i];
        if (member->batch->records.items[letter->record]->lane == member->lane)
            ARENA_PUSH(append->arena, &append->rejections,
                       (Rejection){letter->record - member->first_record,
                                   arena_copy_string(append->arena, letter->cause)});
    }
}

/* It lets go of the lock meanwhile, so that the next group can fill. */
static void commit_group(Appends *appends) {
    Group *group = &appends->committing;
    *group = appends->filling;
    appends->filling = (Group){0};
    pthread_cond_broadcast(&appends->changed);
    pthread_mutex_unlock(&appends->lock);

    Error failure;
    bool is_heavy = group->size >= HEAVY_GROUP;
    if (is_heavy && appends->engine_memory &&
        engine_lower_memory(appends->engine, appends->engine_memory, &failure))
        appends->engine_memory = 0;
    bool ok = ingest_commit(appends->ingest, group->batches.items, group->batches.count, &failure);
    for (size_t i = 0; i < group->members.count; i++) {
        note_outcome(group->members.items[i]);
        if (!ok)
            group->members.items[i]->failure = failure;
    }
    for (size_t i = 0; i < group->batches.count; i++)
        batch_free(group->batches.items[i]);
    /* Each connection's thread has a heap of its own, which would keep what it once held. */
    if (is_heavy)
        malloc_trim(0);

    pthread_mutex_lock(&appends->lock);
    for (size_t i = 0; i < group->members.count; i++)
        group->members.items[i]->is_done = true;
    clear_group(group);
    pthread_cond_broadcast(&appends->changed);
}

static bool commit_in_group(Appends *appends, Member *member, Error *error) {
    pthread_mutex_lock(&appends->lock);
    while (appends->filling.size > appends->budget / GROUPS_IN_BUDGET)
        pthread_cond_wait(&appends->changed, &appends->lock);
    bool ok = join_group(appends, member, error);
    while (ok && !member->is_done) {
        if (appends->committing.members.count)
            pthread_cond_wait(&appends->changed, &appends->lock);
        else
            commit_group(appends);
    }
    pthread_mutex_unlock(&appends->lock);
    return ok;
}

bool appends_commit(Appends *appends, Append *append, Error *error) {
    int64_t started = clock_steady();
    Member member = {.append = append};
    if (!check_turn(appends->engine, append, &member.token, error) ||
        !split_rows(appends, &member, error) || !commit_in_group(appends, &member, error))
        return false;
    if (member.has_landed) {
        append->continuation.next += (int64_t)member.record_count;
        appends->latency += (clock_steady() - started - appends->latency) / LATENCY_SAMPLES;
        return true;
    }
    if (!check_turn(appends->engine, append, &member.token, error))
        return false;
    if (member.failure.kind == ERROR_NONE)
        return error_set(error, ERROR_RETRY, "the pipe changed meanwhile; send it again");
    *error = member.failure;
    return false;
}
