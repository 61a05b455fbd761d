/* checkpoint.h: named copies of a pipeline's state, with their offsets and definitions.
 *
 * A name stands for STATE/checkpoints/NAME; anything with a slash in it is a path. */
#pragma once

#include "processor/query/view.h"

/* Whether the text is a path, or a name that a checkpoint may have. None is also a stamp that reads
 * as a number or a date, or one of the words `stored`, `source` and `empty`. */
bool checkpoint_is_named_by(const char *text);

/* With a broker it copies what the group `name` has committed, and otherwise the state folder's
 * store. It disturbs no writer, and replaces nothing. Returns the path, for the caller to free. */
char *checkpoint_create(struct broker *broker, const char *name, const char *state_folder,
                        const char *name_or_path, struct error *err);

/* Removes a checkpoint, damaged or not, and refuses anything else. */
bool checkpoint_drop(const char *state_folder, const char *name_or_path, struct error *err);

/* The names in STATE/checkpoints, sorted, in `arena`. */
bool checkpoint_list(const char *state_folder, struct arena *arena, const char ***names,
                     size_t *count, struct error *err);

/* Verifies every checksum, and returns a local view of whole tables, for view_close. It writes
 * nothing. Fails with "checkpoint_missing" (an ERROR_USAGE), "checkpoint_damaged", which names the
 * file, or "checkpoint_too_new". */
struct view *checkpoint_open(const char *state_folder, const char *name_or_path, struct error *err);

/* Visits, in the inbox's order, the messages that a shard of such a view had yet to read. The bytes
 * are valid during the visit. A visit that returns false ends the walk, and has set `err`. */
bool checkpoint_inbox(struct view *view, const char *table, int32_t shard,
                      bool (*visit)(void *context, struct slice packed_message, struct error *err),
                      void *context, struct error *err);

/* What the manifest alone says, so it may be known of a damaged checkpoint too. */
bool checkpoint_measure(const char *state_folder, const char *name_or_path, int64_t *created_ms,
                        uint64_t *bytes, struct error *err);
