/* file_content.h: what a file holds, once its wrappings are off.
 *
 *   the file's bytes ──▶ gzip, Zstandard ──▶ a charset, an Avro container ──▶ its content
 *                        or neither          or neither
 *
 * Each wrapping is told from its first bytes, but for a charset that the caller names. The content
 * of text is UTF-8, as charset.h makes it. That of an Avro container is its schema and then its
 * datums, each with its length in front. Content can only be read forwards. This does no I/O. */
#pragma once

#include "base/buffer.h"
#include "base/compress.h"
#include "base/error.h"

/* So many bytes always tell a wrapping. */
#define SIGNATURE_BYTES 4

struct file_content;

/* `charset` is that of text that does not show its own, or NULL for UTF-8. It is borrowed. */
struct file_content *file_content_new(const char *charset);
void file_content_free(struct file_content *content);

/* Whether a file that starts so is its own content. With `final`, these are all its bytes. */
bool file_content_is_bare(struct slice start, const char *charset, bool final);

enum compression file_content_compression(struct slice start);

/* Where the caller appends the file's next bytes. */
struct buffer *file_content_input(struct file_content *content);

/* Appends content until `out` is `wanted` long, or longer by the rest of an Avro block, or until
 * more input is needed. With `final`, there will be none.
 *
 * Fails with an ERROR_TABLE, and from then on always. What it appended before is sound if the
 * failure is Avro's, or file_truncated; with file_damaged it appends nothing. */
bool file_content_read(struct file_content *content, struct buffer *out, size_t wanted, bool final,
                       struct error *err);

/* Whether all the input has been given as it came, and all further input would be. */
bool file_content_is_idle(const struct file_content *content);

bool file_content_is_avro(const struct file_content *content);

/* Whether all the input has been given as content, and the file could end here. */
bool file_content_can_end(const struct file_content *content);

/* The same, where that shows that a writer had finished: after a member, a frame or a block. */
bool file_content_is_at_seam(const struct file_content *content);

/* Frees the memory that it does not need to go on. */
void file_content_shrink(struct file_content *content);

/* The error for a failure of the decompressor. Returns false. */
bool file_content_damaged(enum compression compression, const char *cause, struct error *err);
