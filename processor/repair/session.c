#include "processor/repair/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fault.h"
#include "processor/plan/topics.h"
#include "processor/protocol/requests.h"
#include "state/leftovers.h"
#include "state/notes.h"

#define TRANSACTION_MS 1000
#define FILE_COMMIT_MS 5000

/* Skips are all that a rebuild needs of the requests. */
static bool read_requests(struct site *site, struct error *err)
{
    const char **paths = NULL;
    size_t count = 0;
    struct arena arena = {0};
    bool read = requests_list(site->options->state_folder, &site->arena, &paths, &count, err);
    for (size_t i = 0; read && i < count; i++) {
        struct request *requests = NULL;
        size_t request_count = 0;
        read = requests_read(paths[i], &arena, &requests, &request_count, err);
        for (size_t j = 0; read && j < request_count; j++)
            read = requests[j].table[0] || control_accept(site->control, requests[j].message, err);
        arena_free(&arena);
    }
    return read;
}

static bool open_files(struct site *site, struct error *err)
{
    if (!site->writes) {
        site->store = store_open_reader(site->options->state_folder, site->budget.store_bytes, err);
        if (!site->store)
            return error_is(err, "state_missing");
    }
    if (store_owner(site->store)[0]) {
        error_set(err, ERROR_USAGE, "brokers_missing", "\"%s\" is the state of a group",
                  site->options->state_folder);
        return error_hint(err, "Add -b BROKERS --name %s.", store_owner(site->store));
    }
    struct stored_shard *shards = NULL;
    size_t count = 0;
    if (!store_list_shards(site->store, &site->arena, &shards, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(site->table_names, shards[i].table);
    return read_requests(site, err);
}

bool site_open(struct site *site, const struct run_options *options, bool writes, struct error *err)
{
    *site = (struct site){options, writes, run_share_memory(options, 1), .control = control_new()};
    /* There are up to three stores: the live one, a checkpoint and the rebuilt one. */
    site->budget.cache_bytes -= 2 * site->budget.store_bytes;
    if (!run_check_options(options, err))
        return false;
    if (writes) {
        site->store =
            store_open(options->state_folder, options->name, site->budget.store_bytes, err);
        if (!site->store && error_is(err, "state_locked"))
            error_hint(err,
                       "This command needs the pipeline stopped, and has changed nothing. Stop "
                       "it, and give the command again.");
        if (!site->store)
            return false;
    }
    return options->kafka ? site_connect(site, err) : open_files(site, err);
}

void site_close(struct site *site)
{
    if (site->broker)
        site->broker->calls->close(site->broker);
    store_close(site->store);
    control_free(site->control);
    free(site->table_names.items);
    arena_free(&site->arena);
}

bool site_make_scratch(const struct site *site, struct scratch *scratch, struct error *err)
{
    const char *state_folder = site->options->state_folder;
    return access(state_folder, W_OK) == 0
               ? scratch_make(scratch, state_folder, REBUILD_PREFIX, 0777, err)
               : scratch_make_temporary(scratch, err);
}

bool holding_open(struct holding *holding, struct site *site, const char *name, struct error *err)
{
    *holding = (struct holding){.site = site, .name = name};
    if (site->broker)
        return holding_follow(holding, err);
    if (!image_load(&holding->live, site->store, name, err))
        return false;
    if (holding->live.definition) {
        struct definition *copy = definition_copy(holding->live.definition);
        holding->agreed = holding->own = copy;
    }
    return true;
}

void holding_close(struct holding *holding)
{
    for (size_t i = 0; holding->feeds && i <= holding->table->feed_count; i++)
        if (holding->feeds[i].sink)
            file_sink_close(holding->feeds[i].sink);
    for (int32_t i = 0; i < holding->state_count; i++)
        shard_state_close(holding->states[i]);
    if (holding->cache)
        shard_cache_free(holding->cache);
    image_free(&holding->live);
    definition_free(holding->own);
    buffer_free(&holding->packed);
    arena_free(&holding->arena);
}

static bool open_sinks(struct holding *holding, struct error *err)
{
    const struct table *table = holding->table;
    struct site *site = holding->site;
    for (size_t i = 0; i <= table->feed_count; i++) {
        const char *folder =
            i < table->feed_count
                ? feed_target(&holding->arena, site_home(site), table, &table->feeds[i])
                : folder_name(&holding->arena, site->options->state_folder, table->name,
                              TOPIC_DEAD_LETTERS);
        holding->feeds[i].sink =
            file_sink_open(folder, holding->live.shards[0].progress.commit, err);
        if (!holding->feeds[i].sink)
            return false;
    }
    return true;
}

static bool open_states(struct holding *holding, int32_t count, struct error *err)
{
    struct site *site = holding->site;
    holding->cache = shard_cache_new(site->store, site->budget.cache_bytes);
    holding->states = arena_zeroed(&holding->arena, (size_t)count, sizeof *holding->states);
    for (int32_t i = 0; i < count; i++) {
        holding->states[i] = shard_state_open(holding->cache, holding->name, i, 1, err);
        if (!holding->states[i])
            return false;
        holding->state_count++;
    }
    image_free(&holding->live);
    return image_load(&holding->live, site->store, holding->name, err);
}

bool holding_prepare(struct holding *holding, struct definition *definition, struct error *err)
{
    struct site *site = holding->site;
    holding->feeds =
        arena_zeroed(&holding->arena, holding->table->feed_count + 1, sizeof *holding->feeds);
    holding->batch_started_ms = clock_steady_ms();
    if (site->broker)
        return holding_prepare_topics(holding, definition, err) &&
               open_states(holding, holding->live.shard_count, err);
    feeds_revise(site_home(site), holding->table, NULL, definition);
    return open_states(holding, 1, err) && open_sinks(holding, err);
}

static void send_message(struct holding *holding, const struct message *message)
{
    holding->batch_bytes += message->key.size + message->value.size;
    holding->site->broker->calls->send(holding->site->broker, message);
}

void holding_send_feed(void *context, const struct feed_record *record)
{
    struct holding *holding = context;
    const struct held_feed *feed = &holding->feeds[record->feed];
    if (holding->only_feed && holding->only_feed != &holding->table->feeds[record->feed])
        return;
    if (feed->sink) {
        file_sink_append(feed->sink, record->value);
        return;
    }
    struct header unfit = {SLICE(FEED_UNFIT_HEADER), record->unfit};
    send_message(holding,
                 &(struct message){
                     feed->outlet,
                     hash_partition(PARTITIONER_MURMUR2, record->keys, feed->used_count),
                     record->key, record->value, &unfit, .header_count = record->unfit.size > 0});
}

void holding_send_letter(struct holding *holding, const struct dead_letter *letter)
{
    const struct held_feed *letters = &holding->feeds[holding->table->feed_count];
    if (letters->sink) {
        holding->packed.size = 0;
        dead_letter_write_line(&holding->packed, letter);
        file_sink_append(letters->sink, buffer_slice(&holding->packed));
        return;
    }
    struct message message = {letters->outlet, 0, letter->record.key,
                              .value = letter->record.value};
    struct header *headers;
    dead_letter_headers(letter, holding->site->options->name, &holding->arena, &headers,
                        &message.header_count);
    message.headers = headers;
    send_message(holding, &message);
}

void holding_send_mail(struct holding *holding, int32_t shard, struct slice packed)
{
    send_message(holding, &(struct message){holding->inbox_outlet, shard, .value = packed});
}

bool holding_is_full(struct holding *holding)
{
    const struct site *site = holding->site;
    size_t limit = site->options->batch_records_max;
    holding->batch_keys++;
    holding->must_settle |= shard_cache_trim(holding->cache);
    return holding->must_settle || (limit && holding->batch_keys >= limit) ||
           (site->broker && holding->batch_bytes >= site->budget.kafka_bytes / 8) ||
           (holding->batch_keys % 256 == 0 && clock_steady_ms() - holding->batch_started_ms >=
                                                  (site->broker ? TRANSACTION_MS : FILE_COMMIT_MS));
}

static bool commit_files(struct holding *holding, struct error *err)
{
    shard_state_log(holding->states[0], NOTE_PROGRESS, NULL, NULL);
    for (size_t i = 0; i <= holding->table->feed_count; i++)
        if (!file_sink_prepare(holding->feeds[i].sink, holding->live.shards[0].progress.commit,
                               err))
            return false;
    fault_point("prepared");
    if (!shard_cache_checkpoint(holding->cache, true, err))
        return false;
    fault_point("committed");
    for (size_t i = 0; i <= holding->table->feed_count; i++)
        if (!file_sink_publish(holding->feeds[i].sink, err))
            return false;
    return true;
}

bool holding_commit(struct holding *holding, const struct definition *definition, bool settle,
                    struct error *err)
{
    fault_point("applied");
    for (int32_t i = 0; i < holding->state_count; i++) {
        struct progress *progress = &holding->live.shards[i].progress;
        /* A shard beyond the definition's is as if new, should it be needed again. */
        progress->commit =
            i < definition->shard_count || progress->repairing ? progress->commit + 1 : 0;
        progress->committed_ms = clock_wall_ms();
        holding->packed.size = 0;
        progress_pack(&holding->packed, progress);
        shard_state_put_note(holding->states[i], NOTE_PROGRESS, buffer_slice(&holding->packed));
        if (!shard_state_healthy(holding->states[i], err))
            return false;
    }
    bool committed = holding->site->broker
                         ? holding_transact(holding, definition, err) &&
                               (!(settle || holding->must_settle) ||
                                shard_cache_checkpoint(holding->cache, false, err))
                         : commit_files(holding, err);
    fault_point("checkpointed");
    holding->batch_bytes = holding->batch_keys = 0;
    holding->must_settle = false;
    holding->batch_started_ms = clock_steady_ms();
    return committed;
}

static bool is_agreed(const struct definition *agreed, const struct definition *definition)
{
    struct buffer before = {0};
    struct buffer now = {0};
    definition_pack(&before, agreed);
    definition_pack(&now, definition);
    bool same = slice_equal(buffer_slice(&before), buffer_slice(&now));
    buffer_free(&before);
    buffer_free(&now);
    return same;
}

bool holding_agree(struct holding *holding, struct definition *definition, struct error *err)
{
    const struct definition *agreed = holding->agreed;
    definition->revision = agreed ? agreed->revision : 0;
    definition->generation = agreed ? agreed->generation : 0;
    if (agreed && is_agreed(agreed, definition))
        return true;
    definition->revision++;
    definition->generation++;
    return !holding->site->broker || holding_announce(holding, definition, err);
}
