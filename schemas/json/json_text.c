/* json_text.c: the part of json_read.h that works on validated text, without tokens. */
#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

void json_unescape(struct buffer *out, struct slice inside)
{
    while (inside.size) {
        const char *escape = memchr(inside.data, '\\', inside.size);
        if (!escape)
            break;
        buffer_append(out, (struct slice){inside.data, (size_t)(escape - inside.data)});
        uint32_t character;
        const char *after = json_read_escape(escape, inside.data + inside.size, &character);
        text_append_character(out, after ? character : '\\');
        inside = slice_after(inside, (size_t)((after ? after : escape + 1) - inside.data));
    }
    buffer_append(out, inside);
}

struct slice json_unescaped(struct buffer *scratch, struct slice inside)
{
    if (!inside.size || !memchr(inside.data, '\\', inside.size))
        return inside;
    scratch->size = 0;
    json_unescape(scratch, inside);
    return buffer_slice(scratch);
}

void json_compact(struct buffer *out, struct slice text)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end; at = json_skip_space(at, end)) {
        const char *start = at;
        while (at < end && !json_is_space(*at))
            at = *at == '"' ? json_skip_value(at, end) : at + 1;
        buffer_append(out, (struct slice){start, (size_t)(at - start)});
    }
}

struct json_items json_items_of(struct slice text)
{
    return (struct json_items){json_inside(text), text.data[0] == '{'};
}

/* Takes a value off the front, with the ':' or ',' after it. Empty if there is none. */
static struct slice take_value(struct slice *rest)
{
    const char *end = rest->data + rest->size;
    const char *start = json_skip_space(rest->data, end);
    const char *after = start < end ? json_skip_value(start, end) : end;
    const char *separator = json_skip_space(after, end);
    *rest = slice_after(*rest, (size_t)(separator - rest->data) + (separator < end));
    return (struct slice){start, (size_t)(after - start)};
}

bool json_items_next(struct json_items *items, struct slice *name, struct slice *value)
{
    struct slice first = take_value(&items->rest);
    if (!first.size)
        return false;
    *name = items->named ? json_inside(first) : SLICE("");
    *value = items->named ? take_value(&items->rest) : first;
    return true;
}

void json_quote_nonfinite(struct buffer *out, struct slice text)
{
    const struct slice words[] = {SLICE("NaN"), SLICE("Infinity"), SLICE("-Infinity")};
    for (bool in_string = false; text.size;) {
        size_t size = in_string && text.data[0] == '\\' ? MIN(text.size, 2) : 1;
        struct slice quote = NO_SLICE;
        in_string ^= text.data[0] == '"';
        for (size_t i = 0; !in_string && i < ARRAY_COUNT(words); i++) {
            if (slice_starts_with(text, words[i])) {
                size = words[i].size;
                quote = SLICE("\"");
            }
        }
        buffer_append(out, quote);
        buffer_append(out, (struct slice){text.data, size});
        buffer_append(out, quote);
        text = slice_after(text, size);
    }
}
