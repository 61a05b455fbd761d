/* Bare JSON is the common case, so it is tried with the least ado: headers are fetched only where a
 * registry or a container file could have put a schema in them, or to explain a failure. */
#include "schemas/decode/decoder.h"

#include <stdlib.h>

#include "base/pack.h"
#include "schemas/avro/avro_read.h"
#include "schemas/decode/frame.h"
#include "schemas/decode/known.h"
#include "schemas/json/json_scan.h"
#include "schemas/record/limits.h"

struct decoder {
    enum record_part part;
    enum encoding encoding;
    struct schema_registry registry;
    struct known_schemas known;
    const struct known_schema *schema; /* Of the last message, or NULL. */
    struct json_document document;
    struct connect_values values;
    struct avro_reader avro;
    struct buffer datum, schema_name;
};

/* What one call asks, and where its answer goes. */
struct decode_request {
    const struct record *record;
    struct slice bytes;
    unsigned depth;
    struct decoded *decoded;
    struct error *err;
};

struct decoder *decoder_new(enum record_part part, enum encoding encoding,
                            struct schema_registry registry)
{
    struct decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->part = part;
    decoder->encoding = encoding;
    decoder->registry = registry;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    known_clear(&decoder->known);
    json_document_free(&decoder->document);
    connect_values_free(&decoder->values);
    avro_reader_clear(&decoder->avro);
    buffer_free(&decoder->datum);
    buffer_free(&decoder->schema_name);
    free(decoder);
}

static bool give(struct decoder *decoder, const struct decode_request *request,
                 const struct json_token *root, const struct known_schema *schema)
{
    decoder->schema = schema;
    request->decoded->root = root->kind == JSON_NULL ? NULL : root;
    request->decoded->schema_id = schema ? schema->id : 0;
    return true;
}

static bool is_usable(const struct known_schema *schema, struct error *err)
{
    if (schema->refusal)
        *err = *schema->refusal;
    return !schema->refusal;
}

static bool parse(struct decoder *decoder, const struct decode_request *request, struct slice text)
{
    return json_parse(&decoder->document, text, request->depth, request->err);
}

static bool read_avro(struct decoder *decoder, const struct decode_request *request,
                      const struct known_schema *schema, struct slice body)
{
    if (decoder->encoding == ENCODING_JSON) {
        error_set(request->err, ERROR_RECORD, "encoding_mismatch",
                  "the record is in Avro, but its source has encoding = 'json'");
        return error_hint(request->err, "Leave the encoding out, to read both.");
    }
    return avro_decode(&decoder->avro, avro_schema_root(schema->avro), body, request->depth,
                       request->err) &&
           give(decoder, request, decoder->avro.document.tokens, schema);
}

static bool read_contained(struct decoder *decoder, const struct decode_request *request,
                           struct slice text)
{
    const struct known_schema *schema = known_find(&decoder->known, KNOWN_BY_TEXT, text);
    if (!schema)
        schema = known_add_text(&decoder->known, text);
    return is_usable(schema, request->err) && read_avro(decoder, request, schema, request->bytes);
}

static bool read_typed(struct decoder *decoder, const struct decode_request *request,
                       struct slice text)
{
    const struct known_schema *schema = known_find(&decoder->known, KNOWN_BY_TYPES, text);
    if (!schema)
        schema = known_add_types(&decoder->known, text);
    return is_usable(schema, request->err) && parse(decoder, request, request->bytes) &&
           give(decoder, request, decoder->document.tokens, schema);
}

/* JSON needs no schema to be read, if the source vouches for it. */
static bool read_unregistered(struct decoder *decoder, const struct decode_request *request,
                              const struct frame *frame)
{
    if (decoder->encoding == ENCODING_JSON && slice_starts_with(frame->body, SLICE("{")) &&
        parse(decoder, request, frame->body))
        return give(decoder, request, decoder->document.tokens, NULL);
    error_set(request->err, ERROR_RECORD, "registry_missing",
              "the record's %s names a schema in a registry, but no registry is set",
              record_part_name(decoder->part));
    error_detail(request->err,
                 "Its %s is that of Confluent's serializers for Avro, JSON Schema "
                 "and Protobuf.",
                 frame->prefix.size ? "prefix" : "header");
    return error_hint(request->err, "Run with -X schema.registry.url=URL.");
}

/* Where the whole schema is `bytes`, Confluent's format has them without their length. */
static struct slice datum_of(struct decoder *decoder, const struct known_schema *schema,
                             struct slice body)
{
    if (avro_schema_root(schema->avro)->kind != AVRO_KIND_BYTES)
        return body;
    decoder->datum.size = 0;
    pack_signed(&decoder->datum, (int64_t)body.size);
    buffer_append(&decoder->datum, body);
    return buffer_slice(&decoder->datum);
}

/* The subject as Confluent's serializers name it by default, terminated; and then the id. */
static struct slice name_schema(struct decoder *decoder, const struct record *record,
                                struct slice id)
{
    struct buffer *name = &decoder->schema_name;
    buffer_set(name, record->from_file ? record_header(record, KCAT_TOPIC_HEADER)
                                       : slice_of(record->source ? record->source : ""));
    if (name->size && memchr(name->data, 0, name->size))
        name->size = 0;
    if (name->size)
        buffer_append(name, decoder->part == RECORD_KEY ? SLICE("-key") : SLICE("-value"));
    buffer_append_byte(name, 0);
    buffer_append(name, id);
    return buffer_slice(name);
}

static bool read_framed(struct decoder *decoder, const struct decode_request *request,
                        const struct frame *frame)
{
    const struct schema_registry *registry = &decoder->registry;
    if (!registry->find)
        return read_unregistered(decoder, request, frame) ||
               frame_explain_unknown(frame, decoder->part, request->err);
    struct slice name = name_schema(decoder, request->record, frame->id);
    const struct known_schema *schema = known_find(&decoder->known, KNOWN_BY_ID, name);
    if (!schema) {
        struct registered_schema registered;
        if (!registry->find(registry->context, name.data, frame->id, &registered, request->err))
            return frame_explain_unknown(frame, decoder->part, request->err);
        schema = known_add_registered(&decoder->known, name, &registered);
    }
    if (!is_usable(schema, request->err))
        return false;
    if (schema->avro)
        return read_avro(decoder, request, schema, datum_of(decoder, schema, frame->body));
    if (decoder->encoding == ENCODING_AVRO) {
        error_set(request->err, ERROR_RECORD, "encoding_mismatch",
                  "the record has a JSON Schema, but its source has encoding = 'avro'");
        return error_hint(request->err, "Leave the encoding out, to read both.");
    }
    return parse(decoder, request, frame->body) &&
           give(decoder, request, decoder->document.tokens, NULL);
}

/* The payload has been parsed. */
static bool convert_payload(struct decoder *decoder, const struct decode_request *request,
                            const struct known_schema *schema)
{
    struct json_token *root = decoder->document.tokens;
    request->decoded->wrapped = true;
    if (root->kind == JSON_NULL)
        return give(decoder, request, root, NULL);
    return is_usable(schema, request->err) &&
           connect_convert(schema->connect, root, &decoder->values, request->err) &&
           give(decoder, request, root, schema);
}

/* A table may own two columns of the wrapper's names, but then its `schema` names no type. */
static bool is_connect_schema(struct slice text)
{
    struct json_document document = {0};
    struct error ignored;
    const struct json_token *type = json_parse(&document, text, 1, &ignored)
                                        ? json_member(document.tokens, SLICE("type"))
                                        : NULL;
    bool named = type && type->kind == JSON_STRING;
    json_document_free(&document);
    return named;
}

/* True if the root has two members, and the first may be one of the wrapper's. */
static bool may_be_wrapper(const struct json_token *root)
{
    const struct json_token *first = root + 1;
    return root->span > 2 && 1 + first->span < root->span &&
           1 + first->span + first[first->span].span == root->span &&
           (first->name_escaped || slice_equal(first->name, SLICE("schema")) ||
            slice_equal(first->name, SLICE("payload")));
}

/* The record has no frame that we have seen so far, and is not JSON. */
static bool explain_failure(struct decoder *decoder, const struct decode_request *request)
{
    struct slice bytes = request->bytes;
    struct frame frame;
    if (!frame_read(request->record, decoder->part, &frame, request->err))
        return false;
    if (frame.id.size)
        return read_framed(decoder, request, &frame);
    /* A key may be any text, and a byte-order mark or a stray line in a file is no frame. */
    bool frame_expected = decoder->registry.find && decoder->encoding != ENCODING_JSON &&
                          decoder->part == RECORD_VALUE && !request->record->from_file &&
                          bytes.data[0] != '{' && !json_is_space(bytes.data[0]);
    if (frame_expected || frame_is_foreign(bytes))
        return frame_refuse(bytes, decoder->part, request->err);
    return false;
}

static bool parse_with_nonfinite(struct decoder *decoder, const struct decode_request *request)
{
    struct error ignored;
    decoder->datum.size = 0;
    json_quote_nonfinite(&decoder->datum, request->bytes);
    return decoder->datum.size > request->bytes.size &&
           json_parse(&decoder->document, buffer_slice(&decoder->datum), request->depth,
                      &ignored) &&
           decoder->document.tokens->kind == JSON_OBJECT;
}

static bool read_json(struct decoder *decoder, const struct decode_request *request)
{
    struct slice bytes = request->bytes;
    const struct known_schema *schema =
        decoder->known.newest ? known_find(&decoder->known, KNOWN_BY_WRAPPER, bytes) : NULL;
    if (schema && parse(decoder, request, known_payload(schema, bytes)))
        return convert_payload(decoder, request, schema);

    bool parsed = parse(decoder, request, bytes);
    if (parsed && !may_be_wrapper(decoder->document.tokens))
        return give(decoder, request, decoder->document.tokens, NULL);

    /* A wrapper is no level of nesting, whether or not it is known yet. */
    struct wrapper wrapper;
    if ((parsed || error_is(request->err, "nesting_too_deep")) && wrapper_split(bytes, &wrapper)) {
        if (slice_equal(wrapper.schema, SLICE("null")) &&
            (decoder->part == RECORD_KEY || wrapper.payload.data[0] == '{' ||
             slice_equal(wrapper.payload, SLICE("null")))) {
            request->decoded->wrapped = true;
            return parse(decoder, request, wrapper.payload) &&
                   give(decoder, request, decoder->document.tokens, NULL);
        }
        if (is_connect_schema(wrapper.schema))
            return parse(decoder, request, wrapper.payload) &&
                   convert_payload(decoder, request,
                                   known_add_wrapper(&decoder->known, bytes, &wrapper));
    }
    return parsed || parse_with_nonfinite(decoder, request)
               ? give(decoder, request, decoder->document.tokens, NULL)
               : explain_failure(decoder, request);
}

bool decoder_read(struct decoder *decoder, const struct record *record, unsigned depth,
                  struct decoded *decoded, struct error *err)
{
    struct slice bytes = record_bytes(record, decoder->part);
    const struct decode_request request = {record, bytes, MAX(depth, 1), decoded, err};
    *decoded = (struct decoded){0};
    decoder->schema = NULL;
    if (record->value.size > RECORD_BYTES_MAX || record->key.size > RECORD_BYTES_MAX) {
        error_set(err, ERROR_RECORD, "record_too_large", "the record is above the limit of %zu MiB",
                  RECORD_BYTES_MAX / MIB);
        return error_hint(err, "Leave its large columns out at the source.");
    }
    if (!record_check(record, err))
        return false;
    if (!bytes.data)
        return true;
    if (record->from_file && decoder->part == RECORD_VALUE) {
        if (record->from_csv)
            return parse(decoder, &request, bytes) &&
                   give(decoder, &request, decoder->document.tokens, NULL);
        struct slice text = record_header(record, AVRO_SCHEMA_HEADER);
        if (text.data)
            return read_contained(decoder, &request, text);
        text = record_header(record, ROW_TYPES_HEADER);
        if (text.data)
            return read_typed(decoder, &request, text);
    }
    if (decoder->registry.find || decoder->encoding == ENCODING_AVRO) {
        struct frame frame;
        if (!frame_read(record, decoder->part, &frame, err))
            return false;
        if (frame.id.size)
            return read_framed(decoder, &request, &frame);
        if (decoder->encoding == ENCODING_AVRO && bytes.size)
            return frame_refuse(bytes, decoder->part, err);
    }
    return bytes.size == 0 || read_json(decoder, &request);
}

const struct row_types *decoder_types(struct decoder *decoder, const struct json_token *row)
{
    const struct known_schema *schema = decoder->schema;
    if (!schema || !row)
        return NULL;
    if (schema->types)
        return row == decoder->document.tokens ? schema->types : NULL;
    if (schema->avro)
        return avro_reader_types(&decoder->avro, row);
    return connect_types(schema->connect, row == decoder->document.tokens ? NO_SLICE : row->name);
}

const struct avro_node *decoder_avro_root(const struct decoder *decoder)
{
    const struct known_schema *schema = decoder->schema;
    return schema && schema->avro ? avro_schema_root(schema->avro) : NULL;
}
