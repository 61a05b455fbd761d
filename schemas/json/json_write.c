#include "schemas/json/json_write.h"

#include "base/text.h"
#include "schemas/json/json_scan.h"

#define DELETE_CHARACTER 0x7f
#define REPLACEMENT_CHARACTER 0xfffd

static void write_unit(struct buffer *out, uint32_t unit, enum json_spelling spelling)
{
    const char *hex = spelling == JSON_SPELLING_JACKSON ? "0123456789ABCDEF" : "0123456789abcdef";
    buffer_append(out, SLICE("\\u"));
    for (int shift = 12; shift >= 0; shift -= 4)
        buffer_append_byte(out, (unsigned char)hex[unit >> shift & 15]);
}

static void write_character(struct buffer *out, uint32_t character, enum json_spelling spelling)
{
    static const unsigned char letters[] = {
        ['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
        ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
    };
    if (character < sizeof letters && letters[character]) {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, letters[character]);
    } else if (character > 0xffff && spelling != JSON_SPELLING_PLAIN) {
        write_unit(out, 0xd800 + ((character - 0x10000) >> 10), spelling);
        write_unit(out, 0xdc00 + (character & 0x3ff), spelling);
    } else if (character < 0x20 || spelling == JSON_SPELLING_ASCII) {
        write_unit(out, character, spelling);
    } else {
        text_append_character(out, character);
    }
}

/* The bytes at the front that are written as they are. */
static struct slice plain_run(struct slice text, enum json_spelling spelling)
{
    const char *end = text.data + text.size;
    const char *at = text.data;
    if (spelling != JSON_SPELLING_ASCII)
        at = json_skip_plain(at, end);
    else
        while (at < end && json_is_plain(*at) && *at != DELETE_CHARACTER)
            at++;
    return (struct slice){text.data, (size_t)(at - text.data)};
}

static uint32_t take_character(struct slice *text)
{
    if ((unsigned char)text->data[0] < 0x80 ||
        json_skip_character(text->data, text->data + text->size))
        return text_take_character(text);
    *text = slice_after(*text, 1);
    return REPLACEMENT_CHARACTER;
}

void json_write_string_as(struct buffer *out, struct slice text, enum json_spelling spelling)
{
    buffer_append_byte(out, '"');
    while (text.size) {
        struct slice run = plain_run(text, spelling);
        buffer_append(out, run);
        text = slice_after(text, run.size);
        if (text.size)
            write_character(out, take_character(&text), spelling);
    }
    buffer_append_byte(out, '"');
}

void json_write_string(struct buffer *out, struct slice text)
{
    if (!text.size || plain_run(text, JSON_SPELLING_PLAIN).size < text.size) {
        json_write_string_as(out, text, JSON_SPELLING_PLAIN);
        return;
    }
    char *at = buffer_reserve(out, text.size + 2);
    out->size += text.size + 2;
    *at = '"';
    *slice_put(at + 1, text) = '"';
}

void json_write_base64(struct buffer *out, struct slice bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *at = buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 2);
    *at++ = '"';
    for (size_t done = 0; done < bytes.size; done += 3) {
        size_t count = MIN(bytes.size - done, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(unsigned char)bytes.data[done + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *at++ = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    *at++ = '"';
    out->size = (size_t)(at - out->data);
}
