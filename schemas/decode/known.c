#include "schemas/decode/known.h"

#include <stdlib.h>

#include "base/hash.h"
#include "schemas/decode/type_list.h"

static void forget_from(struct known_schema **link)
{
    while (*link) {
        struct known_schema *schema = *link;
        *link = schema->older;
        avro_schema_free(schema->avro);
        if (schema->connect)
            connect_free(schema->connect);
        arena_free(&schema->arena);
        free(schema->refusal);
        free(schema);
    }
}

void known_clear(struct known_schemas *known)
{
    forget_from(&known->newest);
}

static bool matches(const struct known_schema *schema, struct slice bytes)
{
    if (schema->by != KNOWN_BY_WRAPPER)
        return slice_equal(bytes, schema->head);
    return bytes.size > schema->head.size + schema->tail.size &&
           slice_starts_with(bytes, schema->head) &&
           slice_equal(slice_after(bytes, bytes.size - schema->tail.size), schema->tail);
}

const struct known_schema *known_find(struct known_schemas *known, enum known_by by,
                                      struct slice bytes)
{
    for (struct known_schema **link = &known->newest; *link; link = &(*link)->older) {
        struct known_schema *schema = *link;
        if (schema->by != by || !matches(schema, bytes))
            continue;
        *link = schema->older;
        schema->older = known->newest;
        known->newest = schema;
        return schema;
    }
    return NULL;
}

static struct slice keep(char *room, struct slice bytes)
{
    if (bytes.size)
        memcpy(room, bytes.data, bytes.size);
    return (struct slice){room, bytes.size};
}

static struct known_schema *add(struct known_schemas *known, enum known_by by, struct slice head,
                                struct slice tail, size_t text_bytes)
{
    struct known_schema **link = &known->newest;
    size_t bytes = text_bytes;
    for (size_t count = 1; *link && count < KNOWN_SCHEMAS_MAX; count++, link = &(*link)->older) {
        bytes += (*link)->text_bytes;
        if (bytes > KNOWN_TEXT_BYTES_MAX)
            break;
    }
    forget_from(link);

    struct known_schema *schema = memory_zeroed(1, sizeof *schema + head.size + tail.size);
    schema->by = by;
    schema->head = keep(schema->bytes, head);
    schema->tail = keep(schema->bytes + head.size, tail);
    schema->text_bytes = text_bytes;
    schema->older = known->newest;
    known->newest = schema;
    return schema;
}

static void refuse(struct known_schema *schema, const struct error *err)
{
    schema->refusal = memory_alloc(sizeof *err);
    *schema->refusal = *err;
}

/* White space does not make another schema. `text` has been validated. */
static uint64_t identify(uint64_t id, struct slice text)
{
    struct buffer compact = {0};
    json_compact(&compact, text);
    id = id * 31 + hash_bytes(buffer_slice(&compact));
    buffer_free(&compact);
    return id ? id : 1;
}

static void compile_avro(struct known_schema *schema, const struct registered_schema *source)
{
    struct error err;
    schema->avro =
        avro_schema_compile(source->text, source->references, source->reference_count, &err);
    if (!schema->avro) {
        refuse(schema, &err);
        return;
    }
    schema->id = identify(0, source->text);
    for (size_t i = 0; i < source->reference_count; i++)
        schema->id = identify(schema->id, source->references[i]);
}

const struct known_schema *known_add_registered(struct known_schemas *known, struct slice id,
                                                const struct registered_schema *registered)
{
    size_t text_bytes = registered->text.size;
    for (size_t i = 0; i < registered->reference_count; i++)
        text_bytes += registered->references[i].size;
    struct known_schema *schema = add(known, KNOWN_BY_ID, id, NO_SLICE, text_bytes);
    if (registered->kind == REGISTERED_AVRO)
        compile_avro(schema, registered);
    if (registered->kind == REGISTERED_PROTOBUF) {
        struct error err;
        error_set(&err, ERROR_RECORD, "encoding_unsupported",
                  "the record is in Protobuf, which is not supported");
        error_hint(&err, "Have the source write Avro or JSON, to a new topic.");
        refuse(schema, &err);
    }
    return schema;
}

const struct known_schema *known_add_text(struct known_schemas *known, struct slice text)
{
    struct known_schema *schema = add(known, KNOWN_BY_TEXT, text, NO_SLICE, text.size);
    compile_avro(schema, &(struct registered_schema){.text = text});
    return schema;
}

const struct known_schema *known_add_types(struct known_schemas *known, struct slice text)
{
    struct known_schema *schema = add(known, KNOWN_BY_TYPES, text, NO_SLICE, text.size);
    struct error err;
    schema->types = type_list_read(text, &schema->arena, &err);
    if (schema->types)
        schema->id = schema->types->id;
    else
        refuse(schema, &err);
    return schema;
}

const struct known_schema *known_add_wrapper(struct known_schemas *known, struct slice message,
                                             const struct wrapper *wrapper)
{
    struct slice head = {message.data, (size_t)(wrapper->payload.data - message.data)};
    struct slice tail = slice_after(message, head.size + wrapper->payload.size);
    struct known_schema *schema = add(known, KNOWN_BY_WRAPPER, head, tail, head.size + tail.size);
    struct error err;
    schema->connect = connect_compile(wrapper->schema, &err);
    if (schema->connect)
        schema->id = identify(0, wrapper->schema);
    else
        refuse(schema, &err);
    return schema;
}
