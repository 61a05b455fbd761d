/* bind_ddl.c: a message with DDL, as its effects and the place in the log where they happen. */
#include "processor/bind/bind_internal.h"
#include "processor/fold/source_tables.h"
#include "schemas/types/instant.h"

static struct slice unescape(struct binder *binder, struct slice text, struct arena *arena)
{
    return text.size ? arena_copy(arena, json_unescaped(&binder->scratch, text)) : NO_SLICE;
}

void bind_ddl(struct binder *binder, struct binding *binding, struct arena *arena)
{
    const struct event *event = &binder->event;
    struct table_name name = {unescape(binder, event->table.database, arena),
                              unescape(binder, event->table.schema, arena),
                              unescape(binder, event->table.table, arena)};
    bool has_schemas = name.schema.size > 0;
    if (event->ddl.size) {
        binding->ddl = ddl_read(unescape(binder, event->ddl, arena), has_schemas, arena);
    } else if (name.table.size) {
        binding->ddl = arena_alloc(arena, sizeof *binding->ddl);
        *binding->ddl = (struct ddl_effect){event->ddl_kind, .table = name.table};
    } else {
        binding->ddl = NULL;
    }
    if (!binding->ddl)
        return;
    for (struct ddl_effect *effect = binding->ddl; effect; effect = effect->next)
        if (effect->qualifier.size == 0)
            effect->qualifier = has_schemas ? name.schema : name.database;

    struct change *change = &binding->changes[0];
    binding->kind = BOUND_DDL;
    change->kind = CHANGE_TRUNCATE;
    change->enveloped = change->by_log = true;
    change->position = event->position;
    change->time_ns = event->time_ns;
    change->provenance = event->provenance;
    change->source_name = source_name_make(
        (struct slice[]){event->connector, event->table.database, event->table.schema, SLICE("*")},
        arena);
    binder->scratch.size = 0;
    value_encode_instant(&binder->scratch, instant_from_nanos(event->time_ns));
    change->stamp.sort = arena_copy(arena, buffer_slice(&binder->scratch));
}
