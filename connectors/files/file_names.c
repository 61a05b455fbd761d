#include "connectors/files/file_names.h"

#include <ctype.h>

#include "base/text.h"
#include "connectors/files/file_dms.h"

#define DECLARE_HINT "declare all of its columns, in its order, in CREATE STREAMING TABLE"

/* DMS leaves the operation out of its full load. */
static bool may_lack_first(const struct file_options *options, const char *path)
{
    return options->declared_count > 1 && dms_is_full_load(path) &&
           text_equal_folded(options->declared->name, SLICE(DMS_OPERATION));
}

bool file_names_find_layout(const struct file_options *options, const char *path, struct slice text,
                            bool final, struct csv_layout *layout)
{
    const char given[] = {options->separator, '\0'};
    size_t count = options->declared_count;
    size_t most = 0;
    text = text_without_mark(text);
    for (const char *tried = given[0] ? given : CSV_SEPARATORS; *tried; tried++) {
        struct csv_dialect dialect = {.separator = *tried};
        struct csv_row row = {0};
        if (!csv_scan_row(text, dialect, final, &row))
            return false;
        size_t width = csv_count_fields(row.text, dialect);
        bool fits = width == count || (width + 1 == count && may_lack_first(options, path));
        if (fits || width > most)
            *layout = (struct csv_layout){*tried, .header = {text.data, 0},
                                          .width = fits || !count ? width : count};
        if (fits)
            break;
        most = MAX(most, width);
    }
    return true;
}

bool file_names_write(struct buffer *out, const struct file_options *options, const char *path,
                      char separator, size_t width, struct error *err)
{
    size_t first = width < options->declared_count && may_lack_first(options, path);
    out->size = 0;
    if (!options->headerless ||
        (!options->numbers_columns && first + width > options->declared_count)) {
        error_set(err, ERROR_TABLE, "csv_header_missing",
                  "it is read without a header, and its %zu columns have no names", width);
        return error_hint(err, "With header = 'false' in the source, " DECLARE_HINT ".");
    }
    for (size_t i = 0; i < width; i++) {
        if (i)
            buffer_append_byte(out, (unsigned char)separator);
        if (options->numbers_columns)
            buffer_format(out, "column%zu", i + 1);
        else
            csv_write_field(out, options->declared[first + i].name, separator);
    }
    return true;
}

static bool is_known(const struct file_options *options, struct slice name)
{
    for (size_t i = 0; i < options->declared_count; i++)
        if (text_equal_folded(options->declared[i].name, name))
            return true;
    for (size_t i = 0; i < options->key_count; i++)
        if (text_equal_folded(slice_of(options->keys[i]), name))
            return true;
    return false;
}

bool file_names_check(const struct file_options *options, const struct csv_layout *layout,
                      struct error *err)
{
    struct csv_dialect dialect = {.separator = layout->separator};
    bool known = options->declared_count + options->key_count == 0;
    bool like_values = layout->width == options->declared_count;
    struct csv_field field;
    for (struct slice rest = layout->header; !known && csv_take_field(&rest, dialect, &field);) {
        known = is_known(options, text_trimmed(field.text));
        like_values |= field.text.size && isdigit((unsigned char)field.text.data[0]);
    }
    if (known || !like_values)
        return true;
    error_set(err, ERROR_TABLE, "csv_header_missing",
              "it seems to have no header: this row names no key and no declared column");
    return error_hint(err, "If it has none, give the source header = 'false', and " DECLARE_HINT
                           ". Otherwise correct the names.");
}
