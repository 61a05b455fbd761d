/* file_partition.h: Hive's folders, such as country=NO/, which hold columns that their files lack.
 *
 * Names and values have Hive's %XX escapes. A value is text, or null if it is
 * __HIVE_DEFAULT_PARTITION__. A column that the file or the row has itself stays as it is. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "schemas/json/json_read.h"

/* Takes the first folder off a path, with its slash. False if only a file's name is left. */
bool partition_next_folder(struct slice *path, struct slice *folder);

bool partition_is_folder(struct slice folder);

/* Appends the text without its escapes. A percent sign that starts none stands for itself. */
void partition_unescape(struct buffer *out, struct slice text);

struct partition_column {
    struct slice name, value; /* A null's `data` is NULL. */
    bool in_file;
};

/* One file's. Zeroed, it has no columns. */
struct file_partition {
    LIST(struct partition_column) columns;
    struct buffer suffix; /* What the file's rows lack: members of an object, or Avro's fields. */
    struct json_document document;
    struct buffer scratch;
    struct arena arena;
};

/* Reads the folders of a path below the source's. Fails with not_utf8, an ERROR_TABLE. */
bool file_partition_set(struct file_partition *partition, const char *path, struct error *err);
void file_partition_free(struct file_partition *partition);

/* Each of these takes what says which columns a file has, and sets the suffix for its rows. The
 * first takes a JSON object. The others extend their text with the folders' columns. */
void file_partition_fit_object(struct file_partition *partition, struct slice object);
void file_partition_fit_types(struct file_partition *partition, struct buffer *type_list);
void file_partition_fit_avro(struct file_partition *partition, struct buffer *schema);

/* These return a row with the suffix, in `arena`. The last is for a row without a schema, and
 * leaves alone what is no object, or is Kafka Connect's wrapper. */
struct slice file_partition_add_to_object(const struct file_partition *partition, struct slice row,
                                          struct arena *arena);
struct slice file_partition_add_to_datum(const struct file_partition *partition, struct slice row,
                                         struct arena *arena);
struct slice file_partition_add_to_json(struct file_partition *partition, struct slice row,
                                        struct arena *arena);
