/* draft.h: the pipeline that `init` writes, while it is being chosen.
 *
 * Of the sample, only column names and the known words of an operation column reach the text. */
#pragma once

#include "processor/init/sampled_rows.h"

struct draft {
    const struct sample *sample;
    const struct sampled_rows *rows;
    const char *table;
    enum date_order date_order;
    const struct sampled_column *sequence, *operation; /* Either may be NULL. */
    bool keyless;

    struct buffer table_notes, columns; /* The comments above the table, and its list. */
    struct buffer clauses;              /* With their comments. */
    struct arena arena;
};

/* Appends a comment, wrapped, with each line after `indent`. Nothing in the text can end it. */
void draft_comment(struct buffer *out, const char *indent, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A column's name as SQL, in the draft's arena. */
const char *draft_name(struct draft *draft, const char *name);

/* Sets `date_order`, `table_notes` and `columns`. */
void draft_choose_types(struct draft *draft);

/* Whether every value is a date or timestamp that the draft's `date_order` leaves in no doubt. */
bool draft_has_dates(const struct draft *draft, const struct sampled_column *column);

/* Sets the rest, after the types. */
void draft_choose_clauses(struct draft *draft);
