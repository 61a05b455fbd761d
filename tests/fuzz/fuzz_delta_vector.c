/* A deletion vector. An input's first byte says what the rest is: an inline descriptor's text, a
 * file of vectors, or a Roaring set alone, which no checksum shields. */
#include "connectors/delta/vector.h"
#include "schemas/json/json_write.h"
#include "tests/fuzz/delta_folder.h"

#define CONTAINERS_COUNTED 2
#define FRAME_BYTES 9 /* A version, a size and a checksum. */

static void check_set(const struct roaring *set)
{
    assert(!set->count || roaring_has(set, set->highest));
    assert(set->highest == UINT64_MAX || !roaring_has(set, set->highest + 1));
    if (set->containers.count > CONTAINERS_COUNTED)
        return;
    uint64_t count = 0;
    for (size_t i = 0; i < set->containers.count; i++)
        for (uint64_t lower = 0; lower <= UINT16_MAX; lower++)
            count += roaring_has(set, set->containers.items[i].key << 16 | lower);
    assert(count == set->count);
}

static void read_vector(const char *storage, struct slice text, size_t size)
{
    struct error err;
    struct buffer descriptor = {0};
    buffer_format(&descriptor, "{\"storageType\":\"%s\",\"sizeInBytes\":%zu,", storage, size);
    buffer_format(&descriptor, "\"cardinality\":2,\"pathOrInlineDv\":");
    json_write_string(&descriptor, text);
    buffer_append_byte(&descriptor, '}');
    struct delta_vector vector = {0};
    if (delta_vector_read(&vector, buffer_slice(&descriptor), folder, 1, &err))
        check_set(&vector.rows);
    else
        assert(err.class == ERROR_TABLE);
    delta_vector_free(&vector);
    buffer_free(&descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!folder)
        make_folder();
    if (size == 0)
        return 0;
    struct slice rest = {(const char *)data + 1, size - 1};
    if (data[0] == 'i') {
        read_vector("i", rest, rest.size / 5 * 4);
    } else if (data[0] == 'u') {
        char *path =
            memory_format("%s/deletion_vector_00000000-0000-0000-0000-000000000000.bin", folder);
        put(path, rest);
        read_vector("u", SLICE("00000000000000000000"), rest.size - MIN(rest.size, FRAME_BYTES));
        free(path);
    } else {
        struct roaring set = {0};
        if (roaring_read(&set, rest))
            check_set(&set);
        roaring_free(&set);
    }
    return 0;
}
