/* rows.h: the rows of one of a commit's files, as a change data feed has them: the table's columns,
 * then _change_type, _commit_version and _commit_timestamp. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/commit.h"
#include "schemas/parquet/reader.h"

struct delta_rows;

/* It borrows nothing. */
struct delta_rows *delta_rows_open(const char *table_path, const struct delta_schema *schema,
                                   const struct delta_file *file, int64_t version, int64_t time_ms,
                                   struct error *err);
void delta_rows_free(struct delta_rows *rows);

/* All that the file has, those that are left out too. */
int64_t delta_rows_count(const struct delta_rows *rows);

/* Whether deletion vectors are known to leave out every one. */
bool delta_rows_are_void(const struct delta_rows *rows);

/* As type_list.h writes them. */
struct slice delta_rows_types(const struct delta_rows *rows);

/* As parquet_reader_next. It appends the row to `out`, as a JSON object, or nothing if the row
 * belongs to the other reading of a cdc file, or if deletion vectors leave it out. */
enum parquet_step delta_rows_next(struct delta_rows *rows, struct buffer *out, struct error *err);
