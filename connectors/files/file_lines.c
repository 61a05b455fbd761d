#include "connectors/files/file_lines.h"

#include "base/text.h"

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

struct slice line_content(struct slice text)
{
    text = text_without_mark(text);
    while (text.size && (is_blank(text.data[0]) || text.data[0] == '\n'))
        text = slice_after(text, 1);
    return text;
}

static enum split_step finish_line(struct file_place *place, struct slice *rest)
{
    const char *terminator = memchr(rest->data, '\n', rest->size);
    size_t size = terminator ? (size_t)(terminator - rest->data) : rest->size;
    for (size_t i = 0; place->rest == REST_TERMINATOR && i < size; i++)
        if (!is_blank(rest->data[i]))
            return SPLIT_CONTINUED;
    if (terminator)
        place->rest = REST_NONE;
    file_place_advance(place, rest, size + (terminator != NULL));
    return SPLIT_PASSED;
}

enum split_step line_take(struct file_place *place, struct slice *rest, bool final,
                          struct slice *line)
{
    if (!rest->size)
        return SPLIT_WAITING;
    if (place->rest != REST_NONE)
        return finish_line(place, rest);

    struct slice text = {rest->data, MIN(rest->size, LOOKAHEAD_BYTES)};
    const char *terminator = memchr(text.data, '\n', text.size);
    if (terminator)
        text.size = (size_t)(terminator - text.data);
    else if (!final && text.size < LOOKAHEAD_BYTES)
        return SPLIT_WAITING;
    file_place_advance(place, rest, text.size + (terminator != NULL));

    /* A blank start of a line is not counted: whatever follows it is still that line. */
    if (!line_content(text).size) {
        place->lines += terminator != NULL;
        return SPLIT_PASSED;
    }
    *line = text_without_mark(text);
    line->size -= line->data[line->size - 1] == '\r';
    line->size = MIN(line->size, RECORD_BYTES_MAX + 1);
    if (!terminator)
        place->rest = line->size > RECORD_BYTES_MAX ? REST_OVERSIZED : REST_TERMINATOR;
    place->offset = ++place->lines;
    return SPLIT_TAKEN;
}
