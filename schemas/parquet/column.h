/* column.h: the entries of one leaf column in one row group, page after page. schema.h explains
 * their levels. */
#pragma once

#include "schemas/parquet/page.h"
#include "schemas/parquet/schema.h"
#include "schemas/parquet/values.h"

/* Zeroed but for the first two, it is ready to open. */
struct parquet_column {
    const struct parquet_node *node;
    struct page_source *source;

    bool peeked; /* These levels are the next entry's. Clearing it takes that entry. */
    uint32_t definition, repetition;
    int64_t left, left_in_page; /* The entries that have not been peeked at. */
    struct runs definitions, repetitions;
    struct parquet_values values; /* An entry has one if its definition level is the node's. */

    int64_t at, end, codec;
    struct buffer levels, bytes;
    struct parquet_dictionary dictionary;
    size_t page_bytes, dictionary_bytes; /* Its shares of the source's held_bytes. */
};

bool parquet_column_open(struct parquet_column *column, const struct parquet_chunk *chunk,
                         int64_t row_count, struct error *err);

/* Frees its pages. It can be opened again. */
void parquet_column_close(struct parquet_column *column);

bool parquet_column_turn_page(struct parquet_column *column, struct error *err);
bool parquet_column_refuse_levels(struct error *err);

static inline bool parquet_column_has_more(const struct parquet_column *column)
{
    return column->peeked || column->left;
}

/* Sets the levels. Fails if there is no further entry. */
static inline bool parquet_column_peek(struct parquet_column *column, struct error *err)
{
    if (column->peeked)
        return true;
    if (!column->left_in_page && !parquet_column_turn_page(column, err))
        return false;
    column->left--;
    column->left_in_page--;
    column->peeked = true;
    const struct parquet_node *node = column->node;
    return ((!node->definition || runs_take(&column->definitions, &column->definition)) &&
            (!node->repetition || runs_take(&column->repetitions, &column->repetition)) &&
            column->definition <= node->definition) ||
           parquet_column_refuse_levels(err);
}
