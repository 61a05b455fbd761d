#include "schemas/csv/csv_layout.h"

#include <strings.h>

#include "base/text.h"

#define SAMPLE_ROWS 32

/* A row that is not blank, under one separator. */
struct shape {
    struct slice text;
    size_t line_count;
    size_t count;  /* Of its fields. */
    size_t filled; /* Those that are not empty. */
    size_t reach;  /* The number of the last of those. */
    bool wordy;    /* No field starts as a number does. */
    bool labelled; /* As in "Exported:,2026-03-01". */
};

struct csv_sample {
    char separator;
    struct shape rows[SAMPLE_ROWS];
    size_t count;
    size_t header; /* `count` if there is none. */
};

static struct shape shape_of(const struct csv_row *row, struct csv_dialect dialect)
{
    struct shape shape = {.text = row->text, .wordy = true};
    struct csv_field field;
    for (struct slice rest = row->text; csv_take_field(&rest, dialect, &field);) {
        shape.count++;
        if (!field.text.size)
            continue;
        shape.labelled |= shape.count == 1 && field.text.data[field.text.size - 1] == ':';
        shape.wordy &= field.text.data[0] < '0' || field.text.data[0] > '9';
        shape.filled++;
        shape.reach = shape.count;
    }
    if (row->flaw)
        shape.count = shape.filled = shape.reach = 1;
    return shape;
}

static bool has_escaped_quote(struct slice text)
{
    return text.size && memmem(text.data, text.size, "\\\"", 2);
}

static void take_sample(struct csv_sample *sample, struct slice text, bool final)
{
    size_t line_count = 0;
    while (text.size && sample->count < SAMPLE_ROWS) {
        struct csv_row row = {0};
        struct csv_dialect dialect = {.separator = sample->separator};
        bool ended = csv_scan_row(text, dialect, final, &row);
        if (row.flaw && has_escaped_quote(row.text)) {
            dialect.backslash = true;
            row = (struct csv_row){0};
            ended = csv_scan_row(text, dialect, final, &row);
        }
        if (!ended)
            return;
        struct shape shape = shape_of(&row, dialect);
        shape.line_count = line_count + row.break_count;
        line_count = shape.line_count + 1;
        if (shape.filled)
            sample->rows[sample->count++] = shape;
        text = slice_after(text, row.text.size);
        text = slice_after(text, csv_break_size(text));
    }
}

static size_t next_with_two_fields(const struct csv_sample *sample, size_t from)
{
    while (from < sample->count && (sample->rows[from].filled < 2 || sample->rows[from].labelled))
        from++;
    return from;
}

static bool is_wider_header(const struct shape *row, const struct shape *above)
{
    return row->reach > above->reach && row->wordy && row->filled == row->reach;
}

/* A row of two fields is still a title if it is a comment, or if wider names follow it and the
 * table is as wide as they are. */
static bool is_title(const struct csv_sample *sample, size_t index)
{
    const struct shape *row = &sample->rows[index];
    size_t next = next_with_two_fields(sample, index + 1);
    if (next == sample->count)
        return false;
    const struct shape *below = &sample->rows[next];
    if (row->text.data[0] == '#' && (below->text.data[0] == '#' || below->count != row->count))
        return true;
    return is_wider_header(below, row) && next + 1 < sample->count &&
           below[1].count == below->count;
}

static void find_header(struct csv_sample *sample)
{
    sample->header = next_with_two_fields(sample, 0);
    while (sample->header < sample->count && is_title(sample, sample->header))
        sample->header = next_with_two_fields(sample, sample->header + 1);
}

enum separator_fit {
    FIT_NONE,
    FIT_HEADER, /* The row below the header does not have the separator. */
    FIT_RAGGED,
    FIT_EXACT,
};

static enum separator_fit fit_of(const struct csv_sample *sample)
{
    if (sample->header == sample->count)
        return FIT_NONE;
    const struct shape *header = &sample->rows[sample->header];
    if (sample->header + 1 == sample->count || header[1].count == header->count)
        return FIT_EXACT;
    return header[1].count > 1 ? FIT_RAGGED : FIT_HEADER;
}

/* Above 0 if `a` is the better reading. Values often hold other separators, and names seldom. */
static int compare_samples(const struct csv_sample *a, const struct csv_sample *b)
{
    int fit_a = (int)fit_of(a);
    int fit_b = (int)fit_of(b);
    if (fit_a == FIT_NONE || fit_b == FIT_NONE)
        return fit_a - fit_b;
    const struct shape *header_a = &a->rows[a->header];
    const struct shape *header_b = &b->rows[b->header];
    if (header_a->text.data != header_b->text.data && MIN(fit_a, fit_b) >= FIT_RAGGED)
        return header_a->text.data < header_b->text.data ? 1 : -1;
    if (header_a->wordy != header_b->wordy)
        return header_a->wordy - header_b->wordy;
    if (fit_a != fit_b)
        return fit_a - fit_b;
    return (header_a->filled > header_b->filled) - (header_a->filled < header_b->filled);
}

/* The header's, unless all rows differ from it in the same way, and only by empty fields. */
static size_t width_of(const struct csv_sample *sample)
{
    const struct shape *header = &sample->rows[sample->header];
    const struct shape *end = sample->rows + sample->count;
    for (const struct shape *row = header + 1; row < end; row++)
        if (row->count != header[1].count || row->count < header->reach ||
            row->reach > header->reach)
            return header->count;
    return header + 1 < end ? header[1].count : header->count;
}

static struct slice first_field(const struct csv_sample *sample, size_t row)
{
    struct slice rest = sample->rows[row].text;
    struct csv_field field;
    csv_take_field(&rest, (struct csv_dialect){.separator = sample->separator}, &field);
    return field.text;
}

/* Only the first row counts, so that it makes no difference how much of the file has come. */
static enum csv_index index_of(const struct csv_sample *sample)
{
    if (first_field(sample, sample->header).size)
        return CSV_INDEX_NONE;
    struct slice value =
        sample->header + 1 < sample->count ? first_field(sample, sample->header + 1) : NO_SLICE;
    text_take_digits(&value);
    return value.size ? CSV_INDEX_LABELS : CSV_INDEX_NUMBERS;
}

/* Takes Excel's first line, such as "sep=;", and returns its separator, or 0. */
static char take_declared(struct slice *text)
{
    size_t size = SLICE("sep=;").size;
    if (text->size <= size || strncasecmp(text->data, "sep=", size - 1) != 0)
        return 0;
    char separator = text->data[size - 1];
    size_t break_size = csv_break_size(slice_after(*text, size));
    if (!break_size || separator & 0x80 || strchr("\"\r\n", separator))
        return 0;
    *text = slice_after(*text, size + break_size);
    return separator;
}

/* A row below the header must show that it is one. Before the file's present end, a whole sample
 * is worth waiting for only while the reading is in doubt. */
static bool is_settled(const struct csv_sample *best, enum csv_extent extent)
{
    if (extent == CSV_ALL || best->count == SAMPLE_ROWS)
        return true;
    if (fit_of(best) == FIT_NONE)
        return extent == CSV_ALL_SO_FAR && best->count > 1;
    if (best->header + 1 == best->count)
        return false;
    const struct shape *last = &best->rows[best->count - 1];
    bool may_be_title = last == &best->rows[next_with_two_fields(best, best->header + 1)] &&
                        is_wider_header(last, &best->rows[best->header]);
    return extent != CSV_PART || (fit_of(best) >= FIT_RAGGED && !may_be_title);
}

bool csv_find_layout(struct slice text, char separator, enum csv_extent extent,
                     struct csv_layout *layout)
{
    text = text_without_mark(text);
    char declared = take_declared(&text);
    const char given[] = {(char)(separator ? separator : declared), '\0'};
    struct csv_sample best = {0};
    *layout = (struct csv_layout){0};
    for (const char *tried = given[0] ? given : CSV_SEPARATORS; *tried; tried++) {
        struct csv_sample sample = {.separator = *tried};
        take_sample(&sample, text, extent == CSV_ALL);
        find_header(&sample);
        int order = best.separator ? compare_samples(&sample, &best) : 1;
        if (order > 0) {
            best = sample;
            layout->rival = 0;
        } else if (order == 0 && fit_of(&sample) != FIT_NONE) {
            layout->rival = *tried;
        }
    }
    if (!is_settled(&best, extent))
        return false;
    layout->separator = best.separator;
    layout->single_column = fit_of(&best) == FIT_NONE;
    /* A last row with values is no header: all above it would be lost, and no row left to tell. */
    if (layout->single_column || (best.header + 1 == best.count && !best.rows[best.header].wordy))
        best.header = 0;
    if (best.count) {
        layout->header = best.rows[best.header].text;
        layout->title_count = best.header;
        layout->line_count = best.rows[best.header].line_count + (declared != 0);
        layout->width = width_of(&best);
        layout->index = index_of(&best);
    }
    return true;
}

enum csv_escape csv_find_escape(struct slice text, char separator, size_t width, bool final,
                                size_t row_max)
{
    const struct csv_dialect plain = {separator, false}, spark = {separator, true};
    for (; text.size && row_max > 0; row_max--) {
        struct csv_row row = {0}, other = {0};
        bool ended = csv_scan_row(text, plain, final, &row);
        if (has_escaped_quote(row.text)) {
            bool other_ended = csv_scan_row(text, spark, final, &other);
            bool fits = ended && !row.flaw && csv_count_fields(row.text, plain) == width;
            bool other_fits =
                other_ended && !other.flaw && csv_count_fields(other.text, spark) == width;
            /* A quote that is still open may yet be closed, but seldom after a line break. */
            if (fits != other_fits && (ended || row.spans_lines))
                return fits ? CSV_ESCAPE_QUOTE : CSV_ESCAPE_BACKSLASH;
        }
        if (!ended)
            break;
        text = slice_after(text, row.text.size);
        text = slice_after(text, csv_break_size(text));
    }
    return CSV_ESCAPE_AUTO;
}
