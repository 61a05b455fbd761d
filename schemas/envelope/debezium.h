/* debezium.h: what Debezium's relational, MongoDB and flattened formats share. */
#pragma once

#include "schemas/envelope/envelope.h"

#define DEBEZIUM_OLD_KEY_HEADER "__debezium.oldkey"
#define DEBEZIUM_NEW_KEY_HEADER "__debezium.newkey"

/* Each is NULL if it is absent or null, and otherwise of any kind. */
struct images {
    const struct json_token *before, *after;
};

/* Tells one run of a connector's task from the next. It is odd; or 0 before Debezium 3.2, whose
 * records do not say. Within a run, a partition's records are in the order of the log. */
uint64_t debezium_task_run(const struct record *record);

/* Whether it is a heartbeat, a transaction marker or a schema change. They have no operation. */
bool debezium_is_notice(const struct json_token *message);

/* Fills in the event of such a message, which need be tokenized only to a depth of 1. */
bool debezium_read_notice(struct reading *reading, struct event *event, struct error *err);

/* Fills in all of the event but its rows. */
bool debezium_open(const struct json_token *message, struct images *images, struct event *event,
                   struct error *err);

/* Sets the event's kind and operation. */
bool debezium_read_operation(const struct json_token *op, const char *name, struct event *event,
                             struct error *err);

/* Sets its time, whether it is a snapshot row, and if `positioned` its position. `object` is the
 * envelope's `source`, or NULL. */
bool debezium_read_source(const struct json_token *object, char operation, bool positioned,
                          struct event *event, struct error *err);

/* After that: reads the connector's own clock from a member of `object`, where the event needs it.
 * It stands in for a time that the source lacks, and bounds a snapshot's. */
bool debezium_read_sending(const struct json_token *object, const char *name, struct event *event,
                           struct error *err);

bool debezium_lacks_key(const struct reading *reading);
bool debezium_is_placeholder(struct slice text);
bool debezium_may_be_filler(struct slice text);

/* The members of a `struct format` that all forms of a relational connector's rows share. */
#define DEBEZIUM_ROW_TRAITS                                                                        \
    .option = "debezium", .enveloped = true, .whole_rows = true, .opaque = true,                   \
    .lacks_key = debezium_lacks_key, .is_placeholder = debezium_is_placeholder,                    \
    .may_be_filler = debezium_may_be_filler, .old_key_header = LITERAL(DEBEZIUM_OLD_KEY_HEADER),   \
    .new_key_header = LITERAL(DEBEZIUM_NEW_KEY_HEADER)

/* format_mongodb's. */
size_t mongodb_name_keys(struct reading *reading, const struct slice **names);
const struct json_token *mongodb_key_row(struct reading *reading);
bool mongodb_is_placeholder(struct slice text);
