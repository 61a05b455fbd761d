/* bind_row.c: an upsert's stored columns, as a row. */
#include "processor/bind/bind_internal.h"
#include "schemas/record/limits.h"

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
        struct member *member = binder->key_members[i];
        const struct json_token *token = members_token(&binder->members, member);
        if (!token && member->type.kind == TYPE_UNKNOWN)
            member->type = bind_metadata_type(member->name);
        if (!token || token->text.data != binder->key_values[i].data)
            extras[count++] = (struct extra){member, binder->key_values[i]};
    }
    for (size_t i = 0; pick->kind == PICK_ONLY && i < pick->count; i++) {
        struct member *member = binder->picked_members[i];
        if (members_token(&binder->members, member) || !bind_is_metadata(binder, member->name))
            continue;
        member->expected = member->is_metadata = true;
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

static void add_column(struct binder *binder, struct member *member, struct columns *columns)
{
    if (!member->stored)
        return;
    if (member->column == NO_COLUMN)
        member->column = columns_find(columns, member->name);
    if (member->column == NO_COLUMN)
        member->column = columns_add(columns, member->name,
                                     pick_includes(&binder->table->tracked, member->name));
    if (member->type.kind != TYPE_UNKNOWN)
        columns_set_type(columns, member->column, member->type);
    member->given_type = member->type;
}

static void add_generated_column(struct columns *columns, const char *name, struct type type)
{
    if (columns_find(columns, slice_of(name)) == NO_COLUMN)
        columns_set_type(columns, columns_add(columns, slice_of(name), true), type);
}

static void add_generated_columns(const struct table *table, struct columns *columns)
{
    if (table->surrogate_key)
        add_generated_column(columns, table->surrogate_key, (struct type){TYPE_INTEGER, 64, 0});
    if (table->deletes == DELETES_MARK)
        add_generated_column(columns, MARK_COLUMN, (struct type){TYPE_BOOLEAN, 0, 0});
}

static bool refuse_list(const struct binder *binder, struct error *err)
{
    const struct field *field = &binder->flow->fields[*binder->flow->update_list];
    error_set(err, ERROR_RECORD, "bad_update_list",
              "the column \"%s\" of COLUMNS TO UPDATE is not an array of up to %d names",
              field->parts[field->part_count - 1], COLUMNS_MAX);
    return error_hint(
        err, "Send the names of the columns that the change sets, or null for all. If they come as "
             "the text of an array, as in CSV, declare the column ARRAY<STRING>.");
}

static bool read_list(struct binder *binder, struct error *err)
{
    const size_t *field = binder->flow->update_list;
    struct slice list = field ? binder->field_values[*field] : NO_SLICE;
    binder->listed.count = 0;
    binder->has_list = list.size > 0;
    if (!binder->has_list)
        return true;
    if (json_kind_of(list) != JSON_ARRAY)
        return refuse_list(binder, err);
    struct slice name;
    struct slice item;
    for (struct json_items items = json_items_of(list); json_items_next(&items, &name, &item);) {
        if (json_kind_of(item) != JSON_STRING || binder->listed.count == COLUMNS_MAX)
            return refuse_list(binder, err);
        name = json_unescaped(&binder->text, json_inside(item));
        LIST_PUSH(binder->listed, members_named(&binder->members, name));
    }
    return true;
}

static inline void want(struct binder *binder, struct member *member)
{
    if (member->stored &&
        (member->column == NO_COLUMN || !type_equal(member->type, member->given_type)))
        LIST_PUSH(binder->wanted, member);
}

/* Gives each stored member a column, or fails and gives none. Declared columns come first. They are
 * there even if no row has them, and so are those that a rule treats apart from unknown ones. */
static bool add_columns(struct binder *binder, const struct extra *extras, size_t extra_count,
                        struct columns *columns, struct error *err)
{
    const struct table *table = binder->table;
    const struct pick *ignored = binder->flow->ignore_nulls;
    binder->wanted.count = 0;
    for (size_t i = 0; i < table->declared_count; i++)
        want(binder, binder->declared_members[i]);
    for (size_t i = 0; i < binder->members.row.count; i++)
        if (!binder->members.row.items[i].member->declared)
            want(binder, binder->members.row.items[i].member);
    for (size_t i = 0; i < extra_count; i++)
        want(binder, extras[i].member);
    for (size_t i = 0; ignored && i < ignored->count; i++)
        if (!members_token(&binder->members, binder->ignoring_members[i]))
            want(binder, binder->ignoring_members[i]);
    for (size_t i = 0; i < binder->listed.count; i++)
        if (!members_token(&binder->members, binder->listed.items[i]))
            want(binder, binder->listed.items[i]);

    size_t new_count = 0;
    for (size_t i = 0; i < binder->wanted.count; i++)
        if (!check_member(table, binder->wanted.items[i], columns, &new_count, err))
            return false;
    for (size_t i = 0; i < binder->wanted.count; i++)
        add_column(binder, binder->wanted.items[i], columns);
    if (!binder->began)
        add_generated_columns(table, columns);
    binder->began = true;
    return true;
}

HOT void place(struct binder *binder, const struct member *member, struct cell cell, bool spaced,
               struct arena *arena)
{
    if (!member->stored)
        return;
    if (spaced) {
        binder->text.size = 0;
        json_compact(&binder->text, cell.text);
        cell.text = arena_copy(arena, buffer_slice(&binder->text));
    }
    binder->cells.items[member->column] = (struct cell){null_as_empty(cell.text), cell.kind};
}

/* The halves of a key change find each other by their position, which a bare tombstone lacks. */
static bool check_key_change(const struct change *upsert, struct error *err)
{
    if (!upsert->provenance.task_run || upsert->old_key.size == 0 || upsert->by_rule)
        return true;
    error_set(err, ERROR_RECORD, "key_change_loses_values",
              "a key change leaves a large column unchanged, and its delete is only a tombstone");
    error_detail(err, "A tombstone does not say which of the old key's rows has the value.");
    return error_hint(err, "Set the transform's delete.tombstone.handling.mode=rewrite. Then set "
                           "this record aside and send its row again with an incremental snapshot, "
                           "or load the table again from a new snapshot.");
}

bool bind_row(struct binder *binder, struct change *upsert, struct columns *columns,
              struct arena *arena, struct error *err)
{
    struct extra *extras = arena_alloc(
        arena, (binder->route->key_count + binder->flow->columns.count) * sizeof *extras);
    size_t extra_count = find_extras(binder, extras, arena);
    if (binder->event.old_prefix.size)
        bind_drop_old_values(binder, columns);
    bind_types(binder);
    for (size_t i = 0; i < binder->table->declared_count; i++) {
        struct member *member = binder->declared_members[i];
        if (member->stored && !bind_cast(binder, member, arena, err))
            return false;
    }
    if (!read_list(binder, err) || !add_columns(binder, extras, extra_count, columns, err))
        return false;

    if (binder->members.reshaped)
        bind_find_shape(binder);

    struct cell absent = {NO_SLICE, binder->event.sparse ? CELL_INHERITED : CELL_OWN};
    while (binder->cells.count < columns->count)
        LIST_PUSH(binder->cells, absent);
    for (size_t i = 0; i < columns->count; i++)
        binder->cells.items[i] = absent;
    for (size_t i = 0; binder->event.sparse && i < binder->table->optional.count; i++) {
        struct slice name = slice_of(binder->table->optional.names[i]);
        size_t column = columns_find(columns, name);
        if (column != NO_COLUMN && bind_is_gone(binder, name))
            binder->cells.items[column].kind = CELL_OWN;
    }
    for (size_t i = 0; i < binder->members.row.count; i++) {
        const struct member *member = binder->members.row.items[i].member;
        place(binder, member, (struct cell){member->token->text, CELL_OWN}, member->token->spaced,
              arena);
    }
    for (size_t i = 0; i < extra_count; i++)
        place(binder, extras[i].member, (struct cell){extras[i].text, CELL_GENERATED},
              extras[i].text.size > 0, arena);
    bind_cells(binder, upsert, columns, arena);
    return check_key_change(upsert, err);
}
