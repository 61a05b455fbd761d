#include "schemas/row/row.h"

#include <stdlib.h>

#include "schemas/row/patch.h"
#include "schemas/types/value.h"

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

static bool is_own(struct cell cell)
{
    return cell.kind == CELL_OWN || cell.kind == CELL_PATCHED;
}

bool row_same_change(struct slice a, struct slice b, enum cell_kind tail)
{
    while (a.size || b.size) {
        struct slice left_own;
        struct slice right_own;
        struct cell left = row_take_own(&a, tail, &left_own);
        struct cell right = row_take_own(&b, tail, &right_own);
        if ((is_own(left) || is_own(right)) &&
            (left.kind != right.kind || !text_equal(left_own, right_own)))
            return false;
    }
    return true;
}

static void append_patched(struct buffer *out, struct slice patch, struct slice value)
{
    struct buffer cell = {0};
    pack_bytes(&cell, patch);
    size_t start = cell.size;
    if (patch.size)
        patch_apply(&cell, patch, value);
    if (slice_equal(slice_after(buffer_slice(&cell), start), patch)) {
        row_append(out, (struct cell){patch, CELL_PATCHED});
    } else {
        pack_varint(out, cell.size << 3 | CELL_PATCHED);
        buffer_append(out, buffer_slice(&cell));
    }
    buffer_free(&cell);
}

void row_inherit(struct buffer *out, struct slice row, enum cell_kind tail, struct slice previous)
{
    while (row.size || (tail != CELL_OWN && previous.size)) {
        struct slice own;
        struct cell cell = row_take_own(&row, tail, &own);
        struct cell before = row_take(&previous);
        if (cell.kind == CELL_INHERITED || cell.kind == CELL_AWAITED)
            cell = (struct cell){before.text,
                                 before.kind == CELL_AWAITED ? CELL_AWAITED : CELL_INHERITED};
        if (cell.kind == CELL_PATCHED)
            append_patched(out, own, before.text);
        else
            row_append(out, cell);
    }
}

void row_carry(struct buffer *out, struct slice row, enum cell_kind tail, const struct carry *carry)
{
    struct slice old_row = carry->old_row;
    while (row.size || (tail != CELL_OWN && old_row.size)) {
        struct slice own;
        struct cell cell = row_take_own(&row, CELL_AWAITED, &own);
        struct cell old = row_take(&old_row);
        if (cell.kind == CELL_CARRIED && carry->replaces)
            cell.kind = CELL_AWAITED;
        if (cell.kind == CELL_AWAITED && old.kind != CELL_AWAITED)
            cell = (struct cell){old.text, CELL_CARRIED};
        if (cell.kind == CELL_PATCHED)
            append_patched(out, own,
                           carry->replaces || slice_equal(own, cell.text) ? old.text : cell.text);
        else
            row_append(out, cell);
    }
}

void row_make(struct buffer *out, struct slice row, enum cell_kind tail, size_t column,
              struct slice text)
{
    struct slice rest = row;
    size_t count = 0;
    for (; count < column && rest.size; count++)
        row_take(&rest);
    buffer_append(out, (struct slice){row.data, row.size - rest.size});
    for (; count < column; count++)
        row_append(out, (struct cell){NO_SLICE, tail});
    row_append(out, (struct cell){text, CELL_GENERATED});
    row_take(&rest);
    buffer_append(out, rest);
}

void row_write_open(struct buffer *out, const struct columns *columns, struct slice row)
{
    size_t start = out->size;
    const struct column *column = columns->items;
    for (size_t left = columns->count; left > 0 && row.size; left--, column++) {
        struct slice text = row_take(&row).text;
        struct slice label = column->label;
        if (text.size == 0)
            text = SLICE("null");
        char *at = buffer_reserve(out, label.size + text.size);
        out->size += label.size + text.size;
        slice_put(slice_put(at, label), text);
    }
    if (out->size > start)
        out->data[start] = '{';
    else
        buffer_append_byte(out, '{');
}

void row_to_named(struct buffer *out, const struct columns *columns, struct slice row)
{
    struct buffer column = {0};
    for (size_t i = 0; i < columns->count && row.size; i++) {
        column.size = 0;
        column_pack(&column, &columns->items[i]);
        row_append(out, (struct cell){columns->items[i].name, CELL_OWN});
        row_append(out, (struct cell){buffer_slice(&column), CELL_OWN});
        row_append(out, row_take(&row));
    }
    buffer_free(&column);
}

void row_from_named(struct buffer *out, struct columns *columns, struct slice named,
                    enum cell_kind tail)
{
    LIST(struct cell) cells = {0};
    while (named.size) {
        size_t number = columns_find_stored(columns, row_take(&named).text);
        struct slice column = row_take(&named).text;
        struct cell cell = row_take(&named);
        if (number == NO_COLUMN && cell.text.size && columns_unpack(columns, column))
            number = columns->count - 1;
        while (cells.count < columns->count)
            LIST_PUSH(cells, (struct cell){NO_SLICE, tail});
        /* Of two names of one column, the one with a value counts. */
        if (number < cells.count && (cell.text.size || cells.items[number].text.size == 0))
            cells.items[number] = cell;
    }
    for (size_t i = 0; i < cells.count; i++)
        row_append(out, cells.items[i]);
    free(cells.items);
}
