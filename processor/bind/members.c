#include "processor/bind/members.h"

#include <stdlib.h>

#include "base/text.h"
#include "processor/language/renames.h"
#include "schemas/feed/iud.h"
#include "schemas/record/limits.h"
#include "schemas/row/columns.h"

struct member *members_named(struct members *members, struct slice name)
{
    name = renames_resolve(members->table, name);
    members->folded.size = 0;
    text_fold(&members->folded, name);
    struct map_item *item = map_place(&members->by_identity, buffer_slice(&members->folded));
    if (!item->value) {
        struct member *member = arena_alloc(&members->arena, sizeof *member);
        bool stored = pick_includes(members->stored, name);
        *member =
            (struct member){.name = {arena_text(&members->arena, name), name.size},
                            .stored = stored,
                            .reserved = stored && iud_reserves(name, members->table->scd_type),
                            .column = NO_COLUMN};
        item->value = member;
    }
    return item->value;
}

static struct matched_member look_up(struct members *members, struct slice spelling)
{
    struct map_item *item = map_place(&members->by_spelling, spelling);
    if (!item->value) {
        struct slice name = json_unescaped(&members->scratch, spelling);
        struct member *member = members_named(members, name);
        if (member->last_row == 0 && text_equal_folded(name, member->name))
            member->name = (struct slice){arena_text(&members->arena, name), name.size};
        item->value = member;
    }
    return (struct matched_member){item->key, item->value};
}

static void push_other(struct members *members, struct slice spelling)
{
    LIST_PUSH(members->row, look_up(members, spelling));
    members->reshaped = true;
}

static bool refuse_twin(const struct members *members, const struct member *member,
                        struct error *err)
{
    error_set(err, ERROR_RECORD, "duplicate_column", "the row has column \"%.*s\" twice",
              SLICE_ARGS(member->name));
    if (renames_lead_to(members->table, member->name))
        return error_hint(
            err,
            "It has both names of a RENAME COLUMN. If they are two columns now, first run\n"
            "`tideline replay PIPELINE --table %s --from stored --execute`.\n"
            "Then remove that statement, write the new name in the clauses, and run again.",
            members->table->name);
    return error_hint(err, "Column names ignore case. Rename one of the two at the source.");
}

bool members_match(struct members *members, const struct json_token *row, struct error *err)
{
    size_t known = members->row.count;
    members->row.count = 0;
    members->row_number++;
    if (!row)
        return true;
    for (const struct json_token *at = row + 1; at < row + row->span; at += at->span) {
        size_t place = members->row.count;
        if (place < known && slice_equal(members->row.items[place].spelling, at->name))
            members->row.count++;
        else
            push_other(members, at->name);
        struct member *member = members->row.items[place].member;
        if (member->last_row == members->row_number)
            return refuse_twin(members, member, err);
        member->last_row = members->row_number;
        member->token = at;
    }
    members->reshaped |= members->row.count != known;
    return true;
}

bool members_overgrown(const struct members *members)
{
    return members->by_spelling.count + members->by_identity.count > (size_t)12 * COLUMNS_MAX ||
           members->arena.held_bytes + members->by_spelling.keys.held_bytes > 24 * MIB;
}

void members_clear(struct members *members)
{
    free(members->row.items);
    map_free(&members->by_spelling);
    map_free(&members->by_identity);
    buffer_free(&members->scratch);
    buffer_free(&members->folded);
    arena_free(&members->arena);
    *members = (struct members){.stored = members->stored, .table = members->table};
}

struct slice member_text(struct slice object, struct slice name, struct buffer *scratch)
{
    if (object.size == 0 || json_kind_of(object) != JSON_OBJECT)
        return NO_SLICE;
    struct slice found = NO_SLICE;
    struct slice spelling;
    struct slice value;
    for (struct json_items items = json_items_of(object);
         json_items_next(&items, &spelling, &value);) {
        struct slice candidate = json_unescaped(scratch, spelling);
        if (slice_equal(candidate, name))
            return value;
        if (text_equal_folded(candidate, name))
            found = value;
    }
    return found;
}
