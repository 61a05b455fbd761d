/* file_rows.h: splits CSV into rows, from below its header. A row's offset is its first line. */
#pragma once

#include "base/error.h"
#include "connectors/files/file_place.h"
#include "schemas/csv/csv.h"

/* As line_take, but it also takes blank rows. A failure is an ERROR_TABLE. */
enum split_step rows_take(struct file_place *place, struct slice *rest, bool final,
                          struct csv_row *row, struct error *err);
