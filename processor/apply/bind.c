#include <stdlib.h>

#include "processor/apply/binder.h"
#include "processor/flow/condition.h"
#include "schemas/limits.h"

#define NANOS_PER_MS 1000000

static struct member **name_members(struct binder *binder, const char *const *names, size_t count)
{
    struct member **members = arena_zeroed(&binder->members.arena, count, sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = members_named(&binder->members, slice_of(names[i]));
    return members;
}

static void find_members(struct binder *binder)
{
    const struct flow *flow = binder->flow;
    const struct pick *tracked = &binder->table->tracked;
    binder->field_members =
        arena_zeroed(&binder->members.arena, flow->field_count, sizeof *binder->field_members);
    for (size_t i = 0; i < flow->field_count; i++)
        binder->field_members[i] =
            members_named(&binder->members, slice_of(flow->fields[i].parts[0]));
    binder->key_members = name_members(binder, binder->route->keys, binder->route->key_count);
    binder->picked_members = name_members(binder, flow->columns.names, flow->columns.count);
    binder->tracked_members = name_members(binder, tracked->names, tracked->count);
    binder->saw_row = false;
}

struct binder *binder_new(const struct table *table, const struct definition *definition,
                          uint32_t flow)
{
    struct binder *binder = memory_zeroed(1, sizeof *binder);
    binder->table = table;
    binder->flow = &table->flows[flow];
    binder->flow_number = flow;
    binder->route = &definition->route;
    binder->format = format_named(definition->flows[flow].format);
    binder->log_order = definition->flows[flow].log_order;
    binder->members.stored = &binder->flow->columns;
    binder->members.scd_type = table->scd_type;
    binder->field_values = memory_zeroed(binder->flow->field_count, sizeof(struct slice));
    binder->key_values = memory_zeroed(binder->route->key_count, sizeof(struct slice));
    find_members(binder);
    return binder;
}

void binder_free(struct binder *binder)
{
    if (!binder)
        return;
    members_clear(&binder->members);
    json_document_free(&binder->document);
    kafka_key_free(&binder->kafka_key);
    buffer_free(&binder->scratch);
    buffer_free(&binder->text);
    free(binder->cells.items);
    free(binder->field_values);
    free(binder->key_values);
    free(binder);
}

/* Sets `*message` to the record's JSON object, or to NULL for a tombstone. */
static bool parse_value(struct binder *binder, const struct json_token **message, struct error *err)
{
    const struct record *record = binder->record;
    *message = NULL;
    if (record->value.size > RECORD_BYTES_MAX || record->key.size > RECORD_BYTES_MAX) {
        error_set(err, ERROR_RECORD, "record_too_large", "the record is above the limit of %zu MiB",
                  RECORD_BYTES_MAX / MIB);
        return error_hint(err, "Leave its large columns out at the source.");
    }
    if (record->value.size == 0)
        return true;
    unsigned depth = binder->format && !binder->format->enveloped ? 1 : FORMAT_DEPTH;
    /* While the format is open, a plain row may hold an object of any width. */
    if (!json_parse(&binder->document, record->value, binder->format ? depth : 1, err)) {
        if (record->value.data[0] == '\0')
            error_detail(err, "It starts with a zero byte, as Avro and Protobuf from a schema "
                              "registry do. This version reads JSON only.");
        return false;
    }
    const struct json_token *root = binder->document.tokens;
    if (format_is_tombstone(root))
        return true;
    *message = root;
    if (root->kind == JSON_OBJECT)
        return true;
    error_set(err, ERROR_RECORD, "not_an_object", "the record is JSON, but not an object");
    return error_hint(err, "Each record must be one object: a row, or an envelope.");
}

static bool bind_tombstone(struct binder *binder, struct binding *binding, struct arena *arena,
                           struct error *err)
{
    /* Before the first decision there is no row that it could delete. */
    if (binder->route->key_count == 0) {
        binding->kind = BOUND_NOTHING;
        return true;
    }
    struct change *change = &binding->changes[0];
    int64_t time_ms = binder->record->timestamp_ms;
    change->kind = CHANGE_DELETE;
    change->tombstone = change->by_log = true;
    change->time_ns =
        time_ms > 0 && time_ms < INT64_MAX / NANOS_PER_MS ? time_ms * NANOS_PER_MS : 0;
    binder->event.has_time = true;
    members_match(&binder->members, NULL, err);
    if (bind_key(binder, change, arena, err))
        return bind_stamp(binder, change, arena, err);
    binding->kind = BOUND_KEYLESS;
    return error_is(err, "null_key");
}

static bool apply_conditions(struct binder *binder, struct change *change, struct error *err)
{
    const struct flow *flow = binder->flow;
    bool truncates = false;
    bool deletes = false;
    if (flow->truncate_when &&
        !condition_holds(flow->truncate_when, binder->field_values, &truncates, err))
        return false;
    if (!truncates && flow->delete_when &&
        !condition_holds(flow->delete_when, binder->field_values, &deletes, err))
        return false;
    change->kind = truncates ? CHANGE_TRUNCATE : deletes ? CHANGE_DELETE : CHANGE_UPSERT;
    return true;
}

static bool bind_event(struct binder *binder, struct binding *binding, struct arena *arena,
                       struct error *err)
{
    const struct event *event = &binder->event;
    struct change *change = &binding->changes[0];
    change->position = event->position;
    change->time_ns = event->time_ns;
    change->snapshot = event->snapshot;
    change->by_log = binder->log_order || event->kind != EVENT_UPSERT;
    if (!members_match(&binder->members, event->row, err))
        return false;
    if (event->kind == EVENT_UPSERT) {
        bind_fields(binder, arena);
        if (!apply_conditions(binder, change, err))
            return false;
    } else {
        change->kind = event->kind == EVENT_DELETE ? CHANGE_DELETE : CHANGE_TRUNCATE;
    }
    if (change->kind == CHANGE_TRUNCATE)
        return bind_stamp(binder, change, arena, err);
    if (binder->route->key_count == 0) {
        binding->kind = BOUND_UNDECIDED;
        return true;
    }
    if (!bind_key(binder, change, arena, err) || !bind_stamp(binder, change, arena, err))
        return false;
    binder->saw_row |= change->kind == CHANGE_UPSERT;
    bind_key_change(binder, binding, arena);
    return true;
}

bool bind_record(struct binder *binder, const struct record *record, struct arena *arena,
                 struct binding *binding, struct error *err)
{
    if (members_overgrown(&binder->members)) {
        members_clear(&binder->members);
        find_members(binder);
    }
    binder->record = record;
    binder->event = (struct event){0};
    binder->kafka_key_read = false;
    binding->kind = BOUND_CHANGES;
    binding->count = 1;
    binding->changes[0] = (struct change){
        .origin = {binder->flow_number, record->partition, record->offset},
        .lane = record->from_file ? 0 : record->partition,
        .enveloped = binder->format && binder->format->enveloped,
    };

    const struct json_token *message;
    if (!parse_value(binder, &message, err))
        return false;
    if (!message)
        return bind_tombstone(binder, binding, arena, err);
    if (!binder->format) {
        binding->kind = BOUND_UNDECIDED;
        return true;
    }
    if (!binder->format->decode(message, &binder->event, err))
        return false;
    if (binder->event.kind != EVENT_NOTHING)
        return bind_event(binder, binding, arena, err);
    binding->kind = BOUND_NOTHING;
    return true;
}

const char *bind_next_unseen(const struct binder *binder, size_t *cursor)
{
    const struct flow *flow = binder->flow;
    const struct pick *tracked = &binder->table->tracked;
    size_t picks_end = flow->field_count + flow->columns.count;
    while (binder->saw_row && *cursor < picks_end + tracked->count) {
        size_t i = (*cursor)++;
        const struct member *member;
        const char *name;
        if (i < flow->field_count) {
            member = binder->field_members[i];
            name = flow->fields[i].parts[0];
        } else if (i < picks_end) {
            member = binder->picked_members[i - flow->field_count];
            name = flow->columns.names[i - flow->field_count];
        } else {
            member = binder->tracked_members[i - picks_end];
            name = tracked->names[i - picks_end];
        }
        if (member->last_row == 0 && member->column == NO_COLUMN && !bind_is_metadata(name))
            return name;
    }
    return NULL;
}
