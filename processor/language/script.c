#include "processor/language/script.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* A long line is shown in part, so that the caret fits in the error. */
#define SHOWN_BEFORE_MAX 100
#define SHOWN_AFTER_MAX 60

size_t script_valid_size(struct slice text)
{
    struct buffer encoded = {0};
    size_t size = 0;
    for (struct slice rest = text; rest.size; size = text.size - rest.size) {
        uint32_t character = text_take_character(&rest);
        if (character == 0 || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
            break;
        encoded.size = 0;
        text_append_character(&encoded, character);
        struct slice taken = {text.data + size, text.size - rest.size - size};
        if (!slice_equal(buffer_slice(&encoded), taken))
            break;
    }
    buffer_free(&encoded);
    return size;
}

struct slice script_first_characters(struct slice text, size_t count)
{
    struct slice rest = text;
    for (; rest.size && count; count--)
        text_take_character(&rest);
    return (struct slice){text.data, text.size - rest.size};
}

/* Each character takes one column, so that the caret lines up. */
static void append_visible(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        buffer_append_byte(out, MAX((unsigned char)text.data[i], (unsigned char)' '));
}

static void show_line(struct slice before, size_t before_count, struct slice rest,
                      struct error *err)
{
    struct buffer line = {0};
    if (before_count > SHOWN_BEFORE_MAX) {
        size_t hidden = script_first_characters(before, before_count - SHOWN_BEFORE_MAX).size;
        before = slice_after(before, hidden);
        buffer_append(&line, SLICE("..."));
        before_count = SHOWN_BEFORE_MAX + line.size;
    }
    append_visible(&line, before);

    struct slice after = {rest.data, 0};
    while (after.size < rest.size && !strchr("\r\n", rest.data[after.size]))
        after.size++;
    struct slice shown = script_first_characters(after, SHOWN_AFTER_MAX);
    shown.size = script_valid_size(shown);
    append_visible(&line, shown);
    error_detail(err, "%s%s\n%*s^", buffer_text(&line), shown.size < after.size ? "..." : "",
                 (int)before_count, "");
    buffer_free(&line);
}

bool script_fail(const struct script *script, const char *at, struct error *err, const char *code,
                 const char *format, ...)
{
    char cause[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    size_t offset = (size_t)(at - script->text.data), line_offset = 0, line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        if (script->text.data[i] == '\n') {
            line_offset = i + 1;
            line++;
            column = 1;
        } else if ((script->text.data[i] & 0xc0) != 0x80) {
            column++;
        }
    }
    error_set(err, ERROR_USAGE, code, "%s:%zu:%zu: %s", script->path, line, column, cause);
    show_line((struct slice){script->text.data + line_offset, offset - line_offset}, column - 1,
              slice_after(script->text, offset), err);
    return false;
}
