#include "schemas/parquet/schema.h"

#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/parquet/refuse.h"
#include "schemas/record/limits.h"

/* The elements come in order, each group before what is in it. */
struct builder {
    const struct parquet_element *next, *end;
    size_t unclaimed; /* The elements that no group has yet counted as its children. */
    size_t leaf_count;
    struct arena *arena;
    struct error *err;
};

struct levels {
    unsigned definition, repetition, depth;
};

static bool build_field(struct builder *builder, struct parquet_node *node, struct levels levels);

static bool refuse_tree(struct builder *builder)
{
    return parquet_damaged(builder->err, "its schema is not a tree");
}

static bool claim(struct builder *builder, size_t count)
{
    if (count > builder->unclaimed)
        return refuse_tree(builder);
    builder->unclaimed -= count;
    return true;
}

static void begin(struct builder *builder, struct parquet_node *node, enum node_kind kind,
                  struct levels levels, size_t child_count)
{
    node->kind = kind;
    node->definition = levels.definition;
    node->repetition = levels.repetition + (kind == NODE_LIST || kind == NODE_MAP);
    node->first_leaf = builder->leaf_count;
    node->child_count = child_count;
    node->children = arena_zeroed(builder->arena, child_count, sizeof *node->children);
}

void parquet_node_check_children(struct parquet_node *node)
{
    node->unsupported = node->leaf_count ? NULL : "a struct without fields";
    for (size_t i = 0; i < node->child_count && !node->unsupported; i++)
        node->unsupported = node->children[i].unsupported;
}

static bool end(struct builder *builder, struct parquet_node *node)
{
    node->leaf_count = builder->leaf_count - node->first_leaf;
    if (!node->unsupported)
        parquet_node_check_children(node);
    return true;
}

static struct levels within_list(struct levels levels)
{
    return (struct levels){levels.definition + 1, levels.repetition + 1, levels.depth + 1};
}

static bool build_children(struct builder *builder, struct parquet_node *node, enum node_kind kind,
                           size_t count, struct levels levels)
{
    if (!claim(builder, count))
        return false;
    begin(builder, node, kind, levels, count);
    if (kind == NODE_STRUCT)
        levels.depth++;
    else
        levels = within_list(levels);
    for (size_t i = 0; i < count; i++)
        if (!build_field(builder, &node->children[i], levels))
            return false;
    return end(builder, node);
}

/* Older writers have no group between a list's repeated field and its item. */
static bool wraps_item(const struct parquet_element *list, const struct parquet_element *end)
{
    const struct parquet_element *repeated = list + 1;
    bool tuple = slice_starts_with(repeated->name, list->name) &&
                 slice_equal(slice_after(repeated->name, list->name.size), SLICE("_tuple"));
    return repeated->child_count == 1 && repeated + 1 < end &&
           repeated[1].repetition != REPETITION_REPEATED && !tuple &&
           !slice_equal(repeated->name, SLICE("array"));
}

static bool build_value(struct builder *builder, struct parquet_node *node, struct levels levels);

/* A list whose item is the next element itself. */
static bool build_repeated(struct builder *builder, struct parquet_node *node, struct levels levels)
{
    begin(builder, node, NODE_LIST, levels, 1);
    return build_value(builder, node->children, within_list(levels)) && end(builder, node);
}

/* Takes the next element, whose repetition is already in the levels. */
static bool build_value(struct builder *builder, struct parquet_node *node, struct levels levels)
{
    if (levels.depth >= NESTING_MAX)
        return parquet_too_large(builder->err, "its nesting", NESTING_MAX, "levels");
    const struct parquet_element *element = builder->next++;
    if (element->is_leaf) {
        begin(builder, node, NODE_LEAF, levels, 0);
        builder->leaf_count++;
        if (!parquet_element_leaf(element, &node->leaf))
            node->unsupported = arena_format(builder->arena, "logical type %d on physical type %d",
                                             element->annotated.kind, element->physical);
        return end(builder, node);
    }
    enum parquet_annotation kind = element->annotated.kind;
    if (kind == ANNOTATION_VARIANT)
        node->unsupported = "the type VARIANT";
    const struct parquet_element *inner = builder->next;
    if ((kind != ANNOTATION_LIST && kind != ANNOTATION_MAP) || element->child_count != 1 ||
        inner == builder->end || inner->repetition != REPETITION_REPEATED)
        return build_children(builder, node, NODE_STRUCT, element->child_count, levels);

    if (!claim(builder, 1))
        return false;
    bool map = kind == ANNOTATION_MAP && inner->child_count == 2;
    if (!map && !wraps_item(element, builder->end))
        return build_repeated(builder, node, levels);
    builder->next++;
    return build_children(builder, node, map ? NODE_MAP : NODE_LIST, inner->child_count, levels);
}

static bool build_field(struct builder *builder, struct parquet_node *node, struct levels levels)
{
    const struct parquet_element *element = builder->next;
    if (!json_is_utf8(element->name))
        return parquet_damaged(builder->err, "a column's name is not UTF-8");
    struct buffer label = {0};
    json_write_string(&label, element->name);
    buffer_append_byte(&label, ':');
    node->name = element->name;
    node->has_id = element->has_id;
    node->id = element->id;
    node->label = arena_copy(builder->arena, buffer_slice(&label));
    buffer_free(&label);
    if (element->repetition == REPETITION_REPEATED)
        return build_repeated(builder, node, levels);
    levels.definition += element->repetition == REPETITION_OPTIONAL;
    return build_value(builder, node, levels);
}

bool parquet_schema_read(struct parquet_node *root, const struct parquet_footer *footer,
                         struct arena *arena, struct error *err)
{
    struct footer_list list = footer->elements;
    if (list.count > PARQUET_FIELDS_MAX)
        return parquet_too_large(err, "its schema", PARQUET_FIELDS_MAX, "fields");
    struct parquet_element *elements = arena_zeroed(arena, list.count, sizeof *elements);
    for (size_t i = 0; i < list.count; i++)
        elements[i] = parquet_element_read(&list.in);
    if (list.in.failed)
        return parquet_damaged(err, "its schema does not decode");
    if (elements->child_count > COLUMNS_MAX)
        return parquet_too_large(err, "its schema", COLUMNS_MAX, "columns");

    struct builder builder = {elements + 1, elements + list.count, list.count - 1, 0, arena, err};
    *root = (struct parquet_node){0};
    return build_children(&builder, root, NODE_STRUCT, elements->child_count, (struct levels){0}) &&
           (!builder.unclaimed || refuse_tree(&builder));
}
