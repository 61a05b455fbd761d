/* load_queue.h: which of a table's snapshot files have been loaded, and which come next. */
#pragma once

#include "base/map.h"
#include "processor/shard/load_notes.h"
#include "processor/snapshot/load_files.h"

/* Zeroed, it knows of no file. In a load's mark, `chain` is the hash of the whole file, `head` the
 * modification time that it was loaded with, and `tail` what the parts of its last load share. */
struct load_queue {
    const struct load_queue *repeated; /* If not NULL, only the files that it has loaded count. */
    LIST(struct load_file) files;      /* With a new or changed file at the last scan, by stamp. */
    size_t next;
    size_t settled;    /* So many of the first were the same at the scan before. */
    uint64_t digest;   /* Of the names, sizes and times of all that the last scan saw. */
    uint64_t awaited;  /* A bit for each flow of which it left out an incomplete load. */
    struct error lack; /* If any is awaited: what the first of those loads lacks. */
    struct map marks;  /* By a NOTE_FILE's name without its kind, to struct file_mark. */
    int32_t next_number;
    struct arena scan_arena, mark_arena;
};

void load_queue_free(struct load_queue *queue);

/* Takes a NOTE_FILE. It has the form of a visit of notes_visit. */
bool load_queue_remember(void *queue, struct slice name, struct slice mark, struct error *err);

/* NULL if the file has none. */
const struct file_mark *load_queue_mark(const struct load_queue *queue, uint32_t flow,
                                        const char *file);

/* Lists the loads anew, for the snapshot flows that are not finished. `loads` is by flow. A load
 * that is incomplete is left out with a warning, unless a complete one comes after it. */
bool load_queue_scan(struct load_queue *queue, const struct table *table, const struct loads *loads,
                     struct error *err);

static inline bool load_queue_awaits(const struct load_queue *queue, uint32_t flow)
{
    return queue->awaited >> flow % 64 & 1;
}

/* The load that follows the next one in its flow, or NULL. */
const struct load_file *load_queue_after(const struct load_queue *queue);
