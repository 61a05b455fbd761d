#include "processor/protocol/restore.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/fault.h"
#include "base/log.h"

static bool refuse_ahead(const struct restore *restore, const struct shard_copy *copy,
                         bool recreated, struct error *err)
{
    error_set(err, ERROR_TABLE, "state_ahead",
              "the local state is ahead of topic \"%s\" partition %d",
              restore->changelog->info.name, restore->partition);
    if (recreated)
        error_detail(err, "The state was restored from an earlier topic of that name.");
    else
        error_detail(err, "The state is at offset %" PRId64 ", and the topic ends at %" PRId64 ".",
                     copy->changelog_offset, restore->end);
    return error_hint(err, "Check -b and --name. If the broker has really lost these records, keep "
                           "a copy of the state folder, which `dump` can still read, and delete it "
                           "to go on from what the broker has.");
}

static bool finish(struct restore *restore, struct error *err)
{
    struct shard_copy *copy = shard_state_copy(restore->state);
    copy->stale = false;
    copy->synced_ms = restore->asked_ms;
    restore->done = true;
    return shard_state_restore_flush(restore->state, err);
}

bool restore_begin(struct restore *restore, int64_t wall_ms, struct error *err)
{
    const struct topic_spec *changelog = restore->changelog;
    struct shard_copy *copy = shard_state_copy(restore->state);
    bool recreated = strcmp(copy->changelog_id, changelog->info.id) != 0;
    if (recreated && restore->repaired && !shard_state_wipe(restore->state, err))
        return false;
    if (copy->changelog_offset > 0 && (recreated || copy->changelog_offset > restore->end))
        return refuse_ahead(restore, copy, recreated, err);

    /* The one offset after a commit record is its transaction's marker. */
    bool behind = copy->partial || restore->end > copy->changelog_offset + 1;
    /* Half the retention leaves room for clocks that differ, and for the restore itself. */
    bool too_old = wall_ms - copy->synced_ms > changelog->tombstone_retention_ms / 2;
    if (behind && too_old && copy->changelog_offset > 0) {
        log_info("rebuilding the copy of \"%s\" partition %d: it is too old to have seen every "
                 "removal",
                 changelog->info.name, restore->partition);
        if (!shard_state_wipe(restore->state, err))
            return false;
        copy->changelog_offset = 0;
        copy->partial = false;
    }
    if (copy->changelog_offset == 0)
        copy->synced_ms = wall_ms;
    snprintf(copy->changelog_id, sizeof copy->changelog_id, "%s", changelog->info.id);
    restore->offset = copy->changelog_offset;
    restore->done = false;
    return (!copy->partial && restore->end <= restore->offset + (restore->offset > 0))
               ? finish(restore, err)
               : true;
}

bool restore_accept(struct restore *restore, const struct delivery *delivery, struct error *err)
{
    const struct record *record = &delivery->record;
    switch (delivery->kind) {
    case DELIVERY_RECORD:
        restore->offset = record->offset + 1;
        return shard_state_restore(restore->state, record->key, record->value, record->offset, err);
    case DELIVERY_END:
        /* An earlier end is where an open transaction holds the reader back. */
        restore->offset = MAX(restore->offset, record->offset);
        if (record->offset < restore->end || shard_state_copy(restore->state)->partial)
            return true;
        fault_point("restoring");
        return finish(restore, err);
    default:
        error_set(err, ERROR_TABLE, "changelog_lost",
                  "cannot read topic \"%s\" partition %d from offset %" PRId64,
                  restore->changelog->info.name, restore->partition, restore->offset);
        return error_hint(err,
                          "Check that this user may read the topic. If it was deleted or its "
                          "records were, delete it, and use `tideline replay --from CHECKPOINT`.");
    }
}
