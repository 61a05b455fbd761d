/* load_run_internal.h: what the files behind load_run.h share. */
#pragma once

#include "base/scratch.h"
#include "processor/snapshot/load_choice.h"
#include "processor/snapshot/load_plan.h"
#include "processor/snapshot/load_run.h"

struct loader {
    struct loader_setup setup;
    struct shard *shard;
    struct scratch scratch; /* Stands for the state folder in a dry run. */
    char *folder, *plan_path;
    struct loads *loads; /* By flow. */
    struct load_queue queue;
    struct arena arena;

    enum {
        PHASE_NONE,
        PHASE_CHECKING,
        PHASE_PLANNING,
        PHASE_BEGINNING,
        PHASE_APPLYING,
    } phase;
    struct load_file file; /* In hand, or failed last. It lies in `file_arena`. */
    struct load_choice choice;
    struct file_mark mark; /* Of its lead. */
    struct load_check check;
    struct load_plan plan;
    struct spool_reader reader;
    uint64_t awaited_commit; /* The store must have it before the file is compared. */
    uint64_t ending_commit;  /* Once the store has it, the plan can go. 0 if there is none. */

    bool has_intent; /* Then `intent` is NOTE_LOADING, and lies in `intent_arena`. */
    struct loading intent;
    struct buffer cursor;
    struct arena file_arena, intent_arena;

    int64_t started_ms;        /* By the wall clock. */
    int64_t scan_ms, retry_ms; /* When each is next due, by the steady clock. */
    int tries;                 /* That have failed, in a row. */
    bool scanned, stopped;
    uint64_t stop_digest; /* The queue's, when it stopped. */
};

/* load_intent.c: reads the shard's notes. */
bool load_recall(struct loader *loader, struct error *err);

/* load_intent.c: makes the checked and planned file the shard's intent. */
bool load_begin(struct loader *loader, struct error *err);

/* load_intent.c: applies some of the plan, and moves the intent's cursor. */
bool load_advance(struct loader *loader, size_t capacity, size_t *count, struct error *err);

/* load_intent.c: ends the intent, whose plan is all applied. */
bool load_finish(struct loader *loader, struct error *err);

/* load_intent.c: these put a file's note and a flow's. */
bool load_put_mark(struct loader *loader, uint32_t flow, const char *file, struct slice mark,
                   struct error *err);
bool load_put_part_marks(struct loader *loader, struct error *err); /* All but a lead's. */
void load_put_loads(struct loader *loader, uint32_t flow);
