#include "connectors/delta/projection.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "connectors/delta/variant.h"
#include "schemas/json/json_number.h"
#include "schemas/json/json_write.h"
#include "schemas/types/decimal.h"
#include "schemas/types/logical.h"

struct projected_field {
    struct slice label;
    size_t place; /* Among the stored fields. If it is none of them, their count. */
    struct projection *projection;
};

struct projection {
    enum delta_shape shape;
    struct type from, to;           /* Of a primitive. */
    struct projected_field *fields; /* One for each of the column's children. */
    struct slice *members; /* Room for a stored struct's values, and an empty one after them. */
    size_t count;
};

/* Delta's names ignore case, and the files of a converted table may spell them otherwise. */
struct parquet_node *projection_find(const struct parquet_node *parent,
                                     const struct delta_column *column)
{
    assert(parent->children || parent->child_count == 0);
    struct parquet_node *found = NULL;
    struct slice name = slice_of(column->physical);
    for (size_t i = 0; i < parent->child_count; i++) {
        struct parquet_node *child = &parent->children[i];
        if (column->by_id ? child->has_id && child->id == column->id
                          : slice_equal(child->name, name))
            return child;
        if (!column->by_id && text_equal_folded(child->name, name))
            found = child;
    }
    return found;
}

static bool is_moment(enum type_kind kind)
{
    return kind == TYPE_TIMESTAMP || kind == TYPE_INSTANT;
}

/* Files do not always say that bytes are text, or whether a timestamp has a zone. */
static void take_as(struct parquet_leaf *leaf, enum type_kind kind)
{
    if (leaf->type.kind == TYPE_BYTES && kind == TYPE_STRING)
        leaf->form = LEAF_STRING;
    else if (!is_moment(leaf->type.kind) || !is_moment(kind))
        return;
    leaf->type.kind = kind;
}

static bool has_shape(const struct parquet_node *stored, enum delta_shape shape)
{
    static const enum node_kind kinds[] = {[SHAPE_PRIMITIVE] = NODE_LEAF,
                                           [SHAPE_STRUCT] = NODE_STRUCT,
                                           [SHAPE_ARRAY] = NODE_LIST,
                                           [SHAPE_MAP] = NODE_MAP,
                                           [SHAPE_VARIANT] = NODE_STRUCT};
    return stored->kind == kinds[shape];
}

static struct slice label_of(struct arena *arena, struct slice name)
{
    struct buffer text = {0};
    json_write_string(&text, name);
    buffer_append_byte(&text, ':');
    struct slice label = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return label;
}

/* Returns whether the stored value has to be written anew. */
static bool plan_children(struct arena *arena, struct projection *plan,
                          const struct delta_column *column, struct parquet_node *stored)
{
    bool changes = column->child_count != stored->child_count;
    plan->count = column->child_count;
    plan->fields = arena_zeroed(arena, plan->count, sizeof *plan->fields);
    plan->members = arena_zeroed(arena, stored->child_count + 1, sizeof *plan->members);
    for (size_t i = 0; i < plan->count; i++) {
        const struct delta_column *child = &column->children[i];
        struct parquet_node *node =
            plan->shape == SHAPE_STRUCT ? projection_find(stored, child) : &stored->children[i];
        struct projected_field *field = &plan->fields[i];
        field->label = label_of(arena, child->name);
        field->place = node ? (size_t)(node - stored->children) : stored->child_count;
        if (node) {
            node->label = field->label;
            field->projection = projection_plan(arena, child, node);
        }
        changes |= field->place != i || field->projection;
    }
    parquet_node_check_children(stored);
    return changes;
}

struct projection *projection_plan(struct arena *arena, const struct delta_column *column,
                                   struct parquet_node *stored)
{
    if (!has_shape(stored, column->shape)) {
        stored->unsupported = "a nesting other than that of the Delta table's schema";
        return NULL;
    }
    struct projection *plan = arena_alloc(arena, sizeof *plan);
    *plan = (struct projection){column->shape, stored->leaf.type, .to = column->type};
    if (column->shape == SHAPE_PRIMITIVE) {
        take_as(&stored->leaf, column->type.kind);
        return delta_widening_of(plan->from, plan->to) == WIDENING_REWRITES ? plan : NULL;
    }
    if (column->shape != SHAPE_VARIANT)
        return plan_children(arena, plan, column, stored) ? plan : NULL;
    parquet_node_check_children(stored);
    if (projection_find(stored, &(struct delta_column){.physical = "typed_value"}))
        stored->unsupported = "a shredded variant";
    return plan;
}

struct type projection_type(const struct delta_column *column, const struct parquet_node *stored)
{
    return stored->kind == NODE_LEAF && !delta_widening_of(stored->leaf.type, column->type)
               ? stored->leaf.type
               : column->type;
}

/* A map's key comes without its quotes. */
static void write_widened(struct buffer *out, const struct projection *plan, struct slice cell)
{
    struct slice text = cell.data[0] == '"' ? json_inside(cell) : cell;
    if (plan->to.kind == TYPE_DECIMAL) {
        decimal_write(out, decimal_read(text), plan->to.scale);
    } else if (plan->to.kind == TYPE_TIMESTAMP) {
        bool finite = isdigit((unsigned char)text.data[text.size - 1]);
        buffer_format(out, "\"%.*s%s\"", SLICE_ARGS(text), finite ? "T00:00:00.000000" : "");
    } else {
        char number[JSON_NUMBER_ROOM] = {0};
        memcpy(number, text.data, MIN(text.size, sizeof number - 1));
        json_write_double(out, plan->from.kind == TYPE_FLOAT ? strtof(number, NULL)
                                                             : strtod(number, NULL));
    }
}

static bool write_variant(struct buffer *out, struct slice cell)
{
    struct buffer metadata = {0}, value = {0};
    struct slice packed[] = {action_member(cell, "metadata"), action_member(cell, "value")};
    bool written = packed[0].size && logical_read_bytes(&metadata, packed[0]) && packed[1].size &&
                   logical_read_bytes(&value, packed[1]) &&
                   variant_write(out, buffer_slice(&metadata), buffer_slice(&value));
    buffer_free(&metadata);
    buffer_free(&value);
    return written;
}

static bool write_struct(struct buffer *out, const struct projection *plan, struct slice cell)
{
    struct json_items items = json_items_of(cell);
    size_t count = 0;
    for (struct slice name, value; json_items_next(&items, &name, &value);)
        plan->members[count++] = value;
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < plan->count; i++) {
        const struct projected_field *field = &plan->fields[i];
        if (i)
            buffer_append_byte(out, ',');
        buffer_append(out, field->label);
        if (!projection_write(out, field->projection, plan->members[field->place]))
            return false;
    }
    buffer_append_byte(out, '}');
    return true;
}

/* A key that is no string is its JSON text, in a string. */
static bool write_key(struct buffer *out, const struct projection *plan, struct slice name)
{
    struct buffer bare = {0}, key = {0};
    bool written = !plan || projection_write(&key, plan, json_unescaped(&bare, name));
    if (!plan)
        buffer_append(out, (struct slice){name.data - 1, name.size + 2});
    else if (written && key.data[0] == '"')
        buffer_append(out, buffer_slice(&key));
    else
        json_write_string(out, buffer_slice(&key));
    buffer_append_byte(out, ':');
    buffer_free(&bare);
    buffer_free(&key);
    return written;
}

static bool write_items(struct buffer *out, const struct projection *plan, struct slice cell)
{
    bool map = plan->shape == SHAPE_MAP;
    buffer_append_byte(out, map ? '{' : '[');
    size_t start = out->size;
    struct json_items items = json_items_of(cell);
    for (struct slice name, value; json_items_next(&items, &name, &value);) {
        if (out->size > start)
            buffer_append_byte(out, ',');
        if ((map && !write_key(out, plan->fields[0].projection, name)) ||
            !projection_write(out, plan->fields[map].projection, value))
            return false;
    }
    buffer_append_byte(out, map ? '}' : ']');
    return true;
}

bool projection_write(struct buffer *out, const struct projection *projection, struct slice cell)
{
    if (!projection || !cell.size || slice_equal(cell, SLICE("null"))) {
        buffer_append(out, cell.size ? cell : SLICE("null"));
        return true;
    }
    switch (projection->shape) {
    case SHAPE_PRIMITIVE:
        write_widened(out, projection, cell);
        return true;
    case SHAPE_VARIANT:
        return write_variant(out, cell);
    case SHAPE_STRUCT:
        return write_struct(out, projection, cell);
    default:
        return write_items(out, projection, cell);
    }
}
