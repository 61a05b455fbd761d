#include "connectors/files/file_values.h"

#include <inttypes.h>

#include "base/text.h"
#include "schemas/json/json_scan.h"

#define INDENT_MAX (4 * KIB)
#define NOT_FOUND SIZE_MAX

/* The bits of a place's `scan`. Those above them hold the depth. */
#define SCAN_IN_STRING 1U
#define SCAN_ESCAPED 2U
#define SCAN_LEVEL 4U

/* From inside a string, returns its closing quote, a line break, or `end`. */
static const char *find_string_end(const char *at, const char *end)
{
    while ((at = json_skip_plain(at, end)) < end && *at != '"' && *at != '\n')
        at += *at == '\\' && at + 1 < end && at[1] != '\n' ? 2 : 1;
    return at;
}

/* Whether an object may begin after this byte. */
static bool expects_value(char before, char closer)
{
    return before == ':' || before == '[' || (before == ',' && closer == ']');
}

enum value_shape values_measure(struct slice text, size_t *size)
{
    const char *end = text.data + text.size;
    char closers[NESTING_MAX + 1] = {0};
    size_t depth = 0;
    char before = 0;
    bool line_start = false, spans_lines = false;
    for (const char *at = text.data; at < end; at++) {
        if (json_is_space(*at)) {
            line_start |= *at == '\n';
            spans_lines |= line_start;
            continue;
        }
        if (*at == '"') {
            at = find_string_end(at + 1, end);
            if (at == end || *at == '\n')
                return at == end ? SHAPE_OPEN : SHAPE_BROKEN;
        } else if (*at == '{' || *at == '[') {
            /* The limit also bounds how often a line is measured, as part of those above it. */
            if (depth >= NESTING_MAX
                    ? spans_lines
                    : *at == '{' && line_start && !expects_value(before, closers[depth]))
                return SHAPE_BROKEN;
            if (++depth <= NESTING_MAX)
                closers[depth] = *at == '{' ? '}' : ']';
        } else if (*at == '}' || *at == ']') {
            if (depth <= NESTING_MAX && closers[depth] != *at)
                return SHAPE_BROKEN;
            depth--;
        }
        if (depth == 0) {
            *size = (size_t)(at + 1 - text.data);
            return SHAPE_WHOLE;
        }
        before = *at;
        line_start = false;
    }
    return SHAPE_OPEN;
}

/* A broken value ends at the first line that is indented no further than it, and has its closing
 * brace, the next value's opening one, or the array's end. */
static size_t measure_broken(struct slice text, size_t indent, bool in_array)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at)));) {
        const char *line = ++at;
        while (at < end && (*at == ' ' || *at == '\t'))
            at++;
        if (at == end || (size_t)(at - line) > indent)
            continue;
        if (*at == '}')
            return (size_t)(at + 1 - text.data);
        if (*at == '{' || (*at == ']' && in_array))
            return (size_t)(line - text.data);
    }
    return NOT_FOUND;
}

/* What is no JSON, or no record: up to the next element, or to the end of its line. */
static size_t measure_other(struct slice text, bool in_array)
{
    for (size_t i = 1; i < text.size; i++)
        if (text.data[i] == '\n' || (in_array && (text.data[i] == ',' || text.data[i] == ']')))
            return i;
    return NOT_FOUND;
}

static void advance(struct file_place *place, struct slice *rest, size_t size)
{
    const char *end = rest->data + size;
    for (const char *at = rest->data; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        place->lines++;
    file_place_advance(place, rest, size);
}

static void pass_oversized(struct file_place *place, struct slice *rest)
{
    size_t size = 0;
    do {
        char byte = rest->data[size++];
        if (place->scan & SCAN_ESCAPED)
            place->scan ^= SCAN_ESCAPED;
        else if (byte == '"')
            place->scan ^= SCAN_IN_STRING;
        else if (place->scan & SCAN_IN_STRING)
            place->scan |= byte == '\\' ? SCAN_ESCAPED : 0;
        else if (byte == '{' || byte == '[')
            place->scan += SCAN_LEVEL;
        else if (byte == '}' || byte == ']')
            place->scan -= SCAN_LEVEL;
    } while (place->scan && size < rest->size);
    place->rest = place->scan ? REST_OVERSIZED : REST_NONE;
    advance(place, rest, size);
}

/* Passes white space up to a line's start, or one mark between values. Otherwise it returns false,
 * and sets the indentation of what follows. */
static bool pass_between(struct file_place *place, struct slice *rest, size_t *indent)
{
    size_t size = slice_starts_with(*rest, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.size : 0;
    *indent = (size_t)(json_skip_space(rest->data, rest->data + rest->size) - rest->data);
    const char *last_break = memrchr(rest->data, '\n', *indent);
    if (last_break) {
        size = (size_t)(last_break + 1 - rest->data);
    } else if (*indent > INDENT_MAX) {
        size = *indent;
    } else if (*indent < rest->size) {
        char byte = rest->data[*indent];
        if (byte == ',' || byte == (place->in_array ? ']' : '[')) {
            place->in_array ^= byte != ',';
            size = *indent + 1;
        }
    }
    advance(place, rest, size);
    return size > 0;
}

static enum split_step lose_track(const struct file_place *place, struct error *err)
{
    error_set(err, ERROR_TABLE, "json_malformed",
              "the JSON after byte %" PRId64 ", in line %" PRId64 ", is cut short or malformed",
              place->bytes, place->lines + 1);
    error_detail(err, "Its quotes or brackets do not match, so the next record cannot be found.");
    error_hint(err, "Mend or complete the file. Reading goes on where it stopped.");
    return SPLIT_FAILED;
}

enum split_step values_take(struct file_place *place, struct slice *rest, bool final,
                            struct slice *value, struct error *err)
{
    size_t indent;
    if (place->rest == REST_OVERSIZED) {
        pass_oversized(place, rest);
        return SPLIT_PASSED;
    }
    if (pass_between(place, rest, &indent))
        return SPLIT_PASSED;
    if (indent == rest->size) {
        advance(place, rest, final ? indent : 0);
        return final ? SPLIT_PASSED : SPLIT_WAITING;
    }

    struct slice text = {rest->data + indent, MIN(rest->size - indent, RECORD_BYTES_MAX + 1)};
    bool full = text.size > RECORD_BYTES_MAX;
    char first = text.data[0];
    bool enclosed = first == '{' || (place->in_array && (first == '[' || first == '"'));
    size_t size = enclosed ? NOT_FOUND : measure_other(text, place->in_array);
    enum value_shape shape = enclosed ? values_measure(text, &size) : SHAPE_BROKEN;
    bool oversized = shape == SHAPE_OPEN && full;
    if (enclosed && !oversized && (shape == SHAPE_BROKEN || (shape == SHAPE_OPEN && final)))
        size = measure_broken(text, indent, place->in_array);
    if (size == NOT_FOUND && !oversized) {
        if (!final && !full)
            return SPLIT_WAITING;
        if (full || place->in_array)
            return lose_track(place, err);
    }

    *value = (struct slice){text.data, MIN(size, text.size)};
    place->offset = file_place_line(place) + 1;
    advance(place, rest, indent);
    if (oversized) {
        pass_oversized(place, &(struct slice){text.data, text.size});
        *rest = slice_after(*rest, text.size);
        return SPLIT_TAKEN;
    }
    advance(place, rest, value->size);
    while (json_is_space(value->data[value->size - 1]))
        value->size--;
    return SPLIT_TAKEN;
}
