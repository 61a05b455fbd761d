/* catalog.h: which space each shard has, and which shard_state may write to it. */
#pragma once

#include "state/database.h"

/* The right to write one shard. `lost` changes only under the store's lock, and never back. */
struct claim {
    struct catalog_shard *shard;
    uint64_t ticket;
    uint32_t space;
    atomic_bool lost;
};

/* Learns the shards that the database holds. */
bool catalog_load(struct store *store, struct error *err);
void catalog_free(struct store *store);

/* Makes the shard if need be, and takes it from its holder unless that has a higher ticket.
 * `claim` must stay in place until it is released. */
bool catalog_claim(struct store *store, const char *table, int32_t index, uint64_t ticket,
                   struct claim *claim, struct error *err);
void catalog_release(struct store *store, struct claim *claim);

/* Removes a table's shards, and gives the span of their spaces: empty if there were none. */
bool catalog_drop(struct store *store, const char *table, uint32_t *first_space,
                  uint32_t *last_space, struct error *err);

/* Fails with ERROR_RETRY if the claim is lost. */
bool catalog_check_claim(const struct claim *claim, struct error *err);

bool catalog_read_copy(struct store *store, uint32_t space, struct shard_copy *copy,
                       struct error *err);

/* As store_list_shards. */
bool catalog_list_shards(struct store *store, struct arena *arena, struct stored_shard **shards,
                         size_t *count, struct error *err);
