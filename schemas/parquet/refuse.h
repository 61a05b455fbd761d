/* refuse.h: the reader's limits, and its errors as reader.h lists them. Each returns false. */
#pragma once

#include "base/error.h"

#define PARQUET_FOOTER_BYTES_MAX (64 * MIB)
#define PARQUET_FIELDS_MAX 16384            /* In a schema, nested ones too. */
#define PARQUET_PAGE_BYTES_MAX (128 * MIB)  /* Both packed and unpacked. */
#define PARQUET_HELD_BYTES_MAX (256 * MIB)  /* A page and a dictionary of each picked column. */
#define PARQUET_ROW_VALUES_MAX (16U << 20U) /* In the lists and maps of one row. */

bool parquet_damaged(struct error *err, const char *cause, ...) PRINTF_LIKE(2, 3);
bool parquet_unsupported(struct error *err, const char *feature, ...) PRINTF_LIKE(2, 3);

/* As in "WHAT is above the limit of 64 MiB". */
bool parquet_too_large(struct error *err, const char *what, size_t limit, const char *unit);

/* For an errno. */
bool parquet_unreadable(struct error *err, int number);
