#include <inttypes.h>

#include "base/log.h"
#include "connectors/delta/log.h"
#include "connectors/files/file_scan.h"
#include "processor/cli/status_schema.h"
#include "processor/cli/stored.h"
#include "processor/language/spelling.h"
#include "processor/protocol/journal.h"
#include "processor/query/lag.h"
#include "processor/query/mirror.h"
#include "processor/shard/expiry.h"
#include "processor/shard/load_notes.h"
#include "schemas/json/display.h"
#include "schemas/types/instant.h"
#include "state/notes.h"

#define FILES_SHOWN_MAX 5
#define REPAIRS_SHOWN_MAX 5

/* A terminal's summary has the columns before TABLE_COUNTS. */
enum table_field {
    TABLE_NAME,
    TABLE_SCD_TYPE,
    TABLE_STATE,
    TABLE_ROWS,
    TABLE_VERSIONS,
    TABLE_LAG,
    TABLE_COMMITTED_AT,
    TABLE_COUNTS,
    TABLE_ERROR,
    TABLE_PARTIAL,
    TABLE_REPAIRS,
    TABLE_WATERMARK,
    TABLE_LOADS,
    TABLE_SHARDS,
    TABLE_FILES,
    TABLE_COLUMNS,
    TABLE_COLUMN_CHANGES,
    TABLE_FIELD_COUNT,
};

static const char *const table_names[TABLE_FIELD_COUNT] = {
    "table",        "scd_type", "state", "rows",    "versions",       "lag",
    "committed_at", "counts",   "error", "partial", "repairs",        "watermark",
    "loads",        "shards",   "files", "columns", "column_changes",
};
static const char *const shard_names[] = {"shard", "source", "partition", "offset",
                                          "end",   "lag",    "state"};
static const char *const file_names[] = {"name", "bytes", "lines", "version"};
static const char *const repair_names[] = {"at",      "command", "inserts",
                                           "updates", "deletes", "pruned"};
static const char *const load_names[] = {"flow", "loads", "file", "load", "stamp", "watermark"};
static const char *const error_names[] = {"code", "message", "detail", "hint"};

struct status_report {
    const struct table_view *table;
    int32_t shard_count;
    const struct shard_lag *lags;
    struct source_file *files;
    size_t file_count;
    struct journal journal;
    struct table_schema schema;
    const struct error *expiry; /* Why the table may lack rows, or NULL. */
    struct loads *loads;        /* Of the flows FROM SNAPSHOT. */
    size_t loads_count;
    bool on_files, partial, loading;
    struct arena *arena;
};

static const char *state_of(const struct status_report *report)
{
    return table_view_stop(report->table)   ? "stopped"
           : table_view_wait(report->table) ? "waiting"
           : report->loading                ? "loading"
           : report->expiry                 ? "incomplete"
                                            : "ok";
}

static const struct error *trouble_of(const struct status_report *report)
{
    const struct table_view *table = report->table;
    return table_view_stop(table)   ? table_view_stop(table)
           : table_view_wait(table) ? table_view_wait(table)
                                    : report->expiry;
}

static struct slice cell_of_offset(struct arena *arena, int64_t offset)
{
    return offset < 0 ? NO_SLICE : cell_of_number(arena, offset);
}

/* A Delta table is one file, whose size is the number of its versions that were begun. */
static bool is_delta(const struct source_file *file)
{
    return strcmp(file->name, DELTA_LOG) == 0;
}

/* On files, the lines that have been read stand for the offset. */
static int64_t offset_of(const struct status_report *report, const struct shard_view *shard,
                         uint32_t flow)
{
    int64_t lines = 0;
    for (size_t i = 0; i < report->file_count; i++)
        if (report->on_files || report->files[i].flow == flow)
            lines += is_delta(&report->files[i]) ? report->files[i].bytes : report->files[i].lines;
    return !shard->present                                ? NO_OFFSET
           : report->table->definition->flows[flow].files ? lines
                                                          : shard->progress.source_offset;
}

static void fill_shard(const struct status_report *report, int32_t index, struct slice *cells)
{
    const struct table_view *table = report->table;
    const struct shard_view *shard = &table->shards[index];
    struct source_partition source_partition = table->definition->source_partitions[index];
    struct arena *arena = report->arena;
    const char *state = shard->progress.stop || table->problem ? "stopped"
                        : shard->progress.wait                 ? "waiting"
                        : shard->present                       ? "ok"
                                                               : "absent";
    *cells++ = cell_of_number(arena, index);
    *cells++ = cell_of_text(arena, table->definition->flows[source_partition.flow].source);
    *cells++ = cell_of_number(arena, source_partition.partition);
    *cells++ = cell_of_offset(arena, offset_of(report, shard, source_partition.flow));
    *cells++ = cell_of_offset(arena, report->lags[index].end);
    *cells++ = cell_of_offset(arena, report->lags[index].lag);
    *cells = cell_of_text(arena, state);
}

static void fill_file(const struct status_report *report, size_t index, struct slice *cells)
{
    *cells++ = cell_of_text(report->arena, report->files[index].name);
    const struct source_file *file = &report->files[index];
    *cells++ = is_delta(file) ? NO_SLICE : cell_of_number(report->arena, file->bytes);
    *cells++ = is_delta(file) ? NO_SLICE : cell_of_number(report->arena, file->lines);
    *cells =
        is_delta(file) && file->bytes ? cell_of_number(report->arena, file->bytes - 1) : NO_SLICE;
}

static void fill_summary(const struct status_report *report, struct slice *cells)
{
    const struct table_view *table = report->table;
    struct arena *arena = report->arena;
    int64_t lag = NO_OFFSET;
    int64_t committed_ms = 0;
    for (int32_t i = 0; i < report->shard_count; i++) {
        if (report->lags[i].lag != NO_OFFSET)
            lag = MAX(lag, 0) + report->lags[i].lag;
        committed_ms = MAX(committed_ms, table->shards[i].progress.committed_ms);
    }
    struct buffer committed_at = {0};
    if (committed_ms)
        instant_write(&committed_at, (struct instant){committed_ms / 1000,
                                                      (int32_t)(committed_ms % 1000 * 1000000)});
    cells[TABLE_NAME] = cell_of_text(arena, table->name);
    cells[TABLE_SCD_TYPE] =
        table->definition ? cell_of_number(arena, table->definition->scd_type) : NO_SLICE;
    cells[TABLE_STATE] = cell_of_text(arena, state_of(report));
    cells[TABLE_ROWS] = cell_of_number(arena, (int64_t)table_view_count(table, COUNT_ROWS));
    cells[TABLE_VERSIONS] = cell_of_number(arena, (int64_t)table_view_count(table, COUNT_VERSIONS));
    cells[TABLE_LAG] = cell_of_offset(arena, lag);
    cells[TABLE_COMMITTED_AT] = cell_of_buffer(arena, &committed_at);
}

static struct slice counts_cell(const struct status_report *report)
{
    struct slice cells[COUNT_KINDS];
    for (enum count count = COUNT_RECORDS; count < COUNT_KINDS; count++)
        cells[count] =
            cell_of_number(report->arena, (int64_t)table_view_count(report->table, count));
    struct buffer json = {0};
    cells_write_object(&json, count_names + COUNT_RECORDS, cells + COUNT_RECORDS,
                       COUNT_KINDS - COUNT_RECORDS);
    return cell_of_buffer(report->arena, &json);
}

static struct slice error_cell(const struct status_report *report)
{
    const struct error *stop = trouble_of(report);
    if (!stop)
        return NO_SLICE;
    struct arena *arena = report->arena;
    struct slice cells[] = {cell_of_text(arena, stop->code), cell_of_text(arena, stop->message),
                            cell_of_text(arena, stop->detail), cell_of_text(arena, stop->hint)};
    struct buffer json = {0};
    cells_write_object(&json, error_names, cells, ARRAY_COUNT(cells));
    return cell_of_buffer(arena, &json);
}

static struct slice shards_cell(const struct status_report *report)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (int32_t i = 0; i < report->shard_count; i++) {
        struct slice cells[ARRAY_COUNT(shard_names)];
        fill_shard(report, i, cells);
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, shard_names, cells, ARRAY_COUNT(cells));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(report->arena, &json);
}

static struct slice files_cell(const struct status_report *report)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < report->file_count; i++) {
        struct slice cells[ARRAY_COUNT(file_names)];
        fill_file(report, i, cells);
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, file_names, cells,
                           ARRAY_COUNT(cells) - !is_delta(&report->files[i]));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(report->arena, &json);
}

static void fill_repair(const struct status_report *report, size_t index, struct slice *cells)
{
    const struct journal_entry *entry = &report->journal.items[index];
    const uint64_t counts[] = {entry->counts.inserts, entry->counts.updates, entry->counts.deletes,
                               entry->counts.pruned};
    struct buffer at = {0};
    instant_write(
        &at, (struct instant){entry->time_ms / 1000, (int32_t)(entry->time_ms % 1000 * 1000000)});
    cells[0] = cell_of_buffer(report->arena, &at);
    cells[1] = cell_of_text(report->arena, entry->command);
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        cells[2 + i] = cell_of_number(report->arena, (int64_t)counts[i]);
}

static struct slice repairs_cell(const struct status_report *report)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < report->journal.count; i++) {
        struct slice cells[ARRAY_COUNT(repair_names)];
        fill_repair(report, i, cells);
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, repair_names, cells, ARRAY_COUNT(cells));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(report->arena, &json);
}

static void print_repairs(FILE *out, const struct status_report *report)
{
    size_t count = report->journal.count;
    struct printer *printer = printer_new(out, OUTPUT_TABLE);
    printer_add_names(printer, repair_names, ARRAY_COUNT(repair_names));
    for (size_t i = count - MIN(count, REPAIRS_SHOWN_MAX); i < count; i++) {
        struct slice cells[ARRAY_COUNT(repair_names)];
        fill_repair(report, i, cells);
        printer_row(printer, cells);
    }
    fputc('\n', out);
    printer_close(printer);
}

static struct slice cell_of_stamp(struct arena *arena, struct stamp stamp)
{
    struct buffer json = {0};
    if (stamp.sort.size)
        stamp_write(&json, stamp);
    return cell_of_buffer(arena, &json);
}

static struct slice watermark_cell(const struct status_report *report)
{
    struct stamp highest = {0};
    for (size_t i = 0; i < report->loads_count; i++)
        if (stamp_compare(report->loads[i].watermark, highest) > 0)
            highest = report->loads[i].watermark;
    return cell_of_stamp(report->arena, highest);
}

static void fill_loads(const struct status_report *report, size_t index, struct slice *cells)
{
    const struct loads *loads = &report->loads[index];
    *cells++ = cell_of_text(report->arena, loads->flow_name);
    *cells++ = cell_of_number(report->arena, (int64_t)loads->count);
    *cells++ = loads->count ? cell_of_text(report->arena, loads->file) : NO_SLICE;
    *cells++ = loads->count ? cell_of_text(report->arena, spelling_loads[loads->type]) : NO_SLICE;
    *cells++ = cell_of_stamp(report->arena, loads->stamp);
    *cells = cell_of_stamp(report->arena, loads->watermark);
}

static struct slice loads_cell(const struct status_report *report)
{
    struct buffer json = {0};
    buffer_append_byte(&json, '[');
    for (size_t i = 0; i < report->loads_count; i++) {
        struct slice cells[ARRAY_COUNT(load_names)];
        fill_loads(report, i, cells);
        buffer_append(&json, i ? SLICE(",") : NO_SLICE);
        cells_write_object(&json, load_names, cells, ARRAY_COUNT(cells));
    }
    buffer_append_byte(&json, ']');
    return cell_of_buffer(report->arena, &json);
}

static void print_loads(FILE *out, const struct status_report *report)
{
    struct printer *printer = printer_new(out, OUTPUT_TABLE);
    printer_add_names(printer, load_names, ARRAY_COUNT(load_names));
    for (size_t i = 0; i < report->loads_count; i++) {
        struct slice cells[ARRAY_COUNT(load_names)];
        fill_loads(report, i, cells);
        printer_row(printer, cells);
    }
    fputc('\n', out);
    printer_close(printer);
}

static void print_tables(FILE *out, enum output_format format, const struct view *view,
                         const struct status_report *reports)
{
    bool any_files = view_is_of_files(view);
    for (size_t i = 0; i < view->tables.count; i++)
        any_files |= reports[i].file_count > 0;
    enum table_field shown[TABLE_FIELD_COUNT];
    size_t shown_count = 0;
    struct printer *printer = printer_new(out, format);
    for (enum table_field field = 0;
         field < (format == OUTPUT_TABLE ? TABLE_COUNTS : TABLE_FIELD_COUNT); field++) {
        if (field == TABLE_FILES && !any_files)
            continue;
        shown[shown_count++] = field;
        printer_add_column(printer, slice_of(table_names[field]));
    }
    for (size_t i = 0; i < view->tables.count; i++) {
        struct slice cells[TABLE_FIELD_COUNT];
        fill_summary(&reports[i], cells);
        cells[TABLE_COUNTS] = counts_cell(&reports[i]);
        cells[TABLE_ERROR] = error_cell(&reports[i]);
        cells[TABLE_PARTIAL] = reports[i].partial ? SLICE("true") : SLICE("false");
        cells[TABLE_REPAIRS] = repairs_cell(&reports[i]);
        cells[TABLE_WATERMARK] = watermark_cell(&reports[i]);
        cells[TABLE_LOADS] = loads_cell(&reports[i]);
        cells[TABLE_SHARDS] = shards_cell(&reports[i]);
        cells[TABLE_FILES] = files_cell(&reports[i]);
        cells[TABLE_COLUMNS] = status_columns_cell(&reports[i].schema, reports[i].arena);
        cells[TABLE_COLUMN_CHANGES] = status_changes_cell(&reports[i].schema, reports[i].arena);
        for (size_t j = 0; j < shown_count; j++)
            cells[j] = cells[shown[j]];
        printer_row(printer, cells);
    }
    printer_close(printer);
}

static void print_heading(FILE *out, const struct status_report *report)
{
    struct buffer text = {0};
    buffer_append_byte(&text, '\n');
    display_text(&text, slice_of(report->table->name));
    const char *separator = ": ";
    for (enum count count = COUNT_RECORDS; count < COUNT_KINDS; count++) {
        uint64_t number = table_view_count(report->table, count);
        if (number == 0 && count != COUNT_RECORDS)
            continue;
        buffer_format(&text, "%s%s %" PRIu64, separator, count_names[count], number);
        separator = ", ";
    }
    buffer_append_byte(&text, '\n');
    const struct error *stop = trouble_of(report);
    if (stop) {
        display_lines(&text, "  ",
                      slice_of(arena_format(report->arena, "%s: %s [%s]", state_of(report),
                                            stop->message, stop->code)));
        display_lines(&text, "  ", slice_of(stop->detail));
        if (stop->hint[0])
            display_lines(&text, "  ",
                          slice_of(arena_format(report->arena, "hint: %s", stop->hint)));
    }
    fputs(buffer_text(&text), out);
    buffer_free(&text);
}

static void print_shards(FILE *out, const struct status_report *report)
{
    struct printer *printer = printer_new(out, OUTPUT_TABLE);
    printer_add_names(printer, shard_names, ARRAY_COUNT(shard_names));
    for (int32_t i = 0; i < report->shard_count; i++) {
        struct slice cells[ARRAY_COUNT(shard_names)];
        fill_shard(report, i, cells);
        printer_row(printer, cells);
    }
    printer_close(printer);
}

static void print_files(FILE *out, const struct status_report *report)
{
    size_t first = report->file_count - MIN(report->file_count, FILES_SHOWN_MAX);
    struct printer *printer = printer_new(out, OUTPUT_TABLE);
    bool any_delta = false;
    for (size_t i = first; i < report->file_count; i++)
        any_delta |= is_delta(&report->files[i]);
    printer_add_names(printer, file_names, ARRAY_COUNT(file_names) - !any_delta);
    for (size_t i = first; i < report->file_count; i++) {
        struct slice cells[ARRAY_COUNT(file_names)];
        fill_file(report, i, cells);
        printer_row(printer, cells);
    }
    printer_close(printer);
    if (first)
        fprintf(out, "and %zu before these, which --output jsonl lists\n", first);
}

/* A table's loads are all in its first shard. */
static bool read_loads(struct view *view, struct status_report *report, struct error *err)
{
    if (report->shard_count == 0 || !report->table->shards[0].present)
        return true;
    uint32_t space = report->table->shards[0].space;
    struct buffer intent = {0};
    bool read =
        loads_list(view->store, space, &view->arena, &report->loads, &report->loads_count, err) &&
        store_get(view->store, space, FAMILY_NOTE, NOTE_LOADING, &intent, err);
    report->loading = intent.size > 0;
    buffer_free(&intent);
    return read;
}

static bool make_reports(struct view *view, struct status_report *reports, struct error *err)
{
    struct shard_lag *lags = NULL;
    if (!mirror_follow(view, NULL, err) || !lag_measure(view, &lags, err))
        return false;
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        struct status_report *report = &reports[i];
        *report = (struct status_report){.table = table,
                                         .shard_count =
                                             table->definition ? table->definition->shard_count : 0,
                                         .lags = lags,
                                         .on_files = view_is_of_files(view),
                                         .arena = &view->arena};
        lags += report->shard_count;
        size_t present = table_view_present_count(table);
        report->partial = present < (size_t)report->shard_count;
        if (report->partial && !view->broker)
            log_warning("\"%s\" holds %zu of the %d shards of table \"%s\", and the figures are "
                        "only theirs: add -b BROKERS --name %s for the whole table",
                        view->state_folder, present, report->shard_count, table->name, view->name);
        if (!view_list_files(view, table, &report->files, &report->file_count, err) ||
            !read_loads(view, report, err) || !view_load_schema(view, table, &report->schema, err))
            return false;
        for (int32_t shard = 0; shard < report->shard_count && !report->expiry; shard++)
            if (table->shards[shard].present &&
                !expiry_load(view->store, table->shards[shard].space, &view->arena, &report->expiry,
                             err))
                return false;
        for (int32_t shard = 0; shard < report->shard_count; shard++)
            if (table->shards[shard].present &&
                !journal_load(&report->journal, view->store, table->shards[shard].space, err))
                return false;
    }
    return true;
}

static void print_status(const struct call *call, const struct view *view,
                         const struct status_report *reports)
{
    if (view->tables.count == 0)
        log_info("no table has been started yet");
    print_tables(call->out, call_output(call), view, reports);
    for (size_t i = 0; call_output(call) == OUTPUT_TABLE && i < view->tables.count; i++) {
        print_heading(call->out, &reports[i]);
        if (reports[i].file_count)
            print_files(call->out, &reports[i]);
        if (reports[i].shard_count && !reports[i].on_files)
            print_shards(call->out, &reports[i]);
        if (reports[i].loads_count)
            print_loads(call->out, &reports[i]);
        if (reports[i].journal.count)
            print_repairs(call->out, &reports[i]);
        status_print_changes(call->out, &reports[i].schema, reports[i].arena);
    }
}

bool command_status(const struct call *call, struct error *err)
{
    struct view *view = stored_open(call, err);
    if (!view)
        return false;
    struct status_report *reports = arena_zeroed(&view->arena, view->tables.count, sizeof *reports);
    bool done = make_reports(view, reports, err);
    if (done)
        print_status(call, view, reports);
    for (size_t i = 0; i < view->tables.count; i++) {
        journal_free(&reports[i].journal);
        schema_free(&reports[i].schema);
    }
    stored_close(view);
    return done;
}
