#include "processor/repair/reconcile.h"

#include <stdlib.h>

#include "processor/plan/renaming.h"
#include "processor/repair/meter.h"

#define TEND_KEYS 4096

bool reconcile_resumes(const struct reconciler *reconciler)
{
    const struct intent *earlier = image_intent(&reconciler->handle->live);
    return earlier && !reconciler->target && earlier->fingerprint == reconciler->intent.fingerprint;
}

bool reconcile_renames_keys(const struct reconciler *reconciler, const struct definition *stored)
{
    const struct table *table = reconciler->handle->table;
    if (table->renames.count == 0 || repair_range_has_keys(stored, reconciler->definition))
        return false;
    struct arena arena = {0};
    struct definition renamed = *stored;
    renamed.route = renaming_route(table, &stored->route, &arena);
    bool same = repair_range_has_identity(&renamed, reconciler->definition);
    arena_free(&arena);
    return same;
}

static bool make_frames(struct reconciler *reconciler, struct error *err)
{
    const struct image *source =
        reconciler->target ? reconciler->target : &reconciler->handle->live;
    reconciler->frames =
        arena_zeroed(&reconciler->arena, (size_t)reconciler->definition->shard_count,
                     sizeof *reconciler->frames);
    for (int32_t i = 0; i < reconciler->definition->shard_count; i++)
        if (!frame_make(&reconciler->frames[i], reconciler->handle->table, reconciler->definition,
                        source, i, &reconciler->reshape, err))
            return false;
    return true;
}

static void open_publisher(struct reconciler *reconciler, struct publisher *publisher,
                           const struct definition *definition)
{
    struct table_handle *handle = reconciler->handle;
    const struct image *live = &handle->live;
    bool own = definition == reconciler->definition;
    bool sends = handle->session->writes && !reconciler->intent.silent;
    struct shard_setup setup = {
        .table = handle->table,
        .definition = definition,
        .registry = handle->session->options->registry,
        .output = {.feed = sends ? table_handle_send_feed : NULL, .context = handle},
        .feed_topics = handle->feed_topics,
    };
    bool restamped = own && reconciler->target && image_count(reconciler->target, COUNT_VERSIONS);
    publisher_open(publisher, &setup, restamped ? reconciler->target : live, reconciler->observer);
    for (int32_t i = 0; own && i < definition->shard_count; i++)
        publisher_add_columns(publisher, &reconciler->frames[i].columns);
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct repair_ranges *repair_ranges = &live->shards[i].repair_ranges;
        for (const struct repair_range *repair_range = repair_ranges->items;
             repair_range < repair_ranges->items + repair_ranges->count; repair_range++)
            if (repair_range->definition &&
                repair_range_has_identity(repair_range->definition, definition))
                publisher_add_columns(publisher, &repair_range->columns);
    }
}

/* One walk over the keys. */
struct pass {
    struct reconciler *reconciler;
    struct publisher publisher;
    struct publisher former; /* For the rows whose keys had other names, if `formerly` is set. */
    const struct definition *formerly;
    struct meter meter;
    uint64_t key_count, done;
};

static bool after_key(struct pass *pass, struct error *err)
{
    struct table_handle *handle = pass->reconciler->handle;
    if (++pass->key_count % TEND_KEYS == 0) {
        meter_show(&pass->meter, pass->done);
        if (!session_tend(handle->session, err))
            return false;
    }
    return !handle->session->writes || !table_handle_is_full(handle) ||
           reconcile_commit(pass->reconciler, false, err);
}

/* Rows with other keys or of another SCD type all go before the first new one comes: to a reader,
 * an old row's delete could otherwise seem to be a new row's. */
static bool clear_kind(struct reconciler *reconciler, const struct definition *kind,
                       struct error *err)
{
    const struct image *live = &reconciler->handle->live;
    struct pass pass = {reconciler,
                        .meter = meter_start(reconciler->handle->name, "deleting", "rows",
                                             image_count(live, COUNT_VERSIONS))};
    open_publisher(reconciler, &pass.publisher, kind);
    struct image_walk *walk = image_walk_open(live, NO_SLICE);
    bool cleared = true;
    for (struct whole_key *key; cleared && (key = image_walk_next(walk));) {
        if (!repair_range_has_identity(key->repair_range->definition, kind))
            continue;
        cleared =
            reconcile_clear_key(reconciler, &pass.publisher, key, err) && after_key(&pass, err);
        pass.done += reconciler->before.rows.count;
    }
    struct error unread;
    cleared = image_walk_close(walk, cleared ? err : &unread) && cleared;
    publisher_close(&pass.publisher);
    return cleared &&
           (!reconciler->handle->session->writes || reconcile_commit(reconciler, true, err));
}

static bool clear_other_kinds(struct reconciler *reconciler, struct error *err)
{
    const struct image *live = &reconciler->handle->live;
    LIST(const struct definition *) kinds = {0};
    LIST_PUSH(kinds, reconciler->definition);
    bool cleared = true;
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct repair_ranges *repair_ranges = &live->shards[i].repair_ranges;
        for (const struct repair_range *repair_range = repair_ranges->items;
             cleared && repair_range < repair_ranges->items + repair_ranges->count;
             repair_range++) {
            bool known = !repair_range->definition ||
                         repair_range->definition->route.key_count == 0 ||
                         reconcile_renames_keys(reconciler, repair_range->definition);
            for (size_t j = 0; !known && j < kinds.count; j++)
                known = repair_range_has_identity(repair_range->definition, kinds.items[j]);
            if (known)
                continue;
            LIST_PUSH(kinds, repair_range->definition);
            cleared = clear_kind(reconciler, repair_range->definition, err);
        }
    }
    free(kinds.items);
    return cleared;
}

/* Returns NULL unless the live key's columns are being renamed. */
static struct publisher *find_former(struct pass *pass, const struct whole_key *live)
{
    const struct definition *stored = live ? live->repair_range->definition : NULL;
    if (stored && pass->formerly && repair_range_has_identity(stored, pass->formerly))
        return &pass->former;
    if (!stored || !reconcile_renames_keys(pass->reconciler, stored))
        return NULL;
    if (pass->formerly)
        publisher_close(&pass->former);
    pass->formerly = stored;
    open_publisher(pass->reconciler, &pass->former, stored);
    return &pass->former;
}

static bool merge(struct pass *pass, struct image_walk *incarnations, struct image_walk *targets,
                  struct error *err)
{
    struct reconciler *reconciler = pass->reconciler;
    struct whole_key *live = image_walk_next(incarnations);
    struct whole_key *target = targets ? image_walk_next(targets) : NULL;
    while ((live || target) && !image_walk_failed(incarnations) &&
           !(targets && image_walk_failed(targets))) {
        int order = !live ? 1 : !target ? -1 : slice_compare(live->key, target->key);
        if (!reconcile_key(reconciler, &pass->publisher,
                           order <= 0 ? find_former(pass, live) : NULL, order <= 0 ? live : NULL,
                           order >= 0 ? target : NULL, err))
            return false;
        buffer_set(&reconciler->cursor, order <= 0 ? live->key : target->key);
        pass->done += MAX(reconciler->before.rows.count, reconciler->after.rows.count);
        if (!after_key(pass, err))
            return false;
        if (order <= 0)
            live = image_walk_next(incarnations);
        if (order >= 0)
            target = image_walk_next(targets);
    }
    return true;
}

static bool reconcile_keys(struct reconciler *reconciler, struct error *err)
{
    const struct image *live = &reconciler->handle->live;
    uint64_t total = MAX(image_count(live, COUNT_VERSIONS),
                         reconciler->target ? image_count(reconciler->target, COUNT_VERSIONS) : 0);
    struct pass pass = {reconciler,
                        .meter = meter_start(reconciler->handle->name, "comparing", "rows", total)};
    open_publisher(reconciler, &pass.publisher, reconciler->definition);
    struct image_walk *incarnations = image_walk_open(live, buffer_slice(&reconciler->cursor));
    struct image_walk *targets =
        reconciler->target ? image_walk_open(reconciler->target, NO_SLICE) : NULL;
    bool merged = merge(&pass, incarnations, targets, err);
    struct error unread;
    merged = image_walk_close(incarnations, merged ? err : &unread) && merged;
    merged = (!targets || image_walk_close(targets, merged ? err : &unread)) && merged;
    publisher_close(&pass.publisher);
    if (pass.formerly)
        publisher_close(&pass.former);
    buffer_set(&reconciler->cursor, ALL_KEYS);
    return merged;
}

/* Takes over what an unfinished repair has decided, and its ranges. */
static void inherit(struct reconciler *reconciler)
{
    const struct table_handle *handle = reconciler->handle;
    const struct intent *earlier = image_intent(&handle->live);
    struct intent *intent = &reconciler->intent;
    bool resumes = reconcile_resumes(reconciler);
    intent->adopts = earlier ? earlier->adopts : reconciler->target && !handle->live.definition;
    intent->silent = earlier ? earlier->silent : intent->adopts && handle->feed_has_records;
    if (earlier && earlier->fingerprint == intent->fingerprint)
        intent->done = earlier->done;
    intent->range_count = (earlier ? earlier->range_count : 0) + !resumes;
    intent->bounds = arena_zeroed(&reconciler->arena, intent->range_count, sizeof *intent->bounds);
    for (size_t i = 0; earlier && i < earlier->range_count; i++)
        intent->bounds[i] = earlier->bounds[i];
    buffer_set(&reconciler->cursor, intent->bounds[intent->range_count - 1]);
}

bool reconcile_run(struct reconciler *reconciler, struct error *err)
{
    bool writes = reconciler->handle->session->writes;
    if (writes && !table_handle_prepare(reconciler->handle, reconciler->definition, err))
        return false;
    inherit(reconciler);
    bool done = make_frames(reconciler, err) && (!writes || reconcile_begin(reconciler, err)) &&
                clear_other_kinds(reconciler, err) && reconcile_keys(reconciler, err) &&
                (!writes || reconcile_finish(reconciler, err));
    meter_stop();
    return done;
}

void reconcile_free(struct reconciler *reconciler)
{
    for (int32_t i = 0; reconciler->frames && i < reconciler->definition->shard_count; i++)
        frame_free(&reconciler->frames[i]);
    reshape_free(&reconciler->reshape);
    buffer_free(&reconciler->cursor);
    buffer_free(&reconciler->head);
    buffer_free(&reconciler->scratch);
    whole_key_free(&reconciler->work);
    free(reconciler->before.rows.items);
    free(reconciler->after.rows.items);
    arena_free(&reconciler->arena);
}
