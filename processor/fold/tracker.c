#include "processor/fold/tracker.h"

#include <assert.h>

/* Added to a flow's number, which is below it, where servers and notes follow the tracker. */
#define HAS_NOTES 64U

void place_pack(struct buffer *out, const struct place *place)
{
    pack_ordered(out, place->run);
    position_pack(out, &place->position);
    buffer_append_byte(out, place->tier);
}

void place_unpack(struct unpacker *in, struct place *place)
{
    place->run = unpack_ordered(in);
    position_unpack(in, &place->position);
    place->tier = (enum tier)unpack_byte(in);
}

/* What usually equals a neighbour is packed as its difference from that, or as a bit. */
static void tracker_pack(struct buffer *out, const struct tracker *tracker)
{
    place_pack(out, &tracker->highest);
    pack_varint(out, tracker->run_count);
    for (size_t i = 0; i < tracker->run_count; i++)
        pack_signed(out, tracker->latest_ns[i]);
    pack_varint(out, (uint64_t)tracker_latest_ns(tracker) - (uint64_t)tracker->streamed_ns);
    pack_varint(out, tracker->snapshot_count);
    for (size_t i = 0; i < tracker->snapshot_count; i++) {
        pack_varint(out, tracker->snapshots[i].lsn);
        pack_varint(out, (uint64_t)tracker->snapshots[i].streamed_ns - (uint64_t)NEVER);
    }
    pack_varint(out, tracker->lane_count);
    for (size_t i = 0; i < tracker->lane_count; i++) {
        const struct lane *lane = &tracker->lanes[i];
        bool apart = place_compare(&lane->place, &tracker->highest) != 0;
        pack_varint(out, (uint64_t)lane->number << 2 | (unsigned)apart << 1 | lane->deleted);
        if (apart)
            place_pack(out, &lane->place);
    }
}

static size_t unpack_count(struct unpacker *in, size_t count_max)
{
    uint64_t count = unpack_varint(in);
    in->failed |= count > count_max;
    return in->failed ? 0 : count;
}

static void tracker_unpack(struct unpacker *in, struct tracker *tracker)
{
    place_unpack(in, &tracker->highest);
    tracker->run_count = unpack_count(in, RUNS_MAX);
    for (size_t i = 0; i < tracker->run_count; i++)
        tracker->latest_ns[i] = unpack_signed(in);
    tracker->streamed_ns = (int64_t)((uint64_t)tracker_latest_ns(tracker) - unpack_varint(in));
    tracker->snapshot_count = unpack_count(in, SNAPSHOTS_MAX);
    for (size_t i = 0; i < tracker->snapshot_count; i++) {
        tracker->snapshots[i].lsn = unpack_varint(in);
        tracker->snapshots[i].streamed_ns = (int64_t)(unpack_varint(in) + (uint64_t)NEVER);
    }
    tracker->lane_count = unpack_count(in, LANES_MAX);
    for (size_t i = 0; i < tracker->lane_count; i++) {
        uint64_t tag = unpack_varint(in);
        tracker->lanes[i] = (struct lane){(int32_t)(tag >> 2), tag & 1, tracker->highest};
        if (tag & 2)
            place_unpack(in, &tracker->lanes[i].place);
    }
}

static bool has_notes(const struct tracker *tracker)
{
    const struct tracker_notes *notes = &tracker->notes;
    bool any = notes->unplaced_ns || notes->shifted_ns || notes->sent_ns || notes->loaded_ns ||
               notes->tombstone_run || notes->seen_count;
    for (size_t i = 0; i < tracker->run_count; i++)
        any |= tracker->servers[i] != 0;
    return any;
}

static void notes_pack(struct buffer *out, const struct tracker *tracker)
{
    const struct tracker_notes *notes = &tracker->notes;
    for (size_t i = 0; i < tracker->run_count; i++)
        pack_varint(out, tracker->servers[i]);
    pack_varint(out, notes->transaction);
    pack_signed(out, notes->unplaced_ns);
    pack_signed(out, notes->shifted_ns);
    pack_signed(out, notes->sent_ns);
    pack_signed(out, notes->loaded_ns);
    pack_varint(out, notes->tombstone_run);
    pack_varint(out, notes->seen_count);
    for (size_t i = 0; i < notes->seen_count; i++)
        pack_varint(out, tracker->seen[i]);
}

static void notes_unpack(struct unpacker *in, struct tracker *tracker, bool stored)
{
    struct tracker_notes *notes = &tracker->notes;
    for (size_t i = 0; i < tracker->run_count; i++)
        tracker->servers[i] = stored ? (uint32_t)unpack_varint(in) : 0;
    if (!stored)
        return;
    notes->transaction = unpack_varint(in);
    notes->unplaced_ns = unpack_signed(in);
    notes->shifted_ns = unpack_signed(in);
    notes->sent_ns = unpack_signed(in);
    notes->loaded_ns = unpack_signed(in);
    notes->tombstone_run = unpack_varint(in);
    notes->seen_count = unpack_count(in, SEEN_MAX);
    for (size_t i = 0; i < notes->seen_count; i++)
        tracker->seen[i] = (uint32_t)unpack_varint(in);
}

bool tracker_load(struct tracker *tracker, struct slice memory, uint32_t flow,
                  struct buffer *others)
{
    tracker->highest = (struct place){0};
    tracker->streamed_ns = NEVER;
    tracker->run_count = tracker->snapshot_count = tracker->lane_count = 0;
    tracker->notes = (struct tracker_notes){0};

    struct unpacker in = {.rest = memory};
    while (in.rest.data && in.rest.size && !in.failed) {
        struct slice start = in.rest;
        struct tracker other;
        uint64_t tag = unpack_varint(&in);
        bool ours = (tag & ~(uint64_t)HAS_NOTES) == flow;
        tracker_unpack(&in, ours ? tracker : &other);
        notes_unpack(&in, ours ? tracker : &other, tag & HAS_NOTES);
        if (!ours)
            buffer_append(others, (struct slice){start.data, start.size - in.rest.size});
    }
    return !in.failed;
}

void tracker_save(struct buffer *memory, const struct tracker *tracker, uint32_t flow)
{
    assert(flow < HAS_NOTES);
    bool noted = has_notes(tracker);
    pack_varint(memory, flow | (noted ? HAS_NOTES : 0));
    tracker_pack(memory, tracker);
    if (noted)
        notes_pack(memory, tracker);
}
