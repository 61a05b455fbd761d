#include "schemas/json/display.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "base/text.h"
#include "schemas/json/json_scan.h"

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static size_t width_of(uint32_t character)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    locale_t outer = uselocale(unicode);
    int width = wcwidth((wchar_t)character);
    uselocale(outer);
    return width < 0 ? 1 : (size_t)width;
}

/* The C0 and C1 controls, the line and paragraph separators, and the overrides of direction. */
static bool is_harmful(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static size_t display_character(struct buffer *out, struct slice *text)
{
    size_t start = out->size;
    unsigned first = (unsigned char)text->data[0];
    if (first >= 0x80 && !json_skip_character(text->data, text->data + text->size)) {
        *text = slice_after(*text, 1);
        buffer_format(out, "\\x%02x", first);
        return out->size - start;
    }
    uint32_t character = text_take_character(text);
    if (!is_harmful(character)) {
        text_append_character(out, character);
        return width_of(character);
    }
    if (character == '\n' || character == '\r' || character == '\t')
        buffer_format(out, "\\%c", character == '\n' ? 'n' : character == '\r' ? 'r' : 't');
    else
        buffer_format(out, "\\u%04x", character);
    return out->size - start;
}

size_t display_text(struct buffer *out, struct slice text)
{
    size_t width = 0;
    while (text.size) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~')
            plain++;
        buffer_append(out, (struct slice){text.data, plain});
        text = slice_after(text, plain);
        width += plain + (text.size ? display_character(out, &text) : 0);
    }
    return width;
}

void display_lines(struct buffer *out, const char *indent, struct slice text)
{
    while (text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        struct slice line = {text.data, end ? (size_t)(end - text.data) : text.size};
        if (line.size)
            buffer_append(out, slice_of(indent));
        display_text(out, line);
        buffer_append_byte(out, '\n');
        text = slice_after(text, line.size + (end != NULL));
    }
}
