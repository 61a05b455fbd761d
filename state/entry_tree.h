/* entry_tree.h: the entries of one key that the store does not have yet, by order.
 *
 * It is a treap: a search tree that random priorities keep balanced. Entries that come in order are
 * only chained on top of it, which touches no other node than the last, until a seek or an earlier
 * entry needs them in the tree. NULL is the empty tree. An empty entry stands for a removal. Paths
 * to the unlogged entries are marked, so that logging a batch does not cost more for a key that has
 * many logged ones. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "state/seek.h"

struct entry_node;

/* Sizes of up to 4 GiB, in 16 steps for each doubling. */
#define ENTRY_SIZE_CLASS_COUNT 400

/* The memory of one shard's trees. Nodes live until a checkpoint, so they come from an arena, and
 * all go at once. */
struct entry_forest {
    struct arena arena;
    struct entry_node *unused[ENTRY_SIZE_CLASS_COUNT];
    size_t *total_bytes; /* A sum over several forests, which this one keeps up to date. */
    uint64_t random;
};

typedef void entry_visitor(void *context, struct slice order, struct slice entry);

/* Adds or replaces an entry. */
void entry_tree_put(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                    struct slice entry, bool logged);

/* Like shard_state_seek_entry, but it finds removals too. The results last until a change. */
bool entry_tree_seek(struct entry_forest *forest, struct entry_node **tree, enum seek seek,
                     struct slice order, struct slice *found_order, struct slice *entry);

/* Takes back this entry if it was just put after all others, and returns whether it was. */
bool entry_tree_drop_last(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                          struct slice entry);

/* Visits the unlogged entries in order, and marks them as logged. */
void entry_tree_log(struct entry_node *tree, entry_visitor *visit, void *context);

/* Visits all entries in order. */
void entry_tree_walk(struct entry_node *tree, entry_visitor *visit, void *context);

/* Follows several trees' chains abreast, so that their cache misses overlap. Overwrites `trees`. */
void entry_trees_prefetch(const struct entry_node **trees, size_t count);

/* Frees all trees. */
void entry_forest_clear(struct entry_forest *forest);
