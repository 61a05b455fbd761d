/* schema.h: the footer's schema as a tree of what rows show: structs, lists, maps and leaves.
 *
 * Each entry of a leaf column has two levels. Its definition level says how many of the optional
 * and repeated fields above it are there. Its repetition level says in which list, counted from the
 * outside, it starts a new item; 0 starts a row. */
#pragma once

#include "base/arena.h"
#include "schemas/parquet/footer.h"

enum node_kind {
    NODE_LEAF,
    NODE_STRUCT,
    NODE_LIST, /* Its child is the item. */
    NODE_MAP,  /* Its children are the key and the value. */
};

struct parquet_node {
    enum node_kind kind;
    struct slice name;
    bool has_id;
    int64_t id;          /* The field_id, which table formats give. */
    struct slice label;  /* As in `"id":`. */
    unsigned definition; /* From this level on it is not null; above it, a list or map has items. */
    unsigned repetition; /* Of a leaf, the highest. Of a list or a map, that of a further item. */
    size_t first_leaf, leaf_count;
    struct parquet_node *children;
    size_t child_count;
    struct parquet_leaf leaf;
    const char *unsupported; /* What keeps it, or anything in it, from being read; or NULL. */
};

/* The root is a struct of the columns. It lives in the arena, and borrows from the footer. */
bool parquet_schema_read(struct parquet_node *root, const struct parquet_footer *footer,
                         struct arena *arena, struct error *err);

/* Sets a group's `unsupported` from its children alone. */
void parquet_node_check_children(struct parquet_node *node);
