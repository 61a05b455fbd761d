#include "processor/language/feeds.h"

#include <strings.h>

#include "base/text.h"
#include "processor/language/names.h"
#include "processor/language/path.h"
#include "processor/language/wildcard.h"

#define FEEDS_PER_TABLE_MAX 16
#define MODEL_NAME "TABLE"

bool feed_rule_covers(const struct feed_rule *rule, const char *table)
{
    return !rule->table || (table && strcasecmp(rule->table, table) == 0);
}

static struct feed make_feed(const struct pipeline *pipeline, const struct feed_rule *rule,
                             const char *table, struct arena *arena)
{
    struct feed feed = {.name = rule->name, .style = rule->style};
    if (!rule->location)
        return feed;
    struct buffer filled = {0};
    const char *rest = rule->location;
    for (const char *at; (at = strstr(rest, TABLE_PLACEHOLDER));
         rest = at + strlen(TABLE_PLACEHOLDER))
        buffer_format(&filled, "%.*s%s", (int)(at - rest), rest, table);
    buffer_append(&filled, slice_of(rest));
    feed.location = arena_text(arena, buffer_slice(&filled));
    buffer_free(&filled);
    if (rule->is_path)
        feed.path = path_resolve(arena, pipeline->path, feed.location);
    else
        feed.topic = feed.location;
    return feed;
}

bool feed_rule_loops(const struct pipeline *pipeline, const struct feed_rule *rule,
                     struct arena *arena)
{
    const char *topic = make_feed(pipeline, rule, rule->table, arena).topic;
    struct slice group;
    for (size_t i = 0; topic && i < pipeline->wildcard_count; i++)
        if (wildcard_match(&pipeline->wildcards[i], topic, &group) &&
            text_equal_folded(group, slice_of(rule->table)))
            return true;
    return false;
}

/* Equal for two feeds of a table exactly if they go to one place. Only a path's starts with '/'. */
static struct slice target_of(const struct feed *feed, struct arena *arena)
{
    return slice_of(feed->path ? path_absolute(arena, feed->path) : feed->topic ? feed->topic : "");
}

void feeds_reserve_source(struct pipeline *pipeline, const struct source *source)
{
    if (source->kind == SOURCE_PATH && strcmp(source->path, "-") != 0)
        map_place(&pipeline->source_paths, slice_of(path_absolute(&pipeline->arena, source->path)))
            ->value = (void *)source;
}

void feeds_reserve(struct pipeline *pipeline, const struct feed_rule *rule, const char *table)
{
    struct feed feed = make_feed(pipeline, rule, table, &pipeline->arena);
    if (!feed.location)
        return;
    struct map_item *item = map_place(&pipeline->feed_targets, target_of(&feed, &pipeline->arena));
    if (!item->value)
        item->value = (void *)rule;
}

/* One feed being added to a table. */
struct feed_candidate {
    const struct pipeline *pipeline;
    const struct table *table;
    const char *table_name;
    const struct feed_rule *rule;
    struct feed feed;
    struct slice target;
    struct error *err;
};

static bool refuse(const struct feed_candidate *candidate, const char *cause, const char *way_out)
{
    error_set(candidate->err, ERROR_TABLE, "feed_invalid", "feed \"%s\" of table \"%s\" %s",
              candidate->rule->name, candidate->table_name, cause);
    return error_hint(candidate->err, "%s", way_out);
}

static bool check_topic(const struct feed_candidate *candidate)
{
    const char *topic = candidate->feed.topic;
    if (!name_suits_topic(topic))
        return refuse(candidate, "has no valid topic name", TOPIC_NAME_RULE);
    for (size_t i = 0; i < candidate->table->flow_count; i++) {
        const struct source *source = candidate->table->flows[i].source;
        if (source->kind == SOURCE_TOPIC && strcmp(source->location, topic) == 0)
            return refuse(candidate, "writes to a topic that the table reads",
                          "Give the feed another topic.");
    }

    /* Each table that the pattern made of such a topic would get a feed, and so on without end. */
    struct slice group;
    for (size_t i = 0; !candidate->rule->table && i < candidate->pipeline->wildcard_count; i++)
        if (wildcard_match(&candidate->pipeline->wildcards[i], topic, &group))
            return refuse(candidate, "writes to a topic that a flow INTO * reads",
                          "Give the feed a topic that no topic_pattern matches.");
    return true;
}

static bool check_path(const struct feed_candidate *candidate)
{
    for (struct slice path = candidate->target; path.size; path.size--)
        if (path.data[path.size - 1] == '/' && map_get(&candidate->pipeline->source_paths, path))
            return refuse(candidate, "writes into a folder that a source reads",
                          "Its files would come back as input. Give it a path outside.");
    return true;
}

static bool check_place(const struct feed_candidate *candidate)
{
    const struct feed *feed = &candidate->feed;
    bool on_files = candidate->table->flows->source->kind == SOURCE_PATH;
    if (on_files && feed->topic)
        return refuse(candidate, "has a topic, but the table reads files",
                      "A pipeline on files runs without brokers. Give the feed a path.");
    if (!on_files && feed->path)
        return refuse(candidate, "has a path, but the table reads a topic",
                      "With brokers a feed is a topic. Give the feed one.");
    if (on_files && feed->style.encoding == FEED_AVRO)
        return refuse(candidate, "is in Avro, but the table reads files",
                      "A feed on files is JSON Lines. Use 'json' or 'connect-json'.");
    return feed->topic ? check_topic(candidate) : check_path(candidate);
}

/* Whether the rule gives the candidate's topic to a table of another name that is no longer. */
static bool may_claim(const struct feed_candidate *candidate, const struct feed_rule *rule,
                      struct arena *arena)
{
    const char *topic = candidate->feed.topic;
    const char *placeholder = rule->location ? strstr(rule->location, TABLE_PLACEHOLDER) : NULL;
    if (rule->table || !placeholder || rule->is_path)
        return false;
    struct slice name = slice_of(topic);
    name = slice_after(name, MIN(name.size, (size_t)(placeholder - rule->location)));
    for (name.size = MIN(name.size, strlen(candidate->table_name)); name.size; name.size--) {
        struct feed feed = make_feed(candidate->pipeline, rule, arena_text(arena, name), arena);
        if (strcmp(feed.topic, topic) == 0)
            return !slice_equal(name, slice_of(candidate->table_name));
    }
    return false;
}

/* A pattern's tables come in any order, so of two that could share a topic, one never gets it. */
static bool check_unclaimed(const struct feed_candidate *candidate, struct arena *arena)
{
    const struct pipeline *pipeline = candidate->pipeline;
    if (!candidate->feed.topic || map_get(&pipeline->feed_targets, candidate->target))
        return true;
    for (size_t i = 0; i < pipeline->feed_rule_count; i++)
        if (may_claim(candidate, &pipeline->feed_rules[i], arena))
            return refuse(
                candidate,
                arena_format(arena, "has a topic that feed \"%s\" would give another table",
                             pipeline->feed_rules[i].name),
                "Start the two feeds' topics differently, or give this table a flow of its own.");
    return true;
}

static bool check_alone(const struct feed_candidate *candidate, struct arena *arena)
{
    const struct table *table = candidate->table;
    const struct feed_rule *holder =
        table->name ? map_get(&candidate->pipeline->feed_targets, candidate->target) : NULL;
    const char *rival = holder && holder != candidate->rule ? holder->name : NULL;
    for (size_t i = 0; i < table->feed_count; i++)
        if (slice_equal(target_of(&table->feeds[i], arena), candidate->target))
            rival = table->feeds[i].name;
    if (rival)
        return refuse(candidate,
                      arena_format(arena, "goes to the same place as feed \"%s\"", rival),
                      "Give each feed its own topic or path.");
    if (table->feed_count == FEEDS_PER_TABLE_MAX)
        return refuse(candidate,
                      arena_format(arena, "is above the limit of %d feeds", FEEDS_PER_TABLE_MAX),
                      "Let several readers share one feed.");
    return true;
}

bool feeds_attach(const struct pipeline *pipeline, struct table *table, bool by_pattern,
                  struct arena *arena, const struct feed_rule **culprit, struct error *err)
{
    struct feed feeds[FEEDS_PER_TABLE_MAX] = {0};
    struct arena scratch = {0};
    bool sound = true;
    table->feeds = feeds;
    table->feed_count = 0;
    for (size_t i = 0; sound && i < pipeline->feed_rule_count; i++) {
        const struct feed_rule *rule = *culprit = &pipeline->feed_rules[i];
        if (!feed_rule_covers(rule, table->name))
            continue;
        struct feed_candidate candidate = {pipeline, table, table->name ? table->name : MODEL_NAME,
                                           rule, .err = err};
        candidate.feed = make_feed(pipeline, rule, candidate.table_name, arena);
        candidate.target = target_of(&candidate.feed, &scratch);
        sound = check_place(&candidate) && check_alone(&candidate, &scratch) &&
                (!by_pattern || check_unclaimed(&candidate, &scratch));
        if (sound)
            feeds[table->feed_count++] = candidate.feed;
    }
    arena_free(&scratch);
    table->feed_count = MAX(table->feed_count, 1); /* A zeroed feed is the default. */
    size_t size = table->feed_count * sizeof *feeds;
    table->feeds = memcpy(arena_alloc(arena, size), feeds, size);
    return sound;
}
