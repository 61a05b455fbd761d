/* load_spool.h: a load's rows on disk, one after another, for sorted runs and for its plan. */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* These numbers are in a plan, which outlives a process. */
enum load_item_flag {
    ITEM_DELETES = 1 << 0,
    ITEM_PARTIAL = 1 << 1, /* This and the next two are as in struct change. */
    ITEM_OPEN = 1 << 2,
    ITEM_BY_RULE = 1 << 3,
};

struct load_item {
    struct slice key, row;
    int64_t line; /* As load_place_of gives it; 0 for a key that the load lacks. */
    unsigned flags;
};

/* An item is bytes(key) bytes(row) varint(line) varint(flags). */
static inline size_t load_item_size_max(const struct load_item *item)
{
    return item->key.size + item->row.size + 4 * (size_t)VARINT_BYTES_MAX;
}

/* Returns the place after it. */
char *load_item_put(char *at, const struct load_item *item);
struct load_item load_item_unpack(struct unpacker *in);

struct spool {
    int file;
    char *path;
    int64_t size; /* With what is not yet written. */
    struct buffer unwritten;
};

/* Makes a new file, in place of any other. Whoever has the old one open keeps it. */
struct spool *spool_create(const char *path, struct error *err);
struct spool *spool_open(const char *path, struct error *err);
void spool_close(struct spool *spool);

bool spool_append(struct spool *spool, const struct load_item *item, struct error *err);
bool spool_flush(struct spool *spool, struct error *err);

/* Of the whole file. */
bool spool_hash(struct spool *spool, uint64_t *hash, struct error *err);

/* Reads a flushed stretch. Set the first four, zero the rest, and free `bytes` afterwards. */
struct spool_reader {
    const struct spool *spool;
    int64_t start, end;
    size_t piece_bytes;

    struct buffer bytes;
    size_t taken;
    struct load_item item; /* Valid until the next call. Its key is empty at the end. */
};

bool spool_next(struct spool_reader *reader, struct error *err);
