#include "connectors/sqlite/cells.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "schemas/codec/json_number.h"
#include "schemas/codec/json_read.h"
#include "schemas/stamp_text.h"

/* A double gives back any decimal of so many digits, and 64 bits hold any whole one of so many. */
#define DOUBLE_DIGITS 15
#define INTEGER_DIGITS 18

#define DATE_SIZE (sizeof "2026-03-01" - 1)

/* Declared types by which a result's column is known again. */
#define DECLARED_BOOLEAN "BOOLEAN"
#define DECLARED_JSON "JSON TEXT"
#define DECLARED_WIDE "DECIMAL TEXT"
#define DECLARED_SCALED "DECIMAL("

static bool is_wide(struct type type)
{
    return type.kind == TYPE_DECIMAL &&
           (type.precision == 0 || type.scale < 0 ||
            type.precision > (type.scale ? DOUBLE_DIGITS : INTEGER_DIGITS));
}

static bool is_time(struct type type)
{
    return type.kind == TYPE_INSTANT || type.kind == TYPE_TIMESTAMP;
}

static bool is_numeric(struct type type)
{
    return type.kind == TYPE_BOOLEAN || type.kind == TYPE_INTEGER || type.kind == TYPE_FLOAT ||
           (type.kind == TYPE_DECIMAL && !is_wide(type));
}

static bool is_json(struct slice text)
{
    struct json_document document = {0};
    struct error ignored;
    bool valid =
        json_parse(&document, text, 0, &ignored) && document.tokens->text.size == text.size;
    json_document_free(&document);
    return valid;
}

static bool is_json_of(struct slice text, enum json_kind first, enum json_kind last)
{
    return text.size && json_kind_of(text) >= first && json_kind_of(text) <= last && is_json(text);
}

struct comparing {
    struct buffer quoted, forms[2];
};

static struct slice form_of(struct comparing *comparing, int side, struct slice text)
{
    struct buffer *form = &comparing->forms[side];
    struct instant instant;
    form->size = comparing->quoted.size = 0;
    if (instant_parse(text, &instant)) {
        value_encode_instant(form, instant);
    } else if (!is_json_of(text, JSON_NUMBER, JSON_NUMBER) &&
               !is_json_of(text, JSON_OBJECT, JSON_OBJECT)) {
        json_write_string(&comparing->quoted, text);
        value_encode_sequence(form, buffer_slice(&comparing->quoted));
    } else {
        stamp_encode(form, text);
    }
    return buffer_slice(form);
}

static int compare_by_value(void *comparing, int a_size, const void *a, int b_size, const void *b)
{
    return slice_compare(form_of(comparing, 0, (struct slice){a, (size_t)a_size}),
                         form_of(comparing, 1, (struct slice){b, (size_t)b_size}));
}

static void free_comparing(void *context)
{
    struct comparing *comparing = context;
    buffer_free(&comparing->quoted);
    buffer_free(&comparing->forms[0]);
    buffer_free(&comparing->forms[1]);
    free(comparing);
}

static void give_text(sqlite3_context *result, struct slice text)
{
    sqlite3_result_text(result, text.size ? text.data : "", (int)text.size, SQLITE_TRANSIENT);
}

static void give_clock(sqlite3_context *result, size_t size_max)
{
    struct buffer now = {0};
    instant_write(&now, instant_from_nanos(clock_wall_ms() * 1000000));
    give_text(result, (struct slice){now.data + 1, MIN(now.size - 2, size_max)});
    buffer_free(&now);
}

static void give_today(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    give_clock(result, DATE_SIZE);
}

static void give_now(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    give_clock(result, SIZE_MAX);
}

int cells_install(sqlite3 *database)
{
    /* So the clock is read once, and not for each row. */
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int code = sqlite3_create_function(database, "today", 0, flags, NULL, give_today, NULL, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_create_function(database, "now", 0, flags, NULL, give_now, NULL, NULL);
    if (code != SQLITE_OK)
        return code;
    struct comparing *comparing = memory_zeroed(1, sizeof *comparing);
    code = sqlite3_create_collation_v2(database, BY_VALUE, SQLITE_UTF8, comparing, compare_by_value,
                                       free_comparing);
    if (code != SQLITE_OK)
        free(comparing);
    return code;
}

void cells_declare(struct buffer *out, const struct sql_column *column)
{
    struct type type = column->type;
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < column->name.size; i++) {
        char byte = column->name.data[i];
        if (byte == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, byte ? (unsigned char)byte : '?');
    }
    buffer_format(out, "\" %s", column->hidden ? "HIDDEN " : "");
    if (type.kind == TYPE_DECIMAL && !is_wide(type))
        buffer_format(out, DECLARED_SCALED "%d,%d)", type.precision, type.scale);
    else
        buffer_format(out, "%s",
                      type.kind == TYPE_UNKNOWN   ? "BLOB"
                      : type.kind == TYPE_BOOLEAN ? DECLARED_BOOLEAN
                      : type.kind == TYPE_NESTED  ? DECLARED_JSON
                      : is_wide(type)             ? DECLARED_WIDE
                      : is_numeric(type)          ? "NUMERIC"
                                                  : "TEXT");
    if (column->is_stamp || is_wide(type) || is_time(type))
        buffer_append(out, SLICE(" COLLATE " BY_VALUE));
}

/* What neither 64 bits nor a double give back is text. */
static void give_number(sqlite3_context *result, struct slice text, struct buffer *scratch)
{
    char *end;
    buffer_set(scratch, text);
    errno = 0;
    int64_t whole = strtoll(buffer_text(scratch), &end, 10);
    if (!*end && errno == 0) {
        sqlite3_result_int64(result, whole);
        return;
    }
    double number = *end ? strtod(scratch->data, NULL) : NAN;
    bool exact = isnormal(number) && text.size <= DOUBLE_DIGITS + 1;
    if (!exact && isfinite(number)) {
        scratch->size = 0;
        json_write_double(scratch, number);
        exact = value_equal(buffer_slice(scratch), text);
    }
    if (exact)
        sqlite3_result_double(result, number);
    else
        give_text(result, text);
}

/* A stamp such as "10" is a number. */
static bool give_spelled_number(sqlite3_context *result, struct slice cell, struct buffer *scratch)
{
    scratch->size = 0;
    if (!value_encode_sequence(scratch, cell) ||
        value_kind_of(buffer_slice(scratch)) != VALUE_NUMBER)
        return false;
    struct buffer number = {0};
    value_write(&number, buffer_slice(scratch), JSON_SPELLING_PLAIN);
    give_number(result, buffer_slice(&number), scratch);
    buffer_free(&number);
    return true;
}

void cells_give(sqlite3_context *result, const struct sql_column *column, struct slice cell,
                struct buffer *scratch)
{
    enum json_kind kind = cell.size ? json_kind_of(cell) : JSON_NULL;
    if (kind == JSON_NULL)
        sqlite3_result_null(result);
    else if (kind == JSON_BOOLEAN)
        sqlite3_result_int(result, cell.data[0] == 't');
    else if (kind == JSON_NUMBER && !is_wide(column->type))
        give_number(result, cell, scratch);
    else if (kind != JSON_STRING)
        give_text(result, cell);
    else if (!column->is_stamp || !give_spelled_number(result, cell, scratch))
        give_text(result, json_unescaped(scratch, json_inside(cell)));
}

/* 7.9 in a DECIMAL(10,2) is 7.90. */
static void pad_fraction(struct buffer *out, size_t start, const char *declared)
{
    struct slice text = slice_after(buffer_slice(out), start);
    const char *point = memchr(text.data, '.', text.size);
    if (!point || memchr(text.data, 'e', text.size))
        return;
    long scale = strtol(strchr(declared, ',') + 1, NULL, 10);
    for (long digits = text.data + text.size - point - 1; digits < scale; digits++)
        buffer_append_byte(out, '0');
}

static struct slice text_of(sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    return (struct slice){text, (size_t)sqlite3_value_bytes(value)};
}

void cells_take(struct buffer *out, sqlite3_stmt *statement, int column)
{
    sqlite3_value *value = sqlite3_column_value(statement, column);
    const char *declared = sqlite3_column_decltype(statement, column);
    struct slice type = declared ? slice_of(declared) : NO_SLICE;
    size_t start = out->size;
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER: {
        int64_t number = sqlite3_value_int64(value);
        if ((number == 0 || number == 1) && slice_equal(type, SLICE(DECLARED_BOOLEAN)))
            buffer_append(out, number ? SLICE("true") : SLICE("false"));
        else
            json_write_integer(out, number);
        break;
    }
    case SQLITE_FLOAT:
        json_write_double(out, sqlite3_value_double(value));
        if (declared && slice_starts_with(type, SLICE(DECLARED_SCALED)))
            pad_fraction(out, start, declared);
        break;
    case SQLITE_TEXT: {
        struct slice text = text_of(value);
        if ((slice_equal(type, SLICE(DECLARED_WIDE)) &&
             is_json_of(text, JSON_NUMBER, JSON_NUMBER)) ||
            (slice_equal(type, SLICE(DECLARED_JSON)) && is_json_of(text, JSON_ARRAY, JSON_OBJECT)))
            json_compact(out, text);
        else
            json_write_string(out, text);
        break;
    }
    case SQLITE_BLOB: {
        const char *bytes = sqlite3_value_blob(value);
        json_write_base64(out, (struct slice){bytes, (size_t)sqlite3_value_bytes(value)});
        break;
    }
    default:
        break;
    }
}

bool cells_can_filter(const struct sql_column *column, const char *collation)
{
    return sqlite3_stricmp(collation, "binary") == 0 ||
           (sqlite3_stricmp(collation, BY_VALUE) == 0 &&
            (is_wide(column->type) || is_time(column->type)));
}

static struct slice keep(struct buffer *json, struct arena *arena)
{
    struct slice kept = arena_copy(arena, buffer_slice(json));
    json->size = 0;
    return kept;
}

/* Comparing may convert either side, so this is generous. */
void cells_filter_equal(struct sql_filter *filter, const struct sql_column *column,
                        sqlite3_value *value, struct arena *arena)
{
    struct slice *items = filter->equal[filter->equal_count].items;
    size_t *count = &filter->equal[filter->equal_count++].count;
    sqlite3_value *copy = sqlite3_value_dup(value);
    struct buffer json = {0};
    struct instant instant;
    int kind = sqlite3_value_type(value);
    *count = 0;
    if (!copy)
        filter->equal_count--;
    if (!copy || kind == SQLITE_NULL || kind == SQLITE_BLOB) {
        sqlite3_value_free(copy);
        return;
    }
    struct slice text = arena_copy(arena, text_of(copy));
    json_write_string(&json, text);
    items[(*count)++] = keep(&json, arena);
    if (is_json_of(text, JSON_NUMBER, JSON_OBJECT)) {
        items[(*count)++] = text;
    } else if (is_time(column->type) && instant_parse(text, &instant)) {
        instant_write(&json, instant);
        if (column->type.kind == TYPE_TIMESTAMP)
            json.data[--json.size - 1] = '"';
        items[(*count)++] = keep(&json, arena);
    } else if (value_encode_sequence(&json, items[0])) {
        struct slice form = keep(&json, arena);
        value_write(&json, form, JSON_SPELLING_PLAIN);
        items[(*count)++] = keep(&json, arena);
    }
    kind = sqlite3_value_numeric_type(copy);
    if (kind == SQLITE_INTEGER || kind == SQLITE_FLOAT) {
        double number = sqlite3_value_double(copy);
        json_write_integer(&json, sqlite3_value_int64(copy));
        items[(*count)++] = keep(&json, arena);
        json_write_double(&json, number);
        items[(*count)++] = keep(&json, arena);
        if (number == 0 || number == 1)
            items[(*count)++] = number == 1 ? SLICE("true") : SLICE("false");
    }
    sqlite3_value_free(copy);
    buffer_free(&json);
}

struct slice cells_bound(const struct sql_column *column, sqlite3_value *value, struct arena *arena)
{
    struct type type = column->type;
    struct buffer json = {0};
    int kind = sqlite3_value_type(value);
    bool numeric = type.kind == TYPE_UNKNOWN || is_numeric(type);
    if (kind == SQLITE_INTEGER && (numeric || is_wide(type))) {
        json_write_integer(&json, sqlite3_value_int64(value));
    } else if (kind == SQLITE_FLOAT && numeric && fabs(sqlite3_value_double(value)) < 0x1p53) {
        json_write_double(&json, sqlite3_value_double(value));
    } else if (kind == SQLITE_TEXT && !is_numeric(type) && !is_wide(type) && !is_time(type)) {
        /* Bytes that are not UTF-8 would come back as others. */
        struct buffer back = {0};
        json_write_string(&json, text_of(value));
        if (!slice_equal(json_unescaped(&back, json_inside(buffer_slice(&json))), text_of(value)))
            json.size = 0;
        buffer_free(&back);
    }
    struct slice bound = keep(&json, arena);
    buffer_free(&json);
    return bound;
}
