#include "processor/backup/checkpoint_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/fault.h"
#include "processor/backup/checkpoint.h"
#include "processor/backup/checkpoint_manifest.h"
#include "schemas/types/instant.h"
#include "state/leftovers.h"

#define NAME_BYTES_MAX 100

static bool reads_as_stamp(const char *name)
{
    struct instant instant;
    char *end;
    (void)strtod(name, &end);
    return (!*end && !name[strspn(name, "0123456789.eE-")]) ||
           instant_parse(slice_of(name), &instant);
}

/* Returns what is wrong with a name, or NULL. */
static const char *fault_of(const char *name)
{
    static const char *const reserved[] = {"stored", "source", "empty"};
    for (size_t i = 0; i < ARRAY_COUNT(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return "`replay --from` or `rollback --to` gives that word its own meaning.";
    if (name[0] && reads_as_stamp(name))
        return "`rollback --to` would read it as a stamp.";
    bool plain = isalnum((unsigned char)name[0]) && strlen(name) <= NAME_BYTES_MAX;
    for (const char *at = name; plain && *at; at++)
        plain = isalnum((unsigned char)*at) || strchr("._-", *at);
    return plain
               ? NULL
               : "A name is up to 100 letters, digits, '.', '_' and '-', and starts with a letter "
                 "or a digit.";
}

bool checkpoint_is_named_by(const char *text)
{
    return strchr(text, '/') || !fault_of(text);
}

const char *checkpoint_path(const char *state_folder, const char *name_or_path, struct arena *arena,
                            struct error *err)
{
    if (strchr(name_or_path, '/')) {
        struct slice path = slice_of(name_or_path);
        while (path.size > 1 && path.data[path.size - 1] == '/')
            path.size--;
        return arena_text(arena, path);
    }
    const char *fault = fault_of(name_or_path);
    if (!fault)
        return arena_format(arena, "%s/checkpoints/%s", state_folder, name_or_path);
    error_set(err, ERROR_USAGE, "checkpoint_name_invalid", "\"%s\" cannot be a checkpoint's name",
              name_or_path);
    error_detail(err, "%s", fault);
    error_hint(err, "Choose a name such as before-2026-03-01, or give a path with a slash in it.");
    return NULL;
}

static bool has(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0 || errno == EACCES;
    free(path);
    return found;
}

/* A state folder has a store too, but with a lock beside it. */
const char *checkpoint_find(const char *state_folder, const char *name_or_path, struct arena *arena,
                            struct error *err)
{
    const char *path = checkpoint_path(state_folder, name_or_path, arena, err);
    if (!path || has(path, MANIFEST_NAME) || (has(path, "store/TIDELINE") && !has(path, "lock")))
        return path;
    error_set(err, ERROR_USAGE, "checkpoint_missing",
              has(path, "") ? "\"%s\" is not a checkpoint" : "there is no checkpoint \"%s\"", path);
    error_hint(err, "`tideline checkpoint list` shows those in the --state folder.");
    return NULL;
}

bool checkpoint_check_vacant(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || error_system(err, errno, "make", path);
    error_set(err, ERROR_USAGE, "checkpoint_exists", "\"%s\" exists already", path);
    return error_hint(err, "Choose another name, or remove a checkpoint with `tideline checkpoint "
                           "drop`.");
}

bool draft_begin(struct checkpoint_draft *draft, const char *path, struct error *err)
{
    char *copy = memory_copy_text(path);
    *draft = (struct checkpoint_draft){.parent = memory_copy_text(dirname(copy))};
    free(copy);
    return disk_make_folder(draft->parent, err) &&
           scratch_make(&draft->folder, draft->parent, CHECKPOINT_DRAFT_PREFIX, 0777, err);
}

/* A rename never replaces a folder that holds anything. */
bool draft_publish(struct checkpoint_draft *draft, const char *path, struct error *err)
{
    if (rename(draft->folder.path, path) == 0)
        return disk_sync_folder(draft->parent, err);
    int number = errno;
    return checkpoint_check_vacant(path, err) && error_system(err, number, "make", path);
}

void draft_end(struct checkpoint_draft *draft)
{
    scratch_remove(&draft->folder);
    free(draft->parent);
    *draft = (struct checkpoint_draft){0};
}

static bool check_no_strays(const char *path, struct error *err)
{
    static const char *const ours[] = {".", "..", MANIFEST_NAME, "store", "*.mail"};
    DIR *listing = opendir(path);
    if (!listing)
        return error_system(err, errno, "use the folder", path);
    bool known = true;
    for (const struct dirent *file; known && (file = readdir(listing));) {
        known = false;
        for (size_t i = 0; i < ARRAY_COUNT(ours); i++)
            known |= fnmatch(ours[i], file->d_name, 0) == 0;
        if (!known) {
            error_set(err, ERROR_USAGE, "checkpoint_foreign",
                      "\"%s/%s\" is no part of a checkpoint", path, file->d_name);
            error_hint(err, "Move it away, and run again. Nothing was removed.");
        }
    }
    closedir(listing);
    return known;
}

/* Without its manifest, only its place says that a folder is a checkpoint. */
static bool check_droppable(const char *path, bool by_name, struct arena *arena, struct error *err)
{
    struct manifest manifest;
    struct stat status;
    if (!manifest_read(&manifest, path, arena, err) && !error_is(err, "checkpoint_damaged"))
        return false;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) {
        error_set(err, ERROR_USAGE, "checkpoint_foreign", "\"%s\" is a link", path);
        return error_hint(err, "Give the checkpoint's own path. Nothing was removed.");
    }
    if (by_name || manifest_is_in(path))
        return check_no_strays(path, err);
    error_set(err, ERROR_USAGE, "checkpoint_foreign", "\"%s\" has no checkpoint's manifest", path);
    return error_hint(err, "If it was a checkpoint, remove it by hand. Nothing was removed.");
}

bool checkpoint_drop(const char *state_folder, const char *name_or_path, struct error *err)
{
    struct arena arena = {0};
    struct checkpoint_draft draft = {0};
    const char *path = checkpoint_find(state_folder, name_or_path, &arena, err);
    bool dropped = path && check_droppable(path, !strchr(name_or_path, '/'), &arena, err) &&
                   draft_begin(&draft, path, err) &&
                   (rename(path, arena_format(&arena, "%s/dropped", draft.folder.path)) == 0 ||
                    error_system(err, errno, "remove", path)) &&
                   disk_sync_folder(draft.parent, err);
    fault_point("checkpoint_hidden");
    draft_end(&draft);
    arena_free(&arena);
    return dropped;
}

static int is_named(const struct dirent *file)
{
    return checkpoint_is_named_by(file->d_name);
}

bool checkpoint_list(const char *state_folder, struct arena *arena, const char ***names,
                     size_t *count, struct error *err)
{
    const char *folder = arena_format(arena, "%s/checkpoints", state_folder);
    struct dirent **files = NULL;
    int found = scandir(folder, &files, is_named, alphasort);
    if (found < 0 && errno != ENOENT)
        return error_system(err, errno, "use the folder", folder);
    *count = (size_t)MAX(found, 0);
    *names = arena_zeroed(arena, *count, sizeof **names);
    for (size_t i = 0; i < *count; i++) {
        (*names)[i] = arena_text(arena, slice_of(files[i]->d_name));
        free(files[i]);
    }
    free(files);
    return true;
}
