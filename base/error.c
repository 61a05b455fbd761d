#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_INTO(field, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(field, sizeof(field), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

bool error_set(struct error *err, enum error_class class, const char *code, const char *format, ...)
{
    err->class = class;
    snprintf(err->code, sizeof err->code, "%s", code);
    FORMAT_INTO(err->message, format);
    err->detail[0] = err->hint[0] = '\0';
    return false;
}

bool error_detail(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->detail, format);
    return false;
}

bool error_hint(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->hint, format);
    return false;
}

bool error_locate(struct error *err, const char *format, ...)
{
    char located[sizeof err->message];
    FORMAT_INTO(located, format);
    size_t used = strlen(located);
    if (snprintf(located + used, sizeof located - used, ": %s", err->message) > 0)
        memcpy(err->message, located, sizeof located);
    return false;
}

bool error_system(struct error *err, int number, const char *action, const char *path)
{
    bool full = number == ENOSPC || number == EDQUOT || number == EFBIG;
    error_set(err, ERROR_FATAL, full ? "disk_full" : "file_error", "cannot %s \"%s\": %s", action,
              path, strerror(number));
    return error_hint(err, full ? "The disk is full. Free some space and run again; nothing that "
                                  "was committed is lost."
                                : "Check the path and its permissions, and run again.");
}

bool error_damaged(struct error *err, const char *what)
{
    error_set(err, ERROR_FATAL, "state_damaged", "a stored %s is damaged", what);
    return error_hint(err, "With brokers, delete the state folder: it is restored from the "
                           "changelog. On files, give a new --state to `tideline replay PIPELINE "
                           "--from CHECKPOINT`, or to `run`, which starts afresh.");
}

bool error_is(const struct error *err, const char *code)
{
    return strcmp(err->code, code) == 0;
}
