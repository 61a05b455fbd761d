#include "connectors/files/file_kind.h"

#include <strings.h>

#include "connectors/files/file_content.h"
#include "connectors/files/file_lines.h"
#include "connectors/files/file_names.h"
#include "connectors/files/file_values.h"

#define TAR_SIGNATURE_AT 257
#define FIRST_LINES 8
#define KCAT_SIGN SLICE("\"topic\"")
#define AS_CSV "Save the sheet as \"CSV UTF-8\""

static bool refuse_foreign(struct slice start, struct error *err)
{
    const struct {
        size_t at;
        struct slice signature;
        const char *name, *remedy;
    } kinds[] = {
        {0, SLICE("PK\x03\x04"), "a zip archive or an Excel workbook",
         AS_CSV ", or unpack the archive with `unzip -p FILE`"},
        {0, SLICE("\xd0\xcf\x11\xe0"), "an Excel 97 workbook", AS_CSV},
        {0, SLICE("PAR1\x15"), "Parquet within an archive or a pipe",
         "Unpack or save it as a plain file"},
        {0, SLICE("ARROW1\0"), "an Arrow file", "Export it as CSV or JSON"},
        {0, SLICE("SQLite format 3\0"), "an SQLite database", "Export a table as CSV or JSON"},
        {0, SLICE("%PDF-"), "a PDF document", "Export the data as CSV or JSON"},
        {0, SLICE("<?xml"), "XML", "Export the data as CSV or JSON"},
        {0, SLICE("\x1f\x8b"), "compressed twice", "Unpack it with `gzip -dc FILE`"},
        {0, SLICE("\x28\xb5\x2f\xfd"), "compressed twice", "Unpack it with `zstd -dc FILE`"},
        {4, SLICE("1AY&SY"), "compressed with bzip2", "Unpack it with `bzip2 -dc FILE`"},
        {0, SLICE("\xfd\x37zXZ"), "compressed with xz", "Unpack it with `xz -dc FILE`"},
        {0, SLICE("\x04\x22\x4d\x18"), "compressed with LZ4", "Unpack it with `lz4 -dc FILE`"},
        {0, SLICE("7z\xbc\xaf"), "a 7z archive", "Unpack it with `7z x -so FILE`"},
        {TAR_SIGNATURE_AT - 1, SLICE("\0ustar"), "a tar archive", "Unpack it with `tar -xOf FILE`"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        if (start.size < kinds[i].at ||
            !slice_starts_with(slice_after(start, kinds[i].at), kinds[i].signature))
            continue;
        error_set(err, ERROR_TABLE, "file_kind_unsupported", "it is %s", kinds[i].name);
        error_detail(err, "A source reads Parquet files, and JSON, CSV and Avro, which may be "
                          "within gzip or Zstandard.");
        return error_hint(err, "%s, and let the source have the result in place of the original.",
                          kinds[i].remedy);
    }
    return true;
}

static bool refuse_mismatch(const char *what, struct error *err)
{
    error_set(err, ERROR_TABLE, "file_kind_mismatch",
              "it is %s, and the source's encoding says otherwise", what);
    return error_hint(err, "Correct the source's encoding, or move the file away.");
}

bool file_kind_check(enum file_kind kind, struct file_options options, struct error *err)
{
    bool avro = kind == FILE_AVRO;
    return options.encoding == ENCODING_AUTO ||
           options.encoding == (avro ? ENCODING_AVRO : ENCODING_PARQUET) ||
           refuse_mismatch(avro ? "an Avro file" : "a Parquet file", err);
}

static bool take_extension(struct slice *name, const char *extension)
{
    size_t size = strlen(extension);
    if (name->size < size || strncasecmp(name->data + name->size - size, extension, size) != 0)
        return false;
    name->size -= size;
    return true;
}

static enum encoding encoding_by_name(const char *path)
{
    static const struct {
        const char *extension;
        enum encoding encoding;
    } names[] = {
        {".csv", ENCODING_CSV},     {".tsv", ENCODING_CSV},   {".tab", ENCODING_CSV},
        {".psv", ENCODING_CSV},     {".json", ENCODING_JSON}, {".jsonl", ENCODING_JSON},
        {".ndjson", ENCODING_JSON},
    };
    struct slice name = slice_of(path);
    if (!take_extension(&name, ".gz"))
        take_extension(&name, ".zst");
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (take_extension(&name, names[i].extension))
            return names[i].encoding;
    return ENCODING_AUTO;
}

static struct slice next_line(struct slice text)
{
    const char *end = text.size ? memchr(text.data, '\n', text.size) : NULL;
    return end ? line_content(slice_after(text, (size_t)(end - text.data))) : NO_SLICE;
}

static bool starts_object(struct slice text)
{
    return slice_starts_with(text, SLICE("{")) &&
           slice_starts_with(line_content(slice_after(text, 1)), SLICE("\""));
}

/* An array of rows, which "[INFO] started" and "[1,2]" are not. */
static bool starts_array(struct slice text)
{
    if (!slice_starts_with(text, SLICE("[")))
        return false;
    struct slice inside = line_content(slice_after(text, 1));
    return slice_starts_with(inside, SLICE("{")) || slice_starts_with(inside, SLICE("]")) ||
           memchr(text.data, '\n', text.size - inside.size);
}

/* JSON, even if its first lines are damaged. */
static bool shows_json(struct slice text, size_t line_count)
{
    for (; line_count > 0; line_count--, text = next_line(text))
        if (starts_object(text) || starts_array(text))
            return true;
    return false;
}

/* Lines, unless the first value clearly is not a line: their bad records do the least harm. */
static enum file_kind json_kind(struct slice text, bool final)
{
    if (starts_array(text))
        return FILE_JSON_VALUES;
    enum file_kind in_doubt = final ? FILE_JSON_LINES : FILE_UNDECIDED;
    const char *line_end = memchr(text.data, '\n', text.size);
    if (text.data[0] != '{')
        return line_end ? FILE_JSON_LINES : in_doubt;
    size_t size = 0;
    enum value_shape shape = values_measure(text, &size);
    if (shape == SHAPE_WHOLE) {
        struct slice after = line_content(slice_after(text, size));
        if (line_end && line_end < text.data + size)
            return FILE_JSON_VALUES;
        if (slice_starts_with(after, SLICE("{")) && (!line_end || line_end > after.data))
            return FILE_JSON_VALUES;
        return line_end ? FILE_JSON_LINES : in_doubt;
    }
    /* An object that goes on with a name on its second line, where JSON Lines has a brace. */
    struct slice second = next_line(text);
    if (slice_starts_with(second, SLICE("\""))) {
        while ((unsigned char)*line_end <= ' ')
            line_end--;
        if (*line_end == '{' || *line_end == ',')
            return FILE_JSON_VALUES;
    }
    return shape == SHAPE_BROKEN && line_end ? FILE_JSON_LINES : in_doubt;
}

static const char *separator_name(char separator)
{
    return separator == ','   ? "comma"
           : separator == ';' ? "semicolon"
           : separator == '|' ? "pipe"
                              : "tab";
}

static bool refuse_rivals(const struct csv_layout *layout, struct error *err)
{
    error_set(err, ERROR_TABLE, "csv_separator_unclear", "its separator could be a %s or a %s",
              separator_name(layout->separator), separator_name(layout->rival));
    return error_hint(err, "Say which in the source's options, as in separator = ';'.");
}

bool file_kind_find(const char *path, struct slice start, enum csv_extent extent,
                    struct file_options options, enum file_kind *kind, struct csv_layout *layout,
                    struct error *err)
{
    *kind = FILE_UNDECIDED;
    struct slice text = line_content(start);
    bool final = extent == CSV_ALL;
    if (!text.size || !refuse_foreign(start, err))
        return !text.size;

    enum encoding encoding = options.encoding;
    if (encoding == ENCODING_PARQUET)
        return (!final && start.size <= SIGNATURE_BYTES) ||
               refuse_mismatch("not a Parquet file", err);
    if (encoding == ENCODING_AVRO) {
        /* kcat's lines can carry Avro messages. */
        if (memmem(text.data, text.size, KCAT_SIGN.data, KCAT_SIGN.size))
            encoding = ENCODING_JSON;
        else
            return (extent == CSV_PART && !next_line(text).size) ||
                   refuse_mismatch("neither an Avro file nor kcat's output", err);
    }
    if (encoding == ENCODING_AUTO) {
        encoding = options.separator || options.headerless ? ENCODING_CSV : encoding_by_name(path);
        if (shows_json(text, encoding == ENCODING_CSV ? 1 : FIRST_LINES))
            encoding = ENCODING_JSON;
    }
    if (encoding != ENCODING_JSON && options.headerless) {
        if (file_names_find_layout(&options, path, start, final, layout))
            *kind = FILE_CSV;
        return true;
    }
    if (encoding != ENCODING_JSON) {
        if (!csv_find_layout(start, options.separator, extent, layout))
            return true;
        if (encoding == ENCODING_CSV || !layout->single_column) {
            *kind = FILE_CSV;
            return !layout->rival || refuse_rivals(layout, err);
        }
    }
    *kind = json_kind(text, final);
    return true;
}
