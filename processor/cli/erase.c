/* erase.c: the command that erases a key. */
#include "processor/admin/erase.h"
#include "base/log.h"
#include "processor/cli/stored.h"
#include "schemas/json/display.h"
#include "schemas/json/json_write.h"

static void print_outcome(const struct call *call, struct erasure *erasure)
{
    static const char *const names[] = {"table",   "executed", "inserts",
                                        "updates", "deletes",  "out_of_reach"};
    bool for_eyes = call_output(call) == OUTPUT_TABLE;
    struct buffer copies = {0};
    for (size_t i = 0; i < erasure->copies.count; i++) {
        if (for_eyes) {
            display_lines(&copies, "  ", slice_of(erasure->copies.items[i]));
            continue;
        }
        buffer_append_byte(&copies, i ? ',' : '[');
        json_write_string(&copies, slice_of(erasure->copies.items[i]));
    }
    buffer_append(&copies, for_eyes ? NO_SLICE : SLICE("]"));
    struct slice cells[] = {cell_of_text(&erasure->arena, erasure->table->name),
                            call_has(call, FLAG_EXECUTE) ? SLICE("true") : SLICE("false"),
                            SLICE("0"),
                            SLICE("0"),
                            cell_of_number(&erasure->arena, (int64_t)erasure->row_count),
                            buffer_slice(&copies)};
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names) - for_eyes);
    printer_row(printer, cells);
    printer_close(printer);
    if (for_eyes)
        fprintf(call->out, "\nCopies that are out of reach:\n%s", buffer_text(&copies));
    buffer_free(&copies);
    if (!call_has(call, FLAG_EXECUTE))
        log_info("nothing was changed: add --execute to do this");
}

bool command_erase(const struct call *call, struct error *err)
{
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    struct erasure erasure = {
        .run = stored_run_options(call, pipeline),
        .table_name = call->operands[1],
        .key_texts = call->operands + 2,
        .key_text_count = call->operand_count - 2,
        .executes = call_has(call, FLAG_EXECUTE),
    };
    bool done = erase_run(&erasure, err);
    if (done)
        print_outcome(call, &erasure);
    erase_free(&erasure);
    pipeline_free(pipeline);
    return done;
}
