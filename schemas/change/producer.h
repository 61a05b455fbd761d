/* producer.h: what each CDC producer guarantees about the order of its changes, and what one
 * message says of its own origin. Ranking (processor/fold/rank.h) knows producers only through
 * these.
 *
 * To add one, give it a row in producer.c, checked against its source code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Two times that are this far apart say which came first, whichever clocks they are from. */
#define CLOCK_DOUBT_NS INT64_C(60000000000)

/* The same, where one of them is a statement's start and contradicts a position. */
#define STATEMENT_DOUBT_NS (60 * CLOCK_DOUBT_NS)

/* What a change's time is the time of. */
enum clock_kind {
    TIME_OF_READING,   /* The producer's own clock. It shows, and orders nothing. */
    TIME_OF_COMMIT,    /* It rises with each key's changes. */
    TIME_OF_STATEMENT, /* When the statement began, so a later commit can have an earlier time. */
    TIME_OF_EITHER,    /* A commit or a statement: the message does not say whose it is. */
};

/* What a column means that an update's row does not have. */
enum absence {
    ABSENT_IS_NULL,
    ABSENT_IS_UNCHANGED,
};

/* What a null in an update's row may mean beside null. See processor/fold/unsent.h. */
enum null_meaning {
    NULL_IS_NULL,
    NULL_MAY_BE_UNLOGGED,    /* Where the old image has it too. So may a type's zero. */
    NULL_MAY_BE_LARGE_ARRAY, /* An unchanged one, where there is no old image. */
};

enum producer_id {
    PRODUCER_POSTGRESQL,
    PRODUCER_MYSQL,
    PRODUCER_MARIADB,
    PRODUCER_SQLSERVER,
    PRODUCER_ORACLE,
    PRODUCER_MONGODB,
    PRODUCER_OTHER_CONNECTOR, /* It ends the list of Debezium's. */
    PRODUCER_MAXWELL,
    PRODUCER_CANAL,
    PRODUCER_TICDC,
    PRODUCER_GOLDENGATE,
    PRODUCER_DMS,
    PRODUCER_DELTA,
    PRODUCER_TIDELINE,
    PRODUCER_COUNT,
};

struct producer {
    const char *connector; /* Debezium's name for it, or NULL. */
    enum clock_kind clock; /* Unless a message has a better time. */
    enum absence absent;
    enum null_meaning null;
    /* How many parts of a position order its changes; 0 for all. Where those tie, the order of the
     * partition holds, whatever the rest say. */
    uint8_t ordered_parts;
    bool rest_identifies; /* The parts after those tell a change from the others of its commit. */
    bool binlog;          /* A position starts with a file's number, and `server_id` says whose. */
    bool steady;          /* Its positions never restart. */
    bool loads_apart;     /* Its snapshot rows go to other partitions than their keys' changes. */
};

extern const struct producer producers[PRODUCER_COUNT];

/* What a message says of where and when its change was made, beside its position and its time.
 * Zeroed, it says nothing. */
struct provenance {
    const struct producer *producer;
    enum clock_kind clock;
    uint32_t server;      /* Tells the server that made the change from others. */
    uint32_t ordinal;     /* Orders the commits of one second, where the time is no finer. */
    uint64_t transaction; /* Rises with that server's commits, in whichever log they are read. */
    int64_t begun_ns;     /* When the statement began, if the time is the commit's. */
    int64_t sent_ns;   /* When the producer sent a snapshot row, a truncate or a load's change. */
    uint64_t task_run; /* The connector's, only where its deletes are bare tombstones. */
    bool inserts;      /* The key had no row before. */
    bool incremental;  /* An incremental snapshot's row, which borrows the stream's position. */
};

static inline struct provenance provenance_of(enum producer_id id)
{
    return (struct provenance){.producer = &producers[id], .clock = producers[id].clock};
}
