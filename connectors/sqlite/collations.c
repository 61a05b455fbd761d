#include "connectors/sqlite/collations.h"

#include <stdio.h>
#include <stdlib.h>

#include "connectors/sqlite/tagged.h"
#include "schemas/change/stamp_text.h"
#include "schemas/change/string_stamp.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

enum purpose {
    FOR_EQUAL,
    FOR_GROUP,
    FOR_MEMBER,
    FOR_COLUMN,
    FOR_SORT,
    FOR_LESS
};
enum variant {
    BINARY,
    NOCASE,
    RTRIM,
    BY_VALUE
};

struct collation {
    enum purpose purpose;
    enum variant variant;
    sqlite3 *database;
    struct collations *shared;
    bool met_mix;       /* Text has equalled a number or a time. */
    bool met_spellings; /* Two texts have spelled the same in different ways. */
};

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_text(enum variant variant, struct slice a, struct slice b)
{
    if (variant == NOCASE && a.size && b.size) {
        int order = sqlite3_strnicmp(a.data, b.data, (int)MIN(a.size, b.size));
        return order ? order : ORDER_OF(a.size, b.size);
    }
    while (variant == RTRIM && a.size && a.data[a.size - 1] == ' ')
        a.size--;
    while (variant == RTRIM && b.size && b.data[b.size - 1] == ' ')
        b.size--;
    return slice_compare(a, b);
}

static int compare_magnitudes(struct decimal a, struct decimal b)
{
    int order = ORDER_OF(a.digit_count + a.exponent, b.digit_count + b.exponent);
    for (int64_t left = MIN(a.digit_count, b.digit_count); !order && left; left--) {
        a.digits += *a.digits == '.';
        b.digits += *b.digits == '.';
        order = *a.digits++ - *b.digits++;
    }
    return order ? order : ORDER_OF(a.digit_count, b.digit_count);
}

static int sign_of(struct decimal number)
{
    return number.negative ? -1 : number.digit_count > 0;
}

/* They are of one kind, which is not text. */
static int compare_meanings(const struct meaning *a, const struct meaning *b)
{
    if (a->beyond || b->beyond)
        return a->beyond - b->beyond;
    if (a->kind != MEANS_NUMBER)
        return a->instant.seconds != b->instant.seconds
                   ? ORDER_OF(a->instant.seconds, b->instant.seconds)
                   : a->instant.nanos - b->instant.nanos;
    int sign = sign_of(a->number);
    return sign != sign_of(b->number) ? sign - sign_of(b->number)
                                      : sign * compare_magnitudes(a->number, b->number);
}

/* Gives the value's sort form as a stamp whose fields are of those kinds. */
static struct slice stamp_form(struct tagged value, struct slice kinds, struct arena *arena)
{
    struct json_document document = {0};
    struct buffer json = {0}, sort = {0};
    struct error ignored;
    bool is_struct = slice_starts_with(value.text, SLICE("{"));
    if ((is_struct || tagged_is_number(value)) && json_parse(&document, value.text, 0, &ignored))
        buffer_append(&json, document.tokens->text);
    else
        json_write_string(&json, value.text);
    stamp_encode(&sort, buffer_slice(&json));
    struct stamp stamp = {buffer_slice(&sort), buffer_slice(&json)};
    struct slice form = arena_copy(arena, string_stamp_conform(stamp, ~0U, kinds, arena).sort);
    json_document_free(&document);
    buffer_free(&json);
    buffer_free(&sort);
    return form;
}

static int refuse(const struct collation *collation, const char *why)
{
    collation->shared->refusal = why;
    sqlite3_interrupt(collation->database);
    return 0;
}

static int compare_stamps(const struct collation *collation, struct tagged a, struct tagged b)
{
    struct arena arena = {0};
    struct slice kinds = a.is_stamp ? a.stamp_kinds : b.stamp_kinds;
    struct slice a_form = stamp_form(a, kinds, &arena), b_form = stamp_form(b, kinds, &arena);
    int order = slice_compare(a_form, b_form);
    if (collation->purpose == FOR_LESS && kinds.size == 1 &&
        value_kind_of(a_form) != value_kind_of(b_form))
        refuse(collation, "a stamp is compared with a value of another kind");
    arena_free(&arena);
    return order;
}

/* A year or a month, as in at >= '2026-03', is in the right place among times by its bytes. */
static bool is_year_or_month(struct slice text)
{
    const char *end = text.data + text.size;
    return (text.size == 4 || text.size == 7) &&
           json_skip_digits(text.data, end) == text.data + 4 &&
           (text.size == 4 || (text.data[4] == '-' && json_skip_digits(text.data + 5, end) == end));
}

/* For <, between values that do not mean the same kind of thing. */
static int compare_unlike(const struct collation *collation, struct tagged a, struct tagged b)
{
    if (tagged_is_number(a) || tagged_is_number(b))
        return refuse(collation, "a number is compared with a value that is not a number");
    if ((a.kind == TAGGED_TIME && !is_year_or_month(b.text)) ||
        (b.kind == TAGGED_TIME && !is_year_or_month(a.text)))
        return refuse(collation, "a time is compared with a value that is not such a time");
    return compare_text(collation->variant, a.text, b.text);
}

static bool is_text(struct tagged value)
{
    return !tagged_is_number(value) && !tagged_is_time(value);
}

#define SPELLED_OTHERWISE "a value is in one set with text that spells it in another way"

/* For two that mean the same. '007' and '7' each equal 7, but not each other, so a set that meets
 * all three depends on the order of its rows. */
static int compare_alike(struct collation *collation, struct tagged a, struct tagged b,
                         enum meaning_kind kind)
{
    bool groups = collation->purpose == FOR_GROUP ||
                  (collation->purpose == FOR_COLUMN && collation->shared->columns_group);
    int order = is_text(a) && is_text(b) ? compare_text(collation->variant, a.text, b.text) : 0;
    bool is_mix = is_text(a) != is_text(b);
    collation->met_mix |= is_mix;
    collation->met_spellings |= order != 0;
    if (groups && is_mix && kind == MEANS_NUMBER && !slice_equal(a.text, b.text))
        return refuse(collation, SPELLED_OTHERWISE);
    if (collation->met_mix &&
        (groups ? collation->met_spellings : collation->purpose == FOR_MEMBER && order != 0))
        return refuse(collation, SPELLED_OTHERWISE);
    return order;
}

static int compare_tagged(struct collation *collation, struct tagged a, struct tagged b)
{
    enum variant variant = collation->variant;
    bool orders = collation->purpose >= FOR_SORT;
    if (orders) {
        if (a.is_stamp || b.is_stamp)
            return compare_stamps(collation, a, b);
        if (a.kind == TAGGED_STRING && b.kind == TAGGED_STRING && variant != BY_VALUE)
            return compare_text(variant, a.text, b.text);
    }
    struct meaning (*meaning_of)(struct tagged) =
        orders ? tagged_meaning : tagged_meaning_or_boolean;
    struct meaning a_means = meaning_of(a), b_means = meaning_of(b);
    if (a_means.kind != b_means.kind)
        return collation->purpose == FOR_LESS ? compare_unlike(collation, a, b)
                                              : (int)a_means.kind - (int)b_means.kind;
    if (a_means.kind == MEANS_TEXT)
        return compare_text(variant, a.text, b.text);
    int order = compare_meanings(&a_means, &b_means);
    return order || collation->purpose == FOR_LESS || variant == BY_VALUE
               ? order
               : compare_alike(collation, a, b, a_means.kind);
}

static bool is_natural(struct slice bytes)
{
    return bytes.size > 1 && (unsigned char)bytes.data[0] == TAGGED_INTEGER && bytes.data[1] > '0';
}

/* Text that can spell nothing else: not even infinity, true or false. */
static bool is_word(struct slice bytes)
{
    int first = bytes.size ? bytes.data[0] | ('a' ^ 'A') : 0;
    return first > '9' && first != 'i' && first != 't' && first != 'f' && bytes.data[0] > '9' &&
           !tagged_starts(bytes);
}

static int compare(void *context, int a_size, const void *a_data, int b_size, const void *b_data)
{
    struct collation *collation = context;
    struct slice a = {a_data, (size_t)a_size}, b = {b_data, (size_t)b_size};
    if (slice_equal(a, b))
        return 0;
    if (is_natural(a) && is_natural(b))
        return a_size != b_size ? a_size - b_size : slice_compare(a, b);
    if (is_word(a) && is_word(b))
        return compare_text(collation->variant, a, b);
    return compare_tagged(collation, tagged_read(a), tagged_read(b));
}

static int add(const char *name, struct collation collation)
{
    struct collation *kept = memory_zeroed(1, sizeof *kept);
    *kept = collation;
    int code =
        sqlite3_create_collation_v2(collation.database, name, SQLITE_UTF8, kept, compare, free);
    if (code != SQLITE_OK)
        free(kept);
    return code;
}

int collations_install(sqlite3 *database, struct collations *shared)
{
    static const char *const purposes[] = {COLLATION_EQUAL,  COLLATION_GROUP, COLLATION_MEMBER,
                                           COLLATION_COLUMN, COLLATION_SORT,  COLLATION_LESS};
    static const char *const variants[] = {"", "_nocase", "_rtrim", "_by_value"};
    /* Only so that a query which names it is valid before it is rewritten. */
    int code = add("by_value", (struct collation){FOR_SORT, BY_VALUE, database, .shared = shared});
    for (enum purpose purpose = FOR_EQUAL; purpose <= FOR_LESS; purpose++) {
        for (enum variant variant = BINARY; code == SQLITE_OK && variant <= BY_VALUE; variant++) {
            char name[sizeof COLLATION_MEMBER "_by_value"];
            snprintf(name, sizeof name, "%s%s", purposes[purpose], variants[variant]);
            code = add(name, (struct collation){purpose, variant, database, .shared = shared});
        }
    }
    return code;
}
