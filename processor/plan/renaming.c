#include "processor/plan/renaming.h"

#include "base/text.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"

static bool refuse(const struct table *table, enum error_class class, struct slice name,
                   struct error *err)
{
    error_set(err, class, "rename_pending",
              "table \"%s\" stores column \"%.*s\" as it was before RENAME COLUMN", table->name,
              SLICE_ARGS(name));
    return error_hint(err,
                      "Apply the rename to the stored rows and the feeds with\n`tideline replay "
                      "PIPELINE --table %s --from stored --execute`,\nand run again.",
                      table->name);
}

static bool is_renamed(const struct table *table, struct slice name)
{
    return renames_resolve(table, name).data != name.data;
}

bool renaming_check_keys(const struct table *table, const struct route *route, struct error *err)
{
    for (size_t i = 0; i < route->key_count; i++)
        if (is_renamed(table, slice_of(route->keys[i])))
            return refuse(table, ERROR_USAGE, slice_of(route->keys[i]), err);
    return true;
}

/* A column that came under its new name before the rename was declared has escaped its clauses. */
static bool has_escaped(const struct table *table, const struct column *column)
{
    bool picked = false;
    for (size_t i = 0; i < table->flow_count; i++)
        picked |= pick_includes(&table->flows[i].columns, column->name);
    return !picked || column->tracked != pick_includes(&table->tracked, column->name);
}

bool renaming_check_columns(const struct table *table, const struct columns *columns,
                            struct error *err)
{
    for (size_t i = 0; table->renames.count && i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        if (is_renamed(table, column->name) ||
            (renames_lead_to(table, column->name) && has_escaped(table, column)))
            return refuse(table, ERROR_TABLE, column->name, err);
    }
    return true;
}

bool renaming_check_schema(const struct table *table, const struct definition *stored,
                           const struct table_schema *schema, struct error *err)
{
    /* A schema has the old name until the run that follows the replay. */
    for (size_t i = 0; i < schema->columns.count; i++) {
        struct slice name = renames_follow(&stored->renames, schema->columns.items[i].name);
        if (is_renamed(table, name))
            return refuse(table, ERROR_USAGE, name, err);
    }
    return true;
}

/* Whether the table holds nothing but the rows that its one source last gave. */
static bool is_mirror(const struct table *table)
{
    const struct flow *flow = table->flows;
    return table->scd_type == 1 && table->deletes == DELETES_REMOVE && table->flow_count == 1 &&
           !flow->ignore_nulls && !flow->update_list && table->new_columns == NEW_COLUMNS_ADD;
}

bool renaming_check_declared(const void *context, const char *from, const char *to,
                             struct error *err)
{
    const struct table *table = context;
    struct slice was = renames_resolve(table, slice_of(from));
    bool picked = false;
    for (size_t i = 0; i < table->flow_count; i++)
        picked |= pick_includes(&table->flows[i].columns, was);
    if (!picked || is_mirror(table) || text_equal_folded(was, renames_resolve(table, slice_of(to))))
        return true;
    error_set(err, ERROR_TABLE, "rename_undeclared", "the source renames column \"%s\" to \"%s\"",
              from, to);
    error_detail(err, "Its values would be split over two columns.");
    struct buffer statement = {0};
    spell_rename(&statement, table->name, was.data, to);
    error_hint(err,
               "Add this to the pipeline:\n%s\nThen apply it with `tideline replay PIPELINE "
               "--table %s --from stored --execute`.",
               buffer_text(&statement), table->name);
    /* The pipeline cannot give a name to two columns. */
    if (is_renamed(table, slice_of(to)))
        error_detail(err, "Another column had that name, so first remove the RENAME COLUMN "
                          "statement that took it away.");
    buffer_free(&statement);
    return false;
}

struct route renaming_route(const struct table *table, const struct route *route,
                            struct arena *arena)
{
    struct route renamed = *route;
    renamed.keys = arena_zeroed(arena, route->key_count, sizeof *renamed.keys);
    for (size_t i = 0; i < route->key_count; i++) {
        renamed.keys[i] = renames_resolve(table, slice_of(route->keys[i])).data;
        /* A Kafka key holds its columns' names, so the source now puts the key elsewhere. */
        renamed.direct &= !renames_lead_to(table, slice_of(renamed.keys[i]));
    }
    return renamed;
}

struct renames renaming_history(const struct table *table, const struct renames *applied,
                                struct arena *arena)
{
    struct renames all = {
        arena_zeroed(arena, applied->count + table->renames.count, sizeof *all.items), 0};
    for (size_t i = 0; i < applied->count; i++)
        all.items[all.count++] = applied->items[i];
    for (size_t i = 0; i < table->renames.count; i++) {
        struct rename rename = table->renames.items[i];
        if (!text_equal_folded(renames_follow(applied, slice_of(rename.from)),
                               renames_resolve(table, slice_of(rename.from))))
            all.items[all.count++] = rename;
    }
    return all;
}
