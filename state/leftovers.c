#include "state/leftovers.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/scratch.h"

void leftovers_clear(const char *state_folder)
{
    char *checkpoints = memory_format("%s/checkpoints", state_folder);
    scratch_clear(state_folder, REBUILD_PREFIX);
    scratch_clear(checkpoints, CHECKPOINT_DRAFT_PREFIX);
    scratch_clear_temporary();
    free(checkpoints);
}
