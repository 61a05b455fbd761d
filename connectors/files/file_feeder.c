#include "connectors/files/file_feeder.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/hash.h"
#include "connectors/files/file_scan.h"

#define CHUNK_BYTES (256 * KIB)

bool file_read_at(int file, const char *path, int64_t start, size_t size, struct buffer *out,
                  struct error *err)
{
    char *room = buffer_reserve(out, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, room + done, size - done, start + (int64_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return file_scan_error(err, errno, "read", path);
        done += (size_t)MAX(got, 0);
        out->size += (size_t)MAX(got, 0);
    }
    return true;
}

void file_feeder_rewind(struct file_feeder *feeder)
{
    file_content_free(feeder->content);
    feeder->content = file_content_new(feeder->charset);
    file_parquet_clear(&feeder->parquet);
    feeder->bytes = 0;
    feeder->exhausted = false;
}

/* Standard input is shared with other processes, so it is asked, and not made non-blocking. */
static bool read_stream(struct file_feeder *feeder, int file, const char *path, struct buffer *out,
                        size_t size, struct error *err)
{
    if (poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, 0) <= 0)
        return true;
    ssize_t got = read(file, buffer_reserve(out, size), size);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN || file_scan_error(err, errno, "read", path);
    out->size += (size_t)got;
    feeder->bytes += got;
    feeder->exhausted = got == 0;
    return true;
}

static bool read_file(struct file_feeder *feeder, int file, const char *path, struct buffer *out,
                      struct error *err)
{
    size_t before = out->size;
    int64_t end = feeder->limit;
    if (feeder->early_end && feeder->bytes <= feeder->early_end &&
        (feeder->bytes < feeder->early_end || file_content_is_at_seam(feeder->content)))
        end = MIN(end, feeder->early_end);
    size_t size = (size_t)MIN(end - feeder->bytes, (int64_t)CHUNK_BYTES);
    if (!file_read_at(file, path, feeder->bytes, size, out, err))
        return false;
    struct slice chunk = slice_after(buffer_slice(out), before);
    feeder->exhausted = !chunk.size;
    if (chunk.size)
        feeder->last = (struct file_sample){feeder->bytes, chunk.size, hash_bytes(chunk)};
    if (feeder->bytes == 0)
        feeder->first = feeder->last;
    feeder->bytes += (int64_t)chunk.size;
    return true;
}

static bool read_parquet(struct file_feeder *feeder, int file, const char *path, struct buffer *out,
                         size_t wanted, struct error *err)
{
    bool read = file_parquet_read(&feeder->parquet, file, out, wanted, feeder->final, err);
    feeder->exhausted = feeder->parquet.ended;
    feeder->bytes = file_parquet_progress(&feeder->parquet, feeder->limit);
    return read || error_locate(err, "cannot read \"%s\"", path);
}

bool file_feeder_read(struct file_feeder *feeder, int file, const char *path, struct buffer *out,
                      size_t wanted, struct error *err)
{
    if (feeder->is_parquet)
        return read_parquet(feeder, file, path, out, wanted, err);
    for (;;) {
        if (!file_content_read(feeder->content, out, wanted, feeder->exhausted && feeder->final,
                               err))
            return error_locate(err, "cannot read \"%s\"", path);
        if (out->size >= wanted || feeder->exhausted)
            return true;
        int64_t before = feeder->bytes;
        bool direct = feeder->stream && file_content_is_idle(feeder->content);
        struct buffer *into = direct ? out : file_content_input(feeder->content);
        size_t size = direct ? wanted - out->size : CHUNK_BYTES;
        if (!(feeder->stream ? read_stream(feeder, file, path, into, size, err)
                             : read_file(feeder, file, path, into, err)))
            return false;
        if (feeder->bytes == before && !feeder->exhausted)
            return true;
    }
}

static bool still_has(int file, struct file_sample sample)
{
    struct buffer bytes = {0};
    struct error ignored;
    bool same = file_read_at(file, "", sample.start, sample.size, &bytes, &ignored) &&
                hash_bytes(buffer_slice(&bytes)) == sample.hash;
    buffer_free(&bytes);
    return same;
}

bool file_feeder_can_go_on(const struct file_feeder *feeder, int file)
{
    return !feeder->is_parquet && feeder->bytes > 0 && still_has(file, feeder->first) &&
           still_has(file, feeder->last);
}

static bool check_chunk(struct decompressor *decompressor, struct slice chunk,
                        struct buffer *scratch, const char **cause)
{
    do {
        scratch->size = 0;
        if (!decompressor_run(decompressor, &chunk, scratch, CHUNK_BYTES, cause))
            return false;
    } while (scratch->size == CHUNK_BYTES);
    return true;
}

bool file_feeder_check_archive(const struct file_feeder *feeder, int file, const char *path,
                               struct error *err)
{
    struct buffer chunk = {0};
    struct buffer scratch = {0};
    bool sound = file_read_at(file, path, 0, SIGNATURE_BYTES, &chunk, err);
    enum compression compression = file_content_compression(buffer_slice(&chunk));
    struct decompressor *decompressor = compression ? decompressor_new(compression) : NULL;
    for (int64_t at = 0; sound && compression && chunk.size && at < feeder->limit;
         at += (int64_t)chunk.size) {
        const char *cause;
        chunk.size = 0;
        size_t size = (size_t)MIN(feeder->limit - at, (int64_t)CHUNK_BYTES);
        sound = file_read_at(file, path, at, size, &chunk, err);
        if (sound && !check_chunk(decompressor, buffer_slice(&chunk), &scratch, &cause)) {
            file_content_damaged(compression, cause, err);
            sound = error_locate(err, "cannot read \"%s\"", path);
        }
    }
    decompressor_free(decompressor);
    buffer_free(&scratch);
    buffer_free(&chunk);
    return sound;
}
