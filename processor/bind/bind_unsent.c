/* bind_unsent.c: what the rest of a message tells of the values that its row does not have. */
#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "processor/fold/unsent.h"

/* A column's default, which also serves as filler, is hardly ever longer. */
#define FILLER_BYTES_MAX 128

static struct unsent *unsent_of(struct change *upsert, struct arena *arena)
{
    if (!upsert->unsent)
        upsert->unsent = arena_zeroed(arena, 1, sizeof *upsert->unsent);
    return upsert->unsent;
}

static void doubt(struct binder *binder, struct change *upsert, size_t column, struct arena *arena)
{
    struct unsent *unsent = unsent_of(upsert, arena);
    if (!unsent->doubted)
        unsent->doubted = arena_zeroed(arena, binder->cells.count, sizeof *unsent->doubted);
    unsent->doubted[column] = true;
}

/* Both images nearly always have their columns in one order, so `*next` is tried first. */
static const struct json_token *find_old(const struct binder *binder, const struct member *member,
                                         const struct json_token **next)
{
    const struct json_token *row = binder->event.old_row, *old = *next;
    if (old >= row + row->span || !slice_equal(old->name, member->token->name))
        old = json_member(row, member->token->name);
    if (old)
        *next = old + old->span;
    return old;
}

static bool has_same_filler(struct binder *binder, const struct member *member,
                            const struct json_token *old, struct arena *arena)
{
    if (!old || !member->stored || member->is_key || !binder->format->may_be_filler(old->text))
        return false;
    struct slice text = old->text;
    struct error ignored;
    return bind_cast_text(binder, member, &text, arena, &ignored) &&
           slice_equal(text, member->token->text);
}

void bind_unlogged(struct binder *binder, struct change *upsert, struct arena *arena)
{
    const struct json_token *next = binder->event.old_row + 1;
    for (size_t i = 0; i < binder->members.row.count; i++) {
        const struct member *member = binder->members.row.items[i].member;
        const struct json_token *old = find_old(binder, member, &next);
        if (!has_same_filler(binder, member, old, arena))
            continue;
        if (old->kind == JSON_NULL) {
            binder->cells.items[member->column].kind = CELL_INHERITED;
            upsert->partial = true;
        } else {
            doubt(binder, upsert, member->column, arena);
        }
    }
}

void bind_tested_filler(struct binder *binder, struct change *removal, struct arena *arena)
{
    const struct event *event = &binder->event;
    const struct producer *producer = event->provenance.producer;
    if (!producer || producer->null != NULL_MAY_BE_UNLOGGED || !event->old_row)
        return;
    size_t field_count = binder->flow->field_count, count = 0;
    bool *doubted = arena_zeroed(arena, field_count, sizeof *doubted);
    struct tested_cell *tested = arena_zeroed(arena, field_count, sizeof *tested);
    for (size_t i = 0; i < field_count; i++) {
        const struct member *member = binder->field_members[i];
        const struct json_token *token = members_token(&binder->members, member);
        doubted[i] = token && has_same_filler(binder, member,
                                              json_member(event->old_row, token->name), arena);
        if (doubted[i])
            tested[count++] = (struct tested_cell){arena_copy(arena, member->name),
                                                   arena_copy(arena, null_as_empty(token->text))};
    }
    if (!condition_hangs_on(binder->flow->delete_when, binder->field_values, doubted))
        return;
    unsent_of(removal, arena)->tested = tested;
    removal->unsent->tested_count = count;
}

void bind_moved_nulls(struct binder *binder, struct change *insert, struct arena *arena)
{
    struct slice old_key = bind_old_key(binder, insert, arena);
    if (old_key.size == 0)
        return;
    unsent_of(insert, arena)->old_key = old_key;
    insert->nulls_in_doubt = true;
}

struct slice bind_old_text(struct binder *binder, struct change *upsert, size_t column,
                           struct arena *arena)
{
    if (!binder->event.old_row || !binder->format->may_be_filler)
        return NO_SLICE;
    for (size_t i = 0; i < binder->members.row.count; i++) {
        const struct member *member = binder->members.row.items[i].member;
        if (member->column != column)
            continue;
        const struct json_token *old = json_member(binder->event.old_row, member->token->name);
        if (!old)
            break;
        binder->text.size = 0;
        json_compact(&binder->text, old->text);
        struct slice text = arena_copy(arena, buffer_slice(&binder->text));
        struct error ignored;
        if (bind_is_placeholder(binder, text) || binder->format->may_be_filler(text) ||
            !bind_cast_text(binder, member, &text, arena, &ignored))
            break;
        if (text.size <= FILLER_BYTES_MAX)
            doubt(binder, upsert, column, arena);
        return text;
    }
    return NO_SLICE;
}

void bind_path_updates(struct binder *binder, struct change *upsert, struct arena *arena)
{
    const struct event *event = &binder->event;
    struct unsent *unsent = unsent_of(upsert, arena);
    unsent->updates = arena_alloc(arena, event->update_count * sizeof *unsent->updates);
    for (size_t i = 0; i < event->update_count; i++) {
        struct path_update update = event->updates[i];
        update.path = arena_copy(arena, update.path);
        update.value = arena_copy(arena, update.value);
        const struct member *member = members_named(&binder->members, path_update_descend(&update));
        if (member->stored)
            unsent->updates[unsent->update_count++] = (struct cell_update){member->column, update};
    }
}

bool bind_may_be_key(void *context, struct slice name)
{
    struct binder *binder = context;
    return binder->route->key_count == 0 || binder->route->image_count ||
           members_named(&binder->members, json_unescaped(&binder->text, name))->is_key;
}

/* An excepted column counts too: its old values must not get in under another name. */
static bool is_old_value(struct binder *binder, const struct member *member,
                         const struct columns *columns)
{
    const struct pick *pick = &binder->flow->columns;
    if (member->expected || !slice_starts_with(member->name, binder->event.old_prefix))
        return false;
    const struct member *own =
        members_named(&binder->members, slice_after(member->name, binder->event.old_prefix.size));
    return columns_find(columns, own->name) != NO_COLUMN || own->declared ||
           (pick->kind == PICK_EXCEPT && !pick_includes(pick, own->name));
}

void bind_drop_old_values(struct binder *binder, const struct columns *columns)
{
    size_t kept = 0;
    for (size_t i = 0; i < binder->members.row.count; i++)
        if (!is_old_value(binder, binder->members.row.items[i].member, columns))
            binder->members.row.items[kept++] = binder->members.row.items[i];
    binder->members.row.count = kept;
}
