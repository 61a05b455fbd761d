/* sample_take.h: reads a sample from a topic or from files. */
#pragma once

#include "connectors/kafka/settings.h"
#include "processor/init/sample.h"

/* `location` is a topic if there are `kafka` settings and it can name one, and otherwise a path.
 * `group` may be NULL. */
bool sample_take(struct sample *sample, const char *location, const struct kafka_settings *kafka,
                 const char *group, struct error *err);
