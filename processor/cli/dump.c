#include "processor/cli/dump.h"

#include "processor/cli/stored.h"
#include "processor/query/lookup.h"

bool dump_rows(FILE *out, enum output_format format, const struct view *view,
               const struct table_view *table, const struct scan_filter *filter, struct error *err)
{
    struct scan *scan = scan_open(view, table, filter, err);
    if (!scan)
        return false;
    struct printer *printer = printer_new(out, format);
    printer_add_columns(printer, scan_columns(scan));
    struct scan_row row;
    for (bool wanted = true; wanted && scan_next(scan, &row);)
        wanted = printer_row(printer, row.cells);
    printer_close(printer);
    return scan_close(scan, err);
}

bool command_dump(const struct call *call, struct error *err)
{
    const char *as_of = call_text(call, FLAG_AS_OF);
    struct scan_filter filter = {.current = call_has(call, FLAG_CURRENT)};
    if (as_of && filter.current) {
        error_set(err, ERROR_USAGE, "flag_invalid", "--current and --as-of exclude each other");
        return error_hint(err, "Give one of them.");
    }
    struct view *view = stored_open(call, err);
    struct table_view *table = view ? stored_read_table(view, call->operands[0], err) : NULL;
    struct buffer stamp = {0};
    bool done = table && (!as_of || lookup_stamp(view, table, as_of, &stamp, err));
    filter.as_of = buffer_slice(&stamp);
    done = done && dump_rows(call->out, call_output(call), view, table, &filter, err);
    buffer_free(&stamp);
    stored_close(view);
    return done;
}
