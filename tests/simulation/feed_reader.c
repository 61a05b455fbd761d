#include "tests/simulation/feed_reader.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "schemas/json/json_read.h"

struct feed_reader {
    struct arena *arena;
    int32_t partition_count;
    struct json_document document;
    struct map rows;      /* From a Kafka key to its line, or to NULL once deleted. */
    struct map sequences; /* From an id to its last __seq. */
};

static struct slice member(const struct feed_reader *reader, const char *name)
{
    const struct json_token *token = json_member(reader->document.tokens, slice_of(name));
    return token ? token->text : NO_SLICE;
}

/* These return what is wrong, or NULL. */

static const char *check_place(const struct feed_reader *reader, const struct record *record)
{
    struct slice id = member(reader, "id"), start = member(reader, "__START_AT");
    const char *keys = arena_format(reader->arena, "{\"id\":%.*s}", SLICE_ARGS(id));
    const char *identity = arena_format(reader->arena, "{\"id\":%.*s,\"__START_AT\":%.*s}",
                                        SLICE_ARGS(id), SLICE_ARGS(start));
    if (!slice_equal(record->key, slice_of(start.size ? identity : keys)))
        return "a Kafka key that is not the row's identity";
    if (record->partition !=
        hash_partition(PARTITIONER_MURMUR2, slice_of(keys), reader->partition_count))
        return "a record outside its key's partition";
    return NULL;
}

static const char *advance_sequence(struct feed_reader *reader)
{
    struct map_item *item = map_place(&reader->sequences, member(reader, "id"));
    if (!item->value)
        item->value = arena_zeroed(reader->arena, 1, sizeof(uint64_t));
    uint64_t *last = item->value;
    uint64_t sequence;
    if (!text_to_unsigned(member(reader, "__seq"), &sequence) || sequence <= *last)
        return "a __seq that does not rise";
    return sequence == ++*last ? NULL : "a gap in __seq";
}

static const char *change_row(struct feed_reader *reader, struct slice key, const char *line)
{
    struct map_item *item = map_place(&reader->rows, key);
    const char *before = item->value;
    struct slice kind = member(reader, "__change");
    bool same = before && strcmp(before, line) == 0;
    item->value = slice_equal(kind, SLICE("\"D\"")) ? NULL : (char *)line;
    if (slice_equal(kind, SLICE("\"I\"")))
        return before ? "an I for a row that exists" : NULL;
    if (slice_equal(kind, SLICE("\"U\"")))
        return !before ? "a U for a row that does not exist"
               : same  ? "a U that changes nothing"
                       : NULL;
    if (slice_equal(kind, SLICE("\"D\"")))
        return !before ? "a D for a row that does not exist"
               : same  ? NULL
                       : "a D without the last stored row";
    return "an unknown __change";
}

static bool take(struct feed_reader *reader, const struct record *record, struct lines *records,
                 struct error *err)
{
    if (!json_parse(&reader->document, record->value, 1, err))
        return false;
    struct slice parts[LINE_PART_COUNT];
    for (size_t i = 0; i < LINE_PART_COUNT; i++)
        parts[i] = member(reader, line_part_names[i]);
    const char *line = line_of(reader->arena, parts);
    const char *wrong = check_place(reader, record);
    if (!wrong)
        wrong = advance_sequence(reader);
    if (!wrong)
        wrong = change_row(reader, record->key, line);
    if (wrong)
        return error_set(err, ERROR_FATAL, "feed", "the feed has %s: %.*s", wrong,
                         SLICE_ARGS(record->value));

    /* Not the bytes, since those also show which columns the shard's other keys have brought. */
    struct slice kind = member(reader, "__change"), sequence = member(reader, "__seq");
    struct slice stamp = member(reader, "__stamp"), late = member(reader, "__late");
    LIST_PUSH(*records, arena_format(reader->arena, "%s: %.*s #%.*s at %.*s, late %.*s", line,
                                     SLICE_ARGS(kind), SLICE_ARGS(sequence), SLICE_ARGS(stamp),
                                     SLICE_ARGS(late)));
    return true;
}

bool feed_apply(const struct world *world, const struct target_table *table, struct arena *arena,
                struct applied_feed *feed, struct error *err)
{
    const char *topic = arena_format(arena, WORLD_GROUP ".%s.feed", table->name);
    struct feed_reader reader = {
        .arena = arena, .partition_count = fake_kafka_partition_count(world->kafka, topic)};
    bool sound = true;
    for (int32_t partition = 0; partition < reader.partition_count; partition++) {
        struct record record;
        int64_t offset = 0;
        while (sound && fake_kafka_read(world->kafka, topic, partition, &offset, &record))
            sound = take(&reader, &record, &feed->records, err);
    }
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reader.rows, &cursor));)
        if (item->value)
            LIST_PUSH(feed->rows, item->value);
    json_document_free(&reader.document);
    map_free(&reader.rows);
    map_free(&reader.sequences);
    return sound;
}

void applied_feed_free(struct applied_feed *feed)
{
    free(feed->rows.items);
    free(feed->records.items);
}
