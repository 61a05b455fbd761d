/* calls.h: the registry's REST calls, and what each reply means. It has no cache, clock or socket.
 *
 * Failures are as registered.h says. A call that finds one endpoint out of order tries the others,
 * and the next call begins with the one that answered. */
#pragma once

#include "connectors/registry/http.h"
#include "schemas/decode/registered.h"

#define REFERENCE_DEPTH_MAX 32
#define REFERENCE_COUNT_MAX 256
#define REFERENCED_BYTES_MAX (16 * MIB)

struct registry_calls {
    const struct endpoint *endpoints;
    size_t endpoint_count;
    /* As http_request. */
    bool (*request)(void *context, const struct endpoint *endpoint, const char *path,
                    struct slice body, struct http_reply *reply, struct error *err);
    void *context;
    size_t current; /* 0 at first. */
};

/* Fetches a schema and all that it refers to. Only a success takes memory from `arena`. */
bool registry_fetch(struct registry_calls *calls, const char *subject, struct slice id,
                    struct arena *arena, struct registered_schema *schema, struct error *err);

bool registry_register(struct registry_calls *calls, const char *subject, struct slice text,
                       uint32_t *id, struct error *err);
