/* oracles.h: what must hold of a world that has run. An error's code names the oracle:
 *
 *   model      each table, as a reader restores it from the changelog, equals the naive model
 *   feed       each feed record is a true change of the rows so far, with the key's next __seq;
 *              and all of them, applied to an empty table, give the table
 *   restore    every store's copy of a shard is marked stale, or is byte for byte that restore;
 *              and some store has it
 *   batching   where the workload fixes a feed, each key's records are those of the reference
 *   intake     each source record was counted once, and each bad one set aside once */
#pragma once

#include "tests/simulation/world.h"

/* `reference` has run the same workload under other conditions. It may be NULL if the workload
 * fixes no feed. It compacts the changelogs first. */
bool oracles_check(struct world *world, const struct world *reference, struct error *err);
