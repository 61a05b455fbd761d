/* file_parquet.h: a Parquet file as content that is read forwards, like that of an Avro container:
 *
 *   its types | fault, row | fault, row | ...          each with its length in front
 *
 * The types are as type_list.h writes them, and a row is a JSON object. A fault is empty, or else
 * is the three terminated texts of a record_fault. So a mark holds in any file that starts with the
 * same rows, however they are packed. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "connectors/files/file_place.h"
#include "schemas/record/record.h"

/* Whether a file of this size is Parquet, or so far the start of it. */
bool file_is_parquet(int file, int64_t size);

/* Zeroed, it is at the start. */
struct file_parquet {
    struct parquet_reader *reader;
    int64_t row_count; /* Those that were given. */
    bool ended;
};

/* Appends content until `out` is `wanted` long, or longer by the rest of a row. A file without its
 * footer has none, and if it is `final` fails. Fails as reader.h does, and then again. */
bool file_parquet_read(struct file_parquet *parquet, int file, struct buffer *out, size_t wanted,
                       bool final, struct error *err);

/* A guess at how much of the file has been read, which is `size` only after all its rows. */
int64_t file_parquet_progress(const struct file_parquet *parquet, int64_t size);

void file_parquet_clear(struct file_parquet *parquet);

/* Sets a record's value and fault, in the arena, from a PARQUET_BAD_ROW and its error. */
void file_parquet_set_bad_row(struct record *record, struct slice row, const struct error *err,
                              struct arena *arena);

/* Takes a row off the content, and sets the record's value and fault. */
enum split_step file_parquet_take(struct file_place *place, struct slice *rest, struct arena *arena,
                                  struct record *record);
