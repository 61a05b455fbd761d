#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool disk_make_folder(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || error_system(err, ENOTDIR, "use the folder", path);
    if (errno != ENOENT || !path[0])
        return error_system(err, errno, "use the folder", path);

    char *copy = memory_copy_text(path);
    const char *parent = dirname(copy);
    bool made = disk_make_folder(parent, err);
    if (made && mkdir(path, 0777) != 0 && errno != EEXIST)
        made = error_system(err, errno, "make the folder", path);
    made = made && disk_sync_folder(parent, err);
    free(copy);
    return made;
}

bool disk_sync_folder(const char *path, struct error *err)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_system(err, errno, "open the folder", path);
    bool synced = fsync(folder) == 0 || error_system(err, errno, "sync the folder", path);
    close(folder);
    return synced;
}

bool disk_read_file(const char *path, size_t size_max, struct buffer *out, struct error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(err, errno, "open", path);
    size_t start = out->size;
    ssize_t got;
    do {
        got = read(file, buffer_reserve(out, 64 * KIB), 64 * KIB);
        out->size += (size_t)MAX(got, 0);
    } while ((got > 0 && out->size - start <= size_max) || (got < 0 && errno == EINTR));
    int number = errno;
    close(file);
    if (got < 0)
        return error_system(err, number, "read", path);
    if (got == 0)
        return true;
    error_set(err, ERROR_FATAL, "file_too_large", "\"%s\" is above the limit of %zu KiB", path,
              size_max / KIB);
    return error_hint(err, "Check that this is the file you meant.");
}

bool disk_write(int file, struct slice bytes, const char *path, struct error *err)
{
    while (bytes.size) {
        ssize_t written = write(file, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return error_system(err, errno, "write", path);
        bytes = slice_after(bytes, (size_t)MAX(written, 0));
    }
    return true;
}

bool disk_write_file(const char *path, struct slice bytes, struct error *err)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return error_system(err, errno, "make", path);
    bool written = disk_write(file, bytes, path, err) &&
                   (fsync(file) == 0 || error_system(err, errno, "sync", path));
    close(file);
    return written;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void disk_remove(const char *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}
