#include "processor/repair/repair.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/hash.h"
#include "connectors/files/file_mark.h"
#include "processor/plan/conflict.h"
#include "processor/plan/renaming.h"
#include "processor/query/lookup.h"
#include "processor/repair/archive.h"
#include "processor/repair/rebuild.h"
#include "processor/repair/reconcile.h"
#include "state/notes.h"

static struct intent intent_of(const struct repair *repair, const struct holding *holding)
{
    struct buffer text = {0};
    table_meaning(holding->table, &text);
    buffer_append(&text, slice_of(repair->command));
    struct intent intent = {.done.command = repair->command,
                            .fingerprint = hash_bytes(buffer_slice(&text))};
    buffer_free(&text);
    return intent;
}

static bool run_graft(struct repair *repair, struct graft *graft, struct error *err)
{
    graft->witness = repair->witness;
    bool done = graft_run(graft, err);
    repair->counts = graft->intent.done.counts;
    graft_free(graft);
    return done;
}

static bool refuse_lost(const struct holding *holding, struct error *err)
{
    if (!holding->agreed) {
        error_set(err, ERROR_FATAL, "state_missing", "nothing is stored for table \"%s\"",
                  holding->name);
        return error_hint(
            err, "Check --state, or -b and --name. A table whose state was lost comes back with "
                 "`rollback --to CHECKPOINT`.");
    }
    error_set(err, ERROR_FATAL, "changelog_lost", "the %s topic of table \"%s\" was deleted",
              holding->lost ? "changelog" : "inbox", holding->name);
    return error_hint(err, "Bring the table back with `replay --from %s`.",
                      holding->lost ? "CHECKPOINT" : "source");
}

static bool count_mail(void *count, struct slice packed, struct error *err)
{
    (void)packed, (void)err;
    ++*(size_t *)count;
    return true;
}

/* A rebuilt table has had all its mail and truncates, which a live one may still be applying. */
static bool check_settled(struct holding *holding, struct error *err)
{
    size_t pending = 0;
    for (int32_t i = 0; i < holding->live.shard_count; i++) {
        const struct image_shard *shard = &holding->live.shards[i];
        int64_t end;
        pending += shard->progress.swept_truncates < shard->truncates.count;
        if (!holding_read_inbox(holding, i, count_mail, &pending, &end, err))
            return false;
    }
    if (pending == 0)
        return true;
    error_set(err, ERROR_FATAL, "table_busy",
              "table \"%s\" has read changes that it has yet to apply", holding->name);
    return error_hint(
        err, "It cannot be compared now. Verify it when it is idle, or after `run --once`.");
}

static bool check_rebuildable(const struct holding *holding, struct error *err)
{
    if (!holding->site->broker || !rebuild_has_loads(holding))
        return true;
    error_set(
        err, ERROR_USAGE, "not_supported",
        "table \"%s\" loads snapshots with brokers, and this version cannot rebuild such a table",
        holding->name);
    return error_hint(err, "`replay --from stored` and `rollback --to STAMP` work on it. To fill "
                           "it anew, take it out of the pipeline, `drop` it, and put it back.");
}

/* Only a rebuild can replace keys that are in the middle of another repair. Not those of a prune:
 * the feed's readers still have what it removed. */
static bool check_free(const struct holding *holding, bool rebuilds, struct error *err)
{
    const struct intent *earlier = image_intent(&holding->live);
    if (!earlier ||
        (rebuilds && !slice_starts_with(slice_of(earlier->done.command), SLICE("prune"))))
        return true;
    error_set(err, ERROR_FATAL, "repair_unfinished", "a repair of table \"%s\" was cut short",
              holding->name);
    return error_hint(err, "First give `%s` again, with the pipeline that it had.",
                      earlier->done.command);
}

static bool rebuild_table(struct repair *repair, struct holding *holding, struct error *err)
{
    if (!check_rebuildable(holding, err))
        return false;
    bool absent = !holding->live.definition;
    if (absent && (!repair->checkpoint || repair->kind == REPAIR_VERIFY))
        return refuse_lost(holding, err);
    if (!check_free(holding, true, err) ||
        (repair->kind == REPAIR_VERIFY && !check_settled(holding, err)))
        return false;
    /* What was published after the checkpoint must be known before it can be taken back. */
    struct rebuild rebuild = {holding, repair->checkpoint,
                              .reads = repair->kind != REPAIR_ROLLBACK || absent};
    bool done = rebuild_run(&rebuild, err);
    if (done) {
        struct graft graft = {
            .holding = holding,
            .target = &rebuild.image,
            .definition = rebuild.definition,
            .intent = intent_of(repair, holding),
            .reshape.floor = rebuild.image.horizons.floor,
            .resequences = rebuild.impact.sequence,
            .letters = rebuild.new_letters.items,
            .letter_count = rebuild.new_letters.count,
        };
        repair->letter_count = rebuild.new_letters.count;
        holding->feed_has_records = absent && holding->lost && !holding->site->writes;
        done = run_graft(repair, &graft, err);
    }
    rebuild_free(&rebuild);
    return done;
}

struct reach {
    LIST(struct origin) places;
};

static bool add_file_end(void *context, struct slice name, struct slice packed, struct error *err)
{
    struct reach *reach = context;
    struct file_mark mark;
    if (name.size == 0 || !file_mark_decode(packed, &mark))
        return error_damaged(err, "file mark");
    if (mark.number != NO_FILE_NUMBER)
        LIST_PUSH(reach->places,
                  (struct origin){(unsigned char)name.data[0], mark.number, mark.place.offset + 1});
    return true;
}

static bool find_reach(struct holding *holding, struct horizon *horizon, struct error *err)
{
    const struct image *live = &holding->live;
    struct reach reach = {0};
    bool found = true;
    for (int32_t i = 0; found && i < holding->agreed->shard_count; i++) {
        struct anchor anchor = holding->agreed->anchors[i];
        if (holding->agreed->flows[anchor.flow].files)
            found = notes_visit(live->store, live->shards[i].space, NOTE_FILE, add_file_end, &reach,
                                err);
        else
            LIST_PUSH(reach.places, (struct origin){anchor.flow, anchor.partition,
                                                    live->shards[i].progress.source_offset});
    }
    horizon->reach_count = reach.places.count;
    horizon->reach = arena_zeroed(&holding->arena, reach.places.count, sizeof *horizon->reach);
    for (size_t i = 0; i < reach.places.count; i++)
        horizon->reach[i] = reach.places.items[i];
    qsort(horizon->reach, horizon->reach_count, sizeof *horizon->reach, horizon_compare_places);
    free(reach.places.items);
    return found;
}

/* A type 1 table in log order does not record the kind of its stamps, so a stored one must tell. */
static bool find_stamp_kind(const struct image *image, struct buffer *kinds, struct error *err)
{
    struct image_walk *walk = image_walk_open(image, NO_SLICE);
    for (const struct whole_key *key; kinds->size == 0 && (key = image_walk_next(walk));)
        if (key->entries.count && key->entries.items->stamp.sort.size)
            buffer_append_byte(kinds, value_kind_of(key->entries.items->stamp.sort));
    return image_walk_close(walk, err);
}

/* It stays empty if the table has none to compare it with. */
static bool read_stamp(const struct repair *repair, struct holding *holding, struct slice *stamp,
                       struct error *err)
{
    const struct image *live = &holding->live;
    struct definition definition = *holding->agreed;
    struct table_view table = {
        holding->name, &definition,
        .shards = arena_zeroed(&holding->arena, (size_t)live->shard_count, sizeof *table.shards)};
    bool known = false;
    for (int32_t i = 0; i < live->shard_count; i++) {
        table.shards[i] =
            (struct shard_view){true, live->shards[i].space, live->shards[i].progress};
        known |= live->shards[i].progress.sequence_kinds.size > 0;
    }
    struct buffer kinds = {0};
    struct buffer sort = {0};
    bool read = known || find_stamp_kind(live, &kinds, err);
    if (kinds.size)
        table.shards[0].progress.sequence_kinds = kinds;
    if (read && (known || kinds.size))
        read = lookup_any_stamp(&(struct view){.store = live->store}, &table, repair->stamp, &sort,
                                err);
    *stamp = arena_copy(&holding->arena, buffer_slice(&sort));
    buffer_free(&kinds);
    buffer_free(&sort);
    return read;
}

static bool check_cutoff(const struct holding *holding, struct slice stamp, struct error *err)
{
    if (holding->live.definition->route.image_count) {
        error_set(err, ERROR_USAGE, "repair_refused",
                  "table \"%s\" has no key, and so cannot be rolled back to a stamp",
                  holding->name);
        return error_hint(err, "Roll it back to a checkpoint, or to empty.");
    }
    if (slice_compare(stamp, holding->live.horizons.floor) >= 0)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused", "table \"%s\" was pruned beyond that stamp",
              holding->name);
    return error_hint(err, "Its versions of that time are gone. Choose a later stamp.");
}

/* Every change until then would be a bad record, and a prune cannot be undone. */
static bool check_floor(const struct holding *holding, struct slice stamp, struct error *err)
{
    struct buffer now = {0};
    value_encode_instant(&now, instant_from_nanos(clock_wall_ms() * (NANOS_PER_SECOND / 1000)));
    bool ahead =
        value_kind_of(stamp) == VALUE_INSTANT && slice_compare(stamp, buffer_slice(&now)) > 0;
    buffer_free(&now);
    if (!ahead)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused",
              "table \"%s\" cannot be pruned before a time that has yet to come", holding->name);
    return error_hint(err, "Every change until then would be a bad record. Choose an earlier one.");
}

static bool publish_archive(void *archive, struct error *err)
{
    return archive_publish(archive, err);
}

/* A prune that is taken up again writes its archive anew, unless some of it has been purged. */
static bool prepare_archive(struct repair *repair, struct graft *graft, struct horizon *horizon,
                            struct archive *archive, struct error *err)
{
    struct holding *holding = graft->holding;
    const struct intent *earlier = graft_resumes(graft) ? image_intent(&holding->live) : NULL;
    if (!disk_make_folder(repair->archive, err))
        return false;
    char *root = realpath(repair->archive, NULL);
    if (!root)
        return error_system(err, errno, "find", repair->archive);
    graft->intent.done.time_ms = earlier ? earlier->done.time_ms : clock_wall_ms();
    *archive = archive_named(&holding->arena, root, holding->name, graft->intent.done.time_ms);
    free(root);
    if (earlier && earlier->bounds[earlier->zone_count - 1].size) {
        archive->count = earlier->archived_count;
        archive->sum = earlier->archived_sum;
        if (archive->count && !archive_check(archive, archive->path, err))
            return false;
    } else {
        if (!archive_write(archive, holding, horizon->stamp, err))
            return false;
        graft->begun = publish_archive;
        graft->context = archive;
    }
    horizon->archive = archive->count ? archive->path : "";
    horizon->archived_count = graft->intent.archived_count = archive->count;
    horizon->archived_sum = graft->intent.archived_sum = archive->sum;
    repair->archive_path = archive->count ? archive->path : NULL;
    return true;
}

static bool check_in_place(const struct repair *repair, struct holding *holding, struct error *err)
{
    const struct table *table = holding->table;
    const struct image *live = &holding->live;
    if (!holding->agreed || holding->lost || holding->inbox_lost)
        return refuse_lost(holding, err);
    for (int32_t i = 0; i < holding->agreed->shard_count; i++) {
        if (i < live->shard_count && live->shards[i].progress.commit && live->definition)
            continue;
        error_set(err, ERROR_FATAL, "state_partial", "shard %d of table \"%s\" has never run",
                  (int)i, table->name);
        return error_hint(err, "Use `run --once` first.");
    }
    /* A rename needs no history, so it is the one change that a type 1 table can replay. */
    if (live->definition->scd_type != 2 && repair->kind == REPAIR_REPLAY && table->renames.count)
        return conflict_check_meaning(table, live->definition, err);
    if (live->definition->scd_type != 2 &&
        (repair->kind == REPAIR_REPLAY || repair->kind == REPAIR_ROLLBACK)) {
        error_set(err, ERROR_USAGE, "no_history",
                  "table \"%s\" is type 1, and does not keep its changes", table->name);
        return error_hint(err, "Use the source or a checkpoint.");
    }
    if (repair->kind != REPAIR_REPLAY)
        return conflict_check(table, holding->agreed, err);
    struct impact impact = impact_of(live->definition->meaning, table);
    const char *reason = impact_needs_source(&impact, table);
    if (!reason)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused",
              "table \"%s\" cannot be replayed from what it has stored: %s", table->name, reason);
    return error_hint(err, "Use `replay --from source`.");
}

static bool find_feed(const struct repair *repair, struct holding *holding, struct error *err)
{
    const struct table *table = holding->table;
    for (size_t i = 0; repair->feed && i < table->feed_count; i++)
        if (table->feeds[i].name && strcasecmp(table->feeds[i].name, repair->feed) == 0)
            holding->only_feed = &table->feeds[i];
    if (!repair->feed || holding->only_feed)
        return true;
    error_set(err, ERROR_USAGE, "feed_unknown", "table \"%s\" has no feed \"%s\"", table->name,
              repair->feed);
    return error_hint(err, "`tideline plan` lists the feeds.");
}

static bool set_horizon(struct repair *repair, struct graft *graft, struct horizon *horizon,
                        struct archive *archive, struct error *err)
{
    struct holding *holding = graft->holding;
    *horizon = (struct horizon){repair->kind == REPAIR_PRUNE ? HORIZON_FLOOR : HORIZON_CUTOFF,
                                .archive = ""};
    if (!read_stamp(repair, holding, &horizon->stamp, err) || !find_reach(holding, horizon, err))
        return false;
    if (horizon->stamp.size == 0)
        return true;
    graft->horizon = horizon;
    if (horizon->kind == HORIZON_CUTOFF) {
        graft->reshape.cutoff = horizon->stamp;
        return check_cutoff(holding, horizon->stamp, err);
    }
    if (!graft_resumes(graft) && !check_floor(holding, horizon->stamp, err))
        return false;
    if (slice_compare(horizon->stamp, graft->reshape.floor) > 0)
        graft->reshape.floor = horizon->stamp;
    return !repair->archive || !holding->site->writes ||
           prepare_archive(repair, graft, horizon, archive, err);
}

/* A prune whose archive is lost can be finished without one. */
static void give_up_archive(const struct repair *repair, struct graft *graft)
{
    const struct intent *earlier = image_intent(&graft->holding->live);
    const char *lead = arena_format(&graft->holding->arena, "%s --archive ", repair->command);
    if (earlier && slice_starts_with(slice_of(earlier->done.command), slice_of(lead)))
        graft->intent.fingerprint = earlier->fingerprint;
}

static bool reshape_table(struct repair *repair, struct holding *holding, struct error *err)
{
    struct graft graft = {
        .holding = holding,
        .intent = intent_of(repair, holding),
        .reshape.refolds = repair->kind == REPAIR_REPLAY,
        .resends = repair->kind == REPAIR_RESEND,
    };
    give_up_archive(repair, &graft);
    if (!(graft_resumes(&graft) || check_free(holding, false, err)) ||
        !check_in_place(repair, holding, err) || !find_feed(repair, holding, err))
        return false;
    /* The live image is loaded again as the graft begins. */
    if (!graft.resends)
        graft.reshape.floor = arena_copy(&holding->arena, holding->live.horizons.floor);
    struct horizon horizon;
    struct archive archive;
    if (repair->stamp && !set_horizon(repair, &graft, &horizon, &archive, err))
        return false;
    struct buffer meaning = {0};
    table_meaning(holding->table, &meaning);
    graft.definition = definition_copy(holding->agreed);
    if (repair->kind == REPAIR_REPLAY) {
        graft.definition->meaning = buffer_text(&meaning);
        graft.definition->route =
            renaming_route(holding->table, &graft.definition->route, &holding->arena);
        graft.definition->renames =
            renaming_history(holding->table, &graft.definition->renames, &holding->arena);
    }
    bool done = run_graft(repair, &graft, err);
    definition_free(graft.definition);
    buffer_free(&meaning);
    return done;
}

static bool check_store(struct repair *repair, struct holding *holding, struct error *err)
{
    if (!holding->live.definition)
        return refuse_lost(holding, err);
    if (!check_free(holding, false, err))
        return false;
    return check_table(holding, repair->report, repair->witness.context, err);
}

/* A rollback to a checkpoint or to nothing replaces the load along with the rows. */
static bool check_not_loading(const struct repair *repair, const struct holding *holding,
                              struct error *err)
{
    const struct image *live = &holding->live;
    if (!live->definition || (repair->kind == REPAIR_ROLLBACK && repair->base != BASE_STORED))
        return true;
    struct buffer intent = {0};
    bool read =
        store_get(live->store, live->shards[0].space, FAMILY_NOTE, NOTE_LOADING, &intent, err);
    bool loading = intent.size > 0;
    buffer_free(&intent);
    if (!read || !loading)
        return read;
    error_set(err, ERROR_FATAL, "table_busy", "table \"%s\" is in the middle of a load",
              holding->name);
    return error_hint(err, "`run --once` finishes it.");
}

/* Only all rows may go to a feed that has lost its records. A repair that was cut short must be
 * finished before they can, and one that brings a lost table back sends them itself. */
static bool check_feeds_kept(const struct repair *repair, struct holding *holding,
                             struct error *err)
{
    return !holding->site->broker || !holding->site->writes || repair->kind == REPAIR_RESEND ||
           !holding->live.definition || holding->inbox_lost || image_intent(&holding->live) ||
           !definition_is_used(holding->agreed) || holding_check_feeds(holding, err);
}

bool repair_table(struct repair *repair, struct holding *holding, struct error *err)
{
    repair->counts = (struct repair_counts){0};
    repair->letter_count = 0;
    repair->archive_path = NULL;
    if (!check_not_loading(repair, holding, err) || !check_feeds_kept(repair, holding, err))
        return false;
    if ((holding->agreed &&
         !feeds_check(site_home(holding->site), holding->table, holding->agreed, err)) ||
        (repair->kind == REPAIR_VERIFY && !check_store(repair, holding, err)))
        return false;
    return repair->base == BASE_STORED ? reshape_table(repair, holding, err)
                                       : rebuild_table(repair, holding, err);
}
