/* inbox.h: what one shard tells another, through that shard's partition of the table's inbox. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "schemas/change/change.h"
#include "schemas/record/record.h"

/* These numbers are stored. */
enum inbox_kind {
    INBOX_RECORD = 1,  /* A source record with a change for the addressee, or a truncate. */
    INBOX_REDRIVE,     /* A dead letter, for the shard that wrote it to read again. */
    INBOX_ROW_REQUEST, /* Asks for the row that an old key had at a key change. */
    INBOX_ROW_REPLY,   /* That row. */
    INBOX_ERASE,       /* Forget the values of `asker_key`. */
    INBOX_SNAPSHOT,    /* News of a producer's snapshot (resnapshots.h), in `named_row`. */
};

struct inbox_message {
    enum inbox_kind kind;
    uint64_t revision; /* Of the definition that the sending shard had; 0 from a command. */

    /* A record or a redrive. */
    uint32_t flow;
    struct record record;
    uint64_t serial; /* The dead letter's. One that is not above the last redriven is dropped. */

    /* A request or a reply. */
    struct slice asker_key, asker_order; /* The entry that awaits cells. */
    /* In a reply: where to ask for what the old key itself still awaited. */
    struct key_change key_change;
    struct slice named_row; /* Empty if the old key had no row. */
    bool follows; /* It is the asker's own old key, whose later replies replace earlier ones. */
};

void inbox_pack(struct buffer *out, const struct inbox_message *inbox_message);

/* The message borrows from `packed` and `arena`. Fails with an ERROR_TABLE. */
bool inbox_unpack(struct inbox_message *inbox_message, struct slice packed, struct arena *arena,
                  struct error *err);
