/* wildcard_table.c: the table that a flow INTO * makes of a topic. */
#include "base/text.h"
#include "processor/language/feeds.h"
#include "processor/language/names.h"
#include "processor/language/renames.h"
#include "processor/language/wildcard.h"

static const struct table *find_named_table(const struct pipeline *pipeline, struct slice name)
{
    struct buffer folded = {0};
    text_fold(&folded, name);
    const struct table *table = map_get(&pipeline->tables_by_name, buffer_slice(&folded));
    buffer_free(&folded);
    return table;
}

/* Returns the declaration's properties with the model's shape, reading the one topic. */
static struct table *make_table(const struct table *model, const struct table *declared,
                                const char *name, const char *topic, struct arena *arena)
{
    struct source *source = arena_alloc(arena, sizeof *source);
    *source = *model->flows->source;
    source->kind = SOURCE_TOPIC;
    source->location = arena_text(arena, slice_of(topic));

    struct flow *flow = arena_alloc(arena, sizeof *flow);
    *flow = *model->flows;
    flow->source = source;

    struct table *table = arena_alloc(arena, sizeof *table);
    *table = declared ? *declared : (struct table){0};
    table_take_shape(table, model, arena);
    table->name = name;
    table->flows = flow;
    table->flow_count = 1;
    table->from_pattern = true;
    renames_apply(table, arena);
    return table;
}

bool pipeline_match_topic(const struct pipeline *pipeline, const char *topic, struct arena *arena,
                          const struct table **table, struct error *err)
{
    struct table *made = NULL;
    *table = NULL;
    if (map_get(&pipeline->feed_targets, slice_of(topic)))
        return true;
    for (size_t i = 0; i < pipeline->wildcard_count; i++) {
        const struct wildcard *wildcard = &pipeline->wildcards[i];
        struct slice group;
        if (!wildcard_match(wildcard, topic, &group))
            continue;
        const char *name = arena_text(arena, group), *flow_name = wildcard->model.flows->name;
        if (!name_suits_table(name)) {
            error_set(err, ERROR_TABLE, "table_name_invalid",
                      "flow \"%s\" cannot name a table for topic \"%s\"", flow_name, topic);
            error_detail(err, "The pattern's group gives \"%s\". " TABLE_NAME_RULE, name);
            return error_hint(err, "Change the pattern, so that it gives another name or leaves "
                                   "this topic out.");
        }
        const struct table *named = find_named_table(pipeline, group);
        if (named && named->flow_count)
            continue;
        if (made) {
            error_set(err, ERROR_TABLE, "topic_ambiguous",
                      "flows \"%s\" and \"%s\" both match topic \"%s\"", made->flows->name,
                      flow_name, topic);
            return error_hint(err, "Narrow one of the patterns, or give the table its own flow.");
        }
        made = make_table(&wildcard->model, named, name, topic, arena);
    }
    const struct feed_rule *culprit;
    if (made && !feeds_attach(pipeline, made, true, arena, &culprit, err))
        return false;
    *table = made;
    return true;
}
