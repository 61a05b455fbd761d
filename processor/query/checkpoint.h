/* checkpoint.h: named copies of a pipeline's state, with their offsets and definitions.
 *
 * A name stands for STATE/checkpoints/NAME; anything with a slash in it is a path. */
#pragma once

#include "processor/query/view.h"

/* Verifies every checksum, and returns a local view of whole tables, for view_close. It writes
 * nothing. Fails with "checkpoint_missing" (an ERROR_USAGE), "checkpoint_damaged", which names the
 * file, or "checkpoint_too_new". */
struct view *checkpoint_open(const char *state_folder, const char *name_or_path, struct error *err);

/* Visits, in the inbox's order, the mail that a shard of such a view had yet to read. The bytes are
 * valid during the visit. A visit that returns false ends the walk, and has set `err`. */
bool checkpoint_mail(struct view *view, const char *table, int32_t shard,
                     bool (*visit)(void *context, struct slice packed_mail, struct error *err),
                     void *context, struct error *err);
