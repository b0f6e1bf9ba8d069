#include "offsets/token_book.h"

#include <pthread.h>

struct TokenBook {
    pthread_mutex_t lock;
    LIST(ChannelReport) entries; /* sorted; each owns its strings */
};

/* A Token's strings are const because it mostly borrows them. Those of the book are its own. */
static void replace_string(const char **owned, const char *value) {
    memory_replace_string((char **)owned, value);
}

static void free_entry(ChannelReport *entry) {
    TokenStrings strings = token_strings(&entry->token);
    for (size_t i = 0; i < TOKEN_STRING_COUNT; i++)
        replace_string(strings.at[i], NULL);
    replace_string(&entry->activity.wait_cause, NULL);
}

/* On a miss, `*at` is where the entry belongs. */
static ChannelReport *find(TokenBook *book, int64_t table_id, const char *channel, size_t *at) {
    size_t high = book->entries.count;
    for (*at = 0; *at < high;) {
        size_t middle = *at + (high - *at) / 2;
        const Token *token = &book->entries.items[middle].token;
        int64_t order = token->table_id - table_id;
        if (order == 0)
            order = strverscmp(token->channel, channel);
        if (order == 0)
            return &book->entries.items[middle];
        if (order < 0)
            *at = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

TokenBook *token_book_new(void) {
    TokenBook *book = memory_zeroed(sizeof *book);
    pthread_mutex_init(&book->lock, NULL);
    return book;
}

void token_book_destroy(TokenBook *book) {
    for (size_t i = 0; i < book->entries.count; i++)
        free_entry(&book->entries.items[i]);
    free(book->entries.items);
    pthread_mutex_destroy(&book->lock);
    free(book);
}

void token_book_put(TokenBook *book, const Token *token) {
    pthread_mutex_lock(&book->lock);
    size_t at;
    ChannelReport *entry = find(book, token->table_id, token->channel, &at);
    if (!entry) {
        ChannelReport blank = {.activity.end_offset = NO_OFFSET};
        LIST_PUSH(&book->entries, blank);
        entry = &book->entries.items[at];
        memmove(entry + 1, entry, (book->entries.count - 1 - at) * sizeof *entry);
        *entry = blank;
    }
    Token old = entry->token;
    entry->token = *token;
    TokenStrings owned = token_strings(&old);
    TokenStrings strings = token_strings(&entry->token);
    for (size_t i = 0; i < TOKEN_STRING_COUNT; i++) {
        replace_string(owned.at[i], *strings.at[i]);
        *strings.at[i] = *owned.at[i];
    }
    if (token->is_dropped) {
        free_entry(entry);
        memmove(entry, entry + 1, (--book->entries.count - at) * sizeof *entry);
    }
    pthread_mutex_unlock(&book->lock);
}

void token_book_remove_table(TokenBook *book, int64_t table_id) {
    pthread_mutex_lock(&book->lock);
    size_t kept = 0;
    for (size_t i = 0; i < book->entries.count; i++) {
        if (book->entries.items[i].token.table_id == table_id)
            free_entry(&book->entries.items[i]);
        else
            book->entries.items[kept++] = book->entries.items[i];
    }
    book->entries.count = kept;
    pthread_mutex_unlock(&book->lock);
}

void token_book_set_activity(TokenBook *book, int64_t table_id, const char *channel,
                             ChannelActivity activity) {
    pthread_mutex_lock(&book->lock);
    size_t at;
    ChannelReport *entry = find(book, table_id, channel, &at);
    if (entry) {
        entry->activity.is_open = activity.is_open;
        entry->activity.end_offset = activity.end_offset;
        replace_string(&entry->activity.wait_cause, activity.wait_cause);
    }
    pthread_mutex_unlock(&book->lock);
}

bool token_book_get(TokenBook *book, int64_t table_id, const char *channel, Token *token,
                    Arena *arena) {
    pthread_mutex_lock(&book->lock);
    size_t at;
    const ChannelReport *entry = find(book, table_id, channel, &at);
    if (entry)
        *token = token_copy(&entry->token, arena);
    pthread_mutex_unlock(&book->lock);
    return entry != NULL;
}

ChannelReports token_book_list(TokenBook *book, Arena *arena) {
    ChannelReports reports = {0};
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < book->entries.count; i++) {
        ChannelReport report = book->entries.items[i];
        report.token = token_copy(&report.token, arena);
        report.activity.wait_cause = arena_copy_string(arena, report.activity.wait_cause);
        ARENA_PUSH(arena, &reports, report);
    }
    pthread_mutex_unlock(&book->lock);
    return reports;
}

size_t token_book_count(TokenBook *book, int64_t table_id) {
    size_t count = 0;
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < book->entries.count; i++) {
        const Token *token = &book->entries.items[i].token;
        count += token->table_id == table_id && token->next > 0;
    }
    pthread_mutex_unlock(&book->lock);
    return count;
}

size_t token_book_count_prefix(TokenBook *book, int64_t table_id, const char *prefix) {
    size_t count = 0;
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < book->entries.count; i++) {
        const Token *token = &book->entries.items[i].token;
        count += token->table_id == table_id && text_starts_with(text_of(token->channel), prefix);
    }
    pthread_mutex_unlock(&book->lock);
    return count;
}
