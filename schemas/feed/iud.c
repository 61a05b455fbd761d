#include "schemas/feed/iud.h"

#include "base/text.h"
#include "schemas/row/row.h"

void iud_write_value(struct buffer *out, const struct columns *columns,
                     const struct difference *difference)
{
    row_write_open(out, columns, difference->row);
    if (difference->start.sort.size) {
        buffer_append(out, SLICE(",\"__START_AT\":"));
        stamp_write(out, difference->start);
        buffer_append(out, SLICE(",\"__END_AT\":"));
        stamp_write(out, difference->end);
    }
    buffer_append(out, SLICE(",\"__change\":\""));
    buffer_append_byte(out, difference->kind);
    buffer_append(out, SLICE("\",\"__seq\":"));
    buffer_append_decimal(out, difference->sequence);
    buffer_append(out, SLICE(",\"__stamp\":"));
    stamp_write(out, difference->cause);
    if (difference->late)
        buffer_append(out, SLICE(",\"__late\":true}"));
    else
        buffer_append(out, SLICE(",\"__late\":false}"));
}

void iud_write_key(struct buffer *out, struct slice keys, const struct difference *difference)
{
    buffer_append(out, keys);
    if (difference->start.sort.size == 0)
        return;
    out->size--;
    buffer_append(out, SLICE(",\"__START_AT\":"));
    stamp_write(out, difference->start);
    buffer_append_byte(out, '}');
}

bool iud_reserves(struct slice name, int scd_type)
{
    static const char *const names[] = {"__change", "__seq",      "__stamp",
                                        "__late",   "__START_AT", "__END_AT"};
    for (size_t i = 0; i < (scd_type == 2 ? 6 : 4); i++)
        if (text_equal_folded(name, slice_of(names[i])))
            return true;
    return false;
}
