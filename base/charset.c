#include "base/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

/* Room for whatever one character becomes. */
#define CHARACTER_BYTES_MAX 16
#define STEP_BYTES (64 * KIB)
#define NEVER_UTF8 0xff

struct charset {
    iconv_t converter;
    size_t unit_bytes;
    bool high_first;
};

struct charset *charset_open(const char *name)
{
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return NULL;
    struct charset *charset = memory_alloc(sizeof *charset);
    *charset = (struct charset){converter,
                                strcasestr(name, "UTF-16")   ? 2
                                : strcasestr(name, "UTF-32") ? 4
                                                             : 1,
                                strcasestr(name, "BE") != NULL};
    return charset;
}

void charset_close(struct charset *charset)
{
    if (charset)
        iconv_close(charset->converter);
    free(charset);
}

/* Half a surrogate pair keeps its number: the hashes in stored marks were taken of that. */
static void pass_bad_unit(const struct charset *charset, struct slice *rest, struct buffer *out)
{
    const unsigned char *unit = (const unsigned char *)rest->data;
    if (charset->unit_bytes == 2 && rest->size >= 2)
        text_append_character(out, (uint32_t)unit[!charset->high_first] << 8 |
                                       unit[charset->high_first]);
    else
        buffer_append_byte(out, NEVER_UTF8);
    *rest = slice_after(*rest, MIN(charset->unit_bytes, rest->size));
}

/* Returns iconv's errno, or 0. With `rest` NULL, it flushes. */
static int convert_some(struct charset *charset, struct slice *rest, struct buffer *out,
                        size_t room)
{
    char *from = rest ? (char *)rest->data : NULL;
    size_t left = rest ? rest->size : 0;
    char *to = buffer_reserve(out, room);
    int failure = iconv(charset->converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
    out->size = (size_t)(to - out->data);
    if (rest)
        *rest = (struct slice){from, left};
    return failure;
}

void charset_convert(struct charset *charset, struct slice *rest, struct buffer *out, size_t wanted)
{
    for (int failure = 0; rest->size && out->size < wanted && failure != EINVAL;) {
        failure = convert_some(charset, rest, out,
                               MIN(wanted - out->size, STEP_BYTES) + CHARACTER_BYTES_MAX);
        if (failure == EILSEQ)
            pass_bad_unit(charset, rest, out);
    }
}

void charset_finish(struct charset *charset, struct buffer *out)
{
    convert_some(charset, NULL, out, CHARACTER_BYTES_MAX);
}
