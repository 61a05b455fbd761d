#include "schemas/decode/decoder.h"

#include <stdlib.h>

#include "schemas/limits.h"

struct decoder {
    enum record_part part;
    struct json_document document;
};

struct decoder *decoder_new(enum record_part part, enum encoding encoding,
                            struct schema_registry registry)
{
    (void)encoding;
    (void)registry;
    struct decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->part = part;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    json_document_free(&decoder->document);
    free(decoder);
}

static bool is_null_member(const struct json_token *object, struct slice name)
{
    const struct json_token *member = json_member(object, name);
    return member && member->kind == JSON_NULL;
}

bool decoder_read(struct decoder *decoder, const struct record *record, unsigned depth,
                  struct decoded *decoded, struct error *err)
{
    struct slice bytes = decoder->part == RECORD_KEY ? record->key : record->value;
    *decoded = (struct decoded){0};
    if (record->value.size > RECORD_BYTES_MAX || record->key.size > RECORD_BYTES_MAX) {
        error_set(err, ERROR_RECORD, "record_too_large", "the record is above the limit of %zu MiB",
                  RECORD_BYTES_MAX / MIB);
        return error_hint(err, "Leave its large columns out at the source.");
    }
    if (bytes.size == 0)
        return true;
    if (!json_parse(&decoder->document, bytes, depth, err))
        return false;
    const struct json_token *root = decoder->document.tokens;
    if (root->kind != JSON_NULL && !(root->span == 3 && is_null_member(root, SLICE("schema")) &&
                                     is_null_member(root, SLICE("payload"))))
        decoded->root = root;
    return true;
}

const struct row_types *decoder_types(struct decoder *decoder, const struct json_token *row)
{
    (void)decoder;
    (void)row;
    return NULL;
}
