/* settings.h: the schema registry's share of -X and -F, under Confluent's names. docs/registry.md
 * lists them. Errors are ERROR_USAGE, and show no value: any may hold a secret. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum registry_option {
    REGISTRY_URL,
    REGISTRY_TIMEOUT,
    REGISTRY_BASIC_SOURCE,
    REGISTRY_USER_INFO,
    REGISTRY_BEARER_SOURCE,
    REGISTRY_TOKEN,
    REGISTRY_CLUSTER,
    REGISTRY_POOL,
    REGISTRY_CA,
    REGISTRY_CERTIFICATE,
    REGISTRY_KEY,
    REGISTRY_KEY_PASSWORD,
    REGISTRY_OPTION_COUNT,
};

struct endpoint {
    const char *url;   /* Without user info or a last slash, so it can be shown. */
    const char *login; /* "user:password", or NULL. */
    bool loopback;
};

/* Zeroed, nothing is set. */
struct registry_settings {
    const char *values[REGISTRY_OPTION_COUNT]; /* NULL where it is not given, or is empty. */
    const char *sasl_user, *sasl_password;     /* Kafka's, for SASL_INHERIT. */

    /* From registry_settings_finish. */
    struct endpoint *endpoints;
    size_t endpoint_count; /* 0 without a URL. */
    long timeout_ms;

    struct arena arena;
};

/* Is shown every setting, and sets `*taken` unless it is Kafka's. A later one wins. */
bool registry_settings_offer(struct registry_settings *settings, const char *key, const char *value,
                             bool *taken, struct error *err);

/* Checks the settings against each other, and works out the endpoints. */
bool registry_settings_finish(struct registry_settings *settings, struct error *err);

void registry_settings_free(struct registry_settings *settings);
