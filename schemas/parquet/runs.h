/* runs.h: Parquet's two ways to pack integers, read one at a time. Each call returns false where
 * the bytes end or make no sense, and reads nothing outside them. */
#pragma once

#include "base/pack.h"
#include "schemas/parquet/format.h"

/* `width` bits, at most 32, that start within the bytes. Past their end are zeros. */
static inline uint32_t bits_at(struct slice bytes, uint64_t bit, unsigned width)
{
    size_t at = bit / 8;
    uint64_t word = 0;
    if (bytes.size - at >= 8)
        word = parquet_load64(bytes.data + at);
    else
        for (size_t i = at; i < bytes.size; i++)
            word |= (uint64_t)(unsigned char)bytes.data[i] << (i - at) * 8;
    return (uint32_t)(word >> bit % 8 & ((1ULL << width) - 1));
}

/* RLE: runs of one number, and runs of packed ones. Zeroed but for the first two, it is ready. */
struct runs {
    struct unpacker in;
    unsigned width; /* In bits, at most 32. */
    uint64_t left;  /* In this run. */
    uint32_t repeated;
    struct slice packed; /* Empty in a run of one number. */
    uint64_t bit;
};

bool runs_begin_next(struct runs *runs);

static inline bool runs_take(struct runs *runs, uint32_t *number)
{
    if (!runs->left && !runs_begin_next(runs))
        return false;
    runs->left--;
    *number = runs->packed.size ? bits_at(runs->packed, runs->bit, runs->width) : runs->repeated;
    runs->bit += runs->width;
    return true;
}

/* DELTA_BINARY_PACKED: a first number, and blocks of miniblocks of packed differences. */
struct deltas {
    struct unpacker in;
    uint64_t miniblock_count, miniblock_size, left;
    bool started;
    uint64_t last, least;
    struct slice widths; /* Of the block's further miniblocks. */
    struct slice packed;
    unsigned width;
    uint64_t taken; /* Of this miniblock. */
};

bool deltas_begin(struct deltas *deltas, struct slice bytes);
bool deltas_take(struct deltas *deltas, uint64_t *number);

/* Gives the bytes that follow all the numbers. Call it before the first is taken. */
bool deltas_rest(struct deltas deltas, struct slice *rest);
