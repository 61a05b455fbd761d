/* shard.h: one partition's share of a table: records in; state, feed records and inbox messages
 * out.
 *
 *   shard_read, shard_receive ...   shard_apply   ...   shard_seal   (the driver commits)
 *
 * It is the same on Kafka and on files: the driver reads, and carries the output. One thread at a
 * time. A batch that cannot be committed is abandoned by closing the shard and its state. */
#pragma once

#include "processor/bind/bind.h"
#include "processor/fold/fold.h"
#include "processor/fold/horizon.h"
#include "processor/partition/route.h"
#include "processor/protocol/control.h"
#include "processor/protocol/dead_letter.h"
#include "processor/protocol/inbox.h"
#include "processor/shard/drift.h"
#include "processor/shard/order_check.h"
#include "processor/shard/resnapshots.h"
#include "processor/shard/run_log.h"
#include "processor/shard/shard_ddl.h"
#include "processor/shard/sources.h"
#include "state/progress.h"
#include "state/shard_state.h"

#define FEED_UNFIT_HEADER "tideline.unfit"

struct feed_record {
    size_t feed;             /* Which of the table's. */
    struct slice keys;       /* The key columns as plain JSON, which choose the partition. */
    struct slice key, value; /* A tombstone's value is NO_SLICE. */
    struct slice unfit;      /* If not empty, the content of a header FEED_UNFIT_HEADER. */
};

/* All slices are valid only during the call. Without `feed`, no feed record is made. */
struct shard_output {
    void (*feed)(void *context, const struct feed_record *record);
    void (*inbox_message)(void *context, int32_t shard, struct slice packed);
    void (*dead_letter)(void *context, const struct dead_letter *letter);
    void *context;
};

/* All that it points to must outlive the shard. */
struct shard_setup {
    const struct table *table;
    const struct definition *definition;
    int32_t index;
    struct store *store;
    struct shard_state *state; /* Open, and with nothing that the store lacks. */
    const struct control *control;
    struct schema_registry registry;
    struct shard_output output;
    /* By feed, for the registry's subjects. If NULL, each feed record's value is a line of JSON
     * that holds all of it, even for Avro, and nothing is registered. */
    const char *const *feed_topics;
    bool in_group;    /* The table's schema is agreed through `control`. */
    bool dry_run;     /* All feeds are printed together, so a line says whose it is. */
    unsigned *warned; /* Shared by a table's shards, so that each warning is given once. */
    const struct run_origin *origin; /* Or NULL, to log no runs. */
    int64_t (*wall_ms)(void);        /* Or NULL, for the system's clock. */
};

struct job;
struct feed_version;

/* The schemas of the feeds that have them. */
struct shard_feeds {
    enum feed_encoding encoding; /* feeds_strictest() */
    struct feed_version *in_use; /* By the fold. */
    struct feed_version *newest; /* That a change was accepted under. */
    struct feed_version *draft;  /* No change was accepted under it yet. */
    struct buffer line;
};

/* What a shard has seen of one flow's source key: identity.c. */
struct key_history {
    bool loaded;
    unsigned fits;              /* A bit for each enum key_fit. */
    int64_t same_since_ns;      /* The commit time of the first change with KEY_FIT_SAME. */
    bool shared;                /* Several rows have had one Kafka key. */
    uint64_t numbers, numerals; /* All that any struct identity has had. */
};

struct shard {
    struct shard_setup setup;
    struct progress progress; /* The driver moves the offsets. */
    bool dirty;               /* There is something to commit. The driver sets it for offsets. */

    struct columns columns;
    size_t stored_column_count;
    struct sources sources;
    struct drift drift;
    struct truncates truncates;
    size_t checkpointed_truncates;
    uint64_t checkpointed_commit; /* The store has all of this one. */
    struct horizons horizons;
    struct resnapshots resnapshots;
    struct stored_ddl ddl;
    struct error *expiry; /* Why it may lack rows, or NULL. */
    struct run_log log;
    struct binder **binders;              /* By flow. */
    struct log_watermark *log_watermarks; /* Likewise. */
    struct key_history *key_histories;    /* Likewise. */
    struct buffer sample_key; /* A stored one, if the definition lacks the kinds of its keys. */
    struct shard_feeds feeds;
    struct fold fold;
    struct key_slot *slot; /* The key in the fold. */

    /* What has been bound and not yet applied, in arrival order. */
    struct job *first_job, *last_job;
    struct job *last_accepted_job; /* Those after it are of a record that may yet be refused. */
    struct arena arena;
    struct arena copies_arena; /* For one change of a table without a key. */

    /* While a record is in hand, whatever changes the shard notes it here first, so that a record
     * that is refused leaves nothing behind. NULL at other times. */
    struct undo *undo;
    struct undo undo_log;

    LIST(int32_t) addressees; /* The other shards that the record in hand has changes for. */
    LIST(size_t) key_columns;
    struct buffer keys, key, value, name;
    uint64_t warned_counts[COUNT_KINDS];
};

/* Fails with the ERROR_TABLE "repair_unfinished" while the table is half repaired. */
struct shard *shard_open(const struct shard_setup *setup, struct error *err);
void shard_close(struct shard *shard);

/* Sets the parts of a fold that the table and its definition decide. */
void shard_set_rules(struct fold *fold, const struct table *table,
                     const struct definition *definition);

/* Moves on to a later revision of the definition. */
void shard_adopt(struct shard *shard, const struct definition *definition);

enum intake {
    INTAKE_TAKEN,     /* It was queued, sent on, passed over or dead-lettered. */
    INTAKE_UNDECIDED, /* Not taken: call shard_propose. */
    INTAKE_WAITING,   /* Not taken, for a reason that may pass: the error says which. */
    INTAKE_STOPPED,   /* Not taken, and nothing after it may be: the error says why. */
};

/* Takes the next record of a flow's source, or the next message of the inbox. Neither is needed
 * after the call. */
enum intake shard_read(struct shard *shard, uint32_t flow, const struct record *record,
                       struct error *err);
enum intake shard_receive(struct shard *shard, const struct inbox_message *inbox_message,
                          struct error *err);

/* As shard_read, in a table's only shard, for a record of one row that another binder has bound,
 * row and all, under the shard's present definition and columns. What the binding borrows must last
 * until it is applied. */
enum intake shard_read_bound(struct shard *shard, uint32_t flow, const struct record *record,
                             struct binding *binding, struct error *err);

/* Decides what the first record left undecided, looking at the others too, and sets `*proposal` to
 * the next revision, for the caller to free; read the record again once a revision is adopted. If
 * the record turns out bad, nothing is decided, and it is taken or stops as in shard_read.
 * `inbox_message` is what the record came in, or NULL; if its sender has decided already, there is
 * no proposal. */
enum intake shard_propose(struct shard *shard, uint32_t flow,
                          const struct inbox_message *inbox_message, const struct record *records,
                          size_t count, struct definition **proposal, struct error *err);

/* Whether the last thing taken, and not yet applied, is a truncate. */
bool shard_has_queued_truncate(const struct shard *shard);

/* Folds in all that was taken. */
void shard_apply(struct shard *shard, int64_t now_ms);

/* Records why the shard reads no further, or with NULL that it does. */
void shard_set_stop(struct shard *shard, const struct error *stop);

/* Likewise, what it is waiting out. */
void shard_set_wait(struct shard *shard, const struct error *wait);

/* A truncate is applied to a key when the key is next changed, and to all others by a sweep over
 * the store, which can begin once a checkpoint has put every key there. A snapshot's missing keys
 * are found and closed by sweeps too. */
enum sweep_state {
    SWEEP_DONE,
    SWEEP_NEEDS_CHECKPOINT,
    SWEEP_READY,
};

enum sweep_state shard_sweep_state(const struct shard *shard);

/* Call it after each checkpoint. It also purges what was erased. */
bool shard_note_checkpoint(struct shard *shard, struct error *err);

/* Call this before sweeping, with nothing queued. It fails as the schema registry does. */
bool shard_prepare_sweep(struct shard *shard, struct error *err);

/* Sweeps up to `key_count` keys, and moves the cursor in the progress. */
bool shard_sweep(struct shard *shard, size_t key_count, int64_t now_ms, struct error *err);

/* Applies what is still queued, ends the batch, and gives its changelog records as shard_state_log
 * does. On false, something that the batch read was unsound, and it must not be committed. */
bool shard_seal(struct shard *shard, int64_t now_ms,
                void (*emit)(void *context, struct slice key, struct slice value, bool last),
                void *context, struct error *err);
