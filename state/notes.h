/* notes.h: the names of a shard's notes. The first byte is the kind. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "schemas/row/columns.h"
#include "schemas/row/schema.h"
#include "state/store.h"

#define NOTE_PROGRESS SLICE("P")      /* progress.h. It closes each batch in the changelog. */
#define NOTE_DEFINITION SLICE("D")    /* definition.h */
#define NOTE_INTENT SLICE("I")        /* An unfinished repair: processor/query/repair_ranges.h */
#define NOTE_LOADING SLICE("G")       /* An unfinished load: processor/shard/load_notes.h */
#define NOTE_EXPIRED_START SLICE("U") /* What the shard never read: processor/shard/expiry.h */

enum note_kind {
    NOTE_EXPIRY = 'U',   /* nothing more: it is NOTE_EXPIRED_START */
    NOTE_COLUMN = 'C',   /* ordered(number): a packed column */
    NOTE_SCHEMA = 'A',   /* ordered(number): a report of schemas/row/schema.h, in the first shard */
    NOTE_TRUNCATE = 'T', /* ordered(number): a truncate */
    NOTE_FILE = 'F',     /* a byte for the flow, then a file's name: its mark */
    NOTE_ONCE = 'O',     /* a byte for the flow: its phase; with a file's name: where that ends */
    NOTE_LOADS = 'L',    /* a byte for the flow: its last load, and its watermark */
    NOTE_LOAD_INTENT = 'G', /* nothing more: it is NOTE_LOADING */
    NOTE_HORIZON = 'B',     /* ordered(number): the stamp of a prune or of a rollback */
    NOTE_ERASED = 'X',      /* ordered(number): a key that was erased */
    NOTE_JOURNAL = 'H',     /* ordered(time) ordered(serial): a repair that was executed */
    NOTE_SOURCE = 'S',      /* a kind, and more: what processor/shard/sources.c remembers */
    NOTE_RUN = 'R',         /* ordered(time), a kind, a file's name: an entry of the run log */
    NOTE_SNAPSHOTS = 'N',   /* ordered(number): the snapshots of one source table */
    NOTE_DDL = 'E',         /* ordered(number): a record with DDL */
    NOTE_REPAIR_RANGE =
        'Z',         /* ordered(number): how to read the keys that an unfinished repair has done */
    NOTE_KEYS = 'K', /* an enum keys_note, ordered(number), and perhaps more */
    NOTE_KEY_CHANGE = 'M', /* a key, then a place in the log: the row that it had at a key change */
};

/* Replaces the content of `name`, and returns it. */
struct slice note_numbered(struct buffer *name, enum note_kind kind, uint64_t number);

/* What a NOTE_KEYS is of, and so what its number is. */
enum keys_note {
    KEYS_OF_FLOW = 'f',      /* A flow: processor/shard/identity.c */
    KEYS_OF_KAFKA_KEY = 'k', /* A flow, and then the hash of a Kafka key: the same */
    KEYS_OF_COPY = 'c',      /* A copy, and then its digest: processor/shard/copies.h */
    /* Hashes, in processor/shard/keyless_repeats.c. */
    KEYS_OF_CHANGE = 'e',
    KEYS_OF_SNAPSHOT_ROW = 'r',
    KEYS_OF_STREAM = 's',
};

/* As note_numbered. */
struct slice note_of_keys(struct buffer *name, enum keys_note kind, uint64_t number);

/* Visits the stored notes of one kind in name order, giving each name without its first byte. A
 * visit that returns false ends the walk, and has set `err`. */
bool notes_visit(struct store *store, uint32_t space, enum note_kind kind,
                 bool (*visit)(void *context, struct slice name, struct slice value,
                               struct error *err),
                 void *context, struct error *err);

bool notes_load_columns(struct store *store, uint32_t space, struct columns *columns,
                        struct error *err);
bool notes_load_schema(struct store *store, uint32_t space, struct table_schema *schema,
                       struct error *err);
