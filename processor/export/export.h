/* export.h: appends a table's committed iud feed to a folder, exactly once. See docs/delta.md.
 *
 * A round reads its span twice: to choose the types of new columns and check every value, and then
 * to write. So it holds one row group, however long the span is. */
#pragma once

#include "processor/export/export_options.h"

bool export_run(const struct export_options *options, struct error *err);
