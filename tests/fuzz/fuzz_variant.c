/* A variant. An input is the size of its metadata in one byte, the metadata and the value. */
#include <assert.h>

#include "base/pack.h"
#include "connectors/delta/variant.h"
#include "schemas/json/json_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct unpacker in = {.rest = {(const char *)data, size}};
    struct slice metadata = unpack_raw(&in, unpack_byte(&in));
    struct buffer text = {0};
    struct json_document document = {0};
    struct error err;
    bool sound = !variant_write(&text, metadata, in.rest) ||
                 json_parse(&document, buffer_slice(&text), 0, &err);
    assert(sound);
    json_document_free(&document);
    buffer_free(&text);
    return 0;
}
