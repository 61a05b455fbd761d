/* target_load.c: finds what an export's folder holds. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "connectors/delta/append.h"
#include "connectors/files/file_scan.h"
#include "processor/export/target.h"
#include "schemas/parquet/reader.h"

bool target_list(struct target *target, void (*visit)(void *context, const char *name),
                 void *context, struct error *err)
{
    DIR *folder = opendir(target->folder);
    if (!folder)
        return errno == ENOENT || error_system(err, errno, "open the folder", target->folder);
    const struct dirent *entry;
    for (errno = 0; (entry = readdir(folder)); errno = 0)
        visit(context, entry->d_name);
    int failure = errno;
    closedir(folder);
    return !failure || error_system(err, failure, "list the folder", target->folder);
}

int64_t target_number_in(const char *name, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strncmp(name, prefix, size) != 0 || strlen(name) < size + TARGET_NUMBER_DIGITS)
        return -1;
    return action_number((struct slice){name + size, TARGET_NUMBER_DIGITS});
}

static bool refuse(const struct target *target, const char *holds, struct error *err)
{
    error_set(err, ERROR_USAGE, "export_foreign", "the folder \"%s\" holds %s", target->folder,
              holds);
    return error_hint(err, "Give the --format that it was begun with, or export to a new folder.");
}

static bool add_column(struct target *target, struct slice name, struct type type,
                       struct error *err)
{
    if (columns_find(&target->columns, name) != NO_COLUMN)
        return refuse(target, "two columns of one name", err);
    size_t at = columns_add(&target->columns, name, false);
    target->columns.items[at].type = type;
    return true;
}

static void take_action(void *context, struct slice action)
{
    struct target *target = context;
    delta_head_take(&target->head, action);
    struct slice txn = action_member(action, "txn");
    const char *name = action_text(&target->arena, action_member(txn, "appId"));
    if (slice_starts_with(slice_of(name), SLICE(TARGET_APPLICATION)))
        *place_number(&target->place, name + strlen(TARGET_APPLICATION)) =
            MAX(action_number(action_member(txn, "version")), 0);
    name = action_text(&target->arena, action_member(action_member(action, "add"), "path"));
    if (target_number_in(name, TARGET_DATA_PREFIX) >= 0)
        buffer_set(&target->last_name, slice_of(name));
    arena_reset(&target->arena);
}

static bool take_schema(struct target *target, struct error *err)
{
    if (!target->place.numbers.count)
        return refuse(target, "a Delta table that is not an export", err);
    struct delta_schema *schema = delta_schema_read(&target->head, target->folder, err);
    bool taken = schema && delta_append_check(&target->head, schema, target->folder, err);
    for (size_t i = 0; taken && i < schema->count; i++)
        taken = add_column(target, schema->columns[i].name, schema->columns[i].type, err);
    delta_schema_free(schema);
    return taken;
}

static bool load_delta(struct target *target, struct error *err)
{
    struct delta_log log = {.path = target->folder};
    bool loaded = delta_log_list(&log, err) &&
                  (log.latest == NO_VERSION ||
                   (delta_log_replay(&log, log.latest, take_action, target, err) &&
                    take_schema(target, err)));
    target->next = log.latest + 1;
    delta_log_free(&log);
    return loaded;
}

static bool take_footer(struct target *target, const struct parquet_reader *reader,
                        struct error *err)
{
    struct json_document document = {0};
    struct slice note = parquet_reader_note(reader, TARGET_PLACE_NOTE);
    struct slice name, value;
    if (note.size && json_parse(&document, note, 0, err))
        for (struct json_items items = action_items(document.tokens->text, JSON_OBJECT);
             json_items_next(&items, &name, &value);)
            *place_number(&target->place, arena_text(&target->arena, name)) =
                MAX(action_number(value), 0);
    json_document_free(&document);
    const struct row_types *types = parquet_reader_types(reader);
    bool taken =
        target->place.numbers.count || refuse(target, "a file that is not an export's", err);
    for (size_t i = 0; taken && i < types->count; i++)
        taken = add_column(target, types->columns[i].name, types->columns[i].type, err);
    return taken;
}

static bool load_parquet(struct target *target, int64_t last, struct error *err)
{
    target->next = last + 1;
    if (last < 0)
        return true;
    struct parquet_reader *reader =
        parquet_reader_open(arena_format(&target->arena, "%s/%0*" PRId64 ".parquet", target->folder,
                                         TARGET_NUMBER_DIGITS, last),
                            err);
    bool loaded = reader && take_footer(target, reader, err);
    parquet_reader_free(reader);
    return loaded;
}

struct contents {
    int64_t last; /* Of the plain files. */
    bool has_other;
};

static void note_name(void *context, const char *name)
{
    struct contents *contents = context;
    int64_t number = target_number_in(name, "");
    if (number >= 0 && number < INT64_MAX && strcmp(name + TARGET_NUMBER_DIGITS, ".parquet") == 0)
        contents->last = MAX(contents->last, number);
    else
        contents->has_other |= name[0] != '.' && name[0] != '_' && strcmp(name, "lost+found") != 0;
}

static bool load(struct target *target, struct error *err)
{
    struct contents contents = {.last = -1};
    if (!target_list(target, note_name, &contents, err))
        return false;
    bool is_delta = delta_is_table(target->folder);
    if (target->format == EXPORT_PARQUET && is_delta)
        return refuse(target, "a Delta table", err);
    if (target->format == EXPORT_DELTA && contents.last >= 0)
        return refuse(target, "an export as plain Parquet files", err);
    if (!is_delta && contents.last < 0 && contents.has_other)
        return refuse(target, "other files", err);
    return target->format == EXPORT_DELTA ? load_delta(target, err)
                                          : load_parquet(target, contents.last, err);
}

struct target *target_load(const char *folder, enum export_format format, struct error *err)
{
    struct target *target = memory_alloc(sizeof *target);
    *target = (struct target){folder, format, .file = -1};
    if (load(target, err))
        return target;
    target_free(target);
    return NULL;
}
