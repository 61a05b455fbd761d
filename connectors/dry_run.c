/* A partition that the dry run writes is frozen where the real one ended at that moment, and goes
 * on in memory. Dropped records leave gaps there, as compaction would.
 *
 *   [------- real -------)[---- dry run ----)
 *                    real_end              end
 */
#include "connectors/dry_run.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

#define NOT_FROZEN INT64_MAX

struct kept {
    struct kept *next;
    struct partition *partition;
    int64_t offset, *offset_out;
    int64_t timestamp_ms;
    struct slice key, value;
    size_t header_count;
    struct header headers[]; /* The bytes of all slices follow. */
};

struct kept_list {
    struct kept *first, *last;
};

struct partition {
    struct dry_run_topic *topic;
    int32_t number;
    int64_t real_end, end, trimmed;
    struct kept_list kept;
    struct partition_offset committed; /* `topic` is NULL until the dry run commits one. */

    bool watched, watched_really;
    void *tag;
    int64_t position, announced_end;
    struct kept *delivered; /* The last kept record that the watch has passed, or NULL. */
};

/* It stands for any topic that the dry run knows of, written or not. */
struct dry_run_topic {
    const char *name;
    enum topic_role role;
    int32_t real_count, pretended_count; /* Both 0 unless it seems created or grown. */
    LIST(struct partition *) partitions;
};

struct dry_run_broker {
    struct broker broker;
    struct broker *real;
    FILE *feed;
    struct arena arena;
    struct map topics;
    LIST(struct partition *) partitions;

    LIST(struct partition_offset) assignment;
    bool assigned, joining;

    struct kept_list sent;
    struct buffer feed_lines;
};

static struct dry_run_broker *dry_run_of(struct broker *broker)
{
    return (struct dry_run_broker *)broker;
}

static struct dry_run_topic *topic_named(struct dry_run_broker *dry_run, const char *name)
{
    struct map_item *item = map_place(&dry_run->topics, slice_of(name));
    if (!item->value) {
        struct dry_run_topic *topic = arena_zeroed(&dry_run->arena, 1, sizeof *topic);
        topic->name = arena_text(&dry_run->arena, slice_of(name));
        item->value = topic;
    }
    return item->value;
}

static struct partition *partition_of(struct dry_run_broker *dry_run, struct dry_run_topic *topic,
                                      int32_t number)
{
    while (topic->partitions.count <= (size_t)number) {
        struct partition *partition = arena_zeroed(&dry_run->arena, 1, sizeof *partition);
        partition->topic = topic;
        partition->number = (int32_t)topic->partitions.count;
        partition->real_end = NOT_FROZEN;
        LIST_PUSH(topic->partitions, partition);
        LIST_PUSH(dry_run->partitions, partition);
    }
    return topic->partitions.items[number];
}

static struct partition *partition_named(struct dry_run_broker *dry_run, const char *name,
                                         int32_t number)
{
    return partition_of(dry_run, topic_named(dry_run, name), number);
}

static void kept_push(struct kept_list *list, struct kept *kept)
{
    kept->next = NULL;
    *(list->last ? &list->last->next : &list->first) = kept;
    list->last = kept;
}

static struct kept *kept_pop(struct kept_list *list)
{
    struct kept *kept = list->first;
    if (kept)
        list->first = kept->next;
    if (!list->first)
        list->last = NULL;
    return kept;
}

static void kept_clear(struct kept_list *list)
{
    while (list->first)
        free(kept_pop(list));
}

static bool dry_run_describe(struct broker *broker, struct topic_info *topics, size_t count,
                             struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    if (!dry_run->real->calls->describe(dry_run->real, topics, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct dry_run_topic *topic = map_get(&dry_run->topics, slice_of(topics[i].name));
        if (topic)
            topics[i].partition_count = MAX(topics[i].partition_count, topic->pretended_count);
    }
    return true;
}

static bool dry_run_list_topics(struct broker *broker, struct arena *arena, const char ***names,
                                size_t *count, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    const char **real;
    size_t real_count, cursor = 0;
    if (!dry_run->real->calls->list_topics(dry_run->real, arena, &real, &real_count, err))
        return false;
    *names = arena_zeroed(arena, real_count + dry_run->topics.count, sizeof **names);
    for (*count = 0; *count < real_count; ++*count)
        (*names)[*count] = real[*count];
    for (const struct map_item *item; (item = map_next(&dry_run->topics, &cursor));) {
        const struct dry_run_topic *topic = item->value;
        if (topic->pretended_count &&
            !bsearch(&topic->name, *names, real_count, sizeof **names, text_compare_pointed))
            (*names)[(*count)++] = arena_text(arena, item->key);
    }
    qsort(*names, *count, sizeof **names, text_compare_pointed);
    return true;
}

static void pretend(struct dry_run_broker *dry_run, const struct topic_spec *asked,
                    struct topic_spec *found)
{
    struct dry_run_topic *topic = topic_named(dry_run, asked->info.name);
    int32_t count = MAX(found->info.partition_count, topic->pretended_count);
    bool has_shards = asked->role == TOPIC_CHANGELOG || asked->role == TOPIC_INBOX;
    int32_t needed = asked->role == TOPIC_CONTROL ? 1 : MAX(asked->info.partition_count, 1);
    if (count == 0 ? asked->may_create : has_shards && asked->may_grow && count < needed) {
        if (topic->pretended_count == 0)
            topic->real_count = count;
        for (int32_t i = count; i < needed; i++)
            partition_of(dry_run, topic, i)->real_end = 0;
        topic->pretended_count = count = needed;
    }
    if (asked->role == TOPIC_CHANGELOG && topic->pretended_count && topic->real_count == 0)
        found->tombstone_retention_ms = INT32_MAX;
    found->info.partition_count = count;
}

static bool dry_run_prepare_topics(struct broker *broker, struct topic_spec *specs, size_t count,
                                   struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    struct topic_spec *found = memory_zeroed(count + 1, sizeof *found);
    for (size_t i = 0; i < count; i++) {
        found[i].info = specs[i].info;
        found[i].role = specs[i].role;
        if (specs[i].may_grow || topic_named(dry_run, specs[i].info.name)->pretended_count)
            found[i].info.partition_count = 1;
    }
    bool ok = dry_run->real->calls->prepare_topics(dry_run->real, found, count, err);
    for (size_t i = 0; ok && i < count; i++) {
        if (found[i].problem.class == ERROR_NONE)
            pretend(dry_run, &specs[i], &found[i]);
        found[i].may_create = specs[i].may_create;
        found[i].may_grow = specs[i].may_grow;
        specs[i] = found[i];
    }
    free(found);
    return ok;
}

static bool dry_run_query_bounds(struct broker *broker, enum bound bound,
                                 struct partition_offset *partitions, size_t count,
                                 struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    if (!dry_run->real->calls->query_bounds(dry_run->real, bound, partitions, count, err))
        return false;
    for (struct partition_offset *at = partitions; at < partitions + count; at++) {
        const struct partition *partition = partition_named(dry_run, at->topic, at->partition);
        if (partition->real_end == NOT_FROZEN)
            continue;
        if (bound == BOUND_TIME)
            at->offset = at->offset < partition->real_end ? at->offset : NO_OFFSET;
        else if (bound == BOUND_OLDEST)
            at->offset = MAX(MIN(at->offset, partition->real_end), partition->trimmed);
        else
            at->offset = partition->end;
    }
    return true;
}

static void dry_run_trim(struct broker *broker, const struct partition_offset *partitions,
                         size_t count)
{
    for (const struct partition_offset *at = partitions; at < partitions + count; at++) {
        struct partition *partition = partition_named(dry_run_of(broker), at->topic, at->partition);
        if (at->offset <= partition->end)
            partition->trimmed = MAX(partition->trimmed, at->offset);
    }
}

static bool dry_run_join(struct broker *broker, const char *const *topics, size_t count,
                         struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    struct topic_info *infos = memory_zeroed(count + 1, sizeof *infos);
    for (size_t i = 0; i < count; i++)
        infos[i].name = topic_named(dry_run, topics[i])->name;
    bool ok = dry_run_describe(broker, infos, count, err);
    if (ok) {
        dry_run->joining = true;
        dry_run->assignment.count = 0;
    }
    for (size_t i = 0; ok && i < count; i++) {
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= infos[j].name == infos[i].name;
        for (int32_t j = 0; !repeated && j < infos[i].partition_count; j++)
            LIST_PUSH(dry_run->assignment,
                      (struct partition_offset){infos[i].name, j, NO_OFFSET, ""});
    }
    free(infos);
    return ok;
}

static bool dry_run_poll_group(struct broker *broker, int timeout_ms, struct group_event *event,
                               struct error *err)
{
    (void)err;
    struct dry_run_broker *dry_run = dry_run_of(broker);
    *event = (struct group_event){.kind = GROUP_QUIET};
    if (!dry_run->joining) {
        clock_sleep_ms(timeout_ms);
    } else if (dry_run->assigned) {
        event->kind = GROUP_REVOKED;
        dry_run->assigned = false;
    } else {
        /* A copy, as a join may come while the caller still reads it. */
        size_t count = dry_run->assignment.count;
        struct partition_offset *all = arena_zeroed(&dry_run->arena, count, sizeof *all);
        for (size_t i = 0; i < count; i++)
            all[i] = dry_run->assignment.items[i];
        *event = (struct group_event){GROUP_ASSIGNED, all, count};
        dry_run->assigned = true;
        dry_run->joining = false;
    }
    return true;
}

static bool dry_run_list_members(struct broker *broker, struct arena *arena,
                                 struct group_member **members, size_t *count, struct error *err)
{
    struct broker *real = dry_run_of(broker)->real;
    return real->calls->list_members(real, arena, members, count, err);
}

static bool dry_run_query_committed(struct broker *broker, struct partition_offset *partitions,
                                    size_t count, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    if (!dry_run->real->calls->query_committed(dry_run->real, partitions, count, err))
        return false;
    for (struct partition_offset *at = partitions; at < partitions + count; at++) {
        const struct partition *partition = partition_named(dry_run, at->topic, at->partition);
        if (partition->committed.topic) {
            at->offset = partition->committed.offset;
            memcpy(at->note, partition->committed.note, sizeof at->note);
        }
    }
    return true;
}

static bool dry_run_watch(struct broker *broker, const char *topic, int32_t number, int64_t offset,
                          void *tag, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    struct partition *partition = partition_named(dry_run, topic, number);
    assert(!partition->watched);
    bool really = offset < partition->real_end;
    if (really &&
        !dry_run->real->calls->watch(dry_run->real, topic, number, offset, partition, err))
        return false;
    partition->watched = true;
    partition->watched_really = really;
    partition->tag = tag;
    partition->position = offset;
    partition->announced_end = NO_OFFSET;
    partition->delivered = NULL;
    return true;
}

static void unwatch_really(struct dry_run_broker *dry_run, struct partition *partition)
{
    if (partition->watched_really)
        dry_run->real->calls->unwatch(dry_run->real, partition->topic->name, partition->number);
    partition->watched_really = false;
}

static void dry_run_unwatch(struct broker *broker, const char *topic, int32_t number)
{
    struct partition *partition = partition_named(dry_run_of(broker), topic, number);
    unwatch_really(dry_run_of(broker), partition);
    partition->watched = false;
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct kept *kept = handle;
    if (index < kept->header_count)
        *header = kept->headers[index];
    return index < kept->header_count;
}

/* Gives the next delivery of a watch that has passed the real records, if there is one. */
static bool deliver_kept(struct partition *partition, struct delivery *delivery)
{
    *delivery = (struct delivery){
        .kind = DELIVERY_END,
        .tag = partition->tag,
        .record = {.timestamp_ms = NO_TIMESTAMP,
                   .source = partition->topic->name,
                   .partition = partition->number,
                   .offset = partition->position},
    };
    if (partition->position > partition->end || partition->position < partition->trimmed) {
        delivery->kind = DELIVERY_GONE;
        partition->watched = false;
        return true;
    }
    struct kept *kept = partition->delivered ? partition->delivered->next : partition->kept.first;
    while (kept && kept->offset < partition->position)
        kept = kept->next;
    if (!kept) {
        bool is_news = partition->announced_end != partition->end;
        delivery->record.offset = partition->position = partition->announced_end = partition->end;
        return is_news;
    }
    delivery->kind = DELIVERY_RECORD;
    delivery->record.key = kept->key;
    delivery->record.value = kept->value;
    delivery->record.headers = (struct headers){get_header, kept};
    delivery->record.timestamp_ms = kept->timestamp_ms;
    delivery->record.offset = kept->offset;
    partition->delivered = kept;
    partition->position = kept->offset + 1;
    return true;
}

static size_t poll_kept(struct dry_run_broker *dry_run, struct delivery *deliveries,
                        size_t capacity)
{
    size_t count = 0;
    for (size_t i = 0; i < dry_run->partitions.count; i++) {
        struct partition *partition = dry_run->partitions.items[i];
        while (partition->kept.first && partition->kept.first->offset < partition->trimmed) {
            partition->delivered = NULL;
            free(kept_pop(&partition->kept));
        }
        if (partition->position < partition->real_end)
            continue;
        unwatch_really(dry_run, partition);
        while (partition->watched && count < capacity &&
               deliver_kept(partition, &deliveries[count]))
            count++;
    }
    return count;
}

/* Returns whether a real delivery is passed on. */
static bool take_real(struct dry_run_broker *dry_run, struct delivery *delivery)
{
    struct partition *partition = delivery->tag;
    delivery->tag = partition->tag;
    if (delivery->kind == DELIVERY_GONE) {
        unwatch_really(dry_run, partition);
        partition->watched = false;
        return true;
    }
    int64_t offset = delivery->record.offset;
    partition->position = MIN(offset + (delivery->kind == DELIVERY_RECORD), partition->real_end);
    return offset < partition->real_end;
}

static bool dry_run_poll(struct broker *broker, int timeout_ms, struct delivery *deliveries,
                         size_t capacity, size_t *count, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    *count = poll_kept(dry_run, deliveries, capacity);
    if (*count)
        return true;
    size_t real_count;
    if (!dry_run->real->calls->poll(dry_run->real, timeout_ms, deliveries, capacity, &real_count,
                                    err))
        return false;
    for (size_t i = 0; i < real_count; i++)
        if (take_real(dry_run, &deliveries[i]))
            deliveries[(*count)++] = deliveries[i];
    return true;
}

static struct producer_topic *dry_run_open_producer_topic(struct broker *broker, const char *topic,
                                                          enum topic_role role)
{
    struct dry_run_topic *opened = topic_named(dry_run_of(broker), topic);
    opened->role = role;
    return (struct producer_topic *)opened;
}

/* The handles that this broker gives out are its own topics. */
static struct dry_run_topic *topic_of(const struct message *message)
{
    return (struct dry_run_topic *)message->producer_topic;
}

static bool is_read_back(const struct dry_run_topic *topic)
{
    return topic->role == TOPIC_INBOX || topic->role == TOPIC_CONTROL;
}

static struct slice copy_to(char **room, struct slice bytes)
{
    if (!bytes.data)
        return NO_SLICE;
    struct slice copy = {memcpy(*room, bytes.data, bytes.size), bytes.size};
    *room += bytes.size;
    return copy;
}

/* Of a message that will be dropped, it keeps only where the offset goes. */
static struct kept *keep(struct dry_run_broker *dry_run, const struct message *sent)
{
    struct message message = is_read_back(topic_of(sent)) ? *sent : (struct message){0};
    size_t size = message.key.size + message.value.size;
    for (size_t i = 0; i < message.header_count; i++)
        size +=
            sizeof(struct header) + message.headers[i].name.size + message.headers[i].value.size;
    struct kept *kept = memory_zeroed(1, sizeof *kept + size + 1);
    char *room = (char *)&kept->headers[message.header_count];
    kept->partition = partition_of(dry_run, topic_of(sent), sent->partition);
    kept->offset_out = sent->offset;
    kept->timestamp_ms = clock_wall_ms();
    kept->key = copy_to(&room, message.key);
    kept->value = copy_to(&room, message.value);
    kept->header_count = message.header_count;
    for (size_t i = 0; i < message.header_count; i++) {
        kept->headers[i].name = copy_to(&room, message.headers[i].name);
        kept->headers[i].value = copy_to(&room, message.headers[i].value);
    }
    return kept;
}

static bool freeze(struct dry_run_broker *dry_run, struct partition *partition, struct error *err)
{
    if (partition->real_end != NOT_FROZEN)
        return true;
    struct partition_offset end = {.topic = partition->topic->name, .partition = partition->number};
    if (!dry_run->real->calls->query_bounds(dry_run->real, BOUND_NEWEST, &end, 1, err))
        return false;
    partition->real_end = partition->end = MAX(end.offset, 0);
    return true;
}

static void publish(struct kept *kept)
{
    struct partition *partition = kept->partition;
    kept->offset = partition->end++;
    if (kept->offset_out)
        *kept->offset_out = kept->offset;
    if (is_read_back(partition->topic))
        kept_push(&partition->kept, kept);
    else
        free(kept);
}

static void print_later(struct dry_run_broker *dry_run, const struct message *message)
{
    if (!topic_role_is_feed(topic_of(message)->role))
        return;
    buffer_append(&dry_run->feed_lines, message->value.data ? message->value : SLICE("null"));
    buffer_append_byte(&dry_run->feed_lines, '\n');
}

static bool print_now(struct dry_run_broker *dry_run, struct error *err)
{
    size_t size = dry_run->feed_lines.size;
    dry_run->feed_lines.size = 0;
    if (size && (fwrite(dry_run->feed_lines.data, 1, size, dry_run->feed) != size ||
                 fflush(dry_run->feed) != 0))
        return error_system(err, errno, "write", "the feed");
    return true;
}

static void dry_run_send(struct broker *broker, const struct message *message)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    print_later(dry_run, message);
    if (is_read_back(topic_of(message)) || message->offset)
        kept_push(&dry_run->sent, keep(dry_run, message));
}

static bool dry_run_commit(struct broker *broker, const struct partition_offset *offsets,
                           size_t count, struct producer_topic **refused, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    *refused = NULL;
    for (struct kept *kept = dry_run->sent.first; kept; kept = kept->next)
        if (!freeze(dry_run, kept->partition, err))
            return false;
    while (dry_run->sent.first)
        publish(kept_pop(&dry_run->sent));
    for (const struct partition_offset *at = offsets; at < offsets + count; at++) {
        struct partition *partition = partition_named(dry_run, at->topic, at->partition);
        partition->committed = *at;
        partition->committed.topic = partition->topic->name;
    }
    return print_now(dry_run, err);
}

static bool dry_run_reset(struct broker *broker, struct error *err)
{
    (void)err;
    kept_clear(&dry_run_of(broker)->sent);
    dry_run_of(broker)->feed_lines.size = 0;
    return true;
}

static bool dry_run_append(struct broker *broker, const struct message *message, struct error *err)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    if (!freeze(dry_run, partition_of(dry_run, topic_of(message), message->partition), err))
        return false;
    publish(keep(dry_run, message));
    return true;
}

static void dry_run_close(struct broker *broker)
{
    struct dry_run_broker *dry_run = dry_run_of(broker);
    dry_run->real->calls->close(dry_run->real);
    kept_clear(&dry_run->sent);
    for (size_t i = 0; i < dry_run->partitions.count; i++)
        kept_clear(&dry_run->partitions.items[i]->kept);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&dry_run->topics, &cursor));)
        free(((struct dry_run_topic *)item->value)->partitions.items);
    map_free(&dry_run->topics);
    free(dry_run->partitions.items);
    free(dry_run->assignment.items);
    buffer_free(&dry_run->feed_lines);
    arena_free(&dry_run->arena);
    free(dry_run);
}

static const struct broker_calls calls = {
    .describe = dry_run_describe,
    .list_topics = dry_run_list_topics,
    .prepare_topics = dry_run_prepare_topics,
    .query_bounds = dry_run_query_bounds,
    .trim = dry_run_trim,
    .join = dry_run_join,
    .poll_group = dry_run_poll_group,
    .query_committed = dry_run_query_committed,
    .list_members = dry_run_list_members,
    .watch = dry_run_watch,
    .unwatch = dry_run_unwatch,
    .poll = dry_run_poll,
    .open_producer_topic = dry_run_open_producer_topic,
    .send = dry_run_send,
    .commit = dry_run_commit,
    .reset = dry_run_reset,
    .append = dry_run_append,
    .close = dry_run_close,
};

struct broker *dry_run_open(struct broker *real, FILE *feed)
{
    struct dry_run_broker *dry_run = memory_zeroed(1, sizeof *dry_run);
    dry_run->broker.calls = &calls;
    dry_run->real = real;
    dry_run->feed = feed;
    return &dry_run->broker;
}
