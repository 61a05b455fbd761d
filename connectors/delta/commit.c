#include "connectors/delta/commit.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "connectors/files/file_scan.h"

static const char *const action_names[] = {
    [FILE_OF_CHANGES] = "cdc", [FILE_REMOVED] = "remove", [FILE_ADDED] = "add"};

struct gathering {
    struct delta_commit *commit;
    struct delta_head *head;
    struct hash_stream *hash;
    LIST(struct delta_file) files;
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
        LIST_PUSH(
            gathering->files,
            (struct delta_file){kind, action_text(&commit->arena, action_member(file, "path")),
                                arena_copy(&commit->arena, action_member(file, "partitionValues")),
                                action_member(file, "deletionVector").size > 0});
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

static bool find_modified(struct delta_commit *commit, const struct delta_log *log,
                          struct error *err)
{
    char *path = delta_log_commit_path(log, commit->version);
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (found)
        commit->modified_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    else
        file_scan_error(err, errno, "open", path);
    free(path);
    return found;
}

bool delta_commit_read(struct delta_commit *commit, const struct delta_log *log, int64_t version,
                       struct delta_head *head, struct error *err)
{
    arena_reset(&commit->arena);
    commit->version = version;
    commit->stated_ms = -1;
    commit->files.count = 0;
    struct gathering gathering = {commit, head, .hash = hash_stream_new()};
    bool read = delta_log_read(log, version, take_action, &gathering, err) &&
                find_modified(commit, log, err);
    commit->hash = hash_stream_value(gathering.hash);
    keep_files(&gathering, FILE_OF_CHANGES, FILE_OF_CHANGES);
    keep_files(&gathering, FILE_OF_CHANGES, FILE_OF_REMOVALS);
    if (commit->files.count == 0) {
        keep_files(&gathering, FILE_ADDED, FILE_ADDED);
        keep_files(&gathering, FILE_REMOVED, FILE_REMOVED);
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
