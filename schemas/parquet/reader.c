/*   footer ──▶ schema ─────────────────────────┐
 *     └──────▶ page ──▶ column ──▶ values ──▶ assemble ──▶ leaf ──▶ a row of JSON */
#include "schemas/parquet/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "schemas/parquet/assemble.h"
#include "schemas/parquet/refuse.h"
#include "schemas/record/limits.h"

#define NAME_ARGS(node) (int)MIN((node)->name.size, 200), (node)->name.data

struct parquet_reader {
    struct arena arena;
    const char *path; /* If it has opened the file itself. */
    struct page_source source;
    struct parquet_footer footer;
    struct parquet_node root; /* Its children are the picked columns. */
    struct parquet_chunk *chunks;
    struct typed_column *columns;
    struct row_types types;

    struct assembly assembly;
    size_t *starts; /* Of the cells, while the text may still move. */
    struct slice *cells;
    bool checked;
    int64_t row_number, left_in_group;
    struct error *failure;
};

static bool locate(const struct parquet_reader *reader, struct error *err)
{
    return reader->path && error_locate(err, "cannot read \"%s\"", reader->path);
}

static bool locate_column(const struct parquet_node *column, struct error *err)
{
    return error_locate(err, "column \"%.*s\"", NAME_ARGS(column));
}

static void list_types(struct parquet_reader *reader)
{
    for (size_t i = 0; i < reader->root.child_count; i++) {
        const struct parquet_node *node = &reader->root.children[i];
        reader->columns[i] = (struct typed_column){
            node->name,
            node->kind == NODE_LEAF ? node->leaf.type : (struct type){TYPE_NESTED, 0, 0}};
    }
    reader->types = row_types_of(reader->columns, reader->root.child_count);
}

struct parquet_reader *parquet_reader_new(int file, struct error *err)
{
    struct parquet_reader *reader = memory_zeroed(1, sizeof *reader);
    struct arena *arena = &reader->arena;
    if (!parquet_footer_read(&reader->footer, file, err) ||
        !parquet_schema_read(&reader->root, &reader->footer, arena, err)) {
        parquet_reader_free(reader);
        return NULL;
    }
    size_t count = reader->root.child_count, leaf_count = reader->root.leaf_count;
    reader->source = (struct page_source){.file = file, .sealed = reader->footer.sealed};
    reader->chunks = arena_zeroed(arena, leaf_count, sizeof *reader->chunks);
    reader->assembly.columns = arena_zeroed(arena, leaf_count, sizeof *reader->assembly.columns);
    reader->columns = arena_zeroed(arena, count, sizeof *reader->columns);
    reader->starts = arena_zeroed(arena, count, sizeof *reader->starts);
    reader->cells = arena_zeroed(arena, count, sizeof *reader->cells);
    list_types(reader);
    return reader;
}

struct parquet_reader *parquet_reader_open(const char *path, struct error *err)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct parquet_reader *reader = NULL;
    if (file < 0)
        parquet_unreadable(err, errno);
    else
        reader = parquet_reader_new(file, err);
    if (reader) {
        reader->path = arena_text(&reader->arena, slice_of(path));
        return reader;
    }
    if (file >= 0)
        close(file);
    error_locate(err, "cannot read \"%s\"", path);
    return NULL;
}

static void close_columns(struct parquet_reader *reader)
{
    for (size_t i = 0; reader->assembly.columns && i < reader->root.leaf_count; i++)
        parquet_column_close(&reader->assembly.columns[i]);
}

void parquet_reader_free(struct parquet_reader *reader)
{
    if (!reader)
        return;
    if (reader->path)
        close(reader->source.file);
    close_columns(reader);
    buffer_free(&reader->assembly.text);
    buffer_free(&reader->source.packed);
    buffer_free(&reader->footer.bytes);
    arena_free(&reader->arena);
    free(reader->failure);
    free(reader);
}

int64_t parquet_reader_row_count(const struct parquet_reader *reader)
{
    return reader->footer.row_count;
}

struct slice parquet_reader_note(const struct parquet_reader *reader, struct slice key)
{
    return parquet_footer_note(&reader->footer, key);
}

const struct row_types *parquet_reader_types(const struct parquet_reader *reader)
{
    return &reader->types;
}

void parquet_reader_pick(struct parquet_reader *reader, const struct slice *names, size_t count)
{
    struct parquet_node *root = &reader->root;
    size_t kept = 0;
    for (size_t i = 0; i < root->child_count; i++) {
        size_t at = 0;
        while (at < count && !slice_equal(names[at], root->children[i].name))
            at++;
        if (at < count)
            root->children[kept++] = root->children[i];
    }
    root->child_count = kept;
    list_types(reader);
}

struct parquet_node *parquet_reader_root(struct parquet_reader *reader)
{
    return &reader->root;
}

static bool check_columns(const struct parquet_node *root, struct error *err)
{
    struct map names = {0};
    bool sound = true;
    for (size_t i = 0; sound && i < root->child_count; i++) {
        struct parquet_node *column = &root->children[i];
        struct map_item *item = map_place(&names, column->name);
        const char *unsupported = item->value ? "a name that comes twice" : column->unsupported;
        item->value = column;
        if (unsupported) {
            parquet_unsupported(err, "%s", unsupported);
            sound = locate_column(column, err);
        }
    }
    map_free(&names);
    return sound;
}

static bool open_leaves(struct parquet_reader *reader, const struct parquet_node *node,
                        struct error *err)
{
    if (node->kind == NODE_LEAF) {
        struct parquet_column *column = &reader->assembly.columns[node->first_leaf];
        *column = (struct parquet_column){.node = node, .source = &reader->source};
        return parquet_column_open(column, &reader->chunks[node->first_leaf], reader->left_in_group,
                                   err);
    }
    for (size_t i = 0; i < node->child_count; i++)
        if (!open_leaves(reader, &node->children[i], err))
            return false;
    return true;
}

/* Leaves `left_in_group` at 0 if the file has ended. */
static bool turn_group(struct parquet_reader *reader, struct error *err)
{
    const struct parquet_node *root = &reader->root;
    if (!reader->checked && !check_columns(root, err))
        return false;
    reader->checked = true;
    for (size_t i = 0; i < root->leaf_count; i++)
        if (parquet_column_has_more(&reader->assembly.columns[i]))
            return parquet_column_refuse_levels(err);
    close_columns(reader);
    while (!reader->left_in_group && reader->footer.groups.count)
        if (!parquet_footer_take_group(&reader->footer, reader->chunks, root->leaf_count,
                                       &reader->left_in_group, err))
            return false;
    for (size_t i = 0; reader->left_in_group && i < root->child_count; i++)
        if (!open_leaves(reader, &root->children[i], err))
            return locate_column(&root->children[i], err);
    return true;
}

static void refuse_cell(const struct assembly *assembly, const struct parquet_node *column,
                        struct error *err)
{
    if (assembly->too_large) {
        error_set(err, ERROR_RECORD, "record_too_large",
                  "column \"%.*s\" takes the row above the limit of %zu MiB", NAME_ARGS(column),
                  RECORD_BYTES_MAX / MIB);
        error_hint(err, "Leave its large columns out at the source.");
        return;
    }
    bool text = assembly->fault == LEAF_NOT_UTF8;
    error_set(err, ERROR_RECORD, text ? "not_utf8" : "json_malformed", "column \"%.*s\" is not %s",
              NAME_ARGS(column), text ? "UTF-8" : "JSON");
    error_hint(err, "Correct the value, or write the column as binary.");
}

static enum parquet_step read_row(struct parquet_reader *reader, struct parquet_row *row,
                                  struct error *err)
{
    const struct parquet_node *root = &reader->root;
    struct assembly *assembly = &reader->assembly;
    struct buffer *text = &assembly->text;
    enum parquet_step step = PARQUET_ROW;
    assembly->value_count = text->size = 0;
    buffer_append_byte(text, '{');
    for (size_t i = 0; i < root->child_count; i++) {
        const struct parquet_node *column = &root->children[i];
        char *at = buffer_reserve(text, 1 + column->label.size);
        *at = ',';
        text->size = (size_t)(slice_put(at + (i > 0), column->label) - text->data);
        size_t start = reader->starts[i] = text->size;
        assembly->fault = LEAF_SOUND;
        assembly->too_large = false;
        if (!parquet_assemble(assembly, column, err)) {
            locate_column(column, err);
            return PARQUET_FAILED;
        }
        assembly->too_large |= text->size >= RECORD_BYTES_MAX;
        if (assembly->too_large) {
            text->size = start;
            buffer_append(text, SLICE("null"));
        }
        if (step == PARQUET_ROW && (assembly->fault || assembly->too_large)) {
            refuse_cell(assembly, column, err);
            step = PARQUET_BAD_ROW;
        }
        reader->cells[i].size = text->data[start] == 'n' ? 0 : text->size - start;
    }
    buffer_append_byte(text, '}');
    for (size_t i = 0; i < root->child_count; i++)
        reader->cells[i].data = text->data + reader->starts[i];
    *row = (struct parquet_row){buffer_slice(text), reader->cells};
    reader->left_in_group--;
    reader->row_number++;
    return step;
}

enum parquet_step parquet_reader_next(struct parquet_reader *reader, struct parquet_row *row,
                                      struct error *err)
{
    if (reader->failure) {
        *err = *reader->failure;
        return PARQUET_FAILED;
    }
    enum parquet_step step = PARQUET_FAILED;
    if (reader->left_in_group || turn_group(reader, err))
        step = reader->left_in_group ? read_row(reader, row, err) : PARQUET_END;
    if (step == PARQUET_BAD_ROW && reader->path)
        error_locate(err, "\"%s\", row %" PRId64, reader->path, reader->row_number);
    if (step == PARQUET_FAILED) {
        locate(reader, err);
        reader->failure = memory_alloc(sizeof *err);
        *reader->failure = *err;
    }
    return step;
}
