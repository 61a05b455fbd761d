/* file_mark.h: how much of a file was read, and the proof of what those bytes were.
 *
 * The hash can be extended, and its two ends checked, without reading the middle:
 *
 *   | block | block | block | block | tail: one block or more, below two | not read ...
 *     head
 *   '------------ chain ------------'                                    ^ place.bytes
 *
 * A file that is shorter than two blocks is all tail. The place and the hashes are those of the
 * file's content, as file_content.h gives it. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "connectors/files/file_place.h"

#define MARK_BLOCK_BYTES (16 * KIB)
#define NO_FILE_NUMBER (-1)

/* While these stay the same, a file is taken to be unchanged. */
struct file_stamp {
    int64_t size;
    uint64_t modified_ns, inode;
};

struct file_mark {
    int32_t number; /* NO_FILE_NUMBER until some of the file is read. */
    struct file_place place;
    int64_t file_bytes; /* The place in the file's own bytes: a guess, until it is their size. */
    uint64_t head, chain, tail;
    struct file_stamp stamp; /* Of the file when it last matched the hashes. */
};

struct file_stamp file_stamp_of(const struct stat *status);
bool file_stamp_equal(struct file_stamp a, struct file_stamp b);

/* Where in the file the tail begins. */
int64_t file_mark_tail_start(const struct file_mark *mark);

/* Returns the chain with one more block. */
uint64_t file_mark_chain(uint64_t chain, struct slice block);

/* Moves the mark forward. `tail` has the file's bytes from the present tail's start to `place`. */
void file_mark_advance(struct file_mark *mark, struct file_place place, const char *tail);

/* A version byte; the number, the place's fields and file_bytes as varints; the three hashes as
 * fixed integers; then the stamp's three fields as varints. The place's `backslash` and `index`
 * come last, unless both are 0. */
void file_mark_encode(struct buffer *out, const struct file_mark *mark);
bool file_mark_decode(struct slice bytes, struct file_mark *mark);

struct file_mark_info {
    int32_t number; /* The `partition` of its records. */
    int64_t bytes, lines;
};

/* For `status` and `history`. False if the mark is damaged. */
bool file_mark_read(struct slice mark, struct file_mark_info *info);
