/* path.h: the paths that a pipeline names. Results are in `arena`, or are the argument itself. */
#pragma once

#include "base/arena.h"

/* A relative path is taken from the folder of the pipeline file. */
const char *path_resolve(struct arena *arena, const char *pipeline_path, const char *path);

/* For comparing: from the root, without "." and "..", and with one '/' after each part. Links are
 * not followed. */
const char *path_absolute(struct arena *arena, const char *path);
