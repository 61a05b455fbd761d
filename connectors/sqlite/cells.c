#include "connectors/sqlite/cells.h"

#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/tagged.h"
#include "schemas/json/json_number.h"
#include "schemas/json/json_read.h"
#include "schemas/types/value.h"

void cells_declare(struct buffer *out, const struct sql_column *column)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < column->name.size; i++) {
        char byte = column->name.data[i];
        if (byte == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, byte ? (unsigned char)byte : '?');
    }
    buffer_format(out, "\" %sBLOB COLLATE " COLLATION_COLUMN, column->hidden ? "HIDDEN " : "");
}

static enum tagged_kind kind_of_string(enum type_kind type, struct slice text)
{
    switch (type) {
    case TYPE_STRING:
    case TYPE_BYTES:
        return TAGGED_STRING;
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_INSTANT:
        return TAGGED_TIME;
    case TYPE_FLOAT:
    case TYPE_DECIMAL:
        return slice_equal(text, SLICE("NaN")) || slice_equal(text, SLICE("Infinity")) ||
                       slice_equal(text, SLICE("-Infinity"))
                   ? TAGGED_FLOAT
                   : TAGGED_UNTYPED;
    default:
        /* A tag would change nothing for text that starts with a letter. */
        return text.size && (unsigned char)text.data[0] > '9' ? TAGGED_STRING : TAGGED_UNTYPED;
    }
}

HOT struct tagged read_cell(enum type_kind type, struct slice cell, struct buffer *scratch)
{
    switch (json_kind_of(cell)) {
    case JSON_STRING: {
        struct slice text = json_unescaped(scratch, json_inside(cell));
        return (struct tagged){kind_of_string(type, text), .text = text};
    }
    case JSON_NUMBER:
        return (struct tagged){type == TYPE_FLOAT     ? TAGGED_FLOAT
                               : type == TYPE_DECIMAL ? TAGGED_DECIMAL
                                                      : tagged_kind_of_number(cell),
                               .text = cell};
    case JSON_BOOLEAN:
        return (struct tagged){type == TYPE_BOOLEAN ? TAGGED_BOOLEAN : TAGGED_INTEGER,
                               .text = cell.data[0] == 't' ? SLICE("1") : SLICE("0")};
    default:
        return (struct tagged){type == TYPE_NESTED ? TAGGED_JSON : TAGGED_STRING, .text = cell};
    }
}

/* A stamp such as "10" is a number. Appends nothing for others. */
static void write_spelled_number(struct buffer *out, struct slice cell)
{
    struct buffer form = {0};
    if (value_encode_sequence(&form, cell) && value_kind_of(buffer_slice(&form)) == VALUE_NUMBER)
        value_write(out, buffer_slice(&form), JSON_SPELLING_PLAIN);
    buffer_free(&form);
}

/* For a stamp that is a STRUCT, or text in a sequence of numbers. */
static void give_stamp(sqlite3_context *result, const struct sql_column *column, struct slice cell,
                       struct buffer *scratch)
{
    struct buffer number = {0}, bytes = {0};
    if (!column->keeps_spelling)
        write_spelled_number(&number, cell);
    struct tagged value = read_cell(column->keeps_spelling ? TYPE_NESTED : TYPE_UNKNOWN,
                                    number.size ? buffer_slice(&number) : cell, scratch);
    struct slice kinds = {column->stamp_kinds.data, MIN(column->stamp_kinds.size, UINT8_MAX)};
    buffer_append_byte(&bytes, (unsigned)kinds.size);
    buffer_append(&bytes, kinds);
    if (value.kind != TAGGED_STRING)
        buffer_append_byte(&bytes, value.kind);
    buffer_append(&bytes, value.text);
    tagged_give(result, TAGGED_STAMP, buffer_slice(&bytes));
    buffer_free(&number);
    buffer_free(&bytes);
}

void cells_give(sqlite3_context *result, const struct sql_column *column, struct slice cell,
                struct buffer *scratch)
{
    if (cell.size == 0 || json_kind_of(cell) == JSON_NULL)
        return;
    if (column->is_stamp && json_kind_of(cell) != JSON_NUMBER) {
        give_stamp(result, column, cell, scratch);
        return;
    }
    struct tagged value = read_cell(column->type.kind, cell, scratch);
    tagged_give(result, value.kind, value.text);
}

static void take_tagged(struct buffer *out, struct tagged value)
{
    if (value.kind == TAGGED_BOOLEAN)
        buffer_append(out, slice_equal(value.text, SLICE("1")) ? SLICE("true") : SLICE("false"));
    else if (value.kind == TAGGED_JSON)
        json_compact(out, value.text);
    else if (tagged_is_number(value) &&
             (value.kind != TAGGED_FLOAT || !tagged_meaning(value).beyond))
        buffer_append(out, value.text);
    else
        json_write_string(out, value.text);
}

void cells_take(struct buffer *out, sqlite3_value *value)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        json_write_integer(out, sqlite3_value_int64(value));
        break;
    case SQLITE_FLOAT:
        json_write_double(out, sqlite3_value_double(value));
        break;
    case SQLITE_TEXT:
        take_tagged(out, tagged_of(value));
        break;
    case SQLITE_BLOB:
        json_write_base64(out, native_bytes(value));
        break;
    default:
        break;
    }
}
