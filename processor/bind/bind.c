#include <stdlib.h>

#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "schemas/envelope/debezium.h"
#include "schemas/envelope/envelope.h"

#define NANOS_PER_MS 1000000

static struct member **name_members(struct binder *binder, const char *const *names, size_t count)
{
    struct member **members = arena_zeroed(&binder->members.arena, count, sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = members_named(&binder->members, slice_of(names[i]));
    return members;
}

static void reserve(struct binder *binder, const char *name)
{
    struct member *member = members_named(&binder->members, slice_of(name));
    member->reserved = member->stored;
}

static void find_value_rules(struct binder *binder)
{
    const struct flow *flow = binder->flow;
    for (size_t i = 0; i < binder->table->unitless_count; i++)
        members_named(&binder->members, slice_of(binder->table->unitless[i]))->unit_unstated = true;
    for (size_t i = 0; i < MIN(flow->sequence_count, 32); i++) {
        const struct typed_column *declared = binder->field_members[flow->sequence[i]]->declared;
        binder->string_fields |= (uint32_t)(declared && declared->type.kind == TYPE_STRING) << i;
    }
    if (flow->source->placeholder)
        binder->placeholder = placeholder_new(flow->source->placeholder, &binder->members.arena);
}

static void find_members(struct binder *binder)
{
    const struct table *table = binder->table;
    const struct flow *flow = binder->flow;
    const struct pick *tracked = &table->tracked;
    binder->field_members =
        arena_zeroed(&binder->members.arena, flow->field_count, sizeof *binder->field_members);
    for (size_t i = 0; i < flow->field_count; i++)
        binder->field_members[i] =
            members_named(&binder->members, slice_of(flow->fields[i].parts[0]));
    binder->key_members = name_members(binder, binder->route->keys, binder->route->key_count);
    binder->picked_members = name_members(binder, flow->columns.names, flow->columns.count);
    binder->tracked_members = name_members(binder, tracked->names, tracked->count);
    binder->declared_members =
        arena_zeroed(&binder->members.arena, table->declared_count, sizeof(struct member *));
    for (size_t i = 0; i < table->declared_count; i++) {
        struct member *member = members_named(&binder->members, table->declared[i].name);
        member->declared = &table->declared[i];
        member->type = table->declared[i].type;
        member->expected = true;
        binder->declared_members[i] = member;
    }
    for (size_t i = 0; i < binder->route->key_count; i++)
        binder->key_members[i]->expected = binder->key_members[i]->is_key = true;
    binder->image_members = name_members(binder, binder->route->image, binder->route->image_count);
    for (size_t i = 0; i < binder->route->image_count; i++)
        binder->image_members[i]->in_image = true;
    if (binder->route->image_count) {
        binder->key_members[0]->stored = true;
        binder->key_members[0]->type = (struct type){TYPE_STRING, 0, 0};
    }
    if (flow->ignore_nulls)
        binder->ignoring_members =
            name_members(binder, flow->ignore_nulls->names, flow->ignore_nulls->count);
    if (table->deletes == DELETES_MARK)
        reserve(binder, MARK_COLUMN);
    if (table->surrogate_key)
        reserve(binder, table->surrogate_key);
    bind_find_required(binder);
    find_value_rules(binder);
    binder->types_id = 0;
    binder->saw_row = false;
}

struct binder *binder_new(const struct table *table, const struct definition *definition,
                          uint32_t flow, struct schema_registry registry)
{
    struct binder *binder = memory_zeroed(1, sizeof *binder);
    binder->table = table;
    binder->flow = &table->flows[flow];
    binder->flow_number = flow;
    binder->definition = definition;
    binder->route = &definition->route;
    binder->format = format_named(definition->flows[flow].format);
    binder->log_order = definition->flows[flow].log_order;
    binder->members.stored = &binder->flow->columns;
    binder->members.table = table;
    binder->field_values = memory_zeroed(binder->flow->field_count, sizeof(struct slice));
    binder->key_values = memory_zeroed(binder->route->key_count, sizeof(struct slice));
    binder->decoder = decoder_new(RECORD_VALUE, binder->flow->source->encoding, registry);
    binder->key_decoder = decoder_new(RECORD_KEY, ENCODING_AUTO, registry);
    binder->key_rules =
        (struct key_rules){table, binder->flow->source, binder->format, binder->route, registry};
    binder->reading.key = bind_message_key;
    binder->reading.may_be_key = bind_may_be_key;
    binder->reading.context = binder;
    binder->reading.registry = registry;
    bind_find_source_fields(binder);
    find_members(binder);
    return binder;
}

void binder_free(struct binder *binder)
{
    if (!binder)
        return;
    members_clear(&binder->members);
    decoder_free(binder->decoder);
    decoder_free(binder->key_decoder);
    reading_free(&binder->reading);
    kafka_key_free(&binder->kafka_key);
    buffer_free(&binder->key_pattern.bytes);
    buffer_free(&binder->scratch);
    buffer_free(&binder->text);
    buffer_free(&binder->cast);
    free(binder->cells.items);
    free(binder->listed.items);
    free(binder->wanted.items);
    free(binder->required.items);
    free(binder->ignores_null.items);
    free(binder->source_fields.items);
    free(binder->field_values);
    free(binder->key_values);
    free(binder);
}

/* A delete's image may be filler, which need be of no type: such a value counts as absent. */
static bool cast_keys(struct binder *binder, struct arena *arena, struct error *err)
{
    for (size_t i = 0; binder->table->declared_count && i < binder->route->key_count; i++) {
        if (bind_cast(binder, binder->key_members[i], arena, err))
            continue;
        if (binder->event.kind != EVENT_DELETE)
            return false;
        binder->key_members[i]->token = NULL;
    }
    return true;
}

static bool is_foreign(struct binder *binder, struct binding *binding, struct arena *arena)
{
    if (binder->source_fields.count && bind_source_is_excluded(binder, arena))
        binding->kind = BOUND_FOREIGN;
    return binding->kind == BOUND_FOREIGN;
}

static bool bind_tombstone(struct binder *binder, struct binding *binding, struct arena *arena,
                           struct error *err)
{
    /* Before the first decision there is no row that it could delete. */
    if (binder->route->key_count == 0) {
        binding->kind = BOUND_NOTHING;
        return true;
    }
    /* Without a key it only follows a delete, unless flattening has made it of one. */
    if (binder->route->image_count) {
        binding->kind = BOUND_NOTHING;
        return !(binder->format && binder->format->flat) ||
               bind_refuse_imageless(binder->table, "a tombstone", err);
    }
    struct change *change = &binding->changes[0];
    int64_t time_ms = binder->record->timestamp_ms;
    change->kind = CHANGE_DELETE;
    change->tombstone = change->by_log = true;
    change->time_ns =
        time_ms > 0 && time_ms < INT64_MAX / NANOS_PER_MS ? time_ms * NANOS_PER_MS : 0;
    binder->event.has_time = true;
    if (is_foreign(binder, binding, arena))
        return true;
    const struct format *format = binder->format;
    if (format && format->flat)
        change->provenance.task_run = debezium_task_run(binder->record);
    members_match(&binder->members,
                  format && format->key_row ? format->key_row(&binder->reading) : NULL, err);
    binding->identity.fit = bind_key_fit(binder);
    if (cast_keys(binder, arena, err) && bind_key(binder, change, arena, err))
        return bind_stamp(binder, change, arena, err);
    binding->kind = BOUND_KEYLESS;
    return error_is(err, "null_key");
}

static bool apply_conditions(struct binder *binder, struct change *change, struct arena *arena,
                             struct error *err)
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
    if (deletes)
        bind_tested_filler(binder, change, arena);
    return change->kind == CHANGE_UPSERT ||
           bind_check_decided(binder, truncates ? flow->truncate_when : flow->delete_when, arena,
                              err);
}

/* A preimage is applied as a delete, and nothing is inherited across one. */
static bool check_preimage(const struct binder *binder, struct error *err)
{
    const struct flow *flow = binder->flow;
    if (!(flow->ignore_nulls || flow->update_list) || binder->table->deletes == DELETES_IGNORE)
        return true;
    error_set(err, ERROR_TABLE, "preimage_loses_values",
              "the row is an update's preimage, which removes the values that %s would keep",
              flow->ignore_nulls ? "IGNORE NULL UPDATES" : "COLUMNS TO UPDATE");
    return error_hint(err, "If keys never change, add WHERE _change_type != 'update_preimage' and "
                           "load the table again.");
}

/* A row's values never drop an envelope's delete, and so not the one that a key change implies. */
static void filter(struct binder *binder, struct binding *binding, struct arena *arena)
{
    struct error ignored;
    bool needs_key = binder->event.old_row || binder->event.snapshot_part != SNAPSHOT_NONE;
    if (needs_key && cast_keys(binder, arena, &ignored) &&
        bind_key(binder, &binding->changes[0], arena, &ignored))
        bind_key_change(binder, binding, arena);
    if (--binding->count == 0)
        binding->kind = BOUND_FILTERED;
}

static bool bind_event(struct binder *binder, struct binding *binding, struct arena *arena,
                       struct error *err)
{
    const struct event *event = &binder->event;
    const struct condition *where = binder->flow->where;
    struct change *change = &binding->changes[0];
    bool kept = true;
    change->position = event->position;
    change->time_ns = event->time_ns;
    change->snapshot = event->snapshot;
    change->leads = event->leads;
    change->yields = event->yields;
    change->provenance = event->provenance;
    if (!members_match(&binder->members, event->row, err))
        return false;
    bool upserts = event->kind == EVENT_UPSERT;
    bool filtered = where && (upserts || event->preimage);
    change->marked = event->marks && !binder->log_order && bind_sequence_is_marked(binder);
    change->by_log = binder->log_order || !(upserts || change->marked);
    if (!upserts)
        change->kind = event->kind == EVENT_DELETE ? CHANGE_DELETE : CHANGE_TRUNCATE;
    if (is_foreign(binder, binding, arena))
        return true;
    change->source_name = bind_source_name(binder, arena);
    change->creates = upserts && !envelope_says(event->operation, SLICE("\"u\""));
    bool requires = upserts && binder->required.count;
    if (((upserts || filtered || change->marked) && !bind_fields(binder, arena, err)) ||
        (filtered && !condition_holds(where, binder->field_values, &kept, err)) ||
        (requires && !bind_check_fields(binder, kept, arena, err)) ||
        (upserts && !kept && !bind_check_decided(binder, where, arena, err)) ||
        (upserts && kept && !apply_conditions(binder, change, arena, err)) ||
        (requires && kept && change->kind == CHANGE_UPSERT && !bind_check_picks(binder, err)) ||
        (event->preimage && !event->yields && kept && !check_preimage(binder, err)))
        return false;
    if (change->kind == CHANGE_TRUNCATE)
        return bind_stamp(binder, change, arena, err);
    if (binder->route->key_count == 0 ||
        (requires && kept && bind_next_excepted(binder, &(size_t){0}))) {
        binding->kind = BOUND_UNDECIDED;
        return true;
    }
    binding->identity.fit = bind_key_fit(binder);
    if (binder->route->image_count)
        return bind_keyless(binder, binding, kept, arena, err);
    if (!kept) {
        binder->saw_row |= upserts;
        filter(binder, binding, arena);
        return true;
    }
    binding->identity.deletes_by_part =
        event->kind == EVENT_DELETE && binding->identity.fit == KEY_FIT_FEWER;
    bool completed =
        binding->identity.deletes_by_part && bind_take_whole_key(binder, change, arena);
    if ((!completed && (!cast_keys(binder, arena, err) || !bind_key(binder, change, arena, err))) ||
        !bind_stamp(binder, change, arena, err))
        return bind_explain_null_key(binder, err);
    binder->saw_row |= change->kind == CHANGE_UPSERT;
    bind_key_change(binder, binding, arena);
    bind_identity(binder, binding);
    return true;
}

/* Snapshots are told apart by their times, so one without any cannot be followed. */
static void note_snapshot(const struct binder *binder, struct change *change, struct arena *arena)
{
    const struct event *event = &binder->event;
    change->snapshot_ms = event->time_ns >= NANOS_PER_MS ? event->time_ns / NANOS_PER_MS
                                                         : binder->record->timestamp_ms;
    if (change->snapshot_ms > 0 && change->snapshot_ms < INT64_MAX / NANOS_PER_MS)
        change->snapshot_part = event->snapshot_part;
    if (event->kind == EVENT_NOTHING)
        change->source_name = bind_source_name(binder, arena);
}

static bool bind_reading(struct binder *binder, struct arena *arena, struct binding *binding,
                         struct error *err)
{
    const struct record *record = binder->record;
    binder->event = (struct event){0};
    binding->kind = BOUND_CHANGES;
    binding->count = 1;
    binding->more = false;
    binding->identity = (struct identity){0};
    binding->changes[0] = (struct change){
        .origin = {binder->flow_number, record->partition, record->offset},
        .lane = record->from_file ? 0 : record->partition,
        .enveloped = binder->format && binder->format->enveloped,
    };
    if (!binder->reading.message)
        return bind_tombstone(binder, binding, arena, err);
    if (!binder->format &&
        !format_is_undecisive(bind_format_option(binder->flow->source), &binder->reading)) {
        binding->kind = BOUND_UNDECIDED;
        return true;
    }
    if (!(binder->format ? binder->format->decode : debezium_read_notice)(&binder->reading,
                                                                          &binder->event, err))
        return false;
    binding->more = binder->event.more;
    if (binder->event.snapshot_part != SNAPSHOT_NONE)
        note_snapshot(binder, &binding->changes[0], arena);
    if (binder->event.kind != EVENT_NOTHING)
        return bind_event(binder, binding, arena, err);
    binding->kind = BOUND_NOTHING;
    if (binder->event.ddl.size || binder->event.ddl_kind != DDL_NONE)
        bind_ddl(binder, binding, arena);
    return true;
}

/* Whatever came of a record whose key could not be read must not count. */
static bool check_outage(const struct binder *binder, bool bound, struct error *err)
{
    if (binder->outage.class == ERROR_NONE)
        return bound;
    *err = binder->outage;
    return false;
}

bool bind_record(struct binder *binder, const struct record *record, struct arena *arena,
                 struct binding *binding, struct error *err)
{
    if (members_overgrown(&binder->members)) {
        members_clear(&binder->members);
        find_members(binder);
    }
    binding->identity = (struct identity){0};
    return bind_message(binder, record, err) &&
           check_outage(binder, bind_reading(binder, arena, binding, err), err);
}

bool bind_next(struct binder *binder, struct arena *arena, struct binding *binding,
               struct error *err)
{
    binder->reading.index++;
    return check_outage(binder, bind_reading(binder, arena, binding, err), err);
}

void bind_number_row(struct binder *binder, uint64_t number)
{
    binder->row_id = number;
}

bool bind_row_has(struct binder *binder, const char *name)
{
    return members_token(&binder->members, members_named(&binder->members, slice_of(name)));
}

static struct member *next_unseen(const struct binder *binder, size_t *cursor)
{
    const struct flow *flow = binder->flow;
    const struct {
        struct member **members;
        size_t count;
    } lists[] = {
        {binder->field_members, flow->field_count},
        {binder->picked_members, flow->columns.count},
        {binder->tracked_members, binder->table->tracked.count},
        {binder->ignoring_members, flow->ignore_nulls ? flow->ignore_nulls->count : 0},
    };
    const struct member *sequence = binder->field_members[flow->sequence[0]];
    size_t first = 0;
    for (size_t i = 0; binder->saw_row && i < ARRAY_COUNT(lists); first += lists[i++].count) {
        while (*cursor < first + lists[i].count) {
            struct member *member = lists[i].members[(*cursor)++ - first];
            /* Most metadata starts so, and a flow in log order may never look it up. */
            if (!member->reported && member->last_row == 0 && !member->is_key &&
                !member->is_metadata && member->name.data[0] != '_' &&
                !(binder->log_order && member == sequence))
                return member;
        }
    }
    return NULL;
}

const char *bind_next_unseen(struct binder *binder, size_t *cursor)
{
    struct member *member = next_unseen(binder, cursor);
    if (!member)
        return NULL;
    member->reported = true;
    return member->name.data;
}

bool bind_saw_all(const struct binder *binder)
{
    return binder->saw_row && !next_unseen(binder, &(size_t){0});
}
