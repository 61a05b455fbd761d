/* mongodb.c: Debezium's envelope for MongoDB. Its documents are strings of Extended JSON, and their
 * top-level fields are the columns. The key column is `_id`, which the Kafka key calls `id`. */
#include "schemas/envelope/debezium.h"
#include "schemas/envelope/extended_json.h"
#include "schemas/limits.h"

/* Tokenizes the JSON in a string. The tokens are valid until the next call; their text stays. */
static const struct json_token *parse_string(struct reading *reading,
                                             const struct json_token *string, unsigned depth,
                                             const char *name, struct error *err)
{
    if (string->kind != JSON_STRING) {
        envelope_refuse(name, "a string of Extended JSON", err);
        return NULL;
    }
    struct slice text =
        arena_copy(&reading->arena, json_unescaped(&reading->scratch, json_inside(string->text)));
    if (json_parse(&reading->document, text, depth, err))
        return reading->document.tokens;
    reading->scratch.size = 0;
    extended_json_quote_words(&reading->scratch, text);
    text = arena_copy(&reading->arena, buffer_slice(&reading->scratch));
    if (json_parse(&reading->document, text, depth, err))
        return reading->document.tokens;
    error_locate(err, "in the envelope's \"%s\"", name);
    return NULL;
}

static bool add_field(struct reading *reading, struct json_token *row,
                      const struct json_token *field, const char *name, struct error *err)
{
    struct json_token *column = envelope_add(row, field);
    if (field->kind < JSON_ARRAY)
        return true;
    reading->scratch.size = 0;
    if (!extended_json_write(&reading->scratch, field->text))
        return envelope_refuse(name, "Extended JSON: a typed value in it is malformed", err);
    column->text = arena_copy(&reading->arena, buffer_slice(&reading->scratch));
    column->kind = (uint8_t)json_kind_of(column->text);
    column->spaced = false;
    return true;
}

/* The row has room for `spare` more columns. */
static struct json_token *read_document(struct reading *reading, const struct json_token *string,
                                        const char *name, size_t spare, struct error *err)
{
    const struct json_token *document = parse_string(reading, string, 1, name, err);
    if (!document)
        return NULL;
    if (document->kind != JSON_OBJECT) {
        envelope_refuse(name, "a document", err);
        return NULL;
    }
    struct json_token *row = envelope_object(reading, NULL, document->span + spare);
    for (size_t i = 1; i < document->span; i++)
        if (!add_field(reading, row, &document[i], name, err))
            return NULL;
    return row;
}

static const struct json_token *key_row(struct reading *reading)
{
    struct error ignored;
    const struct json_token *id = envelope_member(reading->key(reading->context), "id");
    const struct json_token *value = id ? parse_string(reading, id, 0, "id", &ignored) : NULL;
    struct json_token *row = envelope_object(reading, NULL, 1);
    if (!value || !add_field(reading, row, value, "id", &ignored))
        return NULL;
    row[1].name = SLICE("_id");
    return row;
}

static bool refuse_update(const char *reason, struct error *err)
{
    error_set(err, ERROR_RECORD, "update_without_document", "the update has no \"after\", and %s",
              reason);
    return error_hint(
        err, "Have the connector send whole documents: capture.mode=change_streams_update_full, "
             "with capture.mode.full.update.type=post_image.");
}

/* A null would do for a removed field, as it does for one that a whole document lacks. */
static bool add_removed(struct json_token *row, const struct json_token *removed, struct error *err)
{
    struct slice unnamed, text;
    if (removed->kind != JSON_ARRAY)
        return envelope_refuse("removedFields", "an array of names", err);
    for (struct json_items items = json_items_of(removed->text);
         json_items_next(&items, &unnamed, &text);) {
        if (json_kind_of(text) != JSON_STRING || row->span > COLUMNS_MAX)
            return envelope_refuse("removedFields", "an array of at most 4096 names", err);
        struct json_token column = envelope_token(json_inside(text), SLICE("null"));
        column.name_escaped = memchr(text.data, '\\', text.size);
        envelope_add(row, &column);
    }
    return true;
}

static bool has_elements(const struct json_token *array)
{
    struct slice unnamed, text;
    if (!array || array->kind != JSON_ARRAY)
        return array;
    struct json_items items = json_items_of(array->text);
    return json_items_next(&items, &unnamed, &text);
}

/* A change inside a column would need the stored value, and a path does not even say whether its
 * "0" is a field or an element. So only changes of whole columns are taken. */
static bool read_description(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *description = envelope_member(reading->message, "updateDescription");
    const struct json_token *updated = envelope_member(description, "updatedFields");
    const struct json_token *removed = envelope_member(description, "removedFields");
    if (!description || description->kind != JSON_OBJECT)
        return refuse_update("no \"updateDescription\"", err);
    if (has_elements(envelope_member(description, "truncatedArrays")))
        return refuse_update("it shortens an array", err);

    size_t spare = 1 + (removed ? MIN(removed->text.size, COLUMNS_MAX) : 0);
    struct json_token *row = updated ? read_document(reading, updated, "updatedFields", spare, err)
                                     : envelope_object(reading, NULL, spare);
    if (!row || (removed && !add_removed(row, removed, err)))
        return false;
    for (size_t i = 1; i < row->span; i++) {
        struct slice name = json_unescaped(&reading->scratch, row[i].name);
        if (name.size && memchr(name.data, '.', name.size))
            return refuse_update("it changes a part of a nested field", err);
    }
    const struct json_token *key = json_member(row, SLICE("_id")) ? NULL : key_row(reading);
    if (key)
        envelope_add(row, &key[1]);
    event->row = row;
    event->sparse = true;
    return true;
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    struct images images;
    if (!debezium_open(reading->message, &images, event, err))
        return false;
    if (event->kind == EVENT_NOTHING || event->kind == EVENT_TRUNCATE)
        return true;
    const struct json_token *before =
        images.before ? read_document(reading, images.before, "before", 0, err) : NULL;
    if (images.before && !before)
        return false;
    if (event->kind == EVENT_DELETE) {
        event->row = before ? before : key_row(reading);
        event->row_has_key = true;
        return true;
    }
    bool updates = envelope_says(event->operation, SLICE("\"u\""));
    event->old_row = updates ? before : NULL;
    if (!images.after)
        return updates ? read_description(reading, event, err)
                       : envelope_refuse("after", "a document", err);
    event->row = read_document(reading, images.after, "after", 0, err);
    return event->row;
}

static bool matches(const struct reading *reading)
{
    const struct json_token *source = envelope_member(reading->message, "source");
    return envelope_says(envelope_member(source, "connector"), SLICE("\"mongodb\"")) &&
           envelope_has(reading->message, "op", JSON_STRING);
}

static size_t name_keys(struct reading *reading, const struct slice **names)
{
    static const struct slice id = LITERAL("_id");
    (void)reading;
    *names = &id;
    return 1;
}

const struct format format_mongodb = {
    .name = "debezium-mongodb",
    .option = "debezium",
    .enveloped = true,
    .matches = matches,
    .decode = decode,
    .name_keys = name_keys,
    .key_row = key_row,
};
