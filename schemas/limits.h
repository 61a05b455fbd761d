/* limits.h: the largest input that Tideline takes. Each refusal names its limit. */
#pragma once

#include "base/memory.h"

#define RECORD_BYTES_MAX (16 * MIB)
#define NESTING_MAX 128
#define COLUMNS_MAX 4096
#define KEY_BYTES_MAX (64 * KIB)

/* The version of everything stored: the store, changelog records, and inbox and control messages.
 * docs/storage.md describes it. */
#define FORMAT_VERSION 1
