#include "connectors/files/file_window.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/hash.h"
#include "connectors/files/file_scan.h"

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
    return MAX(WINDOW_BYTES, MIN(2 * held, line_lookahead_bytes()));
}

/* Holds fewer than `size` bytes afterwards only if the file ends before. */
static bool read_at(struct file_window *window, int64_t start, size_t size, struct error *err)
{
    struct buffer *bytes = &window->bytes;
    window->start = start;
    bytes->size = 0;
    char *room = buffer_reserve(bytes, size);
    while (bytes->size < size) {
        ssize_t got =
            pread(window->file, room + bytes->size, size - bytes->size, file_window_end(window));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return file_scan_error(err, errno, "read", window->path);
        bytes->size += (size_t)MAX(got, 0);
    }
    return true;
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
    error_set(err, ERROR_TABLE, shorter ? "file_cut_short" : "file_rewritten",
              "\"%s\" was %s after it was read", window->path,
              shorter ? "rewritten or cut short" : "rewritten");
    error_detail(err, "Its first %" PRId64 " bytes, up to line %" PRId64 ", were applied, and %s.",
                 mark->place.bytes, mark->place.lines,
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
        if (!read_at(window, start, size, err))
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
    int64_t tail_start = file_mark_tail_start(mark);
    if (tail_start == 0 || file_stamp_equal(stamp, mark->stamp))
        return true;
    if (followed && stamp.inode == mark->stamp.inode && stamp.size > mark->stamp.size)
        return check_blocks(window, mark, MARK_BLOCK_BYTES, mark->head, err);
    return check_blocks(window, mark, tail_start, mark->chain, err);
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
    if (stamp.size < offset)
        return changed(window, mark, true, err);

    int64_t tail_start = file_mark_tail_start(mark);
    size_t tail_size = (size_t)(offset - tail_start);
    int64_t wanted = (int64_t)wanted_bytes(window, offset);
    size_t size = tail_size + (size_t)MIN(wanted, stamp.size - offset);
    if (!check_before_tail(window, mark, stamp, followed, err) ||
        !read_at(window, tail_start, size, err))
        return false;
    if (window->bytes.size < tail_size)
        return changed(window, mark, true, err);
    if (tail_size && hash_bytes((struct slice){window->bytes.data, tail_size}) != mark->tail)
        return changed(window, mark, false, err);

    window->at_end = window->bytes.size < size || file_window_end(window) == stamp.size;
    mark->stamp = stamp;
    return true;
}

/* Standard input is shared with other processes, so it is asked, and not made non-blocking. */
static bool is_ready(int file)
{
    return poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, 0) > 0;
}

bool file_window_fill(struct file_window *window, int64_t offset, struct error *err)
{
    struct buffer *bytes = &window->bytes;
    size_t wanted = wanted_bytes(window, offset);
    struct slice kept = file_window_from(window, offset);
    if (kept.size && offset > window->start)
        memmove(bytes->data, kept.data, kept.size);
    bytes->size = kept.size;
    window->start = offset;

    while (!window->at_end && bytes->size < wanted && is_ready(window->file)) {
        size_t room = wanted - bytes->size;
        ssize_t got = read(window->file, buffer_reserve(bytes, room), room);
        if (got < 0)
            return errno == EINTR || errno == EAGAIN ||
                   file_scan_error(err, errno, "read", window->path);
        bytes->size += (size_t)got;
        window->at_end = got == 0;
    }
    return true;
}

void file_window_close(struct file_window *window)
{
    if (window->file >= 0)
        close(window->file);
    window->bytes.size = 0;
    *window = (struct file_window){.file = -1, .bytes = window->bytes};
}
