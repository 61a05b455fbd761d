#include "processor/plan/feed_targets.h"

#include "base/log.h"
#include "processor/language/path.h"
#include "processor/language/spelling.h"
#include "processor/plan/topics.h"

static const struct feed default_feed;

enum feed_encoding feeds_strictest(const struct table *table)
{
    enum feed_encoding encoding = FEED_JSON;
    for (size_t i = 0; i < table->feed_count; i++)
        encoding = MAX(encoding, table->feeds[i].style.encoding);
    return encoding;
}

const char *feed_target(struct arena *arena, struct feed_home home, const struct table *table,
                        const struct feed *feed)
{
    if (home.name)
        return feed->topic ? feed->topic : topic_name(arena, home.name, table->name, TOPIC_FEED);
    return feed->path ? feed->path : folder_name(arena, home.state_folder, table->name, TOPIC_FEED);
}

static const char *identity_of(struct arena *arena, struct feed_home home,
                               const struct table *table, const struct feed *feed)
{
    const char *target = feed_target(arena, home, table, feed);
    return home.name ? target : path_absolute(arena, target);
}

/* A path is kept relative, so that a pipeline and its state can be moved. */
static const char *place_of(struct arena *arena, struct feed_home home, const struct table *table,
                            const struct feed *feed)
{
    if (!feed->location || strcmp(identity_of(arena, home, table, feed),
                                  identity_of(arena, home, table, &default_feed)) == 0)
        return "";
    if (home.name)
        return feed->location;
    return path_absolute(arena, arena_format(arena, "/%s", feed->location));
}

static struct defined_feed *find_place(const struct definition *definition, const char *place)
{
    for (size_t i = 0; definition && i < definition->feed_count; i++)
        if (strcmp(definition->feeds[i].place, place) == 0)
            return &definition->feeds[i];
    return NULL;
}

const struct defined_feed *feed_find(struct feed_home home, const struct table *table,
                                     const struct feed *feed, const struct definition *stored)
{
    struct arena arena = {0};
    const struct defined_feed *found = find_place(stored, place_of(&arena, home, table, feed));
    arena_free(&arena);
    return found;
}

static const char *label_of(struct arena *arena, const struct table *table, const struct feed *feed)
{
    return feed->name ? arena_format(arena, "feed \"%s\" of table \"%s\"", feed->name, table->name)
                      : arena_format(arena, "the default feed of table \"%s\"", table->name);
}

static bool is_internal(struct arena *arena, struct feed_home home, const struct table *table,
                        const char *identity)
{
    if (home.name)
        return topic_may_be_ours(home.name, identity) &&
               strcmp(strrchr(identity, '.'), ".feed") != 0;
    const char *letters = folder_name(arena, home.state_folder, table->name, TOPIC_DEAD_LETTERS);
    return strcmp(identity, path_absolute(arena, letters)) == 0;
}

static bool claim_targets(struct arena *arena, struct feed_home home, const struct table *table,
                          struct map *taken, struct error *err)
{
    for (const struct feed *feed = table->feeds; feed < table->feeds + table->feed_count; feed++) {
        const char *identity = identity_of(arena, home, table, feed);
        const char *label = label_of(arena, table, feed);
        struct map_item *item = map_place(taken, slice_of(identity));
        if (item->value || is_internal(arena, home, table, identity)) {
            error_set(err, ERROR_USAGE, "feed_invalid", "%s goes to \"%s\", and so does %s", label,
                      feed_target(arena, home, table, feed),
                      item->value ? (const char *)item->value : "Tideline's own data");
            return error_hint(err, "Give each feed its own %s.", home.name ? "topic" : "path");
        }
        item->value = (char *)label;
    }
    return true;
}

bool feeds_check_apart(struct feed_home home, const struct pipeline *pipeline, struct error *err)
{
    struct arena arena = {0};
    struct map taken = {0};
    bool apart = true;
    for (size_t i = 0; apart && i < pipeline->table_count; i++)
        apart = claim_targets(&arena, home, &pipeline->tables[i], &taken, err);
    map_free(&taken);
    arena_free(&arena);
    return apart;
}

/* All rows of a type 1 table are current. */
static struct feed_style style_of(const struct table *table, const struct feed *feed)
{
    struct feed_style style = feed->style;
    style.current_only &= table->scd_type == 2;
    return style;
}

static const char *spell_style(struct arena *arena, struct feed_style style)
{
    return arena_format(arena, "shape = '%s', encoding = '%s', rows = '%s'",
                        spelling_shapes[style.shape], spelling_feed_encodings[style.encoding],
                        spelling_rows[style.current_only]);
}

static bool same_style(struct feed_style a, struct feed_style b)
{
    return a.shape == b.shape && a.encoding == b.encoding && a.current_only == b.current_only;
}

bool feeds_check(struct feed_home home, const struct table *table, const struct definition *stored,
                 struct error *err)
{
    for (size_t i = 0; definition_is_used(stored) && i < table->feed_count; i++) {
        const struct feed *feed = &table->feeds[i];
        const struct defined_feed *known = feed_find(home, table, feed, stored);
        if (!known || same_style(known->style, style_of(table, feed)))
            continue;
        struct arena arena = {0};
        error_set(err, ERROR_USAGE, "feed_changed",
                  "%s would write another kind of record to \"%s\"", label_of(&arena, table, feed),
                  feed_target(&arena, home, table, feed));
        error_detail(err, "stored: %s\nnow:    %s", spell_style(&arena, known->style),
                     spell_style(&arena, style_of(table, feed)));
        arena_free(&arena);
        return error_hint(err,
                          "That would break its readers. Put the options back, or give the feed "
                          "another %s, where it starts with the next change.",
                          home.name ? "topic" : "path");
    }
    return true;
}

bool feeds_same(const struct definition *draft, const struct definition *before)
{
    bool same = draft->feed_count == before->feed_count;
    for (size_t i = 0; same && i < draft->feed_count; i++) {
        const struct defined_feed *now = &draft->feeds[i];
        const struct defined_feed *was = find_place(before, now->place);
        same = was && was->removed == now->removed && same_style(was->style, now->style);
    }
    return same;
}

/* Whether the feed lacks, or would lack, some of the changes that the table has read. */
static bool is_partial(struct feed_home home, const struct table *table, const struct feed *feed,
                       const struct definition *stored)
{
    if (!stored || !definition_is_used(stored))
        return false;
    const struct defined_feed *known = feed_find(home, table, feed, stored);
    return !known || known->partial || known->removed;
}

bool feeds_revise(struct feed_home home, const struct table *table, const int32_t *partition_counts,
                  struct definition *draft)
{
    const struct definition before = *draft;
    bool used = definition_is_used(draft);
    draft->feeds =
        arena_zeroed(&draft->arena, table->feed_count + before.feed_count, sizeof *draft->feeds);
    draft->feed_count = table->feed_count;
    for (size_t i = 0; i < table->feed_count; i++) {
        const struct feed *feed = &table->feeds[i];
        const struct defined_feed *known = feed_find(home, table, feed, &before);
        draft->feeds[i] = (struct defined_feed){
            .place = place_of(&draft->arena, home, table, feed),
            .topic_id = known && !known->removed ? known->topic_id : "",
            .style = style_of(table, feed),
            .partition_count = known              ? known->partition_count
                               : partition_counts ? partition_counts[i]
                                                  : 0,
            .partial = is_partial(home, table, feed, &before),
        };
    }
    for (size_t i = 0; used && i < before.feed_count; i++) {
        if (find_place(draft, before.feeds[i].place))
            continue;
        draft->feeds[draft->feed_count] = before.feeds[i];
        draft->feeds[draft->feed_count++].removed = true;
    }
    return !feeds_same(draft, &before);
}

void feeds_warn(struct feed_home home, const struct table *table, const struct definition *stored)
{
    struct arena arena = {0};
    for (size_t i = 0; i < table->feed_count; i++)
        if (is_partial(home, table, &table->feeds[i], stored))
            log_table_warning(
                table->name,
                "%s lacks the changes that the table read without it, so it does not give "
                "the whole table, and may update or delete rows that it never had. For a "
                "whole feed, use `tideline resend`.",
                label_of(&arena, table, &table->feeds[i]));
    arena_free(&arena);
}
