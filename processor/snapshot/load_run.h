/* load_run.h: runs a shard's FROM SNAPSHOT flows, one file at a time, in bounded steps. The shard
 * must hold all of its table's keys.
 *
 *   load_queue   load_check      load_plan               |  load_apply
 *   next file    bind and sort   compare with the store  |  fold, over many commits
 *   '------------ the shard does not change -------------'  NOTE_LOADING has the cursor
 *
 * The plan is a file, synced before the note is put. If it is lost, it is made again from the
 * source file, for the keys past the cursor. It is the same on Kafka and on files: the driver
 * commits. */
#pragma once

#include "processor/shard/shard.h"

struct file_threads;
struct loader;
struct load_queue;

/* The memory for sorting, which one thread's loaders take turns at. */
struct load_room {
    size_t bytes;
    const struct loader *holder;
};

/* Takes the room out of `*cache_bytes`, if the pipeline has snapshots. */
struct load_room load_room_take(const struct pipeline *pipeline, size_t *cache_bytes);

struct loader_setup {
    struct shard *shard; /* Just opened. It and the room must outlive the loader. */
    struct load_room *room;
    const char *state_folder; /* If NULL, plans go to a scratch folder. */
    bool once;
    const struct load_queue *repeated; /* If not NULL, only its files are loaded, as they were. */
    struct file_threads *pool;         /* Or NULL, for one thread. */
};

struct loader *loader_open(const struct loader_setup *setup, struct error *err);
void loader_close(struct loader *loader);

enum load_turn {
    LOAD_IDLE,
    LOAD_BUSY,
    LOAD_NEEDS_CHECKPOINT, /* It goes on after a commit and shard_note_checkpoint. */
    LOAD_PROPOSES,         /* It goes on once the shard has adopted a later revision. */
    LOAD_STOPS,            /* Stop the shard with the error, and go on giving turns. */
    LOAD_RESUMES,          /* What it stopped at may have been mended: clear the stop. */
    LOAD_FAILS,            /* The error is the store's. */
};

/* Does one step, which applies at most `capacity` keys, and sets `*count` to how many it did. The
 * shard must have nothing queued. */
enum load_turn loader_step(struct loader *loader, size_t capacity, size_t *count,
                           struct error *err);

/* After LOAD_PROPOSES. Valid until the next step. */
const struct definition *loader_proposal(const struct loader *loader);

/* Whether it is in the middle of a file. */
bool loader_is_busy(const struct loader *loader);

/* Whether its last look found no file that it has yet to load. */
bool loader_caught_up(const struct loader *loader);

/* Whether it will load no more by itself: with `once`, or if all its flows are ONCE. */
bool loader_ended(const struct loader *loader);
