/* The compiler is as lenient as the writers are: it ignores what does not shape the data, such as
 * defaults and aliases, and takes any text as a name. JSON's nesting limit bounds its stack. */
#include "schemas/avro/avro_schema.h"

#include <stdlib.h>

#include "base/map.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"

/* Every name repeats its namespace, so a long one could fill the memory. */
#define NAME_BYTES_MAX 1024

struct avro_schema {
    const struct avro_node *root;
    struct arena arena;
};

struct compiler {
    struct arena *arena;
    struct map named;   /* From full names to nodes. */
    struct map defined; /* The names that the present text defines. It may repeat a reference's. */
    struct buffer scratch;
    struct error *err;
};

static const struct {
    const char *word;
    enum carrier carrier;
} kinds[] = {
    [AVRO_KIND_NULL] = {"null", CARRIER_STRUCT},
    [AVRO_KIND_BOOLEAN] = {"boolean", CARRIER_BOOLEAN},
    [AVRO_KIND_INT] = {"int", CARRIER_INT32},
    [AVRO_KIND_LONG] = {"long", CARRIER_INT64},
    [AVRO_KIND_FLOAT] = {"float", CARRIER_FLOAT32},
    [AVRO_KIND_DOUBLE] = {"double", CARRIER_FLOAT64},
    [AVRO_KIND_BYTES] = {"bytes", CARRIER_BYTES},
    [AVRO_KIND_STRING] = {"string", CARRIER_STRING},
    [AVRO_KIND_FIXED] = {"fixed", CARRIER_BYTES},
    [AVRO_KIND_ENUM] = {"enum", CARRIER_STRING},
    [AVRO_KIND_ARRAY] = {"array", CARRIER_ARRAY},
    [AVRO_KIND_MAP] = {"map", CARRIER_MAP},
    [AVRO_KIND_RECORD] = {"record", CARRIER_STRUCT},
};

static bool invalid(struct compiler *compiler, const char *cause, struct slice name)
{
    name.size = MIN(name.size, 200);
    error_set(compiler->err, ERROR_RECORD, "avro_schema_invalid",
              "the Avro schema is invalid: %s%s%.*s%s", cause, name.size ? " \"" : "",
              SLICE_ARGS(name), name.size ? "\"" : "");
    return error_hint(compiler->err, "Have the writer use a schema that follows the Avro "
                                     "specification, and register the schemas that it refers to.");
}

static bool find_kind(struct slice word, enum avro_kind last, enum avro_kind *kind)
{
    if (slice_equal(word, SLICE("error")))
        word = SLICE("record");
    for (*kind = 0; *kind <= last; (*kind)++)
        if (slice_equal(word, slice_of(kinds[*kind].word)))
            return true;
    return false;
}

static bool has_dot(struct slice name)
{
    return memchr(name.data, '.', name.size) != NULL;
}

/* The result lies in the scratch buffer, or in `name`. */
static struct slice full_name(struct compiler *compiler, struct slice name, struct slice space)
{
    if (has_dot(name) || !space.size)
        return slice_after(name, slice_starts_with(name, SLICE(".")));
    buffer_set(&compiler->scratch, space);
    buffer_append_byte(&compiler->scratch, '.');
    buffer_append(&compiler->scratch, name);
    return buffer_slice(&compiler->scratch);
}

static struct slice namespace_of(struct slice name)
{
    const char *dot = memrchr(name.data, '.', name.size);
    return (struct slice){name.data, dot ? (size_t)(dot - name.data) : 0};
}

/* False if the name was there already. */
static bool add_name(struct map *names, struct slice name)
{
    size_t before = names->count;
    map_place(names, name);
    return names->count > before;
}

static bool define(struct compiler *compiler, struct avro_node *node, const struct document *source,
                   struct slice space)
{
    struct slice name = document_text(document_member(source, "name"));
    struct slice own_space = document_text(document_member(source, "namespace"));
    /* polars gives its record an empty name. */
    if (!name.data)
        return invalid(compiler, "there is no name for a", slice_of(kinds[node->kind].word));
    name = full_name(compiler, name, own_space.data ? own_space : space);
    if (name.size > NAME_BYTES_MAX)
        return invalid(compiler, "the limit of 1024 bytes is passed by the name", name);
    node->name = arena_copy(compiler->arena, name);
    if (!add_name(&compiler->defined, node->name))
        return invalid(compiler, "there are two definitions of", node->name);
    map_place(&compiler->named, node->name)->value = node;
    return true;
}

static bool look_up(struct compiler *compiler, struct slice name, struct slice space,
                    const struct avro_node **node)
{
    *node = map_get(&compiler->named, full_name(compiler, name, space));
    if (!*node)
        *node = map_get(&compiler->named, name);
    return *node || invalid(compiler, "there is no definition of the type", name);
}

static void name_member(struct compiler *compiler, struct avro_member *member, struct slice name,
                        struct slice before, struct slice after)
{
    struct buffer *label = &compiler->scratch;
    buffer_set(label, before);
    json_write_string(label, name);
    member->name_escaped = memchr(label->data, '\\', label->size) != NULL;
    buffer_append(label, after);
    char *copy = arena_zeroed(compiler->arena, MAX(label->size, AVRO_LABEL_ROOM), 1);
    member->label = (struct slice){memcpy(copy, label->data, label->size), label->size};
    member->name = arena_copy(compiler->arena, name);
}

static struct avro_member *add_members(struct compiler *compiler, struct avro_node *node,
                                       const struct document *list)
{
    node->member_count = document_count(list);
    struct avro_member *members =
        arena_zeroed(compiler->arena, node->member_count, sizeof *members);
    node->members = members;
    return members;
}

static bool compile(struct compiler *compiler, const struct document *source, struct slice space,
                    const struct avro_node **compiled);

static bool compile_fields(struct compiler *compiler, struct avro_node *node,
                           const struct document *fields, struct map *names)
{
    struct avro_member *member = add_members(compiler, node, fields);
    struct typed_column *columns =
        arena_zeroed(compiler->arena, node->member_count, sizeof *columns);
    bool empty = true;
    size_t count = 0;
    for (const struct document *at = document_first(fields); at; at = document_next(at), member++) {
        struct slice name = document_text(document_member(at, "name"));
        if (!name.data)
            return invalid(compiler, "a field has no name in the record", node->name);
        if (!add_name(names, name))
            return invalid(compiler, "a record has two fields named", name);
        name_member(compiler, member, name, count ? SLICE(",") : SLICE("{"), SLICE(":"));
        const struct document *type = document_member(at, "type");
        if (!type)
            return invalid(compiler, "there is no type for the field", name);
        if (!compile(compiler, type, namespace_of(node->name), &member->node))
            return false;
        columns[count++] = (struct typed_column){member->name, member->node->logical.type};
        empty &= member->node->empty;
    }
    node->columns = row_types_of(columns, count);
    node->empty = empty;
    return true;
}

static bool compile_record(struct compiler *compiler, struct avro_node *node,
                           const struct document *fields)
{
    if (document_kind(fields) != JSON_ARRAY)
        return invalid(compiler, "there is no list of fields in the record", node->name);
    if (document_count(fields) > COLUMNS_MAX) {
        error_set(compiler->err, ERROR_RECORD, "too_many_columns",
                  "the Avro record \"%.*s\" passes the limit of %d columns", SLICE_ARGS(node->name),
                  COLUMNS_MAX);
        return error_hint(compiler->err, "Send fewer columns, or send some of them as one string.");
    }
    struct map names = {0};
    bool compiled = compile_fields(compiler, node, fields, &names);
    map_free(&names);
    return compiled;
}

static bool compile_enum(struct compiler *compiler, struct avro_node *node,
                         const struct document *symbols)
{
    if (document_kind(symbols) != JSON_ARRAY)
        return invalid(compiler, "there is no list of symbols in the enum", node->name);
    struct avro_member *member = add_members(compiler, node, symbols);
    for (const struct document *at = document_first(symbols); at; at = document_next(at)) {
        if (document_kind(at) != JSON_STRING)
            return invalid(compiler, "a symbol is no string in the enum", node->name);
        name_member(compiler, member++, document_text(at), NO_SLICE, NO_SLICE);
    }
    return true;
}

static bool compile_fixed(struct compiler *compiler, struct avro_node *node,
                          const struct document *size)
{
    int64_t number;
    if (!document_integer(size, &number) || number < 0 || number > INT32_MAX)
        return invalid(compiler, "there is no valid size for the fixed", node->name);
    node->size = (size_t)number;
    node->empty = number == 0;
    return true;
}

static bool compile_union(struct compiler *compiler, const struct document *branches,
                          struct slice space, const struct avro_node **compiled)
{
    struct avro_node *node = arena_zeroed(compiler->arena, 1, sizeof *node);
    node->kind = AVRO_KIND_UNION;
    *compiled = node;
    struct avro_member *member = add_members(compiler, node, branches);
    size_t typed = 0;
    for (const struct document *at = document_first(branches); at;
         at = document_next(at), member++) {
        if (!compile(compiler, at, space, &member->node))
            return false;
        if (member->node->kind == AVRO_KIND_UNION)
            return invalid(compiler, "a union holds a union", NO_SLICE);
        if (member->node->kind == AVRO_KIND_NULL)
            continue;
        struct type type = member->node->logical.type;
        bool agrees = typed++ == 0 || type_equal(type, node->logical.type);
        node->logical.type = agrees ? type : (struct type){0};
    }
    return true;
}

static bool compile_kind(struct compiler *compiler, struct avro_node *node,
                         const struct document *source, struct slice space)
{
    if (node->kind == AVRO_KIND_NULL) {
        node->empty = true;
        return true;
    }
    /* First, since a recursive field takes its column's type from the unfinished record. */
    if (!logical_of_avro(source, kinds[node->kind].carrier, &node->logical, compiler->err))
        return false;
    switch (node->kind) {
    case AVRO_KIND_FIXED:
        return define(compiler, node, source, space) &&
               compile_fixed(compiler, node, document_member(source, "size"));
    case AVRO_KIND_ENUM:
        return define(compiler, node, source, space) &&
               compile_enum(compiler, node, document_member(source, "symbols"));
    case AVRO_KIND_RECORD:
        return define(compiler, node, source, space) &&
               compile_record(compiler, node, document_member(source, "fields"));
    case AVRO_KIND_ARRAY:
        return compile(compiler, document_member(source, "items"), space, &node->item);
    case AVRO_KIND_MAP:
        return compile(compiler, document_member(source, "values"), space, &node->item);
    default:
        return true;
    }
}

static bool compile(struct compiler *compiler, const struct document *source, struct slice space,
                    const struct avro_node **compiled)
{
    if (document_kind(source) == JSON_ARRAY)
        return compile_union(compiler, source, space, compiled);
    bool bare = document_kind(source) != JSON_OBJECT;
    const struct document *type = bare ? source : document_member(source, "type");
    struct slice word = document_text(type);
    if (!word.data && !bare)
        return compile(compiler, type, space, compiled);
    if (!word.data || !word.size)
        return invalid(compiler, "a type is missing, or is no name, object or union", NO_SLICE);

    enum avro_kind kind;
    if (!find_kind(word, bare ? AVRO_KIND_STRING : AVRO_KIND_RECORD, &kind))
        return look_up(compiler, word, space, compiled);
    struct avro_node *node = arena_zeroed(compiler->arena, 1, sizeof *node);
    node->kind = kind;
    *compiled = node;
    return compile_kind(compiler, node, source, space);
}

static bool compile_text(struct compiler *compiler, struct slice text,
                         const struct avro_node **root)
{
    struct error *err = compiler->err;
    if (text.size > RECORD_BYTES_MAX) {
        error_set(err, ERROR_RECORD, "record_too_large",
                  "the Avro schema is above the limit of %zu MiB", RECORD_BYTES_MAX / MIB);
        return error_hint(err, "Leave documentation or columns out of it.");
    }
    struct document *document = document_parse(text, err);
    if (!document && error_is(err, "nesting_too_deep"))
        return error_locate(err, "the Avro schema");
    if (!document) {
        struct error cause = *err;
        return invalid(compiler, cause.message, NO_SLICE);
    }
    bool compiled = compile(compiler, document, NO_SLICE, root);
    document_free(document);
    map_free(&compiler->defined);
    return compiled;
}

struct avro_schema *avro_schema_compile(struct slice text, const struct slice *references,
                                        size_t reference_count, struct error *err)
{
    struct avro_schema *schema = memory_zeroed(1, sizeof *schema);
    struct compiler compiler = {.arena = &schema->arena, .err = err};
    bool compiled = true;
    for (size_t i = 0; compiled && i <= reference_count; i++)
        compiled =
            compile_text(&compiler, i < reference_count ? references[i] : text, &schema->root);
    map_free(&compiler.named);
    buffer_free(&compiler.scratch);
    if (compiled)
        return schema;
    avro_schema_free(schema);
    return NULL;
}

void avro_schema_free(struct avro_schema *schema)
{
    if (!schema)
        return;
    arena_free(&schema->arena);
    free(schema);
}

const struct avro_node *avro_schema_root(const struct avro_schema *schema)
{
    return schema->root;
}
