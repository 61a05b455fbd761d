#include "processor/query/letters.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/map.h"
#include "connectors/remote.h"
#include "processor/plan/topics.h"
#include "processor/protocol/inbox.h"
#include "processor/protocol/requests.h"
#include "schemas/csv/csv_record.h"

struct collection {
    struct view *view;
    const struct table_view *only;
    bool all;
    struct map letters;   /* By table, shard and serial, to struct dead_letter. */
    struct arena scratch; /* For one letter. */
    size_t foreign_count;
};

static void keep(struct collection *collection, const struct dead_letter *letter)
{
    struct arena *arena = &collection->view->arena;
    struct dead_letter *copy = arena_alloc(arena, sizeof *copy);
    dead_letter_copy(copy, letter, arena);
    const char *name = arena_format(&collection->scratch, "%s:%" PRId32 ":%" PRIu64, letter->table,
                                    letter->shard, letter->serial);
    map_place(&collection->letters, slice_of(name))->value = copy;
}

/* A message does not say that its record came from a file, but its table's definition does. */
static const struct dead_letter *restore_file_record(struct collection *collection,
                                                     struct dead_letter *letter)
{
    const struct definition *definition =
        control_definition(collection->view->control, letter->table);
    letter->record.from_file = definition && letter->flow < definition->flow_count &&
                               definition->flows[letter->flow].files;
    if (letter->record.from_file)
        csv_record_restore(&letter->record, &collection->scratch);
    return letter;
}

static bool is_of_dropped_table(const struct collection *collection,
                                const struct dead_letter *letter, int64_t offset)
{
    int64_t end;
    return control_dropped(collection->view->control, letter->table, &end) && offset < end;
}

static bool accept_message(void *context, const struct record *message, struct error *err)
{
    (void)err;
    struct collection *collection = context;
    struct dead_letter letter;
    arena_reset(&collection->scratch);
    if (!dead_letter_from_message(&letter, message, &collection->scratch))
        collection->foreign_count++;
    else if (!is_of_dropped_table(collection, &letter, message->offset) &&
             (!collection->only || strcmp(letter.table, collection->only->name) == 0) &&
             (collection->all || letter.serial > control_redriven(collection->view->control,
                                                                  letter.table, letter.shard)))
        keep(collection, restore_file_record(collection, &letter));
    return true;
}

static bool collect_from_topic(struct collection *collection, struct error *err)
{
    struct view *view = collection->view;
    const char *topic = topic_name(&view->arena, view->name, NULL, TOPIC_DEAD_LETTERS);
    bool exists;
    if (!remote_read_topic(view->broker, topic, accept_message, collection, &exists, err))
        return false;
    if (collection->foreign_count)
        log_warning("messages in \"%s\" without a dead letter's headers, and so left out: %zu",
                    topic, collection->foreign_count);
    return true;
}

/* Raises `*through` to the table's last letter in a request that the writer has yet to take. */
static bool pass_requested(struct collection *collection, const char *table, uint64_t *through,
                           struct error *err)
{
    struct view *view = collection->view;
    const char **paths = NULL;
    size_t path_count = 0;
    if (!requests_list(view->state_folder, &view->arena, &paths, &path_count, err))
        return false;
    for (size_t i = 0; i < path_count; i++) {
        struct request *requests;
        size_t count;
        arena_reset(&collection->scratch);
        if (!requests_read(paths[i], &collection->scratch, &requests, &count, err))
            return false;
        for (size_t j = 0; j < count; j++) {
            struct inbox_message inbox_message;
            if (strcmp(requests[j].table, table) != 0)
                continue;
            if (!inbox_unpack(&inbox_message, requests[j].message, &collection->scratch, err))
                return false;
            *through = MAX(*through, inbox_message.serial);
        }
    }
    return true;
}

/* Passing over a line that was spoiled in mending would lose it: a redrive takes no older ones. */
static bool refuse_line(const char *path, size_t line, struct error *err)
{
    error_set(err, ERROR_FATAL, "dead_letter_unreadable", "%s:%zu: this is not a dead letter", path,
              line);
    return error_hint(err, "A line is one JSON object. Its \"key\" and \"value\" are strings or "
                           "null, and its \"headers\" must stay as they were written.");
}

static bool collect_from_file(struct collection *collection, const char *path, uint64_t through,
                              struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_system(err, errno, "open", path);
    char *line = NULL;
    size_t capacity = 0;
    bool read = true;
    ssize_t size;
    for (size_t number = 1; read && (size = getline(&line, &capacity, file)) >= 0; number++) {
        struct dead_letter letter;
        arena_reset(&collection->scratch);
        if (strspn(line, " \t\r\n") == (size_t)size)
            continue;
        if (!dead_letter_from_line(&letter, (struct slice){line, (size_t)size},
                                   &collection->scratch))
            read = refuse_line(path, number, err);
        else if (letter.serial > through)
            keep(collection, &letter);
    }
    if (read && ferror(file))
        read = error_system(err, errno, "read", path);
    free(line);
    fclose(file);
    return read;
}

static int is_published(const struct dirent *item)
{
    const char *suffix = strrchr(item->d_name, '.');
    return item->d_name[0] != '.' && suffix && strcmp(suffix, ".jsonl") == 0;
}

static bool collect_from_folder(struct collection *collection, const struct table_view *table,
                                struct error *err)
{
    struct view *view = collection->view;
    const char *folder =
        folder_name(&view->arena, view->state_folder, table->name, TOPIC_DEAD_LETTERS);
    struct dirent **items = NULL;
    int count = scandir(folder, &items, is_published, alphasort);
    if (count < 0)
        return errno == ENOENT || error_system(err, errno, "list the folder", folder);
    uint64_t through = collection->all ? 0 : table->shards[0].progress.redriven_through;
    bool read = collection->all || pass_requested(collection, table->name, &through, err);
    for (int i = 0; i < count; i++) {
        const char *path = arena_format(&view->arena, "%s/%s", folder, items[i]->d_name);
        read = read && collect_from_file(collection, path, through, err);
        free(items[i]);
    }
    free(items);
    return read;
}

static bool collect(struct collection *collection, struct error *err)
{
    const struct view *view = collection->view;
    if (view->broker)
        return collect_from_topic(collection, err);
    if (!view_is_of_files(view)) {
        error_set(err, ERROR_USAGE, "brokers_missing",
                  "the dead letters of pipeline \"%s\" are in Kafka", view->name);
        return error_hint(err, "Add -b BROKERS --name %s.", view->name);
    }
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        if ((!collection->only || table == collection->only) &&
            !collect_from_folder(collection, table, err))
            return false;
    }
    return true;
}

static int compare_letters(const void *left, const void *right)
{
    const struct dead_letter *a = left;
    const struct dead_letter *b = right;
    int order = strcmp(a->table, b->table);
    if (order)
        return order;
    if (a->shard != b->shard)
        return a->shard < b->shard ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static bool list(struct collection collection, struct dead_letter **letters, size_t *count,
                 struct error *err)
{
    struct view *view = collection.view;
    bool listed = collect(&collection, err);
    *letters = arena_zeroed(&view->arena, collection.letters.count, sizeof **letters);
    *count = 0;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&collection.letters, &cursor));)
        (*letters)[(*count)++] = *(const struct dead_letter *)item->value;
    qsort(*letters, *count, sizeof **letters, compare_letters);
    map_free(&collection.letters);
    arena_free(&collection.scratch);
    return listed;
}

bool letters_list_pending(struct view *view, const struct table_view *only,
                          struct dead_letter **letters, size_t *count, struct error *err)
{
    return list((struct collection){.view = view, .only = only}, letters, count, err);
}

bool letters_list_all(struct view *view, const struct table_view *only,
                      struct dead_letter **letters, size_t *count, struct error *err)
{
    return list((struct collection){.view = view, .only = only, .all = true}, letters, count, err);
}
