#include "schemas/record/record.h"

struct header_list {
    const struct header *items;
    size_t count;
};

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct header_list *list = handle;
    if (index < list->count)
        *header = list->items[index];
    return index < list->count;
}

struct headers headers_of(struct arena *arena, const struct header *items, size_t count)
{
    struct header_list *list = arena_alloc(arena, sizeof *list);
    *list = (struct header_list){items, count};
    return (struct headers){get_header, list};
}

struct header *record_list_headers(const struct record *record, size_t room, struct arena *arena,
                                   size_t *count)
{
    const struct headers *own = &record->headers;
    struct header header;
    *count = 0;
    while (own->get && own->get(own->handle, *count, &header))
        ++*count;
    struct header *items = arena_zeroed(arena, *count + room, sizeof *items);
    for (size_t i = 0; i < *count; i++)
        own->get(own->handle, i, &items[i]);
    return items;
}

static const struct record_fault *copy_fault(struct arena *arena, const struct record_fault *fault)
{
    if (!fault)
        return NULL;
    struct record_fault *copy = arena_alloc(arena, sizeof *copy);
    copy->code = arena_text(arena, slice_of(fault->code));
    copy->message = arena_text(arena, slice_of(fault->message));
    copy->hint = arena_text(arena, slice_of(fault->hint));
    return copy;
}

struct record record_copy(const struct record *record, struct arena *arena)
{
    size_t count;
    struct header *items = record_list_headers(record, 0, arena, &count);
    for (size_t i = 0; i < count; i++)
        items[i] = (struct header){arena_copy(arena, items[i].name),
                                   arena_copy_nullable(arena, items[i].value)};
    struct record copy = *record;
    copy.key = arena_copy_nullable(arena, record->key);
    copy.value = arena_copy_nullable(arena, record->value);
    copy.headers = headers_of(arena, items, count);
    copy.source = arena_text(arena, slice_of(record->source));
    copy.fault = copy_fault(arena, record->fault);
    return copy;
}
