#include "processor/monitor/status.h"

#include <inttypes.h>
#include <stdlib.h>

#include "processor/monitor/lag_poller.h"
#include "processor/monitor/recent.h"
#include "schemas/json/json_write.h"
#include "schemas/types/instant.h"

static const char *const activity_names[] = {
    [ACTIVITY_ELSEWHERE] = "elsewhere", [ACTIVITY_RUNNING] = "running",
    [ACTIVITY_WAITING] = "waiting",     [ACTIVITY_RESTORING] = "restoring",
    [ACTIVITY_STOPPED] = "stopped",     [ACTIVITY_INCOMPLETE] = "incomplete",
};

/* Puts the comma that a member or an element needs before it. */
static void separate(struct buffer *out)
{
    if (!strchr("{[", out->data[out->size - 1]))
        buffer_append_byte(out, ',');
}

static void put_name(struct buffer *out, const char *name)
{
    separate(out);
    json_write_string(out, slice_of(name));
    buffer_append_byte(out, ':');
}

static void put_raw(struct buffer *out, const char *name, const char *json)
{
    put_name(out, name);
    buffer_append(out, slice_of(json));
}

/* Puts the name, and returns whether its value is still to come. */
static bool put_or_null(struct buffer *out, const char *name, bool known)
{
    put_raw(out, name, known ? "" : "null");
    return known;
}

static void put_text(struct buffer *out, const char *name, const char *text)
{
    if (put_or_null(out, name, text))
        json_write_string(out, slice_of(text));
}

static void put_number(struct buffer *out, const char *name, int64_t number)
{
    if (put_or_null(out, name, number != UNKNOWN))
        buffer_format(out, "%" PRId64, number);
}

static void put_seconds(struct buffer *out, const char *name, int64_t ms)
{
    if (put_or_null(out, name, ms != UNKNOWN))
        monitor_write_seconds(out, ms);
}

static void put_time(struct buffer *out, const char *name, int64_t wall_ms)
{
    if (put_or_null(out, name, wall_ms > 0))
        instant_write(out, (struct instant){wall_ms / 1000, (int32_t)(wall_ms % 1000) * 1000000});
}

static void put_counts(struct buffer *out, const struct counters *counters)
{
    static const struct {
        const char *name;
        enum count count;
    } counts[] = {
        {"events", COUNT_RECORDS},  {"inserts", COUNT_INSERTS},  {"updates", COUNT_UPDATES},
        {"deletes", COUNT_DELETES}, {"late", COUNT_LATE},        {"repeated", COUNT_REPEATED},
        {"tied", COUNT_TIED},       {"bad", COUNT_DEAD_LETTERS},
    };
    put_raw(out, "counts", "{");
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        put_number(out, counts[i].name, (int64_t)counters->counts[counts[i].count]);
    buffer_append_byte(out, '}');
    put_raw(out, "dead_letters", "{");
    for (size_t i = 0; i < counters->causes.count; i++)
        put_number(out, counters->causes.items[i].code, (int64_t)counters->causes.items[i].count);
    buffer_append_byte(out, '}');
}

static void put_shard(struct buffer *out, const struct shard_overview *shard, const char *own_name)
{
    const struct shard_reading *reading = shard->reading;
    separate(out);
    buffer_append_byte(out, '{');
    put_number(out, "shard", reading->index);
    put_text(out, "source", reading->source);
    put_number(out, "partition", reading->reads == READS_FILES ? UNKNOWN : reading->partition);
    put_number(out, "offset", shard->offset);
    put_number(out, "end", shard->end);
    put_number(out, "lag", shard->lag_records);
    put_seconds(out, "lag_seconds", shard->lag_ms);
    put_text(out, "state", activity_names[shard->activity]);
    put_text(out, "owner", reading->local ? own_name : shard->owner);
    put_raw(out, "local", reading->local ? "true" : "false");
    put_number(out, "restore_remaining", reading->local ? reading->restore_remaining : UNKNOWN);
    buffer_append_byte(out, '}');
}

static void put_table(struct buffer *out, const struct overview *overview,
                      const struct table_overview *table, const char *own_name)
{
    const struct table_reading *reading = table->reading;
    struct table_totals totals = overview_add_up(overview, table);
    separate(out);
    buffer_append_byte(out, '{');
    put_text(out, "table", reading->name);
    put_number(out, "scd_type", reading->scd_type);
    put_raw(out, "keys", "[");
    for (size_t i = 0; i < reading->key_count; i++) {
        separate(out);
        json_write_string(out, slice_of(reading->keys[i]));
    }
    buffer_append_byte(out, ']');
    put_text(out, "state", activity_names[totals.activity]);
    put_number(out, "lag", totals.lag_records);
    put_seconds(out, "lag_seconds", totals.lag_ms);
    put_number(out, "lag_bytes", totals.unread_bytes);
    put_time(out, "committed_at", table->counters.committed_ms);
    put_number(out, "state_bytes", totals.state_bytes);
    put_counts(out, &table->counters);
    if (put_or_null(out, "error", totals.error)) {
        buffer_append_byte(out, '{');
        monitor_write_error(out, totals.error->code, totals.error->message, totals.error->hint);
        buffer_append_byte(out, '}');
    }
    put_raw(out, "shards", "[");
    for (size_t i = 0; i < table->shards.count; i++)
        put_shard(out, &table->shards.items[i], own_name);
    buffer_format(out, "]}");
}

static void put_complaints(struct buffer *out, struct recent *recent)
{
    size_t count;
    struct complaint *complaints = recent_list(recent, &count);
    put_raw(out, "errors", "[");
    for (size_t i = 0; i < count; i++) {
        const struct error *error = &complaints[i].error;
        separate(out);
        buffer_append_byte(out, '{');
        put_time(out, "at", complaints[i].at_ms);
        put_number(out, "count", (int64_t)complaints[i].count);
        put_text(out, "level", complaints[i].level == LOG_LEVEL_ERROR ? "error" : "warning");
        put_text(out, "table", complaints[i].table[0] ? complaints[i].table : NULL);
        separate(out);
        monitor_write_error(out, error->code, error->message, error->hint);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
    free(complaints);
}

void status_serve(const struct monitor_context *context, const struct http_request *request,
                  struct http_response *response)
{
    static const char *const access_names[] = {
        [ROWS_OPEN] = "open", [ROWS_TOKEN] = "token", [ROWS_OFF] = "off"};
    (void)request;
    const struct run_options *run = context->setup.run;
    struct overview overview;
    monitor_take_overview(context, &overview);
    const char *own_name = lag_poller_own_name(run, &overview);
    struct buffer *out = &response->body;
    response->content_type = CONTENT_TYPE_JSON;
    buffer_append_byte(out, '{');
    put_text(out, "name", run->kafka ? run->name : NULL);
    put_text(out, "version", context->setup.version);
    put_text(out, "member", own_name);
    put_time(out, "started_at", context->started_ms);
    put_time(out, "now", overview.wall_ms);
    put_raw(out, "ready", overview.unready ? "false" : "true");
    put_text(out, "row_data", access_names[context->row_access]);
    put_raw(out, "tables", "[");
    for (size_t i = 0; i < overview.tables.count; i++)
        put_table(out, &overview, overview.tables.items[i], own_name);
    buffer_append_byte(out, ']');
    put_complaints(out, context->recent);
    buffer_format(out, "}\n");
    overview_free(&overview);
}
