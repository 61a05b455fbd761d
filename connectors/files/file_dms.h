/* file_dms.h: the names in a table's folder of AWS DMS's S3 target.
 *
 *   LOAD00000001.csv          a part of the full load. Its rows have no Op, unless DMS is told to
 *   20260301-102247123.csv    changes, with I, U or D in a first column, Op */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DMS_OPERATION "Op"

/* Both take a path or a name. */
bool dms_is_full_load(const char *path);

/* The time in the name of a file of changes; 0 for the full load, which comes before them all; or
 * NO_TIMESTAMP for any other name. */
int64_t dms_file_time_ms(const char *path);
