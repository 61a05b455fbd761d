/* unsent.h: values that an update does not send, where only the key's stored row can tell. Pure.
 *
 *   filler         Oracle has a type's zero in both images for a column that it did not log.
 *
 *   large arrays   PostgreSQL does not log an unchanged out-of-line value. For most array types,
 *                  and for geometry, Debezium then has no placeholder and sends null.
 *
 *   path updates   MongoDB describes a change inside a field, without the rest of the field.
 *
 * Each function takes the fold with the change's key loaded, and only reads it. */
#pragma once

#include "processor/fold/fold.h"
#include "schemas/row/path_update.h"

/* PostgreSQL moves values out of line once a row passes about 2 kB, the largest first. A float8
 * takes 8 bytes there, and as few as 4 in JSON. */
#define LARGE_VALUE_BYTES_MIN 1000

struct cell_update {
    size_t column;
    struct path_update update; /* Its path starts inside the cell. */
};

struct tested_cell {
    struct slice name, text; /* The text is empty for null. */
};

/* What an update's row leaves to be settled. */
struct unsent {
    bool *doubted; /* By column: the cell may be filler. Or NULL. */
    struct cell_update *updates;
    size_t update_count;
    struct tested_cell *tested; /* What may be filler, where it made a condition delete the row. */
    size_t tested_count;
    struct slice old_key; /* Of a key change's insert, whose nulls may be large arrays. */
};

/* Whether the key has a later change, so that the stored row is not the one that was updated. */
bool unsent_is_overtaken(const struct change *upsert, const struct fold *fold);

/* Makes a doubted cell unchanged if the stored row has another value there. */
void unsent_drop_filler(struct change *upsert, const struct fold *fold, struct arena *arena);

/* Fails with an ERROR_RECORD if the stored row shows that a tested cell is filler. */
bool unsent_check_tested(const struct change *removal, const struct fold *fold, struct error *err);

/* Gives the updated cells their values. Fails with an ERROR_RECORD if the stored row cannot. */
bool unsent_apply_updates(struct change *upsert, const struct fold *fold, struct arena *arena,
                          struct error *err);

/* Whether a row has a value that a null could stand for; and whether it has a null that could. */
bool unsent_has_large_array(struct slice row);
bool unsent_has_null_array(struct slice row, const struct columns *columns);

/* Fails with an ERROR_RECORD if a null of the upsert would replace such a value: in the stored
 * row, or in `moved_row` if that is not empty, which is the row of the key that it had before. */
bool unsent_check_nulls(const struct change *upsert, struct slice moved_row,
                        const struct fold *fold, struct error *err);
