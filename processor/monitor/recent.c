#include "processor/monitor/recent.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

struct recent {
    pthread_mutex_t lock;
    struct complaint items[RECENT_MAX]; /* The newest first. */
    size_t count;
};

struct recent *recent_new(void)
{
    struct recent *recent = memory_zeroed(1, sizeof *recent);
    pthread_mutex_init(&recent->lock, NULL);
    return recent;
}

void recent_free(struct recent *recent)
{
    pthread_mutex_destroy(&recent->lock);
    free(recent);
}

static bool is_same(const struct complaint *a, const struct complaint *b)
{
    return strcmp(a->table, b->table) == 0 && strcmp(a->error.message, b->error.message) == 0;
}

void recent_add(void *context, enum log_level level, const char *table, const char *message,
                const struct error *err)
{
    struct recent *recent = context;
    struct complaint added = {clock_wall_ms(), 1, level, .error = {0}};
    if (err)
        added.error = *err;
    else
        snprintf(added.error.message, sizeof added.error.message, "%s", message);
    snprintf(added.table, sizeof added.table, "%s", table ? table : "");
    pthread_mutex_lock(&recent->lock);
    size_t at = 0;
    while (at < recent->count && !is_same(&recent->items[at], &added))
        at++;
    if (at < recent->count)
        added.count += recent->items[at].count;
    else if (recent->count < RECENT_MAX)
        recent->count++;
    memmove(recent->items + 1, recent->items, MIN(at, recent->count - 1) * sizeof added);
    recent->items[0] = added;
    pthread_mutex_unlock(&recent->lock);
}

struct complaint *recent_list(struct recent *recent, size_t *count)
{
    struct complaint *copies = memory_alloc(sizeof recent->items);
    pthread_mutex_lock(&recent->lock);
    *count = recent->count;
    memcpy(copies, recent->items, *count * sizeof *copies);
    pthread_mutex_unlock(&recent->lock);
    return copies;
}
