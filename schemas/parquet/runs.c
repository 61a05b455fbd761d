#include "schemas/parquet/runs.h"

bool runs_begin_next(struct runs *runs)
{
    struct unpacker *in = &runs->in;
    while (!runs->left) {
        uint64_t head = unpack_varint(in);
        if (in->failed || head > UINT32_MAX)
            return false;
        runs->left = head >> 1;
        runs->packed = NO_SLICE;
        runs->repeated = 0;
        runs->bit = 0;
        if (!(head & 1)) {
            struct slice bytes = unpack_raw(in, (runs->width + 7) / 8);
            if (in->failed) {
                runs->left = 0;
                return false;
            }
            runs->repeated = bits_at(bytes, 0, 32);
        } else if (runs->width) {
            /* It counts groups of eight. Some writers cut the last one short. */
            runs->packed = unpack_raw(in, MIN(runs->left * runs->width, in->rest.size));
            runs->left = runs->packed.size * 8 / runs->width;
        } else {
            runs->left *= 8;
        }
    }
    return true;
}

bool deltas_begin(struct deltas *deltas, struct slice bytes)
{
    *deltas = (struct deltas){.in.rest = bytes};
    uint64_t block_size = unpack_varint(&deltas->in);
    deltas->miniblock_count = unpack_varint(&deltas->in);
    deltas->left = unpack_varint(&deltas->in);
    deltas->last = (uint64_t)unpack_signed(&deltas->in);
    if (deltas->in.failed || !deltas->miniblock_count || block_size > UINT32_MAX)
        return false;
    deltas->taken = deltas->miniblock_size = block_size / deltas->miniblock_count;
    return deltas->miniblock_size && deltas->miniblock_size % 8 == 0;
}

static bool begin_miniblock(struct deltas *deltas)
{
    struct unpacker *in = &deltas->in;
    if (!deltas->widths.size) {
        deltas->least = (uint64_t)unpack_signed(in);
        deltas->widths = unpack_raw(in, deltas->miniblock_count);
        if (in->failed)
            return false;
    }
    deltas->width = (unsigned char)deltas->widths.data[0];
    deltas->widths = slice_after(deltas->widths, 1);
    /* The last one may lack its padding. */
    uint64_t needed = (MIN(deltas->left, deltas->miniblock_size) * deltas->width + 7) / 8;
    deltas->packed = unpack_raw(in, MIN(deltas->miniblock_size / 8 * deltas->width, in->rest.size));
    deltas->taken = 0;
    return deltas->width <= 64 && deltas->packed.size >= needed;
}

bool deltas_take(struct deltas *deltas, uint64_t *number)
{
    if (!deltas->left)
        return false;
    if (deltas->started) {
        if (deltas->taken == deltas->miniblock_size && !begin_miniblock(deltas))
            return false;
        uint64_t bit = deltas->taken++ * deltas->width;
        uint64_t step = bits_at(deltas->packed, bit, MIN(deltas->width, 32));
        if (deltas->width > 32)
            step |= (uint64_t)bits_at(deltas->packed, bit + 32, deltas->width - 32) << 32;
        deltas->last += deltas->least + step;
    }
    deltas->started = true;
    deltas->left--;
    *number = deltas->last;
    return true;
}

bool deltas_rest(struct deltas deltas, struct slice *rest)
{
    deltas.left -= deltas.left > 0;
    for (; deltas.left; deltas.left -= MIN(deltas.left, deltas.miniblock_size))
        if (!begin_miniblock(&deltas))
            return false;
    *rest = deltas.in.rest;
    return true;
}
