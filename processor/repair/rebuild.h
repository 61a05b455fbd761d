/* rebuild.h: builds a table afresh in a scratch store, as the target of a reconciliation. It runs
 * the same shards as `run`, with their inbox messages passed in memory, and writes no feed.
 *
 *   replay --from source    from nothing, up to the live table's offsets
 *   replay --from NAME      from a checkpoint, up to the same
 *   rollback                from a checkpoint or from nothing, and no further */
#pragma once

#include "processor/plan/impact.h"
#include "processor/repair/meter.h"
#include "processor/repair/session.h"
#include "processor/snapshot/load_run.h"

#define NO_FLOW UINT32_MAX

struct rebuilt_shard {
    struct rebuild *rebuild;
    struct shard_state *state;
    struct shard *shard;
    struct buffer inbox_message; /* bytes(inbox message) for each that it has yet to read. */
    int64_t start, goal;         /* With brokers. */
    int32_t live_index;          /* Of the live shard that reads the same partition, or -1. */
    bool watched;
};

struct rebuild {
    /* The caller's. Zero the rest. */
    struct table_handle *handle;
    struct view *checkpoint; /* Or NULL. */
    bool reads;

    /* Results. */
    struct image image;
    struct definition *definition;
    LIST(struct dead_letter) new_letters; /* Bad records that the live table has not set aside. */

    struct image seed;
    const struct definition *live; /* What the live rows are stored under. */
    struct impact impact;          /* On the live table. */
    uint32_t *live_flows;          /* For each flow: which of the live table's it is, or NO_FLOW. */
    bool repartitions;
    struct scratch folder;
    struct store *store;
    struct shard_cache *cache;
    struct load_room room;
    struct table table;
    struct rebuilt_shard *shards;
    int32_t shard_count;
    unsigned warned;
    struct map letters; /* By place, to struct known_letter. */
    size_t new_letter_bytes;
    struct error *failure;
    struct meter meter;
    uint64_t read_count;
    struct arena arena;
};

/* Fails with "input_gap" if the source lacks anything that the table has read. */
bool rebuild_run(struct rebuild *rebuild, struct error *err);
void rebuild_free(struct rebuild *rebuild);

/* rebuild.c: gives a shard the first of these records; the others are evidence. */
bool rebuild_take(struct rebuild *rebuild, int32_t shard, uint32_t flow,
                  const struct inbox_message *inbox_message, const struct record *records,
                  size_t count, struct error *err);

/* rebuild.c: applies what was taken, and the inbox messages that follow from it. */
bool rebuild_apply(struct rebuild *rebuild, struct error *err);

/* rebuild.c: moves all shards on to a revision, which it then owns; and puts all in the store. */
void rebuild_adopt(struct rebuild *rebuild, struct definition *proposal);
bool rebuild_checkpoint(struct rebuild *rebuild, struct error *err);

/* rebuild.c: gives `err` the code and the way out of a gap. It has the cause. */
bool rebuild_refuse_gap(const struct rebuild *rebuild, struct error *err);

/* rebuild_start.c: the definition; and the state from which reading begins. */
bool rebuild_define(struct rebuild *rebuild, struct error *err);
bool rebuild_seed(struct rebuild *rebuild, struct error *err);

/* rebuild_letters.c: a record that is bad again is no news, and one that was redriven comes again.
 */
bool rebuild_list_letters(struct rebuild *rebuild, struct error *err);
void rebuild_see_letter(void *context, const struct dead_letter *letter);
bool rebuild_redrive(struct rebuild *rebuild, struct error *err);

/* rebuild_topics.c: the shards, with where each starts and ends; and reading that far. */
bool rebuild_source_partition(struct rebuild *rebuild, struct definition *draft, struct error *err);
bool rebuild_read_topics(struct rebuild *rebuild, struct error *err);

/* rebuild_files.c: reads what the live table's marks cover, and takes those marks. */
bool rebuild_read_files(struct rebuild *rebuild, struct error *err);

/* rebuild_loads.c: whether the table is, or was, FROM SNAPSHOT; and loading its files again. */
bool rebuild_has_loads(const struct table_handle *handle);
bool rebuild_read_loads(struct rebuild *rebuild, struct error *err);
