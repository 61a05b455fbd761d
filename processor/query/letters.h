/* letters.h: the dead letters that have not been sent for a redrive.
 *
 * A letter is known by its table, shard and serial number. Of those that share them the last
 * counts, so a letter is mended by writing it again with the same headers. */
#pragma once

#include "processor/protocol/dead_letter.h"
#include "processor/query/view.h"

/* Lists those of one table, or of all if `only` is NULL: by table, shard and serial number, in the
 * view's arena. Fails with an ERROR_USAGE for a local view of a group, whose letters are in Kafka.
 */
bool letters_list_pending(struct view *view, const struct table_view *only,
                          struct dead_letter **letters, size_t *count, struct error *err);

/* The same with those that were sent. It needs only the names in the view. */
bool letters_list_all(struct view *view, const struct table_view *only,
                      struct dead_letter **letters, size_t *count, struct error *err);
