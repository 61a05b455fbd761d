/* A node's first leaf tells whether it is null, empty or goes on. The others must agree. */
#include "schemas/parquet/assemble.h"

#include "schemas/json/json_write.h"
#include "schemas/parquet/refuse.h"
#include "schemas/record/limits.h"

/* What the levels of a node's first entries must be, given what has been written round it. */
struct expected_levels {
    uint32_t definition; /* At least. */
    uint32_t repetition;
};

static bool write_node(struct assembly *assembly, const struct parquet_node *node,
                       struct expected_levels expected, struct error *err);

/* Where a node is null or empty, each of its leaves has one entry. */
static bool pass_node(struct assembly *assembly, const struct parquet_node *node,
                      const struct parquet_column *first, struct slice text, struct error *err)
{
    for (size_t i = 0; i < node->leaf_count; i++) {
        struct parquet_column *column = &assembly->columns[node->first_leaf + i];
        if (!parquet_column_peek(column, err))
            return false;
        if (column->definition != first->definition || column->repetition != first->repetition)
            return parquet_column_refuse_levels(err);
        column->peeked = false;
    }
    buffer_append(&assembly->text, text);
    return true;
}

static bool write_leaf(struct assembly *assembly, struct parquet_column *column, struct error *err)
{
    struct slice value;
    column->peeked = false;
    if (!parquet_values_take(&column->values, &value))
        return parquet_damaged(err, "a page's values do not decode");
    assembly->too_large |= assembly->text.size + value.size > RECORD_BYTES_MAX;
    if (assembly->too_large)
        return true;
    enum leaf_fault fault = parquet_leaf_write(&assembly->text, &column->node->leaf, value);
    if (fault == LEAF_NOT_DECIMAL)
        return parquet_damaged(err, "a decimal has no digits, or too many");
    if (fault)
        assembly->fault = fault;
    return true;
}

static bool write_struct(struct assembly *assembly, const struct parquet_node *node,
                         struct expected_levels expected, struct error *err)
{
    expected.definition = node->definition;
    assembly->value_count++;
    for (size_t i = 0; i < node->child_count; i++) {
        buffer_append_byte(&assembly->text, i ? ',' : '{');
        if (!assembly->too_large)
            buffer_append(&assembly->text, node->children[i].label);
        if (!write_node(assembly, &node->children[i], expected, err))
            return false;
    }
    buffer_append_byte(&assembly->text, '}');
    return true;
}

/* A key that is no string is its JSON text. */
static bool write_key(struct assembly *assembly, const struct parquet_node *key,
                      struct expected_levels expected, struct error *err)
{
    struct buffer *text = &assembly->text;
    size_t start = text->size;
    if (!write_node(assembly, key, expected, err))
        return false;
    assembly->too_large |= text->size > RECORD_BYTES_MAX;
    if (!assembly->too_large && text->data[start] != '"') {
        struct buffer bare = {0};
        buffer_append(&bare, slice_after(buffer_slice(text), start));
        text->size = start;
        json_write_string(text, buffer_slice(&bare));
        buffer_free(&bare);
    }
    buffer_append_byte(text, ':');
    return true;
}

static bool write_items(struct assembly *assembly, const struct parquet_node *node,
                        struct expected_levels expected, struct error *err)
{
    struct parquet_column *first = &assembly->columns[node->first_leaf];
    struct buffer *text = &assembly->text;
    bool map = node->kind == NODE_MAP;
    buffer_append_byte(text, map ? '{' : '[');
    size_t start = text->size;
    expected.definition = node->definition + 1;
    for (;; expected.repetition = node->repetition) {
        assembly->value_count += node->leaf_count;
        if (assembly->value_count > PARQUET_ROW_VALUES_MAX)
            return parquet_too_large(err, "a row", PARQUET_ROW_VALUES_MAX, "nested values");
        if ((map && !write_key(assembly, node->children, expected, err)) ||
            !write_node(assembly, &node->children[map], expected, err))
            return false;
        assembly->too_large |= text->size > RECORD_BYTES_MAX;
        if (assembly->too_large)
            text->size = start;
        if (!parquet_column_has_more(first))
            break;
        if (!parquet_column_peek(first, err))
            return false;
        if (first->repetition != node->repetition)
            break;
        buffer_append_byte(text, ',');
    }
    buffer_append_byte(text, map ? '}' : ']');
    return true;
}

static bool write_node(struct assembly *assembly, const struct parquet_node *node,
                       struct expected_levels expected, struct error *err)
{
    struct parquet_column *first = &assembly->columns[node->first_leaf];
    if (!parquet_column_peek(first, err))
        return false;
    if (first->definition < expected.definition || first->repetition != expected.repetition)
        return parquet_column_refuse_levels(err);
    if (first->definition < node->definition)
        return pass_node(assembly, node, first, SLICE("null"), err);
    if (node->kind == NODE_LEAF)
        return write_leaf(assembly, first, err);
    if (node->kind == NODE_STRUCT)
        return write_struct(assembly, node, expected, err);
    if (first->definition == node->definition)
        return pass_node(assembly, node, first, node->kind == NODE_MAP ? SLICE("{}") : SLICE("[]"),
                         err);
    return write_items(assembly, node, expected, err);
}

bool parquet_assemble(struct assembly *assembly, const struct parquet_node *column,
                      struct error *err)
{
    /* Most cells are a plain column's value, which has no nesting to check. */
    struct parquet_column *first = &assembly->columns[column->first_leaf];
    if (!parquet_column_peek(first, err))
        return false;
    if (column->kind == NODE_LEAF && first->definition == column->definition && !first->repetition)
        return write_leaf(assembly, first, err);
    return write_node(assembly, column, (struct expected_levels){0}, err);
}
