/* avro_container.h: reads an Avro object container file, from bytes that come in any pieces.
 *
 *   "Obj" 1 | metadata: schema, codec | sync |  count, size, datums | sync |  count, size, ...
 *
 * The codec is null, deflate, snappy or zstandard. A block counts only once it is all there, has
 * passed its checks, and holds exactly as many datums as it says. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define AVRO_CONTAINER_MAGIC SLICE("Obj\x01")

/* Of a block, both packed and unpacked. */
#define AVRO_BLOCK_BYTES_MAX (64 * MIB)

struct avro_container;

struct avro_container *avro_container_new(void);
void avro_container_free(struct avro_container *container);

/* Takes the header or one block off the front of `rest`, or nothing if that is not whole yet.
 * Appends to `out`, each as pack_bytes does, the header's schema or the block's datums.
 *
 * Fails with an ERROR_TABLE, having taken and appended nothing: file_damaged,
 * avro_codec_unsupported, avro_block_too_large, or the schema's own. */
bool avro_container_read(struct avro_container *container, struct slice *rest, struct buffer *out,
                         struct error *err);
