#include "processor/monitor/timeline_json.h"

#include <inttypes.h>

#include "schemas/json/json_read.h"

/* __START_AT and __END_AT, which a version gives as its `start` and `end`. */
#define STAMP_COLUMN_COUNT 2

static const char *const json_types[] = {
    [JSON_NULL] = "null",     [JSON_BOOLEAN] = "boolean", [JSON_NUMBER] = "number",
    [JSON_STRING] = "string", [JSON_ARRAY] = "array",     [JSON_OBJECT] = "object",
};

static const char *json_boolean(bool value)
{
    return value ? "true" : "false";
}

/* Leaves the object open. A string's text has no quotes or escapes; any other is its JSON. */
static void open_value(struct buffer *out, struct slice json)
{
    struct slice text = json.size ? json : SLICE("null");
    enum json_kind kind = json_kind_of(text);
    struct buffer scratch = {0};
    if (kind == JSON_STRING)
        text = json_unescaped(&scratch, json_inside(text));
    size_t size = MIN(text.size, VALUE_SHOWN_BYTES_MAX);
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    buffer_format(out, "{\"type\":\"%s\",%s\"text\":", json_types[kind],
                  size < text.size ? "\"cut\":true," : "");
    json_write_string(out, (struct slice){text.data, size});
    buffer_free(&scratch);
}

static void write_value(struct buffer *out, struct slice json)
{
    open_value(out, json);
    buffer_append_byte(out, '}');
}

static void write_stamp(struct buffer *out, const char *name, struct stamp stamp)
{
    buffer_format(out, ",\"%s\":", name);
    if (stamp.sort.size == 0) {
        buffer_append(out, SLICE("null"));
        return;
    }
    struct buffer json = {0};
    stamp_write(&json, stamp);
    open_value(out, buffer_slice(&json));
    if (value_kind_of(stamp.sort) == VALUE_INSTANT && json.data[0] == '"') {
        buffer_append(out, SLICE(",\"instant\":"));
        value_write(out, stamp.sort, JSON_SPELLING_PLAIN);
    }
    buffer_append_byte(out, '}');
    buffer_free(&json);
}

static void write_time(struct buffer *out, const char *name, int64_t wall_ms)
{
    buffer_format(out, ",\"%s\":", name);
    if (wall_ms > 0 && wall_ms < INT64_MAX / 1000000)
        instant_write(out, instant_from_nanos(wall_ms * 1000000));
    else
        buffer_append(out, SLICE("null"));
}

static const char *place_of(const struct history_version *version, struct stamp stamp)
{
    if (version->start.sort.size && stamp_compare(stamp, version->start) <= 0)
        return stamp_compare(stamp, version->start) < 0 ? "before" : "start";
    if (version->end.sort.size && stamp_compare(stamp, version->end) >= 0)
        return stamp_compare(stamp, version->end) > 0 ? "after" : "end";
    return "within";
}

static void write_change(struct buffer *out, const struct history_version *version,
                         const struct timeline_change *listed)
{
    const struct history_change *change = &listed->change;
    buffer_format(out, "{\"op\":\"%s\",\"late\":%s,\"place\":\"%s\"", change->op,
                  json_boolean(listed->late), place_of(version, change->stamp));
    write_stamp(out, "stamp", change->stamp);
    write_time(out, "applied_at", change->applied_ms);
    buffer_append(out, SLICE(",\"source\":"));
    if (change->source)
        json_write_string(out, slice_of(change->source));
    else
        buffer_append(out, SLICE("null"));
    if (change->from_file)
        buffer_append(out, SLICE(",\"partition\":null"));
    else
        buffer_format(out, ",\"partition\":%" PRId32, change->partition);
    buffer_format(out, ",\"offset\":\"%" PRId64 "\"}", change->offset);
}

static void write_cells(struct buffer *out, const struct slice *cells, const struct slice *previous,
                        size_t count)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        open_value(out, cells[i]);
        if (previous && !value_equal(previous[i], cells[i])) {
            buffer_append(out, SLICE(",\"was\":"));
            write_value(out, previous[i]);
        }
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_version(struct buffer *out, const struct timeline_version *kept,
                          const struct timeline_version *previous, size_t column_count)
{
    const struct history_version *version = &kept->version;
    buffer_format(out, "{\"number\":%" PRIu64, kept->number);
    write_stamp(out, "start", version->start);
    write_stamp(out, "end", version->end);
    buffer_format(
        out, ",\"deleted\":%s,\"late\":%s,\"values\":",
        json_boolean(!version->has_row || (version->end.sort.size && !version->succeeded)),
        json_boolean(kept->late));
    if (version->has_row)
        write_cells(out, version->cells, previous ? previous->version.cells : NULL, column_count);
    else
        buffer_append(out, SLICE("null"));
    buffer_format(out, ",\"change_count\":%" PRIu64 ",\"changes\":[", kept->change_count);
    for (size_t i = 0; i < kept->listed_count; i++) {
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        write_change(out, version, &kept->changes[i]);
    }
    buffer_append(out, SLICE("]}"));
}

static void write_key(struct buffer *out, const struct route *route, struct slice key)
{
    struct buffer json = {0};
    for (size_t i = 0; i < route->key_count; i++) {
        json.size = 0;
        value_write(&json, value_take(&key), JSON_SPELLING_PLAIN);
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        write_value(out, buffer_slice(&json));
    }
    buffer_free(&json);
}

void timeline_write_json(struct buffer *out, const struct key_timeline *timeline,
                         const struct table_view *table, const struct found_key *key)
{
    buffer_append(out, SLICE("{\"key\":["));
    write_key(out, &table->definition->route, key->key);
    buffer_format(out,
                  "],\"shard\":%" PRId32 ",\"version_count\":%" PRIu64 ",\"change_count\":%" PRIu64,
                  key->shard, timeline->version_count, timeline->change_count);
    write_time(out, "stored_at", table->shards[key->shard].progress.committed_ms);

    size_t column_count =
        timeline->columns.count - (table->definition->scd_type == 2 ? STAMP_COLUMN_COUNT : 0);
    buffer_append(out, SLICE(",\"columns\":["));
    for (size_t i = 0; i < column_count; i++) {
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        json_write_string(out, timeline->columns.items[i].name);
    }
    buffer_append(out, SLICE("],\"versions\":["));
    for (size_t i = 0; i < timeline->count; i++) {
        buffer_append(out, i ? SLICE(",") : NO_SLICE);
        write_version(out, timeline->versions[i],
                      i ? timeline->versions[i - 1] : timeline->previous, column_count);
    }
    buffer_append(out, SLICE("]}"));
}
