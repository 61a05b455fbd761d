#include "processor/query/mirror.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/log.h"
#include "connectors/remote.h"
#include "processor/plan/topics.h"
#include "processor/protocol/dropped.h"
#include "processor/protocol/restore.h"
#include "state/erasures.h"
#include "state/notes.h"

#define CACHE_BYTES (128 * MIB)
#define LOCK_WAIT_MS 10000
#define LOCK_PAUSE_MS 50
#define PROGRESS_INTERVAL_MS 250

/* For the brokers to end the transaction of a member that has died. */
#define TRANSACTION_PATIENCE_MS 90000

struct follower {
    struct restore restore;
    struct table_view *table;
    int64_t first_offset;
    bool watched;
    bool held; /* The last delivery was an end short of the goal: an open transaction. */
};

struct mirror {
    struct view *view;
    bool exact;
    struct shard_cache *cache;
    LIST(struct follower) followers; /* A table's are together, by shard. */
    size_t watched_count;
};

static struct store *open_store(const char *folder, const char *name, size_t memory_bytes,
                                struct error *err)
{
    struct store *store;
    int64_t started_ms = clock_steady_ms();
    bool removed = false;
    while (!(store = store_open(folder, name, memory_bytes, err))) {
        if ((error_is(err, "state_other_owner") || error_is(err, "state_damaged")) && !removed) {
            disk_remove(folder);
            removed = true;
        } else if (!error_is(err, "state_locked")) {
            return NULL;
        } else if (clock_steady_ms() - started_ms < LOCK_WAIT_MS) {
            clock_sleep_ms(LOCK_PAUSE_MS);
        } else {
            error_set(err, ERROR_FATAL, "state_locked", "another command is using \"%s\"", folder);
            error_hint(err, "Wait for it to end, or give this one a --state of its own.");
            return NULL;
        }
    }
    return store;
}

struct store *mirror_open_store(const char *state_folder, const char *name, size_t memory_bytes,
                                struct error *err)
{
    char *folder = memory_format("%s/mirror", state_folder);
    struct store *store = open_store(folder, name, memory_bytes, err);
    free(folder);
    return store;
}

static void set_unreadable(struct view *view, struct table_view *table, const struct error *why)
{
    table->unreadable = memcpy(arena_alloc(&view->arena, sizeof *why), why, sizeof *why);
}

/* A setting that is wrong for a writer does not keep a reader from what the topic holds. */
static bool check_changelog(const struct definition *definition, const struct topic_spec *changelog,
                            struct error *err)
{
    const struct topic_info *info = &changelog->info;
    bool recreated = definition->changelog_id[0] && info->id[0] &&
                     strcmp(definition->changelog_id, info->id) != 0;
    if (info->partition_count >= definition->key_shard_count && !recreated)
        return true;
    if (info->forbidden && changelog->problem.class != ERROR_NONE) {
        *err = changelog->problem;
        return false;
    }
    error_set(err, ERROR_TABLE, "changelog_lost", "topic \"%s\" %s", info->name,
              info->partition_count ? "has been deleted and made again" : "does not exist");
    return error_hint(err, "It held the table's rows. A member's state folder can still be read "
                           "without -b; `tideline replay --from CHECKPOINT` brings it back.");
}

static void add_followers(struct mirror *mirror, struct table_view *table,
                          const struct topic_spec *changelog)
{
    struct error why;
    if (!check_changelog(table->definition, changelog, &why)) {
        set_unreadable(mirror->view, table, &why);
        return;
    }
    int32_t count = MIN(table->definition->shard_count, changelog->info.partition_count);
    for (int32_t i = 0; i < count; i++)
        LIST_PUSH(
            mirror->followers,
            (struct follower){.restore = {.changelog = changelog, .partition = i}, .table = table});
}

static bool find_changelogs(struct mirror *mirror, struct table_view *tables, size_t table_count,
                            struct error *err)
{
    struct view *view = mirror->view;
    struct topic_spec *specs = arena_zeroed(&view->arena, table_count, sizeof *specs);
    size_t count = 0;
    for (size_t i = 0; i < table_count; i++) {
        if (!tables[i].definition)
            continue;
        specs[count].role = TOPIC_CHANGELOG;
        specs[count].info.name =
            topic_name(&view->arena, view->name, tables[i].name, TOPIC_CHANGELOG);
        specs[count++].info.partition_count = tables[i].definition->shard_count;
    }
    if (!remote_prepare_topics(view->broker, specs, count, err))
        return false;
    for (size_t i = 0; i < table_count; i++)
        if (tables[i].definition)
            add_followers(mirror, &tables[i], specs++);
    return true;
}

static bool begin(struct mirror *mirror, struct follower *follower, struct error *err)
{
    struct restore *restore = &follower->restore;
    restore->state =
        shard_state_open(mirror->cache, follower->table->name, restore->partition, 0, err);
    if (!restore->state)
        return false;
    if (!restore_begin(restore, clock_wall_ms(), err)) {
        if (mirror->exact || !error_is(err, "state_ahead") ||
            !shard_state_wipe(restore->state, err))
            return false;
        if (!restore_begin(restore, clock_wall_ms(), err))
            return false;
    }
    follower->first_offset = restore->offset;
    if (restore->done)
        return true;
    follower->watched = remote_watch(mirror->view->broker, restore->changelog->info.name,
                                     restore->partition, restore->offset, follower, err);
    mirror->watched_count += follower->watched;
    return follower->watched;
}

static bool begin_all(struct mirror *mirror, struct error *err)
{
    struct follower *followers = mirror->followers.items;
    size_t count = mirror->followers.count;
    struct partition_offset *ends = arena_zeroed(&mirror->view->arena, count, sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        ends[i].topic = followers[i].restore.changelog->info.name;
        ends[i].partition = followers[i].restore.partition;
    }
    int64_t asked_ms = clock_wall_ms();
    bool begun = remote_query_bounds(mirror->view->broker, BOUND_NEWEST, ends, count, err);
    for (size_t i = 0; begun && i < count; i++) {
        followers[i].restore.end = ends[i].offset;
        followers[i].restore.asked_ms = asked_ms;
        begun = begin(mirror, &followers[i], err);
    }
    return begun;
}

static void unwatch(struct mirror *mirror, struct follower *follower)
{
    struct broker *broker = mirror->view->broker;
    if (follower->watched)
        broker->calls->unwatch(broker, follower->restore.changelog->info.name,
                               follower->restore.partition);
    mirror->watched_count -= follower->watched;
    follower->watched = false;
}

/* Ends the restore where it is, if that is at a commit. */
static bool settle(struct mirror *mirror, struct follower *follower, struct error *err)
{
    struct restore *restore = &follower->restore;
    struct delivery end = {.kind = DELIVERY_END, .record.offset = restore->offset};
    restore->end = MIN(restore->end, restore->offset);
    bool settled = restore_accept(restore, &end, err);
    if (restore->done)
        unwatch(mirror, follower);
    return settled;
}

static bool accept(struct mirror *mirror, const struct delivery *delivery, struct error *err)
{
    struct follower *follower = delivery->tag;
    struct restore *restore = &follower->restore;
    if (!follower->watched)
        return true;
    follower->held = delivery->kind == DELIVERY_END;
    if (!restore_accept(restore, delivery, err)) {
        if (err->class != ERROR_TABLE)
            return false;
        set_unreadable(mirror->view, follower->table, err);
        unwatch(mirror, follower);
    } else if (restore->done) {
        unwatch(mirror, follower);
    } else if (restore->offset >= restore->end) {
        /* Beside a busy writer, the end of the topic may never come. */
        return settle(mirror, follower, err);
    }
    return true;
}

static bool handle_silence(struct mirror *mirror, int64_t waited_ms, struct error *err)
{
    for (size_t i = 0; i < mirror->followers.count; i++) {
        struct follower *follower = &mirror->followers.items[i];
        if (follower->watched && follower->held && !mirror->exact && !settle(mirror, follower, err))
            return false;
        if (follower->watched &&
            waited_ms > (mirror->exact ? TRANSACTION_PATIENCE_MS : REMOTE_PATIENCE_MS))
            return remote_stalled(follower->restore.changelog->info.name, err);
    }
    return true;
}

static void show_progress(const struct mirror *mirror)
{
    int64_t read = 0;
    int64_t total = 0;
    for (size_t i = 0; i < mirror->followers.count; i++) {
        const struct follower *follower = &mirror->followers.items[i];
        read += follower->restore.offset - follower->first_offset;
        total += MAX(follower->restore.end, follower->restore.offset) - follower->first_offset;
    }
    char line[100];
    snprintf(line, sizeof line, "reading the changelog: %" PRId64 " of %" PRId64 " records", read,
             total);
    log_progress(line);
}

static bool drain(struct mirror *mirror, struct error *err)
{
    struct delivery *deliveries = memory_zeroed(REMOTE_POLL_RECORDS, sizeof *deliveries);
    int64_t heard_ms = clock_steady_ms();
    int64_t shown_ms = heard_ms;
    bool read = true;
    while (read && mirror->watched_count) {
        size_t count = 0;
        read = remote_poll(mirror->view->broker, deliveries, &count, err);
        bool heard = false;
        for (size_t i = 0; read && i < count; i++) {
            heard |= deliveries[i].kind == DELIVERY_RECORD;
            read = accept(mirror, &deliveries[i], err);
        }
        int64_t now_ms = clock_steady_ms();
        if (heard)
            heard_ms = now_ms;
        if (read && now_ms - heard_ms > REMOTE_TRANSACTION_WAIT_MS)
            read = handle_silence(mirror, now_ms - heard_ms, err);
        if (now_ms - shown_ms >= PROGRESS_INTERVAL_MS) {
            show_progress(mirror);
            shown_ms = now_ms;
        }
    }
    log_progress("");
    free(deliveries);
    return read;
}

static bool load_tables(struct mirror *mirror, struct error *err)
{
    const struct follower *followers = mirror->followers.items;
    size_t count = mirror->followers.count;
    struct stored_shard *copies = arena_zeroed(&mirror->view->arena, count, sizeof *copies);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct table_view *table = followers[first].table;
        for (; end < count && followers[end].table == table; end++) {
            const struct restore *restore = &followers[end].restore;
            copies[end] = (struct stored_shard){.table = table->name,
                                                .index = restore->partition,
                                                .space = shard_state_space(restore->state),
                                                .copy.partial = !restore->done};
        }
        if (!view_load_shards(mirror->view, table, copies + first, end - first, err))
            return false;
    }
    return true;
}

static bool purge_erased(const struct mirror *mirror, struct error *err)
{
    struct buffer note = {0};
    struct progress progress = {0};
    bool purged = true;
    for (size_t i = 0; purged && i < mirror->followers.count; i++) {
        const struct restore *restore = &mirror->followers.items[i].restore;
        if (!restore->done)
            continue;
        shard_state_get_note(restore->state, NOTE_PROGRESS, &note);
        purged =
            progress_unpack(&progress, buffer_slice(&note), err) &&
            erasures_purge(mirror->view->store, restore->state, progress.counts[COUNT_ERASED], err);
    }
    progress_free(&progress);
    buffer_free(&note);
    return purged;
}

static void close_mirror(struct mirror *mirror)
{
    for (size_t i = 0; i < mirror->followers.count; i++) {
        struct follower *follower = &mirror->followers.items[i];
        unwatch(mirror, follower);
        if (follower->restore.state)
            shard_state_close(follower->restore.state);
    }
    shard_cache_free(mirror->cache);
    free(mirror->followers.items);
}

bool mirror_follow(struct view *view, struct table_view *only, struct error *err)
{
    if (!view->broker)
        return true;
    if (!view->store)
        view->store = mirror_open_store(view->state_folder, view->name, VIEW_STORE_BYTES, err);
    if (!view->store || !dropped_clear(view->store, view->control, err))
        return false;
    struct mirror mirror = {.view = view, .cache = shard_cache_new(view->store, CACHE_BYTES)};
    bool followed = find_changelogs(&mirror, only ? only : view->tables.items,
                                    only ? 1 : view->tables.count, err) &&
                    begin_all(&mirror, err) && drain(&mirror, err) && purge_erased(&mirror, err) &&
                    load_tables(&mirror, err);
    close_mirror(&mirror);
    return followed;
}

bool mirror_restore(const struct mirror_job *job, struct error *err)
{
    struct view view = {.store = job->store, .broker = job->broker};
    struct table_view table = {.name = job->table};
    struct mirror mirror = {&view, job->exact,
                            .cache = shard_cache_new(job->store, job->cache_bytes)};
    for (int32_t i = 0; i < job->changelog->info.partition_count; i++)
        LIST_PUSH(mirror.followers, (struct follower){.restore = {.changelog = job->changelog,
                                                                  .partition = i,
                                                                  .repaired = job->repaired},
                                                      .table = &table});
    bool restored = begin_all(&mirror, err) && drain(&mirror, err) && purge_erased(&mirror, err);
    if (restored && table.unreadable) {
        *err = *table.unreadable;
        restored = false;
    }
    close_mirror(&mirror);
    arena_free(&view.arena);
    return restored;
}
