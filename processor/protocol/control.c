#include "processor/protocol/control.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/pack.h"
#include "schemas/record/limits.h"
#include "state/progress.h"

/* A message is the format version, one of these, bytes(subject), and what the kind needs. */
enum control_kind {
    CONTROL_DEFINITION = 1,
    CONTROL_PROBLEM,
    CONTROL_SKIP,
    CONTROL_REDRIVEN,
    CONTROL_CENSUS,
    CONTROL_WANTED_END,
    CONTROL_DROP,
    CONTROL_MISSING_KEYS,
    CONTROL_SCHEMA,
    CONTROL_LOSS,
};

struct control {
    struct map definitions; /* By table. */
    LIST(struct definition *) revisions;
    struct map schemas;      /* By table. */
    struct map problems;     /* By table, to struct error. */
    struct map skips;        /* A set. */
    struct map missing_keys; /* By table and snapshot, to the uint64_t choice. */
    size_t choice_count;
    struct map losses;   /* By place, to the uint64_t offset before which its loss is accepted. */
    struct map redriven; /* By table and shard, to uint64_t. */
    struct map census;   /* A set of "topic:source", and ":source" for each that has one. */
    struct map wanted_ends;        /* By source partition, to uint64_t. */
    struct map dropped;            /* By table, to the uint64_t end of its dead letters. */
    struct map dropped_changelogs; /* A set of "table:id". */
};

struct control *control_new(void)
{
    return memory_zeroed(1, sizeof(struct control));
}

static void free_with_values(struct map *map)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(map, &cursor));)
        free(item->value);
    map_free(map);
}

void control_free(struct control *control)
{
    if (!control)
        return;
    for (size_t i = 0; i < control->revisions.count; i++)
        definition_free(control->revisions.items[i]);
    free(control->revisions.items);
    map_free(&control->definitions);
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&control->schemas, &cursor));)
        schema_free(item->value);
    free_with_values(&control->schemas);
    map_free(&control->skips);
    free_with_values(&control->losses);
    map_free(&control->census);
    free_with_values(&control->problems);
    free_with_values(&control->redriven);
    free_with_values(&control->missing_keys);
    free_with_values(&control->wanted_ends);
    free_with_values(&control->dropped);
    map_free(&control->dropped_changelogs);
    free(control);
}

static bool accept_definition(struct control *control, struct slice table, struct slice packed,
                              struct error *err)
{
    struct definition *proposed = definition_unpack(packed, err);
    if (!proposed)
        return false;
    const struct definition *current = map_get(&control->definitions, table);
    if (proposed->revision != (current ? current->revision : 0) + 1) {
        definition_free(proposed);
        return true;
    }
    map_place(&control->definitions, table)->value = proposed;
    LIST_PUSH(control->revisions, proposed);
    return true;
}

static void accept_problem(struct control *control, struct slice table, struct unpacker *in)
{
    struct map_item *item = map_place(&control->problems, table);
    free(item->value);
    item->value = stop_unpack(in);
}

static struct table_schema *place_schema(struct control *control, struct slice table)
{
    struct map_item *item = map_place(&control->schemas, table);
    if (!item->value)
        item->value = memory_zeroed(1, sizeof(struct table_schema));
    return item->value;
}

static bool accept_reports(struct control *control, struct slice table, struct unpacker *in,
                           struct error *err)
{
    while (in->rest.size && map_get(&control->definitions, table))
        if (!schema_take(place_schema(control, table), unpack_bytes(in)))
            return error_damaged(err, "schema");
    return true;
}

static void keep_highest(struct map *numbers, struct slice subject, uint64_t number)
{
    struct map_item *item = map_place(numbers, subject);
    if (!item->value)
        item->value = memory_zeroed(1, sizeof number);
    uint64_t *highest = item->value;
    *highest = MAX(*highest, number);
}

static char *census_subject(struct slice source, struct slice topic)
{
    return memory_format("%.*s:%.*s", SLICE_ARGS(topic), SLICE_ARGS(source));
}

static bool is_counted(const struct control *control, struct slice source, struct slice topic)
{
    char *subject = census_subject(source, topic);
    bool counted = map_get(&control->census, slice_of(subject));
    free(subject);
    return counted;
}

static void accept_census(struct control *control, struct slice source, struct unpacker *in)
{
    if (is_counted(control, source, SLICE("")))
        return;
    for (struct slice topic = SLICE(""); !in->failed; topic = unpack_bytes(in)) {
        char *subject = census_subject(source, topic);
        map_place(&control->census, slice_of(subject))->value = control;
        free(subject);
    }
}

static char *shard_subject(const char *table, int32_t shard)
{
    return memory_format("%s:%d", table, shard);
}

static void forget(struct map *owning, struct slice subject)
{
    struct map_item *item = map_place(owning, subject);
    free(item->value);
    item->value = NULL;
}

/* One that comes late must not drop a newer table of that name. */
static void accept_drop(struct control *control, struct slice table, struct unpacker *in)
{
    struct slice id = unpack_bytes(in);
    const struct definition *current = map_get(&control->definitions, table);
    if (current && !slice_equal(id, slice_of(current->changelog_id)))
        return;
    for (int32_t shard = 0; current && shard < current->shard_count; shard++) {
        char *subject = shard_subject(current->table, shard);
        forget(&control->redriven, slice_of(subject));
        free(subject);
    }
    map_place(&control->definitions, table)->value = NULL;
    forget(&control->problems, table);
    schema_free(place_schema(control, table));
    keep_highest(&control->dropped, table, unpack_varint(in));
    char *subject = memory_format("%.*s:%.*s", SLICE_ARGS(table), SLICE_ARGS(id));
    map_place(&control->dropped_changelogs, slice_of(subject))->value = control;
    free(subject);
}

bool control_accept(struct control *control, struct slice message, struct error *err)
{
    struct unpacker in = {.rest = message};
    unsigned version = unpack_byte(&in);
    unsigned kind = unpack_byte(&in);
    struct slice subject = unpack_bytes(&in);
    switch (format_version_is_known(version) && !in.failed ? kind : 0) {
    case CONTROL_DEFINITION:
        return accept_definition(control, subject, in.rest, err);
    case CONTROL_SCHEMA:
        return accept_reports(control, subject, &in, err);
    case CONTROL_PROBLEM:
        accept_problem(control, subject, &in);
        return true;
    case CONTROL_SKIP:
        map_place(&control->skips, subject)->value = control;
        /* Format 1 had one message for both requests. */
        if (version == 1)
            keep_highest(&control->losses, subject, INT64_MAX);
        return true;
    case CONTROL_LOSS:
        keep_highest(&control->losses, subject, unpack_varint(&in));
        control->choice_count++;
        return true;
    case CONTROL_REDRIVEN:
        keep_highest(&control->redriven, subject, unpack_varint(&in));
        return true;
    case CONTROL_CENSUS:
        accept_census(control, subject, &in);
        return true;
    case CONTROL_WANTED_END:
        keep_highest(&control->wanted_ends, subject, unpack_varint(&in));
        return true;
    case CONTROL_MISSING_KEYS:
        forget(&control->missing_keys, subject);
        keep_highest(&control->missing_keys, subject, unpack_varint(&in));
        control->choice_count++;
        return true;
    case CONTROL_DROP:
        accept_drop(control, subject, &in);
        return true;
    default:
        error_set(err, ERROR_FATAL, "control_unreadable",
                  "a control message is not in this version's format");
        return error_hint(err, "If a newer Tideline wrote it, upgrade this one. If the topic is "
                               "not Tideline's, choose another --name.");
    }
}

const struct definition *control_definition(const struct control *control, const char *table)
{
    return map_get(&control->definitions, slice_of(table));
}

const struct definition *control_next_definition(const struct control *control, size_t *cursor)
{
    for (const struct map_item *item; (item = map_next(&control->definitions, cursor));)
        if (item->value)
            return item->value;
    return NULL;
}

const struct table_schema *control_schema(const struct control *control, const char *table)
{
    static const struct table_schema empty;
    const struct table_schema *schema = map_get(&control->schemas, slice_of(table));
    return schema ? schema : &empty;
}

const struct error *control_problem(const struct control *control, const char *table)
{
    return map_get(&control->problems, slice_of(table));
}

const struct error *control_next_problem(const struct control *control, size_t *cursor,
                                         struct slice *table)
{
    for (const struct map_item *item; (item = map_next(&control->problems, cursor));) {
        *table = item->key;
        if (item->value)
            return item->value;
    }
    return NULL;
}

static char *skip_subject(const char *source, int32_t partition, int64_t offset)
{
    return memory_format("%s:%d:%lld", source, partition, (long long)offset);
}

/* With the topic's id, since an offset means nothing in a topic that was recreated. */
static char *source_subject(const struct definition *definition, int32_t shard)
{
    struct source_partition source_partition = definition->source_partitions[shard];
    const struct defined_flow *flow = &definition->flows[source_partition.flow];
    return memory_format("%s:%s:%d", flow->source, flow->topic_id, source_partition.partition);
}

bool control_skips(const struct control *control, const char *source, int32_t partition,
                   int64_t offset)
{
    char *subject = skip_subject(source, partition, offset);
    bool skips = map_get(&control->skips, slice_of(subject));
    free(subject);
    return skips;
}

int64_t control_loss_end(const struct control *control, const char *topic, int32_t partition,
                         int64_t offset)
{
    char *subject = skip_subject(topic, partition, offset);
    const uint64_t *end = map_get(&control->losses, slice_of(subject));
    free(subject);
    return end ? (int64_t)*end : offset;
}

enum missing_keys control_missing_keys(const struct control *control, const char *table,
                                       const char *snapshot)
{
    char *subject = memory_format("%s:%s", table, snapshot);
    const uint64_t *choice = map_get(&control->missing_keys, slice_of(subject));
    free(subject);
    return choice ? (enum missing_keys) * choice : MISSING_KEYS_STOP;
}

size_t control_remedy_count(const struct control *control)
{
    return control->skips.count + control->choice_count;
}

uint64_t control_redriven(const struct control *control, const char *table, int32_t shard)
{
    char *subject = shard_subject(table, shard);
    const uint64_t *through = map_get(&control->redriven, slice_of(subject));
    free(subject);
    return through ? *through : 0;
}

bool control_has_census(const struct control *control, const char *source)
{
    return control_in_census(control, source, "");
}

bool control_in_census(const struct control *control, const char *source, const char *topic)
{
    return is_counted(control, slice_of(source), slice_of(topic));
}

int64_t control_wanted_end(const struct control *control, const struct definition *definition,
                           int32_t shard)
{
    char *subject = source_subject(definition, shard);
    const uint64_t *end = map_get(&control->wanted_ends, slice_of(subject));
    free(subject);
    return end ? (int64_t)*end : 0;
}

bool control_dropped(const struct control *control, const char *table, int64_t *letters_end)
{
    const uint64_t *end = map_get(&control->dropped, slice_of(table));
    *letters_end = end ? (int64_t)*end : 0;
    return end;
}

bool control_dropped_changelog(const struct control *control, const char *table, const char *id)
{
    char *subject = memory_format("%s:%s", table, id);
    bool dropped = map_get(&control->dropped_changelogs, slice_of(subject));
    free(subject);
    return dropped;
}

size_t control_drop_count(const struct control *control)
{
    return control->dropped_changelogs.count;
}

static void pack_front(struct buffer *out, enum control_kind kind, const char *subject)
{
    buffer_append_byte(out, FORMAT_VERSION);
    buffer_append_byte(out, kind);
    pack_bytes(out, slice_of(subject));
}

void control_pack_definition(struct buffer *out, const struct definition *definition)
{
    pack_front(out, CONTROL_DEFINITION, definition->table);
    definition_pack(out, definition);
}

void control_pack_reports(struct buffer *out, const char *table, struct slice *reports)
{
    pack_front(out, CONTROL_SCHEMA, table);
    struct unpacker in = {.rest = *reports};
    while (in.rest.size && out->size < MIB / 2)
        pack_bytes(out, unpack_bytes(&in));
    *reports = in.rest;
}

void control_pack_problem(struct buffer *out, const char *table, const struct error *problem)
{
    pack_front(out, CONTROL_PROBLEM, table);
    stop_pack(out, problem);
}

void control_pack_drop(struct buffer *out, const char *table, const char *changelog_id,
                       int64_t letters_end)
{
    pack_front(out, CONTROL_DROP, table);
    pack_bytes(out, slice_of(changelog_id));
    pack_varint(out, (uint64_t)letters_end);
}

void control_pack_skip(struct buffer *out, const char *source, int32_t partition, int64_t offset)
{
    char *subject = skip_subject(source, partition, offset);
    pack_front(out, CONTROL_SKIP, subject);
    free(subject);
}

void control_pack_missing_keys(struct buffer *out, const char *table, const char *snapshot,
                               enum missing_keys choice)
{
    char *subject = memory_format("%s:%s", table, snapshot);
    pack_front(out, CONTROL_MISSING_KEYS, subject);
    pack_varint(out, choice);
    free(subject);
}

void control_pack_loss(struct buffer *out, const char *topic, int32_t partition, int64_t offset,
                       int64_t end)
{
    char *subject = skip_subject(topic, partition, offset);
    pack_front(out, CONTROL_LOSS, subject);
    pack_varint(out, (uint64_t)end);
    free(subject);
}

void control_pack_redriven(struct buffer *out, const char *table, int32_t shard, uint64_t serial)
{
    char *subject = shard_subject(table, shard);
    pack_front(out, CONTROL_REDRIVEN, subject);
    pack_varint(out, serial);
    free(subject);
}

void control_pack_census(struct buffer *out, const char *source, const char *const *topics,
                         size_t count)
{
    pack_front(out, CONTROL_CENSUS, source);
    for (size_t i = 0; i < count; i++)
        pack_bytes(out, slice_of(topics[i]));
}

void control_pack_wanted_end(struct buffer *out, const struct definition *definition, int32_t shard,
                             int64_t end)
{
    char *subject = source_subject(definition, shard);
    pack_front(out, CONTROL_WANTED_END, subject);
    pack_varint(out, (uint64_t)end);
    free(subject);
}
