/* The calendar here counts years from March, which puts each leap day last, and starts one 400-year
 * cycle before the year 0, which keeps every count positive. */
#include "schemas/types/instant.h"

#include "base/text.h"

#define SECONDS_PER_DAY 86400
#define DAYS_PER_CYCLE 146097
#define YEARS_PER_CYCLE 400
#define DAY_OF_1970 (719468 + DAYS_PER_CYCLE)

struct civil_date {
    int year, month, day;
};

/* From March, months repeat the lengths 31 30 31 30 31: 153 days in five. */
static int days_before_month(int months_since_march)
{
    return (153 * months_since_march + 2) / 5;
}

static int day_of_date(struct civil_date date)
{
    int years = date.year + YEARS_PER_CYCLE - (date.month < 3);
    return years * 365 + years / 4 - years / 100 + years / 400 +
           days_before_month((date.month + 9) % 12) + date.day - 1;
}

HOT struct civil_date date_of_day(unsigned day)
{
    /* In quarter days, a century and a year each have a whole average length. */
    unsigned centuries = (4 * day + 3) / DAYS_PER_CYCLE;
    unsigned in_century = (4 * day + 3) % DAYS_PER_CYCLE | 3;
    unsigned in_year = in_century % 1461 / 4;
    int months = (int)((5 * in_year + 2) / 153);
    int years = (int)(centuries * 100 + in_century / 1461) - YEARS_PER_CYCLE;
    return (struct civil_date){years + (months >= 10), months < 10 ? months + 3 : months - 9,
                               (int)in_year - days_before_month(months) + 1};
}

struct instant instant_from_nanos(int64_t nanos)
{
    struct instant instant = {nanos / NANOS_PER_SECOND, (int32_t)(nanos % NANOS_PER_SECOND)};
    if (instant.nanos < 0)
        return (struct instant){instant.seconds - 1, instant.nanos + NANOS_PER_SECOND};
    return instant;
}

struct instant instant_clamp(struct instant instant)
{
    if (instant.seconds < INSTANT_SECONDS_MIN)
        return (struct instant){INSTANT_SECONDS_MIN, 0};
    if (instant.seconds > INSTANT_SECONDS_MAX)
        return (struct instant){INSTANT_SECONDS_MAX, NANOS_PER_SECOND - 1};
    return (struct instant){instant.seconds, MIN(MAX(instant.nanos, 0), NANOS_PER_SECOND - 1)};
}

static bool take_digits(struct slice *text, size_t count, int highest, int *number)
{
    if (text->size < count)
        return false;
    int sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (text->data[i] < '0' || text->data[i] > '9')
            return false;
        sum = sum * 10 + (text->data[i] - '0');
    }
    *text = slice_after(*text, count);
    *number = sum;
    return sum <= highest;
}

static bool take_date(struct slice *text, int64_t *seconds)
{
    struct civil_date date;
    if (!take_digits(text, 4, 9999, &date.year) || !text_take_byte(text, '-') ||
        !take_digits(text, 2, 12, &date.month) || !text_take_byte(text, '-') ||
        !take_digits(text, 2, 31, &date.day))
        return false;
    int day = day_of_date(date);
    *seconds = (int64_t)(day - DAY_OF_1970) * SECONDS_PER_DAY;
    /* An impossible date spills into another month. */
    return date_of_day((unsigned)day).month == date.month;
}

static bool take_fraction(struct slice *text, int32_t *nanos)
{
    int scale = NANOS_PER_SECOND;
    for (int digit; scale > 1 && take_digits(text, 1, 9, &digit);) {
        scale /= 10;
        *nanos += digit * scale;
    }
    return scale < NANOS_PER_SECOND;
}

static bool take_time(struct slice *text, struct instant *instant)
{
    int hour, minute, second = 0;
    if (!take_digits(text, 2, 23, &hour) || !text_take_byte(text, ':') ||
        !take_digits(text, 2, 59, &minute))
        return false;
    if (text_take_byte(text, ':') &&
        (!take_digits(text, 2, 59, &second) ||
         (text_take_byte(text, '.') && !take_fraction(text, &instant->nanos))))
        return false;
    instant->seconds += hour * 3600 + minute * 60 + second;
    return true;
}

static bool take_zone(struct slice *text, int64_t *seconds)
{
    if (!text->size || text_take_byte(text, 'Z'))
        return true;
    bool east = text_take_byte(text, '+');
    int hours, minutes = 0;
    if ((!east && !text_take_byte(text, '-')) || !take_digits(text, 2, 23, &hours))
        return false;
    if ((text_take_byte(text, ':') || text->size) && !take_digits(text, 2, 59, &minutes))
        return false;
    int offset = hours * 3600 + minutes * 60;
    *seconds += east ? -offset : offset;
    return true;
}

bool instant_parse(struct slice text, struct instant *instant)
{
    struct instant read = {0};
    if (!take_date(&text, &read.seconds))
        return false;
    if ((text_take_byte(&text, 'T') || text_take_byte(&text, ' ')) &&
        (!take_time(&text, &read) || !take_zone(&text, &read.seconds)))
        return false;
    if (text.size || read.seconds < INSTANT_SECONDS_MIN || read.seconds > INSTANT_SECONDS_MAX)
        return false;
    *instant = read;
    return true;
}

HOT char *put_field(char *at, char before, unsigned number, unsigned digits)
{
    *at = before;
    return text_put_digits(at + 1, number, digits);
}

void instant_write(struct buffer *out, struct instant instant)
{
    instant = instant_clamp(instant);
    uint64_t seconds = (uint64_t)(instant.seconds + (int64_t)DAY_OF_1970 * SECONDS_PER_DAY);
    struct civil_date date = date_of_day((unsigned)(seconds / SECONDS_PER_DAY));
    unsigned in_day = (unsigned)(seconds % SECONDS_PER_DAY);
    unsigned nanos = (unsigned)instant.nanos;

    char *at = buffer_reserve(out, sizeof "\"2026-03-01T10:22:47.048491000Z\"");
    at = put_field(at, '"', (unsigned)date.year, 4);
    at = put_field(at, '-', (unsigned)date.month, 2);
    at = put_field(at, '-', (unsigned)date.day, 2);
    at = put_field(at, 'T', in_day / 3600, 2);
    at = put_field(at, ':', in_day / 60 % 60, 2);
    at = put_field(at, ':', in_day % 60, 2);
    at = nanos % 1000 ? put_field(at, '.', nanos, 9) : put_field(at, '.', nanos / 1000, 6);
    *at++ = 'Z';
    *at++ = '"';
    out->size = (size_t)(at - out->data);
}
