/* printer.h: rows on standard output, as an aligned table, JSON Lines or CSV.
 *
 * A cell is compact JSON text, and empty text is null. JSON Lines copies it. The other two show a
 * string without its quotes, and are safe for where they end up: a table has no control characters,
 * and in CSV no text is a formula. A table is aligned by its first rows, and never cuts a value. */
#pragma once

#include <stdio.h>

#include "schemas/row/columns.h"

/* In the order of --output's words. */
enum output_format {
    OUTPUT_TABLE,
    OUTPUT_JSONL,
    OUTPUT_CSV,
};

struct printer;

struct printer *printer_new(FILE *out, enum output_format format);

/* Add all the columns before the first row. */
void printer_add_column(struct printer *printer, struct slice name);
void printer_add_columns(struct printer *printer, const struct columns *columns);
void printer_add_names(struct printer *printer, const char *const *names, size_t count);

/* Takes a cell for each column. False once `out` has failed: there is no use in going on. */
bool printer_row(struct printer *printer, const struct slice *cells);

/* Prints what is still held, and frees the printer. */
void printer_close(struct printer *printer);

/* These make a cell in `arena`. NULL text is null. */
struct slice cell_of_text(struct arena *arena, const char *text);
struct slice cell_of_number(struct arena *arena, int64_t number);
struct slice cell_of_buffer(struct arena *arena, struct buffer *json); /* Frees the buffer. */

/* Appends the cells as a JSON object. */
void cells_write_object(struct buffer *out, const char *const *names, const struct slice *cells,
                        size_t count);
