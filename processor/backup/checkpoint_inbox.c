#include "processor/backup/checkpoint_inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/map.h"
#include "connectors/files/file_mark.h"
#include "connectors/remote.h"
#include "processor/backup/checkpoint.h"
#include "processor/plan/topics.h"
#include "processor/protocol/inbox.h"
#include "state/notes.h"

#define SIZE_BYTES 4
#define UNWRITTEN_BYTES_MAX (8 * MIB)

struct inbox {
    const struct table_view *table;
    struct partition_offset next;
    int64_t end;
    const char *path;
    struct buffer unwritten;
    bool watched, has_file;
};

struct saving {
    struct view *view;
    LIST(struct inbox) inboxes;
    size_t watched_count, unwritten_bytes;
    struct map file_offsets; /* By struct file_id, to the int64_t of its last record read. */
    struct arena scratch;
};

static const char *inbox_path(struct arena *arena, const char *folder,
                              const struct shard_view *shard)
{
    return arena_format(arena, "%s/%" PRIu32 ".mail", folder, shard->space);
}

static bool check_topic(const struct definition *definition, const struct topic_info *topic,
                        struct error *err)
{
    bool recreated =
        definition->inbox_id[0] && topic->id[0] && strcmp(definition->inbox_id, topic->id) != 0;
    if (topic->partition_count >= definition->key_shard_count && !recreated)
        return true;
    error_set(err, ERROR_FATAL, "inbox_lost", "topic \"%s\" %s", topic->name,
              topic->forbidden         ? "may not be read by this user"
              : topic->partition_count ? "has been deleted and made again"
                                       : "does not exist");
    return error_hint(err, "A checkpoint needs the records that are on their way between shards, "
                           "which that topic holds. Grant the right to read it; or if it is gone, "
                           "bring the table back with `tideline replay --from source`.");
}

static bool find_inboxes(struct saving *saving, const char *folder, struct error *err)
{
    struct view *view = saving->view;
    struct topic_info *topics = arena_zeroed(&view->arena, view->tables.count, sizeof *topics);
    for (size_t i = 0; i < view->tables.count; i++)
        topics[i].name =
            topic_name(&view->arena, view->name, view->tables.items[i].name, TOPIC_INBOX);
    if (!remote_describe(view->broker, topics, view->tables.count, err))
        return false;
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        if (!table->definition)
            continue;
        if (!check_topic(table->definition, &topics[i], err))
            return false;
        for (int32_t j = 0; j < MIN(table->definition->shard_count, topics[i].partition_count); j++)
            if (table->shards[j].present)
                LIST_PUSH(
                    saving->inboxes,
                    (struct inbox){
                        .table = table,
                        .next = {topics[i].name, j, table->shards[j].progress.inbox_offset, ""},
                        .path = inbox_path(&view->arena, folder, &table->shards[j])});
    }
    return true;
}

static bool watch_all(struct saving *saving, struct error *err)
{
    struct broker *broker = saving->view->broker;
    size_t count = saving->inboxes.count;
    struct partition_offset *ends = arena_zeroed(&saving->view->arena, count, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = saving->inboxes.items[i].next;
    if (!remote_query_bounds(broker, BOUND_NEWEST, ends, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct inbox *inbox = &saving->inboxes.items[i];
        inbox->end = ends[i].offset;
        if (inbox->next.offset >= inbox->end)
            continue;
        if (!remote_watch(broker, inbox->next.topic, inbox->next.partition, inbox->next.offset,
                          inbox, err))
            return false;
        inbox->watched = true;
        saving->watched_count++;
    }
    return true;
}

static void unwatch(struct saving *saving, struct inbox *inbox)
{
    struct broker *broker = saving->view->broker;
    if (inbox->watched)
        broker->calls->unwatch(broker, inbox->next.topic, inbox->next.partition);
    saving->watched_count -= inbox->watched;
    inbox->watched = false;
}

static bool write_out(struct inbox *inbox, bool durable, struct error *err)
{
    inbox->has_file |= inbox->unwritten.size > 0;
    if (!inbox->has_file)
        return true;
    int file = open(inbox->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return error_system(err, errno, "make", inbox->path);
    bool written = disk_write(file, buffer_slice(&inbox->unwritten), inbox->path, err) &&
                   (!durable || fsync(file) == 0 || error_system(err, errno, "sync", inbox->path));
    close(file);
    buffer_free(&inbox->unwritten);
    return written;
}

static bool write_all_out(struct saving *saving, bool durable, struct error *err)
{
    saving->unwritten_bytes = 0;
    for (size_t i = 0; i < saving->inboxes.count; i++)
        if (!write_out(&saving->inboxes.items[i], durable, err))
            return false;
    return true;
}

struct file_id {
    uint32_t table, flow;
    int32_t number;
};

static struct file_id file_id_of(const struct saving *saving, const struct table_view *table,
                                 uint32_t flow, int32_t number)
{
    return (struct file_id){(uint32_t)(table - saving->view->tables.items), flow, number};
}

struct marking {
    struct saving *saving;
    const struct table_view *table;
};

static bool note_mark(void *context, struct slice name, struct slice packed, struct error *err)
{
    const struct marking *marking = context;
    struct saving *saving = marking->saving;
    struct file_mark mark;
    if (name.size == 0 || !file_mark_decode(packed, &mark))
        return error_damaged(err, "file mark");
    struct file_id id =
        file_id_of(saving, marking->table, (unsigned char)name.data[0], mark.number);
    int64_t *offset = arena_alloc(&saving->view->arena, sizeof *offset);
    *offset = mark.place.offset;
    map_place(&saving->file_offsets, (struct slice){(const char *)&id, sizeof id})->value = offset;
    return true;
}

static bool load_marks(struct saving *saving, struct error *err)
{
    for (size_t i = 0; i < saving->inboxes.count; i++) {
        const struct inbox *inbox = &saving->inboxes.items[i];
        const struct shard_view *shard = &inbox->table->shards[inbox->next.partition];
        if (shard->present && definition_reads_files(inbox->table->definition) &&
            !notes_visit(saving->view->store, shard->space, NOTE_FILE, note_mark,
                         &(struct marking){saving, inbox->table}, err))
            return false;
    }
    return true;
}

/* Whether the sender, going on from the checkpoint, reads the record and sends it again. */
static bool will_be_sent(const struct saving *saving, const struct table_view *table,
                         const struct inbox_message *inbox_message)
{
    if (inbox_message->kind != INBOX_RECORD)
        return false;
    if (inbox_message->record.from_file) {
        struct file_id id =
            file_id_of(saving, table, inbox_message->flow, inbox_message->record.partition);
        const int64_t *read =
            map_get(&saving->file_offsets, (struct slice){(const char *)&id, sizeof id});
        return !read || inbox_message->record.offset > *read;
    }
    for (int32_t i = 0; i < table->definition->shard_count; i++) {
        const struct source_partition *source_partition = &table->definition->source_partitions[i];
        if (source_partition->flow == inbox_message->flow &&
            source_partition->partition == inbox_message->record.partition)
            return inbox_message->record.offset >= table->shards[i].progress.source_offset;
    }
    return true;
}

static bool keep(struct saving *saving, struct inbox *inbox, struct slice packed, struct error *err)
{
    struct inbox_message inbox_message;
    arena_reset(&saving->scratch);
    if (!inbox_unpack(&inbox_message, packed, &saving->scratch, err))
        return error_locate(err, "topic \"%s\"", inbox->next.topic);
    if (will_be_sent(saving, inbox->table, &inbox_message))
        return true;
    pack_big_endian(&inbox->unwritten, packed.size, SIZE_BYTES);
    buffer_append(&inbox->unwritten, packed);
    saving->unwritten_bytes += packed.size;
    return saving->unwritten_bytes < UNWRITTEN_BYTES_MAX || write_all_out(saving, false, err);
}

static bool accept(struct saving *saving, const struct delivery *delivery, struct error *err)
{
    struct inbox *inbox = delivery->tag;
    if (delivery->kind == DELIVERY_GONE) {
        error_set(err, ERROR_FATAL, "inbox_trimmed",
                  "cannot read topic \"%s\" partition %" PRId32 " from offset %" PRId64,
                  inbox->next.topic, inbox->next.partition, inbox->next.offset);
        return error_hint(err, "Check that this user may read the topic. If it may, the group "
                               "outran this command: run it again, or stop the group first.");
    }
    bool is_record = delivery->kind == DELIVERY_RECORD;
    inbox->next.offset = delivery->record.offset + is_record;
    if (inbox->next.offset >= inbox->end)
        unwatch(saving, inbox);
    return !is_record || delivery->record.offset >= inbox->end ||
           keep(saving, inbox, delivery->record.value, err);
}

static bool refuse_stalled(const struct saving *saving, struct error *err)
{
    const struct inbox *inbox = saving->inboxes.items;
    while (!inbox->watched)
        inbox++;
    remote_stalled(inbox->next.topic, err);
    return error_detail(err, "A member that was killed may have left a transaction open there, "
                             "until it starts again or transaction.timeout.ms passes.");
}

/* Unlike other readers, it waits out an open transaction: committed messages may lie beyond one. */
static bool drain(struct saving *saving, struct error *err)
{
    struct delivery *deliveries = memory_zeroed(REMOTE_POLL_RECORDS, sizeof *deliveries);
    int64_t moved_ms = clock_steady_ms();
    bool read = true;
    while (read && saving->watched_count) {
        size_t count = 0;
        read = remote_poll(saving->view->broker, deliveries, &count, err);
        for (size_t i = 0; read && i < count; i++) {
            const struct inbox *inbox = deliveries[i].tag;
            int64_t offset = inbox->next.offset;
            read = !inbox->watched || accept(saving, &deliveries[i], err);
            if (inbox->next.offset > offset)
                moved_ms = clock_steady_ms();
        }
        if (read && saving->watched_count && clock_steady_ms() - moved_ms > REMOTE_PATIENCE_MS)
            read = refuse_stalled(saving, err);
    }
    free(deliveries);
    return read;
}

bool checkpoint_save_inbox(struct view *view, const char *folder, struct error *err)
{
    struct saving saving = {.view = view};
    bool saved = find_inboxes(&saving, folder, err) && load_marks(&saving, err) &&
                 watch_all(&saving, err) && drain(&saving, err) &&
                 write_all_out(&saving, true, err);
    for (size_t i = 0; i < saving.inboxes.count; i++) {
        unwatch(&saving, &saving.inboxes.items[i]);
        buffer_free(&saving.inboxes.items[i].unwritten);
    }
    free(saving.inboxes.items);
    map_free(&saving.file_offsets);
    arena_free(&saving.scratch);
    return saved;
}

/* Replaces the content of `out`. */
static bool read_exactly(FILE *file, size_t size, struct buffer *out)
{
    out->size = 0;
    out->size = fread(buffer_reserve(out, size), 1, size, file);
    return out->size == size;
}

bool checkpoint_inbox(struct view *view, const char *table, int32_t shard,
                      bool (*visit)(void *context, struct slice packed_message, struct error *err),
                      void *context, struct error *err)
{
    const struct table_view *found = view_find_table(view, table, err);
    if (!found || shard >= found->definition->shard_count)
        return found != NULL;
    const char *path = inbox_path(&view->arena, view->state_folder, &found->shards[shard]);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno == ENOENT || error_system(err, errno, "open", path);
    struct buffer bytes = {0};
    bool read = true;
    while (read && read_exactly(file, SIZE_BYTES, &bytes)) {
        size_t size =
            unpack_big_endian(&(struct unpacker){.rest = buffer_slice(&bytes)}, SIZE_BYTES);
        read = read_exactly(file, size, &bytes) ? visit(context, buffer_slice(&bytes), err)
                                                : error_system(err, EIO, "read", path);
    }
    read = read && (!ferror(file) || error_system(err, EIO, "read", path));
    buffer_free(&bytes);
    fclose(file);
    return read;
}
