/* bind_row.c: an upsert's stored columns, as a row. */
#include "processor/apply/binder.h"
#include "schemas/limits.h"
#include "schemas/row.h"

/* A stored column that the row image does not supply: a key from the Kafka key, or metadata. */
struct extra {
    struct member *member;
    struct slice text;
};

static size_t find_extras(struct binder *binder, struct extra *extras, struct arena *arena)
{
    const struct pick *pick = &binder->flow->columns;
    size_t count = 0;
    for (size_t i = 0; i < binder->route->key_count; i++) {
        const struct json_token *token = members_token(&binder->members, binder->key_members[i]);
        if (!token || token->text.data != binder->key_values[i].data)
            extras[count++] = (struct extra){binder->key_members[i], binder->key_values[i]};
    }
    for (size_t i = 0; pick->kind == PICK_ONLY && i < pick->count; i++) {
        struct member *member = binder->picked_members[i];
        if (members_token(&binder->members, member) || !bind_is_metadata(binder, member->name))
            continue;
        member->expected = true;
        if (member->type.kind == TYPE_UNKNOWN)
            member->type = bind_metadata_type(member->name);
        extras[count++] = (struct extra){member, bind_metadata(binder, member->name, arena)};
    }
    return count;
}

static bool refuse_new(const struct member *member, struct error *err)
{
    error_set(err, ERROR_TABLE, "new_column",
              "the row has a column \"%.*s\", which the table does not declare",
              SLICE_ARGS(member->name));
    return error_hint(err, "Declare it, or set 'new_columns' to 'add' or 'ignore', and run again.");
}

/* Counts the member in `*new_count` if the shard has no column for it yet. */
static bool check_member(const struct table *table, struct member *member,
                         const struct columns *columns, size_t *new_count, struct error *err)
{
    if (member->column != NO_COLUMN || !member->stored)
        return true;
    if (!member->expected && table->new_columns == NEW_COLUMNS_STOP)
        return refuse_new(member, err);
    if (!member->expected && table->new_columns == NEW_COLUMNS_IGNORE) {
        member->stored = false;
        return true;
    }
    if (member->reserved) {
        error_set(err, ERROR_RECORD, "reserved_column",
                  "the row has a column \"%.*s\", a name that Tideline writes",
                  SLICE_ARGS(member->name));
        return error_hint(err, "Leave it out with COLUMNS * EXCEPT (%.*s).",
                          SLICE_ARGS(member->name));
    }
    member->column = columns_find(columns, member->name);
    *new_count += member->column == NO_COLUMN;
    if (columns->count + *new_count <= COLUMNS_MAX)
        return true;
    error_set(err, ERROR_RECORD, "too_many_columns",
              "column \"%.*s\" would take the table above the limit of %d columns",
              SLICE_ARGS(member->name), COLUMNS_MAX);
    return error_hint(err, "List the columns to store in COLUMNS.");
}

static void place(struct binder *binder, struct member *member, struct slice text, bool spaced,
                  struct columns *columns, struct arena *arena)
{
    if (!member->stored)
        return;
    if (member->column == NO_COLUMN)
        member->column = columns_add(columns, member->name,
                                     pick_includes(&binder->table->tracked, member->name));
    if (member->type.kind != TYPE_UNKNOWN)
        columns_set_type(columns, member->column, member->type);
    while (binder->cells.count < columns->count)
        LIST_PUSH(binder->cells, NO_SLICE);
    if (spaced) {
        binder->text.size = 0;
        json_compact(&binder->text, text);
        text = arena_copy(arena, buffer_slice(&binder->text));
    }
    binder->cells.items[member->column] = null_as_empty(text);
}

static void write_row(struct binder *binder, struct change *upsert, struct arena *arena)
{
    bool (*is_placeholder)(struct slice) = binder->format->is_placeholder;
    struct buffer *row = &binder->scratch;
    for (size_t i = 0; is_placeholder && i < binder->cells.count && !upsert->partial; i++)
        upsert->partial = is_placeholder(binder->cells.items[i]);
    if (!upsert->partial)
        upsert->old_key = NO_SLICE;
    else if (upsert->old_key.size == 0)
        upsert->old_key = bind_old_key(binder, upsert, arena);

    struct cell unchanged = {NO_SLICE, upsert->old_key.size ? CELL_AWAITED : CELL_INHERITED};
    row->size = 0;
    for (size_t i = 0; i < binder->cells.count; i++) {
        struct cell own = {binder->cells.items[i], CELL_OWN};
        row_append(row,
                   upsert->partial && is_placeholder && is_placeholder(own.text) ? unchanged : own);
    }
    upsert->row = arena_copy(arena, buffer_slice(row));
}

bool bind_row(struct binder *binder, struct change *upsert, struct columns *columns,
              struct arena *arena, struct error *err)
{
    const struct matched_member *row = binder->members.row.items;
    size_t row_count = binder->members.row.count;
    struct extra *extras = arena_alloc(
        arena, (binder->route->key_count + binder->flow->columns.count) * sizeof *extras);
    size_t extra_count = find_extras(binder, extras, arena);

    const struct table *table = binder->table;
    size_t new_count = 0;
    bind_types(binder);
    for (size_t i = 0; i < table->declared_count; i++) {
        struct member *member = binder->declared_members[i];
        bool absent = !members_token(&binder->members, member);
        if ((member->stored && !bind_cast(binder, member, arena, err)) ||
            (absent && !check_member(table, member, columns, &new_count, err)))
            return false;
    }
    for (size_t i = 0; i < row_count + extra_count; i++)
        if (!check_member(table, i < row_count ? row[i].member : extras[i - row_count].member,
                          columns, &new_count, err))
            return false;

    /* Declared columns come first, and are there even if no row has them. */
    binder->cells.count = 0;
    for (size_t i = 0; i < table->declared_count; i++)
        if (binder->declared_members[i]->column == NO_COLUMN)
            place(binder, binder->declared_members[i], NO_SLICE, false, columns, arena);
    for (size_t i = 0; i < row_count; i++) {
        const struct json_token *token = row[i].member->token;
        place(binder, row[i].member, token->text, token->spaced, columns, arena);
    }
    for (size_t i = 0; i < extra_count; i++)
        place(binder, extras[i].member, extras[i].text, extras[i].text.size > 0, columns, arena);
    write_row(binder, upsert, arena);
    return true;
}
