#include "connectors/files/file_splitter.h"

#include <inttypes.h>

#include "base/pack.h"
#include "connectors/files/file_dms.h"
#include "connectors/files/file_lines.h"
#include "connectors/files/file_names.h"
#include "connectors/files/file_parquet.h"
#include "connectors/files/file_rows.h"
#include "connectors/files/file_values.h"

bool file_splitter_open(struct file_splitter *splitter, const char *path, const char *partition,
                        struct error *err)
{
    splitter->path = path;
    splitter->time_ms = dms_file_time_ms(path);
    splitter->timed = splitter->time_ms != NO_TIMESTAMP;
    return file_partition_set(&splitter->partition, partition, err);
}

/* A place without a header is in a file that has none. */
static bool set_columns(struct file_splitter *splitter, const struct file_place *place,
                        struct error *err)
{
    struct csv_format format = {file_place_dialect(place), (size_t)place->width, place->index};
    struct buffer *names = &splitter->schema;
    buffer_set(names, buffer_slice(&splitter->header));
    if ((!names->size &&
         !file_names_write(names, &splitter->options, splitter->path ? splitter->path : "",
                           place->separator, format.width, err)) ||
        !csv_columns_set(&splitter->columns, buffer_slice(names), format, err))
        return false;
    if (splitter->partition.columns.count) {
        names->size = 0;
        csv_columns_write_names(&splitter->columns, names);
        file_partition_fit_object(&splitter->partition, buffer_slice(names));
        splitter->columns.added = buffer_slice(&splitter->partition.suffix);
    }
    return true;
}

bool file_splitter_resume(struct file_splitter *splitter, const struct file_place *place,
                          struct slice header, struct error *err)
{
    buffer_set(&splitter->header, header);
    if (place->kind == FILE_CSV)
        return set_columns(splitter, place, err);
    buffer_set(&splitter->schema, header);
    if (splitter->partition.columns.count && place->kind == FILE_PARQUET)
        file_partition_fit_types(&splitter->partition, &splitter->schema);
    if (splitter->partition.columns.count && place->kind == FILE_AVRO)
        file_partition_fit_avro(&splitter->partition, &splitter->schema);
    return true;
}

/* `header` lies in `rest`, which moves past it. */
static enum split_step take_header(struct file_splitter *splitter, struct file_place *place,
                                   struct slice *rest, struct slice header, struct error *err)
{
    file_place_advance(place, rest, (size_t)(header.data - rest->data));
    place->header_start = place->bytes;
    place->header_size = (int64_t)header.size;
    file_place_advance(place, rest, header.size);
    return file_splitter_resume(splitter, place, header, err) ? SPLIT_PASSED : SPLIT_FAILED;
}

/* Rows further down may show how quotes are written, and so what a backslash above them means. */
static bool starts_with_backslashes(const struct file_splitter *splitter, struct slice rest,
                                    const struct csv_layout *layout, bool final)
{
    if (splitter->options.escape != CSV_ESCAPE_AUTO)
        return splitter->options.escape == CSV_ESCAPE_BACKSLASH;
    rest = slice_after(rest, (size_t)(layout->header.data - rest.data));
    return memmem(rest.data, rest.size, "\\\"", 2) &&
           csv_find_escape(rest, layout->separator, layout->width, final, SIZE_MAX) ==
               CSV_ESCAPE_BACKSLASH;
}

static enum split_step begin_csv(struct file_splitter *splitter, struct file_place *place,
                                 struct slice *rest, const struct csv_layout *layout, bool final,
                                 struct error *err)
{
    const struct file_options *options = &splitter->options;
    if (!layout->header.size && !options->headerless)
        return SPLIT_WAITING;
    splitter->title_count = layout->title_count;
    place->kind = FILE_CSV;
    place->separator = layout->separator;
    place->width = (int64_t)layout->width;
    place->index = layout->index;
    place->backslash = starts_with_backslashes(splitter, *rest, layout, final);
    if (options->headerless)
        return take_header(splitter, place, rest, layout->header, err);
    place->lines += (int64_t)layout->line_count + 1;
    place->rest = REST_TERMINATOR;
    enum split_step step = !options->checks_header || file_names_check(options, layout, err)
                               ? take_header(splitter, place, rest, layout->header, err)
                               : SPLIT_FAILED;
    if (step == SPLIT_FAILED)
        error_locate(err, "line %" PRId64, place->lines);
    return step;
}

static enum split_step begin(struct file_splitter *splitter, struct file_place *place,
                             struct split_input *input, struct error *err)
{
    struct slice *rest = &input->rest;
    splitter->title_count = 0;
    if (input->avro || input->parquet) {
        enum file_kind kind = input->avro ? FILE_AVRO : FILE_PARQUET;
        if (!file_kind_check(kind, splitter->options, err))
            return SPLIT_FAILED;
        struct slice schema = unpack_bytes(&(struct unpacker){.rest = *rest});
        if (!schema.data)
            return SPLIT_WAITING;
        place->kind = kind;
        return take_header(splitter, place, rest, schema, err);
    }
    const char *line_end = memchr(rest->data, '\n', rest->size);
    struct slice line = {rest->data, line_end ? (size_t)(line_end - rest->data) : rest->size};
    if (!line_content(line).size && (line_end || rest->size < LOOKAHEAD_BYTES))
        return line_take(place, rest, input->extent == CSV_ALL, &line);

    struct csv_layout layout;
    enum file_kind kind;
    enum csv_extent extent = rest->size < LOOKAHEAD_BYTES ? input->extent : CSV_ALL;
    if (!file_kind_find(input->path, *rest, extent, splitter->options, &kind, &layout, err))
        return SPLIT_FAILED;
    enum split_step step = kind == FILE_CSV
                               ? begin_csv(splitter, place, rest, &layout, extent == CSV_ALL, err)
                           : kind ? SPLIT_PASSED
                                  : SPLIT_WAITING;
    if (step != SPLIT_WAITING) {
        place->kind = kind;
    } else if (extent == CSV_ALL) {
        /* It is all blanks and separators. */
        file_place_advance(place, rest, rest->size);
        step = SPLIT_PASSED;
    }
    return step;
}

static bool get_schema(const void *handle, size_t index, struct header *header)
{
    if (index == 0)
        *header = (struct header){AVRO_SCHEMA_HEADER, buffer_slice(handle)};
    return index == 0;
}

static bool get_types(const void *handle, size_t index, struct header *header)
{
    if (index == 0)
        *header = (struct header){ROW_TYPES_HEADER, buffer_slice(handle)};
    return index == 0;
}

static enum split_step take_datum(struct file_place *place, struct slice *rest, struct slice *datum)
{
    struct unpacker in = {.rest = *rest};
    *datum = unpack_bytes(&in);
    if (in.failed)
        return SPLIT_WAITING;
    datum->size = MIN(datum->size, RECORD_BYTES_MAX + 1);
    place->offset++;
    file_place_advance(place, rest, rest->size - in.rest.size);
    return SPLIT_TAKEN;
}

/* A row that is bad, or not ended, may be the first to show that quotes are escaped. */
static bool shows_backslashes(const struct file_splitter *splitter, const struct file_place *place,
                              struct slice rest, bool final)
{
    return !place->backslash && place->rest == REST_NONE &&
           splitter->options.escape == CSV_ESCAPE_AUTO &&
           csv_find_escape(rest, place->separator, (size_t)place->width, final, 1) ==
               CSV_ESCAPE_BACKSLASH;
}

static enum split_step take_row(struct file_splitter *splitter, struct file_place *place,
                                struct slice *rest, bool final, struct record *record,
                                struct error *err)
{
    if (splitter->columns.format.dialect.backslash != place->backslash &&
        !set_columns(splitter, place, err))
        return SPLIT_FAILED;
    struct file_place before = *place;
    struct slice start = *rest;
    struct csv_row row;
    enum split_step step = rows_take(place, rest, final, &row, err);
    if (step == SPLIT_TAKEN && !csv_record_make(&splitter->columns, &row, &splitter->arena, record))
        step = SPLIT_PASSED;
    if (step == SPLIT_PASSED || (step == SPLIT_TAKEN && !record->fault) ||
        !shows_backslashes(splitter, &before, start, final))
        return step;
    *place = before;
    *rest = start;
    place->backslash = true;
    return SPLIT_PASSED;
}

enum split_step file_splitter_take(struct file_splitter *splitter, struct file_place *place,
                                   struct split_input *input, struct record *record,
                                   struct error *err)
{
    if (!input->rest.size)
        return SPLIT_WAITING;
    if (place->kind == FILE_UNDECIDED)
        return begin(splitter, place, input, err);

    *record = (struct record){.timestamp_ms = splitter->timed ? splitter->time_ms : NO_TIMESTAMP,
                              .from_file = true};
    struct file_partition *partition = &splitter->partition;
    bool final = input->extent == CSV_ALL;
    enum split_step step;
    if (place->kind == FILE_AVRO) {
        step = take_datum(place, &input->rest, &record->value);
        record->headers = (struct headers){get_schema, &splitter->schema};
        if (step == SPLIT_TAKEN && partition->columns.count)
            record->value = file_partition_add_to_datum(partition, record->value, &splitter->arena);
    } else if (place->kind == FILE_PARQUET) {
        step = file_parquet_take(place, &input->rest, &splitter->arena, record);
        record->headers = (struct headers){get_types, &splitter->schema};
        if (step == SPLIT_TAKEN && partition->columns.count)
            record->value =
                file_partition_add_to_object(partition, record->value, &splitter->arena);
    } else if (place->kind == FILE_CSV) {
        step = take_row(splitter, place, &input->rest, final, record, err);
    } else {
        step = place->kind == FILE_JSON_LINES
                   ? line_take(place, &input->rest, final, &record->value)
                   : values_take(place, &input->rest, final, &record->value, err);
        if (step == SPLIT_TAKEN && record->value.size <= RECORD_BYTES_MAX &&
            !kcat_reader_read(&splitter->kcat, record->value, record) && partition->columns.count)
            record->value = file_partition_add_to_json(partition, record->value, &splitter->arena);
    }
    record->offset = place->offset;
    return step;
}

bool file_place_can_end(const struct file_place *place)
{
    if (place->kind == FILE_JSON_VALUES)
        return !place->in_array && place->rest != REST_OVERSIZED;
    return place->kind != FILE_CSV || (place->scan != CSV_QUOTED && place->scan != CSV_ESCAPED);
}

void file_splitter_reset(struct file_splitter *splitter)
{
    kcat_reader_reset(&splitter->kcat);
    arena_reset(&splitter->arena);
}

void file_splitter_free(struct file_splitter *splitter)
{
    buffer_free(&splitter->header);
    buffer_free(&splitter->schema);
    file_partition_free(&splitter->partition);
    csv_columns_free(&splitter->columns);
    kcat_reader_free(&splitter->kcat);
    arena_free(&splitter->arena);
}
