/* dead_letters.h: what `dead-letters list`, `redrive` and `skip` share. */
#pragma once

#include "processor/cli/stored.h"
#include "processor/protocol/dead_letter.h"
#include "processor/protocol/requests.h"

/* The pending letters, of --table if it is given. */
bool dead_letters_list(const struct call *call, struct view *view, struct dead_letter **letters,
                       size_t *count, struct error *err);

/* Says when what was sent takes effect, or without --execute that nothing was. */
void dead_letters_log_outcome(const struct call *call, const struct view *view);
