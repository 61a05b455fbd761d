#include "schemas/row/patch.h"

#include "base/map.h"
#include "schemas/json/json_read.h"

/* An object's members by name. Taking one empties it. */
struct index {
    struct map values; /* To a struct slice. */
    struct buffer name;
};

static bool is_object(struct slice text)
{
    return text.size && json_kind_of(text) == JSON_OBJECT;
}

static void index_build(struct index *index, struct slice object)
{
    struct slice name;
    struct slice value;
    *index = (struct index){0};
    for (struct json_items items = json_items_of(object); json_items_next(&items, &name, &value);) {
        struct slice *held = arena_alloc(&index->values.keys, sizeof *held);
        *held = value;
        map_place(&index->values, json_unescaped(&index->name, name))->value = held;
    }
}

static struct slice index_take(struct index *index, struct slice name)
{
    struct slice *held = map_get(&index->values, json_unescaped(&index->name, name));
    struct slice value = held ? *held : NO_SLICE;
    if (held)
        *held = NO_SLICE;
    return value;
}

static void index_free(struct index *index)
{
    map_free(&index->values);
    buffer_free(&index->name);
}

/* `start` is where the object begins in `out`. */
static void write_name(struct buffer *out, size_t start, struct slice name)
{
    buffer_append(out, out->size == start ? SLICE("{\"") : SLICE(",\""));
    buffer_append(out, name);
    buffer_append(out, SLICE("\":"));
}

void patch_apply(struct buffer *out, struct slice patch, struct slice value)
{
    if (!is_object(patch) || !is_object(value)) {
        buffer_append(out, json_kind_of(patch) == JSON_NULL && value.size ? value : patch);
        return;
    }
    struct index old;
    struct slice name;
    struct slice member;
    size_t start = out->size;
    index_build(&old, value);
    for (struct json_items items = json_items_of(patch); json_items_next(&items, &name, &member);) {
        write_name(out, start, name);
        patch_apply(out, member, index_take(&old, name));
    }
    for (struct json_items items = json_items_of(value); json_items_next(&items, &name, &member);) {
        member = index_take(&old, name);
        if (member.size) {
            write_name(out, start, name);
            buffer_append(out, member);
        }
    }
    buffer_append(out, out->size == start ? SLICE("{}") : SLICE("}"));
    index_free(&old);
}

/* A value that is no object also hides the objects before it, which a later object does not. */
bool patch_subtract(struct buffer *out, struct slice patch, struct slice later)
{
    bool sets = later.size && json_kind_of(later) != JSON_NULL;
    if ((sets && !is_object(later)) || (later.size && json_kind_of(patch) == JSON_NULL))
        return false;
    if (!sets || !is_object(patch)) {
        buffer_append(out, patch);
        return true;
    }
    struct index set;
    struct slice name;
    struct slice member;
    size_t start = out->size;
    index_build(&set, later);
    for (struct json_items items = json_items_of(patch); json_items_next(&items, &name, &member);) {
        size_t before = out->size;
        write_name(out, start, name);
        if (!patch_subtract(out, member, index_take(&set, name)))
            out->size = before;
    }
    index_free(&set);
    if (out->size == start)
        return false;
    buffer_append_byte(out, '}');
    return true;
}
