/* rebuild_loads.c: a rebuild's input, for FROM SNAPSHOT: the files that the live table has loaded.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "processor/plan/meaning.h"
#include "processor/repair/rebuild.h"
#include "processor/snapshot/load_queue.h"
#include "processor/snapshot/load_run.h"
#include "state/notes.h"

#define STEP_KEYS 1024
#define REST_MS 50

bool rebuild_has_loads(const struct table_handle *handle)
{
    const struct definition *live = handle->live.definition;
    return table_has_snapshots(handle->table) || (live && meaning_has_snapshots(live->meaning));
}

/* Which rows a load deletes or passes over depends on what the table held at the time. */
static bool check_repeatable(const struct table_handle *handle, struct error *err)
{
    const struct image *live = &handle->live;
    bool cut = false;
    for (size_t i = 0; i < live->horizons.count; i++)
        cut |= live->horizons.items[i].kind == HORIZON_CUTOFF;
    const char *cause =
        handle->table->flow_count > 1 || live->definition->flow_count > 1 ? "it has several flows"
        : table_has_snapshots(handle->table) != meaning_has_snapshots(live->definition->meaning)
            ? "its flow has changed between FROM STREAM and FROM SNAPSHOT"
        : cut                             ? "it was rolled back to a stamp"
        : image_count(live, COUNT_ERASED) ? "a key of it was erased"
                                          : NULL;
    if (!cause)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused",
              "the loads of table \"%s\" cannot be repeated: %s", handle->name, cause);
    return error_hint(err, "Use `rollback --to empty` or to a checkpoint, and run again.");
}

static bool count_loads(struct store *store, uint32_t space, struct arena *arena, uint64_t *count,
                        struct error *err)
{
    struct loads *list;
    size_t flow_count;
    bool listed = loads_list(store, space, arena, &list, &flow_count, err);
    *count = flow_count ? list->count : 0;
    return listed;
}

static bool check_count(struct rebuild *rebuild, struct error *err)
{
    const struct image *live = &rebuild->handle->live;
    uint64_t expected, count;
    if (!rebuild_checkpoint(rebuild, err) ||
        !count_loads(live->store, live->shards[0].space, &rebuild->arena, &expected, err) ||
        !count_loads(rebuild->store, shard_state_space(rebuild->shards[0].state), &rebuild->arena,
                     &count, err))
        return false;
    if (count == expected)
        return true;
    error_set(err, ERROR_FATAL, "input_gap",
              "it has had %" PRIu64 " loads, and its files give %" PRIu64, expected, count);
    return rebuild_refuse_gap(rebuild, err);
}

static bool run_loader(struct rebuild *rebuild, struct loader *loader, struct error *err)
{
    while (!loader_ended(loader)) {
        size_t count;
        enum load_turn turn = loader_step(loader, STEP_KEYS, &count, err);
        if (turn == LOAD_STOPS)
            return rebuild_refuse_gap(rebuild, err);
        if (turn == LOAD_PROPOSES)
            rebuild_adopt(rebuild, definition_copy(loader_proposal(loader)));
        if (turn == LOAD_IDLE && !loader_ended(loader))
            clock_sleep_ms(REST_MS);
        rebuild->read_count += count;
        if (turn == LOAD_FAILS || !rebuild_apply(rebuild, err) ||
            (turn == LOAD_NEEDS_CHECKPOINT && !rebuild_checkpoint(rebuild, err)))
            return false;
    }
    return true;
}

bool rebuild_read_loads(struct rebuild *rebuild, struct error *err)
{
    const struct image *live = &rebuild->handle->live;
    if (!live->definition)
        return true;
    struct load_queue repeated = {0};
    struct loader *loader = NULL;
    if (check_repeatable(rebuild->handle, err) &&
        notes_visit(live->store, live->shards[0].space, NOTE_FILE, load_queue_remember, &repeated,
                    err))
        loader =
            loader_open(&(struct loader_setup){rebuild->shards[0].shard, &rebuild->room,
                                               rebuild->folder.path, true, .repeated = &repeated},
                        err);
    bool read = loader && run_loader(rebuild, loader, err);
    loader_close(loader);
    load_queue_free(&repeated);
    return read && check_count(rebuild, err);
}
