#include "processor/runtime/load_name.h"

#include <ctype.h>

#include "schemas/value.h"

#define FRACTION_DIGITS_MAX 9

/* One part of a time: what may stand before it in a name, and its place in ISO 8601. */
static const struct part {
    const char *separators;
    size_t place, width;
} parts[] = {{"", 0, 4},        {"-_./", 5, 2},  {"-_./", 8, 2},
             {"-_./T ", 11, 2}, {"-_.:", 14, 2}, {"-_.:", 17, 2}};

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Adds the fraction and the zone that follow the seconds. */
static void read_rest(const char *at, struct buffer *iso)
{
    at += *at == '.' && count_digits(at + 1);
    size_t count = count_digits(at);
    if (count)
        buffer_format(iso, ".%.*s", (int)MIN(count, FRACTION_DIGITS_MAX), at);
    at += count;
    bool has_sign = *at == '+' || *at == '-';
    if (has_sign && count_digits(at + 1) == 2 && at[3] == ':' && count_digits(at + 4) == 2)
        buffer_format(iso, "%.6s", at);
    else if (*at == '+' && count_digits(at + 1) == 4)
        buffer_format(iso, "%.5s", at);
}

/* Takes as many parts as make a time. Digits without separators need at least a day. */
static bool read_time(const char *start, struct instant *time)
{
    struct buffer iso = {0};
    buffer_set(&iso, SLICE("0000-01-01T00:00:00"));
    bool found = false;
    const char *at = start;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        bool separated = *at && strchr(parts[i].separators, *at);
        at += separated;
        if (count_digits(at) < parts[i].width)
            break;
        memcpy(iso.data + parts[i].place, at, parts[i].width);
        at += parts[i].width;
        bool is_last = i + 1 == ARRAY_COUNT(parts);
        if (is_last)
            read_rest(at, &iso);
        struct instant read;
        if ((is_last || !count_digits(at)) && (i > 1 || separated) &&
            instant_parse(buffer_slice(&iso), &read)) {
            *time = read;
            found = true;
        }
    }
    buffer_free(&iso);
    return found;
}

static bool find_time(const char *name, struct instant *time)
{
    for (const char *at = name; *at; at += MAX(count_digits(at), 1))
        if (strncmp(at, "1970", 4) >= 0 && strncmp(at, "2099", 4) <= 0 && read_time(at, time))
            return true;
    return false;
}

/* An extension starts with a letter, and may have digits, as .bz2 does. */
static const char *end_of_stem(const char *name)
{
    const char *end = strchr(name, '\0');
    for (const char *dot; (dot = memrchr(name, '.', (size_t)(end - name))); end = dot)
        if (!isalpha((unsigned char)dot[1]) || strcspn(dot + 1, ".-_") < (size_t)(end - dot - 1))
            break;
    return end;
}

/* The last number that touches no letter, or else the last one. */
static struct slice find_number(const char *name, const char *end)
{
    struct slice found = NO_SLICE;
    bool found_apart = false;
    for (const char *at = name; at < end; at += MAX(count_digits(at), 1)) {
        size_t count = count_digits(at);
        bool apart =
            (at == name || !isalpha((unsigned char)at[-1])) && !isalpha((unsigned char)at[count]);
        if (count && (apart || !found_apart)) {
            found = (struct slice){at, count};
            found_apart = apart;
        }
    }
    while (found.size > 1 && found.data[0] == '0')
        found = slice_after(found, 1);
    return found;
}

bool load_name_stamp(struct buffer *out, const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    struct instant time;
    if (find_time(base, &time) || find_time(name, &time)) {
        value_encode_instant(out, time);
        return true;
    }
    struct slice number = find_number(base, end_of_stem(base));
    if (number.size == 0)
        number = find_number(name, base);
    return number.size && value_encode(out, number);
}
