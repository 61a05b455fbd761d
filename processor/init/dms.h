/* dms.h: tells that a source is a table's folder from AWS DMS, and how its files are read. */
#pragma once

#include "processor/init/sample.h"

struct file_options;

/* Sets the sample's `from_dms` and `headerless`. For CSV without a header it makes up names for
 * the columns, in `options` and the sample's arena. */
void sample_look_for_dms(struct sample *sample, struct file_options *options);
