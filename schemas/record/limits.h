/* limits.h: the largest input that Tideline takes. Each refusal names its limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define RECORD_BYTES_MAX (16 * MIB)
#define NESTING_MAX 128
#define COLUMNS_MAX 4096
#define KEY_BYTES_MAX (64 * KIB)

/* The version of everything stored: the store, changelog records, and inbox and control messages.
 * docs/storage.md describes it. */
#define FORMAT_VERSION 2

/* Each version only adds to the one before, so one reader serves them all. */
static inline bool format_version_is_known(uint64_t version)
{
    return version >= 1 && version <= FORMAT_VERSION;
}
