/* from_catalog.h: writes a source, a table and a flow for each of a catalog's tables. */
#pragma once

#include <stdio.h>

#include "base/error.h"

bool init_from_catalog(const char *path, FILE *out, struct error *err);
