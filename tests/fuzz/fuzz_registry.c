/* A registry's replies, one a line: a digit that picks the status, then the body. */
#include <assert.h>

#include "connectors/registry/calls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool next_reply(void *context, const struct endpoint *endpoint, const char *path,
                       struct slice body, struct http_reply *reply, struct error *err)
{
    static const long statuses[] = {200, 302, 401, 403, 404, 409, 422, 500};
    struct slice *rest = context;
    (void)endpoint, (void)body;
    assert(path[0] == '/' && !strpbrk(path, " \r\n#") && !strstr(path, "/../"));
    if (rest->size == 0)
        return error_set(err, ERROR_RETRY, "registry_unavailable", "no more replies");
    const char *end = memchr(rest->data, '\n', rest->size);
    struct slice line = {rest->data, end ? (size_t)(end - rest->data) + 1 : rest->size};
    *reply = (struct http_reply){statuses[line.data[0] & 7], slice_after(line, 1)};
    *rest = slice_after(*rest, line.size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct endpoint endpoints[] = {{.url = "http://a"}, {.url = "http://b"}};
    struct slice input = {(const char *)data, size};
    struct slice rest = input;
    struct registry_calls calls = {endpoints, ARRAY_COUNT(endpoints), next_reply, .context = &rest};
    struct arena arena = {0};
    struct registered_schema schema;
    struct error err;
    if (registry_fetch(&calls, "t-value", (struct slice){"\0\0\0\1", 4}, &arena, &schema, &err))
        assert(schema.text.data && schema.reference_count <= REFERENCE_COUNT_MAX);
    else
        assert(arena.held_bytes == 0 &&
               (err.class == ERROR_RECORD) == error_is(&err, "schema_unknown"));
    uint32_t id;
    rest = input;
    if (!registry_register(&calls, "subject", input, &id, &err))
        assert(err.class == ERROR_RETRY || err.class == ERROR_TABLE);
    arena_free(&arena);
    return 0;
}
