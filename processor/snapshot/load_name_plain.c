#include "processor/snapshot/load_name_plain.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "schemas/types/spelled.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define HASH_DIGITS_MIN 16
#define COMPACT_DATE_DIGITS 8

/* The length of a UUID or a hash that starts here, or 0. */
static size_t measure_id(const char *text)
{
    static const size_t groups[] = {8, 4, 4, 4, 12};
    size_t size = strspn(text, HEX_DIGITS);
    size_t digits = name_count_digits(text);
    size_t letters = strspn(text, "abcdefABCDEF");
    if (size >= HASH_DIGITS_MIN && !isalpha((unsigned char)text[size]) &&
        size > digits + strspn(text + digits, "abcdefABCDEF") &&
        size > letters + name_count_digits(text + letters))
        return size;
    size = 0;
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        if ((i && text[size++] != '-') || strspn(text + size, HEX_DIGITS) != groups[i])
            return 0;
        size += groups[i];
    }
    return size;
}

size_t load_name_label_size(const char *text)
{
    static const char *const labels[] = {"month=", "day=", "hour=", "minute="};
    for (size_t i = 0; i < ARRAY_COUNT(labels); i++)
        if (strncasecmp(text, labels[i], strlen(labels[i])) == 0)
            return strlen(labels[i]);
    return 0;
}

static void drop_noise(struct buffer *out, const char *name)
{
    for (const char *at = name; *at;) {
        size_t id = at == name || !isalnum((unsigned char)at[-1]) ? measure_id(at) : 0;
        size_t label = at > name && at[-1] == '/' ? load_name_label_size(at) : 0;
        if (label && name_count_digits(at + label) == 1)
            buffer_append_byte(out, '0');
        if (!label)
            buffer_append_byte(out, id ? '#' : (unsigned char)*at);
        at += MAX(id + label, 1);
    }
}

/* All the digits, or all the letters, that start here. */
static struct slice take_word(const char **at)
{
    struct slice word = {*at, name_count_digits(*at)};
    if (word.size == 0)
        while (isalpha((unsigned char)word.data[word.size]))
            word.size++;
    *at += word.size;
    return word;
}

static int take_separator(const char **at)
{
    return **at && strchr("-_./ ", **at) ? (unsigned char)*(*at)++ : 0;
}

static bool is_year(struct slice word)
{
    return word.size == 4 && name_has_year(word.data);
}

static bool is_name(struct slice word)
{
    return word.size && isalpha((unsigned char)word.data[0]);
}

static bool read_date(struct slice first, struct slice second, struct slice third,
                      enum date_order order, struct tm *date)
{
    struct buffer text = {0};
    struct spelled_moment read;
    buffer_format(&text, "%.*s-%.*s-%.*s", SLICE_ARGS(first), SLICE_ARGS(second),
                  SLICE_ARGS(third));
    bool found = spelled_date(buffer_slice(&text), order, &read) == SPELLED_WELL &&
                 gmtime_r(&(time_t){read.moment.seconds}, date);
    buffer_free(&text);
    return found;
}

struct found_date {
    struct tm date;
    const char *end;
    bool in_doubt;
};

static bool read_numbers(const struct slice words[3], enum date_order order,
                         struct found_date *found)
{
    found->in_doubt = order == DATE_ORDER_UNKNOWN;
    return (order != DATE_ORDER_MONTH_FIRST &&
            read_date(words[0], words[1], words[2], DATE_ORDER_DAY_FIRST, &found->date)) ||
           (order != DATE_ORDER_DAY_FIRST &&
            read_date(words[0], words[1], words[2], DATE_ORDER_MONTH_FIRST, &found->date));
}

/* Whether what follows a year is the rest of a date, as in store_1_2_2026-03-01. */
static bool goes_on_as_iso(const char *at)
{
    return at[0] == '-' && name_count_digits(at + 1) == 2 && at[3] == '-' &&
           name_count_digits(at + 4) == 2;
}

/* A date in any spelling but year first with all its digits. */
static bool find_date(const char *at, enum date_order order, struct found_date *found)
{
    struct slice words[3] = {take_word(&at)};
    *found = (struct found_date){.end = at};
    if (words[0].size == COMPACT_DATE_DIGITS && !is_name(words[0])) {
        const char *digits = words[0].data;
        return strncmp(digits + 4, "20", 2) == 0 &&
               read_numbers((struct slice[]){{digits, 2}, {digits + 2, 2}, {digits + 4, 4}}, order,
                            found);
    }
    int separator = take_separator(&at);
    words[1] = take_word(&at);
    const char *second_end = at;
    bool even = take_separator(&at) == separator;
    words[2] = take_word(&at);
    found->end = at;
    bool named = is_name(words[0]) || is_name(words[1]);
    bool ends_in_number = !is_name(words[2]) && words[2].size;
    if (is_year(words[0]) && ends_in_number && words[2].size <= 2 && (named || even) &&
        read_date(words[0], words[1], words[2], order, &found->date))
        return true;
    if (is_year(words[2]) && !is_year(words[0]) &&
        (separator == '-' || order != DATE_ORDER_UNKNOWN || !goes_on_as_iso(at)) &&
        (named ? read_date(words[0], words[1], words[2], order, &found->date)
               : even && read_numbers(words, order, found)))
        return true;
    *found = (struct found_date){.end = second_end};
    bool year_first = is_year(words[0]);
    return named && !ends_in_number && is_year(words[!year_first]) &&
           read_date(SLICE("1"), words[year_first], words[!year_first], order, &found->date);
}

/* What follows such a date is its time, however much that looks like another date. */
static bool starts_compact_date(const char *at)
{
    struct tm date;
    return name_count_digits(at) >= COMPACT_DATE_DIGITS && name_has_year(at) &&
           read_date((struct slice){at, 4}, (struct slice){at + 4, 2}, (struct slice){at + 6, 2},
                     DATE_ORDER_UNKNOWN, &date);
}

bool load_name_plain(struct buffer *out, const char *name, enum date_order order)
{
    struct buffer quiet = {0};
    drop_noise(&quiet, name);
    struct found_date found = {0};
    const char *at = buffer_text(&quiet);
    while (*at && !find_date(at, order, &found)) {
        const char *start = at;
        if (starts_compact_date(at))
            at += strlen(at);
        else if (take_word(&at).size == 0)
            at++;
        buffer_append(out, (struct slice){start, (size_t)(at - start)});
    }
    bool in_doubt = *at && found.in_doubt;
    if (*at)
        buffer_format(out, "%04d-%02d-%02d%s", found.date.tm_year + 1900, found.date.tm_mon + 1,
                      found.date.tm_mday, found.end);
    buffer_free(&quiet);
    return !in_doubt;
}
