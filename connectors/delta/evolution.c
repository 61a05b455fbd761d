#include "connectors/delta/evolution.h"

#include "base/map.h"
#include "base/text.h"

const struct delta_column *evolution_find(const struct delta_column *columns, size_t count,
                                          const struct delta_column *column)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(columns[i].physical, column->physical) == 0)
            return &columns[i];
    return NULL;
}

static bool would_collide(const struct delta_column *columns, size_t count,
                          const struct delta_column *later, size_t later_count)
{
    struct map names = {0};
    struct buffer folded = {0};
    for (size_t i = 0; i < count; i++) {
        const struct delta_column *same = evolution_find(later, later_count, &columns[i]);
        folded.size = 0;
        text_fold(&folded, same ? same->name : columns[i].name);
        map_place(&names, buffer_slice(&folded));
    }
    bool collides = names.count < count;
    buffer_free(&folded);
    map_free(&names);
    return collides;
}

static void take_names(struct arena *arena, struct delta_column *columns, size_t count,
                       const struct delta_column *later, size_t later_count)
{
    bool collides = would_collide(columns, count, later, later_count);
    for (struct delta_column *column = columns; column < columns + count; column++) {
        const struct delta_column *same = evolution_find(later, later_count, column);
        if (same && !collides)
            column->name = arena_copy(arena, same->name);
        if (same && column->child_count)
            take_names(arena, column->children, column->child_count, same->children,
                       same->child_count);
    }
}

void evolution_take_names(struct delta_schema *schema, const struct delta_schema *later)
{
    take_names(&schema->arena, schema->columns, schema->count, later->columns, later->count);
}

static bool reads_alike(const struct delta_column *before, const struct delta_column *after)
{
    if (!slice_equal(before->name, after->name) || strcmp(before->physical, after->physical) != 0)
        return false;
    if (before->shape == SHAPE_PRIMITIVE && before->type.kind == TYPE_UNKNOWN)
        return true; /* A void column has only nulls. */
    if (before->shape != after->shape || before->child_count != after->child_count)
        return false;
    for (size_t i = 0; i < before->child_count; i++)
        if (!reads_alike(&before->children[i], &after->children[i]))
            return false;
    return delta_widening_of(before->type, after->type) == WIDENING_KEEPS;
}

bool evolution_changes_rows(const struct delta_schema *before, const struct delta_schema *after)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct delta_column *same =
            evolution_find(after->columns, after->count, &before->columns[i]);
        if (!same || !reads_alike(&before->columns[i], same))
            return true;
    }
    return false;
}
