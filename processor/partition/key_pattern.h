/* key_pattern.h: tells, without decoding it, that a Kafka key has the columns of an earlier one.
 *
 * A JSON key matches if it differs only in its values: the pattern of {"id":7,"tenant":"a"} is
 * {"id":  ,"tenant":  }. An Avro key matches if it has the same schema id. */
#pragma once

#include "processor/partition/kafka_key.h"

/* Zeroed, it matches nothing. */
struct key_pattern {
    struct buffer bytes; /* bytes(text) before each value and after the last; or the schema id. */
    bool avro;
};

/* Takes the pattern of the key that was last read. Unless that is an object, nothing will match. */
void key_pattern_take(struct key_pattern *pattern, struct kafka_key *key,
                      const struct record *record);

bool key_pattern_matches(const struct key_pattern *pattern, const struct record *record);
