/* draft_types.c: the types that a sample shows, and warnings where it can only hint at one. */
#include <ctype.h>

#include "base/text.h"
#include "connectors/files/file_dms.h"
#include "processor/init/draft.h"
#include "processor/language/spelling.h"
#include "schemas/cast/cast.h"
#include "schemas/types/base64.h"
#include "schemas/types/instant.h"
#include "schemas/types/spelled.h"

#define OPAQUE_DECIMAL_BYTES_MAX 24

typedef bool value_test(struct slice value);

static size_t count_values(const struct sampled_column *column, value_test *test)
{
    size_t count = 0;
    for (size_t i = 0; i < SAMPLE_ROWS_MAX; i++)
        count += column->values[i].size && test(column->values[i]);
    return count;
}

static bool all_values(const struct sampled_column *column, value_test *test)
{
    return column->value_count && count_values(column, test) == column->value_count;
}

static bool word_has(const struct sampled_column *column, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(column->word, *parts))
            return true;
    return false;
}

struct dates {
    bool all_read;   /* Every value is one, under the order that was tried. */
    bool need_order; /* They would be, if the order were known. */
    bool foreign;    /* Some are not in ISO 8601. */
    bool zoned, timed;
};

static struct dates read_dates(const struct sampled_column *column, enum date_order order)
{
    struct dates dates = {.all_read = column->value_count > 0};
    struct buffer scratch = {0};
    for (size_t i = 0; i < SAMPLE_ROWS_MAX && (dates.all_read || dates.need_order); i++) {
        if (column->values[i].size == 0)
            continue;
        struct slice text = json_kind_of(column->values[i]) == JSON_STRING
                                ? json_unescaped(&scratch, json_inside(column->values[i]))
                                : SLICE("");
        struct spelled_moment read;
        struct instant instant;
        enum spelled spelled = spelled_date(text, order, &read);
        if (spelled != SPELLED_WELL && spelled != SPELLED_ORDER) {
            dates = (struct dates){0};
            break;
        }
        dates.need_order |= spelled == SPELLED_ORDER;
        dates.all_read = !dates.need_order;
        dates.foreign |= !instant_parse(text, &instant);
        dates.zoned |= read.zoned;
        dates.timed |= memchr(text.data, ':', text.size) != NULL;
    }
    buffer_free(&scratch);
    return dates;
}

bool draft_has_dates(const struct draft *draft, const struct sampled_column *column)
{
    return read_dates(column, draft->date_order).all_read;
}

/* The order under which more columns are dates, provided that none needs the other. */
static enum date_order find_date_order(const struct sampled_rows *rows)
{
    bool needs_day_first = false, needs_month_first = false;
    for (size_t i = 0; i < rows->columns.count; i++) {
        bool day_first = read_dates(rows->columns.items[i], DATE_ORDER_DAY_FIRST).all_read;
        bool month_first = read_dates(rows->columns.items[i], DATE_ORDER_MONTH_FIRST).all_read;
        needs_day_first |= day_first && !month_first;
        needs_month_first |= month_first && !day_first;
    }
    if (needs_day_first == needs_month_first)
        return DATE_ORDER_UNKNOWN;
    return needs_day_first ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
}

static struct type type_of_dates(struct dates dates)
{
    if (!dates.timed)
        return (struct type){.kind = TYPE_DATE};
    return (struct type){dates.zoned ? TYPE_INSTANT : TYPE_TIMESTAMP, 6, 0};
}

/* Takes digits that lose nothing as a number: so not 007. */
static bool take_whole_part(struct slice *text)
{
    spelled_take(text, SLICE("-"));
    struct slice digits = text_take_digits(text);
    return digits.size == 1 || (digits.size > 1 && digits.data[0] != '0');
}

static bool spells_integer(struct slice value)
{
    struct slice text = value_content(value);
    return take_whole_part(&text) && text.size == 0;
}

static bool spells_decimal(struct slice value)
{
    struct slice text = value_content(value);
    return take_whole_part(&text) &&
           (!spelled_take(&text, SLICE(".")) || text_take_digits(&text).size) && text.size == 0;
}

static bool spells_boolean(struct slice value)
{
    struct slice text = value_content(value);
    return text_equal_folded(text, SLICE("true")) || text_equal_folded(text, SLICE("false"));
}

static struct type type_of_text(const struct sampled_column *column)
{
    /* Such digits are no number, and may well start with a zero further on. */
    static const char *const labels[] = {"zip", "postal", "phone", "code", NULL};
    if (word_has(column, labels))
        return (struct type){0};
    if (all_values(column, spells_integer))
        return (struct type){TYPE_INTEGER, 64, 0};
    if (all_values(column, spells_decimal))
        return (struct type){TYPE_DECIMAL, 0, SCALE_VARIABLE};
    return (struct type){.kind = all_values(column, spells_boolean) ? TYPE_BOOLEAN : TYPE_UNKNOWN};
}

static const char *type_text(struct draft *draft, struct type type)
{
    struct buffer text = {0};
    spell_type(&text, type);
    const char *copy = arena_text(&draft->arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static void add_declaration(struct draft *draft, const char *name, struct type type)
{
    buffer_format(&draft->columns, "%s\n    %s %s", draft->columns.size ? "," : "",
                  draft_name(draft, name), type_text(draft, type));
}

/* Does nothing unless every sampled value takes the type. */
static void declare(struct draft *draft, const struct sampled_column *column, struct type type)
{
    const struct typed_column typed = {slice_of(column->name), type};
    const struct cast_rules rules = {draft->rows->from_csv ? CAST_FROM_CSV : CAST_FROM_DEBEZIUM,
                                     draft->date_order};
    struct buffer cast = {0};
    struct error ignored;
    bool fits = type.kind != TYPE_UNKNOWN &&
                !table_writes_column(&(struct table){.scd_type = 1}, typed.name);
    for (size_t i = 0; fits && i < draft->rows->count; i++, cast.size = 0)
        fits = !column->values[i].size ||
               cast_value(&cast, column->values[i], &typed, rules, &ignored);
    buffer_free(&cast);
    if (fits)
        add_declaration(draft, column->name, type);
}

static bool is_base64(struct slice value)
{
    char bytes[OPAQUE_DECIMAL_BYTES_MAX];
    size_t size;
    struct slice text = value_content(value);
    return json_kind_of(value) == JSON_STRING && text.size && base64_room(text) <= sizeof bytes &&
           base64_decode(text, false, bytes, &size);
}

/* Many a word is base64 too, as is "paid". Words have no padding, nor a capital in the middle. */
static bool is_no_word(struct slice value)
{
    struct slice text = value_content(value);
    bool has_lower = false, has_inner_upper = false;
    for (size_t i = 0; i < text.size; i++) {
        has_lower |= islower((unsigned char)text.data[i]) != 0;
        has_inner_upper |= i && isupper((unsigned char)text.data[i]);
    }
    return text.data[text.size - 1] == '=' || (has_lower && has_inner_upper);
}

static bool is_scaled_decimal(struct slice value)
{
    return slice_starts_with(value, SLICE("{\"scale\":"));
}

static bool is_integer(struct slice value)
{
    return json_kind_of(value) == JSON_NUMBER && spells_integer(value);
}

static void warn_of_counts(struct draft *draft, const struct sampled_column *column)
{
    static const char *const days[] = {"date", "birthday", "dob", NULL};
    static const char *const times[] = {"date", "time", "edat", "modified", NULL};
    static const struct {
        size_t fewest_digits, most_digits;
        const char *const *names;
        const char *unit, *type;
    } units[] = {
        {4, 5, days, "days", "DATE"},
        {12, 13, times, "milliseconds", "TIMESTAMP(3)"},
        {15, 16, times, "microseconds", "TIMESTAMP(6)"},
        {18, 19, times, "nanoseconds", "TIMESTAMP(9)"},
    };
    size_t digits = 0;
    for (size_t i = 0; i < draft->rows->count; i++)
        digits = MAX(digits, column->values[i].size);
    for (size_t i = 0; i < ARRAY_COUNT(units); i++)
        if (digits >= units[i].fewest_digits && digits <= units[i].most_digits &&
            word_has(column, units[i].names))
            draft_comment(&draft->table_notes, "",
                          "WARNING: %s looks like %s since 1970, and stays a number unless you "
                          "declare it a %s.",
                          draft_name(draft, column->name), units[i].unit, units[i].type);
}

static void choose_type(struct draft *draft, const struct sampled_column *column)
{
    const struct sampled_rows *rows = draft->rows;
    const char *name = draft_name(draft, column->name);
    struct buffer *notes = &draft->table_notes;
    struct dates dates = read_dates(column, draft->date_order);
    bool opaque = rows->format->opaque && !rows->has_schema;
    if (dates.need_order)
        draft_comment(
            notes, "",
            "WARNING: %s has dates whose day and month could be either way round, so it "
            "stays text. Give the source date_order = 'dmy' or 'mdy', and declare it a %s.",
            name, type_text(draft, type_of_dates(dates)));
    else if (rows->from_csv)
        declare(draft, column, dates.all_read ? type_of_dates(dates) : type_of_text(column));
    else if (dates.foreign)
        draft_comment(notes, "",
                      "WARNING: %s has dates that are not in ISO 8601, and stays text unless you "
                      "declare it a %s.",
                      name, type_text(draft, type_of_dates(dates)));
    else if (opaque && all_values(column, is_scaled_decimal))
        declare(draft, column, (struct type){TYPE_DECIMAL, 0, SCALE_VARIABLE});
    else if (opaque && all_values(column, is_base64) && count_values(column, is_no_word))
        draft_comment(notes, "",
                      "WARNING: %s looks like a decimal in base64, whose scale the messages do not "
                      "give. It stays so unless you declare it as the database does, such as "
                      "DECIMAL(12,2).",
                      name);
    else if (all_values(column, is_integer))
        warn_of_counts(draft, column);

    if (column->has_placeholder)
        draft_comment(notes, "",
                      "WARNING: %s comes as a placeholder where it is unchanged, as with "
                      "PostgreSQL's TOAST. It keeps its previous value, or is null if none was "
                      "read. REPLICA IDENTITY FULL avoids that.",
                      name);
}

/* The declared columns are then the file's, so each is listed. Those of folders are not. */
static void declare_all(struct draft *draft)
{
    const struct type text = {.kind = TYPE_STRING};
    draft_comment(&draft->table_notes, "",
                  "The files have no header, so this list names their columns, in order. Give them "
                  "their real names, here and in KEYS, before the first run.");
    add_declaration(draft, DMS_OPERATION, text);
    for (size_t i = 0; i < draft->rows->columns.count; i++) {
        const struct sampled_column *column = draft->rows->columns.items[i];
        size_t size = draft->columns.size;
        if (!text_starts_with(column->name, "column"))
            continue;
        choose_type(draft, column);
        if (draft->columns.size == size)
            add_declaration(draft, column->name, text);
    }
}

void draft_choose_types(struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    draft->date_order = find_date_order(rows);
    if (rows->from_csv)
        draft_comment(
            &draft->table_notes, "",
            "Types: CSV is text. A column is declared if all its sampled values spell one "
            "type, and the others stay text.");
    else if (rows->has_schema)
        draft_comment(&draft->table_notes, "", "Types: the messages' schema gives them.");
    else
        draft_comment(&draft->table_notes, "",
                      "Types: the messages have no schema, so an undeclared column keeps each "
                      "value as it came. Declare types before the first run.");
    if (draft->sample->headerless)
        declare_all(draft);
    for (size_t i = 0; !draft->sample->headerless && i < rows->columns.count; i++)
        choose_type(draft, rows->columns.items[i]);
}
