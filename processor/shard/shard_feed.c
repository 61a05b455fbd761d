/* shard_feed.c: writes the loaded key's differences to each of the table's feeds.
 *
 * A typed feed's schema follows the columns, which change as records are bound, ahead of the fold.
 * So each change is queued with the version of the feeds' schemas that it was accepted under, and
 * its records are the same however many others were bound with it. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/shard/shard_internal.h"
#include "schemas/feed/current.h"
#include "schemas/feed/shape.h"
#include "schemas/feed/typed.h"
#include "schemas/row/row.h"

struct feed_version {
    struct feed_version *older;
    uint64_t revision; /* Of the columns. */
    enum value_kind stamp_kind;
    bool registered;
    struct typed_feed *feeds[]; /* NULL where a feed is plain JSON. */
};

static void free_feed_versions(const struct shard *shard, struct feed_version *feed_version)
{
    while (feed_version) {
        struct feed_version *older = feed_version->older;
        for (size_t i = 0; i < shard->setup.table->feed_count; i++)
            typed_feed_free(feed_version->feeds[i]);
        free(feed_version);
        feed_version = older;
    }
}

/* False until the shard has had a row. */
static bool find_keys(struct shard *shard)
{
    const struct route *route = &shard->setup.definition->route;
    while (shard->key_columns.count < route->key_count) {
        size_t column =
            columns_find(&shard->columns, slice_of(route->keys[shard->key_columns.count]));
        if (column == NO_COLUMN)
            return false;
        UNDO_SAVE(shard->undo, shard->key_columns.count);
        LIST_PUSH(shard->key_columns, column);
    }
    return route->key_count > 0;
}

static bool keys_have_types(struct shard *shard)
{
    bool typed = find_keys(shard);
    for (size_t i = 0; typed && i < shard->key_columns.count; i++)
        typed = shard->columns.items[shard->key_columns.items[i]].type.kind != TYPE_UNKNOWN;
    return typed;
}

/* The first change that can give a record decides it for good. `change` may be NULL. */
static enum value_kind find_stamp_kind(const struct shard *shard, const struct change *change)
{
    const struct progress *progress = &shard->progress;
    if (progress->feed_stamp_kind != VALUE_NULL || !change ||
        (change->kind != CHANGE_UPSERT && progress->counts[COUNT_VERSIONS] == 0))
        return progress->feed_stamp_kind;
    for (size_t i = 0; i < shard->setup.table->flow_count; i++)
        if (shard->setup.table->flows[i].sequence_is_struct)
            return VALUE_NESTED;
    return progress->sequence_kinds.size ? (enum value_kind)progress->sequence_kinds.data[0]
                                         : value_kind_of(change->stamp.sort);
}

static struct type find_sequence_type(const struct shard *shard)
{
    const struct table *table = shard->setup.table;
    if (table->flows->snapshot)
        return (struct type){0};
    const struct field *field = &table->flows->fields[table->flows->sequence[0]];
    struct slice name = slice_of(field->parts[0]);
    for (size_t i = 0; i < table->declared_count; i++)
        if (text_equal_folded(table->declared[i].name, name))
            return table->declared[i].type;
    size_t column = columns_find(&shard->columns, name);
    return column == NO_COLUMN ? (struct type){0} : shard->columns.items[column].type;
}

static struct feed_version *new_feed_version(const struct shard *shard, enum value_kind stamp_kind)
{
    const struct table *table = shard->setup.table;
    struct typed_table typed = {
        .name = table->name,
        .scd_type = table->scd_type,
        .columns = &shard->columns,
        .keys = shard->key_columns.items,
        .key_count = shard->key_columns.count,
        .stamp_kind = stamp_kind,
        .sequence_type = find_sequence_type(shard),
    };
    struct feed_version *feed_version =
        memory_zeroed(1, sizeof *feed_version + table->feed_count * sizeof *feed_version->feeds);
    feed_version->revision = shard->columns.revision;
    feed_version->stamp_kind = stamp_kind;
    for (size_t i = 0; i < table->feed_count; i++)
        if (table->feeds[i].style.encoding != FEED_JSON)
            feed_version->feeds[i] = typed_feed_new(table->feeds[i].style, &typed);
    return feed_version;
}

static bool is_up_to_date(const struct shard *shard, const struct feed_version *feed_version,
                          enum value_kind stamp_kind)
{
    return feed_version && feed_version->revision == shard->columns.revision &&
           feed_version->stamp_kind == stamp_kind;
}

static bool check_change(const struct shard *shard, struct feed_version *feed_version,
                         const struct change *change, struct error *err)
{
    struct slice row = change->kind == CHANGE_UPSERT ? change->row : NO_SLICE;
    for (size_t i = 0; i < shard->setup.table->feed_count; i++)
        if (feed_version->feeds[i] &&
            !typed_feed_check(feed_version->feeds[i], row, change->stamp, err))
            return false;
    return true;
}

static bool register_feed_version(const struct shard_setup *setup,
                                  struct feed_version *feed_version, struct error *err)
{
    for (size_t i = 0; setup->feed_topics && i < setup->table->feed_count; i++)
        if (feed_version->feeds[i] && !typed_feed_register(feed_version->feeds[i], setup->registry,
                                                           setup->feed_topics[i], err))
            return false;
    feed_version->registered = true;
    return true;
}

bool shard_feeds_register(struct shard *shard, struct error *err)
{
    while (shard->feeds.newest && !shard->feeds.newest->registered) {
        struct feed_version *oldest = shard->feeds.newest;
        while (oldest->older && !oldest->older->registered)
            oldest = oldest->older;
        if (!register_feed_version(&shard->setup, oldest, err))
            return false;
    }
    return true;
}

static void drop_draft(void *target, struct slice saved)
{
    struct shard *shard = target;
    (void)saved;
    free_feed_versions(shard, shard->feeds.draft);
    shard->feeds.draft = NULL;
}

static void drop_newest(void *target, struct slice saved)
{
    struct shard *shard = target;
    struct feed_version *newest = shard->feeds.newest;
    (void)saved;
    shard->feeds.newest = newest->older;
    newest->older = NULL;
    free_feed_versions(shard, newest);
}

static bool accept_draft(struct shard *shard, struct error *err)
{
    struct shard_feeds *feeds = &shard->feeds;
    if (!shard->undo && !register_feed_version(&shard->setup, feeds->draft, err))
        return false;
    undo_push(shard->undo, drop_newest, shard, NO_SLICE);
    UNDO_SAVE(shard->undo, shard->progress.feed_stamp_kind);
    shard->progress.feed_stamp_kind = feeds->draft->stamp_kind;
    feeds->draft->older = feeds->newest;
    feeds->newest = feeds->draft;
    feeds->draft = NULL;
    return true;
}

/* `change` may be NULL. No schema is registered for the sake of one that is refused. */
static bool renew(struct shard *shard, const struct change *change, struct error *err)
{
    struct shard_feeds *feeds = &shard->feeds;
    enum value_kind stamp_kind = find_stamp_kind(shard, change);
    if (is_up_to_date(shard, feeds->newest, stamp_kind))
        return !change || check_change(shard, feeds->newest, change, err);
    if (stamp_kind == VALUE_NULL || !keys_have_types(shard))
        return true; /* The typed feeds have never had a row, so they have none to delete. */
    if (!is_up_to_date(shard, feeds->draft, stamp_kind)) {
        free_feed_versions(shard, feeds->draft);
        feeds->draft = new_feed_version(shard, stamp_kind);
        undo_push(shard->undo, drop_draft, shard, NO_SLICE);
    }
    return (!change || check_change(shard, feeds->draft, change, err)) && accept_draft(shard, err);
}

bool shard_feeds_admit(struct shard *shard, const struct change *change, struct error *err)
{
    return shard->feeds.encoding == FEED_JSON ||
           ((change->kind != CHANGE_UPSERT ||
             typed_check_known(shard->feeds.encoding, &shard->columns, change->row, err)) &&
            renew(shard, change, err));
}

bool shard_feeds_admit_reply(struct shard *shard, const struct inbox_message *reply,
                             struct error *err)
{
    /* Its columns are added now, so that applying a job never adds one. */
    shard->value.size = 0;
    row_from_named(&shard->value, &shard->columns, reply->named_row, CELL_OWN);
    return shard->feeds.encoding == FEED_JSON || renew(shard, NULL, err);
}

bool shard_prepare_sweep(struct shard *shard, struct error *err)
{
    if (shard->feeds.encoding == FEED_JSON || shard->feeds.newest)
        return true;
    if (!renew(shard, NULL, err))
        return false;
    shard->feeds.in_use = shard->feeds.newest;
    return true;
}

void shard_feeds_catch_up(struct shard *shard)
{
    struct feed_version *newest = shard->feeds.in_use = shard->feeds.newest;
    if (!newest)
        return;
    free_feed_versions(shard, newest->older);
    newest->older = NULL;
}

void shard_feeds_close(struct shard *shard)
{
    free_feed_versions(shard, shard->feeds.newest);
    free_feed_versions(shard, shard->feeds.draft);
    buffer_free(&shard->feeds.line);
}

/* Writes the key as a JSON object: the same bytes for equal keys, so that they share a partition.
 */
static struct slice write_keys(struct shard *shard, struct slice key)
{
    shard->keys.size = 0;
    for (size_t i = 0; i < shard->key_columns.count; i++) {
        buffer_append(&shard->keys, shard->columns.items[shard->key_columns.items[i]].label);
        value_write(&shard->keys, value_take(&key), JSON_SPELLING_PLAIN);
    }
    buffer_append_byte(&shard->keys, '}');
    shard->keys.data[0] = '{';
    return buffer_slice(&shard->keys);
}

static void warn_of_unfit(const struct shard *shard, const struct feed *feed, struct slice column)
{
    if (!shard_first_warning(shard, WARNING_UNFIT))
        return;
    log_table_warning(
        shard->setup.table->name,
        "table \"%s\": column \"%.*s\" has a value that its type in feed \"%s\" cannot hold. "
        "%s.",
        shard->setup.table->name, SLICE_ARGS(column), feed->name,
        feed->style.encoding == FEED_AVRO
            ? "It is older than the feed. Such values are null there, and are given in the "
              "header " FEED_UNFIT_HEADER "; a row with such a key is left out"
            : "In such records, the field is a string");
}

/* False if the row is one that this feed has never had. */
static bool encode(struct shard *shard, struct feed_record *record)
{
    const struct feed *feed = &shard->setup.table->feeds[record->feed];
    struct feed_version *feed_version = shard->feeds.in_use;
    if (feed->style.encoding == FEED_AVRO && !shard->setup.feed_topics)
        return true;
    if (!feed_version)
        return false;
    struct typed_record typed;
    bool encoded =
        typed_feed_encode(feed_version->feeds[record->feed], record->key, record->value, &typed);
    if (typed.unfit_column.data)
        warn_of_unfit(shard, feed, typed.unfit_column);
    record->key = typed.key;
    record->value = typed.value;
    record->unfit = typed.unfit;
    return encoded;
}

/* The value alone, unless it needs its key or its feed's name to be understood. */
static struct slice line_of(struct shard *shard, const struct feed_record *record)
{
    const struct table *table = shard->setup.table;
    const struct feed *feed = &table->feeds[record->feed];
    bool named = shard->setup.dry_run && table->feed_count > 1;
    if (!named && feed->style.shape != SHAPE_UPSERT)
        return record->value;
    struct buffer *line = &shard->feeds.line;
    buffer_set(line, named ? SLICE("{\"feed\":") : SLICE("{"));
    if (named) {
        json_write_string(line, slice_of(feed->name));
        buffer_append_byte(line, ',');
    }
    buffer_append(line, SLICE("\"key\":"));
    buffer_append(line, record->key);
    buffer_append(line, SLICE(",\"value\":"));
    buffer_append(line, record->value.data ? record->value : SLICE("null"));
    buffer_append_byte(line, '}');
    return buffer_slice(line);
}

static void write_record(struct shard *shard, size_t feed, struct slice keys,
                         const struct difference *difference)
{
    const struct shard_setup *setup = &shard->setup;
    struct feed_style style = setup->table->feeds[feed].style;
    struct shape_context context = {setup->table->name, &shard->columns, shard->fold.now_ms};
    shard->key.size = shard->value.size = 0;
    iud_write_key(&shard->key, keys, difference);
    shape_write_value(&shard->value, style.shape, &context, difference);
    struct feed_record record = {
        .feed = feed,
        .keys = keys,
        .key = buffer_slice(&shard->key),
        .value = shard->value.size ? buffer_slice(&shard->value) : NO_SLICE,
    };
    if (style.encoding != FEED_JSON && !encode(shard, &record))
        return;
    if (!setup->feed_topics)
        record.value = line_of(shard, &record);
    setup->output.feed(setup->output.context, &record);
}

void shard_feeds_write(struct shard *shard, struct slice key)
{
    const struct table *table = shard->setup.table;
    if (!find_keys(shard)) {
        shard->fold.damaged = true;
        return;
    }
    struct slice keys = write_keys(shard, key);
    const struct difference *end = shard->fold.differences.items + shard->fold.differences.count;
    for (size_t i = 0; i < table->feed_count; i++) {
        const struct difference *next = shard->fold.differences.items;
        if (table->feeds[i].style.current_only)
            for (struct difference current; current_next(&next, end, &current);)
                write_record(shard, i, keys, &current);
        else
            for (; next < end; next++)
                write_record(shard, i, keys, next);
    }
}
