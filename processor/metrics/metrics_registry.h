/* metrics_registry.h: what a run tells whoever watches it. It holds no row values and no keys.
 *
 * Each worker writes a whole *metrics report* after a commit, and a few times a second, and
 * publishes it in place of its last. A published report never changes, so a reader holds the lock
 * only to count references, and a worker never waits for a reader. A report's age says whether its
 * worker lives.
 */
#pragma once

#include <stdatomic.h>

#include "connectors/broker.h"
#include "processor/language/pipeline.h"
#include "processor/metrics/table_counters.h"
#include "state/definition.h"

#define METRICS_INTERVAL_MS 200

/* For a number that is not known. */
#define UNKNOWN (-1)

/* Of a table's shards, the latest here is the table's. */
enum activity {
    ACTIVITY_ELSEWHERE,
    ACTIVITY_RUNNING,
    ACTIVITY_INCOMPLETE, /* It runs, but began after records had expired. */
    ACTIVITY_WAITING,    /* For its last owner, the group, the schema registry, or a file's rest. */
    ACTIVITY_RESTORING,
    ACTIVITY_STOPPED,
};

enum reading_source {
    READS_TOPIC,
    READS_TOPIC_ONCE,
    READS_FILES,
};

struct shard_reading {
    int32_t index;
    bool local; /* This worker has it. */
    enum activity activity;
    const struct error *error; /* Why it has stopped or waits; or NULL. */
    enum reading_source reads;
    const char *source; /* The topic or the path. */
    int32_t partition;
    int64_t once_end;

    /* As committed. UNKNOWN unless it runs here. */
    int64_t commit, source_offset, inbox_offset;
    int64_t record_ms; /* The Kafka time of the last record that it had come to; or UNKNOWN. */

    /* Of files. By the steady clock, when there was last nothing that is not committed by now. */
    int64_t complete_ms;
    bool complete;        /* That is now. */
    int64_t unread_bytes; /* Those that it has found. */

    int64_t restore_remaining;
    int64_t state_bytes;
};

struct table_reading {
    const char *name;
    int scd_type;
    const char **keys;
    size_t key_count;
    const char *inbox;           /* The topic. NULL without brokers. */
    const struct error *problem; /* Why none of its shards may run; or NULL. */
    struct counters counters;
    /* Those that the worker has. The first worker lists all others too. */
    struct shard_reading *shards;
    size_t shard_count;
};

struct metrics_report {
    struct arena arena; /* Holds all that it points to. */
    atomic_int references;
    int64_t written_ms;  /* By the steady clock. */
    const char *unready; /* What the worker has yet to do before it works; or NULL. */
    struct table_reading *tables;
    size_t table_count;
};

/* For a worker. */

struct metrics_report *metrics_report_new(size_t table_count, int64_t now_ms);

/* Adds a table, with room for `shard_count` shards. `definition` may be NULL. */
struct table_reading *metrics_report_add_table(struct metrics_report *metrics_report,
                                               const struct table *table,
                                               const struct definition *definition,
                                               const struct counters *counters, size_t shard_count);

/* Adds a shard that is elsewhere, with nothing known of it. */
struct shard_reading *metrics_report_add_shard(struct metrics_report *metrics_report,
                                               struct table_reading *table, int32_t index,
                                               const char *source);

/* Copies an error, which may be NULL. */
const struct error *metrics_report_copy_error(struct metrics_report *metrics_report,
                                              const struct error *error);

struct metrics_registry;

/* Takes over the metrics report. */
void metrics_registry_publish(struct metrics_registry *metrics_registry, int worker,
                              struct metrics_report *metrics_report);

/* For the run: before its workers start, and once they are to end. */
void metrics_registry_begin(struct metrics_registry *metrics_registry, const char *identity,
                            int worker_count);
void metrics_registry_end(struct metrics_registry *metrics_registry);

/* For a reader, on any thread. */

struct metrics_registry *metrics_registry_new(void);
void metrics_registry_free(struct metrics_registry *metrics_registry);

struct metrics_reports {
    const char *identity; /* NULL until the run has begun. It lives as long as the registry. */
    bool ending;
    struct metrics_report *
        *items; /* By worker. One that has published nothing has an empty metrics report. */
    size_t count;
};

struct metrics_reports metrics_registry_take(struct metrics_registry *metrics_registry);
void metrics_reports_release(struct metrics_reports *metrics_reports);
bool metrics_registry_has_ended(const struct metrics_registry *metrics_registry);
