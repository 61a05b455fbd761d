#include "schemas/json/json_scan.h"

const char *json_skip_character(const char *at, const char *end)
{
    const unsigned char *bytes = (const unsigned char *)at;
    unsigned lead = bytes[0];
    ptrdiff_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || end - at < size)
        return NULL;
    /* The second byte's range rules out overlong forms, surrogates and all above U+10FFFF. */
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return NULL;
    for (ptrdiff_t i = 2; i < size; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return NULL;
    return at + size;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = json_skip_plain(at, end)) < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && end - at > 1)
            at++;
    }
    return end;
}

static const char *skip_nested(const char *at, const char *end)
{
    size_t open = 0;
    do {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }
        open += *at == '[' || *at == '{';
        open -= *at == ']' || *at == '}';
        at++;
    } while (open && at < end);
    return at;
}

const char *json_skip_value(const char *at, const char *end)
{
    if (*at == '"')
        return skip_string(at, end);
    if (*at == '[' || *at == '{')
        return skip_nested(at, end);
    while (at < end && *at != ',' && *at != ']' && *at != '}' && !json_is_space(*at))
        at++;
    return at;
}

/* Reads the six bytes of one UTF-16 escape. */
static bool read_unit(const char *at, const char *end, uint32_t *unit)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        unsigned letter = ((unsigned char)at[i] | 0x20U) - 'a';
        if (!json_is_digit(at[i]) && letter > 5)
            return false;
        *unit = *unit << 4 | (json_is_digit(at[i]) ? (unsigned)(at[i] - '0') : letter + 10);
    }
    return true;
}

const char *json_read_escape(const char *at, const char *end, uint32_t *character)
{
    static const unsigned char meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    if (end - at < 2)
        return NULL;
    *character = meanings[(unsigned char)at[1]];
    if (*character)
        return at + 2;

    uint32_t low;
    if (!read_unit(at, end, character))
        return NULL;
    if (*character < 0xd800 || *character > 0xdfff)
        return at + 6;
    if (*character > 0xdbff || !read_unit(at + 6, end, &low) || low < 0xdc00 || low > 0xdfff)
        return NULL;
    *character = 0x10000 + ((*character - 0xd800) << 10) + (low - 0xdc00);
    return at + 12;
}

bool json_is_utf8(struct slice bytes)
{
    const char *end = bytes.data + bytes.size;
    const char *at = bytes.data;
    while (at && at < end) {
        if (end - at >= JSON_BLOCK_BYTES &&
            json_count_passed(json_block_at(at) >= 0) == JSON_BLOCK_BYTES)
            at += JSON_BLOCK_BYTES;
        else
            at = (unsigned char)*at < 0x80 ? at + 1 : json_skip_character(at, end);
    }
    return at != NULL;
}
