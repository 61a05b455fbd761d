#include "connectors/files/file_mark.h"

#include "base/hash.h"
#include "base/pack.h"
#include "schemas/types/instant.h"

#define MARK_VERSION 1

/* A packed file can have more lines than bytes. This bound only leaves room to count on. */
#define LINES_MAX (INT64_MAX / 2)

struct file_stamp file_stamp_of(const struct stat *status)
{
    uint64_t modified_ns =
        (uint64_t)status->st_mtim.tv_sec * NANOS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
    return (struct file_stamp){status->st_size, modified_ns, status->st_ino};
}

bool file_stamp_equal(struct file_stamp a, struct file_stamp b)
{
    return a.size == b.size && a.modified_ns == b.modified_ns && a.inode == b.inode;
}

int64_t file_mark_tail_start(const struct file_mark *mark)
{
    const int64_t block = MARK_BLOCK_BYTES;
    return MAX(mark->place.bytes / block - 1, 0) * block;
}

uint64_t file_mark_chain(uint64_t chain, struct slice block)
{
    uint64_t hash = hash_bytes(block);
    char both[16];
    for (unsigned i = 0; i < 8; i++) {
        both[i] = (char)(chain >> 8 * i);
        both[8 + i] = (char)(hash >> 8 * i);
    }
    return hash_bytes((struct slice){both, sizeof both});
}

void file_mark_advance(struct file_mark *mark, struct file_place place, const char *tail)
{
    int64_t at = file_mark_tail_start(mark);
    mark->place = place;
    for (; at < file_mark_tail_start(mark); at += MARK_BLOCK_BYTES, tail += MARK_BLOCK_BYTES) {
        mark->chain = file_mark_chain(mark->chain, (struct slice){tail, MARK_BLOCK_BYTES});
        if (at == 0)
            mark->head = mark->chain;
    }
    mark->tail = hash_bytes((struct slice){tail, (size_t)(place.bytes - at)});
}

static void encode_place(struct buffer *out, const struct file_place *place)
{
    pack_varint(out, (uint64_t)place->bytes);
    pack_varint(out, (uint64_t)place->lines);
    pack_varint(out, (uint64_t)place->offset);
    pack_varint(out, place->rest);
    pack_varint(out, place->scan);
    pack_varint(out, place->in_array);
    pack_varint(out, place->kind);
    pack_varint(out, (uint64_t)place->header_start);
    pack_varint(out, (uint64_t)place->header_size);
    pack_varint(out, (unsigned char)place->separator);
    pack_varint(out, (uint64_t)place->width);
}

void file_mark_encode(struct buffer *out, const struct file_mark *mark)
{
    buffer_append_byte(out, MARK_VERSION);
    pack_varint(out, (uint64_t)mark->number);
    encode_place(out, &mark->place);
    pack_varint(out, (uint64_t)mark->file_bytes);
    pack_fixed(out, mark->head);
    pack_fixed(out, mark->chain);
    pack_fixed(out, mark->tail);
    pack_varint(out, (uint64_t)mark->stamp.size);
    pack_varint(out, mark->stamp.modified_ns);
    pack_varint(out, mark->stamp.inode);
    if (mark->place.backslash || mark->place.index) {
        pack_varint(out, mark->place.backslash);
        pack_varint(out, mark->place.index);
    }
}

static int64_t unpack_up_to(struct unpacker *in, int64_t highest)
{
    uint64_t number = unpack_varint(in);
    in->failed |= number > (uint64_t)highest;
    return in->failed ? 0 : (int64_t)number;
}

static void decode_place(struct unpacker *in, struct file_place *place)
{
    place->bytes = unpack_up_to(in, INT64_MAX);
    place->lines = unpack_up_to(in, LINES_MAX);
    place->offset = unpack_up_to(in, LINES_MAX);
    place->rest = (enum record_rest)unpack_up_to(in, REST_COUNT - 1);
    place->scan = unpack_varint(in);
    place->in_array = unpack_up_to(in, 1);
    place->kind = (enum file_kind)unpack_up_to(in, FILE_KIND_COUNT - 1);
    place->header_start = unpack_up_to(in, place->bytes);
    place->header_size = unpack_up_to(in, place->bytes - place->header_start);
    place->separator = (char)unpack_up_to(in, UINT8_MAX);
    place->width = unpack_up_to(in, INT64_MAX);
}

bool file_mark_decode(struct slice bytes, struct file_mark *mark)
{
    struct unpacker in = {.rest = bytes};
    if (unpack_byte(&in) != MARK_VERSION)
        return false;
    mark->number = (int32_t)unpack_up_to(&in, INT32_MAX - 1);
    decode_place(&in, &mark->place);
    mark->file_bytes = unpack_up_to(&in, INT64_MAX);
    mark->head = unpack_fixed(&in);
    mark->chain = unpack_fixed(&in);
    mark->tail = unpack_fixed(&in);
    mark->stamp.size = unpack_up_to(&in, INT64_MAX);
    mark->stamp.modified_ns = unpack_varint(&in);
    mark->stamp.inode = unpack_varint(&in);
    bool more = in.rest.size;
    mark->place.backslash = more && unpack_up_to(&in, 1);
    mark->place.index = more ? (enum csv_index)unpack_up_to(&in, CSV_INDEX_LABELS) : CSV_INDEX_NONE;
    return !in.failed && !in.rest.size && mark->file_bytes <= mark->stamp.size;
}

bool file_mark_read(struct slice mark, struct file_mark_info *info)
{
    struct file_mark decoded;
    if (!file_mark_decode(mark, &decoded))
        return false;
    *info = (struct file_mark_info){decoded.number, decoded.file_bytes,
                                    file_place_line(&decoded.place)};
    return true;
}
