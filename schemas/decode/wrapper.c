#include "schemas/decode/wrapper.h"

#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

/* Takes one mark, and the white space round it. */
static bool take_mark(const char **at, const char *end, char mark)
{
    const char *next = json_skip_space(*at, end);
    if (next == end || *next != mark)
        return false;
    *at = json_skip_space(next + 1, end);
    return true;
}

static struct slice take_value(const char **at, const char *end)
{
    const char *start = *at;
    if (start < end)
        *at = json_skip_value(start, end);
    return (struct slice){start, (size_t)(*at - start)};
}

static bool take_member(const char **at, const char *end, struct wrapper *wrapper)
{
    struct slice quoted = take_value(at, end);
    if (quoted.size < 2 || quoted.data[0] != '"' || !take_mark(at, end, ':'))
        return false;
    struct buffer scratch = {0};
    struct slice name = json_unescaped(&scratch, json_inside(quoted));
    struct slice *value = slice_equal(name, SLICE("schema"))    ? &wrapper->schema
                          : slice_equal(name, SLICE("payload")) ? &wrapper->payload
                                                                : NULL;
    buffer_free(&scratch);
    if (value)
        *value = take_value(at, end);
    return value != NULL;
}

bool wrapper_split(struct slice bytes, struct wrapper *wrapper)
{
    *wrapper = (struct wrapper){0};
    if (!bytes.size)
        return false;
    const char *at = bytes.data;
    const char *end = at + bytes.size;
    return take_mark(&at, end, '{') && take_member(&at, end, wrapper) && take_mark(&at, end, ',') &&
           take_member(&at, end, wrapper) && take_mark(&at, end, '}') && at == end &&
           wrapper->schema.size && wrapper->payload.size;
}
