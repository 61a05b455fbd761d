/* file_once.h: a ONCE flow on files. At its first start, it notes each file's size; those are its
 * ends, whatever is added later. Once it has read that far, its path is never opened again. */
#pragma once

#include "base/map.h"
#include "connectors/path/file_source.h"
#include "processor/shard/shard.h"

/* These numbers are stored. */
enum once_phase {
    ONCE_UNSTARTED,
    ONCE_READING,
    ONCE_FINISHED,
};

/* One for each flow, ONCE or not. */
struct file_once {
    struct shard *shard;
    uint32_t flow;
    enum once_phase phase;
    struct map sizes; /* By file name, to int64_t. */
    struct arena arena;
};

/* A flow that is no longer ONCE becomes unstarted, and so reads on from its marks. */
bool file_once_load(struct file_once *once, struct shard *shard, uint32_t flow, struct error *err);
void file_once_free(struct file_once *once);

/* Opens the flow's source, as file_source_open does. If that makes a ONCE flow's ends, it sets
 * `*must_commit`: a crash must not move them. */
struct file_source *file_once_open(struct file_once *once, struct file_options options,
                                   bool *must_commit, struct error *err);

/* Before each commit: records that a ONCE flow has finished, if it has. */
void file_once_save(struct file_once *once, const struct file_source *source);
