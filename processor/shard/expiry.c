#include "processor/shard/expiry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

#define NOTICE_HINT                                                                                \
    "It lacks the rows that only those records had. Take a snapshot of the source table, or "      \
    "check "                                                                                       \
    "that the topic has one. Then set start = 'earliest' on the source, which ends this notice."

static void pack_notice(struct buffer *out, const char *topic, int32_t partition, int64_t offset)
{
    struct error notice;
    error_set(&notice, ERROR_TABLE, "source_start_expired",
              "topic \"%s\" partition %d had lost its records before offset %" PRId64
              " when the table began",
              topic, partition, offset);
    error_hint(&notice, NOTICE_HINT);
    stop_pack(out, &notice);
}

void expiry_review(struct shard *shard, struct source_partition source_partition)
{
    const struct table *table = shard->setup.table;
    const struct source *source = table->flows[source_partition.flow].source;
    struct buffer *note = &shard->value;
    shard_state_get_note(shard->setup.state, NOTE_EXPIRED_START, note);
    bool is_new = shard->progress.commit == 0 && shard->progress.source_offset > 0;
    if (source->states_start ? note->size > 0 : is_new) {
        note->size = 0;
        if (!source->states_start)
            pack_notice(note, source->location, source_partition.partition,
                        shard->progress.source_offset);
        shard_state_put_note(shard->setup.state, NOTE_EXPIRED_START, buffer_slice(note));
        shard->dirty = true;
    }
    free(shard->expiry);
    shard->expiry = note->size ? stop_unpack(&(struct unpacker){.rest = buffer_slice(note)}) : NULL;
    if (note->size && shard_first_warning(shard, WARNING_EXPIRED_START))
        log_table_warning(table->name,
                          "table \"%s\" began after the first records of topic \"%s\" had "
                          "expired. " NOTICE_HINT,
                          table->name, source->location);
}

bool expiry_load(struct store *store, uint32_t space, struct arena *arena,
                 const struct error **notice, struct error *err)
{
    struct buffer note = {0};
    bool read = store_get(store, space, FAMILY_NOTE, NOTE_EXPIRED_START, &note, err);
    struct error *stored =
        note.size ? stop_unpack(&(struct unpacker){.rest = buffer_slice(&note)}) : NULL;
    *notice = stored ? memcpy(arena_alloc(arena, sizeof *stored), stored, sizeof *stored) : NULL;
    free(stored);
    buffer_free(&note);
    return read;
}
