/* file_names.h: the names of a CSV file's columns, where its first row may not have them. */
#pragma once

#include "connectors/files/file_options.h"
#include "schemas/csv/csv_layout.h"

/* For options.headerless: lays the file out by its first row, which `text` starts with. False if
 * only more text can tell. */
bool file_names_find_layout(const struct file_options *options, const char *path, struct slice text,
                            bool final, struct csv_layout *layout);

/* Writes the header that such a file would have had. Fails with csv_header_missing. */
bool file_names_write(struct buffer *out, const struct file_options *options, const char *path,
                      char separator, size_t width, struct error *err);

/* Fails with csv_header_missing if the header that was found is plainly a row of values. */
bool file_names_check(const struct file_options *options, const struct csv_layout *layout,
                      struct error *err);
