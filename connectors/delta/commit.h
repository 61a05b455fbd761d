/* commit.h: the files that hold one version's changes. If it has cdc actions, those alone count.
 * Otherwise the rows of the files that it removes are deletes, and those that it adds inserts,
 * unless they only move rows about. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/schema.h"

/* In the order of reading. */
enum delta_file_kind {
    FILE_OF_CHANGES,
    FILE_REMOVED,
    FILE_ADDED,
};

struct delta_file {
    enum delta_file_kind kind;
    const char *uri;
    struct slice partition_values;
    bool has_deletion_vector;
};

/* Zeroed, it is empty. */
struct delta_commit {
    int64_t version;
    uint64_t hash; /* Of its actions. */
    int64_t stated_ms, modified_ms;
    LIST(struct delta_file) files;
    struct arena arena;
};

/* Replaces the content, and gives `head`, unless that is NULL, the commit's actions. */
bool delta_commit_read(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                       struct delta_head *head, struct error *err);
void delta_commit_free(struct delta_commit *commit);

/* `schema` is that of the commit's version. */
static inline int64_t delta_commit_time_ms(const struct delta_commit *commit,
                                           const struct delta_schema *schema)
{
    return schema->has_commit_times && commit->stated_ms >= 0 ? commit->stated_ms
                                                              : commit->modified_ms;
}
