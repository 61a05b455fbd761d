/* json_write.h: JSON text from our own values. Values that came as JSON are copied, not written. */
#pragma once

#include "base/buffer.h"

/* Writers differ in what they escape, and a Kafka key's partition depends on its bytes. All three
 * write \" \\ \b \f \n \r \t, and \u00XX for the other control characters. */
enum json_spelling {
    JSON_SPELLING_PLAIN,   /* Nothing more, in lower-case hex. Ours. */
    JSON_SPELLING_JACKSON, /* Also characters above U+FFFF, in upper-case hex. Kafka Connect's. */
    JSON_SPELLING_ASCII,   /* Also all above U+007E, in lower-case hex. Python's. */
    JSON_SPELLING_COUNT,
};

/* Appends a quoted string. Bytes that are not UTF-8 become U+FFFD, so the result is always JSON. */
void json_write_string(struct buffer *out, struct slice text);
void json_write_string_as(struct buffer *out, struct slice text, enum json_spelling spelling);

/* Appends bytes as a quoted base64 string. */
void json_write_base64(struct buffer *out, struct slice bytes);
