/* lookup.h: from what a person types to a table's canonical keys and stamps. */
#pragma once

#include "processor/query/view.h"

struct found_key {
    struct slice key;
    int32_t shard;
};

/* Finds the keys that `words`, one for each key column, can mean: each is tried as JSON and as a
 * plain string, so 7 finds both 7 and "7". The result is by key, in the view's arena. A wrong
 * number of words is an ERROR_USAGE. */
bool lookup_keys(struct view *view, const struct table_view *table, const char *const *words,
                 size_t word_count, struct found_key **keys, size_t *count, struct error *err);

/* The same, with the keys of which nothing but a memory is left. */
bool lookup_known_keys(struct view *view, const struct table_view *table, const char *const *words,
                       size_t word_count, struct found_key **keys, size_t *count,
                       struct error *err);

/* As lookup_keys, in the shards that are present, which need not be all. `homes` has a place for
 * each shard of keys, which is set if that shard would have a key that the words can mean. */
bool lookup_present_keys(struct view *view, const struct table_view *table,
                         const char *const *words, size_t word_count, struct found_key **keys,
                         size_t *count, bool *homes, struct error *err);

/* Appends the sort form of a stamp: a number, a timestamp, a date or text, and for a STRUCT a JSON
 * object or a list with commas. Fails with an ERROR_USAGE in type 1, and for a stamp of another
 * kind than the table's. */
bool lookup_stamp(const struct view *view, const struct table_view *table, const char *typed,
                  struct buffer *sort, struct error *err);

/* The same for a table of either type, which must be whole. */
bool lookup_any_stamp(const struct view *view, const struct table_view *table, const char *typed,
                      struct buffer *sort, struct error *err);
