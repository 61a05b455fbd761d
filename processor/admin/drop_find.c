/* drop_find.c: finds the table to drop, and refuses one that the pipeline still has. */
#include "base/text.h"
#include "connectors/remote.h"
#include "processor/admin/drop.h"
#include "processor/plan/topics.h"

static bool refuse_live(const char *table, const char *hint, struct error *err)
{
    error_set(err, ERROR_USAGE, "table_in_pipeline", "the pipeline still has table \"%s\"", table);
    return error_hint(err, "%s To empty it instead, use `tideline rollback --to empty`.", hint);
}

bool drop_check_unnamed(const struct pipeline *pipeline, const char *typed, struct error *err)
{
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (text_equal_folded(slice_of(pipeline->tables[i].name), slice_of(typed)))
            return refuse_live(pipeline->tables[i].name, "Remove its flows first.", err);
    return true;
}

/* A pattern has a table for as long as a topic gives its name. */
static bool check_unmatched(struct repair_session *session, const char *name, struct error *err)
{
    const struct pipeline *pipeline = session->options->pipeline;
    const char **topics = NULL;
    size_t count = 0;
    if (pipeline->wildcard_count == 0)
        return true;
    if (!remote_list_topics(session->broker, &session->arena, &topics, &count, err))
        return false;
    count = topics_keep_sources(pipeline, session->options->name, topics, count);
    for (size_t i = 0; i < count; i++) {
        const struct table *table = NULL;
        struct error unusable;
        if (pipeline_match_topic(pipeline, topics[i], &session->arena, &table, &unusable) &&
            table && text_equal_folded(slice_of(table->name), slice_of(name)))
            return refuse_live(
                name,
                arena_format(
                    &session->arena,
                    "A pattern matches its topic \"%s\": narrow the pattern, or delete the topic.",
                    topics[i]),
                err);
    }
    return true;
}

/* A table that never started has only a problem. */
static void add_stopped_tables(struct repair_session *session)
{
    struct slice name;
    for (size_t cursor = 0; control_next_problem(session->control, &cursor, &name);)
        LIST_PUSH(session->table_names, arena_text(&session->arena, name));
}

static const char *find_table(struct repair_session *session, const char *typed, struct error *err)
{
    const char *found = NULL;
    add_stopped_tables(session);
    for (size_t i = 0; i < session->table_names.count; i++) {
        const char *name = session->table_names.items[i];
        if (strcmp(name, typed) == 0 ||
            (!found && text_equal_folded(slice_of(name), slice_of(typed))))
            found = name;
    }
    if (found || drop_has_begun(session, typed))
        return found ? found : typed;
    const char *nearest =
        text_nearest(slice_of(typed), session->table_names.items, session->table_names.count);
    error_set(err, ERROR_USAGE, "table_unknown", "no table \"%s\" is stored", typed);
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    else
        error_hint(err, "`tideline status` lists the tables. Check --state, or -b and --name.");
    return NULL;
}

const char *drop_find(struct repair_session *session, const char *typed, struct error *err)
{
    const char *name = find_table(session, typed, err);
    return name && check_unmatched(session, name, err) ? name : NULL;
}
