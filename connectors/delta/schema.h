/* schema.h: what a Delta table's protocol and metaData actions say. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/log.h"
#include "schemas/types/type.h"

/* The latest of each. Zeroed, it has neither. */
struct delta_head {
    struct buffer protocol, metadata;
    bool changed; /* Whoever reads it clears this. */
};

/* A delta_visit. */
void delta_head_take(void *head, struct slice action);
void delta_head_free(struct delta_head *head);

enum delta_shape {
    SHAPE_PRIMITIVE,
    SHAPE_STRUCT,
    SHAPE_ARRAY, /* Its child is the element. */
    SHAPE_MAP,   /* Its children are the key and the value. */
    SHAPE_VARIANT,
};

/* Or a part of one. */
struct delta_column {
    struct slice name;
    const char *physical; /* Its name in data files and among partition values. */
    bool by_id;           /* Data files are searched for its id, and not for that name. */
    int64_t id;
    enum delta_shape shape;
    struct type type;
    struct delta_column *children;
    size_t child_count;
    bool partitions;
    bool constrained; /* It may not be null, has an invariant, or is generated. */
};

struct delta_schema {
    const char *id;
    const char *text; /* The schemaString. */
    bool has_feed, has_commit_times, partitioned;
    bool by_id;
    bool evolves; /* It maps or widens columns, so they can change while its files stay. */
    struct delta_column *columns;
    size_t count;
    struct arena arena;
};

/* Refuses a table that we cannot read. `path` is for errors. */
struct delta_schema *delta_schema_read(const struct delta_head *head, const char *path,
                                       struct error *err);
void delta_schema_free(struct delta_schema *schema);

/* Refuses a feature in the list that is not among `known`, which ends with NULL. */
bool delta_check_features(struct slice list, const char *const *known, const char *path,
                          struct error *err);

/* Appends Delta's name for a type that it has. */
void delta_type_write(struct buffer *out, struct type type);

enum delta_widening {
    WIDENING_NONE,     /* The protocol has no such change. */
    WIDENING_KEEPS,    /* Values are written as before. That includes the same type. */
    WIDENING_REWRITES, /* As from 7.9 to 7.90. */
};

enum delta_widening delta_widening_of(struct type from, struct type to);
