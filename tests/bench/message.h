/* message.h: writes the benchmark's events as Debezium does for PostgreSQL, in JSON or in Avro.
 *
 * Each function writes at `at`, where MESSAGE_BYTES_MAX must be free, and returns the end. Avro has
 * the schemas of schemas.py, which describe the default columns and key only. */
#pragma once

#include "tests/bench/events.h"

#define MESSAGE_BYTES_MAX (EVENTS_COLUMNS_MAX * 128)

char *message_key(char *at, const struct events *events, uint32_t number);
char *message_value(char *at, const struct events *events, uint32_t number);

/* The row that an event wrote, as a feed has it: in JSON, and typed if the source has a schema. */
char *message_feed_row(char *at, const struct events *events, uint32_t number);
