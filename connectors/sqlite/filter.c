#include "connectors/sqlite/filter.h"

#include "connectors/sqlite/tagged.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_write.h"

#define SECONDS_PER_DAY 86400
#define DATE_SIZE (sizeof "2026-03-01" - 1)

static struct slice keep(struct buffer *json, struct arena *arena)
{
    struct slice kept = arena_copy(arena, buffer_slice(json));
    buffer_free(json);
    return kept;
}

static struct slice as_string(struct slice text, struct arena *arena)
{
    struct buffer json = {0};
    json_write_string(&json, text);
    return keep(&json, arena);
}

/* Empty for one that no key can equal, or that is too long to be worth a bound. */
static struct slice as_number(struct tagged value, struct meaning meaning, struct arena *arena)
{
    struct buffer json = {0};
    if (!meaning.beyond && tagged_is_number(value))
        buffer_append(&json, value.text);
    else if (!meaning.beyond)
        decimal_write(&json, meaning.number, meaning.number.scale);
    return keep(&json, arena);
}

/* As a column of that type spells it. */
static struct slice as_time(struct instant instant, enum type_kind type, struct arena *arena)
{
    struct buffer json = {0};
    instant_write(&json, instant);
    json.size = type == TYPE_DATE ? DATE_SIZE + 2 : json.size - (type == TYPE_TIMESTAMP);
    json.data[json.size - 1] = '"';
    return keep(&json, arena);
}

/* In whichever zone it is spelled, an instant starts with a date within a day of its own. */
static struct slice date_beside(struct instant instant, bool after, struct arena *arena)
{
    instant.seconds += after ? 2 * SECONDS_PER_DAY : -SECONDS_PER_DAY;
    return instant.seconds > INSTANT_SECONDS_MAX ? SLICE("\":\"")
                                                 : as_time(instant, TYPE_DATE, arena);
}

static bool is_instant(enum type_kind type)
{
    return type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_INSTANT;
}

static void add(struct sql_matches *matches, enum sql_match_kind kind, struct slice value,
                struct slice until)
{
    if (value.size)
        LIST_PUSH(*matches, (struct sql_match){kind, value, until});
}

static void add_number(struct sql_matches *matches, struct tagged value, struct meaning meaning,
                       bool any_spelling, struct arena *arena)
{
    struct slice number = as_number(value, meaning, arena);
    int64_t whole;
    add(matches, SQL_MATCH_VALUE, number, NO_SLICE);
    if (any_spelling)
        add(matches, SQL_MATCH_SPELLINGS, number, NO_SLICE);
    if (!decimal_to_integer(meaning.number, &whole) || (whole != 0 && whole != 1))
        return;
    add(matches, SQL_MATCH_VALUE, whole ? SLICE("true") : SLICE("false"), NO_SLICE);
    for (size_t i = 0; i < BOOLEAN_SPELLINGS && any_spelling; i++)
        add(matches, SQL_MATCH_VALUE, as_string(slice_of(tagged_booleans[whole][i]), arena),
            NO_SLICE);
}

static void add_nested(struct sql_matches *matches, struct slice text, struct arena *arena)
{
    struct json_document document = {0};
    struct error ignored;
    if (text.size && json_kind_of(text) >= JSON_ARRAY && json_parse(&document, text, 0, &ignored))
        add(matches, SQL_MATCH_VALUE, arena_copy(arena, document.tokens->text), NO_SLICE);
    json_document_free(&document);
}

void filter_add_equal(struct sql_matches *matches, const struct sql_column *column,
                      sqlite3_value *argument, bool is_member, struct arena *arena)
{
    if (sqlite3_value_type(argument) != SQLITE_TEXT)
        return;
    struct tagged value = tagged_of(argument);
    struct meaning meaning = tagged_meaning_or_boolean(value);
    enum type_kind type = column->type.kind;
    if (!tagged_is_number(value) || meaning.beyond)
        add(matches, SQL_MATCH_VALUE, as_string(value.text, arena), NO_SLICE);
    if (meaning.beyond)
        return;
    if (meaning.kind == MEANS_NUMBER)
        add_number(matches, value, meaning, is_member || tagged_is_number(value), arena);
    else if (meaning.kind == MEANS_TEXT)
        add_nested(matches, value.text, arena);
    else if (meaning.kind == MEANS_INSTANT && is_instant(type))
        add(matches, SQL_MATCH_VALUE, as_time(meaning.instant, type, arena), NO_SLICE);
    else if (meaning.kind == MEANS_INSTANT && tagged_is_time(value))
        add(matches, SQL_MATCH_STRINGS, date_beside(meaning.instant, false, arena),
            date_beside(meaning.instant, true, arena));
    else if (meaning.kind == MEANS_TIME_OF_DAY && (tagged_is_time(value) || type == TYPE_TIME))
        add(matches, SQL_MATCH_STRINGS, SLICE("\"-\""), SLICE("\":\""));
}

struct slice filter_bound(const struct sql_column *column, sqlite3_value *argument, bool highest,
                          struct arena *arena)
{
    struct tagged value = tagged_of(argument);
    struct meaning meaning = tagged_meaning(value);
    enum type_kind type = column->type.kind;
    if (sqlite3_value_type(argument) != SQLITE_TEXT || value.is_stamp || meaning.beyond)
        return NO_SLICE;
    if (meaning.kind == MEANS_INSTANT)
        return date_beside(meaning.instant, highest, arena);
    bool by_bytes = meaning.kind == MEANS_TEXT ? type == TYPE_STRING || type == TYPE_UNKNOWN
                                               : type == TYPE_STRING && value.kind == TAGGED_STRING;
    if (!by_bytes)
        return meaning.kind == MEANS_NUMBER ? as_number(value, meaning, arena) : NO_SLICE;
    /* Bytes that are not UTF-8 would come back as others. */
    struct slice json = as_string(value.text, arena);
    struct buffer back = {0};
    bool is_sound = slice_equal(json_unescaped(&back, json_inside(json)), value.text);
    buffer_free(&back);
    return is_sound ? json : NO_SLICE;
}
