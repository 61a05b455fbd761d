/* missing_keys.c: decides what becomes of the live keys that a snapshot lacks. */
#include "base/log.h"
#include "processor/cli/dead_letters.h"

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

static bool send_choice(struct view *view, const char *table, const char *snapshot,
                        enum missing_keys choice, struct error *err)
{
    struct buffer packed = {0};
    control_pack_missing_keys(&packed, table, snapshot, choice);
    bool sent =
        dead_letters_send_control(view, &(struct request){"", buffer_slice(&packed)}, 1, err);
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

static bool choose(const struct call *call, enum missing_keys choice, struct error *err)
{
    const char *snapshot = call->operands[1];
    struct view *view = stored_open(call, err);
    const struct table_view *table = view ? stored_read_table(view, call->operands[0], err) : NULL;
    bool done =
        table && check_reachable(view, err) && check_awaited(table, snapshot, &view->arena, err) &&
        (!call_has(call, FLAG_EXECUTE) || send_choice(view, table->name, snapshot, choice, err));
    if (done) {
        log_info("table \"%s\" %s the keys that snapshot %s lacks, and goes on", table->name,
                 choice == MISSING_KEYS_CLOSE ? "deletes" : "keeps", snapshot);
        dead_letters_log_outcome(call, view);
    }
    stored_close(view);
    return done;
}

bool command_close_missing(const struct call *call, struct error *err)
{
    return choose(call, MISSING_KEYS_CLOSE, err);
}

bool command_keep_missing(const struct call *call, struct error *err)
{
    return choose(call, MISSING_KEYS_KEEP, err);
}
