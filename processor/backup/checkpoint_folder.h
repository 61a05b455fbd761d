/* checkpoint_folder.h: where a checkpoint lies, and how its folder appears and goes at once.
 *
 * A folder is made, and removed, as a scratch folder beside its own. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/scratch.h"

/* Returns the path in `arena`, or NULL with an ERROR_USAGE for a name that none may have. */
const char *checkpoint_path(const char *state_folder, const char *name_or_path, struct arena *arena,
                            struct error *err);

/* The same, and fails with "checkpoint_missing" if what is there was never a checkpoint. */
const char *checkpoint_find(const char *state_folder, const char *name_or_path, struct arena *arena,
                            struct error *err);

/* Fails with "checkpoint_exists" if anything is there. */
bool checkpoint_check_vacant(const char *path, struct error *err);

/* Zeroed, there is none. */
struct checkpoint_draft {
    char *parent;
    struct scratch folder;
};

/* Makes an empty folder beside `path`, and clears the leftovers there. */
bool draft_begin(struct checkpoint_draft *draft, const char *path, struct error *err);
bool draft_publish(struct checkpoint_draft *draft, const char *path, struct error *err);

/* Removes the folder unless it was published. Call it even if draft_begin failed. */
void draft_end(struct checkpoint_draft *draft);
