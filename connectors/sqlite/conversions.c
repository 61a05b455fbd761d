/* conversions.c: the functions that take a value into and out of its tag. */
#include "base/clock.h"
#include "connectors/sqlite/cells.h"
#include "connectors/sqlite/functions.h"
#include "connectors/sqlite/tagged.h"
#include "schemas/json/json_number.h"
#include "schemas/json/json_read.h"
#include "schemas/types/value.h"

#define DATE_SIZE (sizeof "2026-03-01" - 1)

static void tag_text(sqlite3_context *result, sqlite3_value *value, enum tagged_kind kind)
{
    struct slice text = native_bytes(value);
    if (tagged_starts(text))
        sqlite3_result_error(result, "some text is not UTF-8", -1);
    else
        tagged_give(result, sqlite3_value_subtype(value) == JSON_SUBTYPE ? TAGGED_MADE_JSON : kind,
                    text);
}

static void tag_as(sqlite3_context *result, sqlite3_value *value, enum tagged_kind real_kind,
                   enum tagged_kind text_kind)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        tagged_give_integer(result, sqlite3_value_int64(value));
    else if (type == SQLITE_FLOAT)
        tagged_give_double(result, real_kind, sqlite3_value_double(value));
    else if (type == SQLITE_TEXT)
        tag_text(result, value, text_kind);
    else
        sqlite3_result_value(result, value);
}

/* tl_tag(native) */
static void tag(sqlite3_context *result, sqlite3_value *value)
{
    tag_as(result, value, TAGGED_FLOAT, TAGGED_STRING);
}

/* tl_untyped(native): for what SQLite has taken out of JSON. */
static void tag_untyped(sqlite3_context *result, sqlite3_value *value)
{
    tag_as(result, value, TAGGED_DECIMAL, TAGGED_UNTYPED);
}

/* tl_literal('text') */
static void tag_literal(sqlite3_context *result, sqlite3_value *value)
{
    enum meaning_kind kind = tagged_meaning((struct tagged){.text = native_bytes(value)}).kind;
    tag_text(result, value,
             kind == MEANS_INSTANT || kind == MEANS_TIME_OF_DAY ? TAGGED_TIME_LITERAL
                                                                : TAGGED_STRING);
}

/* tl_json(native JSON text): the value that it spells, with every digit of a number. */
static void tag_json(sqlite3_context *result, sqlite3_value *value)
{
    struct json_document document = {0};
    struct buffer scratch = {0};
    struct error why;
    if (!json_parse(&document, native_bytes(value), 0, &why))
        sqlite3_result_error(result, why.message, -1);
    else if (document.tokens->kind >= JSON_ARRAY)
        tagged_give(result, TAGGED_MADE_JSON, document.tokens->text);
    else
        cells_give(result, &(struct sql_column){0}, document.tokens->text, &scratch);
    json_document_free(&document);
    buffer_free(&scratch);
}

static bool survives_double(struct tagged value, struct decimal number)
{
    if (number.digit_count <= DOUBLE_DIGITS && number.exponent > -300 && number.exponent < 290)
        return true;
    char text[JSON_NUMBER_ROOM];
    char *end = json_put_double(text, tagged_to_double(value));
    return value_equal((struct slice){text, (size_t)(end - text)}, value.text);
}

/* tl_native(tagged). A number that neither 64 bits nor a double hold is its text, which SQLite
 * converts where it needs a number. */
static void untag(sqlite3_context *result, sqlite3_value *argument)
{
    if (sqlite3_value_type(argument) != SQLITE_TEXT) {
        sqlite3_result_value(result, argument);
        return;
    }
    struct tagged value = tagged_of(argument);
    if (tagged_is_number(value)) {
        struct decimal number = tagged_meaning(value).number;
        bool is_whole = value.kind != TAGGED_FLOAT && number.scale == 0;
        int64_t whole;
        if (is_whole && decimal_to_integer(number, &whole)) {
            sqlite3_result_int64(result, whole);
            return;
        }
        if (value.kind == TAGGED_FLOAT || (!is_whole && survives_double(value, number))) {
            sqlite3_result_double(result, tagged_to_double(value));
            return;
        }
    }
    native_give_text(result, value.text);
    if (tagged_is_number(value) || value.kind == TAGGED_MADE_JSON)
        sqlite3_result_subtype(result, JSON_SUBTYPE);
}

/* tl_truth(tagged): for a condition, where SQLite would take any word for false. */
static void untag_truth(sqlite3_context *result, sqlite3_value *value)
{
    struct meaning meaning = tagged_meaning_or_boolean(tagged_of(value));
    if (meaning.kind == MEANS_NUMBER)
        sqlite3_result_int(result, meaning.beyond || meaning.number.digit_count);
    else
        sqlite3_result_error(result, NOT_A_NUMBER, -1);
}

/* tl_boolean(tagged), for CAST AS BOOLEAN. */
static void cast_boolean(sqlite3_context *result, sqlite3_value *value)
{
    struct meaning meaning = tagged_meaning_or_boolean(tagged_of(value));
    if (meaning.kind == MEANS_NUMBER)
        tagged_give(result, TAGGED_BOOLEAN,
                    meaning.beyond || meaning.number.digit_count ? SLICE("1") : SLICE("0"));
    else
        sqlite3_result_error(result, NOT_A_NUMBER, -1);
}

/* tl_text(tagged): native text, as it is printed. */
static void untag_text(sqlite3_context *result, sqlite3_value *value)
{
    if (sqlite3_value_type(value) == SQLITE_TEXT)
        native_give_text(result, tagged_of(value).text);
    else
        sqlite3_result_value(result, value);
}

/* tl_printable(tagged): for printf, which would show other digits for a large decimal. */
static void untag_printable(sqlite3_context *result, sqlite3_value *argument)
{
    struct tagged value = tagged_of(argument);
    struct decimal number = tagged_meaning(value).number;
    int64_t whole;
    if (tagged_is_number(value) && value.kind != TAGGED_FLOAT &&
        number.digit_count > DOUBLE_DIGITS &&
        number.digit_count + number.exponent > DOUBLE_DIGITS - 3 &&
        (number.scale || !decimal_to_integer(number, &whole)))
        sqlite3_result_error(result, "printf would change a long number: use round() and ||", -1);
    else
        untag(result, argument);
}

/* tl_range(tagged): the order of a frame such as RANGE 5 PRECEDING, where SQLite subtracts. */
static void untag_range(sqlite3_context *result, sqlite3_value *argument)
{
    struct tagged value = tagged_of(argument);
    struct meaning meaning = tagged_meaning(value);
    int64_t whole;
    if (value.kind == TAGGED_FLOAT)
        untag(result, argument);
    else if (meaning.kind == MEANS_NUMBER && decimal_to_integer(meaning.number, &whole))
        sqlite3_result_int64(result, whole);
    else
        sqlite3_result_error(result,
                             "RANGE with an offset needs whole numbers: order by one, such as "
                             "price * 100 or unixepoch(at)",
                             -1);
}

/* tl_time(tagged), for CAST AS TIMESTAMP or TIME. */
static void cast_time(sqlite3_context *result, sqlite3_value *argument)
{
    struct tagged value = tagged_of(argument);
    enum meaning_kind kind = tagged_meaning(value).kind;
    if (kind == MEANS_INSTANT || kind == MEANS_TIME_OF_DAY)
        tagged_give(result, TAGGED_TIME, value.text);
    else
        sqlite3_result_error(result, "a value that is cast to a time does not spell one", -1);
}

static void give_instant(sqlite3_context *result, struct instant instant, size_t size_max)
{
    struct buffer text = {0};
    instant_write(&text, instant);
    tagged_give(result, TAGGED_TIME_LITERAL,
                (struct slice){text.data + 1, MIN(text.size - 2, size_max)});
    buffer_free(&text);
}

/* tl_date(tagged), for CAST AS DATE. */
static void cast_date(sqlite3_context *result, sqlite3_value *argument)
{
    struct meaning meaning = tagged_meaning(tagged_of(argument));
    if (meaning.kind == MEANS_INSTANT && !meaning.beyond)
        give_instant(result, meaning.instant, DATE_SIZE);
    else
        sqlite3_result_error(result, "a value that is cast to a date does not spell one", -1);
}

/* tl_moment(tagged): for SQLite's date functions, which give null for a zone such as +01. */
static void untag_moment(sqlite3_context *result, sqlite3_value *argument)
{
    struct meaning meaning = tagged_meaning(tagged_of(argument));
    if (meaning.kind != MEANS_INSTANT || meaning.beyond) {
        untag(result, argument);
        return;
    }
    /* They would round 23:59:59.9999 into the next day. */
    meaning.instant.nanos -= meaning.instant.nanos % 1000000;
    struct buffer text = {0};
    instant_write(&text, meaning.instant);
    native_give_text(result, json_inside(buffer_slice(&text)));
    buffer_free(&text);
}

static const struct conversion {
    const char *name;
    void (*convert)(sqlite3_context *result, sqlite3_value *value);
} conversions[] = {
    {"tl_tag", tag},
    {"tl_untyped", tag_untyped},
    {"tl_literal", tag_literal},
    {"tl_json", tag_json},
    {"tl_native", untag},
    {"tl_text", untag_text},
    {"tl_printable", untag_printable},
    {"tl_range", untag_range},
    {"tl_moment", untag_moment},
    {"tl_time", cast_time},
    {"tl_date", cast_date},
    {"tl_truth", untag_truth},
    {"tl_boolean", cast_boolean},
};

static void convert(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct conversion *conversion = sqlite3_user_data(result);
    if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
        conversion->convert(result, arguments[0]);
}

static void give_today(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    give_instant(result, instant_from_nanos(clock_wall_ms() * 1000000), DATE_SIZE);
}

static void give_now(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    give_instant(result, instant_from_nanos(clock_wall_ms() * 1000000), SIZE_MAX);
}

/* Later releases of SQLite must be told which functions read and set subtypes. */
#ifdef SQLITE_RESULT_SUBTYPE
#define SUBTYPE_FLAGS (SQLITE_SUBTYPE | SQLITE_RESULT_SUBTYPE)
#else
#define SUBTYPE_FLAGS 0
#endif

int conversions_install(sqlite3 *database)
{
    /* Being deterministic, they read the clock once, and not for each row. */
    int code =
        sqlite3_create_function(database, "today", 0, FUNCTION_FLAGS, NULL, give_today, NULL, NULL);
    if (code == SQLITE_OK)
        code =
            sqlite3_create_function(database, "now", 0, FUNCTION_FLAGS, NULL, give_now, NULL, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < ARRAY_COUNT(conversions); i++)
        code = sqlite3_create_function(database, conversions[i].name, 1,
                                       FUNCTION_FLAGS | SUBTYPE_FLAGS, (void *)&conversions[i],
                                       convert, NULL, NULL);
    return code;
}
