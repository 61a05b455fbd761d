#include "processor/export/origin.h"

#include <unistd.h>

#include "processor/plan/topics.h"
#include "processor/query/mirror.h"
#include "processor/query/repair_ranges.h"

static struct view *open_view(const struct export_options *options, struct error *err)
{
    return options->broker
               ? view_open_group(options->broker, options->name, options->state_folder, err)
               : view_open_local(options->state_folder, err);
}

static const char *locate(const struct export_options *options, const struct table_view *table,
                          const struct defined_feed *feed, struct arena *arena)
{
    if (options->broker)
        return feed->place[0] ? arena_text(arena, slice_of(feed->place))
                              : topic_name(arena, options->name, table->name, TOPIC_FEED);
    if (options->feed)
        return options->feed;
    if (!feed->place[0])
        return folder_name(arena, options->state_folder, table->name, TOPIC_FEED);
    /* The place was relative to the pipeline file, whose folder is not stored. */
    const char *here = arena_format(arena, ".%s", feed->place);
    return access(here, F_OK) == 0 ? here : NULL;
}

/* The first that will do. Those that were removed are last. */
static const struct defined_feed *choose_feed(const struct export_options *options,
                                              const struct table_view *table, struct arena *arena)
{
    for (size_t i = 0; i < table->definition->feed_count; i++) {
        const struct defined_feed *feed = &table->definition->feeds[i];
        if (feed_style_is_default(feed->style) &&
            (!options->feed || strcmp(locate(options, table, feed, arena), options->feed) == 0))
            return feed;
    }
    return NULL;
}

static bool describe(struct export_origin *origin, const struct export_options *options,
                     const struct view *view, const struct table_view *table, struct arena *arena,
                     struct error *err)
{
    if (!table->definition) {
        *err = *table->problem;
        return false;
    }
    if (!options->broker && !view_is_of_files(view)) {
        error_set(err, ERROR_USAGE, "brokers_missing", "the feed of table \"%s\" is a topic",
                  table->name);
        return error_hint(err, "Give the brokers with -b, and --name %s.", view->name);
    }
    if (!options->broker && !view_check_whole(view, table, err))
        return false;
    const struct defined_feed *feed = choose_feed(options, table, arena);
    if (!feed) {
        error_set(err, ERROR_USAGE, "feed_missing", "table \"%s\" has no iud feed to export%s",
                  table->name, options->feed ? " in that place" : "");
        return error_hint(err, "It needs one with the default shape, encoding and rows. Add it "
                               "with CREATE FEED, and fill it with `tideline resend`.");
    }
    origin->token = place_token(slice_of(arena_format(arena, "%s/%s", view->name, table->name)));
    origin->feed =
        (struct span_feed){locate(options, table, feed, arena), options->broker,
                           options->allows_gap, .partition_count = feed->partition_count};
    if (!origin->feed.location) {
        error_set(err, ERROR_USAGE, "feed_missing",
                  "cannot find the feed of table \"%s\" at \".%s\"", table->name, feed->place);
        return error_hint(err,
                          "Give its folder with --feed, or run in the pipeline file's folder.");
    }
    if (!options->broker) {
        origin->feed.commit = (int64_t)table->shards[0].progress.commit;
        origin->feed.record_count = (int64_t)(table_view_count(table, COUNT_INSERTS) +
                                              table_view_count(table, COUNT_UPDATES) +
                                              table_view_count(table, COUNT_DELETES));
    } else if ((feed->partial || feed->removed) && !options->allows_gap) {
        span_refuse_gap(origin->feed.location, err);
        return error_detail(err, "The table has run without this feed.");
    }
    return true;
}

bool origin_find(struct export_origin *origin, const struct export_options *options,
                 struct arena *arena, struct error *err)
{
    struct view *view = open_view(options, err);
    const struct table_view *table = view ? view_find_table(view, options->table, err) : NULL;
    bool found = table && describe(origin, options, view, table, arena, err);
    view_close(view);
    return found;
}

static void add_columns(struct columns *to, const struct columns *from)
{
    for (size_t i = 0; i < from->count; i++) {
        size_t at = columns_find(to, from->items[i].name);
        if (at == NO_COLUMN)
            at = columns_add(to, from->items[i].name, false);
        columns_set_type(to, at, from->items[i].type);
    }
}

bool origin_read_columns(const struct export_options *options, struct columns *columns,
                         struct error *err)
{
    struct view *view = open_view(options, err);
    struct table_view *table = view ? view_find_table(view, options->table, err) : NULL;
    bool read = table && mirror_follow(view, table, err) && view_check_whole(view, table, err);
    for (int32_t i = 0; read && i < table->definition->key_shard_count; i++) {
        struct repair_ranges repair_ranges = {0};
        read = repair_ranges_load(&repair_ranges, view->store, table->shards[i].space, err);
        for (size_t repair_range = 0; read && repair_range < repair_ranges.count; repair_range++)
            add_columns(columns, &repair_ranges.items[repair_range].columns);
        repair_ranges_free(&repair_ranges);
    }
    view_close(view);
    return read;
}
