#include "connectors/delta/action.h"

#include "base/text.h"

static bool is_kind(struct slice value, enum json_kind kind)
{
    return value.size && json_kind_of(value) == kind;
}

struct json_items action_items(struct slice value, enum json_kind kind)
{
    return json_items_of(is_kind(value, kind) ? value : SLICE("[]"));
}

struct slice action_member(struct slice object, const char *name)
{
    struct json_items items = action_items(object, JSON_OBJECT);
    for (struct slice found, value; json_items_next(&items, &found, &value);)
        if (slice_equal(found, slice_of(name)))
            return is_kind(value, JSON_NULL) ? NO_SLICE : value;
    return NO_SLICE;
}

const char *action_text(struct arena *arena, struct slice string)
{
    if (!is_kind(string, JSON_STRING))
        return "";
    struct buffer scratch = {0};
    const char *text = arena_text(arena, json_unescaped(&scratch, json_inside(string)));
    buffer_free(&scratch);
    return text;
}

bool action_says(struct slice value, const char *word)
{
    return text_equal_folded(is_kind(value, JSON_STRING) ? json_inside(value) : value,
                             slice_of(word));
}

int64_t action_number(struct slice value)
{
    uint64_t number;
    return text_to_unsigned(value, &number) && number <= INT64_MAX ? (int64_t)number : -1;
}
