#include "connectors/sqlite/tagged.h"

#include <math.h>
#include <stdlib.h>

#include "schemas/json/json_number.h"
#include "schemas/json/json_scan.h"
#include "schemas/types/spelled.h"

/* Most values are tagged on the stack. */
#define SHORT_BYTES 128

/* An exponent needs one digit before the point, as programs write it: 12e34567 is a hash. */
static bool spells_number(struct slice text)
{
    const char *end = text.data + text.size;
    const char *first = text.data + (text.data[0] == '-' || text.data[0] == '+');
    const char *point = json_skip_digits(first, end);
    bool has_point = point < end && *point == '.';
    const char *at = has_point ? json_skip_digits(point + 1, end) : point;
    if (at == end)
        return at - first > has_point;
    if ((*at != 'e' && *at != 'E') || point - first != 1 || *first == '0' || ++at == end)
        return false;
    at += *at == '-' || *at == '+';
    return at < end && json_skip_digits(at, end) == end;
}

static bool spells_time_of_day(struct slice text, struct instant *instant)
{
    struct spelled_moment read;
    if (!memchr(text.data, ':', MIN(text.size, sizeof "-838")) ||
        spelled_time(text, &read) != SPELLED_WELL)
        return false;
    *instant = (struct instant){read.moment.seconds, read.moment.nanos};
    return true;
}

struct meaning tagged_meaning(struct tagged value)
{
    struct slice text = value.text;
    struct meaning meaning = {.kind = MEANS_TEXT};
    if (text.size == 0)
        return meaning;
    char first = text.data[0], last = text.data[text.size - 1];
    if (value.kind == TAGGED_FLOAT && !json_is_digit(last))
        return (struct meaning){MEANS_NUMBER, .beyond = first == 'N' ? 2 : first == '-' ? -1 : 1};
    if (first > '9' || first < '+' || last == 'y') {
        meaning.beyond =
            slice_equal(text, SLICE("infinity")) - slice_equal(text, SLICE("-infinity"));
        meaning.kind = meaning.beyond ? MEANS_INSTANT : MEANS_TEXT;
    } else if (tagged_is_number(value) || (!tagged_is_time(value) && spells_number(text))) {
        meaning.kind = MEANS_NUMBER;
        meaning.number = decimal_read(slice_after(text, first == '+'));
    } else if (instant_parse(text, &meaning.instant)) {
        meaning.kind = MEANS_INSTANT;
    } else if (spells_time_of_day(text, &meaning.instant)) {
        meaning.kind = MEANS_TIME_OF_DAY;
    }
    return meaning;
}

const char *const tagged_booleans[2][BOOLEAN_SPELLINGS] = {{"false", "False", "FALSE"},
                                                           {"true", "True", "TRUE"}};

struct meaning tagged_meaning_or_boolean(struct tagged value)
{
    bool truth = value.text.size == strlen("true");
    for (size_t i = 0; i < BOOLEAN_SPELLINGS && value.text.size <= strlen("false"); i++)
        if (slice_equal(value.text, slice_of(tagged_booleans[truth][i])))
            value = (struct tagged){TAGGED_BOOLEAN, .text = truth ? SLICE("1") : SLICE("0")};
    return tagged_meaning(value);
}

enum tagged_kind tagged_kind_of_number(struct slice text)
{
    const char *end = text.data + text.size;
    return json_skip_digits(text.data + (text.data[0] == '-' || text.data[0] == '+'), end) == end
               ? TAGGED_INTEGER
               : TAGGED_DECIMAL;
}

double tagged_to_double(struct tagged value)
{
    struct buffer text = {0};
    buffer_append(&text, value.text);
    double number = strtod(buffer_text(&text), NULL);
    buffer_free(&text);
    return number;
}

/* Text that SQLite knows to be terminated is not copied again for its own functions. */
void native_give_text(sqlite3_context *result, struct slice text)
{
    char room[SHORT_BYTES];
    if (text.size >= sizeof room || (text.size && memchr(text.data, 0, text.size))) {
        sqlite3_result_text(result, text.data, (int)text.size, SQLITE_TRANSIENT);
        return;
    }
    *slice_put(room, text) = 0;
    sqlite3_result_text(result, room, -1, SQLITE_TRANSIENT);
}

void tagged_give(sqlite3_context *result, enum tagged_kind kind, struct slice text)
{
    if (kind == TAGGED_STRING) {
        sqlite3_result_text(result, text.size ? text.data : "", (int)text.size, SQLITE_TRANSIENT);
        return;
    }
    char room[SHORT_BYTES];
    char *bytes = text.size < sizeof room ? room : memory_resize(NULL, text.size + 1, 1);
    bytes[0] = (char)kind;
    slice_put(bytes + 1, text);
    sqlite3_result_text(result, bytes, (int)text.size + 1, bytes == room ? SQLITE_TRANSIENT : free);
}

void tagged_give_integer(sqlite3_context *result, int64_t number)
{
    char bytes[1 + JSON_NUMBER_ROOM];
    bytes[0] = (char)TAGGED_INTEGER;
    char *end = json_put_integer(bytes + 1, number);
    sqlite3_result_text(result, bytes, (int)(end - bytes), SQLITE_TRANSIENT);
}

void tagged_give_double(sqlite3_context *result, enum tagged_kind kind, double number)
{
    char text[JSON_NUMBER_ROOM];
    size_t size = (size_t)(json_put_double(text, number) - text);
    if (isfinite(number))
        tagged_give(result, kind, (struct slice){text, size});
    else
        tagged_give(result, TAGGED_FLOAT, (struct slice){text + 1, size - 2});
}
