/* thread_pool.h: threads that join one thread in a piece of work, and sleep in between. */
#pragma once

#include "base/error.h"

struct thread_pool;

/* Starts `size - 1` threads: the caller is a member too. */
struct thread_pool *thread_pool_new(unsigned size, struct error *err);
void thread_pool_free(struct thread_pool *pool);

unsigned thread_pool_size(const struct thread_pool *pool);

/* Calls `work` in this thread as member 0, and at most once in each of the others, and returns when
 * all calls have. A member that wakes after the first has returned stays out, so each call must go
 * on until no work is left to take. One thread at a time. */
void thread_pool_run(struct thread_pool *pool, void (*work)(void *context, unsigned member),
                     void *context);
