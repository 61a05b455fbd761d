#include "base/fault.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void fault_point(const char *name)
{
    static atomic_long reached;
    const char *wanted = getenv("TIDELINE_FAULT");
    size_t size = strlen(name);
    if (wanted && strncmp(wanted, name, size) == 0 && wanted[size] == ':' &&
        ++reached == strtol(wanted + size + 1, NULL, 10))
        raise(SIGKILL);
}
