#include "processor/shard/run_log.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/text.h"
#include "processor/shard/shard.h"
#include "state/notes.h"

#define MINUTE_MS 60000
#define KEPT_MS (RUN_LOG_DAYS * (int64_t)24 * 60 * MINUTE_MS)

static struct slice text_or_none(const char *text)
{
    return text ? slice_of(text) : NO_SLICE;
}

static struct slice name_entry(struct buffer *name, const struct run_entry *entry)
{
    note_numbered(name, NOTE_RUN, (uint64_t)entry->started_ms);
    buffer_append_byte(name, entry->kind);
    buffer_append(name, text_or_none(entry->source));
    return buffer_slice(name);
}

static void pack_entry(struct buffer *out, const struct run_entry *entry)
{
    buffer_append_byte(out, entry->status);
    pack_signed(out, entry->synced_ms);
    pack_varint(out, entry->rows);
    pack_varint(out, entry->inserts);
    pack_varint(out, entry->updates);
    pack_varint(out, entry->deletes);
    pack_varint(out, entry->dead_letters);
    pack_bytes(out, text_or_none(entry->error));
}

/* `name` is without its first byte. */
static bool unpack_entry(struct run_entry *entry, struct slice name, struct slice value,
                         struct arena *arena, struct error *err)
{
    struct unpacker named = {.rest = name};
    struct unpacker in = {.rest = value};
    entry->started_ms = (int64_t)unpack_ordered(&named);
    entry->kind = unpack_byte(&named);
    entry->source = named.rest.size ? arena_text(arena, named.rest) : NULL;
    entry->status = unpack_byte(&in);
    entry->synced_ms = unpack_signed(&in);
    entry->rows = unpack_varint(&in);
    entry->inserts = unpack_varint(&in);
    entry->updates = unpack_varint(&in);
    entry->deletes = unpack_varint(&in);
    entry->dead_letters = unpack_varint(&in);
    struct slice error = unpack_bytes(&in);
    entry->error = error.size ? arena_text(arena, error) : NULL;
    return (!named.failed && !in.failed && entry->kind <= RUN_LOAD &&
            entry->status <= RUN_UNFINISHED) ||
           error_damaged(err, "entry of the run log");
}

static void add_counts(struct run_entry *to, const struct run_entry *from)
{
    to->synced_ms = MAX(to->synced_ms, from->synced_ms);
    to->rows += from->rows;
    to->inserts += from->inserts;
    to->updates += from->updates;
    to->deletes += from->deletes;
    to->dead_letters += from->dead_letters;
}

static bool drop_before(struct shard *shard, int64_t oldest_ms, struct error *err)
{
    struct buffer bound = {0};
    note_numbered(&bound, NOTE_RUN, (uint64_t)MAX(oldest_ms, 0));
    struct store_cursor *cursor =
        store_cursor_new(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_NOTE);
    store_cursor_seek(cursor, (struct slice){bound.data, 1});
    struct slice name;
    struct slice value;
    while (store_cursor_next(cursor, &name, &value) &&
           slice_compare(name, buffer_slice(&bound)) < 0)
        shard_state_put_note(shard->setup.state, name, NO_SLICE);
    buffer_free(&bound);
    return store_cursor_close(cursor, err);
}

static bool put_entry(struct shard *shard, struct run_entry entry, bool *is_new, struct error *err)
{
    struct arena arena = {0};
    struct run_entry before = {0};
    struct slice name = name_entry(&shard->name, &entry);
    shard_state_get_note(shard->setup.state, name, &shard->value);
    *is_new = shard->value.size == 0;
    bool sound = *is_new || unpack_entry(&before, slice_after(name, 1), buffer_slice(&shard->value),
                                         &arena, err);
    arena_free(&arena);
    if (!sound)
        return false;
    add_counts(&entry, &before);
    shard->value.size = 0;
    pack_entry(&shard->value, &entry);
    shard_state_put_note(shard->setup.state, name, buffer_slice(&shard->value));
    shard->dirty = true;
    return true;
}

/* A skipped run is an empty file, named by its start. */
static const char *skipped_folder(struct arena *arena, const char *state_folder, const char *table)
{
    return arena_format(arena, "%s/skipped/%s", state_folder, table);
}

bool run_log_skip(const struct run_origin *origin, const char *table, struct error *err)
{
    struct arena arena = {0};
    const char *folder = skipped_folder(&arena, origin->state_folder, table);
    const char *path = arena_format(&arena, "%s/%" PRId64, folder, origin->started_ms);
    bool left = disk_make_folder(folder, err) && disk_write_file(path, NO_SLICE, err);
    arena_free(&arena);
    return left;
}

bool run_list_load_skipped(struct run_list *list, const char *state_folder, const char *table,
                           struct error *err)
{
    const char *path = skipped_folder(&list->arena, state_folder, table);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || error_system(err, errno, "list the folder", path);
    for (const struct dirent *item; (item = readdir(folder));) {
        uint64_t time_ms;
        if (text_to_unsigned(slice_of(item->d_name), &time_ms) && time_ms <= INT64_MAX)
            LIST_PUSH(*list,
                      (struct run_entry){RUN_NONE, RUN_SKIPPED, (int64_t)time_ms, (int64_t)time_ms,
                                         .error = "another run had the state folder"});
    }
    closedir(folder);
    return true;
}

/* A file goes once its entry has reached the store, or would have expired from it. */
static bool take_skipped(struct shard *shard, int64_t oldest_ms, struct error *err)
{
    const char *state_folder = shard->setup.origin ? shard->setup.origin->state_folder : NULL;
    const char *table = shard->setup.table->name;
    struct run_list list = {0};
    bool taken = !state_folder || run_list_load_skipped(&list, state_folder, table, err);
    for (size_t i = 0; taken && i < list.count; i++) {
        const struct run_entry *entry = &list.items[i];
        bool is_new;
        taken = store_get(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_NOTE,
                          name_entry(&shard->name, entry), &shard->value, err);
        if (taken && (shard->value.size || entry->started_ms < oldest_ms))
            unlink(arena_format(&list.arena, "%s/%" PRId64,
                                skipped_folder(&list.arena, state_folder, table),
                                entry->started_ms));
        else
            taken = taken && put_entry(shard, *entry, &is_new, err);
    }
    run_list_free(&list);
    return taken;
}

bool run_log_add(struct shard *shard, const struct run_entry *entry, struct error *err)
{
    bool is_new;
    int64_t oldest_ms = entry->started_ms - KEPT_MS;
    return put_entry(shard, *entry, &is_new, err) &&
           (!is_new || (drop_before(shard, oldest_ms, err) && take_skipped(shard, oldest_ms, err)));
}

static bool logs_streams(const struct shard *shard)
{
    return shard->setup.origin && shard->setup.origin->kind != RUN_NONE;
}

void run_log_open(struct shard *shard)
{
    memcpy(shard->log.counts, shard->progress.counts, sizeof shard->log.counts);
    shard->dirty |= logs_streams(shard) && shard->setup.origin->kind == RUN_ONCE;
}

void run_log_set_ended(struct shard *shard, bool ended)
{
    shard->log.unfinished = !ended;
    shard->dirty |= ended && shard->log.logged_unfinished;
}

bool run_log_seal(struct shard *shard, int64_t now_ms, struct error *err)
{
    struct run_log *log = &shard->log;
    const uint64_t *counts = shard->progress.counts;
    const struct error *stop = shard->progress.stop;
    struct run_entry entry = {
        .status = stop              ? RUN_FAILED
                  : log->unfinished ? RUN_UNFINISHED
                                    : RUN_OK,
        .synced_ms = now_ms,
        .rows = log->rows,
        .inserts = counts[COUNT_INSERTS] - log->counts[COUNT_INSERTS],
        .updates = counts[COUNT_UPDATES] - log->counts[COUNT_UPDATES],
        .deletes = counts[COUNT_DELETES] - log->counts[COUNT_DELETES],
        .dead_letters = counts[COUNT_DEAD_LETTERS] - log->counts[COUNT_DEAD_LETTERS],
        .error = stop ? stop->message : NULL,
    };
    bool busy = entry.rows || entry.inserts || entry.updates || entry.deletes ||
                entry.dead_letters || (stop && !log->stopped);
    log->rows = 0;
    log->stopped = stop;
    memcpy(log->counts, counts, sizeof log->counts);
    if (!logs_streams(shard) || log->loading)
        return true;
    entry.kind = shard->setup.origin->kind;
    bool once = entry.kind == RUN_ONCE;
    log->logged_unfinished = entry.status == RUN_UNFINISHED;
    entry.started_ms = once ? shard->setup.origin->started_ms : now_ms - now_ms % MINUTE_MS;
    return !(once || busy) || run_log_add(shard, &entry, err);
}

static bool load_entry(void *context, struct slice name, struct slice value, struct error *err)
{
    struct run_list *list = context;
    struct run_entry entry;
    if (!unpack_entry(&entry, name, value, &list->arena, err))
        return false;
    LIST_PUSH(*list, entry);
    return true;
}

bool run_list_load(struct run_list *list, struct store *store, uint32_t space, struct error *err)
{
    return notes_visit(store, space, NOTE_RUN, load_entry, list, err);
}

static int compare_runs(const void *left, const void *right)
{
    const struct run_entry *a = left;
    const struct run_entry *b = right;
    if (a->started_ms != b->started_ms)
        return a->started_ms < b->started_ms ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return slice_compare(text_or_none(a->source), text_or_none(b->source));
}

/* An idle shard still has its share of runs that the others have dropped. */
void run_list_merge(struct run_list *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_runs);
    int64_t oldest_ms = INT64_MIN;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].status != RUN_SKIPPED)
            oldest_ms = list->items[i].started_ms - KEPT_MS;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct run_entry *entry = &list->items[i];
        if (entry->started_ms < oldest_ms)
            continue;
        if (kept == 0 || compare_runs(&list->items[kept - 1], entry) != 0) {
            list->items[kept++] = *entry;
            continue;
        }
        struct run_entry *run = &list->items[kept - 1];
        add_counts(run, entry);
        if (run->status != RUN_FAILED &&
            (entry->status == RUN_FAILED || entry->status > run->status)) {
            run->status = entry->status;
            run->error = entry->error;
        }
    }
    list->count = kept;
}

void run_list_free(struct run_list *list)
{
    free(list->items);
    arena_free(&list->arena);
    *list = (struct run_list){0};
}
