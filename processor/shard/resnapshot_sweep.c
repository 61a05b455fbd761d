/* resnapshot_sweep.c: counts, and closes, the live keys that a complete snapshot lacks. */
#include <assert.h>
#include <inttypes.h>

#include "base/log.h"
#include "processor/fold/rank.h"
#include "processor/shard/shard_internal.h"
#include "schemas/types/instant.h"

#define NANOS_PER_MS 1000000

/* When a snapshot began, as far as its marks tell. */
struct sweep_span {
    int64_t began_ms;
    int64_t rows_from_ms; /* Snapshot rows from this time on may be its own. */
};

/* Older connectors mark no first row, and none does in a table of one row. Then the position tells
 * the snapshot's rows from others; without one, all rows since the last snapshot must count. */
static struct sweep_span span_of(const struct snapshot_source *source)
{
    const struct resnapshot *snapshot = source->ended.items;
    if (snapshot->first.time_ms > source->floor_ms || !snapshot->ends_with_row)
        return (struct sweep_span){snapshot->first.time_ms, snapshot->first.time_ms};
    return (struct sweep_span){snapshot->last.time_ms, snapshot->last.position_hash
                                                           ? snapshot->last.time_ms
                                                           : source->floor_ms + 1};
}

/* What the user calls the snapshot. It is the same in every shard, and in a replay. */
static const char *name_of(struct shard *shard, const struct snapshot_source *source)
{
    shard->name.size = 0;
    pack_varint(&shard->name, source->flow);
    pack_varint(&shard->name, source->table);
    pack_signed(&shard->name, span_of(source).rows_from_ms);
    uint32_t hash = (uint32_t)hash_bytes(buffer_slice(&shard->name));
    shard->name.size = 0;
    buffer_format(&shard->name, "%08" PRIx32, hash);
    return buffer_text(&shard->name);
}

static enum missing_keys choice_for(struct shard *shard, const struct snapshot_source *source)
{
    const struct table *table = shard->setup.table;
    enum missing_keys chosen =
        control_missing_keys(shard->setup.control, table->name, name_of(shard, source));
    return table->deletes == DELETES_IGNORE ? MISSING_KEYS_KEEP
           : chosen != MISSING_KEYS_STOP    ? chosen
                                            : table->missing_keys;
}

/* The first ended snapshot that all readers of the flow have reported on; or else their count. */
static size_t find_complete(const struct definition *definition,
                            const struct snapshot_source *source)
{
    uint64_t readers = 0;
    for (int32_t i = 0; definition->shard_count > 1 && i < definition->shard_count; i++)
        readers += definition->source_partitions[i].flow == source->flow;
    size_t at = 0;
    while (at < source->ended.count && source->ended.items[at].reports < MAX(readers, 1))
        at++;
    return at;
}

static bool refuse(struct shard *shard, const struct snapshot_source *source, struct error *err)
{
    const char *table = shard->setup.table->name;
    const char *name = name_of(shard, source);
    uint64_t missing = source->ended.items->missing;
    error_set(err, ERROR_TABLE, "snapshot_lacks_keys",
              "table \"%s\" stopped: snapshot %s of flow \"%s\" is complete, and lacks %" PRIu64
              " live key%s%s",
              table, name, shard->setup.table->flows[source->flow].name, missing,
              missing == 1 ? "" : "s",
              shard->setup.definition->key_shard_count > 1 ? " of this shard" : "");
    error_detail(err, "Either those rows were deleted while the connector was not reading the log, "
                      "or the snapshot was filtered.");
    return error_hint(
        err,
        "If the snapshot is the whole table, delete them with\n"
        "`tideline missing-keys close %s %s --execute`.\n"
        "If it was filtered, go on with\n"
        "`tideline missing-keys keep %s %s --execute`.\n"
        "To decide in advance, set TBLPROPERTIES ('missing_keys' = 'close') or 'keep'.",
        table, name, table, name);
}

/* A delete without a position, which follows all that its key has. */
static struct change closing_of(struct shard *shard, struct origin origin, int64_t time_ms)
{
    struct change change = {CHANGE_DELETE, .time_ns = time_ms * NANOS_PER_MS, .origin = origin,
                            .enveloped = true, .by_log = true};
    shard->key.size = 0;
    value_encode_instant(&shard->key, instant_from_nanos(change.time_ns));
    change.stamp.sort = arena_copy(&shard->arena, buffer_slice(&shard->key));
    return change;
}

static bool admit_closing(struct shard *shard, const struct snapshot_source *source,
                          struct error *err)
{
    struct change change =
        closing_of(shard, (struct origin){.flow = source->flow}, span_of(source).began_ms);
    if (shard_admit_stamp(shard, &change, err))
        return true;
    const char *table = shard->setup.table->name;
    err->class = ERROR_TABLE;
    error_locate(err, "table \"%s\" cannot close the keys that a snapshot lacks", table);
    return error_hint(err,
                      "They would end at the snapshot's time, which does not fit the table's "
                      "stamps. Go on with\n`tideline missing-keys keep %s %s --execute`.",
                      table, name_of(shard, source));
}

/* A rollback to an earlier stamp has taken the snapshot's rows away, so all keys would seem
 * missing.
 */
static bool is_rolled_back(const struct shard *shard, const struct resnapshot *snapshot)
{
    struct truncates place = {0};
    bool barred =
        shard->horizons.count && truncates_add(&place, buffer_slice(&snapshot->place)) &&
        horizons_bar(&shard->horizons, HORIZON_CUTOFF,
                     &(struct change){.stamp = place.items->stamp, .origin = place.items->origin});
    truncates_free(&place);
    return barred;
}

static void begin_sweep(struct shard *shard, size_t index, bool closes)
{
    struct resnapshots *all = &shard->resnapshots;
    assert(all->sweep.cursor.size == 0);
    all->sweep.active = shard->dirty = true;
    all->sweep.closes = closes;
    all->sweep.source = index;
    all->sweep.last_ms = all->sources.items[index].ended.items->last.time_ms;
    all->sweep.commit = shard->progress.commit + 1;
    all->sweep.missing = 0;
}

bool resnapshots_advance(struct shard *shard, struct error *err)
{
    struct resnapshots *all = &shard->resnapshots;
    for (size_t i = 0; all->ended_count && !all->sweep.active && i < all->sources.count;) {
        struct snapshot_source *source = &all->sources.items[i];
        const struct resnapshot *snapshot = source->ended.items;
        size_t complete = find_complete(shard->setup.definition, source);
        if (complete == source->ended.count) {
            i++;
            continue;
        }
        enum missing_keys choice = choice_for(shard, source);
        /* Reports come in order, so one that a later snapshot has overtaken will get no more. */
        bool overtaken = complete > 0;
        bool has_older_rows = source->earliest_ms < span_of(source).rows_from_ms;
        if (choice == MISSING_KEYS_KEEP || overtaken || !has_older_rows ||
            is_rolled_back(shard, snapshot)) {
            resnapshots_settle(all, source);
            shard->dirty = true;
        } else if (snapshot->missing == 0) {
            begin_sweep(shard, i, false);
        } else if (choice == MISSING_KEYS_STOP) {
            return refuse(shard, source, err);
        } else if (admit_closing(shard, source, err)) {
            begin_sweep(shard, i, true);
        } else {
            return false;
        }
    }
    return true;
}

/* `place` holds one truncate, which stands just before the snapshot's rows. */
static bool precedes(const struct entry *entry, const struct truncates *place)
{
    const struct truncate *snapshot = place->items;
    if (entry->origin.flow != snapshot->origin.flow)
        return false;
    struct position position = rank_position(entry_log(entry));
    bool earlier = entry->time_ms ? entry->time_ms < snapshot->time_ms
                                  : value_kind_of(entry->stamp.sort) != VALUE_INSTANT ||
                                        stamp_compare(entry->stamp, snapshot->stamp) < 0;
    if (position.count == 0 || snapshot->position.count == 0)
        return earlier;
    /* A snapshot names no server. A change or a reading that was made after it may be from the next
     * one, and one that is several binlog files ahead of it from the last. */
    if ((entry->server || snapshot->in_binlog) &&
        (entry->time_ms > snapshot->time_ms || position.parts[0] > snapshot->position.parts[0] + 1))
        return earlier;
    /* A snapshot's clock runs on after its position is taken, and the order in which the two
     * arrived is not known. So that order must not confirm an earlier time. */
    struct entry arrived_later = *entry;
    arrived_later.truncates_seen = place->count;
    /* A transaction that was open during the snapshot has a lower LSN, and yet is not in it. */
    return position_compare(&position, &snapshot->position) != 0 &&
           (earlier || !(entry->flags & ENTRY_PARTIAL_POSITION)) &&
           truncate_follows(place, 0, &arrived_later);
}

/* For each of the shard's table numbers, whether its rows are the snapshot's to judge. Rows of no
 * table, as an earlier release stored them, are so unless the flow brings another table too. */
static const bool *find_own_tables(struct shard *shard, const struct snapshot_source *source)
{
    const struct source_tables *tables = &shard->sources.tables;
    size_t count = tables->numbered.count;
    bool *own = arena_zeroed(&shard->arena, count + 1, sizeof *own);
    uint32_t found = 0;
    for (uint32_t i = 1; i <= count; i++)
        if (hash_bytes(source_name_make(tables->numbered.items[i - 1].parts, &shard->arena)) ==
            source->table)
            found = i;
    own[0] = true;
    for (uint32_t i = 1; i <= count; i++) {
        /* Where the pipeline says that its tables are one, a twin is a connector that was renamed.
         */
        own[i] = i == found || (found && !shard->fold.sources &&
                                source_tables_kinship(tables, found, i) == KIN_TWIN);
        own[0] &= own[i] || !(tables->numbered.items[i - 1].flows >> source->flow & 1);
    }
    return own;
}

static bool is_missing(const struct shard *shard, const bool *own, struct sweep_span span,
                       const struct truncates *place)
{
    const struct fold *fold = &shard->fold;
    const struct entries *held = &fold->held;
    if (held->count == 0 || !entry_is_live(&held->items[held->count - 1]) ||
        fold->summary.snapshot_ms >= span.rows_from_ms)
        return false;
    uint32_t table = held->items[held->count - 1].source;
    if (table > shard->sources.tables.numbered.count || !own[table])
        return false;
    for (size_t i = 0; i < held->count; i++)
        if (held->items[i].origin.flow == place->items->origin.flow &&
            entry_is_live(&held->items[i]) && !precedes(&held->items[i], place))
            return false;
    return precedes(&held->items[held->count - 1], place);
}

static void close_key(struct shard *shard, struct slice key, const struct truncate *snapshot)
{
    const struct entry *last = &shard->fold.held.items[shard->fold.held.count - 1];
    struct change change =
        closing_of(shard, snapshot->origin, MAX(snapshot->time_ms, last->time_ms));
    change.key = key;
    change.source = last->source;
    change.lane = -1;
    fold_change(&shard->fold, &change);
}

static void end_sweep(struct shard *shard, struct snapshot_source *source)
{
    struct resnapshots *all = &shard->resnapshots;
    all->sweep.active = false;
    source->dirty = true;
    source->ended.items->missing = all->sweep.missing;
    if (all->sweep.closes && shard->setup.output.feed)
        log_table_warning(shard->setup.table->name,
                          "table \"%s\": closed the %" PRIu64 " key%s that snapshot %s lacks",
                          shard->setup.table->name, all->sweep.missing,
                          all->sweep.missing == 1 ? "" : "s", name_of(shard, source));
    if (all->sweep.closes || all->sweep.missing == 0)
        resnapshots_settle(all, source);
}

bool resnapshots_sweep(struct shard *shard, size_t key_count, struct error *err)
{
    struct resnapshots *all = &shard->resnapshots;
    struct snapshot_source *source = &all->sources.items[all->sweep.source];
    assert(all->sweep.active && source->ended.items->last.time_ms == all->sweep.last_ms);
    struct slice *keys;
    struct key_slot **slots;
    struct truncates place = {0};
    if (!shard_fetch_stored(shard, &all->sweep.cursor, &keys, &slots, &key_count, err))
        return false;
    if (!truncates_add(&place, buffer_slice(&source->ended.items->place))) {
        truncates_free(&place);
        return error_damaged(err, "snapshot note");
    }
    struct sweep_span span = span_of(source);
    const bool *own = find_own_tables(shard, source);
    place.items->time_ms = span.began_ms;
    place.items->stamp = closing_of(shard, place.items->origin, span.began_ms).stamp;
    for (size_t i = 0; i < key_count; i++) {
        shard_load_key(shard, slots[i]);
        bool missing = is_missing(shard, own, span, &place);
        all->sweep.missing += missing;
        if (missing && all->sweep.closes)
            close_key(shard, keys[i], place.items);
        if (shard->fold.differences.count || shard->fold.wrote_entries)
            shard_save_key(shard, keys[i]);
    }
    truncates_free(&place);
    if (all->sweep.cursor.size == 0)
        end_sweep(shard, source);
    return true;
}
