/* checkpoint_create.c: decides whether a store can be a checkpoint, and makes one of it. */
#include <stdlib.h>

#include "base/fault.h"
#include "base/log.h"
#include "processor/backup/checkpoint.h"
#include "processor/backup/checkpoint_folder.h"
#include "processor/backup/checkpoint_inbox.h"
#include "processor/backup/checkpoint_manifest.h"
#include "processor/query/mirror.h"

#define FOLLOWS_MAX 8

static bool refuse_local(const struct view *view, const struct table_view *table, const char *why,
                         struct error *err)
{
    error_set(err, ERROR_FATAL, "state_partial", "\"%s\" may hold only part of table \"%s\"",
              view->state_folder, table->name);
    error_detail(err, "%s", why);
    return error_hint(err, "Add -b BROKERS --name %s to take the checkpoint from Kafka.",
                      view->name);
}

static bool check_table(const struct view *view, const struct table_view *table, struct error *err)
{
    if (table->unfinished || table->unreadable) {
        *err = table->unfinished ? *table->unfinished : *table->unreadable;
        return error_locate(err, "cannot copy table \"%s\"", table->name);
    }
    if (!view_check_whole(view, table, err))
        return false;
    if (view->broker)
        return true;
    if (table_view_present_count(table) < (size_t)table->definition->shard_count)
        return refuse_local(view, table, "Other members read some of its partitions.", err);
    return table_view_count(table, COUNT_FORWARDED) == 0 ||
           refuse_local(view, table,
                        "Its shards send each other records, and those on their way are only in "
                        "Kafka.",
                        err);
}

/* A table that never started has no state to keep. */
static bool check_tables(const struct view *view, struct error *err)
{
    bool any = false;
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        if (table->definition && !check_table(view, table, err))
            return false;
        any |= table->definition != NULL;
    }
    if (any)
        return true;
    error_set(err, ERROR_FATAL, "state_missing", "no table has any state yet");
    return error_hint(err, "Run the pipeline first. `tideline status` shows its tables.");
}

/* The writer goes on meanwhile, so the first check only saves time, and the copy is what counts. */
static bool copy_local(const char *state_folder, const char *path, struct checkpoint_draft *draft,
                       struct error *err)
{
    struct view *view = view_open_local(state_folder, err);
    bool copied = view && check_tables(view, err);
    view_close(view);
    if (!copied || !draft_begin(draft, path, err) ||
        !store_clone(state_folder, draft->folder.path, err))
        return false;
    fault_point("checkpoint_copied");
    view = view_open_local(draft->folder.path, err);
    if (view)
        view->state_folder = state_folder;
    copied = view && check_tables(view, err) && manifest_write(draft->folder.path, view, err);
    view_close(view);
    return copied;
}

static bool is_defined(const struct view *view, const char *name)
{
    for (size_t i = 0; i < view->tables.count; i++)
        if (strcmp(view->tables.items[i].name, name) == 0)
            return view->tables.items[i].definition != NULL;
    return false;
}

/* A mirror may still have tables that the group no longer does. */
static bool drop_former_tables(struct view *view, struct error *err)
{
    struct stored_shard *shards;
    size_t count;
    bool dropped = store_list_shards(view->store, &view->arena, &shards, &count, err);
    for (size_t i = 0; dropped && i < count; i++)
        dropped = is_defined(view, shards[i].table) ||
                  store_drop_table(view->store, shards[i].table, err);
    return dropped;
}

static bool copy_mirror(struct view *view, const char *path, struct checkpoint_draft *draft,
                        struct error *err)
{
    if (!mirror_follow(view, NULL, err) || !check_tables(view, err) ||
        !draft_begin(draft, path, err) || !checkpoint_save_inbox(view, draft->folder.path, err) ||
        !drop_former_tables(view, err) ||
        !store_clone(arena_format(&view->arena, "%s/mirror", view->state_folder),
                     draft->folder.path, err))
        return false;
    fault_point("checkpoint_copied");
    return manifest_write(draft->folder.path, view, err);
}

static bool copy_group(struct broker *broker, const char *name, const char *state_folder,
                       const char *path, struct checkpoint_draft *draft, struct error *err)
{
    for (int follows = 1;; follows++) {
        struct view *view = view_open_group(broker, name, state_folder, err);
        bool copied = view && copy_mirror(view, path, draft, err);
        view_close(view);
        if (copied || !error_is(err, "inbox_trimmed") || follows == FOLLOWS_MAX)
            return copied;
        log_debug("following the changelogs again, as an inbox was trimmed meanwhile");
        draft_end(draft);
    }
}

char *checkpoint_create(struct broker *broker, const char *name, const char *state_folder,
                        const char *name_or_path, struct error *err)
{
    struct arena arena = {0};
    struct checkpoint_draft draft = {0};
    const char *path = checkpoint_path(state_folder, name_or_path, &arena, err);
    bool made = path && checkpoint_check_vacant(path, err) &&
                (broker ? copy_group(broker, name, state_folder, path, &draft, err)
                        : copy_local(state_folder, path, &draft, err));
    fault_point("checkpoint_described");
    char *result = made && draft_publish(&draft, path, err) ? memory_copy_text(path) : NULL;
    draft_end(&draft);
    arena_free(&arena);
    return result;
}
