/* drop.c: the command that removes a table which the pipeline no longer has. */
#include "processor/admin/drop.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/cli/printer.h"
#include "processor/cli/stored.h"
#include "processor/plan/topics.h"

/* A table that cannot be read can still be dropped. */
static void log_size(struct repair_session *session, const char *name)
{
    struct table_handle handle;
    struct error unread;
    if (session->store && table_handle_open(&handle, session, name, &unread) &&
        handle.live.definition)
        log_info("table \"%s\" has %" PRIu64 " rows, and %" PRIu64 " versions in all", name,
                 image_count(&handle.live, COUNT_ROWS), image_count(&handle.live, COUNT_VERSIONS));
    if (session->store)
        table_handle_close(&handle);
}

static const char *place_of(struct repair_session *session, const char *name, enum topic_role role)
{
    return session->broker
               ? topic_name(&session->arena, session->options->name, name, role)
               : folder_name(&session->arena, session->options->state_folder, name, role);
}

static void print_effect(const struct call *call, struct repair_session *session, const char *name)
{
    static const char *const names[] = {"table", "part", "place"};
    const char *parts[][2] = {
        {"state", session->options->state_folder},
        {"dead letters", session->broker ? NULL : place_of(session, name, TOPIC_DEAD_LETTERS)},
        {"changelog", session->broker ? place_of(session, name, TOPIC_CHANGELOG) : NULL},
        {"inbox", session->broker ? place_of(session, name, TOPIC_INBOX) : NULL},
        {"definition", session->broker ? place_of(session, NULL, TOPIC_CONTROL) : NULL},
    };
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (parts[i][1])
            printer_row(printer, (struct slice[]){cell_of_text(&session->arena, name),
                                                  cell_of_text(&session->arena, parts[i][0]),
                                                  cell_of_text(&session->arena, parts[i][1])});
    printer_close(printer);
    fflush(call->out);
    log_info("its feeds, checkpoints and archives stay%s",
             session->broker ? "" : "; move a feed's folder away before a new table writes there");
    if (session->writes)
        log_info("dropped table \"%s\"", name);
    else
        log_info("nothing was changed: add --execute to remove these");
}

static bool drop_at(const struct call *call, struct repair_session *session, struct error *err)
{
    const char *name = drop_find(session, call->operands[1], err);
    if (!name)
        return false;
    if (!session->writes)
        log_size(session, name);
    else if (!drop_table(session, name, err))
        return false;
    print_effect(call, session, name);
    return true;
}

bool command_drop(const struct call *call, struct error *err)
{
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    bool done = drop_check_unnamed(pipeline, call->operands[1], err);
    if (done) {
        struct run_options options = stored_run_options(call, pipeline);
        struct repair_session session;
        done = session_open(&session, &options, call_has(call, FLAG_EXECUTE), err) &&
               drop_at(call, &session, err);
        session_close(&session);
    }
    pipeline_free(pipeline);
    return done;
}
