/* fold_support.h: one key under the fold, with an array as its history and a reader of its feed.
 *
 * Its rows have two columns of one letter each. A table is shown as text: in type 1 the row, and in
 * type 2 its versions, as in "a[10,20) bX[20,)". A null is "-", or nothing in the second column. */
#pragma once

#include "processor/fold/fold.h"
#include "tests/unit/checks.h"

#define UNCHANGED '?'
#define AWAITED '^' /* Unchanged across a key change. */
#define NULL_CELL '-'

enum act_kind {
    ACT_UPSERT,
    ACT_DELETE,
    ACT_TRUNCATE,
    ACT_TOMBSTONE,
};

/* A change in a test's terms. Stamps are whole seconds. */
struct act {
    enum act_kind kind;
    char cells[2];
    int x;        /* The sequence value, or 0 if it has none and is stamped with its time. */
    int position; /* 0 if it has none. */
    int time;
    int lane, flow;
    bool enveloped, snapshot, leads;
    bool lsn_only;  /* PostgreSQL's `sequence` has a null element. */
    bool respelled; /* Its stamp has another spelling, shown as 10'. */
};

struct shown_stamp {
    int seconds; /* 0 for none. */
    bool respelled;
};

struct shown_row {
    char cells[2];
    struct shown_stamp start, end;
    bool marked; /* __IS_DELETED, shown as a!. */
};

struct stored_entry {
    struct slice order, entry;
};

struct subject {
    struct fold fold;
    struct columns columns;
    struct truncates truncates;
    uint64_t counts[COUNT_KINDS];
    struct slice head;
    LIST(struct stored_entry) history;
    struct slice
        found; /* The last seek's result, freed by the next call so that ASan sees misuse. */
    size_t reads, writes;

    LIST(struct shown_row) copy; /* What a reader of the feed has, by start. */
    uint64_t feed_sequence;
    struct buffer feed; /* Each record's kind, in lower case if it is late. */
    const char *fault;  /* The first invariant that was broken. */

    struct buffer order; /* Of the last change, if it was kept. */
    struct buffer text, sort, row;
};

struct subject *subject_new(int scd_type, enum ordering ordering, bool tracks_second);
void subject_mark_deletes(struct subject *subject);
void subject_free(struct subject *subject);

/* Loads the key, folds in the change and saves it. A truncate is only noted, as in a shard. */
void subject_apply(struct subject *subject, const struct act *act);

/* Applies the truncates that the key has missed. */
void subject_sweep(struct subject *subject);

/* Gives the entry at `order` the cells of its old key. */
void subject_carry(struct subject *subject, struct slice order, const char cells[2]);

/* The stored table, valid until the next call. If the feed has broken a rule or gives another
 * table, or the head or the counts disagree with it, the text says that instead. */
const char *subject_table(struct subject *subject);

void show_row(struct buffer *out, const struct shown_row *row);
