/* script.h: the text of a pipeline file, and errors that point into it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define PIPELINE_BYTES_MAX (1 * MIB)

struct script {
    const char *path;
    struct slice text; /* Without its byte order mark. */
};

/* Sets an ERROR_USAGE "PATH:LINE:COLUMN: cause", whose detail is the line as written with a caret
 * under `at`. Columns count characters. The text before `at` must be UTF-8. Returns false. */
bool script_fail(const struct script *script, const char *at, struct error *err, const char *code,
                 const char *format, ...) PRINTF_LIKE(5, 6);

/* Returns the size of the longest prefix that is well-formed UTF-8 and has no NUL. */
size_t script_valid_size(struct slice text);

/* Returns the first `count` characters, or all if there are fewer. */
struct slice script_first_characters(struct slice text, size_t count);
