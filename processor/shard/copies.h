/* copies.h: what a shard stores of the identical rows of a table that has no key.
 *
 * The rows with one digest are its *copies*, numbered from 1. Each is a key of the table, with at
 * most one insert and one delete that counts. A copy that has both is closed; any other is in one
 * of its digest's lists, newest first. Nothing here holds a row's values. */
#pragma once

#include "processor/shard/shard.h"

/* When a change happened, and where it was read. */
struct copy_event {
    struct position position;
    int64_t time_ns;
    struct stamp stamp;
    struct origin origin;
    int32_t lane;
    bool snapshot;
    uint32_t server;      /* As in struct provenance. */
    uint64_t transaction; /* Likewise. */
    uint64_t sent_ms;     /* 0 if the record does not say. */
};

enum copy_list {
    COPIES_LIVE,
    COPIES_UNCONFIRMED, /* Live, but the latest snapshot has yet to show them. */
    COPIES_WAITING,     /* Their delete has come before their insert. */
    COPY_LIST_COUNT,
};

struct copy {
    uint64_t number;
    uint64_t next; /* In its list; 0 at the end. */
    bool closed;
    struct copy_event insert, delete;
    struct slice added; /* As in struct row_image. */
};

struct copies {
    struct shard *shard;
    struct arena *arena;
    struct slice digest;
    uint64_t count;
    uint64_t first[COPY_LIST_COUNT];
    struct copy_event last_delete; /* No closed copy has a later one. */
    struct copy_event snapshot;    /* The latest that had such a row, if its `snapshot` is set. */
    uint64_t snapshot_run;
};

/* What these give borrows from `arena`. They overwrite the shard's scratch buffers. */
struct copies copies_load(struct shard *shard, struct slice digest, struct arena *arena);
void copies_save(const struct copies *copies);
struct copy copies_get(const struct copies *copies, uint64_t number);
void copies_put(const struct copies *copies, const struct copy *copy);

/* Puts the copy, at the front of a list. */
void copies_push(struct copies *copies, enum copy_list list, struct copy *copy);

/* Takes it out of its list, where it follows the copy `previous`, or with 0 none. */
void copies_unlink(struct copies *copies, enum copy_list list, uint64_t previous,
                   const struct copy *copy);
