/* inbox.h: what one shard tells another, through that shard's partition of the table's inbox. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "schemas/change/change.h"
#include "schemas/record/record.h"

/* These numbers are stored. */
enum mail_kind {
    MAIL_RECORD = 1, /* A source record with a change for the addressee, or a truncate. */
    MAIL_REDRIVE,    /* A dead letter, for the shard that wrote it to read again. */
    MAIL_WANT,       /* Asks for the row that an old key had at a key change. */
    MAIL_ANSWER,     /* That row. */
    MAIL_ERASE,      /* Forget the values of `asker_key`. */
    MAIL_SNAPSHOT,   /* News of a producer's snapshot (resnapshots.h), in `named_row`. */
};

struct mail {
    enum mail_kind kind;
    uint64_t revision; /* Of the definition that the sending shard had; 0 from a command. */

    /* A record or a redrive. */
    uint32_t flow;
    struct record record;
    uint64_t serial; /* The dead letter's. One that is not above the last redriven is dropped. */

    /* A want or an answer. */
    struct slice asker_key, asker_order; /* The entry that awaits cells. */
    struct move move; /* In an answer: where to ask for what the old key itself still awaited. */
    struct slice named_row; /* Empty if the old key had no row. */
    bool follows; /* It is the asker's own old key, whose later answers replace earlier ones. */
};

void mail_pack(struct buffer *out, const struct mail *mail);

/* The mail borrows from `packed` and `arena`. Fails with an ERROR_TABLE. */
bool mail_unpack(struct mail *mail, struct slice packed, struct arena *arena, struct error *err);
