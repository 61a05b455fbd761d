/* redrive.c: the command `dead-letters redrive`. */
#include <stdlib.h>

#include "base/log.h"
#include "processor/admin/redrive.h"
#include "processor/cli/dead_letters.h"

static bool redrive(const struct call *call, struct view *view, const struct bundles *bundles,
                    struct error *err)
{
    static const char *const names[] = {"table", "shard", "letters"};
    if (bundles->count == 0) {
        log_info("there is no dead letter to redrive");
        return true;
    }
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    bool sent = true;
    for (size_t i = 0; sent && i < bundles->count; i++) {
        struct bundle bundle = bundles->items[i];
        if (call_has(call, FLAG_EXECUTE))
            sent = redrive_send(view, bundle, err);
        struct slice cells[ARRAY_COUNT(names)] = {
            cell_of_text(&view->arena, bundle.letters->table),
            cell_of_number(&view->arena, bundle.letters->shard),
            cell_of_number(&view->arena, (int64_t)bundle.count),
        };
        if (sent)
            printer_row(printer, cells);
    }
    printer_close(printer);
    if (sent)
        dead_letters_log_outcome(call, view);
    return sent;
}

bool command_redrive(const struct call *call, struct error *err)
{
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    struct view *view = stored_open(call, err);
    struct bundles bundles = {0};
    struct dead_letter *letters = NULL;
    size_t count = 0;
    bool done = view && dead_letters_list(call, view, &letters, &count, err) &&
                redrive_bundle(view, pipeline, letters, count, &bundles, err) &&
                redrive(call, view, &bundles, err);
    free(bundles.items);
    stored_close(view);
    pipeline_free(pipeline);
    return done;
}
