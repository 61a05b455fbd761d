/* Kafka Connect's inline schemas. The input is a schema on one line, and then a payload. */
#include <assert.h>

#include "schemas/decode/connect.h"

static void check_token(const struct json_token *token)
{
    struct json_document document = {0};
    struct error err;
    assert(json_parse(&document, token->text, 0, &err));
    assert(token->kind == document.tokens->kind);
    json_document_free(&document);
}

static void check_payload(const struct connect_schema *schema, struct slice text, unsigned depth)
{
    struct json_document payload = {0};
    struct connect_values values = {0};
    struct error err;
    if (json_parse(&payload, text, depth, &err) &&
        connect_convert(schema, payload.tokens, &values, &err)) {
        assert(payload.tokens->span == payload.count);
        for (size_t i = 0; i < payload.count; i++) {
            check_token(&payload.tokens[i]);
            const struct row_types *types =
                connect_types(schema, i ? payload.tokens[i].name : NO_SLICE);
            assert(!types || types->id);
        }
    } else {
        assert(err.class == ERROR_RECORD);
    }
    connect_values_free(&values);
    json_document_free(&payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice input = {(const char *)data, size};
    const char *line_end = size ? memchr(data, '\n', size) : NULL;
    struct slice line = {input.data, line_end ? (size_t)(line_end - input.data) : size};
    struct error err;
    struct connect_schema *schema = connect_compile(line, &err);
    assert(schema || err.class == ERROR_RECORD);
    for (unsigned depth = 0; schema && depth < 3; depth++)
        check_payload(schema, slice_after(input, line.size), depth);
    connect_free(schema);
    return 0;
}
