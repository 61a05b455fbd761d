/* kcat_line.h: the lines that `kcat -C -J` prints, one for each Kafka record.
 *
 *   {"topic":"t","partition":0,"offset":7,"tstype":"create","ts":1790000000000,"broker":1,
 *    "headers":["name","value"],"key":"{\"id\":1}","payload":"{\"id\":1,\"city\":\"Osaka\"}"}
 *
 * A line counts only if it has topic, partition, offset, ts, key and payload, each once and of the
 * right type, and no member that kcat does not write. A key or payload that is no string, as from
 * kcat's Avro decoding or jq's fromjson, stands for its own text. */
#pragma once

#include "base/arena.h"
#include "schemas/json/json_read.h"
#include "schemas/record/record.h"

/* Zeroed, it is ready. */
struct kcat_reader {
    struct json_document document;
    struct buffer scratch;
    struct arena arena;
};

/* Sets the record's key, value, headers and time, which live as long as `line` and until the next
 * reset. False, with the record untouched, for any other line; most cost a few comparisons. */
bool kcat_reader_read(struct kcat_reader *reader, struct slice line, struct record *record);

void kcat_reader_reset(struct kcat_reader *reader);
void kcat_reader_free(struct kcat_reader *reader);
