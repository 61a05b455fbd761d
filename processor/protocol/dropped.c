#include "processor/protocol/dropped.h"

#include <pthread.h>

static pthread_mutex_t clearing = PTHREAD_MUTEX_INITIALIZER;

bool dropped_clear(struct store *store, const struct control *control, struct error *err)
{
    if (control_drop_count(control) == 0)
        return true;
    struct arena arena = {0};
    struct stored_shard *shards = NULL;
    size_t count = 0;
    bool cleared = store_list_shards(store, &arena, &shards, &count, err);
    for (size_t i = 0; cleared && i < count; i++)
        if (control_dropped_changelog(control, shards[i].table, shards[i].copy.changelog_id))
            cleared = store_drop_table(store, shards[i].table, err);
    arena_free(&arena);
    return cleared;
}

bool dropped_clear_once(struct store *store, const struct control *control, bool *cleared,
                        struct error *err)
{
    pthread_mutex_lock(&clearing);
    bool done = *cleared = *cleared || dropped_clear(store, control, err);
    pthread_mutex_unlock(&clearing);
    return done;
}
