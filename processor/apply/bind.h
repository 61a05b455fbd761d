/* bind.h: turns a flow's records into changes, by its clauses. Pure: no Kafka, RocksDB or clock.
 *
 * It takes two steps, since the key says which shard a change is for, and a row is written in that
 * shard's columns. Failures are ERROR_RECORD, without the record's place. */
#pragma once

#include "processor/flow/pipeline.h"
#include "schemas/change.h"
#include "schemas/columns.h"
#include "schemas/record.h"
#include "state/definition.h"

struct binder;

/* All that is passed must outlive the binder. */
struct binder *binder_new(const struct table *table, const struct definition *definition,
                          uint32_t flow);
void binder_free(struct binder *binder);

struct binding {
    enum {
        BOUND_CHANGES,
        BOUND_NOTHING,   /* The record changes nothing by its nature. */
        BOUND_KEYLESS,   /* A tombstone whose Kafka key lacks the table's key. */
        BOUND_UNDECIDED, /* The definition lacks a decision that this record needs. */
    } kind;
    /* An update that changes its key is a delete, then an insert. The last is the record's own. */
    struct change changes[2];
    size_t count;
};

/* Gives changes without rows. They borrow only from `arena`. */
bool bind_record(struct binder *binder, const struct record *record, struct arena *arena,
                 struct binding *binding, struct error *err);

/* Adds the row to the upsert that bind_record last gave, while its record is still valid. It adds
 * the row's new columns, unless it fails. Always pass the same `columns`. */
bool bind_row(struct binder *binder, struct change *upsert, struct columns *columns,
              struct arena *arena, struct error *err);

/* Walks the names that the flow's clauses use and no row has had, which are probably misspelled:
 * start with `*cursor` 0, and stop at NULL. There are none before the first row. */
const char *bind_next_unseen(const struct binder *binder, size_t *cursor);
