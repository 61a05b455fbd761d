/* sources.h: keeps the rows of a shard's source tables apart.
 *
 * A change that would overwrite another table's row is refused as it is read. But a row that moves
 * between two partitions of a table looks the same until the other half of the move is read, and
 * that may be in another topic. So within one database the change is applied, and its key is noted
 * as in dispute (claims.h). The driver stops the shard if a dispute outlasts its backlog. */
#pragma once

#include "processor/fold/source_tables.h"
#include "schemas/record/record.h"

struct shard;

/* A tombstone follows its delete closely: only other producers' records can come between. */
#define ECHOES_MAX 16

struct sources {
    struct source_tables tables;

    /* The keys in dispute have a value that is not NULL. Each period, the recent become overdue. */
    struct map recent, overdue;
    size_t dispute_count;
    int64_t period_started_ms; /* 0 if none has. */

    /* The Kafka keys of deletes whose tombstones must do nothing, as hashes, oldest first. */
    uint64_t echoes[ECHOES_MAX];
    size_t echo_count;
};

/* Call it once the shard's columns are loaded; and the next whenever it has a new definition. */
bool sources_load(struct shard *shard, struct error *err);
void sources_adopt(struct shard *shard);
void sources_free(struct sources *sources);

/* Gives a bound change its table's number, and a truncate its scope. If it is to be `applied` here,
 * this fails with an ERROR_TABLE where it might harm the rows of another table. */
bool sources_admit(struct shard *shard, struct change *change, bool applied, struct error *err);

/* Call it after a change to a key with claims, while that is loaded. */
void sources_follow_key(struct shard *shard, struct slice key);

/* A tombstone names no table, so that of another table's delete must not be taken for a delete.
 * The first notes such a delete. The second says whether this is its tombstone, and forgets it. */
void sources_expect_echo(struct shard *shard, uint32_t flow, const struct record *record);
bool sources_take_echo(struct shard *shard, uint32_t flow, const struct record *record);

enum backlog_state {
    BACKLOG_SOME,
    BACKLOG_NONE,  /* For now. */
    BACKLOG_ENDED, /* Nothing more will be read. */
};

/* Fails with an ERROR_TABLE if a key has been in dispute for too long. Nothing may be queued. */
bool sources_check_disputes(struct shard *shard, enum backlog_state backlog, int64_t steady_ms,
                            struct error *err);

/* Whether that check has stopped the shard, and every dispute has been settled since. */
bool sources_may_resume(const struct shard *shard);
