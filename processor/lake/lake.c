#include "processor/lake/lake.h"

#include <stdlib.h>

#include "processor/query/mirror.h"
#include "schemas/types/instant.h"

static const char *const schemas[] = {"lake", "lake_history", "lake_versions", "lake_meta"};

void lake_write_time(struct buffer *out, int64_t time_ms)
{
    instant_write(out, (struct instant){time_ms / 1000, (int32_t)(time_ms % 1000 * 1000000)});
}

static bool follow(struct lake *lake, struct table_view *table, struct error *err)
{
    bool *followed = &lake->followed[table - lake->view->tables.items];
    *followed = *followed || mirror_follow(lake->view, table, err);
    return *followed;
}

static bool follow_all(struct lake *lake, struct error *err)
{
    struct view *view = lake->view;
    bool together = !view->store;
    if (together && !mirror_follow(view, NULL, err))
        return false;
    for (size_t i = 0; i < view->tables.count; i++) {
        lake->followed[i] |= together;
        if (!follow(lake, &view->tables.items[i], err))
            return false;
    }
    return true;
}

static const struct sql_table *find(void *context, size_t schema, const char *name,
                                    struct error *err)
{
    struct lake *lake = context;
    if (schema == LAKE_META)
        return lake_meta_check_name(name, err) && follow_all(lake, err)
                   ? lake_meta_open(lake, name, err)
                   : NULL;
    struct table_view *table = view_find_table(lake->view, name, err);
    if (!table && strchr(name, '.'))
        error_hint(err, "The schemas are lake, lake_history, lake_versions and lake_meta.");
    return table && follow(lake, table, err)
               ? lake_rows_open(lake, table, (enum lake_schema)schema, err)
               : NULL;
}

struct lake *lake_open(struct view *view, const char *as_of)
{
    struct lake *lake = memory_zeroed(1, sizeof *lake);
    lake->catalog = (struct sql_catalog){schemas, ARRAY_COUNT(schemas), find, lake,
                                         "SELECT table_name FROM lake_meta.tables ORDER BY 1"};
    lake->as_of = as_of;
    lake->view = view;
    lake->followed = arena_zeroed(&lake->arena, view->tables.count, sizeof *lake->followed);
    return lake;
}

void lake_close(struct lake *lake)
{
    for (size_t i = 0; i < lake->opened.count; i++)
        lake_rows_free(lake->opened.items[i]);
    free(lake->opened.items);
    arena_free(&lake->arena);
    free(lake);
}
