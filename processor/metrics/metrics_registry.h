/* metrics_registry.h: what a run tells whoever watches it. It holds no row values and no keys.
 *
 * Each worker writes a whole *sheet* after a commit, and a few times a second, and publishes it in
 * place of its last. A published sheet never changes, so a reader holds the lock only to count
 * references, and a worker never waits for a reader. A sheet's age says whether its worker lives.
 */
#pragma once

#include <stdatomic.h>

#include "connectors/broker.h"
#include "processor/language/pipeline.h"
#include "processor/metrics/table_counters.h"
#include "state/definition.h"

#define SHEET_INTERVAL_MS 200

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
    struct tally tally;
    /* Those that the worker has. The first worker lists all others too. */
    struct shard_reading *shards;
    size_t shard_count;
};

struct sheet {
    struct arena arena; /* Holds all that it points to. */
    atomic_int references;
    int64_t written_ms;  /* By the steady clock. */
    const char *unready; /* What the worker has yet to do before it works; or NULL. */
    struct table_reading *tables;
    size_t table_count;
};

/* For a worker. */

struct sheet *sheet_new(size_t table_count, int64_t now_ms);

/* Adds a table, with room for `shard_count` shards. `definition` may be NULL. */
struct table_reading *sheet_add_table(struct sheet *sheet, const struct table *table,
                                      const struct definition *definition,
                                      const struct tally *tally, size_t shard_count);

/* Adds a shard that is elsewhere, with nothing known of it. */
struct shard_reading *sheet_add_shard(struct sheet *sheet, struct table_reading *table,
                                      int32_t index, const char *source);

/* Copies an error, which may be NULL. */
const struct error *sheet_copy_error(struct sheet *sheet, const struct error *error);

struct readings;

/* Takes over the sheet. */
void readings_publish(struct readings *readings, int worker, struct sheet *sheet);

/* For the run: before its workers start, and once they are to end. */
void readings_begin(struct readings *readings, const char *identity, int worker_count);
void readings_end(struct readings *readings);

/* For a reader, on any thread. */

struct readings *readings_new(void);
void readings_free(struct readings *readings);

struct sheets {
    const char *identity; /* NULL until the run has begun. It lives as long as the readings. */
    bool ending;
    struct sheet **items; /* By worker. One that has published nothing has an empty sheet. */
    size_t count;
};

struct sheets readings_take(struct readings *readings);
void sheets_release(struct sheets *sheets);
bool readings_have_ended(const struct readings *readings);
