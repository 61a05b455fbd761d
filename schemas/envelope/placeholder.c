#include "schemas/envelope/placeholder.h"

#include <openssl/evp.h>

#include "schemas/envelope/envelope.h"
#include "schemas/types/logical.h"
#include "schemas/types/value.h"

#define HEX_PREFIX SLICE("hex:")
#define ESCAPE_BYTES_MAX 6
#define UUID_BYTES 16

enum placeholder_form {
    FORM_TEXT,
    FORM_BASE64,
    FORM_HEX,
    FORM_TEXT_ARRAY,
    FORM_BASE64_ARRAY,
    FORM_HEX_ARRAY,
    FORM_INTEGER_ARRAY,
    FORM_DATE_ARRAY,
    FORM_UUID_ARRAY,
    FORM_MAP,
    FORM_MAP_TEXT,
    FORM_COUNT,
};

struct placeholder {
    struct slice forms[FORM_COUNT];
};

static bool read_setting(struct buffer *bytes, struct slice setting)
{
    if (!slice_starts_with(setting, HEX_PREFIX)) {
        buffer_append(bytes, setting);
        return true;
    }
    uint64_t byte;
    for (size_t i = HEX_PREFIX.size; i < setting.size; i += 2) {
        if (i + 1 == setting.size || !text_read_hex((struct slice){setting.data + i, 2}, &byte))
            return false;
        buffer_append_byte(bytes, (unsigned)byte);
    }
    return true;
}

bool placeholder_is_valid(const char *setting)
{
    struct buffer bytes = {0};
    bool valid = read_setting(&bytes, slice_of(setting)) && bytes.size;
    buffer_free(&bytes);
    for (; valid && *setting; setting++)
        valid = (unsigned char)*setting >= ' ';
    return valid;
}

/* An element for each byte, which in Java has a sign. */
static void write_counts(struct buffer *out, struct slice bytes, struct logical element)
{
    for (size_t i = 0; i < bytes.size; i++) {
        buffer_append_byte(out, i ? ',' : '[');
        logical_write_integer(out, &element, (int8_t)bytes.data[i]);
    }
    buffer_append_byte(out, ']');
}

/* Java's UUID.nameUUIDFromBytes: an MD5 with the bits of version 3. It writes nothing where the
 * system's policy forbids MD5. */
static void write_uuids(struct buffer *out, struct slice bytes)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!EVP_Q_digest(NULL, "MD5", "-fips", bytes.data, bytes.size, digest, NULL))
        return;
    digest[6] = (digest[6] & 0x0f) | 0x30;
    digest[8] = (digest[8] & 0x3f) | 0x80;
    buffer_append_byte(out, '[');
    logical_write_bytes(out, &(struct logical){.kind = LOGICAL_UUID},
                        (struct slice){(const char *)digest, UUID_BYTES});
    buffer_append_byte(out, ']');
}

/* `earlier` are the forms before this one. */
static void write_form(struct buffer *out, enum placeholder_form form, struct slice bytes,
                       const struct slice *earlier)
{
    switch (form) {
    case FORM_TEXT:
        json_write_string(out, bytes);
        break;
    case FORM_BASE64:
        json_write_base64(out, bytes);
        break;
    case FORM_HEX:
        for (size_t i = 0; i < bytes.size; i++)
            buffer_format(out, "%s%02x", i ? "" : "\"", (unsigned char)bytes.data[i]);
        buffer_append_byte(out, '"');
        break;
    case FORM_INTEGER_ARRAY:
        write_counts(out, bytes, (struct logical){0});
        break;
    case FORM_DATE_ARRAY:
        write_counts(out, bytes, (struct logical){LOGICAL_COUNT, {TYPE_DATE, 0, 0}});
        break;
    case FORM_UUID_ARRAY:
        write_uuids(out, bytes);
        break;
    case FORM_MAP:
        buffer_format(out, "{%.*s:%.*s}", SLICE_ARGS(earlier[FORM_TEXT]),
                      SLICE_ARGS(earlier[FORM_TEXT]));
        break;
    case FORM_MAP_TEXT:
        json_write_string(out, earlier[FORM_MAP]);
        break;
    default:
        buffer_format(out, "[%.*s]", SLICE_ARGS(earlier[form - FORM_TEXT_ARRAY]));
    }
}

const struct placeholder *placeholder_new(const char *setting, struct arena *arena)
{
    struct placeholder *placeholder = arena_zeroed(arena, 1, sizeof *placeholder);
    struct buffer bytes = {0}, text = {0};
    read_setting(&bytes, slice_of(setting));
    for (enum placeholder_form form = 0; form < FORM_COUNT; form++) {
        text.size = 0;
        write_form(&text, form, buffer_slice(&bytes), placeholder->forms);
        placeholder->forms[form] = arena_copy(arena, buffer_slice(&text));
    }
    buffer_free(&bytes);
    buffer_free(&text);
    return placeholder;
}

/* Writers differ in what they escape, and none escapes less than we do. */
bool placeholder_matches(const struct placeholder *placeholder, struct slice text)
{
    for (enum placeholder_form form = 0; text.size && form < FORM_COUNT; form++) {
        struct slice own = placeholder->forms[form];
        if (text.size >= own.size && text.size <= own.size * ESCAPE_BYTES_MAX &&
            (slice_equal(text, own) ||
             (memchr(text.data, '\\', text.size) && value_equal(text, own))))
            return true;
    }
    return false;
}
