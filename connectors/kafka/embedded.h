/* embedded.h: a broker inside the process. */
#pragma once

#include "connectors/kafka/settings.h"

/* librdkafka's embedded mock cluster, on loopback. It keeps little and isolates nothing, so it is
 * for the demo and for injecting errors, never for guarantees. */
struct kafka_embedded;

/* Starts one, and points `settings` at it: brokers opened with them make their topics there. */
struct kafka_embedded *kafka_embedded_start(struct kafka_settings *settings, struct error *err);
void kafka_embedded_stop(struct kafka_embedded *embedded);
