/* outline.c: the fields of each shape, and the wire type of each column type.
 *
 * A type takes Kafka Connect's own logical type where that is exact, and else Debezium's. */
#include "schemas/feed/outline.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

static const struct wire_type wire_nothing = {HOLD_NOTHING, NULL, NULL, NULL, NULL};
static const struct wire_type wire_record = {HOLD_RECORD, "struct", NULL, "record", NULL};
static const struct wire_type wire_boolean = {HOLD_BOOLEAN, "boolean", NULL, "boolean", NULL};
static const struct wire_type wire_int16 = {HOLD_INT, "int16", NULL, "int", NULL};
static const struct wire_type wire_int32 = {HOLD_INT, "int32", NULL, "int", NULL};
static const struct wire_type wire_int64 = {HOLD_LONG, "int64", NULL, "long", NULL};
static const struct wire_type wire_float = {HOLD_FLOAT, "float", NULL, "float", NULL};
static const struct wire_type wire_double = {HOLD_DOUBLE, "double", NULL, "double", NULL};
static const struct wire_type wire_bytes = {HOLD_BYTES, "bytes", NULL, "bytes", NULL};
const struct wire_type wire_string = {HOLD_STRING, "string", NULL, "string", NULL};
const struct wire_type wire_json = {HOLD_STRING, "string", DEBEZIUM "data.Json", "string", NULL};
static const struct wire_type wire_decimal = {HOLD_BYTES, "bytes", CONNECT "Decimal", "bytes",
                                              "decimal"};
static const struct wire_type wire_scaled = {HOLD_SCALED, "struct",
                                             DEBEZIUM "data.VariableScaleDecimal", "record", NULL};
static const struct wire_type wire_date = {HOLD_INT, "int32", CONNECT "Date", "int", "date"};
/* Text, since no count holds both the year 9999 and nanoseconds. */
static const struct wire_type wire_instant = {HOLD_STRING, "string", DEBEZIUM "time.ZonedTimestamp",
                                              "string", NULL};
/* Connect's own Time ends at midnight, which MySQL's does not. */
static const struct wire_type wire_times[] = {
    {HOLD_LONG, "int64", DEBEZIUM "time.MicroTime", "long", "time-micros"},
    {HOLD_LONG, "int64", DEBEZIUM "time.NanoTime", "long", NULL},
};
static const struct wire_type wire_timestamps[] = {
    {HOLD_LONG, "int64", CONNECT "Timestamp", "long", "local-timestamp-millis"},
    {HOLD_LONG, "int64", DEBEZIUM "time.MicroTimestamp", "long", "local-timestamp-micros"},
    {HOLD_LONG, "int64", DEBEZIUM "time.NanoTimestamp", "long", "local-timestamp-nanos"},
};

static const struct type type_long = {TYPE_INTEGER, 64, 0};
static const struct type type_text = {TYPE_STRING, 0, 0};
static const struct type type_boolean = {TYPE_BOOLEAN, 0, 0};

/* The nearest type that both encodings have, and that holds every value of this one. */
static struct type type_on_wire(struct type type)
{
    if (type.kind == TYPE_INTEGER)
        type.precision = (int16_t)(type.precision == 0 || type.precision > 32 ? 64
                                   : type.precision > 16                      ? 32
                                                                              : 16);
    if (type.kind == TYPE_TIME)
        type.precision = MAX(type.precision, 6);
    if (type.kind == TYPE_DECIMAL && type.scale != SCALE_VARIABLE) {
        int scale = MAX(type.scale, 0);
        if (type.precision)
            type.precision = (int16_t)MAX(type.precision - type.scale + scale, scale);
        type.scale = (int16_t)scale;
    }
    return type;
}

static const struct wire_type *wire_of(struct type type)
{
    switch (type.kind) {
    case TYPE_UNKNOWN:
        break;
    case TYPE_BOOLEAN:
        return &wire_boolean;
    case TYPE_INTEGER:
        return type.precision == 64   ? &wire_int64
               : type.precision == 32 ? &wire_int32
                                      : &wire_int16;
    case TYPE_FLOAT:
        return type.precision == 32 ? &wire_float : &wire_double;
    case TYPE_DECIMAL:
        return type.scale == SCALE_VARIABLE ? &wire_scaled : &wire_decimal;
    case TYPE_STRING:
        return &wire_string;
    case TYPE_BYTES:
        return &wire_bytes;
    case TYPE_DATE:
        return &wire_date;
    case TYPE_TIME:
        return &wire_times[type.precision > 6];
    case TYPE_TIMESTAMP:
        return &wire_timestamps[(type.precision > 3) + (type.precision > 6)];
    case TYPE_INSTANT:
        return &wire_instant;
    case TYPE_NESTED:
        return &wire_json;
    }
    return &wire_nothing;
}

static struct type stamp_type(const struct typed_table *table)
{
    enum type_kind given = table->sequence_type.kind;
    switch (table->stamp_kind) {
    case VALUE_NUMBER:
        return given == TYPE_DECIMAL || given == TYPE_FLOAT ? table->sequence_type : type_long;
    case VALUE_INSTANT:
        return (struct type){TYPE_INSTANT, 6, 0};
    case VALUE_BOOLEAN:
        return type_boolean;
    case VALUE_TEXT:
        return type_text;
    default:
        return (struct type){TYPE_NESTED, 0, 0};
    }
}

static bool looks_escaped(struct slice rest)
{
    bool looks = rest.size >= 5 && rest.data[0] == 'u';
    for (size_t i = 1; looks && i < 5; i++)
        looks = isxdigit((unsigned char)rest.data[i]);
    return looks;
}

/* A name's result depends on no other column, so it is the same in every shard and for ever. */
void outline_write_legal(struct buffer *out, struct slice name)
{
    if (name.size == 0)
        buffer_append(out, SLICE("_ud800")); /* Half a surrogate pair, which no name has. */
    for (bool first = true; name.size; first = false) {
        uint32_t letter = text_take_character(&name);
        bool plain = letter < 0x80 && (isalpha((int)letter) || (!first && isdigit((int)letter)));
        if (plain || (letter == '_' && !looks_escaped(name)))
            buffer_append_byte(out, letter);
        else if (letter <= 0xffff)
            buffer_format(out, "_u%04x", letter);
        else
            buffer_format(out, "_u%04x_u%04x", 0xd7c0 + (letter >> 10), 0xdc00 + (letter & 0x3ff));
    }
}

/* Valid until the next is added. */
static struct slot *add(struct outline *outline, struct slice name, struct type type)
{
    outline->scratch.size = 0;
    json_write_string(&outline->scratch, name);
    struct slot slot = {
        .name = arena_copy(&outline->arena, name),
        .quoted_name = arena_copy(&outline->arena, buffer_slice(&outline->scratch)),
        .span = 1,
        .type = type_on_wire(type),
    };
    slot.wire = wire_of(slot.type);
    LIST_PUSH(outline->slots, slot);
    return &outline->slots.items[outline->slots.count - 1];
}

static struct slot *add_stamp(struct outline *outline, struct slice name,
                              const struct typed_table *table)
{
    outline->stamp = outline->slots.count;
    struct slot *slot = add(outline, name, stamp_type(table));
    slot->stamp_kind = table->stamp_kind;
    return slot;
}

/* Debezium's JDBC sink tells an envelope from a row by the end of this name. */
static size_t open_record(struct outline *outline, struct slice name,
                          const struct typed_table *table, const char *kind)
{
    struct slot *slot = add(outline, name, (struct type){0});
    outline->scratch.size = 0;
    outline_write_legal(&outline->scratch, slice_of(table->name));
    slot->record_name =
        arena_format(&outline->arena, "tideline.%s.%s", buffer_text(&outline->scratch), kind);
    slot->wire = &wire_record;
    slot->required = outline->slots.count == 1;
    return outline->slots.count - 1;
}

static void close_record(struct outline *outline, size_t record)
{
    outline->slots.items[record].span = outline->slots.count - record;
}

static bool has_versions(struct feed_style style, const struct typed_table *table)
{
    return table->scd_type == 2 && !style.current_only;
}

static void add_row(struct outline *outline, struct feed_style style,
                    const struct typed_table *table)
{
    outline->row = outline->slots.count;
    for (size_t i = 0; i < table->columns->count; i++)
        add(outline, table->columns->items[i].name, table->columns->items[i].type);
    for (size_t i = 0; i < table->key_count; i++)
        outline->slots.items[outline->row + table->keys[i]].required = true;
    if (!has_versions(style, table))
        return;
    add_stamp(outline, SLICE("__START_AT"), table)->required = true;
    add_stamp(outline, SLICE("__END_AT"), table);
}

static void add_envelope(struct outline *outline, struct feed_style style,
                         const struct typed_table *table)
{
    for (int i = 0; i < 2; i++) {
        size_t image = open_record(outline, i ? SLICE("after") : SLICE("before"), table, "Value");
        add_row(outline, style, table);
        close_record(outline, image);
    }
    size_t source = open_record(outline, SLICE("source"), table, "Source");
    add(outline, SLICE("connector"), type_text);
    add(outline, SLICE("table"), type_text);
    add(outline, SLICE("ts_ms"), type_long);
    add(outline, SLICE("ts_us"), type_long);
    add(outline, SLICE("seq"), type_long);
    add_stamp(outline, SLICE("stamp"), table);
    add(outline, SLICE("late"), type_boolean);
    close_record(outline, source);
    add(outline, SLICE("op"), type_text);
    add(outline, SLICE("ts_ms"), type_long);
}

void outline_key(struct outline *outline, struct feed_style style, const struct typed_table *table)
{
    outline->encoding = style.encoding;
    open_record(outline, NO_SLICE, table, "Key");
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *column = &table->columns->items[table->keys[i]];
        add(outline, column->name, column->type)->required = true;
    }
    if (has_versions(style, table))
        add_stamp(outline, SLICE("__START_AT"), table)->required = true;
    close_record(outline, 0);
}

void outline_value(struct outline *outline, struct feed_style style,
                   const struct typed_table *table)
{
    outline->encoding = style.encoding;
    open_record(outline, NO_SLICE, table, style.shape == SHAPE_DEBEZIUM ? "Envelope" : "Value");
    if (style.shape == SHAPE_DEBEZIUM)
        add_envelope(outline, style, table);
    else
        add_row(outline, style, table);
    if (style.shape == SHAPE_IUD) {
        add(outline, SLICE("__change"), type_text);
        add(outline, SLICE("__seq"), type_long);
        add_stamp(outline, SLICE("__stamp"), table);
        add(outline, SLICE("__late"), type_boolean);
    }
    close_record(outline, 0);
}

void outline_free(struct outline *outline)
{
    free(outline->slots.items);
    arena_free(&outline->arena);
    arena_free(&outline->values);
    buffer_free(&outline->scratch);
}
