#include "processor/monitor/history.h"

#include <inttypes.h>

#include "base/text.h"
#include "processor/monitor/overview.h"
#include "processor/monitor/timeline_json.h"

struct inquiry {
    const char *table_name;
    const char **words;
    size_t word_count;
    uint64_t before;

    bool on_files;
    struct overview overview;
    const struct table_overview *live;
    struct view *view;         /* NULL if there is no store yet. */
    struct table_view *stored; /* NULL if the store has nothing of the table. */

    struct found_key *keys;
    size_t key_count;
    bool *homes; /* By shard of keys: whether it could have the key. NULL if any could. */
};

static bool refuse_query(const char *why, struct error *err)
{
    error_set(err, ERROR_USAGE, "query_invalid", "%s", why);
    return error_hint(err, "Ask for /api/history?table=TABLE&key=VALUE, with a key for each key "
                           "column, and for earlier versions &before=NUMBER.");
}

static bool read_query(struct inquiry *inquiry, const struct http_request *request,
                       struct error *err)
{
    inquiry->words =
        arena_zeroed(&inquiry->overview.arena, request->query.count, sizeof *inquiry->words);
    inquiry->before = UINT64_MAX;
    for (size_t i = 0; i < request->query.count; i++) {
        const struct http_field *field = &request->query.items[i];
        if (strlen(field->value.data) != field->value.size)
            return refuse_query("a value has a zero byte, which a JSON string can escape", err);
        if (strcmp(field->name, "table") == 0)
            inquiry->table_name = field->value.data;
        else if (strcmp(field->name, "key") == 0)
            inquiry->words[inquiry->word_count++] = field->value.data;
        else if (strcmp(field->name, "before") != 0)
            return refuse_query("the query has a name other than table, key and before", err);
        else if (!text_to_unsigned(field->value, &inquiry->before) || inquiry->before < 2)
            return refuse_query("before must be the number of a version, above 1", err);
    }
    return (inquiry->table_name && inquiry->word_count) ||
           refuse_query("the query needs a table and a key", err);
}

static bool find_live_table(struct inquiry *inquiry, struct error *err)
{
    for (size_t i = 0; i < inquiry->overview.tables.count; i++) {
        const struct table_overview *table = inquiry->overview.tables.items[i];
        const char *name = table->reading->name;
        if (strcmp(name, inquiry->table_name) == 0 ||
            (!inquiry->live && text_equal_folded(slice_of(name), slice_of(inquiry->table_name))))
            inquiry->live = table;
    }
    if (inquiry->live && inquiry->live->shards.count)
        return true;
    /* Without its shards, nothing could say that a key is absent. */
    if (inquiry->live || (inquiry->overview.unready && !inquiry->overview.tables.count)) {
        error_set(err, ERROR_TABLE, "table_not_open", "this process has not opened table \"%s\"",
                  inquiry->table_name);
        return error_hint(err, "/readyz and /api/status say what it waits for.");
    }
    error_set(err, ERROR_USAGE, "table_unknown", "this run has no table \"%s\"",
              inquiry->table_name);
    return error_hint(err, "/api/status lists its tables.");
}

static const struct shard_overview *live_shard(const struct inquiry *inquiry, int32_t index)
{
    for (size_t i = 0; i < inquiry->live->shards.count; i++)
        if (inquiry->live->shards.items[i].reading->index == index)
            return &inquiry->live->shards.items[i];
    return NULL;
}

static const struct shard_view *stored_shard(const struct inquiry *inquiry, int32_t index)
{
    const struct table_view *table = inquiry->stored;
    bool present = table && index < table->definition->shard_count && table->shards[index].present;
    return present ? &table->shards[index] : NULL;
}

/* Why the store cannot speak for a shard, or NULL. In a group, a copy is left from an earlier time
 * unless the shard runs here now, whether or not it has been marked as stale yet. */
static const char *why_unread(const struct inquiry *inquiry, int32_t index)
{
    const struct shard_overview *live = live_shard(inquiry, index);
    int64_t commit = live ? live->reading->commit : UNKNOWN;
    if (inquiry->on_files || commit != UNKNOWN)
        return stored_shard(inquiry, index) || commit <= 0 ? NULL : "not_stored";
    if (!live || !live->reading->local)
        return "elsewhere";
    return live->activity == ACTIVITY_STOPPED ? "stopped" : "restoring";
}

static bool find_keys(struct inquiry *inquiry, const char *state_folder, struct error *err)
{
    inquiry->view = view_open_local(state_folder, err);
    if (!inquiry->view)
        return error_is(err, "state_missing");
    struct table_view *table = view_find_table(inquiry->view, inquiry->live->reading->name, err);
    if (!table || !table->definition)
        return true;
    inquiry->stored = table;
    for (int32_t i = 0; i < table->definition->shard_count; i++)
        table->shards[i].present &= !why_unread(inquiry, i);
    inquiry->homes = arena_zeroed(&inquiry->view->arena, (size_t)table->definition->key_shard_count,
                                  sizeof(bool));
    return lookup_present_keys(inquiry->view, table, inquiry->words, inquiry->word_count,
                               &inquiry->keys, &inquiry->key_count, inquiry->homes, err);
}

static bool write_matches(const struct inquiry *inquiry, struct buffer *out, struct error *err)
{
    buffer_append(out, SLICE(",\"matches\":["));
    for (size_t i = 0; i < MIN(inquiry->key_count, HISTORY_MATCHES_MAX); i++) {
        const struct found_key *key = &inquiry->keys[i];
        struct key_timeline *timeline =
            timeline_read(inquiry->view, inquiry->stored, key, inquiry->before, err);
        if (!timeline)
            return false;
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        timeline_write_json(out, timeline, inquiry->stored, key);
        timeline_free(timeline);
    }
    buffer_format(out, "],\"match_count\":%zu", inquiry->key_count);
    return true;
}

/* Says, of the shards that could have the key, which were not read, and if any has moved on. */
static void write_doubts(const struct inquiry *inquiry, struct buffer *out)
{
    size_t count = inquiry->stored ? (size_t)inquiry->stored->definition->key_shard_count
                                   : inquiry->live->shards.count;
    bool behind = false;
    buffer_append(out, SLICE(",\"unread\":["));
    for (int32_t i = 0; (size_t)i < count; i++) {
        if (inquiry->homes && !inquiry->homes[i])
            continue;
        const struct shard_overview *live = live_shard(inquiry, i);
        const struct shard_view *stored = stored_shard(inquiry, i);
        behind |= live && live->reading->commit > (stored ? (int64_t)stored->progress.commit : 0);
        const char *reason = why_unread(inquiry, i);
        if (!reason)
            continue;
        buffer_format(out, "%s{\"shard\":%" PRId32 ",\"reason\":\"%s\",\"owner\":",
                      out->data[out->size - 1] == '[' ? "" : ",", i, reason);
        if (live && live->owner && !live->reading->local)
            json_write_string(out, slice_of(live->owner));
        else
            buffer_append(out, SLICE("null"));
        buffer_append_byte(out, '}');
    }
    buffer_format(out, "],\"behind\":%s", behind ? "true" : "false");
}

static bool write_answer(const struct inquiry *inquiry, struct buffer *out, struct error *err)
{
    const struct table_reading *table = inquiry->live->reading;
    const struct definition *stored = inquiry->key_count ? inquiry->stored->definition : NULL;
    const char **keys = stored ? stored->route.keys : table->keys;
    buffer_append(out, SLICE("{\"table\":"));
    json_write_string(out, slice_of(table->name));
    buffer_format(out, ",\"scd_type\":%d,\"keys\":[", stored ? stored->scd_type : table->scd_type);
    for (size_t i = 0; i < (stored ? stored->route.key_count : table->key_count); i++) {
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        json_write_string(out, slice_of(keys[i]));
    }
    buffer_append_byte(out, ']');
    if (!write_matches(inquiry, out, err))
        return false;
    write_doubts(inquiry, out);
    buffer_append(out, SLICE("}\n"));
    return true;
}

static unsigned status_of(const struct error *err)
{
    if (err->class == ERROR_USAGE)
        return error_is(err, "table_unknown") ? 404 : 400;
    return err->class == ERROR_TABLE || error_is(err, "state_busy") ? 503 : 500;
}

void history_serve(const struct monitor_context *context, const struct http_request *request,
                   struct http_response *response)
{
    const struct run_options *run = context->setup.run;
    struct inquiry inquiry = {.on_files = !run->kafka};
    struct error err;
    monitor_take_overview(context, &inquiry.overview);
    response->content_type = CONTENT_TYPE_JSON;
    if (!read_query(&inquiry, request, &err) || !find_live_table(&inquiry, &err) ||
        !find_keys(&inquiry, run->state_folder, &err) ||
        !write_answer(&inquiry, &response->body, &err))
        monitor_refuse(response, status_of(&err), &err);
    view_close(inquiry.view);
    overview_free(&inquiry.overview);
}
