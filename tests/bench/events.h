/* events.h: the benchmark's seeded changes to one table, for the generator and the feed's checker.
 *
 * HOT_PERCENT of the events go to 1% of the keys; the rest are spread evenly. A key's first event
 * is an insert; later ones are updates, and one in twenty a delete. Every event changes its row.
 * Events are numbered from 1, and event N commits N milliseconds after EVENTS_EPOCH_MS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EVENTS_EPOCH_MS UINT64_C(1790000000000)
#define EVENTS_COLUMNS_MAX 1000
#define EVENTS_USAGE                                                                               \
    "[-l LATE_PERCENT] [-c COLUMNS] [-k integer|string|composite|foreign]\n"                       \
    "    [-f json|values|inline|avro|none] [-K KEY_SCHEMA] [-V VALUE_SCHEMA]\n"                    \
    "    EVENTS KEYS HOT_PERCENT SEED\n"

enum key_kind {
    KEY_INTEGER,
    KEY_STRING,
    KEY_COMPOSITE,
    KEY_FOREIGN /* An integer, but the Kafka key is another column, so records must change shards.
                 */
};
enum format {
    FORMAT_JSON,
    FORMAT_VALUES,
    FORMAT_INLINE,
    FORMAT_AVRO,
    FORMAT_NONE
};

struct event {
    uint32_t key;            /* From 1. */
    uint32_t previous, next; /* The key's neighbouring events, or 0. */
    char op;                 /* Debezium's: c, u or d. */
    bool late;               /* It is sent some time after `next`, which is never late itself. */
};

struct events {
    uint32_t count, keys, late_percent, columns;
    enum key_kind key_kind;
    enum format format;
    const char *key_schema, *value_schema; /* The text if inline, and the registry's id in Avro. */
    struct event *at;                      /* By number. The caller frees it. */
};

/* Reads EVENTS_USAGE, and draws the events. False for a wrong call, or without memory. */
bool events_draw(struct events *events, int argc, char **argv);

uint64_t events_mix(uint64_t x);
