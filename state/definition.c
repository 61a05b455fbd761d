#include "state/definition.h"

#include <assert.h>
#include <stdlib.h>

#include "base/pack.h"
#include "schemas/types/type_pack.h"

enum flow_flag {
    FLOW_ONCE = 1,
    FLOW_FILES = 2,
};

enum route_flag {
    ROUTE_DIRECT = 1,
    ROUTE_EXTENDED = 2, /* The kinds and the image follow. */
};

enum feed_flag {
    FEED_REMOVED = 1,
    FEED_HAS_TOPIC_ID = 2,
};

static void pack_text(struct buffer *out, const char *text)
{
    pack_bytes(out, slice_of(text));
}

static void pack_route(struct buffer *out, const struct route *route)
{
    pack_varint(out, route->key_count);
    for (size_t i = 0; i < route->key_count; i++) {
        pack_text(out, route->keys[i]);
        pack_bytes(out, route->pieces[i].before);
        pack_varint(out, route->pieces[i].key);
        pack_varint(out, route->pieces[i].coding);
        type_pack(out, route->pieces[i].type);
        type_pack(out, route->types ? route->types[i] : (struct type){0});
    }
    pack_varint(out, route->schema);
    pack_bytes(out, route->closing);
    pack_varint(out, route->form);
    pack_varint(out, route->spelling);
    pack_varint(out, route->partitioner);
    bool extended = route->kinds.size || route->image_count;
    pack_varint(out, (route->direct ? ROUTE_DIRECT : 0) | (extended ? ROUTE_EXTENDED : 0));
    if (!extended)
        return;
    pack_bytes(out, route->kinds);
    pack_varint(out, route->image_count);
    for (size_t i = 0; i < route->image_count; i++)
        pack_text(out, route->image[i]);
}

static void pack_feed(struct buffer *out, const struct defined_feed *feed)
{
    pack_text(out, feed->place);
    pack_varint(out, feed->style.shape);
    pack_varint(out, feed->style.encoding);
    pack_varint(out, feed->style.current_only);
    pack_varint(out, (uint64_t)feed->partition_count);
    pack_varint(out, feed->partial);
    bool has_id = feed->topic_id && feed->topic_id[0];
    pack_varint(out, (feed->removed ? FEED_REMOVED : 0) | (has_id ? FEED_HAS_TOPIC_ID : 0));
    if (has_id)
        pack_text(out, feed->topic_id);
}

static void pack_excepted(struct buffer *out, const struct definition *definition)
{
    pack_varint(out, definition->excepted_count);
    for (size_t i = 0; i < definition->excepted_count; i++) {
        pack_text(out, definition->excepted[i].name);
        pack_signed(out, definition->excepted[i].since_ms);
    }
}

static void pack_renames(struct buffer *out, const struct renames *renames)
{
    pack_varint(out, renames->count);
    for (size_t i = 0; i < renames->count; i++) {
        pack_text(out, renames->items[i].from);
        pack_text(out, renames->items[i].to);
    }
}

void definition_pack(struct buffer *out, const struct definition *definition)
{
    pack_text(out, definition->table);
    pack_varint(out, definition->revision);
    pack_varint(out, definition->generation);
    pack_text(out, definition->meaning);
    pack_varint(out, (uint64_t)definition->scd_type);
    pack_varint(out, definition->flow_count);
    for (size_t i = 0; i < definition->flow_count; i++) {
        pack_text(out, definition->flows[i].source);
        pack_text(out, definition->flows[i].topic_id);
        pack_text(out, definition->flows[i].format);
        pack_varint(out, definition->flows[i].log_order);
        pack_varint(out, (definition->flows[i].once ? FLOW_ONCE : 0) |
                             (definition->flows[i].files ? FLOW_FILES : 0));
    }
    pack_varint(out, (uint64_t)definition->shard_count);
    for (int32_t i = 0; i < definition->shard_count; i++) {
        pack_varint(out, definition->source_partitions[i].flow);
        pack_varint(out, (uint64_t)definition->source_partitions[i].partition);
        pack_varint(out, (uint64_t)definition->source_partitions[i].start);
        pack_varint(out, (uint64_t)definition->source_partitions[i].end);
    }
    pack_varint(out, (uint64_t)definition->key_shard_count);
    pack_varint(out, definition->feed_count);
    for (size_t i = 0; i < definition->feed_count; i++)
        pack_feed(out, &definition->feeds[i]);
    pack_text(out, definition->changelog_id);
    pack_text(out, definition->inbox_id);
    pack_route(out, &definition->route);
    pack_excepted(out, definition);
    pack_renames(out, &definition->renames);
}

static const char *unpack_text(struct unpacker *in, struct arena *arena)
{
    return arena_text(arena, unpack_bytes(in));
}

static size_t unpack_below(struct unpacker *in, size_t limit)
{
    uint64_t number = unpack_varint(in);
    if (number < limit)
        return number;
    in->failed = true;
    return 0;
}

/* Each item takes at least a byte, so a damaged count cannot ask for much memory. */
static size_t unpack_count(struct unpacker *in)
{
    return unpack_below(in, in->rest.size);
}

static void unpack_route(struct unpacker *in, struct arena *arena, struct route *route)
{
    route->key_count = unpack_count(in);
    route->keys = arena_zeroed(arena, route->key_count, sizeof *route->keys);
    route->types = arena_zeroed(arena, route->key_count, sizeof *route->types);
    route->pieces = arena_zeroed(arena, route->key_count, sizeof *route->pieces);
    for (size_t i = 0; i < route->key_count; i++) {
        route->keys[i] = unpack_text(in, arena);
        route->pieces[i].before = arena_copy(arena, unpack_bytes(in));
        route->pieces[i].key = unpack_below(in, route->key_count);
        route->pieces[i].coding = (enum key_coding)unpack_below(in, KEY_CODING_COUNT);
        route->pieces[i].type = type_unpack(in);
        route->types[i] = type_unpack(in);
    }
    route->schema = unpack_varint(in);
    route->closing = arena_copy(arena, unpack_bytes(in));
    route->form = (enum key_form)unpack_below(in, KEY_FORM_TEXT + 1);
    route->spelling = (enum json_spelling)unpack_below(in, JSON_SPELLING_COUNT);
    route->partitioner = (enum partitioner)unpack_below(in, PARTITIONER_COUNT);
    uint64_t flags = unpack_varint(in);
    route->direct = flags & ROUTE_DIRECT;
    if (!(flags & ROUTE_EXTENDED))
        return;
    route->kinds = arena_copy(arena, unpack_bytes(in));
    in->failed |= route->kinds.size > route->key_count;
    route->image_count = unpack_below(in, in->rest.size + 1);
    route->image = arena_zeroed(arena, route->image_count, sizeof *route->image);
    for (size_t i = 0; i < route->image_count; i++)
        route->image[i] = unpack_text(in, arena);
}

static void unpack_feed(struct unpacker *in, struct arena *arena, struct defined_feed *feed)
{
    feed->place = unpack_text(in, arena);
    feed->style.shape = (enum feed_shape)unpack_below(in, SHAPE_UPSERT + 1);
    feed->style.encoding = (enum feed_encoding)unpack_below(in, FEED_AVRO + 1);
    feed->style.current_only = unpack_varint(in);
    feed->partition_count = (int32_t)unpack_below(in, INT32_MAX);
    feed->partial = unpack_varint(in);
    uint64_t flags = unpack_varint(in);
    feed->removed = flags & FEED_REMOVED;
    feed->topic_id = flags & FEED_HAS_TOPIC_ID ? unpack_text(in, arena) : "";
}

/* Format version 1 ends before these. */
static void unpack_excepted(struct unpacker *in, struct definition *definition)
{
    size_t count = in->rest.size ? unpack_count(in) : 0;
    definition->excepted = arena_zeroed(&definition->arena, count, sizeof *definition->excepted);
    definition->excepted_count = count;
    for (size_t i = 0; i < count; i++) {
        definition->excepted[i].name = unpack_text(in, &definition->arena);
        definition->excepted[i].since_ms = unpack_signed(in);
    }
}

static void unpack_renames(struct unpacker *in, struct arena *arena, struct renames *renames)
{
    renames->count = in->rest.size ? unpack_count(in) : 0;
    renames->items = arena_zeroed(arena, renames->count, sizeof *renames->items);
    for (size_t i = 0; i < renames->count; i++) {
        renames->items[i].from = unpack_text(in, arena);
        renames->items[i].to = unpack_text(in, arena);
    }
}

struct definition *definition_unpack(struct slice packed, struct error *err)
{
    struct definition *definition = memory_zeroed(1, sizeof *definition);
    struct arena *arena = &definition->arena;
    struct unpacker in = {.rest = packed};
    definition->table = unpack_text(&in, arena);
    definition->revision = unpack_varint(&in);
    definition->generation = unpack_varint(&in);
    definition->meaning = unpack_text(&in, arena);
    definition->scd_type = (int)unpack_below(&in, 3);
    definition->flow_count = unpack_count(&in);
    definition->flows = arena_zeroed(arena, definition->flow_count, sizeof *definition->flows);
    for (size_t i = 0; i < definition->flow_count; i++) {
        definition->flows[i].source = unpack_text(&in, arena);
        definition->flows[i].topic_id = unpack_text(&in, arena);
        definition->flows[i].format = unpack_text(&in, arena);
        definition->flows[i].log_order = unpack_varint(&in);
        uint64_t flags = unpack_varint(&in);
        definition->flows[i].once = flags & FLOW_ONCE;
        definition->flows[i].files = flags & FLOW_FILES;
    }
    size_t shard_count = unpack_count(&in);
    definition->shard_count = (int32_t)shard_count;
    definition->source_partitions =
        arena_zeroed(arena, shard_count, sizeof *definition->source_partitions);
    for (size_t i = 0; i < shard_count; i++) {
        definition->source_partitions[i].flow = (uint32_t)unpack_below(&in, definition->flow_count);
        definition->source_partitions[i].partition = (int32_t)unpack_below(&in, INT32_MAX);
        definition->source_partitions[i].start = (int64_t)unpack_below(&in, INT64_MAX);
        definition->source_partitions[i].end = (int64_t)unpack_below(&in, INT64_MAX);
    }
    definition->key_shard_count = (int32_t)unpack_below(&in, shard_count + 1);
    definition->feed_count = unpack_count(&in);
    definition->feeds = arena_zeroed(arena, definition->feed_count, sizeof *definition->feeds);
    for (size_t i = 0; i < definition->feed_count; i++)
        unpack_feed(&in, arena, &definition->feeds[i]);
    definition->changelog_id = unpack_text(&in, arena);
    definition->inbox_id = unpack_text(&in, arena);
    unpack_route(&in, arena, &definition->route);
    unpack_excepted(&in, definition);
    unpack_renames(&in, arena, &definition->renames);
    if (!in.failed && definition->key_shard_count > 0)
        return definition;
    definition_free(definition);
    error_damaged(err, "definition");
    return NULL;
}

struct definition *definition_copy(const struct definition *definition)
{
    struct buffer packed = {0};
    struct error err;
    definition_pack(&packed, definition);
    struct definition *copy = definition_unpack(buffer_slice(&packed), &err);
    assert(copy);
    buffer_free(&packed);
    return copy;
}

bool definition_is_used(const struct definition *definition)
{
    for (size_t i = 0; i < definition->flow_count; i++)
        if (definition->flows[i].format[0])
            return true;
    return definition->route.key_count > 0;
}

bool definition_reads_files(const struct definition *definition)
{
    for (size_t i = 0; i < definition->flow_count; i++)
        if (definition->flows[i].files)
            return true;
    return false;
}

static bool same_route(const struct route *a, const struct route *b)
{
    struct buffer left = {0};
    struct buffer right = {0};
    pack_route(&left, a);
    pack_route(&right, b);
    bool same = slice_equal(buffer_slice(&left), buffer_slice(&right));
    buffer_free(&left);
    buffer_free(&right);
    return same;
}

bool definition_keeps(const struct definition *later, const struct definition *earlier)
{
    if (!definition_is_used(earlier))
        return true;
    if (later->flow_count != earlier->flow_count ||
        later->key_shard_count != earlier->key_shard_count)
        return false;
    for (size_t i = 0; i < earlier->flow_count; i++)
        if (earlier->flows[i].format[0] &&
            strcmp(earlier->flows[i].format, later->flows[i].format) != 0)
            return false;
    return earlier->route.key_count == 0 || same_route(&later->route, &earlier->route);
}

void definition_free(struct definition *definition)
{
    if (definition)
        arena_free(&definition->arena);
    free(definition);
}
