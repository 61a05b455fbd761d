/* A file of vectors is a version byte, and then for each a big-endian size, its bytes and their
 * CRC-32. Those bytes are a little-endian magic number and a Roaring set. */
#include "connectors/delta/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/compress.h"
#include "base/pack.h"
#include "connectors/delta/file.h"
#include "connectors/delta/log.h"
#include "connectors/files/file_scan.h"

#define MAGIC 1681511377
#define FILE_VERSION 1
#define UUID_DIGITS 20 /* In Z85. */

struct vector_reading {
    struct arena *arena;
    const char *table_path;
    int64_t version;
    int64_t offset, size;
    struct error *err;
};

static bool refuse(const struct vector_reading *reading, const char *cause)
{
    return delta_damaged(reading->err, reading->table_path,
                         "a deletion vector of version %" PRId64 " %s", reading->version, cause);
}

/* Five digits stand for four bytes: https://rfc.zeromq.org/spec/32/. Spark fills the last four up
 * with zeros. Rust's writers start the last digits with a # for each byte that they lack. */
static bool decode_z85(const struct vector_reading *reading, const char *text, struct slice *bytes)
{
    static const char digits[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    size_t size = strlen(text);
    char *out = arena_alloc(reading->arena, size / 5 * 4);
    *bytes = (struct slice){out, 0};
    if (size % 5 || strspn(text, digits) != size)
        return refuse(reading, "is not in Z85");
    for (; *text; text += 5) {
        size_t lacking = text[5] ? 0 : MIN(strspn(text, "#"), 3);
        uint64_t word = 0;
        for (size_t i = lacking; i < 5; i++)
            word = word * 85 + (uint64_t)(strchr(digits, text[i]) - digits);
        if (word >> 8 * (4 - lacking))
            return refuse(reading, "is not in Z85");
        for (size_t left = 4 - lacking; left-- > 0;)
            out[bytes->size++] = (char)(word >> 8 * left);
    }
    return true;
}

static bool read_inline(const struct vector_reading *reading, const char *text, struct slice *bytes)
{
    if (!decode_z85(reading, text, bytes))
        return false;
    bytes->size = MIN(bytes->size, (size_t)reading->size);
    return true;
}

static bool read_frame(const struct vector_reading *reading, int file, const char *path,
                       struct slice *bytes)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return file_scan_error(reading->err, errno, "read", path);
    int64_t size = reading->size + 8;
    if (size > status.st_size - reading->offset)
        return refuse(reading, "passes the end of its file");
    char version = 0, *frame = arena_zeroed(reading->arena, (size_t)size, 1);
    if (pread(file, &version, 1, 0) < 0 || pread(file, frame, (size_t)size, reading->offset) < 0)
        return file_scan_error(reading->err, errno, "read", path);
    struct unpacker in = {.rest = {frame, (size_t)size}};
    if (version != FILE_VERSION || unpack_big_endian(&in, 4) != (uint64_t)reading->size)
        return refuse(reading, "is not where its descriptor says");
    *bytes = unpack_raw(&in, (size_t)reading->size);
    return unpack_big_endian(&in, 4) == compress_crc32(*bytes) ||
           refuse(reading, "fails its checksum");
}

static bool read_file(const struct vector_reading *reading, const char *path, struct slice *bytes)
{
    if (!delta_path_check(path, reading->table_path, reading->version, reading->err))
        return false;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return file_scan_error(reading->err, errno, "open", path);
    bool read = read_frame(reading, file, path, bytes);
    close(file);
    return read;
}

/* The text is a folder, which may be empty, and then the UUID in the file's name. */
static bool read_relative(const struct vector_reading *reading, const char *text,
                          struct slice *bytes)
{
    size_t size = strlen(text);
    struct slice uuid;
    if (size < UUID_DIGITS)
        return refuse(reading, "has no UUID");
    if (!decode_z85(reading, text + size - UUID_DIGITS, &uuid))
        return false;
    struct buffer path = {0};
    buffer_format(&path, "%s/%.*s/deletion_vector_", reading->table_path, (int)(size - UUID_DIGITS),
                  text);
    for (size_t i = 0; i < uuid.size; i++)
        buffer_format(&path, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                      (unsigned char)uuid.data[i]);
    buffer_append(&path, SLICE(".bin"));
    bool read = read_file(reading, buffer_text(&path), bytes);
    buffer_free(&path);
    return read;
}

static bool read_bytes(const struct vector_reading *reading, struct slice descriptor,
                       struct slice *bytes)
{
    struct slice storage = action_member(descriptor, "storageType");
    const char *text = action_text(reading->arena, action_member(descriptor, "pathOrInlineDv"));
    if (reading->size < 0 || reading->size > INT32_MAX)
        return refuse(reading, "has no size");
    if (action_says(storage, "i"))
        return read_inline(reading, text, bytes);
    if (action_says(storage, "u"))
        return read_relative(reading, text, bytes);
    if (action_says(storage, "p"))
        return read_file(reading, delta_path_of(reading->arena, reading->table_path, text), bytes);
    return refuse(reading, "has an unknown storageType");
}

/* Without an offset, a vector is its file's first. */
static int64_t offset_of(struct slice descriptor)
{
    int64_t offset = action_number(action_member(descriptor, "offset"));
    return MAX(offset, 1);
}

bool delta_vector_read(struct delta_vector *vector, struct slice descriptor, const char *table_path,
                       int64_t version, struct error *err)
{
    if (!descriptor.size)
        return true;
    int64_t size = action_number(action_member(descriptor, "sizeInBytes"));
    struct vector_reading reading = {&vector->arena,        table_path, version,
                                     offset_of(descriptor), size,       err};
    struct unpacker in = {0};
    if (!read_bytes(&reading, descriptor, &in.rest))
        return false;
    if (unpack_little_endian(&in, 4) != MAGIC || !roaring_read(&vector->rows, in.rest))
        return refuse(&reading, "is no Roaring bitmap");
    return (int64_t)vector->rows.count == action_number(action_member(descriptor, "cardinality")) ||
           refuse(&reading, "has another cardinality than its descriptor");
}

void delta_vector_free(struct delta_vector *vector)
{
    roaring_free(&vector->rows);
    arena_free(&vector->arena);
}

bool delta_vector_same(struct slice a, struct slice b)
{
    struct arena arena = {0};
    bool same = offset_of(a) == offset_of(b) &&
                strcmp(action_text(&arena, action_member(a, "pathOrInlineDv")),
                       action_text(&arena, action_member(b, "pathOrInlineDv"))) == 0;
    arena_free(&arena);
    return same;
}
