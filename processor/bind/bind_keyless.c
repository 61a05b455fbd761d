/* bind_keyless.c: the changes of a source table that has no key, whose rows are known by their
 * values. An update is a delete of its old image and an insert of its new one.
 *
 * A change's key here is a digest of the route's image columns, which chooses the shard. That shard
 * then tells identical rows apart (shard/keyless.c). Only stored columns go into a digest, since
 * a value with few possibilities could be guessed from it. */
#include <inttypes.h>

#include "base/text.h"
#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "processor/expr/numeral.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "schemas/envelope/debezium.h"

static bool is_stored(const struct binder *binder, const struct member *member)
{
    return member->stored && (member->expected || binder->table->new_columns != NEW_COLUMNS_IGNORE);
}

bool bind_may_go_keyless(struct binder *binder)
{
    const struct slice *names;
    return binder->table->flow_count == 1 && binder->log_order && !binder->flow->ignore_nulls &&
           !binder->flow->update_list && binder->event.operation &&
           bind_source_key(binder, &names) == 0 && bind_lacks_key(binder) &&
           binder->outage.class == ERROR_NONE && !bind_row_has(binder, ROW_ID_COLUMN);
}

void bind_narrow_image(struct binder *binder, struct route *route, struct arena *arena)
{
    const struct members *members = &binder->members;
    if (!binder->reading.message || !binder->event.row)
        return;
    if (!route->image) {
        route->image = arena_zeroed(arena, members->row.count + 1, sizeof *route->image);
        for (size_t i = 0; i < members->row.count; i++)
            if (is_stored(binder, members->row.items[i].member))
                route->image[route->image_count++] =
                    arena_text(arena, members->row.items[i].member->name);
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < route->image_count; i++)
        if (bind_row_has(binder, route->image[i]))
            route->image[kept++] = route->image[i];
    route->image_count = kept;
}

bool bind_refuse_imageless(const struct table *table, const char *what, struct error *err)
{
    error_set(err, ERROR_TABLE, "old_image_missing",
              "the source table has no key, and the record is %s", what);
    error_detail(err, "Nothing says which row it means. Without whole old rows, such a table can "
                      "only be appended to.");
    return error_hint(
        err,
        "If some columns are unique and never change, name them in KEYS, use `tideline replay "
        "PIPELINE --table %s --from source --execute`, and run again.\nOtherwise have the source "
        "send whole old rows (REPLICA IDENTITY FULL or binlog_row_image=FULL, and no flattening), "
        "take a new snapshot,\nset the source's start to when it began or move the older files "
        "away, and use `tideline rollback PIPELINE --table %s --to empty --execute`.",
        table->name, table->name);
}

static bool refuse_lacking(const struct binder *binder, const char *column, struct error *err)
{
    error_set(err, ERROR_TABLE, "key_changed",
              "the source table has no key, and the row lacks \"%s\", by which its rows are found",
              column);
    struct buffer rename = {0};
    spell_rename(&rename, binder->table->name, column, "NEW_NAME");
    error_hint(err,
               "Take a new snapshot, set the source's start to when it began or move the "
               "older files away, and use\n`tideline rollback PIPELINE --table %s --to "
               "empty --execute`.\nIf the column was only renamed, add this to the pipeline "
               "instead:\n  %s",
               binder->table->name, buffer_text(&rename));
    buffer_free(&rename);
    return false;
}

/* `row`, with the members of `other` in place of all of its own, or only of its placeholders. */
static const struct json_token *overlay(struct binder *binder, const struct json_token *row,
                                        const struct json_token *other, bool all,
                                        struct arena *arena)
{
    struct json_token *merged = arena_alloc(arena, row->span * sizeof *merged);
    *merged = *row;
    merged->span = 1;
    for (const struct json_token *at = row + 1; at < row + row->span; at += at->span) {
        const struct json_token *replacement =
            all || bind_is_placeholder(binder, at->text) ? json_member(other, at->name) : NULL;
        envelope_add(merged, replacement ? replacement : at);
    }
    return merged;
}

static void append_value(struct buffer *out, struct slice text)
{
    if (!value_encode(out, text))
        pack_bytes(out, text);
}

/* A hash of the name and one of the value, for each stored column that the digest leaves out. */
static struct slice hash_added_columns(struct binder *binder, struct arena *arena)
{
    binder->text.size = 0;
    for (size_t i = 0; i < binder->members.row.count; i++) {
        const struct member *member = binder->members.row.items[i].member;
        if (member->in_image || !is_stored(binder, member))
            continue;
        binder->scratch.size = 0;
        text_fold(&binder->scratch, renames_first_name(binder->table, member->name));
        pack_fixed(&binder->text, hash_bytes(buffer_slice(&binder->scratch)));
        binder->scratch.size = 0;
        append_value(&binder->scratch, member->token->text);
        pack_fixed(&binder->text, hash_bytes(buffer_slice(&binder->scratch)));
    }
    return arena_copy(arena, buffer_slice(&binder->text));
}

static bool is_postgresql(const struct event *event)
{
    return envelope_says(envelope_member(event->source, "connector"), SLICE("\"postgresql\""));
}

/* What the halves of an update share. */
static struct row_image describe_record(struct binder *binder)
{
    const struct event *event = &binder->event;
    const struct json_token *sent = envelope_member(binder->reading.message, "ts_ms");
    const struct json_token *server = envelope_member(event->source, "name");
    struct row_image image = {
        .message = hash_bytes(binder->record->value) + 2 * binder->reading.index,
        .run = debezium_task_run(binder->record),
        .ends_snapshot =
            envelope_says(envelope_member(event->source, "snapshot"), SLICE("\"last\"")),
    };
    if (sent)
        text_to_unsigned(sent->text, &image.sent_ms);

    struct buffer *bytes = &binder->scratch;
    buffer_set(bytes, record_header(binder->record, KCAT_PARTITION_HEADER));
    pack_bytes(bytes, envelope_text(server));
    pack_bytes(bytes, event->table.database);
    pack_bytes(bytes, event->table.schema);
    pack_bytes(bytes, event->table.table);
    image.stream = hash_bytes(buffer_slice(bytes));

    bytes->size = 0;
    pack_signed(bytes, event->time_ns);
    if (event->position.count && is_postgresql(event)) {
        /* After a restart, the commit before a PostgreSQL change is not known. */
        pack_varint(bytes, position_lsn(&event->position));
    } else if (event->position.count && event->provenance.transaction && !event->snapshot) {
        /* A replica has the change elsewhere in its own binlog, under the same GTID and row. */
        pack_varint(bytes, event->provenance.server);
        pack_varint(bytes, event->provenance.transaction);
        pack_varint(bytes, event->position.parts[event->position.count - 1]);
    } else {
        position_pack(bytes, &event->position);
    }
    /* Flattened rows can be equal byte for byte, and still be two. */
    image.event = event->position.count  ? hash_bytes(buffer_slice(bytes)) | 1
                  : binder->format->flat ? 0
                                         : image.message | 1;
    return image;
}

/* Gives the change the digest of the matched row as its key. */
static bool digest_row(struct binder *binder, struct change *change, struct row_image image,
                       struct arena *arena, struct error *err)
{
    bool (*may_be_filler)(struct slice text) = binder->format->may_be_filler;
    bool old = change->kind == CHANGE_DELETE;
    struct buffer *values = &binder->scratch;
    values->size = 0;
    image.all_filler = old && may_be_filler;
    for (size_t i = 0; i < binder->route->image_count; i++) {
        const struct json_token *token = members_token(&binder->members, binder->image_members[i]);
        if (old && token && bind_is_placeholder(binder, token->text))
            return bind_refuse_imageless(binder->table, "a change without a whole old row", err);
        if (!token)
            return refuse_lacking(binder, binder->route->image[i], err);
        image.all_filler = image.all_filler && may_be_filler(token->text);
        append_value(values, token->text);
    }
    uint64_t high = hash_bytes(buffer_slice(values));
    pack_fixed(values, high);
    uint64_t low = hash_bytes(buffer_slice(values));
    binder->text.size = values->size = 0;
    buffer_format(&binder->text, "\"%016" PRIx64 "%016" PRIx64 "\"", high, low);
    binder->key_values[0] = arena_copy(arena, buffer_slice(&binder->text));
    value_encode(values, binder->key_values[0]);
    change->key = arena_copy(arena, buffer_slice(values));
    image.digest = json_inside(binder->key_values[0]);
    image.added = hash_added_columns(binder, arena);
    change->image = memcpy(arena_alloc(arena, sizeof image), &image, sizeof image);
    return true;
}

/* The table has an old image only if the flow's conditions let it in when it was new. */
static bool was_kept(struct binder *binder, bool *kept, struct arena *arena, struct error *err)
{
    const struct flow *flow = binder->flow;
    bool deleted = false;
    *kept = true;
    if ((flow->where || flow->delete_when) &&
        !(bind_fields(binder, arena, err) &&
          (!flow->where || condition_holds(flow->where, binder->field_values, kept, err)) &&
          (!flow->delete_when ||
           condition_holds(flow->delete_when, binder->field_values, &deleted, err))))
        return false;
    *kept &= !deleted;
    return true;
}

static void note_kinds(struct binder *binder, struct identity *identity)
{
    for (size_t i = 0; i < MIN(binder->route->image_count, 64); i++) {
        const struct json_token *token = members_token(&binder->members, binder->image_members[i]);
        struct numeral numeral;
        if (token && token->kind == JSON_NUMBER)
            identity->numbers |= UINT64_C(1) << i;
        else if (token && token->kind == JSON_STRING &&
                 numeral_parse(json_inside(token->text), &numeral))
            identity->numerals |= UINT64_C(1) << i;
    }
}

static bool add_change(struct binder *binder, struct binding *binding, struct change change,
                       const struct json_token *row, struct arena *arena, struct error *err)
{
    bool kept = true;
    if (!members_match(&binder->members, row, err) ||
        (change.kind == CHANGE_DELETE && !was_kept(binder, &kept, arena, err)))
        return false;
    if (!kept)
        return true;
    note_kinds(binder, &binding->identity);
    binding->changes[binding->count] = change;
    return digest_row(binder, &binding->changes[binding->count++], describe_record(binder), arena,
                      err);
}

static bool changes_nothing(const struct binding *binding)
{
    const struct change *old = &binding->changes[0], *new = &binding->changes[1];
    return binding->count == 0 || (binding->count == 2 && slice_equal(old->key, new->key) &&
                                   slice_equal(old->image->added, new->image->added));
}

bool bind_keyless(struct binder *binder, struct binding *binding, bool kept, struct arena *arena,
                  struct error *err)
{
    const struct event *event = &binder->event;
    bool deletes = event->kind == EVENT_DELETE, updates = event_updates(event);
    const struct json_token *new = event->row;
    const struct json_token *old = deletes ? event->row : event->old_row;
    if (binding->identity.fit == KEY_FIT_OTHER)
        return error_set(err, ERROR_TABLE, "null_key", "the source table has gained a key");
    if (updates && event->old_row_sparse)
        old = overlay(binder, new, old, true, arena);
    if ((deletes || updates) && (!old || old->span == 1 || binder->format->flat))
        return bind_refuse_imageless(binder->table, "a change without a whole old row", err);
    if (envelope_says(event->operation, SLICE("\"r\"")) && !event->snapshot)
        return bind_refuse_imageless(binder->table, "a row of an incremental snapshot", err);
    if (updates)
        new = overlay(binder, new, old, false, arena);

    struct change insert = binding->changes[0];
    if (!bind_stamp(binder, &insert, arena, err))
        return false;
    struct change delete = insert;
    delete.kind = CHANGE_DELETE;
    binding->count = 0;
    if (((deletes || updates) && !add_change(binder, binding, delete, old, arena, err)) ||
        (kept && insert.kind == CHANGE_UPSERT &&
         !add_change(binder, binding, insert, new, arena, err)))
        return false;
    binder->saw_row |= !deletes;
    if (changes_nothing(binding))
        binding->kind = BOUND_FILTERED;
    return true;
}
