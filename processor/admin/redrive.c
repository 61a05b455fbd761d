#include "processor/admin/redrive.h"

#include <stdlib.h>

#include "base/log.h"
#include "connectors/remote.h"
#include "processor/admin/send.h"
#include "processor/plan/conflict.h"
#include "processor/plan/topics.h"
#include "processor/protocol/inbox.h"
#include "processor/query/stored_tables.h"

#define REQUEST_FILE_BYTES (4 * MIB)

static struct slice pack_letter(struct buffer *packed, const struct dead_letter *letter)
{
    packed->size = 0;
    inbox_pack(packed, &(struct inbox_message){.kind = INBOX_REDRIVE,
                                               .flow = letter->flow,
                                               .record = letter->record,
                                               .serial = letter->serial});
    return buffer_slice(packed);
}

static bool send_to_inbox(struct view *view, struct bundle bundle, struct error *err)
{
    struct broker *broker = view->broker;
    const struct dead_letter *last = &bundle.letters[bundle.count - 1];
    const char *topic = topic_name(&view->arena, view->name, last->table, TOPIC_INBOX);
    struct message message = {.producer_topic =
                                  broker->calls->open_producer_topic(broker, topic, TOPIC_INBOX),
                              .partition = last->shard};
    struct buffer packed = {0};
    bool sent = true;
    for (size_t i = 0; sent && i < bundle.count; i++) {
        message.value = pack_letter(&packed, &bundle.letters[i]);
        sent = remote_append(broker, &message, err);
    }
    packed.size = 0;
    control_pack_redriven(&packed, last->table, last->shard, last->serial);
    struct request notice = {"", buffer_slice(&packed)};
    sent = sent && send_control(view, &notice, 1, err);
    buffer_free(&packed);
    return sent;
}

static bool send_to_writer(const struct view *view, struct bundle bundle, struct error *err)
{
    LIST(struct request) requests = {0};
    struct buffer packed = {0};
    struct arena arena = {0};
    bool sent = true;
    for (size_t i = 0; sent && i < bundle.count; i++) {
        struct slice inbox_message = arena_copy(&arena, pack_letter(&packed, &bundle.letters[i]));
        LIST_PUSH(requests, (struct request){bundle.letters[i].table, inbox_message});
        if (i + 1 == bundle.count || arena.held_bytes >= REQUEST_FILE_BYTES) {
            sent = requests_add(view->state_folder, requests.items, requests.count, err);
            requests.count = 0;
            arena_free(&arena);
        }
    }
    free(requests.items);
    buffer_free(&packed);
    arena_free(&arena);
    return sent;
}

static bool add_bundle(struct bundles *bundles, struct bundle bundle, struct view *view,
                       const struct pipeline *pipeline, struct error *err)
{
    const struct dead_letter *letter = bundle.letters;
    struct error unknown;
    const struct table_view *stored = view_find_table(view, letter->table, &unknown);
    bool has_shard = stored && stored->definition && strcmp(stored->name, letter->table) == 0 &&
                     letter->shard < stored->definition->shard_count;
    const struct table *table = has_shard ? stored_match(pipeline, stored, &view->arena) : NULL;
    if (!table) {
        log_warning("the pipeline has no table \"%s\" with a shard %d, so its dead letters stay",
                    letter->table, letter->shard);
        return true;
    }
    for (size_t i = 0; i < bundle.count; i++) {
        if (bundle.letters[i].flow < table->flow_count)
            continue;
        error_set(err, ERROR_FATAL, "dead_letter_unreadable",
                  "a dead letter of table \"%s\" names a flow that it does not have", table->name);
        return error_hint(err, "Write the letter again, with the headers that it first had.");
    }
    LIST_PUSH(*bundles, bundle);
    return conflict_check(table, stored->definition, err);
}

bool redrive_bundle(struct view *view, const struct pipeline *pipeline,
                    const struct dead_letter *letters, size_t count, struct bundles *bundles,
                    struct error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && letters[end].shard == letters[first].shard &&
               strcmp(letters[end].table, letters[first].table) == 0)
            end++;
        if (!add_bundle(bundles, (struct bundle){letters + first, end - first}, view, pipeline,
                        err))
            return false;
    }
    return true;
}

bool redrive_send(struct view *view, struct bundle bundle, struct error *err)
{
    return view->broker ? send_to_inbox(view, bundle, err) : send_to_writer(view, bundle, err);
}
