/* load_choice.h: holds a queued load against those that were loaded, and says what is to be done
 * with it: which parts are read, under which stamp, and which marks they get. */
#pragma once

#include "processor/snapshot/load_queue.h"

/* It and its load lie in the arena that it was made in. */
struct load_choice {
    struct file_mark *marks; /* One for each part, but for their lines. */
    size_t lead;             /* The part that names the load. Its number is the rows' origin. */
    bool loaded;             /* Its files have only been touched or copied. */
    bool amends;             /* It is the last load again, with parts that came late. */

    /* Where names leave open whether it is only a part, it may not remove all rows, or any. */
    enum {
        DOUBT_NONE,
        DOUBT_AFTER_LAST,
        DOUBT_BEFORE_NEXT
    } doubt;
    const char *rival;    /* The file that it may belong with. */
    bool has_option;      /* The source says parts = 'true' already. */
    bool in_other_folder; /* Its parts have no stamp, and lie in another folder than the last. */
};

/* `file` is a copy of the queue's next load, and is changed to suit. Reads its new files whole.
 * Fails if it is incomplete, or out of order with `last`, which is the flow's. */
bool load_choose(struct load_choice *choice, struct load_file *file, const struct load_queue *queue,
                 const struct source *source, const struct loads *last, struct arena *arena,
                 struct error *err);

/* Leaves in `file` the parts of an unfinished load, whose lead has `mark`. Sets `*found` if all of
 * them are there as they were. */
bool load_choose_again(struct load_file *file, const struct load_queue *queue,
                       const struct loads *unfinished, const struct file_mark *mark, bool *found,
                       struct arena *arena, struct error *err);

/* Fails with "load_parts_unclear" if the doubt forbids removing so many of the table's rows. */
bool load_check_doubt(const struct load_choice *choice, uint64_t removed_rows, uint64_t table_rows,
                      struct error *err);
