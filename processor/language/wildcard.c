#include "processor/language/wildcard.h"

#include "base/text.h"

bool wildcard_match(const struct wildcard *wildcard, const char *topic, struct slice *group)
{
    return !(wildcard->exclusion && pattern_match(wildcard->exclusion, topic, group)) &&
           pattern_match(wildcard->pattern, topic, group);
}

void table_take_shape(struct table *table, const struct table *model, struct arena *arena)
{
    table->scd_type = model->scd_type;
    table->keys = model->keys;
    table->key_count = model->key_count;
    table->tracked = model->tracked;

    struct typed_column *kept = arena_zeroed(arena, table->declared_count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < table->declared_count; i++)
        if (!table_writes_column(table, table->declared[i].name))
            kept[count++] = table->declared[i];
    table->declared = kept;
    table->declared_count = count;
}
