/* load_run.c: takes each file through its phases, and deals with what goes wrong in them. */
#include <assert.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/log.h"
#include "processor/snapshot/load_run_internal.h"

/* Larger runs sort no faster. */
#define ROOM_BYTES_MAX (64 * MIB)
#define PLAN_PIECE_BYTES (128 * KIB)

#define SCAN_PAUSE_MS 500
#define TRIES_MAX 3
#define FIRST_BACKOFF_MS 500
#define FAILED_PAUSE_MS 60000

struct load_room load_room_take(const struct pipeline *pipeline, size_t *cache_bytes)
{
    struct load_room room = {0};
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (table_has_snapshots(&pipeline->tables[i]))
            room.bytes = MIN(*cache_bytes / 4, ROOM_BYTES_MAX);
    *cache_bytes -= room.bytes;
    return room;
}

static const struct table *table_of(const struct loader *loader)
{
    return loader->shard->setup.table;
}

struct loader *loader_open(const struct loader_setup *setup, struct error *err)
{
    const struct table *table = setup->shard->setup.table;
    struct scratch scratch = {0};
    if (!setup->state_folder && !scratch_make_temporary(&scratch, err))
        return NULL;
    char *folder = memory_format("%s/loads", scratch.path ? scratch.path : setup->state_folder);
    struct loader *loader = memory_zeroed(1, sizeof *loader);
    loader->setup = *setup;
    loader->shard = setup->shard;
    loader->scratch = scratch;
    loader->folder = folder;
    loader->queue.repeated = setup->repeated;
    loader->plan_path = memory_format("%s/%s.plan", folder, table->name);
    loader->loads = arena_zeroed(&loader->arena, table->flow_count, sizeof *loader->loads);
    loader->shard->log.loading = true;
    for (size_t i = 0; i < table->flow_count; i++)
        loader->shard->log.loading &= table->flows[i].snapshot;
    if (!load_recall(loader, err)) {
        loader_close(loader);
        return NULL;
    }
    if (!loader->has_intent)
        unlink(loader->plan_path);
    return loader;
}

static void end_check(struct loader *loader)
{
    load_sort_free(loader->check.sort);
    load_check_close(&loader->check);
    if (loader->setup.room->holder == loader)
        loader->setup.room->holder = NULL;
}

static void put_down(struct loader *loader)
{
    end_check(loader);
    if (loader->plan.spool && !loader->has_intent && !loader->ending_commit)
        unlink(loader->plan_path);
    spool_close(loader->plan.spool);
    load_plan_free(&loader->plan);
    buffer_free(&loader->reader.bytes);
    loader->phase = PHASE_NONE;
}

static void drop_spent_plan(struct loader *loader)
{
    if (!loader->ending_commit || loader->shard->checkpointed_commit < loader->ending_commit)
        return;
    unlink(loader->plan_path);
    loader->ending_commit = 0;
}

void loader_close(struct loader *loader)
{
    if (!loader)
        return;
    put_down(loader);
    drop_spent_plan(loader);
    scratch_remove(&loader->scratch);
    free(loader->folder);
    free(loader->plan_path);
    load_queue_free(&loader->queue);
    buffer_free(&loader->cursor);
    arena_free(&loader->arena);
    arena_free(&loader->file_arena);
    arena_free(&loader->intent_arena);
    free(loader);
}

/* Another input's wait is left as it is. */
static void show_wait(struct loader *loader)
{
    const struct error *shown = loader->shard->progress.wait;
    if (!shown || error_is(shown, "load_incomplete"))
        shard_set_wait(loader->shard, loader->queue.awaited ? &loader->queue.lack : NULL);
}

static bool scan(struct loader *loader, struct error *err)
{
    int64_t start_ms = clock_steady_ms();
    loader->scanned = load_queue_scan(&loader->queue, table_of(loader), loader->loads, err);
    show_wait(loader);
    int64_t end_ms = clock_steady_ms();
    loader->scan_ms = end_ms + MAX(SCAN_PAUSE_MS, 20 * (end_ms - start_ms));
    return loader->scanned;
}

static void take_in_hand(struct loader *loader, const struct load_file *file)
{
    struct arena *arena = &loader->file_arena;
    arena_reset(arena);
    loader->file = load_file_copy(file, arena);
    loader->choice = (struct load_choice){0};
    loader->started_ms = MAX(clock_wall_ms(), loader->started_ms + 1);
}

static bool start_check(struct loader *loader, struct error *err)
{
    struct loads *before = &loader->loads[loader->file.flow];
    const char *column = table_of(loader)->flows[loader->file.flow].source->delta_column;
    for (size_t i = 0; i < table_of(loader)->flow_count; i++)
        before->numbered_rows = MAX(before->numbered_rows, loader->loads[i].numbered_rows);
    if (column && before->delta_column && strcasecmp(column, before->delta_column) != 0)
        before->watermark = (struct stamp){0};
    loader->setup.room->holder = loader;
    loader->phase = PHASE_CHECKING;
    loader->awaited_commit = loader->shard->progress.commit + loader->shard->dirty;
    loader->check =
        (struct load_check){loader->shard, &loader->file, before, .pool = loader->setup.pool};
    if (!disk_make_folder(loader->folder, err))
        return false;
    loader->check.sort = load_sort_new(
        arena_format(&loader->file_arena, "%s.sort", loader->plan_path), loader->setup.room->bytes,
        loader->setup.pool ? loader->setup.pool->pool : NULL, err);
    return loader->check.sort && load_check_open(&loader->check, err);
}

static bool start_applying(struct loader *loader, struct error *err)
{
    struct spool_reader *reader = &loader->reader;
    *reader = (struct spool_reader){loader->plan.spool, 0, loader->plan.spool->size,
                                    .piece_bytes = PLAN_PIECE_BYTES};
    loader->phase = PHASE_APPLYING;
    do {
        if (!spool_next(reader, err))
            return false;
    } while (reader->item.key.size &&
             slice_compare(reader->item.key, buffer_slice(&loader->cursor)) <= 0);
    return true;
}

static bool plan_again(struct loader *loader, struct error *err)
{
    const struct loads *load = &loader->intent.after;
    if (!scan(loader, err))
        return false;
    for (size_t i = 0; i < loader->queue.files.count; i++) {
        const struct load_file *file = &loader->queue.files.items[i];
        bool found;
        if (file->flow != load->flow || !load_file_has(file, load->file))
            continue;
        take_in_hand(loader, file);
        if (!load_choose_again(&loader->file, &loader->queue, load, &loader->mark, &found,
                               &loader->file_arena, err))
            return false;
        if (found && table_of(loader)->flows[file->flow].source->load == load->type)
            return start_check(loader, err);
    }
    error_set(err, ERROR_TABLE, "load_lost",
              "the load was cut short, and both its plan and the file as it was then are gone");
    return error_hint(err, "Put the file back, with the load type that it had. Or go back with "
                           "`tideline rollback`.");
}

static bool take_up_intent(struct loader *loader, struct error *err)
{
    const struct loading *intent = &loader->intent;
    if (!file_mark_decode(intent->mark, &loader->mark))
        return error_damaged(err, "unfinished load");
    take_in_hand(loader, &(struct load_file){intent->after.flow, .name = intent->after.file});
    log_info("table \"%s\": finishing the load of \"%s\"", table_of(loader)->name,
             intent->after.file);
    loader->scanned = false;
    uint64_t hash;
    loader->plan.spool = spool_open(loader->plan_path, err);
    if (loader->plan.spool && spool_hash(loader->plan.spool, &hash, err) &&
        hash == intent->plan_hash)
        return start_applying(loader, err);
    put_down(loader);
    bool planning = plan_again(loader, err);
    loader->scanned = false;
    return planning;
}

static bool take_up_file(struct loader *loader, struct error *err)
{
    struct load_queue *queue = &loader->queue;
    struct load_choice *choice = &loader->choice;
    take_in_hand(loader, &queue->files.items[queue->next]);
    uint32_t flow = loader->file.flow;
    if (!load_choose(choice, &loader->file, queue, table_of(loader)->flows[flow].source,
                     &loader->loads[flow], &loader->file_arena, err))
        return false;
    queue->next++;
    assert(choice->marks);
    loader->mark = choice->marks[choice->lead];
    return choice->loaded ? load_put_part_marks(loader, err) : start_check(loader, err);
}

static void finish_once_flows(struct loader *loader)
{
    for (uint32_t i = 0; i < table_of(loader)->flow_count; i++) {
        const struct flow *flow = &table_of(loader)->flows[i];
        if (!flow->snapshot || !flow->once || loader->loads[i].finished ||
            load_queue_awaits(&loader->queue, i))
            continue;
        loader->loads[i].finished = true;
        load_put_loads(loader, i);
        log_info("flow \"%s\" has read its source once, and will read no more", flow->name);
    }
}

/* A run that goes on takes only files that have stayed the same from one scan to the next. */
static bool look_for_work(struct loader *loader, enum load_turn *turn, struct error *err)
{
    struct load_queue *queue = &loader->queue;
    bool once = loader->setup.once;
    if (loader->setup.room->holder) {
        *turn = LOAD_IDLE;
        return true;
    }
    if (loader->has_intent)
        return take_up_intent(loader, err);
    if (!loader->scanned ||
        (!once && queue->next >= queue->settled && clock_steady_ms() >= loader->scan_ms)) {
        take_in_hand(loader, &(struct load_file){0});
        if (!scan(loader, err))
            return false;
    }
    if (queue->next < (once ? queue->files.count : queue->settled))
        return take_up_file(loader, err);
    if (queue->next == queue->files.count) {
        finish_once_flows(loader);
        loader->tries = 0;
    }
    *turn = LOAD_IDLE;
    return true;
}

static bool same_definition(const struct definition *a, const struct definition *b)
{
    struct buffer left = {0};
    struct buffer right = {0};
    definition_pack(&left, a);
    definition_pack(&right, b);
    bool same = slice_equal(buffer_slice(&left), buffer_slice(&right));
    buffer_free(&left);
    buffer_free(&right);
    return same;
}

static bool begin(struct loader *loader, enum load_turn *turn, struct error *err)
{
    const struct shard *shard = loader->shard;
    const struct load_check *check = &loader->check;
    bool decides = check->definition->revision != check->definition_revision;
    if (decides && shard->setup.definition->revision == check->definition_revision) {
        *turn = LOAD_PROPOSES;
        return true;
    }
    /* Another flow has come between, and the rows may be bound amiss. */
    if (shard->columns.revision != check->columns_revision ||
        (decides && !same_definition(shard->setup.definition, check->definition))) {
        put_down(loader);
        return start_check(loader, err);
    }
    if (!load_begin(loader, err))
        return false;
    end_check(loader);
    return start_applying(loader, err);
}

static bool plan(struct loader *loader, enum load_turn *turn, struct error *err)
{
    if (loader->shard->checkpointed_commit < loader->awaited_commit) {
        *turn = LOAD_NEEDS_CHECKPOINT;
        return true;
    }
    if (!loader->plan.spool) {
        drop_spent_plan(loader);
        loader->plan = (struct load_plan){&loader->check, spool_create(loader->plan_path, err),
                                          .done = loader->has_intent ? buffer_slice(&loader->cursor)
                                                                     : NO_SLICE};
    }
    if (!loader->plan.spool || !load_plan_step(&loader->plan, err))
        return false;
    if (loader->plan.ended)
        loader->phase = PHASE_BEGINNING;
    return true;
}

static bool apply(struct loader *loader, size_t capacity, size_t *count, struct error *err)
{
    if (!load_advance(loader, capacity, count, err))
        return false;
    if (loader->reader.item.key.size)
        return true;
    bool finished = load_finish(loader, err);
    put_down(loader);
    loader->tries = 0;
    return finished;
}

static bool work(struct loader *loader, size_t capacity, size_t *count, enum load_turn *turn,
                 struct error *err)
{
    switch (loader->phase) {
    case PHASE_NONE:
        drop_spent_plan(loader);
        return look_for_work(loader, turn, err);
    case PHASE_CHECKING:
        if (!load_check_step(&loader->check, err))
            return false;
        loader->phase = loader->check.ended ? PHASE_PLANNING : PHASE_CHECKING;
        return true;
    case PHASE_PLANNING:
        return plan(loader, turn, err);
    case PHASE_BEGINNING:
        return begin(loader, turn, err);
    case PHASE_APPLYING:
        break;
    }
    return apply(loader, capacity, count, err);
}

static bool may_pass(const struct error *err)
{
    return err->class == ERROR_RETRY || error_is(err, "file_error") || error_is(err, "disk_full") ||
           error_is(err, "file_changed") || error_is(err, "source_path_missing");
}

static void explain(const struct loader *loader, bool passes, struct error *err)
{
    const char *table = table_of(loader)->name;
    const char *file = loader->file.path ? loader->file.path : loader->file.name;
    if (!file && !passes)
        error_locate(err, "table \"%s\" stopped", table);
    else if (!file)
        error_locate(err, "table \"%s\" failed to find its files, after %d tries", table,
                     TRIES_MAX);
    else if (passes)
        error_locate(err, "table \"%s\" failed to load \"%s\", after %d tries", table, file,
                     TRIES_MAX);
    else
        error_locate(err, "table \"%s\" %s \"%s\"%s", table,
                     loader->has_intent ? "cannot finish loading" : "refused", file,
                     loader->file.part_count > 1 ? " and the other parts of its load" : "");
    err->class = ERROR_TABLE;
    if (!file || loader->has_intent)
        return;
    char *hint = memory_format("%s%sNothing of this load is applied, and later ones wait until it "
                               "is mended or moved away.",
                               err->hint, err->hint[0] ? "\n" : "");
    error_hint(err, "%s", hint);
    free(hint);
}

static enum load_turn give_up(struct loader *loader, struct error *err)
{
    struct error changed;
    /* A file that was being written may have looked bad. */
    if (loader->phase == PHASE_CHECKING && !load_file_check_unchanged(&loader->file, &changed))
        *err = changed;
    put_down(loader);
    loader->scanned = false;
    bool passes = may_pass(err);
    if (!passes && err->class == ERROR_FATAL)
        return LOAD_FAILS;
    if (passes && ++loader->tries < TRIES_MAX) {
        int pause_ms = FIRST_BACKOFF_MS << (loader->tries - 1);
        log_table_warning(table_of(loader)->name, "table \"%s\": %s; trying again in %.1f s",
                          table_of(loader)->name, err->message, pause_ms / 1000.0);
        loader->retry_ms = clock_steady_ms() + pause_ms;
        return LOAD_IDLE;
    }
    int64_t now_ms = clock_wall_ms();
    struct run_entry entry = {RUN_LOAD,
                              passes || loader->has_intent ? RUN_FAILED : RUN_REFUSED,
                              loader->started_ms,
                              now_ms,
                              .source = loader->file.name,
                              .error = err->message};
    struct error failure;
    if (!run_log_add(loader->shard, &entry, &failure)) {
        *err = failure;
        return LOAD_FAILS;
    }
    explain(loader, passes, err);
    loader->stopped = true;
    loader->tries = 0;
    loader->retry_ms =
        passes || loader->has_intent ? clock_steady_ms() + FAILED_PAUSE_MS : INT64_MAX;
    loader->stop_digest = loader->queue.digest;
    return LOAD_STOPS;
}

static bool may_be_mended(struct loader *loader)
{
    int64_t now_ms = clock_steady_ms();
    struct error ignored;
    return !loader->setup.once &&
           (now_ms >= loader->retry_ms || (now_ms >= loader->scan_ms && scan(loader, &ignored) &&
                                           loader->queue.digest != loader->stop_digest));
}

enum load_turn loader_step(struct loader *loader, size_t capacity, size_t *count, struct error *err)
{
    *count = 0;
    if (loader->stopped && (!loader->shard->progress.stop || may_be_mended(loader))) {
        loader->stopped = false;
        loader->retry_ms = 0;
        return LOAD_RESUMES;
    }
    /* Another flow's stop does not cut a load in two. */
    if (loader->stopped || clock_steady_ms() < loader->retry_ms ||
        (loader->shard->progress.stop && !loader_is_busy(loader)))
        return LOAD_IDLE;
    enum load_turn turn = LOAD_BUSY;
    return work(loader, capacity, count, &turn, err) ? turn : give_up(loader, err);
}

const struct definition *loader_proposal(const struct loader *loader)
{
    return loader->check.definition;
}

bool loader_is_busy(const struct loader *loader)
{
    return loader->phase != PHASE_NONE || (loader->has_intent && !loader->stopped);
}

bool loader_caught_up(const struct loader *loader)
{
    return !loader_is_busy(loader) && loader->scanned &&
           loader->queue.next == loader->queue.files.count;
}

bool loader_ended(const struct loader *loader)
{
    if (loader_is_busy(loader))
        return false;
    if (loader->shard->progress.stop)
        return true;
    for (size_t i = 0; i < table_of(loader)->flow_count; i++) {
        const struct flow *flow = &table_of(loader)->flows[i];
        bool goes_on = flow->once && !load_queue_awaits(&loader->queue, (uint32_t)i)
                           ? !loader->loads[i].finished
                           : !loader->setup.once;
        if (flow->snapshot && goes_on)
            return false;
    }
    return loader_caught_up(loader);
}
