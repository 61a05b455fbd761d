/* row.h: a row as one flat byte string, shared by cache, store and changelog.
 *
 * It is cells one after another, in the order of the shard's columns. A cell is a varint of
 * (size << 3 | kind), then that many bytes of compact JSON; none at all is null.
 *
 * One row holds both a change and its fold result: the text is the result, and the kind says
 * whether the change itself brought it. So a late change can refold the rows after it. */
#pragma once

#include "base/pack.h"
#include "schemas/columns.h"

/* These numbers are stored. */
enum cell_kind {
    CELL_OWN,       /* The change set it. */
    CELL_INHERITED, /* Unchanged: the value is the previous change's. */
    CELL_AWAITED,   /* Unchanged across a key change, and the old key's value has yet to come. */
    CELL_CARRIED,   /* Unchanged across a key change: the value is the old key's. */
};

struct cell {
    struct slice text;
    enum cell_kind kind;
};

static inline void row_append(struct buffer *row, struct cell cell)
{
    pack_varint(row, cell.text.size << 3 | cell.kind);
    buffer_append(row, cell.text);
}

/* Takes the first cell off a row. Past its end, every cell is an own null. */
static inline struct cell row_take(struct slice *row)
{
    if (row->size == 0)
        return (struct cell){NO_SLICE, CELL_OWN};
    struct unpacker in = {.rest = *row};
    uint64_t tag = unpack_varint(&in);
    struct cell cell = {unpack_raw(&in, tag >> 3), (enum cell_kind)(tag & 7)};
    *row = in.rest;
    return cell;
}

/* Whether the cell's value depends on the changes before it. */
static inline bool cell_is_open(struct cell cell)
{
    return cell.kind == CELL_INHERITED || cell.kind == CELL_AWAITED;
}

bool row_has_kind(struct slice row, enum cell_kind kind);

/* Whether the results are equal by value: in all columns, or in the tracked ones. */
bool row_equal(struct slice a, struct slice b);
bool row_agree(const struct columns *columns, struct slice a, struct slice b);

/* Whether the changes behind two rows are equal, whatever they inherited. */
bool row_same_change(struct slice a, struct slice b);

/* Appends `row` with its open cells taken from `previous`. With an empty one, they are null. */
void row_inherit(struct buffer *out, struct slice row, struct slice previous);

/* Appends `row` with its awaited cells taken from the old key's row, where that has them. */
void row_carry(struct buffer *out, struct slice row, struct slice old_row);

/* Appends the row as a JSON object that is left open: no closing brace. */
void row_write_open(struct buffer *out, const struct columns *columns, struct slice row);

/* A row that names its cells, so that another shard can read it. row_from_named leaves out the
 * columns that this shard lacks. */
void row_to_named(struct buffer *out, const struct columns *columns, struct slice row);
void row_from_named(struct buffer *out, const struct columns *columns, struct slice named);
