#include "processor/partition/key_pattern.h"

#include "base/pack.h"
#include "schemas/decode/frame.h"

static struct slice schema_id(const struct record *record)
{
    struct frame frame;
    struct error ignored;
    return frame_read(record, RECORD_KEY, &frame, &ignored) ? frame.id : NO_SLICE;
}

void key_pattern_take(struct key_pattern *pattern, struct kafka_key *key,
                      const struct record *record)
{
    pattern->bytes.size = 0;
    if (!key->object)
        return;
    const struct json_token *root = kafka_key_written(key, record);
    pattern->avro = !root;
    if (pattern->avro) {
        buffer_set(&pattern->bytes, schema_id(record));
        return;
    }
    struct slice rest = record->key;
    for (const struct json_token *at = root + 1; at < root + root->span; at += at->span) {
        struct slice before = {rest.data, (size_t)(at->text.data - rest.data)};
        pack_bytes(&pattern->bytes, before);
        rest = slice_after(rest, before.size + at->text.size);
    }
    pack_bytes(&pattern->bytes, rest);
}

/* What follows the string or number at the front. Nothing here has been validated. */
static struct slice skip_scalar(struct slice text)
{
    size_t i = 0;
    if (text.size && text.data[0] == '"')
        for (i = 1; i < text.size && text.data[i] != '"';)
            i += text.data[i] == '\\' ? 2 : 1;
    while (i < text.size && text.data[i] != ',' && text.data[i] != '}')
        i++;
    return slice_after(text, MIN(i, text.size));
}

bool key_pattern_matches(const struct key_pattern *pattern, const struct record *record)
{
    if (pattern->bytes.size == 0 || !record->key.data)
        return false;
    if (pattern->avro)
        return slice_equal(schema_id(record), buffer_slice(&pattern->bytes));
    struct slice rest = record->key;
    for (struct unpacker in = {.rest = buffer_slice(&pattern->bytes)};;) {
        struct slice fixed = unpack_bytes(&in);
        if (in.rest.size == 0)
            return slice_equal(rest, fixed);
        if (!slice_starts_with(rest, fixed))
            return false;
        rest = skip_scalar(slice_after(rest, fixed.size));
    }
}
