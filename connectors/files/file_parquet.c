#include "connectors/files/file_parquet.h"

#include <unistd.h>

#include "base/pack.h"
#include "schemas/decode/type_list.h"
#include "schemas/parquet/format.h"
#include "schemas/parquet/reader.h"

/* What follows the magic: the first field of a page's header, or of the footer. */
#define FIRST_FIELD 0x15

/* A bad row has a stand-in for a value. This keeps its dead letter from being redriven as it is. */
#define BAD_ROW_SIGN SLICE("!")

bool file_is_parquet(int file, int64_t size)
{
    char start[5], end[4];
    ssize_t got = pread(file, start, sizeof start, 0);
    struct slice magic = {start, sizeof end};
    if (got < (ssize_t)magic.size)
        return false;
    if (slice_equal(magic, PARQUET_MAGIC) &&
        (got < (ssize_t)sizeof start || start[4] == FIRST_FIELD))
        return true;
    /* Text may start with either magic too. */
    return (slice_equal(magic, PARQUET_MAGIC) || slice_equal(magic, PARQUET_ENCRYPTED_MAGIC)) &&
           pread(file, end, sizeof end, size - (int64_t)sizeof end) == sizeof end &&
           slice_equal(magic, (struct slice){end, sizeof end});
}

static void append_types(struct buffer *out, const struct row_types *types)
{
    struct buffer text = {0};
    type_list_write(&text, types);
    pack_bytes(out, buffer_slice(&text));
    buffer_free(&text);
}

static void append_bad_row(struct buffer *out, struct slice row, const struct error *err)
{
    struct buffer fault = {0};
    buffer_format(&fault,
                  "%s%c%s%c%s To redrive its dead letter, mend the value and remove the "
                  "\"%.*s\" before it.%c",
                  err->code, 0, err->message, 0, err->hint, SLICE_ARGS(BAD_ROW_SIGN), 0);
    pack_bytes(out, buffer_slice(&fault));
    pack_varint(out, BAD_ROW_SIGN.size + row.size);
    buffer_append(out, BAD_ROW_SIGN);
    buffer_append(out, row);
    buffer_free(&fault);
}

bool file_parquet_read(struct file_parquet *parquet, int file, struct buffer *out, size_t wanted,
                       bool final, struct error *err)
{
    if (!parquet->reader) {
        parquet->reader = parquet_reader_new(file, err);
        parquet->ended = !parquet->reader && !final && error_is(err, "file_truncated");
        if (!parquet->reader)
            return parquet->ended;
        append_types(out, parquet_reader_types(parquet->reader));
    }
    while (out->size < wanted && !parquet->ended) {
        struct parquet_row row;
        enum parquet_step step = parquet_reader_next(parquet->reader, &row, err);
        if (step == PARQUET_FAILED)
            return false;
        if (step == PARQUET_BAD_ROW) {
            append_bad_row(out, row.text, err);
        } else if (step == PARQUET_ROW) {
            pack_bytes(out, NO_SLICE);
            pack_bytes(out, row.text);
        }
        parquet->ended = step == PARQUET_END;
        parquet->row_count += !parquet->ended;
    }
    return true;
}

int64_t file_parquet_progress(const struct file_parquet *parquet, int64_t size)
{
    if (!parquet->reader)
        return 0;
    double all = (double)parquet_reader_row_count(parquet->reader) + 1;
    return parquet->ended ? size : (int64_t)((double)parquet->row_count / all * (double)size);
}

void file_parquet_clear(struct file_parquet *parquet)
{
    parquet_reader_free(parquet->reader);
    *parquet = (struct file_parquet){0};
}

enum split_step file_parquet_take(struct file_place *place, struct slice *rest, struct arena *arena,
                                  struct record *record)
{
    struct unpacker in = {.rest = *rest};
    struct slice texts = unpack_bytes(&in);
    record->value = unpack_bytes(&in);
    if (in.failed)
        return SPLIT_WAITING;
    record->value.size = MIN(record->value.size, RECORD_BYTES_MAX + 1);
    if (texts.size) {
        const char *message = strchr(texts.data, 0) + 1;
        struct record_fault *fault = arena_alloc(arena, sizeof *fault);
        *fault = (struct record_fault){texts.data, message, strchr(message, 0) + 1};
        record->fault = fault;
    }
    place->offset++;
    file_place_advance(place, rest, rest->size - in.rest.size);
    return SPLIT_TAKEN;
}

void file_parquet_set_bad_row(struct record *record, struct slice row, const struct error *err,
                              struct arena *arena)
{
    struct buffer content = {0};
    append_bad_row(&content, row, err);
    struct slice rest = arena_copy(arena, buffer_slice(&content));
    file_parquet_take(&(struct file_place){0}, &rest, arena, record);
    buffer_free(&content);
}
