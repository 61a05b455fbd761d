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
static bool read_requests(struct repair_session *session, struct error *err)
{
    const char **paths = NULL;
    size_t count = 0;
    struct arena arena = {0};
    bool read = requests_list(session->options->state_folder, &session->arena, &paths, &count, err);
    for (size_t i = 0; read && i < count; i++) {
        struct request *requests = NULL;
        size_t request_count = 0;
        read = requests_read(paths[i], &arena, &requests, &request_count, err);
        for (size_t j = 0; read && j < request_count; j++)
            read =
                requests[j].table[0] || control_accept(session->control, requests[j].message, err);
        arena_free(&arena);
    }
    return read;
}

static bool open_files(struct repair_session *session, struct error *err)
{
    if (!session->writes) {
        session->store =
            store_open_reader(session->options->state_folder, session->budget.store_bytes, err);
        if (!session->store)
            return error_is(err, "state_missing");
    }
    if (store_owner(session->store)[0]) {
        error_set(err, ERROR_USAGE, "brokers_missing", "\"%s\" is the state of a group",
                  session->options->state_folder);
        return error_hint(err, "Add -b BROKERS --name %s.", store_owner(session->store));
    }
    struct stored_shard *shards = NULL;
    size_t count = 0;
    if (!store_list_shards(session->store, &session->arena, &shards, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(session->table_names, shards[i].table);
    return read_requests(session, err);
}

bool session_open(struct repair_session *session, const struct run_options *options, bool writes,
                  struct error *err)
{
    *session = (struct repair_session){options, writes, run_share_memory(options, 1),
                                       .control = control_new()};
    /* There are up to three stores: the live one, a checkpoint and the rebuilt one. */
    session->budget.cache_bytes -= 2 * session->budget.store_bytes;
    if (!run_check_options(options, err))
        return false;
    if (writes) {
        session->store =
            store_open(options->state_folder, options->name, session->budget.store_bytes, err);
        if (!session->store && error_is(err, "state_locked"))
            error_hint(err,
                       "This command needs the pipeline stopped, and has changed nothing. Stop "
                       "it, and give the command again.");
        if (!session->store)
            return false;
    }
    return options->kafka ? session_connect(session, err) : open_files(session, err);
}

void session_close(struct repair_session *session)
{
    if (session->broker)
        session->broker->calls->close(session->broker);
    store_close(session->store);
    control_free(session->control);
    free(session->table_names.items);
    arena_free(&session->arena);
}

bool session_make_scratch(const struct repair_session *session, struct scratch *scratch,
                          struct error *err)
{
    const char *state_folder = session->options->state_folder;
    return access(state_folder, W_OK) == 0
               ? scratch_make(scratch, state_folder, REBUILD_PREFIX, 0777, err)
               : scratch_make_temporary(scratch, err);
}

bool table_handle_open(struct table_handle *handle, struct repair_session *session,
                       const char *name, struct error *err)
{
    *handle = (struct table_handle){.session = session, .name = name};
    if (session->broker)
        return table_handle_follow(handle, err);
    if (!image_load(&handle->live, session->store, name, err))
        return false;
    if (handle->live.definition) {
        struct definition *copy = definition_copy(handle->live.definition);
        handle->agreed = handle->own = copy;
    }
    return true;
}

void table_handle_close(struct table_handle *handle)
{
    for (size_t i = 0; handle->feeds && i <= handle->table->feed_count; i++)
        if (handle->feeds[i].sink)
            file_sink_close(handle->feeds[i].sink);
    for (int32_t i = 0; i < handle->state_count; i++)
        shard_state_close(handle->states[i]);
    if (handle->cache)
        shard_cache_free(handle->cache);
    image_free(&handle->live);
    definition_free(handle->own);
    buffer_free(&handle->packed);
    arena_free(&handle->arena);
}

static bool open_sinks(struct table_handle *handle, struct error *err)
{
    const struct table *table = handle->table;
    struct repair_session *session = handle->session;
    for (size_t i = 0; i <= table->feed_count; i++) {
        const char *folder =
            i < table->feed_count
                ? feed_target(&handle->arena, session_home(session), table, &table->feeds[i])
                : folder_name(&handle->arena, session->options->state_folder, table->name,
                              TOPIC_DEAD_LETTERS);
        handle->feeds[i].sink = file_sink_open(folder, handle->live.shards[0].progress.commit, err);
        if (!handle->feeds[i].sink)
            return false;
    }
    return true;
}

static bool open_states(struct table_handle *handle, int32_t count, struct error *err)
{
    struct repair_session *session = handle->session;
    handle->cache = shard_cache_new(session->store, session->budget.cache_bytes);
    handle->states = arena_zeroed(&handle->arena, (size_t)count, sizeof *handle->states);
    for (int32_t i = 0; i < count; i++) {
        handle->states[i] = shard_state_open(handle->cache, handle->name, i, 1, err);
        if (!handle->states[i])
            return false;
        handle->state_count++;
    }
    image_free(&handle->live);
    return image_load(&handle->live, session->store, handle->name, err);
}

bool table_handle_prepare(struct table_handle *handle, struct definition *definition,
                          struct error *err)
{
    struct repair_session *session = handle->session;
    handle->feeds =
        arena_zeroed(&handle->arena, handle->table->feed_count + 1, sizeof *handle->feeds);
    handle->batch_started_ms = clock_steady_ms();
    if (session->broker)
        return table_handle_prepare_topics(handle, definition, err) &&
               open_states(handle, handle->live.shard_count, err);
    feeds_revise(session_home(session), handle->table, NULL, definition);
    return open_states(handle, 1, err) && open_sinks(handle, err);
}

static void send_message(struct table_handle *handle, const struct message *message)
{
    handle->batch_bytes += message->key.size + message->value.size;
    handle->session->broker->calls->send(handle->session->broker, message);
}

void table_handle_send_feed(void *context, const struct feed_record *record)
{
    struct table_handle *handle = context;
    const struct held_feed *feed = &handle->feeds[record->feed];
    if (handle->only_feed && handle->only_feed != &handle->table->feeds[record->feed])
        return;
    if (feed->sink) {
        file_sink_append(feed->sink, record->value);
        return;
    }
    struct header unfit = {SLICE(FEED_UNFIT_HEADER), record->unfit};
    send_message(handle,
                 &(struct message){
                     feed->producer_topic,
                     hash_partition(PARTITIONER_MURMUR2, record->keys, feed->used_count),
                     record->key, record->value, &unfit, .header_count = record->unfit.size > 0});
}

void table_handle_send_letter(struct table_handle *handle, const struct dead_letter *letter)
{
    const struct held_feed *letters = &handle->feeds[handle->table->feed_count];
    if (letters->sink) {
        handle->packed.size = 0;
        dead_letter_write_line(&handle->packed, letter);
        file_sink_append(letters->sink, buffer_slice(&handle->packed));
        return;
    }
    struct message message = {letters->producer_topic, 0, letter->record.key,
                              .value = letter->record.value};
    struct header *headers;
    dead_letter_headers(letter, handle->session->options->name, &handle->arena, &headers,
                        &message.header_count);
    message.headers = headers;
    send_message(handle, &message);
}

void table_handle_send_to_inbox(struct table_handle *handle, int32_t shard, struct slice packed)
{
    send_message(handle, &(struct message){handle->inbox_producer, shard, .value = packed});
}

bool table_handle_is_full(struct table_handle *handle)
{
    const struct repair_session *session = handle->session;
    size_t limit = session->options->batch_records_max;
    handle->batch_keys++;
    handle->must_settle |= shard_cache_trim(handle->cache);
    return handle->must_settle || (limit && handle->batch_keys >= limit) ||
           (session->broker && handle->batch_bytes >= session->budget.kafka_bytes / 8) ||
           (handle->batch_keys % 256 == 0 &&
            clock_steady_ms() - handle->batch_started_ms >=
                (session->broker ? TRANSACTION_MS : FILE_COMMIT_MS));
}

static bool commit_files(struct table_handle *handle, struct error *err)
{
    shard_state_log(handle->states[0], NOTE_PROGRESS, NULL, NULL);
    for (size_t i = 0; i <= handle->table->feed_count; i++)
        if (!file_sink_prepare(handle->feeds[i].sink, handle->live.shards[0].progress.commit, err))
            return false;
    fault_point("prepared");
    if (!shard_cache_checkpoint(handle->cache, true, err))
        return false;
    fault_point("committed");
    for (size_t i = 0; i <= handle->table->feed_count; i++)
        if (!file_sink_publish(handle->feeds[i].sink, err))
            return false;
    return true;
}

bool table_handle_commit(struct table_handle *handle, const struct definition *definition,
                         bool settle, struct error *err)
{
    fault_point("applied");
    for (int32_t i = 0; i < handle->state_count; i++) {
        struct progress *progress = &handle->live.shards[i].progress;
        /* A shard beyond the definition's is as if new, should it be needed again. */
        progress->commit =
            i < definition->shard_count || progress->repairing ? progress->commit + 1 : 0;
        progress->committed_ms = clock_wall_ms();
        handle->packed.size = 0;
        progress_pack(&handle->packed, progress);
        shard_state_put_note(handle->states[i], NOTE_PROGRESS, buffer_slice(&handle->packed));
        if (!shard_state_healthy(handle->states[i], err))
            return false;
    }
    bool committed = handle->session->broker
                         ? table_handle_transact(handle, definition, err) &&
                               (!(settle || handle->must_settle) ||
                                shard_cache_checkpoint(handle->cache, false, err))
                         : commit_files(handle, err);
    fault_point("checkpointed");
    handle->batch_bytes = handle->batch_keys = 0;
    handle->must_settle = false;
    handle->batch_started_ms = clock_steady_ms();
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

bool table_handle_publish_definition(struct table_handle *handle, struct definition *definition,
                                     struct error *err)
{
    const struct definition *agreed = handle->agreed;
    definition->revision = agreed ? agreed->revision : 0;
    definition->generation = agreed ? agreed->generation : 0;
    if (agreed && is_agreed(agreed, definition))
        return true;
    definition->revision++;
    definition->generation++;
    return !handle->session->broker || table_handle_announce(handle, definition, err);
}
