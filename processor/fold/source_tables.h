/* source_tables.h: the source tables that a shard has had changes from. Pure.
 *
 * A shard numbers them from 1 as they first come, and entries and truncates store that number. So
 * a number means nothing in another shard. Number 0 is no table: plain rows name none, and format
 * version 1 stored none.
 *
 * A table that only ONCE flows bring is a *backfill*. It is often read by a connector of its own,
 * so it is the same table as one that differs from it only in that. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "schemas/change/change.h"

/* A name is these parts, each followed by a zero byte. It is stored. An empty one is no table. */
enum source_part {
    SOURCE_CONNECTOR,
    SOURCE_DATABASE,
    SOURCE_SCHEMA,
    SOURCE_TABLE,
    SOURCE_PARTS,
};

struct source_table {
    struct slice parts[SOURCE_PARTS];
    uint64_t flows; /* A bit for each that has brought it. */
};

/* That a flow has brought a name. Several names can have one number. */
struct sighting {
    uint32_t flow, number;
    struct slice name;
};

struct source_tables {
    /* The caller's. Zero the rest. Each has a bit for a flow. */
    uint64_t all_flows, once_flows;
    uint64_t naming_flows;   /* Their formats name source tables. */
    uint64_t nameless_flows; /* They have brought rows of no table. Sightings add to it. */
    bool has_older_rows;     /* Format version 1 stored some of the shard's rows. */

    LIST(struct source_table) numbered; /* Number n is item n - 1. */
    size_t sighting_count;
    struct map sightings; /* By a byte for the flow, and the name. */
    struct sighting last;
    struct buffer scratch;
    struct arena arena;
};

struct slice source_name_make(const struct slice parts[SOURCE_PARTS], struct arena *arena);
struct source_table source_name_split(struct slice name);

static inline bool source_tables_saw_last(const struct source_tables *tables,
                                          const struct change *change)
{
    return tables->last.name.data && tables->last.flow == change->origin.flow &&
           slice_equal(tables->last.name, change->source_name);
}

/* Gives the sighting the number that it has, or would get. Returns whether it has been added. */
bool source_tables_find(struct source_tables *tables, struct sighting *sighting);

/* False if the sighting cannot be one that source_tables_find numbered. */
bool source_tables_add(struct source_tables *tables, struct sighting sighting);

void source_tables_free(struct source_tables *tables);

/* How two different tables are related. */
enum kinship {
    KIN_NONE,
    KIN_DATABASE, /* One connector reads both from one database, as it would a table's partitions.
                   */
    KIN_TWIN,     /* One flow brings both, and only the connector differs: it may be renamed. */
    KIN_BACKFILL, /* Just one of them is a backfill. */
};

enum kinship source_tables_kinship(const struct source_tables *tables, uint32_t a, uint32_t b);

/* Which rows a truncate from table `number` removes. `*doubt` is another table that makes this
 * uncertain, or 0; the scope then leaves out the rows in doubt. */
struct scope source_tables_scope(const struct source_tables *tables, uint32_t number,
                                 uint32_t *doubt);

/* Appends a name such as: shop.public.orders (connector "eu") */
void source_tables_describe(const struct source_tables *tables, uint32_t number,
                            struct buffer *out);
