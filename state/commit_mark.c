#include "state/commit_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/hash.h"
#include "base/pack.h"

#define MARK_BYTES (7 * sizeof(uint64_t))

/* RocksDB begins a new manifest after 4 MiB, but each starts with a list of all files. */
#define MANIFEST_BYTES_MAX (1024 * MIB)

static uint64_t this_boot(void)
{
    struct buffer id = {0};
    struct error ignored;
    bool known = disk_read_file("/proc/sys/kernel/random/boot_id", KIB, &id, &ignored);
    uint64_t boot = known ? hash_bytes(buffer_slice(&id)) : 0;
    buffer_free(&id);
    return boot;
}

static char *path_of_mark(const struct store_folder *folder)
{
    return memory_format("%s/" COMMIT_MARK_NAME, folder->database_path);
}

static char *path_of_manifest(const struct store_folder *folder, uint64_t number)
{
    return memory_format("%s/MANIFEST-%06" PRIu64, folder->database_path, number);
}

static bool unpack_mark(struct commit_mark *mark, struct slice packed)
{
    struct unpacker in = {.rest = packed};
    mark->synced_sequence = unpack_fixed(&in);
    mark->written_sequence = unpack_fixed(&in);
    mark->boot = unpack_fixed(&in);
    mark->manifest_number = unpack_fixed(&in);
    mark->manifest_size = unpack_fixed(&in);
    mark->manifest_hash = unpack_fixed(&in);
    packed.size -= in.rest.size;
    return unpack_fixed(&in) == hash_bytes(packed) && !in.failed;
}

void commit_mark_read(struct commit_mark *mark, const struct store_folder *folder)
{
    char *path = path_of_mark(folder);
    struct buffer packed = {0};
    struct error ignored;
    if (!disk_read_file(path, MARK_BYTES, &packed, &ignored) ||
        !unpack_mark(mark, buffer_slice(&packed)))
        *mark = (struct commit_mark){0};
    /* A power cut may have taken what was not synced. */
    uint64_t boot = this_boot();
    if (boot == 0 || mark->boot != boot)
        mark->written_sequence = mark->synced_sequence;
    mark->boot = boot;
    buffer_free(&packed);
    free(path);
}

/* A manifest only grows, until one with a higher number replaces it. */
bool commit_mark_check_manifest(const struct commit_mark *mark, const struct store_folder *folder,
                                struct error *err)
{
    if (!commit_mark_exists(mark))
        return true;
    struct manifest_file current = store_folder_find_manifest(folder);
    bool sound = current.number > mark->manifest_number;
    if (current.number == mark->manifest_number) {
        char *path = path_of_manifest(folder, current.number);
        struct buffer content = {0};
        bool read = disk_read_file(path, MANIFEST_BYTES_MAX, &content, err);
        sound =
            content.size >= mark->manifest_size &&
            hash_bytes((struct slice){content.data, mark->manifest_size}) == mark->manifest_hash;
        buffer_free(&content);
        free(path);
        if (!read)
            return false;
    }
    if (sound)
        return true;
    error_damaged(err, "file");
    return error_detail(err, "The manifest in \"%s\" is missing, changed or cut short.",
                        folder->database_path);
}

bool commit_mark_check_sequence(const struct commit_mark *mark, const struct store_folder *folder,
                                uint64_t sequence, struct error *err)
{
    if (sequence >= mark->written_sequence)
        return true;
    error_damaged(err, "file");
    return error_detail(err,
                        "The write-ahead log in \"%s\" is missing, changed or cut short: it has "
                        "%" PRIu64 " of the %" PRIu64 " writes that were committed.",
                        folder->database_path, sequence, mark->written_sequence);
}

/* A compaction may be adding to the manifest, so what was read counts only once it is synced. If it
 * has just been replaced, the mark keeps what it had. */
static void follow_manifest(struct commit_mark *mark, const struct store_folder *folder)
{
    struct manifest_file current = store_folder_find_manifest(folder);
    if (current.number == mark->manifest_number && current.size == mark->manifest_size)
        return;
    char *path = path_of_manifest(folder, current.number);
    struct buffer content = {0};
    struct error ignored;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && disk_read_file(path, MANIFEST_BYTES_MAX, &content, &ignored) &&
        fdatasync(file) == 0 &&
        (current.number == mark->manifest_number ||
         disk_sync_folder(folder->database_path, &ignored))) {
        mark->manifest_number = current.number;
        mark->manifest_size = content.size;
        mark->manifest_hash = hash_bytes(buffer_slice(&content));
    }
    if (file >= 0)
        close(file);
    buffer_free(&content);
    free(path);
}

bool commit_mark_advance(struct commit_mark *mark, const struct store_folder *folder,
                         uint64_t sequence, bool synced, struct error *err)
{
    mark->written_sequence = sequence;
    if (synced)
        mark->synced_sequence = sequence;
    follow_manifest(mark, folder);

    struct buffer packed = {0};
    pack_fixed(&packed, mark->synced_sequence);
    pack_fixed(&packed, mark->written_sequence);
    pack_fixed(&packed, mark->boot);
    pack_fixed(&packed, mark->manifest_number);
    pack_fixed(&packed, mark->manifest_size);
    pack_fixed(&packed, mark->manifest_hash);
    pack_fixed(&packed, hash_bytes(buffer_slice(&packed)));
    char *path = path_of_mark(folder);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool written = file >= 0 ? disk_write(file, buffer_slice(&packed), path, err)
                             : error_system(err, errno, "make", path);
    if (file >= 0)
        close(file);
    buffer_free(&packed);
    free(path);
    return written;
}
