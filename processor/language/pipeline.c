#include "processor/language/pipeline.h"

#include "base/text.h"

bool pick_includes(const struct pick *pick, struct slice name)
{
    for (size_t i = 0; i < pick->count; i++)
        if (text_equal_folded(slice_of(pick->names[i]), name))
            return pick->kind != PICK_EXCEPT;
    return pick->kind != PICK_ONLY;
}

bool table_writes_column(const struct table *table, struct slice name)
{
    const char *const ours[] = {
        "__change",
        "__seq",
        "__stamp",
        "__late",
        table->scd_type == 2 ? "__START_AT" : NULL,
        table->scd_type == 2 ? "__END_AT" : NULL,
        table->deletes == DELETES_MARK ? "__IS_DELETED" : NULL,
        table->surrogate_key,
    };
    for (size_t i = 0; i < ARRAY_COUNT(ours); i++)
        if (ours[i] && text_equal_folded(name, slice_of(ours[i])))
            return true;
    return false;
}
