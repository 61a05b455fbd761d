/* entry_tree.h: the entries of one key that the store does not have yet, by order.
 *
 * It is a treap: a search tree that random priorities keep balanced. NULL is the empty tree. An
 * empty entry stands for a removal. Paths to the unlogged entries are marked, so that logging a
 * batch does not cost more for a key that has many logged ones. */
#pragma once

#include <stdint.h>

#include "state/shard_state.h"

struct entry_node;

/* Nodes of up to this many times 16 bytes are pooled. */
#define ENTRY_POOL_COUNT 128

/* What the trees of one cache share. Start it zeroed. Most nodes live for one batch and the others
 * until a checkpoint. Taken from malloc they would pit the heap between the long-lived heads, so
 * they come from an arena, which is freed with the last of them. */
struct entry_forest {
    struct arena arena;
    struct entry_node *unused[ENTRY_POOL_COUNT]; /* A list for each size. */
    size_t node_count;
    size_t held_bytes; /* The arena's, and those of the nodes too large for it. */
    uint64_t random;
};

typedef void entry_visitor(void *context, struct slice order, struct slice entry);

/* Adds or replaces an entry. */
void entry_tree_put(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                    struct slice entry, bool logged);

/* Like shard_state_seek_entry, but it finds removals too. The results last until a change. */
bool entry_tree_seek(const struct entry_node *tree, enum seek seek, struct slice order,
                     struct slice *found_order, struct slice *entry);

/* Forgets the last entry if it is this one, and returns whether it was. */
bool entry_tree_drop_last(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                          struct slice entry);

/* Visits the unlogged entries in order, and marks them as logged. */
void entry_tree_log(struct entry_node *tree, entry_visitor *visit, void *context);

/* Visits all entries in order. */
void entry_tree_walk(const struct entry_node *tree, entry_visitor *visit, void *context);

void entry_tree_free(struct entry_forest *forest, struct entry_node **tree);
