#include "schemas/parquet/writer.h"

#include <assert.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/compress.h"
#include "schemas/parquet/cell.h"
#include "schemas/parquet/chunk_write.h"
#include "schemas/parquet/element.h"
#include "schemas/parquet/reader.h"
#include "schemas/parquet/thrift.h"

struct parquet_writer {
    struct arena arena;
    enum parquet_fit fit;
    struct chunk_writer *chunks;
    size_t count;

    struct buffer row, scratch; /* The values of the row that is being added. */
    size_t *ends;               /* Where each ends. */

    size_t group_bytes;
    int64_t file_bytes, row_count;
    struct buffer groups, notes; /* The elements of these two lists in the footer. */
    size_t group_count, note_count;
};

struct parquet_writer *parquet_writer_new(const struct typed_column *columns, size_t count,
                                          enum parquet_fit fit)
{
    assert(count > 0);
    struct parquet_writer *writer = memory_zeroed(1, sizeof *writer);
    writer->fit = fit;
    writer->count = count;
    writer->chunks = arena_zeroed(&writer->arena, count, sizeof *writer->chunks);
    writer->ends = arena_zeroed(&writer->arena, count, sizeof *writer->ends);
    for (size_t i = 0; i < count; i++) {
        writer->chunks[i].name = arena_copy(&writer->arena, columns[i].name);
        writer->chunks[i].leaf = parquet_leaf_for(columns[i].type);
    }
    return writer;
}

void parquet_writer_free(struct parquet_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->count; i++)
        chunk_writer_clear(&writer->chunks[i]);
    buffer_free(&writer->row);
    buffer_free(&writer->scratch);
    buffer_free(&writer->groups);
    buffer_free(&writer->notes);
    arena_free(&writer->arena);
    free(writer);
}

static void write_group(struct parquet_writer *writer, struct buffer *out)
{
    if (!writer->file_bytes) {
        buffer_append(out, PARQUET_MAGIC);
        writer->file_bytes = (int64_t)PARQUET_MAGIC.size;
    }
    int64_t row_count = writer->chunks[0].row_count, unpacked_bytes = 0;
    if (!row_count)
        return;
    struct thrift_writer group = {.out = &writer->groups};
    thrift_put_list(&group, 1, THRIFT_STRUCT, writer->count);
    for (size_t i = 0; i < writer->count; i++) {
        size_t start = out->size;
        unpacked_bytes +=
            chunk_writer_finish(&writer->chunks[i], writer->file_bytes, out, &writer->groups);
        writer->file_bytes += (int64_t)(out->size - start);
    }
    thrift_put_i64(&group, 2, unpacked_bytes);
    thrift_put_i64(&group, 3, row_count);
    thrift_end(&group);
    writer->row_count += row_count;
    writer->group_count++;
    writer->group_bytes = 0;
}

static bool refuse_cell(const struct chunk_writer *chunk, struct error *err)
{
    error_set(err, ERROR_RECORD, "value_unfit",
              "column \"%.*s\" has a value that its Parquet %s cannot hold",
              SLICE_ARGS(chunk->name), type_noun(chunk->leaf.type.kind));
    return error_hint(err, "Values are never rounded. A STRING column can hold any value.");
}

bool parquet_writer_add(struct parquet_writer *writer, const struct slice *cells,
                        struct buffer *out, struct error *err)
{
    struct buffer *row = &writer->row;
    row->size = 0;
    for (size_t i = 0; i < writer->count; i++) {
        if (!parquet_cell_is_null(cells[i]) &&
            !parquet_cell_store(row, &writer->chunks[i].leaf, writer->fit, cells[i],
                                &writer->scratch))
            return refuse_cell(&writer->chunks[i], err);
        writer->ends[i] = row->size;
    }
    for (size_t i = 0, start = 0; i < writer->count; start = writer->ends[i++]) {
        struct slice value = NO_SLICE;
        if (!parquet_cell_is_null(cells[i]))
            value = (struct slice){row->data + start, writer->ends[i] - start};
        chunk_writer_add(&writer->chunks[i], value);
        writer->group_bytes +=
            1 + value.size + (value.data && !writer->chunks[i].leaf.width ? 4 : 0);
    }
    if (writer->group_bytes >= PARQUET_GROUP_BYTES)
        write_group(writer, out);
    return true;
}

void parquet_writer_note(struct parquet_writer *writer, struct slice key, struct slice value)
{
    struct thrift_writer note = {.out = &writer->notes};
    thrift_put_binary(&note, 1, key);
    thrift_put_binary(&note, 2, value);
    thrift_end(&note);
    writer->note_count++;
}

static void put_seal(struct buffer *out, size_t footer_start)
{
    struct thrift_writer note = {.out = out};
    const struct slice blank = SLICE("00000000");
    thrift_put_binary(&note, 1, PARQUET_SEAL_KEY);
    thrift_put_binary(&note, 2, blank);
    out->size -= blank.size;
    buffer_format(out, "%08x", compress_crc32(slice_after(buffer_slice(out), footer_start)));
    thrift_end(&note);
}

void parquet_writer_finish(struct parquet_writer *writer, struct buffer *out)
{
    write_group(writer, out);
    size_t start = out->size;
    struct thrift_writer footer = {.out = out};
    thrift_put_i32(&footer, 1, 1); /* The format's version. */
    thrift_put_list(&footer, 2, THRIFT_STRUCT, writer->count + 1);
    parquet_element_write_root(out, writer->count);
    for (size_t i = 0; i < writer->count; i++)
        parquet_element_write(out, writer->chunks[i].name, &writer->chunks[i].leaf);
    thrift_put_i64(&footer, 3, writer->row_count);
    thrift_put_list(&footer, 4, THRIFT_STRUCT, writer->group_count);
    buffer_append(out, buffer_slice(&writer->groups));
    thrift_put_list(&footer, 5, THRIFT_STRUCT, writer->note_count + 1);
    buffer_append(out, buffer_slice(&writer->notes));
    put_seal(out, start);
    thrift_put_binary(&footer, 6, PARQUET_CREATOR);

    /* Readers trust the statistics only if each column is said to be in its type's order. */
    thrift_put_list(&footer, 7, THRIFT_STRUCT, writer->count);
    for (size_t i = 0; i < writer->count; i++) {
        struct thrift_writer order = {.out = out};
        thrift_put_empty_struct(&order, 1);
        thrift_end(&order);
    }
    thrift_end(&footer);
    parquet_append_integer(out, out->size - start, 4);
    buffer_append(out, PARQUET_MAGIC);
}
