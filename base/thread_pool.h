/* thread_pool.h: threads that join one thread in a piece of work, and sleep in between. */
#pragma once

#include "base/error.h"

struct crew;

/* Starts `size - 1` threads: the caller is a member too. */
struct crew *crew_new(unsigned size, struct error *err);
void crew_free(struct crew *crew);

unsigned crew_size(const struct crew *crew);

/* Calls `work` in this thread as member 0, and at most once in each of the others, and returns when
 * all calls have. A member that wakes after the first has returned stays out, so each call must go
 * on until no work is left to take. One thread at a time. */
void crew_run(struct crew *crew, void (*work)(void *context, unsigned member), void *context);
