#include "connectors/delta/log.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "connectors/delta/file.h"
#include "connectors/files/file_scan.h"
#include "schemas/parquet/reader.h"
#include "schemas/record/limits.h"

#define VERSION_DIGITS 20
#define PART_DIGITS ((size_t)10)
#define READ_BYTES (64 * KIB)

struct log_versions {
    LIST(int64_t) commits;
};

static bool ends_with(const char *name, const char *ending)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ending) == 0;
}

/* After "N.checkpoint." come "parquet", "PART.PARTS.parquet", or a UUID and either ending. */
static void note_name(struct delta_log *log, struct log_versions *versions, const char *name)
{
    int64_t version =
        strlen(name) > VERSION_DIGITS ? action_number((struct slice){name, VERSION_DIGITS}) : -1;
    if (version < 0 || version == INT64_MAX)
        return;
    struct slice rest = slice_of(name + VERSION_DIGITS);
    if (slice_equal(rest, SLICE(".json")))
        LIST_PUSH(versions->commits, version);
    if (!slice_starts_with(rest, SLICE(".checkpoint.")) ||
        !(ends_with(name, ".parquet") || ends_with(name, ".json")))
        return;
    rest = slice_after(rest, strlen(".checkpoint."));
    uint64_t parts;
    if (rest.size != 2 * (PART_DIGITS + 1) + strlen("parquet") ||
        !text_to_unsigned((struct slice){rest.data + PART_DIGITS + 1, PART_DIGITS}, &parts))
        parts = 1;
    LIST_PUSH(log->checkpoints,
              (struct delta_checkpoint){version, arena_text(&log->arena, slice_of(name)), parts});
}

static int compare_versions(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a < b) - (a > b);
}

static int compare_checkpoints(const void *left, const void *right)
{
    const struct delta_checkpoint *a = left;
    const struct delta_checkpoint *b = right;
    int order = compare_versions(&a->version, &b->version);
    return order ? order : (a->part_count > b->part_count) - (a->part_count < b->part_count);
}

static bool has_commit(const struct delta_log *log, int64_t version)
{
    char *path = delta_log_commit_path(log, version);
    struct stat status;
    bool found = stat(path, &status) == 0;
    free(path);
    return found;
}

static void find_range(struct delta_log *log, struct log_versions *versions)
{
    int64_t *commits = versions->commits.items;
    size_t count = versions->commits.count;
    if (count)
        qsort(commits, count, sizeof *commits, compare_versions);
    if (log->checkpoints.count)
        qsort(log->checkpoints.items, log->checkpoints.count, sizeof *log->checkpoints.items,
              compare_checkpoints);
    log->latest = MAX(count ? commits[0] : NO_VERSION,
                      log->checkpoints.count ? log->checkpoints.items->version : NO_VERSION);
    /* A listing can miss a commit that is made meanwhile, and yet have the next. */
    size_t next = 0;
    for (log->oldest = log->latest + 1; log->oldest > 0; log->oldest--) {
        if (next < count && commits[next] == log->oldest - 1)
            next++;
        else if (!has_commit(log, log->oldest - 1))
            break;
    }
}

bool delta_log_list(struct delta_log *log, struct error *err)
{
    arena_reset(&log->arena);
    log->checkpoints.count = 0;
    struct log_versions versions = {0};
    const char *path = arena_format(&log->arena, "%s/" DELTA_LOG, log->path);
    DIR *folder = opendir(path);
    int failure = folder || errno == ENOENT ? 0 : errno;
    while (folder) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            failure = errno;
            closedir(folder);
            break;
        }
        note_name(log, &versions, entry->d_name);
    }
    find_range(log, &versions);
    free(versions.commits.items);
    return !failure || file_scan_error(err, failure, "list the folder", path);
}

void delta_log_free(struct delta_log *log)
{
    free(log->checkpoints.items);
    arena_free(&log->arena);
}

char *delta_log_commit_path(const struct delta_log *log, int64_t version)
{
    return memory_format("%s/" DELTA_LOG "/%0*" PRId64 ".json", log->path, VERSION_DIGITS, version);
}

struct lines {
    const char *path;
    delta_visit *visit;
    void *context;
    struct json_document document;
    size_t count, action_count;
};

static bool take_line(struct lines *lines, struct slice line, struct error *err)
{
    lines->count++;
    if (line.size == 0 || slice_equal(line, SLICE("\r")))
        return true;
    if (!json_parse(&lines->document, line, 0, err) || lines->document.tokens->kind != JSON_OBJECT)
        return delta_damaged(err, lines->path, "line %zu is not a JSON object", lines->count);
    lines->action_count++;
    lines->visit(lines->context, lines->document.tokens->text);
    return true;
}

static bool take_lines(struct lines *lines, FILE *file, struct buffer *line, struct error *err)
{
    char piece[READ_BYTES];
    for (size_t size;
         !feof(file) && !ferror(file) && (size = fread(piece, 1, sizeof piece, file));) {
        struct slice rest = {piece, size};
        for (const char *end; (end = memchr(rest.data, '\n', rest.size)); line->size = 0) {
            size_t taken = (size_t)(end - rest.data);
            buffer_append(line, (struct slice){rest.data, taken});
            rest = slice_after(rest, taken + 1);
            if (!take_line(lines, buffer_slice(line), err))
                return false;
        }
        buffer_append(line, rest);
        if (line->size > RECORD_BYTES_MAX)
            return delta_unsupported(err, lines->path, "an action above the limit of 16 MiB");
    }
    if (ferror(file))
        return file_scan_error(err, errno, "read", lines->path);
    return take_line(lines, buffer_slice(line), err) &&
           (lines->action_count || delta_damaged(err, lines->path, "it has no action"));
}

static bool read_json(const char *path, delta_visit *visit, void *context, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return file_scan_error(err, errno, "open", path);
    struct lines lines = {path, visit, .context = context};
    struct buffer line = {0};
    bool read = take_lines(&lines, file, &line, err);
    buffer_free(&line);
    json_document_free(&lines.document);
    fclose(file);
    return read;
}

/* A checkpoint's remove actions are only for VACUUM. */
static bool read_parquet(const char *path, bool for_files, delta_visit *visit, void *context,
                         struct error *err)
{
    const struct slice head[] = {SLICE("protocol"), SLICE("metaData"), SLICE("txn")};
    const struct slice files[] = {SLICE("add"), SLICE("sidecar")};
    struct parquet_reader *reader = parquet_reader_open(path, err);
    if (!reader)
        return false;
    parquet_reader_pick(reader, for_files ? files : head,
                        for_files ? ARRAY_COUNT(files) : ARRAY_COUNT(head));
    struct parquet_row row;
    enum parquet_step step;
    bool has_any = parquet_reader_types(reader)->count;
    while ((step = has_any ? parquet_reader_next(reader, &row, err) : PARQUET_END) == PARQUET_ROW)
        visit(context, row.text);
    parquet_reader_free(reader);
    return step == PARQUET_BAD_ROW ? delta_damaged(err, path, "an action does not decode")
                                   : step == PARQUET_END;
}

bool delta_log_read(const struct delta_log *log, int64_t version, delta_visit *visit, void *context,
                    struct error *err)
{
    if (version < log->oldest && !has_commit(log, version))
        return delta_log_lost(log, version, log->oldest, err);
    char *path = delta_log_commit_path(log, version);
    bool read = read_json(path, visit, context, err);
    free(path);
    return read;
}

/* The first file of the newest checkpoint that has all its parts, or NULL. */
static const struct delta_checkpoint *find_checkpoint(const struct delta_log *log, int64_t version)
{
    for (size_t i = 0; i < log->checkpoints.count; i++) {
        const struct delta_checkpoint *first = &log->checkpoints.items[i];
        if (first->version <= version && first->part_count > 0 &&
            first->part_count <= log->checkpoints.count - i &&
            compare_checkpoints(first, first + first->part_count - 1) == 0)
            return first;
    }
    return NULL;
}

bool delta_log_reaches(const struct delta_log *log, int64_t version)
{
    const struct delta_checkpoint *checkpoint = find_checkpoint(log, version);
    int64_t first = checkpoint ? checkpoint->version + 1 : 0;
    return first > version || first >= log->oldest;
}

struct log_replay {
    bool for_files;
    delta_visit *visit;
    void *context;
    LIST(const char *) sidecars; /* Their URIs. */
    struct arena arena;
};

static void take_from_checkpoint(void *context, struct slice action)
{
    struct log_replay *replay = context;
    struct slice sidecar = replay->for_files ? action_member(action, "sidecar") : NO_SLICE;
    if (sidecar.size)
        LIST_PUSH(replay->sidecars, action_text(&replay->arena, action_member(sidecar, "path")));
    else
        replay->visit(replay->context, action);
}

/* A checkpoint of version 2 may leave its add actions to sidecars, which are all in one folder. */
static bool read_checkpoint(const struct delta_log *log, const struct delta_checkpoint *first,
                            struct log_replay *replay, struct error *err)
{
    struct arena *arena = &replay->arena;
    bool read = true;
    for (size_t i = 0; read && i < first->part_count; i++) {
        const char *path = arena_format(arena, "%s/" DELTA_LOG "/%s", log->path, first[i].name);
        read = ends_with(path, ".json")
                   ? read_json(path, take_from_checkpoint, replay, err)
                   : read_parquet(path, replay->for_files, take_from_checkpoint, replay, err);
    }
    const char *folder = arena_format(arena, "%s/" DELTA_LOG "/_sidecars", log->path);
    for (size_t i = 0; read && i < replay->sidecars.count; i++) {
        const char *uri = replay->sidecars.items[i], *slash = strrchr(uri, '/');
        read = read_parquet(delta_path_of(arena, folder, slash ? slash + 1 : uri), true,
                            replay->visit, replay->context, err);
    }
    free(replay->sidecars.items);
    arena_free(arena);
    return read;
}

static bool replay_to(const struct delta_log *log, int64_t version, struct log_replay replay,
                      struct error *err)
{
    const struct delta_checkpoint *checkpoint = find_checkpoint(log, version);
    bool read = !checkpoint || read_checkpoint(log, checkpoint, &replay, err);
    for (int64_t next = checkpoint ? checkpoint->version + 1 : 0; read && next <= version; next++)
        read = delta_log_read(log, next, replay.visit, replay.context, err);
    return read;
}

bool delta_log_replay(const struct delta_log *log, int64_t version, delta_visit *visit,
                      void *context, struct error *err)
{
    return replay_to(log, version, (struct log_replay){false, visit, .context = context}, err);
}

bool delta_log_replay_files(const struct delta_log *log, int64_t version, delta_visit *visit,
                            void *context, struct error *err)
{
    return replay_to(log, version, (struct log_replay){true, visit, .context = context}, err);
}

bool delta_log_modified(const struct delta_log *log, int64_t version, int64_t *time_ms,
                        struct error *err)
{
    const struct delta_checkpoint *checkpoint =
        version < log->oldest ? find_checkpoint(log, version) : NULL;
    char *path = checkpoint && !has_commit(log, version)
                     ? memory_format("%s/" DELTA_LOG "/%s", log->path, checkpoint->name)
                     : delta_log_commit_path(log, version);
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (found)
        *time_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    else
        file_scan_error(err, errno, "open", path);
    free(path);
    return found;
}

bool delta_log_lost(const struct delta_log *log, int64_t version, int64_t first_whole,
                    struct error *err)
{
    error_set(err, ERROR_TABLE, "delta_log_lost",
              "the Delta table \"%s\" has lost its log of version %" PRId64, log->path, version);
    error_detail(err, "Its log is whole only from version %" PRId64 " on.", first_whole);
    return error_hint(err,
                      "Restore the log. " DELTA_START_AGAIN " With start = %" PRId64 " the earlier "
                      "rows are left out. delta.logRetentionDuration must be above the time "
                      "between runs.",
                      first_whole);
}
