#include "processor/partition/kafka_key.h"

#include <stdlib.h>

#include "base/text.h"
#include "processor/language/renames.h"
#include "processor/partition/key_coding.h"
#include "schemas/avro/avro_schema.h"
#include "schemas/cast/cast.h"
#include "schemas/decode/frame.h"
#include "schemas/types/logical.h"
#include "schemas/types/value.h"

/* Whether a value of the type is sent as something other than what is stored. */
static bool is_encoded(struct type type)
{
    return type.kind == TYPE_DECIMAL || (type.kind >= TYPE_DATE && type.kind <= TYPE_INSTANT);
}

struct type kafka_key_type_in(const struct key_rules *rules, const struct row_types *types,
                              size_t column)
{
    struct slice wanted = slice_of(rules->route->keys[column]);
    for (size_t i = 0; types && i < types->count; i++)
        if (text_equal_folded(renames_resolve(rules->table, types->columns[i].name), wanted))
            return types->columns[i].type;
    return (struct type){0};
}

static struct type declared_type(const struct key_rules *rules, size_t column)
{
    struct row_types declared = {0, rules->table->declared, rules->table->declared_count};
    return kafka_key_type_in(rules, &declared, column);
}

static struct type row_type(const struct key_rules *rules, const struct row_types *types,
                            size_t column)
{
    if (types)
        return kafka_key_type_in(rules, types, column);
    return rules->route->types ? rules->route->types[column] : (struct type){0};
}

static struct type own_type(struct kafka_key *key, const struct key_rules *rules, size_t column)
{
    const struct avro_node *node = key->decoded.schema_id ? decoder_avro_root(key->decoder) : NULL;
    if (key->object && key->decoded.schema_id)
        return kafka_key_type_in(rules, decoder_types(key->decoder, key->object), column);
    return node ? node->logical.type : (struct type){0};
}

struct type kafka_key_type(struct kafka_key *key, const struct key_rules *rules, size_t column)
{
    struct type types[] = {own_type(key, rules, column), row_type(rules, NULL, column),
                           declared_type(rules, column)};
    for (size_t i = 0; i < ARRAY_COUNT(types); i++)
        if (is_encoded(types[i]))
            return types[i];
    return (struct type){0};
}

static struct slice prefix_of(const struct key_rules *rules)
{
    return rules->format ? rules->format->key_prefix : NO_SLICE;
}

bool kafka_key_is_alias(const struct key_rules *rules, struct slice name)
{
    return rules->format == &format_flattened && rules->route->key_count == 1 &&
           slice_equal(name, SLICE("id")) && strcmp(rules->route->keys[0], "_id") == 0;
}

size_t kafka_key_column(const struct key_rules *rules, struct slice name)
{
    const struct route *route = rules->route;
    if (kafka_key_is_alias(rules, name))
        return 0;
    if (!slice_starts_with(name, prefix_of(rules)))
        return route->key_count;
    name = renames_resolve(rules->table, slice_after(name, prefix_of(rules).size));
    size_t i = 0;
    while (i < route->key_count && !text_equal_folded(name, slice_of(route->keys[i])))
        i++;
    return i;
}

const struct json_token *kafka_key_written(struct kafka_key *key, const struct record *record)
{
    struct frame frame;
    struct error ignored;
    if (!key->decoded.root || decoder_avro_root(key->decoder) ||
        !frame_read(record, RECORD_KEY, &frame, &ignored))
        return NULL;
    bool wrapped = key->decoded.wrapped;
    if (!json_parse(&key->written, frame.id.size ? frame.body : record->key, wrapped ? 2 : 1,
                    &ignored))
        return NULL;
    return wrapped ? json_member(key->written.tokens, SLICE("payload")) : key->written.tokens;
}

uint64_t kafka_key_schema(struct kafka_key *key, const struct record *record)
{
    struct frame frame;
    struct error ignored;
    if (!key->decoded.root || !frame_read(record, RECORD_KEY, &frame, &ignored))
        return 0;
    if (frame.id.size)
        return hash_bytes(frame.id) | 1;
    if (!key->decoded.schema_id || !json_parse(&key->written, record->key, 1, &ignored))
        return 0;
    const struct json_token *schema = json_member(key->written.tokens, SLICE("schema"));
    return schema ? hash_bytes(schema->text) | 1 : 0;
}

static void take_values(struct kafka_key *key, const struct key_rules *rules,
                        const struct json_token *root)
{
    const struct route *route = rules->route;
    if (!key->object) {
        key->exact = route->form == KEY_FORM_JSON;
        key->values.items[0] = key->exact ? root->text : NO_SLICE;
        return;
    }
    size_t found = 0, columns = 0;
    for (size_t i = 0; i < route->key_count; i++)
        key->values.items[i] = NO_SLICE;
    for (const struct json_token *at = root + 1; at < root + root->span; at += at->span) {
        struct slice name = json_unescaped(&key->scratch, at->name);
        size_t i = kafka_key_column(rules, name);
        columns += slice_starts_with(name, prefix_of(rules));
        if (i < route->key_count) {
            found += key->values.items[i].size == 0;
            key->values.items[i] = at->text;
        }
    }
    key->exact = found == route->key_count && columns == found;
}

static bool rows_have_schema(const struct route *route, const struct row_types *types)
{
    for (size_t i = 0; route->types && i < route->key_count; i++)
        if (route->types[i].kind != TYPE_UNKNOWN)
            return true;
    return types != NULL;
}

/* A value that is not of the type counts as absent. */
static void cast_column(struct kafka_key *key, const struct key_rules *rules, size_t column,
                        struct type type, enum cast_origin origin)
{
    struct slice *value = &key->values.items[column];
    if (!value->size || type.kind == TYPE_UNKNOWN)
        return;
    struct error ignored;
    key->scratch.size = 0;
    bool cast = cast_value(&key->scratch, *value, &(struct typed_column){SLICE(""), type},
                           (struct cast_rules){origin, rules->source->date_order}, &ignored);
    *value = cast ? arena_copy(&key->arena, buffer_slice(&key->scratch)) : NO_SLICE;
    key->exact &= cast;
}

/* Writes a bare key's bits or zoned time as a row's schema has them written. */
static void respell_column(struct kafka_key *key, size_t column, struct type type)
{
    struct slice *value = &key->values.items[column];
    struct logical logical = {type.scale == SCALE_BITS ? LOGICAL_BITS : LOGICAL_ZONED_TIME, type};
    key->scratch.size = 0;
    bool read = value->size && logical_write_json(&key->scratch, &logical, *value);
    *value = read ? arena_copy(&key->arena, buffer_slice(&key->scratch)) : NO_SLICE;
    key->exact &= read;
}

/* Writes an Avro key's typed value as Kafka Connect would in JSON. */
static void encode_column(struct kafka_key *key, const struct key_rules *rules, size_t column)
{
    struct type type = own_type(key, rules, column);
    struct slice *value = &key->values.items[column];
    enum key_coding coding = type.kind != TYPE_DECIMAL      ? KEY_JSON_COUNT
                             : type.scale == SCALE_VARIABLE ? KEY_JSON_VARIABLE
                                                            : KEY_JSON_UNSCALED;
    key->scratch.size = 0;
    if (value->size && is_encoded(type) && key_coding_write(&key->scratch, *value, coding, type))
        *value = arena_copy(&key->arena, buffer_slice(&key->scratch));
}

static void convert_values(struct kafka_key *key, const struct key_rules *rules,
                           const struct record *record, const struct row_types *types)
{
    const struct route *route = rules->route;
    bool opaque = rules->format && rules->format->opaque;
    bool key_typed = key->decoded.schema_id, rows_typed = rows_have_schema(route, types);
    enum cast_origin bare = opaque ? CAST_FROM_DEBEZIUM : CAST_FROM_JSON;
    const struct json_token *written =
        key_typed && !rows_typed ? kafka_key_written(key, record) : NULL;
    if (written && (written->kind == JSON_OBJECT) == (key->object != NULL)) {
        take_values(key, rules, written);
        key_typed = false;
    }
    for (size_t i = 0; i < route->key_count; i++) {
        struct type declared = declared_type(rules, i);
        struct type in_rows = row_type(rules, types, i);
        bool decodes = !key_typed && is_encoded(in_rows);
        if (decodes)
            cast_column(key, rules, i, in_rows, bare);
        else if (!key_typed && in_rows.kind == TYPE_STRING && in_rows.scale)
            respell_column(key, i, in_rows);
        else if (key_typed && !rows_typed && opaque && declared.kind == TYPE_UNKNOWN)
            encode_column(key, rules, i);
        cast_column(key, rules, i, declared, key_typed || rows_typed ? CAST_FROM_SCHEMA : bare);
    }
}

bool kafka_key_read(struct kafka_key *key, const struct key_rules *rules,
                    const struct record *record, const struct row_types *types, struct error *err)
{
    const struct route *route = rules->route;
    key->values.count = 0;
    key->exact = false;
    key->object = NULL;
    key->decoded = (struct decoded){0};
    for (size_t i = 0; i < route->key_count; i++)
        LIST_PUSH(key->values, NO_SLICE);
    if (!record->key.data || route->key_count == 0)
        return true;
    arena_reset(&key->arena);
    if (route->form == KEY_FORM_TEXT) {
        key->scratch.size = 0;
        json_write_string(&key->scratch, record->key);
        key->values.items[0] = arena_copy(&key->arena, buffer_slice(&key->scratch));
        key->exact = true;
    } else {
        if (!key->decoder)
            key->decoder = decoder_new(RECORD_KEY, ENCODING_AUTO, rules->registry);
        struct error problem;
        if (!decoder_read(key->decoder, record, 1, &key->decoded, &problem)) {
            key->decoded = (struct decoded){0};
            if (problem.class == ERROR_RECORD)
                return true;
            *err = problem;
            return false;
        }
        const struct json_token *root = key->decoded.root;
        if (!root)
            return true;
        key->object = root->kind == JSON_OBJECT ? root : NULL;
        take_values(key, rules, root);
    }
    convert_values(key, rules, record, types);
    return true;
}

void kafka_key_free(struct kafka_key *key)
{
    free(key->values.items);
    decoder_free(key->decoder);
    json_document_free(&key->written);
    arena_free(&key->arena);
    buffer_free(&key->scratch);
    *key = (struct kafka_key){0};
}

bool kafka_key_is(const struct kafka_key *key, struct slice canonical)
{
    struct buffer own = {0};
    for (size_t i = 0; i < key->values.count; i++)
        value_encode(&own, key->values.items[i]);
    bool same = key->exact && slice_equal(buffer_slice(&own), canonical);
    buffer_free(&own);
    return same;
}
