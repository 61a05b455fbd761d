/* A text's shape is read whole before any of it is judged, so that what is no date at all is never
 * called an ambiguous or impossible one. */
#include <strings.h>

#include "base/text.h"
#include "schemas/types/instant.h"
#include "schemas/types/spelled.h"

#define OFFSET_SECONDS_MAX (18 * 3600)
#define NUMBER_DIGITS_MAX 13 /* The hours in 2^63 milliseconds. */

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"thursday", "friday",  "saturday", "sunday",
                                       "monday",   "tuesday", "wednesday"}; /* From 1970-01-01. */

struct time_reader {
    struct slice rest;
    enum spelled fault; /* The first that was found. */
};

/* A number, or the name of a month. */
struct time_part {
    int64_t value;
    size_t digit_count; /* 0 for a name. */
};

static void find_fault(struct time_reader *in, bool found, enum spelled fault)
{
    if (found && in->fault == SPELLED_WELL)
        in->fault = fault;
}

/* Takes one of the ASCII `marks` and returns it, or returns 0. */
static inline char take_any(struct time_reader *in, const char *marks)
{
    for (; in->rest.size && *marks; marks++) {
        if (in->rest.data[0] == *marks) {
            in->rest = slice_after(in->rest, 1);
            return *marks;
        }
    }
    return 0;
}

static bool take_spaces(struct time_reader *in)
{
    size_t size = in->rest.size;
    while (spelled_take_space(&in->rest))
        continue;
    return in->rest.size < size;
}

static struct slice next_word(const struct time_reader *in)
{
    struct slice word = {in->rest.data, 0};
    while (word.size < in->rest.size && (unsigned)(in->rest.data[word.size] | 0x20) - 'a' < 26)
        word.size++;
    return word;
}

static bool take_word(struct time_reader *in, const char *word)
{
    struct slice next = next_word(in);
    if (!next.size || !text_equal_folded(next, slice_of(word)))
        return false;
    in->rest = slice_after(in->rest, next.size);
    return true;
}

/* Takes one of the names, or three or more of its first letters. Returns its number from 1, or 0.
 */
static int take_name(struct time_reader *in, const char *const *names, int count)
{
    struct slice word = next_word(in);
    for (int i = 0; i < count && word.size >= 3; i++) {
        if (strncasecmp(word.data, names[i], word.size) == 0) {
            in->rest = slice_after(in->rest, word.size);
            return i + 1;
        }
    }
    return 0;
}

static bool take_number(struct time_reader *in, size_t least, size_t most, struct time_part *part)
{
    struct slice digits = text_take_digits(&in->rest);
    uint64_t value = 0;
    bool taken = digits.size >= least && digits.size <= most && text_to_unsigned(digits, &value);
    *part = (struct time_part){(int64_t)value, digits.size};
    return taken;
}

static bool take_part(struct time_reader *in, struct time_part *part)
{
    *part = (struct time_part){take_name(in, months, 12), 0};
    return part->value || take_number(in, 1, 9, part);
}

/* Between a name and a number almost anything goes: "1st of March, 2026", "01MAR2026". */
static void take_loose_gap(struct time_reader *in)
{
    if (!take_word(in, "st") && !take_word(in, "nd") && !take_word(in, "rd"))
        take_word(in, "th");
    take_any(in, "-/.");
    take_any(in, ",");
    if (take_spaces(in) && take_word(in, "of"))
        take_spaces(in);
}

static void set_date(struct time_reader *in, struct time_part year, struct time_part month,
                     struct time_part day, struct moment *moment)
{
    find_fault(in, year.digit_count < 4, SPELLED_SHORT_YEAR);
    find_fault(in, !moment_of_date(year.value, month.value, day.value, moment), SPELLED_IMPOSSIBLE);
}

static bool is_short(struct time_part part)
{
    return part.digit_count == 1 || part.digit_count == 2;
}

static bool is_year(struct time_part part)
{
    return part.digit_count == 2 || part.digit_count == 4;
}

static bool take_named_date(struct time_reader *in, struct time_part first, struct moment *moment)
{
    struct time_part second, third;
    take_loose_gap(in);
    if (!take_part(in, &second) || !first.digit_count == !second.digit_count)
        return false;
    take_loose_gap(in);
    if (!take_number(in, 1, 4, &third))
        return false;
    if (first.digit_count == 4) {
        set_date(in, first, second, third, moment);
        return is_short(third);
    }
    struct time_part day = first.digit_count ? first : second;
    set_date(in, third, first.digit_count ? second : first, day, moment);
    return is_short(day) && is_year(third);
}

/* Where dots are written the day comes first, in every country. */
static void set_ordered_date(struct time_reader *in, const struct time_part parts[3], char mark,
                             enum date_order order, struct moment *moment)
{
    if (order == DATE_ORDER_UNKNOWN) {
        int64_t first = parts[0].value, second = parts[1].value;
        bool either = first && second && first <= 12 && second <= 12 && first != second;
        find_fault(in, parts[2].digit_count < 4, SPELLED_SHORT_YEAR);
        find_fault(in, either && mark != '.', SPELLED_ORDER);
        order = second > 12 && mark != '.' ? DATE_ORDER_MONTH_FIRST : DATE_ORDER_DAY_FIRST;
    }
    bool day_first = order == DATE_ORDER_DAY_FIRST;
    set_date(in, parts[2], parts[day_first], parts[!day_first], moment);
}

static bool take_date(struct time_reader *in, enum date_order order, struct spelled_moment *read)
{
    struct time_part parts[3];
    char sign = take_any(in, "+-");
    if (!take_part(in, &parts[0]))
        return false;
    struct time_reader after_first = *in;
    char mark = take_any(in, "-/.");
    if (!parts[0].digit_count || !mark || !take_number(in, 1, 2, &parts[1])) {
        *in = after_first;
        return !sign && take_named_date(in, parts[0], &read->moment);
    }
    if (take_any(in, "-/.") != mark || !take_number(in, 1, 4, &parts[2]))
        return false;
    read->like_a_version = mark != '/' && !in->rest.size;
    if (parts[0].digit_count >= 4) {
        parts[0].value *= sign == '-' ? -1 : 1;
        set_date(in, parts[0], parts[1], parts[2], &read->moment);
        return is_short(parts[2]) && (mark == '-' || (!sign && parts[0].digit_count == 4));
    }
    set_ordered_date(in, parts, mark, order, &read->moment);
    return !sign && is_short(parts[0]) && is_year(parts[2]);
}

static bool take_fraction(struct time_reader *in, int32_t *nanos)
{
    struct slice digits = text_take_digits(&in->rest);
    for (size_t i = 0; i < 9; i++)
        *nanos = *nanos * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    for (size_t i = 9; i < digits.size; i++)
        find_fault(in, digits.data[i] != '0', SPELLED_TOO_FINE);
    return digits.size > 0;
}

/* Takes "AM" or "p.m.", and puts the hour on the 24-hour clock. */
static bool take_half_of_day(struct time_reader *in, int64_t *hour)
{
    struct time_reader ahead = *in;
    take_spaces(&ahead);
    char half = take_any(&ahead, "aApP");
    take_any(&ahead, ".");
    if (!half || !take_word(&ahead, "m"))
        return false;
    take_any(&ahead, ".");
    *in = ahead;
    find_fault(in, *hour < 1 || *hour > 12, SPELLED_IMPOSSIBLE);
    *hour = *hour % 12 + (half == 'p' || half == 'P' ? 12 : 0);
    return true;
}

static bool take_clock(struct time_reader *in, size_t hour_digits_max, struct moment *clock)
{
    struct time_part hour, minute = {0}, second = {0};
    if (!take_number(in, 1, hour_digits_max, &hour) ||
        (take_any(in, ":") && !take_number(in, 2, 2, &minute)))
        return false;
    if (take_any(in, ":") && (!take_number(in, 2, 2, &second) ||
                              (take_any(in, ".,") && !take_fraction(in, &clock->nanos))))
        return false;
    if (!take_half_of_day(in, &hour.value) && !minute.digit_count)
        return false;
    find_fault(in, minute.value > 59 || second.value > 59, SPELLED_IMPOSSIBLE);
    clock->seconds = hour.value * 3600 + minute.value * 60 + second.value;
    return true;
}

static bool take_offset(struct time_reader *in, bool west, int32_t *offset_seconds)
{
    struct time_part hours, minutes = {0}, seconds = {0};
    if (!take_number(in, 1, 4, &hours) || hours.digit_count == 3)
        return false;
    if (hours.digit_count == 4) {
        minutes.value = hours.value % 100;
        hours.value /= 100;
    } else if ((take_any(in, ":") && !take_number(in, 2, 2, &minutes)) ||
               (take_any(in, ":") && !take_number(in, 2, 2, &seconds))) {
        return false;
    }
    int32_t offset = (int32_t)(hours.value * 3600 + minutes.value * 60 + seconds.value);
    find_fault(in, offset > OFFSET_SECONDS_MAX || minutes.value > 59 || seconds.value > 59,
               SPELLED_IMPOSSIBLE);
    *offset_seconds = west ? -offset : offset;
    return true;
}

static bool take_zone_name(struct time_reader *in)
{
    bool taken = next_word(in).size >= 2;
    do
        in->rest = slice_after(in->rest, next_word(in).size);
    while (take_any(in, "/_ "));
    return taken;
}

/* Reads to the end. A name beside an offset, as in "+01:00[Europe/Paris]", adds nothing. */
static bool take_zone(struct time_reader *in, struct spelled_moment *read)
{
    take_spaces(in);
    if (!in->rest.size)
        return true;
    bool utc = take_word(in, "z") || take_word(in, "utc") || take_word(in, "gmt");
    char sign = take_any(in, "+-");
    if (sign && !take_offset(in, sign == '-', &read->offset_seconds))
        return false;
    read->zoned = utc || sign;
    read->moment.seconds -= read->offset_seconds;
    take_spaces(in);
    if (!in->rest.size)
        return true;
    find_fault(in, !read->zoned, SPELLED_ZONE_NAME);
    char bracket = take_any(in, "[(");
    return (bracket || !read->zoned) && take_zone_name(in) &&
           (!bracket || take_any(in, bracket == '[' ? "]" : ")")) && !in->rest.size;
}

static bool take_time_of_day(struct time_reader *in, struct spelled_moment *read)
{
    if (take_any(in, "Z"))
        read->zoned = true;
    if (read->zoned || !in->rest.size)
        return !in->rest.size;
    /* GoldenGate joins the two with a colon. */
    if (!take_any(in, "Tt:")) {
        take_any(in, ",");
        if (!take_spaces(in))
            return false;
        if (take_word(in, "at"))
            take_spaces(in);
    }
    struct moment clock = {0};
    if (!take_clock(in, 2, &clock))
        return false;
    find_fault(in, clock.seconds + (clock.nanos > 0) > SECONDS_PER_DAY, SPELLED_IMPOSSIBLE);
    read->moment.seconds += clock.seconds;
    read->moment.nanos = clock.nanos;
    return take_zone(in, read);
}

enum spelled spelled_date(struct slice text, enum date_order order, struct spelled_moment *read)
{
    struct time_reader in = {spelled_trim(text), SPELLED_WELL};
    *read = (struct spelled_moment){0};
    struct time_reader ahead = in;
    bool negative = take_any(&ahead, "+-") == '-';
    if (take_word(&ahead, "infinity") && !ahead.rest.size) {
        read->moment.infinity = negative ? -1 : 1;
        return SPELLED_WELL;
    }

    int weekday = take_name(&in, weekdays, 7);
    if (weekday)
        take_loose_gap(&in);
    if (!take_date(&in, order, read))
        return SPELLED_OTHERWISE;
    find_fault(&in, weekday && (read->moment.seconds / SECONDS_PER_DAY - weekday + 1) % 7,
               SPELLED_IMPOSSIBLE);
    return take_time_of_day(&in, read) ? in.fault : SPELLED_OTHERWISE;
}

enum spelled spelled_time(struct slice text, struct spelled_moment *read)
{
    struct time_reader in = {spelled_trim(text), SPELLED_WELL};
    *read = (struct spelled_moment){0};
    struct moment *clock = &read->moment;
    bool negative = take_any(&in, "-");
    if (!take_clock(&in, NUMBER_DIGITS_MAX, clock))
        return SPELLED_OTHERWISE;
    if (negative)
        *clock = (struct moment){-clock->seconds - (clock->nanos > 0),
                                 clock->nanos ? NANOS_PER_SECOND - clock->nanos : 0, 0};
    return take_zone(&in, read) ? in.fault : SPELLED_OTHERWISE;
}
