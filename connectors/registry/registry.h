/* registry.h: the schema registry of registered.h, for all threads of a process.
 *
 * Requests are made by a thread of its own, one question at a time and each question once. So a
 * registry that hangs holds up its callers for two seconds in all, far less than a Kafka
 * transaction may last; after that they fail at once, and find the answer when they next ask.
 *
 * Answers are kept for ever, and refusals for a few seconds. After an outage, the next request
 * waits a pause that doubles up to five seconds. */
#pragma once

#include "connectors/registry/settings.h"
#include "schemas/decode/registered.h"

/* The settings must be finished, and outlive it. Without a URL it is zeroed: no registry. Nothing
 * is started or asked before the first call. */
struct schema_registry registry_open(const struct registry_settings *settings);

/* Abandons any request. No call may be in progress. */
void registry_close(struct schema_registry handle);
