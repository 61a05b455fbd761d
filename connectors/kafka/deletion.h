/* deletion.h: deleting a topic. kafka.h has the contract. */
#pragma once

#include "connectors/kafka/admin.h"

bool deletion_ask(struct admin *admin, const char *topic, struct error *err);
