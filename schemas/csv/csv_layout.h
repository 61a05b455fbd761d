/* csv_layout.h: tells from the start of a CSV file what its separator is, and which row its header.
 *
 * The header is the first row of two names or more that is no title. A wrong choice cannot pass
 * unseen, since the flow's key must be among the names, and every row as wide as they are. */
#pragma once

#include "schemas/csv/csv.h"

#define CSV_SEPARATORS ",;\t|"

struct csv_layout {
    char separator;
    char rival;          /* Another separator that fits just as well, or 0. */
    struct slice header; /* In the text that was given, without a terminator. Empty if none. */
    size_t title_count;  /* The rows above it that are not blank. */
    size_t line_count;   /* The line breaks before its end. */
    size_t width;        /* How many fields each row has, with any empty ones at its end. */
    bool single_column;
    enum csv_index index;
};

/* How much of the file the text is. */
enum csv_extent {
    CSV_PART,
    CSV_ALL_SO_FAR, /* It may grow. */
    CSV_ALL,
};

/* `separator` is 0 to take Excel's "sep=" line, or else the best of comma, semicolon, tab and pipe.
 * False if only more text can tell, which never happens with CSV_ALL. */
bool csv_find_layout(struct slice text, char separator, enum csv_extent extent,
                     struct csv_layout *layout);

/* How the rows in `text` show that they write a quote: the first with a \" in it that is sound, and
 * `width` wide, in only one of the two ways. CSV_ESCAPE_AUTO if none of the first `row_max` does.
 */
enum csv_escape csv_find_escape(struct slice text, char separator, size_t width, bool final,
                                size_t row_max);
