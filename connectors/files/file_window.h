/* file_window.h: the part of an open file's or stream's content that is in memory.
 *
 * A bare file is read at any offset. One with a wrapping is read through a feeder, and so from its
 * start whenever it is opened, unless its window has been kept from the last time. */
#pragma once

#include "base/error.h"
#include "connectors/files/file_feeder.h"
#include "connectors/files/file_mark.h"

#define WINDOW_BYTES (4 * MIB)

struct file_window {
    int file;         /* -1 while none is open. */
    const char *path; /* Borrowed, for errors. */
    struct buffer bytes;
    int64_t start;             /* Where in the content `bytes` begin. */
    bool at_end;               /* They reach the file's present end, or the stream's last byte. */
    bool loaded;               /* Since the file was opened. */
    struct buffer header;      /* After the first load, the header that the mark's place names. */
    struct file_feeder feeder; /* Its content is NULL for a bare file. */
};

static inline int64_t file_window_end(const struct file_window *window)
{
    return window->start + (int64_t)window->bytes.size;
}

/* The bytes from this offset in the content on. Empty if there are none. */
struct slice file_window_from(const struct file_window *window, int64_t offset);

/* Reads a file afresh from the mark's tail: WINDOW_BYTES past the mark, or more if the window has
 * that much already, as for a long line. It checks that the file still begins with the bytes that
 * the mark covers, and gives the mark the file's stamp.
 *
 * The check reads those bytes whole, unless the stamp is the mark's, or the file has only grown and
 * is `followed`, which is to say that this process has checked it before. Then the head and the
 * tail must do. Fails with an ERROR_TABLE: file_rewritten, file_error, or one of
 * file_content_read, but that only once the content before the failure has been in the window. */
bool file_window_load(struct file_window *window, struct file_mark *mark, bool followed,
                      struct error *err);

/* Drops a stream's bytes before `offset`, and adds those that are ready. It does not wait. */
bool file_window_fill(struct file_window *window, int64_t offset, struct error *err);

/* The place in a file's own bytes that answers to one in the window. With a wrapping it is a guess,
 * which reaches the file's size only when nothing is left. */
int64_t file_window_file_bytes(const struct file_window *window, int64_t offset);

/* Closes the file. The window is then empty, but the memory of its bytes stays as it is. */
void file_window_close(struct file_window *window);
void file_window_free(struct file_window *window);

/* Closes a file with a wrapping, but returns a window that holds just enough to go on from the mark
 * once its `file` is opened again. */
struct file_window file_window_keep(struct file_window *window, const struct file_mark *mark,
                                    struct slice header);

/* The way out for a file that no longer has what was read from it. Returns false. */
bool file_window_hint_restore(struct error *err);
