#include "processor/backup/checkpoint_manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/text.h"
#include "schemas/record/limits.h"

#define START "tideline checkpoint "
#define MANIFEST_BYTES_MAX (256 * MIB)
#define HASH_BYTES 8
#define CHUNK_BYTES (256 * KIB)

struct names {
    LIST(const char *) list;
    struct arena arena;
};

/* `how` ends the sentence "FILE ...". */
static bool manifest_refuse(const char *folder, const char *file, const char *how,
                            struct error *err)
{
    error_set(err, ERROR_FATAL, "checkpoint_damaged", "the checkpoint is damaged: \"%s/%s\" %s",
              folder, file, how);
    return error_hint(err, "Copy it again from where it was made, or use another checkpoint. "
                           "Nothing was changed.");
}

/* Adds the names in one folder that match a pattern, with `prefix` before each. */
static bool add_names(struct names *names, const char *folder, const char *prefix,
                      const char *pattern, struct error *err)
{
    const char *path = arena_format(&names->arena, "%s/%s", folder, prefix);
    struct dirent **files;
    int count = scandir(path, &files, NULL, alphasort);
    if (count < 0)
        return error_system(err, errno, "use the folder", path);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, files[i]->d_name, FNM_PERIOD) == 0)
            LIST_PUSH(names->list, arena_format(&names->arena, "%s%s", prefix, files[i]->d_name));
        free(files[i]);
    }
    free(files);
    return true;
}

static void names_free(struct names *names)
{
    free(names->list.items);
    arena_free(&names->arena);
}

/* Fills in the size and the hash. */
static bool measure(const char *folder, struct checkpoint_file *measured, struct error *err)
{
    char *path = memory_format("%s/%s", folder, measured->name);
    char *chunk = memory_alloc(CHUNK_BYTES);
    struct hash_stream *hash = hash_stream_new();
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    measured->size = 0;
    while (file >= 0 &&
           ((got = read(file, chunk, CHUNK_BYTES)) > 0 || (got < 0 && errno == EINTR))) {
        hash_stream_add(hash, (struct slice){chunk, (size_t)MAX(got, 0)});
        measured->size += (uint64_t)MAX(got, 0);
    }
    bool done = got == 0 || error_system(err, errno, "read", path);
    measured->hash = hash_stream_value(hash);
    if (file >= 0)
        close(file);
    hash_stream_free(hash);
    free(chunk);
    free(path);
    return done;
}

static void pack_tables(struct buffer *out, const struct view *view)
{
    struct buffer part = {0};
    size_t count = 0;
    for (size_t i = 0; i < view->tables.count; i++)
        count += view->tables.items[i].definition != NULL;
    pack_varint(out, count);
    for (size_t i = 0; i < view->tables.count; i++) {
        const struct table_view *table = &view->tables.items[i];
        if (!table->definition)
            continue;
        part.size = 0;
        definition_pack(&part, table->definition);
        pack_bytes(out, buffer_slice(&part));
        part.size = 0;
        for (int32_t shard = 0; shard < table->definition->shard_count; shard++)
            pack_varint(&part, table->shards[shard].present ? table->shards[shard].space : 0);
        pack_bytes(out, buffer_slice(&part));
    }
    buffer_free(&part);
}

static bool pack_files(struct buffer *out, const char *folder, struct error *err)
{
    struct names names = {0};
    bool packed = add_names(&names, folder, "", "*.mail", err) &&
                  add_names(&names, folder, "store/", "*", err);
    pack_varint(out, names.list.count);
    for (size_t i = 0; packed && i < names.list.count; i++) {
        struct checkpoint_file file = {.name = names.list.items[i]};
        packed = measure(folder, &file, err);
        pack_bytes(out, slice_of(file.name));
        pack_varint(out, file.size);
        pack_fixed(out, file.hash);
    }
    names_free(&names);
    return packed;
}

bool manifest_write(const char *folder, const struct view *view, struct error *err)
{
    struct buffer out = {0};
    buffer_format(&out, START "%d\n", FORMAT_VERSION);
    pack_signed(&out, clock_wall_ms());
    pack_tables(&out, view);
    bool written = pack_files(&out, folder, err);
    pack_fixed(&out, hash_bytes(buffer_slice(&out)));
    char *path = memory_format("%s/" MANIFEST_NAME, folder);
    written =
        written && disk_write_file(path, buffer_slice(&out), err) && disk_sync_folder(folder, err);
    free(path);
    buffer_free(&out);
    return written;
}

/* Room for as many items as the input says, of which each takes a byte or more there. */
static void *unpack_array(struct unpacker *in, struct arena *arena, size_t *count, size_t size)
{
    *count = unpack_varint(in);
    if (*count > in->rest.size) {
        in->failed = true;
        *count = 0;
    }
    return arena_zeroed(arena, *count, size);
}

static bool unpack_body(struct manifest *manifest, struct slice body, struct arena *arena)
{
    struct unpacker in = {.rest = body};
    manifest->created_ms = unpack_signed(&in);
    manifest->tables = unpack_array(&in, arena, &manifest->table_count, sizeof *manifest->tables);
    for (size_t i = 0; i < manifest->table_count; i++) {
        manifest->tables[i].definition = arena_copy(arena, unpack_bytes(&in));
        manifest->tables[i].spaces = arena_copy(arena, unpack_bytes(&in));
    }
    manifest->files = unpack_array(&in, arena, &manifest->file_count, sizeof *manifest->files);
    for (size_t i = 0; i < manifest->file_count; i++) {
        manifest->files[i].name = arena_text(arena, unpack_bytes(&in));
        manifest->files[i].size = unpack_varint(&in);
        manifest->files[i].hash = unpack_fixed(&in);
    }
    return !in.failed && in.rest.size == 0;
}

static bool unpack(struct manifest *manifest, const char *folder, struct slice bytes,
                   struct arena *arena, struct error *err)
{
    const char *line_end =
        slice_starts_with(bytes, SLICE(START)) ? memchr(bytes.data, '\n', bytes.size) : NULL;
    size_t body_at = line_end ? (size_t)(line_end + 1 - bytes.data) : 0;
    uint64_t version;
    if (!line_end ||
        !text_to_unsigned(slice_after((struct slice){bytes.data, body_at - 1}, strlen(START)),
                          &version))
        return manifest_refuse(folder, MANIFEST_NAME, "is not a checkpoint's manifest", err);
    if (version > FORMAT_VERSION) {
        error_set(err, ERROR_FATAL, "checkpoint_too_new",
                  "the checkpoint \"%s\" has a newer format", folder);
        error_detail(err,
                     "Its file " MANIFEST_NAME " says format %" PRIu64
                     ", and this Tideline reads up to format %d.",
                     version, FORMAT_VERSION);
        return error_hint(err, "Use the newer Tideline that wrote it. Nothing was changed.");
    }
    if (bytes.size >= body_at + HASH_BYTES) {
        struct slice hashed = {bytes.data, bytes.size - HASH_BYTES};
        struct unpacker end = {.rest = slice_after(bytes, hashed.size)};
        if (unpack_fixed(&end) == hash_bytes(hashed) &&
            unpack_body(manifest, slice_after(hashed, body_at), arena))
            return true;
    }
    return manifest_refuse(folder, MANIFEST_NAME, "does not match its checksum", err);
}

/* Reading anything but a plain file might never end. */
static bool find_file(const char *folder, const char *name, uint64_t *size, struct error *err)
{
    char *path = memory_format("%s/%s", folder, name);
    struct stat status = {0};
    bool looked = stat(path, &status) == 0 || errno == ENOENT || errno == ENOTDIR ||
                  error_system(err, errno, "read", path);
    free(path);
    *size = (uint64_t)status.st_size;
    return looked && (S_ISREG(status.st_mode) || manifest_refuse(folder, name, "is missing", err));
}

static bool read_whole(const char *folder, struct buffer *bytes, struct error *err)
{
    char *path = memory_format("%s/" MANIFEST_NAME, folder);
    uint64_t size;
    bool read = find_file(folder, MANIFEST_NAME, &size, err) &&
                (size <= MANIFEST_BYTES_MAX ||
                 manifest_refuse(folder, MANIFEST_NAME, "is too large for a manifest", err)) &&
                disk_read_file(path, MANIFEST_BYTES_MAX, bytes, err);
    free(path);
    return read;
}

bool manifest_read(struct manifest *manifest, const char *folder, struct arena *arena,
                   struct error *err)
{
    struct buffer bytes = {0};
    *manifest = (struct manifest){0};
    bool read = read_whole(folder, &bytes, err) &&
                unpack(manifest, folder, buffer_slice(&bytes), arena, err);
    buffer_free(&bytes);
    return read;
}

bool manifest_is_in(const char *folder)
{
    struct buffer bytes = {0};
    struct error ignored;
    bool found = read_whole(folder, &bytes, &ignored) &&
                 slice_starts_with(buffer_slice(&bytes), SLICE(START));
    buffer_free(&bytes);
    return found;
}

static bool verify_file(const struct checkpoint_file *listed, const char *folder, struct error *err)
{
    struct checkpoint_file found = {.name = listed->name};
    if (!find_file(folder, listed->name, &found.size, err))
        return false;
    if (found.size != listed->size)
        return manifest_refuse(folder, listed->name, "has the wrong size", err);
    return measure(folder, &found, err) &&
           (found.hash == listed->hash ||
            manifest_refuse(folder, listed->name, "does not match its checksum", err));
}

static bool lists(const struct manifest *manifest, const char *name)
{
    for (size_t i = 0; i < manifest->file_count; i++)
        if (strcmp(manifest->files[i].name, name) == 0)
            return true;
    return false;
}

bool manifest_verify(const struct manifest *manifest, const char *folder, struct error *err)
{
    for (size_t i = 0; i < manifest->file_count; i++)
        if (!verify_file(&manifest->files[i], folder, err))
            return false;
    /* These would be read although they are not listed. Other strays do no harm. */
    struct names names = {0};
    bool intact = add_names(&names, folder, "", "*.mail", err) &&
                  add_names(&names, folder, "store/", "*.log", err);
    for (size_t i = 0; intact && i < names.list.count; i++)
        intact = lists(manifest, names.list.items[i]) ||
                 manifest_refuse(folder, names.list.items[i], "does not belong to it", err);
    names_free(&names);
    return intact;
}
