#include "processor/snapshot/load_batch.h"

/* A batch ends after the poll that takes it past this size of values. */
#define BATCH_BYTES (512 * KIB)
#define POLL_RECORDS 256

/* A file's rows share their headers, which may hold a long schema, and so do the copies. */
static void keep(struct record *records, size_t count, struct arena *arena)
{
    struct headers last = {0}, copied = {0};
    for (struct record *record = records; record < records + count; record++) {
        if (record->fault || record->headers.get != last.get ||
            record->headers.handle != last.handle) {
            last = record->headers;
            *record = record_copy(record, arena);
            copied = record->headers;
            continue;
        }
        record->key = arena_copy_nullable(arena, record->key);
        record->value = arena_copy_nullable(arena, record->value);
        record->headers = copied;
    }
}

void load_batch_read(struct load_batch *batch, struct file_source *source)
{
    arena_reset(&batch->arena);
    batch->count = 0;
    size_t count, bytes = 0;
    do {
        struct record *records = batch->records + batch->count;
        batch->failed =
            !file_source_poll(source, records, MIN(POLL_RECORDS, CHUNK_RECORDS - batch->count),
                              &count, &batch->failure);
        if (batch->failed)
            return;
        keep(records, count, &batch->arena);
        file_source_accept(source, count);
        for (size_t i = 0; i < count; i++)
            bytes += records[i].value.size;
        batch->count += count;
    } while (count && batch->count < CHUNK_RECORDS && bytes < BATCH_BYTES);
}
