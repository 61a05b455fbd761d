/* rebuild_start.c: what a rebuild begins with: its definition, and a checkpoint's state. */
#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/bind/bind.h"
#include "processor/plan/decide.h"
#include "processor/plan/renaming.h"
#include "processor/repair/rebuild.h"
#include "processor/repair/reshape.h"
#include "state/notes.h"

/* On files a path may be edited, so where none matches, a flow's place in the file tells. */
static uint32_t find_flow(const struct table *table, uint32_t flow, const struct definition *stored)
{
    const struct source *source = table->flows[flow].source;
    if (flow < stored->flow_count && strcmp(stored->flows[flow].source, source->location) == 0)
        return flow;
    for (uint32_t i = 0; i < stored->flow_count; i++)
        if (strcmp(stored->flows[i].source, source->location) == 0)
            return i;
    return source->kind == SOURCE_PATH && table->flow_count == stored->flow_count ? flow : NO_FLOW;
}

static bool keeps_flows(const struct table *table, const struct definition *stored)
{
    bool kept = table->flow_count >= stored->flow_count;
    for (uint32_t i = 0; kept && i < stored->flow_count; i++)
        kept = find_flow(table, i, stored) == i;
    return kept;
}

/* What a prune, a rollback or an erasure left out is known by its keys, stamps and offsets. */
static bool check_memory(const struct rebuild *rebuild, struct error *err)
{
    const struct table_handle *handle = rebuild->handle;
    const struct impact *impact = &rebuild->impact;
    bool bounded = rebuild->reads ? handle->live.horizons.count : handle->live.horizons.floor.size;
    bool erased = image_count(&handle->live, COUNT_ERASED);
    const char *changed = (bounded || erased) && impact->keys ? "KEYS"
                          : (bounded || (erased && !rebuild->reads)) && impact->sequence
                              ? "SEQUENCE BY"
                          : bounded && impact->scd_type                           ? "SCD type"
                          : bounded && !keeps_flows(handle->table, rebuild->live) ? "sources"
                                                                                  : NULL;
    if (!changed)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused", "table \"%s\" cannot change its %s", handle->name,
              changed);
    error_detail(err, "It has been %s, and what was removed could then come back.",
                 bounded ? "pruned, or rolled back to a stamp" : "asked to erase a key");
    return error_hint(err, "Build the new table under another name.");
}

static bool check_seed(const struct rebuild *rebuild, struct error *err)
{
    const struct table *table = rebuild->handle->table;
    const struct definition *saved = rebuild->seed.definition;
    if (!saved) {
        error_set(err, ERROR_USAGE, "table_unknown", "the checkpoint has no table \"%s\"",
                  table->name);
        return error_hint(err,
                          "`tideline checkpoint list` shows its tables. Choose one with --table.");
    }
    struct impact impact = impact_of(saved->meaning, table);
    if (impact.scd_type || impact.keys || impact.sequence || impact.flows ||
        impact.surrogate_lost || !keeps_flows(table, saved) ||
        (impact.deletes && table->scd_type != 2)) {
        error_set(err, ERROR_USAGE, "repair_refused",
                  "the checkpoint has table \"%s\" under a definition that this one cannot follow",
                  table->name);
        error_detail(err, "It was:\n%s", saved->meaning);
        return error_hint(err, "Put that definition back, or use `replay --from source`.");
    }
    if (impact.rules || impact.widened || impact.declared || impact.deletes_lost)
        log_warning("table \"%s\": %s. That applies only to what is read after the checkpoint.",
                    table->name,
                    impact.rules ? "a rule that reads the source's records has changed"
                                 : "what it stores of a record has changed");
    return true;
}

static bool is_stopped_by(const struct table_handle *handle, const char *code)
{
    bool stopped = false;
    for (int32_t i = 0; i < handle->live.shard_count; i++) {
        const struct error *stop = handle->live.shards[i].progress.stop;
        stopped |= stop && error_is(stop, code);
    }
    return stopped;
}

/* A table that begins again because its source's key has changed takes the new key from the new
 * first records. Erasures and horizons are kept by key, and so need the old one. */
static bool forgets_keys(const struct rebuild *rebuild)
{
    const struct table_handle *handle = rebuild->handle;
    return !rebuild->reads && !rebuild->checkpoint && handle->live.horizons.count == 0 &&
           image_count(&handle->live, COUNT_ERASED) == 0 &&
           (is_stopped_by(handle, "key_changed") || is_stopped_by(handle, "mixed_key") ||
            is_stopped_by(handle, "old_image_missing"));
}

/* Keys stay in their shards for as long as they are the same keys. */
static void keep_decisions(const struct rebuild *rebuild, struct definition *draft,
                           const struct definition *stored)
{
    const struct table *table = rebuild->handle->table;
    struct impact impact = impact_of(stored->meaning, table);
    if (!impact.keys && (table->key_count || !impact.sources) && !forgets_keys(rebuild))
        draft->route = renaming_route(table, &stored->route, &draft->arena);
    if (impact.declared)
        draft->route.kinds = NO_SLICE;
    for (uint32_t i = 0; i < table->flow_count; i++) {
        uint32_t old = find_flow(table, i, stored);
        const char *asked = bind_format_option(table->flows[i].source);
        const struct format *used = old == NO_FLOW ? NULL : format_named(stored->flows[old].format);
        if (used && !impact.sequence && (!asked || strcmp(asked, used->option) == 0)) {
            draft->flows[i].format = stored->flows[old].format;
            draft->flows[i].log_order = stored->flows[old].log_order;
        }
    }
}

bool rebuild_define(struct rebuild *rebuild, struct error *err)
{
    struct table_handle *handle = rebuild->handle;
    const struct table *table = handle->table;
    /* An unfinished repair may have announced its definition already. */
    const struct definition *live =
        handle->live.definition ? handle->live.definition : handle->agreed;
    if (rebuild->checkpoint &&
        (!image_load(&rebuild->seed, rebuild->checkpoint->store, handle->name, err) ||
         !check_seed(rebuild, err)))
        return false;
    const struct definition *start = rebuild->checkpoint ? rebuild->seed.definition : live;
    live = live ? live : start;
    assert(live && start);
    rebuild->live = live;
    rebuild->impact = impact_of(live->meaning, table);
    if (!check_memory(rebuild, err))
        return false;
    rebuild->live_flows =
        arena_zeroed(&rebuild->arena, table->flow_count, sizeof *rebuild->live_flows);
    for (uint32_t i = 0; i < table->flow_count; i++)
        rebuild->live_flows[i] = find_flow(table, i, live);

    struct definition *draft = definition_draft(table);
    keep_decisions(rebuild, draft, start);
    draft->renames = renaming_history(table, &live->renames, &draft->arena);
    draft->excepted = start->excepted;
    draft->excepted_count = start->excepted_count;
    if (handle->agreed) {
        draft->feeds = handle->agreed->feeds;
        draft->feed_count = handle->agreed->feed_count;
    }
    rebuild->repartitions = is_stopped_by(handle, "key_changed") ||
                            is_stopped_by(handle, "key_schema_changed") ||
                            is_stopped_by(handle, "key_in_wrong_partition") ||
                            rebuild->impact.declared || rebuild->impact.sources ||
                            (live->route.key_count && !live->route.direct && !rebuild->impact.keys);
    rebuild->shard_count = 1;
    rebuild->shards = arena_zeroed(&rebuild->arena, 1, sizeof *rebuild->shards);
    bool defined = !handle->session->broker || rebuild_source_partition(rebuild, draft, err);
    draft->route.direct &= !rebuild->repartitions;
    rebuild->definition = definition_copy(draft);
    definition_free(draft);
    return defined;
}

struct seeding {
    struct rebuild *rebuild;
    struct shard_state *state;
    enum note_kind kind;
    struct buffer name, value;
};

static bool settle(struct rebuild *rebuild, struct error *err)
{
    struct buffer note = {0};
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        progress_pack(&note, i < rebuild->seed.shard_count ? &rebuild->seed.shards[i].progress
                                                           : &(struct progress){0});
        shard_state_put_note(rebuild->shards[i].state, NOTE_PROGRESS, buffer_slice(&note));
        shard_state_log(rebuild->shards[i].state, NOTE_PROGRESS, NULL, NULL);
        note.size = 0;
    }
    buffer_free(&note);
    return session_tend(rebuild->handle->session, err) &&
           shard_cache_checkpoint(rebuild->cache, false, err);
}

static bool copy_note(void *context, struct slice rest, struct slice value, struct error *err)
{
    struct seeding *seeding = context;
    seeding->name.size = 0;
    buffer_append_byte(&seeding->name, seeding->kind);
    buffer_append(&seeding->name, rest);
    shard_state_put_note(seeding->state, buffer_slice(&seeding->name), value);
    return !shard_cache_trim(seeding->rebuild->cache) || settle(seeding->rebuild, err);
}

static void put_numbered(struct seeding *seeding, enum note_kind kind, size_t number,
                         struct slice value)
{
    shard_state_put_note(seeding->state, note_numbered(&seeding->name, kind, number), value);
}

static bool seed_notes(struct seeding *seeding, const struct shard_meta *frame, uint32_t space,
                       struct error *err)
{
    static const enum note_kind kinds[] = {
        NOTE_KEY_CHANGE,  NOTE_KEYS,      NOTE_FILE,   NOTE_ONCE,   NOTE_LOADS,
        NOTE_LOAD_INTENT, NOTE_SNAPSHOTS, NOTE_SOURCE, NOTE_SCHEMA, NOTE_DDL};
    for (size_t i = 0; i < frame->columns.count; i++) {
        seeding->value.size = 0;
        column_pack(&seeding->value, &frame->columns.items[i]);
        put_numbered(seeding, NOTE_COLUMN, i, buffer_slice(&seeding->value));
    }
    for (size_t i = 0; i < frame->packed_truncates.count; i++)
        put_numbered(seeding, NOTE_TRUNCATE, i, frame->packed_truncates.items[i]);
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        seeding->kind = kinds[i];
        if (!notes_visit(seeding->rebuild->seed.store, space, kinds[i], copy_note, seeding, err))
            return false;
    }
    return true;
}

static void seed_key(struct seeding *seeding, const struct whole_key *key)
{
    const struct entries *entries = &key->entries;
    struct shard_state *state = seeding->rebuild->shards[key->shard].state;
    bool versioned = seeding->rebuild->definition->scd_type == 2;
    struct key_slot *slot;
    shard_state_fetch(state, &key->key, 1, &slot);
    for (size_t i = 0; versioned && i < entries->count; i++) {
        seeding->value.size = 0;
        entry_pack(&seeding->value, &entries->items[i]);
        shard_state_put_entry(state, slot, entries->items[i].order, buffer_slice(&seeding->value));
    }
    size_t held = versioned ? MIN(entries->count, 1) : entries->count;
    head_pack(&seeding->value, &key->summary, held ? &entries->items[entries->count - held] : NULL,
              held, &seeding->name);
    if (seeding->value.size)
        shard_state_put_head(state, slot, buffer_slice(&seeding->value), versioned && held);
}

static bool seed_keys(struct seeding *seeding, struct reshape *reshape, struct shard_meta *frames,
                      struct error *err)
{
    struct rebuild *rebuild = seeding->rebuild;
    struct meter meter = meter_start(rebuild->handle->name, "reading the checkpoint", "keys", 0);
    struct image_walk *walk = image_walk_open(&rebuild->seed, NO_SLICE);
    bool seeded = true;
    uint64_t count = 0;
    for (struct whole_key *key; seeded && (key = image_walk_next(walk));) {
        reshape_key(reshape, &frames[key->shard], key);
        seed_key(seeding, key);
        if (++count % 4096 == 0)
            meter_show(&meter, count);
        seeded = !shard_cache_trim(rebuild->cache) || settle(rebuild, err);
    }
    struct error unread;
    return image_walk_close(walk, seeded ? err : &unread) && seeded;
}

static bool has_horizon(const struct horizons *horizons, const struct horizon *wanted)
{
    for (size_t i = 0; i < horizons->count; i++) {
        const struct horizon *known = &horizons->items[i];
        bool same = known->kind == wanted->kind && slice_equal(known->stamp, wanted->stamp) &&
                    known->reach_count == wanted->reach_count;
        for (size_t j = 0; same && j < known->reach_count; j++)
            same = known->reach[j].offset == wanted->reach[j].offset;
        if (same)
            return true;
    }
    return false;
}

/* A prune is for good. A rollback to a stamp is undone by one to an earlier checkpoint or to
 * nothing. */
static void seed_horizons(struct seeding *seeding)
{
    const struct rebuild *rebuild = seeding->rebuild;
    const struct horizons *saved = &rebuild->seed.horizons;
    const struct horizons *live = &rebuild->handle->live.horizons;
    for (size_t i = 0, number = 0; i < saved->count + live->count; i++) {
        const struct horizon *horizon =
            i < saved->count ? &saved->items[i] : &live->items[i - saved->count];
        bool newer = i >= saved->count;
        if (newer &&
            (has_horizon(saved, horizon) || (horizon->kind == HORIZON_CUTOFF && !rebuild->reads)))
            continue;
        seeding->value.size = 0;
        horizon_pack(&seeding->value, horizon);
        for (int32_t shard = 0; shard < rebuild->shard_count; shard++) {
            seeding->state = rebuild->shards[shard].state;
            put_numbered(seeding, NOTE_HORIZON, number, buffer_slice(&seeding->value));
        }
        number++;
    }
}

bool rebuild_seed(struct rebuild *rebuild, struct error *err)
{
    const struct image *seed = &rebuild->seed;
    struct seeding seeding = {.rebuild = rebuild};
    seed_horizons(&seeding);
    struct reshape reshape = {.cutoffs = rebuild->reads ? &rebuild->handle->live.horizons : NULL};
    reshape.refolds =
        seed->definition && strcmp(seed->definition->meaning, rebuild->definition->meaning) != 0;
    struct shard_meta *frames =
        arena_zeroed(&rebuild->arena, (size_t)seed->shard_count, sizeof *frames);
    int32_t count = MIN(seed->shard_count, rebuild->shard_count);
    bool seeded = true;
    for (int32_t i = 0; seeded && i < count; i++) {
        seeding.state = rebuild->shards[i].state;
        seeded = frame_make(&frames[i], rebuild->handle->table, rebuild->definition, seed, i,
                            &reshape, err) &&
                 seed_notes(&seeding, &frames[i], seed->shards[i].space, err);
    }
    seeded = seeded && seed_keys(&seeding, &reshape, frames, err) && settle(rebuild, err);
    for (int32_t i = 0; i < count; i++)
        frame_free(&frames[i]);
    reshape_free(&reshape);
    buffer_free(&seeding.name);
    buffer_free(&seeding.value);
    return seeded;
}
