/* drop.c: the command that removes a table which the pipeline no longer has. */
#include "processor/repair/drop.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/cli/printer.h"
#include "processor/cli/stored.h"
#include "processor/query/remote.h"
#include "processor/runtime/topics.h"

static bool refuse_live(const char *table, const char *hint, struct error *err)
{
    error_set(err, ERROR_USAGE, "table_in_pipeline", "the pipeline still has table \"%s\"", table);
    return error_hint(err, "%s To empty it instead, use `tideline rollback --to empty`.", hint);
}

static bool check_unnamed(const struct pipeline *pipeline, const char *typed, struct error *err)
{
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (text_equal_folded(slice_of(pipeline->tables[i].name), slice_of(typed)))
            return refuse_live(pipeline->tables[i].name, "Remove its flows first.", err);
    return true;
}

/* A pattern has a table for as long as a topic gives its name. */
static bool check_unmatched(struct site *site, const char *name, struct error *err)
{
    const struct pipeline *pipeline = site->options->pipeline;
    const char **topics = NULL;
    size_t count = 0;
    if (pipeline->wildcard_count == 0)
        return true;
    if (!remote_list_topics(site->broker, &site->arena, &topics, &count, err))
        return false;
    count = topics_keep_sources(pipeline, site->options->name, topics, count);
    for (size_t i = 0; i < count; i++) {
        const struct table *table = NULL;
        struct error unusable;
        if (pipeline_match_topic(pipeline, topics[i], &site->arena, &table, &unusable) && table &&
            text_equal_folded(slice_of(table->name), slice_of(name)))
            return refuse_live(
                name,
                arena_format(
                    &site->arena,
                    "A pattern matches its topic \"%s\": narrow the pattern, or delete the topic.",
                    topics[i]),
                err);
    }
    return true;
}

/* A table that never started has only a problem. */
static void add_stopped_tables(struct site *site)
{
    struct slice name;
    for (size_t cursor = 0; control_next_problem(site->control, &cursor, &name);)
        LIST_PUSH(site->table_names, arena_text(&site->arena, name));
}

static const char *find_table(struct site *site, const char *typed, struct error *err)
{
    const char *found = NULL;
    add_stopped_tables(site);
    for (size_t i = 0; i < site->table_names.count; i++) {
        const char *name = site->table_names.items[i];
        if (strcmp(name, typed) == 0 ||
            (!found && text_equal_folded(slice_of(name), slice_of(typed))))
            found = name;
    }
    if (found || drop_has_begun(site, typed))
        return found ? found : typed;
    const char *nearest =
        text_nearest(slice_of(typed), site->table_names.items, site->table_names.count);
    error_set(err, ERROR_USAGE, "table_unknown", "no table \"%s\" is stored", typed);
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    else
        error_hint(err, "`tideline status` lists the tables. Check --state, or -b and --name.");
    return NULL;
}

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
    const char *name = find_table(site, call->operands[1], err);
    if (!name || !check_unmatched(site, name, err))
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
    bool done = check_unnamed(pipeline, call->operands[1], err);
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
