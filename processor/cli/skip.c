/* skip.c: the command `dead-letters skip`. */
#include <inttypes.h>

#include "base/log.h"
#include "processor/admin/skip.h"
#include "processor/cli/dead_letters.h"

static void print_skip(const struct call *call, const struct skip *skip, struct arena *arena)
{
    static const char *const names[] = {"table", "source", "partition", "offset"};
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    for (size_t i = 0; i < skip->tables.count; i++) {
        struct slice cells[ARRAY_COUNT(names)] = {
            cell_of_text(arena, skip->tables.items[i]),
            cell_of_text(arena, skip->source),
            cell_of_number(arena, skip->partition),
            cell_of_number(arena, skip->offset),
        };
        printer_row(printer, cells);
    }
    printer_close(printer);
    fflush(call->out);
    if (skip->accepts_loss)
        log_warning("offsets %" PRId64 " to %" PRId64
                    " have expired, and their changes are given up",
                    skip->offset, skip->oldest - 1);
    else if (skip->offset < skip->oldest)
        log_warning("offsets %" PRId64 " to %" PRId64
                    " have expired, so the table will stop there again. To go on without them, add "
                    "--accept-loss",
                    skip->offset, skip->oldest - 1);
    else
        log_info("if that record is bad, it becomes a dead letter and its table goes on");
}

bool command_skip(const struct call *call, struct error *err)
{
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    struct arena arena = {0};
    struct skip skip = {.accepts_loss = call_has(call, FLAG_ACCEPT_LOSS)};
    bool done = skip_locate(&skip, pipeline, call_text(call, FLAG_AT), &arena, err);
    struct view *view = done ? stored_open(call, err) : NULL;
    done = view && skip_check(&skip, view, pipeline, err) &&
           (!call_has(call, FLAG_EXECUTE) || skip_send(&skip, view, err));
    if (done) {
        print_skip(call, &skip, &arena);
        dead_letters_log_outcome(call, view);
    }
    stored_close(view);
    skip_free(&skip);
    arena_free(&arena);
    pipeline_free(pipeline);
    return done;
}
