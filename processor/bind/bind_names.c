/* bind_names.c: stops a table whose source lacks a column that a clause names.
 *
 * Such a clause would do nothing: a misspelled WHERE drops every row, and EXCEPT publishes a column
 * that was renamed. But many rows leave out their nulls, so a column counts as missing only where
 * the record is known to list all of the source's columns. */
#include <stdlib.h>

#include "base/text.h"
#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"

/* Under MySQL's minimal row images, an update has only the changed columns, and its old image only
 * the key. GoldenGate leaves out the unchanged columns whatever its old image has. */
static bool is_full_image(struct binder *binder)
{
    const struct json_token *old = binder->event.old_row;
    if (!old || binder->format == &format_goldengate || binder->route->key_count == 0)
        return false;
    for (size_t i = 1; i < old->span; i += old[i].span)
        if (!members_named(&binder->members, json_unescaped(&binder->text, old[i].name))->is_key)
            return true;
    return false;
}

/* `trusts_producer`: whether a producer's rows are taken to be as whole as it writes them. */
static bool lists_all_columns(struct binder *binder, bool trusts_producer)
{
    if (binder->event.sparse)
        return binder->format->whole_rows && is_full_image(binder);
    /* A flattened MongoDB document has a schema of its own, made of the fields that it has. */
    if (binder->format == &format_flattened && json_member(binder->event.row, SLICE("_id")))
        return false;
    return binder->record->from_csv || bind_row_types(binder) ||
           (binder->format->whole_rows && trusts_producer);
}

/* A flow with a rule for absent columns expects partial rows. */
bool bind_lists_all_columns(struct binder *binder)
{
    return lists_all_columns(binder, !binder->flow->ignore_nulls && !binder->flow->update_list);
}

bool bind_source_has(struct binder *binder, const struct member *member)
{
    if (members_token(&binder->members, member))
        return true;
    const struct row_types *types = bind_types(binder);
    return (types && member->types_id == types->id) || bind_is_metadata(binder, member->name);
}

static bool is_optional(const struct table *table, struct slice name)
{
    return table->optional.count && pick_includes(&table->optional, name);
}

bool bind_is_gone(struct binder *binder, struct slice name)
{
    return is_optional(binder->table, name) && bind_lists_all_columns(binder);
}

static void require(struct binder *binder, struct required required)
{
    struct slice name = required.member->name;
    /* Each operation has its own marks in a flat envelope. */
    bool may_be_mark =
        binder->format && binder->format->flat && binder->format->enveloped &&
        (name.data[0] == '_' || text_equal_folded(name, binder->format->position_mark));
    if (!may_be_mark && bind_metadata_type(name).kind == TYPE_UNKNOWN &&
        !is_optional(binder->table, name))
        LIST_PUSH(binder->required, required);
}

static const struct excepted *find_excepted(const struct binder *binder, struct slice name)
{
    for (size_t i = 0; i < binder->definition->excepted_count; i++) {
        const struct excepted *excepted = &binder->definition->excepted[i];
        if (text_equal_folded(renames_resolve(binder->table, slice_of(excepted->name)), name))
            return excepted;
    }
    return NULL;
}

static void require_pick(struct binder *binder, const char *clause, const struct pick *pick,
                         struct member **members)
{
    for (size_t i = 0; pick && i < pick->count; i++) {
        struct required required = {members[i], clause, NO_TIMESTAMP, .picked = true};
        required.hidden = pick == &binder->flow->columns && pick->kind == PICK_EXCEPT;
        if (pick->kind == PICK_EXCEPT && binder->table->from_pattern) {
            const struct excepted *excepted = find_excepted(binder, members[i]->name);
            required.unmet = !excepted;
            required.since_ms = excepted ? excepted->since_ms : NO_TIMESTAMP;
        }
        require(binder, required);
    }
}

void bind_find_required(struct binder *binder)
{
    const struct flow *flow = binder->flow;
    binder->required.count = 0;
    for (size_t i = 0; i < flow->field_count; i++) {
        bool orders = false;
        for (size_t j = 0; j < flow->sequence_count; j++)
            orders |= flow->sequence[j] == i;
        const char *clause = orders                                         ? "SEQUENCE BY"
                             : flow->update_list && *flow->update_list == i ? "COLUMNS TO UPDATE"
                                                                            : "a condition";
        /* A load checks its delta_column itself, and log order reads no column. */
        if (!orders || !(flow->snapshot || binder->log_order))
            require(binder,
                    (struct required){binder->field_members[i], clause, .since_ms = NO_TIMESTAMP});
    }
    require_pick(binder, "COLUMNS", &flow->columns, binder->picked_members);
    require_pick(binder, "IGNORE NULL UPDATES", flow->ignore_nulls, binder->ignoring_members);
    /* The clause is the table's, and its column may come from another flow. */
    if (binder->table->flow_count == 1)
        require_pick(binder, "TRACK HISTORY", &binder->table->tracked, binder->tracked_members);
}

/* The row's column that is likeliest to be the missing one, or NULL. */
static const char *guess_new_name(const struct binder *binder, struct slice missing)
{
    const char **names = memory_zeroed(binder->members.row.count + 1, sizeof *names);
    for (size_t i = 0; i < binder->members.row.count; i++)
        names[i] = binder->members.row.items[i].member->name.data;
    const char *nearest = text_nearest(missing, names, binder->members.row.count);
    free(names);
    return nearest;
}

static bool refuse_missing(const struct binder *binder, const struct member *member,
                           const char *clause, struct error *err)
{
    error_set(err, ERROR_TABLE, "column_missing",
              "%s names column \"%s\", which the source does not have", clause, member->name.data);
    struct buffer text = {0};
    for (size_t i = 0; i < binder->members.row.count; i++) {
        buffer_append(&text, i ? SLICE(", ") : SLICE("The record has "));
        spell_column(&text, binder->members.row.items[i].member->name.data, SPELLING_READABLE);
    }
    if (text.size)
        error_detail(err, "%s.", buffer_text(&text));
    const char *guess = guess_new_name(binder, member->name);
    buffer_set(&text, SLICE("If the name is misspelled, correct it. If the source has renamed the "
                            "column, add this to the pipeline and run again:\n  "));
    spell_rename(&text, binder->table->name, member->name.data, guess ? guess : "NEW_NAME");
    if (!member->is_key) {
        buffer_format(&text, "\nIf the source has dropped it, or only some records have it, add "
                             "this instead, and it counts as null:\n  ");
        spell_optional(&text, binder->table->name, member->name.data);
    }
    error_hint(err, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

static const struct required *find_missing(struct binder *binder, bool picked)
{
    for (size_t i = 0; i < binder->required.count; i++) {
        const struct required *required = &binder->required.items[i];
        if (required->picked != picked || required->unmet ||
            members_token(&binder->members, required->member) ||
            binder->record->timestamp_ms < required->since_ms)
            continue;
        if ((required->hidden ? lists_all_columns(binder, true) : bind_lists_all_columns(binder)) &&
            !bind_source_has(binder, required->member))
            return required;
    }
    return NULL;
}

/* A topic may hold rows of other kinds, with other columns, which WHERE is there to leave out. */
static bool is_dropped_anyway(struct binder *binder, struct arena *arena)
{
    const struct flow *flow = binder->flow;
    bool *missing = arena_zeroed(arena, flow->field_count, sizeof *missing);
    for (size_t i = 0; i < flow->field_count; i++)
        missing[i] = !bind_source_has(binder, binder->field_members[i]) &&
                     !is_optional(binder->table, binder->field_members[i]->name);
    return !condition_hangs_on(flow->where, binder->field_values, missing);
}

bool bind_check_fields(struct binder *binder, bool kept, struct arena *arena, struct error *err)
{
    const struct required *missing = find_missing(binder, false);
    return !missing || (!kept && is_dropped_anyway(binder, arena)) ||
           refuse_missing(binder, missing->member, missing->clause, err);
}

bool bind_check_picks(struct binder *binder, struct error *err)
{
    const struct required *missing = find_missing(binder, true);
    return !missing || refuse_missing(binder, missing->member, missing->clause, err);
}

/* Any image has the source's own key, even that of a delete or of a sparse update. */
static bool must_have_key(struct binder *binder)
{
    return (binder->table->key_count == 0 && binder->format->whole_rows &&
            binder->members.row.count) ||
           (binder->event.kind == EVENT_UPSERT && bind_lists_all_columns(binder));
}

bool bind_explain_null_key(struct binder *binder, struct error *err)
{
    if (!error_is(err, "null_key") || !must_have_key(binder))
        return false;
    for (size_t i = 0; i < binder->route->key_count; i++)
        if (!binder->key_values[i].size && !bind_source_has(binder, binder->key_members[i]))
            return refuse_missing(binder, binder->key_members[i], "the key", err);
    return false;
}

const char *bind_next_excepted(struct binder *binder, size_t *cursor)
{
    while (*cursor < binder->required.count) {
        const struct required *required = &binder->required.items[(*cursor)++];
        if (required->unmet && members_token(&binder->members, required->member))
            return required->member->name.data;
    }
    return NULL;
}
