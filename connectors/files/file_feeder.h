/* file_feeder.h: reads an open file or stream into a file_content, and gives what comes out.
 * Parquet, which cannot be read in the order of its bytes, goes round that. */
#pragma once

#include "connectors/files/file_content.h"
#include "connectors/files/file_parquet.h"

/* Some of the bytes that were read, by which a file that has only grown is known again. */
struct file_sample {
    int64_t start;
    size_t size;
    uint64_t hash;
};

struct file_feeder {
    struct file_content *content;
    int64_t bytes;       /* Those of the file that were read. */
    int64_t limit;       /* Where to stop in a file. */
    int64_t early_end;   /* If not 0, where to stop before that, if it is at a seam. */
    const char *charset; /* As for file_content_new. */
    bool stream;
    bool final;     /* The file's end is the end for good. */
    bool exhausted; /* The limit or the end has been met. */
    struct file_sample first, last;
    bool is_parquet; /* Then `content` stays empty, and `bytes` is a guess. */
    struct file_parquet parquet;
};

/* Starts again at the file's first byte. */
void file_feeder_rewind(struct file_feeder *feeder);

/* Appends content, as file_content_read does. It does not wait for a stream. */
bool file_feeder_read(struct file_feeder *feeder, int file, const char *path, struct buffer *out,
                      size_t wanted, struct error *err);

/* Whether some of the file was read, and its first and latest bytes are still the same. */
bool file_feeder_can_go_on(const struct file_feeder *feeder, int file);

/* An archive's checksum comes last, when its rows would long have been applied. So this unpacks a
 * compressed file up to the limit, to no other end than to fail if it is damaged. */
bool file_feeder_check_archive(const struct file_feeder *feeder, int file, const char *path,
                               struct error *err);

/* Appends `size` bytes from `start` in a file, or fewer if it ends before. */
bool file_read_at(int file, const char *path, int64_t start, size_t size, struct buffer *out,
                  struct error *err);
