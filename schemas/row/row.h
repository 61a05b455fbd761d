/* row.h: a row as one flat byte string, shared by cache, store and changelog.
 *
 * It is cells one after another, in the order of the shard's columns. A cell is a varint of
 * (size << 3 | kind), then that many bytes of compact JSON; none at all is null.
 *
 * One row holds both a change and its fold result: the text is the result, and the kind says
 * whether the change itself brought it. So a late change can refold the rows after it.
 *
 * Past its end a row is null. Its *tail* is the kind of those cells: CELL_OWN, or CELL_INHERITED
 * for a change that leaves alone whatever columns the shard has yet to meet. */
#pragma once

#include "base/pack.h"
#include "schemas/row/columns.h"

/* These numbers are stored. */
enum cell_kind {
    CELL_OWN,       /* The change set it. */
    CELL_INHERITED, /* Unchanged: the value is the previous change's. */
    CELL_AWAITED,   /* Unchanged across a key change, and the old key's value has yet to come. */
    CELL_CARRIED,   /* Unchanged across a key change: the value is the old key's. */
    /* The change has a patch (patch.h) for the previous value. The result comes after bytes(patch),
     * which are empty if they are the same. */
    CELL_PATCHED,
    CELL_GENERATED, /* No change brings it: a surrogate key, or __IS_DELETED. */
};

/* In an old image, which is never stored, the kinds say what is known of each column. */
#define IMAGE_TRUE CELL_OWN
#define IMAGE_UNKNOWN CELL_INHERITED
#define IMAGE_MAYBE_FILLER CELL_AWAITED

struct cell {
    struct slice text;
    enum cell_kind kind;
};

/* The most that a cell takes beside its text. */
#define CELL_OVERHEAD_MAX (VARINT_BYTES_MAX + 1)

/* Returns the place after it. */
HOT char *row_put(char *at, struct cell cell)
{
    bool patched = cell.kind == CELL_PATCHED;
    at = put_varint(at, (cell.text.size + patched) << 3 | cell.kind);
    if (patched)
        *at++ = 0;
    return slice_put(at, cell.text);
}

HOT void row_append(struct buffer *row, struct cell cell)
{
    char *end = row_put(buffer_reserve(row, CELL_OVERHEAD_MAX + cell.text.size), cell);
    row->size = (size_t)(end - row->data);
}

/* Takes the first cell off a row, and gives what the change itself has there as `*own`. */
HOT struct cell row_take_own(struct slice *row, enum cell_kind tail, struct slice *own)
{
    *own = NO_SLICE;
    if (row->size == 0)
        return (struct cell){NO_SLICE, tail};
    struct unpacker in = {.rest = *row};
    uint64_t tag = unpack_varint(&in);
    struct cell cell = {unpack_raw(&in, tag >> 3), (enum cell_kind)(tag & 7)};
    *row = in.rest;
    if (cell.kind == CELL_PATCHED) {
        in.rest = cell.text;
        *own = unpack_bytes(&in);
        cell.text = in.rest;
    }
    if (own->size == 0 && (cell.kind == CELL_OWN || cell.kind == CELL_PATCHED))
        *own = cell.text;
    return cell;
}

HOT struct cell row_take(struct slice *row)
{
    struct slice own;
    return row_take_own(row, CELL_OWN, &own);
}

bool row_has_kind(struct slice row, enum cell_kind kind);

/* Whether the results are equal by value: in all columns, or in the tracked ones. */
bool row_equal(struct slice a, struct slice b);
bool row_agree(const struct columns *columns, struct slice a, struct slice b);

/* Whether the changes behind two rows are equal, whatever they inherited. */
bool row_same_change(struct slice a, struct slice b, enum cell_kind tail);

/* Appends `row` with its unchanged cells taken from `previous`. With an empty one, they are null.
 */
void row_inherit(struct buffer *out, struct slice row, enum cell_kind tail, struct slice previous);

/* What the old key of a key change had. */
struct carry {
    struct slice old_row;
    bool replaces; /* It also stands for the cells that were carried before. */
};

/* Appends `row` with its unchanged cells taken from the old key's row, where that has them. */
void row_carry(struct buffer *out, struct slice row, enum cell_kind tail,
               const struct carry *carry);

/* Appends `row` with a generated cell in one column. */
void row_make(struct buffer *out, struct slice row, enum cell_kind tail, size_t column,
              struct slice text);

/* Appends the row as a JSON object that is left open: no closing brace. */
void row_write_open(struct buffer *out, const struct columns *columns, struct slice row);

/* A row that describes its columns, so that another shard can read it. row_from_named adds the
 * columns that this shard lacks and the row has values in; the others are null, of the kind `tail`.
 */
void row_to_named(struct buffer *out, const struct columns *columns, struct slice row);
void row_from_named(struct buffer *out, struct columns *columns, struct slice named,
                    enum cell_kind tail);
