/* format.h: the ways in which a message can say that rows changed.
 *
 * To add one, write its `struct format` in a file of its own, and list it in formats.c. */
#pragma once

#include "base/arena.h"
#include "schemas/change/position.h"
#include "schemas/change/producer.h"
#include "schemas/decode/registered.h"
#include "schemas/envelope/ddl.h"
#include "schemas/json/json_read.h"
#include "schemas/record/record.h"
#include "schemas/row/path_update.h"
#include "schemas/types/type.h"

/* How deep a message must be tokenized: an envelope, and the rows in it. A flat one needs only 1.
 */
#define FORMAT_DEPTH 2

/* No format's placeholder for an unchanged value is shorter. */
#define PLACEHOLDER_BYTES_MIN 30

enum event_kind {
    EVENT_UPSERT,
    EVENT_DELETE,
    EVENT_TRUNCATE,
    EVENT_NOTHING, /* A heartbeat or the like. */
};

/* The table at the source, as the message names it: JSON text without its quotes. A part that the
 * message lacks is empty. */
struct table_name {
    struct slice database, schema, table;
};

/* What a message says of one row. Any token may be NULL, and a row's members must be tokens. */
struct event {
    enum event_kind kind;
    const struct json_token *row;     /* The new row, or what a delete has of the old one. */
    const struct json_token *old_row; /* Of an update. */
    const struct json_token *operation, *source;
    struct table_name table;
    struct slice connector; /* Debezium's `source.name`, which tells servers of like names apart. */
    const struct row_types *types; /* Where the format itself gives them. */
    /* In a flat format: the message itself, whose members beyond `row` clauses can still name. */
    const struct json_token *marks;
    const struct json_token *stamp; /* A value of any kind that stands for the commit time. */
    /* Changes inside columns, in order. `row` has a placeholder for each such column. */
    const struct path_update *updates;
    size_t update_count;
    /* If not empty, a column of `row` with this prefix may be the old value of one that is null. */
    struct slice old_prefix;
    struct position position;
    struct provenance provenance;
    int64_t time_ns;
    enum snapshot_part snapshot_part;
    /* Of an EVENT_NOTHING: its DDL as JSON text without the quotes, or else what it does to
     * `table`.
     */
    struct slice ddl;
    enum ddl_kind ddl_kind;
    bool has_time;
    bool snapshot;       /* A row of a snapshot that is not incremental. */
    bool sparse;         /* A column that `row` lacks is unchanged, and not null. */
    bool old_row_sparse; /* A column that `old_row` lacks is as in `row`. */
    bool leads;          /* It precedes the other changes at its position. */
    bool preimage;       /* A delete that is the old half of an update, so WHERE applies to it. */
    bool yields;         /* A removal that comes after all the new rows at its position. */
    bool row_has_key;    /* A delete's row is to be believed over the Kafka key. */
    bool key_in_old_row; /* A key column that `row` lacks is as in `old_row`. */
    bool more;           /* The message has another event after this one. */
};

/* Whether it is an update, and not an insert or a snapshot row. All producers' words start so. */
static inline bool event_updates(const struct event *event)
{
    const struct json_token *operation = event->operation;
    return event->kind == EVENT_UPSERT && operation && operation->kind == JSON_STRING &&
           (operation->text.data[1] | 0x20) == 'u';
}

/* One message, and what a format keeps while it reads it. Events borrow from here. */
struct reading {
    const struct record *record;
    const struct json_token *message; /* An object. */
    /* Decodes the Kafka key to a depth of 1. NULL if there is none, or it cannot be read. */
    const struct json_token *(*key)(void *context);
    /* Whether a column, named in JSON text, is or may become part of the table's key. Or NULL. */
    bool (*may_be_key)(void *context, struct slice name);
    void *context;
    struct schema_registry registry; /* For a message inside the message. */
    size_t index; /* Of the event that is wanted: 0, and then each next one in turn. */

    /* The format's own. Zero them at first. */
    struct arena arena;     /* reading_begin empties it. */
    struct arena row_arena; /* For what one event of many needs. */
    struct buffer scratch, unescaped;
    struct json_document document;
    struct decoder *data_decoder;
    void *batch; /* In the arena: what the events of one message share. */
};

void reading_begin(struct reading *reading, const struct record *record,
                   const struct json_token *message);
void reading_free(struct reading *reading);

struct format {
    const char *name;   /* As the definition stores it. */
    const char *option; /* The source's `format` that asks for it. */
    bool enveloped;     /* Its messages know their operation and their place in a log. */
    bool flat;          /* The message is the row, perhaps with marks among its columns. */
    bool opaque;        /* Without a schema, its decimals are base64 and its times are integers. */
    bool whole_rows;    /* By default, a row that is not sparse has every column, null or not. */

    /* Whether a message has this format's marks. */
    bool (*matches)(const struct reading *reading);
    /* Fills in a zeroed event. Fails with an ERROR_RECORD. */
    bool (*decode)(struct reading *reading, struct event *event, struct error *err);
    /* Gives the key columns that the message names, in `reading->arena`, and returns how many. If
     * this is NULL, they are the members of the Kafka key. */
    size_t (*name_keys)(struct reading *reading, const struct slice **names);
    /* For a message that names no key columns: whether its table has none. May be NULL. */
    bool (*lacks_key)(const struct reading *reading);
    /* Where the Kafka key's members are not columns: the row that it stands for, or NULL. It needs
     * no message. May be NULL. */
    const struct json_token *(*key_row)(struct reading *reading);
    /* Whether a column's compact text means "as before". May be NULL. */
    bool (*is_placeholder)(struct slice text);
    /* Whether it is what an old image has in a column that was not logged. May be NULL. */
    bool (*may_be_filler)(struct slice text);
    /* The headers that give the other key on the halves of a key change. Empty if none. */
    struct slice old_key_header, new_key_header;
    /* What the Kafka key puts before the name of a key column. */
    struct slice key_prefix;
    /* The mark that holds a change's position, and that a snapshot row lacks. Empty if none. */
    struct slice position_mark;
};

extern const struct format format_plain, format_debezium, format_mongodb, format_flattened,
    format_maxwell, format_canal, format_goldengate, format_dms, format_delta, format_iud,
    format_cloudevents, format_cloudevents_mongodb;

/* Returns NULL for an unknown name. */
const struct format *format_named(const char *name);

/* How many of a source's first records are asked for its format. */
#define FORMAT_SAMPLES_MAX 16

/* Returns the format whose marks a message has, among those that `option` asks for, or with NULL
 * among all; or else NULL. */
const struct format *format_detect(const char *option, struct reading *reading);

/* The format to take where no record tells: with a NULL option, the plain one. */
const struct format *format_default(const char *option);

/* Whether a message is one of Debezium's that change nothing. They are alike in all its formats, so
 * they must not decide among them. */
bool format_is_undecisive(const char *option, const struct reading *reading);
