#include "processor/admin/erase.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "connectors/remote.h"
#include "processor/fold/horizon.h"
#include "processor/plan/conflict.h"
#include "processor/plan/feed_targets.h"
#include "processor/plan/topics.h"
#include "processor/protocol/inbox.h"
#include "processor/protocol/requests.h"
#include "processor/query/lookup.h"
#include "processor/query/scan.h"
#include "processor/query/stored_tables.h"
#include "processor/run/run.h"
#include "state/leftovers.h"
#include "state/notes.h"

#define PATIENCE_MS 60000
#define PAUSE_MS 100

static struct view *open_view(const struct run_options *run, struct error *err)
{
    return stored_open_at(run->kafka, run->name, run->state_folder, err);
}

static bool count_rows(struct erasure *erasure, struct view *view, const struct table_view *stored,
                       struct error *err)
{
    struct scan *scan =
        scan_open(view, stored, &(struct scan_filter){.key = erasure->key.key}, err);
    for (struct scan_row row; scan && scan_next(scan, &row);)
        erasure->row_count++;
    return scan && scan_close(scan, err);
}

#define ADD_COPY(erasure, ...)                                                                     \
    LIST_PUSH((erasure)->copies, arena_format(&(erasure)->arena, __VA_ARGS__))

static void list_checkpoints(struct erasure *erasure)
{
    const char *folder = arena_format(&erasure->arena, "%s/checkpoints", erasure->run.state_folder);
    struct dirent **items = NULL;
    int count = scandir(folder, &items, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (items[i]->d_name[0] != '.')
            ADD_COPY(erasure, "checkpoint %s/%s", folder, items[i]->d_name);
        free(items[i]);
    }
    free(items);
}

static bool list_copies(struct erasure *erasure, struct view *view, const struct table_view *stored,
                        struct error *err)
{
    const struct table *table = erasure->table;
    struct feed_home home = {view->broker ? view->name : NULL, view->state_folder};
    for (size_t i = 0; i < table->flow_count; i++)
        ADD_COPY(erasure, "source %s", table->flows[i].source->location);
    for (size_t i = 0; i < table->feed_count; i++)
        ADD_COPY(erasure, "earlier records of feed %s, and its readers' copies",
                 feed_target(&erasure->arena, home, table, &table->feeds[i]));
    if (table_view_count(stored, COUNT_DEAD_LETTERS))
        ADD_COPY(erasure, "dead letters in %s",
                 view->broker ? topic_name(&erasure->arena, view->name, NULL, TOPIC_DEAD_LETTERS)
                              : folder_name(&erasure->arena, view->state_folder, table->name,
                                            TOPIC_DEAD_LETTERS));
    struct horizons horizons = {0};
    bool listed = notes_visit(view->store, stored->shards[0].space, NOTE_HORIZON, horizons_load,
                              &horizons, err);
    for (size_t i = 0; i < horizons.count; i++)
        if (horizons.items[i].archive[0])
            ADD_COPY(erasure, "the archive %s", horizons.items[i].archive);
    horizons_free(&horizons);
    list_checkpoints(erasure);
    ADD_COPY(erasure, "checkpoints and backups that are kept elsewhere");
    if (view->broker) {
        ADD_COPY(erasure, "topic %s, until Kafka has compacted it",
                 topic_name(&erasure->arena, view->name, table->name, TOPIC_CHANGELOG));
        ADD_COPY(erasure, "other state folders that have held shard %d, until they follow it again",
                 (int)erasure->key.shard);
    }
    return listed;
}

static bool find_key(struct erasure *erasure, struct view *view, struct table_view *stored,
                     struct error *err)
{
    struct found_key *keys = NULL;
    size_t count = 0;
    if (!lookup_known_keys(view, stored, erasure->key_texts, erasure->key_text_count, &keys, &count,
                           err))
        return false;
    if (count == 0) {
        error_set(err, ERROR_FATAL, "key_unknown", "table \"%s\" has never had that key",
                  stored->name);
        return error_hint(err, "Check its spelling with `tideline dump`. A key that has yet to be "
                               "read cannot be erased.");
    }
    if (count > 1)
        log_warning("%zu keys are spelled so, and the one with numbers is meant. Give a string in "
                    "double quotes.",
                    count);
    erasure->key = (struct found_key){arena_copy(&erasure->arena, keys->key), keys->shard};
    erasure->erased_before = stored->shards[keys->shard].progress.counts[COUNT_ERASED];
    return true;
}

static bool send_request(struct erasure *erasure, struct view *view, struct error *err)
{
    struct broker *broker = view->broker;
    struct buffer packed = {0};
    inbox_pack(&packed, &(struct inbox_message){INBOX_ERASE, .asker_key = erasure->key.key});
    struct slice inbox_message = arena_copy(&erasure->arena, buffer_slice(&packed));
    buffer_free(&packed);
    if (!broker)
        return requests_add(view->state_folder,
                            &(struct request){erasure->table->name, inbox_message}, 1, err);
    struct group_member *members = NULL;
    size_t count = 0;
    if (!remote_list_members(broker, &view->arena, &members, &count, err))
        return false;
    erasure->group_runs = count > 0;
    const char *inbox = topic_name(&view->arena, view->name, erasure->table->name, TOPIC_INBOX);
    return remote_append(
        broker,
        &(struct message){broker->calls->open_producer_topic(broker, inbox, TOPIC_INBOX),
                          erasure->key.shard, .value = inbox_message},
        err);
}

static bool prepare(struct erasure *erasure, struct view *view, struct error *err)
{
    struct table_view *stored = stored_read_table(view, erasure->table_name, err);
    if (!stored || !find_key(erasure, view, stored, err))
        return false;
    erasure->table = stored_match(erasure->run.pipeline, stored, &erasure->arena);
    if (!erasure->table) {
        error_set(err, ERROR_USAGE, "table_unknown", "the pipeline has no table \"%s\"",
                  stored->name);
        return error_hint(
            err, "Give the pipeline that writes it, or remove all of it with `tideline drop`.");
    }
    if (!view->broker && !view_is_of_files(view)) {
        error_set(err, ERROR_USAGE, "brokers_missing", "the table's changelog is in Kafka");
        return error_hint(err, "Add -b BROKERS --name %s.", view->name);
    }
    /* A request would wait for the repair, which may give the table other keys. */
    if (stored->shards[erasure->key.shard].progress.repairing) {
        error_set(err, ERROR_FATAL, "repair_unfinished",
                  "a repair of table \"%s\" is under way, or was cut short", stored->name);
        return error_hint(err, "Nothing was erased. Finish the repair, which `tideline status` "
                               "shows, and then erase the key.");
    }
    return conflict_check(erasure->table, stored->definition, err) &&
           count_rows(erasure, view, stored, err) && list_copies(erasure, view, stored, err) &&
           (!erasure->executes || send_request(erasure, view, err));
}

static bool look_if_done(const struct erasure *erasure, bool *done, struct error *err)
{
    struct view *view = open_view(&erasure->run, err);
    const struct table_view *stored =
        view ? stored_read_table(view, erasure->table->name, err) : NULL;
    const char **requests = NULL;
    size_t request_count = 0;
    /* On files, the request goes once the store is purged. */
    bool looked = stored && (view->broker || requests_list(view->state_folder, &view->arena,
                                                           &requests, &request_count, err));
    *done =
        looked && stored->definition && erasure->key.shard < stored->definition->shard_count &&
        stored->shards[erasure->key.shard].progress.counts[COUNT_ERASED] > erasure->erased_before;
    for (size_t i = 0; *done && i < request_count; i++) {
        struct request *held = NULL;
        size_t count = 0;
        looked = requests_read(requests[i], &view->arena, &held, &count, err);
        *done = looked && (count == 0 || strcmp(held->table, erasure->table->name) != 0);
    }
    stored_close(view);
    return looked;
}

static bool carry_out(const struct erasure *erasure, struct error *err)
{
    struct run_options options = erasure->run;
    options.once = options.quiet = options.holds = true;
    leftovers_clear(options.state_folder);
    if (!erasure->group_runs && !run_pipeline(&options, err) && !error_is(err, "state_locked") &&
        !error_is(err, "table_stopped"))
        return false;
    bool done = false;
    for (int64_t started_ms = clock_steady_ms(); clock_steady_ms() - started_ms < PATIENCE_MS;
         clock_sleep_ms(PAUSE_MS)) {
        if (!look_if_done(erasure, &done, err))
            return false;
        if (done)
            return true;
    }
    error_set(err, ERROR_FATAL, "erasure_pending",
              "the erasure is requested, but table \"%s\" has not carried it out",
              erasure->table->name);
    return error_hint(err, "It will as soon as it runs. `tideline status` says why it does not, "
                           "and lists the erasure once it is done.");
}

bool erase_run(struct erasure *erasure, struct error *err)
{
    struct view *view = open_view(&erasure->run, err);
    bool prepared = view && prepare(erasure, view, err);
    stored_close(view);
    return prepared && (!erasure->executes || carry_out(erasure, err));
}

void erase_free(struct erasure *erasure)
{
    free(erasure->copies.items);
    arena_free(&erasure->arena);
}
