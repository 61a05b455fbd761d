#include "connectors/delta/refuse.h"

#include <stdarg.h>
#include <stdio.h>

bool delta_damaged(struct error *err, const char *path, const char *cause, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(text, sizeof text, cause, arguments);
    va_end(arguments);
    error_set(err, ERROR_TABLE, "delta_damaged", "\"%s\" breaks the Delta protocol: %s", path,
              text);
    return error_hint(err, "Restore it from a sound copy.");
}

bool delta_unsupported(struct error *err, const char *path, const char *feature, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, feature);
    vsnprintf(text, sizeof text, feature, arguments);
    va_end(arguments);
    error_set(err, ERROR_TABLE, "delta_unsupported", "\"%s\" uses %s, which is not supported", path,
              text);
    return error_hint(err,
                      "Use a Delta table without that. docs/delta.md lists what is supported.");
}
