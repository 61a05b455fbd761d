/* checkpoint.c: `checkpoint create`, `list` and `drop`. */
#include "processor/backup/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/cli/stored.h"
#include "schemas/types/instant.h"

enum list_field {
    FIELD_NAME,
    FIELD_STATE,
    FIELD_CREATED_AT,
    FIELD_TABLES,
    FIELD_ROWS,
    FIELD_VERSIONS,
    FIELD_BYTES,
    FIELD_OFFSETS,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {"name", "state",    "created_at", "tables",
                                                     "rows", "versions", "bytes",      "offsets"};

bool command_create_checkpoint(const struct call *call, struct error *err)
{
    const char *name = call_text(call, FLAG_NAME);
    struct broker *broker = call->kafka ? stored_connect(call->kafka, name, err) : NULL;
    if (call->kafka && !broker)
        return false;
    char *path =
        checkpoint_create(broker, name, call_text(call, FLAG_STATE), call->operands[0], err);
    bool made = path != NULL;
    if (broker)
        broker->calls->close(broker);
    if (made)
        log_info("made the checkpoint \"%s\"", path);
    free(path);
    return made;
}

bool command_drop_checkpoint(const struct call *call, struct error *err)
{
    if (!checkpoint_drop(call_text(call, FLAG_STATE), call->operands[0], err))
        return false;
    log_info("dropped the checkpoint \"%s\"", call->operands[0]);
    return true;
}

static void begin_member(struct buffer *json, const char *name)
{
    if (json->data[json->size - 1] != '{')
        buffer_append_byte(json, ',');
    json_write_string(json, slice_of(name));
    buffer_append_byte(json, ':');
}

/* The lines read of each file, or the next offset of each TOPIC:PARTITION. */
static bool write_offsets(struct buffer *json, struct view *view, const struct table_view *table,
                          struct error *err)
{
    const struct definition *definition = table->definition;
    struct source_file *files;
    size_t file_count;
    if (!view_list_files(view, table, &files, &file_count, err))
        return false;
    buffer_append_byte(json, '{');
    for (size_t i = 0; i < file_count; i++) {
        begin_member(json,
                     definition->flow_count == 1
                         ? files[i].name
                         : arena_format(&view->arena, "%s:%s",
                                        definition->flows[files[i].flow].source, files[i].name));
        buffer_format(json, "%" PRId64, files[i].lines);
    }
    for (int32_t i = 0; !view_is_of_files(view) && i < definition->shard_count; i++) {
        const struct source_partition *source_partition = &definition->source_partitions[i];
        if (definition->flows[source_partition->flow].files)
            continue;
        begin_member(json, arena_format(&view->arena, "%s:%" PRId32,
                                        definition->flows[source_partition->flow].source,
                                        source_partition->partition));
        buffer_format(json, "%" PRId64,
                      MAX(table->shards[i].progress.source_offset, source_partition->start));
    }
    buffer_append_byte(json, '}');
    return true;
}

static bool describe_tables(struct view *view, struct slice *cells, struct arena *arena,
                            struct error *err)
{
    struct buffer names = {0}, offsets = {0};
    uint64_t rows = 0, versions = 0;
    bool described = true;
    buffer_append_byte(&names, '[');
    buffer_append_byte(&offsets, '{');
    for (size_t i = 0; described && i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        if (i)
            buffer_append_byte(&names, ',');
        json_write_string(&names, slice_of(table->name));
        rows += table_view_count(table, COUNT_ROWS);
        versions += table_view_count(table, COUNT_VERSIONS);
        begin_member(&offsets, table->name);
        described = write_offsets(&offsets, view, table, err);
    }
    buffer_append_byte(&names, ']');
    buffer_append_byte(&offsets, '}');
    if (described) {
        cells[FIELD_TABLES] = arena_copy(arena, buffer_slice(&names));
        cells[FIELD_ROWS] = cell_of_number(arena, (int64_t)rows);
        cells[FIELD_VERSIONS] = cell_of_number(arena, (int64_t)versions);
        cells[FIELD_OFFSETS] = arena_copy(arena, buffer_slice(&offsets));
    }
    buffer_free(&names);
    buffer_free(&offsets);
    return described;
}

/* Returns false for a folder that is no checkpoint. */
static bool describe(const char *state_folder, const char *name, struct slice *cells,
                     struct arena *arena)
{
    struct error problem;
    int64_t created_ms;
    uint64_t bytes;
    struct view *view = NULL;
    if (checkpoint_measure(state_folder, name, &created_ms, &bytes, &problem)) {
        struct buffer time = {0};
        instant_write(&time,
                      (struct instant){created_ms / 1000, (int32_t)(created_ms % 1000 * 1000000)});
        cells[FIELD_CREATED_AT] = cell_of_buffer(arena, &time);
        cells[FIELD_BYTES] = cell_of_number(arena, (int64_t)bytes);
        view = checkpoint_open(state_folder, name, &problem);
    } else if (error_is(&problem, "checkpoint_missing")) {
        return false;
    }
    bool usable = view && describe_tables(view, cells, arena, &problem);
    view_close(view);
    if (!usable)
        log_warning("%s", problem.message);
    cells[FIELD_NAME] = cell_of_text(arena, name);
    cells[FIELD_STATE] =
        cell_of_text(arena, usable                                     ? "ok"
                            : error_is(&problem, "checkpoint_too_new") ? "newer"
                                                                       : "damaged");
    return true;
}

bool command_list_checkpoints(const struct call *call, struct error *err)
{
    const char *state_folder = call_text(call, FLAG_STATE);
    struct arena arena = {0};
    const char **found = NULL;
    size_t count = call->operand_count;
    int64_t created_ms;
    uint64_t bytes;
    bool listed = count || checkpoint_list(state_folder, &arena, &found, &count, err);
    for (size_t i = 0; listed && i < call->operand_count; i++)
        listed = checkpoint_measure(state_folder, call->operands[i], &created_ms, &bytes, err) ||
                 err->class != ERROR_USAGE;
    if (listed && count == 0 && call_output(call) == OUTPUT_TABLE) {
        log_info("there is no checkpoint in \"%s\"", state_folder);
    } else if (listed) {
        struct printer *printer = printer_new(call->out, call_output(call));
        printer_add_names(printer, field_names, FIELD_COUNT);
        bool wanted = true;
        for (size_t i = 0; wanted && i < count; i++) {
            struct slice cells[FIELD_COUNT] = {0};
            if (describe(state_folder, found ? found[i] : call->operands[i], cells, &arena))
                wanted = printer_row(printer, cells);
        }
        printer_close(printer);
    }
    arena_free(&arena);
    return listed;
}
