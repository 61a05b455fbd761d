#include "schemas/columns.h"

#include <stdlib.h>

#include "base/pack.h"
#include "base/text.h"
#include "schemas/codec/json_write.h"

#define COLUMN_TRACKED 1U

size_t columns_find(const struct columns *columns, struct slice name)
{
    struct buffer folded = {0};
    text_fold(&folded, name);
    const size_t *number = map_get(&columns->numbers, buffer_slice(&folded));
    buffer_free(&folded);
    return number ? *number : NO_COLUMN;
}

size_t columns_add(struct columns *columns, struct slice name, bool tracked)
{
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
    return *number;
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
    pack_varint(out, column->tracked ? COLUMN_TRACKED : 0);
    pack_bytes(out, column->name);
}

bool columns_unpack(struct columns *columns, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    bool tracked = unpack_varint(&in) & COLUMN_TRACKED;
    struct slice name = unpack_bytes(&in);
    if (!in.failed)
        columns_add(columns, name, tracked);
    return !in.failed;
}
