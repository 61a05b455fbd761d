/* members.h: finds a row's columns by name, whatever their order, case or escapes.
 *
 * Rows of one source nearly always have the names of the row before, so each name is first compared
 * with the one that stood at its place last time. */
#pragma once

#include "base/map.h"
#include "processor/language/pipeline.h"
#include "schemas/json/json_read.h"

/* What is known of one case-folded name. */
struct member {
    struct slice name; /* As spelled in the first row that had it. Terminated. */
    bool stored;       /* COLUMNS picks it. */
    bool reserved;     /* It is stored, and has a name that we write. */

    /* For the caller to fill in. */
    size_t column; /* NO_COLUMN at first. */
    const struct typed_column *declared;
    struct type type;       /* As declared, or else as the last schema that had it says. */
    struct type given_type; /* The last that its column was given. */
    bool expected;          /* The pipeline names it as a key or a declared column. */
    uint64_t types_id;      /* Of the last row_types that had it. */
    bool unit_unstated;     /* It is declared a timestamp, without a precision. */
    bool is_key;
    bool in_image;     /* It is one of the route's image columns. */
    bool is_metadata;  /* A record has had it, but outside its row. */
    bool reported;     /* bind_next_unseen has looked at it. */
    uint64_t cast_row; /* The number of the last row in which its token was cast. */

    uint64_t last_row; /* The number of the last row that had it; 0 if none has. */
    const struct json_token *token;
};

struct matched_member {
    struct slice spelling;
    struct member *member;
};

/* Set the first two fields, and zero the rest. */
struct members {
    const struct pick *stored;
    const struct table *table;

    LIST(struct matched_member) row; /* The members of the last row, in its order. */
    uint64_t row_number;
    bool reshaped; /* A row has had other names than the one before it. The caller clears this. */
    struct map by_spelling, by_identity;
    struct buffer scratch, folded;
    struct arena arena;
};

/* Returns the member of that name, or of the one that it was renamed to. It lives until
 * members_clear. */
struct member *members_named(struct members *members, struct slice name);

/* Matches an object's members; NULL is an empty one. Two of one name are an ERROR_RECORD. */
bool members_match(struct members *members, const struct json_token *row, struct error *err);

/* The member's token in the last row, or NULL. */
static inline const struct json_token *members_token(const struct members *members,
                                                     const struct member *member)
{
    return member->last_row == members->row_number ? member->token : NULL;
}

/* Whether so many names have come and gone that it is time to clear them. */
bool members_overgrown(const struct members *members);

/* Forgets and frees everything but the first two fields. */
void members_clear(struct members *members);

/* The text of an object's member of that name, in any case. Empty if it has none. */
struct slice member_text(struct slice object, struct slice name, struct buffer *scratch);
