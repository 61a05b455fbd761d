/* seek.h: which of a key's entries is wanted, given an order. */
#pragma once

enum seek {
    SEEK_BEFORE, /* The last entry below the order. */
    SEEK_AFTER,  /* The first entry above it. */
    SEEK_AT,
};
