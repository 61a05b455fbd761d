/* variant.h: a value in Parquet's Variant encoding, as JSON whose values are as type.h says.
 * https://github.com/apache/parquet-format/blob/master/VariantEncoding.md */
#pragma once

#include "base/buffer.h"

/* `metadata` has the names of its objects' fields. False if either is damaged, or if `out` would
 * pass RECORD_BYTES_MAX; `out` may then have a part of the value. */
bool variant_write(struct buffer *out, struct slice metadata, struct slice value);
