#include "sink/remote/book.h"

#include "base/clock.h"

typedef struct {
    Arena arena;
    const char *name;
    TableShape shape;
} Table;

typedef enum { PHASE_WANTED, PHASE_ANSWERED, PHASE_GRANTED } Phase;

typedef struct {
    Arena arena; /* for the claim */
    ChannelClaim claim;
    Phase phase;
    ClaimState state;
    char *trouble;
    char *last_error;
    char *stop_cause;
} Entry;

struct RemoteBook {
    pthread_mutex_t lock;
    LIST(Table) tables;    /* by id, from 1 */
    LIST(Entry *) entries; /* by partition, then topic */
    int64_t last_number;   /* of an epoch or a shape's version */
};

RemoteBook *remote_book_new(void) {
    RemoteBook *book = memory_zeroed(sizeof *book);
    pthread_mutex_init(&book->lock, NULL);
    return book;
}

static void free_entry(Entry *entry) {
    arena_free(&entry->arena);
    free(entry->trouble);
    free(entry->last_error);
    free(entry->stop_cause);
    free(entry);
}

void remote_book_free(RemoteBook *book) {
    for (size_t i = 0; i < book->tables.count; i++)
        arena_free(&book->tables.items[i].arena);
    for (size_t i = 0; i < book->entries.count; i++)
        free_entry(book->entries.items[i]);
    free(book->tables.items);
    free((void *)book->entries.items);
    pthread_mutex_destroy(&book->lock);
    free(book);
}

static TableShape copy_shape(const TableShape *shape, Arena *arena) {
    Column *columns = ARENA_ARRAY(arena, Column, shape->column_count);
    for (size_t i = 0; i < shape->column_count; i++) {
        columns[i] = column_copy(&shape->columns[i], arena);
        columns[i].id = (int64_t)i + 1;
        columns[i].packed =
            columns[i].type.kind == TYPE_VARIANT && strcmp(columns[i].name, METADATA_COLUMN) == 0;
    }
    return (TableShape){shape->version, shape->evolves, columns, shape->column_count};
}

static bool is_same_shape(const TableShape *a, const TableShape *b) {
    bool is_same = a->evolves == b->evolves && a->column_count == b->column_count;
    for (size_t i = 0; is_same && i < a->column_count; i++) {
        const Column *x = &a->columns[i];
        const Column *y = &b->columns[i];
        is_same = strcmp(x->name, y->name) == 0 && type_equal(x->type, y->type) &&
                  x->not_null == y->not_null && x->inferred == y->inferred &&
                  column_has_default(x) == column_has_default(y);
    }
    return is_same;
}

int64_t remote_book_put_table(RemoteBook *book, const char *name, const TableShape *shape) {
    pthread_mutex_lock(&book->lock);
    size_t at = 0;
    while (at < book->tables.count && strcmp(book->tables.items[at].name, name) != 0)
        at++;
    if (at == book->tables.count)
        LIST_PUSH(&book->tables, (Table){0});
    Table *table = &book->tables.items[at];
    if (!table->name || !is_same_shape(&table->shape, shape)) {
        arena_free(&table->arena);
        table->name = arena_copy_string(&table->arena, name);
        table->shape = copy_shape(shape, &table->arena);
        table->shape.version = ++book->last_number;
    }
    pthread_mutex_unlock(&book->lock);
    return (int64_t)at + 1;
}

TableShape remote_book_shape(RemoteBook *book, int64_t table_id, Arena *arena) {
    TableShape shape = {0};
    pthread_mutex_lock(&book->lock);
    if (table_id >= 1 && (size_t)table_id <= book->tables.count)
        shape = copy_shape(&book->tables.items[table_id - 1].shape, arena);
    pthread_mutex_unlock(&book->lock);
    return shape;
}

/* `*at` is where the entry is, or belongs. */
static Entry *find(RemoteBook *book, const char *topic, int64_t partition, size_t *at) {
    size_t low = 0;
    for (size_t high = book->entries.count; low < high;) {
        *at = low + (high - low) / 2;
        Entry *entry = book->entries.items[*at];
        int64_t order = entry->claim.partition - partition;
        if (order == 0)
            order = strcmp(entry->claim.topic, topic);
        if (order == 0)
            return entry;
        if (order < 0)
            low = *at + 1;
        else
            high = *at;
    }
    *at = low;
    return NULL;
}

/* Takes the lock, whether or not there is such an entry. */
static Entry *lock_entry(RemoteBook *book, const Token *held) {
    size_t at;
    pthread_mutex_lock(&book->lock);
    Entry *entry = held->topic ? find(book, held->topic, held->partition, &at) : NULL;
    return entry && entry->claim.token.epoch == held->epoch ? entry : NULL;
}

ChannelClaim remote_claim_copy(const ChannelClaim *claim, Arena *arena) {
    ChannelClaim copy = *claim;
    copy.table_name = arena_copy_string(arena, claim->table_name);
    copy.topic = arena_copy_string(arena, claim->topic);
    copy.name_prefix = arena_copy_string(arena, claim->name_prefix);
    copy.token = token_copy(&claim->token, arena);
    copy.refusal = arena_copy_string(arena, claim->refusal);
    return copy;
}

static Entry *new_entry(RemoteBook *book, const ChannelClaim *asked) {
    Entry *entry = memory_zeroed(sizeof *entry);
    ChannelClaim claim = *asked;
    claim.refusal = NULL;
    claim.token = token_first(0, claim.topic, claim.partition, &entry->arena);
    claim.token.epoch = ++book->last_number;
    claim.token.name_prefix = claim.name_prefix;
    claim.token.next = claim.moves ? claim.move_to : claim.first_start;
    if (claim.skips)
        claim.token.skip_offset = claim.skip_offset;
    entry->claim = remote_claim_copy(&claim, &entry->arena);
    return entry;
}

static bool asks_the_same(const ChannelClaim *a, const ChannelClaim *b) {
    return a->moves == b->moves && (!a->moves || a->move_to == b->move_to) &&
           a->skips == b->skips && (!a->skips || a->skip_offset == b->skip_offset);
}

static bool open_one(RemoteBook *book, ChannelClaim *claim, Arena *arena) {
    size_t at;
    Entry *entry = find(book, claim->topic, claim->partition, &at);
    bool is_new = !entry || entry->phase == PHASE_GRANTED || !asks_the_same(&entry->claim, claim);
    if (!entry) {
        LIST_PUSH(&book->entries, NULL);
        Entry **place = &book->entries.items[at];
        memmove((void *)(place + 1), (void *)place,
                (book->entries.count - 1 - at) * sizeof(Entry *));
    } else if (is_new) {
        free_entry(entry);
    }
    if (is_new)
        entry = book->entries.items[at] = new_entry(book, claim);
    claim->is_pending = entry->phase == PHASE_WANTED;
    claim->refusal =
        arena_copy_string(arena, claim->is_pending ? entry->trouble : entry->claim.refusal);
    if (claim->is_pending)
        return is_new;
    entry->phase = PHASE_GRANTED;
    if (!claim->refusal)
        claim->token = token_copy(&entry->claim.token, arena);
    return false;
}

bool remote_book_open(RemoteBook *book, ChannelClaim *claims, size_t count, Arena *arena) {
    bool has_news = false;
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < count; i++)
        has_news |= open_one(book, &claims[i], arena);
    pthread_mutex_unlock(&book->lock);
    return has_news;
}

ClaimState remote_book_committed(RemoteBook *book, const Token *held, Token *token, Arena *arena) {
    const Entry *entry = lock_entry(book, held);
    ClaimState state = entry ? entry->state : CLAIM_LOST;
    *token = entry ? token_copy(&entry->claim.token, arena) : *held;
    /* As in the local sink, a new epoch tells a former writer that this is the stored position. */
    token->epoch += entry && state != CLAIM_HELD;
    pthread_mutex_unlock(&book->lock);
    return state;
}

void remote_book_release(RemoteBook *book, const char *topic, int32_t partition) {
    size_t at;
    pthread_mutex_lock(&book->lock);
    Entry *entry = find(book, topic, partition, &at);
    if (entry) {
        free_entry(entry);
        Entry **place = &book->entries.items[at];
        memmove((void *)place, (void *)(place + 1), (--book->entries.count - at) * sizeof(Entry *));
    }
    pthread_mutex_unlock(&book->lock);
}

const char *remote_book_trouble(RemoteBook *book, const Token *held, Arena *arena) {
    const Entry *entry = lock_entry(book, held);
    const char *trouble = entry ? arena_copy_string(arena, entry->trouble) : NULL;
    pthread_mutex_unlock(&book->lock);
    return trouble;
}

ChannelClaims remote_book_unanswered(RemoteBook *book, Arena *arena) {
    ChannelClaims claims = {0};
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < book->entries.count; i++) {
        const Entry *entry = book->entries.items[i];
        if (entry->phase == PHASE_WANTED)
            ARENA_PUSH(arena, &claims, remote_claim_copy(&entry->claim, arena));
    }
    pthread_mutex_unlock(&book->lock);
    return claims;
}

void remote_book_answer(RemoteBook *book, const ChannelClaim *claim) {
    Entry *entry = lock_entry(book, &claim->token);
    if (entry && entry->phase == PHASE_WANTED) {
        entry->claim = remote_claim_copy(claim, &entry->arena);
        entry->phase = PHASE_ANSWERED;
        entry->state = claim->refusal ? CLAIM_LOST : CLAIM_HELD;
        memory_replace_string(&entry->trouble, NULL);
    }
    pthread_mutex_unlock(&book->lock);
}

void remote_book_set_trouble(RemoteBook *book, const Token *held, const char *cause) {
    Entry *entry = lock_entry(book, held);
    if (entry && entry->state == CLAIM_HELD)
        memory_replace_string(&entry->trouble, cause);
    pthread_mutex_unlock(&book->lock);
}

bool remote_book_is_current(RemoteBook *book, const Token *held) {
    const Entry *entry = lock_entry(book, held);
    bool is_current = entry && entry->state == CLAIM_HELD;
    pthread_mutex_unlock(&book->lock);
    return is_current;
}

static void end_hold(Entry *entry, ClaimState state, const char *cause) {
    entry->state = state;
    memory_replace_string(&entry->trouble, state == CLAIM_STOPPED ? NULL : cause);
    memory_replace_string(&entry->stop_cause, state == CLAIM_STOPPED ? cause : NULL);
    entry->claim.token.stop_cause = entry->stop_cause;
}

static void add_progress(Entry *entry, const Progress *progress) {
    Token *token = &entry->claim.token;
    int64_t now = clock_wall();
    if (progress->next != NO_OFFSET) {
        if (progress->next != token->next)
            token->committed_at = now;
        token->next = progress->next;
        token->unstored = progress->unstored;
    }
    if (progress->witness.offset != NO_OFFSET)
        token->witness = progress->witness;
    if (token->skip_offset < token->next)
        token->skip_offset = NO_OFFSET;
    token->rows_inserted += progress->rows;
    token->dead_letters += progress->dead_letters;
    token->ignored_fields += progress->ignored_fields;
    if (progress->last_error) {
        memory_replace_string(&entry->last_error, progress->last_error);
        token->last_error = entry->last_error;
        token->last_error_at = now;
    }
}

void remote_book_commit(RemoteBook *book, const Token *held, const Progress *progress) {
    Entry *entry = lock_entry(book, held);
    if (entry)
        add_progress(entry, progress);
    if (entry && entry->state == CLAIM_HELD) {
        if (progress->is_held) {
            end_hold(entry, CLAIM_LOST, NULL);
        } else if (progress->stop_cause) {
            end_hold(entry, CLAIM_STOPPED, progress->stop_cause);
            entry->claim.token.stop_offset = progress->next;
        }
    }
    pthread_mutex_unlock(&book->lock);
}

void remote_book_end(RemoteBook *book, const Token *held, ClaimState state, const char *cause) {
    Entry *entry = lock_entry(book, held);
    if (entry && entry->state == CLAIM_HELD)
        end_hold(entry, state, cause);
    pthread_mutex_unlock(&book->lock);
}
