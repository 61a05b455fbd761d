/* avro_schema.h: an Avro writer's schema, compiled for reading its data.
 *
 * A schema is a graph of nodes, with a cycle where a type is recursive. It never changes once it is
 * compiled, so any thread may read it. No name here is also one of avro-c's. */
#pragma once

#include "schemas/types/logical.h"

/* This many bytes can be read at a label, however short it is. */
#define AVRO_LABEL_ROOM 32

enum avro_kind {
    AVRO_KIND_NULL,
    AVRO_KIND_BOOLEAN,
    AVRO_KIND_INT,
    AVRO_KIND_LONG,
    AVRO_KIND_FLOAT,
    AVRO_KIND_DOUBLE,
    AVRO_KIND_BYTES,
    AVRO_KIND_STRING,
    AVRO_KIND_FIXED,
    AVRO_KIND_ENUM,
    AVRO_KIND_ARRAY,
    AVRO_KIND_MAP,
    AVRO_KIND_RECORD,
    AVRO_KIND_UNION,
};

/* A record's field, a union's branch, or an enum's symbol. */
struct avro_member {
    const struct avro_node *node; /* NULL in a symbol. */
    struct slice name;            /* Empty in a branch. */
    struct slice label; /* As JSON: ,"field": or "symbol". A first field's opens with {. */
    bool name_escaped;  /* In the label. */
};

struct avro_node {
    enum avro_kind kind;
    const struct avro_member *members;
    size_t member_count;
    const struct avro_node *item; /* Of an array or a map. */
    size_t size;                  /* Of a fixed. */
    struct slice name;            /* The full name of a record, an enum or a fixed. */
    struct logical logical;       /* Its type is unknown in a null, and in a union of two types. */
    struct row_types columns;     /* Of a record. */
    bool empty;                   /* Its values take no bytes. */
};

struct avro_schema;

/* `references` are schemas whose named types `text` may use, each after those that it needs.
 * Nothing is borrowed. Fails with the ERROR_RECORD "avro_schema_invalid", or that of a limit. */
struct avro_schema *avro_schema_compile(struct slice text, const struct slice *references,
                                        size_t reference_count, struct error *err);
void avro_schema_free(struct avro_schema *schema);

const struct avro_node *avro_schema_root(const struct avro_schema *schema);
