/* file_ahead.h: several threads on one table. While one applies a chunk, the next is read and
 * bound:
 *
 *   first thread   take 2 | apply 2 ............... bind 3 .. | take 3 | apply 3 ...
 *   the others            | read 3, write feed 1, bind 3 .... |        | read 4, ...
 *
 * Only binding is done out of order, and it changes nothing: each thread has a binder of its own,
 * and a copy of the columns. A record that is bad, has several rows, or would change the columns or
 * the definition is left unbound, and takes the usual way. So do all, if the columns or the
 * definition change before their turn. No thread works between calls. */
#pragma once

#include "base/thread_pool.h"
#include "connectors/files/file_sink.h"
#include "connectors/path/file_source.h"
#include "processor/shard/shard.h"

#define CHUNK_RECORDS 1024

/* What a poll gave. */
struct chunk {
    struct record *records;
    size_t count;
    const struct error *failure; /* Or NULL. */
};

/* What a run's tables share. Zeroed, it is one thread. */
struct file_threads {
    struct thread_pool *pool;
    unsigned free_aheads; /* So many more tables may read ahead at once. */
};

/* One flow of a table. All that it points to must outlive the reading ahead. */
struct ahead_setup {
    struct file_threads *pool;
    struct shard *shard;
    uint32_t flow;
    struct file_source *source;
    struct file_sink *const *sinks;
    size_t sink_count;
};

struct file_ahead;

/* Starts `threads - 1` threads, or fewer, and takes what they need out of `*cache_bytes`. */
bool file_threads_open(struct file_threads *pool, int threads, size_t table_count,
                       size_t *cache_bytes, struct error *err);

/* NULL if there is one thread, or if enough tables read ahead already. */
struct file_ahead *file_ahead_new(const struct ahead_setup *setup);

/* What was taken must have been applied. The source's next poll gives the rest again. */
void file_ahead_free(struct file_ahead *ahead);

/* Does file_source_accept and shard_apply, and meanwhile polls up to `capacity` more records.
 * Returns whether that gave any, or a failure. */
bool file_ahead_advance(struct file_ahead *ahead, size_t accepted, size_t capacity, int64_t now_ms);

/* For a caller that reads for itself, in place of an advance: binds up to CHUNK_RECORDS records.
 * This thread joins in after it has called `meanwhile`. */
void file_ahead_bind(struct file_ahead *ahead, const struct record *records, size_t count,
                     void (*meanwhile)(void *context), void *context);

/* Gives what the last advance polled, if it was of this flow. `ahead` may be NULL. */
bool file_ahead_chunk(const struct file_ahead *ahead, uint32_t flow, struct chunk *chunk);

/* What shard_read_bound needs for one of that chunk's records, or NULL. */
struct binding *file_ahead_binding(struct file_ahead *ahead, size_t index);
