/* action.h: the parts of an action in a Delta table's log, which is validated JSON. Whatever is
 * missing, null or of another kind is empty, so that calls can be nested. */
#pragma once

#include "base/arena.h"
#include "schemas/json/json_read.h"

/* The text of a member, by its name as written. */
struct slice action_member(struct slice object, const char *name);

/* The items of a value of this kind: an array or an object. */
struct json_items action_items(struct slice value, enum json_kind kind);

/* A string's content, terminated. */
const char *action_text(struct arena *arena, struct slice string);

/* Whether it is this word, in any case, in quotes or not. */
bool action_says(struct slice value, const char *word);

/* -1 unless it is a whole number that is not negative. */
int64_t action_number(struct slice value);
