/* Avro's compiler, reader and skip. An input is a schema, a line feed, and a datum. */
#include <assert.h>

#include "schemas/avro/avro_read.h"
#include "schemas/avro/avro_skip.h"

/* The text is JSON, and the tokens are those that parsing it gives. */
static void check_tokens(const struct avro_reader *reader, unsigned depth)
{
    struct json_document parsed = {0};
    struct error err;
    bool valid = json_parse(&parsed, buffer_slice(&reader->text), depth, &err);
    assert(valid && parsed.count == reader->document.count);
    for (size_t i = 0; i < parsed.count; i++) {
        const struct json_token *got = &reader->document.tokens[i], *want = &parsed.tokens[i];
        assert(got->text.data == want->text.data && got->text.size == want->text.size);
        assert(slice_equal(got->name, want->name) && got->name_escaped == want->name_escaped);
        assert(got->span == want->span && got->kind == want->kind && !want->spaced);
    }
    json_document_free(&parsed);
}

static void check_datum(const struct avro_node *root, struct slice bytes, unsigned depth)
{
    struct avro_reader reader = {0};
    struct error err;
    struct slice rest = bytes, datum = bytes;
    bool taken = avro_take_datum(root, &rest, &datum, &err);
    assert(taken ? datum.size + rest.size == bytes.size : err.class == ERROR_RECORD);
    if (avro_decode(&reader, root, datum, depth, &err)) {
        assert(taken);
        check_tokens(&reader, depth);
        assert(!rest.size || !avro_decode(&reader, root, bytes, depth, &err));
    } else {
        assert(err.class == ERROR_RECORD);
    }
    avro_reader_clear(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice input = {(const char *)data, size};
    const char *line_end = memchr(data, '\n', size);
    struct slice text = {input.data, line_end ? (size_t)(line_end - input.data) : size};
    struct error err;
    struct avro_schema *schema = avro_schema_compile(text, NULL, 0, &err);
    if (schema)
        check_datum(avro_schema_root(schema), slice_after(input, MIN(text.size + 1, size)),
                    size % 4);
    else
        assert(err.class == ERROR_RECORD);
    avro_schema_free(schema);
    return 0;
}
