#include "base/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"

#define TEMPORARY_PREFIX ".tideline-scratch-"

/* Returns the locked folder, or -1. */
static int lock_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0)
        return folder;
    int number = errno;
    close(folder);
    errno = number;
    return -1;
}

/* In a folder that all users share, such as /tmp, another user's files are none of ours. */
static bool is_ours(DIR *parent, int folder)
{
    struct stat outer, inner;
    return fstat(dirfd(parent), &outer) == 0 && fstat(folder, &inner) == 0 &&
           (!(outer.st_mode & S_ISVTX) || inner.st_uid == geteuid());
}

void scratch_clear(const char *parent, const char *prefix)
{
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        if (!slice_starts_with(slice_of(file->d_name), slice_of(prefix)))
            continue;
        char *path = memory_format("%s/%s", parent, file->d_name);
        int folder = lock_folder(path);
        if (folder >= 0 && is_ours(listing, folder))
            disk_remove(path);
        if (folder >= 0)
            close(folder);
        free(path);
    }
    closedir(listing);
}

bool scratch_make(struct scratch *scratch, const char *parent, const char *prefix, mode_t mode,
                  struct error *err)
{
    scratch_clear(parent, prefix);
    /* Until it is locked, another process may take the new folder for a leftover. */
    for (uint64_t random; getrandom(&random, sizeof random, 0) == sizeof random;) {
        char *path = memory_format("%s/%s%016" PRIx64, parent, prefix, random);
        bool made = mkdir(path, mode) == 0;
        int folder = made ? lock_folder(path) : -1;
        if (folder >= 0 && access(path, F_OK) == 0) {
            *scratch = (struct scratch){path, folder};
            return true;
        }
        int number = errno;
        if (folder >= 0)
            close(folder);
        free(path);
        if (!made || (number != ENOENT && number != EWOULDBLOCK))
            return error_system(err, number, "make a folder in", parent);
    }
    return error_system(err, errno, "make a folder in", parent);
}

void scratch_remove(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    disk_remove(scratch->path);
    close(scratch->lock_file);
    free(scratch->path);
    *scratch = (struct scratch){0};
}

static const char *temporary_parent(void)
{
    const char *parent = getenv("TMPDIR");
    return parent && parent[0] ? parent : "/tmp";
}

bool scratch_make_temporary(struct scratch *scratch, struct error *err)
{
    return scratch_make(scratch, temporary_parent(), TEMPORARY_PREFIX, 0700, err);
}

void scratch_clear_temporary(void)
{
    scratch_clear(temporary_parent(), TEMPORARY_PREFIX);
}
