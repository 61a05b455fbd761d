/* avro_skip.h: finds where an Avro datum ends, which only its schema can tell. */
#pragma once

#include "schemas/avro/avro_schema.h"

/* Moves one datum from the front of `rest` to `datum`, which may be empty. It checks the structure
 * and no more: a datum with invalid UTF-8 is taken, and refused when it is decoded. It allocates
 * nothing. Fails with an ERROR_RECORD: "avro_malformed", or that of a limit. */
bool avro_take_datum(const struct avro_node *node, struct slice *rest, struct slice *datum,
                     struct error *err);
