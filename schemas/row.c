#include "schemas/row.h"

#include <stdlib.h>

#include "schemas/value.h"

bool row_has_kind(struct slice row, enum cell_kind kind)
{
    while (row.size)
        if (row_take(&row).kind == kind)
            return true;
    return false;
}

static bool text_equal(struct slice a, struct slice b)
{
    return slice_equal(a, b) || value_equal(a, b);
}

bool row_equal(struct slice a, struct slice b)
{
    if (a.data == b.data && a.size == b.size)
        return true;
    while (a.size || b.size)
        if (!text_equal(row_take(&a).text, row_take(&b).text))
            return false;
    return true;
}

bool row_agree(const struct columns *columns, struct slice a, struct slice b)
{
    for (size_t i = 0; i < columns->count && (a.size || b.size); i++) {
        struct cell left = row_take(&a);
        struct cell right = row_take(&b);
        if (columns->items[i].tracked && !text_equal(left.text, right.text))
            return false;
    }
    return true;
}

bool row_same_change(struct slice a, struct slice b)
{
    while (a.size || b.size) {
        struct cell left = row_take(&a);
        struct cell right = row_take(&b);
        if ((left.kind == CELL_OWN) != (right.kind == CELL_OWN))
            return false;
        if (left.kind == CELL_OWN && !text_equal(left.text, right.text))
            return false;
    }
    return true;
}

void row_inherit(struct buffer *out, struct slice row, struct slice previous)
{
    while (row.size) {
        struct cell cell = row_take(&row);
        struct cell before = row_take(&previous);
        if (cell_is_open(cell))
            cell = (struct cell){before.text,
                                 before.kind == CELL_AWAITED ? CELL_AWAITED : CELL_INHERITED};
        row_append(out, cell);
    }
}

void row_carry(struct buffer *out, struct slice row, struct slice old_row)
{
    while (row.size) {
        struct cell cell = row_take(&row);
        struct cell old = row_take(&old_row);
        if (cell.kind == CELL_AWAITED && old.kind != CELL_AWAITED)
            cell = (struct cell){old.text, CELL_CARRIED};
        row_append(out, cell);
    }
}

void row_write_open(struct buffer *out, const struct columns *columns, struct slice row)
{
    size_t start = out->size;
    for (size_t i = 0; i < columns->count && row.size; i++) {
        struct slice text = row_take(&row).text;
        buffer_append(out, columns->items[i].label);
        buffer_append(out, text.size ? text : SLICE("null"));
    }
    if (out->size > start)
        out->data[start] = '{';
    else
        buffer_append_byte(out, '{');
}

void row_to_named(struct buffer *out, const struct columns *columns, struct slice row)
{
    for (size_t i = 0; i < columns->count && row.size; i++) {
        row_append(out, (struct cell){columns->items[i].name, CELL_OWN});
        row_append(out, row_take(&row));
    }
}

void row_from_named(struct buffer *out, const struct columns *columns, struct slice named)
{
    struct cell *cells = memory_zeroed(columns->count, sizeof *cells);
    while (named.size) {
        size_t number = columns_find(columns, row_take(&named).text);
        struct cell cell = row_take(&named);
        if (number != NO_COLUMN)
            cells[number] = cell;
    }
    for (size_t i = 0; i < columns->count; i++)
        row_append(out, cells[i]);
    free(cells);
}
