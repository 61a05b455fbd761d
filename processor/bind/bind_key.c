/* bind_key.c: a change's key, and the two halves of a key change. */
#include "base/text.h"
#include "processor/bind/bind_internal.h"
#include "schemas/record/limits.h"

static const struct row_types *types_in_hand(struct binder *binder)
{
    return binder->event.row ? bind_row_types(binder) : NULL;
}

struct kafka_key *bind_kafka_key(struct binder *binder)
{
    if (!binder->kafka_key_read)
        kafka_key_read(&binder->kafka_key, &binder->key_rules, binder->record,
                       types_in_hand(binder), &binder->outage);
    binder->kafka_key_read = true;
    return &binder->kafka_key;
}

static bool may_be_filler(const struct binder *binder, struct slice text)
{
    return binder->format->may_be_filler && binder->format->may_be_filler(text);
}

static bool is_metadata(const struct binder *binder, size_t key)
{
    const struct member *member = binder->key_members[key];
    return !members_token(&binder->members, member) && bind_is_metadata(binder, member->name);
}

/* Empty where the update's old image has no usable value. */
static struct slice old_value(struct binder *binder, size_t key, struct arena *arena)
{
    const struct member *member = binder->key_members[key];
    const struct json_token *old_row = binder->event.old_row;
    const struct json_token *token = members_token(&binder->members, member);
    const struct json_token *old = token ? json_member(old_row, token->name) : NULL;
    for (size_t i = 1; !old && i < old_row->span; i += old_row[i].span)
        if (text_equal_folded(json_unescaped(&binder->text, old_row[i].name), member->name))
            old = &old_row[i];
    if (!old)
        return binder->event.old_row_sparse || is_metadata(binder, key) ? binder->key_values[key]
                                                                        : NO_SLICE;
    struct slice text = old->text;
    struct error ignored;
    return bind_cast_text(binder, member, &text, arena, &ignored) ? text : NO_SLICE;
}

/* The row is believed over the Kafka key, except in a delete, whose image may be filler. */
static struct slice find_value(struct binder *binder, size_t key)
{
    const struct json_token *token = members_token(&binder->members, binder->key_members[key]);
    if (token && bind_is_placeholder(binder, token->text))
        token = NULL;
    if (token && (binder->event.kind != EVENT_DELETE || binder->event.row_has_key))
        return token->text;
    if (binder->format && binder->format->key_row)
        return NO_SLICE;
    struct slice text = bind_kafka_key(binder)->values.items[key];
    return text.size || !token ? text : token->text;
}

/* For a key column that neither the row nor the Kafka key has. */
static struct slice find_elsewhere(struct binder *binder, size_t key, struct arena *arena)
{
    if (is_metadata(binder, key))
        return bind_metadata(binder, binder->key_members[key]->name, arena);
    return binder->event.key_in_old_row ? old_value(binder, key, arena) : NO_SLICE;
}

static bool hint_at_full_images(struct error *err)
{
    return error_hint(err, "A delete has only the primary key, unless the table is set to "
                           "REPLICA IDENTITY FULL or binlog_row_image=FULL.");
}

static bool refuse_null(const struct binder *binder, size_t key, struct error *err)
{
    error_set(err, ERROR_RECORD, "null_key", "the key column \"%s\" is null or absent",
              binder->route->keys[key]);
    if (binder->event.kind == EVENT_DELETE)
        return hint_at_full_images(err);
    return error_hint(err, "Every change needs its whole key. Check the names in KEYS.");
}

static bool encode_key(struct binder *binder, const struct slice *values, struct arena *arena,
                       struct slice *key, struct error *err)
{
    size_t size = 0;
    binder->scratch.size = 0;
    for (size_t i = 0; i < binder->route->key_count; i++) {
        struct slice text = values[i];
        if (null_as_empty(text).size == 0 || bind_is_placeholder(binder, text))
            return refuse_null(binder, i, err);
        size += json_kind_of(text) == JSON_STRING ? text.size - 2 : text.size;
        if (size > KEY_BYTES_MAX || !value_encode(&binder->scratch, text)) {
            error_set(err, ERROR_RECORD, "key_too_large",
                      "the key is above the limit of %zu KiB, or out of range, at column \"%s\"",
                      KEY_BYTES_MAX / KIB, binder->route->keys[i]);
            return error_hint(err, "Choose KEYS whose values are shorter.");
        }
    }
    *key = arena_copy(arena, buffer_slice(&binder->scratch));
    return true;
}

/* Whether an old image has nothing but filler beyond the columns of the Kafka key. */
static bool is_all_filler(struct binder *binder, const struct json_token *image)
{
    const struct json_token *logged = bind_kafka_key(binder)->object;
    for (const struct json_token *at = image + 1; at < image + image->span; at += at->span)
        if (!may_be_filler(binder, at->text) && !json_member(logged, at->name))
            return false;
    return true;
}

/* A delete of the key that filler spells would leave the real row in place. */
static bool check_deleted_key(struct binder *binder, struct error *err)
{
    const struct kafka_key *kafka_key = bind_kafka_key(binder);
    size_t key = 0;
    while (key < binder->route->key_count &&
           (kafka_key->values.items[key].size || is_metadata(binder, key)))
        key++;
    if (key == binder->route->key_count || !kafka_key->object || !binder->format->may_be_filler ||
        !is_all_filler(binder, binder->event.row))
        return true;
    error_set(err, ERROR_RECORD, "null_key", "the delete has only filler in the key column \"%s\"",
              binder->route->keys[key]);
    return hint_at_full_images(err);
}

static bool make_key(struct binder *binder, struct change *change, struct arena *arena,
                     struct error *err)
{
    struct member *member = binder->key_members[0];
    if (members_token(&binder->members, member)) {
        error_set(err, ERROR_RECORD, "reserved_column",
                  "the row has a column \"" ROW_ID_COLUMN "\", a name that Tideline writes");
        return error_hint(err, "Rename it upstream, or make it the key with load = 'full'.");
    }
    member->type = (struct type){TYPE_INTEGER, 64, 0};
    binder->text.size = 0;
    buffer_append_decimal(&binder->text, binder->row_id);
    binder->key_values[0] = arena_copy(arena, buffer_slice(&binder->text));
    return encode_key(binder, binder->key_values, arena, &change->key, err);
}

bool bind_take_whole_key(struct binder *binder, struct change *delete, struct arena *arena)
{
    struct slice key = record_header(binder->record, WHOLE_KEY_HEADER);
    struct slice rest = key;
    for (size_t i = 0; i < binder->route->key_count; i++) {
        struct slice value = rest.size ? value_take(&rest) : NO_SLICE;
        if (value.size == 0)
            return false;
        binder->text.size = 0;
        value_write(&binder->text, value, JSON_SPELLING_PLAIN);
        binder->key_values[i] = arena_copy(arena, buffer_slice(&binder->text));
    }
    delete->key = arena_copy(arena, key);
    return rest.size == 0;
}

bool bind_key(struct binder *binder, struct change *change, struct arena *arena, struct error *err)
{
    if (flow_numbers_rows(binder->flow))
        return make_key(binder, change, arena, err);
    for (size_t i = 0; i < binder->route->key_count; i++) {
        binder->key_values[i] = find_value(binder, i);
        if (binder->key_values[i].size == 0)
            binder->key_values[i] = find_elsewhere(binder, i, arena);
    }
    return encode_key(binder, binder->key_values, arena, &change->key, err) &&
           (binder->event.kind != EVENT_DELETE || check_deleted_key(binder, err)) &&
           bind_check_kinds(binder, err);
}

/* The key that an update's old image has; empty if it has none, or is spelled as the new one. */
static struct slice key_before(struct binder *binder, struct arena *arena)
{
    size_t count = binder->route->key_count;
    size_t same = 0;
    while (same < count && slice_equal(old_value(binder, same, arena), binder->key_values[same]))
        same++;
    if (same == count)
        return NO_SLICE;
    struct slice *values = arena_zeroed(arena, count, sizeof *values);
    /* A change of the Kafka key itself comes as a delete and an insert, so a zero there is filler:
     * under REPLICA IDENTITY USING INDEX, the old image can lack the primary key. */
    bool filler = bind_kafka_key(binder)->exact;
    for (size_t i = 0; i < count; i++) {
        values[i] = old_value(binder, i, arena);
        filler &= slice_equal(values[i], binder->key_values[i]) || may_be_filler(binder, values[i]);
    }
    if (filler)
        return NO_SLICE;
    struct slice key = NO_SLICE;
    struct error ignored;
    encode_key(binder, values, arena, &key, &ignored);
    return key;
}

void bind_key_change(struct binder *binder, struct binding *binding, struct arena *arena)
{
    struct change *change = &binding->changes[0];
    if (binder->event.kind == EVENT_DELETE) {
        change->departs = record_header(binder->record, binder->format->new_key_header).data;
        /* Where the table's key is not the database's, both halves can have the same one. */
        change->leads |= change->departs && !bind_kafka_key(binder)->exact;
        return;
    }
    struct slice old_key = binder->event.old_row ? key_before(binder, arena) : NO_SLICE;
    if (old_key.size == 0 || slice_equal(old_key, change->key))
        return;
    binding->count = 2;
    binding->changes[1] = *change;
    binding->changes[1].old_key = old_key;
    binding->changes[1].provenance.inserts = true;
    change->kind = CHANGE_DELETE;
    change->key = old_key;
    change->departs = change->by_log = true;
    binder->event.has_time = true;
    struct error ignored;
    bind_stamp(binder, change, arena, &ignored);
}

struct slice bind_old_key(struct binder *binder, const struct change *insert, struct arena *arena)
{
    struct slice header = record_header(binder->record, binder->format->old_key_header);
    if (!header.data)
        return NO_SLICE;
    struct kafka_key old = {0};
    struct slice key = insert->key;
    struct error ignored;
    kafka_key_read(&old, &binder->key_rules, &(struct record){.key = header}, types_in_hand(binder),
                   &ignored);
    /* The header has the source's key. Of the other columns in KEYS, it reports no change. */
    for (size_t i = 0; i < binder->route->key_count; i++)
        if (old.values.items[i].size == 0)
            old.values.items[i] = binder->key_values[i];
    encode_key(binder, old.values.items, arena, &key, &ignored);
    kafka_key_free(&old);
    return key;
}

bool bind_check_route(struct binder *binder, const struct definition *definition, struct slice key,
                      struct error *err)
{
    bind_kafka_key(binder);
    if (binder->outage.class == ERROR_NONE)
        return route_check(definition, binder->record, key, &binder->kafka_key, err);
    *err = binder->outage;
    return false;
}

static struct slice kinds_of(struct slice key, struct arena *arena)
{
    char *kinds = arena_alloc(arena, key.size);
    size_t count = 0;
    while (key.size)
        kinds[count++] = (char)value_kind_of(value_take(&key));
    return (struct slice){kinds, count};
}

bool bind_learn_route(struct binder *binder, struct definition *definition,
                      const struct record *records, size_t count, struct error *err)
{
    const struct route *route = binder->route;
    struct arena arena = {0};
    struct route_sample *samples = arena_zeroed(&arena, count, sizeof *samples);
    struct type *types = arena_zeroed(&arena, route->key_count, sizeof *types);
    size_t sampled = 0;
    bool sound = true;
    for (size_t i = 0; i < count && sound; i++) {
        struct binding binding;
        if (!bind_record(binder, &records[i], &arena, &binding, err)) {
            sound = err->class != ERROR_RETRY;
            continue;
        }
        /* A tombstone's key is the Kafka key, which cannot be read before this is done. */
        const struct change *first = &binding.changes[0];
        if (binding.kind != BOUND_CHANGES || first->kind == CHANGE_TRUNCATE || first->tombstone)
            continue;
        samples[sampled++] =
            (struct route_sample){&records[i], binding.changes[binding.count - 1].key};
        for (size_t key = 0; key < route->key_count; key++)
            if (types[key].kind == TYPE_UNKNOWN)
                types[key] = kafka_key_type_in(&binder->key_rules, types_in_hand(binder), key);
    }
    if (sampled)
        definition->route.kinds = kinds_of(samples[0].key, &definition->arena);
    sound = sound && route_learn(definition, &binder->key_rules, types, samples, sampled, err);
    arena_free(&arena);
    return sound;
}
