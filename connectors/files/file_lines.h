/* file_lines.h: splits bytes into lines, from a place that can be stored and taken up again. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* What is left of the last line taken. These numbers are stored. */
enum line_state {
    LINE_COMPLETE,
    LINE_UNTERMINATED, /* It was taken as whole, so only white space may precede its terminator. */
    LINE_OVERSIZED,    /* Its start was taken, and the rest is passed over. */
    LINE_STATE_COUNT,
};

struct line_place {
    int64_t bytes;
    int64_t lines; /* Those taken, blank ones too: the number of the last. */
    enum line_state state;
    bool past_first; /* A line that is not blank has been taken. */
};

enum line_step {
    LINE_TAKEN,
    LINE_PASSED,    /* Some bytes without meaning. */
    LINE_WAITING,   /* It needs more bytes. */
    LINE_CONTINUED, /* An unterminated line turns out to go on. */
};

/* Takes one step through `rest`, the bytes at `place`, and moves both. With `final`, no more bytes
 * are expected. A line has no byte-order mark or terminator, and is cut at RECORD_BYTES_MAX + 1. */
enum line_step line_take(struct line_place *place, struct slice *rest, bool final,
                         struct slice *line);

/* The text from its first byte that is neither white space nor a leading byte-order mark. */
struct slice line_content(struct slice text);

/* With this many bytes, line_take never waits. */
size_t line_lookahead_bytes(void);
