#include "schemas/csv/csv.h"

#include "schemas/json/json_scan.h"

static bool is_padding(char byte, char separator)
{
    return (byte == ' ' || byte == '\t') && byte != separator;
}

static bool is_break(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* From the start of a field, fields without a quote can be passed in blocks. Gives the place of a
 * separator after such fields, or 0. */
static size_t pass_bare_fields(struct slice text, char separator)
{
    size_t size = 0;
    for (size_t count = JSON_BLOCK_BYTES;
         count == JSON_BLOCK_BYTES && text.size - size >= JSON_BLOCK_BYTES; size += count) {
        json_block block = json_block_at(text.data + size);
        count = json_count_passed((block != '"') & (block != '\n') & (block != '\r'));
    }
    const char *last = size ? memrchr(text.data, separator, size) : NULL;
    return last ? (size_t)(last - text.data) : 0;
}

size_t csv_break_size(struct slice text)
{
    return slice_starts_with(text, SLICE("\r\n")) ? 2 : text.size && is_break(text.data[0]);
}

bool csv_scan_row(struct slice text, struct csv_dialect dialect, bool final, struct csv_row *row)
{
    char separator = dialect.separator;
    enum csv_state state = row->state;
    *row = (struct csv_row){0};
    struct csv_row cut = {0}; /* The row, if the last quote that opened is never closed. */
    size_t at = state == CSV_FIELD_START ? pass_bare_fields(text, separator) : 0;
    for (; at < text.size; at++) {
        char byte = text.data[at];
        if (state == CSV_QUOTED || state == CSV_ESCAPED) {
            if (state == CSV_ESCAPED)
                state = CSV_QUOTED;
            else if (byte == '"')
                state = CSV_QUOTE;
            else if (byte == '\\' && dialect.backslash)
                state = CSV_ESCAPED;
            if (!is_break(byte))
                continue;
            if (!cut.flaw)
                cut =
                    (struct csv_row){{text.data, at}, row->break_count, .flaw = CSV_UNCLOSED_QUOTE};
            row->break_count += byte == '\r' || at == 0 || text.data[at - 1] != '\r';
        } else if (is_break(byte)) {
            break;
        } else if (byte == separator) {
            state = CSV_FIELD_START;
            cut.flaw = CSV_SOUND;
        } else if (state == CSV_BARE) {
            continue;
        } else if (byte == '"' && state != CSV_CLOSED) {
            state = CSV_QUOTED;
        } else if (is_padding(byte, separator)) {
            state = state == CSV_FIELD_START ? state : CSV_CLOSED;
        } else if (cut.flaw) {
            *row = cut;
            return true;
        } else {
            row->flaw = state == CSV_FIELD_START ? row->flaw : CSV_TEXT_AFTER_QUOTE;
            state = CSV_BARE;
        }
    }
    row->text = (struct slice){text.data, at};
    row->state = state;
    row->spans_lines = cut.flaw != CSV_SOUND;
    if (final && (state == CSV_QUOTED || state == CSV_ESCAPED)) {
        row->flaw = CSV_UNCLOSED_QUOTE;
        *row = cut.flaw ? cut : *row;
    }
    return at < text.size || final;
}

/* The closing quote, or `end`. */
static const char *find_closing_quote(const char *at, const char *end, bool backslash)
{
    if (backslash) {
        for (; at < end; at++)
            if (at + 1 < end && (*at == '\\' || (*at == '"' && at[1] == '"')))
                at++;
            else if (*at == '"')
                return at;
        return end;
    }
    for (; (at = memchr(at, '"', (size_t)(end - at))); at += 2)
        if (at + 1 == end || at[1] != '"')
            return at;
    return end;
}

bool csv_take_field(struct slice *rest, struct csv_dialect dialect, struct csv_field *field)
{
    char separator = dialect.separator;
    if (!rest->data)
        return false;
    const char *at = rest->data;
    const char *end = at + rest->size;
    while (at < end && is_padding(*at, separator))
        at++;
    field->quoted = at < end && *at == '"';
    field->backslash = dialect.backslash;
    const char *start = at + field->quoted;
    const char *stop = field->quoted ? find_closing_quote(start, end, dialect.backslash) : start;
    for (at = stop; at < end && *at != separator;)
        at++;
    if (!field->quoted)
        for (stop = at; stop > start && is_padding(stop[-1], separator);)
            stop--;
    field->text = (struct slice){start, (size_t)(stop - start)};
    *rest = at < end ? (struct slice){at + 1, (size_t)(end - at - 1)} : NO_SLICE;
    return true;
}

size_t csv_count_fields(struct slice row, struct csv_dialect dialect)
{
    size_t count = 0;
    for (struct csv_field field; csv_take_field(&row, dialect, &field);)
        count++;
    return count;
}

/* Some spreadsheets trim a cell before they look for a formula. */
static bool needs_guard(struct slice text)
{
    while (text.size && text.data[0] == '\'')
        text = slice_after(text, 1);
    while (text.size && text.data[0] == ' ')
        text = slice_after(text, 1);
    return text.size && text.data[0] && strchr("=+-@\t\r\n", text.data[0]);
}

struct slice csv_field_text(struct csv_field field, struct buffer *scratch)
{
    struct slice text = field.text;
    if (text.size && text.data[0] == '\'' && needs_guard(text))
        text = slice_after(text, 1);
    if (!field.quoted || (!field.backslash && !memchr(text.data, '"', text.size)))
        return text;
    scratch->size = 0;
    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        if (at + 1 < end &&
            (*at == '"' || (field.backslash && *at == '\\' && (at[1] == '"' || at[1] == '\\'))))
            at++;
        buffer_append_byte(scratch, (unsigned char)*at);
    }
    return buffer_slice(scratch);
}

/* Empty text is quoted, which tells it from null. So is text with a semicolon or a tab, where other
 * locales would start a new cell. */
static bool needs_quotes(struct slice text)
{
    if (!text.size || text.data[0] == ' ' || text.data[text.size - 1] == ' ')
        return true;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || strchr("\",;", text.data[i]))
            return true;
    return false;
}

void csv_write_text(struct buffer *out, struct slice text)
{
    csv_write_field(out, text, ',');
}

void csv_write_field(struct buffer *out, struct slice text, char separator)
{
    bool quoted = needs_quotes(text) || memchr(text.data, separator, text.size);
    if (quoted)
        buffer_append_byte(out, '"');
    if (needs_guard(text))
        buffer_append_byte(out, '\'');
    for (const char *quote; text.size && (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote - text.data) + 1;
        buffer_append(out, (struct slice){text.data, size});
        buffer_append_byte(out, '"');
        text = slice_after(text, size);
    }
    buffer_append(out, text);
    if (quoted)
        buffer_append_byte(out, '"');
}
