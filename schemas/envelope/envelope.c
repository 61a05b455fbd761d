#include "schemas/envelope/envelope.h"

#include "base/hash.h"
#include "base/text.h"
#include "schemas/record/limits.h"
#include "schemas/types/instant.h"

#define PART_DIGITS 19

static bool is_word(struct slice text, const char *const *words)
{
    while (*words && !slice_equal(text, slice_of(*words)))
        words++;
    return *words;
}

bool envelope_is_among(const struct json_token *token, const char *const *words)
{
    return token && token->kind == JSON_STRING && is_word(json_inside(token->text), words);
}

bool envelope_is_named_among(const struct json_token *token, const char *const *words)
{
    return is_word(token->name, words);
}

bool envelope_refuse(const char *name, const char *expected, struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed", "the envelope's \"%s\" is not %s", name,
              expected);
    return error_hint(err, "Check what else writes to this source.");
}

bool envelope_refuse_foreign(const char *noun, const char *name, struct error *err)
{
    error_set(err, ERROR_RECORD, "envelope_malformed", "the record is not %s: it has no \"%s\"",
              noun, name);
    return error_hint(err, "Check the source's format, and what else writes to it.");
}

bool envelope_number(const struct json_token *token, const char *name, uint64_t *number,
                     struct error *err)
{
    return text_to_unsigned(envelope_bare(token), number) ||
           envelope_refuse(name, "a whole number", err);
}

bool envelope_wide_position(const struct json_token *token, const char *name,
                            struct position *position, struct error *err)
{
    struct slice digits = envelope_bare(token);
    while (digits.size > 1 && digits.data[0] == '0')
        digits = slice_after(digits, 1);
    struct slice high = {digits.data, digits.size - MIN(digits.size, PART_DIGITS)};
    *position = (struct position){.count = 2};
    if (high.size > PART_DIGITS || (high.size && !text_to_unsigned(high, &position->parts[0])) ||
        !text_to_unsigned(slice_after(digits, high.size), &position->parts[1]))
        return envelope_refuse(name, "a whole number of at most 38 digits", err);
    return true;
}

bool envelope_binlog_number(struct slice file, uint64_t *number)
{
    const char *dot = file.size ? memrchr(file.data, '.', file.size) : NULL;
    return dot && text_to_unsigned(slice_after(file, (size_t)(dot + 1 - file.data)), number);
}

void envelope_server(const struct json_token *id, const struct json_token *gtid,
                     struct event *event)
{
    uint64_t number;
    if (!id || !text_to_unsigned(envelope_bare(id), &number) || number == 0)
        return;
    struct slice text = envelope_text(gtid);
    size_t start = text.size;
    while (start > 0 && text.data[start - 1] != ':' && text.data[start - 1] != '-')
        start--;
    /* A list or a range of GTIDs is not one transaction's. */
    bool single = start && !memchr(text.data, ',', text.size) &&
                  (text.data[start - 1] == ':' || !memchr(text.data, ':', text.size));
    if (single && text_to_unsigned(slice_after(text, start), &event->provenance.transaction))
        number ^= hash_bytes((struct slice){text.data, start});
    event->provenance.server = MAX((uint32_t)number, 1);
}

bool envelope_epoch(const struct json_token *token, const char *name, uint64_t unit_ns,
                    struct event *event, struct error *err)
{
    uint64_t count;
    if (!token)
        return true;
    if (!envelope_number(token, name, &count, err))
        return false;
    if (count >= INT64_MAX / unit_ns)
        return envelope_refuse(name, "a time before the year 2262", err);
    event->time_ns = (int64_t)(count * unit_ns);
    event->has_time = true;
    return true;
}

bool envelope_time(const struct json_token *token, const char *name, struct event *event,
                   struct error *err)
{
    struct instant instant;
    if (!token)
        return true;
    if (token->kind != JSON_STRING || !instant_parse(json_inside(token->text), &instant) ||
        instant.seconds < 0 || instant.seconds >= INT64_MAX / NANOS_PER_SECOND)
        return envelope_refuse(name, "an ISO 8601 time between the years 1970 and 2262", err);
    event->time_ns = instant.seconds * NANOS_PER_SECOND + instant.nanos;
    event->has_time = true;
    return true;
}

struct json_token *envelope_object(struct reading *reading, const struct json_token *like,
                                   size_t capacity)
{
    struct json_token *object = arena_alloc(&reading->arena, (capacity + 1) * sizeof *object);
    *object = like ? *like : envelope_token(NO_SLICE, SLICE("{}"));
    object->span = 1;
    return object;
}

struct json_token *envelope_add(struct json_token *object, const struct json_token *member)
{
    struct json_token *copy = &object[object->span++];
    *copy = *member;
    copy->span = 1;
    return copy;
}

struct json_token envelope_token(struct slice name, struct slice text)
{
    return (struct json_token){
        .name = name, .text = text, .span = 1, .kind = (uint8_t)json_kind_of(text)};
}

const struct json_token *envelope_without(struct reading *reading, const struct json_token *object,
                                          const char *const *names)
{
    struct json_token *row = envelope_object(reading, object, object->span);
    for (const struct json_token *at = object + 1; at < object + object->span; at += at->span)
        if (!envelope_is_named_among(at, names))
            envelope_add(row, at);
    return row;
}

size_t envelope_names(struct reading *reading, const struct json_token *array,
                      const struct slice **names)
{
    if (!array || array->kind != JSON_ARRAY)
        return 0;
    size_t capacity = MIN(array->text.size, COLUMNS_MAX);
    struct slice *found = arena_alloc(&reading->arena, capacity * sizeof *found);
    size_t count = 0;
    struct slice unnamed, text;
    for (struct json_items items = json_items_of(array->text);
         json_items_next(&items, &unnamed, &text);) {
        if (count == capacity || json_kind_of(text) != JSON_STRING)
            return 0;
        found[count++] =
            arena_copy(&reading->arena, json_unescaped(&reading->scratch, json_inside(text)));
    }
    *names = found;
    return count;
}

/* Passes one or more digits. */
static bool skip_digits(struct slice text, size_t *at)
{
    size_t start = *at;
    while (*at < text.size && text.data[*at] >= '0' && text.data[*at] <= '9')
        ++*at;
    return *at > start;
}

static bool skip_one_of(struct slice text, size_t *at, char a, char b)
{
    bool found = *at < text.size && (text.data[*at] == a || text.data[*at] == b);
    *at += found;
    return found;
}

bool envelope_write_number(struct buffer *out, struct slice text)
{
    size_t at = 0;
    bool negative = skip_one_of(text, &at, '-', '-');
    size_t first = at;
    if (!skip_digits(text, &at))
        return false;
    while (first + 1 < at && text.data[first] == '0')
        first++;
    if (skip_one_of(text, &at, '.', '.') && !skip_digits(text, &at))
        return false;
    if (skip_one_of(text, &at, 'e', 'E')) {
        skip_one_of(text, &at, '+', '-');
        if (!skip_digits(text, &at))
            return false;
    }
    if (at < text.size)
        return false;
    if (negative)
        buffer_append_byte(out, '-');
    buffer_append(out, slice_after(text, first));
    return true;
}
