#include "base/thread_pool.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"

struct crew {
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    void (*work)(void *context, unsigned member); /* NULL while there is none to join. */
    void *context;
    uint64_t round;
    unsigned size, numbered, working;
    bool ending;
    pthread_t threads[]; /* One less than `size`. */
};

static void *serve(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    unsigned member = ++crew->numbered;
    for (uint64_t round = 0; !crew->ending;) {
        void (*work)(void *, unsigned) = crew->work;
        if (!work || round == crew->round) {
            pthread_cond_wait(&crew->posted, &crew->lock);
            continue;
        }
        round = crew->round;
        crew->working++;
        pthread_mutex_unlock(&crew->lock);
        work(crew->context, member);
        pthread_mutex_lock(&crew->lock);
        if (--crew->working == 0)
            pthread_cond_signal(&crew->finished);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

struct crew *crew_new(unsigned size, struct error *err)
{
    struct crew *crew = memory_zeroed(1, sizeof *crew + size * sizeof *crew->threads);
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->posted, NULL);
    pthread_cond_init(&crew->finished, NULL);
    for (crew->size = 1; crew->size < size; crew->size++) {
        if (!thread_start(&crew->threads[crew->size - 1], serve, crew, err)) {
            crew_free(crew);
            return NULL;
        }
    }
    return crew;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->ending = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->posted);
    for (unsigned i = 1; i < crew->size; i++)
        pthread_join(crew->threads[i - 1], NULL);
    pthread_cond_destroy(&crew->finished);
    pthread_cond_destroy(&crew->posted);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

unsigned crew_size(const struct crew *crew)
{
    return crew->size;
}

void crew_run(struct crew *crew, void (*work)(void *context, unsigned member), void *context)
{
    pthread_mutex_lock(&crew->lock);
    crew->work = work;
    crew->context = context;
    crew->round++;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->posted);

    work(context, 0);

    pthread_mutex_lock(&crew->lock);
    crew->work = NULL;
    while (crew->working)
        pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
