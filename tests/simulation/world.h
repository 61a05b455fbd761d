/* world.h: a group of real workers on real stores and a fake Kafka, all in one thread.
 *
 * Each tick produces some records, steps one worker, or lets time pass. A mishap strikes a worker
 * at the start of one of its calls to the broker, and so also between any two steps of a commit.
 * While a worker is held there, the world goes on ticking inside that call.
 *
 *   storm: records arrive, mishaps strike  ->  calm: until nothing moves  ->  every process stops
 *
 * All of it follows from the seed. One world runs at a time. */
#pragma once

#include "processor/group/worker.h"
#include "tests/simulation/fake_kafka.h"
#include "tests/simulation/workload.h"

#define WORLD_GROUP "sim"
#define PROCESSES_MAX 3
#define THREADS_MAX 2

enum mishap {
    MISHAP_CALL_REJECTED, /* These three are those of enum fake_fault. */
    MISHAP_CALL_NOT_DONE,
    MISHAP_ANSWER_LOST,
    MISHAP_KILL,
    MISHAP_KILL_WITH_DISK,
    MISHAP_EVICTION, /* The others take over, and the worker goes on unaware. */
    MISHAP_STALL,    /* No heartbeats, for longer than the session. It wakes as a zombie. */
    MISHAP_PAUSE,    /* The others go on for a while. Its transaction may expire. */
    MISHAP_STOP,     /* A clean one. */
    MISHAP_OLD_DISK, /* Killed, and back with its store as it was earlier, as after a power cut. */
    MISHAP_TWIN,     /* Another process starts under its identity. */
    MISHAP_COMPACTION,
    MISHAP_LONG_SLEEP, /* A stall that outlasts the changelog's tombstones. */
    MISHAP_KINDS,
};

extern const char *const mishap_names[MISHAP_KINDS];

/* Zeroed but for the first two, it is a run with large batches in which nothing goes wrong. */
struct conditions {
    int process_count, thread_count;
    bool once;         /* Each process runs with --once, again and again. */
    bool small_limits; /* Each start draws its batch, cache and checkpoint limits, down to 1. */
    bool jitter;       /* See fake_settings. */
    bool no_generation_fence;

    unsigned mishaps;   /* A bit for each kind that strikes at random. */
    unsigned calm_odds; /* A call in a commit or a take-over is struck once in so many times. */

    /* If not 0: the call of this number, among those that it can alter, meets this mishap. */
    size_t planned_call;
    enum mishap planned_mishap;
};

struct feed_end {
    size_t table;
    int32_t partition;
    int64_t offset;
};

struct totals {
    size_t mishaps[MISHAP_KINDS];
    size_t mishaps_in_commits;
    size_t records, steps, starts, commits;
};

struct thread {
    struct process *process;
    struct broker *broker; /* NULL while the thread does not run. */
    struct worker *worker;
    bool busy; /* It is inside a call. */
};

struct disk {
    char *folder;
    struct store *store; /* NULL if there is none. */
};

struct process {
    int number;
    int identity, next_identity;
    struct disk disk, earlier_disk;
    struct thread threads[THREADS_MAX];
    int running_count;
    struct run_state run_state;
    enum {
        DISK_KEPT,
        DISK_LOST,
        DISK_SET_BACK,
    } disk_fate;
    int64_t start_ms;     /* While it is down: when it starts again. */
    bool started_in_calm; /* So under --once, its ends are the last. */
    bool done;
};

struct world {
    const struct workload *workload;
    struct conditions conditions;
    struct fake_kafka *kafka;
    char *folder;
    struct process processes[PROCESSES_MAX];
    size_t posted[WORKLOAD_TOPICS_MAX];
    LIST(struct partition_offset) unskipped; /* Bad records that the operator is yet to skip. */
    bool storming;
    int disk_count, identity_count;
    size_t call_count;               /* Towards the planned one. */
    LIST(struct feed_end) feed_ends; /* When --once first ended in the calm. */

    struct totals totals;
    uint64_t trace;       /* A hash of each call so far: who made it, and when. */
    struct error failure; /* The first thing that should not have happened. */
};

/* Draws all but the plan and the fence. */
struct conditions conditions_draw(uint64_t seed);

/* The workload must outlive the world. */
struct world *world_new(const struct workload *workload, const struct conditions *conditions,
                        uint64_t seed);

/* Fails if a worker fails without cause, a table stops, --once ends early, or the group never comes
 * to rest. Afterwards no worker is left, and the cluster and the stores are there to be read. */
bool world_run(struct world *world, struct error *err);
void world_free(struct world *world);

/* The rest is for world.c, process.c and mishap.c. */

static inline size_t world_draw(struct world *world, size_t bound)
{
    return fake_kafka_random(world->kafka, bound);
}

/* world.c: ticks until that much time has passed. */
void world_go_on(struct world *world, int64_t duration_ms);
void world_fail(struct world *world, const struct error *why);
void world_note_finish(struct world *world);

/* process.c: starts the process if that is due, or else gives one of its threads a turn. */
void process_tick(struct world *world, struct process *process);
void process_kill(struct process *process);
void process_copy_disk(struct world *world, struct process *process);
void process_free(struct process *process);

/* mishap.c: the cluster's hook, with the world as its context. */
void mishap_strike(void *context, struct broker *client, enum fake_step step);
