/* bind_source.c: the source table that an event is from, and what WHERE says of that alone. */
#include "base/text.h"
#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "processor/fold/source_tables.h"

/* What the formats call the parts of a table's name. */
static bool is_part_of_name(struct slice name)
{
    static const char *const names[] = {"name",     "db",          "database",
                                        "schema",   "table",       "collection",
                                        "keyspace", "schema-name", "table-name"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (text_equal_folded(name, slice_of(names[i])))
            return true;
    return false;
}

/* A flattened row has `_source.table` as the mark `__source_table` or `__table`. */
static bool names_source(const struct field *field)
{
    struct slice first = slice_of(field->parts[0]);
    if (field->part_count == 2)
        return text_equal_folded(first, SLICE("_source")) &&
               is_part_of_name(slice_of(field->parts[1]));
    struct slice prefix =
        slice_starts_with(first, SLICE("__source_")) ? SLICE("__source_") : SLICE("__");
    return field->part_count == 1 &&
           (text_equal_folded(first, SLICE("_topic")) ||
            (slice_starts_with(first, prefix) && is_part_of_name(slice_after(first, prefix.size))));
}

bool bind_where_drops_rows(const struct flow *flow)
{
    for (size_t i = 0; flow->where && i < flow->field_count; i++)
        if (i != flow->sequence[0] && !names_source(&flow->fields[i]))
            return true;
    return false;
}

void bind_find_source_fields(struct binder *binder)
{
    const struct flow *flow = binder->flow;
    for (size_t i = 0; flow->where && i < flow->field_count; i++)
        if (names_source(&flow->fields[i]))
            LIST_PUSH(binder->source_fields, i);
}

struct slice bind_source_name(const struct binder *binder, struct arena *arena)
{
    const struct table_name *name = &binder->event.table;
    return source_name_make(
        (struct slice[]){binder->event.connector, name->database, name->schema, name->table},
        arena);
}

bool bind_source_is_excluded(struct binder *binder, struct arena *arena)
{
    const struct flow *flow = binder->flow;
    struct slice *values = arena_zeroed(arena, flow->field_count, sizeof *values);
    for (size_t i = 0; i < binder->source_fields.count; i++) {
        size_t number = binder->source_fields.items[i];
        const struct field *field = &flow->fields[number];
        const struct member *member = binder->field_members[number];
        /* A column of the rows wins over metadata of its name. */
        if (member->last_row)
            continue;
        struct slice text = bind_metadata(binder, member->name, arena);
        if (field->part_count == 2)
            text = member_text(text, slice_of(field->parts[1]), &binder->scratch);
        values[number] = null_as_empty(text);
    }
    return !condition_may_hold(flow->where, values);
}
