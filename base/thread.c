#include "base/thread.h"

#include <sched.h>
#include <string.h>

int thread_count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err)
{
    int failure = pthread_create(thread, NULL, run, context);
    if (!failure)
        return true;
    error_set(err, ERROR_FATAL, "thread_failed", "cannot start a thread: %s", strerror(failure));
    return error_hint(err, "Raise the limit on processes (ulimit -u, or the container's), or give "
                           "fewer --threads.");
}
