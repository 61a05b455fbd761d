/* shard_intake.c: binds each record, and queues its changes here or sends them where they belong.
 */
#include <assert.h>
#include <inttypes.h>

#include "processor/fold/unsent.h"
#include "processor/plan/decide.h"
#include "processor/shard/shard_internal.h"
#include "schemas/change/string_stamp.h"

/* A record, and how it came. */
struct input {
    uint32_t flow;
    const struct record *record;
    const struct inbox_message *inbox_message; /* NULL if it came from the source. */
    struct binding *bound;                     /* NULL unless it was bound beforehand. */
};

static bool is_forwarded(const struct input *input)
{
    return input->inbox_message && input->inbox_message->kind == INBOX_RECORD;
}

static void enqueue(struct shard *shard, struct job *job)
{
    *(shard->last_job ? &shard->last_job->next : &shard->first_job) = job;
    shard->last_job = job;
}

static enum intake taken(struct shard *shard, const struct input *input)
{
    shard->progress.counts[COUNT_RECORDS] += !input->inbox_message;
    if (input->inbox_message && input->inbox_message->kind == INBOX_REDRIVE)
        shard->progress.redriven_through = input->inbox_message->serial;
    shard->last_accepted_job = shard->last_job;
    shard->dirty = true;
    return INTAKE_TAKEN;
}

static void locate(const struct shard *shard, const struct record *record, struct error *err)
{
    const char *table = shard->setup.table->name;
    if (record->from_file)
        error_locate(err, "table \"%s\" stopped at file \"%s\" line %" PRId64, table,
                     record->source, record->offset);
    else
        error_locate(err, "table \"%s\" stopped at topic \"%s\" partition %d offset %" PRId64,
                     table, record->source, record->partition, record->offset);
}

static void add_way_out(const struct record *record, struct error *err)
{
    struct buffer hint = {0};
    buffer_format(&hint, "%s%sAll before this record is committed. ", err->hint,
                  err->hint[0] ? "\n" : "");
    if (record->from_file)
        buffer_format(&hint,
                      "Mend the line and run again; or set it aside with\n"
                      "`tideline dead-letters skip PIPELINE --at %s:%" PRId64 " --execute`",
                      record->source, record->offset);
    else
        buffer_format(&hint,
                      "To go on, set it aside with\n"
                      "`tideline dead-letters skip PIPELINE --at %s:%d:%" PRId64 " --execute`",
                      record->source, record->partition, record->offset);
    error_hint(err, "%s,\nor all bad records with TBLPROPERTIES ('on_error' = 'dead-letter').",
               buffer_text(&hint));
    buffer_free(&hint);
}

static enum intake reject(struct shard *shard, const struct input *input, struct error *err)
{
    const struct shard_setup *setup = &shard->setup;
    const struct record *record = input->record;
    if (err->class == ERROR_RETRY)
        return INTAKE_WAITING;
    /* One record in an encoding that we do not read may be a stray. With two in a row it is the
     * topic's, and dead letters would only hide that the table stands still. */
    bool unsupported = !input->inbox_message && error_is(err, "encoding_unsupported");
    if (unsupported && shard->progress.met_unsupported)
        err->class = ERROR_TABLE;
    bool redriven = input->inbox_message && input->inbox_message->kind == INBOX_REDRIVE;
    if ((err->class == ERROR_RECORD && setup->table->dead_letters) || redriven ||
        control_skips(setup->control, record->source, record->from_file ? 0 : record->partition,
                      record->offset)) {
        struct dead_letter letter = {
            .table = setup->table->name,
            .shard = setup->index,
            .flow = input->flow,
            .serial = ++shard->progress.counts[COUNT_DEAD_LETTERS],
            .record = *record,
            .code = err->code,
            .message = err->message,
        };
        setup->output.dead_letter(setup->output.context, &letter);
        shard->progress.met_unsupported |= unsupported;
        return taken(shard, input);
    }
    if (err->class == ERROR_RECORD)
        add_way_out(record, err);
    err->class = ERROR_TABLE;
    locate(shard, record, err);
    return INTAKE_STOPPED;
}

static const char *kind_name(enum value_kind kind)
{
    return kind == VALUE_NUMBER    ? "a number"
           : kind == VALUE_INSTANT ? "a timestamp"
           : kind == VALUE_BOOLEAN ? "a boolean"
                                   : "a text";
}

static bool refuse_mix(const struct change *change, enum value_kind kind, enum value_kind earlier,
                       struct error *err)
{
    error_set(err, ERROR_RECORD, "mixed_sequence", "the sequence is %s, where earlier it was %s",
              kind_name(kind), kind_name(earlier));
    if (change->by_log)
        return error_hint(err, "This change has no sequence value, so its time stands for one. "
                               "Order the table by a timestamp.");
    return error_hint(err, "Values of different kinds have no order. Send one kind; or, if the "
                           "column is text such as hexadecimal, declare it a STRING.");
}

/* Stamps of different kinds have no order, so the first ones of a shard bind the rest. With
 * `settle`, a stamp that passes is remembered. */
static bool check_stamp(struct shard *shard, const struct change *change, bool settle,
                        struct error *err)
{
    struct buffer *kinds = &shard->progress.sequence_kinds;
    /* In type 1, such a change is ordered by the log, and its stamp is only shown. */
    if (change->by_log && shard->fold.scd_type == 1 && shard->fold.ordering != ORDER_SHARED)
        return true;
    bool known = kinds->size > 0;
    size_t field = 0;
    for (struct slice rest = change->stamp.sort; rest.size; field++) {
        enum value_kind kind = value_kind_of(value_take(&rest));
        enum value_kind earlier = field < kinds->size ? kinds->data[field] : VALUE_NULL;
        if (kind != earlier && kind != VALUE_NULL && earlier != VALUE_NULL)
            return refuse_mix(change, kind, earlier, err);
        if (!settle || (known && (field >= kinds->size || kind == earlier || kind == VALUE_NULL)))
            continue;
        undo_save_buffer(shard->undo, kinds);
        if (known)
            kinds->data[field] = (char)kind;
        else
            buffer_append_byte(kinds, kind);
    }
    if (known && field != kinds->size) {
        error_set(err, ERROR_RECORD, "mixed_sequence",
                  "the sequence has %zu fields, where earlier it had %zu", field, kinds->size);
        return error_hint(err,
                          "A tombstone or a delete without a sequence value has only its time. "
                          "Order the table by one timestamp, in all its flows.");
    }
    return decide_check_stamp(shard->setup.table, change, ERROR_RECORD, err);
}

static bool check_floor(const struct shard *shard, const struct change *change, struct error *err)
{
    if (shard->horizons.count == 0 || !horizons_bar(&shard->horizons, HORIZON_FLOOR, change))
        return true;
    error_set(err, ERROR_RECORD, "before_prune",
              "the change is older than the stamp before which the table was pruned");
    return error_hint(err, "The history that it belongs in is gone. Set the record aside with "
                           "`tideline dead-letters skip`, or with 'on_error' = 'dead-letter'.");
}

bool shard_admit_stamp(struct shard *shard, const struct change *change, struct error *err)
{
    return check_floor(shard, change, err) && check_stamp(shard, change, true, err);
}

static bool reads_directly(const struct shard *shard, const struct input *input)
{
    const struct definition *definition = shard->setup.definition;
    enum repartition asked = shard->setup.table->flows[input->flow].source->repartition;
    return !input->inbox_message && definition->key_shard_count > 1 &&
           definition->flow_count == 1 && !definition->route.image_count &&
           (asked == REPARTITION_FALSE || (asked == REPARTITION_AUTO && definition->route.direct));
}

/* `shard->key` is how the source would spell the change's key. A key that is only spelled
 * otherwise, as 1.0 for 1, is where its producer put it, and is sent on to where the usual spelling
 * is. */
static bool check_place(struct shard *shard, const struct input *input, const struct change *change,
                        int32_t owner, struct error *err)
{
    return !reads_directly(shard, input) ||
           (owner == shard->setup.index &&
            slice_equal(buffer_slice(&shard->key), input->record->key)) ||
           bind_check_route(shard->binders[input->flow], shard->setup.definition, change->key, err);
}

static void address(struct shard *shard, int32_t owner)
{
    for (size_t i = 0; i < shard->addressees.count; i++)
        if (shard->addressees.items[i] == owner)
            return;
    if (owner != shard->setup.index)
        LIST_PUSH(shard->addressees, owner);
}

static void forward(struct shard *shard, const struct input *input)
{
    const struct shard_setup *setup = &shard->setup;
    shard->value.size = 0;
    inbox_pack(&shard->value,
               &(struct inbox_message){INBOX_RECORD, .flow = input->flow, .record = *input->record,
                                       .revision = setup->definition->revision});
    shard->progress.counts[COUNT_FORWARDED]++;
    for (size_t i = 0; i < shard->addressees.count; i++)
        setup->output.inbox_message(setup->output.context, shard->addressees.items[i],
                                    buffer_slice(&shard->value));
}

/* Whether a tombstone comes right after a delete with its Kafka key. */
static bool is_echo(const struct shard *shard, const struct input *input)
{
    return shard->progress.last_delete_hash == (hash_bytes(input->record->key) | 1);
}

/* A document's changes come in order, so one that is older than its key's last was redelivered. A
 * change inside a field must not be applied again, since the rest of the field has moved on. */
static bool repeats_path_update(struct shard *shard, const struct change *upsert)
{
    if (!upsert->unsent || !upsert->unsent->update_count)
        return false;
    shard_peek(shard, upsert->key);
    if (!unsent_is_overtaken(upsert, &shard->fold))
        return false;
    UNDO_SAVE(shard->undo, shard->progress.counts[COUNT_REPEATED]);
    shard->progress.counts[COUNT_REPEATED]++;
    return true;
}

/* Completes an upsert from its key's stored row, or refuses it by that. `has_large_arrays` says
 * when a look is worth its cost. */
static bool settle_unsent(struct shard *shard, struct change *upsert, struct error *err)
{
    bool *has_large_arrays = &shard->progress.has_large_arrays;
    if (upsert->row.size >= LARGE_VALUE_BYTES_MIN && upsert->enveloped && !*has_large_arrays &&
        unsent_has_large_array(upsert->row)) {
        UNDO_SAVE(shard->undo, *has_large_arrays);
        *has_large_arrays = true;
    }
    if (upsert->unsent && upsert->unsent->update_count) {
        shard_peek(shard, upsert->key);
        return unsent_apply_updates(upsert, &shard->fold, &shard->arena, err);
    }
    if (!*has_large_arrays || !upsert->nulls_in_doubt ||
        !unsent_has_null_array(upsert->row, &shard->columns))
        return true;
    shard_peek(shard, upsert->key);
    struct slice old_key = upsert->unsent ? upsert->unsent->old_key : NO_SLICE;
    struct slice moved_row = old_key.size ? moves_departed_row(shard, upsert, old_key) : NO_SLICE;
    return unsent_check_nulls(upsert, moved_row, &shard->fold, err);
}

/* Queues the changes that are this shard's, and notes whose the others are. */
static bool take_changes(struct shard *shard, const struct input *input, struct binding *binding,
                         struct error *err)
{
    const struct definition *definition = shard->setup.definition;
    int32_t index = shard->setup.index;
    int32_t owners[2] = {0};
    struct change *own = &binding->changes[binding->count - 1];
    bool truncates = own->kind == CHANGE_TRUNCATE;
    if (!identity_check(shard, input->record, binding, !input->inbox_message, err))
        return false;
    for (size_t i = 0; i < binding->count; i++) {
        struct change *change = &binding->changes[i];
        if (change->string_fields)
            change->stamp =
                string_stamp_conform(change->stamp, change->string_fields,
                                     buffer_slice(&shard->progress.sequence_kinds), &shard->arena);
        owners[i] = truncates ? (index < definition->key_shard_count ? index : 0)
                              : route_shard(definition, change->key, &shard->key);
        /* An echo would be dropped anyway, so its time need not fit the sequence. */
        if (!check_stamp(shard, change, false, err) || !check_floor(shard, change, err))
            return change->tombstone && is_echo(shard, input);
    }
    int32_t owner = owners[binding->count - 1];
    if (!truncates && !check_place(shard, input, own, owner, err))
        return false;
    for (size_t i = 0; i < binding->count && !truncates && !input->bound; i++)
        if (owners[i] == index && order_is_in_doubt(shard, &binding->changes[i]) &&
            !order_check(shard, &binding->changes[i], err))
            return false;
    if (own->kind == CHANGE_UPSERT && owner == index && !input->bound &&
        !bind_row(shard->binders[input->flow], own, &shard->columns, &shard->arena, err))
        return false;
    if (own->kind == CHANGE_UPSERT && owner == index && !input->bound)
        drift_see_row(shard, shard->binders[input->flow], input->record->timestamp_ms);
    if (own->kind == CHANGE_UPSERT && owner == index && repeats_path_update(shard, own))
        return true;
    if (own->kind == CHANGE_UPSERT && owner == index && !settle_unsent(shard, own, err))
        return false;
    if (own->kind == CHANGE_DELETE && owner == index && own->unsent) {
        shard_peek(shard, own->key);
        if (!unsent_check_tested(own, &shard->fold, err))
            return false;
    }
    if (owner == index && (own->departs || own->old_key.size) && !moves_check(shard, own, err))
        return false;
    for (size_t i = 0; i < binding->count; i++)
        if (!sources_admit(shard, &binding->changes[i], owners[i] == index, err))
            return false;
    for (size_t i = 0; i < binding->count; i++)
        if (owners[i] == index && !shard_feeds_admit(shard, &binding->changes[i], err))
            return false;

    for (int32_t i = 0; truncates && i < definition->key_shard_count; i++)
        address(shard, i);
    for (size_t i = 0; i < binding->count; i++) {
        check_stamp(shard, &binding->changes[i], true, err);
        if (owners[i] != index) {
            address(shard, owners[i]);
            continue;
        }
        order_note(shard, &binding->changes[i]);
        struct job *job = arena_alloc(&shard->arena, sizeof *job);
        *job = (struct job){.change = binding->changes[i], .feed_version = shard->feeds.newest};
        enqueue(shard, job);
    }
    return true;
}

/* Each shard makes its own truncates of DDL, so they are not sent on. */
static bool take_truncates(struct shard *shard, const struct input *input,
                           const struct ddl_truncate *truncates, struct error *err)
{
    for (const struct ddl_truncate *at = truncates; at; at = at->next) {
        struct binding binding = {BOUND_CHANGES, {at->change}, .count = 1};
        if (!take_changes(shard, input, &binding, err) &&
            (!at->optional || err->class == ERROR_RETRY))
            return false;
    }
    shard->addressees.count = 0;
    return true;
}

static bool take_ddl(struct shard *shard, const struct input *input, const struct binding *binding,
                     struct error *err)
{
    struct ddl_truncate *truncates = NULL;
    if (!ddl_judge(shard, input->record, binding, &truncates, err) ||
        !take_truncates(shard, input, truncates, err))
        return false;
    for (int32_t i = 0; i < shard->setup.definition->key_shard_count; i++)
        address(shard, i);
    return true;
}

/* Takes the stored DDL on the table of `first`, which the shard has then met. */
static bool take_earlier_ddl(struct shard *shard, const struct input *input, struct change *first,
                             struct error *err)
{
    struct ddl_truncate *truncates = NULL;
    if (ddl_recall(shard, first, &truncates, err) && take_truncates(shard, input, truncates, err) &&
        shard_feeds_register(shard, err))
        return sources_admit(shard, first, false, err);
    if (err->class == ERROR_RECORD)
        err->class = ERROR_TABLE;
    return false;
}

/* A snapshot's bounds count, and its rows show that their keys exist, even if they are filtered. */
static void take_snapshot_part(struct shard *shard, const struct input *input,
                               const struct binding *binding)
{
    const struct change *change = &binding->changes[0];
    if (binding->kind == BOUND_FILTERED && change->key.size) {
        int32_t owner = route_shard(shard->setup.definition, change->key, &shard->key);
        address(shard, owner);
        if (owner == shard->setup.index) {
            struct job *job = arena_alloc(&shard->arena, sizeof *job);
            *job = (struct job){
                .change = *change, .filtered = true, .feed_version = shard->feeds.newest};
            enqueue(shard, job);
        }
    }
    if (change->snapshot_part != SNAPSHOT_ROW && !is_forwarded(input)) {
        struct inbox_message inbox_message = {INBOX_SNAPSHOT,
                                              .named_row = resnapshots_pack_mark(shard, change)};
        enqueue(shard, shard_inbox_job(shard, &inbox_message));
    }
}

/* A tombstone that does not say its key is harmless only as the echo of the delete before it. */
static bool take_keyless(struct shard *shard, const struct input *input, struct error *err)
{
    if (is_echo(shard, input))
        return true;
    error_set(err, ERROR_RECORD, "null_key",
              "the record is a tombstone, and its Kafka key does not have the key column \"%s\"",
              shard->setup.definition->route.keys[0]);
    return error_hint(err, "Choose KEYS that the Kafka key has, or send deletes as rows.");
}

/* What came of a record's rows. */
struct intake_counts {
    size_t changed, filtered;
    bool has_ddl;
    bool again; /* Only earlier DDL was taken. That stands even if the record is then refused. */
    bool lacks_key_part; /* It was refused as a delete that has only a part of its key. */
    bool deletes;        /* The last change does. */
    bool disowns; /* It is a delete whose tombstone could hit the row of another source table. */
};

static bool disowns(const struct shard *shard, const struct binding *binding)
{
    return binding->count == 1 && !binding->changes->tombstone &&
           (binding->kind == BOUND_FOREIGN || shard->sources.tables.numbered.count > 1);
}

static enum intake take_rows(struct shard *shard, const struct input *input,
                             struct intake_counts *counted, struct error *err)
{
    struct binder *binder = shard->binders[input->flow];
    struct binding own;
    struct binding *binding = input->bound ? input->bound : &own;
    for (bool bound = input->bound || bind_record(binder, input->record, &shard->arena, &own, err);
         bound; bound = bind_next(binder, &shard->arena, &own, err)) {
        if (binding->kind == BOUND_UNDECIDED)
            return INTAKE_UNDECIDED;
        if (shard->sources.echo_count && binding->changes->tombstone && !input->inbox_message &&
            sources_take_echo(shard, input->flow, input->record))
            binding->kind = BOUND_NOTHING;
        if (shard->horizons.count &&
            (binding->kind == BOUND_CHANGES || binding->kind == BOUND_DDL) &&
            horizons_bar(&shard->horizons, HORIZON_CUTOFF, &binding->changes[binding->count - 1])) {
            binding->kind = BOUND_FILTERED;
            binding->changes[0].snapshot_part = SNAPSHOT_NONE;
        }
        counted->again = shard->ddl.records.count && binding->kind == BOUND_CHANGES &&
                         counted->changed == 0 && ddl_awaits(shard, binding->changes);
        if (counted->again)
            return take_earlier_ddl(shard, input, binding->changes, err) ? INTAKE_TAKEN
                                                                         : INTAKE_STOPPED;
        counted->has_ddl = binding->kind == BOUND_DDL;
        if (binding->kind == BOUND_CHANGES && binding->changes[0].image && !input->inbox_message &&
            keyless_repeats_snapshot(shard, &binding->changes[0]))
            binding->kind = BOUND_NOTHING;
        if ((binding->kind == BOUND_CHANGES && !take_changes(shard, input, binding, err)) ||
            (counted->has_ddl && !take_ddl(shard, input, binding, err)) ||
            (binding->kind == BOUND_KEYLESS && !take_keyless(shard, input, err)))
            break;
        if (binding->changes[0].snapshot_part != SNAPSHOT_NONE && binding->kind != BOUND_FOREIGN)
            take_snapshot_part(shard, input, binding);
        counted->disowns = binding->changes->kind == CHANGE_DELETE && disowns(shard, binding);
        counted->filtered += binding->kind == BOUND_FILTERED || binding->kind == BOUND_FOREIGN;
        counted->changed += binding->kind == BOUND_CHANGES;
        if (binding->kind == BOUND_CHANGES)
            counted->deletes = binding->changes[binding->count - 1].kind == CHANGE_DELETE;
        if (binding->more)
            continue;
        if (!shard_feeds_register(shard, err))
            break;
        if (binding->kind == BOUND_CHANGES)
            identity_remember(shard, input->record, binding, !input->inbox_message);
        return INTAKE_TAKEN;
    }
    /* A record that lacks the table's key may have the source's new one. */
    if (error_is(err, "null_key") && identity_check_fit(shard, input->record, binding, err))
        counted->lacks_key_part = binding->identity.deletes_by_part;
    return INTAKE_STOPPED;
}

/* Before a flow has a format, the records after an unsupported one tell whether it is a stray. */
static bool needs_samples(const struct shard *shard, const struct input *input,
                          const struct error *err)
{
    return !input->inbox_message && !shard->setup.definition->flows[input->flow].format[0] &&
           err->class == ERROR_RECORD && error_is(err, "encoding_unsupported");
}

static void begin_record(struct shard *shard)
{
    assert(!shard->undo && shard->last_job == shard->last_accepted_job);
    shard->undo = shard->columns.undo = &shard->undo_log;
    shard->addressees.count = 0;
}

static void end_record(struct shard *shard, bool accepted)
{
    shard->undo = shard->columns.undo = NULL;
    if (accepted) {
        undo_commit(&shard->undo_log);
        return;
    }
    uint64_t columns_revision = shard->columns.revision;
    undo_roll_back(&shard->undo_log);
    if (shard->columns.revision != columns_revision)
        shard_renew_binders(shard);
    shard->last_job = shard->last_accepted_job;
    *(shard->last_job ? &shard->last_job->next : &shard->first_job) = NULL;
}

/* A record is taken whole or not at all. So all that take_rows changes in the shard is either a job
 * or noted in `shard->undo`, and what cannot be undone, such as an inbox message, waits until after
 * it. */
static enum intake take(struct shard *shard, const struct input *input, struct error *err)
{
    struct intake_counts counted = {0};
    begin_record(shard);
    enum intake intake = take_rows(shard, input, &counted, err);
    end_record(shard, intake == INTAKE_TAKEN);
    if (intake == INTAKE_TAKEN && counted.again) {
        shard->last_accepted_job = shard->last_job;
        shard->dirty = true;
        counted = (struct intake_counts){0};
        begin_record(shard);
        intake = take_rows(shard, input, &counted, err);
        end_record(shard, intake == INTAKE_TAKEN);
        assert(!counted.again);
    }
    struct record completed;
    if (counted.lacks_key_part && !input->inbox_message &&
        identity_complete(shard, input->flow, input->record, &completed))
        return take(shard, &(struct input){input->flow, &completed, NULL, NULL}, err);
    if (intake != INTAKE_TAKEN)
        return intake == INTAKE_UNDECIDED || needs_samples(shard, input, err)
                   ? INTAKE_UNDECIDED
                   : reject(shard, input, err);
    if (counted.has_ddl)
        ddl_store(shard, input->flow, input->record);
    if (!input->inbox_message && input->record->value.size)
        shard->progress.met_unsupported = false;
    if (is_forwarded(input))
        return taken(shard, input);
    if (shard->addressees.count)
        forward(shard, input);
    if (counted.disowns && !input->inbox_message && input->record->key.size)
        sources_expect_echo(shard, input->flow, input->record);
    shard->progress.counts[COUNT_FILTERED] += counted.filtered;
    shard->progress.counts[COUNT_PASSED] += counted.changed + counted.filtered == 0;
    if (input->record->value.size || !is_echo(shard, input))
        shard->log.rows += counted.changed + counted.filtered;
    if (!input->inbox_message && counted.changed)
        shard->progress.last_delete_hash = counted.deletes ? hash_bytes(input->record->key) | 1 : 0;
    return taken(shard, input);
}

enum intake shard_read(struct shard *shard, uint32_t flow, const struct record *record,
                       struct error *err)
{
    return take(shard, &(struct input){flow, record, NULL, NULL}, err);
}

enum intake shard_read_bound(struct shard *shard, uint32_t flow, const struct record *record,
                             struct binding *binding, struct error *err)
{
    /* Only the shard's own binder can give an old image. */
    for (size_t i = 0; binding->kind == BOUND_CHANGES && i < binding->count; i++)
        if (order_is_in_doubt(shard, &binding->changes[i]))
            return shard_read(shard, flow, record, err);
    return take(shard, &(struct input){flow, record, NULL, binding}, err);
}

enum intake shard_receive(struct shard *shard, const struct inbox_message *inbox_message,
                          struct error *err)
{
    struct input input = {inbox_message->flow, &inbox_message->record, inbox_message, NULL};
    const struct definition *definition = shard->setup.definition;
    /* Its sender had a later revision, which is on its way here. */
    if (inbox_message->revision > definition->revision)
        return INTAKE_UNDECIDED;
    if ((inbox_message->kind == INBOX_ROW_REPLY || inbox_message->kind == INBOX_ERASE) &&
        !shard_feeds_admit_reply(shard, inbox_message, err)) {
        if (err->class == ERROR_RETRY)
            return INTAKE_WAITING;
        error_locate(err, "table \"%s\" stopped", definition->table);
        return INTAKE_STOPPED;
    }
    if (inbox_message->kind != INBOX_RECORD && inbox_message->kind != INBOX_REDRIVE) {
        enqueue(shard, shard_inbox_job(shard, inbox_message));
        shard->last_job->feed_version = shard->feeds.newest;
        return taken(shard, &input);
    }
    if (inbox_message->kind == INBOX_REDRIVE &&
        inbox_message->serial <= shard->progress.redriven_through)
        return INTAKE_TAKEN;
    if (inbox_message->flow >= definition->flow_count) {
        error_set(err, ERROR_TABLE, "inbox_unreadable",
                  "an inbox message of table \"%s\" is for a flow that it does not have",
                  definition->table);
        error_hint(err, "Nothing but this pipeline may write to its inbox topics.");
        return INTAKE_STOPPED;
    }
    return take(shard, &input, err);
}

enum intake shard_propose(struct shard *shard, uint32_t flow,
                          const struct inbox_message *inbox_message, const struct record *records,
                          size_t count, struct definition **proposal, struct error *err)
{
    *proposal = NULL;
    if (inbox_message && inbox_message->revision > shard->setup.definition->revision)
        return INTAKE_UNDECIDED;
    *proposal = decide(shard->setup.table, shard->setup.definition, flow, records, count,
                       shard->setup.registry, err);
    return *proposal ? INTAKE_UNDECIDED
                     : reject(shard, &(struct input){flow, records, inbox_message, NULL}, err);
}
