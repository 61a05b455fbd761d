/* maxwell.c: Maxwell's messages. */
#include "base/text.h"
#include "schemas/envelope/envelope.h"
#include "schemas/types/instant.h"

#define KEY_PREFIX "pk."

static const char *const row_types[] = {"insert", "update", "delete", "bootstrap-insert", NULL};
static const char *const notice_types[] = {
    "bootstrap-start", "bootstrap-complete", "table-create",  "table-alter", "table-drop",
    "database-create", "database-alter",     "database-drop", NULL};

/* "master.000006:800911", then `xoffset`. The last row of a transaction has `commit` instead. */
static bool read_position(const struct json_token *message, struct event *event, struct error *err)
{
    const struct json_token *position = envelope_member(message, "position");
    const struct json_token *offset = envelope_member(message, "xoffset");
    uint64_t *parts = event->position.parts;
    if (envelope_is_blank(position))
        return true;
    struct slice text = envelope_bare(position);
    if (!envelope_binlog_number(text_take_field(&text, ':'), &parts[0]) ||
        !text_to_unsigned(text, &parts[1]))
        return envelope_refuse("position", "a binlog file and an offset", err);
    event->position.count = 3;
    envelope_server(envelope_member(message, "server_id"), envelope_member(message, "gtid"), event);
    if (envelope_says(envelope_member(message, "commit"), SLICE("true")))
        parts[2] = UINT64_MAX;
    else if (offset)
        return envelope_number(offset, "xoffset", &parts[2], err);
    return true;
}

/* An update lacks the columns that a minimal row image left out, and under output_nulls=false those
 * that are null. One that has become null is in `old`, so any other is unchanged either way. */
static const struct json_token *add_nulled(struct reading *reading, const struct json_token *data,
                                           const struct json_token *old)
{
    struct json_token *row = NULL;
    for (const struct json_token *at = old + 1; at < old + old->span; at += at->span) {
        if (json_member(data, json_unescaped(&reading->scratch, at->name)))
            continue;
        if (!row) {
            row = envelope_object(reading, data, data->span + old->span);
            for (size_t i = 1; i < data->span; i += data[i].span)
                envelope_add(row, &data[i]);
        }
        struct json_token nulled = envelope_token(at->name, SLICE("null"));
        envelope_add(row, &nulled)->name_escaped = at->name_escaped;
    }
    return row ? row : data;
}

static bool read_notice(const struct json_token *message, const struct json_token *type,
                        struct event *event, struct error *err)
{
    event->kind = EVENT_NOTHING;
    event->snapshot_part = envelope_says(type, SLICE("\"bootstrap-start\""))      ? SNAPSHOT_FIRST
                           : envelope_says(type, SLICE("\"bootstrap-complete\"")) ? SNAPSHOT_LAST
                                                                                  : SNAPSHOT_NONE;
    event->ddl = envelope_text(envelope_member(message, "sql"));
    event->ddl_kind = envelope_says(type, SLICE("\"table-drop\"")) ? DDL_DROPS_TABLE : DDL_NONE;
    /* A schema change has its time in milliseconds, which takes more digits than seconds ever do.
     */
    const struct json_token *time = envelope_member(message, "ts");
    uint64_t unit_ns = time && time->text.size > strlen("99999999999") ? 1000000 : NANOS_PER_SECOND;
    return envelope_epoch(time, "ts", unit_ns, event, err) && read_position(message, event, err);
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *type = envelope_member(message, "type");
    if (!type)
        return envelope_refuse_foreign("a Maxwell message", "type", err);
    event->table.database = envelope_text(envelope_member(message, "database"));
    event->table.table = envelope_text(envelope_member(message, "table"));
    event->provenance = provenance_of(PRODUCER_MAXWELL);
    if (envelope_is_among(type, notice_types))
        return read_notice(message, type, event, err);
    if (!envelope_is_among(type, row_types))
        return envelope_refuse("type", "a row change, a schema change or a bootstrap", err);

    event->kind = envelope_says(type, SLICE("\"delete\"")) ? EVENT_DELETE : EVENT_UPSERT;
    event->snapshot = envelope_says(type, SLICE("\"bootstrap-insert\""));
    event->operation = type;
    event->snapshot_part = event->snapshot ? SNAPSHOT_ROW : SNAPSHOT_NONE;
    event->provenance.inserts = envelope_says(type, SLICE("\"insert\""));
    event->source = message;
    event->row = envelope_member(message, "data");
    event->old_row =
        envelope_says(type, SLICE("\"update\"")) ? envelope_member(message, "old") : NULL;
    event->row_has_key = event->old_row_sparse = true;
    if (!event->row || event->row->kind != JSON_OBJECT)
        return envelope_refuse("data", "an object", err);
    if (event->old_row && event->old_row->kind != JSON_OBJECT)
        return envelope_refuse("old", "an object", err);
    /* Maxwell leaves out an empty `old`, as that of a minimal image is. `data` then has the key and
     * at least one changed column. */
    bool may_be_minimal = event->old_row || (event_updates(event) && event->row->span > 2);
    event->sparse = may_be_minimal && envelope_leaves_out_unchanged(event);
    if (event->old_row)
        event->row = add_nulled(reading, event->row, event->old_row);
    return envelope_epoch(envelope_member(message, "ts"), "ts", NANOS_PER_SECOND, event, err) &&
           read_position(message, event, err);
}

static bool matches(const struct reading *reading)
{
    const struct json_token *message = reading->message;
    const struct json_token *type = envelope_member(message, "type");
    if (!envelope_has(message, "database", JSON_STRING) ||
        !envelope_has(message, "ts", JSON_NUMBER))
        return false;
    if (!envelope_has(message, "data", JSON_OBJECT))
        return envelope_is_among(type, notice_types) && envelope_has(message, "sql", JSON_STRING);
    return envelope_has(message, "table", JSON_STRING) &&
           (envelope_is_among(type, row_types) || envelope_is_among(type, notice_types) ||
            (type && envelope_member(message, "xid")));
}

/* In its other form the Kafka key is ["database","table",[{"id":4},…]]. */
static size_t name_listed_keys(struct reading *reading, struct slice key,
                               const struct slice **names)
{
    struct slice name, list = NO_SLICE, pair, value;
    for (struct json_items parts = json_items_of(key); json_items_next(&parts, &name, &value);)
        list = value;
    if (list.size == 0 || json_kind_of(list) != JSON_ARRAY)
        return 0;
    size_t count = 0;
    for (struct json_items pairs = json_items_of(list); json_items_next(&pairs, &name, &pair);)
        count++;
    struct slice *found = arena_zeroed(&reading->arena, count, sizeof *found);
    *names = found;
    for (struct json_items pairs = json_items_of(list); json_items_next(&pairs, &name, &pair);) {
        if (json_kind_of(pair) != JSON_OBJECT)
            return 0;
        struct json_items members = json_items_of(pair);
        if (!json_items_next(&members, &name, &value))
            return 0;
        *found++ = arena_copy(&reading->arena, json_unescaped(&reading->scratch, name));
    }
    return count;
}

/* The Kafka key is {"database":…,"table":…,"pk.id":4}. A table without a key has "_uuid" there. */
static size_t name_keys(struct reading *reading, const struct slice **names)
{
    size_t count =
        envelope_names(reading, envelope_member(reading->message, "primary_key_columns"), names);
    const struct json_token *key = count ? NULL : reading->key(reading->context);
    if (!key)
        return count;
    if (key->kind == JSON_ARRAY)
        return name_listed_keys(reading, key->text, names);
    struct slice *found = arena_alloc(&reading->arena, key->span * sizeof *found);
    for (const struct json_token *at = key + 1; at < key + key->span; at += at->span) {
        struct slice name = json_unescaped(&reading->scratch, at->name);
        if (slice_starts_with(name, SLICE(KEY_PREFIX)))
            found[count++] = arena_copy(&reading->arena, slice_after(name, strlen(KEY_PREFIX)));
    }
    *names = found;
    return count;
}

static bool lacks_key(const struct reading *reading)
{
    return envelope_has(reading->message, "primary_key_columns", JSON_ARRAY) ||
           envelope_member(reading->key(reading->context), "_uuid");
}

const struct format format_maxwell = {
    .name = "maxwell",
    .option = "maxwell",
    .enveloped = true,
    .whole_rows = true,
    .matches = matches,
    .decode = decode,
    .name_keys = name_keys,
    .lacks_key = lacks_key,
    .key_prefix = LITERAL(KEY_PREFIX),
};
