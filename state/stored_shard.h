/* stored_shard.h: a shard as the store knows it: its families of keys, and how far this copy has
 * come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum family {
    FAMILY_ENTRY = 'e',
    FAMILY_HEAD = 'h',
    FAMILY_NOTE = 'n',
};

/* What is local about a shard: never in the changelog. */
struct shard_copy {
    int64_t changelog_offset; /* The first changelog record that this copy lacks. */
    char changelog_id[40];    /* That topic's id. */
    int64_t synced_ms;        /* When it was last known to lack nothing, by the wall clock. */
    uint64_t purged_count;    /* Of its erased keys, those that have left the files. */
    bool partial;             /* A restore is under way, so this is no committed state. */
    bool stale;               /* The shard has gone to another member. */
};

struct stored_shard {
    const char *table;
    int32_t index;
    uint32_t space;
    struct shard_copy copy;
};
