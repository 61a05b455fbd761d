/* worker_metrics.c: a member's sheet of readings. */
#include "processor/group/worker_internal.h"

static void read_seat(struct seat *seat, struct sheet *sheet, struct shard_reading *reading)
{
    if (seat->phase == SEAT_RUNNING) {
        gauge_read(&seat->gauge, seat->shard, sheet, reading);
        reading->record_ms = seat->committed_record_ms > 0 ? seat->committed_record_ms : UNKNOWN;
        reading->unread_bytes = seat->files ? seat_files_unread_bytes(seat) : 0;
    } else if (seat->phase == SEAT_RESTORING) {
        reading->activity = ACTIVITY_RESTORING;
        reading->restore_remaining = MAX(seat->restore.end - seat->restore.offset, 0);
    }
}

static void add_shard(struct worker *worker, const struct group_table *table,
                      const struct definition *definition, size_t index, struct sheet *sheet,
                      struct table_reading *into)
{
    struct seat *seat = index < table->seats.count ? table->seats.items[index] : NULL;
    bool local = seat || (table->definition && (table->problem || worker->seats_due) &&
                          seats_own_shard(worker, table, index));
    if (!local && worker->setup.number > 0)
        return;
    struct anchor anchor = definition->anchors[index];
    const struct defined_flow *flow = &definition->flows[anchor.flow];
    struct shard_reading *reading = sheet_add_shard(sheet, into, (int32_t)index, flow->source);
    reading->local = local;
    reading->activity = local ? ACTIVITY_WAITING : ACTIVITY_ELSEWHERE;
    reading->reads = flow->files ? READS_FILES : flow->once ? READS_TOPIC_ONCE : READS_TOPIC;
    reading->partition = anchor.partition;
    reading->once_end = anchor.end;
    if (seat)
        read_seat(seat, sheet, reading);
    if (local && table->problem)
        reading->activity = ACTIVITY_STOPPED;
}

static void add_table(struct worker *worker, const struct group_table *table, struct sheet *sheet)
{
    /* A table that was stopped from the start has taken up no definition, yet has shards. */
    const struct definition *definition =
        table->definition ? table->definition
                          : control_definition(worker->control, table->table->name);
    size_t shard_count = definition ? (size_t)definition->shard_count : 0;
    struct table_reading *reading =
        sheet_add_table(sheet, table->table, definition, &table->tally, shard_count);
    reading->inbox = arena_text(&sheet->arena, slice_of(table->inbox.info.name));
    reading->problem = sheet_copy_error(sheet, table->problem);
    for (size_t i = 0; i < shard_count; i++)
        add_shard(worker, table, definition, i, sheet, reading);
}

/* A stopped table does not count: a restart that mends it must be able to roll through. */
static const char *find_unready(const struct worker *worker)
{
    if (!worker->surveyed)
        return "starting";
    if (worker->subscribed_count && !worker->assigned)
        return "joining the group";
    for (size_t i = 0; i < worker->tables.count; i++)
        if (!worker->tables.items[i]->problem && !worker->tables.items[i]->definition)
            return "agreeing on a table's definition";
    const char *unready = worker->assigned && worker->seats_due ? "taking over shards" : NULL;
    for (size_t i = 0; i < worker->seats.count; i++) {
        const struct seat *seat = worker->seats.items[i];
        if (seat->phase == SEAT_RESTORING)
            return "restoring shards";
        if (seat->phase != SEAT_RUNNING && !seat->table->problem)
            unready = "taking over shards";
    }
    return unready;
}

void worker_publish_sheet(struct worker *worker)
{
    int64_t now_ms = worker->setup.steady_ms();
    if (now_ms < worker->sheet_due_ms)
        return;
    worker->sheet_due_ms = now_ms + SHEET_INTERVAL_MS;
    struct sheet *sheet = sheet_new(worker->tables.count, now_ms);
    sheet->unready = find_unready(worker);
    for (size_t i = 0; i < worker->tables.count; i++)
        add_table(worker, worker->tables.items[i], sheet);
    readings_publish(worker->setup.readings, worker->setup.number, sheet);
}
