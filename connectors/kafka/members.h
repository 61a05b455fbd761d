/* members.h: who is in the group, as its coordinator tells a client that need not have joined. */
#pragma once

#include "connectors/kafka/admin.h"

/* Returns a reply with one group's description, for the caller to destroy; or NULL. */
rd_kafka_event_t *members_describe(struct admin *admin, struct error *err);

/* broker.h has the contract. */
bool members_list(struct admin *admin, struct arena *arena, struct group_member **members,
                  size_t *count, struct error *err);

/* kafka.h has the contract. */
bool members_list_owners(struct admin *admin, struct arena *arena, struct partition_owner **owners,
                         size_t *count, struct error *err);

/* A member's name without the thread number that ends it. */
const char *members_process_name(const char *name, struct arena *arena);
