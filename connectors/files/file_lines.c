#include "connectors/files/file_lines.h"

#include "schemas/limits.h"

#define BYTE_ORDER_MARK SLICE("\xef\xbb\xbf")

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct slice without_mark(struct slice text)
{
    return slice_starts_with(text, BYTE_ORDER_MARK) ? slice_after(text, BYTE_ORDER_MARK.size)
                                                    : text;
}

struct slice line_content(struct slice text)
{
    text = without_mark(text);
    while (text.size && (is_blank(text.data[0]) || text.data[0] == '\n'))
        text = slice_after(text, 1);
    return text;
}

size_t line_lookahead_bytes(void)
{
    return BYTE_ORDER_MARK.size + RECORD_BYTES_MAX + SLICE("\r\n").size;
}

static void advance(struct line_place *place, struct slice *rest, size_t size)
{
    place->bytes += (int64_t)size;
    *rest = slice_after(*rest, size);
}

static enum line_step finish_line(struct line_place *place, struct slice *rest)
{
    const char *terminator = memchr(rest->data, '\n', rest->size);
    size_t size = terminator ? (size_t)(terminator - rest->data) : rest->size;
    for (size_t i = 0; place->state == LINE_UNTERMINATED && i < size; i++)
        if (!is_blank(rest->data[i]))
            return LINE_CONTINUED;
    if (terminator)
        place->state = LINE_COMPLETE;
    advance(place, rest, size + (terminator != NULL));
    return LINE_PASSED;
}

enum line_step line_take(struct line_place *place, struct slice *rest, bool final,
                         struct slice *line)
{
    if (!rest->size)
        return LINE_WAITING;
    if (place->state != LINE_COMPLETE)
        return finish_line(place, rest);

    struct slice text = {rest->data, MIN(rest->size, line_lookahead_bytes())};
    const char *terminator = memchr(text.data, '\n', text.size);
    if (terminator)
        text.size = (size_t)(terminator - text.data);
    else if (!final && text.size < line_lookahead_bytes())
        return LINE_WAITING;
    advance(place, rest, text.size + (terminator != NULL));

    /* A blank start of a line is not counted: whatever follows it is still that line. */
    if (!line_content(text).size) {
        place->lines += terminator != NULL;
        return LINE_PASSED;
    }
    *line = without_mark(text);
    line->size -= line->data[line->size - 1] == '\r';
    line->size = MIN(line->size, RECORD_BYTES_MAX + 1);
    if (!terminator)
        place->state = line->size > RECORD_BYTES_MAX ? LINE_OVERSIZED : LINE_UNTERMINATED;
    place->lines++;
    place->past_first = true;
    return LINE_TAKEN;
}
