/* file_kind.h: tells what a file holds, from the start of its content and from its name.
 *
 * A file of a kind that we do not read is refused whole, by name, where it would otherwise become
 * a bad record for each of its lines. */
#pragma once

#include "connectors/files/file_options.h"
#include "connectors/files/file_place.h"
#include "schemas/csv/csv_layout.h"

/* `start` is what has been read of content other than Avro's or Parquet's, from before its first
 * line that is not blank. Sets `*kind`, which is FILE_UNDECIDED if only more can tell, and for CSV
 * `*layout`. Fails with an ERROR_TABLE: file_kind_unsupported, file_kind_mismatch or
 * csv_separator_unclear. */
bool file_kind_find(const char *path, struct slice start, enum csv_extent extent,
                    struct file_options options, enum file_kind *kind, struct csv_layout *layout,
                    struct error *err);

/* Fails with file_kind_mismatch unless the options allow this kind: Avro or Parquet. */
bool file_kind_check(enum file_kind kind, struct file_options options, struct error *err);
