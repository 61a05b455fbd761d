/* infer.h: samples a source, chooses a pipeline for it, and tries that on the sample. */
#pragma once

#include <stdio.h>

#include "connectors/kafka/settings.h"
#include "schemas/decode/registered.h"

struct init_options {
    const char *location;               /* A topic or a path. */
    const struct kafka_settings *kafka; /* NULL without brokers. */
    const char *group;                  /* May be NULL. */
    struct schema_registry registry;
};

/* Writes the pipeline to `out`. If it cannot tell the key, it writes the rest, and then fails. */
bool init_from_sample(const struct init_options *options, FILE *out, struct error *err);
