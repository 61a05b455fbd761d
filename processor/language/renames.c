#include "processor/language/renames.h"

#include "base/text.h"

struct slice renames_resolve(const struct table *table, struct slice name)
{
    return table->renames.count ? renames_follow(&table->renames, name) : name;
}

struct slice renames_first_name(const struct table *table, struct slice name)
{
    for (size_t i = table->renames.count; i-- > 0;)
        if (text_equal_folded(name, slice_of(table->renames.items[i].to)))
            name = slice_of(table->renames.items[i].from);
    return name;
}

bool renames_lead_to(const struct table *table, struct slice name)
{
    for (size_t i = 0; i < table->renames.count; i++)
        if (text_equal_folded(name, slice_of(table->renames.items[i].to)))
            return true;
    return false;
}

static const char *resolve_text(const struct table *table, const char *name)
{
    return renames_resolve(table, slice_of(name)).data;
}

const char **renames_resolve_all(const struct table *table, const char *const *names, size_t *count,
                                 struct arena *arena)
{
    struct pick kept = {PICK_ONLY, arena_zeroed(arena, *count, sizeof *kept.names), 0};
    for (size_t i = 0; i < *count; i++) {
        struct slice name = renames_resolve(table, slice_of(names[i]));
        if (!renames_lead_to(table, name) || !pick_includes(&kept, name))
            kept.names[kept.count++] = name.data;
    }
    *count = kept.count;
    return kept.names;
}

static struct pick rename_pick(const struct table *table, struct pick pick, struct arena *arena)
{
    pick.names = renames_resolve_all(table, pick.names, &pick.count, arena);
    return pick;
}

static void rename_flow(const struct table *table, struct flow *flow, struct arena *arena)
{
    struct field *fields = arena_zeroed(arena, flow->field_count, sizeof *fields);
    for (size_t i = 0; i < flow->field_count; i++) {
        size_t count = flow->fields[i].part_count;
        fields[i] = (struct field){arena_zeroed(arena, count, sizeof *fields->parts), count};
        memcpy(fields[i].parts, flow->fields[i].parts, count * sizeof *fields->parts);
        fields[i].parts[0] = resolve_text(table, fields[i].parts[0]);
    }
    flow->fields = fields;
    flow->columns = rename_pick(table, flow->columns, arena);
    if (flow->ignore_nulls) {
        struct pick *pick = arena_alloc(arena, sizeof *pick);
        *pick = rename_pick(table, *flow->ignore_nulls, arena);
        flow->ignore_nulls = pick;
    }
    if (flow->source->delta_column) {
        struct source *source = arena_alloc(arena, sizeof *source);
        *source = *flow->source;
        source->delta_column = resolve_text(table, source->delta_column);
        flow->source = source;
    }
}

/* Of a column that is declared under two of its names, the first declaration counts. */
static void rename_declared(struct table *table, struct arena *arena)
{
    struct typed_column *declared = arena_zeroed(arena, table->declared_count, sizeof *declared);
    struct pick kept = {PICK_ONLY, arena_zeroed(arena, table->declared_count, sizeof(char *)), 0};
    for (size_t i = 0; i < table->declared_count; i++) {
        struct slice name = renames_resolve(table, table->declared[i].name);
        if (renames_lead_to(table, name) && pick_includes(&kept, name))
            continue;
        declared[kept.count] = (struct typed_column){name, table->declared[i].type};
        kept.names[kept.count++] = name.data;
    }
    table->declared = declared;
    table->declared_count = kept.count;
}

void renames_apply(struct table *table, struct arena *arena)
{
    if (table->renames.count == 0)
        return;
    struct flow *flows = arena_zeroed(arena, table->flow_count, sizeof *flows);
    for (size_t i = 0; i < table->flow_count; i++) {
        flows[i] = table->flows[i];
        rename_flow(table, &flows[i], arena);
    }
    table->flows = flows;
    table->keys = renames_resolve_all(table, table->keys, &table->key_count, arena);
    table->tracked = rename_pick(table, table->tracked, arena);
    table->optional = rename_pick(table, table->optional, arena);
    rename_declared(table, arena);
}
