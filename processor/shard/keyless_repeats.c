/* keyless_repeats.c: in a table without a key, tells a record that is sent again from an identical
 * row. With a key the fold does that, since a repeated change overwrites itself. */
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

/* A connector takes longer than this to start again and resend. */
#define RESTART_MS_MIN 250

static struct unpacker get(struct shard *shard)
{
    shard_state_get_note(shard->setup.state, buffer_slice(&shard->name), &shard->value);
    return (struct unpacker){.rest = buffer_slice(&shard->value)};
}

static void put(struct shard *shard)
{
    shard_state_put_note(shard->setup.state, buffer_slice(&shard->name),
                         buffer_slice(&shard->value));
}

static void name_event(struct shard *shard, enum keys_note kind, const struct change *change)
{
    note_of_keys(&shard->name, kind, change->image->event);
    buffer_append_byte(&shard->name, change->kind);
    buffer_append(&shard->name, change->image->digest);
    pack_fixed(&shard->name, hash_bytes(change->image->added));
}

/* The rows of one COPY share a position. They are different messages of one run of the connector.
 */
static bool is_sibling(struct unpacker *first, const struct row_image *image)
{
    uint64_t message = unpack_fixed(first), run = unpack_varint(first);
    uint64_t sent_ms = unpack_varint(first);
    uint64_t apart_ms = MAX(sent_ms, image->sent_ms) - MIN(sent_ms, image->sent_ms);
    return message != image->message && run == image->run &&
           (run || (sent_ms && apart_ms < RESTART_MS_MIN));
}

bool keyless_repeats_change(struct shard *shard, const struct change *change)
{
    const struct row_image *image = change->image;
    if (image->event == 0)
        return false;
    name_event(shard, KEYS_OF_CHANGE, change);
    struct unpacker first = get(shard);
    if (first.rest.size) {
        if (!is_sibling(&first, image))
            return true;
        pack_fixed(&shard->name, image->message);
        if (get(shard).rest.size)
            return true;
    }
    shard->value.size = 0;
    pack_fixed(&shard->value, image->message);
    pack_varint(&shard->value, image->run);
    pack_varint(&shard->value, image->sent_ms);
    put(shard);
    return false;
}

/* Identical rows of a snapshot can be identical messages. But within a partition, no streamed
 * change comes between them. So the shard that reads it counts those, and notes the count at each
 * row. */
static uint64_t count_streamed(struct shard *shard, const struct change *change)
{
    note_of_keys(&shard->name, KEYS_OF_STREAM, change->image->stream);
    struct unpacker in = get(shard);
    return in.rest.size ? unpack_varint(&in) : 0;
}

static void name_snapshot_row(struct shard *shard, const struct change *change)
{
    name_event(shard, KEYS_OF_SNAPSHOT_ROW, change);
    pack_fixed(&shard->name, change->image->stream ^ change->image->run);
}

bool keyless_repeats_snapshot(struct shard *shard, const struct change *change)
{
    if (!change->snapshot || change->image->event == 0)
        return false;
    uint64_t streamed = count_streamed(shard, change);
    name_snapshot_row(shard, change);
    struct unpacker in = get(shard);
    return in.rest.size && unpack_varint(&in) != streamed;
}

void keyless_remember(struct shard *shard, const struct change *change)
{
    uint64_t streamed = count_streamed(shard, change);
    if (!change->snapshot || change->image->ends_snapshot) {
        shard->value.size = 0;
        pack_varint(&shard->value, streamed + 1);
        put(shard);
    }
    if (change->snapshot) {
        name_snapshot_row(shard, change);
        shard->value.size = 0;
        pack_varint(&shard->value, streamed);
        put(shard);
    }
}
