/* disk.h: the few things that several layers do with files and folders. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Makes the folder and its parents, durably. */
bool disk_make_folder(const char *path, struct error *err);

/* Makes the names in a folder durable. */
bool disk_sync_folder(const char *path, struct error *err);

/* Appends a whole file, and refuses one above `size_max`. */
bool disk_read_file(const char *path, size_t size_max, struct buffer *out, struct error *err);

/* Writes everything. `path` is for the error. */
bool disk_write(int file, struct slice bytes, const char *path, struct error *err);

/* Makes or replaces a file, and syncs its content. */
bool disk_write_file(const char *path, struct slice bytes, struct error *err);

/* Removes a file, or a folder with all in it, as far as it can. It follows no link. */
void disk_remove(const char *path);
