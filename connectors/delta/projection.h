/* projection.h: makes a value in a data file what the table's schema says. The file may be older
 * than the schema: its fields have physical names or ids, some were added or dropped since, and
 * some have narrower types. All of that holds at any depth. */
#pragma once

#include "connectors/delta/schema.h"
#include "schemas/parquet/schema.h"

struct projection;

/* The child of a file's struct that holds a column or a field. NULL if it has none. */
struct parquet_node *projection_find(const struct parquet_node *parent,
                                     const struct delta_column *column);

/* What Parquet's reader can do by itself is set in `stored`, so call this before the first row. The
 * result lives in the arena. It is NULL if the reader's text then needs no change. */
struct projection *projection_plan(struct arena *arena, const struct delta_column *column,
                                   struct parquet_node *stored);

/* The type of the values that come out. */
struct type projection_type(const struct delta_column *column, const struct parquet_node *stored);

/* Appends a cell, which is empty for null. False if a variant in it does not decode. */
bool projection_write(struct buffer *out, const struct projection *projection, struct slice cell);
