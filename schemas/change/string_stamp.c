#include "schemas/change/string_stamp.h"

#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

/* Digits that are padded with zeros to this width have a fixed one, and so sort rightly as text. */
#define PADDED_WIDTH_MIN 8

static bool is_padded(struct slice text)
{
    const char *end = text.data + text.size;
    return text.size >= PADDED_WIDTH_MIN && text.data[0] == '0' &&
           json_skip_digits(text.data, end) == end;
}

/* Appends nothing unless it is hexadecimal. */
static void encode_hex(struct buffer *sort, struct slice text)
{
    struct buffer whole = {0}, fraction = {0};
    bool past_letter = false;
    uint64_t digit;
    buffer_append_byte(&whole, '"');
    while (text.size && text_read_hex((struct slice){text.data, 1}, &digit)) {
        past_letter |= digit > 9;
        buffer_append_byte(&whole, past_letter ? '9' : (unsigned char)text.data[0]);
        buffer_format(&fraction, "%02u", (unsigned)digit);
        text = slice_after(text, 1);
    }
    buffer_format(&whole, ".%s\"", buffer_text(&fraction));
    if (past_letter && text.size == 0)
        value_encode_sequence(sort, buffer_slice(&whole));
    buffer_free(&whole);
    buffer_free(&fraction);
}

/* Appends the field's form in the wanted kind, or nothing if it has none but the usual. */
static void encode_field(struct buffer *sort, struct slice text, enum value_kind kind,
                         enum value_kind wanted)
{
    if (json_kind_of(text) != JSON_STRING)
        return;
    if (kind == VALUE_NUMBER &&
        (wanted == VALUE_TEXT || (wanted == VALUE_NULL && is_padded(json_inside(text)))))
        value_encode(sort, text);
    else if (kind == VALUE_TEXT && wanted == VALUE_NUMBER)
        encode_hex(sort, json_inside(text));
}

static enum value_kind kind_at(struct slice kinds, size_t field)
{
    return field < kinds.size ? (enum value_kind)kinds.data[field] : VALUE_NULL;
}

static bool conforms(struct slice sort, uint32_t string_fields, struct slice kinds)
{
    for (size_t field = 0; sort.size; field++, string_fields >>= 1)
        if (value_kind_of(value_take(&sort)) != kind_at(kinds, field) && (string_fields & 1))
            return false;
    return true;
}

struct stamp string_stamp_conform(struct stamp stamp, uint32_t string_fields, struct slice kinds,
                                  struct arena *arena)
{
    if (conforms(stamp.sort, string_fields, kinds))
        return stamp;
    struct buffer out = {0};
    stamp_write(&out, stamp);
    struct slice shown = arena_copy(arena, buffer_slice(&out)), name, text = shown;
    bool is_struct = json_kind_of(shown) == JSON_OBJECT;
    struct json_items items = is_struct ? json_items_of(shown) : (struct json_items){0};
    out.size = 0;
    for (size_t field = 0; stamp.sort.size; field++, string_fields >>= 1) {
        struct slice form = value_take(&stamp.sort);
        size_t start = out.size;
        if ((!is_struct || json_items_next(&items, &name, &text)) && (string_fields & 1))
            encode_field(&out, text, value_kind_of(form), kind_at(kinds, field));
        if (out.size == start)
            buffer_append(&out, form);
    }
    stamp.sort = arena_copy(arena, buffer_slice(&out));
    out.size = 0;
    value_write(&out, stamp.sort, JSON_SPELLING_PLAIN);
    stamp.text = slice_equal(buffer_slice(&out), shown) ? NO_SLICE : shown;
    buffer_free(&out);
    return stamp;
}

int string_stamp_compare(struct stamp stamp, struct slice stored_sort)
{
    struct buffer kinds = {0};
    struct arena arena = {0};
    for (struct slice rest = stored_sort, form; (form = value_take(&rest)).size;)
        buffer_append_byte(&kinds, value_kind_of(form));
    stamp = string_stamp_conform(stamp, UINT32_MAX, buffer_slice(&kinds), &arena);
    int order = slice_compare(stamp.sort, stored_sort);
    buffer_free(&kinds);
    arena_free(&arena);
    return order;
}
