/* bind_type.c: the types of a row's columns, as declared or as its message says. */
#include "processor/bind/bind_internal.h"

static struct cast_rules rules_of(const struct binder *binder)
{
    enum cast_origin origin = CAST_FROM_JSON;
    if (binder->record->from_csv)
        origin = CAST_FROM_CSV;
    else if (binder->decoded.schema_id || binder->event.types)
        origin = CAST_FROM_SCHEMA;
    else if (binder->format && binder->format->opaque)
        origin = CAST_FROM_DEBEZIUM;
    return (struct cast_rules){origin, binder->flow->source->date_order};
}

bool bind_cast_text(struct binder *binder, const struct member *member, struct slice *text,
                    struct arena *arena, struct error *err)
{
    if (!member->declared || null_as_empty(*text).size == 0 || bind_is_placeholder(binder, *text))
        return true;
    if (member->unit_unstated && !cast_check_unit(*text, member->name, err))
        return false;
    struct cast_rules rules = rules_of(binder);
    struct slice plain = cast_plain(*text, member->declared->type, rules.origin);
    if (plain.size) {
        *text = plain;
        return true;
    }
    binder->cast.size = 0;
    if (!cast_value(&binder->cast, *text, member->declared, rules, err))
        return false;
    if (!slice_equal(*text, buffer_slice(&binder->cast)))
        *text = arena_copy(arena, buffer_slice(&binder->cast));
    return true;
}

bool bind_cast(struct binder *binder, struct member *member, struct arena *arena, struct error *err)
{
    const struct json_token *token = members_token(&binder->members, member);
    if (!member->declared || !token || member->cast_row == member->last_row)
        return true;
    struct slice text = token->text;
    if (!bind_cast_text(binder, member, &text, arena, err))
        return false;
    member->cast_row = member->last_row;
    if (text.data == token->text.data)
        return true;
    struct json_token *cast = arena_alloc(arena, sizeof *cast);
    *cast = *token;
    cast->text = text;
    cast->kind = (uint8_t)json_kind_of(text);
    cast->span = 1;
    member->token = cast;
    return true;
}

const struct row_types *bind_row_types(struct binder *binder)
{
    const struct event *event = &binder->event;
    const struct json_token *root = binder->decoded.root;
    if (event->types || !binder->decoded.schema_id)
        return event->types;
    /* A row that the format has made of an object keeps that object's text. */
    if (event->row->text.data == root->text.data)
        return decoder_types(binder->decoder, root);
    /* A row that the format has parsed out of a string is beyond the schema. */
    for (const struct json_token *at = root + 1; at < root + root->span; at += at->span)
        if (at->text.data == event->row->text.data)
            return decoder_types(binder->decoder, at);
    return NULL;
}

const struct row_types *bind_types(struct binder *binder)
{
    const struct row_types *types = bind_row_types(binder);
    if (!types || types->id == binder->types_id)
        return types;
    binder->types_id = types->id;
    binder->members.reshaped = true;
    for (size_t i = 0; i < types->count; i++) {
        struct member *member = members_named(&binder->members, types->columns[i].name);
        member->types_id = types->id;
        if (!member->declared)
            member->type = types->columns[i].type;
    }
    return types;
}
