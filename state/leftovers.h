/* leftovers.h: the copies of rows that killed commands leave behind. No erasure would reach them,
 * so they are removed whenever a writer starts, and with each erasure. */
#pragma once

/* How the names of scratch folders (base/scratch.h) start. */
#define REBUILD_PREFIX ".rebuild-"                 /* In the state folder. */
#define CHECKPOINT_DRAFT_PREFIX ".tideline-draft-" /* Beside a checkpoint. */

/* Removes those in the state folder, among its checkpoints, and under $TMPDIR. */
void leftovers_clear(const char *state_folder);
