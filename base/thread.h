/* thread.h: starting a thread. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* How many cores this process may run on. */
int thread_count_cores(void);

/* Fails with an ERROR_FATAL. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err);
