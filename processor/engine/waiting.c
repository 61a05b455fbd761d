#include "processor/engine/waiting.h"

#include "base/log.h"

/* On Kafka, each try fetches the record again. */
#define REST_MS 250

enum intake wait_begin(struct wait *wait, struct shard *shard, struct patience *patience,
                       int64_t now_ms, struct error *why)
{
    const char *table = shard->setup.table->name;
    *wait = (struct wait){true, wait->active ? wait->since_ms : now_ms, now_ms + REST_MS};
    if (patience->once && now_ms - wait->since_ms > TROUBLE_ONCE_MS) {
        wait_end(wait, shard, NULL);
        why->class = ERROR_TABLE;
        error_locate(why, "table \"%s\" stopped", table);
        error_detail(why,
                     "This has gone on for %d s. Nothing is lost: the next run goes on from here.",
                     TROUBLE_ONCE_MS / 1000);
        return INTAKE_STOPPED;
    }
    shard_set_wait(shard, why);
    if (!patience->warned || now_ms - patience->warned_ms >= WARNING_INTERVAL_MS) {
        log_table_warning(table, "table \"%s\" is waiting: %s. %s", table, why->message, why->hint);
        patience->warned = true;
        patience->warned_ms = now_ms;
    }
    return INTAKE_WAITING;
}

void wait_end(struct wait *wait, struct shard *shard, struct patience *patience)
{
    if (!wait->active)
        return;
    wait->active = false;
    /* If its other input still waits, that says so again at its next try. */
    shard_set_wait(shard, NULL);
    if (patience && patience->warned) {
        log_info("table \"%s\" goes on", shard->setup.table->name);
        patience->warned = false;
    }
}

void wait_for_path(struct shard *shard, const struct error *missing)
{
    const char *table = shard->setup.table->name;
    const struct error *shown = shard->progress.wait;
    if (missing && !shown) {
        shard_set_wait(shard, missing);
        log_table_warning(table, "table \"%s\" is waiting: %s. %s", table, missing->message,
                          missing->hint);
    } else if (!missing && shown && error_is(shown, "source_path_missing")) {
        shard_set_wait(shard, NULL);
        log_info("table \"%s\" goes on", table);
    }
}
