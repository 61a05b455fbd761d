/* format.h: the ways in which a JSON message can say that a row changed.
 *
 * To add one, write its `struct format` in a file of its own, and list it in format.c. */
#pragma once

#include "schemas/codec/json_read.h"
#include "schemas/position.h"

/* How deep a message must be tokenized: an envelope, and the rows in it. */
#define FORMAT_DEPTH 2

enum event_kind {
    EVENT_UPSERT,
    EVENT_DELETE,
    EVENT_TRUNCATE,
    EVENT_NOTHING, /* A heartbeat or the like. */
};

/* What a message says. It borrows from the message's tokens, any of which may be NULL. */
struct event {
    enum event_kind kind;
    const struct json_token *row;     /* The new row, or what a delete has of the old one. */
    const struct json_token *old_row; /* Of an update. */
    const struct json_token *operation, *source;
    struct position position;
    int64_t time_ns;
    bool has_time;
    bool snapshot; /* A row of a snapshot that is not incremental. */
};

struct format {
    const char *name;
    bool enveloped; /* Its messages know their operation and their place in a log. */

    /* Whether an object has this format's marks. */
    bool (*matches)(const struct json_token *message);
    /* Fills in a zeroed event from an object. Fails with an ERROR_RECORD. NULL for a format that is
     * known only so that it is never mistaken for plain rows. */
    bool (*decode)(const struct json_token *message, struct event *event, struct error *err);
    /* Whether a column's compact text means "as before". May be NULL. */
    bool (*is_placeholder)(struct slice text);
    /* Whether it is what an old image has in a column that was not logged. May be NULL. */
    bool (*may_be_filler)(struct slice text);
    /* The headers that give the other key on the halves of a key change. Empty if none. */
    struct slice old_key_header, new_key_header;
};

extern const struct format format_plain, format_debezium;

/* Returns NULL for an unknown name. */
const struct format *format_named(const char *name);

/* Returns the format whose marks an object has, and otherwise the plain one. */
const struct format *format_detect(const struct json_token *message);

/* Whether a message is one of the ways in which a tombstone is spelled as JSON. */
bool format_is_tombstone(const struct json_token *message);
