#include "connectors/delta/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "connectors/delta/evolution.h"
#include "connectors/delta/snapshot.h"
#include "connectors/delta/vector.h"

/* Log cleanup keeps a checkpoint of the oldest version, and none of the one before. Some writers
 * keep only a later one, which serves if the schema has stayed the same until then. */
static bool find_head_before(const struct delta_log *log, int64_t version, struct delta_head *head,
                             struct error *err)
{
    int64_t known = version - 1;
    while (known < log->latest && !delta_log_reaches(log, known))
        known++;
    for (int64_t later = known; later > version; later--) {
        if (!delta_log_read(log, later, delta_head_take, head, err))
            return false;
        if (head->changed)
            return delta_log_lost(log, version, later, err);
    }
    return delta_log_replay(log, known, delta_head_take, head, err);
}

static bool find_names(struct delta_history *history, struct error *err)
{
    struct delta_head head = {0};
    if (!history->names && find_head_before(history->log, history->origin.version + 1, &head, err))
        history->names = delta_schema_read(&head, history->log->path, err);
    delta_head_free(&head);
    return history->names;
}

/* The head is that of `version`. */
static bool adopt_head(struct delta_history *history, int64_t version, struct error *err)
{
    delta_schema_free(history->earlier);
    history->earlier = NULL;
    if (history->schema && !history->head.changed)
        return true;
    history->head.changed = false;
    history->earlier = history->schema;
    history->schema = delta_schema_read(&history->head, history->log->path, err);
    if (!history->schema || history->origin.kind != ORIGIN_CHANGES ||
        version >= history->origin.version)
        return history->schema;
    if (!find_names(history, err))
        return false;
    evolution_take_names(history->schema, history->names);
    return true;
}

static bool starts_from_rows(const struct delta_history *history, int64_t version)
{
    return history->origin.kind == ORIGIN_ROWS && version == history->origin.version;
}

bool delta_history_seek(struct delta_history *history, int64_t version, struct error *err)
{
    const struct delta_log *log = history->log;
    if (starts_from_rows(history, version))
        return delta_log_replay(log, version, delta_head_take, &history->head, err) &&
               adopt_head(history, version, err);
    if (version < log->oldest)
        return delta_log_lost(log, version, log->oldest, err);
    history->guessed = version > 0 && !delta_log_reaches(log, version - 1);
    return version == 0 || (find_head_before(log, version, &history->head, err) &&
                            adopt_head(history, version - 1, err));
}

static bool list_files(struct delta_history *history, int64_t version, enum delta_file_kind kind,
                       struct error *err)
{
    struct delta_commit *commit = &history->commit;
    return delta_snapshot_list(history->log, version, kind, &commit->files, &commit->arena, err);
}

/* The version may have only a checkpoint. */
static bool read_rows(struct delta_history *history, int64_t version, struct error *err)
{
    struct delta_commit *commit = &history->commit;
    if (!(version >= history->log->oldest
              ? delta_commit_read(commit, history->log, version, NULL, err)
              : delta_commit_reset(commit, history->log, version, err)))
        return false;
    commit->files.count = 0;
    return list_files(history, version, FILE_ADDED, err);
}

/* Without the version before, the commit's own removals have to do. */
static bool replace_files(struct delta_history *history, bool guessed, struct error *err)
{
    struct delta_commit *commit = &history->commit;
    struct delta_files own = commit->files;
    commit->files = (struct delta_files){0};
    bool listed = list_files(history, commit->version, FILE_ADDED, err) &&
                  (guessed || list_files(history, commit->version - 1, FILE_REMOVED, err));
    for (size_t i = 0; guessed && i < own.count; i++)
        if (own.items[i].kind == FILE_REMOVED || own.items[i].kind == FILE_OF_REMOVALS)
            LIST_PUSH(commit->files, own.items[i]);
    free(own.items);
    return listed;
}

static bool lacks_partition_values(const struct delta_file *file)
{
    return file->kind == FILE_REMOVED && file->partition_values.size <= strlen("{}");
}

/* A remove action need not repeat them, and then the file's add action has them. */
static bool find_partition_values(struct delta_history *history, struct error *err)
{
    struct delta_commit *commit = &history->commit;
    bool lacking = false;
    for (size_t i = 0; i < commit->files.count; i++)
        lacking |= lacks_partition_values(&commit->files.items[i]);
    if (!lacking || !(history->earlier ? history->earlier : history->schema)->partitioned)
        return true;
    struct delta_files before = {0};
    bool listed = delta_snapshot_list(history->log, commit->version - 1, FILE_ADDED, &before,
                                      &commit->arena, err);
    for (size_t i = 0; listed && i < commit->files.count; i++) {
        struct delta_file *file = &commit->files.items[i];
        const struct delta_file *added = delta_snapshot_find(&before, file->path);
        if (added && lacks_partition_values(file))
            file->partition_values = added->partition_values;
    }
    free(before.items);
    return listed;
}

/* Where the schema before is not known, one that maps or widens its columns may have changed. */
static bool must_replace(const struct delta_history *history, bool guessed)
{
    bool later = history->commit.version > history->origin.version;
    if (!history->earlier || (history->origin.kind == ORIGIN_FORMAT_1 && !later))
        return false;
    return guessed ? later && history->schema->evolves
                   : evolution_changes_rows(history->earlier, history->schema);
}

bool delta_history_read(struct delta_history *history, int64_t version, struct error *err)
{
    bool guessed = history->guessed;
    history->guessed = history->replaces = false;
    if (starts_from_rows(history, version))
        return read_rows(history, version, err);
    if (!delta_commit_read(&history->commit, history->log, version, &history->head, err) ||
        !adopt_head(history, version, err))
        return false;
    history->replaces = must_replace(history, guessed);
    return history->replaces ? replace_files(history, guessed, err)
                             : find_partition_values(history, err);
}

void delta_history_free(struct delta_history *history)
{
    delta_commit_free(&history->commit);
    delta_schema_free(history->schema);
    delta_schema_free(history->earlier);
    delta_schema_free(history->names);
    delta_head_free(&history->head);
}

static bool check_files(const struct delta_history *history, struct error *err)
{
    const struct delta_commit *commit = &history->commit;
    const char *path = history->log->path;
    bool found = true;
    for (size_t i = 0; found && i < commit->files.count; i++) {
        const struct delta_file *file = &commit->files.items[i];
        struct delta_vector vector = {0};
        found = delta_path_check(file->path, path, commit->version, err) &&
                delta_vector_read(&vector, file->vector, path, commit->version, err);
        delta_vector_free(&vector);
    }
    return found;
}

/* These errors say that a part of the past is gone for good. Any other may be mended. */
static bool is_loss(const struct error *err)
{
    return strcmp(err->code, "delta_log_lost") == 0 || strcmp(err->code, "delta_file_lost") == 0 ||
           strcmp(err->code, "delta_unsupported") == 0;
}

bool delta_origin_choose(const struct delta_log *log, int64_t last, struct delta_origin *origin,
                         struct error *err)
{
    struct delta_history history = {log, .origin = {ORIGIN_CHANGES, last}};
    bool read = delta_history_seek(&history, 0, err), fed = true;
    for (int64_t version = 0; read && fed && version <= last; version++) {
        read = delta_history_read(&history, version, err);
        fed = !read || history.schema->has_feed || !history.commit.files.count;
        read = read && (!fed || check_files(&history, err));
    }
    delta_history_free(&history);
    *origin = (struct delta_origin){read && fed ? ORIGIN_CHANGES : ORIGIN_ROWS, last};
    if (!read && !is_loss(err))
        return false;
    if (origin->kind == ORIGIN_ROWS)
        log_info("reading \"%s\" from its rows in version %" PRId64 ", since %s", log->path, last,
                 read ? "its change data feed does not have all its changes" : err->message);
    return true;
}
