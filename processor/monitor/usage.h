/* usage.h: what this process takes of the machine. */
#pragma once

#include <stdint.h>

/* Each is -1 where the system does not say. */
struct usage {
    int64_t cpu_ms; /* Of all threads, in user and kernel mode. */
    int64_t resident_bytes;
    int64_t open_files, open_files_max;
};

struct usage usage_measure(void);
