/* mongodb.c: Debezium's envelope for MongoDB. Its documents are strings of Extended JSON, and their
 * top-level fields are the columns. The key column is `_id`, which the Kafka key calls `id`. */
#include "base/text.h"
#include "schemas/envelope/debezium.h"
#include "schemas/envelope/extended_json.h"
#include "schemas/record/limits.h"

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
    json_quote_nonfinite(&reading->scratch, text);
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

static struct json_token *read_document(struct reading *reading, const struct json_token *string,
                                        const char *name, struct error *err)
{
    const struct json_token *document = parse_string(reading, string, 1, name, err);
    if (!document)
        return NULL;
    if (document->kind != JSON_OBJECT) {
        envelope_refuse(name, "a document", err);
        return NULL;
    }
    struct json_token *row = envelope_object(reading, NULL, document->span);
    for (size_t i = 1; i < document->span; i++)
        if (!add_field(reading, row, &document[i], name, err))
            return NULL;
    return row;
}

const struct json_token *mongodb_key_row(struct reading *reading)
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

static bool refuse_update(struct error *err)
{
    error_set(err, ERROR_RECORD, "update_without_document",
              "the update has no \"after\", and no \"updateDescription\"");
    return error_hint(
        err, "Have the connector send whole documents: capture.mode=change_streams_update_full, "
             "with capture.mode.full.update.type=post_image.");
}

/* What a row has in a column that is changed inside. It is told by its address, so that no document
 * can have it. */
static const char changed_inside[] = "\"a field that is changed inside\"";

bool mongodb_is_placeholder(struct slice text)
{
    return text.data == changed_inside;
}

/* An update's description, as the row of the columns that it names and the changes inside them. */
struct description {
    struct json_token *row;
    struct path_update *updates;
    size_t update_count;
};

/* `path` is the inside of a string. A null does for a removed column, as it does for one that a
 * whole document lacks. */
static void describe(struct reading *reading, struct description *description, struct slice path,
                     struct path_update update)
{
    struct slice rest = path;
    struct json_token column = envelope_token(text_take_field(&rest, '.'),
                                              update.value.size ? update.value : SLICE("null"));
    column.name_escaped = column.name.size && memchr(column.name.data, '\\', column.name.size);
    if (rest.data || update.kind == PATH_TRUNCATE) {
        update.path = arena_copy(&reading->arena, json_unescaped(&reading->scratch, path));
        description->updates[description->update_count++] = update;
        if (json_member(description->row, json_unescaped(&reading->scratch, column.name)))
            return;
        column.text = (struct slice){changed_inside, sizeof changed_inside - 1};
        column.kind = JSON_STRING;
    }
    envelope_add(description->row, &column);
}

/* Each is {"field":"a.b","size":2}. */
static bool describe_truncated(struct reading *reading, struct description *description,
                               struct slice item)
{
    struct error ignored;
    if (!json_parse(&reading->document, item, 1, &ignored))
        return false;
    const struct json_token *field = envelope_member(reading->document.tokens, "field");
    const struct json_token *size = envelope_member(reading->document.tokens, "size");
    struct path_update update = {.kind = PATH_TRUNCATE};
    if (!envelope_text(field).size || !size || !text_to_unsigned(size->text, &update.size))
        return false;
    describe(reading, description, envelope_text(field), update);
    return true;
}

static bool describe_list(struct reading *reading, struct description *description,
                          const struct json_token *list, bool truncates, struct error *err)
{
    const char *name = truncates ? "truncatedArrays" : "removedFields";
    if (!list)
        return true;
    if (list->kind != JSON_ARRAY)
        return envelope_refuse(name, "an array", err);
    struct json_items items = json_items_of(list->text);
    size_t count = 0;
    for (struct slice unnamed, item; json_items_next(&items, &unnamed, &item);) {
        if (++count > COLUMNS_MAX || (truncates ? !describe_truncated(reading, description, item)
                                                : json_kind_of(item) != JSON_STRING))
            return envelope_refuse(name, "an array of at most 4096 fields", err);
        if (!truncates)
            describe(reading, description, json_inside(item),
                     (struct path_update){.kind = PATH_REMOVE});
    }
    return true;
}

static size_t room_for(const struct json_token *list)
{
    return list ? MIN(list->text.size, COLUMNS_MAX) : 0;
}

/* An update has no document if the connector is set so, or if a delete overtook its look-up. */
static bool read_description(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *object = envelope_member(reading->message, "updateDescription");
    const struct json_token *updated = envelope_member(object, "updatedFields");
    const struct json_token *removed = envelope_member(object, "removedFields");
    const struct json_token *truncated = envelope_member(object, "truncatedArrays");
    if (!object || object->kind != JSON_OBJECT)
        return refuse_update(err);
    const struct json_token *fields = updated
                                          ? read_document(reading, updated, "updatedFields", err)
                                          : envelope_object(reading, NULL, 0);
    if (!fields)
        return false;
    size_t room = fields->span + room_for(removed) + room_for(truncated);
    struct description description = {
        .row = envelope_object(reading, NULL, room),
        .updates = arena_alloc(&reading->arena, room * sizeof *description.updates),
    };
    if (!describe_list(reading, &description, truncated, true, err))
        return false;
    for (size_t i = 1; i < fields->span; i++)
        describe(reading, &description, fields[i].name,
                 (struct path_update){PATH_SET, .value = fields[i].text});
    if (!describe_list(reading, &description, removed, false, err))
        return false;
    const struct json_token *key =
        json_member(description.row, SLICE("_id")) ? NULL : mongodb_key_row(reading);
    if (key)
        envelope_add(description.row, &key[1]);
    event->row = description.row;
    event->updates = description.updates;
    event->update_count = description.update_count;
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
        images.before ? read_document(reading, images.before, "before", err) : NULL;
    if (images.before && !before)
        return false;
    if (event->kind == EVENT_DELETE) {
        event->row = before ? before : mongodb_key_row(reading);
        event->row_has_key = true;
        return true;
    }
    bool updates = envelope_says(event->operation, SLICE("\"u\""));
    event->old_row = updates ? before : NULL;
    if (!images.after)
        return updates ? read_description(reading, event, err)
                       : envelope_refuse("after", "a document", err);
    event->row = read_document(reading, images.after, "after", err);
    return event->row;
}

static bool matches(const struct reading *reading)
{
    const struct json_token *source = envelope_member(reading->message, "source");
    return envelope_says(envelope_member(source, "connector"), SLICE("\"mongodb\"")) &&
           envelope_has(reading->message, "op", JSON_STRING);
}

size_t mongodb_name_keys(struct reading *reading, const struct slice **names)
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
    .name_keys = mongodb_name_keys,
    .key_row = mongodb_key_row,
    .is_placeholder = mongodb_is_placeholder,
};
