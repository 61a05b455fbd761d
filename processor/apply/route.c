#include "processor/apply/route.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "schemas/value.h"

/* A table is read directly only if keys this well placed would be luck once in so many times. */
#define ODDS_AGAINST_LUCK_MIN 1000

static size_t find_key(const struct route *route, struct slice spelling, struct buffer *scratch)
{
    struct slice name = json_unescaped(scratch, spelling);
    size_t i = 0;
    while (i < route->key_count && !text_equal_folded(name, slice_of(route->keys[i])))
        i++;
    return i;
}

static void read_object(struct kafka_key *key, const struct route *route)
{
    const struct json_token *root = key->document.tokens;
    size_t found = 0;
    for (const struct json_token *at = root + 1; at < root + root->span; at += at->span) {
        size_t i = find_key(route, at->name, &key->scratch);
        if (i < route->key_count) {
            found += key->values.items[i].size == 0;
            key->values.items[i] = at->text;
        }
    }
    key->object = true;
    key->exact = found == route->key_count && root->span == found + 1;
}

void kafka_key_read(struct kafka_key *key, const struct route *route, struct slice bytes)
{
    struct error ignored;
    key->values.count = 0;
    key->exact = key->object = false;
    for (size_t i = 0; i < route->key_count; i++)
        LIST_PUSH(key->values, NO_SLICE);
    if (!bytes.data || route->key_count == 0)
        return;
    if (route->form == KEY_FORM_TEXT) {
        key->scratch.size = 0;
        json_write_string(&key->scratch, bytes);
        key->values.items[0] = buffer_slice(&key->scratch);
        key->exact = true;
    } else if (!json_parse(&key->document, bytes, 1, &ignored)) {
        return;
    } else if (key->document.tokens->kind == JSON_OBJECT) {
        read_object(key, route);
    } else if (route->form == KEY_FORM_JSON) {
        key->values.items[0] = key->document.tokens->text;
        key->exact = true;
    }
}

void kafka_key_free(struct kafka_key *key)
{
    free(key->values.items);
    json_document_free(&key->document);
    buffer_free(&key->scratch);
    *key = (struct kafka_key){0};
}

static struct slice key_part(struct slice key, size_t index)
{
    while (index-- > 0)
        value_take(&key);
    return value_take(&key);
}

/* Turns the JSON string at the front of `text` into what it stands for. */
static void unquote(struct buffer *text)
{
    size_t quoted_size = text->size;
    if (quoted_size < 2 || text->data[0] != '"')
        return;
    buffer_reserve(text, quoted_size + 8); /* So that the source of the copy does not move. */
    json_unescape(text, json_inside((struct slice){text->data, quoted_size}));
    text->size -= quoted_size;
    memmove(text->data, text->data + quoted_size, text->size);
}

struct slice route_spell(const struct route *route, struct slice key, struct buffer *out)
{
    out->size = 0;
    for (size_t i = 0; i < route->key_count; i++) {
        buffer_append(out, route->pieces[i].before);
        value_write(out, key_part(key, route->pieces[i].key), route->spelling);
    }
    buffer_append(out, route->closing);
    if (route->form == KEY_FORM_TEXT)
        unquote(out);
    return buffer_slice(out);
}

int32_t route_shard(const struct definition *definition, struct slice key, struct buffer *scratch)
{
    if (definition->key_shard_count == 1)
        return 0;
    return hash_partition(definition->route.partitioner,
                          route_spell(&definition->route, key, scratch),
                          definition->key_shard_count);
}

/* Whether a Kafka key is exactly `key`, by value. */
static bool spells_key(const struct route *route, struct slice bytes, struct slice key,
                       struct kafka_key *scratch)
{
    kafka_key_read(scratch, route, bytes);
    struct buffer canonical = {0};
    for (size_t i = 0; i < route->key_count; i++)
        value_encode(&canonical, scratch->values.items[i]);
    bool same = scratch->exact && slice_equal(buffer_slice(&canonical), key);
    buffer_free(&canonical);
    return same;
}

bool route_holds(const struct definition *definition, const struct record *record, struct slice key,
                 struct kafka_key *scratch)
{
    const struct route *route = &definition->route;
    return spells_key(route, record->key, key, scratch) &&
           hash_partition(route->partitioner, record->key, definition->key_shard_count) ==
               record->partition;
}

/* The pieces of the compact JSON object that we would write ourselves. */
static void use_our_pieces(struct route *route, struct arena *arena)
{
    struct buffer text = {0};
    route->form = KEY_FORM_OBJECT;
    for (size_t i = 0; i < route->key_count; i++) {
        buffer_set(&text, i ? SLICE(",") : SLICE("{"));
        json_write_string(&text, slice_of(route->keys[i]));
        buffer_append_byte(&text, ':');
        route->pieces[i] = (struct key_piece){arena_copy(arena, buffer_slice(&text)), i};
    }
    route->closing = SLICE("}");
    buffer_free(&text);
}

/* Takes the text around the values from an object that spells_key has just read. */
static void cut_pieces(struct route *route, struct slice bytes, struct kafka_key *key,
                       struct arena *arena)
{
    const char *from = bytes.data;
    for (size_t i = 0; i < route->key_count; i++) {
        const struct json_token *member = &key->document.tokens[i + 1];
        struct slice before = {from, (size_t)(member->text.data - from)};
        route->pieces[i] = (struct key_piece){arena_copy(arena, before),
                                              find_key(route, member->name, &key->scratch)};
        from = member->text.data + member->text.size;
    }
    route->closing = arena_copy(arena, slice_after(bytes, (size_t)(from - bytes.data)));
}

static bool learn_form(struct route *route, const struct route_sample *sample,
                       struct kafka_key *scratch, struct arena *arena)
{
    enum key_form last = route->key_count == 1 ? KEY_FORM_TEXT : KEY_FORM_OBJECT;
    for (route->form = KEY_FORM_OBJECT; route->form <= last; route->form++) {
        if (!spells_key(route, sample->record->key, sample->key, scratch))
            continue;
        route->pieces[0] = (struct key_piece){NO_SLICE, 0};
        route->closing = NO_SLICE;
        if (route->form == KEY_FORM_OBJECT)
            cut_pieces(route, sample->record->key, scratch, arena);
        return true;
    }
    return false;
}

static void learn_spelling(struct route *route, const struct route_sample *samples, size_t count,
                           enum json_spelling likely)
{
    struct buffer spelled = {0};
    size_t scores[JSON_SPELLING_COUNT] = {0};
    for (route->spelling = 0; route->spelling < JSON_SPELLING_COUNT; route->spelling++)
        for (size_t i = 0; i < count; i++)
            scores[route->spelling] +=
                slice_equal(route_spell(route, samples[i].key, &spelled), samples[i].record->key);
    route->spelling = likely;
    for (enum json_spelling other = 0; other < JSON_SPELLING_COUNT; other++)
        if (scores[other] > scores[route->spelling])
            route->spelling = other;
    buffer_free(&spelled);
}

static size_t count_held(const struct definition *definition, const struct route_sample *samples,
                         size_t count, struct kafka_key *scratch)
{
    size_t held = 0;
    for (size_t i = 0; i < count; i++)
        held += route_holds(definition, samples[i].record, samples[i].key, scratch);
    return held;
}

static bool beyond_luck(const struct route_sample *samples, size_t count, int32_t partition_count)
{
    struct map keys = {0};
    int64_t odds = 1;
    for (size_t i = 0; i < count && odds < ODDS_AGAINST_LUCK_MIN; i++) {
        size_t known = keys.count;
        map_place(&keys, samples[i].key);
        odds *= keys.count > known ? partition_count : 1;
    }
    map_free(&keys);
    return odds >= ODDS_AGAINST_LUCK_MIN;
}

void route_learn(struct definition *definition, const struct route_sample *samples, size_t count,
                 bool trusted, struct arena *arena)
{
    struct route *route = &definition->route;
    struct kafka_key scratch = {0};
    route->pieces = arena_zeroed(arena, route->key_count, sizeof *route->pieces);
    if (count == 0 || !learn_form(route, &samples[0], &scratch, arena))
        use_our_pieces(route, arena);
    learn_spelling(route, samples, count, trusted ? JSON_SPELLING_JACKSON : JSON_SPELLING_PLAIN);

    route->partitioner = PARTITIONER_CRC32;
    size_t held_by_crc32 = count_held(definition, samples, count, &scratch);
    route->partitioner = PARTITIONER_MURMUR2;
    size_t held = count_held(definition, samples, count, &scratch);
    if (held_by_crc32 > held) {
        route->partitioner = PARTITIONER_CRC32;
        held = held_by_crc32;
        trusted = false;
    }
    route->direct = definition->flow_count == 1 && count > 0 && held == count &&
                    ((trusted && held > held_by_crc32) ||
                     beyond_luck(samples, count, definition->key_shard_count));
    kafka_key_free(&scratch);
}
