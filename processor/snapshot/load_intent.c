/* load_intent.c: all that a load does to its shard, from its first commit to its last. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/fault.h"
#include "base/log.h"
#include "processor/language/spelling.h"
#include "processor/shard/shard_internal.h"
#include "processor/snapshot/load_apply.h"
#include "processor/snapshot/load_run_internal.h"
#include "state/notes.h"

static void put_note(struct loader *loader, struct slice name, struct slice value)
{
    shard_state_put_note(loader->shard->setup.state, name, value);
    loader->shard->dirty = true;
}

static struct slice name_note(struct loader *loader, enum note_kind kind, uint32_t flow,
                              const char *file)
{
    struct buffer *name = &loader->shard->name;
    name->size = 0;
    buffer_append_byte(name, kind);
    buffer_append_byte(name, flow);
    buffer_append(name, slice_of(file));
    return buffer_slice(name);
}

bool load_put_mark(struct loader *loader, uint32_t flow, const char *file, struct slice mark,
                   struct error *err)
{
    struct slice name = name_note(loader, NOTE_FILE, flow, file);
    put_note(loader, name, mark);
    return load_queue_remember(&loader->queue, slice_after(name, 1), mark, err);
}

bool load_put_part_marks(struct loader *loader, struct error *err)
{
    const struct load_choice *choice = &loader->choice;
    struct buffer *mark = &loader->shard->value;
    for (size_t i = 0; i < loader->file.part_count; i++) {
        if (i == choice->lead && !choice->loaded)
            continue;
        mark->size = 0;
        file_mark_encode(mark, &choice->marks[i]);
        if (!load_put_mark(loader, loader->file.flow, loader->file.parts[i].name,
                           buffer_slice(mark), err))
            return false;
    }
    return true;
}

void load_put_loads(struct loader *loader, uint32_t flow)
{
    struct buffer *value = &loader->shard->value;
    value->size = 0;
    loads_pack(value, &loader->loads[flow]);
    put_note(loader, name_note(loader, NOTE_LOADS, flow, ""), buffer_slice(value));
}

static void put_intent(struct loader *loader)
{
    struct buffer *value = &loader->shard->value;
    value->size = 0;
    loader->intent.cursor = buffer_slice(&loader->cursor);
    loading_pack(value, &loader->intent);
    put_note(loader, NOTE_LOADING, buffer_slice(value));
}

bool load_recall(struct loader *loader, struct error *err)
{
    struct shard *shard = loader->shard;
    const struct table *table = shard->setup.table;
    uint32_t space = shard_state_space(shard->setup.state);
    struct loads *stored;
    size_t count;
    if (!loads_list(shard->setup.store, space, &loader->arena, &stored, &count, err) ||
        !notes_visit(shard->setup.store, space, NOTE_FILE, load_queue_remember, &loader->queue,
                     err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (stored[i].flow < table->flow_count)
            loader->loads[stored[i].flow] = stored[i];
    for (uint32_t i = 0; i < table->flow_count; i++) {
        loader->loads[i].flow = i;
        loader->loads[i].flow_name = table->flows[i].name;
    }
    shard_state_get_note(shard->setup.state, NOTE_LOADING, &shard->value);
    loader->has_intent = shard->value.size > 0;
    if (!loader->has_intent)
        return shard_state_healthy(shard->setup.state, err);
    struct loading *intent = &loader->intent;
    if (!loading_unpack(intent, buffer_slice(&shard->value), &loader->intent_arena) ||
        intent->after.flow >= table->flow_count || !table->flows[intent->after.flow].snapshot)
        return error_damaged(err, "unfinished load");
    buffer_set(&loader->cursor, intent->cursor);
    return true;
}

static void draft_intent(struct loader *loader)
{
    const struct load_check *check = &loader->check;
    const struct flow *flow = &loader->shard->setup.table->flows[loader->file.flow];
    struct arena *arena = &loader->intent_arena;
    arena_reset(arena);
    struct loads after = *check->before;
    after.type = flow->source->load;
    after.file = arena_text(arena, slice_of(loader->file.name));
    after.stamp = (struct stamp){arena_copy(arena, loader->file.stamp), NO_SLICE};
    after.count += !loader->choice.amends;
    after.part_count = loader->file.part_count;
    after.marked = loader->file.marked;
    after.finished = false;
    after.numbered_rows += flow_numbers_rows(flow) ? check->kept_rows : 0;
    if (slice_compare(buffer_slice(&check->highest), after.watermark.sort) > 0) {
        after.watermark = (struct stamp){arena_copy(arena, buffer_slice(&check->highest)),
                                         arena_copy(arena, buffer_slice(&check->highest_text))};
        after.delta_column = flow->source->delta_column;
    }
    struct buffer mark = {0};
    loader->mark.place.lines = loader->mark.place.offset = check->last_line;
    file_mark_encode(&mark, &loader->mark);
    loader->intent = (struct loading){after, arena_copy(arena, buffer_slice(&mark)),
                                      .started_ms = loader->started_ms, .rows = check->rows};
    loader->cursor.size = 0;
    buffer_free(&mark);
}

static void adopt_columns(struct columns *columns, const struct columns *trial)
{
    for (size_t i = 0; i < trial->count; i++) {
        const struct column *column = &trial->items[i];
        if (i == columns->count)
            columns_add(columns, column->name, column->tracked);
        if (column->type.kind != TYPE_UNKNOWN)
            columns_set_type(columns, i, column->type);
    }
}

bool load_begin(struct loader *loader, struct error *err)
{
    uint64_t plan_hash;
    struct change stamped = {.stamp.sort = loader->file.stamp,
                             .origin = {loader->file.flow, loader->mark.number, 1}};
    if (!load_check_doubt(&loader->choice, loader->check.kept_rows ? loader->plan.removed_rows : 0,
                          loader->shard->progress.counts[COUNT_ROWS], err) ||
        !disk_sync_folder(loader->folder, err) ||
        !spool_hash(loader->plan.spool, &plan_hash, err) ||
        (!loader->has_intent && !shard_admit_stamp(loader->shard, &stamped, err)))
        return false;
    fault_point("planned");
    if (!loader->has_intent && !load_put_part_marks(loader, err))
        return false;
    if (!loader->has_intent)
        draft_intent(loader);
    loader->has_intent = true;
    loader->intent.plan_hash = plan_hash;
    adopt_columns(&loader->shard->columns, &loader->check.trial.columns);
    drift_adopt(loader->shard, &loader->check.trial.drift);
    put_intent(loader);
    return true;
}

/* Moves a count from the run log's share for streams to the load's. */
static uint64_t claim(struct shard *shard, enum count count, const uint64_t *before)
{
    uint64_t added = shard->progress.counts[count] - before[count];
    shard->log.counts[count] += added;
    return added;
}

bool load_advance(struct loader *loader, size_t capacity, size_t *count, struct error *err)
{
    struct shard *shard = loader->shard;
    struct loading *intent = &loader->intent;
    struct load_step step = {&intent->after, loader->mark.number, &loader->reader,
                             capacity,       clock_wall_ms(),     .cursor = &loader->cursor};
    uint64_t before[COUNT_KINDS];
    memcpy(before, shard->progress.counts, sizeof before);
    if (!load_apply(shard, &step, err))
        return false;
    intent->inserts += claim(shard, COUNT_INSERTS, before);
    intent->updates += claim(shard, COUNT_UPDATES, before);
    intent->deletes += claim(shard, COUNT_DELETES, before);
    put_intent(loader);
    *count = step.count;
    fault_point("loading");
    return true;
}

bool load_finish(struct loader *loader, struct error *err)
{
    struct shard *shard = loader->shard;
    struct loading *intent = &loader->intent;
    uint32_t flow = intent->after.flow;
    intent->after.ended_ms = clock_wall_ms();
    shard->value.size = 0;
    loads_pack(&shard->value, &intent->after);
    loads_unpack(&loader->loads[flow], buffer_slice(&shard->value), &loader->arena);
    load_put_loads(loader, flow);
    put_note(loader, NOTE_LOADING, NO_SLICE);
    loader->has_intent = false;
    loader->ending_commit = shard->progress.commit + 1;
    shard->progress.counts[COUNT_RECORDS] += intent->rows;
    log_info("table \"%s\": loaded \"%s\"%s as '%s': %" PRIu64 " rows gave %" PRIu64
             " inserts, %" PRIu64 " updates and %" PRIu64 " deletes",
             shard->setup.table->name, intent->after.file,
             intent->after.part_count > 1 ? " and the other parts of its load" : "",
             spelling_loads[intent->after.type], intent->rows, intent->inserts, intent->updates,
             intent->deletes);
    return load_put_mark(loader, flow, intent->after.file, intent->mark, err) &&
           run_log_add(shard,
                       &(struct run_entry){RUN_LOAD, RUN_OK, intent->started_ms,
                                           intent->after.ended_ms, intent->rows, intent->inserts,
                                           intent->updates, intent->deletes,
                                           .source = intent->after.file},
                       err);
}
