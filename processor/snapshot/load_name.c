#include "processor/snapshot/load_name.h"

#include <ctype.h>
#include <stdlib.h>

#include "connectors/files/file_partition.h"
#include "processor/snapshot/load_name_plain.h"
#include "schemas/types/value.h"

#define FRACTION_DIGITS_MAX 9
#define DAY_SECONDS 86400

/* Stands in a name for what says which part it is. */
#define PART_SIGN '\1'

/* One part of a time: what may stand before it in a name, and its place in ISO 8601. */
static const struct name_part {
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

/* In a part's name, a number that touches a letter is more often that of a table, as in s3_t. */
static struct slice find_number_apart(const char *base, const char *end)
{
    struct slice number = find_number(base, end, false);
    bool touches =
        number.size && ((number.data > base && isalpha((unsigned char)number.data[-1])) ||
                        isalpha((unsigned char)number.data[number.size]));
    return touches ? NO_SLICE : number;
}

/* False if the name has a date without its century. Sets `*day` if its stamp is a time. */
static bool read_stamp(struct buffer *out, const char *name, bool alone, int64_t *day)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    struct instant time;
    if (find_time(base, &time) || find_time(name, &time)) {
        value_encode_instant(out, time);
        *day = time.seconds / DAY_SECONDS;
        return true;
    }
    const char *part = strchr(base, PART_SIGN);
    /* Spark numbers the parts of each of its folders from 0. */
    bool in_folder = slice_starts_with(slice_of(base), SLICE("part-0"));
    struct slice number = in_folder ? find_number(name, base, alone) : NO_SLICE;
    if (number.size == 0)
        number = part ? find_number_apart(base, part) : find_number(base, end_of_stem(base), alone);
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

/* Only a number or a date can be a stamp there, and so not the 1 of region=us-east-1 or c1=a. */
static void append_partition(struct buffer *out, struct slice folder)
{
    size_t start = out->size;
    partition_unescape(out, folder);
    const char *value = strchr(buffer_text(out) + start, '=') + 1;
    bool may_be_stamp = strcmp(value + name_count_digits(value), "/") == 0 && *value != '/';
    for (const char *at = value; *at; at += MAX(name_count_digits(at), 1))
        may_be_stamp |= name_has_year(at) || name_count_digits(at) == strlen("01032026");
    if (!may_be_stamp)
        out->size = start;
}

enum name_reading {
    READ_WELL,
    READ_YEAR_LAST,
    READ_SHORT_YEAR,
};

static enum name_reading read_name(struct buffer *out, const struct load_name *name,
                                   struct slice mark, int64_t *day)
{
    struct buffer text = {0};
    struct buffer plain = {0};
    size_t start = mark.data ? (size_t)(mark.data - name->base) : 0;
    for (struct slice rest = name->folders, folder; partition_next_folder(&rest, &folder);)
        if (name->is_part && partition_is_folder(folder))
            append_partition(&text, folder);
        else
            buffer_append(&text, folder);
    buffer_append(&text, (struct slice){name->base, start});
    if (name->is_part)
        buffer_append_byte(&text, PART_SIGN);
    buffer_append(&text, slice_of(name->base + start + mark.size));
    *day = -1;
    enum name_reading reading =
        !load_name_plain(&plain, buffer_text(&text), name->date_order) ? READ_YEAR_LAST
        : read_stamp(out, buffer_text(&plain), name->alone, day)       ? READ_WELL
                                                                       : READ_SHORT_YEAR;
    buffer_free(&text);
    buffer_free(&plain);
    return reading;
}

static struct slice last_number(const char *base)
{
    const char *end = end_of_stem(base);
    while (end > base && !name_count_digits(end - 1))
        end--;
    const char *start = end;
    while (start > base && name_count_digits(start - 1))
        start--;
    return (struct slice){start, (size_t)(end - start)};
}

bool load_name_stamp(struct buffer *out, const struct load_name *name, struct error *err)
{
    size_t start = out->size;
    int64_t day, shorter_day;
    enum name_reading reading = read_name(out, name, name->mark, &day);
    if (reading == READ_WELL && name->is_part && name->ends_in_part && !name->mark.data) {
        struct buffer shorter = {0};
        if (read_name(&shorter, name, last_number(name->base), &shorter_day) == READ_WELL &&
            shorter_day == day) {
            out->size = start;
            buffer_append(out, buffer_slice(&shorter));
        }
        buffer_free(&shorter);
    }
    if (reading == READ_WELL)
        return true;
    bool ordered = reading == READ_SHORT_YEAR;
    error_set(err, ERROR_TABLE, "load_stamp_ambiguous", "the date in the name \"%.*s%s\" %s",
              SLICE_ARGS(name->folders), name->base,
              ordered ? "lacks a year of four digits" : "ends with its year");
    return error_hint(err, "%s the files year first, as in 2026-03-01.",
                      ordered ? "Name" : "Give the source date_order = 'dmy' or 'mdy', or name");
}

/* The stamp of the folders alone, without `left_out`, which is one of them or empty. */
static void read_folders(struct buffer *out, const struct load_name *name, struct slice left_out)
{
    struct buffer text = {0};
    for (struct slice rest = name->folders, folder; partition_next_folder(&rest, &folder);)
        if (folder.data != left_out.data)
            buffer_append(&text, folder);
    int64_t day;
    out->size = 0;
    read_name(
        out,
        &(struct load_name){buffer_slice(&text), "", name->date_order, .is_part = name->is_part},
        NO_SLICE, &day);
    buffer_free(&text);
}

void load_name_other_folders(struct buffer *out, const struct load_name *name, struct slice stamp)
{
    struct buffer own = {0};
    struct buffer without = {0};
    read_folders(&own, name, NO_SLICE);
    bool timed = own.size && value_kind_of(buffer_slice(&own)) == VALUE_INSTANT;
    /* A date in the file's own name may repeat that of its folder. */
    bool has_stamp = timed || slice_equal(buffer_slice(&own), stamp);
    for (struct slice rest = name->folders, folder; partition_next_folder(&rest, &folder);) {
        read_folders(&without, name, folder);
        bool spells = (timed && load_name_label_size(folder.data)) ||
                      !slice_equal(buffer_slice(&own), buffer_slice(&without));
        if (!has_stamp || !spells || !partition_is_folder(folder))
            buffer_append(out, folder);
    }
    buffer_free(&own);
    buffer_free(&without);
}

bool load_name_starts_count(const char *name, const char *next)
{
    struct slice number = last_number(name);
    size_t start = (size_t)(number.data - name);
    size_t last = start + number.size - 1;
    return number.size > 1 && start && strchr("-_", name[start - 1]) &&
           strlen(name) == strlen(next) && strspn(number.data, "0") >= number.size - 1 &&
           name[last] <= '1' && strncmp(name, next, last) == 0 && next[last] == name[last] + 1 &&
           strcmp(name + last + 1, next + last + 1) == 0;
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
