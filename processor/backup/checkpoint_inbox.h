/* checkpoint_inbox.h: the messages that were on their way between shards when a checkpoint was
 * taken.
 *
 * A shard with any has the file SPACE.mail: each message after its size, in 4 bytes, highest first.
 * checkpoint.h has the reader. */
#pragma once

#include "processor/query/view.h"

/* Saves what the shards of a group's view, which has followed its changelogs, had yet to read.
 * Fails with "inbox_trimmed" if the group has since read and removed some of that. */
bool checkpoint_save_inbox(struct view *view, const char *folder, struct error *err);
