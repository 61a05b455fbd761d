/* scratch.h: folders that must not outlive the process that made them.
 *
 * The maker holds flock on its folder, so one that nobody holds is the leftover of a kill. A
 * process id would not tell that: ids are used again, and differ between containers. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Zeroed, there is none. */
struct scratch {
    char *path;
    int lock_file;
};

/* Makes an empty folder in `parent`, with a name that starts with `prefix`. It first removes the
 * leftovers there, as scratch_clear does. */
bool scratch_make(struct scratch *scratch, const char *parent, const char *prefix, mode_t mode,
                  struct error *err);

/* Removes the folder, unless it was renamed, and leaves the struct zeroed. */
void scratch_remove(struct scratch *scratch);

/* Removes, as far as it can, the folders in `parent` with that prefix that nobody holds. */
void scratch_clear(const char *parent, const char *prefix);

/* The same for private folders under $TMPDIR. */
bool scratch_make_temporary(struct scratch *scratch, struct error *err);
void scratch_clear_temporary(void);
