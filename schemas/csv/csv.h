/* csv.h: the grammar of CSV, which is RFC 4180 with what spreadsheets add.
 *
 * A row ends at LF, CRLF or CR. A quote opens a field only at its start, and is elsewhere a
 * character like any other. Blanks round a field are padding; only quotes keep them. */
#pragma once

#include "base/buffer.h"

/* How a quote is written within a quoted field. */
enum csv_escape {
    CSV_ESCAPE_AUTO,
    CSV_ESCAPE_QUOTE,
    CSV_ESCAPE_BACKSLASH,
};

struct csv_dialect {
    char separator;
    bool backslash; /* As Spark writes it: within quotes, \" is a quote and \\ a backslash. */
};

/* What a first column without a name holds, as pandas and R write it. These numbers are stored. */
enum csv_index {
    CSV_INDEX_NONE,
    CSV_INDEX_NUMBERS, /* The rows' numbers, which are left out. */
    CSV_INDEX_LABELS,  /* Anything else, which is kept as CSV_INDEX_NAME. */
};
#define CSV_INDEX_NAME SLICE("_c0")

/* Where in a row a scan is. These numbers are stored. */
enum csv_state {
    CSV_FIELD_START,
    CSV_BARE,
    CSV_QUOTED,
    CSV_QUOTE,   /* Past a quote, which closes the field unless another follows. */
    CSV_CLOSED,  /* Past the closing quote and some padding. */
    CSV_ESCAPED, /* Past a backslash within quotes. */
    CSV_STATE_COUNT,
};

enum csv_flaw {
    CSV_SOUND,
    CSV_TEXT_AFTER_QUOTE,
    CSV_UNCLOSED_QUOTE,
};

struct csv_row {
    struct slice text;  /* Without its terminator. */
    size_t break_count; /* The line breaks inside it. */
    enum csv_flaw flaw;
    enum csv_state state; /* At its end. */
    bool spans_lines;     /* Its last quoted field has a line break. */
};

/* Scans the row at the front of `text`, from the state in `row`, and returns whether its end is
 * there. With `final`, the text's end is also a row's.
 *
 * A quote that is never properly closed would take in the rows below it. Such a row is cut at the
 * end of the line on which that quote stands. */
bool csv_scan_row(struct slice text, struct csv_dialect dialect, bool final, struct csv_row *row);

/* The size of the line break at the front of `text`: 0, 1 or 2. */
size_t csv_break_size(struct slice text);

struct csv_field {
    struct slice text; /* Without padding or the outer quotes. It still has its escapes. */
    bool quoted, backslash;
};

/* Takes the next field off the text of a row, which has at least one. False after the last. */
bool csv_take_field(struct slice *rest, struct csv_dialect dialect, struct csv_field *field);
size_t csv_count_fields(struct slice row, struct csv_dialect dialect);

/* What a field says, which may be the new content of `scratch`. It undoes csv_write_text. */
struct slice csv_field_text(struct csv_field field, struct buffer *scratch);

/* Appends text as a field of a row with commas. What a spreadsheet would run as a formula gets an
 * apostrophe in front, and so does text that looks as if it had got one. */
void csv_write_text(struct buffer *out, struct slice text);

/* The same for a row with this separator. */
void csv_write_field(struct buffer *out, struct slice text, char separator);
