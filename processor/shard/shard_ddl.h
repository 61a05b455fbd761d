/* shard_ddl.h: DDL in the stream is applied as a truncate, or stops the shard.
 *
 * A topic often has the DDL of tables that it has no rows of, and only a shard's rows show which
 * tables are its own. So a record with DDL goes to every shard, and acts on the source tables that
 * each has met. A shard also stores it for those that it meets later, since the rows that it
 * concerns may be waiting in another partition. */
#pragma once

#include "processor/bind/bind.h"

struct shard;

/* The stored records, as packed inbox messages. Zeroed, there are none. */
struct stored_ddl {
    LIST(struct slice) records;
    struct arena arena;
};

/* Truncates for the caller to take, in the shard's arena. */
struct ddl_truncate {
    struct change change;
    bool optional; /* It precedes the first row of its table, so it probably removes nothing. */
    struct ddl_truncate *next;
};

bool ddl_load(void *stored, struct slice name, struct slice packed, struct error *err);
void ddl_free(struct stored_ddl *stored);

/* Gives what a BOUND_DDL does to the tables that the shard has met. Fails with an ERROR_TABLE if it
 * cannot be applied. */
bool ddl_judge(struct shard *shard, const struct record *record, const struct binding *binding,
               struct ddl_truncate **truncates, struct error *err);

/* Stores such a record, once it has been accepted. */
void ddl_store(struct shard *shard, uint32_t flow, const struct record *record);

/* Whether the change is the first from its source table, and there is stored DDL to judge. */
bool ddl_awaits(struct shard *shard, const struct change *change);

/* As ddl_judge, for the stored records and the table of that change. */
bool ddl_recall(struct shard *shard, const struct change *first, struct ddl_truncate **truncates,
                struct error *err);
