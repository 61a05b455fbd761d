#include "connectors/delta/snapshot.h"

#include <stdlib.h>

#include "base/map.h"
#include "connectors/delta/vector.h"

struct snapshot_replay {
    const char *table_path;
    enum delta_file_kind kind;
    struct map files; /* By path. One that was removed has NULL. */
    struct arena *arena;
};

/* A commit may add a file with its new vector before it removes that file with the old one. */
static void take_action(void *context, struct slice action)
{
    struct snapshot_replay *replay = context;
    struct slice added = action_member(action, "add");
    struct slice named = added.size ? added : action_member(action, "remove");
    if (!named.size)
        return;
    struct delta_file *file = arena_alloc(replay->arena, sizeof *file);
    *file = delta_file_of(replay->arena, replay->table_path, replay->kind, named);
    struct map_item *item = map_place(&replay->files, slice_of(file->path));
    const struct delta_file *held = item->value;
    if (added.size)
        item->value = file;
    else if (held && delta_vector_same(held->vector, file->vector))
        item->value = NULL;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct delta_file *)a)->path, ((const struct delta_file *)b)->path);
}

bool delta_snapshot_list(const struct delta_log *log, int64_t version, enum delta_file_kind kind,
                         struct delta_files *files, struct arena *arena, struct error *err)
{
    struct snapshot_replay replay = {log->path, kind, .arena = arena};
    bool read = delta_log_replay_files(log, version, take_action, &replay, err);
    size_t first = files->count, cursor = 0;
    for (const struct map_item *item; (item = map_next(&replay.files, &cursor));)
        if (item->value)
            LIST_PUSH(*files, *(const struct delta_file *)item->value);
    if (files->count > first)
        qsort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
    map_free(&replay.files);
    return read;
}

const struct delta_file *delta_snapshot_find(const struct delta_files *files, const char *path)
{
    return files->count ? bsearch(&(struct delta_file){.path = path}, files->items, files->count,
                                  sizeof *files->items, compare_paths)
                        : NULL;
}
