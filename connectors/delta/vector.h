/* vector.h: a deletion vector, which lists the rows of a data file that no longer count, by their
 * numbers from 0. Its descriptor has it inline, or names a file. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/action.h"
#include "connectors/delta/roaring.h"

/* Zeroed, it has no rows. */
struct delta_vector {
    struct roaring rows;
    struct arena arena;
};

/* An empty descriptor gives no rows. Free the vector even if this fails. `version` is for errors.
 */
bool delta_vector_read(struct delta_vector *vector, struct slice descriptor, const char *table_path,
                       int64_t version, struct error *err);
void delta_vector_free(struct delta_vector *vector);

/* Whether two descriptors, which may be empty, name the same vector. */
bool delta_vector_same(struct slice a, struct slice b);
