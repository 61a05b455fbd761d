/* Years here start in March, which puts each leap day last. */
#include "schemas/types/moment.h"

#include "base/text.h"
#include "schemas/types/instant.h"

#define DAYS_PER_CYCLE 146097
#define YEARS_PER_CYCLE 400
#define DAY_OF_1970 719468

/* PostgreSQL's infinities, as Debezium sends them in milliseconds and microseconds. */
#define COUNT_INFINITY 9223372036825200000
#define COUNT_MINUS_INFINITY (-9223372036832400000)
/* And in days: -5877611-06-21, in newer releases +5877611-06-21, and -5877611-06-22. */
#define DAY_INFINITY (-2147472692)
#define DAY_INFINITY_NEWER 2146033979
#define DAY_MINUS_INFINITY (-2147472691)

struct date {
    int64_t year, month, day;
};

static int64_t divide_down(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static int64_t remainder_up(int64_t number, int64_t divisor)
{
    return number % divisor + (number % divisor < 0 ? divisor : 0);
}

/* From March, months repeat the lengths 31 30 31 30 31: 153 days in five. */
static int64_t days_before_month(int64_t months_since_march)
{
    return (153 * months_since_march + 2) / 5;
}

static struct date date_of_day(int64_t day)
{
    /* In quarter days, a century and a year each have a whole average length. */
    int64_t quarters = 4 * (day + DAY_OF_1970) + 3;
    int64_t in_century = remainder_up(quarters, DAYS_PER_CYCLE) / 4;
    int64_t in_year = (4 * in_century + 3) % 1461 / 4;
    int64_t months = (5 * in_year + 2) / 153;
    return (struct date){
        divide_down(quarters, DAYS_PER_CYCLE) * 100 + (4 * in_century + 3) / 1461 + (months >= 10),
        (months + 2) % 12 + 1,
        in_year - days_before_month(months) + 1,
    };
}

bool moment_of_date(int64_t year, int64_t month, int64_t day, struct moment *moment)
{
    if (year < -YEAR_MAX || year > YEAR_MAX || month < 1 || month > 12 || day < 1 || day > 31)
        return false;
    int64_t years = remainder_up(year - (month < 3), YEARS_PER_CYCLE);
    int64_t days = divide_down(year - (month < 3), YEARS_PER_CYCLE) * DAYS_PER_CYCLE + years * 365 +
                   years / 4 - years / 100 + days_before_month((month + 9) % 12) + day - 1 -
                   DAY_OF_1970;
    *moment = (struct moment){.seconds = days * SECONDS_PER_DAY};
    /* An impossible date spills into the next month. */
    return day <= 28 || date_of_day(days).month == month;
}

int64_t moment_in_day(struct moment moment)
{
    return remainder_up(moment.seconds, SECONDS_PER_DAY);
}

static inline struct moment moment_of_units(int64_t count, int64_t per_second)
{
    int64_t nanos = remainder_up(count, per_second) * (NANOS_PER_SECOND / per_second);
    return (struct moment){divide_down(count, per_second), (int32_t)nanos, 0};
}

struct moment moment_of_count(int64_t count, struct type type)
{
    if (type.kind == TYPE_DATE) {
        if (count == DAY_INFINITY || count == DAY_INFINITY_NEWER || count >= INT32_MAX)
            return (struct moment){.infinity = 1};
        if (count == DAY_MINUS_INFINITY || count <= INT32_MIN)
            return (struct moment){.infinity = -1};
        return (struct moment){.seconds = count * SECONDS_PER_DAY};
    }
    if (type.kind != TYPE_TIME && (count == COUNT_INFINITY || count == INT64_MAX))
        return (struct moment){.infinity = 1};
    if (type.kind != TYPE_TIME && (count == COUNT_MINUS_INFINITY || count == INT64_MIN))
        return (struct moment){.infinity = -1};
    return type.precision <= 3   ? moment_of_units(count, 1000)
           : type.precision <= 6 ? moment_of_units(count, 1000000)
                                 : moment_of_units(count, NANOS_PER_SECOND);
}

struct moment moment_or_infinity(struct moment moment, enum type_kind kind)
{
    if (kind == TYPE_TIME || moment.infinity)
        return moment;
    int infinity =
        (moment.seconds == COUNT_INFINITY / 1000) - (moment.seconds == COUNT_MINUS_INFINITY / 1000);
    int64_t day = moment.seconds / SECONDS_PER_DAY;
    if (kind == TYPE_DATE)
        infinity = (day == DAY_INFINITY || day == DAY_INFINITY_NEWER) - (day == DAY_MINUS_INFINITY);
    return infinity ? (struct moment){.infinity = (int8_t)infinity} : moment;
}

static int64_t count_of_infinity(bool positive, struct type type)
{
    if (type.kind == TYPE_DATE)
        return positive ? DAY_INFINITY_NEWER : DAY_MINUS_INFINITY;
    if (type.precision > 6)
        return positive ? INT64_MAX : INT64_MIN;
    return positive ? COUNT_INFINITY : COUNT_MINUS_INFINITY;
}

bool moment_to_count(struct moment moment, struct type type, int64_t *count)
{
    if (moment.infinity) {
        *count = count_of_infinity(moment.infinity > 0, type);
        return type.kind != TYPE_TIME;
    }
    if (type.kind == TYPE_DATE) {
        *count = moment.seconds / SECONDS_PER_DAY;
        return !moment.nanos && !moment_in_day(moment) && !moment_of_count(*count, type).infinity;
    }
    int32_t unit = type.precision <= 3 ? 1000000 : type.precision <= 6 ? 1000 : 1;
    __int128 units = (__int128)moment.seconds * (NANOS_PER_SECOND / unit) + moment.nanos / unit;
    *count = (int64_t)units;
    return moment.nanos % unit == 0 && *count == units && !moment_of_count(*count, type).infinity;
}

HOT char *put_field(char *at, char before, uint64_t number, unsigned count)
{
    *at = before;
    return text_put_digits(at + 1, number, count);
}

static char *put_wide(char *at, uint64_t number, unsigned least)
{
    unsigned count = 0;
    for (uint64_t rest = number; rest; rest /= 10)
        count++;
    return text_put_digits(at, number, MAX(count, least));
}

static char *put_date(char *at, struct date date)
{
    if (date.year < 0 || date.year > 9999) {
        *at++ = date.year < 0 ? '-' : '+';
        at = put_wide(at, (uint64_t)(date.year < 0 ? -date.year : date.year), 4);
    } else {
        at = text_put_digits(at, (uint64_t)date.year, 4);
    }
    return put_field(put_field(at, '-', (uint64_t)date.month, 2), '-', (uint64_t)date.day, 2);
}

static char *put_time(char *at, int64_t signed_seconds, uint32_t nanos)
{
    uint64_t seconds = (uint64_t)signed_seconds;
    if (signed_seconds < 0) {
        *at++ = '-';
        seconds = 0 - seconds - (nanos > 0);
        nanos = nanos ? NANOS_PER_SECOND - nanos : 0;
    }
    uint64_t hours = seconds / 3600;
    at = hours < 100 ? text_put_digits(at, hours, 2) : put_wide(at, hours, 2);
    at = put_field(put_field(at, ':', seconds / 60 % 60, 2), ':', seconds % 60, 2);
    return nanos % 1000 ? put_field(at, '.', nanos, 9) : put_field(at, '.', nanos / 1000, 6);
}

void moment_write(struct buffer *out, struct moment moment, enum type_kind kind)
{
    if (moment.infinity) {
        buffer_append(out, moment.infinity > 0 ? SLICE("\"infinity\"") : SLICE("\"-infinity\""));
        return;
    }
    char *at = buffer_reserve(out, sizeof "\"+292277026596-12-04T15:30:07.999999999Z\"");
    *at++ = '"';
    if (kind == TYPE_TIME) {
        at = put_time(at, moment.seconds, (uint32_t)moment.nanos);
    } else {
        at = put_date(at, date_of_day(divide_down(moment.seconds, SECONDS_PER_DAY)));
        if (kind != TYPE_DATE) {
            *at++ = 'T';
            at = put_time(at, moment_in_day(moment), (uint32_t)moment.nanos);
        }
        if (kind == TYPE_INSTANT)
            *at++ = 'Z';
    }
    *at++ = '"';
    out->size = (size_t)(at - out->data);
}
