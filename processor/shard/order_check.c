#include "processor/shard/order_check.h"

#include "processor/shard/shard_internal.h"

/* Only the latest time is stored, so after a start all that is not later is in doubt. */
static struct log_watermark *watermark_of(struct shard *shard, const struct change *change)
{
    struct log_watermark *mark = &shard->log_watermarks[change->origin.flow];
    if (!mark->started) {
        mark->latest_ns = mark->other_server_ns = mark->inserted_ns = shard->progress.latest_ns;
        /* Format version 1 did not store even that. */
        bool unknown = mark->latest_ns == 0 && shard->progress.counts[COUNT_ROWS] > 0;
        mark->started_ns = unknown ? change->time_ns : mark->latest_ns;
        mark->started = true;
    }
    return mark;
}

static bool may_cross_servers(const struct log_watermark *mark, const struct change *change)
{
    uint32_t server = change->provenance.server;
    return server &&
           change->time_ns <= (server == mark->server ? mark->other_server_ns : mark->latest_ns);
}

bool order_is_in_doubt(struct shard *shard, const struct change *change)
{
    const struct provenance *from = &change->provenance;
    if (!from->producer || change->snapshot || change->image)
        return false;
    const struct log_watermark *mark = watermark_of(shard, change);
    if (may_cross_servers(mark, change) || change->departs ||
        (change->kind == CHANGE_DELETE && change->time_ns <= mark->inserted_ns))
        return true;
    if (from->clock != TIME_OF_STATEMENT && from->clock != TIME_OF_EITHER)
        return false;
    /* The highest position from before the start is not known. */
    if (mark->started_ns && change->time_ns - STATEMENT_DOUBT_NS <= mark->started_ns)
        return true;
    return change->position.count ? position_compare(&change->position, &mark->highest) < 0
                                  : change->time_ns < mark->latest_ns;
}

/* Whether only the key's stored position can show that a binlog was reset. */
static bool may_hide_reset(const struct change *change)
{
    const struct provenance *from = &change->provenance;
    return from->producer->binlog && from->clock == TIME_OF_STATEMENT && change->position.count &&
           !change->old_image.size && !from->inserts;
}

bool order_check(struct shard *shard, struct change *change, struct error *err)
{
    bind_old_image(shard->binders[change->origin.flow], change, &shard->columns, &shard->arena);
    if (!may_cross_servers(watermark_of(shard, change), change) && !may_hide_reset(change))
        return true;
    shard_peek(shard, change->key);
    if (fold_can_order(&shard->fold, change))
        return true;
    error_set(err, ERROR_RECORD, "order_undecided",
              "the change is from another server than its key's last one, or its log may have been "
              "reset, and nothing shows which of the two is later");
    error_detail(err, "Positions from two logs do not compare, and its time, its old image and the "
                      "order of the topic do not settle it.");
    return error_hint(err, "Set this record aside, and then have the source send the row again, by "
                           "an incremental snapshot or an update.");
}

void order_note(struct shard *shard, const struct change *change)
{
    const struct provenance *from = &change->provenance;
    if (!from->producer)
        return;
    struct log_watermark *mark = watermark_of(shard, change);
    if (from->server && from->server != mark->server) {
        mark->other_server_ns = mark->latest_ns;
        mark->server = from->server;
        mark->highest = (struct position){0};
    }
    if (from->clock == TIME_OF_STATEMENT &&
        (position_compare(&change->position, &mark->highest) > 0 ||
         change->time_ns - STATEMENT_DOUBT_NS > mark->highest_ns)) {
        mark->highest = change->position;
        mark->highest_ns = change->time_ns;
    }
    if (from->inserts)
        mark->inserted_ns = MAX(mark->inserted_ns, change->time_ns);
    mark->latest_ns = MAX(mark->latest_ns, change->time_ns);
    shard->progress.latest_ns = MAX(shard->progress.latest_ns, change->time_ns);
}
