#include "processor/plan/topics.h"

#include "base/log.h"
#include "base/text.h"

static const char *const role_names[] = {
    [TOPIC_FEED] = "feed",
    [TOPIC_UPSERTS] = "feed",
    [TOPIC_DEAD_LETTERS] = "dead-letters",
    [TOPIC_CHANGELOG] = "changelog",
    [TOPIC_INBOX] = "inbox",
    [TOPIC_CONTROL] = "control",
};

const char *topic_name(struct arena *arena, const char *name, const char *table,
                       enum topic_role role)
{
    if (role == TOPIC_CONTROL || role == TOPIC_DEAD_LETTERS)
        return arena_format(arena, "%s.%s", name, role_names[role]);
    return arena_format(arena, "%s.%s.%s", name, table, role_names[role]);
}

bool topic_may_be_ours(const char *name, const char *topic)
{
    size_t size = strlen(name);
    if (strncmp(topic, name, size) != 0 || topic[size] != '.')
        return false;
    const char *dot = strrchr(topic, '.');
    for (size_t role = 0; role < ARRAY_COUNT(role_names); role++) {
        bool has_table = role != TOPIC_CONTROL && role != TOPIC_DEAD_LETTERS;
        if (strcmp(dot + 1, role_names[role]) == 0 && has_table == (dot != topic + size))
            return true;
    }
    return false;
}

/* What a list of topics says of the group's tables. */
struct topic_listing {
    const struct pipeline *pipeline;
    const char *name;
    struct arena arena;
    struct map topics, tables; /* Sets. */
};

static const struct table *match(struct topic_listing *listing, const char *topic)
{
    const struct table *table;
    struct error ignored;
    pipeline_match_topic(listing->pipeline, topic, &listing->arena, &table, &ignored);
    return table;
}

static bool has_topic(struct topic_listing *listing, const char *table, enum topic_role role)
{
    return map_get(&listing->topics,
                   slice_of(topic_name(&listing->arena, listing->name, table, role)));
}

static bool is_source(struct topic_listing *listing, const char *topic)
{
    if (!topic_may_be_ours(listing->name, topic))
        return strncmp(topic, "__", 2) != 0;
    const char *start = topic + strlen(listing->name) + 1;
    const char *end = strrchr(start, '.');
    if (!end)
        return false;
    const char *table = arena_text(&listing->arena, (struct slice){start, (size_t)(end - start)});
    if (map_get(&listing->tables, slice_of(table)))
        return false;
    /* Another member's pipeline may have the table, or an earlier one had it. */
    if (!has_topic(listing, table, TOPIC_CHANGELOG) || !has_topic(listing, table, TOPIC_INBOX))
        return true;
    if (match(listing, topic))
        log_warning("topic \"%s\" matches a pattern, but is left out: it seems to be this group's "
                    "own, of a table \"%s\". If it is a source, choose another --name",
                    topic, table);
    return false;
}

size_t topics_keep_sources(const struct pipeline *pipeline, const char *name, const char **topics,
                           size_t count)
{
    struct topic_listing listing = {.pipeline = pipeline, .name = name};
    for (size_t i = 0; i < pipeline->table_count; i++)
        map_place(&listing.tables, slice_of(pipeline->tables[i].name))->value = &listing;
    for (size_t i = 0; i < count; i++) {
        map_place(&listing.topics, slice_of(topics[i]))->value = &listing;
        const struct table *table = match(&listing, topics[i]);
        if (table)
            map_place(&listing.tables, slice_of(table->name))->value = &listing;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (is_source(&listing, topics[i]))
            topics[kept++] = topics[i];
    map_free(&listing.topics);
    map_free(&listing.tables);
    arena_free(&listing.arena);
    return kept;
}

const char *topics_find_nearest(const char *missing, const char *const *topics, size_t count)
{
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        /* A shared "server.schema." would make any two tables' topics alike. */
        size_t shared = 0;
        for (size_t at = 0; missing[at] && missing[at] == topics[i][at]; at++)
            shared = missing[at] == '.' ? at + 1 : shared;
        const char *rest = topics[i] + shared;
        const char *rivals[] = {topics[i], nearest};
        if (strcmp(topics[i], missing) != 0 && text_nearest(slice_of(missing + shared), &rest, 1))
            nearest = text_nearest(slice_of(missing), rivals, nearest ? 2 : 1);
    }
    return nearest;
}

const char *folder_name(struct arena *arena, const char *state_folder, const char *table,
                        enum topic_role role)
{
    return arena_format(arena, "%s/%s/%s", state_folder, role_names[role], table);
}
