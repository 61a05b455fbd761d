/* recent.h: the last warnings and errors that the process logged. Safe from any thread. */
#pragma once

#include <stdint.h>

#include "base/log.h"

#define RECENT_MAX 50

struct complaint {
    int64_t at_ms;  /* The last time, by the wall clock. */
    uint64_t count; /* A message that comes again takes no second place. */
    enum log_level level;
    char table[256];    /* Empty unless it is about one table. */
    struct error error; /* A warning has only a message. */
};

struct recent;

struct recent *recent_new(void);
void recent_free(struct recent *recent);

/* Its context is the `struct recent`. */
log_listener recent_add;

/* Returns copies, the newest first, for the caller to free. */
struct complaint *recent_list(struct recent *recent, size_t *count);
