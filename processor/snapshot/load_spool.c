#include "processor/snapshot/load_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/hash.h"
#include "connectors/files/file_feeder.h"

#define PIECE_BYTES (256 * KIB)

char *load_item_put(char *at, const struct load_item *item)
{
    at = slice_put(put_varint(at, item->key.size), item->key);
    at = slice_put(put_varint(at, item->row.size), item->row);
    return put_varint(put_varint(at, (uint64_t)item->line), item->flags);
}

struct load_item load_item_unpack(struct unpacker *in)
{
    struct load_item item;
    item.key = unpack_bytes(in);
    item.row = unpack_bytes(in);
    item.line = (int64_t)unpack_varint(in);
    item.flags = (unsigned)unpack_varint(in);
    return item;
}

static struct spool *open_with(const char *path, int flags, struct error *err)
{
    int file = open(path, flags | O_CLOEXEC, 0666);
    if (file < 0) {
        error_system(err, errno, "open", path);
        return NULL;
    }
    struct spool *spool = memory_zeroed(1, sizeof *spool);
    spool->file = file;
    spool->path = memory_format("%s", path);
    spool->size = lseek(file, 0, SEEK_END);
    return spool;
}

struct spool *spool_create(const char *path, struct error *err)
{
    unlink(path);
    return open_with(path, O_RDWR | O_CREAT | O_EXCL, err);
}

struct spool *spool_open(const char *path, struct error *err)
{
    return open_with(path, O_RDONLY | O_NONBLOCK, err);
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    close(spool->file);
    free(spool->path);
    buffer_free(&spool->unwritten);
    free(spool);
}

bool spool_append(struct spool *spool, const struct load_item *item, struct error *err)
{
    char *at = buffer_reserve(&spool->unwritten, load_item_size_max(item));
    size_t size = (size_t)(load_item_put(at, item) - at);
    spool->unwritten.size += size;
    spool->size += (int64_t)size;
    return spool->unwritten.size < PIECE_BYTES || spool_flush(spool, err);
}

bool spool_flush(struct spool *spool, struct error *err)
{
    struct slice bytes = buffer_slice(&spool->unwritten);
    spool->unwritten.size = 0;
    return disk_write(spool->file, bytes, spool->path, err);
}

bool spool_hash(struct spool *spool, uint64_t *hash, struct error *err)
{
    struct hash_stream *stream = hash_stream_new();
    struct buffer piece = {0};
    bool read = true;
    for (int64_t at = 0; read && at < spool->size; at += (int64_t)PIECE_BYTES) {
        piece.size = 0;
        read = file_read_at(spool->file, spool->path, at, PIECE_BYTES, &piece, err);
        hash_stream_add(stream, buffer_slice(&piece));
    }
    *hash = hash_stream_value(stream);
    hash_stream_free(stream);
    buffer_free(&piece);
    return read;
}

/* An item that is larger than a piece takes pieces that double. */
static bool read_more(struct spool_reader *reader, struct error *err)
{
    struct buffer *bytes = &reader->bytes;
    size_t kept = bytes->size - reader->taken;
    if (kept)
        memmove(bytes->data, bytes->data + reader->taken, kept);
    bytes->size = kept;
    reader->taken = 0;
    size_t wanted =
        MIN(MAX(reader->piece_bytes, 2 * kept) - kept, (size_t)(reader->end - reader->start));
    if (!file_read_at(reader->spool->file, reader->spool->path, reader->start, wanted, bytes, err))
        return false;
    reader->start += (int64_t)(bytes->size - kept);
    return bytes->size > kept || error_system(err, EIO, "read", reader->spool->path);
}

bool spool_next(struct spool_reader *reader, struct error *err)
{
    for (;;) {
        if (reader->taken < reader->bytes.size) {
            struct unpacker in = {.rest = slice_after(buffer_slice(&reader->bytes), reader->taken)};
            reader->item = load_item_unpack(&in);
            if (!in.failed) {
                reader->taken = reader->bytes.size - in.rest.size;
                return true;
            }
        } else if (reader->start == reader->end) {
            reader->item = (struct load_item){0};
            return true;
        }
        if (!read_more(reader, err))
            return false;
    }
}
