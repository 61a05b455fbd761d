/* bind_internal.h: what the files behind bind.h share. */
#pragma once

#include "processor/bind/bind.h"
#include "processor/bind/members.h"
#include "processor/partition/key_pattern.h"
#include "processor/partition/route.h"
#include "schemas/cast/cast.h"
#include "schemas/envelope/placeholder.h"
#include "schemas/row/row.h"

/* A column that a clause names, and that the source must have. */
struct required {
    struct member *member;
    const char *clause;
    int64_t since_ms; /* Records with an earlier Kafka time may lack it. */
    bool picked;      /* A list of columns names it, so only a row that is stored needs it. */
    bool hidden;      /* COLUMNS * EXCEPT keeps it out, so under another name it would leak. */
    bool unmet;       /* It is excepted under INTO *, and no row of this table has had it. */
};

struct binder {
    const struct table *table;
    const struct flow *flow;
    uint32_t flow_number;
    const struct definition *definition;
    const struct route *route;
    const struct format *format;           /* NULL until decided. */
    const struct placeholder *placeholder; /* The source's own, or NULL. */
    bool log_order;
    uint32_t string_fields; /* As in a change. */

    struct members members;
    struct member **field_members;  /* For the first part of each of the flow's fields. */
    struct member **key_members;    /* By key column. */
    struct member **image_members;  /* By column of the route's image. */
    struct member **picked_members; /* By name in COLUMNS. */
    struct member **tracked_members;
    struct member **ignoring_members; /* By name in IGNORE NULL UPDATES. */
    struct member **declared_members;
    LIST(struct required) required;
    uint64_t types_id; /* Of the row_types that the members have. */
    uint64_t shape;    /* bind_shape() */
    bool saw_row;
    struct key_pattern key_pattern; /* Of the last Kafka key whose fit was worked out. */
    enum key_fit key_fit;
    LIST(size_t) source_fields; /* Under WHERE: those that say where a record is from. */

    /* The record in hand. */
    const struct record *record;
    struct decoder *decoder, *key_decoder;
    struct decoded decoded;
    struct reading reading;
    struct event event;
    /* Why the record's Kafka key could not be decoded, where the record is not at fault. Its class
     * is ERROR_NONE at first, and anything else fails the binding. */
    struct error outage;
    struct slice *field_values, *key_values; /* Empty where null. */
    struct key_rules key_rules;
    struct kafka_key kafka_key;
    bool kafka_key_read;
    uint64_t row_id;

    /* The row being made. Until bind_cells, CELL_GENERATED is a cell that no rule leaves unchanged.
     */
    LIST(struct cell) cells;
    LIST(struct member *) listed; /* By COLUMNS TO UPDATE, where the record `has_list`. */
    LIST(struct member *) wanted; /* Those whose columns may be missing, or of another type. */
    bool has_list;
    bool began;              /* The columns that the fold fills in are there. */
    LIST(bool) ignores_null; /* By column. */
    struct buffer scratch, text, cast;
};

static inline struct slice null_as_empty(struct slice text)
{
    return text.size && text.data[0] != 'n' ? text : NO_SLICE;
}

/* Whether a column's text means "as before". */
static inline bool bind_is_placeholder(const struct binder *binder, struct slice text)
{
    const struct format *format = binder->format;
    return (text.size >= PLACEHOLDER_BYTES_MIN && format && format->is_placeholder &&
            format->is_placeholder(text)) ||
           (binder->placeholder && placeholder_matches(binder->placeholder, text));
}

/* bind_message.c: decodes the record's value into `decoded`, and begins `reading`. */
bool bind_message(struct binder *binder, const struct record *record, struct error *err);

/* bind_message.c: decodes the record's Kafka key. NULL if it has none that can be read. */
const struct json_token *bind_message_key(void *context);

/* bind_message.c: the key columns that the record names, until the next record. Returns how many.
 */
size_t bind_source_key(struct binder *binder, const struct slice **names);

/* bind_message.c: for a record that names none, whether that means that its table has no key. */
bool bind_lacks_key(const struct binder *binder);

/* bind_identity.c: how the key that the matched record names fits the table's. */
enum key_fit bind_key_fit(struct binder *binder);

/* bind_identity.c: fills in the rest of the identity of a binding whose changes have their keys. */
void bind_identity(struct binder *binder, struct binding *binding);

/* bind_identity.c: fails if one of `key_values` is not of the kind that the first key had. */
bool bind_check_kinds(const struct binder *binder, struct error *err);

/* bind_key.c: the record's Kafka key. A failure is left in `outage`, and fails the binding. */
struct kafka_key *bind_kafka_key(struct binder *binder);

/* bind_keyless.c: makes the changes of the matched event, in a table whose source has no key.
 * `kept` is whether WHERE lets its new row in. */
bool bind_keyless(struct binder *binder, struct binding *binding, bool kept, struct arena *arena,
                  struct error *err);

/* bind_type.c: replaces `*text`, the JSON of a value of that member, as its declared type asks. */
bool bind_cast_text(struct binder *binder, const struct member *member, struct slice *text,
                    struct arena *arena, struct error *err);

/* bind_type.c: does so to the member's token in the matched row, once. */
bool bind_cast(struct binder *binder, struct member *member, struct arena *arena,
               struct error *err);

/* bind_type.c: the types that the message has for its row, or NULL. */
const struct row_types *bind_row_types(struct binder *binder);

/* bind_type.c: gives the members the types that the message has for them, and returns those. */
const struct row_types *bind_types(struct binder *binder);

/* bind_names.c: fills in `required`, once the clauses have their members. */
void bind_find_required(struct binder *binder);

/* bind_names.c: whether the matched upsert, with its schema, names every column of its source. */
bool bind_lists_all_columns(struct binder *binder);

/* Whether a column that a sparse update lacks is null all the same: it is declared optional, and
 * the update is a full image. */
bool bind_is_gone(struct binder *binder, struct slice name);

/* bind_names.c: whether the matched row, its schema or its metadata has the member. */
bool bind_source_has(struct binder *binder, const struct member *member);

/* bind_names.c: these fail if the source lacks a required column. The first is for the fields of
 * conditions and the sequence, once WHERE has said whether the upsert is `kept`. The second is for
 * the lists of columns, in a row that is to be stored. */
bool bind_check_fields(struct binder *binder, bool kept, struct arena *arena, struct error *err);
bool bind_check_picks(struct binder *binder, struct error *err);

/* bind_names.c: replaces a "null_key" where the source lacks the column itself. Returns false. */
bool bind_explain_null_key(struct binder *binder, struct error *err);

/* bind_shape.c: sets `shape` from the matched upsert, if that lists all of its source's columns. */
void bind_find_shape(struct binder *binder);

/* bind_field.c: the JSON of _op, _timestamp and the like; empty for null or any other name. */
struct slice bind_metadata(struct binder *binder, struct slice name, struct arena *arena);
bool bind_is_metadata(const struct binder *binder, struct slice name);
struct type bind_metadata_type(struct slice name);

/* bind_field.c: whether the sequence is made only of the matched event's marks. */
bool bind_sequence_is_marked(const struct binder *binder);

/* bind_field.c: fills in `field_values` from the matched row. */
bool bind_fields(struct binder *binder, struct arena *arena, struct error *err);

/* bind_field.c: fails if the condition's result hangs on a column that the upsert leaves unchanged.
 */
bool bind_check_decided(struct binder *binder, const struct condition *condition,
                        struct arena *arena, struct error *err);

/* bind_field.c: sets the change's stamp, from its time if it is `by_log`, or else from the fields.
 */
bool bind_stamp(struct binder *binder, struct change *change, struct arena *arena,
                struct error *err);

/* bind_unsent.c: marks the `cells` that have the same filler in both images. */
void bind_unlogged(struct binder *binder, struct change *upsert, struct arena *arena);

/* bind_unsent.c: notes the cells that may be filler, if APPLY AS DELETE WHEN hangs on them. */
void bind_tested_filler(struct binder *binder, struct change *removal, struct arena *arena);

/* bind_unsent.c: puts an insert's nulls in doubt, if it is a key change's. */
void bind_moved_nulls(struct binder *binder, struct change *insert, struct arena *arena);

/* bind_unsent.c: the old image's value for a cell that is a placeholder; empty if it has none. */
struct slice bind_old_text(struct binder *binder, struct change *upsert, size_t column,
                           struct arena *arena);

/* bind_unsent.c: gives the upsert the event's changes inside columns. */
void bind_path_updates(struct binder *binder, struct change *upsert, struct arena *arena);

/* bind_unsent.c: the `may_be_key` of the binder's reading. */
bool bind_may_be_key(void *context, struct slice name);

/* bind_unsent.c: takes out of the matched row what is the event's `old_prefix` and a column's name.
 */
void bind_drop_old_values(struct binder *binder, const struct columns *columns);

/* bind_source.c: fills in `source_fields`. */
void bind_find_source_fields(struct binder *binder);

/* bind_source.c: the name of the event's source table. */
struct slice bind_source_name(const struct binder *binder, struct arena *arena);

/* bind_source.c: whether WHERE keeps no row from where the matched event is from. */
bool bind_source_is_excluded(struct binder *binder, struct arena *arena);

/* bind_ddl.c: makes it a BOUND_DDL, if the event's DDL has any effect. */
void bind_ddl(struct binder *binder, struct binding *binding, struct arena *arena);

/* bind_cells.c: makes the upsert's row of `cells`. */
void bind_cells(struct binder *binder, struct change *upsert, const struct columns *columns,
                struct arena *arena);

/* bind_key.c: sets the change's key from the matched row and the Kafka key. */
bool bind_key(struct binder *binder, struct change *change, struct arena *arena, struct error *err);

/* bind_key.c: sets it from the record's WHOLE_KEY_HEADER instead. False if that has none. */
bool bind_take_whole_key(struct binder *binder, struct change *delete, struct arena *arena);

/* bind_key.c: marks the halves of a key change, and adds the delete that an update implies. */
void bind_key_change(struct binder *binder, struct binding *binding, struct arena *arena);

/* bind_key.c: the old key that an insert's header gives; empty if it has none. */
struct slice bind_old_key(struct binder *binder, const struct change *insert, struct arena *arena);
