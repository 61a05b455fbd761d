/* commit.h: the files that hold one version's changes. If it has cdc actions, those alone count.
 * Otherwise the rows of the files that it removes are deletes, and those that it adds inserts,
 * unless they only move rows about. Failures are ERROR_TABLE.
 *
 * A version's removals precede its new rows in a key's order, but are read after them. So a key
 * that is updated is never without a row, and its feed has a U and not a D and an I. */
#pragma once

#include "connectors/delta/file.h"
#include "connectors/delta/schema.h"

/* Zeroed, it is empty. */
struct delta_commit {
    int64_t version;
    uint64_t hash; /* Of its actions. */
    int64_t stated_ms, modified_ms;
    struct delta_files files;
    struct arena arena;
};

/* Makes it a commit of this version without any action. */
bool delta_commit_reset(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                        struct error *err);

/* Replaces the content, and gives `head`, unless that is NULL, the commit's actions. */
bool delta_commit_read(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                       struct delta_head *head, struct error *err);
void delta_commit_free(struct delta_commit *commit);

/* `schema` is that of the commit's version. Files' times tie and step back, as in a copy, and two
 * versions with one time would be one step of a key's history. */
static inline int64_t delta_commit_time_ms(const struct delta_commit *commit,
                                           const struct delta_schema *schema, int64_t previous_ms)
{
    return schema->has_commit_times && commit->stated_ms >= 0
               ? commit->stated_ms
               : MAX(commit->modified_ms, MIN(previous_ms, INT64_MAX - 1) + 1);
}
