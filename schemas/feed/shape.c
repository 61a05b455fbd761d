/* outline.c describes what is written here, member by member and in the same order. */
#include "schemas/feed/shape.h"

#include "schemas/json/json_number.h"
#include "schemas/json/json_read.h"
#include "schemas/row/row.h"

static void write_row(struct buffer *out, const struct columns *columns, struct slice row,
                      struct stamp start, struct stamp end)
{
    row_write_open(out, columns, row);
    if (start.sort.size) {
        buffer_append(out, SLICE(",\"__START_AT\":"));
        stamp_write(out, start);
        buffer_append(out, SLICE(",\"__END_AT\":"));
        stamp_write(out, end);
    }
    buffer_append_byte(out, '}');
}

static void write_integer(struct buffer *out, struct slice label, int64_t number)
{
    buffer_append(out, label);
    json_write_integer(out, number);
}

/* Readers expect a time, so where the stamp is none, it is the time of writing. */
static struct instant time_of(struct buffer *scratch, struct stamp stamp, int64_t now_ms)
{
    struct instant time = {now_ms / 1000, (int32_t)(now_ms % 1000) * 1000000};
    struct slice others = stamp.sort;
    struct slice first = value_take(&others);
    if (value_kind_of(first) != VALUE_INSTANT)
        return time;
    size_t start = scratch->size;
    value_write(scratch, first, JSON_SPELLING_PLAIN);
    instant_parse(json_inside(slice_after(buffer_slice(scratch), start)), &time);
    scratch->size = start;
    return time;
}

static void write_source(struct buffer *out, const struct shape_context *context,
                         const struct difference *difference)
{
    struct instant time = time_of(out, difference->cause, context->now_ms);
    buffer_append(out, SLICE("{\"connector\":\"tideline\",\"table\":"));
    json_write_string(out, slice_of(context->table));
    write_integer(out, SLICE(",\"ts_ms\":"), time.seconds * 1000 + time.nanos / 1000000);
    write_integer(out, SLICE(",\"ts_us\":"), time.seconds * 1000000 + time.nanos / 1000);
    write_integer(out, SLICE(",\"seq\":"), (int64_t)difference->sequence);
    buffer_append(out, SLICE(",\"stamp\":"));
    stamp_write(out, difference->cause);
    buffer_append(out, difference->late ? SLICE(",\"late\":true}") : SLICE(",\"late\":false}"));
}

static void write_envelope(struct buffer *out, const struct shape_context *context,
                           const struct difference *difference)
{
    bool inserts = difference->kind == DIFFERENCE_INSERT;
    bool deletes = difference->kind == DIFFERENCE_DELETE;
    buffer_append(out, SLICE("{\"before\":"));
    if (inserts)
        buffer_append(out, SLICE("null"));
    else
        write_row(out, context->columns, difference->old_row, difference->start,
                  difference->old_end);
    buffer_append(out, SLICE(",\"after\":"));
    if (deletes)
        buffer_append(out, SLICE("null"));
    else
        write_row(out, context->columns, difference->row, difference->start, difference->end);
    buffer_append(out, SLICE(",\"source\":"));
    write_source(out, context, difference);
    buffer_append(out, SLICE(",\"op\":\""));
    buffer_append_byte(out, inserts ? 'c' : deletes ? 'd' : 'u');
    write_integer(out, SLICE("\",\"ts_ms\":"), context->now_ms);
    buffer_append_byte(out, '}');
}

void shape_write_value(struct buffer *out, enum feed_shape shape,
                       const struct shape_context *context, const struct difference *difference)
{
    if (shape == SHAPE_IUD)
        iud_write_value(out, context->columns, difference);
    else if (shape == SHAPE_DEBEZIUM)
        write_envelope(out, context, difference);
    else if (difference->kind != DIFFERENCE_DELETE)
        write_row(out, context->columns, difference->row, difference->start, difference->end);
}
