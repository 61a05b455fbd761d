#include "processor/export/typing.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "schemas/parquet/writer.h"
#include "schemas/record/limits.h"

#define FEED_COLUMNS_MAX ((size_t)COLUMNS_MAX + 8)
#define EXACT_DIGITS_MAX 40

static const struct type string_type = {TYPE_STRING, 0, 0};

/* After the table's own type. Only a stamp is ever taken for an instant. */
static const struct type guesses[] = {
    {TYPE_BOOLEAN, 0, 0}, {TYPE_INTEGER, 64, 0}, {TYPE_FLOAT, 64, 0}, {TYPE_INSTANT, 6, 0}};

/* Delta has no time of day, no nanoseconds and no JSON. */
static struct type exported_type(struct type type)
{
    struct type stored = parquet_stored_type(type);
    bool is_moment = stored.kind == TYPE_TIMESTAMP || stored.kind == TYPE_INSTANT;
    if (stored.kind == TYPE_TIME || (is_moment && stored.precision > 6) ||
        (stored.kind == TYPE_UNKNOWN && type.kind != TYPE_UNKNOWN))
        return string_type;
    return stored;
}

/* Those from the first to the last that is not 0. The count may pass the room. */
static size_t significant_digits(struct slice number, char digits[EXACT_DIGITS_MAX])
{
    size_t count = 0;
    size_t seen = 0;
    for (size_t i = 0; i < number.size && tolower(number.data[i]) != 'e'; i++) {
        char digit = number.data[i];
        if (!isdigit(digit) || (digit == '0' && seen == 0))
            continue;
        if (seen < EXACT_DIGITS_MAX)
            digits[seen] = digit;
        seen++;
        count = digit == '0' ? count : seen;
    }
    return count;
}

/* Whether the nearest float gives back the number's digits. */
static bool is_kept_by_float(struct typing *typing, int bits, struct slice number)
{
    char digits[EXACT_DIGITS_MAX], kept[EXACT_DIGITS_MAX], text[2 * EXACT_DIGITS_MAX];
    size_t count = significant_digits(number, digits);
    if (count <= (bits == 32 ? FLT_DIG : DBL_DIG) || count > EXACT_DIGITS_MAX)
        return count <= EXACT_DIGITS_MAX;
    buffer_set(&typing->scratch, number);
    const char *written = buffer_text(&typing->scratch);
    snprintf(text, sizeof text, "%.*e", (int)count - 1,
             bits == 32 ? (double)strtof(written, NULL) : strtod(written, NULL));
    return significant_digits(slice_of(text), kept) == count && memcmp(digits, kept, count) == 0;
}

static bool fits(struct typing *typing, struct type type, struct slice cell)
{
    if (type.kind == TYPE_STRING)
        return true;
    return parquet_fits(type, PARQUET_FIT_VALUE, cell) &&
           (type.kind != TYPE_FLOAT || json_kind_of(cell) != JSON_NUMBER ||
            is_kept_by_float(typing, type.precision, cell));
}

static bool is_stamp(struct slice name)
{
    return slice_equal(name, SLICE("__stamp")) || slice_equal(name, SLICE("__START_AT")) ||
           slice_equal(name, SLICE("__END_AT"));
}

static bool suits_guess(struct typing *typing, struct type guess, struct slice name,
                        struct slice cell)
{
    if (guess.kind == TYPE_INSTANT)
        return is_stamp(name) && parquet_fits(guess, PARQUET_FIT_TEXT, cell);
    return json_kind_of(cell) == (guess.kind == TYPE_BOOLEAN ? JSON_BOOLEAN : JSON_NUMBER) &&
           (guess.kind != TYPE_INTEGER || !memchr(cell.data, '.', cell.size)) &&
           fits(typing, guess, cell);
}

static struct profiled_column *find_profiled(struct typing *typing, struct slice name)
{
    size_t at = columns_find(&typing->seen, name);
    if (at == NO_COLUMN) {
        at = columns_add(&typing->seen, name, false);
        size_t stored = columns_find(&typing->stored, name);
        struct profiled_column column = {.name = typing->seen.items[at].name};
        if (stored != NO_COLUMN)
            column.stored = exported_type(typing->stored.items[stored].type);
        column.misfits = column.stored.kind == TYPE_UNKNOWN;
        LIST_PUSH(typing->profiled, column);
    }
    return &typing->profiled.items[at];
}

static void profile_new(struct typing *typing, struct slice name, struct slice cell)
{
    struct profiled_column *column = find_profiled(typing, name);
    if (!cell.size)
        return;
    column->has_value = true;
    if (!(column->misfits & 1) && !fits(typing, column->stored, cell))
        column->misfits |= 1;
    for (size_t i = 0; i < ARRAY_COUNT(guesses); i++)
        if (!(column->misfits & 2U << i) && !suits_guess(typing, guesses[i], column->name, cell))
            column->misfits |= 2U << i;
}

static bool parse(struct typing *typing, struct slice record, bool *deletes, struct error *err)
{
    if (!json_parse(&typing->document, record, 1, err))
        return false;
    const struct json_token *change = json_member(typing->document.tokens, SLICE("__change"));
    *deletes = change && slice_equal(change->text, SLICE("\"D\""));
    if (change && typing->seen.count + typing->columns.count <= 2 * FEED_COLUMNS_MAX)
        return true;
    error_set(err, ERROR_RECORD, "feed_foreign", "the record is not of this table's iud feed");
    return error_hint(err, "Only Tideline may write to a feed's topic or folder.");
}

/* Most records have the columns in their order, so it tries `likely` first. */
static size_t find_column(const struct columns *columns, struct slice name, size_t likely)
{
    return likely < columns->count && slice_equal(columns->items[likely].name, name)
               ? likely
               : columns_find(columns, name);
}

static bool refuse_value(const struct column *column, struct error *err)
{
    error_set(err, ERROR_RECORD, "export_type_changed",
              "column \"%.*s\" was exported as %s, which cannot hold this value",
              SLICE_ARGS(column->name), type_noun(column->type.kind));
    return error_hint(err, "Export to a new folder, where the column gets a type that holds all "
                           "its values. A declared type keeps this from happening.");
}

/* A delete's __stamp may be its time where the others are numbers. It decides no type. */
static bool is_loose(struct slice name, bool deletes)
{
    return deletes && slice_equal(name, SLICE("__stamp"));
}

bool typing_profile(struct typing *typing, struct slice record, struct error *err)
{
    bool deletes;
    if (!parse(typing, record, &deletes, err))
        return false;
    size_t at = NO_COLUMN;
    for (size_t i = 1; i < typing->document.count; i++) {
        const struct json_token *member = &typing->document.tokens[i];
        struct slice name = json_unescaped(&typing->scratch, member->name);
        struct slice cell =
            member->kind == JSON_NULL || is_loose(name, deletes) ? NO_SLICE : member->text;
        at = find_column(&typing->columns, name, at + 1);
        if (at == NO_COLUMN)
            profile_new(typing, name, cell);
        else if (cell.size && !fits(typing, typing->columns.items[at].type, cell))
            return refuse_value(&typing->columns.items[at], err);
    }
    return true;
}

bool typing_has_new(const struct typing *typing)
{
    for (size_t i = 0; i < typing->profiled.count; i++)
        if (typing->profiled.items[i].has_value)
            return true;
    return false;
}

void typing_forget_profile(struct typing *typing)
{
    columns_free(&typing->seen);
    typing->seen = (struct columns){0};
    typing->profiled.count = 0;
}

/* So that they compare, and __END_AT has a type while all versions are open. */
static void join_stamps(struct typing *typing)
{
    unsigned misfits = 0;
    bool has_value = false;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < typing->profiled.count; i++) {
            struct profiled_column *column = &typing->profiled.items[i];
            if (is_stamp(column->name)) {
                column->misfits = misfits |= column->misfits;
                column->has_value = has_value |= column->has_value;
            }
        }
    }
}

static struct type choose_type(const struct profiled_column *column)
{
    if (!(column->misfits & 1) || !column->has_value)
        return column->stored;
    for (size_t i = 0; i < ARRAY_COUNT(guesses); i++)
        if (!(column->misfits & 2U << i))
            return guesses[i];
    return string_type;
}

void typing_settle(struct typing *typing)
{
    join_stamps(typing);
    for (size_t i = 0; i < typing->profiled.count; i++) {
        struct type type = choose_type(&typing->profiled.items[i]);
        if (type.kind == TYPE_UNKNOWN)
            continue;
        size_t at = columns_add(&typing->columns, typing->profiled.items[i].name, false);
        typing->columns.items[at].type = type;
    }
    typing_forget_profile(typing);
}

const struct slice *typing_cells(struct typing *typing, struct slice record, struct error *err)
{
    bool deletes;
    if (!parse(typing, record, &deletes, err))
        return NULL;
    for (typing->cells.count = 0; typing->cells.count < typing->columns.count;)
        LIST_PUSH(typing->cells, NO_SLICE);
    size_t at = NO_COLUMN;
    for (size_t i = 1; i < typing->document.count; i++) {
        const struct json_token *member = &typing->document.tokens[i];
        struct slice name = json_unescaped(&typing->scratch, member->name);
        at = find_column(&typing->columns, name, at + 1);
        if (at != NO_COLUMN && (!is_loose(name, deletes) ||
                                fits(typing, typing->columns.items[at].type, member->text)))
            typing->cells.items[at] = member->text;
    }
    return typing->cells.items;
}

void typing_free(struct typing *typing)
{
    columns_free(&typing->columns);
    columns_free(&typing->stored);
    columns_free(&typing->seen);
    free(typing->profiled.items);
    free(typing->cells.items);
    json_document_free(&typing->document);
    buffer_free(&typing->scratch);
}
