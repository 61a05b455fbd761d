#include "processor/admin/missing_keys.h"

#include "processor/admin/send.h"

/* Whether a shard of the table has stopped at that snapshot. */
static bool check_awaited(const struct table_view *table, const char *snapshot, struct arena *arena,
                          struct error *err)
{
    const char *words = arena_format(arena, " %s %s --execute`", table->name, snapshot);
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++) {
        const struct error *stop = table->shards[i].progress.stop;
        if (stop && strstr(stop->hint, words))
            return true;
    }
    error_set(err, ERROR_USAGE, "snapshot_unknown",
              "table \"%s\" has not stopped at snapshot \"%s\"", table->name, snapshot);
    return error_hint(err,
                      "`tideline status` shows the error of a stopped table, with this command. "
                      "Give both the --state, -b and --name that `run` was given.");
}

bool missing_keys_send(struct view *view, const char *table, const char *snapshot,
                       enum missing_keys choice, struct error *err)
{
    struct buffer packed = {0};
    control_pack_missing_keys(&packed, table, snapshot, choice);
    bool sent = send_control(view, &(struct request){"", buffer_slice(&packed)}, 1, err);
    buffer_free(&packed);
    return sent;
}

static bool check_reachable(const struct view *view, struct error *err)
{
    if (view->broker || view_is_of_files(view))
        return true;
    error_set(err, ERROR_USAGE, "state_other_owner",
              "this state is a Kafka group's, so the choice must go through the brokers");
    return error_hint(err, "Give this command the -b and --name that `run` was given.");
}

bool missing_keys_check(struct view *view, const struct table_view *table, const char *snapshot,
                        struct error *err)
{
    return check_reachable(view, err) && check_awaited(table, snapshot, &view->arena, err);
}
