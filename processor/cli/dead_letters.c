#include "processor/cli/dead_letters.h"

#include "base/log.h"
#include "processor/query/letters.h"

bool dead_letters_list(const struct call *call, struct view *view, struct dead_letter **letters,
                       size_t *count, struct error *err)
{
    const char *name = call_text(call, FLAG_TABLE);
    const struct table_view *only = name ? view_find_table(view, name, err) : NULL;
    return (only || !name) && letters_list_pending(view, only, letters, count, err);
}

void dead_letters_log_outcome(const struct call *call, const struct view *view)
{
    fflush(call->out);
    if (!call_has(call, FLAG_EXECUTE))
        log_info("nothing was changed: add --execute to do this");
    else if (view->broker)
        log_info("sent: it takes effect now if group \"%s\" is running, or else at its next run",
                 view->name);
    else if (requests_have_writer(view->state_folder))
        log_info("sent: it takes effect now, in the running writer");
    else
        log_info("stored: no writer is running, so it takes effect at the next `tideline run`");
}

static struct slice cell_of_bytes(struct arena *arena, struct slice bytes)
{
    struct buffer json = {0};
    dead_letter_write_bytes(&json, bytes);
    return cell_of_buffer(arena, &json);
}

static void print_letters(const struct call *call, const struct dead_letter *letters, size_t count)
{
    static const char *const names[] = {"table", "source",  "partition", "offset",
                                        "code",  "message", "key",       "value"};
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    struct arena arena = {0};
    bool wanted = true;
    for (size_t i = 0; wanted && i < count; i++) {
        const struct record *record = &letters[i].record;
        struct slice cells[ARRAY_COUNT(names)] = {
            cell_of_text(&arena, letters[i].table),
            cell_of_text(&arena, record->source),
            cell_of_number(&arena, record->from_file ? 0 : record->partition),
            cell_of_number(&arena, record->offset),
            cell_of_text(&arena, letters[i].code),
            cell_of_text(&arena, letters[i].message),
            cell_of_bytes(&arena, record->key),
            cell_of_bytes(&arena, record->value),
        };
        wanted = printer_row(printer, cells);
        arena_reset(&arena);
    }
    arena_free(&arena);
    printer_close(printer);
}

bool command_list_letters(const struct call *call, struct error *err)
{
    struct view *view = stored_open(call, err);
    struct dead_letter *letters = NULL;
    size_t count = 0;
    bool done = view && dead_letters_list(call, view, &letters, &count, err);
    if (done && count == 0 && call_output(call) == OUTPUT_TABLE)
        log_info("no dead letter is pending");
    else if (done)
        print_letters(call, letters, count);
    stored_close(view);
    return done;
}
