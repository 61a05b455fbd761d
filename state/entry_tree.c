#include "state/entry_tree.h"

#include "state/prefetch.h"

/* Of each tree. More would push the first out of the processor's cache again. */
#define PREFETCHED_NODES_MAX 256

struct entry_node {
    /* Lower, then higher. In a chain: the node before it, or the treap; then the node after it,
     * which means nothing in the last. */
    struct entry_node *children[2];
    uint32_t priority;
    uint32_t order_size, entry_size;
    bool chained;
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

/* Rounds `*size` up to that of its class, and returns the list of the class's unused nodes. */
static struct entry_node **unused_of(struct entry_forest *forest, size_t *size)
{
    size_t step_bits = (size_t)(59 - __builtin_clzll((*size - 1) | 256));
    size_t steps = (*size - 1) >> step_bits;
    *size = (steps + 1) << step_bits;
    return &forest->unused[(step_bits - 4) * 16 + steps];
}

static struct entry_node *allocate_node(struct entry_forest *forest, size_t size)
{
    struct entry_node **unused = unused_of(forest, &size), *node = *unused;
    if (node) {
        *unused = node->children[0];
        return node;
    }
    size_t held_bytes = forest->arena.held_bytes;
    node = arena_alloc(&forest->arena, size);
    *forest->total_bytes += forest->arena.held_bytes - held_bytes;
    return node;
}

static size_t size_of(const struct entry_node *node)
{
    return sizeof *node + node->order_size + node->entry_size;
}

static void free_node(struct entry_forest *forest, struct entry_node *node)
{
    size_t size = size_of(node);
    struct entry_node **unused = unused_of(forest, &size);
    node->children[0] = *unused;
    *unused = node;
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

/* Moves the chain into the treap. */
static void settle(struct entry_forest *forest, struct entry_node **tree)
{
    struct entry_node *chain = *tree;
    while (*tree && (*tree)->chained)
        *tree = (*tree)->children[0];
    for (const struct entry_node *end = *tree; chain != end;) {
        struct entry_node *node = chain;
        chain = node->children[0];
        node->children[0] = node->children[1] = NULL;
        node->chained = false;
        insert(forest, tree, node);
    }
}

static bool comes_last(const struct entry_node *tree, struct slice order)
{
    while (tree && !tree->chained && tree->children[1])
        tree = tree->children[1];
    return !tree || slice_compare(order, order_of(tree)) > 0;
}

static void chain_on(struct entry_node **tree, struct entry_node *node)
{
    struct entry_node *top = *tree;
    node->chained = true;
    node->children[0] = top;
    node->marked |= top && top->marked;
    if (top && top->chained)
        top->children[1] = node;
    *tree = node;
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
    if (comes_last(*tree, order)) {
        chain_on(tree, node);
    } else {
        settle(forest, tree);
        insert(forest, tree, node);
    }
}

bool entry_tree_seek(struct entry_forest *forest, struct entry_node **tree, enum seek seek,
                     struct slice order, struct slice *found_order, struct slice *entry)
{
    settle(forest, tree);
    const struct entry_node *best = NULL;
    for (const struct entry_node *node = *tree; node;) {
        int comparison = slice_compare(order_of(node), order);
        if (seek == SEEK_AT      ? comparison == 0
            : seek == SEEK_AFTER ? comparison > 0
                                 : comparison < 0)
            best = node;
        node = node->children[comparison < 0 || (comparison == 0 && seek == SEEK_AFTER)];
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
    struct entry_node *last = *tree;
    if (!last || !last->chained || !last->unlogged || !slice_equal(order_of(last), order) ||
        !slice_equal(entry_of(last), entry))
        return false;
    *tree = last->children[0];
    free_node(forest, last);
    return true;
}

struct tour {
    bool logging; /* It then keeps to the marked nodes. */
    entry_visitor *visit;
    void *context;
};

static bool is_on_tour(const struct tour *tour, const struct entry_node *node)
{
    return node && (node->marked || !tour->logging);
}

static void visit_node(const struct tour *tour, struct entry_node *node)
{
    if (node->unlogged || !tour->logging)
        tour->visit(tour->context, order_of(node), entry_of(node));
    if (tour->logging)
        node->unlogged = node->marked = false;
}

static void tour_treap(const struct tour *tour, struct entry_node *tree)
{
    for (; is_on_tour(tour, tree); tree = tree->children[1]) {
        tour_treap(tour, tree->children[0]);
        visit_node(tour, tree);
    }
}

static void tour_tree(const struct tour *tour, struct entry_node *tree)
{
    struct entry_node *first = NULL, *below = tree;
    for (; is_on_tour(tour, below) && below->chained; below = below->children[0])
        first = below;
    tour_treap(tour, below);
    for (struct entry_node *node = first; node; node = node == tree ? NULL : node->children[1])
        visit_node(tour, node);
}

void entry_tree_log(struct entry_node *tree, entry_visitor *visit, void *context)
{
    tour_tree(&(struct tour){true, visit, context}, tree);
}

void entry_tree_walk(struct entry_node *tree, entry_visitor *visit, void *context)
{
    tour_tree(&(struct tour){false, visit, context}, tree);
}

void entry_trees_prefetch(const struct entry_node **trees, size_t count)
{
    for (size_t round = 0; count && round < PREFETCHED_NODES_MAX; round++) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            const struct entry_node *node = trees[i];
            if (!node || !node->chained)
                continue;
            prefetch_bytes((const char *)node, size_of(node));
            trees[kept++] = node->children[0];
            __builtin_prefetch(node->children[0]);
        }
        count = kept;
    }
}

void entry_forest_clear(struct entry_forest *forest)
{
    *forest->total_bytes -= forest->arena.held_bytes;
    arena_free(&forest->arena);
    memset(forest->unused, 0, sizeof forest->unused);
}
