#include "base/thread_pool.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"

struct thread_pool {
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
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    unsigned member = ++pool->numbered;
    for (uint64_t round = 0; !pool->ending;) {
        void (*work)(void *, unsigned) = pool->work;
        if (!work || round == pool->round) {
            pthread_cond_wait(&pool->posted, &pool->lock);
            continue;
        }
        round = pool->round;
        pool->working++;
        pthread_mutex_unlock(&pool->lock);
        work(pool->context, member);
        pthread_mutex_lock(&pool->lock);
        if (--pool->working == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct thread_pool *thread_pool_new(unsigned size, struct error *err)
{
    struct thread_pool *pool = memory_zeroed(1, sizeof *pool + size * sizeof *pool->threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->finished, NULL);
    for (pool->size = 1; pool->size < size; pool->size++) {
        if (!thread_start(&pool->threads[pool->size - 1], serve, pool, err)) {
            thread_pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void thread_pool_free(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->ending = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->posted);
    for (unsigned i = 1; i < pool->size; i++)
        pthread_join(pool->threads[i - 1], NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

unsigned thread_pool_size(const struct thread_pool *pool)
{
    return pool->size;
}

void thread_pool_run(struct thread_pool *pool, void (*work)(void *context, unsigned member),
                     void *context)
{
    pthread_mutex_lock(&pool->lock);
    pool->work = work;
    pool->context = context;
    pool->round++;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->posted);

    work(context, 0);

    pthread_mutex_lock(&pool->lock);
    pool->work = NULL;
    while (pool->working)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
