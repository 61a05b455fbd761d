/* snapshot.h: the data files that a Delta table has at one version. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/file.h"
#include "connectors/delta/log.h"

/* Appends them as files of this kind, which live in the arena. They are sorted by their paths, so
 * their order is the same from any checkpoint. */
bool delta_snapshot_list(const struct delta_log *log, int64_t version, enum delta_file_kind kind,
                         struct delta_files *files, struct arena *arena, struct error *err);

/* Looks a path up in a list that has one snapshot and nothing else. NULL if it is not there. */
const struct delta_file *delta_snapshot_find(const struct delta_files *files, const char *path);
