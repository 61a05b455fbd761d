#include "tests/simulation/oracles.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "processor/protocol/dead_letter.h"
#include "processor/query/mirror.h"
#include "processor/query/scan.h"
#include "tests/simulation/feed_reader.h"

/* One table under examination. */
struct trial {
    struct world *world;
    const struct target_table *table;
    struct view *view;
    const struct table_view *restored;
    struct arena *arena;
    struct error *err;
};

static void sort(struct lines *lines)
{
    if (lines->count)
        qsort(lines->items, lines->count, sizeof *lines->items, text_compare_pointed);
}

/* Compares two collections of lines, whatever their order. */
static bool check_same(const struct trial *trial, const char *oracle, const char *what,
                       struct lines *got, struct lines *want)
{
    sort(got);
    sort(want);
    for (size_t i = 0; i < MAX(got->count, want->count); i++) {
        const char *a = i < got->count ? got->items[i] : "nothing";
        const char *b = i < want->count ? want->items[i] : "nothing";
        if (strcmp(a, b) != 0)
            return error_set(trial->err, ERROR_FATAL, oracle, "%s has <%s> in place of <%s>", what,
                             a, b);
    }
    return true;
}

static bool scan_rows(const struct trial *trial, struct lines *rows)
{
    struct scan *scan =
        scan_open(trial->view, trial->restored, &(struct scan_filter){0}, trial->err);
    if (!scan)
        return false;
    for (struct scan_row row; scan_next(scan, &row);) {
        struct slice parts[LINE_PART_COUNT];
        for (size_t i = 0; i < LINE_PART_COUNT; i++) {
            size_t column = columns_find(scan_columns(scan), slice_of(line_part_names[i]));
            parts[i] = column == NO_COLUMN ? NO_SLICE : row.cells[column];
        }
        LIST_PUSH(*rows, line_of(trial->arena, parts));
    }
    return scan_close(scan, trial->err);
}

static bool check_model(const struct trial *trial, struct lines *rows)
{
    struct lines want = {0};
    model_rows(trial->table, trial->arena, &want);
    bool same = check_same(trial, "model", "the table", rows, &want);
    free(want.items);
    return same;
}

static bool check_feed(const struct trial *trial, struct lines *rows, const struct world *reference)
{
    struct applied_feed feed = {0}, other = {0};
    bool sound = feed_apply(trial->world, trial->table, trial->arena, &feed, trial->err) &&
                 check_same(trial, "feed", "the applied feed", &feed.rows, rows);
    if (sound && workload_fixes_feed(trial->table))
        sound = feed_apply(reference, trial->table, trial->arena, &other, trial->err) &&
                check_same(trial, "batching", "the feed", &feed.records, &other.records);
    applied_feed_free(&feed);
    applied_feed_free(&other);
    return sound;
}

static bool check_family(const struct trial *trial, struct store *store,
                         const struct stored_shard *shard, enum family family)
{
    struct store_cursor *ours = store_cursor_new(store, shard->space, family);
    struct store_cursor *restored =
        store_cursor_new(trial->view->store, trial->restored->shards[shard->index].space, family);
    bool same = true;
    for (bool more = true; more && same;) {
        struct slice keys[2], values[2];
        more = store_cursor_next(ours, &keys[0], &values[0]);
        same = more == store_cursor_next(restored, &keys[1], &values[1]) &&
               (!more || (slice_equal(keys[0], keys[1]) && slice_equal(values[0], values[1])));
    }
    bool read = store_cursor_close(ours, trial->err);
    read = store_cursor_close(restored, trial->err) && read;
    return read && (same || error_set(trial->err, ERROR_FATAL, "restore",
                                      "a store's shard %d is not its changelog's, in family '%c'",
                                      shard->index, family));
}

static bool check_store(const struct trial *trial, struct store *store, bool *held)
{
    struct stored_shard *shards;
    size_t count;
    if (!store_list_shards(store, trial->arena, &shards, &count, trial->err))
        return false;
    for (const struct stored_shard *shard = shards; shard < shards + count; shard++) {
        if (strcmp(shard->table, trial->table->name) != 0 || shard->copy.stale)
            continue;
        if (!check_family(trial, store, shard, FAMILY_HEAD) ||
            !check_family(trial, store, shard, FAMILY_ENTRY) ||
            !check_family(trial, store, shard, FAMILY_NOTE))
            return false;
        held[shard->index] = true;
    }
    return true;
}

static bool check_stores(const struct trial *trial)
{
    int32_t shard_count = trial->restored->definition->shard_count;
    bool *held = arena_zeroed(trial->arena, (size_t)shard_count, sizeof *held);
    for (int i = 0; i < trial->world->conditions.process_count; i++)
        if (!check_store(trial, trial->world->processes[i].disk.store, held))
            return false;
    for (int32_t i = 0; i < shard_count; i++)
        if (!held[i])
            return error_set(trial->err, ERROR_FATAL, "restore", "no store has shard %d", i);
    return true;
}

static const char *place_line(const struct trial *trial, const struct record *record)
{
    return arena_format(trial->arena, "%s:%d:%" PRId64 " %.*s", record->source, record->partition,
                        record->offset, SLICE_ARGS(record->value));
}

static void list_bad_records(const struct trial *trial, const struct source_topic *topic,
                             struct lines *lines)
{
    size_t partition_count = (size_t)fake_kafka_partition_count(trial->world->kafka, topic->name);
    int64_t *ends = arena_zeroed(trial->arena, partition_count, sizeof *ends);
    for (size_t i = 0; i < topic->postings.count; i++) {
        const struct message *message = &topic->postings.items[i].message;
        struct record record = {.value = message->value,
                                .source = topic->name,
                                .partition = message->partition,
                                .offset = ends[message->partition]++};
        if (topic->postings.items[i].bad)
            LIST_PUSH(*lines, place_line(trial, &record));
    }
}

static bool check_intake(const struct trial *trial)
{
    struct lines letters = {0}, bad = {0};
    uint64_t posted = 0;
    for (size_t i = 0; i < trial->table->topic_count; i++) {
        list_bad_records(trial, trial->table->topics[i], &bad);
        posted += trial->table->topics[i]->postings.count;
    }
    struct record message;
    for (int64_t offset = 0;
         fake_kafka_read(trial->world->kafka, WORLD_GROUP ".dead-letters", 0, &offset, &message);) {
        struct dead_letter letter;
        if (!dead_letter_from_message(&letter, &message, trial->arena))
            LIST_PUSH(letters, "a message that is no dead letter");
        else if (strcmp(letter.table, trial->table->name) == 0)
            LIST_PUSH(letters, place_line(trial, &letter.record));
    }
    bool same = check_same(trial, "intake", "the dead-letter topic", &letters, &bad);
    free(letters.items);
    free(bad.items);
    uint64_t counted = table_view_count(trial->restored, COUNT_RECORDS);
    return same &&
           (counted == posted ||
            error_set(trial->err, ERROR_FATAL, "intake",
                      "it has counted %" PRIu64 " of %" PRIu64 " records", counted, posted));
}

static bool check_table(struct trial *trial, const struct world *reference)
{
    struct lines rows = {0};
    trial->restored = view_find_table(trial->view, trial->table->name, trial->err);
    bool sound = trial->restored && scan_rows(trial, &rows) && check_model(trial, &rows) &&
                 check_feed(trial, &rows, reference) && check_stores(trial) && check_intake(trial);
    free(rows.items);
    return sound || error_locate(trial->err, "table %s", trial->table->name);
}

bool oracles_check(struct world *world, const struct world *reference, struct error *err)
{
    fake_kafka_compact(world->kafka);
    struct broker *reader = fake_kafka_connect(world->kafka, WORLD_GROUP, "reader");
    struct view *view = view_open_group(reader, WORLD_GROUP, world->folder, err);
    bool sound = view && mirror_follow(view, NULL, err);
    for (size_t i = 0; sound && i < world->workload->table_count; i++) {
        struct trial trial = {world, &world->workload->tables[i], view, NULL, &view->arena, err};
        sound = check_table(&trial, reference);
    }
    view_close(view);
    reader->calls->close(reader);
    return sound;
}
