#include "tests/unit/avro_oracle.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_write.h"
#include "tests/unit/checks.h"

#define PRIMITIVE_COUNT 8
#define DRAWN_LEVELS_MAX 4

static const char *const words[] = {"null",   "boolean", "int",    "long",  "float",
                                    "double", "bytes",   "string", "fixed", "enum",
                                    "array",  "map",     "record"};

static void must(int status)
{
    if (status == 0)
        return;
    fail_msg("avro-c: %s", avro_strerror());
    abort();
}

struct drawing {
    struct buffer *out;
    uint64_t *seed;
    size_t names;
    LIST(size_t) records; /* Those that have begun, and so can be referred to. */
};

static void draw_type(struct drawing *drawing, size_t kind, unsigned level);

static size_t draw_kind(struct drawing *drawing, unsigned level)
{
    return draw(drawing->seed, level < DRAWN_LEVELS_MAX ? ARRAY_COUNT(words) : PRIMITIVE_COUNT);
}

/* A type is only referred to from a union that starts with null, so that its values can end. */
static void draw_any(struct drawing *drawing, unsigned level)
{
    size_t kind = draw_kind(drawing, level);
    if (draw(drawing->seed, 3)) {
        draw_type(drawing, kind, level);
        return;
    }
    buffer_append_byte(drawing->out, '[');
    if (drawing->records.count && draw(drawing->seed, 3) == 0) {
        size_t name = drawing->records.items[draw(drawing->seed, drawing->records.count)];
        buffer_format(drawing->out, "\"null\",\"space%zu.N%zu\"]", name % 2, name);
        return;
    }
    draw_type(drawing, kind, level);
    for (size_t more = draw(drawing->seed, 3); more && kind; more--) {
        buffer_append_byte(drawing->out, ',');
        kind = draw(drawing->seed, kind);
        draw_type(drawing, kind, level);
    }
    buffer_append_byte(drawing->out, ']');
}

static void draw_fields(struct drawing *drawing, unsigned level)
{
    buffer_append(drawing->out, SLICE(",\"fields\":["));
    for (size_t i = 0, count = 1 + draw(drawing->seed, 6); i < count; i++) {
        int width = (int)draw(drawing->seed, 40);
        buffer_format(drawing->out, "%s{\"name\":\"f%0*zu\",\"type\":", i ? "," : "", width, i);
        draw_any(drawing, level + 1);
        buffer_append_byte(drawing->out, '}');
    }
    buffer_append_byte(drawing->out, ']');
}

static void draw_type(struct drawing *drawing, size_t kind, unsigned level)
{
    struct buffer *out = drawing->out;
    const char *word = words[kind];
    if (kind < PRIMITIVE_COUNT && draw(drawing->seed, 2)) {
        buffer_format(out, "\"%s\"", word);
        return;
    }
    size_t name = drawing->names++;
    buffer_format(out, "{\"type\":\"%s\",\"namespace\":\"space%zu\",\"name\":\"N%zu\"", word,
                  name % 2, name);
    if (strcmp(word, "fixed") == 0) {
        buffer_format(out, ",\"size\":%zu", 1 + draw(drawing->seed, 20));
    } else if (strcmp(word, "enum") == 0) {
        buffer_append(out,
                      SLICE(",\"symbols\":[\"A\",\"B\",\"A_SYMBOL_OF_MORE_THAN_THIRTY_BYTES\"]"));
    } else if (strcmp(word, "record") == 0) {
        LIST_PUSH(drawing->records, name);
        draw_fields(drawing, level);
    } else if (kind >= PRIMITIVE_COUNT) {
        buffer_format(out, ",\"%s\":", strcmp(word, "map") == 0 ? "values" : "items");
        draw_any(drawing, level + 1);
    }
    buffer_append_byte(out, '}');
}

void oracle_draw_schema(struct buffer *out, uint64_t *seed)
{
    struct drawing drawing = {.out = out, .seed = seed};
    if (draw(seed, 4))
        draw_type(&drawing, ARRAY_COUNT(words) - 1, 0);
    else
        draw_any(&drawing, 0);
    free(drawing.records.items);
}

static uint64_t draw_bits(uint64_t *seed)
{
    uint64_t bits = draw(seed, 1 << 22) << 42;
    bits ^= draw(seed, 1 << 21) << 21;
    return bits ^ draw(seed, 1 << 21);
}

static void draw_text(struct buffer *out, uint64_t *seed, bool with_zero)
{
    static const uint32_t rare[] = {'"', '\\', '\n', 1, 0x7f, 0xe9, 0x20ac, 0x1f600, 0};
    size_t odds = draw(seed, 2) ? 6 : 200;
    for (size_t count = draw(seed, draw(seed, 4) ? 12 : 70); count; count--)
        text_append_character(out, draw(seed, odds)
                                       ? 'a' + (uint32_t)draw(seed, 26)
                                       : rare[draw(seed, ARRAY_COUNT(rare) - !with_zero)]);
}

static void draw_bytes(struct buffer *out, uint64_t *seed, size_t size)
{
    buffer_reserve(out, size);
    while (out->size < size)
        buffer_append_byte(out, (unsigned)draw(seed, 256));
}

static int draw_scalar(avro_value_t *value, uint64_t *seed, struct buffer *bytes)
{
    static const double floats[] = {0, -0.0, 1, 0.1, NAN, INFINITY, -INFINITY};
    union {
        uint64_t bits;
        int64_t whole;
        double wide;
        float narrow;
    } any = {draw_bits(seed)};
    size_t special = draw(seed, 3 * ARRAY_COUNT(floats));
    switch (avro_value_get_type(value)) {
    case AVRO_BOOLEAN:
        return avro_value_set_boolean(value, (int)(any.bits & 1));
    case AVRO_INT32:
        return avro_value_set_int(value, (int32_t)(any.whole >> (32 + draw(seed, 32))));
    case AVRO_INT64:
        return avro_value_set_long(value, any.whole >> draw(seed, 64));
    case AVRO_FLOAT:
        return avro_value_set_float(value, special < ARRAY_COUNT(floats) ? (float)floats[special]
                                                                         : any.narrow);
    case AVRO_DOUBLE:
        return avro_value_set_double(value,
                                     special < ARRAY_COUNT(floats) ? floats[special] : any.wide);
    case AVRO_ENUM:
        return avro_value_set_enum(value, (int)draw(seed, 3));
    case AVRO_STRING: {
        draw_text(bytes, seed, true);
        const char *text = buffer_text(bytes);
        return avro_value_set_string_len(value, text, bytes->size + 1);
    }
    case AVRO_BYTES:
        draw_bytes(bytes, seed, draw(seed, 10));
        return avro_value_set_bytes(value, bytes->data, bytes->size);
    case AVRO_FIXED:
        draw_bytes(bytes, seed, (size_t)avro_schema_fixed_size(avro_value_get_schema(value)));
        return avro_value_set_fixed(value, bytes->data, bytes->size);
    default:
        return avro_value_set_null(value);
    }
}

static void draw_value(avro_value_t *value, uint64_t *seed, unsigned level)
{
    avro_type_t type = avro_value_get_type(value);
    struct buffer bytes = {0};
    avro_value_t child;
    size_t count = level < 6 ? draw(seed, 4) : 0;
    if (type == AVRO_UNION) {
        size_t branches = avro_schema_union_size(avro_value_get_schema(value));
        must(avro_value_set_branch(value, (int)(count % branches), &child));
        draw_value(&child, seed, level);
    } else if (type == AVRO_RECORD || type == AVRO_ARRAY || type == AVRO_MAP) {
        if (type == AVRO_RECORD)
            must(avro_value_get_size(value, &count));
        for (size_t i = 0; i < count; i++) {
            bytes.size = 0;
            if (type == AVRO_MAP) {
                buffer_append(&bytes, (struct slice){"123", i});
                draw_text(&bytes, seed, false);
            }
            int status = type == AVRO_RECORD ? avro_value_get_by_index(value, i, &child, NULL)
                         : type == AVRO_ARRAY
                             ? avro_value_append(value, &child, NULL)
                             : avro_value_add(value, buffer_text(&bytes), &child, NULL, NULL);
            must(status);
            draw_value(&child, seed, level + 1);
        }
    } else {
        must(draw_scalar(value, seed, &bytes));
    }
    buffer_free(&bytes);
}

void oracle_draw_value(avro_value_t *value, uint64_t *seed)
{
    must(avro_value_reset(value));
    draw_value(value, seed, 0);
}

void oracle_encode(struct buffer *out, avro_value_t *value)
{
    size_t size;
    must(avro_value_sizeof(value, &size));
    avro_writer_t writer = avro_writer_memory(buffer_reserve(out, size), (int64_t)size);
    must(avro_value_write(writer, value));
    avro_writer_free(writer);
    out->size += size;
}

bool oracle_decode(struct slice bytes, avro_value_t *value)
{
    avro_reader_t reader = avro_reader_memory(bytes.data, (int64_t)bytes.size);
    bool whole = avro_value_read(reader, value) == 0 && avro_skip(reader, 1) != 0;
    avro_reader_free(reader);
    return whole;
}

static bool says_float(struct slice text, double number, bool single, struct buffer *scratch)
{
    if (!isfinite(number))
        return slice_equal(text, isnan(number) ? SLICE("\"NaN\"")
                                 : number < 0  ? SLICE("\"-Infinity\"")
                                               : SLICE("\"Infinity\""));
    buffer_set(scratch, text);
    const char *digits = buffer_text(scratch);
    double read = single ? strtof(digits, NULL) : strtod(digits, NULL);
    return json_kind_of(text) == JSON_NUMBER && read == number &&
           !signbit(read) == !signbit(number);
}

static bool says_text(struct slice text, struct slice want, struct buffer *scratch)
{
    return json_kind_of(text) == JSON_STRING &&
           slice_equal(json_unescaped(scratch, json_inside(text)), want);
}

static bool says_scalar(avro_value_t *value, struct slice text, struct buffer *want)
{
    int small = 0;
    int64_t large = 0;
    float narrow = 0;
    double wide = 0;
    const void *data = NULL;
    struct slice bytes = NO_SLICE;
    switch (avro_value_get_type(value)) {
    case AVRO_FLOAT:
        return avro_value_get_float(value, &narrow) == 0 && says_float(text, narrow, true, want);
    case AVRO_DOUBLE:
        return avro_value_get_double(value, &wide) == 0 && says_float(text, wide, false, want);
    case AVRO_STRING:
        return avro_value_get_string(value, &bytes.data, &bytes.size) == 0 &&
               says_text(text, (struct slice){bytes.data, bytes.size - 1}, want);
    case AVRO_ENUM:
        return avro_value_get_enum(value, &small) == 0 &&
               says_text(text, slice_of(avro_schema_enum_get(avro_value_get_schema(value), small)),
                         want);
    case AVRO_BOOLEAN:
        return avro_value_get_boolean(value, &small) == 0 &&
               slice_equal(text, small ? SLICE("true") : SLICE("false"));
    case AVRO_INT32:
        must(avro_value_get_int(value, &small));
        buffer_format(want, "%d", small);
        break;
    case AVRO_INT64:
        must(avro_value_get_long(value, &large));
        buffer_format(want, "%" PRId64, large);
        break;
    case AVRO_BYTES:
    case AVRO_FIXED:
        if (avro_value_get_bytes(value, &data, &bytes.size) != 0)
            must(avro_value_get_fixed(value, &data, &bytes.size));
        json_write_base64(want, (struct slice){data, bytes.size});
        break;
    default:
        buffer_append(want, SLICE("null"));
    }
    return slice_equal(text, buffer_slice(want));
}

/* avro-c cuts a map's key at a zero byte, and of keys that are then equal it keeps the last. */
static bool says_map(avro_value_t *value, struct slice text, size_t count, struct buffer *key)
{
    struct slice *last = memory_zeroed(count + 1, sizeof *last);
    struct json_items items = json_items_of(text);
    avro_value_t child;
    bool same = true;
    for (struct slice name, item; same && json_items_next(&items, &name, &item);) {
        size_t index = count;
        key->size = 0;
        json_unescape(key, name);
        same = avro_value_get_by_name(value, buffer_text(key), &child, &index) == 0 && child.self;
        last[index] = item;
    }
    for (size_t i = 0; same && i < count; i++)
        same = last[i].size && avro_value_get_by_index(value, i, &child, NULL) == 0 &&
               oracle_agrees(&child, last[i]);
    free(last);
    return same;
}

static bool says_items(avro_value_t *value, struct slice text, size_t count)
{
    struct json_items items = json_items_of(text);
    size_t i = 0;
    for (struct slice name, item; json_items_next(&items, &name, &item); i++) {
        avro_value_t child;
        const char *field = NULL;
        if (i == count || avro_value_get_by_index(value, i, &child, &field) != 0 ||
            (items.named && !slice_equal(name, slice_of(field))) || !oracle_agrees(&child, item))
            return false;
    }
    return i == count;
}

bool oracle_agrees(avro_value_t *value, struct slice text)
{
    avro_type_t type = avro_value_get_type(value);
    avro_value_t branch;
    if (type == AVRO_UNION)
        return avro_value_get_current_branch(value, &branch) == 0 && oracle_agrees(&branch, text);
    struct buffer scratch = {0};
    size_t count = 0;
    bool same;
    if (type != AVRO_RECORD && type != AVRO_ARRAY && type != AVRO_MAP)
        same = says_scalar(value, text, &scratch);
    else if (avro_value_get_size(value, &count) != 0 ||
             json_kind_of(text) != (type == AVRO_ARRAY ? JSON_ARRAY : JSON_OBJECT))
        same = false;
    else
        same = type == AVRO_MAP ? says_map(value, text, count, &scratch)
                                : says_items(value, text, count);
    buffer_free(&scratch);
    return same;
}
