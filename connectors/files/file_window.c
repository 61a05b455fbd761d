#include "connectors/files/file_window.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/hash.h"
#include "connectors/files/file_scan.h"

/* Parquet's rows are slow to make, so they come in pieces that other threads need not wait for. */
#define PARQUET_WINDOW_BYTES (64 * KIB)

struct slice file_window_from(const struct file_window *window, int64_t offset)
{
    if (offset < window->start || offset >= file_window_end(window))
        return NO_SLICE;
    return slice_after(buffer_slice(&window->bytes), (size_t)(offset - window->start));
}

/* How much to hold from `offset` on. Doubling keeps the cost of a long line linear. */
static size_t wanted_bytes(const struct file_window *window, int64_t offset)
{
    size_t held = file_window_from(window, offset).size;
    size_t least = window->feeder.is_parquet ? PARQUET_WINDOW_BYTES : WINDOW_BYTES;
    return MAX(least, MIN(2 * held, LOOKAHEAD_BYTES));
}

static void drop_before(struct file_window *window, int64_t offset)
{
    offset = MIN(offset, file_window_end(window));
    struct slice kept = file_window_from(window, offset);
    if (kept.size && offset > window->start)
        memmove(window->bytes.data, kept.data, kept.size);
    window->bytes.size = kept.size;
    window->start = offset;
}

static void rewind_content(struct file_window *window)
{
    file_feeder_rewind(&window->feeder);
    window->bytes.size = 0;
    window->start = 0;
}

/* A failure comes again at the next call, so it can wait if there is something new before it, and
 * `needed` bytes in all. */
static bool feed(struct file_window *window, size_t needed, size_t wanted, struct error *err)
{
    struct buffer *bytes = &window->bytes;
    size_t before = bytes->size;
    bool fed = file_feeder_read(&window->feeder, window->file, window->path, bytes, wanted, err);
    window->at_end = fed && window->feeder.exhausted && bytes->size < wanted;
    return fed || (bytes->size > before && bytes->size >= needed);
}

/* Holds fewer than `needed` bytes afterwards only if the content ends before. */
static bool read_at(struct file_window *window, int64_t start, size_t needed, size_t wanted,
                    struct error *err)
{
    if (!window->feeder.content) {
        window->start = start;
        window->bytes.size = 0;
        return file_read_at(window->file, window->path, start, wanted, &window->bytes, err);
    }
    if (start < window->start)
        rewind_content(window);
    for (drop_before(window, start); window->start < start; drop_before(window, start)) {
        size_t size = (size_t)MIN(start - window->start, (int64_t)WINDOW_BYTES);
        if (!feed(window, size, size, err))
            return false;
        if (!window->bytes.size)
            return true;
    }
    return feed(window, needed, wanted, err);
}

bool file_window_hint_restore(struct error *err)
{
    return error_hint(err, "Restore the file as it was, and append new data to it or put it in a "
                           "file with a new name. Or run with a new --state, to read everything "
                           "afresh.");
}

static bool changed(const struct file_window *window, const struct file_mark *mark, bool shorter,
                    struct error *err)
{
    error_set(err, ERROR_TABLE, "file_rewritten", "\"%s\" was %s after it was read", window->path,
              shorter ? "rewritten or cut short" : "rewritten");
    error_detail(err, "Its first %" PRId64 " bytes, up to line %" PRId64 ", were applied, and %s.",
                 mark->place.bytes, file_place_line(&mark->place),
                 shorter ? "it has fewer now" : "they are different now");
    return file_window_hint_restore(err);
}

/* Checks that the file's blocks up to `end` make this chain. */
static bool check_blocks(struct file_window *window, const struct file_mark *mark, int64_t end,
                         uint64_t expected, struct error *err)
{
    uint64_t chain = 0;
    for (int64_t start = 0; start < end; start += WINDOW_BYTES) {
        size_t size = (size_t)MIN(end - start, (int64_t)WINDOW_BYTES);
        if (!read_at(window, start, size, size, err))
            return false;
        if (window->bytes.size < size)
            return changed(window, mark, true, err);
        for (size_t at = 0; at < size; at += MARK_BLOCK_BYTES)
            chain =
                file_mark_chain(chain, (struct slice){window->bytes.data + at, MARK_BLOCK_BYTES});
    }
    return chain == expected || changed(window, mark, false, err);
}

static bool check_before_tail(struct file_window *window, const struct file_mark *mark,
                              struct file_stamp stamp, bool followed, struct error *err)
{
    struct file_feeder *feeder = &window->feeder;
    if (file_stamp_equal(stamp, mark->stamp))
        return true;
    int64_t tail_start = file_mark_tail_start(mark);
    bool grown = followed && stamp.inode == mark->stamp.inode && stamp.size > mark->stamp.size;
    if (grown && !feeder->content)
        return !tail_start || check_blocks(window, mark, MARK_BLOCK_BYTES, mark->head, err);
    if (feeder->content) {
        if (grown && file_feeder_can_go_on(feeder, window->file))
            return true;
        rewind_content(window);
        feeder->limit = stamp.size;
        if (!file_feeder_check_archive(feeder, window->file, window->path, err))
            return false;
    }
    return check_blocks(window, mark, tail_start, mark->chain, err);
}

/* Looks for a wrapping, and reads the header, which the check of the mark then vouches for. */
static bool begin(struct file_window *window, const struct file_mark *mark, struct file_stamp stamp,
                  struct error *err)
{
    struct file_feeder *feeder = &window->feeder;
    window->loaded = true;
    feeder->limit = MAX(stamp.size, feeder->bytes);
    feeder->exhausted = false;
    if (feeder->content)
        return true;
    if (!read_at(window, 0, 0, SIGNATURE_BYTES, err))
        return false;
    feeder->is_parquet = file_is_parquet(window->file, stamp.size);
    if (feeder->is_parquet ||
        (window->bytes.size &&
         !file_content_is_bare(buffer_slice(&window->bytes), feeder->charset, feeder->final)))
        rewind_content(window);
    window->bytes.size = 0;
    size_t size = (size_t)mark->place.header_size;
    if (!size)
        return true;
    if (!read_at(window, mark->place.header_start, size, size, err))
        return false;
    if (window->bytes.size < size)
        return changed(window, mark, true, err);
    buffer_set(&window->header, (struct slice){window->bytes.data, size});
    return true;
}

bool file_window_load(struct file_window *window, struct file_mark *mark, bool followed,
                      struct error *err)
{
    /* The stamp is taken first, so that a change during the reading shows at the next look. */
    struct stat status;
    if (fstat(window->file, &status) != 0)
        return file_scan_error(err, errno, "examine", window->path);
    struct file_stamp stamp = file_stamp_of(&status);
    int64_t offset = mark->place.bytes;
    if (!window->loaded && !begin(window, mark, stamp, err))
        return false;
    bool bare = !window->feeder.content;
    if (bare && stamp.size < offset)
        return changed(window, mark, true, err);

    int64_t tail_start = file_mark_tail_start(mark);
    size_t tail_size = (size_t)(offset - tail_start);
    int64_t wanted = (int64_t)wanted_bytes(window, offset);
    size_t size = tail_size + (size_t)(bare ? MIN(wanted, stamp.size - offset) : wanted);
    if (!check_before_tail(window, mark, stamp, followed, err) ||
        !read_at(window, tail_start, tail_size, size, err))
        return false;
    if (window->bytes.size < tail_size)
        return changed(window, mark, true, err);
    if (tail_size && hash_bytes((struct slice){window->bytes.data, tail_size}) != mark->tail)
        return changed(window, mark, false, err);

    if (bare)
        window->at_end = window->bytes.size < size || file_window_end(window) == stamp.size;
    mark->stamp = stamp;
    mark->file_bytes = MIN(file_window_file_bytes(window, offset), stamp.size);
    return true;
}

bool file_window_fill(struct file_window *window, int64_t offset, struct error *err)
{
    if (!window->feeder.content)
        rewind_content(window);
    size_t wanted = wanted_bytes(window, offset);
    drop_before(window, offset);
    return feed(window, 0, wanted, err);
}

int64_t file_window_file_bytes(const struct file_window *window, int64_t offset)
{
    const struct file_feeder *feeder = &window->feeder;
    if (!feeder->content)
        return offset;
    int64_t end = file_window_end(window);
    if (window->at_end && offset == end && file_content_can_end(feeder->content))
        return feeder->bytes;
    double share = end ? (double)offset / (double)end : 0;
    return MAX(MIN((int64_t)(share * (double)feeder->bytes), feeder->bytes - 1), 0);
}

void file_window_close(struct file_window *window)
{
    if (window->file >= 0)
        close(window->file);
    file_content_free(window->feeder.content);
    file_parquet_clear(&window->feeder.parquet);
    buffer_free(&window->header);
    window->bytes.size = 0;
    *window = (struct file_window){.file = -1, .bytes = window->bytes};
}

void file_window_free(struct file_window *window)
{
    file_window_close(window);
    buffer_free(&window->bytes);
}

struct file_window file_window_keep(struct file_window *window, const struct file_mark *mark,
                                    struct slice header)
{
    struct file_window kept = {
        .file = -1, .start = file_mark_tail_start(mark), .feeder = window->feeder};
    buffer_append(&kept.bytes, file_window_from(window, kept.start));
    buffer_append(&kept.header, header);
    file_content_shrink(kept.feeder.content);
    window->feeder.content = NULL;
    file_window_close(window);
    return kept;
}
