/* binder.h: what the files behind bind.h share. */
#pragma once

#include "processor/apply/bind.h"
#include "processor/apply/members.h"
#include "processor/apply/route.h"
#include "schemas/envelope/format.h"

struct binder {
    const struct table *table;
    const struct flow *flow;
    uint32_t flow_number;
    const struct route *route;
    const struct format *format; /* NULL until decided. */
    bool log_order;

    struct members members;
    struct member **field_members;  /* For the first part of each of the flow's fields. */
    struct member **key_members;    /* By key column. */
    struct member **picked_members; /* By name in COLUMNS. */
    struct member **tracked_members;
    bool saw_row;

    /* The record in hand. */
    const struct record *record;
    struct json_document document;
    struct event event;
    struct slice *field_values, *key_values; /* Empty where null. */
    struct kafka_key kafka_key;
    bool kafka_key_read;

    LIST(struct slice) cells;
    struct buffer scratch, text;
};

static inline struct slice null_as_empty(struct slice text)
{
    return text.size && text.data[0] != 'n' ? text : NO_SLICE;
}

/* bind_field.c: the JSON of _op, _timestamp and the like; empty for null or any other name. */
struct slice bind_metadata(struct binder *binder, struct slice name, struct arena *arena);
bool bind_is_metadata(const char *name);

/* bind_field.c: fills in `field_values` from the matched row. */
void bind_fields(struct binder *binder, struct arena *arena);

/* bind_field.c: sets the change's stamp, from its time if it is `by_log`, or else from the fields.
 */
bool bind_stamp(struct binder *binder, struct change *change, struct arena *arena,
                struct error *err);

/* bind_key.c: sets the change's key from the matched row and the Kafka key. */
bool bind_key(struct binder *binder, struct change *change, struct arena *arena, struct error *err);

/* bind_key.c: marks the halves of a key change, and adds the delete that an update implies. */
void bind_key_change(struct binder *binder, struct binding *binding, struct arena *arena);

/* bind_key.c: the old key that an insert's header gives; empty if it has none. */
struct slice bind_old_key(struct binder *binder, const struct change *insert, struct arena *arena);
