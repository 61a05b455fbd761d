/* A file of any kind, through its wrappings and its splitter: whole, and in pieces with restarts.
 */
#include "tests/unit/split_support.h"

/* Where the header or the layout is in doubt, more of the file can tell otherwise. */
static bool is_laid_out_alike(const struct file_place *a, const struct file_place *b)
{
    return a->kind == b->kind && a->separator == b->separator && a->width == b->width &&
           a->header_start == b->header_start && a->header_size == b->header_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice input = {(const char *)data, size};
    struct split_run whole = {.path = size % 2 ? "f" : "f.csv", .content_max = 64 * KIB};
    struct split_run pieces = whole;
    split_file(&pieces, input, 1 + size / 8);
    /* Left to itself, the splitter tells the escape from as much as has come. */
    whole.options.escape = pieces.options.escape =
        size % 2 ? CSV_ESCAPE_QUOTE : CSV_ESCAPE_BACKSLASH;
    split_file(&whole, input, SIZE_MAX);
    split_file(&pieces, input, 1 + size / 16);
    /* Damage to an archive withholds whatever was unpacked along with it. */
    if (!whole.err.class && !pieces.err.class && is_laid_out_alike(&whole.place, &pieces.place))
        assert(slice_equal(buffer_slice(&whole.notes), buffer_slice(&pieces.notes)));
    buffer_free(&whole.notes);
    buffer_free(&pieces.notes);
    return 0;
}
