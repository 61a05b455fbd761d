/* The decoder: what it makes of a record never depends on the records before it.
 *
 * An input is a line of settings, a line with a schema, and a record on each further line. */
#include <assert.h>

#include "schemas/decode/decoder.h"

enum setting {
    SETTING_NO_REGISTRY = 1,
    SETTING_KEY = 2,
    SETTING_FILE = 4,   /* The schema is in a container's header. */
    SETTING_HEADER = 8, /* The rest of the first line is a schema id's header. */
    SETTING_SHALLOW = 16,
};

static struct slice take_line(struct slice *rest)
{
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    struct slice line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = slice_after(*rest, line.size + (end != NULL));
    return line;
}

static bool find(void *context, const char *subject, struct slice id,
                 struct registered_schema *schema, struct error *err)
{
    (void)subject;
    assert(id.size == 4 || id.size == 16);
    unsigned kind = (unsigned char)id.data[0] % 4;
    *schema = (struct registered_schema){.kind = kind, .text = *(struct slice *)context};
    return kind <= REGISTERED_PROTOBUF || error_set(err, ERROR_RECORD, "schema_unknown", "unknown");
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    *header = *(const struct header *)handle;
    return index == 0;
}

static void describe(struct buffer *out, struct decoder *decoder, const struct record *record,
                     unsigned depth)
{
    struct decoded decoded;
    struct error err;
    out->size = 0;
    if (!decoder_read(decoder, record, depth, &decoded, &err)) {
        assert(err.class == ERROR_RECORD && err.message[0]);
        buffer_format(out, "%s: %s", err.code, err.message);
        return;
    }
    if (!decoded.root)
        return;
    struct json_document document = {0};
    buffer_append_decimal(out, decoded.schema_id);
    for (const struct json_token *at = decoded.root; at < decoded.root + decoded.root->span; at++) {
        bool valid = json_parse(&document, at->text, 0, &err);
        assert(valid && at->kind == document.tokens->kind);
        buffer_append(out, at->name);
        buffer_append(out, at->text);
    }
    json_document_free(&document);
    const struct row_types *types = decoder_types(decoder, decoded.root);
    assert(!types || (types->id && decoded.schema_id));
    buffer_append_decimal(out, types ? types->id : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice rest = {(const char *)data, size};
    struct slice first = take_line(&rest);
    struct slice schema = take_line(&rest);
    if (!first.size)
        return 0;
    unsigned settings = data[0];
    enum record_part part = settings & SETTING_KEY ? RECORD_KEY : RECORD_VALUE;
    enum encoding encoding = settings >> 6;
    unsigned depth = settings & SETTING_SHALLOW ? 1 : 2;
    struct schema_registry registry = {settings & SETTING_NO_REGISTRY ? NULL : find, NULL, &schema};
    struct header header = {AVRO_SCHEMA_HEADER, schema};
    if (settings & SETTING_HEADER)
        header = (struct header){part == RECORD_KEY ? SLICE("__key_schema_id")
                                                    : SLICE("__value_schema_id"),
                                 slice_after(first, 1)};
    struct record record = {.headers = {get_header, &header}, .from_file = settings & SETTING_FILE};

    struct decoder *seasoned = decoder_new(part, encoding, registry);
    struct buffer want = {0}, got = {0};
    while (rest.size) {
        record.key = record.value = take_line(&rest);
        struct decoder *fresh = decoder_new(part, encoding, registry);
        describe(&want, fresh, &record, depth);
        decoder_free(fresh);
        for (int i = 0; i < 2; i++) {
            describe(&got, seasoned, &record, depth);
            assert(slice_equal(buffer_slice(&got), buffer_slice(&want)));
        }
    }
    decoder_free(seasoned);
    buffer_free(&want);
    buffer_free(&got);
    return 0;
}
