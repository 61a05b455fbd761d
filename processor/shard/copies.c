#include "processor/shard/copies.h"

#include "state/notes.h"

static void pack_moment(struct buffer *out, const struct copy_event *moment)
{
    position_pack(out, &moment->position);
    buffer_append_byte(out, moment->position.partial | (unsigned)moment->snapshot << 1);
    pack_signed(out, moment->time_ns);
    stamp_pack(out, moment->stamp);
    origin_pack(out, moment->origin);
    pack_varint(out, (uint64_t)moment->lane);
    pack_varint(out, moment->server);
    pack_varint(out, moment->transaction);
    pack_varint(out, moment->sent_ms);
}

static void unpack_moment(struct unpacker *in, struct copy_event *moment)
{
    position_unpack(in, &moment->position);
    unsigned flags = unpack_byte(in);
    moment->position.partial = flags & 1;
    moment->snapshot = flags & 2;
    moment->time_ns = unpack_signed(in);
    moment->stamp = stamp_unpack(in);
    moment->origin = origin_unpack(in);
    moment->lane = (int32_t)unpack_varint(in);
    moment->server = (uint32_t)unpack_varint(in);
    moment->transaction = unpack_varint(in);
    moment->sent_ms = unpack_varint(in);
}

/* Number 0 is the digest's own note. */
static struct slice name_of(const struct copies *copies, uint64_t number)
{
    struct buffer *name = &copies->shard->name;
    note_of_keys(name, KEYS_OF_COPY, number);
    buffer_append(name, copies->digest);
    return buffer_slice(name);
}

static struct unpacker get(const struct copies *copies, uint64_t number)
{
    struct shard *shard = copies->shard;
    shard_state_get_note(shard->setup.state, name_of(copies, number), &shard->value);
    return (struct unpacker){.rest = arena_copy(copies->arena, buffer_slice(&shard->value))};
}

static void put(const struct copies *copies, uint64_t number)
{
    struct shard *shard = copies->shard;
    shard_state_put_note(shard->setup.state, name_of(copies, number), buffer_slice(&shard->value));
}

struct copies copies_load(struct shard *shard, struct slice digest, struct arena *arena)
{
    struct copies copies = {.shard = shard, .arena = arena, .digest = digest};
    struct unpacker in = get(&copies, 0);
    if (in.rest.size == 0)
        return copies;
    copies.count = unpack_varint(&in);
    for (size_t i = 0; i < COPY_LIST_COUNT; i++)
        copies.first[i] = unpack_varint(&in);
    unpack_moment(&in, &copies.last_delete);
    unpack_moment(&in, &copies.snapshot);
    copies.snapshot_run = unpack_varint(&in);
    shard->fold.damaged |= in.failed;
    return copies;
}

void copies_save(const struct copies *copies)
{
    struct buffer *out = &copies->shard->value;
    out->size = 0;
    pack_varint(out, copies->count);
    for (size_t i = 0; i < COPY_LIST_COUNT; i++)
        pack_varint(out, copies->first[i]);
    pack_moment(out, &copies->last_delete);
    pack_moment(out, &copies->snapshot);
    pack_varint(out, copies->snapshot_run);
    put(copies, 0);
}

struct copy copies_get(const struct copies *copies, uint64_t number)
{
    struct unpacker in = get(copies, number);
    struct copy copy = {.number = number, .next = unpack_varint(&in)};
    copy.closed = unpack_byte(&in);
    unpack_moment(&in, &copy.insert);
    unpack_moment(&in, &copy.delete);
    copy.added = in.rest;
    copies->shard->fold.damaged |= in.failed;
    return copy;
}

void copies_put(const struct copies *copies, const struct copy *copy)
{
    struct buffer *out = &copies->shard->value;
    out->size = 0;
    pack_varint(out, copy->next);
    buffer_append_byte(out, copy->closed);
    pack_moment(out, &copy->insert);
    pack_moment(out, &copy->delete);
    buffer_append(out, copy->added);
    put(copies, copy->number);
}

void copies_push(struct copies *copies, enum copy_list list, struct copy *copy)
{
    copy->next = copies->first[list];
    copies->first[list] = copy->number;
    copies_put(copies, copy);
}

void copies_unlink(struct copies *copies, enum copy_list list, uint64_t previous,
                   const struct copy *copy)
{
    if (previous == 0) {
        copies->first[list] = copy->next;
        return;
    }
    struct copy before = copies_get(copies, previous);
    before.next = copy->next;
    copies_put(copies, &before);
}
