#include "processor/repair/rebuild.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/fault.h"
#include "connectors/remote.h"
#include "processor/backup/checkpoint.h"
#include "state/notes.h"

#define SWEEP_KEYS 1024

bool rebuild_refuse_gap(const struct rebuild *rebuild, struct error *err)
{
    struct error cause = *err;
    error_set(err, ERROR_FATAL, "input_gap", "table \"%s\" cannot be rebuilt: %s",
              rebuild->handle->name, cause.message);
    error_detail(err, "%s%sWhat is missing would be published as deletes. Nothing was changed.",
                 cause.detail, cause.detail[0] ? "\n" : "");
    if (!rebuild->handle->session->broker)
        return error_hint(err,
                          "Put the files back as they were; or start from a later checkpoint; or, "
                          "to do without them, use `rollback` and run again.");
    return error_hint(
        err, "Start from a later checkpoint, or use `replay --from stored`. To begin again "
             "from a new snapshot, set the source's start to when that began, and use "
             "`rollback --to empty`.");
}

static void keep_inbox(void *context, int32_t shard, struct slice packed)
{
    const struct rebuilt_shard *sender = context;
    pack_bytes(&sender->rebuild->shards[shard].inbox_message, packed);
}

void rebuild_adopt(struct rebuild *rebuild, struct definition *proposal)
{
    proposal->route.direct &= !rebuild->repartitions;
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        shard_apply(rebuild->shards[i].shard, clock_wall_ms());
        shard_adopt(rebuild->shards[i].shard, proposal);
    }
    definition_free(rebuild->definition);
    rebuild->definition = proposal;
}

bool rebuild_take(struct rebuild *rebuild, int32_t index, uint32_t flow,
                  const struct inbox_message *inbox_message, const struct record *records,
                  size_t count, struct error *err)
{
    struct shard *shard = rebuild->shards[index].shard;
    for (int64_t troubled_ms = 0;;) {
        enum intake intake = inbox_message ? shard_receive(shard, inbox_message, err)
                                           : shard_read(shard, flow, records, err);
        struct definition *proposal = NULL;
        if (intake == INTAKE_UNDECIDED)
            intake = shard_propose(shard, flow, inbox_message, records, count, &proposal, err);
        if (proposal) {
            rebuild_adopt(rebuild, proposal);
            continue;
        }
        if (rebuild->failure)
            *err = *rebuild->failure;
        if (intake != INTAKE_WAITING)
            return intake == INTAKE_TAKEN && !rebuild->failure;
        troubled_ms = troubled_ms ? troubled_ms : clock_steady_ms();
        if (!remote_should_retry(troubled_ms, err))
            return false;
    }
}

bool rebuild_checkpoint(struct rebuild *rebuild, struct error *err)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++)
        if (!shard_seal(rebuild->shards[i].shard, clock_wall_ms(), NULL, NULL, err))
            return false;
    if (!shard_cache_checkpoint(rebuild->cache, false, err))
        return false;
    for (int32_t i = 0; i < rebuild->shard_count; i++)
        if (!shard_note_checkpoint(rebuild->shards[i].shard, err))
            return false;
    return true;
}

static bool read_inbox(struct rebuild *rebuild, int32_t index, struct error *err)
{
    struct buffer packed = rebuild->shards[index].inbox_message;
    struct arena arena = {0};
    bool taken = true;
    rebuild->shards[index].inbox_message = (struct buffer){0};
    for (struct unpacker in = {.rest = buffer_slice(&packed)}; taken && in.rest.size;) {
        struct inbox_message inbox_message;
        taken = inbox_unpack(&inbox_message, unpack_bytes(&in), &arena, err);
        inbox_message.revision = 0;
        taken = taken && rebuild_take(rebuild, index, inbox_message.flow, &inbox_message,
                                      &inbox_message.record, 1, err);
    }
    arena_free(&arena);
    buffer_free(&packed);
    return taken;
}

bool rebuild_apply(struct rebuild *rebuild, struct error *err)
{
    for (bool pending = true; pending;) {
        pending = false;
        for (int32_t i = 0; i < rebuild->shard_count; i++)
            if (rebuild->shards[i].shard->first_job)
                shard_apply(rebuild->shards[i].shard, clock_wall_ms());
        for (int32_t i = 0; i < rebuild->shard_count; i++) {
            pending |= rebuild->shards[i].inbox_message.size > 0;
            if (rebuild->shards[i].inbox_message.size && !read_inbox(rebuild, i, err))
                return false;
        }
    }
    fault_point("rebuilding");
    meter_show(&rebuild->meter, rebuild->read_count);
    return session_tend(rebuild->handle->session, err) &&
           (!shard_cache_trim(rebuild->cache) || rebuild_checkpoint(rebuild, err));
}

/* A rebuild reads as far as the live table has, so it has all of the snapshots that the live shards
 * have reported on. The next run sees to the others. */
static bool report_snapshots(struct rebuild *rebuild, struct error *err)
{
    const struct image *live = &rebuild->handle->live;
    bool loaded = true;
    for (int32_t i = 0; loaded && rebuild->reads && i < rebuild->shard_count; i++) {
        int32_t index = MAX(rebuild->shards[i].live_index, 0);
        struct resnapshots reported = {0};
        loaded = index >= live->shard_count ||
                 notes_visit(live->store, live->shards[index].space, NOTE_SNAPSHOTS,
                             resnapshots_load, &reported, err);
        for (uint32_t flow = 0; loaded && flow < rebuild->table.flow_count; flow++)
            resnapshots_report(rebuild->shards[i].shard, flow, &reported);
        resnapshots_free(&reported);
    }
    return loaded && rebuild_apply(rebuild, err);
}

/* A snapshot that awaits a decision is left to stop the next run. */
static enum sweep_state next_sweep(struct shard *shard)
{
    struct error undecided;
    resnapshots_advance(shard, &undecided);
    return shard_sweep_state(shard);
}

static bool sweep(struct rebuild *rebuild, struct error *err)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        struct shard *shard = rebuild->shards[i].shard;
        for (enum sweep_state state; (state = next_sweep(shard)) != SWEEP_DONE;)
            if (state == SWEEP_READY ? !shard_sweep(shard, SWEEP_KEYS, clock_wall_ms(), err) ||
                                           !rebuild_apply(rebuild, err)
                                     : !rebuild_checkpoint(rebuild, err))
                return false;
    }
    return true;
}

static bool open_states(struct rebuild *rebuild, struct error *err)
{
    struct repair_session *session = rebuild->handle->session;
    if (!session_make_scratch(session, &rebuild->folder, err))
        return false;
    rebuild->store = store_open(rebuild->folder.path, "", session->budget.store_bytes, err);
    if (!rebuild->store)
        return false;
    size_t cache_bytes = session->budget.cache_bytes;
    rebuild->room = load_room_take(session->options->pipeline, &cache_bytes);
    rebuild->cache = shard_cache_new(rebuild->store, cache_bytes);
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        rebuild->shards[i].rebuild = rebuild;
        rebuild->shards[i].state =
            shard_state_open(rebuild->cache, rebuild->handle->name, i, 1, err);
        if (!rebuild->shards[i].state)
            return false;
    }
    return true;
}

static bool keep_saved_inbox(void *context, struct slice packed, struct error *err)
{
    (void)err;
    pack_bytes(&((struct rebuilt_shard *)context)->inbox_message, packed);
    return true;
}

static bool open_shards(struct rebuild *rebuild, struct error *err)
{
    struct repair_session *session = rebuild->handle->session;
    rebuild->table = *rebuild->handle->table;
    rebuild->table.dead_letters = true;
    rebuild->warned = ~0U;
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        struct rebuilt_shard *rebuilt = &rebuild->shards[i];
        rebuilt->shard = shard_open(
            &(struct shard_setup){
                .table = &rebuild->table,
                .definition = rebuild->definition,
                .index = i,
                .store = rebuild->store,
                .state = rebuilt->state,
                .control = session->control,
                .registry = session->options->registry,
                .output = {.inbox_message = keep_inbox,
                           .dead_letter = rebuild_see_letter,
                           .context = rebuilt},
                .warned = &rebuild->warned,
            },
            err);
        if (!rebuilt->shard || (rebuild->checkpoint && i < rebuild->seed.definition->shard_count &&
                                !checkpoint_inbox(rebuild->checkpoint, rebuild->handle->name, i,
                                                  keep_saved_inbox, rebuilt, err)))
            return false;
        rebuilt->shard->progress.source_offset = rebuilt->start;
    }
    return true;
}

static void close_shards(struct rebuild *rebuild)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        shard_close(rebuild->shards[i].shard);
        if (rebuild->shards[i].state)
            shard_state_close(rebuild->shards[i].state);
        buffer_free(&rebuild->shards[i].inbox_message);
    }
    if (rebuild->cache)
        shard_cache_free(rebuild->cache);
}

static bool read_sources(struct rebuild *rebuild, struct error *err)
{
    const struct table_handle *handle = rebuild->handle;
    uint64_t total = image_count(&handle->live, COUNT_RECORDS);
    total -= MIN(total, image_count(&rebuild->seed, COUNT_RECORDS));
    rebuild->meter = meter_start(handle->name, "rebuilding", "records", total);
    if (!rebuild_list_letters(rebuild, err) || !rebuild_apply(rebuild, err))
        return false;
    if (!rebuild->reads)
        return true;
    return (!handle->session->broker || rebuild_read_topics(rebuild, err)) &&
           (rebuild_has_loads(handle) ? rebuild_read_loads(rebuild, err)
                                      : rebuild_read_files(rebuild, err)) &&
           rebuild_redrive(rebuild, err);
}

bool rebuild_run(struct rebuild *rebuild, struct error *err)
{
    bool built = rebuild_define(rebuild, err) && open_states(rebuild, err) &&
                 rebuild_seed(rebuild, err) && open_shards(rebuild, err) &&
                 read_sources(rebuild, err) && report_snapshots(rebuild, err) &&
                 sweep(rebuild, err) && rebuild_checkpoint(rebuild, err);
    meter_stop();
    close_shards(rebuild);
    return built && image_load(&rebuild->image, rebuild->store, rebuild->handle->name, err);
}

void rebuild_free(struct rebuild *rebuild)
{
    image_free(&rebuild->image);
    image_free(&rebuild->seed);
    store_close(rebuild->store);
    scratch_remove(&rebuild->folder);
    definition_free(rebuild->definition);
    free(rebuild->new_letters.items);
    map_free(&rebuild->letters);
    arena_free(&rebuild->arena);
}
