#include "processor/engine/run_state.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t ends_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t run_state_agree_end(struct run_state *run_state, const char *topic, int32_t partition,
                            int64_t offered)
{
    char *name = memory_format("%s:%d", topic, partition);
    pthread_mutex_lock(&ends_lock);
    struct map_item *item = map_place(&run_state->ends, slice_of(name));
    if (!item->value)
        item->value = memcpy(memory_alloc(sizeof offered), &offered, sizeof offered);
    int64_t end = *(const int64_t *)item->value;
    pthread_mutex_unlock(&ends_lock);
    free(name);
    return end;
}

void run_state_free(struct run_state *run_state)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&run_state->ends, &cursor));)
        free(item->value);
    map_free(&run_state->ends);
}
