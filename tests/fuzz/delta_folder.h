/* delta_folder.h: the folder of a Delta table that lasts as long as a fuzz target runs. */
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/disk.h"
#include "connectors/delta/log.h"
#include "connectors/files/file_scan.h"
#include "tests/unit/temporary_folder.h"

static char *folder;

static inline void put(const char *path, struct slice bytes)
{
    FILE *file = fopen(path, "we");
    bool written = file && (!bytes.size || fwrite(bytes.data, bytes.size, 1, file) == 1);
    written = file && fclose(file) == 0 && written;
    assert(written);
}

static inline void remove_folder(void)
{
    disk_remove(folder);
}

static inline void make_folder(void)
{
    struct error err;
    folder = temporary_folder_new(&err);
    assert(folder);
    char *sidecars = memory_format("%s/" DELTA_LOG "/_sidecars", folder);
    bool made = disk_make_folder(sidecars, &err);
    assert(made);
    free(sidecars);
    atexit(remove_folder);
}
