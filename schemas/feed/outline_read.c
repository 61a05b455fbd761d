/* outline_read.c: from JSON values to what their wire types hold. Nothing is rounded but a float.
 */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "schemas/feed/outline.h"
#include "schemas/json/json_read.h"
#include "schemas/types/logical.h"

#define MICROS_PER_DAY 86400000000

static void keep_scratch(struct outline *outline, struct slot *slot)
{
    buffer_append_byte(&outline->scratch, 0);
    slot->bytes = arena_copy(&outline->values, buffer_slice(&outline->scratch));
    slot->bytes.size--;
}

static bool read_count(const struct outline *outline, struct slot *slot)
{
    if (!logical_read_count(slot->text, slot->type, &slot->integer))
        return false;
    if (slot->type.kind == TYPE_TIME && outline->encoding == FEED_AVRO && slot->wire->avro_logical)
        return slot->integer >= 0 && slot->integer < MICROS_PER_DAY;
    if (slot->wire->holder == HOLD_LONG)
        return true;
    int64_t most =
        slot->type.kind == TYPE_INTEGER && slot->type.precision == 16 ? INT16_MAX : INT32_MAX;
    return slot->integer >= -most - 1 && slot->integer <= most;
}

/* Connect's JsonConverter would read the string "NaN" as 0. */
static bool read_real(struct outline *outline, struct slot *slot)
{
    if (json_kind_of(slot->text) != JSON_NUMBER) {
        slot->real = slice_equal(slot->text, SLICE("\"NaN\""))         ? NAN
                     : slice_equal(slot->text, SLICE("\"Infinity\""))  ? INFINITY
                     : slice_equal(slot->text, SLICE("\"-Infinity\"")) ? -INFINITY
                                                                       : 0;
        return outline->encoding == FEED_AVRO && !isfinite(slot->real);
    }
    buffer_set(&outline->scratch, slot->text);
    const char *text = buffer_text(&outline->scratch);
    slot->real = slot->wire->holder == HOLD_FLOAT ? strtof(text, NULL) : strtod(text, NULL);
    return isfinite(slot->real);
}

/* A reader may round to the schema's precision. */
static bool has_room(struct outline *outline, const struct slot *slot)
{
    int whole_digits = slot_avro_digits(slot) - slot->type.scale;
    char limit[16];
    struct buffer *forms = &outline->scratch;
    forms->size = 0;
    if (!value_encode(forms, slice_after(slot->text, slot->text.data[0] == '-')))
        return false;
    size_t size = forms->size;
    value_encode(
        forms, (struct slice){limit, (size_t)snprintf(limit, sizeof limit, "1e%d", whole_digits)});
    return slice_compare((struct slice){forms->data, size},
                         slice_after(buffer_slice(forms), size)) < 0;
}

static bool read_bytes(struct outline *outline, struct slot *slot)
{
    int scale = slot->type.scale;
    bool read = slot->type.kind == TYPE_BYTES
                    ? logical_read_bytes(&outline->scratch, slot->text)
                    : json_kind_of(slot->text) == JSON_NUMBER &&
                          (scale != SCALE_VARIABLE || logical_read_scale(slot->text, &scale)) &&
                          logical_read_decimal(&outline->scratch, slot->text, scale);
    keep_scratch(outline, slot);
    slot->integer = scale;
    return read &&
           (outline->encoding != FEED_AVRO || !slot->wire->avro_logical || has_room(outline, slot));
}

/* A column that became a string may have older values of any kind, which are given as JSON text. */
static bool read_string(struct outline *outline, struct slot *slot)
{
    bool is_string = json_kind_of(slot->text) == JSON_STRING;
    if (is_string && slot->type.kind != TYPE_NESTED)
        json_unescape(&outline->scratch, json_inside(slot->text));
    else
        buffer_set(&outline->scratch, slot->text);
    keep_scratch(outline, slot);
    return is_string || slot->type.kind != TYPE_INSTANT;
}

static bool read_value(struct outline *outline, struct slot *slot)
{
    outline->scratch.size = 0;
    switch (slot->wire->holder) {
    case HOLD_BOOLEAN:
        slot->integer = slot->text.data[0] == 't';
        return json_kind_of(slot->text) == JSON_BOOLEAN;
    case HOLD_INT:
    case HOLD_LONG:
        return read_count(outline, slot);
    case HOLD_FLOAT:
    case HOLD_DOUBLE:
        return read_real(outline, slot);
    case HOLD_STRING:
        return read_string(outline, slot);
    case HOLD_BYTES:
    case HOLD_SCALED:
        return read_bytes(outline, slot);
    default:
        return false;
    }
}

/* A stamp is spelled as it came, such as "0012". A delete that has no sequence value has its time
 * for one, which in type 1 may be of another kind than the others: that gives null. */
static struct slice respell_stamp(struct outline *outline, const struct slot *slot,
                                  struct slice text)
{
    struct buffer *scratch = &outline->scratch;
    scratch->size = 0;
    if (!value_encode_sequence(scratch, text))
        return text;
    struct slice form = arena_copy(&outline->values, buffer_slice(scratch));
    if (value_kind_of(form) == VALUE_NUMBER && slot->stamp_kind == VALUE_TEXT)
        return text; /* See string_stamp.h. */
    if (value_kind_of(form) != slot->stamp_kind)
        return NO_SLICE;
    scratch->size = 0;
    value_write(scratch, form, JSON_SPELLING_PLAIN);
    return arena_copy(&outline->values, buffer_slice(scratch));
}

void outline_read_slot(struct outline *outline, struct slot *slot, struct slice text)
{
    if (slot->stamp_kind != VALUE_NULL && slot->stamp_kind != VALUE_NESTED)
        text = respell_stamp(outline, slot, text);
    slot->text = text;
    slot->state = text.size == 0 || json_kind_of(text) == JSON_NULL ? SLOT_NULL
                  : read_value(outline, slot)                       ? SLOT_FILLED
                                                                    : SLOT_UNFIT;
    if (slot->state == SLOT_UNFIT && !outline->unfit)
        outline->unfit = slot;
}

/* Members come in the order of the slots, though an old row lacks the newer columns. */
static void read_record(struct outline *outline, struct slot *record, struct slice object)
{
    record->state = SLOT_FILLED;
    struct slot *next = record + 1;
    struct json_items members = json_items_of(object);
    for (struct slice name, text; json_items_next(&members, &name, &text);) {
        struct slot *slot = next;
        while (slot < record + record->span && !slice_equal(json_inside(slot->quoted_name), name))
            slot += slot->span;
        if (slot == record + record->span) {
            assert(json_kind_of(text) == JSON_NULL); /* A column that came after this row. */
            continue;
        }
        if (slot->wire->holder != HOLD_RECORD)
            outline_read_slot(outline, slot, text);
        else if (json_kind_of(text) == JSON_OBJECT)
            read_record(outline, slot, text);
        next = slot + slot->span;
    }
}

void outline_clear(struct outline *outline)
{
    arena_reset(&outline->values);
    outline->unfit = NULL;
    for (size_t i = 0; i < outline->slots.count; i++)
        outline->slots.items[i].state = SLOT_NULL;
}

void outline_read(struct outline *outline, struct slice object)
{
    outline_clear(outline);
    read_record(outline, outline->slots.items, object);
}
