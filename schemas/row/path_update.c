#include "schemas/row/path_update.h"

#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"

/* MongoDB's own limit on the nulls that an update may add to an array. */
#define PADDING_MAX 1500000

struct slice path_update_descend(struct path_update *update)
{
    return text_take_field(&update->path, '.');
}

static bool apply(struct buffer *out, struct slice value, struct path_update update, int depth);

static void separate(struct buffer *out, size_t start)
{
    if (out->size > start)
        buffer_append_byte(out, ',');
}

static bool apply_to_array(struct buffer *out, struct slice array, struct path_update update,
                           int depth)
{
    uint64_t index = UINT64_MAX, kept = update.path.data ? UINT64_MAX : update.size, count = 0;
    if (update.path.data && !text_to_unsigned(path_update_descend(&update), &index))
        return false;
    buffer_append_byte(out, '[');
    size_t start = out->size;
    struct json_items items = json_items_of(array);
    for (struct slice name, item; count < kept && json_items_next(&items, &name, &item); count++) {
        separate(out, start);
        if (count != index)
            buffer_append(out, item);
        else if (!apply(out, item, update, depth + 1))
            return false;
    }
    if (update.kind == PATH_SET && index >= count) {
        if (index - count > PADDING_MAX)
            return false;
        for (separate(out, start); count < index; count++)
            buffer_append(out, SLICE("null,"));
        if (!apply(out, NO_SLICE, update, depth + 1))
            return false;
    }
    buffer_append_byte(out, ']');
    return true;
}

static bool apply_to_object(struct buffer *out, struct slice object, struct path_update update,
                            int depth)
{
    struct slice wanted = path_update_descend(&update);
    struct buffer scratch = {0};
    bool found = false, applied = true;
    buffer_append_byte(out, '{');
    size_t start = out->size;
    struct json_items items = json_items_of(object);
    for (struct slice name, member; applied && json_items_next(&items, &name, &member);) {
        bool named = slice_equal(json_unescaped(&scratch, name), wanted);
        found |= named;
        if (named && update.kind == PATH_REMOVE && !update.path.data)
            continue;
        separate(out, start);
        buffer_format(out, "\"%.*s\":", SLICE_ARGS(name));
        if (named)
            applied = apply(out, member, update, depth + 1);
        else
            buffer_append(out, member);
    }
    buffer_free(&scratch);
    if (!found && update.kind == PATH_SET) {
        separate(out, start);
        json_write_string(out, wanted);
        buffer_append_byte(out, ':');
        applied = apply(out, NO_SLICE, update, depth + 1);
    }
    buffer_append_byte(out, '}');
    return applied;
}

static bool apply(struct buffer *out, struct slice value, struct path_update update, int depth)
{
    enum json_kind kind = value.size ? json_kind_of(value) : JSON_NULL;
    if (depth > NESTING_MAX)
        return false;
    if (!update.path.data && update.kind != PATH_TRUNCATE) {
        buffer_append(out, update.kind == PATH_SET ? update.value : SLICE("null"));
        return true;
    }
    if (kind == JSON_ARRAY)
        return apply_to_array(out, value, update, depth);
    if (kind == JSON_NULL && update.kind != PATH_SET) {
        buffer_append(out, SLICE("null"));
        return true;
    }
    return update.path.data && (kind == JSON_OBJECT || kind == JSON_NULL) &&
           apply_to_object(out, kind == JSON_NULL ? SLICE("{}") : value, update, depth);
}

bool path_update_apply(struct buffer *out, struct slice value, struct path_update update)
{
    struct json_document document = {0};
    struct error ignored;
    size_t start = out->size;
    bool applied = apply(out, value, update, 0) && out->size - start <= RECORD_BYTES_MAX &&
                   json_parse(&document, slice_after(buffer_slice(out), start), 0, &ignored);
    json_document_free(&document);
    return applied;
}
