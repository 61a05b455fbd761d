/* The tokenizer, and what reads the values that it has validated. */
#include <assert.h>

#include "schemas/json/json_read.h"
#include "schemas/record/limits.h"
#include "schemas/types/value.h"

static bool is_json(struct slice text)
{
    struct json_document document = {0};
    struct error err;
    bool valid = json_parse(&document, text, 0, &err);
    json_document_free(&document);
    return valid;
}

/* An object's tokens are the members that json_items walks. */
static void check_members(const struct json_token *object)
{
    const struct json_token *member = object + 1;
    struct json_items items = json_items_of(object->text);
    for (struct slice name, value; json_items_next(&items, &name, &value); member += member->span) {
        assert(member < object + object->span);
        assert(slice_equal(name, member->name) && slice_equal(value, member->text));
    }
    assert(member == object + object->span);
}

/* The canonical form is one whole value, and is that of the JSON written from it. */
static void check_canonical(struct slice text)
{
    struct buffer form = {0}, written = {0}, again = {0};
    if (value_encode(&form, text)) {
        struct slice rest = buffer_slice(&form);
        assert(value_take(&rest).size == form.size && rest.size == 0);
        value_write(&written, buffer_slice(&form), JSON_SPELLING_ASCII);
        assert(is_json(buffer_slice(&written)));

        /* Writing may add a digit to an exponent that was at the limit. */
        if (value_encode(&again, buffer_slice(&written))) {
            assert(slice_equal(buffer_slice(&form), buffer_slice(&again)));
            assert(value_equal(text, buffer_slice(&written)));
        }
    } else {
        assert(form.size == 0);
    }
    buffer_free(&form);
    buffer_free(&written);
    buffer_free(&again);
}

static void check_token(const struct json_token *token)
{
    assert(token->kind == json_kind_of(token->text));
    if (token->kind == JSON_OBJECT)
        check_members(token);

    struct buffer compact = {0}, sequence = {0};
    json_compact(&compact, token->text);
    assert(is_json(buffer_slice(&compact)));
    assert(token->spaced == (compact.size < token->text.size));
    check_canonical(token->text);
    if (value_encode_sequence(&sequence, token->text))
        assert(value_equal(token->text, buffer_slice(&compact)));
    buffer_free(&compact);
    buffer_free(&sequence);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice input = {(const char *)data, size};
    struct json_document document = {0};
    struct error err;
    if (json_parse(&document, input, NESTING_MAX, &err)) {
        assert(is_json(input) && document.tokens->span == document.count);
        for (size_t i = 0; i < document.count; i++)
            check_token(&document.tokens[i]);
    } else {
        assert(err.class == ERROR_RECORD);
        assert(error_is(&err, "too_many_columns") || !is_json(input));
    }
    json_document_free(&document);
    return 0;
}
