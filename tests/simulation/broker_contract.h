/* broker_contract.h: what broker.h promises, as tests that know only that interface. Running them
 * on both Kafka and the fake is what makes a simulation's verdict worth anything. */
#pragma once

#include "connectors/broker.h"

/* What the tests need beyond the interface. A function that cannot do its job fails the test. */
struct broker_factory {
    /* A member's session must outlast any test, unless it is `evictable`. */
    struct broker *(*open)(const char *group, const char *identity, bool evictable);
    /* Sees to it that an evictable member is evicted soon, if it does not poll the group. */
    void (*neglect)(struct broker *member);

    /* One partition, and a broker's defaults but for the size of a message. */
    void (*create_topic)(const char *topic, size_t message_bytes_max);
    void (*delete_topic)(const char *topic);

    /* Leaves a transaction open that holds this offset of an empty group, and then commits it. */
    void (*hold_offset)(const char *group, const struct partition_offset *offset);
    void (*release_offset)(void);
};

/* Runs a cmocka group, on a cluster without topics. Returns the number of failures. */
int broker_contract_run(const char *name, const struct broker_factory *factory);
