/* refuse.h: the errors for a Delta table that cannot be read. */
#pragma once

#include "base/error.h"

/* The way on when versions that were not read are gone. */
#define DELTA_START_AGAIN                                                                          \
    "Or start again from the Delta table's present rows: leave out start, use `tideline rollback " \
    "--to empty` if the table has read anything, and run."

bool delta_damaged(struct error *err, const char *path, const char *cause, ...) PRINTF_LIKE(3, 4);
bool delta_unsupported(struct error *err, const char *path, const char *feature, ...)
    PRINTF_LIKE(3, 4);
