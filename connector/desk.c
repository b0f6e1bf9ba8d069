#include "connector/desk.h"

#include <pthread.h>

/* On the stack of the thread that waits for it. */
typedef struct {
    const OffsetsCommand *command;
    Buffer *report;
    Error *error;
    bool is_answered;
    bool ok;
} Errand;

struct Desk {
    TokenBook *tokens;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    LIST(char *) tables; /* by id, from 1 */
    char *absence;
    Errand *errand;
    bool is_closed;
};

Desk *desk_new(void) {
    Desk *desk = memory_zeroed(sizeof *desk);
    desk->tokens = token_book_new();
    desk->absence = memory_copy_string("it is starting");
    pthread_mutex_init(&desk->lock, NULL);
    pthread_cond_init(&desk->changed, NULL);
    return desk;
}

void desk_free(Desk *desk) {
    if (!desk)
        return;
    token_book_destroy(desk->tokens);
    for (size_t i = 0; i < desk->tables.count; i++)
        free(desk->tables.items[i]);
    free((void *)desk->tables.items);
    free(desk->absence);
    pthread_cond_destroy(&desk->changed);
    pthread_mutex_destroy(&desk->lock);
    free(desk);
}

static int64_t number_table(Desk *desk, const char *name) {
    pthread_mutex_lock(&desk->lock);
    size_t at = 0;
    while (at < desk->tables.count && strcmp(desk->tables.items[at], name) != 0)
        at++;
    if (at == desk->tables.count)
        LIST_PUSH(&desk->tables, memory_copy_string(name));
    pthread_mutex_unlock(&desk->lock);
    return (int64_t)at + 1;
}

void desk_put_channel(Desk *desk, const char *table_name, const Token *token,
                      ChannelActivity activity) {
    Token numbered = *token;
    numbered.table_id = number_table(desk, table_name);
    token_book_put(desk->tokens, &numbered);
    token_book_set_activity(desk->tokens, numbered.table_id, token->channel, activity);
}

void desk_put_absence(Desk *desk, const char *cause) {
    pthread_mutex_lock(&desk->lock);
    memory_replace_string(&desk->absence, cause);
    pthread_mutex_unlock(&desk->lock);
}

void desk_serve(Desk *desk, OffsetsHandler *handler, void *context) {
    pthread_mutex_lock(&desk->lock);
    Errand *errand = desk->errand;
    if (errand && !errand->is_answered) {
        errand->ok = handler(context, errand->command, errand->report, errand->error);
        errand->is_answered = true;
        pthread_cond_broadcast(&desk->changed);
    }
    pthread_mutex_unlock(&desk->lock);
}

ChannelReports desk_channels(Desk *desk, Arena *arena) {
    return token_book_list(desk->tokens, arena);
}

const char *desk_table_name(Desk *desk, int64_t table_id, Arena *arena) {
    pthread_mutex_lock(&desk->lock);
    const char *name = arena_copy_string(arena, desk->tables.items[table_id - 1]);
    pthread_mutex_unlock(&desk->lock);
    return name;
}

const char *desk_absence(Desk *desk, Arena *arena) {
    pthread_mutex_lock(&desk->lock);
    const char *cause = arena_copy_string(arena, desk->absence);
    pthread_mutex_unlock(&desk->lock);
    return cause;
}

bool desk_change_offsets(Desk *desk, const OffsetsCommand *command, Buffer *report, Error *error) {
    Errand errand = {.command = command, .report = report, .error = error};
    pthread_mutex_lock(&desk->lock);
    while (desk->errand)
        pthread_cond_wait(&desk->changed, &desk->lock);
    desk->errand = &errand;
    while (!errand.is_answered && !desk->is_closed)
        pthread_cond_wait(&desk->changed, &desk->lock);
    desk->errand = NULL;
    pthread_cond_broadcast(&desk->changed);
    pthread_mutex_unlock(&desk->lock);
    return errand.is_answered ? errand.ok : error_set(error, ERROR_RETRY, "the worker is stopping");
}

void desk_close(Desk *desk) {
    pthread_mutex_lock(&desk->lock);
    desk->is_closed = true;
    pthread_cond_broadcast(&desk->changed);
    pthread_mutex_unlock(&desk->lock);
}
