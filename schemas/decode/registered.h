/* registered.h: schemas that a message names by an id. The runtime fetches them. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

struct registered_schema {
    enum {
        REGISTERED_AVRO,
        REGISTERED_JSON,
        REGISTERED_PROTOBUF,
    } kind;
    struct slice text;
    const struct slice *references; /* The texts that it needs, each after those that it needs. */
    size_t reference_count;
};

/* Zeroed, there is no registry. Both calls are safe from any thread, and take a few seconds at
 * most. ERROR_RETRY is an outage, during which they fail at once until the next try is due;
 * ERROR_TABLE is a refusal. */
struct schema_registry {
    /* `id` is 4 bytes, or the 16 of a GUID. An id is unique only within one of the registry's
     * contexts, which `subject` tells; it is "" if the topic is not known. The schema lives as long
     * as the registry. An id that it does not have is an ERROR_RECORD. */
    bool (*find)(void *context, const char *subject, struct slice id,
                 struct registered_schema *schema, struct error *err);
    /* Gives the id of an Avro schema under a subject, adding it if it is new. */
    bool (*add)(void *context, const char *subject, struct slice text, uint32_t *id,
                struct error *err);
    void *context;
};
