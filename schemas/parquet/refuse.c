#include "schemas/parquet/refuse.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define PHRASE_BYTES 256

bool parquet_damaged(struct error *err, const char *cause, ...)
{
    char phrase[PHRASE_BYTES];
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(phrase, sizeof phrase, cause, arguments);
    va_end(arguments);
    error_set(err, ERROR_TABLE, "parquet_damaged", "its Parquet data is damaged: %s", phrase);
    return error_hint(err, "Replace the file with a sound copy.");
}

bool parquet_unsupported(struct error *err, const char *feature, ...)
{
    char phrase[PHRASE_BYTES];
    va_list arguments;
    va_start(arguments, feature);
    vsnprintf(phrase, sizeof phrase, feature, arguments);
    va_end(arguments);
    error_set(err, ERROR_TABLE, "parquet_unsupported", "it has %s, which Tideline does not read",
              phrase);
    return error_hint(err, "Write the file again without that. Its pages may be in Snappy, "
                           "Zstandard or gzip.");
}

bool parquet_too_large(struct error *err, const char *what, size_t limit, const char *unit)
{
    error_set(err, ERROR_TABLE, "parquet_too_large", "%s is above the limit of %zu %s", what, limit,
              unit);
    return error_hint(err, "Write the data again, in smaller files and row groups or with fewer "
                           "columns.");
}

bool parquet_unreadable(struct error *err, int number)
{
    error_set(err, ERROR_TABLE, "file_error", "%s", strerror(number));
    return error_hint(err, "Check the file, its permissions and its disk.");
}
