#include "state/erasures.h"

#include "base/fault.h"
#include "state/database.h"
#include "state/leftovers.h"
#include "state/notes.h"

static bool purge_key(struct store *store, uint32_t space, struct slice key, struct error *err)
{
    struct buffer moves = {0};
    buffer_append_byte(&moves, NOTE_KEY_CHANGE);
    buffer_append(&moves, key);
    bool purged = store_purge(store, space, FAMILY_ENTRY, key, err) &&
                  store_purge(store, space, FAMILY_HEAD, key, err) &&
                  store_purge(store, space, FAMILY_NOTE, buffer_slice(&moves), err);
    buffer_free(&moves);
    return purged;
}

bool erasures_purge(struct store *store, struct shard_state *state, uint64_t count,
                    struct error *err)
{
    struct shard_copy *copy = shard_state_copy(state);
    if (copy->purged_count >= count)
        return true;
    fault_point("purging");
    leftovers_clear(store->folder.path);
    struct buffer name = {0};
    struct buffer key = {0};
    bool purged = true;
    for (uint64_t i = copy->purged_count; purged && i < count; i++) {
        shard_state_get_note(state, note_numbered(&name, NOTE_ERASED, i), &key);
        purged =
            shard_state_healthy(state, err) &&
            (key.size == 0 || purge_key(store, shard_state_space(state), buffer_slice(&key), err));
    }
    buffer_free(&name);
    buffer_free(&key);
    if (purged)
        copy->purged_count = count;
    return purged && shard_state_restore_flush(state, err);
}
