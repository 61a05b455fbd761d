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

struct delta_column {
    struct slice name;
    const char *physical; /* Its name in data files and among partition values. */
    struct type type;
    bool partitions;
    bool constrained; /* It may not be null, has an invariant, or is generated. */
};

struct delta_schema {
    const char *id;
    const char *text; /* The schemaString. */
    bool has_feed, has_commit_times;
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
