/* meaning.h: how one result of table_meaning stands to an earlier one, under which rows are stored.
 *
 * A declared type changes how a column's values are written, so declaring a column is sound only if
 * no stored row has it. No one shard can tell that, but the definition can: a table that has had
 * new_columns = 'stop' from its first row holds only declared columns, keys and metadata. */
#pragma once

#include "processor/language/pipeline.h"

/* How the lines that end a meaning start: the declared columns, then what becomes of others. */
#define MEANING_COLUMN "\nCOLUMN "
#define MEANING_OTHERS "\nnew_columns = "

/* The line of a table that marks its deletes. */
#define MEANING_MARKS "\ndeletes = 'mark'"

enum meaning_change {
    MEANING_KEPT,         /* The stored text stays. */
    MEANING_WIDENED,      /* The rows mean what they did, and the new text replaces the old. */
    MEANING_COLUMN_ADDED, /* Only that, but stored rows may hold it in another form, or have lost
                             it. */
    MEANING_ALTERED,
};

enum meaning_change meaning_compare(const char *stored, const char *now);

/* Whether the table newly declares a column that was in use without being declared: one of `keys`,
 * metadata, or a field that a clause reads. Then even a widened meaning is altered. */
bool meaning_retypes(const char *stored, const struct table *table, const struct pick *keys);

#define MEANING_SNAPSHOT "\nFROM SNAPSHOT"

static inline bool meaning_has_snapshots(const char *meaning)
{
    return strstr(meaning, MEANING_SNAPSHOT);
}
