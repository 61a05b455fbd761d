#include "schemas/parquet/column.h"

#include "schemas/parquet/refuse.h"

bool parquet_column_refuse_levels(struct error *err)
{
    return parquet_damaged(err, "its levels do not fit its schema and its rows");
}

void parquet_column_close(struct parquet_column *column)
{
    if (!column->node)
        return;
    column->source->held_bytes -= column->page_bytes + column->dictionary_bytes;
    buffer_free(&column->levels);
    buffer_free(&column->bytes);
    buffer_free(&column->values.made);
    parquet_dictionary_clear(&column->dictionary);
    *column = (struct parquet_column){.node = column->node, .source = column->source};
}

/* No CRC covers a page's count of entries, and a wrong one would shift the column against the
 * others. So the counts are added up before any row is given. */
bool parquet_column_open(struct parquet_column *column, const struct parquet_chunk *chunk,
                         int64_t row_count, struct error *err)
{
    column->at = chunk->start;
    column->end = chunk->start + chunk->size;
    column->codec = chunk->codec;
    column->left = chunk->value_count;
    int64_t missing = chunk->value_count;
    for (int64_t at = column->at; missing > 0 && at < column->end;) {
        struct parquet_page page;
        if (!parquet_page_next(column->source, &at, column->end, &page, err))
            return false;
        missing -= parquet_page_has_data(&page) ? page.value_count : 0;
    }
    if (missing ||
        (column->node->repetition ? column->left < row_count : column->left != row_count))
        return parquet_damaged(err, "its pages do not add up to its rows");
    return true;
}

static bool hold(struct page_source *source, size_t *share, size_t size, struct error *err)
{
    source->held_bytes += size - *share;
    *share = size;
    return source->held_bytes <= PARQUET_HELD_BYTES_MAX ||
           parquet_too_large(err, "the sum of one page of each column",
                             PARQUET_HELD_BYTES_MAX / MIB, "MiB");
}

static bool load_dictionary(struct parquet_column *column, const struct parquet_page *page,
                            struct error *err)
{
    const struct parquet_leaf *leaf = &column->node->leaf;
    size_t count = (size_t)page->value_count;
    size_t index_bytes = leaf->width ? 0 : MIN(count * sizeof(uint32_t), page->size);
    if (page->encoding != PACKING_PLAIN && page->encoding != PACKING_PLAIN_DICTIONARY)
        return parquet_unsupported(err, "a dictionary that is not PLAIN");
    if (!hold(column->source, &column->dictionary_bytes, page->size + index_bytes, err) ||
        !parquet_page_load(column->source, page, column->codec, &column->levels,
                           &column->dictionary.bytes, err))
        return false;
    return parquet_dictionary_index(&column->dictionary, leaf, count) ||
           parquet_damaged(err, "a dictionary does not decode");
}

static struct runs levels_in(struct slice bytes, unsigned highest)
{
    return (struct runs){.in.rest = bytes,
                         .width = highest ? 32 - (unsigned)__builtin_clz(highest) : 0};
}

/* In version 1, levels have their size in front, and are left out if they can only be 0. */
static bool take_levels(struct unpacker *in, unsigned highest, int64_t encoding, struct runs *runs,
                        struct error *err)
{
    if (!highest)
        return true;
    if (encoding != PACKING_RLE)
        return encoding == PACKING_BIT_PACKED
                   ? parquet_unsupported(err, "levels in the BIT_PACKED encoding")
                   : parquet_column_refuse_levels(err);
    struct slice size = unpack_raw(in, 4);
    *runs = levels_in(unpack_raw(in, size.data ? parquet_load32(size.data) : 0), highest);
    return !in->failed || parquet_column_refuse_levels(err);
}

static bool load_data(struct parquet_column *column, const struct parquet_page *page,
                      struct error *err)
{
    if (!hold(column->source, &column->page_bytes, page->size, err) ||
        !parquet_page_load(column->source, page, column->codec, &column->levels, &column->bytes,
                           err))
        return false;
    const struct parquet_node *node = column->node;
    struct unpacker in = {.rest = buffer_slice(&column->bytes)};
    if (page->type == PAGE_DATA_V2) {
        struct slice levels = buffer_slice(&column->levels);
        column->repetitions =
            levels_in((struct slice){levels.data, page->repetition_size}, node->repetition);
        column->definitions =
            levels_in(slice_after(levels, page->repetition_size), node->definition);
    } else if (!take_levels(&in, node->repetition, page->repetition_encoding, &column->repetitions,
                            err) ||
               !take_levels(&in, node->definition, page->definition_encoding, &column->definitions,
                            err)) {
        return false;
    }
    column->left_in_page = MIN(page->value_count, column->left);
    return parquet_values_begin(&column->values, &node->leaf, &column->dictionary, page->encoding,
                                in.rest, err);
}

bool parquet_column_turn_page(struct parquet_column *column, struct error *err)
{
    if (!column->left)
        return parquet_column_refuse_levels(err);
    while (!column->left_in_page) {
        struct parquet_page page;
        if (!parquet_page_next(column->source, &column->at, column->end, &page, err) ||
            (page.type == PAGE_DICTIONARY && !load_dictionary(column, &page, err)) ||
            (parquet_page_has_data(&page) && page.value_count && !load_data(column, &page, err)))
            return false;
    }
    return true;
}
