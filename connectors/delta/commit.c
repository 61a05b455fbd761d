#include "connectors/delta/commit.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"

static const char *const action_names[] = {
    [FILE_OF_CHANGES] = "cdc", [FILE_REMOVED] = "remove", [FILE_ADDED] = "add"};

struct gathering {
    struct delta_commit *commit;
    struct delta_head *head;
    struct hash_stream *hash;
    const char *table_path;
    struct delta_files files;
};

static void take_action(void *context, struct slice action)
{
    struct gathering *gathering = context;
    struct delta_commit *commit = gathering->commit;
    hash_stream_add(gathering->hash, action);
    if (gathering->head)
        delta_head_take(gathering->head, action);
    struct slice info = action_member(action, "commitInfo");
    if (info.size)
        commit->stated_ms = action_number(action_member(info, "inCommitTimestamp"));
    for (enum delta_file_kind kind = FILE_OF_CHANGES; kind <= FILE_ADDED; kind++) {
        struct slice file = action_member(action, action_names[kind]);
        if (!file.size ||
            (kind != FILE_OF_CHANGES && action_says(action_member(file, "dataChange"), "false")))
            continue;
        LIST_PUSH(gathering->files,
                  delta_file_of(&commit->arena, gathering->table_path, kind, file));
    }
}

static void keep_files(const struct gathering *gathering, enum delta_file_kind kind,
                       enum delta_file_kind read_as)
{
    for (size_t i = 0; i < gathering->files.count; i++) {
        struct delta_file file = gathering->files.items[i];
        if (file.kind != kind)
            continue;
        file.kind = read_as;
        LIST_PUSH(gathering->commit->files, file);
    }
}

static void pair_files(struct delta_files *files)
{
    struct map added = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct delta_file *file = &files->items[i];
        struct delta_file *other = map_get(&added, slice_of(file->path));
        if (file->kind == FILE_ADDED) {
            map_place(&added, slice_of(file->path))->value = file;
        } else if (other && (!file->partition_values.size ||
                             slice_equal(file->partition_values, other->partition_values))) {
            file->paired = other->paired = true;
            file->other_vector = other->vector;
            other->other_vector = file->vector;
        }
    }
    map_free(&added);
}

static void clear(struct delta_commit *commit, int64_t version)
{
    arena_reset(&commit->arena);
    commit->version = version;
    commit->hash = 0;
    commit->stated_ms = -1;
    commit->files.count = 0;
}

bool delta_commit_reset(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                        struct error *err)
{
    clear(commit, version);
    return delta_log_modified(log, version, &commit->modified_ms, err);
}

bool delta_commit_read(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                       struct delta_head *head, struct error *err)
{
    clear(commit, version);
    struct gathering gathering = {commit, head, hash_stream_new(), .table_path = log->path};
    bool read = delta_log_read(log, version, take_action, &gathering, err) &&
                delta_log_modified(log, version, &commit->modified_ms, err);
    commit->hash = hash_stream_value(gathering.hash);
    keep_files(&gathering, FILE_OF_CHANGES, FILE_OF_CHANGES);
    keep_files(&gathering, FILE_OF_CHANGES, FILE_OF_REMOVALS);
    if (commit->files.count == 0) {
        keep_files(&gathering, FILE_ADDED, FILE_ADDED);
        keep_files(&gathering, FILE_REMOVED, FILE_REMOVED);
        pair_files(&commit->files);
    }
    hash_stream_free(gathering.hash);
    free(gathering.files.items);
    return read;
}

void delta_commit_free(struct delta_commit *commit)
{
    free(commit->files.items);
    arena_free(&commit->arena);
}
