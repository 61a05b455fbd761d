#include "processor/language/path.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"

const char *path_resolve(struct arena *arena, const char *pipeline_path, const char *path)
{
    const char *slash = strrchr(pipeline_path, '/');
    if (!slash || path[0] == '/')
        return path;
    return arena_format(arena, "%.*s/%s", (int)(slash - pipeline_path), pipeline_path, path);
}

static void walk(struct buffer *out, const char *path)
{
    for (; *path; path += *path == '/') {
        struct slice part = {path, strcspn(path, "/")};
        path += part.size;
        if (slice_equal(part, SLICE(".."))) {
            out->size -= out->size > 1;
            while (out->data[out->size - 1] != '/')
                out->size--;
        } else if (part.size && !slice_equal(part, SLICE("."))) {
            buffer_format(out, "%.*s/", SLICE_ARGS(part));
        }
    }
}

const char *path_absolute(struct arena *arena, const char *path)
{
    struct buffer out = {0};
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    buffer_append_byte(&out, '/');
    walk(&out, here ? here : "");
    walk(&out, path);
    const char *absolute = arena_text(arena, buffer_slice(&out));
    free(here);
    buffer_free(&out);
    return absolute;
}
