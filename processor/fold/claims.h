/* claims.h: which source tables have a row under the key that is loaded in a fold. Pure.
 *
 * A key can pass from one source table to another, by a delete there and an insert here. The two
 * may be read in either order, so a key that several tables have touched keeps a *claim* for each:
 * whether it has the row, and since when. A key that only one has touched keeps nothing.
 *
 *   arrives            claims                    the key is
 *   insert a@1         (none)                    a's
 *   insert b@5         a has 1-, b has 5-        in dispute
 *   delete a@5         a had -5, b has 5-        b's
 *
 * A key is *in dispute* if two tables seem to have had its row at the same time. */
#pragma once

#include "processor/fold/fold.h"

/* Two source tables by number, or zeros. */
struct dispute {
    uint32_t holder, rival;
};

/* The table whose row the change would replace or delete, where no change that is still to come is
 * likely to excuse that; or 0. */
uint32_t claims_victim(struct fold *fold, const struct change *change);

struct dispute claims_dispute(struct fold *fold);
