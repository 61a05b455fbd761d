#include "schemas/parquet/footer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compress.h"
#include "schemas/parquet/format.h"
#include "schemas/parquet/refuse.h"
#include "schemas/parquet/thrift.h"

#define MAGIC_BYTES 4
#define TAIL_BYTES 8 /* The footer's size, and the magic. */

static bool refuse_truncated(struct error *err)
{
    error_set(err, ERROR_TABLE, "file_truncated", "it is cut short, before its Parquet footer");
    return error_hint(err, "If it is still being written, run again later. Otherwise replace it "
                           "with a whole copy.");
}

bool parquet_read_at(int file, int64_t start, size_t size, struct buffer *out, struct error *err)
{
    char *room = buffer_reserve(out, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, room + done, size - done, start + (int64_t)done);
        if (got == 0)
            return refuse_truncated(err);
        if (got < 0 && errno != EINTR)
            return parquet_unreadable(err, errno);
        done += (size_t)MAX(got, 0);
    }
    out->size += size;
    return true;
}

static bool load(struct parquet_footer *footer, int file, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return parquet_unreadable(err, errno);
    struct buffer *bytes = &footer->bytes;
    if (!parquet_read_at(file, 0, MAGIC_BYTES, bytes, err))
        return false;
    if (slice_equal(buffer_slice(bytes), PARQUET_ENCRYPTED_MAGIC))
        return parquet_unsupported(err, "encryption");
    if (!slice_equal(buffer_slice(bytes), PARQUET_MAGIC))
        return parquet_damaged(err, "it does not start as Parquet does");
    int64_t end = status.st_size - TAIL_BYTES;
    bytes->size = 0;
    if (end < MAGIC_BYTES)
        return refuse_truncated(err);
    if (!parquet_read_at(file, end, TAIL_BYTES, bytes, err))
        return false;
    if (!slice_equal(slice_after(buffer_slice(bytes), TAIL_BYTES - MAGIC_BYTES), PARQUET_MAGIC))
        return refuse_truncated(err);

    size_t size = parquet_load32(bytes->data);
    footer->start = end - (int64_t)size;
    if (footer->start < MAGIC_BYTES)
        return parquet_damaged(err, "its footer is larger than the file");
    if (size > PARQUET_FOOTER_BYTES_MAX)
        return parquet_too_large(err, "its footer", PARQUET_FOOTER_BYTES_MAX / MIB, "MiB");
    bytes->size = 0;
    return parquet_read_at(file, footer->start, size, bytes, err);
}

static struct footer_list pass_list(struct thrift_fields *fields)
{
    size_t count = thrift_structs(fields);
    struct footer_list list = {*fields->in, count};
    for (; count > 0; count--)
        for (struct thrift_fields item = {.in = fields->in}; thrift_next(&item);)
            continue;
    return list;
}

static bool count_rows(struct parquet_footer *footer)
{
    struct footer_list groups = footer->groups;
    for (; groups.count > 0; groups.count--)
        for (struct thrift_fields group = {.in = &groups.in}; thrift_next(&group);)
            if (group.id == 3)
                footer->row_count += thrift_up_to(&group, INT64_MAX - footer->row_count);
    return !groups.in.failed;
}

static bool seal_holds(const struct parquet_footer *footer)
{
    struct slice seal = parquet_footer_note(footer, PARQUET_SEAL_KEY);
    if (!seal.data)
        return false;
    char digits[sizeof "00000000"];
    struct slice covered = {footer->bytes.data, (size_t)(seal.data - footer->bytes.data)};
    snprintf(digits, sizeof digits, "%08x", compress_crc32(covered));
    return slice_equal(seal, slice_of(digits));
}

bool parquet_footer_read(struct parquet_footer *footer, int file, struct error *err)
{
    if (!load(footer, file, err))
        return false;
    struct unpacker in = {.rest = buffer_slice(&footer->bytes)};
    for (struct thrift_fields fields = {.in = &in}; thrift_next(&fields);) {
        if (fields.id == 2)
            footer->elements = pass_list(&fields);
        else if (fields.id == 4)
            footer->groups = pass_list(&fields);
        else if (fields.id == 5)
            footer->notes = pass_list(&fields);
        else if (fields.type == THRIFT_BINARY) /* Field 6, unless damage has shifted the ids. */
            footer->sealed |= slice_equal(thrift_binary(&fields), PARQUET_CREATOR);
        else if (fields.id == 8 && fields.type == THRIFT_STRUCT)
            return parquet_unsupported(err, "encryption");
    }
    if (in.failed || in.rest.size || !footer->elements.count || !footer->groups.in.rest.data ||
        !count_rows(footer))
        return parquet_damaged(err, "its footer does not decode");
    return !footer->sealed || seal_holds(footer) ||
           parquet_damaged(err, "its footer fails its CRC");
}

struct slice parquet_footer_note(const struct parquet_footer *footer, struct slice key)
{
    struct slice found = NO_SLICE;
    for (struct footer_list notes = footer->notes; notes.count > 0; notes.count--) {
        struct slice name = NO_SLICE, value = NO_SLICE;
        for (struct thrift_fields note = {.in = &notes.in}; thrift_next(&note);) {
            if (note.id == 1 && note.type == THRIFT_BINARY)
                name = thrift_binary(&note);
            else if (note.id == 2 && note.type == THRIFT_BINARY)
                value = thrift_binary(&note);
        }
        if (slice_equal(name, key))
            found = value;
    }
    return found;
}

static struct parquet_chunk read_chunk(struct thrift_fields meta)
{
    struct parquet_chunk chunk = {0};
    int64_t dictionary_start = 0;
    while (thrift_next(&meta)) {
        if (meta.id == 4)
            chunk.codec = thrift_integer(&meta);
        else if (meta.id == 5)
            chunk.value_count = thrift_up_to(&meta, INT64_MAX);
        else if (meta.id == 7)
            chunk.size = thrift_up_to(&meta, INT64_MAX);
        else if (meta.id == 9)
            chunk.start = thrift_up_to(&meta, INT64_MAX);
        else if (meta.id == 11)
            dictionary_start = thrift_integer(&meta);
    }
    /* Some writers give 0 for no dictionary. */
    if (dictionary_start > 0 && dictionary_start < chunk.start)
        chunk.start = dictionary_start;
    return chunk;
}

bool parquet_footer_take_group(struct parquet_footer *footer, struct parquet_chunk *chunks,
                               size_t leaf_count, int64_t *row_count, struct error *err)
{
    struct unpacker *in = &footer->groups.in;
    footer->groups.count--;
    size_t count = 0;
    *row_count = 0;
    for (struct thrift_fields group = {.in = in}; thrift_next(&group);) {
        if (group.id == 3)
            *row_count += thrift_integer(&group); /* count_rows has checked it. */
        if (group.id != 1)
            continue;
        count = thrift_structs(&group);
        if (count != leaf_count)
            break;
        for (size_t i = 0; i < count; i++) {
            chunks[i] = (struct parquet_chunk){0};
            for (struct thrift_fields column = {.in = in}; thrift_next(&column);) {
                if (column.id == 1 && thrift_binary(&column).size)
                    return parquet_unsupported(err, "columns in other files");
                if (column.id == 3)
                    chunks[i] = read_chunk(thrift_struct(&column));
            }
            if (chunks[i].size > footer->start - chunks[i].start)
                return parquet_damaged(err, "a column lies outside the file");
        }
    }
    return (!in->failed && count == leaf_count) ||
           parquet_damaged(err, "a row group does not match the schema");
}
