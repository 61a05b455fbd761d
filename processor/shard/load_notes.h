/* load_notes.h: what a shard remembers of its FROM SNAPSHOT flows. Each file that was loaded also
 * has a NOTE_FILE, as in a stream. */
#pragma once

#include "processor/language/pipeline.h"
#include "schemas/change/stamp.h"
#include "state/store.h"

/* A flow's complete loads: NOTE_LOADS. Zeroed, it has had none. */
struct loads {
    uint32_t flow;
    const char *flow_name;
    enum load_type type; /* Of the last one, like the next three. */
    const char *file;
    struct stamp stamp;
    int64_t ended_ms;
    uint64_t count;
    uint64_t numbered_rows; /* The highest ROW_ID_COLUMN that it gave. */
    bool finished;          /* It is a ONCE flow, and has found no more files. */

    /* The highest value loaded; stamp_write gives its JSON. Its `sort` is empty without one. */
    struct stamp watermark;
    const char *delta_column; /* That it is of, or "". */

    uint64_t part_count; /* Of the last one, of which `file` is the lead. */
    bool marked;         /* The last one had a _SUCCESS. */
};

/* A load that has begun to change the table: NOTE_LOADING. */
struct loading {
    struct loads after; /* What the flow's note will be. */
    struct slice mark;  /* What its lead's will be. The other parts have theirs. */
    uint64_t plan_hash;
    struct slice cursor; /* The last key that was done, or empty. */
    int64_t started_ms;
    uint64_t rows, inserts, updates, deletes; /* In the file; and in the feed so far. */
};

void loads_pack(struct buffer *out, const struct loads *loads);
void loading_pack(struct buffer *out, const struct loading *loading);

/* The results lie in `arena`. False if the bytes are damaged. */
bool loads_unpack(struct loads *loads, struct slice packed, struct arena *arena);
bool loading_unpack(struct loading *loading, struct slice packed, struct arena *arena);

/* Lists a stored shard's notes, by flow, in `arena`. */
bool loads_list(struct store *store, uint32_t space, struct arena *arena, struct loads **list,
                size_t *count, struct error *err);
