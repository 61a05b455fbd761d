/* A Delta table's checkpoint, in Parquet or else in JSON. After SEPARATOR an input may have the
 * sidecar a.parquet. The table's schema and files are read from them. */
#include "connectors/delta/schema.h"
#include "connectors/delta/snapshot.h"
#include "schemas/parquet/format.h"
#include "schemas/parquet/reader.h"
#include "tests/fuzz/delta_folder.h"

#define SEPARATOR SLICE("<sidecar>")
#define VERSION 3

static void read_table(struct arena *arena)
{
    struct error err;
    struct delta_log log = {.path = folder};
    bool listed = delta_log_list(&log, &err);
    assert(listed && log.latest == VERSION);
    struct delta_head head = {0};
    if (delta_log_replay(&log, VERSION, delta_head_take, &head, &err))
        delta_schema_free(delta_schema_read(&head, folder, &err));
    struct delta_files files = {0};
    if (!delta_snapshot_list(&log, VERSION, FILE_ADDED, &files, arena, &err))
        assert(err.class == ERROR_TABLE);
    for (size_t i = 0; i < files.count; i++)
        assert(delta_snapshot_find(&files, files.items[i].path) == &files.items[i]);
    free(files.items);
    delta_head_free(&head);
    delta_log_free(&log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!folder)
        make_folder();
    struct arena arena = {0};
    struct slice checkpoint = {(const char *)data, size}, sidecar = NO_SLICE;
    const char *end = memmem(data, size, SEPARATOR.data, SEPARATOR.size);
    if (end) {
        size_t taken = (size_t)(end - checkpoint.data);
        sidecar = slice_after(checkpoint, taken + SEPARATOR.size);
        checkpoint.size = taken;
    }
    const char *path =
        arena_format(&arena, "%s/" DELTA_LOG "/%020d.checkpoint.a.%s", folder, VERSION,
                     slice_starts_with(checkpoint, PARQUET_MAGIC) ? "parquet" : "json");
    put(path, checkpoint);
    put(arena_format(&arena, "%s/" DELTA_LOG "/_sidecars/a.parquet", folder), sidecar);
    read_table(&arena);
    remove(path);
    arena_free(&arena);
    return 0;
}
