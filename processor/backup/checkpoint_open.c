/* checkpoint_open.c: makes a view of a checkpoint's manifest and store. */
#include <stdlib.h>

#include "processor/backup/checkpoint.h"
#include "processor/backup/checkpoint_folder.h"
#include "processor/backup/checkpoint_manifest.h"
#include "state/notes.h"

static bool load_table(struct view *view, const struct manifest_table *listed, struct error *err)
{
    struct definition *definition = definition_unpack(listed->definition, err);
    if (!definition)
        return false;
    struct shard_view *shards = memory_zeroed((size_t)definition->shard_count, sizeof *shards);
    LIST_PUSH(view->tables,
              (struct table_view){.name = arena_text(&view->arena, slice_of(definition->table)),
                                  .definition = definition,
                                  .shards = shards});
    struct unpacker spaces = {.rest = listed->spaces};
    struct buffer note = {0};
    bool loaded = true;
    for (int32_t i = 0; loaded && i < definition->shard_count; i++) {
        shards[i].space = (uint32_t)unpack_varint(&spaces);
        shards[i].present = shards[i].space != 0;
        loaded = !shards[i].present ||
                 (store_get(view->store, shards[i].space, FAMILY_NOTE, NOTE_PROGRESS, &note, err) &&
                  progress_unpack(&shards[i].progress, buffer_slice(&note), err));
    }
    buffer_free(&note);
    return loaded;
}

struct view *checkpoint_open(const char *state_folder, const char *name_or_path, struct error *err)
{
    struct view *view = memory_zeroed(1, sizeof *view);
    struct manifest manifest = {0};
    const char *path = checkpoint_find(state_folder, name_or_path, &view->arena, err);
    if (path && manifest_read(&manifest, path, &view->arena, err) &&
        manifest_verify(&manifest, path, err))
        view->store = store_open_reader(path, VIEW_STORE_BYTES, err);
    bool opened = view->store != NULL;
    for (size_t i = 0; opened && i < manifest.table_count; i++)
        opened = load_table(view, &manifest.tables[i], err);
    if (!opened) {
        view_close(view);
        return NULL;
    }
    view->name = arena_text(&view->arena, slice_of(store_owner(view->store)));
    view->state_folder = path;
    return view;
}

bool checkpoint_measure(const char *state_folder, const char *name_or_path, int64_t *created_ms,
                        uint64_t *bytes, struct error *err)
{
    struct arena arena = {0};
    struct manifest manifest = {0};
    const char *path = checkpoint_find(state_folder, name_or_path, &arena, err);
    bool read = path && manifest_read(&manifest, path, &arena, err);
    *created_ms = manifest.created_ms;
    *bytes = 0;
    for (size_t i = 0; i < manifest.file_count; i++)
        *bytes += manifest.files[i].size;
    arena_free(&arena);
    return read;
}
