/* key_change_note.h: what the shard of an old key stores of one key change. */
#pragma once

#include "processor/fold/fold.h"

struct key_change_note {
    bool departed;             /* The delete has come, and with it the rest but for the lists. */
    struct key_change earlier; /* Where to ask for what the old key itself still awaited. */
    struct slice named_row;    /* What the old key had. Empty if it had no row. */
    struct slice kept;         /* In type 1: the entries that made that row. */
    /* bytes(key) bytes(order) for each entry that is to be answered: once, or whenever the row
     * changes. */
    struct slice askers, followers;
};

/* Empty bytes are a key change of which nothing has come. The note borrows from them. */
struct key_change_note key_change_note_unpack(struct slice packed);
void key_change_note_pack(struct buffer *out, const struct key_change_note *note);

/* The stored form of `kept` names its columns, since a repair may number them anew. */
struct slice key_change_note_pack_kept(struct arena *arena, const struct columns *columns,
                                       const struct entries *kept);
bool key_change_note_unpack_kept(struct arena *arena, struct columns *columns, struct slice packed,
                                 struct entries *kept);
