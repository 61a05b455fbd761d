/* The plan is SQL, with its findings as comments. It is rows only when --output
 * asks for them. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "connectors/remote.h"
#include "processor/cli/stored.h"
#include "processor/language/wildcard.h"
#include "processor/plan/conflict.h"
#include "processor/plan/feed_targets.h"
#include "processor/plan/renaming.h"
#include "processor/plan/topics.h"
#include "schemas/json/display.h"

enum planned_impact {
    IMPACT_NEW,
    IMPACT_UNCHANGED,
    IMPACT_CONFLICT,
    IMPACT_ORPHANED,
};

static const struct {
    const char *word, *sentence;
} impacts[] = {
    [IMPACT_NEW] = {"new", "new; nothing is stored for it yet"},
    [IMPACT_UNCHANGED] = {"unchanged", "unchanged; it goes on from its stored state"},
    [IMPACT_CONFLICT] = {"conflict", "conflict; `run` would refuse it"},
    [IMPACT_ORPHANED] = {"orphaned",
                         "stored, but no longer in the pipeline; it stays readable until `drop`"},
};

struct planned {
    const char *name;
    const struct table *table; /* NULL if it is only stored. */
    bool matched;              /* A flow INTO * makes it. */
    enum planned_impact impact;
    const struct error *conflict;
};

struct plan {
    const struct call *call;
    const struct pipeline *pipeline;
    struct broker *broker; /* NULL without brokers. */
    struct view *view;     /* NULL if nothing is stored. */
    LIST(struct planned) tables;
    struct arena arena;
};

static struct planned *find_planned(struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->tables.count; i++)
        if (strcmp(plan->tables.items[i].name, name) == 0)
            return &plan->tables.items[i];
    return NULL;
}

static void add_match(struct plan *plan, const char *topic)
{
    const struct table *table = NULL;
    struct error unusable;
    if (!pipeline_match_topic(plan->pipeline, topic, &plan->arena, &table, &unusable))
        log_warning("%s", unusable.message);
    else if (table && find_planned(plan, table->name))
        log_warning("topics \"%s\" and \"%s\" both give table \"%s\"",
                    find_planned(plan, table->name)->table->flows[0].source->location, topic,
                    table->name);
    else if (table)
        LIST_PUSH(plan->tables,
                  (struct planned){.name = table->name, .table = table, .matched = true});
}

static void warn_of_missing_topics(const struct table *table, const char **topics, size_t count)
{
    for (size_t i = 0; i < table->flow_count; i++) {
        const struct source *source = table->flows[i].source;
        if (source->kind == SOURCE_TOPIC &&
            (count == 0 ||
             !bsearch(&source->location, topics, count, sizeof *topics, text_compare_pointed)))
            log_warning("table \"%s\" reads topic \"%s\", which the brokers do not list",
                        table->name, source->location);
    }
}

static bool add_tables(struct plan *plan, struct error *err)
{
    const struct pipeline *pipeline = plan->pipeline;
    const char **topics = NULL;
    size_t count = 0;
    if (plan->broker && !remote_list_topics(plan->broker, &plan->arena, &topics, &count, err))
        return false;
    for (size_t i = 0; i < pipeline->table_count; i++) {
        const struct table *table = &pipeline->tables[i];
        LIST_PUSH(plan->tables, (struct planned){.name = table->name, .table = table});
        if (plan->broker)
            warn_of_missing_topics(table, topics, count);
    }
    if (!topics)
        return true;
    count = topics_keep_sources(pipeline, call_text(plan->call, FLAG_NAME), topics, count);
    for (size_t i = 0; i < count; i++)
        add_match(plan, topics[i]);
    return true;
}

static bool is_of_group(const struct plan *plan)
{
    return plan->call->kafka || plan->pipeline->reads_topics ||
           (plan->view && !view_is_of_files(plan->view));
}

static struct feed_home home_of(const struct plan *plan)
{
    const char *name = call_text(plan->call, FLAG_NAME);
    if (!name)
        name = plan->view && !view_is_of_files(plan->view) ? plan->view->name : "NAME";
    return (struct feed_home){is_of_group(plan) ? name : NULL, call_text(plan->call, FLAG_STATE)};
}

static bool check_renames(const struct plan *plan, const struct table *table,
                          const struct table_view *stored, struct error *err)
{
    struct table_schema schema = {0};
    bool applied = table->renames.count == 0 ||
                   (view_load_schema(plan->view, stored, &schema, err) &&
                    renaming_check_schema(table, stored->definition, &schema, err));
    schema_free(&schema);
    return applied;
}

static void weigh_stored(struct plan *plan, const struct table_view *stored)
{
    if (!find_planned(plan, stored->name)) {
        const struct table *table = stored_match(plan->pipeline, stored, &plan->arena);
        LIST_PUSH(plan->tables,
                  (struct planned){.name = stored->name, .table = table, .matched = table != NULL});
    }
    struct planned *planned = find_planned(plan, stored->name);
    struct error conflict;
    if (!planned->table) {
        planned->impact = IMPACT_ORPHANED;
    } else if (conflict_check(planned->table, stored->definition, &conflict) &&
               check_renames(plan, planned->table, stored, &conflict) &&
               feeds_check(home_of(plan), planned->table, stored->definition, &conflict)) {
        planned->impact = IMPACT_UNCHANGED;
        feeds_warn(home_of(plan), planned->table, stored->definition);
    } else {
        planned->impact = IMPACT_CONFLICT;
        planned->conflict =
            memcpy(arena_alloc(&plan->arena, sizeof conflict), &conflict, sizeof conflict);
    }
}

static bool make_plan(struct plan *plan, struct error *err)
{
    const struct call *call = plan->call;
    const char *folder = call_text(call, FLAG_STATE);
    const char *name = call_text(call, FLAG_NAME);
    if (call->kafka) {
        plan->broker = stored_connect(call->kafka, name, err);
        if (!plan->broker)
            return false;
    } else if (plan->pipeline->reads_topics) {
        log_info("without -b and --name, the impact is on \"%s\" alone", folder);
    }
    plan->view = plan->broker ? view_open_group(plan->broker, name, folder, err)
                              : view_open_local(folder, err);
    if ((!plan->view && !error_is(err, "state_missing")) || !add_tables(plan, err) ||
        !feeds_check_apart(home_of(plan), plan->pipeline, err))
        return false;
    for (size_t i = 0; plan->view && i < plan->view->tables.count; i++)
        if (plan->view->tables.items[i].definition)
            weigh_stored(plan, &plan->view->tables.items[i]);
    return true;
}

static void write_comment(struct buffer *out, const char *text)
{
    display_lines(out, "-- ", slice_of(text));
}

static void write_feeds(struct buffer *out, struct plan *plan, const struct table *table)
{
    for (size_t i = 0; i < table->feed_count; i++) {
        const struct feed *feed = &table->feeds[i];
        write_comment(out, arena_format(&plan->arena, "Feed%s%s: %s %s", feed->name ? " " : "",
                                        feed->name ? feed->name : "",
                                        is_of_group(plan) ? "topic" : "folder",
                                        feed_target(&plan->arena, home_of(plan), table, feed)));
    }
}

static void write_sql(struct buffer *out, const char *indent, const struct table *table)
{
    struct buffer sql = {0};
    table_describe(table, &sql);
    display_lines(out, indent, buffer_slice(&sql));
    buffer_free(&sql);
}

static void write_planned(struct buffer *out, struct plan *plan, const struct planned *planned)
{
    struct arena *arena = &plan->arena;
    write_comment(out, arena_format(arena, "Table %s: %s.", planned->name,
                                    impacts[planned->impact].sentence));
    if (planned->conflict) {
        display_lines(out, "--   ", slice_of(planned->conflict->detail));
        display_lines(out, "--   ", slice_of(planned->conflict->hint));
    }
    if (planned->table && planned->matched)
        write_comment(out, arena_format(arena, "Source: topic %s, through a flow INTO *",
                                        planned->table->flows[0].source->location));
    if (planned->table)
        write_feeds(out, plan, planned->table);
    if (planned->table && !planned->matched)
        write_sql(out, "", planned->table);
}

static void write_group(struct buffer *out, struct plan *plan, bool written_out)
{
    for (size_t i = 0; i < plan->tables.count; i++) {
        const struct planned *planned = &plan->tables.items[i];
        if ((planned->table && !planned->matched) != written_out)
            continue;
        buffer_append(out, out->size ? SLICE("\n") : NO_SLICE);
        write_planned(out, plan, planned);
    }
}

/* Shows the table that the flow would make of a topic named TOPIC. */
static void write_wildcard(struct buffer *out, struct plan *plan, const struct table *model)
{
    struct source source = *model->flows[0].source;
    struct flow flow = model->flows[0];
    struct table table = *model;
    buffer_append(out, out->size ? SLICE("\n") : NO_SLICE);
    write_comment(out, arena_format(&plan->arena,
                                    "INTO *: a table like this for each topic that matches %s",
                                    source.location));
    source.kind = SOURCE_TOPIC;
    source.location = "TOPIC";
    flow.source = &source;
    table.flows = &flow;
    table.name = "TABLE";
    write_feeds(out, plan, &table);
    write_sql(out, "--   ", &table);
}

static void print_text(struct plan *plan)
{
    struct buffer out = {0};
    write_group(&out, plan, true);
    for (size_t i = 0; i < plan->pipeline->wildcard_count; i++)
        write_wildcard(&out, plan, &plan->pipeline->wildcards[i].model);
    write_group(&out, plan, false);
    fputs(buffer_text(&out), plan->call->out);
    buffer_free(&out);
}

static struct slice cell_of_feeds(struct plan *plan, const struct table *table)
{
    struct buffer places = {0};
    for (size_t i = 0; i < table->feed_count; i++)
        buffer_format(&places, "%s%s", i ? ", " : "",
                      feed_target(&plan->arena, home_of(plan), table, &table->feeds[i]));
    struct slice cell = cell_of_text(&plan->arena, buffer_text(&places));
    buffer_free(&places);
    return cell;
}

static void print_rows(struct plan *plan)
{
    static const char *const names[] = {"table", "impact", "feed", "definition", "remedy"};
    struct arena *arena = &plan->arena;
    struct printer *printer = printer_new(plan->call->out, call_output(plan->call));
    printer_add_names(printer, names, ARRAY_COUNT(names));
    for (size_t i = 0; i < plan->tables.count; i++) {
        const struct planned *planned = &plan->tables.items[i];
        struct slice cells[ARRAY_COUNT(names)] = {
            cell_of_text(arena, planned->name), cell_of_text(arena, impacts[planned->impact].word)};
        if (planned->table) {
            struct buffer sql = {0};
            table_describe(planned->table, &sql);
            cells[2] = cell_of_feeds(plan, planned->table);
            cells[3] = cell_of_text(arena, buffer_text(&sql));
            buffer_free(&sql);
        }
        cells[4] = cell_of_text(arena, planned->conflict ? planned->conflict->hint : NULL);
        printer_row(printer, cells);
    }
    printer_close(printer);
}

static bool print_plan(struct plan *plan, struct error *err)
{
    if (plan->call->values[FLAG_OUTPUT].given && call_output(plan->call) != OUTPUT_TABLE)
        print_rows(plan);
    else
        print_text(plan);
    for (size_t i = 0; i < plan->tables.count; i++) {
        if (plan->tables.items[i].conflict) {
            *err = *plan->tables.items[i].conflict;
            return false;
        }
    }
    return true;
}

bool command_plan(const struct call *call, struct error *err)
{
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    for (size_t i = 0; i < pipeline->notice_count; i++)
        log_info("%s", pipeline->notices[i]);
    struct plan plan = {.call = call, .pipeline = pipeline};
    bool done = make_plan(&plan, err) && print_plan(&plan, err);
    view_close(plan.view);
    if (plan.broker)
        plan.broker->calls->close(plan.broker);
    free(plan.tables.items);
    arena_free(&plan.arena);
    pipeline_free(pipeline);
    return done;
}
