/* load_queue.h: which of a table's snapshot files have been loaded, and which come next. */
#pragma once

#include "base/map.h"
#include "processor/runtime/load_files.h"
#include "processor/runtime/load_notes.h"

/* Zeroed, it knows of no file. In a load's mark, `chain` is the hash of the whole file, and `head`
 * the modification time that it was loaded with. */
struct load_queue {
    const struct load_queue *repeated; /* If not NULL, only the files that it has loaded count. */
    LIST(struct load_file) files;      /* New or changed at the last scan, by stamp. */
    size_t next;
    size_t settled;   /* So many of the first were the same at the scan before. */
    uint64_t digest;  /* Of the names, sizes and times of all that the last scan saw. */
    struct map marks; /* By a NOTE_FILE's name without its kind, to struct file_mark. */
    int32_t next_number;
    struct arena scan_arena, mark_arena;
};

void load_queue_free(struct load_queue *queue);

/* Takes a NOTE_FILE. It has the form of a visit of notes_visit. */
bool load_queue_remember(void *queue, struct slice name, struct slice mark, struct error *err);

/* Lists the files anew, for the snapshot flows that are not finished. `loads` is by flow. */
bool load_queue_scan(struct load_queue *queue, const struct table *table, const struct loads *loads,
                     struct error *err);

/* Reads the file whole, and gives the mark that it will have, but for its lines. Sets `*loaded` if
 * it is a file that was loaded, and has only been touched or copied since. */
bool load_queue_examine(const struct load_queue *queue, const struct load_file *file,
                        struct file_mark *mark, bool *loaded, struct error *err);

/* Fails unless the next file's stamp is above the flow's last, and is no other new file's. */
bool load_queue_check_stamp(const struct load_queue *queue, const struct loads *loads,
                            struct error *err);
