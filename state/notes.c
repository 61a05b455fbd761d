#include "state/notes.h"

#include "base/pack.h"

struct slice note_numbered(struct buffer *name, enum note_kind kind, uint64_t number)
{
    name->size = 0;
    buffer_append_byte(name, kind);
    pack_ordered(name, number);
    return buffer_slice(name);
}

struct slice note_of_keys(struct buffer *name, enum keys_note kind, uint64_t number)
{
    name->size = 0;
    buffer_append_byte(name, NOTE_KEYS);
    buffer_append_byte(name, kind);
    pack_ordered(name, number);
    return buffer_slice(name);
}

bool notes_visit(struct store *store, uint32_t space, enum note_kind kind,
                 bool (*visit)(void *context, struct slice name, struct slice value,
                               struct error *err),
                 void *context, struct error *err)
{
    char first = (char)kind;
    struct slice prefix = {&first, 1};
    struct store_cursor *cursor = store_cursor_new(store, space, FAMILY_NOTE);
    store_cursor_seek(cursor, prefix);
    bool visited = true;
    struct slice name;
    struct slice value;
    while (visited && store_cursor_next(cursor, &name, &value) && slice_starts_with(name, prefix))
        visited = visit(context, slice_after(name, 1), value, err);
    return store_cursor_close(cursor, err) && visited;
}

static bool load_column(void *columns, struct slice name, struct slice value, struct error *err)
{
    (void)name;
    return columns_unpack(columns, value) || error_damaged(err, "column");
}

bool notes_load_columns(struct store *store, uint32_t space, struct columns *columns,
                        struct error *err)
{
    return notes_visit(store, space, NOTE_COLUMN, load_column, columns, err);
}

static bool load_report(void *schema, struct slice name, struct slice value, struct error *err)
{
    (void)name;
    return schema_take(schema, value) || error_damaged(err, "schema");
}

bool notes_load_schema(struct store *store, uint32_t space, struct table_schema *schema,
                       struct error *err)
{
    return notes_visit(store, space, NOTE_SCHEMA, load_report, schema, err);
}
