/* checkpoint_manifest.h: the file CHECKPOINT, which says what a checkpoint's folder holds.
 *
 * In the terms of base/pack.h:
 *
 *   "tideline checkpoint VERSION\n" signed(created_ms)
 *   varint(tables), and for each: bytes(definition) bytes(a varint(space) for each shard)
 *   varint(files), and for each: bytes(name) varint(size) fixed(hash)
 *   fixed(hash of all the above)
 *
 * A space of 0 is a shard that the store lacks, as it has never committed. */
#pragma once

#include "processor/query/view.h"

#define MANIFEST_NAME "CHECKPOINT"

struct manifest {
    int64_t created_ms;
    struct manifest_table {
        struct slice definition;
        struct slice spaces;
    } * tables;
    size_t table_count;
    struct checkpoint_file {
        const char *name; /* Within the folder. */
        uint64_t size, hash;
    } * files;
    size_t file_count;
};

/* Describes the view's tables that have a definition, and the folder's files, durably. */
bool manifest_write(const char *folder, const struct view *view, struct error *err);

/* The result is in `arena`. */
bool manifest_read(struct manifest *manifest, const char *folder, struct arena *arena,
                   struct error *err);

/* Fails unless the folder's files are exactly those that were described. */
bool manifest_verify(const struct manifest *manifest, const char *folder, struct error *err);

/* Whether the folder has a file that starts as a manifest does. */
bool manifest_is_in(const char *folder);
