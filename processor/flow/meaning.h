/* meaning.h: how one result of table_meaning stands to an earlier one, under which rows are stored.
 *
 * A declared type changes how a column's values are written, so declaring a column is sound only if
 * no stored row has it. No one shard can tell that, but the definition can: a table that has had
 * new_columns = 'stop' from its first row holds declared columns only. */
#pragma once

/* How the lines that end a meaning start: the declared columns, then what becomes of others. */
#define MEANING_COLUMN "\nCOLUMN "
#define MEANING_OTHERS "\nnew_columns = "

enum meaning_change {
    MEANING_KEPT,         /* The stored text stays. */
    MEANING_WIDENED,      /* The rows mean what they did, and the new text replaces the old. */
    MEANING_COLUMN_ADDED, /* Only that, but stored rows may hold it in another form, or have lost
                             it. */
    MEANING_ALTERED,
};

enum meaning_change meaning_compare(const char *stored, const char *now);
