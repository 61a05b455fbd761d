/* origin.h: what an export needs to know of its table. Each call takes a fresh view. */
#pragma once

#include "processor/export/export_options.h"
#include "processor/export/span.h"

struct export_origin {
    struct span_feed feed;
    int64_t token; /* Stands for the table. */
};

/* Finds the iud feed. Its location lives in the arena. */
bool origin_find(struct export_origin *origin, const struct export_options *options,
                 struct arena *arena, struct error *err);

/* Adds the table's columns, with their types. With brokers it follows the changelog. */
bool origin_read_columns(const struct export_options *options, struct columns *columns,
                         struct error *err);
