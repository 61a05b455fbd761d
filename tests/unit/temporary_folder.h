/* temporary_folder.h: a folder under $TMPDIR for a test, which removes it and frees the path. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "base/disk.h"

static inline char *temporary_folder_new(struct error *err)
{
    const char *parent = getenv("TMPDIR");
    char *path = memory_format("%s/tideline-XXXXXX", parent && parent[0] ? parent : "/tmp");
    if (mkdtemp(path))
        return path;
    error_system(err, errno, "make the folder", path);
    free(path);
    return NULL;
}
