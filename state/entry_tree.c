#include "state/entry_tree.h"

#include <stdlib.h>

#include "state/footprint.h"

#define POOL_STEP_BYTES 16

struct entry_node {
    struct entry_node *children[2]; /* Lower, then higher. */
    uint32_t priority;
    uint32_t order_size, entry_size;
    bool unlogged;
    bool marked;  /* This node or one under it may be unlogged. */
    char bytes[]; /* The order, then the entry. */
};

static struct slice order_of(const struct entry_node *node)
{
    return (struct slice){node->bytes, node->order_size};
}

static struct slice entry_of(const struct entry_node *node)
{
    return (struct slice){node->bytes + node->order_size, node->entry_size};
}

static size_t pool_of(size_t size)
{
    return (size - 1) / POOL_STEP_BYTES;
}

static struct entry_node *allocate_node(struct entry_forest *forest, size_t size)
{
    size_t pool = pool_of(size);
    forest->node_count++;
    if (pool >= ENTRY_POOL_COUNT) {
        forest->held_bytes += footprint_of(size);
        return memory_alloc(size);
    }
    struct entry_node *node = forest->unused[pool];
    if (node) {
        forest->unused[pool] = node->children[0];
        __builtin_prefetch(forest->unused[pool]);
        return node;
    }
    forest->held_bytes -= forest->arena.held_bytes;
    node = arena_alloc(&forest->arena, (pool + 1) * POOL_STEP_BYTES);
    forest->held_bytes += forest->arena.held_bytes;
    return node;
}

static void free_node(struct entry_forest *forest, struct entry_node *node)
{
    size_t size = sizeof *node + node->order_size + node->entry_size, pool = pool_of(size);
    if (pool < ENTRY_POOL_COUNT) {
        node->children[0] = forest->unused[pool];
        forest->unused[pool] = node;
    } else {
        forest->held_bytes -= footprint_of(size);
        free(node);
    }
    if (--forest->node_count == 0) {
        arena_free(&forest->arena);
        *forest = (struct entry_forest){.random = forest->random};
    }
}

static void insert(struct entry_forest *forest, struct entry_node **tree, struct entry_node *node)
{
    struct entry_node *top = *tree;
    if (!top) {
        *tree = node;
        return;
    }
    int comparison = slice_compare(order_of(node), order_of(top));
    if (comparison == 0) {
        memcpy(node->children, top->children, sizeof node->children);
        node->priority = top->priority;
        node->marked |= top->marked;
        *tree = node;
        free_node(forest, top);
        return;
    }
    bool side = comparison > 0;
    top->marked |= node->marked;
    insert(forest, &top->children[side], node);
    struct entry_node *child = top->children[side];
    if (child->priority > top->priority) {
        top->children[side] = child->children[!side];
        child->children[!side] = top;
        child->marked = top->marked;
        *tree = child;
    }
}

void entry_tree_put(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                    struct slice entry, bool logged)
{
    struct entry_node *node = allocate_node(forest, sizeof *node + order.size + entry.size);
    forest->random = forest->random * 6364136223846793005U + 1442695040888963407U;
    *node = (struct entry_node){
        .priority = (uint32_t)(forest->random >> 32),
        .order_size = (uint32_t)order.size,
        .entry_size = (uint32_t)entry.size,
        .unlogged = !logged,
        .marked = !logged,
    };
    if (order.size)
        memcpy(node->bytes, order.data, order.size);
    if (entry.size)
        memcpy(node->bytes + order.size, entry.data, entry.size);
    insert(forest, tree, node);
}

bool entry_tree_seek(const struct entry_node *tree, enum seek seek, struct slice order,
                     struct slice *found_order, struct slice *entry)
{
    const struct entry_node *best = NULL;
    while (tree) {
        int comparison = slice_compare(order_of(tree), order);
        if (seek == SEEK_AT      ? comparison == 0
            : seek == SEEK_AFTER ? comparison > 0
                                 : comparison < 0)
            best = tree;
        tree = tree->children[comparison < 0 || (comparison == 0 && seek == SEEK_AFTER)];
    }
    if (!best)
        return false;
    *found_order = order_of(best);
    *entry = entry_of(best);
    return true;
}

bool entry_tree_drop_last(struct entry_forest *forest, struct entry_node **tree, struct slice order,
                          struct slice entry)
{
    if (!*tree)
        return false;
    while ((*tree)->children[1])
        tree = &(*tree)->children[1];
    struct entry_node *last = *tree;
    if (!slice_equal(order_of(last), order) || !slice_equal(entry_of(last), entry))
        return false;
    *tree = last->children[0];
    free_node(forest, last);
    return true;
}

void entry_tree_log(struct entry_node *tree, entry_visitor *visit, void *context)
{
    for (; tree && tree->marked; tree = tree->children[1]) {
        entry_tree_log(tree->children[0], visit, context);
        if (tree->unlogged)
            visit(context, order_of(tree), entry_of(tree));
        tree->unlogged = tree->marked = false;
    }
}

void entry_tree_walk(const struct entry_node *tree, entry_visitor *visit, void *context)
{
    for (; tree; tree = tree->children[1]) {
        entry_tree_walk(tree->children[0], visit, context);
        visit(context, order_of(tree), entry_of(tree));
    }
}

void entry_tree_free(struct entry_forest *forest, struct entry_node **tree)
{
    while (*tree) {
        struct entry_node *top = *tree;
        entry_tree_free(forest, &top->children[0]);
        *tree = top->children[1];
        free_node(forest, top);
    }
}
