#include "processor/partition/route.h"

#include "base/pack.h"
#include "base/text.h"
#include "processor/partition/key_coding.h"
#include "schemas/types/logical.h"
#include "schemas/types/value.h"

#define DIGEST_PREFIX_BYTES 16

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

/* A value that the coding cannot hold is written as JSON: any fixed spelling gives it one shard. */
static void write_piece(struct buffer *out, const struct key_piece *piece, struct slice canonical)
{
    size_t start = out->size;
    value_write(out, canonical, JSON_SPELLING_PLAIN);
    struct slice json = slice_after(buffer_slice(out), start);
    uint64_t number;
    /* The usual Avro key, without the allocation below. */
    if (piece->coding == KEY_AVRO_LONG && text_to_unsigned(json, &number) && number <= INT64_MAX) {
        out->size = start;
        pack_signed(out, (int64_t)number);
        return;
    }
    struct buffer text = {0};
    buffer_append(&text, json);
    out->size = start;
    if (text.size && !key_coding_write(out, buffer_slice(&text), piece->coding, piece->type))
        buffer_append(out, buffer_slice(&text));
    buffer_free(&text);
}

struct slice route_spell(const struct route *route, struct slice key, struct buffer *out)
{
    out->size = 0;
    for (size_t i = 0; i < route->key_count; i++) {
        const struct key_piece *piece = &route->pieces[i];
        buffer_append(out, piece->before);
        if (piece->coding == KEY_JSON_VALUE)
            value_write(out, key_part(key, piece->key), route->spelling);
        else
            write_piece(out, piece, key_part(key, piece->key));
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
    /* Identical rows differ only in the ends of their keys, and belong together. */
    if (definition->route.image_count)
        return hash_partition(PARTITIONER_MURMUR2,
                              (struct slice){key.data, MIN(key.size, DIGEST_PREFIX_BYTES)},
                              definition->key_shard_count);
    return hash_partition(definition->route.partitioner,
                          route_spell(&definition->route, key, scratch),
                          definition->key_shard_count);
}

bool route_check(const struct definition *definition, const struct record *record, struct slice key,
                 struct kafka_key *kafka_key, struct error *err)
{
    const struct route *route = &definition->route;
    if (kafka_key->decoded.root && kafka_key_schema(kafka_key, record) != route->schema) {
        error_set(err, ERROR_TABLE, "key_schema_changed",
                  "the schema of the record's Kafka key is not that of the first records");
        error_detail(err,
                     "A key's partition follows from its bytes, so one key may now be in two "
                     "partitions. The table reads this topic directly, which needs it in one.");
    } else if (!kafka_key_is(kafka_key, key) ||
               hash_partition(route->partitioner, record->key, definition->key_shard_count) !=
                   record->partition) {
        error_set(err, ERROR_TABLE, "key_in_wrong_partition",
                  "the record's Kafka key is not its KEYS, or belongs in another partition");
        error_detail(err,
                     "The table reads this topic directly, which needs each key in one partition.");
    } else {
        return true;
    }
    return error_hint(
        err,
        "Set repartition = 'true' on the source, and run again. The table goes on "
        "from here, with all that it has. `tideline replay PIPELINE --from source` does that too.");
}
