/* thread.h: starting a thread. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* Fails with an ERROR_FATAL. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err);
