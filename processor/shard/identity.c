/* identity.c: stops a table whose key no longer stands for one row of the source.
 *
 * A shard remembers how each flow's source key has related to the table's. A record is checked
 * where it is read and again where its key is, so two rows that would merge always meet in one
 * shard, in whichever order they come.
 *
 * Where a key column is outside the Kafka key, the shard that reads the partition also remembers
 * which key each Kafka key last had. */
#include "processor/language/spelling.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

static struct slice flow_note(struct shard *shard, uint32_t flow)
{
    return note_of_keys(&shard->name, KEYS_OF_FLOW, flow);
}

static struct key_history *history_of(struct shard *shard, uint32_t flow)
{
    struct key_history *history = &shard->key_histories[flow];
    if (history->loaded)
        return history;
    shard_state_get_note(shard->setup.state, flow_note(shard, flow), &shard->value);
    struct unpacker in = {.rest = buffer_slice(&shard->value)};
    history->loaded = true;
    if (in.rest.size == 0)
        return history;
    history->fits = (unsigned)unpack_varint(&in);
    history->same_since_ns = unpack_signed(&in);
    history->shared = unpack_byte(&in);
    if (in.rest.size) {
        history->numbers = unpack_varint(&in);
        history->numerals = unpack_varint(&in);
    }
    shard->fold.damaged |= in.failed;
    return history;
}

static void put_history(struct shard *shard, uint32_t flow)
{
    const struct key_history *history = &shard->key_histories[flow];
    shard->value.size = 0;
    pack_varint(&shard->value, history->fits);
    pack_signed(&shard->value, history->same_since_ns);
    buffer_append_byte(&shard->value, history->shared);
    if (history->numbers || history->numerals) {
        pack_varint(&shard->value, history->numbers);
        pack_varint(&shard->value, history->numerals);
    }
    shard_state_put_note(shard->setup.state, flow_note(shard, flow), buffer_slice(&shard->value));
}

/* Format version 1 did not store the kinds of a table's keys, but any of its keys shows them. */
bool identity_load(struct shard *shard, struct error *err)
{
    const struct route *route = &shard->setup.definition->route;
    if (route->kinds.size || route->image_count)
        return true;
    struct store_cursor *heads =
        store_cursor_new(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_HEAD);
    struct slice key, head;
    store_cursor_seek(heads, SLICE(""));
    if (store_cursor_next(heads, &key, &head))
        buffer_set(&shard->sample_key, key);
    return store_cursor_close(heads, err);
}

static bool has_had(const struct key_history *history, enum key_fit fit)
{
    return history->fits & 1U << fit;
}

/* KEYS may be wider than the source's key was, so that a table can be replayed across the day on
 * which that gained a column. */
static bool key_has_changed(const struct shard *shard, const struct key_history *history,
                            enum key_fit fit, const struct change *change)
{
    if (shard->setup.definition->route.image_count)
        return fit != KEY_FIT_NONE;
    if (shard->setup.table->key_count == 0)
        return fit != KEY_FIT_SAME;
    if (fit == KEY_FIT_OTHER)
        return has_had(history, KEY_FIT_SAME) || has_had(history, KEY_FIT_FEWER) ||
               shard->setup.definition->route.direct;
    return has_had(history, KEY_FIT_OTHER) ||
           (fit == KEY_FIT_FEWER && has_had(history, KEY_FIT_SAME) && !change->tombstone &&
            change->time_ns > history->same_since_ns);
}

static void spell_reload(struct buffer *out, const char *table, const struct record *record)
{
    buffer_format(out,
                  "Take a new snapshot, %s, and use\n`tideline rollback PIPELINE --table %s --to "
                  "empty --execute`.",
                  record->from_file ? "move the older files away"
                                    : "set the source's start to when it began",
                  table);
}

static bool refuse_changed(struct shard *shard, uint32_t flow, const struct record *record,
                           struct error *err)
{
    const struct route *route = &shard->setup.definition->route;
    const char *table = shard->setup.table->name;
    struct buffer theirs = {0}, ours = {0}, remedy = {0};
    bind_spell_source_key(shard->binders[flow], record, &theirs);
    spell_columns(&ours, route->keys, route->key_count, SPELLING_READABLE);
    error_set(err, ERROR_TABLE, "key_changed",
              "the source's key has changed: the record has %s, and the table has %s",
              theirs.size ? buffer_text(&theirs) : "none", buffer_text(&ours));
    error_detail(err, "Two rows of the source could become one, or one row two.");
    if (theirs.size) {
        buffer_format(&remedy, "Put the source's present key in the flow: KEYS %s", theirs.data);
        if (!route->image_count)
            buffer_format(&remedy, ", or KEYS %s if this record is from before the change",
                          ours.data);
        buffer_format(&remedy,
                      ".\nIf it has only gained columns, use `tideline replay PIPELINE --table %s "
                      "--from source --execute`.\nIf not, or if older rows lack them, load the "
                      "table again. ",
                      table);
    }
    spell_reload(&remedy, table, record);
    if (!route->image_count)
        buffer_format(&remedy,
                      "\nOr, if %s is still unique and never changes, set check_keys = 'false' on "
                      "the source.",
                      buffer_text(&ours));
    if (theirs.size && !route->image_count) {
        buffer_format(&remedy,
                      "\nIf a key column was only renamed, add this to the pipeline instead:\n  ");
        spell_rename(&remedy, table, route->key_count == 1 ? route->keys[0] : "OLD_NAME",
                     "NEW_NAME");
    }
    error_hint(err, "%s", buffer_text(&remedy));
    buffer_free(&theirs);
    buffer_free(&ours);
    buffer_free(&remedy);
    return false;
}

static bool hint_at_primary_key(const struct shard *shard, const struct record *record,
                                struct error *err)
{
    const char *table = shard->setup.table->name;
    struct buffer reload = {0};
    spell_reload(&reload, table, record);
    error_hint(err,
               "Put the source's primary key in KEYS, use `tideline replay PIPELINE --table %s "
               "--from source --execute`, and run again.\nTo keep the present key, set REPLICA "
               "IDENTITY FULL at the source. %s\nIf the record is right, and the table only lacks "
               "an earlier row, set check_keys = 'false' on the source.",
               table, buffer_text(&reload));
    buffer_free(&reload);
    return false;
}

/* A real delete nearly always finds that its key has been seen. */
static bool check_filler(struct shard *shard, const struct record *record,
                         const struct change *delete, struct error *err)
{
    if (route_shard(shard->setup.definition, delete->key, &shard->key) != shard->setup.index)
        return true;
    shard_peek(shard, delete->key);
    if (shard->fold.summary.ranks.size)
        return true;
    error_set(err, ERROR_TABLE, "filler_in_key",
              "the delete's key has an empty or zero column, and the table never had that key");
    error_detail(err, "Debezium writes such filler for a column outside the replica identity, as "
                      "under message.key.columns. The deleted row would stay.");
    return hint_at_primary_key(shard, record, err);
}

/* Without a key, a row that was stored with 7 is not found by an old image with "7". */
static bool check_retyped(struct shard *shard, const struct record *record,
                          const struct binding *binding, struct error *err)
{
    const struct change *change = &binding->changes[0];
    const struct key_history *history = history_of(shard, change->origin.flow);
    uint64_t retyped = (binding->identity.numbers & history->numerals) |
                       (binding->identity.numerals & history->numbers);
    if (!retyped || change->kind != CHANGE_DELETE || !keyless_is_unknown(shard, change))
        return true;
    error_set(err, ERROR_TABLE, "key_changed",
              "the source table has no key, and no row matches an old image since \"%s\" changed "
              "its type",
              shard->setup.definition->route.image[__builtin_ctzll(retyped)]);
    error_detail(err, "The row's older form would stay.");
    struct buffer reload = {0};
    spell_reload(&reload, shard->setup.table->name, record);
    error_hint(err, "%s", buffer_text(&reload));
    buffer_free(&reload);
    return false;
}

/* A Kafka key's last change that gave it another key, deleted it, or read it in a snapshot. */
struct last_key {
    struct slice key; /* Empty if there is none. Valid as long as `shard->value` is. */
    bool live;
    int64_t time_ns;
    struct position position;
};

static struct slice last_key_note(struct shard *shard, uint32_t flow, const struct record *record)
{
    note_of_keys(&shard->name, KEYS_OF_KAFKA_KEY, flow);
    pack_fixed(&shard->name, hash_bytes(record->key));
    return buffer_slice(&shard->name);
}

static struct last_key get_last_key(struct shard *shard, uint32_t flow, const struct record *record)
{
    struct last_key last = {0};
    shard_state_get_note(shard->setup.state, last_key_note(shard, flow, record), &shard->value);
    struct unpacker in = {.rest = buffer_slice(&shard->value)};
    if (in.rest.size == 0)
        return last;
    last.key = unpack_bytes(&in);
    last.live = unpack_byte(&in);
    last.time_ns = unpack_signed(&in);
    position_unpack(&in, &last.position);
    shard->fold.damaged |= in.failed;
    return last;
}

static void put_last_key(struct shard *shard, uint32_t flow, const struct record *record,
                         const struct change *change)
{
    shard->value.size = 0;
    pack_bytes(&shard->value, change->key);
    buffer_append_byte(&shard->value, change->kind == CHANGE_UPSERT);
    pack_signed(&shard->value, change->time_ns);
    position_pack(&shard->value, &change->position);
    shard_state_put_note(shard->setup.state, last_key_note(shard, flow, record),
                         buffer_slice(&shard->value));
}

/* A delete from before the source's key gained a column does not have that column. */
bool identity_complete(struct shard *shard, uint32_t flow, const struct record *delete,
                       struct record *completed)
{
    if (history_of(shard, flow)->shared || record_header(delete, WHOLE_KEY_HEADER).data)
        return false;
    struct slice key = get_last_key(shard, flow, delete).key;
    if (key.size == 0)
        return false;
    size_t count;
    struct header *headers = record_list_headers(delete, 1, &shard->arena, &count);
    headers[count++] = (struct header){WHOLE_KEY_HEADER, arena_copy(&shard->arena, key)};
    *completed = *delete;
    completed->headers = headers_of(&shard->arena, headers, count);
    return true;
}

static bool is_redelivered(const struct change *change, const struct last_key *last)
{
    int order = position_compare(&change->position, &last->position);
    return change->time_ns < last->time_ns ? order <= 0
                                           : change->time_ns == last->time_ns && order < 0;
}

/* Whether the row that the record changes has another key than its Kafka key last had. */
static bool has_moved(const struct binding *binding, const struct last_key *last)
{
    return last->live && !slice_equal(last->key, binding->changes[0].key);
}

static bool is_snapshot_row(const struct change *change)
{
    return change->snapshot || change->provenance.incremental;
}

static bool check_drift(struct shard *shard, const struct record *record,
                        const struct binding *binding, struct error *err)
{
    const struct change *change = &binding->changes[0];
    bool read = is_snapshot_row(change);
    if (!binding->identity.unwitnessed && !read &&
        (binding->count > 1 || change->kind != CHANGE_DELETE))
        return true;
    struct last_key last = get_last_key(shard, change->origin.flow, record);
    if (!has_moved(binding, &last) || is_redelivered(change, &last))
        return true;
    /* Two rows that were read at one position were both live. */
    if (read && position_compare(&change->position, &last.position) == 0)
        return true;
    error_set(err, ERROR_TABLE, "keys_drifted",
              "the record has the Kafka key of an earlier row, but other values in KEYS");
    error_detail(err, "It does not say what they were before, so the earlier row would stay.");
    return hint_at_primary_key(shard, record, err);
}

static bool tracks_drift(const struct binding *binding, const struct key_history *history,
                         bool from_source)
{
    return binding->identity.may_drift && from_source && !history->shared;
}

bool identity_check_fit(struct shard *shard, const struct record *record,
                        const struct binding *binding, struct error *err)
{
    const struct change *change = &binding->changes[0];
    enum key_fit fit = binding->identity.fit;
    return fit == KEY_FIT_UNKNOWN ||
           !key_has_changed(shard, history_of(shard, change->origin.flow), fit, change) ||
           refuse_changed(shard, change->origin.flow, record, err);
}

bool identity_check(struct shard *shard, const struct record *record, const struct binding *binding,
                    bool from_source, struct error *err)
{
    const struct change *change = &binding->changes[0];
    return identity_check_fit(shard, record, binding, err) &&
           (!shard->sample_key.size || bind_check_like(shard->binders[change->origin.flow],
                                                       binding->changes[binding->count - 1].key,
                                                       buffer_slice(&shard->sample_key), err)) &&
           (!change->image ||
            (keyless_check(shard, change, err) && check_retyped(shard, record, binding, err))) &&
           (!binding->identity.filler || check_filler(shard, record, change, err)) &&
           (!tracks_drift(binding, history_of(shard, change->origin.flow), from_source) ||
            check_drift(shard, record, binding, err));
}

/* Two live rows under one Kafka key show that it only chooses the partition. */
static void track_drift(struct shard *shard, const struct record *record,
                        const struct binding *binding)
{
    const struct change *own = &binding->changes[binding->count - 1];
    uint32_t flow = own->origin.flow;
    struct last_key last = get_last_key(shard, flow, record);
    if (last.key.size && is_redelivered(own, &last))
        return;
    if (has_moved(binding, &last)) {
        shard->key_histories[flow].shared = true;
        put_history(shard, flow);
    } else if (own->kind == CHANGE_DELETE || !last.live || binding->count > 1 ||
               is_snapshot_row(own)) {
        put_last_key(shard, flow, record, own);
    }
}

void identity_remember(struct shard *shard, const struct record *record,
                       const struct binding *binding, bool from_source)
{
    const struct change *change = &binding->changes[0];
    enum key_fit fit = binding->identity.fit;
    struct key_history *history = history_of(shard, change->origin.flow);
    if (fit != KEY_FIT_UNKNOWN && !has_had(history, fit)) {
        history->fits |= 1U << fit;
        if (fit == KEY_FIT_SAME)
            history->same_since_ns = change->time_ns;
        put_history(shard, change->origin.flow);
    }
    if (change->image && ((binding->identity.numbers & ~history->numbers) ||
                          (binding->identity.numerals & ~history->numerals))) {
        history->numbers |= binding->identity.numbers;
        history->numerals |= binding->identity.numerals;
        put_history(shard, change->origin.flow);
    }
    if (tracks_drift(binding, history, from_source))
        track_drift(shard, record, binding);
    if (change->image && from_source)
        keyless_remember(shard, &binding->changes[binding->count - 1]);
}
