#include "processor/query/view.h"

#include <stdlib.h>

#include "base/text.h"
#include "connectors/files/file_mark.h"
#include "connectors/path/file_source.h"
#include "connectors/remote.h"
#include "processor/plan/topics.h"
#include "processor/query/repair_ranges.h"
#include "state/notes.h"

#define NAMES_SHOWN_MAX 12

static struct view *view_new(const char *name, const char *state_folder)
{
    struct view *view = memory_zeroed(1, sizeof *view);
    view->name = arena_text(&view->arena, slice_of(name));
    view->state_folder = arena_text(&view->arena, slice_of(state_folder));
    return view;
}

static void free_shards(struct table_view *table)
{
    for (int32_t i = 0; table->shards && i < table->definition->shard_count; i++)
        progress_free(&table->shards[i].progress);
    free(table->shards);
}

void view_close(struct view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->tables.count; i++) {
        free_shards(&view->tables.items[i]);
        definition_free(view->tables.items[i].definition);
    }
    free(view->tables.items);
    if (view->store)
        store_close(view->store);
    control_free(view->control);
    arena_free(&view->arena);
    free(view);
}

/* Takes over `definition`, and keeps it if it is the newest so far. */
static void offer_definition(struct table_view *table, struct definition *definition)
{
    if (table->definition && table->definition->revision >= definition->revision) {
        definition_free(definition);
        return;
    }
    free_shards(table);
    definition_free(table->definition);
    table->definition = definition;
    table->shards = memory_zeroed((size_t)definition->shard_count, sizeof *table->shards);
}

static bool load_definition(struct view *view, struct table_view *table, uint32_t space,
                            bool *found, struct error *err)
{
    struct buffer note = {0};
    bool loaded = store_get(view->store, space, FAMILY_NOTE, NOTE_DEFINITION, &note, err);
    *found = loaded && note.size;
    if (*found) {
        struct definition *definition = definition_unpack(buffer_slice(&note), err);
        loaded = definition != NULL;
        if (loaded)
            offer_definition(table, definition);
    }
    buffer_free(&note);
    return loaded;
}

static bool load_shard(struct view *view, struct shard_view *shard, uint32_t space,
                       struct error *err)
{
    struct buffer note = {0};
    shard->space = space;
    shard->present = store_get(view->store, space, FAMILY_NOTE, NOTE_PROGRESS, &note, err) &&
                     progress_unpack(&shard->progress, buffer_slice(&note), err);
    buffer_free(&note);
    return shard->present;
}

/* Rows of two kinds, or in two sets of shards, cannot be shown as one table. */
static bool load_repair(struct view *view, struct table_view *table, uint32_t space,
                        struct error *err)
{
    struct repair_ranges repair_ranges;
    bool loaded = repair_ranges_load(&repair_ranges, view->store, space, err);
    if (loaded && repair_ranges.intent.done.command) {
        struct error *why = arena_alloc(&view->arena, sizeof *why);
        error_set(why, ERROR_TABLE, "repair_unfinished", "a repair is under way, or was cut short");
        error_hint(why, "Unless it is running, give `%s` again, with --execute.",
                   repair_ranges.intent.done.command);
        table->unfinished = why;
    }
    for (size_t i = 0; loaded && table->unfinished && i < repair_ranges.count; i++) {
        const struct definition *other = repair_ranges.items[i].definition;
        if (other && (!repair_range_has_identity(other, table->definition) ||
                      other->key_shard_count != table->definition->key_shard_count))
            table->unreadable = table->unfinished;
    }
    repair_ranges_free(&repair_ranges);
    return loaded;
}

bool view_load_shards(struct view *view, struct table_view *table,
                      const struct stored_shard *copies, size_t count, struct error *err)
{
    bool *defined = arena_zeroed(&view->arena, count, sizeof *defined);
    for (size_t i = 0; i < count; i++)
        if (!load_definition(view, table, copies[i].space, &defined[i], err))
            return false;
    for (size_t i = 0; table->definition && i < count; i++) {
        const struct stored_shard *stored = &copies[i];
        /* A mirror has just seen the end of the changelog, so there an empty copy is the truth. */
        bool usable = (defined[i] || view->broker) && !stored->copy.stale && !stored->copy.partial;
        if (usable && stored->index < table->definition->shard_count &&
            !load_shard(view, &table->shards[stored->index], stored->space, err))
            return false;
        if (usable && stored->index < table->definition->shard_count && !table->unfinished &&
            table->shards[stored->index].progress.repairing &&
            !load_repair(view, table, stored->space, err))
            return false;
    }
    return true;
}

static bool load_local_tables(struct view *view, struct error *err)
{
    struct stored_shard *copies = NULL;
    size_t count = 0;
    if (!store_list_shards(view->store, &view->arena, &copies, &count, err))
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(copies[end].table, copies[first].table) == 0)
            end++;
        struct table_view table = {.name = copies[first].table};
        bool loaded = view_load_shards(view, &table, copies + first, end - first, err);
        if (table.definition)
            LIST_PUSH(view->tables, table);
        if (!loaded)
            return false;
    }
    return true;
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp(((const struct table_view *)a)->name, ((const struct table_view *)b)->name);
}

static void sort_tables(struct view *view)
{
    if (view->tables.count)
        qsort(view->tables.items, view->tables.count, sizeof *view->tables.items, compare_tables);
}

static void add_problem(struct view *view, struct slice name, bool defined,
                        const struct error *problem)
{
    struct table_view stopped = {
        .name = arena_text(&view->arena, name),
        .problem = memcpy(arena_alloc(&view->arena, sizeof *problem), problem, sizeof *problem),
    };
    for (size_t i = 0; i < view->tables.count; i++) {
        if (strcmp(view->tables.items[i].name, stopped.name) == 0) {
            view->tables.items[i].problem = stopped.problem;
            return;
        }
    }
    if (!defined)
        LIST_PUSH(view->tables, stopped);
}

/* Reads what control_topic_store_problems wrote. */
static bool load_local_problems(struct view *view, struct error *err)
{
    struct buffer packed = {0};
    bool loaded = store_get_problems(view->store, &packed, err);
    struct unpacker in = {.rest = buffer_slice(&packed)};
    for (struct slice name; loaded && (name = unpack_bytes(&in)).size;) {
        bool defined = unpack_byte(&in);
        struct error *problem = stop_unpack(&in);
        if (problem && !in.failed)
            add_problem(view, name, defined, problem);
        else
            loaded = error_damaged(err, "list of stopped tables");
        free(problem);
    }
    buffer_free(&packed);
    sort_tables(view);
    return loaded;
}

struct view *view_open_local(const char *state_folder, struct error *err)
{
    struct store *store = store_open_reader(state_folder, VIEW_STORE_BYTES, err);
    if (!store)
        return NULL;
    struct view *view = view_new(store_owner(store), state_folder);
    view->store = store;
    if (load_local_tables(view, err) && load_local_problems(view, err))
        return view;
    view_close(view);
    return NULL;
}

static bool accept_control(void *control, const struct record *record, struct error *err)
{
    return control_accept(control, record->value, err);
}

static void list_group_tables(struct view *view)
{
    size_t cursor = 0;
    for (const struct definition *definition;
         (definition = control_next_definition(view->control, &cursor));) {
        struct table_view table = {.name = definition->table,
                                   .problem = control_problem(view->control, definition->table)};
        offer_definition(&table, definition_copy(definition));
        LIST_PUSH(view->tables, table);
    }
    cursor = 0;
    struct slice subject;
    for (const struct error *problem;
         (problem = control_next_problem(view->control, &cursor, &subject));) {
        const char *name = arena_text(&view->arena, subject);
        if (!control_definition(view->control, name))
            LIST_PUSH(view->tables, (struct table_view){.name = name, .problem = problem});
    }
    sort_tables(view);
}

struct view *view_open_group(struct broker *broker, const char *name, const char *state_folder,
                             struct error *err)
{
    struct view *view = view_new(name, state_folder);
    view->broker = broker;
    view->control = control_new();
    const char *topic = topic_name(&view->arena, name, NULL, TOPIC_CONTROL);
    bool exists = false;
    bool read = remote_read_topic(broker, topic, accept_control, view->control, &exists, err);
    if (read && exists) {
        list_group_tables(view);
        return view;
    }
    if (read) {
        error_set(err, ERROR_FATAL, "state_missing",
                  "no pipeline named \"%s\" has run on these brokers", name);
        error_detail(err, "There is no topic \"%s\".", topic);
        error_hint(err, "Give the -b and --name that `tideline run` was given.");
    }
    view_close(view);
    return NULL;
}

static void refuse_table(struct view *view, const char *name, struct error *err)
{
    size_t count = view->tables.count;
    const char **names = arena_zeroed(&view->arena, count, sizeof *names);
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++) {
        names[i] = view->tables.items[i].name;
        if (i <= NAMES_SHOWN_MAX)
            buffer_format(&list, "%s%s", i ? ", " : "", i < NAMES_SHOWN_MAX ? names[i] : "..");
    }
    const char *nearest = text_nearest(slice_of(name), names, count);
    error_set(err, ERROR_USAGE, "table_unknown", "there is no table \"%s\"", name);
    error_detail(err, "The tables are: %s.", count ? buffer_text(&list) : "none yet");
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    else if (!view->broker && !view_is_of_files(view))
        error_hint(err, "Other members may have it: add -b BROKERS --name %s.", view->name);
    else
        error_hint(err, "`tideline status` lists the tables.");
    buffer_free(&list);
}

struct table_view *view_find_table(struct view *view, const char *name, struct error *err)
{
    struct table_view *found = NULL;
    for (size_t i = 0; i < view->tables.count; i++) {
        struct table_view *table = &view->tables.items[i];
        if (strcmp(table->name, name) == 0)
            return table;
        if (!found && text_equal_folded(slice_of(table->name), slice_of(name)))
            found = table;
    }
    if (!found)
        refuse_table(view, name, err);
    return found;
}

bool table_view_check_readable(const struct table_view *table, struct error *err)
{
    if (table->definition && !table->unreadable)
        return true;
    *err = table->unreadable ? *table->unreadable : *table->problem;
    return error_locate(err, "cannot show table \"%s\"", table->name);
}

bool view_check_whole(const struct view *view, const struct table_view *table, struct error *err)
{
    if (!table_view_check_readable(table, err))
        return false;
    int32_t needed = table->definition->key_shard_count;
    int32_t held = 0;
    for (int32_t i = 0; i < needed; i++)
        held += table->shards[i].present;
    if (held == needed)
        return true;
    error_set(err, ERROR_FATAL, "state_partial", "\"%s\" holds only part of table \"%s\"",
              view->state_folder, table->name);
    error_detail(err,
                 "It has %d of %d shards. The rest are with other members, or are being restored.",
                 held, needed);
    return error_hint(err, "Add -b BROKERS --name %s to read the whole table from Kafka.",
                      view->name);
}

size_t table_view_present_count(const struct table_view *table)
{
    size_t count = 0;
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++)
        count += table->shards[i].present;
    return count;
}

const struct error *table_view_stop(const struct table_view *table)
{
    if (table->unfinished || table->problem)
        return table->unfinished ? table->unfinished : table->problem;
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++)
        if (table->shards[i].progress.stop)
            return table->shards[i].progress.stop;
    return table->unreadable;
}

const struct error *table_view_wait(const struct table_view *table)
{
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++)
        if (table->shards[i].progress.wait)
            return table->shards[i].progress.wait;
    return NULL;
}

uint64_t table_view_count(const struct table_view *table, enum count count)
{
    uint64_t sum = 0;
    for (int32_t i = 0; table->definition && i < table->definition->shard_count; i++)
        sum += table->shards[i].progress.counts[count];
    return sum;
}

struct file_list {
    LIST(struct source_file) files;
    struct arena *arena;
};

static bool add_file(void *context, struct slice name, struct slice mark, struct error *err)
{
    struct file_list *list = context;
    struct file_mark_info info;
    if (name.size == 0 || !file_mark_read(mark, &info))
        return error_damaged(err, "file mark");
    LIST_PUSH(list->files,
              (struct source_file){.name = arena_text(list->arena, slice_after(name, 1)),
                                   .flow = (unsigned char)name.data[0],
                                   .number = info.number,
                                   .bytes = info.bytes,
                                   .lines = info.lines});
    return true;
}

static int compare_files(const void *left, const void *right)
{
    const struct source_file *a = left;
    const struct source_file *b = right;
    if (a->flow != b->flow)
        return a->flow < b->flow ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

bool view_list_files(struct view *view, const struct table_view *table, struct source_file **files,
                     size_t *count, struct error *err)
{
    struct file_list list = {.arena = &view->arena};
    bool listed = true;
    for (int32_t i = 0; listed && table->definition && i < table->definition->shard_count; i++)
        listed = !table->shards[i].present ||
                 notes_visit(view->store, table->shards[i].space, NOTE_FILE, add_file, &list, err);
    *count = list.files.count;
    *files = arena_zeroed(&view->arena, *count, sizeof **files);
    for (size_t i = 0; i < *count; i++)
        (*files)[i] = list.files.items[i];
    qsort(*files, *count, sizeof **files, compare_files);
    free(list.files.items);
    return listed;
}

const struct source_file *source_file_find(const struct source_file *files, size_t count,
                                           uint32_t flow, int32_t number)
{
    struct source_file wanted = {.flow = flow, .number = number};
    return bsearch(&wanted, files, count, sizeof *files, compare_files);
}

bool view_load_schema(const struct view *view, const struct table_view *table,
                      struct table_schema *schema, struct error *err)
{
    if (!view->control)
        return !table->definition || !table->shards[0].present ||
               notes_load_schema(view->store, table->shards[0].space, schema, err);
    const struct table_schema *agreed = control_schema(view->control, table->name);
    for (size_t i = 0; i < agreed->reports.count; i++)
        schema_take(schema, agreed->reports.items[i]);
    return true;
}
