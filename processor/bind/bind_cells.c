/* bind_cells.c: which of a row's cells the change sets, and which it leaves unchanged. */
#include "processor/bind/bind_internal.h"

static void ignore_nulls(struct binder *binder, const struct columns *columns)
{
    while (binder->ignores_null.count < columns->count) {
        struct slice name = columns->items[binder->ignores_null.count].name;
        LIST_PUSH(binder->ignores_null, pick_includes(binder->flow->ignore_nulls, name));
    }
    for (size_t i = 0; i < binder->cells.count; i++) {
        struct cell *cell = &binder->cells.items[i];
        if (!binder->ignores_null.items[i] || cell->kind == CELL_GENERATED)
            continue;
        if (cell->text.size == 0)
            cell->kind = CELL_INHERITED;
        else if (json_kind_of(cell->text) == JSON_OBJECT)
            cell->kind = CELL_PATCHED;
    }
}

static void keep_unlisted(struct binder *binder)
{
    struct cell *cells = binder->cells.items;
    for (size_t i = 0; i < binder->listed.count; i++)
        if (binder->listed.items[i]->column != NO_COLUMN)
            cells[binder->listed.items[i]->column].kind = CELL_GENERATED;
    for (size_t i = 0; i < binder->cells.count; i++)
        if (cells[i].kind != CELL_GENERATED)
            cells[i] = (struct cell){NO_SLICE, CELL_INHERITED};
}

static void apply_rules(struct binder *binder, struct change *upsert, const struct columns *columns)
{
    const struct pick *ignored = binder->flow->ignore_nulls;
    for (size_t i = 0; i < binder->route->key_count; i++)
        if (binder->key_members[i]->column != NO_COLUMN)
            binder->cells.items[binder->key_members[i]->column].kind = CELL_GENERATED;
    if (ignored)
        ignore_nulls(binder, columns);
    if (binder->has_list)
        keep_unlisted(binder);
    upsert->open =
        binder->event.sparse || binder->has_list || (ignored && ignored->kind != PICK_ONLY);
    upsert->partial = upsert->open;
    for (size_t i = 0; i < binder->cells.count; i++) {
        enum cell_kind kind = binder->cells.items[i].kind;
        upsert->partial |= kind == CELL_INHERITED || kind == CELL_PATCHED;
    }
}

void bind_cells(struct binder *binder, struct change *upsert, const struct columns *columns,
                struct arena *arena)
{
    struct cell *cells = binder->cells.items;
    const struct event *event = &binder->event;
    const struct producer *producer = event->provenance.producer;
    enum null_meaning null = producer ? producer->null : NULL_IS_NULL;
    upsert->nulls_in_doubt =
        null == NULL_MAY_BE_LARGE_ARRAY && !event->old_row && event_updates(event);
    if (null == NULL_MAY_BE_LARGE_ARRAY && event->provenance.inserts &&
        binder->format->old_key_header.size)
        bind_moved_nulls(binder, upsert, arena);
    if (null == NULL_MAY_BE_UNLOGGED && event->old_row)
        bind_unlogged(binder, upsert, arena);
    if (event->update_count)
        bind_path_updates(binder, upsert, arena);
    if (event->sparse || binder->has_list || binder->flow->ignore_nulls)
        apply_rules(binder, upsert, columns);
    upsert->by_rule = upsert->partial;
    size_t count = binder->cells.count;
    size_t room = count * CELL_OVERHEAD_MAX;
    for (size_t i = 0; i < count; i++) {
        room += cells[i].text.size;
        if (!bind_is_placeholder(binder, cells[i].text))
            continue;
        cells[i] = (struct cell){bind_old_text(binder, upsert, i, arena), CELL_OWN};
        room += cells[i].text.size;
        if (cells[i].text.size)
            continue;
        cells[i].kind = CELL_INHERITED;
        upsert->partial = true;
        upsert->by_rule = false;
    }
    if (!upsert->partial)
        upsert->old_key = NO_SLICE;
    else if (upsert->old_key.size == 0 && binder->format->old_key_header.size)
        upsert->old_key = bind_old_key(binder, upsert, arena);

    char *row = arena_alloc(arena, room);
    char *at = row;
    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        if (cell.kind == CELL_GENERATED)
            cell.kind = CELL_OWN;
        else if (cell.kind == CELL_INHERITED && upsert->old_key.size)
            cell.kind = CELL_AWAITED;
        at = row_put(at, cell);
    }
    upsert->row = (struct slice){row, (size_t)(at - row)};
}
