#include "connectors/files/file_rows.h"

#include <inttypes.h>

/* Passes a row's line break. Without one, the row has `unended` left. */
static void end_row(struct file_place *place, struct slice *rest, enum record_rest unended)
{
    size_t size = csv_break_size(*rest);
    place->rest = !size ? unended : slice_equal(*rest, SLICE("\r")) ? REST_LINE_FEED : REST_NONE;
    file_place_advance(place, rest, size);
}

static void pass_row(struct file_place *place, struct slice *rest, const struct csv_row *row,
                     bool ended)
{
    place->lines += (int64_t)row->break_count;
    place->scan = ended ? 0 : row->state;
    file_place_advance(place, rest, row->text.size);
    if (ended)
        end_row(place, rest, REST_TERMINATOR);
    else
        place->rest = REST_OVERSIZED;
}

static enum split_step finish_row(struct file_place *place, struct slice *rest)
{
    if (place->rest == REST_OVERSIZED) {
        struct csv_row row = {.state = (enum csv_state)(place->scan % CSV_STATE_COUNT)};
        bool ended = csv_scan_row(*rest, file_place_dialect(place), false, &row);
        pass_row(place, rest, &row, ended);
    } else if (place->rest == REST_LINE_FEED) {
        place->rest = REST_NONE;
        file_place_advance(place, rest, rest->data[0] == '\n');
    } else if (csv_break_size(*rest)) {
        end_row(place, rest, REST_TERMINATOR);
    } else {
        return SPLIT_CONTINUED;
    }
    return SPLIT_PASSED;
}

enum split_step rows_take(struct file_place *place, struct slice *rest, bool final,
                          struct csv_row *row, struct error *err)
{
    if (place->rest != REST_NONE)
        return finish_row(place, rest);
    struct slice text = {rest->data, MIN(rest->size, RECORD_BYTES_MAX + 1)};
    bool full = text.size > RECORD_BYTES_MAX;
    *row = (struct csv_row){0};
    bool ended = csv_scan_row(text, file_place_dialect(place), final && !full, row);
    if (!ended && !full)
        return SPLIT_WAITING;
    /* To pass over it might lose the rest of the file, and to cut it might read a text as rows. */
    if (!ended && row->spans_lines) {
        error_set(err, ERROR_TABLE, "record_too_large",
                  "the row at line %" PRId64 " has a quote that is not closed within the limit of "
                  "%zu MiB",
                  place->lines + 1, RECORD_BYTES_MAX / MIB);
        error_hint(err, "Close the quote, or shorten the field. Reading goes on at that row.");
        return SPLIT_FAILED;
    }
    place->offset = ++place->lines;
    pass_row(place, rest, row, ended);
    return SPLIT_TAKEN;
}
