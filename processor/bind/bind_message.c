/* bind_message.c: a record's value and Kafka key as messages, and what they tell of themselves. */
#include "processor/bind/bind_internal.h"
#include "processor/language/spelling.h"

bool bind_message(struct binder *binder, const struct record *record, struct error *err)
{
    binder->record = record;
    binder->kafka_key_read = false;
    binder->outage.class = ERROR_NONE;
    /* A plain row may hold an object of any width. */
    unsigned depth = binder->format && !binder->format->flat ? FORMAT_DEPTH : 1;
    if (!decoder_read(binder->decoder, record, depth, &binder->decoded, err)) {
        /* Before any record has been read, it is far likelier that all are Avro. */
        if (!binder->format && error_is(err, "registry_missing"))
            err->class = ERROR_TABLE;
        return false;
    }
    const struct json_token *root = binder->decoded.root;
    reading_begin(&binder->reading, record, root);
    if (!root || root->kind == JSON_OBJECT)
        return true;
    error_set(err, ERROR_RECORD, "not_an_object", "the record is not an object");
    return error_hint(err, "Each record must be one object: a row, or an envelope.");
}

const struct json_token *bind_message_key(void *context)
{
    struct binder *binder = context;
    struct decoded decoded;
    struct error problem;
    if (decoder_read(binder->key_decoder, binder->record, 1, &decoded, &problem))
        return decoded.root;
    if (problem.class != ERROR_RECORD)
        binder->outage = problem;
    return NULL;
}

const char *bind_format_option(const struct source *source)
{
    return source->format == FORMAT_AUTO ? NULL : spelling_formats[source->format];
}

bool bind_detect(struct binder *binder, const struct record *record, const struct format **format,
                 struct error *err)
{
    *format = NULL;
    binder->record = record;
    if (!decoder_read(binder->decoder, record, FORMAT_DEPTH, &binder->decoded, err))
        return false;
    const struct json_token *root = binder->decoded.root;
    reading_begin(&binder->reading, record, root);
    if (root && root->kind == JSON_OBJECT)
        *format = format_detect(bind_format_option(binder->flow->source), &binder->reading);
    return true;
}

static bool refuse_keyless(const struct record *record, struct error *err)
{
    error_set(err, record->from_file && !record->key.data ? ERROR_TABLE : ERROR_RECORD, "null_key",
              "the flow has no KEYS, and the record has no Kafka key to take them from");
    error_detail(err, "That needs an object of the key columns.");
    return error_hint(err, "Name the key columns in the flow: KEYS (id).");
}

size_t bind_source_key(struct binder *binder, const struct slice **names)
{
    struct reading *reading = &binder->reading;
    if (binder->format->name_keys)
        return reading->message ? binder->format->name_keys(reading, names) : 0;
    const struct json_token *key = binder->record->key.data ? bind_message_key(binder) : NULL;
    if (!key || key->kind != JSON_OBJECT)
        return 0;
    struct slice *found = arena_alloc(&reading->arena, key->span * sizeof *found);
    size_t count = 0;
    for (const struct json_token *at = key + 1; at < key + key->span; at += at->span)
        found[count++] = arena_copy(&reading->arena, json_unescaped(&binder->scratch, at->name));
    *names = found;
    return count;
}

bool bind_lacks_key(const struct binder *binder)
{
    return binder->format->lacks_key && binder->format->lacks_key(&binder->reading);
}

bool bind_name_keys(struct binder *binder, struct arena *arena, const char ***names, size_t *count,
                    struct error *err)
{
    const struct slice *own = NULL;
    *count = bind_source_key(binder, &own);
    *names = arena_zeroed(arena, *count, sizeof **names);
    for (size_t i = 0; i < *count; i++)
        (*names)[i] = arena_text(arena, own[i]);
    if (binder->outage.class == ERROR_NONE)
        return *count > 0 || refuse_keyless(binder->record, err);
    *err = binder->outage;
    return false;
}
