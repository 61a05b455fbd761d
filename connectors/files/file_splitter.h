/* file_splitter.h: makes records of a file's content, whatever its kind.
 *
 * What it gives depends only on the place, the file's header and the bytes, so reading can go on
 * from any place that it has reached. Only CSV_ESCAPE_AUTO also looks at the bytes that have come
 * after the header, and keeps its finding in the place. It does no I/O. */
#pragma once

#include "connectors/files/file_kind.h"
#include "connectors/files/file_partition.h"
#include "connectors/files/kcat_line.h"
#include "schemas/csv/csv_record.h"

/* Zeroed but for its options, it is ready. */
struct file_splitter {
    struct file_options options;
    struct buffer header; /* Of the file being read: the bytes that its places name. */
    struct buffer schema; /* Avro's, Parquet's types or CSV's names, as its records have them. */
    const char *path;
    int64_t time_ms; /* That the file's name gives its records, if `timed`. */
    bool timed;
    struct file_partition partition;
    size_t title_count; /* The rows that were passed over above the last header found. */
    struct csv_columns columns;
    struct kcat_reader kcat;
    struct arena arena;
};

/* Content that is in memory. */
struct split_input {
    const char *path;
    struct slice rest; /* From the place on. */
    enum csv_extent extent;
    bool avro;    /* It is the schema and the datums of a container file. */
    bool parquet; /* It is as file_parquet.h says. */
};

/* Turns to a file, whose `path` it borrows. The folders in `partition` add columns to its rows.
 * Fails with an ERROR_TABLE. A stream needs no such call. */
bool file_splitter_open(struct file_splitter *splitter, const char *path, const char *partition,
                        struct error *err);

/* Takes up a file at a place past its header. Fails with an ERROR_TABLE. */
bool file_splitter_resume(struct file_splitter *splitter, const struct file_place *place,
                          struct slice header, struct error *err);

/* Takes one step, and moves the place and the input. With SPLIT_TAKEN it has set all of the record
 * but its source and partition; that lives as long as the input, and until the next reset or file.
 * A record above RECORD_BYTES_MAX is cut at one byte more. A failure is an ERROR_TABLE. */
enum split_step file_splitter_take(struct file_splitter *splitter, struct file_place *place,
                                   struct split_input *input, struct record *record,
                                   struct error *err);

/* Whether a file could end at this place. */
bool file_place_can_end(const struct file_place *place);

void file_splitter_reset(struct file_splitter *splitter);
void file_splitter_free(struct file_splitter *splitter);
