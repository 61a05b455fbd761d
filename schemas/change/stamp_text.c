#include "schemas/change/stamp_text.h"

#include "schemas/json/json_read.h"

void stamp_encode(struct buffer *out, struct slice text)
{
    if (json_kind_of(text) != JSON_OBJECT) {
        value_encode_sequence(out, text);
        return;
    }
    struct json_items fields = json_items_of(text);
    for (struct slice name, value; json_items_next(&fields, &name, &value);)
        value_encode_sequence(out, value);
}
