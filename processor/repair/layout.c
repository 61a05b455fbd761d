#include "processor/repair/layout.h"

#include <stdlib.h>

#include "processor/language/renames.h"

const struct layout *layouts_find(struct layouts *layouts, const struct columns *from,
                                  const struct columns *to)
{
    for (size_t i = 0; i < layouts->known.count; i++) {
        const struct layout *known = &layouts->known.items[layouts->last];
        if (known->from == from && known->to == to)
            return known;
        layouts->last = (layouts->last + 1) % layouts->known.count;
    }
    struct layout layout = {from, to, memory_zeroed(from->count + 1, sizeof *layout.places), true};
    for (size_t i = 0; i < from->count; i++) {
        struct slice name = from->items[i].name;
        layout.places[i] =
            columns_find(to, layouts->table ? renames_resolve(layouts->table, name) : name);
        layout.same &= layout.places[i] == i;
    }
    layouts->last = layouts->known.count;
    LIST_PUSH(layouts->known, layout);
    return &layouts->known.items[layouts->last];
}

/* Chooses between a row's cells for two names of one column. The change had one of the names, and
 * under the other it has what any absent column has: a cell of the tail's kind, with no own value.
 * Where it had neither, the name that came later has the later value. */
static struct slice merge_cells(struct slice earlier, struct slice later, enum cell_kind tail)
{
    if (earlier.size == 0)
        return later;
    struct cell old = row_take(&(struct slice){earlier.data, earlier.size});
    struct cell new = row_take(&(struct slice){later.data, later.size});
    if (new.kind != tail)
        return later;
    return new.text.size && (tail == CELL_OWN || old.kind == tail) ? later : earlier;
}

struct slice layout_apply(struct layouts *layouts, const struct layout *layout, struct slice row,
                          enum cell_kind tail, struct arena *arena)
{
    if (layout->same || row.size == 0)
        return row;
    layouts->cells.count = 0;
    for (size_t i = 0; i < layout->from->count && row.size; i++) {
        struct slice cell = row;
        row_take(&row);
        cell.size -= row.size;
        size_t place = layout->places[i];
        while (place != NO_COLUMN && layouts->cells.count <= place)
            LIST_PUSH(layouts->cells, NO_SLICE);
        if (place != NO_COLUMN)
            layouts->cells.items[place] = merge_cells(layouts->cells.items[place], cell, tail);
    }
    layouts->row.size = 0;
    for (size_t i = 0; i < layouts->cells.count; i++) {
        if (layouts->cells.items[i].size)
            buffer_append(&layouts->row, layouts->cells.items[i]);
        else
            row_append(&layouts->row, (struct cell){NO_SLICE, tail});
    }
    return arena_copy(arena, buffer_slice(&layouts->row));
}

void layouts_free(struct layouts *layouts)
{
    for (size_t i = 0; i < layouts->known.count; i++)
        free(layouts->known.items[i].places);
    free(layouts->known.items);
    free(layouts->cells.items);
    buffer_free(&layouts->row);
    *layouts = (struct layouts){0};
}

void layout_add_column(struct columns *columns, const struct column *column, bool tracked)
{
    size_t place = columns_find(columns, column->name);
    if (place == NO_COLUMN)
        place = columns_add(columns, column->name, tracked);
    if (column->type.kind != TYPE_UNKNOWN)
        columns_set_type(columns, place, column->type);
}
