#include "processor/init/dms.h"

#include <ctype.h>

#include "connectors/files/file_dms.h"
#include "connectors/files/file_scan.h"
#include "connectors/path/file_source.h"
#include "processor/init/sampled_rows.h"

struct dms_search {
    struct arena *arena;
    const char *path; /* A file of changes if there is one, since that shows the most. */
    int64_t time_ms;
};

static void consider(void *context, const struct found_file *file)
{
    struct dms_search *search = context;
    int64_t time_ms = dms_file_time_ms(file->name);
    if (time_ms <= search->time_ms || !file->stamp.size)
        return;
    search->path = arena_text(search->arena, slice_of(file->path));
    search->time_ms = time_ms;
}

struct first_row {
    size_t width;
    bool has_operation, names_operation; /* In its first field. */
    bool has_values;
};

static struct first_row read_fields(struct slice object)
{
    struct first_row row = {0};
    struct json_items items = json_items_of(object);
    for (struct slice name, value; json_items_next(&items, &name, &value); row.width++) {
        struct slice text = value_content(value);
        if (row.width == 0) {
            row.has_operation = text.size == 1 && strchr("IUD", text.data[0]);
            row.names_operation = slice_equal(text, SLICE(DMS_OPERATION));
        }
        row.has_values |= row.has_operation || json_kind_of(value) == JSON_NULL || !text.size ||
                          isdigit((unsigned char)text.data[0]) || text.data[0] == '-';
    }
    return row;
}

/* False unless the file is CSV. The sample proper reports what is wrong with a file. */
static bool read_first_row(const char *path, struct first_row *row, bool *has_column)
{
    struct error ignored;
    struct file_source *source = file_source_open(
        path, (struct file_options){.once = true, .headerless = true, .numbers_columns = true},
        &ignored);
    struct record record;
    size_t count = 0;
    bool read =
        source && file_source_poll(source, &record, 1, &count, &ignored) && count && !record.fault;
    if (read && record.from_csv)
        *row = read_fields(record.value);
    struct slice start = SLICE("{\"" DMS_OPERATION "\":");
    *has_column = read && (row->has_operation || row->names_operation ||
                           slice_starts_with(record.value, start));
    file_source_close(source);
    return read && record.from_csv;
}

void sample_look_for_dms(struct sample *sample, struct file_options *options)
{
    struct dms_search search = {&sample->arena, .time_ms = NO_TIMESTAMP};
    struct error ignored;
    if (!file_scan(sample->location, consider, &search, &ignored) || !search.path)
        return;
    struct first_row row = {0};
    bool has_operation;
    bool csv = read_first_row(search.path, &row, &has_operation);
    sample->from_dms = has_operation || dms_is_full_load(search.path);
    sample->headerless = sample->from_dms && csv && row.has_values && !row.names_operation;
    if (!sample->headerless)
        return;
    size_t count = row.width + !row.has_operation;
    struct typed_column *columns = arena_zeroed(&sample->arena, count, sizeof *columns);
    columns->name = SLICE(DMS_OPERATION);
    for (size_t i = 1; i < count; i++)
        columns[i].name = slice_of(arena_format(&sample->arena, "column%zu", i));
    options->headerless = true;
    options->declared = columns;
    options->declared_count = count;
}
