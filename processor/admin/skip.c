#include "processor/admin/skip.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "connectors/remote.h"
#include "processor/admin/send.h"
#include "processor/query/mirror.h"

#define STANDARD_INPUT "standard input"

/* Takes ":NUMBER" off the end. */
static bool take_number(struct slice *place, uint64_t highest, uint64_t *number)
{
    const char *colon = memrchr(place->data, ':', place->size);
    if (!colon || colon == place->data)
        return false;
    size_t size = (size_t)(colon - place->data);
    if (!text_to_unsigned(slice_after(*place, size + 1), number) || *number > highest)
        return false;
    place->size = size;
    return true;
}

/* Where a pipeline has both kinds of source, a place is in a topic only if it names one. */
static bool is_in_file(const struct pipeline *pipeline, const char *typed, struct arena *arena)
{
    if (!pipeline->reads_files || !pipeline->reads_topics || !typed)
        return pipeline->reads_files;
    const char *topic = arena_text(arena, (struct slice){typed, strcspn(typed, ":")});
    for (size_t i = 0; i < pipeline->table_count; i++) {
        for (size_t flow = 0; flow < pipeline->tables[i].flow_count; flow++) {
            const struct source *source = pipeline->tables[i].flows[flow].source;
            if (source->kind != SOURCE_PATH && strcmp(source->location, topic) == 0)
                return false;
        }
    }
    const struct table *matched = NULL;
    struct error ignored;
    return strchr(typed, ':') == strrchr(typed, ':') ||
           (pipeline_match_topic(pipeline, topic, arena, &matched, &ignored) && !matched);
}

static bool read_place(struct skip *skip, const char *typed, struct arena *arena, struct error *err)
{
    struct slice place = slice_of(typed ? typed : "");
    uint64_t offset = 0;
    uint64_t partition = 0;
    bool valid = take_number(&place, INT64_MAX, &offset);
    if (!skip->of_file) {
        valid = valid && take_number(&place, INT32_MAX, &partition);
    } else {
        /* A file may also be given as a topic with the one partition 0. */
        uint64_t zero;
        take_number(&place, 0, &zero);
        valid = valid && offset > 0;
    }
    skip->source = arena_text(arena, place);
    skip->partition = (int32_t)partition;
    skip->offset = (int64_t)offset;
    if (valid)
        return true;
    error_set(err, ERROR_USAGE, "flag_invalid", "\"dead-letters skip\" needs --at %s",
              skip->of_file ? "FILE:LINE" : "TOPIC:PARTITION:OFFSET");
    return error_hint(err, "`tideline status` shows the error of a stopped table, with its place.");
}

static const char *real_path(struct arena *arena, const char *path)
{
    char *real = realpath(path, NULL);
    const char *copy = real ? arena_text(arena, slice_of(real)) : NULL;
    free(real);
    return copy;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Returns the file's path as a writer would reach it through this source, or NULL if the source
 * does not hold it. It may be given by any path, or by its name in the source's folder. */
static const char *path_in_source(const struct source *source, const char *file,
                                  struct arena *arena)
{
    const char *path = source->path;
    if (strcmp(path, "-") == 0)
        return strcmp(file, "-") == 0 || strcmp(file, STANDARD_INPUT) == 0 ? STANDARD_INPUT : NULL;
    const char *real_source = real_path(arena, path);
    const char *real_file = real_path(arena, file);
    if (!real_source)
        return NULL;
    if (is_file(path)) {
        bool same = real_file && strcmp(real_file, real_source) == 0;
        return same || strcmp(file, strrchr(real_source, '/') + 1) == 0 ? path : NULL;
    }
    const char *folder =
        arena_format(arena, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    const char *real_folder = arena_format(arena, "%s/", real_source);
    const char *name = file;
    if (slice_starts_with(slice_of(file), slice_of(folder)))
        name = file + strlen(folder);
    else if (real_file && slice_starts_with(slice_of(real_file), slice_of(real_folder)))
        name = real_file + strlen(real_folder);
    const char *reached = arena_format(arena, "%s%s", folder, name);
    return is_file(reached) ? reached : NULL;
}

static void add_spelling(struct skip *skip, const char *spelling)
{
    for (size_t i = 0; spelling && i < skip->spellings.count; i++)
        if (strcmp(skip->spellings.items[i], spelling) == 0)
            return;
    if (spelling)
        LIST_PUSH(skip->spellings, spelling);
}

static bool reads(struct skip *skip, const struct source *source, struct arena *arena)
{
    if ((source->kind == SOURCE_PATH) != skip->of_file)
        return false;
    if (!skip->of_file)
        return strcmp(source->location, skip->source) == 0;
    const char *path = path_in_source(source, skip->source, arena);
    add_spelling(skip, path);
    add_spelling(skip, path ? real_path(arena, path) : NULL);
    return path != NULL;
}

static bool find_tables(struct skip *skip, const struct pipeline *pipeline, struct arena *arena,
                        struct error *err)
{
    add_spelling(skip, skip->source);
    for (size_t i = 0; i < pipeline->table_count; i++) {
        const struct table *table = &pipeline->tables[i];
        bool read = false;
        for (size_t flow = 0; flow < table->flow_count; flow++)
            read |= reads(skip, table->flows[flow].source, arena);
        if (read)
            LIST_PUSH(skip->tables, table->name);
    }
    const struct table *matched = NULL;
    if (!skip->of_file && !pipeline_match_topic(pipeline, skip->source, arena, &matched, err))
        return false;
    if (matched)
        LIST_PUSH(skip->tables, matched->name);
    if (skip->tables.count)
        return true;
    error_set(err, ERROR_USAGE, "source_unknown", "no table of the pipeline reads %s \"%s\"",
              skip->of_file ? "file" : "topic", skip->source);
    return error_hint(err, "Give --at the place that the table's error names.");
}

static bool check_record_exists(struct skip *skip, struct broker *broker, struct error *err)
{
    struct topic_info topic = {.name = skip->source};
    struct partition_offset end = {.topic = skip->source, .partition = skip->partition};
    struct partition_offset oldest = end;
    if (!remote_describe(broker, &topic, 1, err) ||
        (skip->partition < topic.partition_count &&
         (!remote_query_bounds(broker, BOUND_OLDEST, &oldest, 1, err) ||
          !remote_query_bounds(broker, BOUND_NEWEST, &end, 1, err))))
        return false;
    skip->oldest = oldest.offset;
    if (skip->offset < end.offset)
        return true;
    error_set(err, ERROR_USAGE, "record_unknown",
              "topic \"%s\" has no record at partition %" PRId32 " offset %" PRId64, skip->source,
              skip->partition, skip->offset);
    return error_hint(err, "Give --at the place that the table's error names.");
}

static bool check_view(struct skip *skip, const struct view *view, const struct pipeline *pipeline,
                       struct error *err)
{
    if (view->broker)
        return skip->of_file || check_record_exists(skip, view->broker, err);
    if (view_is_of_files(view) && !pipeline->reads_topics)
        return true;
    error_set(err, ERROR_USAGE, "state_other_owner", "%s, so the skip must go through the brokers",
              pipeline->reads_topics ? "the pipeline reads topics"
                                     : "this state is a Kafka group's");
    return error_hint(err, "Give this command the --state, -b and --name that `run` was given.");
}

static bool has_reported_loss(const struct skip *skip, const struct table_view *table)
{
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++) {
        struct source_partition source_partition = table->definition->source_partitions[i];
        const struct progress *progress = &table->shards[i].progress;
        if (progress->stop && error_is(progress->stop, "source_offset_expired") &&
            progress->source_offset == skip->offset &&
            source_partition.partition == skip->partition &&
            strcmp(table->definition->flows[source_partition.flow].source, skip->source) == 0)
            return true;
    }
    return false;
}

/* The command answers the error that a table has reported. One that was given for a bad record
 * never accepts a loss, however often it is repeated. */
static bool choose_request(struct skip *skip, struct view *view, struct error *err)
{
    bool expired = !skip->of_file && skip->offset < skip->oldest;
    if (skip->accepts_loss && !expired) {
        error_set(err, ERROR_USAGE, "flag_invalid", "no record has expired at that place");
        return error_hint(err, "To set a bad record aside, leave out --accept-loss.");
    }
    if (skip->accepts_loss || !expired ||
        control_skips(view->control, skip->source, skip->partition, skip->offset))
        return true;
    if (!mirror_follow(view, NULL, err))
        return false;
    for (size_t i = 0; i < view->tables.count; i++)
        skip->accepts_loss |= has_reported_loss(skip, &view->tables.items[i]);
    return true;
}

bool skip_send(const struct skip *skip, struct view *view, struct error *err)
{
    size_t count = skip->spellings.count;
    struct request *requests = arena_zeroed(&view->arena, count, sizeof *requests);
    struct buffer packed = {0};
    for (size_t i = 0; i < count; i++) {
        packed.size = 0;
        if (skip->accepts_loss)
            control_pack_loss(&packed, skip->source, skip->partition, skip->offset, skip->oldest);
        else
            control_pack_skip(&packed, skip->spellings.items[i], skip->partition, skip->offset);
        requests[i] = (struct request){"", arena_copy(&view->arena, buffer_slice(&packed))};
    }
    buffer_free(&packed);
    return send_control(view, requests, count, err);
}

bool skip_locate(struct skip *skip, const struct pipeline *pipeline, const char *typed,
                 struct arena *arena, struct error *err)
{
    skip->of_file = is_in_file(pipeline, typed, arena);
    return read_place(skip, typed, arena, err) && find_tables(skip, pipeline, arena, err);
}

bool skip_check(struct skip *skip, struct view *view, const struct pipeline *pipeline,
                struct error *err)
{
    return check_view(skip, view, pipeline, err) && choose_request(skip, view, err);
}

void skip_free(struct skip *skip)
{
    free(skip->spellings.items);
    free(skip->tables.items);
}
