/* csv_record.h: makes a record of a CSV row. Its value is a JSON object with the header's names:
 *
 *   id,name,note            {"id":"7","name":null,"note":""}
 *   7,,""
 *
 * A row that does not fit the header is never shifted or padded. It stays as it is, with a fault.
 * Each record has a header that tells how its file is laid out, so that a dead letter can be read
 * again, far from its file. */
#pragma once

#include "base/arena.h"
#include "schemas/csv/csv.h"
#include "schemas/record/record.h"

/* How a file's rows are read. */
struct csv_format {
    struct csv_dialect dialect;
    size_t width; /* How many fields each row is to have. */
    enum csv_index index;
};

/* Zeroed, it is ready for csv_columns_set. */
struct csv_columns {
    struct csv_format format;
    struct slice
        added; /* The caller may set it: members that each object ends with, as in `,"a":1`. */
    struct slice header;
    LIST(struct slice) labels; /* As in `"id":`. Empty for a column without a name. */
    struct slice description;
    struct arena arena;
    struct buffer object, scratch;
};

/* Takes the names from a header row, and keeps nothing of it.
 * Fails with an ERROR_TABLE: csv_bad_header, not_utf8 or too_many_columns. */
bool csv_columns_set(struct csv_columns *columns, struct slice header, struct csv_format format,
                     struct error *err);
/* Appends an object that has each name, with a null. */
void csv_columns_write_names(const struct csv_columns *columns, struct buffer *out);

void csv_columns_free(struct csv_columns *columns);

/* Sets the record's value, headers, fault and from_csv. They borrow from the row, the columns and
 * `arena`. False if the row is no record: all its fields are empty, or it is the header again. */
bool csv_record_make(struct csv_columns *columns, const struct csv_row *row, struct arena *arena,
                     struct record *record);

/* Gives a record that came back from a dead letter its from_csv and its fault again. If its value
 * is a row that has been mended, that becomes an object. Other records stay as they are. */
void csv_record_restore(struct record *record, struct arena *arena);
