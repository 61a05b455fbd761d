#include "state/progress.h"

#include <stdio.h>
#include <stdlib.h>

void stop_pack(struct buffer *out, const struct error *stop)
{
    buffer_append_byte(out, stop != NULL);
    if (!stop)
        return;
    pack_bytes(out, slice_of(stop->code));
    pack_bytes(out, slice_of(stop->message));
    pack_bytes(out, slice_of(stop->detail));
    pack_bytes(out, slice_of(stop->hint));
}

static void unpack_text(struct unpacker *in, char *text, size_t capacity)
{
    struct slice bytes = unpack_bytes(in);
    snprintf(text, capacity, "%.*s", SLICE_ARGS(bytes));
}

struct error *stop_unpack(struct unpacker *in)
{
    if (!unpack_byte(in))
        return NULL;
    struct error *stop = memory_zeroed(1, sizeof *stop);
    stop->class = ERROR_TABLE;
    unpack_text(in, stop->code, sizeof stop->code);
    unpack_text(in, stop->message, sizeof stop->message);
    unpack_text(in, stop->detail, sizeof stop->detail);
    unpack_text(in, stop->hint, sizeof stop->hint);
    return stop;
}

/* These numbers are stored. */
enum progress_flag {
    PROGRESS_REPAIRING = 1,
    PROGRESS_MET_UNSUPPORTED = 2,
    PROGRESS_HAS_LARGE_ARRAYS = 4,
};

void progress_pack(struct buffer *out, const struct progress *progress)
{
    pack_varint(out, progress->commit);
    pack_signed(out, progress->committed_ms);
    pack_signed(out, progress->source_offset);
    pack_signed(out, progress->inbox_offset);
    pack_varint(out, COUNT_KINDS);
    for (size_t i = 0; i < COUNT_KINDS; i++)
        pack_varint(out, progress->counts[i]);
    pack_bytes(out, buffer_slice(&progress->sequence_kinds));
    pack_varint(out, progress->feed_stamp_kind);
    pack_varint(out, progress->last_delete_hash);
    pack_varint(out, progress->swept_truncates);
    pack_varint(out, progress->sweep_goal);
    pack_bytes(out, buffer_slice(&progress->sweep_cursor));
    pack_varint(out, progress->redriven_through);
    buffer_append_byte(out, (progress->repairing ? PROGRESS_REPAIRING : 0) |
                                (progress->met_unsupported ? PROGRESS_MET_UNSUPPORTED : 0) |
                                (progress->has_large_arrays ? PROGRESS_HAS_LARGE_ARRAYS : 0));
    stop_pack(out, progress->stop);
    stop_pack(out, progress->wait);
    pack_signed(out, progress->latest_ns);
}

bool progress_unpack(struct progress *progress, struct slice packed, struct error *err)
{
    progress_free(progress);
    if (packed.size == 0)
        return true;
    struct unpacker in = {.rest = packed};
    progress->commit = unpack_varint(&in);
    progress->committed_ms = unpack_signed(&in);
    progress->source_offset = unpack_signed(&in);
    progress->inbox_offset = unpack_signed(&in);
    uint64_t count_kinds = unpack_varint(&in);
    for (size_t i = 0; i < count_kinds && !in.failed; i++) {
        uint64_t count = unpack_varint(&in);
        if (i < COUNT_KINDS)
            progress->counts[i] = count;
    }
    buffer_set(&progress->sequence_kinds, unpack_bytes(&in));
    progress->feed_stamp_kind = (enum value_kind)unpack_varint(&in);
    progress->last_delete_hash = unpack_varint(&in);
    progress->swept_truncates = unpack_varint(&in);
    progress->sweep_goal = unpack_varint(&in);
    buffer_set(&progress->sweep_cursor, unpack_bytes(&in));
    progress->redriven_through = unpack_varint(&in);
    unsigned flags = unpack_byte(&in);
    progress->repairing = flags & PROGRESS_REPAIRING;
    progress->met_unsupported = flags & PROGRESS_MET_UNSUPPORTED;
    progress->has_large_arrays = flags & PROGRESS_HAS_LARGE_ARRAYS;
    progress->stop = stop_unpack(&in);
    progress->wait = stop_unpack(&in);
    progress->of_format_1 = in.rest.size == 0;
    progress->latest_ns = in.rest.size ? unpack_signed(&in) : 0;
    return !in.failed || error_damaged(err, "commit record");
}

static void replace(struct error **kept, const struct error *err)
{
    struct error *copy = err ? memcpy(memory_alloc(sizeof *copy), err, sizeof *copy) : NULL;
    free(*kept);
    *kept = copy;
}

void progress_set_stop(struct progress *progress, const struct error *stop)
{
    replace(&progress->stop, stop);
}

void progress_set_wait(struct progress *progress, const struct error *wait)
{
    replace(&progress->wait, wait);
}

void progress_free(struct progress *progress)
{
    buffer_free(&progress->sequence_kinds);
    buffer_free(&progress->sweep_cursor);
    free(progress->stop);
    free(progress->wait);
    *progress = (struct progress){0};
}
