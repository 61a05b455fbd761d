/* columns.h: a shard's columns, in the order that it first met them.
 *
 * A row is cells by position, and this list gives the positions their names. It only grows, so two
 * rows of one shard always compare cell by cell, and a row that is shorter is null in the rest. A
 * column's identity is its case-folded name; it keeps the spelling that it first came with. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/undo.h"
#include "schemas/types/type.h"

#define NO_COLUMN SIZE_MAX

/* The column that deletes = 'mark' adds. */
#define MARK_COLUMN "__IS_DELETED"

struct rename {
    const char *from, *to;
};

/* In the order that they happened. */
struct renames {
    struct rename *items;
    size_t count;
};

/* The last name of the column that had this one: `name` itself, unless it was renamed. Ignores
 * case. */
struct slice renames_follow(const struct renames *renames, struct slice name);

struct column {
    struct slice name;
    struct slice label; /* ,"name": as a JSON writer needs it. */
    struct type type;   /* It holds the values of every type that it was given. */
    bool tracked;       /* In type 2, a new value opens a version. */
    bool retyped;       /* Its type has changed since it was stored. Who stores it clears this. */
};

/* Zeroed, it is empty. */
struct columns {
    struct column *items;
    size_t count, capacity;
    uint64_t revision;  /* Rises with each column that is added or given another type. */
    struct map numbers; /* Folded name to size_t. */
    struct arena arena;
    struct renames renames; /* Borrowed, for columns_find_stored. */
    struct undo *undo;      /* If not NULL, it notes each change. */
};

/* Returns the column's position, or NO_COLUMN. */
size_t columns_find(const struct columns *columns, struct slice name);

/* Likewise for a name that was stored apart from the rows, and so may be a former one. */
size_t columns_find_stored(const struct columns *columns, struct slice name);

/* Adds a column that is not there yet, and returns its position. */
size_t columns_add(struct columns *columns, struct slice name, bool tracked);

/* Widens the column, unless it holds that type already. */
void columns_set_type(struct columns *columns, size_t position, struct type type);

/* Fills empty columns with the same ones, at the same revision. */
void columns_copy(struct columns *to, const struct columns *from);

void columns_free(struct columns *columns);

void column_pack(struct buffer *out, const struct column *column);

/* Adds a packed column. False if it is damaged. */
bool columns_unpack(struct columns *columns, struct slice packed);
