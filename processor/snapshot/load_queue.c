#include "processor/snapshot/load_queue.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "connectors/delta/log.h"
#include "processor/snapshot/load_group.h"

struct scanning {
    struct load_queue *queue;
    uint32_t flow;
    const char *path;
    LIST(struct listed_file) files;
    bool any_fresh;
};

void load_queue_free(struct load_queue *queue)
{
    free(queue->files.items);
    map_free(&queue->marks);
    arena_free(&queue->scan_arena);
    arena_free(&queue->mark_arena);
}

bool load_queue_remember(void *context, struct slice name, struct slice packed, struct error *err)
{
    struct load_queue *queue = context;
    struct file_mark mark;
    if (!file_mark_decode(packed, &mark))
        return error_damaged(err, "file mark");
    struct map_item *item = map_place(&queue->marks, name);
    if (!item->value)
        item->value = arena_alloc(&queue->mark_arena, sizeof mark);
    *(struct file_mark *)item->value = mark;
    queue->next_number = MAX(queue->next_number, mark.number + 1);
    return true;
}

const struct file_mark *load_queue_mark(const struct load_queue *queue, uint32_t flow,
                                        const char *file)
{
    struct buffer name = {0};
    buffer_append_byte(&name, flow);
    buffer_append(&name, slice_of(file));
    const struct file_mark *mark = map_get(&queue->marks, buffer_slice(&name));
    buffer_free(&name);
    return mark;
}

static void add_file(void *context, const struct found_file *found)
{
    struct scanning *scanning = context;
    struct load_queue *queue = scanning->queue;
    queue->digest += found_file_digest(found);
    const struct file_mark *mark = load_queue_mark(queue, scanning->flow, found->name);
    const struct file_mark *goal =
        queue->repeated ? load_queue_mark(queue->repeated, scanning->flow, found->name) : NULL;
    if (queue->repeated && !goal)
        return;
    struct listed_file file = {
        *found,
        !mark || (goal ? mark->chain != goal->chain : !file_stamp_equal(mark->stamp, found->stamp)),
        goal ? goal->head : found->stamp.modified_ns, goal ? goal->number : 0};
    file.found.path = arena_text(&queue->scan_arena, slice_of(found->path));
    file.found.name = arena_text(&queue->scan_arena, slice_of(found->name));
    scanning->any_fresh |= file.fresh;
    LIST_PUSH(scanning->files, file);
}

static bool list_files(struct scanning *scanning, struct error *err)
{
    struct stat status;
    if (stat(scanning->path, &status) != 0) {
        if (errno != ENOENT)
            return file_scan_error(err, errno, "open", scanning->path);
        error_set(err, ERROR_TABLE, "source_path_missing", "there is no file or folder \"%s\"",
                  scanning->path);
        return error_hint(err, "Create it, or correct the source's path, which is relative to the "
                               "pipeline file.");
    }
    if (delta_is_table(scanning->path)) {
        error_set(err, ERROR_TABLE, "file_kind_unsupported",
                  "\"%s\" is a Delta table, whose files are not snapshots", scanning->path);
        return error_hint(err, "Read its changes with FROM STREAM.");
    }
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return file_scan(scanning->path, add_file, scanning, err);
    error_set(err, ERROR_TABLE, "file_kind_unsupported", "\"%s\" is not a file or a folder",
              scanning->path);
    return error_hint(err, "A snapshot cannot be read from a pipe. Save it to a file.");
}

static int compare_files(const void *left, const void *right)
{
    const struct load_file *a = left;
    const struct load_file *b = right;
    int order = slice_compare(a->stamp, b->stamp);
    if (order == 0)
        order = (int)a->flow - (int)b->flow;
    return order ? order : file_scan_compare_names(a->name, b->name);
}

static void add_load(void *context, const struct load_file *load)
{
    struct load_queue *queue = context;
    queue->digest += load->lack != NULL;
    LIST_PUSH(queue->files, *load);
}

/* Leaves out the incomplete loads at the end of the queue, down to `start`. */
static void await_incomplete(struct load_queue *queue, size_t start, const struct table *table,
                             uint64_t warned)
{
    const struct load_file *first = NULL;
    while (queue->files.count > start && queue->files.items[queue->files.count - 1].lack)
        first = &queue->files.items[--queue->files.count];
    if (!first)
        return;
    uint64_t bit = UINT64_C(1) << first->flow % 64;
    if (!queue->awaited) {
        error_set(&queue->lack, ERROR_RETRY, "load_incomplete",
                  "the load of \"%s\" is not complete: %s", first->path, first->lack);
        error_hint(&queue->lack, "Complete it, or move it away.");
    }
    queue->awaited |= bit;
    if (!(warned & bit))
        log_table_warning(table->name, "table \"%s\" waits for the rest of the load of \"%s\": %s",
                          table->name, first->path, first->lack);
}

static bool scan_flow(struct load_queue *queue, const struct table *table,
                      const struct loads *loads, struct error *err)
{
    const struct source *source = table->flows[loads->flow].source;
    struct scanning scanning = {queue, loads->flow, .path = source->path};
    struct load_grouping grouping = {
        source,   loads->flow, loads->marked, queue->repeated != NULL, &queue->scan_arena,
        add_load, queue};
    size_t start = queue->files.count;
    bool scanned = list_files(&scanning, err) &&
                   (!scanning.any_fresh ||
                    load_group(&grouping, scanning.files.items, scanning.files.count, err));
    free(scanning.files.items);
    if (queue->files.count > start)
        qsort(queue->files.items + start, queue->files.count - start, sizeof *queue->files.items,
              compare_files);
    return scanned;
}

bool load_queue_scan(struct load_queue *queue, const struct table *table, const struct loads *loads,
                     struct error *err)
{
    struct load_queue before = *queue;
    queue->files = (__typeof__(queue->files)){0};
    queue->scan_arena = (struct arena){0};
    queue->next = queue->settled = 0;
    queue->digest = 1;
    bool scanned = true;
    queue->awaited = 0;
    for (uint32_t i = 0; scanned && i < table->flow_count; i++) {
        if (!table->flows[i].snapshot || (table->flows[i].once && loads[i].finished))
            continue;
        size_t start = queue->files.count;
        scanned = scan_flow(queue, table, &loads[i], err);
        await_incomplete(queue, start, table, before.awaited);
    }
    if (!scanned)
        queue->digest = queue->files.count = 0;
    if (queue->files.count)
        qsort(queue->files.items, queue->files.count, sizeof *queue->files.items, compare_files);
    for (size_t i = before.next; i < before.files.count && queue->settled < queue->files.count;
         i++) {
        const struct load_file *file = &queue->files.items[queue->settled];
        if (compare_files(&before.files.items[i], file) != 0 ||
            before.files.items[i].digest != file->digest)
            break;
        queue->settled++;
    }
    free(before.files.items);
    arena_free(&before.scan_arena);
    return scanned;
}

const struct load_file *load_queue_after(const struct load_queue *queue)
{
    for (size_t i = queue->next + 1; i < queue->files.count; i++)
        if (queue->files.items[i].flow == queue->files.items[queue->next].flow)
            return &queue->files.items[i];
    return NULL;
}
