/* shard_state.h: one shard's keys, entries and notes, as a write-back cache over the store.
 *
 *   put, put, ...   log     put, ...   log     checkpoint
 *   '--- batch ------'      '- batch ---'      everything logged reaches the store, atomically
 *
 * Reads see every put. Nothing reaches the store but through a checkpoint, so closing the state is
 * how a batch is abandoned. One thread at a time.
 *
 * Reads and puts do not return failure. An I/O error makes a read find nothing, and is remembered:
 * check shard_state_healthy before committing anything that was computed from reads. */
#pragma once

#include "base/thread_pool.h"
#include "state/seek.h"
#include "state/store.h"

struct shard_state;

/* The shards of one worker, which share a memory budget. */
struct shard_cache;

struct shard_cache *shard_cache_new(struct store *store, size_t memory_bytes);
void shard_cache_free(struct shard_cache *cache); /* Close its states first. */

/* Lets a thread pool, which may be NULL, share in the writing of large checkpoints. */
void shard_cache_set_pool(struct shard_cache *cache, struct thread_pool *pool);

/* Evicts what the store already has until the cache is within its budget. Returns whether so much
 * is unwritten that a checkpoint is due. It invalidates all slots, and may be called mid-batch. */
bool shard_cache_trim(struct shard_cache *cache);

/* Writes what the cache's states have changed, with their shard_copy: all of it or nothing. Call it
 * only between batches. With `durable` it returns once the write would survive a power cut. Large
 * checkpoints go in as one sorted file. A state that has lost its claim is left out. */
bool shard_cache_checkpoint(struct shard_cache *cache, bool durable, struct error *err);

/* Opens a shard, making it if need be, and claims it. Kafka cannot fence a stalled thread from the
 * store, so the claim does: it goes to the highest `ticket` among the shard's open states (on a
 * tie, the newest), and only the holder's writes happen. Fails with ERROR_RETRY if a higher one has
 * it. */
struct shard_state *shard_state_open(struct shard_cache *cache, const char *table, int32_t index,
                                     uint64_t ticket, struct error *err);

/* Forgets whatever has not been checkpointed. */
void shard_state_close(struct shard_state *state);

/* Fails with the first I/O error, or with ERROR_RETRY if the claim was lost. */
bool shard_state_healthy(struct shard_state *state, struct error *err);

/* The caller keeps this up to date; each checkpoint and restore flush writes it if it has changed.
 */
struct shard_copy *shard_state_copy(struct shard_state *state);

uint32_t shard_state_space(const struct shard_state *state);

/* Keys. A key is never a prefix of another. */

/* A key in the cache. Valid until the next trim or checkpoint. */
struct key_slot;

/* Gives a slot for each key, reading all the misses at once. Equal keys get the same slot. */
void shard_state_fetch(struct shard_state *state, const struct slice *keys, size_t count,
                       struct key_slot **slots);

/* Returns the slot at `at` of those that were fetched, and has the processor load those just ahead.
 */
struct key_slot *key_slots_visit(struct key_slot *const *slots, size_t count, size_t at);

/* Empty if the key has none. Valid until the key's next put_head. */
struct slice key_slot_head(const struct key_slot *slot);

/* A head is packed (base/pack.h) as bytes(summary), and then bytes(order) bytes(entry) for each
 * entry that it holds. `mirrored` says that it holds exactly one, which is also the key's last
 * stored entry: the changelog then needs one record for both. `head` must not lie in the slot.
 * An empty head removes the key, whose entries must all be removed in the same batch. */
void shard_state_put_head(struct shard_state *state, struct key_slot *slot, struct slice head,
                          bool mirrored);

/* Adds or replaces an entry, or removes it if `entry` is empty. A key with n unwritten entries
 * costs O(log n), in any order. Put the key's head too, in the same batch. */
void shard_state_put_entry(struct shard_state *state, struct key_slot *slot, struct slice order,
                           struct slice entry);

/* Finds one of the key's entries, and returns whether there is one. The results are valid until the
 * next call on this state, and may be passed to it. Walking from neighbour to neighbour is cheap.
 */
bool shard_state_seek_entry(struct shard_state *state, struct key_slot *slot, enum seek seek,
                            struct slice order, struct slice *found_order, struct slice *entry);

/* Notes. */

/* Replaces the content of `value`; it is empty if there is no such note. */
void shard_state_get_note(struct shard_state *state, struct slice name, struct buffer *value);

/* An empty value removes the note. */
void shard_state_put_note(struct shard_state *state, struct slice name, struct slice value);

/* Removes every note whose name starts with `prefix`. */
void shard_state_remove_notes(struct shard_state *state, struct slice prefix);

/* The changelog: compacted, keyed by family and key, each value with a format version and a kind.
 */

/* Ends a batch. It gives a record for everything put since the last call: notes first, each head
 * and entry once however often it was put, and a key's mirrored head inside the record of its last
 * entry, after the key's other records. Last comes the note `closing`, which must have been put,
 * with `last` set: the batch's commit record. A removal has a NULL value. Without a changelog, pass
 * NULL for `emit` in every batch. A record's bytes last until `emit` returns, which must not use
 * the cache. */
void shard_state_log(struct shard_state *state, struct slice closing,
                     void (*emit)(void *context, struct slice key, struct slice value, bool last),
                     void *context);

/* Restoring copies changelog records to the store, past the cache, which must hold nothing yet. It
 * writes large sorted runs within the cache's budget, each with the shard_copy as it then is: this
 * call moves its offset, and keeps `partial` set unless the record is a commit record. A record of
 * a newer format, or a damaged one, fails with an ERROR_TABLE. */
bool shard_state_restore(struct shard_state *state, struct slice key, struct slice value,
                         int64_t offset, struct error *err);

/* Writes what restoring still holds, and the shard_copy. Reads see it afterwards. */
bool shard_state_restore_flush(struct shard_state *state, struct error *err);

/* Empties the shard and zeroes its shard_copy, for a restore from the start. */
bool shard_state_wipe(struct shard_state *state, struct error *err);
