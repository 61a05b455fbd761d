/* bind_shape.c: which columns the source has now, as its last whole row shows. */
#include "processor/bind/bind_internal.h"

/* Flows need not have the same columns, so only a table's one lasting flow can say that one is
 * gone. */
static bool speaks_for_table(const struct binder *binder)
{
    const struct table *table = binder->table;
    for (const struct flow *flow = table->flows; flow < table->flows + table->flow_count; flow++)
        if (flow != binder->flow && (binder->flow->once || !flow->once))
            return false;
    return true;
}

void bind_find_shape(struct binder *binder)
{
    if (!speaks_for_table(binder) || !bind_lists_all_columns(binder))
        return;
    const struct row_types *types = bind_types(binder);
    binder->members.reshaped = false;
    /* A repair may have changed which of the columns are stored. */
    uint64_t shape = binder->definition->generation + (types ? types->id : 0);
    for (size_t i = 0; !types && i < binder->members.row.count; i++)
        shape += hash_bytes(binder->members.row.items[i].member->name);
    binder->shape = shape ? shape : 1;
}

uint64_t bind_shape(const struct binder *binder)
{
    return binder->shape;
}

bool bind_row_fills(struct binder *binder, struct slice name, struct type *type)
{
    const struct member *member = members_named(&binder->members, name);
    *type = member->type;
    return member->is_key || bind_source_has(binder, member) ||
           table_writes_column(binder->table, name);
}
