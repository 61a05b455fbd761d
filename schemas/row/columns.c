#include "schemas/row/columns.h"

#include <stdlib.h>

#include "base/pack.h"
#include "base/text.h"
#include "schemas/json/json_write.h"
#include "schemas/types/widen.h"

#define COLUMN_TRACKED 1U
#define COLUMN_TYPED 2U

size_t columns_find(const struct columns *columns, struct slice name)
{
    struct buffer folded = {0};
    text_fold(&folded, name);
    const size_t *number = map_get(&columns->numbers, buffer_slice(&folded));
    buffer_free(&folded);
    return number ? *number : NO_COLUMN;
}

struct slice renames_follow(const struct renames *renames, struct slice name)
{
    for (size_t i = 0; i < renames->count; i++)
        if (text_equal_folded(name, slice_of(renames->items[i].from)))
            name = slice_of(renames->items[i].to);
    return name;
}

size_t columns_find_stored(const struct columns *columns, struct slice name)
{
    size_t position = columns_find(columns, name);
    return position == NO_COLUMN ? columns_find(columns, renames_follow(&columns->renames, name))
                                 : position;
}

static void remove_last(void *target, struct slice saved)
{
    struct columns *columns = target;
    (void)saved;
    struct buffer folded = {0};
    text_fold(&folded, columns->items[--columns->count].name);
    map_place(&columns->numbers, buffer_slice(&folded))->value = NULL;
    buffer_free(&folded);
    columns->revision--;
}

size_t columns_add(struct columns *columns, struct slice name, bool tracked)
{
    undo_push(columns->undo, remove_last, columns, NO_SLICE);
    size_t *number = arena_alloc(&columns->arena, sizeof *number);
    *number = columns->count;

    struct buffer text = {0};
    text_fold(&text, name);
    map_place(&columns->numbers, buffer_slice(&text))->value = number;

    buffer_set(&text, SLICE(","));
    json_write_string(&text, name);
    buffer_append_byte(&text, ':');
    LIST_PUSH(*columns, (struct column){.name = arena_copy(&columns->arena, name),
                                        .label = arena_copy(&columns->arena, buffer_slice(&text)),
                                        .tracked = tracked});
    buffer_free(&text);
    columns->revision++;
    return *number;
}

struct saved_column {
    size_t position;
    struct column column;
};

static void restore_column(void *target, struct slice bytes)
{
    struct columns *columns = target;
    struct saved_column saved;
    memcpy(&saved, bytes.data, sizeof saved);
    columns->items[saved.position] = saved.column;
    columns->revision--;
}

void columns_set_type(struct columns *columns, size_t position, struct type type)
{
    struct column *column = &columns->items[position];
    if (type_equal(column->type, type))
        return;
    type = type_widen(column->type, type);
    if (type_equal(column->type, type))
        return;
    struct saved_column saved = {position, *column};
    undo_push(columns->undo, restore_column, columns,
              (struct slice){(const char *)&saved, sizeof saved});
    column->type = type;
    column->retyped = true;
    columns->revision++;
}

void columns_copy(struct columns *to, const struct columns *from)
{
    for (size_t i = 0; i < from->count; i++) {
        columns_add(to, from->items[i].name, from->items[i].tracked);
        to->items[i].type = from->items[i].type;
    }
    to->revision = from->revision;
}

void columns_free(struct columns *columns)
{
    free(columns->items);
    map_free(&columns->numbers);
    arena_free(&columns->arena);
    *columns = (struct columns){0};
}

void column_pack(struct buffer *out, const struct column *column)
{
    bool typed = column->type.kind != TYPE_UNKNOWN;
    pack_varint(out, (column->tracked ? COLUMN_TRACKED : 0) | (typed ? COLUMN_TYPED : 0));
    pack_bytes(out, column->name);
    if (!typed)
        return;
    pack_varint(out, column->type.kind);
    pack_signed(out, column->type.precision);
    pack_signed(out, column->type.scale);
}

bool columns_unpack(struct columns *columns, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    uint64_t flags = unpack_varint(&in);
    struct slice name = unpack_bytes(&in);
    uint64_t kind = TYPE_UNKNOWN;
    struct type type = {0};
    if (flags & COLUMN_TYPED) {
        kind = unpack_varint(&in);
        type.precision = (int16_t)unpack_signed(&in);
        type.scale = (int16_t)unpack_signed(&in);
    }
    if (in.failed || kind > TYPE_NESTED)
        return false;
    type.kind = (enum type_kind)kind;
    size_t position =
        columns_add(columns, renames_follow(&columns->renames, name), flags & COLUMN_TRACKED);
    columns->items[position].type = type;
    return true;
}
