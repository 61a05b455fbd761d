#include "schemas/envelope/mysql_type.h"

#include <strings.h>

#include "base/text.h"
#include "schemas/envelope/envelope.h"
#include "schemas/json/json_write.h"
#include "schemas/types/instant.h"
#include "schemas/types/moment.h"

#define SET_LABELS_MAX 64
#define ENUM_LABELS_MAX 65535

/* Integers have the bits of their signed form. */
static const struct {
    struct slice name;
    struct type type;
} known_types[] = {
#define KNOWN(name, kind, precision)                                                               \
    {                                                                                              \
        LITERAL(name),                                                                             \
        {                                                                                          \
            kind, precision, 0                                                                     \
        }                                                                                          \
    }
    KNOWN("int", TYPE_INTEGER, 32),
    KNOWN("bigint", TYPE_INTEGER, 64),
    KNOWN("tinyint", TYPE_INTEGER, 8),
    KNOWN("smallint", TYPE_INTEGER, 16),
    KNOWN("mediumint", TYPE_INTEGER, 32),
    KNOWN("integer", TYPE_INTEGER, 32),
    KNOWN("bool", TYPE_INTEGER, 8),
    KNOWN("boolean", TYPE_INTEGER, 8),
    KNOWN("year", TYPE_INTEGER, 16),
    KNOWN("serial", TYPE_DECIMAL, 20),
    KNOWN("bit", TYPE_DECIMAL, 20),
    KNOWN("decimal", TYPE_DECIMAL, 0),
    KNOWN("numeric", TYPE_DECIMAL, 0),
    KNOWN("fixed", TYPE_DECIMAL, 0),
    KNOWN("dec", TYPE_DECIMAL, 0),
    KNOWN("float", TYPE_FLOAT, 32),
    KNOWN("double", TYPE_FLOAT, 64),
    KNOWN("real", TYPE_FLOAT, 64),
    KNOWN("date", TYPE_DATE, 0),
    KNOWN("time", TYPE_TIME, 6),
    KNOWN("datetime", TYPE_TIMESTAMP, 6),
    KNOWN("timestamp", TYPE_TIMESTAMP, 6), /* In the zone of Canal's machine, which is not sent. */
    KNOWN("binary", TYPE_BYTES, 0),
    KNOWN("varbinary", TYPE_BYTES, 0),
    KNOWN("tinyblob", TYPE_BYTES, 0),
    KNOWN("blob", TYPE_BYTES, 0),
    KNOWN("mediumblob", TYPE_BYTES, 0),
    KNOWN("longblob", TYPE_BYTES, 0),
    KNOWN("geometry", TYPE_BYTES, 0),
    KNOWN("point", TYPE_BYTES, 0),
    KNOWN("linestring", TYPE_BYTES, 0),
    KNOWN("polygon", TYPE_BYTES, 0),
    KNOWN("multipoint", TYPE_BYTES, 0),
    KNOWN("multilinestring", TYPE_BYTES, 0),
    KNOWN("multipolygon", TYPE_BYTES, 0),
    KNOWN("geometrycollection", TYPE_BYTES, 0),
    KNOWN("geomcollection", TYPE_BYTES, 0),
};

static bool is_word(struct slice text, struct slice word)
{
    return text.size == word.size && strncasecmp(text.data, word.data, word.size) == 0;
}

static bool is_unsigned(struct slice rest)
{
    while (rest.data)
        if (is_word(text_take_field(&rest, ' '), SLICE("unsigned")))
            return true;
    return false;
}

/* Takes the next number in "(8, 3)", or gives 0. */
static int16_t take_argument(struct slice *rest)
{
    int number = 0;
    size_t at = MIN(rest->size, 1);
    for (; at < rest->size && rest->data[at] != ',' && rest->data[at] != ')'; at++)
        if (rest->data[at] >= '0' && rest->data[at] <= '9' && number < 1000)
            number = number * 10 + rest->data[at] - '0';
    *rest = at < rest->size && rest->data[at] == ',' ? slice_after(*rest, at) : NO_SLICE;
    return (int16_t)number;
}

/* Reads "('a','it''s')". */
static void read_labels(struct mysql_type *type, struct slice list, struct arena *arena)
{
    size_t capacity = MIN(list.size / 2, type->is_set ? SET_LABELS_MAX : ENUM_LABELS_MAX);
    struct slice *labels = arena_alloc(arena, capacity * sizeof *labels);
    char *text = arena_alloc(arena, list.size);
    for (size_t at = 0; at < list.size && type->label_count < capacity; at++) {
        if (list.data[at] != '\'')
            continue;
        const char *start = text;
        for (at++; at < list.size; at++) {
            if (list.data[at] == '\'' && (at + 1 == list.size || list.data[at + 1] != '\''))
                break;
            at += list.data[at] == '\'';
            *text++ = list.data[at];
        }
        labels[type->label_count++] = (struct slice){start, (size_t)(text - start)};
    }
    type->labels = labels;
}

struct mysql_type mysql_type_parse(struct slice definition, struct arena *arena)
{
    struct slice name = {definition.data, 0};
    while (name.size < definition.size && definition.data[name.size] != '(' &&
           definition.data[name.size] != ' ')
        name.size++;
    struct slice rest = slice_after(definition, name.size);
    struct mysql_type parsed = {.type.kind = TYPE_STRING, .is_set = is_word(name, SLICE("set"))};
    struct type *type = &parsed.type;
    for (size_t i = 0; i < ARRAY_COUNT(known_types) && type->kind == TYPE_STRING; i++)
        if (is_word(name, known_types[i].name))
            *type = known_types[i].type;

    if (parsed.is_set || is_word(name, SLICE("enum"))) {
        read_labels(&parsed, rest, arena);
    } else if (type->kind == TYPE_INTEGER && is_unsigned(rest)) {
        *type = type->precision == 64
                    ? (struct type){TYPE_DECIMAL, 20, 0}
                    : (struct type){TYPE_INTEGER, (int16_t)(type->precision * 2), 0};
    } else if (type->kind == TYPE_DECIMAL && type->precision == 0) {
        bool sized = slice_starts_with(rest, SLICE("("));
        type->scale = SCALE_VARIABLE;
        if (sized) {
            type->precision = take_argument(&rest);
            type->scale = take_argument(&rest);
        }
    }
    return parsed;
}

/* A binary value has one ISO 8859-1 character for each byte. */
static bool write_bytes(struct buffer *out, struct buffer *text)
{
    size_t size = 0;
    for (struct slice rest = buffer_slice(text); rest.size;) {
        uint32_t character = text_take_character(&rest);
        if (character > UINT8_MAX)
            return false;
        text->data[size++] = (char)character;
    }
    json_write_base64(out, (struct slice){text->data, size});
    return true;
}

static bool write_date(struct buffer *out, struct slice text, enum type_kind kind)
{
    struct instant instant;
    if (text.size >= 10 &&
        (memcmp(text.data + 4, "-00-", 4) == 0 || memcmp(text.data + 7, "-00", 3) == 0))
        buffer_append(out, SLICE("null"));
    else if (instant_parse(text, &instant))
        moment_write(out, (struct moment){instant.seconds, instant.nanos, 0}, kind);
    else
        return false;
    return true;
}

/* A TIME is a span of up to 838 hours either way. */
static bool write_time(struct buffer *out, struct slice text)
{
    bool negative = slice_starts_with(text, SLICE("-"));
    uint64_t hours, minutes, seconds, micros = 0;
    text = slice_after(text, negative);
    if (!text_to_unsigned(text_take_field(&text, ':'), &hours) ||
        !text_to_unsigned(text_take_field(&text, ':'), &minutes) ||
        !text_to_unsigned(text_take_field(&text, '.'), &seconds) ||
        (text.data && !text_to_unsigned(text, &micros)) || text.size > 6 || hours > 838 ||
        minutes > 59 || seconds > 59)
        return false;
    for (size_t digits = text.size; digits < 6; digits++)
        micros *= 10;
    int64_t count = (int64_t)(((hours * 60 + minutes) * 60 + seconds) * 1000000 + micros);
    moment_write(out, moment_of_count(negative ? -count : count, (struct type){TYPE_TIME, 6, 0}),
                 TYPE_TIME);
    return true;
}

/* An ENUM comes as its label's number from 1, and a SET as a bit for each label. */
static void spell_labels(const struct mysql_type *type, struct buffer *text)
{
    uint64_t number;
    if (type->label_count == 0 || !text_to_unsigned(buffer_slice(text), &number))
        return;
    if (!type->is_set) {
        if (number <= type->label_count)
            buffer_set(text, number ? type->labels[number - 1] : NO_SLICE);
        return;
    }
    if (type->label_count < SET_LABELS_MAX && number >> type->label_count)
        return;
    text->size = 0;
    for (size_t i = 0; number; i++, number >>= 1) {
        if (number & 1)
            buffer_append(text, type->labels[i]);
        if (number & 1 && number > 1)
            buffer_append_byte(text, ',');
    }
}

bool mysql_type_write(struct buffer *out, const struct mysql_type *type, struct buffer *text)
{
    switch (type->type.kind) {
    case TYPE_INTEGER:
    case TYPE_FLOAT:
    case TYPE_DECIMAL:
        return envelope_write_number(out, buffer_slice(text));
    case TYPE_BYTES:
        return write_bytes(out, text);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
        return write_date(out, buffer_slice(text), type->type.kind);
    case TYPE_TIME:
        return write_time(out, buffer_slice(text));
    default:
        spell_labels(type, text);
        json_write_string(out, buffer_slice(text));
        return true;
    }
}
