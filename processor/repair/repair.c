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

static struct intent intent_of(const struct repair *repair, const struct table_handle *handle)
{
    struct buffer text = {0};
    table_meaning(handle->table, &text);
    buffer_append(&text, slice_of(repair->command));
    struct intent intent = {.done.command = repair->command,
                            .fingerprint = hash_bytes(buffer_slice(&text))};
    buffer_free(&text);
    return intent;
}

static bool run_reconciler(struct repair *repair, struct reconciler *reconciler, struct error *err)
{
    reconciler->observer = repair->observer;
    bool done = reconcile_run(reconciler, err);
    repair->counts = reconciler->intent.done.counts;
    reconcile_free(reconciler);
    return done;
}

static bool refuse_lost(const struct table_handle *handle, struct error *err)
{
    if (!handle->agreed) {
        error_set(err, ERROR_FATAL, "state_missing", "nothing is stored for table \"%s\"",
                  handle->name);
        return error_hint(
            err, "Check --state, or -b and --name. A table whose state was lost comes back with "
                 "`rollback --to CHECKPOINT`.");
    }
    error_set(err, ERROR_FATAL, "changelog_lost", "the %s topic of table \"%s\" was deleted",
              handle->lost ? "changelog" : "inbox", handle->name);
    return error_hint(err, "Bring the table back with `replay --from %s`.",
                      handle->lost ? "CHECKPOINT" : "source");
}

static bool count_inbox(void *count, struct slice packed, struct error *err)
{
    (void)packed, (void)err;
    ++*(size_t *)count;
    return true;
}

/* A rebuilt table has had all its inbox messages and truncates, which a live one may still be
 * applying. */
static bool check_settled(struct table_handle *handle, struct error *err)
{
    size_t pending = 0;
    for (int32_t i = 0; i < handle->live.shard_count; i++) {
        const struct image_shard *shard = &handle->live.shards[i];
        int64_t end;
        pending += shard->progress.swept_truncates < shard->truncates.count;
        if (!table_handle_read_inbox(handle, i, count_inbox, &pending, &end, err))
            return false;
    }
    if (pending == 0)
        return true;
    error_set(err, ERROR_FATAL, "table_busy",
              "table \"%s\" has read changes that it has yet to apply", handle->name);
    return error_hint(
        err, "It cannot be compared now. Verify it when it is idle, or after `run --once`.");
}

static bool check_rebuildable(const struct table_handle *handle, struct error *err)
{
    if (!handle->session->broker || !rebuild_has_loads(handle))
        return true;
    error_set(
        err, ERROR_USAGE, "not_supported",
        "table \"%s\" loads snapshots with brokers, and this version cannot rebuild such a table",
        handle->name);
    return error_hint(err, "`replay --from stored` and `rollback --to STAMP` work on it. To fill "
                           "it anew, take it out of the pipeline, `drop` it, and put it back.");
}

/* Only a rebuild can replace keys that are in the middle of another repair. Not those of a prune:
 * the feed's readers still have what it removed. */
static bool check_free(const struct table_handle *handle, bool rebuilds, struct error *err)
{
    const struct intent *earlier = image_intent(&handle->live);
    if (!earlier ||
        (rebuilds && !slice_starts_with(slice_of(earlier->done.command), SLICE("prune"))))
        return true;
    error_set(err, ERROR_FATAL, "repair_unfinished", "a repair of table \"%s\" was cut short",
              handle->name);
    return error_hint(err, "First give `%s` again, with the pipeline that it had.",
                      earlier->done.command);
}

static bool rebuild_table(struct repair *repair, struct table_handle *handle, struct error *err)
{
    if (!check_rebuildable(handle, err))
        return false;
    bool absent = !handle->live.definition;
    if (absent && (!repair->checkpoint || repair->kind == REPAIR_VERIFY))
        return refuse_lost(handle, err);
    if (!check_free(handle, true, err) ||
        (repair->kind == REPAIR_VERIFY && !check_settled(handle, err)))
        return false;
    /* What was published after the checkpoint must be known before it can be taken back. */
    struct rebuild rebuild = {handle, repair->checkpoint,
                              .reads = repair->kind != REPAIR_ROLLBACK || absent};
    bool done = rebuild_run(&rebuild, err);
    if (done) {
        struct reconciler reconciler = {
            .handle = handle,
            .target = &rebuild.image,
            .definition = rebuild.definition,
            .intent = intent_of(repair, handle),
            .reshape.floor = rebuild.image.horizons.floor,
            .resequences = rebuild.impact.sequence,
            .letters = rebuild.new_letters.items,
            .letter_count = rebuild.new_letters.count,
        };
        repair->letter_count = rebuild.new_letters.count;
        handle->feed_has_records = absent && handle->lost && !handle->session->writes;
        done = run_reconciler(repair, &reconciler, err);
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

static bool find_reach(struct table_handle *handle, struct horizon *horizon, struct error *err)
{
    const struct image *live = &handle->live;
    struct reach reach = {0};
    bool found = true;
    for (int32_t i = 0; found && i < handle->agreed->shard_count; i++) {
        struct source_partition source_partition = handle->agreed->source_partitions[i];
        if (handle->agreed->flows[source_partition.flow].files)
            found = notes_visit(live->store, live->shards[i].space, NOTE_FILE, add_file_end, &reach,
                                err);
        else
            LIST_PUSH(reach.places,
                      (struct origin){source_partition.flow, source_partition.partition,
                                      live->shards[i].progress.source_offset});
    }
    horizon->reach_count = reach.places.count;
    horizon->reach = arena_zeroed(&handle->arena, reach.places.count, sizeof *horizon->reach);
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
static bool read_stamp(const struct repair *repair, struct table_handle *handle,
                       struct slice *stamp, struct error *err)
{
    const struct image *live = &handle->live;
    struct definition definition = *handle->agreed;
    struct table_view table = {
        handle->name, &definition,
        .shards = arena_zeroed(&handle->arena, (size_t)live->shard_count, sizeof *table.shards)};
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
    *stamp = arena_copy(&handle->arena, buffer_slice(&sort));
    buffer_free(&kinds);
    buffer_free(&sort);
    return read;
}

static bool check_cutoff(const struct table_handle *handle, struct slice stamp, struct error *err)
{
    if (handle->live.definition->route.image_count) {
        error_set(err, ERROR_USAGE, "repair_refused",
                  "table \"%s\" has no key, and so cannot be rolled back to a stamp", handle->name);
        return error_hint(err, "Roll it back to a checkpoint, or to empty.");
    }
    if (slice_compare(stamp, handle->live.horizons.floor) >= 0)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused", "table \"%s\" was pruned beyond that stamp",
              handle->name);
    return error_hint(err, "Its versions of that time are gone. Choose a later stamp.");
}

/* Every change until then would be a bad record, and a prune cannot be undone. */
static bool check_floor(const struct table_handle *handle, struct slice stamp, struct error *err)
{
    struct buffer now = {0};
    value_encode_instant(&now, instant_from_nanos(clock_wall_ms() * (NANOS_PER_SECOND / 1000)));
    bool ahead =
        value_kind_of(stamp) == VALUE_INSTANT && slice_compare(stamp, buffer_slice(&now)) > 0;
    buffer_free(&now);
    if (!ahead)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused",
              "table \"%s\" cannot be pruned before a time that has yet to come", handle->name);
    return error_hint(err, "Every change until then would be a bad record. Choose an earlier one.");
}

static bool publish_archive(void *archive, struct error *err)
{
    return archive_publish(archive, err);
}

/* A prune that is taken up again writes its archive anew, unless some of it has been purged. */
static bool prepare_archive(struct repair *repair, struct reconciler *reconciler,
                            struct horizon *horizon, struct archive *archive, struct error *err)
{
    struct table_handle *handle = reconciler->handle;
    const struct intent *earlier =
        reconcile_resumes(reconciler) ? image_intent(&handle->live) : NULL;
    if (!disk_make_folder(repair->archive, err))
        return false;
    char *root = realpath(repair->archive, NULL);
    if (!root)
        return error_system(err, errno, "find", repair->archive);
    reconciler->intent.done.time_ms = earlier ? earlier->done.time_ms : clock_wall_ms();
    *archive = archive_named(&handle->arena, root, handle->name, reconciler->intent.done.time_ms);
    free(root);
    if (earlier && earlier->bounds[earlier->range_count - 1].size) {
        archive->count = earlier->archived_count;
        archive->sum = earlier->archived_sum;
        if (archive->count && !archive_check(archive, archive->path, err))
            return false;
    } else {
        if (!archive_write(archive, handle, horizon->stamp, err))
            return false;
        reconciler->begun = publish_archive;
        reconciler->context = archive;
    }
    horizon->archive = archive->count ? archive->path : "";
    horizon->archived_count = reconciler->intent.archived_count = archive->count;
    horizon->archived_sum = reconciler->intent.archived_sum = archive->sum;
    repair->archive_path = archive->count ? archive->path : NULL;
    return true;
}

static bool check_in_place(const struct repair *repair, struct table_handle *handle,
                           struct error *err)
{
    const struct table *table = handle->table;
    const struct image *live = &handle->live;
    if (!handle->agreed || handle->lost || handle->inbox_lost)
        return refuse_lost(handle, err);
    for (int32_t i = 0; i < handle->agreed->shard_count; i++) {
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
        return conflict_check(table, handle->agreed, err);
    struct impact impact = impact_of(live->definition->meaning, table);
    const char *reason = impact_needs_source(&impact, table);
    if (!reason)
        return true;
    error_set(err, ERROR_USAGE, "repair_refused",
              "table \"%s\" cannot be replayed from what it has stored: %s", table->name, reason);
    return error_hint(err, "Use `replay --from source`.");
}

static bool find_feed(const struct repair *repair, struct table_handle *handle, struct error *err)
{
    const struct table *table = handle->table;
    for (size_t i = 0; repair->feed && i < table->feed_count; i++)
        if (table->feeds[i].name && strcasecmp(table->feeds[i].name, repair->feed) == 0)
            handle->only_feed = &table->feeds[i];
    if (!repair->feed || handle->only_feed)
        return true;
    error_set(err, ERROR_USAGE, "feed_unknown", "table \"%s\" has no feed \"%s\"", table->name,
              repair->feed);
    return error_hint(err, "`tideline plan` lists the feeds.");
}

static bool set_horizon(struct repair *repair, struct reconciler *reconciler,
                        struct horizon *horizon, struct archive *archive, struct error *err)
{
    struct table_handle *handle = reconciler->handle;
    *horizon = (struct horizon){repair->kind == REPAIR_PRUNE ? HORIZON_FLOOR : HORIZON_CUTOFF,
                                .archive = ""};
    if (!read_stamp(repair, handle, &horizon->stamp, err) || !find_reach(handle, horizon, err))
        return false;
    if (horizon->stamp.size == 0)
        return true;
    reconciler->horizon = horizon;
    if (horizon->kind == HORIZON_CUTOFF) {
        reconciler->reshape.cutoff = horizon->stamp;
        return check_cutoff(handle, horizon->stamp, err);
    }
    if (!reconcile_resumes(reconciler) && !check_floor(handle, horizon->stamp, err))
        return false;
    if (slice_compare(horizon->stamp, reconciler->reshape.floor) > 0)
        reconciler->reshape.floor = horizon->stamp;
    return !repair->archive || !handle->session->writes ||
           prepare_archive(repair, reconciler, horizon, archive, err);
}

/* A prune whose archive is lost can be finished without one. */
static void give_up_archive(const struct repair *repair, struct reconciler *reconciler)
{
    const struct intent *earlier = image_intent(&reconciler->handle->live);
    const char *lead = arena_format(&reconciler->handle->arena, "%s --archive ", repair->command);
    if (earlier && slice_starts_with(slice_of(earlier->done.command), slice_of(lead)))
        reconciler->intent.fingerprint = earlier->fingerprint;
}

static bool reshape_table(struct repair *repair, struct table_handle *handle, struct error *err)
{
    struct reconciler reconciler = {
        .handle = handle,
        .intent = intent_of(repair, handle),
        .reshape.refolds = repair->kind == REPAIR_REPLAY,
        .resends = repair->kind == REPAIR_RESEND,
    };
    give_up_archive(repair, &reconciler);
    if (!(reconcile_resumes(&reconciler) || check_free(handle, false, err)) ||
        !check_in_place(repair, handle, err) || !find_feed(repair, handle, err))
        return false;
    /* The live image is loaded again as the reconciliation begins. */
    if (!reconciler.resends)
        reconciler.reshape.floor = arena_copy(&handle->arena, handle->live.horizons.floor);
    struct horizon horizon;
    struct archive archive;
    if (repair->stamp && !set_horizon(repair, &reconciler, &horizon, &archive, err))
        return false;
    struct buffer meaning = {0};
    table_meaning(handle->table, &meaning);
    reconciler.definition = definition_copy(handle->agreed);
    if (repair->kind == REPAIR_REPLAY) {
        reconciler.definition->meaning = buffer_text(&meaning);
        reconciler.definition->route =
            renaming_route(handle->table, &reconciler.definition->route, &handle->arena);
        reconciler.definition->renames =
            renaming_history(handle->table, &reconciler.definition->renames, &handle->arena);
    }
    bool done = run_reconciler(repair, &reconciler, err);
    definition_free(reconciler.definition);
    buffer_free(&meaning);
    return done;
}

static bool check_store(struct repair *repair, struct table_handle *handle, struct error *err)
{
    if (!handle->live.definition)
        return refuse_lost(handle, err);
    if (!check_free(handle, false, err))
        return false;
    return check_table(handle, repair->report, repair->observer.context, err);
}

/* A rollback to a checkpoint or to nothing replaces the load along with the rows. */
static bool check_not_loading(const struct repair *repair, const struct table_handle *handle,
                              struct error *err)
{
    const struct image *live = &handle->live;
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
              handle->name);
    return error_hint(err, "`run --once` finishes it.");
}

/* Only all rows may go to a feed that has lost its records. A repair that was cut short must be
 * finished before they can, and one that brings a lost table back sends them itself. */
static bool check_feeds_kept(const struct repair *repair, struct table_handle *handle,
                             struct error *err)
{
    return !handle->session->broker || !handle->session->writes || repair->kind == REPAIR_RESEND ||
           !handle->live.definition || handle->inbox_lost || image_intent(&handle->live) ||
           !definition_is_used(handle->agreed) || table_handle_check_feeds(handle, err);
}

bool repair_table(struct repair *repair, struct table_handle *handle, struct error *err)
{
    repair->counts = (struct repair_counts){0};
    repair->letter_count = 0;
    repair->archive_path = NULL;
    if (!check_not_loading(repair, handle, err) || !check_feeds_kept(repair, handle, err))
        return false;
    if ((handle->agreed &&
         !feeds_check(session_home(handle->session), handle->table, handle->agreed, err)) ||
        (repair->kind == REPAIR_VERIFY && !check_store(repair, handle, err)))
        return false;
    return repair->base == BASE_STORED ? reshape_table(repair, handle, err)
                                       : rebuild_table(repair, handle, err);
}
