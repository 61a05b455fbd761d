/* route_learn.c: takes a few of the first Kafka keys as models, cuts each into fixed text and coded
 * values, and keeps the one that spells the most of the others. */
#include "base/map.h"
#include "base/pack.h"
#include "processor/partition/key_coding.h"
#include "processor/partition/route.h"
#include "schemas/avro/avro_schema.h"
#include "schemas/decode/frame.h"
#include "schemas/types/value.h"

/* A table is read directly only if keys this well placed would be luck once in so many times. */
#define ODDS_AGAINST_LUCK_MIN 1000
#define MODELS_MAX 8

struct learner {
    struct route *route;
    const struct key_rules *rules;
    const struct route_sample *samples;
    size_t count;
    struct arena *arena;
    struct kafka_key key;
    struct buffer text, spelled;
};

/* The pieces of the compact JSON object that we would write ourselves. */
static void use_our_pieces(struct learner *learner)
{
    struct route *route = learner->route;
    struct buffer *text = &learner->text;
    for (size_t i = 0; i < route->key_count; i++) {
        buffer_set(text, i ? SLICE(",") : SLICE("{"));
        json_write_string(text, slice_of(route->keys[i]));
        buffer_append_byte(text, ':');
        route->pieces[i] =
            (struct key_piece){.before = arena_copy(learner->arena, buffer_slice(text)), .key = i};
    }
    route->closing = SLICE("}");
}

/* Finds the coding under which the piece's value is written as `written`. */
static void find_json_coding(struct learner *learner, struct key_piece *piece, struct slice written)
{
    static const enum key_coding codings[] = {KEY_JSON_SCALED, KEY_JSON_VALUE,
                                              KEY_JSON_COUNT,  KEY_JSON_UNSCALED,
                                              KEY_JSON_QUOTED, KEY_JSON_VARIABLE};
    struct buffer *text = &learner->text, *spelled = &learner->spelled;
    piece->type = kafka_key_type(&learner->key, learner->rules, piece->key);
    spelled->size = text->size = 0;
    value_encode(spelled, learner->key.values.items[piece->key]);
    value_write(text, buffer_slice(spelled), JSON_SPELLING_PLAIN);
    for (size_t i = piece->type.scale > 0 ? 0 : 1; i < ARRAY_COUNT(codings); i++) {
        spelled->size = 0;
        if (key_coding_write(spelled, buffer_slice(text), codings[i], piece->type) &&
            slice_equal(buffer_slice(spelled), written)) {
            piece->coding = codings[i];
            return;
        }
    }
}

static size_t cut_json(struct learner *learner, struct slice bytes, const struct json_token *root)
{
    struct route *route = learner->route;
    bool object = learner->key.object;
    const char *from = bytes.data;
    size_t count = 0;
    for (const struct json_token *at = root + object;
         at < root + root->span && count < route->key_count; at += at->span) {
        size_t column =
            object ? kafka_key_column(learner->rules, json_unescaped(&learner->text, at->name)) : 0;
        if (column == route->key_count)
            continue;
        struct slice before = {from, (size_t)(at->text.data - from)};
        struct key_piece *piece = &route->pieces[count++];
        *piece = (struct key_piece){.before = arena_copy(learner->arena, before), .key = column};
        find_json_coding(learner, piece, at->text);
        from = at->text.data + at->text.size;
    }
    route->closing = arena_copy(learner->arena, slice_after(bytes, (size_t)(from - bytes.data)));
    return count;
}

/* A key is never null, so of a union it takes the first other branch, whose number is fixed text.
 */
static const struct avro_node *enter_union(const struct avro_node *node, struct buffer *before)
{
    for (size_t i = 0; node->kind == AVRO_KIND_UNION && i < node->member_count; i++) {
        if (node->members[i].node->kind != AVRO_KIND_NULL) {
            pack_signed(before, (int64_t)i);
            return node->members[i].node;
        }
    }
    return node;
}

/* KEY_JSON_VALUE if there is none. */
static enum key_coding avro_coding(const struct avro_node *node)
{
    switch (node->kind) {
    case AVRO_KIND_BOOLEAN:
        return KEY_AVRO_BOOLEAN;
    case AVRO_KIND_INT:
    case AVRO_KIND_LONG:
        return KEY_AVRO_LONG;
    case AVRO_KIND_STRING:
        return KEY_AVRO_STRING;
    case AVRO_KIND_BYTES:
        return KEY_AVRO_BYTES;
    default:
        return node->logical.kind == LOGICAL_VARIABLE_DECIMAL ? KEY_AVRO_VARIABLE : KEY_JSON_VALUE;
    }
}

static size_t cut_avro(struct learner *learner, struct slice prefix, const struct avro_node *root)
{
    struct route *route = learner->route;
    struct buffer *before = &learner->text;
    buffer_set(before, prefix);
    bool raw = root->kind == AVRO_KIND_BYTES;
    root = enter_union(root, before);
    bool record = learner->key.object;
    if (record && (root->kind != AVRO_KIND_RECORD || root->member_count != route->key_count))
        return 0;
    for (size_t i = 0; i < route->key_count; i++) {
        size_t column = record ? kafka_key_column(learner->rules, root->members[i].name) : 0;
        enum key_coding coding =
            raw ? KEY_AVRO_RAW
                : avro_coding(record ? enter_union(root->members[i].node, before) : root);
        if (column == route->key_count || coding == KEY_JSON_VALUE)
            return 0;
        route->pieces[i] =
            (struct key_piece){arena_copy(learner->arena, buffer_slice(before)), column, coding,
                               kafka_key_type(&learner->key, learner->rules, column)};
        before->size = 0;
    }
    return route->key_count;
}

/* Cuts up the key that has just been read. False if we cannot write such keys. */
static bool cut_pieces(struct learner *learner, const struct record *record)
{
    struct route *route = learner->route;
    route->closing = NO_SLICE;
    if (route->form == KEY_FORM_TEXT)
        return true;
    const struct json_token *written = kafka_key_written(&learner->key, record);
    if (written)
        return cut_json(learner, record->key, written) == route->key_count;
    const struct avro_node *root = decoder_avro_root(learner->key.decoder);
    struct frame frame;
    struct error ignored;
    return root && frame_read(record, RECORD_KEY, &frame, &ignored) &&
           cut_avro(learner, frame.prefix, root) == route->key_count;
}

static bool follow_model(struct learner *learner, const struct route_sample *model,
                         struct error *err)
{
    struct route *route = learner->route;
    route->pieces = arena_zeroed(learner->arena, route->key_count, sizeof *route->pieces);
    enum key_form last = route->key_count == 1 ? KEY_FORM_TEXT : KEY_FORM_OBJECT;
    for (route->form = KEY_FORM_OBJECT; model && route->form <= last; route->form++) {
        if (!kafka_key_read(&learner->key, learner->rules, model->record, NULL, err))
            return false;
        if (!kafka_key_is(&learner->key, model->key))
            continue;
        route->schema = kafka_key_schema(&learner->key, model->record);
        if (!cut_pieces(learner, model->record))
            use_our_pieces(learner);
        return true;
    }
    route->form = KEY_FORM_OBJECT;
    route->schema = model ? kafka_key_schema(&learner->key, model->record) : 0;
    use_our_pieces(learner);
    return true;
}

/* Returns how many of the samples it spells. */
static size_t learn_spelling(struct learner *learner, enum json_spelling likely)
{
    struct route *route = learner->route;
    size_t scores[JSON_SPELLING_COUNT] = {0};
    for (route->spelling = 0; route->spelling < JSON_SPELLING_COUNT; route->spelling++)
        for (size_t i = 0; i < learner->count; i++)
            scores[route->spelling] +=
                slice_equal(route_spell(route, learner->samples[i].key, &learner->spelled),
                            learner->samples[i].record->key);
    route->spelling = likely;
    for (enum json_spelling other = 0; other < JSON_SPELLING_COUNT; other++)
        if (scores[other] > scores[route->spelling])
            route->spelling = other;
    return scores[route->spelling];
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

/* Counts, for each partitioner, the samples that are what a directly read table assumes. */
static bool count_held(struct learner *learner, struct definition *definition,
                       size_t held[PARTITIONER_COUNT], struct error *err)
{
    struct route *route = learner->route;
    for (size_t i = 0; i < learner->count; i++) {
        const struct route_sample *sample = &learner->samples[i];
        if (!kafka_key_read(&learner->key, learner->rules, sample->record, NULL, err))
            return false;
        struct error ignored;
        for (route->partitioner = 0; route->partitioner < PARTITIONER_COUNT; route->partitioner++)
            held[route->partitioner] +=
                route_check(definition, sample->record, sample->key, &learner->key, &ignored);
    }
    return true;
}

static bool learn(struct learner *learner, struct definition *definition, struct error *err)
{
    struct route *route = learner->route;
    const struct format *format = learner->rules->format;
    size_t count = learner->count;
    /* These producers are known to partition by key. Maxwell's does so by database. */
    bool trusted = format->enveloped && !format->key_prefix.size;
    struct route best = *route;
    size_t spelled = 0;
    for (size_t i = 0; i == 0 || (i < MIN(count, MODELS_MAX) && spelled < count); i++) {
        if (!follow_model(learner, count ? &learner->samples[i] : NULL, err))
            return false;
        size_t score =
            learn_spelling(learner, trusted ? JSON_SPELLING_JACKSON : JSON_SPELLING_PLAIN);
        if (i == 0 || score > spelled) {
            best = *route;
            spelled = score;
        }
    }
    *route = best;

    size_t held[PARTITIONER_COUNT] = {0};
    if (!count_held(learner, definition, held, err))
        return false;
    bool crc32 = held[PARTITIONER_CRC32] > held[PARTITIONER_MURMUR2];
    route->partitioner = crc32 ? PARTITIONER_CRC32 : PARTITIONER_MURMUR2;
    route->direct = definition->flow_count == 1 && spelled * 2 > count &&
                    held[route->partitioner] == count &&
                    ((trusted && held[PARTITIONER_MURMUR2] > held[PARTITIONER_CRC32]) ||
                     beyond_luck(learner->samples, count, definition->key_shard_count));
    return true;
}

bool route_learn(struct definition *definition, const struct key_rules *rules,
                 const struct type *types, const struct route_sample *samples, size_t count,
                 struct error *err)
{
    struct learner learner = {.route = &definition->route,
                              .rules = rules,
                              .samples = samples,
                              .count = count,
                              .arena = &definition->arena};
    size_t size = definition->route.key_count * sizeof *types;
    definition->route.types = memcpy(arena_alloc(learner.arena, size), types, size);
    bool learned = learn(&learner, definition, err);
    kafka_key_free(&learner.key);
    buffer_free(&learner.text);
    buffer_free(&learner.spelled);
    return learned;
}
