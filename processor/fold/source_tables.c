#include "processor/fold/source_tables.h"

#include <assert.h>
#include <stdlib.h>

#define FLOWS_MAX 64

static uint64_t bit(uint32_t flow)
{
    return UINT64_C(1) << flow;
}

struct slice source_name_make(const struct slice parts[SOURCE_PARTS], struct arena *arena)
{
    if (parts[SOURCE_TABLE].size == 0)
        return NO_SLICE;
    size_t size = SOURCE_PARTS;
    for (size_t i = 0; i < SOURCE_PARTS; i++)
        size += parts[i].size;
    char *name = arena_alloc(arena, size);
    char *at = name;
    for (size_t i = 0; i < SOURCE_PARTS; i++) {
        if (parts[i].size)
            memcpy(at, parts[i].data, parts[i].size);
        at += parts[i].size;
        *at++ = '\0';
    }
    return (struct slice){name, size};
}

struct source_table source_name_split(struct slice name)
{
    struct source_table table = {0};
    for (size_t i = 0; i < SOURCE_PARTS && name.size; i++) {
        table.parts[i] = (struct slice){name.data, strnlen(name.data, name.size - 1)};
        name = slice_after(name, table.parts[i].size + 1);
    }
    return table;
}

static const struct source_table *table_of(const struct source_tables *tables, uint32_t number)
{
    assert(number >= 1 && number <= tables->numbered.count);
    return &tables->numbered.items[number - 1];
}

static bool agree(const struct source_table *a, const struct source_table *b,
                  enum source_part first, enum source_part last)
{
    for (size_t i = first; i <= last; i++)
        if (!slice_equal(a->parts[i], b->parts[i]))
            return false;
    return true;
}

static bool is_backfill(const struct source_tables *tables, const struct source_table *table)
{
    return !(table->flows & ~tables->once_flows);
}

static struct slice map_key(struct source_tables *tables, uint32_t flow, struct slice name)
{
    tables->scratch.size = 0;
    buffer_append_byte(&tables->scratch, flow);
    buffer_append(&tables->scratch, name);
    return buffer_slice(&tables->scratch);
}

static uint32_t choose_number(struct source_tables *tables, const struct sighting *sighting)
{
    for (uint32_t flow = 0; flow < FLOWS_MAX; flow++) {
        const struct sighting *known =
            map_get(&tables->sightings, map_key(tables, flow, sighting->name));
        if (known)
            return known->number;
    }
    struct source_table table = source_name_split(sighting->name);
    table.flows = bit(sighting->flow);
    for (uint32_t number = 1; tables->once_flows && number <= tables->numbered.count; number++) {
        const struct source_table *other = table_of(tables, number);
        if (is_backfill(tables, &table) != is_backfill(tables, other) &&
            agree(&table, other, SOURCE_DATABASE, SOURCE_TABLE))
            return number;
    }
    return (uint32_t)tables->numbered.count + 1;
}

bool source_tables_find(struct source_tables *tables, struct sighting *sighting)
{
    const struct sighting *known =
        map_get(&tables->sightings, map_key(tables, sighting->flow, sighting->name));
    if (known)
        *sighting = tables->last = *known;
    else
        sighting->number = sighting->name.size ? choose_number(tables, sighting) : 0;
    return known;
}

bool source_tables_add(struct source_tables *tables, struct sighting sighting)
{
    if (sighting.flow >= FLOWS_MAX || sighting.number > tables->numbered.count + 1)
        return false;
    struct sighting *kept = arena_alloc(&tables->arena, sizeof *kept);
    *kept = sighting;
    kept->name = arena_copy(&tables->arena, sighting.name);
    map_place(&tables->sightings, map_key(tables, kept->flow, kept->name))->value = kept;
    tables->sighting_count++;
    if (kept->number == 0) {
        tables->nameless_flows |= bit(kept->flow);
        return true;
    }
    if (kept->number > tables->numbered.count)
        LIST_PUSH(tables->numbered, source_name_split(kept->name));
    /* A table goes by the latest name that a stream gave it. */
    struct source_table *table = &tables->numbered.items[kept->number - 1];
    uint64_t flows = table->flows | bit(kept->flow);
    if (!(tables->once_flows & bit(kept->flow)))
        *table = source_name_split(kept->name);
    table->flows = flows;
    return true;
}

void source_tables_free(struct source_tables *tables)
{
    free(tables->numbered.items);
    map_free(&tables->sightings);
    buffer_free(&tables->scratch);
    arena_free(&tables->arena);
}

enum kinship source_tables_kinship(const struct source_tables *tables, uint32_t a, uint32_t b)
{
    const struct source_table *one = table_of(tables, a), *other = table_of(tables, b);
    if (is_backfill(tables, one) != is_backfill(tables, other))
        return KIN_BACKFILL;
    if (one->flows & other->flows && agree(one, other, SOURCE_DATABASE, SOURCE_TABLE))
        return KIN_TWIN;
    return agree(one, other, SOURCE_CONNECTOR, SOURCE_DATABASE) ? KIN_DATABASE : KIN_NONE;
}

/* Rows of no table are a truncate's own if nothing else could own them: they were loaded as a
 * backfill of the one table that is streamed, or the same flow brought them before names were
 * stored. */
struct scope source_tables_scope(const struct source_tables *tables, uint32_t number,
                                 uint32_t *doubt)
{
    const struct source_table *own = table_of(tables, number);
    /* The flows whose rows of no table are not known to be of any one. */
    uint64_t unassigned = tables->nameless_flows;
    if (tables->has_older_rows)
        unassigned |= ~tables->naming_flows | own->flows;
    uint64_t foreign = tables->has_older_rows ? tables->naming_flows & ~tables->once_flows : 0;
    *doubt = 0;
    for (uint32_t i = 1; i <= tables->numbered.count; i++) {
        if (i == number)
            continue;
        const struct source_table *other = table_of(tables, i);
        enum kinship kinship = source_tables_kinship(tables, number, i);
        bool contends = (tables->has_older_rows && other->flows & own->flows) ||
                        unassigned & tables->all_flows & ~own->flows & ~other->flows;
        if (contends || kinship == KIN_TWIN ||
            (kinship == KIN_BACKFILL && is_backfill(tables, other)))
            *doubt = i;
        foreign |= other->flows;
    }
    return (struct scope){number, *doubt ? 0 : (own->flows | ~foreign) & tables->all_flows};
}

void source_tables_describe(const struct source_tables *tables, uint32_t number, struct buffer *out)
{
    const struct slice *parts = table_of(tables, number)->parts;
    for (size_t i = SOURCE_DATABASE; i <= SOURCE_TABLE; i++) {
        buffer_append(out, parts[i]);
        if (parts[i].size && i < SOURCE_TABLE)
            buffer_append_byte(out, '.');
    }
    if (parts[SOURCE_CONNECTOR].size)
        buffer_format(out, " (connector \"%s\")", parts[SOURCE_CONNECTOR].data);
}
