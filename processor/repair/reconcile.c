#include "processor/repair/reconcile.h"

#include <stdlib.h>

#include "processor/plan/renaming.h"
#include "processor/repair/meter.h"

#define TEND_KEYS 4096

bool graft_resumes(const struct graft *graft)
{
    const struct intent *earlier = image_intent(&graft->holding->live);
    return earlier && !graft->target && earlier->fingerprint == graft->intent.fingerprint;
}

bool graft_renames_keys(const struct graft *graft, const struct definition *stored)
{
    const struct table *table = graft->holding->table;
    if (table->renames.count == 0 || zone_has_keys(stored, graft->definition))
        return false;
    struct arena arena = {0};
    struct definition renamed = *stored;
    renamed.route = renaming_route(table, &stored->route, &arena);
    bool same = zone_has_identity(&renamed, graft->definition);
    arena_free(&arena);
    return same;
}

static bool make_frames(struct graft *graft, struct error *err)
{
    const struct image *source = graft->target ? graft->target : &graft->holding->live;
    graft->frames =
        arena_zeroed(&graft->arena, (size_t)graft->definition->shard_count, sizeof *graft->frames);
    for (int32_t i = 0; i < graft->definition->shard_count; i++)
        if (!frame_make(&graft->frames[i], graft->holding->table, graft->definition, source, i,
                        &graft->reshape, err))
            return false;
    return true;
}

static void open_publisher(struct graft *graft, struct publisher *publisher,
                           const struct definition *definition)
{
    struct holding *holding = graft->holding;
    const struct image *live = &holding->live;
    bool own = definition == graft->definition;
    bool sends = holding->site->writes && !graft->intent.silent;
    struct shard_setup setup = {
        .table = holding->table,
        .definition = definition,
        .registry = holding->site->options->registry,
        .output = {.feed = sends ? holding_send_feed : NULL, .context = holding},
        .feed_topics = holding->feed_topics,
    };
    bool restamped = own && graft->target && image_count(graft->target, COUNT_VERSIONS);
    publisher_open(publisher, &setup, restamped ? graft->target : live, graft->witness);
    for (int32_t i = 0; own && i < definition->shard_count; i++)
        publisher_add_columns(publisher, &graft->frames[i].columns);
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct zones *zones = &live->shards[i].zones;
        for (const struct zone *zone = zones->items; zone < zones->items + zones->count; zone++)
            if (zone->definition && zone_has_identity(zone->definition, definition))
                publisher_add_columns(publisher, &zone->columns);
    }
}

/* One walk over the keys. */
struct pass {
    struct graft *graft;
    struct publisher publisher;
    struct publisher former; /* For the rows whose keys had other names, if `formerly` is set. */
    const struct definition *formerly;
    struct meter meter;
    uint64_t key_count, done;
};

static bool after_key(struct pass *pass, struct error *err)
{
    struct holding *holding = pass->graft->holding;
    if (++pass->key_count % TEND_KEYS == 0) {
        meter_show(&pass->meter, pass->done);
        if (!site_tend(holding->site, err))
            return false;
    }
    return !holding->site->writes || !holding_is_full(holding) ||
           graft_commit(pass->graft, false, err);
}

/* Rows with other keys or of another SCD type all go before the first new one comes: to a reader,
 * an old row's delete could otherwise seem to be a new row's. */
static bool clear_kind(struct graft *graft, const struct definition *kind, struct error *err)
{
    const struct image *live = &graft->holding->live;
    struct pass pass = {graft, .meter = meter_start(graft->holding->name, "deleting", "rows",
                                                    image_count(live, COUNT_VERSIONS))};
    open_publisher(graft, &pass.publisher, kind);
    struct image_walk *walk = image_walk_open(live, NO_SLICE);
    bool cleared = true;
    for (struct whole_key *key; cleared && (key = image_walk_next(walk));) {
        if (!zone_has_identity(key->zone->definition, kind))
            continue;
        cleared = graft_clear_key(graft, &pass.publisher, key, err) && after_key(&pass, err);
        pass.done += graft->before.rows.count;
    }
    struct error unread;
    cleared = image_walk_close(walk, cleared ? err : &unread) && cleared;
    publisher_close(&pass.publisher);
    return cleared && (!graft->holding->site->writes || graft_commit(graft, true, err));
}

static bool clear_other_kinds(struct graft *graft, struct error *err)
{
    const struct image *live = &graft->holding->live;
    LIST(const struct definition *) kinds = {0};
    LIST_PUSH(kinds, graft->definition);
    bool cleared = true;
    for (int32_t i = 0; i < live->shard_count; i++) {
        const struct zones *zones = &live->shards[i].zones;
        for (const struct zone *zone = zones->items; cleared && zone < zones->items + zones->count;
             zone++) {
            bool known = !zone->definition || zone->definition->route.key_count == 0 ||
                         graft_renames_keys(graft, zone->definition);
            for (size_t j = 0; !known && j < kinds.count; j++)
                known = zone_has_identity(zone->definition, kinds.items[j]);
            if (known)
                continue;
            LIST_PUSH(kinds, zone->definition);
            cleared = clear_kind(graft, zone->definition, err);
        }
    }
    free(kinds.items);
    return cleared;
}

/* Returns NULL unless the live key's columns are being renamed. */
static struct publisher *find_former(struct pass *pass, const struct whole_key *live)
{
    const struct definition *stored = live ? live->zone->definition : NULL;
    if (stored && pass->formerly && zone_has_identity(stored, pass->formerly))
        return &pass->former;
    if (!stored || !graft_renames_keys(pass->graft, stored))
        return NULL;
    if (pass->formerly)
        publisher_close(&pass->former);
    pass->formerly = stored;
    open_publisher(pass->graft, &pass->former, stored);
    return &pass->former;
}

static bool merge(struct pass *pass, struct image_walk *lives, struct image_walk *targets,
                  struct error *err)
{
    struct graft *graft = pass->graft;
    struct whole_key *live = image_walk_next(lives);
    struct whole_key *target = targets ? image_walk_next(targets) : NULL;
    while ((live || target) && !image_walk_failed(lives) &&
           !(targets && image_walk_failed(targets))) {
        int order = !live ? 1 : !target ? -1 : slice_compare(live->key, target->key);
        if (!graft_key(graft, &pass->publisher, order <= 0 ? find_former(pass, live) : NULL,
                       order <= 0 ? live : NULL, order >= 0 ? target : NULL, err))
            return false;
        buffer_set(&graft->cursor, order <= 0 ? live->key : target->key);
        pass->done += MAX(graft->before.rows.count, graft->after.rows.count);
        if (!after_key(pass, err))
            return false;
        if (order <= 0)
            live = image_walk_next(lives);
        if (order >= 0)
            target = image_walk_next(targets);
    }
    return true;
}

static bool graft_keys(struct graft *graft, struct error *err)
{
    const struct image *live = &graft->holding->live;
    uint64_t total = MAX(image_count(live, COUNT_VERSIONS),
                         graft->target ? image_count(graft->target, COUNT_VERSIONS) : 0);
    struct pass pass = {graft,
                        .meter = meter_start(graft->holding->name, "comparing", "rows", total)};
    open_publisher(graft, &pass.publisher, graft->definition);
    struct image_walk *lives = image_walk_open(live, buffer_slice(&graft->cursor));
    struct image_walk *targets = graft->target ? image_walk_open(graft->target, NO_SLICE) : NULL;
    bool merged = merge(&pass, lives, targets, err);
    struct error unread;
    merged = image_walk_close(lives, merged ? err : &unread) && merged;
    merged = (!targets || image_walk_close(targets, merged ? err : &unread)) && merged;
    publisher_close(&pass.publisher);
    if (pass.formerly)
        publisher_close(&pass.former);
    buffer_set(&graft->cursor, ALL_KEYS);
    return merged;
}

/* Takes over what an unfinished repair has decided, and its zones. */
static void inherit(struct graft *graft)
{
    const struct holding *holding = graft->holding;
    const struct intent *earlier = image_intent(&holding->live);
    struct intent *intent = &graft->intent;
    bool resumes = graft_resumes(graft);
    intent->adopts = earlier ? earlier->adopts : graft->target && !holding->live.definition;
    intent->silent = earlier ? earlier->silent : intent->adopts && holding->feed_has_records;
    if (earlier && earlier->fingerprint == intent->fingerprint)
        intent->done = earlier->done;
    intent->zone_count = (earlier ? earlier->zone_count : 0) + !resumes;
    intent->bounds = arena_zeroed(&graft->arena, intent->zone_count, sizeof *intent->bounds);
    for (size_t i = 0; earlier && i < earlier->zone_count; i++)
        intent->bounds[i] = earlier->bounds[i];
    buffer_set(&graft->cursor, intent->bounds[intent->zone_count - 1]);
}

bool graft_run(struct graft *graft, struct error *err)
{
    bool writes = graft->holding->site->writes;
    if (writes && !holding_prepare(graft->holding, graft->definition, err))
        return false;
    inherit(graft);
    bool done = make_frames(graft, err) && (!writes || graft_begin(graft, err)) &&
                clear_other_kinds(graft, err) && graft_keys(graft, err) &&
                (!writes || graft_finish(graft, err));
    meter_stop();
    return done;
}

void graft_free(struct graft *graft)
{
    for (int32_t i = 0; graft->frames && i < graft->definition->shard_count; i++)
        frame_free(&graft->frames[i]);
    reshape_free(&graft->reshape);
    buffer_free(&graft->cursor);
    buffer_free(&graft->head);
    buffer_free(&graft->scratch);
    whole_key_free(&graft->work);
    free(graft->before.rows.items);
    free(graft->after.rows.items);
    arena_free(&graft->arena);
}
