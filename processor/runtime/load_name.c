#include "processor/runtime/load_name.h"

#include <ctype.h>
#include <stdlib.h>

#include "processor/runtime/load_name_plain.h"
#include "schemas/value.h"

#define FRACTION_DIGITS_MAX 9

/* One part of a time: what may stand before it in a name, and its place in ISO 8601. */
static const struct part {
    const char *separators;
    size_t place, width;
} parts[] = {{"", 0, 4},        {"-_./", 5, 2},  {"-_./", 8, 2},
             {"-_./T ", 11, 2}, {"-_.:", 14, 2}, {"-_.:", 17, 2}};

/* Adds the fraction and the zone that follow the seconds. */
static void read_rest(const char *at, struct buffer *iso)
{
    at += *at == '.' && name_count_digits(at + 1);
    size_t count = name_count_digits(at);
    if (count)
        buffer_format(iso, ".%.*s", (int)MIN(count, FRACTION_DIGITS_MAX), at);
    at += count;
    bool has_sign = *at == '+' || *at == '-';
    if (has_sign && name_count_digits(at + 1) == 2 && at[3] == ':' &&
        name_count_digits(at + 4) == 2)
        buffer_format(iso, "%.6s", at);
    else if (*at == '+' && name_count_digits(at + 1) == 4)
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
        if (name_count_digits(at) < parts[i].width)
            break;
        memcpy(iso.data + parts[i].place, at, parts[i].width);
        at += parts[i].width;
        bool is_last = i + 1 == ARRAY_COUNT(parts);
        if (is_last)
            read_rest(at, &iso);
        struct instant read;
        if ((is_last || !name_count_digits(at)) && (i > 1 || separated) &&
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
    for (const char *at = name; *at; at += MAX(name_count_digits(at), 1))
        if (name_has_year(at) && read_time(at, time))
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

/* The last number that touches no letter, or else the last one. A file that is replaced each time
 * must not take the 2 of b2b for its stamp. */
static struct slice find_number(const char *name, const char *end, bool alone)
{
    struct slice found = NO_SLICE;
    bool found_apart = false;
    for (const char *at = name; at < end; at += MAX(name_count_digits(at), 1)) {
        size_t count = name_count_digits(at);
        int letters =
            (at > name && isalpha((unsigned char)at[-1])) + !!isalpha((unsigned char)at[count]);
        bool apart = letters == 0;
        if (count && (apart || !found_apart) && !(alone && letters == 2)) {
            found = (struct slice){at, count};
            found_apart = apart;
        }
    }
    return found;
}

/* As in 26-03-01, where the last number alone would put the files in a wrong order. */
static bool ends_short_date(const char *name, struct slice number)
{
    const char *start = number.data - MIN((size_t)(number.data - name), strlen("26-03-"));
    return number.size == 2 && number.data - start == strlen("26-03-") &&
           name_count_digits(start) == 2 && name_count_digits(start + 3) == 2 &&
           start[2] == start[5] && strchr("-_./", start[2]) &&
           (start == name || !name_count_digits(start - 1));
}

/* False if the name has a date without its century. */
static bool read_stamp(struct buffer *out, const char *name, bool alone)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    struct instant time;
    if (find_time(base, &time) || find_time(name, &time)) {
        value_encode_instant(out, time);
        return true;
    }
    /* Spark numbers the parts of each of its folders from 0. */
    bool is_part = slice_starts_with(slice_of(base), SLICE("part-0"));
    struct slice number = is_part ? find_number(name, base, alone) : NO_SLICE;
    if (number.size == 0)
        number = find_number(base, end_of_stem(base), alone);
    if (number.size == 0)
        number = find_number(name, base, alone);
    if (number.size == 0)
        return true;
    if (ends_short_date(name, number))
        return false;
    while (number.size > 1 && number.data[0] == '0')
        number = slice_after(number, 1);
    value_encode(out, number);
    return true;
}

bool load_name_stamp(struct buffer *out, const char *name, bool alone, enum date_order order,
                     struct error *err)
{
    struct buffer plain = {0};
    bool ordered = load_name_plain(&plain, name, order);
    bool read = ordered && read_stamp(out, buffer_text(&plain), alone);
    buffer_free(&plain);
    if (read)
        return true;
    error_set(err, ERROR_TABLE, "load_stamp_ambiguous", "the date in the name \"%s\" %s", name,
              ordered ? "lacks a year of four digits" : "ends with its year");
    return error_hint(err, "%s the files year first, as in 2026-03-01.",
                      ordered ? "Name" : "Give the source date_order = 'dmy' or 'mdy', or name");
}

int load_name_year(const char *name)
{
    struct buffer plain = {0};
    load_name_plain(&plain, name, DATE_ORDER_UNKNOWN);
    const char *at = buffer_text(&plain);
    while (*at && !(name_count_digits(at) == 4 && name_has_year(at)))
        at += MAX(name_count_digits(at), 1);
    int year = (int)strtol(at, NULL, 10);
    buffer_free(&plain);
    return year;
}
