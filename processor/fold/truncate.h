/* truncate.h: a delete of every row of a source table, at its place in the order. A shard
 * remembers each for good. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "schemas/change/entry.h"

struct truncate {
    struct stamp stamp;
    bool by_log;
    bool withdrawn; /* By a repair. It keeps its number, and follows nothing. */
    bool in_binlog; /* Its position starts with the number of a binlog file. */
    struct position position;
    int64_t time_ms;
    enum clock_kind clock;
    uint32_t server;
    uint64_t transaction;
    int64_t sent_ms;  /* 0 if its record does not say. */
    int64_t ended_ms; /* The latest that it can have committed: a statement can wait for a lock. */
    struct origin origin;
    struct scope scope;
};

/* A shard's truncates, in the order that they arrived. Zeroed, there are none. */
struct truncates {
    struct truncate *items;
    size_t count, capacity;

    /* Bounds that spare most changes a look at the items. */
    struct slice highest_stamp;
    int64_t latest_ms;
    struct arena arena;
};

/* Whether this very truncate has come before. Only one with a position can tell. A replica sends it
 * at another position, but under the same GTID. */
bool truncates_have(const struct truncates *truncates, const struct change *change);

void truncate_pack(struct buffer *out, const struct change *change);

/* Marks a packed truncate as withdrawn. */
void truncate_withdraw(struct buffer *packed);

/* Adds a packed truncate. False if it is damaged. */
bool truncates_add(struct truncates *truncates, struct slice packed);

/* The same, in the form of a visit of notes_visit. */
bool truncates_load(void *truncates, struct slice name, struct slice packed, struct error *err);

void truncates_free(struct truncates *truncates);

/* Whether truncate number `index` comes after an entry of a key, whatever their source tables. */
bool truncate_is_after(const struct truncates *truncates, size_t index, const struct entry *entry);

/* Whether it does, and the entry is in its scope. */
bool truncate_follows(const struct truncates *truncates, size_t index, const struct entry *entry);

/* False only if none follows the entry. */
bool truncates_may_follow(const struct truncates *truncates, const struct entry *entry);
