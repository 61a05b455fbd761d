/* error.h: the one error type. A function that can fail returns false or NULL and fills one in.
 *
 * The message is the cause: lower case, one line. The detail gives the facts and the hint the way
 * out, both in sentences. All name positions and columns, never row values or secrets. Whoever
 * finally handles an error logs it, once. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* What the caller should do. */
enum error_class {
    ERROR_NONE,
    ERROR_RECORD, /* This record is bad: stop at it, or dead-letter it. */
    ERROR_TABLE,  /* This table cannot go on; others can. */
    ERROR_RETRY,  /* It may pass: try again. */
    ERROR_FATAL,  /* End the process with status 1. */
    ERROR_USAGE,  /* A wrong call or definition: end the process with status 2. */
};

struct error {
    enum error_class class;
    char code[40]; /* Stable, in snake_case. */
    char message[512];
    char detail[1024];
    char hint[2048];
};

/* Starts the error afresh. These return false, so that a function can end with one. */
bool error_set(struct error *err, enum error_class class, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
bool error_detail(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "PLACE: " before the message. */
bool error_locate(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* A fatal error for a failed system call, as in "cannot ACTION "PATH": REASON". */
bool error_system(struct error *err, int number, const char *action, const char *path);

/* A fatal error for stored bytes that do not decode. `what` is a noun, such as "row". */
bool error_damaged(struct error *err, const char *what);

bool error_is(const struct error *err, const char *code);
