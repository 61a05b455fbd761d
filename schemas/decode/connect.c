#include "schemas/decode/connect.h"

#include <stdlib.h>

#include "base/map.h"
#include "schemas/record/limits.h"
#include "schemas/types/logical.h"

/* Typed values are longer than their carriers, and with an absurd scale by any factor. */
#define CONVERTED_BYTES_MAX (4 * RECORD_BYTES_MAX)

struct node {
    struct slice name; /* Of a struct's field; otherwise that of the field that it lies in. */
    enum carrier carrier;
    struct logical logical;
    bool converts; /* It has a logical type, or something in it does. */
    bool image;    /* An envelope's row, which is read through its tokens alone. */

    /* A struct's fields, an array's element, or a map's key and value. */
    struct node *children;
    size_t child_count;
    struct map fields; /* By name. */
    struct row_types types;
};

struct connect_schema {
    struct node root;
    struct arena arena;
};

static bool refuse_schema(struct error *err, const char *cause)
{
    error_set(err, ERROR_RECORD, "schema_malformed", "the record's inline schema %s", cause);
    return error_hint(err, "It must be as Kafka Connect's JsonConverter writes it.");
}

static bool read_carrier(const struct document *type, enum carrier *carrier)
{
    static const struct {
        const char *name;
        enum carrier carrier;
    } carriers[] = {
        {"boolean", CARRIER_BOOLEAN}, {"int8", CARRIER_INT8},      {"int16", CARRIER_INT16},
        {"int32", CARRIER_INT32},     {"int64", CARRIER_INT64},    {"float", CARRIER_FLOAT32},
        {"float32", CARRIER_FLOAT32}, {"double", CARRIER_FLOAT64}, {"float64", CARRIER_FLOAT64},
        {"string", CARRIER_STRING},   {"bytes", CARRIER_BYTES},    {"struct", CARRIER_STRUCT},
        {"array", CARRIER_ARRAY},     {"map", CARRIER_MAP},
    };
    for (size_t i = 0; i < ARRAY_COUNT(carriers); i++) {
        if (slice_equal(document_text(type), slice_of(carriers[i].name))) {
            *carrier = carriers[i].carrier;
            return true;
        }
    }
    return false;
}

static bool compile_node(struct arena *arena, const struct document *text, struct node *node,
                         struct error *err);

static bool compile_fields(struct arena *arena, const struct document *fields, struct node *node,
                           struct error *err)
{
    size_t count = document_count(fields);
    if (document_kind(fields) != JSON_ARRAY)
        return refuse_schema(err, "has a struct without \"fields\"");
    if (count > COLUMNS_MAX) {
        error_set(err, ERROR_RECORD, "too_many_columns",
                  "a struct in the inline schema passes the limit of %d columns", COLUMNS_MAX);
        return error_hint(err, "Send fewer columns, or send some of them as one string.");
    }
    node->children = arena_zeroed(arena, count, sizeof *node->children);
    struct typed_column *columns = arena_zeroed(arena, count, sizeof *columns);
    for (const struct document *at = document_first(fields); at; at = document_next(at)) {
        struct slice name = document_text(document_member(at, "field"));
        if (!name.data)
            return refuse_schema(err, "has a field without a name");
        struct map_item *place = map_place(&node->fields, name);
        if (place->value)
            return refuse_schema(err, "has two fields of one name");
        struct node *field = place->value = &node->children[node->child_count++];
        field->name = arena_copy(arena, name);
        if (!compile_node(arena, at, field, err))
            return false;
        *columns++ = (struct typed_column){field->name, field->logical.type};
    }
    node->types = row_types_of(columns - count, count);
    return true;
}

static bool compile_parts(struct arena *arena, const struct document *text, struct node *node,
                          struct error *err)
{
    static const char *const names[] = {"items", "keys", "values"};
    bool map = node->carrier == CARRIER_MAP;
    node->child_count = map ? 2 : 1;
    node->children = arena_zeroed(arena, node->child_count, sizeof *node->children);
    for (size_t i = 0; i < node->child_count; i++) {
        node->children[i].name = node->name;
        if (!compile_node(arena, document_member(text, names[map + i]), &node->children[i], err))
            return false;
    }
    return true;
}

/* The document's own limit of nesting bounds the recursion. */
static bool compile_node(struct arena *arena, const struct document *text, struct node *node,
                         struct error *err)
{
    if (!read_carrier(document_member(text, "type"), &node->carrier))
        return refuse_schema(err, "has a \"type\" that is missing or unknown");
    if (!logical_of_connect(text, node->carrier, &node->logical, err))
        return false;
    node->converts = node->logical.kind != LOGICAL_NONE;
    if (node->converts || node->logical.type.kind != TYPE_NESTED)
        return true;
    if (node->carrier == CARRIER_STRUCT
            ? !compile_fields(arena, document_member(text, "fields"), node, err)
            : !compile_parts(arena, text, node, err))
        return false;
    for (size_t i = 0; i < node->child_count; i++)
        node->converts |= node->children[i].converts;
    return true;
}

static void mark_images(struct node *root)
{
    struct node *before = map_get(&root->fields, SLICE("before"));
    struct node *after = map_get(&root->fields, SLICE("after"));
    root->image = true;
    if (before && after && map_get(&root->fields, SLICE("op")))
        before->image = after->image = true;
}

struct connect_schema *connect_compile(struct slice text, struct error *err)
{
    struct document *document = document_parse(text, err);
    if (!document)
        return NULL;
    struct connect_schema *schema = memory_zeroed(1, sizeof *schema);
    schema->root.name = SLICE("payload");
    bool compiled = compile_node(&schema->arena, document, &schema->root, err);
    document_free(document);
    if (!compiled) {
        connect_free(schema);
        return NULL;
    }
    mark_images(&schema->root);
    return schema;
}

static void free_node(struct node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        free_node(&node->children[i]);
    map_free(&node->fields);
}

void connect_free(struct connect_schema *schema)
{
    if (!schema)
        return;
    free_node(&schema->root);
    arena_free(&schema->arena);
    free(schema);
}

void connect_values_free(struct connect_values *values)
{
    arena_free(&values->arena);
    buffer_free(&values->scratch);
}

/* `name` is still escaped. */
static const struct node *find_field(const struct node *node, struct slice name)
{
    struct buffer scratch = {0};
    const struct node *field = map_get(&node->fields, json_unescaped(&scratch, name));
    buffer_free(&scratch);
    return field;
}

/* Members come in the schema's order, unless some program has rewritten the message. */
static inline const struct node *next_field(const struct node *node, struct slice name,
                                            bool escaped, size_t *expected)
{
    if (*expected < node->child_count && !escaped &&
        slice_equal(node->children[*expected].name, name))
        return &node->children[(*expected)++];
    const struct node *field = find_field(node, name);
    if (field)
        *expected = (size_t)(field - node->children) + 1;
    return field;
}

static bool check_size(size_t size, struct error *err)
{
    if (size <= CONVERTED_BYTES_MAX)
        return true;
    error_set(err, ERROR_RECORD, "record_too_large",
              "the record's typed values pass the limit of %zu MiB", CONVERTED_BYTES_MAX / MIB);
    return error_hint(err, "Check the scales and lengths in its schema.");
}

static bool write_value(struct buffer *out, const struct node *node, struct slice text,
                        struct error *err);

/* A struct, or a map whose keys are strings. */
static bool write_members(struct buffer *out, const struct node *node, struct slice text,
                          struct error *err)
{
    struct json_items items = json_items_of(text);
    size_t expected = 0, count = 0;
    buffer_append_byte(out, '{');
    for (struct slice name, value; json_items_next(&items, &name, &value); count++) {
        buffer_append(out, count ? SLICE(",\"") : SLICE("\""));
        buffer_append(out, name);
        buffer_append(out, SLICE("\":"));
        const struct node *member =
            node->carrier == CARRIER_MAP
                ? &node->children[1]
                : next_field(node, name, memchr(name.data, '\\', name.size), &expected);
        if (!write_value(out, member, value, err))
            return false;
    }
    buffer_append_byte(out, '}');
    return true;
}

/* An array, a map as an array of pairs, or with `pair` one of those. */
static bool write_elements(struct buffer *out, const struct node *node, struct slice text,
                           bool pair, struct error *err)
{
    struct json_items items = json_items_of(text);
    size_t start = out->size, count = 0;
    buffer_append_byte(out, '[');
    for (struct slice name, value; json_items_next(&items, &name, &value); count++) {
        if (count)
            buffer_append_byte(out, ',');
        bool written = node->carrier == CARRIER_ARRAY || pair
                           ? write_value(out, &node->children[pair && count], value, err)
                       : json_kind_of(value) == JSON_ARRAY
                           ? write_elements(out, node, value, true, err)
                           : logical_refuse(node->name, &node->logical, err);
        if (!written)
            return false;
    }
    buffer_append_byte(out, ']');
    if (node->carrier == CARRIER_ARRAY)
        logical_restore_placeholder(out, start, count, &node->children[0].logical);
    return true;
}

static bool write_value(struct buffer *out, const struct node *node, struct slice text,
                        struct error *err)
{
    enum json_kind kind = json_kind_of(text);
    if (!node || !node->converts || kind == JSON_NULL) {
        json_compact(out, text);
        return true;
    }
    if (node->logical.kind != LOGICAL_NONE)
        return logical_write_json(out, &node->logical, text)
                   ? check_size(out->size, err)
                   : logical_refuse(node->name, &node->logical, err);
    if (kind == JSON_OBJECT && node->carrier != CARRIER_ARRAY)
        return write_members(out, node, text, err);
    if (kind == JSON_ARRAY && node->carrier != CARRIER_STRUCT)
        return write_elements(out, node, text, false, err);
    return logical_refuse(node->name, &node->logical, err);
}

static bool convert_token(const struct node *node, struct json_token *token,
                          struct connect_values *values, struct error *err);

static bool convert_members(const struct node *node, struct json_token *object,
                            struct connect_values *values, struct error *err)
{
    size_t expected = 0;
    for (struct json_token *at = object + 1; at < object + object->span; at += at->span) {
        const struct node *member = node->carrier == CARRIER_MAP
                                        ? &node->children[1]
                                        : next_field(node, at->name, at->name_escaped, &expected);
        if (member && member->converts && at->kind != JSON_NULL &&
            !convert_token(member, at, values, err))
            return false;
    }
    return true;
}

static bool convert_token(const struct node *node, struct json_token *token,
                          struct connect_values *values, struct error *err)
{
    if (token->span > 1 && node->logical.kind == LOGICAL_NONE && node->carrier != CARRIER_ARRAY) {
        if (!convert_members(node, token, values, err))
            return false;
        if (node->image)
            return true;
    }
    values->scratch.size = 0;
    if (!write_value(&values->scratch, node, token->text, err))
        return false;
    token->text = arena_copy(&values->arena, buffer_slice(&values->scratch));
    token->kind = json_kind_of(token->text);
    token->spaced = false;
    return check_size(values->arena.held_bytes, err);
}

bool connect_convert(const struct connect_schema *schema, struct json_token *payload,
                     struct connect_values *values, struct error *err)
{
    if (!schema->root.converts)
        return true;
    arena_reset(&values->arena);
    return convert_token(&schema->root, payload, values, err);
}

const struct row_types *connect_types(const struct connect_schema *schema, struct slice member)
{
    const struct node *node = member.data ? find_field(&schema->root, member) : &schema->root;
    return node && node->types.id ? &node->types : NULL;
}
