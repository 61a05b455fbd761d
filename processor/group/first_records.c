/* first_records.c: the oldest records of each partition, for a new table's first decision.
 *
 * Under INTO *, a table must have an excepted column only from the first record that had it. One
 * partition of a backlog may start after the column was renamed, so all must be looked at before
 * any row is published. */
#include <assert.h>
#include <stdlib.h>

#include "processor/group/worker_internal.h"

/* The very first may be a delete or a tombstone, which need not have the column. */
#define RECORDS_PER_PARTITION 8

struct probe {
    struct stream_reader reader;
    int64_t offset;
    size_t count;
};

struct first_records {
    struct probe *probes; /* NULL until they have started. */
    size_t probe_count, unfinished;
    LIST(struct record) records;
    struct arena arena;
};

static bool is_wanted(const struct task *task)
{
    const struct group_table *table = task->table;
    uint32_t flow = task->source_partition.flow;
    return table->table->from_pattern && table->table->flow_count == 1 && table->definition &&
           table->table->flows[flow].columns.kind == PICK_EXCEPT &&
           table->definition->shard_count > 1 && !table->definition->flows[flow].format[0];
}

static bool are_read(const struct first_records *first)
{
    return first->probes && first->unfinished == 0;
}

static bool take(struct stream_reader *reader, const struct delivery *deliveries, size_t count,
                 struct error *err)
{
    struct first_records *first = reader->owner;
    struct probe *probe = (struct probe *)reader;
    (void)count;
    (void)err;
    if (deliveries->kind == DELIVERY_RECORD) {
        LIST_PUSH(first->records, record_copy(&deliveries->record, &first->arena));
        probe->offset = deliveries->record.offset + 1;
        if (++probe->count < RECORDS_PER_PARTITION)
            return true;
    }
    reader_pause(reader);
    first->unfinished--;
    return true;
}

/* After a failure it is tried again at the next step. The topic check reports what lasts. */
static void start(struct first_records *first, const struct task *task)
{
    const struct definition *definition = task->table->definition;
    struct partition_offset *oldest =
        memory_zeroed((size_t)definition->shard_count, sizeof *oldest);
    size_t count = 0;
    for (int32_t i = 0; i < definition->shard_count; i++)
        if (definition->source_partitions[i].flow == task->source_partition.flow)
            oldest[count++] = (struct partition_offset){
                .topic = task_topic(task), .partition = definition->source_partitions[i].partition};
    struct error ignored;
    if (CALL(task->worker, query_bounds, BOUND_OLDEST, oldest, count, &ignored)) {
        first->probes = arena_zeroed(&first->arena, count, sizeof *first->probes);
        first->probe_count = first->unfinished = count;
    }
    for (size_t i = 0; i < first->probe_count; i++) {
        assert(first->probes);
        struct probe *probe = &first->probes[i];
        probe->offset = MAX(oldest[i].offset, 0);
        probe->reader = (struct stream_reader){take, first, .offset = &probe->offset};
        reader_join(&probe->reader, &task->worker->streams, oldest[i].topic, oldest[i].partition);
        reader_start(&probe->reader);
    }
    free(oldest);
}

bool first_records_add(struct task *task, struct record **samples, size_t *count)
{
    if (!is_wanted(task))
        return true;
    if (!task->table->first_records)
        task->table->first_records = memory_zeroed(1, sizeof *task->table->first_records);
    const struct first_records *first = task->table->first_records;
    task->awaits_first_records = !are_read(first);
    if (task->awaits_first_records)
        return false;
    struct record *all =
        arena_zeroed(&task->worker->scratch, *count + first->records.count, sizeof *all);
    memcpy(all, *samples, *count * sizeof *all);
    for (size_t i = 0; i < first->records.count; i++)
        all[(*count)++] = first->records.items[i];
    *samples = all;
    return true;
}

bool first_records_tend(struct task *task)
{
    struct first_records *first = task->table->first_records;
    if (first && !is_wanted(task)) {
        for (size_t i = 0; i < first->probe_count; i++)
            reader_leave(&first->probes[i].reader);
        first_records_free(task->table);
        first = NULL;
    }
    if (!task->awaits_first_records)
        return false;
    if (first && !first->probes)
        start(first, task);
    task->awaits_first_records = first && !are_read(first);
    return !task->awaits_first_records;
}

void first_records_free(struct group_table *table)
{
    struct first_records *first = table->first_records;
    if (!first)
        return;
    free(first->records.items);
    arena_free(&first->arena);
    free(first);
    table->first_records = NULL;
}
