#include "connectors/files/file_scan.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/hash.h"
#include "connectors/files/file_dms.h"

struct folder_scan {
    struct buffer path;
    size_t name_start;
    void (*visit)(void *context, const struct found_file *file);
    void *context;
    struct error *err;
};

/* A folder being walked, and those around it. */
struct ancestry {
    const struct stat *status;
    const struct ancestry *parent;
};

bool file_scan_error(struct error *err, int number, const char *action, const char *path)
{
    error_system(err, number, action, path);
    err->class = ERROR_TABLE;
    return false;
}

uint64_t found_file_digest(const struct found_file *file)
{
    return hash_bytes(slice_of(file->path)) *
           (hash_bytes((struct slice){(const char *)&file->stamp, sizeof file->stamp}) | 1);
}

/* Files may come and go during a scan, and a link may lead nowhere. */
static bool missing_or_fail(struct folder_scan *scan, const char *action)
{
    int number = errno;
    return number == ENOENT || number == ELOOP ||
           file_scan_error(scan->err, number, action, buffer_text(&scan->path));
}

static bool is_passed_over(const char *name)
{
    static const char *const patterns[] = {
        ".*",
        /* What copying and downloading programs call a file until it is whole. */
        "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload", "*._COPYING_",
        /* Locks and backups of editors, and what Windows and Hadoop leave beside files. */
        "~$*", "*.lock", "*.lck", "*~", "#*#", "Thumbs.db", "desktop.ini", "*:Zone.Identifier",
        "*_$folder$"};
    for (size_t i = 0; i < ARRAY_COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    /* A partition's column may start with an underscore. */
    return name[0] == '_' && !strchr(name, '=');
}

/* Appends each name with its terminator. */
static bool list_names(struct folder_scan *scan, DIR *folder, struct buffer *names)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 || missing_or_fail(scan, "list the folder");
        if (!is_passed_over(entry->d_name))
            buffer_append(names, (struct slice){entry->d_name, strlen(entry->d_name) + 1});
    }
}

static bool walk(struct folder_scan *scan, const struct ancestry *ancestry);

/* Only its log says which of a Delta table's files count. */
static bool check_plain(struct folder_scan *scan)
{
    const char *path = buffer_text(&scan->path);
    if (!delta_is_table(path))
        return true;
    error_set(scan->err, ERROR_TABLE, "file_kind_unsupported",
              "the subfolder \"%s\" is a Delta table", path);
    return error_hint(scan->err, "Give that folder as the source's path, or move it away.");
}

static bool visit_entry(struct folder_scan *scan, DIR *folder, const char *name,
                        const struct ancestry *ancestry)
{
    struct stat status;
    if (fstatat(dirfd(folder), name, &status, 0) != 0)
        return missing_or_fail(scan, "examine");
    if (S_ISREG(status.st_mode)) {
        const char *path = buffer_text(&scan->path);
        scan->visit(scan->context, &(struct found_file){path, path + scan->name_start,
                                                        .stamp = file_stamp_of(&status)});
    }
    if (!S_ISDIR(status.st_mode))
        return true;
    for (const struct ancestry *outer = ancestry; outer; outer = outer->parent)
        if (outer->status->st_dev == status.st_dev && outer->status->st_ino == status.st_ino)
            return true;
    if (!check_plain(scan))
        return false;
    buffer_append_byte(&scan->path, '/');
    return walk(scan, &(struct ancestry){&status, ancestry});
}

/* All names are listed before any size is taken. So when a writer ends one file and begins the
 * next, a scan that sees the second has the whole of the first. */
static bool walk(struct folder_scan *scan, const struct ancestry *ancestry)
{
    DIR *folder = opendir(buffer_text(&scan->path));
    if (!folder)
        return missing_or_fail(scan, "open the folder");
    struct buffer names = {0};
    size_t prefix_size = scan->path.size;
    bool walked = list_names(scan, folder, &names);
    for (size_t at = 0; walked && at < names.size; at += strlen(names.data + at) + 1) {
        scan->path.size = prefix_size;
        buffer_append(&scan->path, slice_of(names.data + at));
        walked = visit_entry(scan, folder, names.data + at, ancestry);
    }
    buffer_free(&names);
    closedir(folder);
    return walked;
}

static bool visit_single(struct folder_scan *scan, const char *path, const struct stat *status)
{
    char *real = realpath(path, NULL);
    if (!real)
        return missing_or_fail(scan, "examine");
    scan->visit(scan->context,
                &(struct found_file){path, strrchr(real, '/') + 1, .stamp = file_stamp_of(status)});
    free(real);
    return true;
}

bool file_scan(const char *path, void (*visit)(void *context, const struct found_file *file),
               void *context, struct error *err)
{
    struct folder_scan scan = {.visit = visit, .context = context, .err = err};
    buffer_append(&scan.path, slice_of(path));
    struct stat status;
    bool scanned = true;
    if (stat(path, &status) != 0) {
        scanned = missing_or_fail(&scan, "examine");
    } else if (S_ISDIR(status.st_mode)) {
        if (path[scan.path.size - 1] != '/')
            buffer_append_byte(&scan.path, '/');
        scan.name_start = scan.path.size;
        scanned = walk(&scan, &(struct ancestry){&status, NULL});
    } else if (S_ISREG(status.st_mode)) {
        scanned = visit_single(&scan, path, &status);
    }
    buffer_free(&scan.path);
    return scanned;
}

static int rank(char byte)
{
    return byte == '\0' ? -1 : byte == '/' ? 0 : (unsigned char)byte;
}

/* The length of the folders that both names start with. */
static size_t count_shared(const char *a, const char *b)
{
    size_t shared = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '/')
            shared = i + 1;
    return shared;
}

static bool starts_with_full_load(const char *name)
{
    return name[0] == 'L' && !strchr(name, '/') && dms_is_full_load(name);
}

int file_scan_compare_names(const char *a, const char *b)
{
    size_t shared = count_shared(a, b);
    int order = starts_with_full_load(b + shared) - starts_with_full_load(a + shared);
    for (; *a && *a == *b; a++)
        b++;
    return order ? order : rank(*a) - rank(*b);
}

bool delta_is_table(const char *path)
{
    char *folder = memory_format("%s/" DELTA_LOG, path);
    struct stat status;
    bool found = stat(folder, &status) == 0 && S_ISDIR(status.st_mode);
    free(folder);
    return found;
}
