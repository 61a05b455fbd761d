#include "processor/runtime/load_queue.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "connectors/delta/log.h"
#include "connectors/files/file_scan.h"
#include "processor/runtime/load_name.h"
#include "processor/runtime/load_spool.h"

struct scanning {
    struct load_queue *queue;
    uint32_t flow;
    const char *path;
    enum date_order date_order;
    struct error *err;
    bool in_doubt; /* A name's stamp is, and `err` says so. */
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

static const struct file_mark *find_mark(const struct load_queue *queue, uint32_t flow,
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
    queue->digest +=
        hash_bytes(slice_of(found->path)) *
        (hash_bytes((struct slice){(const char *)&found->stamp, sizeof found->stamp}) | 1);
    const struct file_mark *mark = find_mark(queue, scanning->flow, found->name);
    const struct file_mark *goal =
        queue->repeated ? find_mark(queue->repeated, scanning->flow, found->name) : NULL;
    if (queue->repeated ? !goal || (mark && mark->chain == goal->chain)
                        : mark && file_stamp_equal(mark->stamp, found->stamp))
        return;
    struct buffer stamp = {0};
    bool alone = strcmp(found->path, scanning->path) == 0;
    scanning->in_doubt |=
        !load_name_stamp(&stamp, found->name, alone, scanning->date_order, scanning->err);
    bool named = stamp.size;
    if (!named)
        value_encode_instant(
            &stamp, instant_from_nanos((int64_t)(goal ? goal->head : found->stamp.modified_ns)));
    struct load_file file = {scanning->flow,       found->path, found->name, found, 1,
                             buffer_slice(&stamp), named,       alone};
    LIST_PUSH(queue->files, load_file_copy(&file, &queue->scan_arena));
    buffer_free(&stamp);
}

static bool scan_flow(struct scanning *scanning, struct error *err)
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
        return file_scan(scanning->path, add_file, scanning, err) && !scanning->in_doubt;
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

bool load_queue_scan(struct load_queue *queue, const struct table *table, const struct loads *loads,
                     struct error *err)
{
    struct load_queue before = *queue;
    queue->files = (__typeof__(queue->files)){0};
    queue->scan_arena = (struct arena){0};
    queue->next = queue->settled = 0;
    queue->digest = 1;
    bool scanned = true;
    for (uint32_t i = 0; scanned && i < table->flow_count; i++)
        if (table->flows[i].snapshot && !(table->flows[i].once && loads[i].finished))
            scanned = scan_flow(&(struct scanning){queue, i, table->flows[i].source->path,
                                                   table->flows[i].source->date_order, .err = err},
                                err);
    if (!scanned)
        queue->digest = queue->files.count = 0;
    if (queue->files.count)
        qsort(queue->files.items, queue->files.count, sizeof *queue->files.items, compare_files);
    for (size_t i = before.next; i < before.files.count && queue->settled < queue->files.count;
         i++) {
        const struct load_file *file = &queue->files.items[queue->settled];
        if (compare_files(&before.files.items[i], file) != 0 ||
            !file_stamp_equal(before.files.items[i].parts->stamp, file->parts->stamp))
            break;
        queue->settled++;
    }
    free(before.files.items);
    arena_free(&before.scan_arena);
    return scanned;
}

static bool take_repeated(const struct file_mark *goal, struct file_mark *mark, struct error *err)
{
    if (mark->chain != goal->chain) {
        error_set(err, ERROR_TABLE, "file_rewritten", "it has changed since it was loaded");
        return error_hint(err, "Put the file back as it was. To load it as it is now, use "
                               "`rollback` to before its load, and run again.");
    }
    *mark = *goal;
    return true;
}

bool load_queue_examine(const struct load_queue *queue, const struct load_file *file,
                        struct file_mark *mark, bool *loaded, struct error *err)
{
    const struct file_mark *known = find_mark(queue, file->flow, file->name);
    *mark = (struct file_mark){.number = known ? known->number : queue->next_number,
                               .place.bytes = file->parts->stamp.size,
                               .file_bytes = file->parts->stamp.size,
                               .head = file->parts->stamp.modified_ns,
                               .stamp = file->parts->stamp};
    struct spool *content = spool_open(file->path, err);
    bool read = content && spool_hash(content, &mark->chain, err);
    spool_close(content);
    if (read && queue->repeated) {
        *loaded = false;
        return take_repeated(find_mark(queue->repeated, file->flow, file->name), mark, err);
    }
    *loaded =
        read && known && known->chain == mark->chain &&
        (file->named || !file->alone || file->parts->stamp.modified_ns <= known->stamp.modified_ns);
    if (*loaded) {
        mark->place = known->place;
        mark->head = known->head;
    }
    return read && load_file_check_unchanged(file, err);
}

static bool refuse_stamp(const struct load_file *file, const struct loads *loads, struct error *err)
{
    struct buffer own = {0};
    struct buffer last = {0};
    stamp_write(&own, (struct stamp){file->stamp, NO_SLICE});
    stamp_write(&last, loads->stamp);
    error_set(err, ERROR_TABLE, "load_stamp_not_rising", "its stamp %s %s the last load's, %s",
              buffer_text(&own),
              value_kind_of(file->stamp) == value_kind_of(loads->stamp.sort)
                  ? "is not above"
                  : "is of another kind than",
              buffer_text(&last));
    buffer_free(&own);
    buffer_free(&last);
    error_detail(err, "The stamp is %s. The last load was \"%s\".",
                 file->named ? "from the file's name"
                             : "the file's modification time, as its name has no date or number",
                 loads->file);
    if (file->alone && file->named)
        return error_hint(err,
                          "A file that is replaced each time must have no date or number in its "
                          "name. Or put each load in a folder, under a name of its own.");
    return error_hint(err, "Stamps must rise. Give the file a later one, or move it away.");
}

/* As in 2025Q4 after 2026Q1. */
static bool check_year(const struct load_file *file, const struct loads *loads, struct error *err)
{
    if (!loads->count || value_kind_of(file->stamp) == VALUE_INSTANT)
        return true;
    int year = load_name_year(file->name);
    if (year == 0 || year >= load_name_year(loads->file))
        return true;
    error_set(err, ERROR_TABLE, "load_stamp_not_rising",
              "its number is above that of \"%s\", but its year is below", loads->file);
    return error_hint(err,
                      "Name the files by their dates, or by a number that never starts again.");
}

bool load_queue_check_stamp(const struct load_queue *queue, const struct loads *loads,
                            struct error *err)
{
    const struct load_file *file = &queue->files.items[queue->next];
    if (loads->count && (value_kind_of(file->stamp) != value_kind_of(loads->stamp.sort) ||
                         slice_compare(file->stamp, loads->stamp.sort) <= 0))
        return refuse_stamp(file, loads, err);
    for (const struct load_file *other = file + 1;
         other < queue->files.items + queue->files.count && slice_equal(other->stamp, file->stamp);
         other++) {
        if (other->flow != file->flow || find_mark(queue, other->flow, other->name))
            continue;
        error_set(err, ERROR_TABLE, "load_stamp_not_rising", "\"%s\" has the same stamp",
                  other->name);
        return error_hint(err, "Each file is one whole load, and stamps must rise. Join the parts "
                               "of a snapshot, or put a date or a number in each name.");
    }
    return check_year(file, loads, err);
}
