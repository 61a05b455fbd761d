/* dump.h: a table's rows, printed. */
#pragma once

#include "processor/cli/printer.h"
#include "processor/query/scan.h"

bool dump_rows(FILE *out, enum output_format format, const struct view *view,
               const struct table_view *table, const struct scan_filter *filter, struct error *err);
