#include "processor/admin/drop.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/fault.h"
#include "connectors/remote.h"
#include "processor/plan/topics.h"
#include "processor/protocol/requests.h"
#include "processor/query/mirror.h"

/* On files, it is there from a drop's start to its end. */
static const char *marker_of(struct repair_session *session, const char *table)
{
    return arena_format(&session->arena, "%s/.dropping-%s", session->options->state_folder, table);
}

bool drop_has_begun(struct repair_session *session, const char *table)
{
    return session->broker ? control_dropped(session->control, table, &(int64_t){0})
                           : !strchr(table, '/') && access(marker_of(session, table), F_OK) == 0;
}

/* A crash may have left the last commit unpublished, and nobody else will know that it counts. */
static bool settle_feed(struct repair_session *session, const char *table, struct error *err)
{
    struct image live = {0};
    bool settled = image_load(&live, session->store, table, err);
    if (settled && live.definition) {
        struct file_sink *sink = file_sink_open(
            folder_name(&session->arena, session->options->state_folder, table, TOPIC_FEED),
            live.shards[0].progress.commit, err);
        settled = sink || error_is(err, "feed_ahead_of_state");
        file_sink_close(sink);
    }
    image_free(&live);
    return settled;
}

static bool drop_on_files(struct repair_session *session, const char *table, struct error *err)
{
    const char *state_folder = session->options->state_folder;
    const char *marker = marker_of(session, table);
    const char *letters = folder_name(&session->arena, state_folder, table, TOPIC_DEAD_LETTERS);
    if (!disk_write_file(marker, SLICE(""), err) || !settle_feed(session, table, err) ||
        !requests_remove_table(state_folder, table, err))
        return false;
    disk_remove(letters);
    if (access(letters, F_OK) == 0)
        return error_system(err, EACCES, "remove", letters);
    fault_point("dropping");
    return store_drop_table(session->store, table, err) &&
           (unlink(marker) == 0 || error_system(err, errno, "remove", marker));
}

/* It returns once the brokers no longer show the topic, so that it can be made again. */
static bool delete_topic(struct repair_session *session, const char *table, enum topic_role role,
                         struct error *err)
{
    struct topic_info topic = {
        .name = topic_name(&session->arena, session->options->name, table, role)};
    int64_t started_ms = clock_steady_ms();
    do {
        if (!session_tend(session, err))
            return false;
        if (!kafka_delete_topic(session->broker, topic.name, err))
            continue;
        if (!remote_describe(session->broker, &topic, 1, err))
            return false;
        if (topic.partition_count == 0)
            return true;
        error_set(err, ERROR_RETRY, "topic_not_deleted", "topic \"%s\" is still there", topic.name);
        error_hint(err,
                   "A client may be creating it again. Stop that, and give the command again.");
    } while (remote_should_retry(started_ms, err));
    return false;
}

static bool forget_definition(struct repair_session *session, const char *table, struct error *err)
{
    const struct definition *agreed = control_definition(session->control, table);
    struct partition_offset letters = {
        .topic = topic_name(&session->arena, session->options->name, NULL, TOPIC_DEAD_LETTERS)};
    if (!remote_query_bounds(session->broker, BOUND_NEWEST, &letters, 1, err) ||
        !session_tend(session, err))
        return false;
    struct buffer message = {0};
    control_pack_drop(&message, table, agreed ? agreed->changelog_id : "", MAX(letters.offset, 0));
    return session_append_control(session, &message, err);
}

static bool drop_mirrored(struct repair_session *session, const char *table, struct error *err)
{
    const struct run_options *options = session->options;
    if (access(arena_format(&session->arena, "%s/mirror", options->state_folder), F_OK) != 0)
        return true;
    struct store *mirror =
        mirror_open_store(options->state_folder, options->name, session->budget.store_bytes, err);
    bool dropped = mirror && store_drop_table(mirror, table, err);
    store_close(mirror);
    return dropped;
}

static void remove_side_files(struct repair_session *session, const char *table)
{
    const char *state_folder = session->options->state_folder;
    disk_remove(arena_format(&session->arena, "%s/skipped/%s", state_folder, table));
    disk_remove(arena_format(&session->arena, "%s/loads/%s.plan", state_folder, table));
}

bool drop_table(struct repair_session *session, const char *table, struct error *err)
{
    remove_side_files(session, table);
    if (!session->broker)
        return drop_on_files(session, table, err);
    if (!delete_topic(session, table, TOPIC_CHANGELOG, err))
        return false;
    fault_point("dropping");
    return delete_topic(session, table, TOPIC_INBOX, err) &&
           forget_definition(session, table, err) && store_drop_table(session->store, table, err) &&
           drop_mirrored(session, table, err);
}
