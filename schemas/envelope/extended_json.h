/* extended_json.h: MongoDB's Extended JSON, in its legacy, relaxed and canonical modes, as plain
 * values written the way type.h says.
 *
 *   {"$oid":"67ab…"}       "67ab…"        {"$date":1700000000000}   "2023-11-14T22:13:20.000000Z"
 *   {"$numberLong":"12"}   12             {"$binary":…}             base64, or a UUID's text
 *
 * What has no plain form, such as a regular expression, stays the object that it is. */
#pragma once

#include "base/buffer.h"

/* Appends one validated JSON value, compactly. False, with part of it appended, if a typed value in
 * it is not of its type. */
bool extended_json_write(struct buffer *out, struct slice text);
