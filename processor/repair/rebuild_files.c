/* rebuild_files.c: a rebuild's input from files. They are read in the order in which the live table
 * first met them, each up to its mark, once the marks' hashes have shown that they are unchanged.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "connectors/delta/log.h"
#include "connectors/files/file_mark.h"
#include "connectors/files/file_scan.h"
#include "connectors/path/file_source.h"
#include "processor/engine/flow_files.h"
#include "processor/repair/rebuild.h"
#include "state/notes.h"

#define CHUNK_RECORDS 1024

struct read_file {
    const char *name;
    struct slice packed, saved; /* The live table's mark, and the checkpoint's. */
    struct file_mark mark;
    bool admitted, found;
};

/* One flow's. */
struct flow_reading {
    struct rebuild *rebuild;
    uint32_t flow;
    int32_t shard, live_shard; /* That read it. */
    enum note_kind kind;
    LIST(struct read_file *) files; /* Those that have something to read. */
    struct map by_name;
    struct record *records;
    struct buffer name;
};

static bool is_of_flow(struct slice name, uint32_t flow)
{
    return name.size && (unsigned char)name.data[0] == flow;
}

static bool take_note(void *context, struct slice name, struct slice value, struct error *err)
{
    struct flow_reading *reading = context;
    struct arena *arena = &reading->rebuild->arena;
    if (!is_of_flow(name, reading->rebuild->live_flows[reading->flow]))
        return true;
    name = slice_after(name, 1);
    reading->name.size = 0;
    buffer_append_byte(&reading->name, reading->kind);
    buffer_append_byte(&reading->name, reading->flow);
    buffer_append(&reading->name, name);
    shard_state_put_note(reading->rebuild->shards[reading->shard].state,
                         buffer_slice(&reading->name), value);
    if (reading->kind != NOTE_FILE)
        return true;
    struct read_file *file = arena_alloc(arena, sizeof *file);
    *file = (struct read_file){arena_text(arena, name), .packed = arena_copy(arena, value)};
    map_place(&reading->by_name, name)->value = file;
    return file_mark_decode(value, &file->mark) || error_damaged(err, "file mark");
}

static bool take_saved_mark(void *context, struct slice name, struct slice value, struct error *err)
{
    struct flow_reading *reading = context;
    struct file_mark mark;
    if (!is_of_flow(name, reading->flow))
        return true;
    if (!file_mark_decode(value, &mark))
        return error_damaged(err, "file mark");
    struct read_file *file = map_get(&reading->by_name, slice_after(name, 1));
    if (mark.place.bytes > (file ? file->mark.place.bytes : 0)) {
        error_set(err, ERROR_USAGE, "checkpoint_ahead", "the checkpoint is ahead of table \"%s\"",
                  reading->rebuild->handle->name);
        return error_hint(err, "Use `rollback --to` to go to it.");
    }
    if (file)
        file->saved = arena_copy(&reading->rebuild->arena, value);
    if (file && mark.place.bytes == file->mark.place.bytes)
        file->mark.number = NO_FILE_NUMBER;
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(struct read_file *const *)a)->mark.number -
           (*(struct read_file *const *)b)->mark.number;
}

static bool list_files(struct flow_reading *reading, struct error *err)
{
    const struct image *live = &reading->rebuild->handle->live;
    const struct image *seed = &reading->rebuild->seed;
    static const enum note_kind kinds[] = {NOTE_FILE, NOTE_ONCE};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        reading->kind = kinds[i];
        if (!notes_visit(live->store, live->shards[reading->live_shard].space, kinds[i], take_note,
                         reading, err))
            return false;
    }
    if (reading->shard < seed->shard_count &&
        !notes_visit(seed->store, seed->shards[reading->shard].space, NOTE_FILE, take_saved_mark,
                     reading, err))
        return false;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&reading->by_name, &cursor));) {
        struct read_file *file = item->value;
        if (file->mark.number != NO_FILE_NUMBER && file->mark.place.bytes)
            LIST_PUSH(reading->files, file);
    }
    if (reading->files.count)
        qsort(reading->files.items, reading->files.count, sizeof *reading->files.items,
              compare_numbers);
    return true;
}

static int64_t admit(void *context, const char *name, int64_t size)
{
    struct read_file *file = map_get(&((struct flow_reading *)context)->by_name, slice_of(name));
    if (!file || !file->admitted)
        return 0;
    file->found = size > 0;
    return file->mark.file_bytes ? MIN(size, file->mark.file_bytes) : size;
}

static bool is_path_of(const char *path, const struct read_file *file)
{
    size_t path_size = strlen(path);
    size_t size = strlen(file->name);
    return path_size >= size && strcmp(path + path_size - size, file->name) == 0 &&
           (path_size == size || path[path_size - size - 1] == '/');
}

/* The records are all of one file, which is the current one or a later one. */
static bool take_records(struct flow_reading *reading, size_t *next, size_t count,
                         struct error *err)
{
    while (*next + 1 < reading->files.count &&
           !is_path_of(reading->records->source, reading->files.items[*next]))
        ++*next;
    const struct file_mark *mark = &reading->files.items[*next]->mark;
    while (count && reading->records[count - 1].offset > mark->place.offset)
        count--;
    for (size_t i = 0; i < count; i++)
        reading->records[i].partition = mark->number;
    for (size_t i = 0; i < count; i++)
        if (!rebuild_take(reading->rebuild, reading->shard, reading->flow, NULL,
                          reading->records + i, count - i, err))
            return false;
    reading->rebuild->read_count += count;
    return rebuild_apply(reading->rebuild, err);
}

/* Reads some of the files, whose names must rise. To `check`, it resumes each from its live mark.
 */
static bool read_run(struct flow_reading *reading, size_t first, size_t end, bool check,
                     struct error *err)
{
    const struct table *table = &reading->rebuild->table;
    const struct flow *flow = &table->flows[reading->flow];
    struct read_file **files = reading->files.items;
    for (size_t i = first; i < end; i++)
        files[i]->admitted = true;
    struct file_options options = file_options_of(table, flow, true);
    options.limit = admit;
    options.limit_context = reading;
    if (strcmp(files[first]->name, DELTA_LOG) == 0)
        options.live_mark = files[first]->packed;
    struct file_source *opened = file_source_open(flow->source->path, options, err);
    bool read = opened;
    for (size_t i = first; read && i < end; i++) {
        struct slice mark = check ? files[i]->packed : files[i]->saved;
        read = mark.size == 0 || file_source_resume(opened, slice_of(files[i]->name), mark, err);
    }
    bool taken = true;
    for (size_t next = first, count = 0; read && taken && !file_source_ended(opened);) {
        read = file_source_poll(opened, reading->records, CHUNK_RECORDS, &count, err);
        if (!read || count == 0)
            continue;
        taken = check || take_records(reading, &next, count, err);
        file_source_accept(opened, count);
    }
    file_source_close(opened);
    for (size_t i = first; i < end; i++) {
        files[i]->admitted = false;
        if (read && taken && !files[i]->found)
            read =
                error_set(err, ERROR_FATAL, "input_gap", "its file \"%s\" is missing from \"%s\"",
                          files[i]->name, flow->source->location);
    }
    return taken && (read || rebuild_refuse_gap(reading->rebuild, err));
}

static bool read_flow(struct flow_reading *reading, struct error *err)
{
    if (!list_files(reading, err))
        return false;
    struct read_file **files = reading->files.items;
    size_t count = reading->files.count;
    if (count && !read_run(reading, 0, count, true, err))
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end++;
             end < count && file_scan_compare_names(files[end - 1]->name, files[end]->name) < 0;)
            end++;
        if (!read_run(reading, first, end, false, err))
            return false;
    }
    return true;
}

static bool check_count(const struct rebuild *rebuild, int32_t shard, struct error *err)
{
    const struct image *live = &rebuild->handle->live;
    const struct rebuilt_shard *rebuilt = &rebuild->shards[shard];
    uint64_t expected = live->shards[rebuilt->live_index].progress.counts[COUNT_RECORDS];
    uint64_t count = rebuilt->shard->progress.counts[COUNT_RECORDS];
    if (count == expected)
        return true;
    error_set(err, ERROR_FATAL, "input_gap",
              "it has read %" PRIu64 " records, and its files give %" PRIu64, expected, count);
    error_detail(err, "Standard input and pipes cannot be read again, and what `start` passed over "
                      "is not known.");
    return rebuild_refuse_gap(rebuild, err);
}

static bool read_in_shard(struct rebuild *rebuild, uint32_t flow, int32_t shard, struct error *err)
{
    struct flow_reading reading = {rebuild, flow, shard, rebuild->shards[shard].live_index,
                                   .records = memory_zeroed(CHUNK_RECORDS, sizeof(struct record))};
    bool read = read_flow(&reading, err);
    free(reading.records);
    free(reading.files.items);
    map_free(&reading.by_name);
    buffer_free(&reading.name);
    return read;
}

static bool read_own_shards(struct rebuild *rebuild, struct error *err)
{
    for (int32_t i = 0; i < rebuild->shard_count; i++) {
        uint32_t flow = rebuild->definition->source_partitions[i].flow;
        int32_t live = rebuild->shards[i].live_index;
        if (rebuild->definition->flows[flow].files && live >= 0 &&
            live < rebuild->handle->live.shard_count &&
            (!read_in_shard(rebuild, flow, i, err) || !check_count(rebuild, i, err)))
            return false;
    }
    return true;
}

bool rebuild_read_files(struct rebuild *rebuild, struct error *err)
{
    if (!rebuild->handle->live.definition)
        return true;
    if (rebuild->handle->session->broker)
        return read_own_shards(rebuild, err);
    size_t flow_count = 0;
    for (uint32_t flow = 0; flow < rebuild->table.flow_count; flow++) {
        flow_count += rebuild->live_flows[flow] != NO_FLOW;
        if (!read_in_shard(rebuild, flow, 0, err))
            return false;
    }
    return flow_count < rebuild->live->flow_count || check_count(rebuild, 0, err);
}
