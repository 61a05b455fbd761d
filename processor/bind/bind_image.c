/* bind_image.c: a change's old image, as a row that the fold can compare with a stored one. */
#include "processor/bind/bind_internal.h"

/* Notes in `cells` what an image has in the shard's columns. Returns whether any of that is beyond
 * the key and cannot be filler. */
static bool read_image(struct binder *binder, const struct json_token *image,
                       const struct columns *columns, struct cell *cells, struct arena *arena)
{
    const struct format *format = binder->format;
    bool true_values = false;
    for (const struct json_token *at = image + 1; at < image + image->span; at += at->span) {
        struct member *member =
            members_named(&binder->members, json_unescaped(&binder->text, at->name));
        size_t column = member->stored ? columns_find(columns, member->name) : NO_COLUMN;
        struct slice text = at->text;
        struct error ignored;
        if (format->is_placeholder && format->is_placeholder(text))
            continue;
        true_values |= !member->is_key && !(format->may_be_filler && format->may_be_filler(text));
        /* Keys always agree, which is evidence only in a table that has nothing else. */
        if (column == NO_COLUMN || (member->is_key && columns->count > binder->route->key_count))
            continue;
        cells[column] = bind_cast_text(binder, member, &text, arena, &ignored)
                            ? (struct cell){null_as_empty(text), IMAGE_TRUE}
                            : (struct cell){NO_SLICE, IMAGE_UNKNOWN};
    }
    return true_values;
}

void bind_old_image(struct binder *binder, struct change *change, const struct columns *columns,
                    struct arena *arena)
{
    const struct event *event = &binder->event;
    const struct json_token *image = event->kind == EVENT_DELETE ? event->row : event->old_row;
    if (!image || change->provenance.inserts || change->tombstone)
        return;
    struct cell *cells = arena_alloc(arena, columns->count * sizeof *cells);
    for (size_t i = 0; i < columns->count; i++)
        cells[i] = (struct cell){NO_SLICE, IMAGE_UNKNOWN};
    bool true_values = false;
    if (image != event->row && event->old_row_sparse)
        true_values = read_image(binder, event->row, columns, cells, arena);
    true_values |= read_image(binder, image, columns, cells, arena);

    binder->scratch.size = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (cells[i].kind == IMAGE_TRUE && !true_values)
            cells[i].kind = IMAGE_MAYBE_FILLER;
        row_append(&binder->scratch, cells[i]);
    }
    change->old_image = arena_copy(arena, buffer_slice(&binder->scratch));
}
