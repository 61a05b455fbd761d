#include "base/thread.h"

#include <string.h>

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err)
{
    int failure = pthread_create(thread, NULL, run, context);
    if (!failure)
        return true;
    error_set(err, ERROR_FATAL, "thread_failed", "cannot start a thread: %s", strerror(failure));
    return error_hint(err, "Raise the limit on processes (ulimit -u, or the container's), or give "
                           "fewer --threads.");
}
