/* dead_letter.h: a bad record that was set aside, whole, with the reason.
 *
 * On Kafka it is the original key, value and headers in partition 0 of NAME.dead-letters, with
 * Kafka Connect's __connect.errors.* headers and our __tideline.* ones added. On files it is a JSON
 * line. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "schemas/record/record.h"

struct dead_letter {
    const char *table;
    int32_t shard;
    uint32_t flow;
    uint64_t serial; /* 1, 2, 3... for each shard. */
    struct record record;
    const char *code, *message;
};

/* Makes a copy that borrows only from `arena`. */
void dead_letter_copy(struct dead_letter *copy, const struct dead_letter *letter,
                      struct arena *arena);

/* All the headers of the Kafka message, in `arena`. */
void dead_letter_headers(const struct dead_letter *letter, const char *name, struct arena *arena,
                         struct header **headers, size_t *count);

/* The reverse. The letter borrows from `message` and `arena`. False if it is not one of ours. */
bool dead_letter_from_message(struct dead_letter *letter, const struct record *message,
                              struct arena *arena);

/* Appends a key or value exactly: null, a string if it is UTF-8, or else {"base64":"..."}. */
void dead_letter_write_bytes(struct buffer *out, struct slice bytes);

/* A line has no terminator. It is read back from its "key", "value" and "headers", which are those
 * of the Kafka message; its other members repeat some of the headers, for people. */
void dead_letter_write_line(struct buffer *out, const struct dead_letter *letter);
bool dead_letter_from_line(struct dead_letter *letter, struct slice line, struct arena *arena);
