/* drop.c: the command that removes a table which the pipeline no longer has. */
#include "processor/admin/drop.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "processor/cli/printer.h"
#include "processor/cli/stored.h"
#include "processor/plan/topics.h"

/* A table that cannot be read can still be dropped. */
static void log_size(struct site *site, const char *name)
{
    struct holding holding;
    struct error unread;
    if (site->store && holding_open(&holding, site, name, &unread) && holding.live.definition)
        log_info("table \"%s\" has %" PRIu64 " rows, and %" PRIu64 " versions in all", name,
                 image_count(&holding.live, COUNT_ROWS),
                 image_count(&holding.live, COUNT_VERSIONS));
    if (site->store)
        holding_close(&holding);
}

static const char *place_of(struct site *site, const char *name, enum topic_role role)
{
    return site->broker ? topic_name(&site->arena, site->options->name, name, role)
                        : folder_name(&site->arena, site->options->state_folder, name, role);
}

static void print_effect(const struct call *call, struct site *site, const char *name)
{
    static const char *const names[] = {"table", "part", "place"};
    const char *parts[][2] = {
        {"state", site->options->state_folder},
        {"dead letters", site->broker ? NULL : place_of(site, name, TOPIC_DEAD_LETTERS)},
        {"changelog", site->broker ? place_of(site, name, TOPIC_CHANGELOG) : NULL},
        {"inbox", site->broker ? place_of(site, name, TOPIC_INBOX) : NULL},
        {"definition", site->broker ? place_of(site, NULL, TOPIC_CONTROL) : NULL},
    };
    struct printer *printer = printer_new(call->out, call_output(call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (parts[i][1])
            printer_row(printer, (struct slice[]){cell_of_text(&site->arena, name),
                                                  cell_of_text(&site->arena, parts[i][0]),
                                                  cell_of_text(&site->arena, parts[i][1])});
    printer_close(printer);
    fflush(call->out);
    log_info("its feeds, checkpoints and archives stay%s",
             site->broker ? "" : "; move a feed's folder away before a new table writes there");
    if (site->writes)
        log_info("dropped table \"%s\"", name);
    else
        log_info("nothing was changed: add --execute to remove these");
}

static bool drop_at(const struct call *call, struct site *site, struct error *err)
{
    const char *name = drop_find(site, call->operands[1], err);
    if (!name)
        return false;
    if (!site->writes)
        log_size(site, name);
    else if (!drop_table(site, name, err))
        return false;
    print_effect(call, site, name);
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
        struct site site;
        done = site_open(&site, &options, call_has(call, FLAG_EXECUTE), err) &&
               drop_at(call, &site, err);
        site_close(&site);
    }
    pipeline_free(pipeline);
    return done;
}
