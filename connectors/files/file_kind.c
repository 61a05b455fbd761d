#include "connectors/files/file_kind.h"

#include <strings.h>

#include "connectors/files/file_lines.h"

#define UNDECIDED_BYTES_MAX KIB

struct kind {
    const char *name, *conversion;
};

static const struct kind utf16 = {"UTF-16 text", "iconv -f UTF-16 -t UTF-8 FILE"};
static const struct kind utf16_low_first = {"UTF-16 text", "iconv -f UTF-16LE -t UTF-8 FILE"};
static const struct kind utf16_high_first = {"UTF-16 text", "iconv -f UTF-16BE -t UTF-8 FILE"};
static const struct kind gzip = {"compressed with gzip", "gzip -dc FILE"};
static const struct kind avro = {"an Avro file", "fastavro FILE"};
static const struct kind parquet = {"a Parquet file",
                                    "duckdb -c \"COPY (FROM read_parquet('FILE')) "
                                    "TO '/dev/stdout' (FORMAT json)\""};
static const struct kind csv = {"a CSV file", "mlr --icsv --ojsonl cat FILE"};
static const struct kind tsv = {"a TSV file", "mlr --itsv --ojsonl cat FILE"};
static const struct kind array = {"a JSON array", "jq -c '.[]' FILE"};
static const struct kind pretty = {"pretty-printed JSON", "jq -c . FILE"};

static const struct kind *kind_by_signature(struct slice start)
{
    const struct {
        struct slice signature;
        const struct kind *kind;
    } signatures[] = {
        {SLICE("\xff\xfe"), &utf16},       {SLICE("\xfe\xff"), &utf16},
        {SLICE("{\0"), &utf16_low_first},  {SLICE("[\0"), &utf16_low_first},
        {SLICE("\0{"), &utf16_high_first}, {SLICE("\0["), &utf16_high_first},
        {SLICE("\x1f\x8b"), &gzip},        {SLICE("Obj\x01"), &avro},
        {SLICE("PAR1"), &parquet},
    };
    for (size_t i = 0; i < ARRAY_COUNT(signatures); i++)
        if (slice_starts_with(start, signatures[i].signature))
            return signatures[i].kind;
    return NULL;
}

static const struct kind *kind_by_name(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".csv") == 0)
        return &csv;
    return extension && strcasecmp(extension, ".tsv") == 0 ? &tsv : NULL;
}

/* An array of rows, which "[INFO] started" and "[1,2]" are not. */
static bool is_array(struct slice text)
{
    if (!slice_starts_with(text, SLICE("[")))
        return false;
    struct slice inside = line_content(slice_after(text, 1));
    return slice_starts_with(inside, SLICE("{")) || slice_starts_with(inside, SLICE("]")) ||
           memchr(text.data, '\n', text.size - inside.size);
}

/* An object that goes on with a name on its second line, where JSON Lines would have a brace. */
static bool is_pretty(struct slice text)
{
    const char *end =
        slice_starts_with(text, SLICE("{")) ? memchr(text.data, '\n', text.size) : NULL;
    if (!end)
        return false;
    struct slice second = line_content(slice_after(text, (size_t)(end - text.data)));
    while (end > text.data && (unsigned char)*end <= ' ')
        end--;
    return (*end == '{' || *end == ',') && slice_starts_with(second, SLICE("\""));
}

bool file_kind_check(const char *path, struct slice start, struct error *err)
{
    struct slice text = line_content(start);
    const struct kind *kind = kind_by_signature(start);
    if (!kind && text.size)
        kind = kind_by_name(path);
    if (!kind)
        kind = is_array(text) ? &array : is_pretty(text) ? &pretty : NULL;
    if (!kind)
        return true;
    error_set(err, ERROR_TABLE, "file_kind_unsupported", "cannot read \"%s\": it is %s", path,
              kind->name);
    error_detail(err, "This version reads JSON Lines: one JSON object on each line, in UTF-8.");
    return error_hint(err,
                      "Convert it, for example with `%s`, and let the source have the result, as a "
                      ".jsonl file or on standard input, in place of the original.",
                      kind->conversion);
}

bool file_kind_undecided(struct slice start)
{
    struct slice text = line_content(start);
    return start.size < UNDECIDED_BYTES_MAX && slice_starts_with(text, SLICE("{")) &&
           !line_content(slice_after(text, 1)).size;
}
