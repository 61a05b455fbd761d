#include "schemas/decode/type_list.h"

#include "schemas/json/json_read.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"
#include "schemas/types/decimal.h"

void type_list_write(struct buffer *out, const struct row_types *types)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < types->count; i++) {
        struct type type = types->columns[i].type;
        buffer_append(out, i ? SLICE(",[") : SLICE("["));
        json_write_string(out, types->columns[i].name);
        buffer_format(out, ",%d,%d,%d]", type.kind, type.precision, type.scale);
    }
    buffer_append_byte(out, ']');
}

static bool take_number(struct json_items *items, int64_t highest, int64_t *number)
{
    struct slice name, text;
    return json_items_next(items, &name, &text) && json_kind_of(text) == JSON_NUMBER &&
           decimal_to_integer(decimal_read(text), number) && *number >= 0 && *number <= highest;
}

static bool read_column(struct slice text, struct arena *arena, struct typed_column *column)
{
    if (json_kind_of(text) != JSON_ARRAY)
        return false;
    struct json_items items = json_items_of(text);
    struct slice unnamed, name;
    int64_t kind, precision, scale;
    if (!json_items_next(&items, &unnamed, &name) || json_kind_of(name) != JSON_STRING ||
        !take_number(&items, TYPE_NESTED, &kind) ||
        !take_number(&items, kind == TYPE_DECIMAL ? DECIMAL_DIGITS_MAX : 64, &precision) ||
        !take_number(&items, kind == TYPE_DECIMAL ? DECIMAL_DIGITS_MAX : 0, &scale))
        return false;
    struct buffer scratch = {0};
    column->name = arena_copy(arena, json_unescaped(&scratch, json_inside(name)));
    column->type = (struct type){(enum type_kind)kind, (int16_t)precision, (int16_t)scale};
    buffer_free(&scratch);
    return true;
}

static bool read_columns(struct slice text, struct arena *arena, struct row_types *types)
{
    size_t count = 0;
    struct slice name, item;
    for (struct json_items items = json_items_of(text); json_items_next(&items, &name, &item);)
        count++;
    if (count > COLUMNS_MAX)
        return false;
    struct typed_column *columns = arena_zeroed(arena, count, sizeof *columns);
    struct json_items items = json_items_of(text);
    for (size_t i = 0; json_items_next(&items, &name, &item); i++)
        if (!read_column(item, arena, &columns[i]))
            return false;
    *types = row_types_of(columns, count);
    return true;
}

const struct row_types *type_list_read(struct slice text, struct arena *arena, struct error *err)
{
    struct row_types *types = arena_alloc(arena, sizeof *types);
    struct json_document document = {0};
    bool read = json_parse(&document, text, 0, err) && document.tokens->kind == JSON_ARRAY &&
                read_columns(document.tokens->text, arena, types);
    json_document_free(&document);
    if (read)
        return types;
    error_set(err, ERROR_RECORD, "types_malformed", "the record's header of types does not decode");
    error_hint(err, "If it is a dead letter that was edited, restore its headers.");
    return NULL;
}
