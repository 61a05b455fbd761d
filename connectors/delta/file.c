#include "connectors/delta/file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "connectors/delta/refuse.h"

struct delta_file delta_file_of(struct arena *arena, const char *table_path,
                                enum delta_file_kind kind, struct slice action)
{
    const char *uri = action_text(arena, action_member(action, "path"));
    struct slice vector = action_member(action, "deletionVector");
    /* A checkpoint may have a struct of nulls for none. */
    bool has_vector = action_member(vector, "storageType").size > strlen("\"\"") ||
                      action_number(action_member(vector, "cardinality")) > 0;
    return (struct delta_file){kind, delta_path_of(arena, table_path, uri),
                               arena_copy(arena, action_member(action, "partitionValues")),
                               .vector = has_vector ? arena_copy(arena, vector) : NO_SLICE};
}

static bool is_remote(const char *uri)
{
    const char *slash = strchr(uri, '/');
    return slash && slash > uri && slash[-1] == ':';
}

const char *delta_path_of(struct arena *arena, const char *folder, const char *uri)
{
    if (text_starts_with(uri, "file:///"))
        uri += strlen("file://");
    else if (text_starts_with(uri, "file:/") && uri[strlen("file:/")] != '/')
        uri += strlen("file:");
    if (!uri[0] || is_remote(uri))
        return uri;
    char *path =
        arena_format(arena, "%s%s%s", uri[0] == '/' ? "" : folder, uri[0] == '/' ? "" : "/", uri);
    char *out = path + strlen(path) - strlen(uri);
    for (const char *at = uri; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = 0;
    return path;
}

bool delta_path_check(const char *path, const char *table_path, int64_t version, struct error *err)
{
    if (!path[0])
        return delta_damaged(err, table_path, "a file of version %" PRId64 " has no path", version);
    if (is_remote(path))
        return delta_unsupported(err, table_path, "a remote file in version %" PRId64, version);
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return true;
    error_set(err, ERROR_TABLE, "delta_file_lost",
              "the Delta table \"%s\" has lost a file that version %" PRId64 " needs", table_path,
              version);
    error_detail(err, "There is no \"%s\". VACUUM removes such files.", strrchr(path, '/') + 1);
    return error_hint(err, "Restore it. " DELTA_START_AGAIN " VACUUM must keep files for longer "
                           "than the time between runs.");
}
