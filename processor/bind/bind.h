/* bind.h: turns a flow's records into changes, by its clauses. Pure: no Kafka, RocksDB or clock.
 *
 * It takes two steps, since the key says which shard a change is for, and a row is written in that
 * shard's columns. Failures lack the record's place. They are ERROR_RECORD if it is bad,
 * ERROR_RETRY while the schema registry is away, and otherwise ERROR_TABLE. */
#pragma once

#include "processor/language/pipeline.h"
#include "schemas/change/change.h"
#include "schemas/envelope/format.h"
#include "schemas/record/record.h"
#include "schemas/row/columns.h"
#include "state/definition.h"

struct binder;

/* All that is passed must outlive the binder. */
struct binder *binder_new(const struct table *table, const struct definition *definition,
                          uint32_t flow, struct schema_registry registry);
void binder_free(struct binder *binder);

/* How the key columns that a record names, in its Kafka key or its message, relate to the table's.
 * These numbers are stored. */
enum key_fit {
    KEY_FIT_UNKNOWN,
    KEY_FIT_SAME,
    KEY_FIT_FEWER, /* They are some of the table's. */
    KEY_FIT_OTHER, /* One of them is not in the table's key. */
    KEY_FIT_NONE,  /* The source table has no key. */
};

/* What a record shows of the source's own key. */
struct identity {
    enum key_fit fit;
    bool deletes_by_part; /* A delete whose Kafka key has only some of the key's columns. */
    bool filler;          /* A delete whose key may be filler. */
    bool may_drift;       /* A key column is outside the Kafka key, and old images may lack it. */
    bool unwitnessed;     /* So it is, and this is an update that gives no other old key. */
    /* Without a key: a bit for each column of the image that is a number, or text that spells one.
     */
    uint64_t numbers, numerals;
};

/* Fails with `mixed_key` if a key is of other kinds than a stored one. Both are canonical. */
bool bind_check_like(struct binder *binder, struct slice key, struct slice stored,
                     struct error *err);

struct binding {
    enum {
        BOUND_CHANGES,
        BOUND_NOTHING,   /* The record changes nothing by its nature. */
        BOUND_DDL,       /* It has `ddl`, and a truncate without a table that gives its place. */
        BOUND_FILTERED,  /* WHERE drops it. */
        BOUND_FOREIGN,   /* WHERE drops all of its source table or topic. It has a kind. */
        BOUND_KEYLESS,   /* A tombstone whose Kafka key lacks the table's key. */
        BOUND_UNDECIDED, /* The definition lacks a decision that this record needs. */
    } kind;
    /* An update that changes its key is a delete, then an insert. The last is the record's own.
     * Where there is no change, the first still says what the record is of a snapshot. */
    struct change changes[2];
    size_t count;
    struct ddl_effect *ddl;
    bool more; /* The record has another row. */
    struct identity identity;
};

/* Gives changes without rows. They borrow only from `arena`. Where the key cannot be made, it fails
 * with the first two fields of `identity` set. */
bool bind_record(struct binder *binder, const struct record *record, struct arena *arena,
                 struct binding *binding, struct error *err);

/* As bind_record, for the next row of a record that has `more`. */
bool bind_next(struct binder *binder, struct arena *arena, struct binding *binding,
               struct error *err);

/* Adds the row to the upsert that was last given, while its record is still valid. It adds
 * the row's new columns, unless it fails. Always pass the same `columns`. */
bool bind_row(struct binder *binder, struct change *upsert, struct columns *columns,
              struct arena *arena, struct error *err);

/* Adds its old image, if the record has one, to a change that was last given. */
void bind_old_image(struct binder *binder, struct change *change, const struct columns *columns,
                    struct arena *arena);

/* A hash of the names and types in the last row that listed all of its source's columns. It is 0
 * before there is one, and in a flow that does not speak for its table alone. */
uint64_t bind_shape(const struct binder *binder);

/* Whether the row last added has a place for that column. `*type` is its schema's, or unknown. */
bool bind_row_fills(struct binder *binder, struct slice name, struct type *type);

/* In a FROM SNAPSHOT flow, a change's stamp is its delta_column, or none, for the caller to
 * replace. This gives the next record's ROW_ID_COLUMN, if the flow makes one. */
void bind_number_row(struct binder *binder, uint64_t number);

/* Does route_check on the record last bound, one of whose changes has `key`. */
bool bind_check_route(struct binder *binder, const struct definition *definition, struct slice key,
                      struct error *err);

/* For an error: binds the record again, and appends "(a, b)" if it names key columns. */
void bind_spell_source_key(struct binder *binder, const struct record *record, struct buffer *out);

/* For making decisions. */

/* Fills in the route of the binder's own `definition` from a flow's first records, unless the
 * registry fails. */
bool bind_learn_route(struct binder *binder, struct definition *definition,
                      const struct record *records, size_t count, struct error *err);

/* Sets `*format` to the one whose marks the record has, or to NULL. */
bool bind_detect(struct binder *binder, const struct record *record, const struct format **format,
                 struct error *err);

/* These concern the record last bound. The first gives its own key columns, in `arena`, and fails
 * if it has none. */
bool bind_name_keys(struct binder *binder, struct arena *arena, const char ***names, size_t *count,
                    struct error *err);
bool bind_row_has(struct binder *binder, const char *name);

/* Under INTO *, walks the columns in an EXCEPT list that the row has, and the definition does not
 * know of yet: start with `*cursor` 0, and stop at NULL. Such a row is BOUND_UNDECIDED. */
const char *bind_next_excepted(struct binder *binder, size_t *cursor);

/* Whether it is from a table without a key, and the flow can follow one. */
bool bind_may_go_keyless(struct binder *binder);

/* If it has a row: sets the route's image to its stored columns, or keeps those that it has. */
void bind_narrow_image(struct binder *binder, struct route *route, struct arena *arena);

/* Fails, since the source table has no key and the record is `what`. */
bool bind_refuse_imageless(const struct table *table, const char *what, struct error *err);

/* The `format` that a source asks for, or NULL for auto. */
const char *bind_format_option(const struct source *source);

/* Walks the names that the flow's clauses use and no row has had, which are probably misspelled:
 * start with `*cursor` 0, and stop at NULL. There are none before the first row. */
const char *bind_next_unseen(struct binder *binder, size_t *cursor);

/* Whether there has been a row, and that walk would give nothing. */
bool bind_saw_all(const struct binder *binder);

/* False if the flow's WHERE can only keep or drop whole source tables. */
bool bind_where_drops_rows(const struct flow *flow);
